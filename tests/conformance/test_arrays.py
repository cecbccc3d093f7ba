"""Layouts, dtypes, aliases and tensors."""

import copy

import numpy as np
import pytest
from kernel_text import TYPES, from_body

import playground as pg

twice = from_body("y[i] = 2 * x[i]")
BASE = np.arange(35, dtype=np.float32).reshape(5, 7)


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def misaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "fortran": np.asfortranarray,
    "transposed": lambda a: a.copy().T,
    "reversed": lambda a: a.copy()[::-1, ::-1],
    "strided": lambda a: a.copy()[::2, ::3],
    "big-endian": lambda a: a.astype(">f4"),
    "misaligned": misaligned,
}
INPUTS = {**LAYOUTS, "broadcast": lambda a: np.broadcast_to(a[0], (5, 7)), "read-only": read_only}


@pytest.mark.parametrize("layout", INPUTS)
def test_input_layouts(backend, layout):
    x = INPUTS[layout](BASE)
    y = np.zeros(x.shape, np.float32)
    twice.on(backend)(x, y)
    np.testing.assert_array_equal(y, 2 * x)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_output_layouts(backend, layout):
    y = LAYOUTS[layout](BASE)
    x, expected = np.ones(y.shape, np.float32), y + 1
    from_body("y[i] += x[i]").on(backend)(x, y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("part", [np.s_[:, 2], np.s_[1:3, 4:], np.s_[2]])
def test_a_view_changes_its_parent_there_and_nowhere_else(backend, part):
    parent, expected = BASE.copy(), BASE.copy()
    expected[part] = 2
    twice.on(backend)(np.ones(parent[part].shape, np.float32), parent[part])
    np.testing.assert_array_equal(parent, expected)


@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (read_only(BASE), "read-only"),
        (BASE.astype(str), "string"),
        (BASE.astype(object), "object"),
        (np.ma.masked_array(BASE), "masked"),
        (BASE.astype("M8[s]"), "datetime"),
        (np.lib.stride_tricks.as_strided(BASE.copy(), (5, 7), (4, 4)), "overlap"),
        ({}, "dict"),
    ],
)
def test_arguments_that_cannot_work_are_refused(backend, y, cause):
    with pytest.raises(pg.LaunchError, match=rf"\by\b.*{cause}") as caught:
        twice.on(backend)(BASE, y)
    assert caught.value.line == 1


def test_one_array_passed_twice_is_one_storage(backend):
    kernel = from_body("y[i] = x[i] + 1\ny[i] = x[i] * 2").on(backend)
    x = BASE.copy()
    kernel(x, x)
    kernel(x.T, x.T)
    np.testing.assert_array_equal(x, ((BASE + 1) * 2 + 1) * 2)


def test_other_overlaps_are_refused_and_interleaved_views_work(backend):
    x = np.arange(10, dtype=np.float32)
    with pytest.raises(pg.LaunchError, match="y and x overlap"):
        twice.on(backend)(x[:-1], x[1:])
    twice.on(backend)(x[::2], x[1::2])
    assert list(x) == [0, 0, 2, 4, 4, 8, 6, 12, 8, 16]


@pytest.mark.parametrize("at", ["i", "len(x) - 1 - i"])
def test_any_non_zero_byte_is_true(backend, at):
    x = np.array([0, 1, 2, 255, 0], np.uint8).view(bool)
    numbers, flags = np.zeros(5, np.int32), np.zeros(5, bool)
    kernel = from_body(f"y[{at}] = x[{at}]\nz[{at}] = not x[{at}]", "x, y, z")
    kernel.over(5).on(backend)(x, numbers, flags)
    assert list(numbers) == [0, 1, 1, 1, 0]
    assert list(flags.view(np.uint8)) == [1, 0, 0, 0, 1]


@pytest.mark.parametrize("type", TYPES)
@pytest.mark.parametrize("place", ["i, j", "i, 100 - j"])
def test_neighbouring_stores_keep_each_other(backend, type, place):
    random = np.random.default_rng(0)
    x, y = (random.integers(-100, 100, (67, 101)).astype(type.dtype) for _ in range(2))
    flip = slice(None, None, 1 if place == "i, j" else -1)
    expected = y.copy()
    chosen = np.add.outer(np.arange(67), np.arange(101)) % 3 > 0
    expected[:, flip][chosen] = x[chosen]
    from_body(f"i, j = i\nif (i + j) % 3:\n    y[{place}] = x[i, j]").on(backend)(x, y)
    np.testing.assert_array_equal(y, expected)


