"""`pg.check` beside Numba's CUDA simulator, and how its time and memory grow with a launch.

Run `python -m benchmarks.checker`. Numba's simulator takes many seconds for each round.
"""

from __future__ import annotations

import importlib
import os
import statistics
import tracemalloc
from functools import partial
from typing import Any

import numpy as np

import playground as pg
from benchmarks.timing import print_ratios
from playground import barrier, exp, f32, global_idx, index, shared, thread_idx
from playground.runtime.timing import Budget, interleave
from playground.tools.bench.ratios import wall

# Numba reads this when it is first imported, and `playground` imports it only for a `cpu` launch.
os.environ["NUMBA_ENABLE_CUDASIM"] = "1"
cuda: Any = importlib.import_module("numba.cuda")

SIDE, TILE = 64, 16
SIZES = (100_000, 1_000_000, 10_000_000)
random = np.random.default_rng(0)


def matmul(a: Any, b: Any, c: Any) -> None:
    p = shared((TILE, TILE), f32)
    q = shared((TILE, TILE), f32)
    tx, ty = thread_idx.x, thread_idx.y
    column, row = global_idx.x, global_idx.y
    total = f32(0)
    for start in range(0, a.shape[1], TILE):
        p[ty, tx] = a[row, start + tx]
        q[ty, tx] = b[start + ty, column]
        barrier()
        for k in range(TILE):
            total += p[ty, k] * q[k, tx]
        barrier()
    c[row, column] = total


def matmul_in_numba(a: Any, b: Any, c: Any) -> None:
    p = cuda.shared.array((TILE, TILE), np.float32)
    q = cuda.shared.array((TILE, TILE), np.float32)
    tx, ty = cuda.threadIdx.x, cuda.threadIdx.y
    column, row = cuda.grid(2)
    total = np.float32(0)
    for start in range(0, a.shape[1], TILE):
        p[ty, tx] = a[row, start + tx]
        q[ty, tx] = b[start + ty, column]
        cuda.syncthreads()
        for k in range(TILE):
            total += p[ty, k] * q[k, tx]
        cuda.syncthreads()
    c[row, column] = total


@pg.kernel
def sigmoid(x: Any, y: Any) -> None:
    i = index()
    y[i] = 1 / (1 + exp(-x[i]))


def beside_numba(rounds: int = 5) -> None:
    if not importlib.import_module("numba").config.ENABLE_CUDASIM:
        raise SystemExit("Numba was imported too early. Set NUMBA_ENABLE_CUDASIM=1 and run again.")
    a, b = random.standard_normal((2, SIDE, SIDE), dtype=np.float32)
    c = np.zeros_like(a)
    grid, block = (SIDE // TILE,) * 2, (TILE, TILE)
    compiled, theirs = pg.kernel(matmul), cuda.jit(matmul_in_numba)[grid, block]

    def ours(kernel: Any) -> Any:
        return pg.check(kernel, a, b, c, grid=grid, block=block)

    trace = ours(compiled)
    assert not trace.findings, trace
    np.testing.assert_allclose(trace.outputs["c"], a @ b, atol=1e-4)
    theirs(a, b, c)
    np.testing.assert_allclose(c, a @ b, atol=1e-4)
    print(f"Tiled matmul, {SIDE} x {SIDE}, with all our checks. Numba's simulator checks no races.")
    peers = {"Numba's simulator": wall(lambda: theirs(a, b, c))}
    print_ratios("compiling included", wall(lambda: ours(pg.kernel(matmul)), 0.2), peers, rounds)
    print_ratios("already compiled", wall(lambda: ours(compiled), 0.2), peers, rounds)


def peak_bytes(x: Any, y: Any) -> int:
    """What a verified check allocates at most, its copies of the arguments included."""
    tracemalloc.start()
    trace = pg.check(sigmoid, x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert not trace.findings, trace
    assert trace.counts["global_writes"].sum() == x.size
    np.testing.assert_allclose(trace.outputs["y"], 1 / (1 + np.exp(-x)), rtol=1e-6)
    return peak


def growth(rounds: int = 5) -> None:
    inputs = [random.standard_normal(size, dtype=np.float32) for size in SIZES]
    arguments = [(x, np.zeros_like(x)) for x in inputs]
    peaks = [peak_bytes(x, y) for x, y in arguments]
    timers = [wall(partial(pg.check, sigmoid, x, y)) for x, y in arguments]
    samples = interleave(dict(enumerate(timers)), Budget(rounds))
    print("\nSigmoid by element, already compiled")
    for k, (size, peak) in enumerate(zip(SIZES, peaks, strict=True)):
        seconds = samples[k].median
        line = f"    {size:,} threads: {seconds:.3f} s, {peak / 1e6:,.0f} MB at the peak"
        if k:
            ratios = np.divide(samples[k].times, samples[k - 1].times).tolist()
            low, middle, high = statistics.quantiles(ratios, n=4)
            line += f", {middle:.1f} times as long as the row above ({low:.1f} to {high:.1f})"
        print(line)


def main() -> None:
    beside_numba()
    growth()


if __name__ == "__main__":
    main()
