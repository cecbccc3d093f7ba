"""A graph of a known structure repeats recorded launches, and must still get its own results."""

import weakref
from unittest import mock

import numpy as np
import pytest
from kernel_text import from_body
from launch_log import watching
from numpy.testing import assert_allclose, assert_array_equal

import playground as pg
from playground.tensors.chain import Chain
from playground.tensors.operations import operation
from playground.tensors.work import Work

X = np.arange(24, dtype=np.float32).reshape(4, 6)
SCALE = from_body("y[i] = n * x[i]", "x, y, n")
# Neighbours differ in one thing that the key must hold.
EXPRESSIONS = [
    *("a * a + b", "a * b + b", "a * b + a", "b * a + a", "(a * 2) * (a * 3)", "a - n", "n - a"),
    *("a[1:] + b[1:]", "a[:-1] + b[1:]", "a.T + 1", "a.reshape(6, 4) + 1", "a.astype('i4') // k"),
    *("np.where(a > n, True, False) ^ (n > 1)", "a.sum(0)", "a.sum(1)", "a.mean(1)", "a.max(1)"),
    *("a.var(1)", "a.var(1, ddof=1)", "(a * n).sum()", "(a / (a + b).sum()).cumsum(1)", "a @ b.T"),
]


def test_each_trip_gets_its_own_arrays_and_numbers(backend):
    for trip in range(3):
        arrays = {"a": X + trip, "b": X * trip + 1}
        numbers = {"np": np, "n": 0.5 + trip * 7, "k": 3 - 5 * trip}
        for text in EXPRESSIONS:
            tensors = {name: pg.tensor(array, on=backend) for name, array in arrays.items()}
            found = eval(text, numbers | tensors).numpy()
            assert_allclose(found, eval(text, numbers | arrays), rtol=1e-6, err_msg=text)


def test_a_known_structure_is_not_planned_again(backend):
    def loss(scale):
        return float(((pg.tensor(X, on=backend) * scale - 1) ** 2).mean())

    loss(1.0)
    with mock.patch.object(Chain, "__init__", None), mock.patch.object(Work, "__init__", None):
        assert loss(2.0) == pytest.approx(((X * 2 - 1) ** 2).mean())


def test_an_ops_own_numbers_are_in_the_key(backend):
    t = pg.tensor(X, on=backend)
    for eps in (1e-5, 3.0, 1e-5):
        expected = (X - X.mean(1, keepdims=True)) / np.sqrt(X.var(1, keepdims=True) + eps)
        assert_allclose(pg.ops.layer_norm(t, eps=eps).numpy(), expected, rtol=1e-5)


def test_shared_intermediates_and_several_results_settle_as_at_first(backend):
    counts = []
    for trip in range(3):
        total = (t := pg.tensor(X + trip, on=backend)).sum(0)
        low, high = t - total, t + total
        with watching(backend) as seen:
            pg.sync(high, low)
            assert_array_equal(total.numpy(), (X + trip).sum(0))
        counts.append((len(seen.launched), seen.allocated))
        assert_array_equal(low.numpy() + high.numpy(), 2 * (X + trip))
        assert low.source()
    assert counts[0] == counts[1] == counts[2]


def test_an_op_called_again_takes_its_own_options_and_view():
    calls = ["t.sum(1)", "t.sum(0)", "t.T.sum(1)", "t[1:].sum(1)", "t.sum(1, keepdims=True)"]
    calls += [
        "t.var(ddof=1)",
        "t.var(1)",
        "t.reshape(6, 4).sum(1)",
        "(t * 2).sum(1)",
        "t.cumsum(0)",
    ]
    for array in (X, X + 1, X.astype(np.int32), X.T.copy()):
        for text in calls:
            found = eval(text, {"t": pg.tensor(array, on="sim")})
            expected = eval(text, {"t": array})
            assert found.dtype == expected.dtype and np.isscalar(found) == np.isscalar(expected)
            assert_allclose(found.numpy(), expected, rtol=1e-6, err_msg=text)
    with pytest.raises(TypeError, match="an axis is an integer"):
        pg.tensor(X, on="sim").sum(True)


def test_steps_that_close_over_an_array_are_not_taken_for_others():
    def repeated(t, counts):
        def steps(work, x):
            y = work.empty(x.shape, x.dtype)
            work.launch(SCALE, x, y, len(counts))
            return y

        return operation("repeated", [t], t.shape, t.dtype, steps)

    t = pg.tensor(X.ravel(), on="sim")
    for n in (2, 3):
        assert_array_equal(repeated(t, np.ones(n)).numpy(), n * X.ravel())


def test_an_op_warns_each_time():
    for _ in range(2):
        with pytest.warns(RuntimeWarning, match="Degrees of freedom") as caught:
            pg.tensor(X, on="sim").var(ddof=24)
        assert caught[0].filename == __file__


def test_a_recording_keeps_no_array():
    t = pg.tensor(X, on="cpu")
    result = (t * 5).sum(1)
    pg.sync(result)
    buffers = [weakref.ref(each.storage.node.array.buffer) for each in (t, result)]
    del t, result
    assert [buffer() for buffer in buffers] == [None, None]
