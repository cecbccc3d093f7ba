"""Device arrays, and the arrays that host and kernels share."""

import copy
import pickle

import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import playground as pg
from playground import cuda
from playground.devices import registry

pytestmark = pytest.mark.filterwarnings("error")
DeviceNDArray = cuda.cudadrv.devicearray.DeviceNDArray


@pytest.fixture
def anywhere(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", backend)
    return backend


@cuda.jit
def add_position(a):
    i, j = cuda.grid(2)
    if i < a.shape[0] and j < a.shape[1]:
        a[i, j] += 10 * i + j


def positions(rows, columns):
    return np.add.outer(10 * np.arange(rows), np.arange(columns))


def test_the_default_back_end_gives_no_warning(monkeypatch):
    monkeypatch.setattr("playground.tensors.places._warned", set())
    for array in (cuda.to_device([1]), cuda.device_array(1)):
        assert array.device == registry.default_name()


@pytest.mark.parametrize(
    "data",
    [
        *([1, 2], [[0.1], [1e300]], (True, False), 7, np.float32(2), np.zeros((0, 3), np.int8)),
        *(np.arange(9)[::-2], np.arange(3, dtype=">i4"), np.asfortranarray(positions(2, 3))),
    ],
)
def test_a_round_trip(anywhere, data):
    array, expected = cuda.to_device(data), np.asarray(data)
    assert isinstance(array, DeviceNDArray) and isinstance(array, pg.Tensor)
    assert array.device == anywhere and cuda.to_device(array) is array
    native = expected.astype(expected.dtype.newbyteorder("="))
    assert_array_equal(array.copy_to_host(), native, strict=True)
    assert array.copy_to_host().flags.f_contiguous == native.flags.f_contiguous


def test_to_device_copies_only_when_asked(anywhere):
    host = np.arange(1, 4)
    first, empty = cuda.to_device(host, cuda.stream()), cuda.to_device(host, copy=False)
    host[0] = 9
    assert first.tolist() == [1, 2, 3] and empty.tolist() == [0, 0, 0]
    assert cuda.to_device(host, to=first, copy=False).tolist() == [1, 2, 3]
    assert cuda.to_device(host, to=first) is first and first.tolist() == [9, 2, 3]


@pytest.mark.parametrize("size", [100, 300_000])
@pytest.mark.parametrize("dtype", [np.float64, np.int32])
def test_a_new_array_never_shows_an_old_one(anywhere, size, dtype):
    cuda.to_device(np.ones(size, dtype)).copy_to_host()
    assert not cuda.device_array(size, dtype).copy_to_host().any()


def test_dtypes_and_orders():
    assert cuda.device_array(2).dtype == cuda.pinned_array(2).dtype == np.float64
    for given, dtype in [(numba.float32, "f4"), (numba.boolean, bool), (int, "i8"), ("u1", "u1")]:
        assert cuda.device_array([np.int32(2), 3], given).dtype == dtype
    for order in "CF":
        model = np.empty((2, 1, 3), np.int16, order)
        for made in (
            cuda.device_array(model.shape, model.dtype, order=order),
            cuda.device_array(model.shape, model.dtype, model.strides),
            cuda.device_array_like(cuda.to_device(model)),
            cuda.pinned_array_like(model),
            cuda.mapped_array_like(model),
        ):
            assert (made.shape, made.strides) == (model.shape, model.strides)
            assert made.flags["F_CONTIGUOUS"] == (order == "F")


@pytest.mark.parametrize("order", "CF")
def test_kernels_write_through_views(anywhere, order):
    array, expected = cuda.device_array((4, 6), np.int32, order=order), positions(4, 6)
    add_position[1, (8, 8)](array)
    add_position[1, (8, 8)](array[1:, ::2])
    expected[1:, ::2] += positions(3, 3)
    assert_array_equal(array.copy_to_host(), expected)


@pytest.mark.parametrize("order", "CF")
def test_views_are_numpys(order):
    host = np.asarray(positions(4, 6), order=order)
    for view in (
        *(lambda a: a[1], lambda a: a[:, 2], lambda a: a[::-1, 1:5:2], lambda a: a[1:3]),
        *(lambda a: a.reshape(3, -1, order=order), lambda a: a.ravel(order)),
        *(lambda a: a[2:3].squeeze(), lambda a: a.swapaxes(0, 1), lambda a: a.view(a.dtype)),
    ):
        array, mirror = cuda.to_device(host), host.copy(order)
        part, expected = view(array), view(mirror)
        assert_array_equal(part.copy_to_host(), expected)
        assert (part.strides, len(part)) == (expected.strides, len(expected))
        assert part.is_c_contiguous() == expected.flags.c_contiguous
        assert part.is_f_contiguous() == expected.flags.f_contiguous
        part[0] = expected[0] = -1
        assert_array_equal(array.copy_to_host(), mirror)


def test_elements_and_sections(anywhere):
    array = cuda.to_device(np.arange(5, dtype=np.float32))
    assert type(array[-1]) is np.float32 and array[-1] == 4
    array[0] += 7
    sections = list(array.split(2))
    sections[1].copy_to_device(sections[0])
    assert [len(section) for section in sections] == [2, 2, 1]
    assert list(array) == [7, 1, 7, 1, 4]
    with pytest.raises(IndexError):
        array[5]


def test_transposes_and_copies_have_their_own_elements():
    array = cuda.to_device(positions(2, 3))
    made = array.T.T, array.transpose(axes=(0, 1)), copy.copy(array), copy.deepcopy(array)
    unpickled = pickle.loads(pickle.dumps(array))
    array[:] = 0
    for other in (*made, unpickled):
        assert_array_equal(other.copy_to_host(), positions(2, 3))


def test_it_is_still_a_tensor():
    host = positions(3, 4).astype(np.float32)
    array = cuda.to_device(host)
    array += 1
    assert_array_equal((2 * array[1:]).numpy(), 2 * (host[1:] + 1))
    assert array[:, 1].sum() == (host[:, 1] + 1).sum()


def test_copies_into_what_exists(anywhere):
    array, wide = cuda.to_device(positions(2, 3)), np.zeros((2, 6), np.int64)
    target = wide[:, ::2]
    assert array.copy_to_host(target, stream=cuda.stream()) is target
    assert_array_equal(wide[:, ::2], positions(2, 3))
    assert not wide[:, 1::2].any()
    array[0].copy_to_device(pg.tensor([[7], [8], [9]], on="cpu"))
    assert array.copy_to_host(np.empty((2, 1, 3), np.int64))[0, 0].tolist() == [7, 8, 9]


@pytest.mark.parametrize("method", ["copy_to_host", "copy_to_device"])
def test_a_copy_neither_converts_nor_broadcasts(method):
    array = cuda.to_device(positions(2, 3))
    for other, error, words in [
        (np.ones((2, 3)), TypeError, "int64 and the other float64"),
        (np.ones((3, 2), np.int64), ValueError, r"\(2, 3\) and the other \(3, 2\)"),
        (np.ones(3, np.int64), ValueError, "incompatible shape"),
    ]:
        with pytest.raises(error, match=words):
            getattr(array, method)(other)
        assert (other == 1).all()
    assert_array_equal(array.copy_to_host(), positions(2, 3))


@pytest.mark.parametrize(
    ("mistake", "error", "words"),
    [
        (lambda: cuda.device_array(10 / 2), TypeError, "tuple of integers, not 5.0"),
        (lambda: cuda.device_array((2, -1)), ValueError, "negative"),
        (lambda: cuda.device_array(2, order="X"), ValueError, "'C' or 'F'"),
        (lambda: cuda.device_array((2, 2), strides=(32, 8)), ValueError, "slice it"),
        (lambda: cuda.device_array(2).copy_to_host([0, 0]), TypeError, "not a list"),
        (lambda: cuda.device_array(2).split(0), ValueError, "at least one"),
        (lambda: cuda.device_array((2, 2)).split(1), ValueError, "one axis"),
        (lambda: cuda.to_device([1], to=np.zeros(1, int)), TypeError, "device array"),
    ],
)
def test_mistakes(mistake, error, words):
    with pytest.raises(error, match=words):
        mistake()


def test_kernels_update_shared_host_memory(anywhere):
    for make in (cuda.pinned_array, cuda.mapped_array, cuda.managed_array):
        array = make((2, 3), np.int32)
        add_position[1, (8, 8)](array)
        assert_array_equal(array, positions(2, 3))
        assert type(array.sum()) is np.int64 and type(array + 1) is np.ndarray
    a, b = np.zeros((2, 2, 3), np.int32)
    with cuda.pinned(a, b), cuda.mapped(a) as alone, cuda.mapped(a, b) as (first, second):
        add_position[1, (8, 8)](alone)
        second.copy_to_device(first.copy_to_host())
        assert cuda.is_cuda_array(alone) and not cuda.is_cuda_array(a)
    assert_array_equal(b, positions(2, 3))


@pytest.mark.parametrize("make", ["device_array_like", "pinned_array_like", "mapped_array_like"])
def test_a_like_array_keeps_the_order_of_a_strided_views_axes(anywhere, make):
    host = np.asfortranarray(np.arange(120.0).reshape(4, 5, 6))
    permuted = host.transpose(1, 0, 2)
    for view in (host[::2], host[1:, 2, :4], permuted, host.T[::2], cuda.to_device(host)[::2]):
        made = getattr(cuda, make)(view)
        model = host[::2] if cuda.is_cuda_array(view) else view
        assert (made.shape, made.strides) == (model.shape, np.empty_like(model).strides)
        made[...] = view
        np.testing.assert_array_equal(made, model)
