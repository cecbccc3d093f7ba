"""The widget in JupyterLab, on reports that are awkward to get from a kernel."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SETUP = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1] / "views")!r})
from sample_reports import *
from playground.ui.views.widget.outputs import mimebundle

def show(made, key=None):
    display(mimebundle(made, key=key)[0], raw=True)
"""

# How many of a canvas's pixels are within a few levels of a colour.
COUNT = """(canvas, colour) => {
    const {data} = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4)
        count += data[at + 3] > 0 && colour.every((level, c) => Math.abs(data[at + c] - level) < 4);
    return count;
}"""
WORST = [0x9C, 0x0D, 0x24]
WORST_ON_DARK = [0xFF, 0xDF, 0x9E]


@pytest.fixture(scope="module", autouse=True)
def _samples(open_notebook):
    open_notebook.run(SETUP)


@pytest.fixture
def show(notebook, expect):
    def show(expression):
        """Shows a report, and waits until it has all that it asked Python for."""
        output = notebook.run(f"show({expression})")
        expect(output.get_by_role("tabpanel").locator("> *").first).to_be_visible()
        expect(output.locator("[aria-busy=true]")).to_have_count(0)
        return output

    return show


def panel(output, title):
    return output.get_by_role("figure", name=title, exact=True)


def test_every_awkward_report_draws_every_tab(notebook, show, expect):
    for case in notebook.evaluate("list(AWKWARD)"):
        output = show(f"AWKWARD[{case!r}]()")
        drawn = output.locator(".kp-panel").count()
        assert (drawn == 0) == (case in ("empty", "every run failed")), case
        if drawn:
            output.locator(".kp-panel canvas").first.press("ArrowRight")
            expect(output.locator(".kp-spoken")).to_contain_text(re.compile(r"\d|NaN|True"))
        timed = "nothing was timed" if case == "every run failed" else "8.00 GB/s"
        for name, text in (("Source", "def double"), ("Timing", timed), ("Launch", "4 blocks")):
            output.get_by_role("tab", name=name).dispatch_event("click")
            expect(output.get_by_role("tabpanel", name=name)).to_contain_text(text)
        assert output.get_by_role("alert").count() == 0, case
        notebook.command("notebook:delete-cell")


def test_a_wrong_last_row_is_visible_zoomed_out_in_both_themes(notebook, show, expect):
    output = show("report(x := np.zeros((4096, 4096), np.int8), spoiled(x, -1, 1))")
    canvas = panel(output, "run0 error").locator("canvas")
    assert canvas.evaluate(COUNT, WORST) > 400
    notebook.command("apputils:change-theme", theme="JupyterLab Dark")
    expect(output.locator(".kp-dark")).to_have_count(2)
    assert canvas.evaluate(COUNT, WORST_ON_DARK) > 400
    notebook.command("apputils:change-theme", theme="JupyterLab Light")
    expect(output.locator(".kp-dark")).to_have_count(0)
    expect(notebook.page.locator("#jupyterlab-splash")).to_have_count(0)


def test_the_keyboard_reaches_exact_values_and_tabs(notebook, show, expect):
    output = show("AWKWARD['int64']()")
    panel(output, "run0").locator("canvas").focus()
    for key in ("w", "ArrowLeft", "ArrowUp"):
        notebook.page.keyboard.press(key)
    expect(panel(output, "run0")).to_contain_text(f"[2, 4] {2**62 + 16}")
    # Outside the widget these keys would delete the cell, or offer to restart Python.
    for key in "dd00":
        notebook.page.keyboard.press(key)
    output.get_by_role("tab", name="Results").press("ArrowRight")
    source = output.get_by_role("region", name="Cell").get_by_role("group")
    source.press("End")
    expect(output.get_by_role("region", name="WGSL of run0").locator(".kp-lit")).to_have_text(
        "y[i] = 2.0 * x[i];"
    )
    assert notebook.page.locator(".jp-Dialog").count() == 0


def test_slices_axes_and_channels(show, expect):
    output = show("AWKWARD['rank 4']()")
    reference = panel(output, "reference")
    reference.locator("canvas").press("ArrowDown")
    expect(reference).to_contain_text("[2, 4, 0, 0] 588.0")
    output.get_by_label("Slice along axis 0").fill("1")
    expect(reference).to_contain_text("[1, 4, 0, 0] 378.0")
    output.get_by_label("Axis that runs down").select_option("1")
    for _ in range(3):
        reference.locator("canvas").press("ArrowDown")
    expect(reference).to_contain_text("[1, 2, 5, 0] 329.0")

    output = show("AWKWARD['RGB']()")
    output.get_by_role("button", name="Jump to worst").click()
    expect(panel(output, "run0")).to_contain_text("[39, 59] 29, 30, 7")
    output.get_by_role("button", name="Channels").click()
    expect(panel(output, "run0")).to_contain_text("[39, 59, 2] 7")


