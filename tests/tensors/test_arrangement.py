"""`roll`, `pad`, `dot`, `sort`, `matmul` with a dtype, and DLPack, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import playground as pg
from playground.tensors.storage import Stored

X = np.random.default_rng(0).permutation(24).reshape(2, 3, 4).astype(np.int16)
CASES = ["roll(t, 5)", "roll(t, -9, 1)", "roll(t.T, (1, 2, 1), (0, -1, 0))", "roll(t, 1, (0, 1))"]
CASES += ["roll(t[:0], 1, 0)", "roll(t * 1j, 2, 2)", "roll(t[0, 0, 0], 1)", "pad(t, 1)"]
CASES += ["pad(t[0], (0, 2), constant_values=-2.5)", "pad(t * 1j, 1, constant_values=2j)"]
CASES += [f"pad(t, [(1, 0), (2, 1), (0, 3)], {m!r})" for m in ("edge", "wrap", "reflect")]
CASES += ["pad(t[0].T, 3, mode='symmetric')", "pad(t[0], 5, 'edge')", "dot(t[0, 0], t[1, 1])"]
CASES += ["dot(t, X[0].T)", "dot(X[0], t[0, 0])", "dot(t, t.mT)", "dot(t[0, 0], t.mT)"]
CASES += ["dot(t, 2.5)", "dot(2, t)", "dot(t * 1j, t[0, 0])", "matmul(t, t.mT, dtype=np.float32)"]


@pytest.mark.parametrize("call", CASES)
def test_it_is_numpys_and_never_visits_the_host(call, monkeypatch):
    t = pg.tensor(X, on="sim")
    with monkeypatch.context() as patch:
        patch.delattr(Stored, "numpy")
        got = eval(f"np.{call}", {"np": np, "X": X, "t": t})
    t[...] = 0
    assert isinstance(got, pg.Tensor) and got.writable
    assert_array_equal(got.numpy(), eval(f"np.{call}", {"np": np, "X": X, "t": X}), strict=True)


def test_other_forms_and_errors_are_numpys():
    t = pg.tensor(X, on="sim")
    for options in [{"mode": "wrap"}, {"mode": "mean"}, {"constant_values": (1, 2)}]:
        assert_array_equal(np.pad(t, 5, **options), np.pad(X, 5, **options))
    for call in [
        *("pad(t, -1)", "pad(t, 1.5)", "pad(t, 1, 'edge', constant_values=1)", "pad(t, [1, 2, 3])"),
        *("roll(t, 1, 3)", "dot(t, t)", "sort(t, 3)", "matmul(t / 2, t.mT, dtype=int)"),
    ]:
        with pytest.raises((ValueError, TypeError)) as numpys:
            eval(f"np.{call}", {"np": np, "t": X})
        with pytest.raises(ValueError if numpys.errisinstance(ValueError) else TypeError):
            eval(f"np.{call}", {"np": np, "t": t})


def test_a_stencil_of_rolls_is_one_kernel(backend):
    def laplacian(u):
        return sum(np.roll(u, step, axis) for step in (1, -1) for axis in (0, 1)) - 4 * u

    got = laplacian(pg.tensor(u := np.float32(X[0]), on=backend))
    assert backend != "sim" or pg.explain(got).fused.launches == 1
    assert_array_equal(got.numpy(), laplacian(u))


@pytest.mark.parametrize("dtype", [np.float32, np.int64, bool])
def test_sort(backend, dtype):
    values = np.random.default_rng(1).integers(-40, 40, (3, 1001)).astype(dtype)
    if dtype == np.float32:
        values[:, 5::50], values[0, 7:10], values[1, ::7] = np.nan, [np.inf, -np.inf, 0], -0.0
    t = pg.tensor(values, on=backend)
    for n, axis in [(1001, -1), (1001, 0), (100, None), (64, 1), (33, 1), (0, 1)]:
        got = np.sort(t[:, :n], axis, stable=True)
        assert got.device == backend
        assert got.numpy().tobytes() == np.sort(values[:, :n], axis, stable=True).tobytes()
    t[1].sort()
    values[1].sort()
    assert_array_equal(t.numpy(), values, strict=True)


def test_a_product_in_a_wider_dtype(backend):
    a = np.full((3, 40), 100, np.int8)
    got = pg.ops.matmul(pg.tensor(a, on=backend), a.T, dtype=np.int32)
    assert_array_equal(got.numpy(), np.full((3, 3), 400_000, np.int32), strict=True)


def test_dlpack_gives_a_copy():
    t = pg.tensor(X, on="sim")
    for part in (t, t.T[::-1], t * 1j, t.sum()):
        assert_array_equal(np.from_dlpack(part), part.numpy(), strict=True)
    copied = np.from_dlpack(t)
    t[...] = 0
    assert_array_equal(copied, X)
    with pytest.raises(BufferError, match="without a copy"):
        t.__dlpack__(copy=False)
