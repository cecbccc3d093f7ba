"""Dynamic shared arrays of several types are views of one memory."""

import numpy as np
import pytest
from numba_text import kernel_of

import playground as pg

TYPES = ["int8", "uint16", "float16", "int32", "float32", "uint64", "float64"]
FLOAT_AND_INT = "f, n = cuda.shared.array(0, float32), cuda.shared.array(0, int32)\n"


def test_the_bits_of_a_float(backend):
    y = np.zeros(4, np.int64)
    body = FLOAT_AND_INT + "f[i] = 1.0\ncuda.syncthreads()\ny[i] = n[3 - i]"
    kernel = kernel_of(body, "y")[1, 4, 0, 16]
    kernel.on(backend)(y)
    assert y.tolist() == [1065353216] * 4
    assert not pg.check(kernel, y).findings


@pytest.mark.parametrize("written", TYPES)
def test_each_type_reads_what_another_wrote(backend, written):
    """Two blocks, a size that no wide type divides, and an offset."""
    reads = [
        f"s = cuda.shared.array(0, np.{name})[1:]\n"
        f"for k in range(t, len(s), 8):\n    {name}s[b, k] = s[k]"
        for name in TYPES
    ]
    body = """b, t = cuda.blockIdx.x, cuda.threadIdx.x
memory = cuda.shared.array(0, x.dtype)
for k in range(t, len(memory), 8):
    memory[k] = x[b, k]
cuda.syncthreads()
"""
    data = np.random.default_rng(0).integers(0x30, 0x50, (2, 44), np.uint8)
    data[:, 44 // np.dtype(written).itemsize * np.dtype(written).itemsize :] = 0

    def viewed(name):
        return data[:, : 44 - 44 % np.dtype(name).itemsize].copy().view(name)

    outputs = [np.zeros_like(viewed(name)[:, 1:]) for name in TYPES]
    parameters = ", ".join(["x", *(f"{name}s" for name in TYPES)])
    kernel = kernel_of(body + "\n".join(reads), parameters)
    kernel.on(backend)[2, 8, 0, 44](viewed(written), *outputs)
    for name, output in zip(TYPES, outputs, strict=True):
        np.testing.assert_array_equal(output, viewed(name)[:, 1:], name)


def test_atomics_on_views(backend):
    body = """
        b, h = cuda.shared.array(0, np.uint8), cuda.shared.array(0, np.int16)
        if i < 4:
            n[i] = 0
        cuda.syncthreads()
        cuda.atomic.add(f, 0, 0.5)
        old = cuda.atomic.add(n, 1, -2)
        cuda.atomic.min(n, 2, -i)
        cuda.atomic.add(b, 12 + i % 2, 17)
        won = cuda.atomic.cas(h, 7, 0, -3) == 0
        cuda.syncthreads()
        y[i] = f[0], n[1], n[2], b[12], b[13], h[7], old, won
    """.replace("\n        ", "\n")
    y = np.zeros((32, 8), np.int32)
    kernel_of(FLOAT_AND_INT + body, "y").on(backend)[1, 32, 0, 16](y)
    assert y[0, :6].tolist() == [16, -64, -31, 16, 16, -3]
    assert sorted(-y[:, 6]) == [*range(0, 64, 2)] and y[:, 7].sum() == 1


@pytest.mark.parametrize(
    ("use", "kinds"),
    [
        ("f[i] = i\ny[i] = n[3 - i]", ["race"]),
        ("f[i] = i\ny[i] = b[4 * (3 - i) + 2]", ["race"]),
        ("f[i] = i\ny[i] = b[4 * i + 2]", []),
        ("b[i] = i\ncuda.syncthreads()\ny[i] = n[0]", []),
        ("b[i] = i\ncuda.syncthreads()\ny[i] = n[1]", ["uninitialized_read"]),
    ],
)
def test_the_checker_sees_one_memory(use, kinds):
    kernel = kernel_of(f"{FLOAT_AND_INT}b = cuda.shared.array(0, np.uint8)\n{use}", "y")
    trace = pg.check(kernel[1, 4, 0, 16], np.zeros(4))
    assert [finding.kind for finding in trace.findings] == kinds


def test_each_view_has_its_own_bounds(backend):
    kernel = kernel_of(FLOAT_AND_INT + "f[i] = 1\ny[i] = n[i + 2]", "y").on(backend)
    with pytest.raises(pg.BoundsError, match=r"n\[5\] is outside n, which has shape \(5,\)"):
        kernel[1, 4, 0, 20](np.zeros(4, np.int32))


def test_the_memory_counts_once_against_the_limit():
    y = np.zeros(1, np.int32)
    kernel = kernel_of(FLOAT_AND_INT + "f[-1] = 1\ny[0] = n[-1]", "y")[1, 1, 0, 200_000]
    for name in ("cpu", "sim"):
        kernel.on(name)(y)
        assert y[0] == 1065353216


@pytest.mark.parametrize("name", ["cpu", "sim"])
def test_a_64_bit_atomic_beside_narrow_stores(name):
    body = FLOAT_AND_INT + (
        "d, flags = cuda.shared.array(0, np.float64), cuda.shared.array(0, np.bool_)[40:]\n"
        "if i == 0:\n    d[0] = 0\nn[2 + i], flags[i] = -i, i % 2\ncuda.syncthreads()\n"
        "cuda.atomic.add(d, 0, 0.25)\ncuda.syncthreads()\ny[i] = d[0], n[9 - i], flags[7 - i]"
    )
    y = np.zeros((8, 3))
    kernel_of(body, "y").on(name)[1, 8, 0, 48](y)
    assert y.tolist() == [[2, i - 7, (7 - i) % 2] for i in range(8)]
