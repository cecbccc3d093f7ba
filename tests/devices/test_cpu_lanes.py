"""The CPU back end's own vector maths, lane widths and workers."""

import ctypes
import math
import mmap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg
from playground.compiler.ir.ops import OPS, TRUNCATING
from playground.devices import registry
from playground.devices.cpu import machine, workers
from playground.devices.cpu.device import CpuDevice
from playground.devices.cpu.intrinsics.operations import OPERATIONS
from playground.runtime.trial import Trial


def test_every_op_has_an_implementation():
    assert OPERATIONS.keys() == {name for name, op in OPS.items() if not op.formula} - {*TRUNCATING}


def sample():
    """Every 1,021st float32, and the floats nearest to where the functions are hardest."""
    spread = np.arange(0, 2**32, 1021, dtype=np.uint64).astype(np.uint32).view(np.float32)
    turns = (np.arange(1, 700_000) * (math.pi / 2)).astype(np.float32)
    edges = np.float32([0, -0.0, math.inf, -math.inf, math.nan, 88.72283, 88.72284, -103.97, 1e-45])
    return np.concatenate([spread, turns, edges, np.linspace(-4, 4, 500_001, dtype=np.float32)])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["exp", "log", "sin", "cos", "tanh", "sqrt", "abs", "sigmoid", "erf"]
)
def test_vector_maths_is_within_4_ulp(name):
    x = sample()
    y = np.empty_like(x)
    from_body(f"y[i] = {name}(x[i])").on("cpu")(x, y)
    with np.errstate(all="ignore"):
        exact = OPS[name].numpy(x.astype(np.float64))
        rounded = exact.astype(np.float32)
        ordinary = np.isfinite(rounded)
        np.testing.assert_array_equal(y[~ordinary], rounded[~ordinary])
        ulps = np.abs(y - exact)[ordinary] / np.spacing(np.abs(rounded[ordinary]))
    assert ulps.max() <= 4, x[ordinary][ulps.argmax()]


@pytest.mark.smoke
def test_masks_loops_and_checks_compile_to_vector_instructions():
    x = np.zeros(100, np.float32)
    kernel = from_body(
        "for k in range(i % 5):\n    if x[i + k] > 0:\n        y[i] += exp(x[i + k])"
    )
    trial = Trial(kernel.prepare({"x": x, "y": x.copy()}), "cpu")
    assembly = trial.extra_listings["Assembly"]().text
    register = {"AVX-512": "zmm", "AVX2": "ymm", "SSE2": "mulps", "NEON": ".4s"}
    assert "checked(x" in trial.listing.text
    assert register[machine.vector_unit()[0]] in assembly
    assert "expf" not in assembly


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.smoke
def test_any_number_of_workers_runs_each_thread_once(threads, monkeypatch):
    cpu = registry.find("cpu")
    monkeypatch.setattr(cpu, "threads", cpu.threads)
    pg.set_threads(threads)
    kernel, y = from_body("y[i] += 1", "y").on("cpu"), np.zeros((1500, 2001), np.int32)
    for _ in range(50):
        kernel(y)
    assert (y == 50).all()


def test_launches_from_several_python_threads(backend):
    kernel = from_body("y[i] += n", "y, n").on(backend)

    def work(n):
        y = np.zeros(600_000, np.int32)
        for _ in range(10):
            kernel(y, n)
        return set(np.unique(y))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [{0}, {10}, {20}, {30}]


@pytest.mark.parametrize("count", [0, -1, 10**6])
def test_a_senseless_thread_count_is_refused(count):
    with pytest.raises(ValueError, match="must be from 1"):
        pg.set_threads(count)


@pytest.mark.parametrize(
    ("name", "low", "high", "extreme"),
    [
        ("exp", -85.9, 85.9, -200),
        ("log", 1e-3, 50, 1e-42),
        ("sin", -4000, 4000, 1e5),
        ("cos", -1e5, 1e5, 1e30),
    ],
)
def test_maths_of_a_lane_does_not_depend_on_its_neighbours(name, low, high, extreme):
    x = np.linspace(low, high, 64_000, dtype=np.float32)
    beside_extremes = x.copy()
    beside_extremes[::8] = extreme
    y, other = np.empty_like(x), np.empty_like(x)
    kernel = from_body(f"y[i] = {name}(x[i])").on("cpu")
    kernel(x, y)
    kernel(beside_extremes, other)
    np.testing.assert_array_equal(y[x == beside_extremes], other[x == beside_extremes])


