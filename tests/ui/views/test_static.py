"""The text table, the static HTML and the figure."""

import base64
import io
import json
import re
import subprocess
import sys
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from ipywidgets import Widget
from matplotlib.text import Text
from PIL import Image
from sample_reports import AWKWARD, HOSTILE, hostile_report, output, ramp, report, run, spoiled

from playground.tools.comparison.report import Control
from playground.ui import views
from playground.ui.views.heatmaps.palette import WRONG, colour_table
from playground.ui.views.report.figure import figure
from playground.ui.views.report.page import text_table
from playground.ui.views.widget.outputs import mimebundle
from playground.ui.views.wording import duration, interval


def pictures(html):
    """The pixels of each panel, by its title."""
    found = re.findall(r'base64,([^"]+)" alt="Heatmap of y: ([^"]*)', html)
    opened = ((title, Image.open(io.BytesIO(base64.b64decode(data)))) for data, title in found)
    return {title: np.asarray(image.convert("RGB")) for title, image in opened}


def rendered(drawn):
    drawn.canvas.draw()
    return np.asarray(drawn.canvas.buffer_rgba())[:, :, :3]


def test_the_text_table():
    good = run("wgsl", {"y": output(ramp(4), ramp(4))}, device="llvmpipe", software=True)
    bad = run("cpu", {"y": output(ramp(4) + 0.5, ramp(4))}, warnings=("careful",))
    assert text_table(report(ramp(4), runs=(good, bad), notes=("a note",))).split("\n") == [
        "double: against 2 * x",
        "  back end  verdict  kernel time  largest error  tolerance             device",
        "  wgsl      pass     1.00 ms      0              rtol 1e-5, atol 1e-6  "
        "software adapter: llvmpipe",
        "  cpu       fail     1.00 ms      0.5            rtol 1e-5, atol 1e-6  Test device",
        "cpu: some elements differ",
        "cpu: warning: careful",
        "note: a note",
    ]


def test_the_text_table_shows_errors_and_spells_out_control_characters():
    assert "line 3 |     y[i] = 2 * x[i]" in text_table(AWKWARD["one run failed"]())
    assert text_table(report(None, [1.0], name="a\x1b[2Jb")).startswith(r"a\x1b[2Jb")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("report.page", {"matplotlib", "ipywidgets", "anywidget", "IPython", "pygments"}),
        ("report.figure", {"matplotlib.pyplot", "ipywidgets", "anywidget", "IPython"}),
        ("widget.outputs", {"matplotlib", "PIL"}),
    ],
)
def test_a_view_loads_only_what_it_needs(module, unwanted):
    code = f"import sys, playground.ui.views.{module}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not unwanted & set(loaded)


@pytest.mark.parametrize(("subject", "form"), views.VIEWS)
def test_every_view_of_the_display_hook_exists(subject, form):
    assert callable(views.view(subject, form))


def test_numbers_in_words():
    times = [duration(seconds) for seconds in (2.5e-7, 9.996e-4, 0.0123, 1234)]
    assert times == ["250 ns", "1.00 ms", "12.3 ms", "1,234 s"]
    assert interval(1.00001, 1.00002) == ("1.00001", "1.00002")


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_reports_have_a_static_version_and_a_figure(case):
    made = AWKWARD[case]()
    bundle, _ = mimebundle(made)
    assert bundle["text/plain"] == text_table(made)
    assert all(f" {each.verdict}</b>" in bundle["text/html"] for each in made.runs)
    has_elements = case not in ("empty", "every run failed")
    assert ("<img" in bundle["text/html"]) == has_elements
    drawn = figure(made)
    assert rendered(drawn).min() < 128
    assert any(axes.images for axes in drawn.axes) == has_elements


def test_one_wrong_element_at_the_edge_shows_in_both_pictures():
    reference = np.zeros((2000, 2000), np.float32)
    made = report(reference, spoiled(reference, (1999, 1999), 1))
    colour = colour_table()[WRONG.first + WRONG.count - 1]
    assert (pictures(mimebundle(made)[0]["text/html"])["run0 error"] == colour).all(axis=2).any()
    drawn = figure(made)
    pixels = rendered(drawn)
    [panel] = [axes for axes in drawn.axes if axes.get_title().startswith("run0 error")]
    left, bottom, right, top = panel.bbox.extents.astype(int)
    assert (pixels[::-1][bottom:top, left:right] == colour).all(axis=2).any()


@pytest.mark.parametrize("shape", [(128, 128), (128, 128, 3), (1024, 1024), (1 << 20,)])
def test_an_output_and_its_saved_state_stay_under_200_kilobytes(shape):
    noise = np.random.default_rng(0).random((3, *shape), np.float32)
    before = set(Widget.get_manager_state()["state"])
    bundle, _ = mimebundle(report(*noise, controls=(Control("alpha", 2.0, False),), rerun=print))
    state = [v for k, v in Widget.get_manager_state()["state"].items() if k not in before]
    assert state
    assert len(json.dumps([bundle, state])) < 200_000


def test_hostile_names_stay_text_in_html():
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(mimebundle(hostile_report())[0]["text/html"])
    assert sum(HOSTILE in text for text in texts) == 10
    assert not {tag for tag, _ in tags} & {"style", "svg", "script"}
    sources = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert sources and all(source.startswith("data:image/png;") for source in sources)
    assert {name for _, attributes in tags for name in attributes} <= {
        *("style", "class", "src", "alt")
    }


def test_hostile_names_stay_text_in_the_figure():
    drawn = figure(hostile_report())
    rendered(drawn)  # mathtext would refuse these names
    assert any(HOSTILE in text.get_text() for text in drawn.findobj(Text))


def test_the_static_picture_ignores_the_users_style():
    made = AWKWARD["long 1-D"]()
    plain = mimebundle(made)[0]["text/html"]
    assert pictures(plain)
    with matplotlib.rc_context({"font.size": 40, "figure.facecolor": "k", "lines.linewidth": 9}):
        assert mimebundle(made)[0]["text/html"] == plain
