"""Nested branches, loops, jumps and divergent barriers, against a lockstep run in plain Python."""

import os

import numpy as np
import pytest
from kernel_text import from_text
from random_kernels import SIZE, run_in_lockstep, write_kernel


@pytest.mark.parametrize("seed", range(int(os.environ.get("PLAYGROUND_RANDOM_KERNELS", 25))))
def test_random_kernel(backend, seed):
    threads = (5, 16, 37, 70)[seed % 4]
    text = write_kernel(seed, threads)
    x = np.random.default_rng(seed).integers(-9, 9, SIZE).astype(np.int32)
    y, expected = np.zeros(2 * threads, np.int32), [0] * (2 * threads)
    run_in_lockstep(text, x.tolist(), expected, 3, 2, threads)
    from_text(text).on(backend)[2, threads](x, y, 3)
    assert y.tolist() == expected, text
