"""`softmax`, `layer_norm` and `sigmoid` against their formulas in float64."""

import numpy as np
import pytest
from row_support import count_launches, normal, share

import playground as pg
from playground import ops

REGIMES = [((37, 61), -1), ((3, 2048), 1), ((2, 20_001), 1), ((30_001, 3), 1)]
MORE_REGIMES = [((1,), -1), ((41, 7), 0), ((601, 131), 0), ((3, 5, 2, 7), (2, 0)), ((6, 7), None)]


def softmax(x, axis=-1):
    x = x.astype(float)
    with np.errstate(invalid="ignore"):
        powers = np.exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def layer_norm(x, axis=-1, eps=1e-5):
    x = x.astype(float)
    with np.errstate(invalid="ignore"):
        return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + eps)


def sigmoid(x):
    return (1 + np.tanh(x.astype(float) / 2)) / 2


def close(tensor, expected, dtype=np.float32, rtol=2e-5, atol=0):
    assert (tensor.shape, tensor.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(tensor.numpy(), expected, rtol, atol)


@pytest.mark.slow
def test_softmax_of_large_values_in_every_regime(backend):
    for shape, axis in share(backend, REGIMES + MORE_REGIMES, REGIMES):
        x = normal(*shape) * 3 + np.float32(1e6)
        close(ops.softmax(pg.tensor(x, on=backend), axis), softmax(x, axis))


@pytest.mark.slow
def test_layer_norm_with_a_large_mean_in_every_regime(backend):
    for shape, axis in share(backend, REGIMES + MORE_REGIMES, REGIMES):
        x = normal(*shape) + np.float32(1e6)
        close(ops.layer_norm(pg.tensor(x, on=backend), axis=axis), layer_norm(x, axis), atol=5e-6)


@pytest.mark.parametrize("n", [61, 20_001])
def test_masks_nan_and_infinities(backend, n):
    x = normal(6, n)
    x[0, : n - 2], x[1, 1::2], x[2] = -np.inf, -np.inf, -np.inf
    x[3, n // 2], x[4, n - 1] = np.nan, np.inf
    close(ops.softmax(pg.tensor(x, on=backend)), softmax(x))
    close(ops.layer_norm(pg.tensor(x, on=backend)), layer_norm(x), atol=5e-6)


@pytest.mark.parametrize(("shape", "axis"), [((3, 4, 5), (2, 0)), ((30_001, 3), 1)])
def test_weight_bias_and_eps(backend, shape, axis):
    x, axes = normal(*shape), np.sort(np.atleast_1d(axis))
    weight, bias = normal(2, *np.take(shape, axes))
    along = [n if k in axes else 1 for k, n in enumerate(shape)]
    plain, scale, shift = layer_norm(x, axis, 0.5), weight.reshape(along), bias.reshape(along)
    cases = [
        (weight, bias, plain * scale + shift),
        (weight, None, plain * scale),
        (None, bias, plain + shift),
    ]
    for w, b, expected in share(backend, cases, cases[:1]):
        close(ops.layer_norm(pg.tensor(x, on=backend), w, b, 0.5, axis), expected, atol=5e-6)


def test_a_wider_weight_widens_the_result():
    x, weight = normal(3, 13).astype(np.float16), normal(13)
    close(ops.layer_norm(pg.tensor(x, on="sim"), weight), layer_norm(x) * weight, atol=5e-6)


@pytest.mark.parametrize("reference", [softmax, layer_norm, sigmoid])
def test_dtypes_are_those_of_exp(backend, reference):
    cases = [("i8", (3, 13)), ("f2", (3, 13)), ("u2", (3, 13)), ("?", (30_001, 3))]
    for dtype, shape in share(backend, cases, [cases[0] if reference is softmax else cases[1]]):
        x = np.rint(np.abs(normal(*shape))).astype(dtype)
        result, expected = getattr(ops, reference.__name__)(pg.tensor(x, on=backend)), reference(x)
        half = np.exp(x).dtype == np.float16
        close(result, expected, np.exp(x).dtype, 1e-3 if half else 2e-5, 1e-6)


@pytest.mark.parametrize("reference", [softmax, layer_norm])
def test_float64_keeps_its_digits(reference):
    x = np.random.default_rng(0).random((3, 13))
    result = getattr(ops, reference.__name__)(pg.tensor(x, on="sim"))
    close(result, reference(x), np.float64, 1e-14, 1e-14)


@pytest.mark.parametrize("shape", [(0,), (3, 0), (0, 3)])
def test_no_elements(backend, shape):
    for function in ops.softmax, ops.layer_norm, ops.sigmoid:
        close(function(pg.tensor(np.zeros(shape, np.int16), on=backend)), np.zeros(shape))


def test_a_single_number(backend):
    x = pg.tensor(np.float32(7), on=backend)
    close(ops.softmax(x), np.array(1.0))
    close(ops.layer_norm(x), np.array(0.0))


def test_sigmoid_at_the_extremes(backend):
    x = np.array([-np.inf, -1e30, -80, 0, 80, 1e30, np.inf, np.nan], np.float32)
    expected = np.array([0, 0, np.exp(-80), 0.5, 1, 1, 1, np.nan])
    close(ops.sigmoid(pg.tensor(x, on=backend)), expected)


def test_views_and_chains(backend):
    x, keep = normal(20, 30), normal(30) > 0
    t = pg.tensor(x, on=backend)
    masked = np.where(pg.tensor(keep, on=backend), t * 0.5, -np.inf)
    close(ops.softmax(masked), softmax(np.where(keep, x * 0.5, -np.inf)))
    close(ops.layer_norm(t.T[::-2, 3:]), layer_norm(x.T[::-2, 3:]), atol=5e-6)


@pytest.mark.parametrize(
    "function", [ops.softmax, ops.layer_norm, lambda x: ops.sum(ops.sigmoid(x) * x)]
)
def test_a_chain_fuses_into_one_launch(function):
    assert count_launches(function(pg.tensor(normal(9, 3), on="sim") * 2 + 1)) == 1


def test_bad_arguments_raise_at_the_call():
    x = pg.tensor(normal(2, 3), on="sim")
    for function in ops.softmax, ops.layer_norm:
        with pytest.raises(np.exceptions.AxisError):
            function(x, axis=2)
    with pytest.raises(ValueError, match=r"weight has shape \(2,\), but needs \(3,\)"):
        ops.layer_norm(x, normal(2))
    with pytest.raises(ValueError, match=r"bias has shape \(3,\), but needs \(2,\)"):
        ops.layer_norm(x, bias=normal(3), axis=0)
    for eps in -1, np.nan:
        with pytest.raises(ValueError, match="eps"):
            ops.layer_norm(x, eps=eps)
    with pytest.raises(TypeError, match="eps"):
        ops.layer_norm(x, eps="small")


@pytest.mark.parametrize("n", [61, 20_001])
def test_a_variance_that_overflows_gives_nan_and_not_zeros(backend, n):
    x = np.resize(np.float32([1, -1, 2]), (2, n)) * np.float32([[1e20], [1]])
    y = ops.layer_norm(pg.tensor(x, on=backend)).numpy()
    assert np.isnan(y[0]).all()
    np.testing.assert_allclose(y[1], layer_norm(x[1]), atol=1e-5)


def test_pytorchs_normalized_shape_is_explained():
    with pytest.raises(ValueError, match="no normalized_shape"):
        ops.layer_norm(pg.tensor(np.ones((2, 5)), on="sim"), (5,))
