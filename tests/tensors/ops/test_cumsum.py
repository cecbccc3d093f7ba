"""Running sums against NumPy."""

import numpy as np
import pytest
from row_support import count_launches, share

import playground as pg
from playground import ops


def whole_numbers(*shape):
    """Their float32 sums are exact in any order."""
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(np.float32)


def check(x, backend, *args):
    actual = ops.cumsum(pg.tensor(x, on=backend), *args).numpy()
    with np.errstate(invalid="ignore"):
        np.testing.assert_array_equal(actual, np.cumsum(x, *args), strict=True)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((), None),
        ((), 0),
        ((0,), None),
        ((3, 0), 0),
        ((1,), 0),
        ((7, 9), None),
        ((70_001,), 0),
        ((2, 66_000), 1),
        ((37, 1028), -1),
        ((5003, 3), 1),
        ((35_003, 2), 0),
        ((3, 601, 37), 1),
        ((3, 4, 5), -3),
    ],
)
def test_every_regime(backend, shape, axis):
    check(whole_numbers(*shape), backend, axis)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "f2", "f8"])
def test_dtypes(backend, dtype):
    x = np.abs(whole_numbers(3, 68)).astype(dtype)
    if x.dtype.kind in "iu":
        x[:, ::2] = np.iinfo(dtype).max
    for axis in share(backend, [0, 1], [1]):
        check(x, backend, axis)


@pytest.mark.parametrize("dtype", ["?", "i1"])
def test_a_given_dtype(backend, dtype):
    x = whole_numbers(200).astype(np.int32) * 11
    x[:5] = 0
    check(x, backend, None, dtype)


def test_float16_is_added_in_float32(backend):
    actual = ops.cumsum(pg.tensor(np.ones(5000, np.float16), on=backend)).numpy()
    np.testing.assert_array_equal(actual, np.arange(1, 5001).astype(np.float16), strict=True)


@pytest.mark.parametrize(("n", "axis"), [(204, 1), (9001, 1), (601, 0)])
def test_nan_and_infinities_reach_only_later_sums(backend, n, axis):
    x = whole_numbers(3, n)
    x[:, n // 2] = np.nan, np.inf, -np.inf
    x[2, n - 9] = np.inf
    check(x if axis else x.T.copy(), backend, axis)


@pytest.mark.parametrize("data", ["tenths", "random"])
@pytest.mark.parametrize("shape", [(300_000,), (150_000, 2)])
def test_long_sums_are_more_accurate_than_numpys(backend, data, shape):
    x = np.full(shape, 0.1, np.float32)
    if data == "random":
        x = np.random.default_rng(0).random(shape, np.float32)
    exact = x.cumsum(axis=0, dtype=float)
    ours = ops.cumsum(pg.tensor(x, on=backend), 0).numpy()
    assert np.abs(ours / exact - 1).max() <= np.abs(x.cumsum(axis=0) / exact - 1).max()


def test_views_and_chains(backend):
    x = whole_numbers(50, 300)
    for case in lambda x: np.cumsum(x * x - 3, axis=1), lambda x: x.T[::-2, 3:].cumsum(0):
        actual = case(pg.tensor(x, on=backend)).numpy()
        np.testing.assert_array_equal(actual, case(x), strict=True)


@pytest.mark.parametrize(("n", "count"), [(1000, 1), (20_000, 3)])
def test_a_chain_fuses(n, count):
    assert count_launches(ops.cumsum(pg.tensor(whole_numbers(n), on="sim") * 2 + 1)) == count


def test_bad_arguments_raise_at_the_call():
    x = pg.tensor(whole_numbers(2, 3), on="sim")
    with pytest.raises(np.exceptions.AxisError):
        ops.cumsum(x, 2)
    with pytest.raises(TypeError, match="one axis"):
        ops.cumsum(x, (0, 1))
    with pytest.raises(TypeError, match="returns a new tensor"):
        ops.cumsum(x, 0, None, np.zeros((2, 3)))
