"""Lists, and other libraries' arrays, as arguments."""

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

DOUBLE = "y[i] = 2 * x[i]"


class Wrapper:
    def __init__(self, array, copies=False):
        self.array, self.copies = array, copies

    def __array__(self, dtype=None, copy=None):
        return self.array.copy() if self.copies else self.array[...]


class Capsule:
    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


@pytest.mark.parametrize("make", [np.ndarray.tolist, Wrapper, Capsule, lambda a: Wrapper(a, True)])
def test_inputs(backend, make):
    x, y = np.arange(6).reshape(2, 3).T, np.zeros((3, 2), np.int32)
    kernel = from_body(DOUBLE).on(backend).over(lambda x: x.shape)
    for step in (0, 1):  # the second call repeats the first, with other values
        kernel(make(x + step), y)
        np.testing.assert_array_equal(y, 2 * (x + step))


def test_an_output_that_shares_its_memory_gets_the_results(backend):
    y = np.zeros(6, np.float32)
    from_body(DOUBLE).on(backend)([1, 2, 3], Wrapper(y[::2]))
    assert y.tolist() == [2, 0, 4, 0, 6, 0]


@pytest.mark.parametrize("y", [[0, 0, 0], Wrapper(np.zeros(3, int), copies=True)])
def test_an_output_that_would_lose_the_results_is_refused(backend, y):
    kernel = from_body(DOUBLE).on(backend)
    kernel([1, 2, 3], np.zeros(3, int))
    with pytest.raises(pg.LaunchError, match=r"(?s)writes to y, but this \w+ gives.*np.array\(y\)"):
        kernel([1, 2, 3], y)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([[1, 2], [3]], r"(?s)x cannot be seen as an array.*lists of one length"),
        (["1", "2"], "x has the dtype string"),
        ([1, None], "x has the dtype object"),
        (Wrapper(np.ma.array([1, 2], mask=[0, 1])), "x is a masked array"),
        ({1, 2}, "x is of type set"),
    ],
)
def test_what_is_no_array_of_numbers_is_refused(x, message):
    with pytest.raises(pg.LaunchError, match=message):
        from_body(DOUBLE).on("cpu").source(x, np.zeros(2))


@pytest.mark.slow
def test_pytorch_tensors(backend):
    torch = pytest.importorskip("torch")
    x, y = torch.arange(6.0).reshape(2, 3).T, torch.zeros(3, 2, dtype=torch.float16)
    kernel = from_body(DOUBLE).on(backend)
    kernel(x, y)
    kernel(y, y)
    assert torch.equal(y.float(), 4 * x)
    for tracked in (torch.nn.Parameter(x + 1), 3 * x.clone().requires_grad_()):
        kernel(tracked, y)
        assert torch.equal(y.float(), 2 * tracked) and not y.requires_grad
        assert pg.compare(kernel, tracked, y, ref=lambda x: torch.relu(2 * x), on=backend).ok
        assert not pg.compare(kernel, tracked, y, ref=3 * tracked, on=backend).ok
        assert torch.equal(torch.from_dlpack(pg.tensor(tracked, on=backend).T), tracked.T)
        with pytest.raises(pg.LaunchError, match="writes to y, which needs gradients"):
            kernel(x, tracked)
    with pytest.raises(pg.LaunchError, match="x cannot be seen as an array"):
        kernel(x.to_sparse(), y)


def test_pytorch_tensors_of_bfloat16(backend):
    torch = pytest.importorskip("torch")
    x, y = torch.linspace(-3, 3, 6).reshape(2, 3).T.bfloat16(), torch.zeros(3, 2).bfloat16()
    kernel, weight = from_body(DOUBLE).on(backend), torch.ones(3, 2, requires_grad=True)
    loss = (weight.bfloat16() * y).sum()
    kernel(x, y)
    assert torch.equal(y, 2 * x)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    assert pg.compare(kernel, x, y, ref=lambda x: x + x, on=backend).ok
    assert not pg.compare(kernel, x, y, ref=lambda x: 2.05 * x, on=backend).ok


def test_pandas_columns_and_frames(backend):
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame({"a": [1, 2, 3], "b": [0.5, 1.5, 2.5]}, index=[9, 8, 7])
    for x in (frame["a"], frame):
        y = np.zeros(x.shape)
        from_body(DOUBLE).on(backend)(x, y)
        np.testing.assert_array_equal(y, 2 * x.to_numpy())


@pytest.mark.parametrize("part", ["saved", "saved[1:].view(1, -1)[0]", "saved.detach()[::2]"])
def test_autograd_refuses_a_saved_tensor_that_a_kernel_has_written(backend, part):
    torch = pytest.importorskip("torch")
    kernel = from_body(DOUBLE).on(backend)
    for _ in range(2):  # the second call repeats the first
        weight, saved = torch.ones(4, requires_grad=True), torch.arange(4.0)
        loss, target = (weight * saved).sum(), eval(part)
        kernel(target, torch.empty_like(target))
        loss.backward(retain_graph=True)
        assert weight.grad.tolist() == [0, 1, 2, 3]
        kernel(target, target)
        with pytest.raises(RuntimeError, match="modified by an inplace operation"):
            loss.backward()


def test_a_leaf_that_requires_grad_is_written_only_as_pytorch_allows(backend):
    torch = pytest.importorskip("torch")
    kernel, weight = from_body(DOUBLE).on(backend), torch.ones(4, requires_grad=True)
    loss = (weight * weight).sum()
    with pytest.raises(pg.LaunchError, match=r"y.detach\(\)"):
        kernel(np.ones(4), weight)
    with torch.no_grad():
        kernel(weight, weight)
    assert weight.tolist() == [2] * 4
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with torch.inference_mode():
        kernel(weight, fresh := torch.zeros(4))
    assert fresh.tolist() == [4] * 4
