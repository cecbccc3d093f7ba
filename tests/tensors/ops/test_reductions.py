"""Sums, extremes and spreads against NumPy."""

import warnings

import numpy as np
import pytest
from row_support import count_launches, normal, share

import playground as pg
from playground import ops
from playground.tensors.replay import Replay

NAMES = ["sum", "mean", "max", "min", "var", "std", "argmax", "argmin"]
EPSILON = np.finfo(np.float32).eps

# An adapter without float64 says so, and its results are then float32's.


def check(name, x, backend, *args, tolerance=2e-6, **keywords):
    """NumPy gives the shape and dtype, and the values too, from float64 where that is finer."""
    actual = getattr(ops, name)(pg.tensor(x, on=backend), *args, **keywords).numpy()
    with np.errstate(all="ignore"):
        expected = np.asarray(getattr(np, name)(x, *args, **keywords))
        finer = getattr(np, name)(x.astype(float), *args, **keywords)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    if expected.dtype.kind != "f" or name in ("max", "min"):
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    # Where terms cancel, the error is in proportion to them and not to the result.
    terms = np.abs(np.nan_to_num(x.astype(float), posinf=0, neginf=0))
    scale = np.max(getattr(np, name)(terms, *args, **keywords)) if name in NAMES[:2] else 0
    np.testing.assert_allclose(actual, finer, tolerance, tolerance * scale, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((1,), 0),
        ((70_001,), None),
        ((37, 203), 1),
        ((5003, 3), 1),
        ((35_003, 2), 0),
        ((2, 11_003, 3), 1),
        ((601, 131), 0),
    ],
)
def test_every_regime(backend, shape, axis):
    for name in share(backend, ["sum", "var", "argmax"], ["sum", "var"]):
        check(name, normal(*shape), backend, axis)


def test_a_few_columns(backend):
    check("sum", normal(200, 7), backend, 0)


def test_three_launches(backend):
    x = normal(600_011, 2)
    for name in share(backend, ["var", "argmax"], ["var"]):
        check(name, x, backend, 0)


@pytest.mark.parametrize("axis", [None, 0, -1, 2, (), (1,), (0, 1), (3, 0), (0, 2), (-1, 1, 0)])
@pytest.mark.parametrize("keepdims", [False, True])
def test_axes(backend, axis, keepdims):
    x = normal(3, 2, 1, 5) if axis is None else normal(3, 5, 2, 2)
    for name in share(backend, ["sum", "var" if isinstance(axis, tuple) else "argmax"], ["sum"]):
        check(name, x, backend, axis, keepdims=keepdims)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["?", "u1", "i2", "i4", "u8", "f2", "f8"])
def test_dtypes(backend, dtype):
    x = (np.abs(normal(3, 21)) * 40).astype(int)
    x = (x > 30 if dtype == "?" else x if "u" in dtype else x - 40).astype(dtype)
    some = {"?": "max", "u1": "var", "u8": "argmax", "i4": "mean"}.get(dtype, "sum")
    for name in share(backend, ["sum", "mean", "max", "var", "argmax"], [some]):
        check(name, x, backend, 1, tolerance=1e-3 if dtype == "f2" else 2e-6)


@pytest.mark.parametrize(("name", "dtype"), [("sum", "i4"), ("max", "i8"), ("argmin", "u4")])
def test_integers_at_their_limits(backend, name, dtype):
    limits = np.iinfo(dtype)
    x = np.array([[limits.min], [limits.max]], dtype).repeat(203, axis=1)
    check(name, x, backend, 1)


def test_a_given_dtype(backend):
    x = np.arange(-9, 21, dtype=np.float32) * 2.5
    for dtype in share(backend, ["i1", "i8", "?", "f2", "f8"], ["?"]):
        actual = ops.sum(pg.tensor(x, on=backend), None, dtype).numpy()
        np.testing.assert_array_equal(actual, x.astype(dtype).sum(dtype=dtype), strict=True)
    counts = np.arange(-20, 9, dtype=np.int32)
    for dtype in share(backend, [np.float32, np.int32], [np.float32]):
        actual = ops.mean(pg.tensor(counts, on=backend), dtype=dtype).numpy()
        assert actual.dtype == dtype
        np.testing.assert_allclose(actual, counts.mean(dtype=dtype), rtol=1e-6)


