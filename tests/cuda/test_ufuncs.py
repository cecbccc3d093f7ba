"""`vectorize` and `guvectorize` with `target="cuda"`, against NumPy."""

import math
import subprocess
import sys

import numba
import numpy as np
import pytest
from numba import float32, guvectorize, vectorize
from numpy.testing import assert_allclose, assert_array_equal

import playground as pg
from playground import cuda

A = np.arange(12, dtype=np.float32).reshape(3, 4)


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    monkeypatch.setenv("PLAYGROUND_BACKEND", "sim")
    cuda.install()
    yield
    cuda.uninstall()


def subtract():
    types = ["int8(int8, int8)", float32(float32, float32), "c8(c8, c8)"]
    return vectorize(types, target="cuda")(lambda a, b: a - b)


def assert_same(got, wanted):
    assert_array_equal(np.asarray(got), wanted, strict=True)


def test_a_courses_ufuncs_on_each_back_end(backend, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_BACKEND", backend)

    @cuda.jit(device=True)
    def squared(x):
        return x**2

    @vectorize(["float32(float32, float32, float32)"], target="cuda")
    def gaussian(x, mean, sigma):
        return math.exp(-0.5 * squared((x - mean) / sigma))

    @guvectorize(["(float32[:], float32[:])"], "(i)->()", target="cuda")
    def norm(row, out):
        out[0] = 0
        for value in row:
            out[0] += value**2
        out[0] = math.sqrt(out[0])

    x = np.linspace(-3, 3, 300, dtype=np.float32)
    on_device = gaussian(cuda.to_device(x), 0.0, np.float32(2))
    assert cuda.is_cuda_array(on_device) and on_device.device == backend
    assert_allclose(on_device.copy_to_host(), np.exp(-(x**2) / 8), rtol=1e-6)
    assert_allclose(norm(A), np.linalg.norm(A, axis=1), rtol=1e-6)


def test_broadcasting_and_the_choice_of_a_signature():
    ufunc, small = subtract(), np.int8([-128, 5])
    pairs = [(A, A[0]), (A[:, :1], A[1]), (2, A.T), (A[:0], 1), (small, 1), (A * 1j, 2j)]
    for a, b in [*pairs, (A.astype(">f4"), A[:1, :1]), (A[0, 0], A[1, 1])]:
        got = ufunc(a, b)
        assert type(got) is type(a - b)
        assert_same(got, a - b)
        assert_same(ufunc(a, cuda.to_device(b)), a - b)
    with pytest.raises(TypeError, match=r"or \(float32, float32\) .* gets \(int16, float32\)"):
        ufunc(A.astype(np.int16), A)
    with pytest.raises(OverflowError):
        ufunc(small, 300)
    with pytest.raises(ValueError, match="broadcast"):
        ufunc(A, A.T)


def test_outputs():
    ufunc, d, host = subtract(), cuda.to_device(A), np.zeros((4, 3), np.float32)
    assert ufunc(d, 1, out=d, stream=cuda.stream()) is d
    ufunc(d[:, :2], 1, d[:, 2:])
    assert_same(d, np.hstack([A[:, :2] - 1, A[:, :2] - 2]))
    ufunc(A, 3, out=host.T)
    assert_same(host.T, A - 3)
    with pytest.raises(ValueError, match=r"shape \(3, 4\), but the output has \(4, 3\)"):
        ufunc(A, 1, out=host)
    with pytest.raises(TypeError, match="gives float32, but the output holds float64"):
        ufunc(A, 1, out=np.zeros((3, 4)))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_reduce_keeps_the_order(count):
    @vectorize("int64(int64, int64)", target="cuda")
    def joined(a, b):
        return a * 10 ** (1 + int(math.log10(b))) + b

    assert joined.reduce(np.arange(1, count + 1)) == int("1234567"[:count])


def test_a_gufunc_with_numbers_and_two_outputs():
    layout = "(m,n), (n), (), () -> (m), ()"

    @guvectorize(["f8[:, :], f8[:], f8, i8[:], f8[:], i8[:]"], layout, target="cuda")
    def affine(matrix, x, scale, shift, y, rows):
        for i in range(matrix.shape[0]):
            y[i] = shift[0]
            for j in range(len(x)):
                y[i] += scale * matrix[i, j] * x[j]
        rows[0], x[0] = len(y), -1

    x = np.arange(8.0).reshape(2, 4)
    y, rows = affine(A, x, 2, [1, 5])
    assert x[0, 0] == 0  # as on CUDA, an input on the host is not copied back
    assert_same(y, 2 * x @ A.T + [[1], [5]])
    assert_same(rows, np.array([3, 3]))
    affine(A, x[1], 1, 0, y[0], one := cuda.device_array(1, np.int64))
    assert_same(y[0], A @ x[1])
    assert one[0] == 3
    with pytest.raises(ValueError, match="axis n is 3 long in input 2, but 4 before"):
        affine(A, x[:, :3], 1, 0)
    with pytest.raises(ValueError, match=r"lacks the axes \(m,n\)"):
        affine(A[0], x, 1, 0)


def test_mistakes_show_at_the_definition():
    def copy(x, y):
        y[0] = x[0]

    with pytest.raises(pg.CompileError, match="missing"):
        vectorize(["f4(f4)"], target="cuda")(lambda x: x + missing)  # noqa: F821
    for decorator, words in [
        (vectorize(target="cuda"), "needs signatures"),
        (vectorize(["void(f4[:], f4[:])"], target="cuda"), "use guvectorize"),
        (guvectorize(["f4[:], f4[:]"], "(n)", target="cuda"), "not the layout"),
        (guvectorize(["f4[:], f4[:]"], "(n)->(m)", target="cuda"), "axis m is no input's"),
        (guvectorize(["f4[:], f4[:]"], "(n,n)->(n)", target="cuda"), "does not fit the layout"),
    ]:
        with pytest.raises(pg.CompileError, match=words):
            decorator(copy)
    assert numba.vectorize(["i8(i8)"], target="cuda")(lambda n: -n)([1]) == [-1]


WITHOUT_NUMBA = """
import sys
sys.modules["numba"] = None
import numpy as np, playground as pg, pytest
assert str(pg.cuda.void(pg.cuda.types.f4[:]).args[0]) == "array(float32, 1d, A)"
pg.cuda.install()
from numba import cuda, from_dtype, guvectorize, vectorize
from numba.cuda import float32, void

@vectorize([float32(float32)], target="cuda")
def half(x):
    return x / 2

pair = np.dtype([("a", "f4"), ("b", "c8")])

@guvectorize([void(from_dtype(pair)[:], float32[:])], "(n)->()", target="cuda")
def first(x, y):
    y[0] = x[0].a + x[0].b.imag

assert half(first(np.array([[(1, 2j)], [(3, 4j)]], pair))).tolist() == [1.5, 3.5]
with pytest.raises(ImportError, match='target="cpu" needs Numba'):
    vectorize(half)
"""


def test_without_numba(tmp_path):
    (script := tmp_path / "script.py").write_text(WITHOUT_NUMBA)
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
