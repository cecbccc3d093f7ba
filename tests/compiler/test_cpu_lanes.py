"""The CPU back end's own vector maths, lane widths and workers."""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg
from playground.backend.cpu import machine
from playground.backend.cpu.operations import OPERATIONS
from playground.ir.ops import OPS
from playground.runtime import backends
from playground.runtime.trial import Trial


def test_every_op_has_an_implementation():
    assert OPERATIONS.keys() == OPS.keys()


def sample():
    """Every 1,021st float32, and the floats nearest to where the functions are hardest."""
    spread = np.arange(0, 2**32, 1021, dtype=np.uint64).astype(np.uint32).view(np.float32)
    turns = (np.arange(1, 700_000) * (math.pi / 2)).astype(np.float32)
    edges = np.float32([0, -0.0, math.inf, -math.inf, math.nan, 88.72283, 88.72284, -103.97, 1e-45])
    return np.concatenate([spread, turns, edges, np.linspace(-4, 4, 500_001, dtype=np.float32)])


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


def test_masks_loops_and_checks_compile_to_vector_instructions():
    x = np.zeros(100, np.float32)
    kernel = from_body(
        "for k in range(i % 5):\n    if x[i + k] > 0:\n        y[i] += exp(x[i + k])"
    )
    trial = Trial(kernel._prepare({"x": x, "y": x.copy()}), "cpu")
    assembly = trial.extra_listings["Assembly"]().text
    register = {"AVX-512": "zmm", "AVX2": "ymm", "SSE2": "mulps", "NEON": ".4s"}
    assert "checked(x" in trial.listing.text
    assert register[machine.vector_unit()[0]] in assembly
    assert "expf" not in assembly


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_workers_runs_each_thread_once(threads, monkeypatch):
    cpu = backends.find("cpu")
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
