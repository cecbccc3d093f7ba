"""What NumPy gives as a view is a view of the tensor, though the function ran on the host."""

import numpy as np
import pytest

import playground as pg

X = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
VIEWS = [
    *("np.split(t, [1])[0]", "np.array_split(t, 2, axis=2)[1]", "np.hsplit(t, [1])[1]"),
    *("np.rot90(t)", "np.fliplr(t)", "np.rollaxis(t, 2)", "np.matrix_transpose(t)"),
    *("np.atleast_1d(t)", "np.atleast_3d(t[0, 0])", "np.real(t)", "t.real", "t.view()"),
    *("np.einsum('ii->i', t[0, :2, :2])", "np.broadcast_arrays(t, t)[0]", "t.conj()"),
    *("t.ravel('K')", "t.ravel('F')", "np.reshape(t, -1, order='A')", "np.trim_zeros(t[0, 0])"),
    *("np.nan_to_num(t, copy=False)", "t.astype(t.dtype, order='K', copy=False)"),
    *("np.cumsum(t, 0, None, t)", "np.meshgrid(t[0, 0], copy=False)[0]"),
]


@pytest.mark.parametrize("part", ["base", "base.T", "base[::-1, 1:, ::2]"])
def test_writes_go_both_ways_exactly_where_they_do_in_numpy(backend, part):
    def program(base, text):
        view = eval(text, {"np": np, "t": eval(part)})
        view[(0,) * view.ndim] = 99
        written = base.tolist()
        base[...] = -X
        return written, view.tolist()

    for text in VIEWS if backend == "sim" else VIEWS[:2]:  # each layout compiles a kernel
        assert program(pg.tensor(X, on=backend), text) == program(X.copy(), text), text


@pytest.mark.parametrize(
    "text",
    [
        *("t.view(np.uint8)", "t[0].view(np.recarray)", "t.flat", "t.imag", "np.imag(t)"),
        *("np.diagonal(t)", "np.diag(t[0])", "np.split(np.broadcast_to(t, (2, *t.shape)), 2)[0]"),
        "np.lib.stride_tricks.sliding_window_view(t, 2, axis=2)",
    ],
)
def test_a_write_that_cannot_reach_the_tensor_raises(backend, text):
    view = eval(text, {"np": np, "t": pg.tensor(X, on=backend)})
    with pytest.raises(ValueError, match="read-only"):
        view[0] = 99
    np.testing.assert_array_equal(view, eval(text, {"np": np, "t": X}))
