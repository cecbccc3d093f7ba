"""`--on browser` in a real JupyterLab. tests/ui/notebook/test_magic_browser.py has the mishaps."""

import json

import pytest

from benchmarks import lab_driver

pytestmark = pytest.mark.slow

SETUP = """
%load_ext playground
import numpy as np
from playground.devices import registry
registry.why_no_gpu = lambda: "this server is taken to have none"
registry.COMPILED = ("wgsl",)  # Numba is slow to start
x = np.linspace(0, 1, 64 * 64, dtype=np.float32).reshape(64, 64)
y = np.zeros_like(x)
"""
SCALE = """%%kernel --on wgsl,browser --ref "np.exp(a * x)"
def scale(x, y, a=2.0):
    i, j = index()
    y[i, j] = exp(a * x[i, j])
"""
SHADER = """%%kernel --lang wgsl --ref "2 * x"
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64)
fn double(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 2 * x[id.x]; }
"""
# Counts the page's devices. While `stalled`, they finish nothing.
SPY = """
window.devices = [];
const {requestDevice} = GPUAdapter.prototype, {onSubmittedWorkDone} = GPUQueue.prototype;
GPUAdapter.prototype.requestDevice = async function (options) {
    devices.push(await requestDevice.call(this, options));
    return devices.at(-1);
};
GPUQueue.prototype.onSubmittedWorkDone = function () {
    return window.stalled ? new Promise(() => {}) : onSubmittedWorkDone.call(this);
};
"""


@pytest.fixture(scope="module")
def open_notebook(chromium, lab_server):
    with lab_server.open(chromium, lab_server.new_notebook(), script=SPY, webgpu=True) as notebook:
        notebook.run(SETUP)
        yield notebook


def row(output):
    name = output.page.get_by_role("rowheader", name="browser", exact=True)
    return output.locator(".kp-verdicts tbody").filter(has=name)


def stalled(notebook, expect):
    """An output whose row is under way, on a device that the page has open."""
    expect(row(notebook.run(SCALE))).to_contain_text("pass")
    notebook.page.evaluate("window.stalled = true")
    output = notebook.run(SCALE, again=True)
    expect(row(output)).to_contain_text("running")
    notebook.page.evaluate("window.stalled = false")
    return output


def test_a_right_kernel_passes_and_a_control_runs_it_again(notebook, expect):
    output = notebook.run(SCALE)
    expect(row(output)).to_contain_text("pass")
    expect(output.get_by_role("figure", name="browser", exact=True)).to_be_visible()
    assert notebook.evaluate("scale.last.runs['browser'].timing.kernel") > 0
    before, top = row(output).inner_text(), output.get_by_role("spinbutton").bounding_box()["y"]
    notebook.page.evaluate("window.stalled = true")
    output.get_by_role("spinbutton").fill("9")
    output.get_by_role("spinbutton").press("Enter")
    expect(output.get_by_text("with a = 9")).to_be_visible()
    assert "running" in row(output).inner_text()
    assert output.get_by_role("spinbutton").bounding_box()["y"] == top
    notebook.page.evaluate("window.stalled = false")
    output.get_by_role("spinbutton").fill("8")
    output.get_by_role("spinbutton").press("Enter")
    expect(output.get_by_text("with a = 8")).to_be_visible()
    expect(row(output)).to_contain_text("pass")
    assert row(output).inner_text() != before
    notebook.command("docmanager:save")
    (saved,) = json.loads(notebook.path.read_text())["cells"][-1]["outputs"]
    for text in ("".join(saved["data"][form]) for form in ("text/html", "text/plain")):
        assert "WebGPU" in text and "left out" not in text


def test_queued_cells_get_their_rows_and_a_wrong_kernel_fails(notebook, expect):
    wrong = notebook.start(SCALE.replace("exp(a * x[i, j])", "exp(a * x[j, i])"))
    shader = notebook.start(SHADER)
    notebook.run("x[:] = 0")
    expect(row(wrong)).to_contain_text("4,032 of 4,096 elements of y differ from the reference")
    expect(row(wrong)).to_contain_text("fail")
    expect(row(shader)).to_contain_text("pass")
    notebook.run(SETUP)


def test_an_array_may_be_larger_than_a_message(notebook, expect):
    notebook.run("wide = np.arange(3 << 20, dtype=np.int32).reshape(-1, 1024)")
    flags = '--on wgsl,browser --no-check --args wide --ref "x + 1" --over 3072'
    body = "    for j in range(1024):\n        y2[index(), j] = x[index(), j] + 1"
    expect(row(notebook.run(f"%%kernel {flags}\ndef big(x, y2):\n{body}"))).to_contain_text("pass")


def test_a_rerun_ends_the_run_that_is_under_way_and_closes_its_device(notebook, expect):
    stalled(notebook, expect)
    stuck = notebook.page.evaluate("devices.length - 1")
    expect(row(notebook.run(SCALE, again=True))).to_contain_text("pass")
    assert notebook.page.evaluate(f"devices[{stuck}].lost.then(loss => loss.reason)") == "destroyed"
    notebook.page.evaluate("devices.at(-1).destroy()")
    expect(row(notebook.run(SCALE, again=True))).to_contain_text("pass")


def test_a_reloaded_page_takes_over(notebook, expect):
    output = stalled(notebook, expect)
    notebook.command("docmanager:save")
    notebook.page.reload()
    notebook.wait_for_kernel()
    expect(row(output)).to_contain_text("pass")
    threads = "[each.name for each in __import__('threading').enumerate()]"
    assert "playground-page" not in notebook.evaluate(threads)


def test_a_restart_ends_it_and_a_page_without_webgpu_says_so_if_asked(notebook, expect):
    output = stalled(notebook, expect)
    notebook.page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect(output).to_contain_text("There is no result from browser.")
    assert notebook.page.evaluate("devices.at(-1).lost.then(loss => loss.reason)") == "destroyed"
    notebook.wait_for_kernel()
    notebook.page.evaluate("delete Navigator.prototype.gpu")
    notebook.run(SETUP)
    shader, named = notebook.run(SHADER), notebook.run(SCALE)
    expect(row(named)).to_contain_text("this browser has no WebGPU")
    expect(shader).not_to_contain_text("browser")


def test_with_no_page_there_is_no_row(chromium, tmp_path):
    cells = SETUP, SCALE, SHADER, "print(*scale.last.runs, *double.last.runs)"
    _, *kernels, last = lab_driver.executed(lab_driver.notebook_of(*cells), tmp_path).cells
    for form in ("text/html", "text/plain"):
        named, unnamed = (cell.outputs[0].data[form] for cell in kernels)
        assert "pass" in named and "browser is left out: no page has run it" in named
        assert "pass" in unnamed and "browser" not in unnamed
    assert last.outputs[0].text == "wgsl wgsl\n"
