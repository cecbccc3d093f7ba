"""Lists and other libraries' arrays as a cell's arguments, and in its reference."""

import numpy as np
import pytest

import playground as pg

STAND_INS = """
class Lender:
    def __init__(self, data):
        self.data = np.array(data, np.float32)
    def __array__(self, dtype=None, copy=None):
        return self.data
    def times(self, k):
        self.data *= k
        return self

class Packed:
    def __init__(self, data):
        self.data = np.array(data, np.float32)
    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)
    def __dlpack_device__(self):
        return self.data.__dlpack_device__()
    def times(self, k):
        self.data *= k
        return self
"""
SCALE = "def scale(x, y, k=2):\n    i = index()\n    y[i] = k * x[i]"
ADD = "def add(x, y, k=1):\n    i = index()\n    y[i] += k * x[i]"


@pytest.fixture(params=["Lender", "Packed"])
def kind(request, notebook):
    notebook.run(f"{STAND_INS}\nx, y = {request.param}([1, 2, 3]), {request.param}([5, 5, 5])")
    return request.param


def rerun(notebook, kernel, **changes):
    (run,) = notebook.report(kernel).rerun(changes).runs
    return run.verdict, run.outputs["y"].values.tolist()


def test_the_reference_gets_a_copy_of_the_users_own_kind(notebook, kind, backend):
    memory = notebook["y"].data
    notebook.run(f"%%kernel --on {backend} --ref x.times(k)\n{SCALE}")
    assert notebook["scale"].last.ok and notebook["x"].data.tolist() == [1, 2, 3]
    assert notebook["y"].data is memory and memory.tolist() == [2, 4, 6]
    assert notebook.report("scale").arguments[0].summary == f"float32 (3,) {kind}"
    notebook.run("x.times(0)")
    assert rerun(notebook, "scale", k=3) == ("pass", [3, 6, 9]) and memory.tolist() == [2, 4, 6]


def test_an_update_is_written_back_once_and_controls_start_from_before_it(notebook, kind):
    notebook.run(f"%%kernel --on cpu --ref y.data + k * x.data\n{ADD}")
    assert notebook["add"].last.ok and notebook["y"].data.tolist() == [6, 7, 8]
    assert rerun(notebook, "add", k=2) == ("pass", [7, 9, 11])


@pytest.mark.parametrize("name", ["y", "total"])
def test_zero_clears_it_under_either_name(notebook, kind, name):
    notebook.run("total = y")
    flags = f"--on cpu --args x, total --zero y --ref {name}.times(1).data + k * x.data"
    notebook.run(f"%%kernel {flags}\n{ADD}")
    assert notebook["add"].last.ok and notebook["y"].data.tolist() == [1, 2, 3]
    assert rerun(notebook, "add", k=2) == ("pass", [2, 4, 6])


@pytest.mark.parametrize("arguments", ["x, x", "x.data, x", "x, x.data"])
def test_one_storage_passed_twice_stays_one_under_a_control(notebook, arguments):
    notebook.run(f"{STAND_INS}\nx = Lender([1, 2, 3])")
    twice = f"{ADD}\n    y[i] += x[i]"
    notebook.run(f"%%kernel --on cpu --args {arguments}\n{twice}")
    assert notebook["x"].data.tolist() == [4, 8, 12]
    assert rerun(notebook, "add", k=2) == ("ran", [6, 12, 18])


def test_a_list_is_an_input_and_stays_a_list(notebook, backend):
    notebook.run("x = [1, 2, 3]\ndel y")
    notebook.run(f"%%kernel --on {backend} --ref [k * x.pop(0) for _ in range(3)]\n{SCALE}")
    assert notebook["y"].tolist() == [2, 4, 6] and notebook["x"] == [1, 2, 3]
    assert notebook.report("scale").arguments[0].summary == "int64 (3,) list"
    notebook.run("x.clear()")
    assert rerun(notebook, "scale", k=3) == ("pass", [3, 6, 9])


