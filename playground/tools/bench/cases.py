"""The work that is timed: its sizes, its inputs and its right answer. No library is named here."""

from __future__ import annotations

import linecache
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from playground.runtime.timing import Timer

Array = NDArray[Any]
Shape = tuple[int, ...]
HEAT_STEPS, SCALARS, ESCAPE_STEPS = 1000, 2000, 100
SOFTENING = 0.01
_LAST_SCALAR = 2.5


@dataclass(frozen=True)
class Work:
    """One library's way of doing a case, on arrays that are already where it needs them."""

    start: Callable[[], Any]  # does it once, perhaps without waiting, and gives the result
    wait: Callable[[], object] = lambda: None
    fetch: Callable[[Any], Array] = np.asarray
    on_device: Timer | None = None  # by the device's own clock


@dataclass(frozen=True)
class Case:
    name: str
    expected: Callable[..., Array]  # given float64 arrays
    on_cpu: Sequence[Shape]  # a round size first, then an awkward one
    on_gpu: Sequence[Shape]
    small: Shape
    shapes: Callable[[Shape], Sequence[Shape]] = lambda shape: [shape]
    positive: bool = False
    queued: int = 20  # on a GPU, the runs that are started before one wait
    make: Callable[[Shape], list[Array]] | None = None  # the inputs, if they are not random
    digest: Callable[[Array], Array] = np.asarray  # the part of a result that can be checked

    def inputs(self, shape: Shape) -> list[Array]:
        if self.make:
            return self.make(shape)
        random = np.random.default_rng(0)
        arrays = [random.standard_normal(each, dtype=np.float32) for each in self.shapes(shape)]
        return [np.abs(array) + 0.01 for array in arrays] if self.positive else arrays


def output_shape(inputs: Sequence[Array]) -> Shape:
    """For a case that is one kernel: that of a lone input, or rows by columns for two."""
    return inputs[0].shape if len(inputs) == 1 else (len(inputs[0]), inputs[1].shape[-1])


def chain(x: Any, library: Any = np) -> Any:
    """Seven element-wise ops."""
    return library.where(x > 0, library.tanh(2 * x + 1) * x, 0.1 * x)


def scalars() -> list[float]:
    """Floats that no launch has seen, but for the last, which decides the result."""
    return [*np.random.default_rng().random(SCALARS - 1).tolist(), _LAST_SCALAR]


def heat_by_slices(u: Any, v: Any) -> Any:
    """Steps of the heat equation with fixed edges. Both arrays start with the same values."""
    for _ in range(HEAT_STEPS):
        centre = u[1:-1, 1:-1]
        around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
        v[1:-1, 1:-1] = centre + 0.2 * (around - 4 * centre)
        u, v = v, u
    return u


def sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def softmax(x: Array) -> Array:
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=-1, keepdims=True))


def _layer_norm(x: Array) -> Array:
    centred = x - x.mean(axis=-1, keepdims=True)
    return np.asarray(centred / np.sqrt(x.var(axis=-1, keepdims=True) + 1e-5))


def _blur(x: Array) -> Array:
    return np.asarray(sliding_window_view(np.pad(x, 2, "edge"), (5, 5)).mean(axis=(2, 3)))


def _n_body(pos: Array) -> Array:
    def pull(point: Array) -> Array:
        d = pos - point
        return np.asarray(((d * d).sum(1) + SOFTENING) ** -1.5 @ d)

    return np.stack([pull(point) for point in pos])


def _plane(shape: Shape) -> list[Array]:
    """The coordinates of the rows and of the columns."""
    ends = zip(((-1.2, 1.2), (-2.0, 0.6)), shape, strict=True)
    return [np.linspace(*span, count, dtype=np.float32) for span, count in ends]


def _mandelbrot(ys: Array, xs: Array) -> Array:
    c = (xs + 1j * ys[:, None]).ravel()
    z, left, counts = np.zeros_like(c), np.arange(c.size), np.zeros(c.size)
    for _ in range(ESCAPE_STEPS):
        inside = abs(z) <= 2
        z, c, left = z[inside], c[inside], left[inside]
        z, counts[left] = z * z + c, counts[left] + 1
    return counts.reshape(len(ys), len(xs))


