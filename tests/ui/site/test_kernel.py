"""Kernels in the site's own Python, on Chromium's WebGPU. The tests share one notebook."""

import re

import pytest

from benchmarks import pytest_in_browser

pytestmark = pytest.mark.slow

SET_UP = """%load_ext playground
import numpy as np, playground as pg
x = np.arange(1000, dtype=np.float32)
y, alpha = np.zeros_like(x), 2.0"""
SCALE = """%%kernel --ref "alpha * x"
def scale(x, y, alpha):
    y[index()] = alpha * x[index()]"""
# What a browser's compiler, its GPU or 32-bit NumPy gets wrong unless we see to it.
SHORT_PART = [
    *(f"tests/conformance/test_{name}.py" for name in ("barriers", "faults", "halves", "printing")),
    "tests/conformance/test_driver_faults.py::test_a_large_integer_is_rounded_once_to_float32",
    "tests/conformance/test_ops.py::test_a_long_shift_leaves_only_the_sign",
    "tests/conformance/test_ops.py::test_exponentials_keep_nan",
    "tests/runtime/shaders/test_shader_safety.py",
    "tests/tools/checking/test_hardware_counters.py",
]


@pytest.fixture(scope="module")
def notebook(site, chromium):
    with site.open(chromium) as opened:
        opened.run(SET_UP)
        yield opened
        assert opened.page_errors == []


def row(output, backend):
    return output.get_by_role("row").filter(has_text=backend).first


def test_the_widget_is_whole_and_a_control_runs_the_kernel_again(notebook, expect):
    output = notebook.run(SCALE)
    expect(row(output, "wgsl")).to_contain_text(re.compile("pass.*WebGPU"))
    expect(row(output, "sim")).to_contain_text("pass")
    plot = output.locator("canvas").first
    for _ in range(2):
        plot.press("ArrowRight")
    expect(output).to_contain_text(re.compile(r"\[1\].*2\.0"))
    output.get_by_role("slider").first.press("End")
    expect(output).to_contain_text("with alpha = 4.0")
    expect(output).to_contain_text(re.compile(r"\[1\].*4\.0"))
    expect(row(output, "wgsl")).to_contain_text("pass")
    with notebook.page.expect_download() as saving:
        output.get_by_role("button", name=".cu").click()
    assert "launch_scale(x_array, 1000, y_array, 1000, 4.0)" in saving.value.path().read_text()
    assert not re.search("Error|printed", output.inner_text())


def test_none_is_saved_as_null(notebook):
    bundle = '{"application/json": {"a": None, "b": [None]}}'
    shown = "type('Shown', (), {'_repr_json_': lambda _: {'a': None, 'b': [None]}})()"
    notebook.run(f"display({bundle}, raw=True)\n{shown}")
    saved = [output["data"]["application/json"] for output in notebook.cells()[-1]["outputs"]]
    assert saved == [{"a": None, "b": [None]}] * 2


def test_an_endless_kernel_ends_by_its_budget(notebook, expect):
    output = notebook.run(
        "%%kernel\ndef spin(x, y):\n    while x[0] >= 0:\n        y[index()] += 1"
    )
    expect(output).to_contain_text("did not end within its budget of 10,000,000 trips")
    expect(row(notebook.run(SCALE), "wgsl")).to_contain_text("pass")


def test_a_lost_device_recovers(notebook, chromium, expect):
    notebook.run("kept = pg.tensor(x)\npg.sync(kept)")
    chromium.new_browser_cdp_session().send("Browser.crashGpuProcess")
    lost = "values were lost when the GPU was reset"
    notebook.wait_until(
        lambda: lost in notebook.run("(kept + 1).numpy()", again=True).inner_text(), "no loss"
    )
    expect(row(notebook.run(SCALE), "wgsl")).to_contain_text("pass")


def test_a_cuda_c_cell_runs_with_a_header_from_the_notebooks_folder(notebook, expect):
    notebook.run("with open('factor.h', 'w') as file: file.write('#define FACTOR 3')")
    output = notebook.run("""%%kernel --lang cuda --grid 1 --block 8 --ref "3 * np.sqrt(x[:8])"
#include "factor.h"
__global__ void roots(const float* x, float* rooted) {
    rooted[threadIdx.x] = FACTOR * sqrtf(x[threadIdx.x]);
}""")
    assert "Error" not in output.inner_text()
    for backend in ("wgsl", "sim"):
        expect(row(output, backend)).to_contain_text("pass")


def test_a_cuda_c_program_runs_with_no_llvm(notebook, expect):
    cell = """%%cuda
__global__ void twice(float* x) { x[threadIdx.x] *= 2; }
int main() {
    std::vector<float> v = {0.5f, rand() % 100 + 0.1f};
    float* x;
    cudaMalloc(&x, 8);
    cudaMemcpy(x, v.data(), 8, cudaMemcpyHostToDevice);
    twice<<<1, 2>>>(x);
    cudaMemcpy(v.data(), x, 8, cudaMemcpyDeviceToHost);
    std::cout << v[0] << " and " << v[1] << std::endl;
}"""
    output = notebook.run(cell).first
    expect(output).to_contain_text("1 and 166.2")
    output.get_by_role("button", name="Open").click()
    expect(row(output, "wgsl")).to_be_visible()


def test_numba_cuda_runs_with_no_numba(notebook):
    notebook.run("""pg.cuda.install()
from numba import cuda, float32

@cuda.jit("void(float32[:])")
def reverse(a):
    tile = cuda.shared.array(4, float32)
    tile[cuda.threadIdx.x] = a[cuda.grid(1)]
    cuda.syncthreads()
    a[cuda.grid(1)] = tile[3 - cuda.threadIdx.x]

reverse[2, 4](on_device := cuda.to_device(x[:8]))
pg.cuda.uninstall()""")
    assert notebook.evaluate("on_device.copy_to_host().tolist()") == [3, 2, 1, 0, 7, 6, 5, 4]


def test_a_short_part_of_the_conformance_suite(notebook):
    printed = []
    options = ["-q", "-k", "not cpu and not crashes", "--expect-adapter", "WebGPU"]
    status = pytest_in_browser.run_pytest(notebook, [*SHORT_PART, *options], printed.append)
    assert status == 0, "".join(printed)
    assert int(re.search(r"(\d+) passed", "".join(printed))[1]) > 100


def test_an_animation_steps_on_the_gpu_and_cells_run_between(notebook, expect):
    output = notebook.run("""
@pg.kernel
def grow(u):
    u[pg.index()] += 1
level = pg.tensor(np.zeros((8, 8), np.float32), on="wgsl")
pg.animate(lambda: grow(level), level)""")
    output.scroll_into_view_if_needed()
    notebook.wait_until(lambda: notebook.evaluate("level[0, 0].item()") > 5, "it does not play")
    for name in ("Pause", "Reset", "Step"):
        output.get_by_role("button", name=name, exact=True).click()
    expect(output.get_by_role("status")).to_have_text("Paused at step 1")
    assert notebook.evaluate("level.numpy().sum().item()") == 64
    expect(output.get_by_role("alert")).to_have_count(0)
