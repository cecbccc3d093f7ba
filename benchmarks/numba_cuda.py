"""One tiled matmul's source through Numba-CUDA and through `pg.cuda`, on the same GPU.

Run `python -m benchmarks.numba_cuda [SIZE ...]`. Without a CUDA device it times only ours, small.
"""

from __future__ import annotations

import functools
import math
import sys
from typing import Any

import numpy as np
from numba import float32

import playground as pg
from benchmarks.timing import print_ratios
from playground.devices import registry
from playground.runtime.timing import Timer
from playground.tools.bench.peers.with_numba_cuda import usable_cuda
from playground.tools.bench.ratios import queued

TILE = 16
SIZES = (4096, 3001)


def tiled_matmul(cuda: Any, zero: Any) -> Any:
    """The form that courses teach. Their `0.0` makes the total a float64."""

    def matmul(A: Any, B: Any, C: Any) -> None:
        left = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
        right = cuda.shared.array(shape=(TILE, TILE), dtype=float32)
        column, row = cuda.grid(2)
        tx = cuda.threadIdx.x
        ty = cuda.threadIdx.y
        tmp = zero
        for tile in range(cuda.gridDim.x):
            left[ty, tx] = 0
            right[ty, tx] = 0
            if row < A.shape[0] and tx + tile * TILE < A.shape[1]:
                left[ty, tx] = A[row, tx + tile * TILE]
            if column < B.shape[1] and ty + tile * TILE < B.shape[0]:
                right[ty, tx] = B[ty + tile * TILE, column]
            cuda.syncthreads()
            for k in range(TILE):
                tmp += left[ty, k] * right[k, tx]
            cuda.syncthreads()
        if row < C.shape[0] and column < C.shape[1]:
            C[row, column] = tmp

    return cuda.jit(matmul)


def verified(cuda: Any, kernel: Any, a: Any, b: Any, expected: Any) -> Timer:
    """Checks one launch on device arrays, and gives a timer of more."""
    c = cuda.to_device(np.zeros_like(expected))
    blocks = math.ceil(len(expected) / TILE)
    launch = functools.partial(kernel[(blocks, blocks), (TILE, TILE)], a, b, c)
    launch()
    if not (error := abs(c.copy_to_host() - expected).max()) < 2e-5 * abs(expected).max():
        raise AssertionError(f"The product is wrong by {error}")
    return queued(launch, cuda.synchronize, repeats=3)


def main(sizes: list[int]) -> None:
    theirs = usable_cuda()
    print(registry.hardware(registry.default_name()).name)
    print(f"Numba-CUDA: {theirs.get_current_device().name if theirs else 'no device'}")
    totals = {"tmp = 0.0": 0.0, "tmp = float32(0)": np.float32(0)}
    ours = {title: tiled_matmul(pg.cuda, zero) for title, zero in totals.items()}
    peer = {title: tiled_matmul(theirs, zero) for title, zero in totals.items() if theirs}
    for size in sizes or (SIZES if theirs else [250]):
        a, b = np.random.default_rng(0).standard_normal((2, size, size), dtype=np.float32)
        on_ours = pg.cuda.to_device(a), pg.cuda.to_device(b), a @ b
        on_theirs = (theirs.to_device(a), theirs.to_device(b), on_ours[2]) if theirs else ()
        for title, kernel in ours.items():
            peers = {"Numba-CUDA": verified(theirs, peer[title], *on_theirs)} if theirs else {}
            for checks, variant in {"checked": kernel, "unchecked": kernel.unchecked()}.items():
                timer = verified(pg.cuda, variant, *on_ours)
                print_ratios(f"{size}, {title}, {checks}", timer, peers, rounds=7)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]])