def test_sine_keeps_the_sign_of_zero_and_the_cosine_there_is_one():
    x, y = np.float32([0, -0.0]), np.empty(2, np.float32)
    from_body("y[i] = sin(x[i])").on("cpu")(x, y)
    assert y.tobytes() == x.tobytes()
    from_body("y[i] = cos(x[i])").on("cpu")(x, y)
    assert y.tolist() == [1, 1]


@pytest.mark.parametrize(
    "bounds", [(0, 1024, 1), (0, 2049, 1), (5000, -3, -1), (-9000, 9001, 3), (7, 7, 1), (0, 9, -1)]
)
def test_a_long_loop_makes_every_trip_across_its_pauses(bounds):
    y, step = np.zeros(3, np.int64), bounds[2]
    body = f"for k in range(start, stop, {step}):\n    y[i] += k * k + 1"
    kernel = from_body(body, "y, start, stop").on("cpu")
    assert "steps_until_stopped" in kernel.source(y, *bounds[:2])
    kernel(y, *bounds[:2])
    assert y.tolist() == [sum(k * k + 1 for k in range(*bounds))] * 3


@pytest.mark.skipif(not hasattr(mmap, "PROT_READ"), reason="needs POSIX's mprotect")
@pytest.mark.parametrize("columns", [17, 31, 33, 47])
def test_idle_lanes_read_nothing_beyond_an_array(columns):
    """The array ends where a page ends, and the next page cannot be read."""
    memory = np.frombuffer(mmap.mmap(-1, 2 * mmap.PAGESIZE), np.float32)
    x = memory[mmap.PAGESIZE // 4 - 3 * columns : mmap.PAGESIZE // 4].reshape(3, columns)
    x[...] = np.arange(x.size).reshape(x.shape)
    guard = ctypes.c_void_p(memory.ctypes.data + mmap.PAGESIZE)
    assert ctypes.CDLL(None).mprotect(guard, ctypes.c_size_t(mmap.PAGESIZE), 0) == 0
    y = np.zeros(columns, np.float32)
    from_body("for row in range(x.shape[0]):\n    y[i] += x[row, i]").on("cpu")(x, y)
    np.testing.assert_array_equal(y, x.sum(axis=0))


def test_the_caller_joins_a_large_launch_only_after_a_brief_run(monkeypatch):
    """While it takes part, it cannot be interrupted."""
    cpu, joined = registry.find("cpu"), []
    monkeypatch.setattr(cpu._workers, "run", lambda *_, inline: joined.append(inline))
    kernel = from_body("for k in range(n):\n    y[i] += k", "y, n").on("cpu")
    for trips, last_seconds in [(100, None), (10**6, None), (10**6, 1e-3), (10**6, 1), (10**9, 0)]:
        call = kernel.prepare({"y": np.zeros(1000, np.int32), "n": trips}, on_copies=False)
        if last_seconds is not None:
            call.job(cpu).packed.seconds = last_seconds
        cpu.launch(job := call.job(cpu), [call.arrays["y"]], job.values)
    assert joined == [True, False, True, False, False]


def test_large_tensors_start_on_a_cache_line():
    cpu, x = registry.find("cpu"), np.arange(30_001, dtype=np.float32)
    uploads = [cpu.upload(x, "x") for _ in range(8)]
    assert {buffer.ctypes.data % 64 for buffer in uploads} == {0}
    assert all((buffer == x).all() and not np.shares_memory(buffer, x) for buffer in uploads)


def test_the_device_is_unavailable_if_it_would_misread_addresses(monkeypatch):
    assert CpuDevice().unavailable() is None
    monkeypatch.setattr(workers, "_HEADER", workers._HEADER + 8)  # the array's next field
    monkeypatch.setitem(registry.DEVICES, "cpu", CpuDevice())
    with pytest.raises(pg.LaunchError, match=r"cpu back end is not available: .*array's address"):
        pg.tensor([1.0], on="cpu")
