"""`conv2d` against sliding windows in NumPy."""

from dataclasses import replace

import numpy as np
import oracles
import pytest
from oracles import sample

import playground as pg
from playground import ops
from playground.devices import registry


def assert_close(result, expected, dtype=np.float32, rtol=1e-5):
    assert (result.shape, result.dtype) == (expected.shape, dtype)
    np.testing.assert_allclose(result.numpy(), expected, rtol=rtol, atol=2e-5)


@pytest.mark.parametrize(
    ("images", "filters", "stride", "padding", "dilation"),
    [
        ((2, 3, 11, 37), (7, 3, 3, 3), (1, 1), (0, 0), (1, 1)),
        ((1, 2, 13, 35), (9, 2, 2, 5), (2, 3), (1, 4), (3, 2)),
        ((1, 2, 2, 35), (9, 2, 5, 1), (1, 1), (7, 0), (1, 1)),
        ((1, 5, 3, 3), (3, 5, 3, 3), (1, 1), (0, 0), (1, 1)),
        ((0, 2, 4, 4), (3, 2, 1, 1), (1, 1), (0, 0), (1, 1)),
        ((1, 0, 3, 3), (3, 0, 3, 3), (1, 1), (0, 0), (1, 1)),
    ],
    ids=str,
)
def test_shapes(backend, images, filters, stride, padding, dilation):
    x, weight, bias = sample(images), sample(filters), sample(filters[:1])
    result = ops.conv2d(pg.tensor(x, on=backend), weight, bias, stride, padding, dilation)
    both_sides = [(zeros, zeros) for zeros in padding]
    assert_close(result, oracles.conv2d(x, weight, bias, stride, both_sides, dilation))


@pytest.mark.parametrize("filters", [1, 3, 9])
def test_a_thread_of_a_large_launch_takes_several_rows(backend, filters, monkeypatch):
    monkeypatch.setattr("playground.tensors.ops.convolution._BUSY_THREADS", 1)
    x, weight = sample((2, 3, 13, 6)), sample((filters, 3, 2, 3))
    result = ops.conv2d(pg.tensor(x, on=backend), weight, stride=(2, 1), padding=1)
    assert_close(result, oracles.conv2d(x, weight, None, (2, 1), ((1, 1), (1, 1))))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
@pytest.mark.parametrize("dtype", ["f4", "f2", "i1", "i8"])
def test_many_channels_and_filters_go_through_tiles(backend, dtype):
    random = np.random.default_rng(0)
    shapes = (3, 29, 9, 11), (116, 29, 3, 2), (116,)
    x, weight, bias = (random.integers(-3, 4, shape) for shape in shapes)
    given = (pg.tensor(array.astype(dtype), on=backend) for array in (x, weight, bias))
    result = ops.conv2d(*given, stride=(2, 1), padding=(1, 3), dilation=(1, 2))
    expected = oracles.conv2d(x, weight, bias, (2, 1), ((1, 1), (3, 3)), (1, 2))
    assert "correlate_tiled" in result.source()
    np.testing.assert_array_equal(result.numpy(), expected.astype(int).astype(dtype), strict=True)


def test_weights_that_only_just_fit_the_device_are_not_padded(monkeypatch):
    x, weight = sample((1, 2, 3, 3)), sample((5, 2, 3, 3))
    limits = replace(registry.limits("sim"), array_bytes=weight.nbytes)
    monkeypatch.setattr(registry.simulator(), "limits", lambda: limits)
    sim, sizes = registry.find("sim"), []
    monkeypatch.setattr(sim, "allocate", lambda n, dtype: sizes.append(n) or np.empty(n, dtype))
    assert_close(ops.conv2d(pg.tensor(x, on="sim"), weight), oracles.conv2d(x, weight))
    assert max(sizes) == weight.size


def test_a_plain_image_as_a_view_with_the_same_size_out(backend):
    x, weight = sample((37, 21)), sample((4, 3))
    result = ops.conv2d(pg.tensor(x, on=backend).T, weight, padding="same")
    expected = oracles.conv2d(x.T[None, None], weight[None, None], padding=((1, 2), (1, 1)))
    assert_close(result, expected[0, 0])


def test_the_filter_is_not_flipped(backend):
    x = pg.tensor(np.arange(6, dtype=np.int32).reshape(2, 3), on=backend)
    result = ops.conv2d(x, np.array([[1, 100]], np.uint8), np.int8(-1), padding="valid")
    assert_close(result, np.array([[99, 200], [402, 503]]), np.int32, rtol=0)


def test_float16_adds_in_float32(backend):
    x, weight = np.ones((300, 3, 4), np.float16), np.full((1, 300, 3, 3), 0.1, np.float16)
    expected = oracles.conv2d(x[None], weight)[0]
    assert_close(ops.conv2d(pg.tensor(x, on=backend), weight), expected, np.float16, rtol=1e-3)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": sample((5, 5))}, ValueError, "axes"),
        ({"x": sample((1, 4, 5, 5))}, ValueError, "channels"),
        ({"weight": sample((3, 2, 0, 3))}, ValueError, "empty"),
        ({"bias": sample((2,))}, ValueError, "3 filters"),
        ({"dilation": 3}, ValueError, "covers 7 x 7"),
        ({"stride": 0}, ValueError, "1 or more"),
        ({"stride": 2**40}, ValueError, "under 2"),
        ({"stride": 1.5}, TypeError, "integer"),
        ({"stride": (1, 1, 1)}, TypeError, "pair"),
        ({"padding": (0, -1)}, ValueError, "0 or more"),
        ({"padding": "full"}, ValueError, "'same', 'valid'"),
        ({"padding": "same", "stride": 2}, ValueError, "stride of 1"),
    ],
)
def test_bad_input(changes, error, message):
    given = {"x": sample((1, 2, 5, 5)), "weight": sample((3, 2, 3, 3))} | changes
    with pytest.raises(error, match=message):
        ops.conv2d(pg.tensor(given.pop("x"), on="sim"), **given)


@pytest.mark.parametrize(("dtype", "bias"), [("f4", 0.5), ("f2", 1), ("u1", 3), ("i2", 0.5)])
def test_a_python_bias_is_weak(dtype, bias):
    x = np.arange(6, dtype=dtype).reshape(2, 3)
    result = ops.conv2d(pg.tensor(x, on="sim"), np.ones((1, 1), dtype), bias)
    np.testing.assert_array_equal(result.numpy(), x + bias, strict=True)
