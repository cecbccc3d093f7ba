"""`pg.draw`, `pg.plot`, the sample images, and displays where there is no plotting library."""

import base64
import io
import re
import sys
import types
import xml.etree.ElementTree as ElementTree

import numpy as np
import pytest
from own_process import run
from PIL import Image
from sample_reports import HOSTILE

import playground as pg
from playground.ui import views
from playground.ui.views.heatmaps.palette import NAN, colour_table

SVG = "{http://www.w3.org/2000/svg}"


def embedded(drawing):
    return map(base64.b64decode, re.findall(r'base64,([^"]+)"', drawing._repr_html_()))


def images(drawing):
    return [np.asarray(Image.open(io.BytesIO(data)).convert("RGB")) for data in embedded(drawing)]


def chart(drawing):
    """Its labels with their places, and the stretches of its first line, in pixels."""
    root = ElementTree.fromstring(next(embedded(drawing)))
    labels = [(t.text, float(t.get("x")), float(t.get("y"))) for t in root.iter(f"{SVG}text")]
    path = next(each for each in root.iter(f"{SVG}path") if each.get("stroke-dasharray"))
    runs = [[point.split() for point in part.split("L")] for part in path.get("d").split("M")[1:]]
    return labels, [np.array(points, float) for points in runs]


def test_grey_runs_from_least_to_greatest_and_colours_are_kept():
    ramp, red = np.array([[-5.0, 0], [np.nan, 10]]), np.full((6, 12, 3), (200, 30, 90), np.uint8)
    grey, coloured = images(drawing := pg.draw(ramp=ramp, red=pg.tensor(red, on="sim")))
    corners = grey[[0, 0, -1, -1], [0, -1, 0, -1]].tolist()
    assert corners == [[0] * 3, [85] * 3, colour_table()[NAN.code].tolist(), [255] * 3]
    assert coloured.shape[1] == 2 * coloured.shape[0] and (coloured == red[0, 0]).all()
    assert "(2, 2), 1 NaN" in drawing._repr_html_()


@pytest.mark.parametrize("shape", [(1, 1), (1, 5000), (3000, 2), (1500, 1500), (700, 700, 4)])
def test_an_image_of_any_shape_is_drawn_at_a_bounded_size(shape):
    (picture,) = images(pg.draw(a=np.ones(shape, bool)))
    assert 16 <= min(picture.shape[:2]) <= max(picture.shape[:2]) <= 576


@pytest.mark.parametrize(("log", "values"), [(False, [0, 20, 60]), (True, [1, 100, 1000])])
def test_points_lie_at_the_ticks_that_name_them(log, values):
    labels, (points,) = chart(pg.plot({"a": (values, values[::-1])}, log=log))
    across = {text: x for text, x, _ in reversed(labels)}
    up = {text: y - 4 for text, _, y in labels}
    expected = [(across[str(x)], up[str(y)]) for x, y in zip(values, values[::-1], strict=True)]
    np.testing.assert_allclose(points, expected, atol=0.11)
    assert points[0, 0] < points[-1, 0] and points[0, 1] < points[-1, 1]  # rightwards, and down


def test_a_value_with_no_place_leaves_a_gap():
    line = range(1, 9), [1, 2, np.nan, 3, 0, 4, 5, np.inf]
    assert [len(run) for run in chart(pg.plot({"a": line}))[1]] == [2, 4]
    assert [len(run) for run in chart(pg.plot({"a": line}, log=True))[1]] == [2, 1, 2]


@pytest.mark.parametrize("log", [False, True])
@pytest.mark.parametrize(
    "values",
    [[], [0], [3, 3], [1, 1 + 1e-15], [1, 1.001], [-1.7e308, 1.7e308], [5e-324, 1e308], [np.nan]],
)
def test_awkward_ranges_stay_inside_the_picture(values, log):
    labels, runs = chart(pg.plot({"a": (values, values)}, log=log))
    assert len(labels) <= 16 and all(((run >= 0) & (run <= (620, 290))).all() for run in runs)
    assert sum(map(len, runs)) == sum(v > 0 if log else np.isfinite(v) for v in values)


def test_the_samples_show_what_the_tours_say_of_them():
    photo, heights = pg.samples.photo(), pg.samples.terrain()
    red, green, blue = photo[115, 160].tolist()
    assert red > 3 * max(green, blue) and (photo[:, :, 1] == 0).any()  # the large ball
    assert (photo[0, :, 2] > photo[0, :, 0]).all()  # the sky
    slopes = np.hypot(*np.gradient(heights, 90))
    assert heights.min() >= 200 and 0.05 < slopes.mean() < slopes.max() < 1
    assert np.array_equal(pg.samples.terrain(9, 7), heights[:9, :7])


