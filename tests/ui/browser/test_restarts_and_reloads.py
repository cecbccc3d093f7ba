"""A widget whose Python stops, and a page that is reloaded while its Python lives on."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# A finished result with a control and a finding, and one whose runs and check are under way.
SHOW = f"""
import sys
sys.path.insert(0, {str(Path(__file__).parents[1] / "views")!r})
from dataclasses import replace
from sample_reports import *
import playground as pg
from playground.tools.comparison.report import CheckReport
from playground.ui.views.widget.outputs import mimebundle

@pg.kernel
def crowd(x, y, scale=2.0):
    y[pg.index() // 2] = scale * x[pg.index()]

x = np.arange(8, dtype=np.float32)
display(pg.compare(crowd, x, x.copy(), on=["sim"]))
first = replace(run("early", {{"y": output(x, x)}}), provisional=True)
pending = CheckReport(None, "pending", "looking for races")
display(mimebundle(report(None, runs=(first,), awaited=("late",), checks=(pending,)))[0], raw=True)
"""
BUSY = """import os, time
open("busy", "w").close()
while os.path.exists("busy"): time.sleep(0.05)"""
SESSION = "jupyterapp.shell.currentWidget.sessionContext"
ENDINGS = {
    "restart": f"{SESSION}.restartKernel()",
    "crash": f"{SESSION}.session.kernel.requestExecute({{code: 'import os; os._exit(1)'}})",
    "shutdown": f"{SESSION}.shutdown()",
}
# A page under load: anywidget's two seconds to load a widget run out, and ipywidgets oversleeps
# between its looks for a model.
OVERLOAD = """
    const limit = AbortSignal.timeout.bind(AbortSignal);
    AbortSignal.timeout = delay => {
        if (delay !== 2000) return limit(delay);
        const expiry = new AbortController();
        queueMicrotask(() => expiry.abort());
        return expiry.signal;
    };
    const sleep = window.setTimeout;
    window.sleepers = [];
    window.setTimeout = (wake, delay, ...rest) =>
        delay === 100 && window.sleepers && new Error().stack.includes("get_model")
            ? sleepers.push(wake)
            : sleep(wake, delay, ...rest);
"""


def test_a_reload_finds_the_live_widgets_however_late_they_come(notebook, expect):
    page = notebook.page
    notebook.wait_for_kernel()
    output = notebook.run(SHOW)
    notebook.start(BUSY)
    notebook.wait_for_file("busy")
    page.evaluate("() => jupyterapp.shell.currentWidget.context.save()")
    page.add_init_script(OVERLOAD)
    page.on("dialog", lambda dialog: dialog.accept())
    page.reload()
    expect(output.locator(".kp-saved").first).to_contain_text("Waiting for Python")
    expect(output).to_contain_text("error: race")
    page.wait_for_timeout(4500)  # past the longest of ipywidgets' time limits
    notebook.path.with_name("busy").unlink()
    expect(output.locator(".kp-verdicts")).to_have_count(2)
    page.evaluate("() => { sleepers.forEach(wake => wake()); window.sleepers = null; }")
    expect(output.locator(".kp-saved")).to_have_count(0)
    output.get_by_role("slider").press("End")
    expect(output).to_contain_text("with scale = 4.0")


@pytest.mark.parametrize("ending", ENDINGS)
def test_what_needs_python_is_disabled_once_it_has_stopped(notebook, expect, ending):
    notebook.wait_for_kernel()
    output = notebook.run(SHOW)
    stack, under_way = output.locator(".kp-stack"), re.compile("confirming|running|checking")
    expect(output).to_contain_text(under_way)
    stack.get_by_role("slider").press("End")
    expect(stack).to_contain_text("with scale = 4.0")
    stack.get_by_role("tab", name="Threads").click()
    stack.get_by_role("button", name="By line").click()
    expect(stack.get_by_role("slider", name="Step")).to_be_visible()

    notebook.page.evaluate(f"() => void {ENDINGS[ending]}")
    expect(output.get_by_text("has stopped. Run the cell again")).to_have_count(2)
    if ending == "crash":
        notebook.page.get_by_role("dialog").locator(".jp-mod-accept").click()
    working = stack.locator(":is(button, input, select, .noUi-target):not([disabled]):visible")
    expect(working).to_have_text(["Results", "Timing", "Launch"])
    expect(stack.get_by_role("tab", name="Threads")).to_have_css("opacity", "0.45")
    expect(stack.locator(".kp-control")).to_have_css("opacity", "0.6")
    expect(stack.locator(".kp-changes")).to_contain_text("with scale = 4.0")
    expect(stack.get_by_role("img", name="sim").first).to_be_visible()
    expect(output).to_contain_text("There is no result from late")
    expect(output).not_to_contain_text(under_way)
    assert output.locator("[aria-busy=true], progress").count() == 0
    stack.get_by_role("tab", name="Timing").click()
    expect(working).to_have_text(["Results", "Timing", "Launch", "Kernel alone", "With transfers"])
    if ending == "shutdown":
        notebook.page.evaluate(
            f"() => {SESSION}.changeKernel({{name: 'python3'}}).then(() => {{}})"
        )
