"""Ops, functions on lazy tensors, and tensors as arguments and references."""

import functools
import warnings

import numpy as np
import pytest

import playground as pg
from playground.compiler.diagnostics import Source
from playground.devices import registry
from playground.devices.protocol import Device
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import compile_shader
from playground.tensors import places
from playground.tools.comparison import functions
from playground.ui.views.heatmaps.sheets import make_sheets

A = np.arange(12, dtype=np.float32).reshape(3, 4)
B = np.arange(8, dtype=np.float32).reshape(4, 2)
WEIGHTS = pg.tensor(A, on="sim")


@pytest.fixture(autouse=True)
def no_fallback_warning(monkeypatch):
    monkeypatch.setattr(places, "_warned", set())
    with warnings.catch_warnings(action="error", category=pg.FallbackWarning):
        yield
    assert not places._warned  # the user's own first tensor still gets it


@pytest.fixture
def clock(monkeypatch):
    """A second for each launch on tensors, and 100 more for the first on each back end."""
    launches, run = [], Device.launch
    monkeypatch.setattr(Device, "launch", lambda d, *a: launches.append(d.name) or run(d, *a))
    monkeypatch.setattr(functions, "perf_counter", lambda: len(launches) + 100 * len({*launches}))


@pg.kernel
def product(left, right, c):
    i, j = pg.index()
    total = 0
    for p in range(left.shape[1]):
        total += left[i, p] * right[p, j]
    c[i, j] = total


@pg.kernel
def scale(x, y, alpha):
    i, j = pg.index()
    y[i, j] = alpha * x[i, j]


@pg.kernel
def row_sums(x, out):
    out[pg.index()] = sum_of(x, pg.index())


def sum_of(x, row):
    total = 0
    for column in range(x.shape[1]):
        total += x[row, column]
    return total


def test_a_kernel_beside_an_op_and_a_function(backend):
    variants = {
        "op": pg.ops.matmul,
        "kernel": product,
        "function": lambda a, b, c: pg.ops.matmul(a, b),
        "wrong": lambda a, b: a @ b + 1,
    }
    c = np.zeros((3, 2), np.float32)
    result = pg.compare(variants, A, B, c, ref=lambda left, right: left @ right, on=backend)
    assert [run.ok for run in result.runs.values()] == [True, True, True, False]
    clocks = [run.clock for run in result._report.runs]
    assert clocks[0] == clocks[1] != clocks[2] and result.runs["op", backend].timing.kernel > 0
    assert [n.split()[3] for n in result._report.notes if "copying" in n] == ["function"]
    (sheet,) = make_sheets(result._report)
    assert sheet.name == "c" and len(sheet.panels) == 9


@pytest.mark.parametrize("keywords", [{}, {"ref": {"c": A @ B}}, {"ref": A @ B, "zero": "c"}])
def test_a_returned_result_stands_for_the_kernels_output(keywords):
    variants = {"kernel": product, "op": pg.ops.matmul, "all": lambda a, b, c: a @ b}
    variants["wrong"] = lambda a, b, c: -a @ b
    result = pg.compare(variants, A, B, np.ones((3, 2), np.float32), on="sim", **keywords)
    assert [run.ok for run in result.runs.values()] == [True, True, True, False]


def test_an_op_does_not_take_an_output_for_its_axis():
    def by_numpy(x, out):
        out[:] = x.sum(axis=1)

    out = np.zeros(3, np.float32)
    for first in (row_sums, by_numpy):
        assert pg.compare({"first": first, "op": pg.ops.sum}, A, out, axis=1, on="sim").ok
    variants = {"kernel": row_sums, "op": functools.partial(pg.ops.sum, axis=1)}
    assert pg.compare(variants, A, out, ref=A.sum(axis=1), on="sim").ok


def test_a_function_takes_the_inputs_by_name_or_in_order():
    variants = {
        "k": scale,
        "named": lambda alpha, x: x * alpha - 0 * x[0],
        "order": lambda t, s: t * s,
    }
    assert pg.compare(variants, A, A.copy(), 3.0, ref=3 * A, on="sim").ok
    with pytest.raises(pg.LaunchError, match="too many"):
        pg.compare(lambda x: x + 1, A, A, on="sim")


