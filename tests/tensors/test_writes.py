"""A write reaches the tensor's views, as in NumPy, and never an earlier expression."""

import base64
import collections
import copy
import itertools
import pickle
import threading

import numpy as np
import pytest
from kernel_text import from_body
from launch_log import watching

import playground as pg
from playground.tensors import layout

X = np.arange(12, dtype=np.int32).reshape(3, 4)
double = from_body("y[i] = 2 * x[i]")
WRITES = {
    "a kernel": lambda t: double(t, t),
    "a kernel, through a view": lambda t: double(t[:, 1], t[:, 2]),
    "a kernel, through a reshape": lambda t: double(t.reshape(-1), t.reshape(-1)),
    "assignment": lambda t: t.__setitem__(np.s_[1:], t[:-1]),
    "an array": lambda t: t.__setitem__(..., X[::-1]),
    "a mask": lambda t: t.__setitem__(t > 5, -1),
    "a row that an op chose": lambda t: t[t[:, 0].argmax()].__imul__(0),
    "a ravel, which is a copy here": lambda t: (t[:, 0].ravel().__iadd__(1), t.ravel().__imul__(2)),
    "a list of rows": lambda t: t.__setitem__([0, 2], 9),
    "+=": lambda t: t.__iadd__(t[0]),
    "+= on a view": lambda t: t.T[::2].__iadd__(1),
    "out=": lambda t: np.negative(t[0], out=t),
    "a function on the host": lambda t: np.fill_diagonal(t, 7),
    "a method on the host": lambda t: t[::-1].sort(axis=0),
}


@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.parametrize("write", WRITES)
def test_a_write_changes_views_but_no_earlier_expression(backend, write, pending):
    def program(t):
        t = t + 0 if pending else t
        earlier = [t + 1, t.copy(), t.T.reshape(-1), t[1, 2], t.sum(axis=0)]
        views = [t.T, t[1], t.reshape(6, 2), np.broadcast_to(t[2], (2, 4))]
        WRITES[write](t)
        return [value.tolist() for value in (t, *earlier, *views)]

    expected = program(X.copy())
    assert program(pg.tensor(X, on=backend)) == expected and expected[0] != X.tolist()


def test_a_write_copies_only_for_the_sake_of_pending_work():
    t = pg.tensor(X, on="sim")
    earlier = t + 1
    with watching("sim") as seen:
        double(t, t)
        double(t, t)
        assert seen.allocated == [12]
        t[0] += 1
        assert seen.allocated == [12, 4]
    assert earlier.tolist() == (X + 1).tolist()


def test_elements_and_totals_are_numbers_not_views():
    t = pg.tensor([1, 2, 3], on="sim")
    t[0], t[2] = t[2], t[0]
    total = before = t.sum()
    total += 0.5
    assert (t.tolist(), float(total), int(before)) == ([3, 2, 1], 6.5, 6)


