"""`%%kernel --lang cuda` in a real IPython."""

import numpy as np
import pytest

import playground as pg
from playground.ui.notebook.cell import Cell

SCALE = """
__global__ void scale(const float* x, float* y, float alpha, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = alpha * x[i];
}
"""
MIRROR = """
__global__ void mirror(const float* x, float* y, int n) {
    extern __shared__ float s[];
    s[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    y[threadIdx.x] = s[n - 1 - threadIdx.x];
}
"""


def cell(flags="", body=SCALE, launch="--grid 2 --block 4 --on sim"):
    return f"%%kernel --lang cuda {launch} {flags}{body}"


@pytest.fixture
def notebook(notebook):
    notebook.run("alpha, n = 2.0, 8")
    return notebook


def test_it_runs_writes_back_and_leaves_a_callable(notebook, both_backends):
    notebook.run(cell("--ref alpha * x", launch="--grid (n + 2) // 3 --block 3"))
    x, y, report = notebook["x"], notebook["y"], notebook.report("scale")
    assert [(run.backend, run.verdict) for run in report.runs] == [
        (backend, "pass") for backend in both_backends
    ]
    np.testing.assert_array_equal(y, 2 * x)
    assert report.rerun({"alpha": 5.0}).runs[0].verdict == "pass"
    notebook["scale"](x, y, 3.0, 2)
    assert y[:3].tolist() == [0, 3, 4]


def test_a_new_output_has_the_pointers_type_and_the_references_shape(notebook):
    notebook.run("image = x.reshape(2, 4)")
    notebook.run(cell("--args image, result --ref 2 * image.astype(float)"))
    assert (notebook["result"].dtype, notebook["result"].shape) == (np.float32, (2, 4))
    assert notebook["scale"].last.ok


def test_a_missing_length_is_explained(notebook):
    notebook.run("del n")
    output = notebook.run(cell())
    assert "n has no value" in output and "--args n=x.size" in output
    assert "%%cuda" in notebook.run(cell(body=SCALE + "int main() {}"))
    assert "pass" in notebook.run(cell("--args n=x.size --ref 2 * x"))


def test_shared_bytes_follow_the_parameters(notebook):
    notebook.run(cell("--shared 4 * n --ref x[::-1]", MIRROR, "--grid 1 --block n --on sim"))
    assert notebook["mirror"].last.ok
    longer, result = np.arange(16, dtype=np.float32), np.zeros(16, np.float32)
    notebook["mirror"].on("sim")(longer, result, 16)
    np.testing.assert_array_equal(result, longer[::-1])
    error = notebook.fail(cell("--shared n", MIRROR, "--grid 1 --block n --on sim"))
    assert "s[2] is outside s, which has 2 elements" in error.message


def test_flags_see_the_cells_constants_before_the_notebooks(notebook):
    notebook.run("BLOCK = 1")
    head = "\n#define BLOCK (7 / 2 + 1)\nconstexpr int GRID = 8 / BLOCK;\nenum { TWO = 2 };"
    head += "\n#define np struct\n__device__ float abs(float a, float b) { return a; }"
    launch = "--grid GRID --block BLOCK --on sim"
    notebook.run(cell("--ref abs(np.array(x)) * TWO", head + SCALE, launch))
    (run,) = notebook.report("scale").runs
    assert (run.verdict, run.launch) == ("pass", "2 blocks of 4 threads")


def test_edit_as_wgsl_gives_a_cell_with_the_same_results(notebook, both_backends):
    flags = "--shared 4 * N --args x, result --ref x[::-1]"
    notebook.run(cell(flags, f"\n#define N 8{MIRROR}", "--grid N // 8 --block N --on wgsl"))
    notebook.run(notebook.report("mirror").wgsl_cell())
    assert notebook["mirror_wgsl"].last.ok