def test_a_long_listing_scrolls_to_its_counterpart(show, expect):
    text = "''.join(f'let v{n} = 0;\\n' for n in range(20000))"
    origins = "tuple(span(2) if n == 9000 else span(3) if n == 5 else None for n in range(20000))"
    listing = f"Listing('wgsl', {text}, {origins})"
    output = show(f"report(None, runs=(run('wgsl', {{}}, listing={listing}),))")
    generated = output.get_by_role("region", name="WGSL of wgsl")
    expect(generated).to_contain_text("let v")
    for line, counterpart in (("i = index()", "let v9000 = 0;"), ("2 * x[i]", "let v5 = 0;")):
        output.locator(".kp-line", has_text=line).hover()
        expect(generated.locator(".kp-lit")).to_have_text(counterpart)
        expect(generated.locator(".kp-lit")).to_be_in_viewport()
    assert generated.locator(".kp-line").count() < 1000


def test_results_show_while_python_is_busy(notebook, expect):
    output = notebook.start("show(AWKWARD['rank 4']())\nimport time\nwhile True: time.sleep(0.05)")
    canvas = panel(output, "run0 error").locator("canvas")
    expect(output).to_contain_text("Waiting for Python")
    assert canvas.evaluate(COUNT, WORST) > 400
    notebook.command("notebook:interrupt-kernel")
    notebook.finish()
    expect(output).not_to_contain_text("Waiting for Python")


def test_a_run_from_a_control_can_be_interrupted(notebook, show, expect):
    notebook.run(
        "import time\n"
        "from playground.tools.comparison.report import Control\n"
        "def endless(changes):\n"
        "    open('running', 'w').close()\n"
        "    while True: time.sleep(0.05)"
    )
    output = show("report(None, ramp(3, 3), controls=(Control('on', True, True),), rerun=endless)")
    output.get_by_role("checkbox").click()
    notebook.wait_for_file("running")
    expect(output).to_contain_text("Running…")
    notebook.command("notebook:interrupt-kernel")
    expect(output.get_by_role("alert")).to_contain_text("Interrupted")


def test_an_output_that_gave_up_its_arrays_says_so_and_keeps_its_picture(notebook, expect):
    output = notebook.run(
        "from playground.ui.views.widget.lifetime import ResultMemory\n"
        "from playground.ui.views.heatmaps.sheets import make_sheets\n"
        "keeper, made = ResultMemory(total_bytes=0), AWKWARD['rank 4']()\n"
        "display(keeper.open(made, make_sheets(made), None).root)"
    )
    expect(output.get_by_role("button", name="Jump to worst")).to_be_visible()
    notebook.run("made = AWKWARD['rank 4'](); newer = keeper.open(made, make_sheets(made), None)")
    expect(output).to_contain_text("Run the cell again to explore it")
    expect(output.get_by_role("button", name="Jump to worst")).to_have_count(0)
    expect(output.get_by_role("tab", name="Source")).to_be_disabled()
    assert panel(output, "run0 error").locator("canvas").evaluate(COUNT, WORST) > 400


def test_an_output_that_left_the_page_is_closed_and_one_that_stayed_is_not(notebook, expect):
    models = "len(__import__('ipywidgets').Widget.get_manager_state()['state'])"
    kept = notebook.run("show(report(None, ramp(3, 3)), 'same key')")
    expect(kept.locator("[aria-busy=false] .kp-panel")).to_be_visible()
    counts = []
    for attempt in range(4):
        output = notebook.run("show(report(None, ramp(2, 2)), 'same key')", again=attempt > 0)
        expect(output.locator("[aria-busy=false] > .kp-columns")).to_be_visible()
        counts.append(notebook.evaluate(models))
    assert len(set(counts)) == 1
    kept.locator("canvas").press("ArrowDown")
    expect(kept).to_contain_text("[0, 0] 0.0")