def test_arithmetic_on_a_list_in_the_reference_is_explained(notebook):
    notebook.run("x = x.tolist()")
    assert "np.array(x)" in str(notebook.fail(f"%%kernel --ref k * x\n{SCALE}"))


@pytest.mark.parametrize("flag", ["", "--zero y", "--ref 2 * x"])
def test_a_list_is_no_output(notebook, flag):
    notebook.run("y = [9.0] * 8")
    error = notebook.fail(f"%%kernel {flag}\n{SCALE}")
    assert isinstance(error, pg.LaunchError) and "y = np.array(y)" in str(error)
    assert notebook["y"] == [9.0] * 8


def test_a_comptime_list_is_compiled_in(notebook):
    notebook.run("taps = [1, 10]")
    cell = "def mix(x, y, taps: Comptime, k=1):\n    a, b = taps\n    y[index()] = k * b + a"
    notebook.run(f"%%kernel --on cpu --ref k * taps[1] + taps[0]\n{cell}")
    assert notebook.report("mix").arguments[2].summary == "[1, 10]"
    notebook.run("taps[1] = 1000")
    assert rerun(notebook, "mix", k=2) == ("pass", [21] * 8)
    assert "cannot clear taps" in str(notebook.fail(f"%%kernel --zero taps\n{cell}"))


def test_pandas(notebook, backend):
    notebook.run("import pandas as pd\ndf = pd.DataFrame({'a': x, 'name': list('abcdefgh')})")
    notebook.run(f"%%kernel --on {backend} --args df.a, out --ref df.pop('a') * k\n{SCALE}")
    assert notebook["scale"].last.ok and list(notebook["df"]) == ["a", "name"]
    assert notebook.report("scale").arguments[0].summary == "float32 (8,) pandas.Series"
    notebook.run(f"%%kernel --on {backend} --args df.a --zero x --ref x.abs()\n{SCALE}")
    assert notebook["scale"].last.ok and not notebook["y"].any()


@pytest.mark.slow
def test_pytorch(notebook, backend):
    pytest.importorskip("torch")
    notebook.run("import torch\nx, y = torch.arange(-2.0, 2), torch.zeros(4, 2)[:, 1]")
    relu = SCALE.replace("x[i]", "max(x[i], 0)")
    notebook.run(f"%%kernel --on {backend} --ref k * torch.relu_(x)\n{relu}")
    assert notebook["scale"].last.ok and notebook["x"].tolist() == [-2, -1, 0, 1]
    assert np.array_equal(notebook["y"], [0, 0, 0, 2])
    assert rerun(notebook, "scale", k=3) == ("pass", [0, 0, 0, 3])

    notebook.run("w = torch.eye(4, requires_grad=True) * 2")
    notebook.run(f"%%kernel --on {backend} --ref x @ w\n{SCALE}")
    assert notebook["scale"].last.ok
    notebook.run(f"%%kernel --on {backend} --args w[0] --ref 2 * torch.relu(x)\n{SCALE}")
    assert notebook["scale"].last.ok and notebook["y"].tolist() == [4, 0, 0, 0]


WGSL_FILL = """%%kernel --lang wgsl
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(4)
fn scale(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 7.0; }
"""


@pytest.mark.parametrize("wgsl", [False, True])
def test_autograd_learns_of_a_cells_result_and_of_a_later_call(notebook, wgsl, request):
    pytest.importorskip("torch")
    if wgsl:
        request.getfixturevalue("both_backends")
    notebook.run("import torch\nx, y = torch.ones(4), torch.ones(4)")
    notebook.run("w = torch.ones(4, requires_grad=True)")
    steps = (WGSL_FILL, "scale(y)") if wgsl else (f"%%kernel --on cpu\n{SCALE}", "scale(x, y, 5)")
    for step in steps:
        notebook.run("read, written = (w * x).sum(), (w * y).sum()")
        notebook.run(step)
        notebook["read"].backward()
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            notebook["written"].backward()