def test_a_finding_is_traced_into_its_macro(notebook):
    body = "\n#define FIRST y[0]" + SCALE.replace("y[i] =", "FIRST +=")
    assert "in FIRST | #define FIRST y[0]" in notebook.run(cell("--ref 2 * x", body))


def test_the_last_kernel_runs_unless_one_is_named(notebook):
    both = SCALE + SCALE.replace("scale", "copy").replace("alpha * ", "")
    assert "add --entry scale" in notebook.run(cell("--ref x", both))
    assert notebook["copy"].last.ok and "scale" not in notebook.variables
    assert "--entry" not in notebook.run(cell("--entry scale --ref 2 * x", both))
    assert notebook["scale"].last.ok


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        (cell("--entry scal"), "scal", "Did you mean scale?"),
        (cell("--shared=-4", MIRROR), None, "shared"),
        (cell("--shared oops", MIRROR), "oops", "NameError"),
        (cell(body="\nint main() {}"), None, "no __global__ function"),
        (cell(body=SCALE.replace("alpha *", "alpah *")), "alpah", "alpha"),
        (cell(body=SCALE.replace("alpha *", "alpha \u00d7")), "\u00d7", "Type a plain *"),
        (cell("--args x.astype(float)"), None, "float64"),
        ("%%kernel --shared 4\ndef k(x): pass", "4", "is for a CUDA C cell"),
        (f"%%kernel --lang c++{SCALE}", "c++", "cuda (for CUDA C and C++)"),
        (f"%%kernel{SCALE}", None, "--lang cuda"),
    ],
)
def test_mistakes(notebook, text, marked, words):
    assert words in str(notebook.fail(text))
    assert marked is None or notebook.underlined() == marked


def test_a_failed_cell_leaves_no_old_kernel_and_keeps_a_variable(notebook):
    notebook.run(cell("--define"))
    notebook.fail(cell(body=SCALE.replace("}", "")))
    with pytest.raises(pg.CompileError):
        notebook["scale"](notebook["x"], notebook["y"], 2.0, 8)
    notebook.run("def scale(v): return 3 * v")
    assert "scale keeps its earlier value" in notebook.run(cell("--ref scale(x)"))
    assert notebook["scale"](1) == 3


@pytest.mark.parametrize(
    "body",
    [
        "__global__ void k(int n) {} // __global__ void no()",
        '__global__\nvoid\nk (int n) { puts("__global__ void no(");\n/* __global__ void no(',
        "template <int N> __global__ void __launch_bounds__((N * 2) / 2) k(int n)",
        'extern "C" __global__ static void k(',
    ],
)
def test_the_kernels_name_is_found_in_broken_text(body):
    assert Cell.from_magic("--lang cuda", body).kernel_name == "k"


def test_ipython_leaves_the_text_alone_and_includes_are_read(notebook, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "factor.h").write_text("#define FACTOR 3")
    body = """
#include "factor.h"
__global__ void odd(const float* x, float* y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    y[i] = i
        % 2 ?
        FACTOR * x[i] :
        !i;
}
void launch(float* x) { odd<<<2, 4
>>> (x, x); }
"""
    notebook.run(cell("--ref np.where(x % 2, 3 * x, x == 0)", body))
    assert notebook["odd"].last.ok and notebook.report("odd").sources[0].text.endswith(body)


BLEND = """%%kernel --lang cuda --exercise blend --on sim
__global__ void blend(const float* a, const float* b, float weight, float* y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = (1 - weight) * a[i] + weight * b[i];
}"""


def test_an_exercise_takes_an_answer_in_c(notebook):
    notebook.run(BLEND)
    assert notebook["blend"].last.ok
    assert "out of bounds" in notebook.run(BLEND.replace("i < n", "i <= n"))
    assert "stores nothing into y" in notebook.run(BLEND.replace("y[i] =", ""))
    error = notebook.fail(BLEND.replace("int n)", "int size)").replace("< n", "< size"))
    assert f"Start with {BLEND.splitlines()[1].removesuffix(' {')}" in error.hint
