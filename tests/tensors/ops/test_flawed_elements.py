"""A NaN or an infinity reaches only the results that depend on it, whatever pads a tile."""

import numpy as np
import oracles
import pytest
from oracles import sample

import playground as pg
from playground import ops

pytestmark = [
    pytest.mark.parametrize("flaw", [np.nan, np.inf]),
    pytest.mark.filterwarnings("ignore:invalid value"),
]


def flawed(shape, flaw, *places):
    x = sample(shape)
    x.flat[list(places)] = flaw
    return x


def assert_like(result, expected):
    assert np.isfinite(expected).any() and not np.isfinite(expected).all()
    np.testing.assert_allclose(result.numpy(), expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize(("m", "k", "n"), [(5, 7, 3), (67, 133, 71), (67, 133, 2), (2, 5001, 3)])
def test_matmul(backend, flaw, m, k, n):
    a, b = flawed((m, k), flaw, -1), flawed((k, n), flaw, -1)
    expected = (a[:, :, None].astype(float) * b).sum(1)
    assert_like(ops.matmul(pg.tensor(a, on=backend), b), expected)


@pytest.mark.parametrize(("channels", "filters"), [(3, 5), (15, 60)])
def test_conv2d(backend, flaw, channels, filters):
    x, weight = (
        flawed((2, channels, 6, 7), flaw, 0, -1),
        flawed((filters, channels, 3, 3), flaw, -5),
    )
    expected = oracles.conv2d(x, weight, padding=((1, 1), (1, 1)))
    assert_like(ops.conv2d(pg.tensor(x, on=backend), weight, padding=1), expected)


@pytest.mark.parametrize(("shape", "axis"), [((3, 132), 1), ((40_001,), 0), ((901, 3), 0)])
def test_cumsum(backend, flaw, shape, axis):
    x = flawed(shape, flaw, -90)
    assert_like(ops.cumsum(pg.tensor(x, on=backend), axis), x.cumsum(axis, float))