def _bands(counts: Array) -> Array:
    """Rounding decides when a point near the boundary escapes, but hardly moves a mean."""
    return np.array([band.mean() for band in np.array_split(counts, 4, axis=1)])


def _conv2d(x: Array, w: Array) -> Array:
    images = (sliding_window_view(image, w.shape[2:], (1, 2)) for image in x)
    return np.stack([np.tensordot(w, windows, ((1, 2, 3), (0, 3, 4))) for windows in images])


def _attention(q: Array, k: Array, v: Array) -> Array:
    heads = zip(q[0], k[0], v[0], strict=True)
    return np.stack([softmax(a @ b.T / np.sqrt(q.shape[-1])) @ c for a, b, c in heads])[None]


def _product(shape: Shape) -> list[Shape]:
    return [shape, shape[::-1]]


_MILLION = [(2**20,), (1000, 1001)]
_LONG = [(2**26,), (2**26 + 4099,)]
_SQUARE = [(4096, 4096), (4099, 4099)]
_ROWS = [(16384, 4096), (16381, 4099)]
_TINY = (67, 131)

CASES = (
    *(
        Case(name, getattr(np, name), _MILLION, (), _TINY, positive=name in ("log", "sqrt"))
        for name in ("exp", "log", "sin", "cos", "sqrt", "abs")
    ),
    Case("sigmoid", sigmoid, _MILLION, _LONG, _TINY),
    Case("chain", chain, [*_MILLION, (2**24,)], _LONG, _TINY),
    Case("sum", np.sum, _SQUARE, _LONG, _TINY),
    Case("var", np.var, _SQUARE, _LONG, _TINY),
    Case("softmax", softmax, _SQUARE, _ROWS, _TINY),
    Case("layer_norm", _layer_norm, _SQUARE, _ROWS, _TINY),
    Case("cumsum", lambda x: x.cumsum(1), _SQUARE, _ROWS, _TINY),
    Case("transpose", np.transpose, _SQUARE, [(8192, 8192), (8191, 8195)], _TINY),
    Case("naive_matmul", np.matmul, [(512, 512), (499, 501)], (), _TINY, _product),
    Case("blur", _blur, [(1024, 1024), (1000, 1001)], (), _TINY),
    Case("n_body", _n_body, [(2048, 3), (2001, 3)], [(32768, 3)], (67, 3)),
    Case(
        "mandelbrot",
        _mandelbrot,
        [(512, 512), (499, 501)],
        [(4096, 4096)],
        _TINY,
        make=_plane,
        digest=_bands,
    ),
    Case("matmul", np.matmul, [(512, 512), (1000, 1001), (2048, 2048)], _SQUARE, _TINY, _product),
    Case(
        "conv2d",
        _conv2d,
        [(4, 32, 64, 64)],
        [(32, 64, 128, 128)],
        (2, 4, 17, 19),
        lambda shape: [shape, (shape[1], shape[1], 3, 3)],
    ),
    Case(
        "attention",
        _attention,
        [(1, 8, 1024, 64)],
        [(1, 16, 4096, 64)],
        (1, 2, 67, 16),
        lambda shape: [shape] * 3,
    ),
    Case("edit", sigmoid, [(2**16,)], [(2**16,), (4099,)], (300,), queued=1),
    Case("launch", np.abs, (), [(256,)], (256,), queued=200),
    Case("read_back", np.asarray, (), [(2**26,)], (4099,), queued=1),
    Case("new_scalar", lambda x: _LAST_SCALAR * x, (), [(4096,)], (256,), queued=1),
    Case("heat", lambda u: heat_by_slices(u, u.copy()), (), [(512, 512)], (17, 19), queued=1),
    Case("small_expression", lambda x: 2 * x + 1, (), [(4096,)], (256,), queued=1),
    Case("small_sum", np.sum, (), [(4096,)], (256,), queued=1),
)


def edited(text: str, **names: object) -> Any:
    """The function `sigmoid` of the text, as after an edit, so that no cache has seen it.

    The edit is a new `{limit}`, which no input comes near.
    """
    limit = 100 + secrets.randbelow(2**23)
    source, filename = text.format(limit=float(limit)), f"<edit {limit}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {"__name__": __name__, **names}
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return namespace["sigmoid"]