def test_float16_is_added_in_float32(backend):
    x = pg.tensor(np.full((20, 20), 30_000, np.float16), on=backend)
    np.testing.assert_array_equal(ops.mean(x, axis=0).numpy(), np.full(20, 30_000, np.float16))


@pytest.mark.slow
@pytest.mark.parametrize(("n", "axis"), [(7, 1), (70_003, 1), (12_001, 0)])
def test_nan_infinities_and_ties(backend, n, axis):
    x = np.rint(normal(8, n))
    x[0, [n // 2, n - 1]] = np.nan
    x[1, [n // 3, n - 2]] = np.inf
    x[2, [1, n - 1]] = -np.inf, np.inf
    x[3], x[4], x[5] = -np.inf, np.inf, np.nan
    x[6, [0, n - 1]] = np.inf, np.nan
    names = ["sum", "max", "var", "argmax"] if n > 7 else NAMES
    for name in share(backend, names, ["sum", "var", "argmax"] if n > 7 else ["min", "std"]):
        check(name, x if axis else x.T.copy(), backend, axis)


def test_a_single_number(backend):
    for name in share(backend, NAMES, ["sum", "var"]):
        check(name, np.array(2.5, np.float32), backend)


def test_nothing_to_add(backend):
    x = pg.tensor(np.zeros((3, 0), np.float32), on=backend)
    np.testing.assert_array_equal(ops.sum(x, 1).numpy(), np.zeros(3, np.float32), strict=True)
    for function in ops.mean, ops.var, ops.std:
        with pytest.warns(RuntimeWarning):
            result = function(x, 1, keepdims=True)
        expected = np.full((3, 1), np.nan, np.float32)
        np.testing.assert_array_equal(result.numpy(), expected, strict=True)
    for name in NAMES:
        assert getattr(ops, name)(x, 0).numpy().shape == (0,)


@pytest.mark.parametrize("ddof", [1, 0.5, 5, 9])
def test_degrees_of_freedom(backend, ddof):
    x = normal(4, 5)
    x[0] = 3
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        check("var", x, backend, 1, None, None, ddof)


def relative_error(actual, exact):
    return np.max(np.abs(np.asarray(actual, float) / exact - 1))


@pytest.mark.parametrize("data", ["tenths", "random"])
@pytest.mark.parametrize("shape", [(10**7,), (5 * 10**6, 2), (10**4, 1000)])
def test_long_sums_are_as_accurate_as_pairwise_ones(backend, data, shape):
    if backend == "sim":
        shape = (shape[0] // 10, *shape[1:])
    x = np.full(shape, 0.1, np.float32)
    if data == "random":
        x = np.random.default_rng(0).random(shape, np.float32)
    exact = x.sum(axis=0, dtype=float)
    pairwise = np.ascontiguousarray(x.T).sum(axis=-1)  # NumPy pairs only along the last axis
    ours = ops.sum(pg.tensor(x, on=backend), 0).numpy()
    # Either may be a rounding luckier than the other.
    assert relative_error(ours, exact) <= relative_error(pairwise, exact) + EPSILON


@pytest.mark.parametrize(("shape", "axis"), [((100_003,), 0), ((9, 203), 1), ((3001, 40), 0)])
def test_variance_survives_a_large_mean(backend, shape, axis):
    check("var", normal(*shape) + np.float32(1e6), backend, axis)


def test_float64_keeps_its_digits():
    x = np.random.default_rng(0).random((3, 70_003)) + 1e9
    for name in "mean", "var":
        actual = getattr(ops, name)(pg.tensor(x, on="sim"), 1).numpy()
        exact = getattr(np, name)(x - 1e9, 1) + (1e9 if name == "mean" else 0)
        np.testing.assert_allclose(actual, exact, rtol=1e-14)


def test_results_repeat_to_the_bit(backend):
    x = pg.tensor(normal(300_007), on=backend)
    assert len({ops.sum(x).numpy().tobytes() for _ in range(4)}) == 1


def test_views_and_chains(backend):
    x, bias = normal(20, 101), normal(101)
    cases = [
        lambda x, bias: np.sum(np.exp(x * 0.5) + bias, axis=1),
        lambda x, bias: x.T[::-2, 3:].max(axis=1),
        lambda x, bias: (x > bias).sum(axis=0),
        lambda x, bias: np.var(x[1:] - x[:-1], axis=0),
        lambda x, bias: np.broadcast_to(bias, (30, 101)).mean(axis=0),
        lambda x, bias: (x - x.mean(axis=0)).argmin(axis=0),
    ]
    for case in share(backend, cases, cases[:2]):
        actual = case(pg.tensor(x, on=backend), pg.tensor(bias, on=backend)).numpy()
        assert actual.dtype == case(x, bias).dtype
        np.testing.assert_allclose(actual, case(x.astype(float), bias.astype(float)), rtol=1e-5)


@pytest.mark.parametrize(
    ("name", "shape", "axis", "count"),
    [
        *((name, (9000, 3), 1, 1) for name in NAMES),
        ("mean", (300, 7), 0, 1),
        ("sum", (99_000,), 0, 2),
        ("var", (700, 99), 0, 2),
    ],
)
def test_a_chain_fuses_into_one_launch_or_two(name, shape, axis, count):
    x = pg.tensor(normal(*shape), on="sim")
    assert count_launches(getattr(ops, name)(x * 2 + 1, axis)) == count


def test_the_work_that_a_sum_expects_grows_with_its_length(backend):
    """Too high an estimate would slice a launch on a GPU, and hand it to other threads on cpu."""

    def work(length):
        total = ops.sum(pg.tensor(np.zeros(length, np.float32), on=backend))
        first = Replay([total], dry=True).run()[0].call
        return first.thread_work * first.launch.threads

    assert work(2**21) < 10 * work(2**18)


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments_raise_at_the_call(name):
    function, x = getattr(ops, name), pg.tensor(normal(2, 3), on="sim")
    for axis in 2, -3:
        with pytest.raises(np.exceptions.AxisError):
            function(x, axis)
    for axis in 1.0, "0", [0], True:
        with pytest.raises(TypeError, match="an axis is an integer"):
            function(x, axis)
    with pytest.raises(TypeError if "arg" in name else ValueError, match="axis"):
        function(x, (0, -2))
    with pytest.raises(TypeError, match="returns a new tensor"):
        function(x, out=np.zeros(()))


@pytest.mark.parametrize("name", ["max", "min", "argmax", "argmin"])
@pytest.mark.parametrize("axis", [None, 1])
def test_nothing_to_choose_from(name, axis):
    with pytest.raises(ValueError, match="zero-size"):
        getattr(ops, name)(pg.tensor(np.zeros((3, 0)), on="sim"), axis)


def test_a_variance_needs_a_float_dtype():
    with pytest.raises(TypeError, match="float dtype"):
        ops.var(pg.tensor([1, 2], on="sim"), dtype=int)


@pytest.mark.parametrize("ddof", [np.float16(1), np.uint8(1), np.array(1)], ids=repr)
def test_a_narrow_ddof_does_not_narrow_the_count(ddof):
    x = np.arange(70_001.0)
    assert ops.var(pg.tensor(x, on="sim"), ddof=ddof).numpy() == pytest.approx(x.var(ddof=1))


@pytest.mark.parametrize("ddof", [None, "1", 1j, np.complex64(1), np.ones(2)], ids=repr)
def test_ddof_is_a_real_number(ddof):
    with pytest.raises(TypeError, match="ddof must be a real number"):
        ops.std(pg.tensor(np.ones(3), on="sim"), ddof=ddof)