@pytest.mark.parametrize("dtype", [np.float32, np.uint8, np.int16])
@pytest.mark.parametrize(
    "shape", [(), (0,), (3, 0), (1,), (3,), (5,), (1025,), (9, 5, 3), (2, 1, 3, 2, 37)]
)
def test_every_size_and_rank(backend, shape, dtype):
    x = np.random.default_rng(0).integers(0, 100, shape).astype(dtype)
    y = np.full(shape, 7, dtype)
    twice.on(backend)(np.asarray(x), y)
    np.testing.assert_array_equal(y, 2 * x)


def test_a_zero_dimensional_array_is_a_number(backend):
    y, total = np.zeros(3, np.float32), np.zeros((), np.float32)
    body = "y[i] = a * i\nif i == 2:\n    total[()] = a[()] + 1"
    from_body(body, "y, a, total").on(backend)(y, np.array(2, np.float32), total)
    assert (list(y), total) == ([0, 2, 4], 3)


def test_arrays_of_other_shapes_than_the_launch(backend):
    x, y = np.arange(60, dtype=np.float32).reshape(6, 10), np.zeros((5, 7), np.float32)
    twice.on(backend)(x, y)
    np.testing.assert_array_equal(y, 2 * x[:5, :7])


def test_a_stencil_over_a_short_last_axis(backend):
    x = np.random.default_rng(0).integers(0, 100, (9, 41, 3)).astype(np.uint8)
    y = np.zeros_like(x)
    body = "i, j, c = i\ny[i, j, c] = x[i, max(j - 1, 0), c] + x[8 - i, j, 2 - c + k]"
    kernel = from_body(body, "x, y, k").on(backend)
    kernel(x, y, 0)
    np.testing.assert_array_equal(y, x[:, np.maximum(np.arange(41) - 1, 0)] + x[::-1, :, ::-1])
    with pytest.raises(pg.BoundsError, match=r"Thread \(\d+, \d+, 0\) read one past"):
        kernel(x, y, 1)


def test_a_large_transfer_of_odd_size(backend):
    x = np.random.default_rng(0).integers(0, 100, (33 << 20) + 3, np.uint8)
    y = np.zeros_like(x)
    twice.on(backend)(x, y)
    assert np.array_equal(y, 2 * x)


def test_tensors_stay_on_their_device_and_always_copy(backend):
    x = BASE.copy()
    first, second = pg.tensor(x, on=backend), pg.tensor(np.zeros_like(x), on=backend)
    x[:] = -1
    twice(first, second)
    twice(second, first)
    first.numpy()[:] = -1
    assert (first.shape, first.dtype) == ((5, 7), np.float32)
    np.testing.assert_array_equal(np.asarray(first), 4 * BASE)
    twice(first, x)
    np.testing.assert_array_equal(x, 8 * BASE)


def test_queued_launches_each_see_their_own_scalars(backend):
    total = pg.tensor(np.zeros(3, np.int32), on=backend)
    kernel = from_body("y[i] = y[i] * 2 + digit", "y, digit")
    for digit in (1, 0, 1, 1):
        kernel(total, digit)
    assert list(total.numpy()) == [0b1011] * 3


def test_a_dropped_tensor_does_not_disturb_queued_work(backend):
    total = pg.tensor(np.zeros(100, np.int32), on=backend)
    kernel = from_body("y[i] += x[i]")
    for step in range(200):
        kernel(pg.tensor(np.full(100 + step % 80 * 4, step, np.int32), on=backend), total)
    assert list(total.numpy()) == [sum(range(200))] * 100


def test_tensors_of_two_back_ends_do_not_mix(both_backends):
    x, y = (pg.tensor(BASE, on=name) for name in both_backends)
    with pytest.raises(pg.LaunchError, match="y is a tensor on cpu, but x is on wgsl"):
        twice(x, y)
    with pytest.raises(pg.LaunchError, match="x is a tensor on wgsl, but the launch is on cpu"):
        twice.on("cpu")(x, y)


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_tensor_has_its_own_storage(backend, duplicate):
    original = pg.tensor(BASE, on=backend)
    twice(original, other := duplicate(original))
    np.testing.assert_array_equal([original.numpy(), other.numpy()], [BASE, 2 * BASE])