def test_the_time_covers_the_functions_own_lazy_work_and_no_compiling(clock):
    def both(x, y):
        y[...] = x + 1
        return x[0] * 2

    x, y = (pg.tensor(A, on="sim") for _ in range(2))
    unrelated = x * 5
    result = pg.compare(both, x, y, ref={"y": A + 1, "return": 2 * A[0]}, on=["sim", "cpu"])
    assert result.ok and unrelated.storage.node.array is None
    assert [(run.timing.kernel, run.timing.compile) for run in result.runs.values()] == [
        (2, 100)
    ] * 2
    np.testing.assert_array_equal(y.numpy(), A)


def weighted(x):
    return x * WEIGHTS


def test_global_tensors_follow_each_back_end(both_backends):
    bias, original = pg.tensor(A, on="cpu"), WEIGHTS
    for given in (A, pg.tensor(A, on="cpu")):
        result = pg.compare(lambda x: weighted(x) + bias, given, ref=A * A + A, on=both_backends)
        assert result.ok and "where its work ran" not in repr(result)
    assert WEIGHTS is original and bias.device == "cpu"


def test_work_that_stays_on_another_back_end_is_pointed_out():
    held = {"w": WEIGHTS}
    result = pg.compare(lambda x: x * held["w"], A, on="cpu")
    assert "on cpu returned a tensor on sim" in repr(result)


def test_views_and_pending_tensors_as_arguments_and_references(backend):
    t, whole = pg.tensor(A, on=backend), pg.tensor(np.zeros((4, 6), np.float32), on=backend)
    arguments = (t + 1).T, whole[:, ::2], 2.0
    assert pg.compare(scale, *arguments, ref=(2 * t + 2).T, zero="y", on=backend).ok
    assert not pg.compare(scale, *arguments, ref=t.T * 2, on=backend).ok
    np.testing.assert_array_equal(pg.check(scale, *arguments).outputs["y"], 2 * A.T + 2)
    assert not whole.numpy().any()


def test_zero_reaches_two_views_of_the_same_elements():
    t = pg.tensor(A, on="sim")
    assert pg.compare(scale, t[1:], t[1:], 2.0, ref=lambda x: 2 * x, zero="y", on="sim").ok


def test_a_reference_that_is_an_op_is_computed_inside_its_time(monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", None)
    results = []

    def ref(x):
        results.append(pg.ops.sum(x, axis=1))
        return results[-1]

    assert pg.compare(row_sums, A, np.zeros(3, np.float32), ref=ref, on="sim").ok
    assert len(results) > 1 and all(each.storage.node.array for each in results)


@pytest.fixture
def waits(monkeypatch, both_backends):
    """A clock that counts the waits for the GPU."""
    gpu, count = registry.usable("wgsl"), []
    sync = gpu.sync
    monkeypatch.setattr(gpu, "sync", lambda: count.append(sync()))
    monkeypatch.setattr(functions, "perf_counter", lambda: len(count))


def test_a_function_that_gives_the_gpu_no_work_does_not_wait_for_it(waits):
    runs = [
        *pg.compare(lambda x: 2 * x, A).runs.values(),
        *pg.compare(lambda x: 2 * x, pg.tensor(A, on="cpu"), on="cpu").runs.values(),
    ]
    assert [(run.timing.upload, run.timing.kernel) for run in runs] == [(0, 0)] * 3


def test_a_function_waits_for_all_the_work_that_it_gives_the_gpu(waits):
    text = """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(1) fn main() { y[0] = 1.0; }"""
    shader = compile_shader(Module.scan(Source("<shader>", text), 1))
    aside = {"y": pg.tensor(A, on="wgsl")}  # where a comparison does not look for tensors
    ways = {
        "lazy": lambda: aside.update(lazy=aside["y"] + 1),
        "upload": lambda: pg.tensor(A, on="wgsl"),
        "launch": lambda: scale.on("wgsl")(aside["y"], aside["y"], 1.0),
        "shader": lambda: shader.grid(1)(aside["y"]),
    }
    for name, way in ways.items():
        result = pg.compare(lambda x, work=way: (work(), 2 * x)[1], A, on="cpu")
        assert result.runs["cpu"].timing.kernel >= 1, name