def test_a_total_stands_in_for_a_number():
    t = pg.tensor(X, on="sim")
    assert {11: "last"}[t.argmax()] == "last" and len(set(t[0] // 2)) == 2
    assert [0] * t[0, 2] == [0, 0] and t[0, 2] * "ab" == "abab"
    assert t.sum(keepdims=np._NoValue).shape == ()
    y = np.zeros(2, np.int32)
    kernel = from_body(
        "s = local(G, i32)\ny[i] = n + a + s.size", "y, a, n: Comptime[int]", G=t.max()
    )
    kernel.on("cpu")(y, t.sum(), t[1, 0])
    assert y.tolist() == [81, 81]
    assert pg.compare(double, X, X * 0, ref=2 * X + 1, atol=t[0, 1], on="sim").ok


def test_memory_is_described_truly_or_not_at_all():
    t = pg.tensor(X, on="sim")
    assert t.T.strides == X.T.strides and np.shares_memory(t, t[1])
    assert not np.shares_memory(t[0], t[1]) and not np.shares_memory(t, X)
    for text in ("t.flat = 0", "t.real = 0", "t.shape = 12", "t.flags", "t.resize(12)"):
        with pytest.raises(AttributeError):
            exec(text)


def test_views_that_a_kernel_cannot_write():
    t = pg.tensor(X, on="sim")
    with pytest.raises(pg.LaunchError, match="overlap in memory"):
        double(t[1:], t[:-1])
    with pytest.raises(pg.LaunchError, match="y is read-only"):
        double(t, np.broadcast_to(t[0], (3, 4)))
    with pytest.raises(ValueError, match="read-only"):
        np.broadcast_to(t[0], (3, 4))[0] = 1
    with pytest.raises(ValueError, match="read-only"):
        t.view(np.uint32)[0] = 1  # a copy on the host, where the write would be lost
    assert t.tolist() == X.tolist()


def test_two_parts_of_one_tensor_as_outputs(backend):
    t = pg.tensor(X, on=backend)
    from_body("x[i], y[i] = y[i], x[i]")(t[:, ::2], t[:, 1::2])
    assert t.tolist() == X[:, [1, 0, 3, 2]].tolist()


def test_views_of_views_have_numpys_elements():
    keys = [np.s_[...], np.s_[::-1], np.s_[1:, ..., ::2], np.s_[-1], np.s_[:, None, 1:3], np.s_[:0]]
    base, views, copies = np.arange(120).reshape(4, 6, 5), 0, 0
    for key, order, last in itertools.product(keys, [1, -1], [1, 2, 3, 5, 6, 30]):
        expected = base[key].transpose(range(base[key].ndim)[::order])
        found = layout.indexed(layout.c_order(base.shape), np.index_exp[key])
        found = layout.transposed(found, range(expected.ndim)[::order])
        np.testing.assert_array_equal(found.view_of(base), expected)
        if expected.size and expected.size % last == 0:
            expected = expected.reshape(-1, last)
            found = layout.reshaped(found, expected.shape)
            assert (found is not None) == np.shares_memory(expected, base)
            views, copies = views + bool(found), copies + (not found)
            if found:
                np.testing.assert_array_equal(found.view_of(base), expected)
    assert views > 10 and copies > 10


def test_what_has_no_kernel_gives_numpys_own_result():
    t = pg.tensor(X, on="sim")
    for text in [
        *("np.median(t, 0)", "np.concatenate([t, t])", "np.gcd(t, 4)", "np.arcsinh(t * 1j)"),
        *("np.add.reduce(t)", "np.sum(t, where=t > 3)", "np.where(t > 5)[0]", "t.round(-1)"),
        *("np.ma.masked_less(X, 3) + t", "np.concatenate(deque([t, t]))", "t.astype(str)"),
        *("t.ravel('F')", "t.copy(order='C')", "t.T.ravel('C')"),
    ]:
        names = {"np": np, "X": X, "deque": collections.deque}
        got, expected = (eval(text, names, {"t": given}) for given in (t, X))
        assert type(got) is type(expected) and got.tolist() == expected.tolist(), text
    host = X.copy()
    host += t
    assert type(host) is np.ndarray and np.array_equal(host, 2 * t)
    assert t[t > 9].tolist() == [10, 11] and t[[2, 0], 1].device == "sim"
    assert (f"{t.mean():.2f}", str(t[0]), len(t), "abc"[t[0, 1]]) == ("5.50", "[0 1 2 3]", 3, "b")
    assert t != "t" and t not in (None, "t") and {t: 1}[t] == 1


def test_copies_and_pickles_have_storage_of_their_own():
    t = pg.tensor(X, on="sim") + 1
    copies = [copy.copy(t), copy.deepcopy(t), pickle.loads(pickle.dumps(t)), pg.tensor(t, on="sim")]
    t[...] = 0
    assert [each.tolist() for each in copies] == [(X + 1).tolist()] * 4


def test_a_pickle_of_version_0_1_opens():
    stored = base64.b64decode(
        "gASVwAAAAAAAAACMGXBsYXlncm91bmQucnVudGltZS50ZW5zb3KUjAZ0ZW5zb3KUk5SMFm51bXB5Ll9jb3JlLm11"
        "bHRpYXJyYXmUjAxfcmVjb25zdHJ1Y3SUk5SMBW51bXB5lIwHbmRhcnJheZSTlEsAhZRDAWKUh5RSlChLAUsDhZRo"
        "BowFZHR5cGWUk5SMAmkylImIh5RSlChLA4wBPJROTk5K/////0r/////SwB0lGKJQwYBAAIAAwCUdJRijANjcHWU"
        "hpRSlC4="
    )
    t = pickle.loads(stored)
    assert (t.tolist(), t.dtype, t.device) == ([1, 2, 3], np.int16, "cpu")


def test_threads_share_pending_work(backend):
    shared, results = pg.tensor(X, on=backend) * 2, {}

    def work(n):
        results[n] = [(shared + n + step).tolist() for step in range(20)][-1]

    threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    assert results == {n: (X * 2 + n + 19).tolist() for n in range(4)}