def test_names_stay_text():
    name = HOSTILE + "\x1b\ud800"
    plotted = pg.plot({name: ([1], [1])}, x_label=name + "\x00")
    assert HOSTILE + r"\x1b\ud800\x00" in [text for text, _, _ in chart(plotted)[0]]
    for drawing in (plotted, pg.draw(**{name: np.eye(2)})):
        tags = set(re.findall(r"<(\w+)", drawing._repr_html_()))
        assert tags <= {"div", "span", "b", "img"} and "\x1b" not in repr(drawing)
        assert HOSTILE.encode() not in drawing._repr_html_().encode()


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: pg.draw(), "needs each image with a name"),
        (lambda: pg.draw(np.eye(2), b=np.eye(2)), r"as in pg.draw\(photo=photo\)"),
        (lambda: pg.draw(a=[[1, 2], [3]]), "a is not an array"),
        (lambda: pg.draw(a=np.ma.masked_equal(np.eye(2), 0)), "a has masked values"),
        (lambda: pg.samples.photo(2.5), "rows must be an integer from 1 to 2,048, not 2.5"),
        (lambda: pg.samples.photo(8, 10**6), "columns must be an integer from 1 to 2,048"),
        (lambda: pg.samples.terrain(0), "rows must be an integer from 1"),
        (lambda: pg.draw(a=np.ones(4)), r"a has shape \(4,\)"),
        (lambda: pg.draw(a=np.ones((0, 4))), r"a has shape \(0, 4\)"),
        (lambda: pg.draw(a=np.ones((8, 8, 2))), "third axis of 3 or 4"),
        (lambda: pg.draw(a=[[1j]]), "real numbers, not complex128"),
        (lambda: pg.plot([1, 2]), "dict of lines"),
        (lambda: pg.plot({"a": np.ones(2)}), "a must be a pair"),
        (lambda: pg.plot({"a": ([1], [1, 2])}), "one length"),
        (lambda: pg.plot({"a": (np.ones(100_001),) * 2}), "at most 100,000"),
    ],
)
def test_what_cannot_be_drawn_is_refused(attempt, words):
    with pytest.raises((TypeError, ValueError), match=words):
        attempt()


@pytest.mark.slow
def test_no_default_display_loads_a_plotting_library(tmp_path):
    kernel = "def copy(x, y, N: pg.Comptime[int] = 1):\n    y[pg.index()] = x[pg.index()]"
    (path := tmp_path / "kernels.py").write_text(f"import playground as pg\n@pg.kernel\n{kernel}")
    assert run(f"""
        import runpy
        copy = runpy.run_path({str(path)!r})["copy"]
        x, on_sim = np.arange(64, dtype=np.float32), copy.on("sim")
        t = pg.tensor(x, on="sim")
        bundles = pg.compare(on_sim, x, x.copy(), ref=x), t
        pages = [each._repr_mimebundle_()[0]["text/html"] for each in bundles]
        swept = pg.sweep(on_sim, lambda n: (x[:n], x[:n].copy()), sizes=[4, 8], on="sim")
        others = swept, pg.explain(t + 1), pg.draw(a=np.eye(2)), pg.plot(dict(a=(x, x)))
        pages += [each._repr_html_() for each in others]
        print(all("<img" in page for page in pages))
        print("best" in on_sim.tune(x, x.copy(), N=[1, 2])._repr_html_())
        print([name for name in ("matplotlib", "PIL") if name in sys.modules])
    """) == ["True", "True", "[]"]


class JsException(Exception):
    pass


@pytest.mark.parametrize(
    ("outcome", "words"),
    [
        ("loaded", None),
        ("unlisted", "this site does not offer it"),
        ("blocked", r"could not be downloaded \(Failed to fetch\)"),
        ("no JSPI", "cannot wait for a download"),
    ],
)
def test_in_a_browser_a_figure_asks_pyodide_for_matplotlib(outcome, words, monkeypatch):
    loaded = []

    def load(name, messageCallback, errorCallback):
        if outcome == "unlisted":
            raise JsException
        errorCallback("Failed to fetch") if outcome == "blocked" else loaded.append(name)

    ffi = {"can_run_sync": lambda: outcome != "no JSPI", "run_sync": id, "JsException": JsException}
    expected = views.view("sweep", "figure")
    monkeypatch.setitem(sys.modules, "pyodide.ffi", types.SimpleNamespace(**ffi))
    monkeypatch.setitem(sys.modules, "pyodide_js", types.SimpleNamespace(loadPackage=load))
    monkeypatch.setattr(views, "sys", types.SimpleNamespace(platform="emscripten"))
    monkeypatch.setattr(views, "find_spec", loaded.count)
    if words:
        with pytest.raises(ModuleNotFoundError, match=f"needs matplotlib.*{words}.*pg.plot"):
            views.view("sweep", "figure")
    else:
        assert views.view("sweep", "figure") is views.view("sweep", "figure") is expected
        assert loaded == ["matplotlib"]
