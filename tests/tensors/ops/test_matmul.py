"""`matmul` and `bmm` against NumPy."""

import numpy as np
import pytest
from oracles import sample

import playground as pg
from playground import ops


def product(a, b, backend):
    return ops.matmul(pg.tensor(a, on=backend), pg.tensor(b, on=backend)).numpy()


def assert_product(got, a, b):
    """Floats may be out by the result's rounding, and a few of the accumulator's on the terms."""
    dtype = np.result_type(a, b)
    assert (got.shape, got.dtype) == (np.shape(a @ b), dtype)
    if dtype.kind != "f":
        np.testing.assert_array_equal(got, a @ b)
        return
    a, b = a.astype(np.float64), b.astype(np.float64)
    accumulator = np.finfo(np.result_type(dtype, np.float32)).eps
    allowed = np.finfo(dtype).eps * abs(a @ b) + 8 * accumulator * (abs(a) @ abs(b))
    assert (abs(got - a @ b) <= allowed).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("left", "right"),
    [
        ((1, 1), (1, 1)),
        ((67, 35), (35, 71)),
        ((64, 32), (32, 128)),
        ((203, 1), (1, 37)),
        ((19, 601), (601, 23)),
        ((5,), (5,)),
        ((1003,), (1003,)),
        ((13, 259), (259,)),
        ((13, 259), (259, 3)),
        ((259,), (259, 37)),
        ((2, 3, 7), (7,)),
        ((7,), (2, 3, 7, 5)),
        ((3001, 3), (3, 2)),
        ((101, 3, 3), (101, 3, 3)),
        ((2, 3, 19, 5), (1, 5, 21)),
        ((19, 5), (2, 3, 5, 21)),
        ((2, 1, 19, 5), (3, 5, 21)),
        ((2, 1, 4, 2, 3), (2, 3, 4, 3, 2)),
        ((2, 3, 1, 2, 130), (3, 2, 130, 2)),
        ((3, 0), (0, 4)),
        ((0,), (0,)),
        ((0, 3), (3, 4)),
        ((0, 2, 3), (1, 3, 4)),
    ],
    ids=str,
)
def test_shapes(backend, left, right):
    a, b = sample(left), sample(right, seed=1)
    assert_product(product(a, b, backend), a, b)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("left", "right", "rows", "inner", "columns"),
    [
        ("f2", "f2", 19, 600, 21),
        ("i1", "i1", 19, 37, 21),
        ("?", "?", 19, 37, 21),
        ("u4", "u2", 3, 200, 2),
        ("i8", "i8", 2, 150, 5),
        ("?", "f4", 3, 7, 5),
    ],
)
def test_dtypes(backend, left, right, rows, inner, columns):
    a, b = sample((rows, inner), left), sample((inner, columns), right)
    assert_product(product(a, b, backend), a, b)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f2", "i1", "?", "f4"])
def test_several_panels_and_bands_on_cpu(dtype):
    a, b = sample((601, 515), dtype), sample((515, 67), dtype, seed=1)
    if dtype == "?":
        a[:, 1:-1] = False  # so that the first panel or the last decides
    assert_product(product(a, b, "cpu"), a, b)


@pytest.mark.parametrize("backend", ["cpu", "sim"], indirect=True)
def test_float64_keeps_its_digits(backend):
    a, b = sample((19, 37), "f8"), sample((37, 21), "i4")
    assert_product(product(a, b, backend), a, b)


@pytest.mark.parametrize("backend", ["wgsl", "cpu"], indirect=True)
@pytest.mark.parametrize(
    ("rows", "inner", "columns"), [(1, 10**6, 1), (2, 10**5, 5), (17, 70001, 17)]
)
def test_a_long_sum_is_accurate(backend, rows, inner, columns):
    # Like terms round the same way: one running float32 total is out by 6e-4 or more here.
    a, b = np.full((rows, inner), 0.1, np.float32), np.ones((inner, columns), np.float32)
    np.testing.assert_allclose(product(a, b, backend), inner * np.float64(a[0, 0]), rtol=1e-5)


def test_nan_and_infinity_stay_in_their_row_and_column(backend):
    a, b = sample((19, 35)), sample((35, 21))
    a[18, 34], b[34, 20] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = a @ b
    np.testing.assert_allclose(product(a, b, backend), expected, atol=1e-5)


def test_views_and_the_operator(backend):
    x = sample((40, 50))
    t = pg.tensor(x, on=backend)
    assert_product((t.T[::2] @ t[::-1, 3:]).numpy(), x.T[::2], x[::-1, 3:])
    assert_product(ops.matmul(t, x.T).numpy(), x, x.T)


def test_bmm(backend):
    a, b = sample((3, 19, 7)), sample((3, 7, 21))
    assert_product(ops.bmm(pg.tensor(a, on=backend), b).numpy(), a, b)


@pytest.mark.parametrize(
    ("function", "left", "right", "message"),
    [
        (ops.matmul, (), (3,), "no axes"),
        (ops.matmul, (2, 3), (4, 2), "3 columns and the second 4 rows"),
        (ops.matmul, (3,), (1,), "do not fit"),
        (ops.matmul, (2, 3, 3), (4, 3, 3), "do not broadcast"),
        (ops.bmm, (3, 3), (3, 3), "stacks"),
        (ops.bmm, (1, 3, 3), (2, 3, 3), "as many"),
    ],
)
def test_bad_shapes(function, left, right, message):
    with pytest.raises(ValueError, match=message):
        function(pg.tensor(sample(left), on="sim"), sample(right))