def test_a_saved_notebook_is_small_and_shows_its_static_version(notebook, show, expect):
    show("report(*np.random.default_rng(0).random((3, 1024, 1024)))")
    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    saved = notebook.path.read_text("utf-8")
    assert len(saved) < 200_000
    # A notebook from someone else is not trusted, so JupyterLab shows it without widgets.
    copy = json.loads(saved)
    copy["cells"][-1]["source"] = "# changed since it was signed"
    notebook.path.with_name("received.ipynb").write_text(json.dumps(copy))
    notebook.command("docmanager:open", path="received.ipynb", kernelPreference={"canStart": False})
    received = notebook.page.locator(".jp-NotebookPanel:visible")
    expect(received.locator(".jp-RenderedHTML")).to_contain_text("✕ fail")
    expect(received.get_by_role("img", name="Heatmap of y").first).to_be_visible()
    notebook.command("docmanager:open", path=notebook.path.name)


def test_a_tensor_and_an_explanation_survive_in_an_untrusted_notebook(notebook, expect):
    notebook.run(
        "import numpy as np, playground as pg\n"
        "t = pg.tensor(np.arange(400.0).reshape(20, 20), on='sim')\n"
        "display(t, t[:2, :2], pg.explain(np.exp(t) + 1))"
    )
    notebook.page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    copy = json.loads(notebook.path.read_text("utf-8"))
    copy["cells"][-1]["source"] = "# changed since it was signed"
    notebook.path.with_name("tensors.ipynb").write_text(json.dumps(copy))
    notebook.command("docmanager:open", path="tensors.ipynb", kernelPreference={"canStart": False})
    received = notebook.page.get_by_role("tabpanel", name="tensors.ipynb")
    expect(received.locator(".jp-RenderedHTML:not(.jp-mod-trusted)")).to_have_count(3)
    for name in ("Heatmap: 0 to 399", "v1 = exp(t)"):
        drawn = received.get_by_role("img", name=name)
        assert drawn.evaluate("image => image.decode().then(() => image.naturalWidth)") > 200
    expect(received.get_by_role("cell", name="21")).to_have_css(
        "background-color", "rgb(253, 231, 37)"
    )
    expect(received.get_by_text("def fused")).to_be_visible()
    notebook.command("docmanager:open", path=notebook.path.name)


TWO_OUTPUTS = """
from playground.ui.views.widget.outputs import NotebookOutput
good, bad = output(ramp(4), ramp(4)), output(ramp(4) + 1, ramp(4))
runs = run("early", {"y": good, "z": good}), run("late", {"y": good, "z": bad})
cell = NotebookOutput(None)
cell.show(report(None, runs=runs[:1], awaited=("late",), notes=("A long note. " * 400,)))
"""


def test_a_run_that_comes_late_brings_its_fault_into_view(notebook, expect):
    output = notebook.run(TWO_OUTPUTS)
    chosen = output.get_by_role("group", name="Output").get_by_role("button", pressed=True)
    expect(output.get_by_role("row", name="running late")).to_be_visible()
    expect(chosen).to_have_text("y")
    notebook.run("cell.show(report(None, runs=runs))")
    expect(output.get_by_role("row", name="fail late")).to_be_visible()
    expect(chosen).to_have_text("z ✕")
    expect(output.get_by_role("row", name="running")).to_have_count(0)


# JupyterLab holds on to a closed model, as this does.
HOLD_MODEL = """async () => {
    const {content} = jupyterapp.shell.currentWidget;
    const mimeType = "application/vnd.jupyter.widget-view+json";
    const renderer = content.rendermime.createRenderer(mimeType);
    const manager = await renderer._manager.promise;
    renderer.dispose();
    const {data} = content.widgets.at(-1).model.outputs.get(0);
    window.held = await manager.get_model(data[mimeType].model_id);
    window.heldText = () => JSON.stringify([held.attributes, held.previousAttributes()]);
    return heldText().length;
}"""


def test_an_output_that_is_taken_back_leaves_no_verdict_and_little_memory(notebook, show, expect):
    kept = show("report(ramp(4), ramp(4))")
    output = notebook.run(TWO_OUTPUTS)
    expect(output.get_by_role("row", name="pass early")).to_be_visible()
    assert notebook.page.evaluate(HOLD_MODEL) > 50_000
    notebook.run("cell.close()")
    expect(output).to_have_text(re.compile("^The cell stopped .* no verdict.$"))
    notebook.page.wait_for_function("heldText().length < 3000")
    expect(kept.locator(".kp-tabs")).to_have_css("display", "flex")  # all share one style sheet
