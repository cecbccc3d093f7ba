"""`transpose` against NumPy."""

import itertools

import numpy as np
import pytest
from oracles import sample

import playground as pg
from playground import ops


def assert_transposes(tensor, array, axes=None):
    expected = np.transpose(array, axes)
    np.testing.assert_array_equal(ops.transpose(tensor, axes).numpy(), expected, strict=True)


@pytest.mark.parametrize(
    "shape",
    [(), (7,), (1, 1), (0, 5), (32, 64), (67, 33), (3001, 3), (2, 3001), (9, 1, 35)],
    ids=str,
)
def test_shapes(backend, shape):
    x = sample(shape)
    assert_transposes(pg.tensor(x, on=backend), x)


@pytest.mark.parametrize("backend", ["sim"], indirect=True)
def test_every_order_of_four_axes(backend):
    x = sample((9, 2, 8, 33))
    for axes in itertools.permutations(range(4)):
        assert_transposes(pg.tensor(x, on=backend), x, axes)


@pytest.mark.parametrize("axes", [(0, -1, 1, 2, 3), (3, 0, 4, 2, 1)], ids=str)
def test_five_axes(backend, axes):
    x = sample((2, 9, 3, 2, 33))
    assert_transposes(pg.tensor(x, on=backend), x, axes)


@pytest.mark.parametrize("dtype", ["?", "i1", "f2", "u8"])
def test_dtypes(backend, dtype):
    x = sample((35, 37), dtype)
    assert_transposes(pg.tensor(x, on=backend), x)


def test_a_view_with_pending_work(backend):
    x = sample((40, 70))
    assert_transposes(-pg.tensor(x, on=backend)[::-1, 3::2], -x[::-1, 3::2])


@pytest.mark.parametrize(
    ("axes", "error"),
    [
        ((0,), ValueError),
        ((1, 1), ValueError),
        ((0, 2), np.exceptions.AxisError),
        ("ab", TypeError),
    ],
)
def test_bad_axes(axes, error):
    with pytest.raises(error):
        ops.transpose(pg.tensor(sample((2, 3)), on="sim"), axes)
