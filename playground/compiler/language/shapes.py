"""NumPy's functions that make, join and rearrange arrays, in the kernel language.

None needs memory: `own.tabulate(shape, lambda at: ...)` is the array whose element at the indices
`at` is what the lambda gives. Each has the name and the parameters of the one that it stands for,
or the first few of them.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.compiler.language import own


def _with(items: Any, axis: Any, item: Any) -> Any:
    assert -len(items) <= axis < len(items), "the array has no such axis"
    return (*items[:axis], item, *items[axis % len(items) + 1 :])


def _from_parts(parts: Any, at: Any, axis: Any, dtype: Any) -> Any:
    k = at[axis]
    for part in parts[:-1]:
        if k < part.shape[axis]:
            return dtype(part[_with(at, axis, k)])
        k -= part.shape[axis]
    return dtype(parts[-1][_with(at, axis, k)])


def concatenate(arrays: Any, /, axis: Any = 0) -> Any:
    if axis is None:
        return concatenate([np.ravel(part) for part in arrays])
    parts = [np.asarray(part) for part in arrays]
    shape = _with(parts[0].shape, axis, sum([part.shape[axis] for part in parts], 0))
    for part in parts:
        assert _with(part.shape, axis, 0) == _with(shape, axis, 0), "the other axes must match"
    dtype = np.result_type(*parts)
    return own.tabulate(shape, lambda at: _from_parts(parts, at, axis, dtype))


def expand_dims(a: Any, axis: Any) -> Any:
    place = axis if axis >= 0 else axis + np.ndim(a) + 1
    assert 0 <= place <= np.ndim(a), "the array has no such axis"
    if np.ndim(a) == 0:
        return np.array((a,))
    return np.asarray(a)[(*[slice(None) for _ in range(place)], None)]


def stack(arrays: Any, axis: Any = 0) -> Any:
    return concatenate([expand_dims(part, axis) for part in arrays], axis)


def _raised(a: Any, rank: Any, axis: Any) -> Any:
    return _raised(expand_dims(a, axis), rank, axis) if np.ndim(a) < rank else a


def hstack(tup: Any) -> Any:
    return concatenate([_raised(part, 1, 0) for part in tup], int(np.ndim(tup[0]) > 1))


def vstack(tup: Any) -> Any:
    return concatenate([_raised(part, 2, 0) for part in tup])


def column_stack(tup: Any) -> Any:
    return concatenate([_raised(part, 2, -1) for part in tup], 1)


def append(arr: Any, values: Any, axis: Any = None) -> Any:
    return concatenate((_raised(arr, 1, 0), _raised(values, 1, 0)), axis)


def roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = np.asarray(a)
    if axis is None:
        return roll(a, shift, 0) if a.ndim == 1 else roll(a.ravel(), shift, 0).reshape(a.shape)
    if np.ndim(axis) == 1:
        rolled = roll(a, shift[0] if np.ndim(shift) else shift, axis[0])
        rest = shift[1:] if np.ndim(shift) else shift
        return roll(rolled, rest, axis[1:]) if len(axis) > 1 else rolled
    n = a.shape[axis]
    return own.tabulate(a.shape, lambda at: a[_with(at, axis, (at[axis] - int(shift)) % n)])


def tile(A: Any, reps: Any) -> Any:
    given = tuple(reps) if np.ndim(reps) else (reps,)
    a = np.asarray(_raised(A, len(given), 0))
    counts = (*[1 for _ in range(a.ndim - len(given))], *given)
    shape = [n * count for n, count in zip(a.shape, counts, strict=True)]
    return own.tabulate(shape, lambda at: a[tuple(at[k] % a.shape[k] for k in range(a.ndim))])


def repeat(a: Any, repeats: Any, axis: Any = None) -> Any:
    assert np.ndim(repeats) == 0, "in a kernel, np.repeat takes one count for all the elements"
    if axis is None:
        return repeat(np.ravel(_raised(a, 1, 0)), repeats, 0)
    a = np.asarray(a)
    shape = _with(a.shape, axis, a.shape[axis] * repeats)
    return own.tabulate(shape, lambda at: a[_with(at, axis, at[axis] // repeats)])


def _cut(a: Any, axis: Any, part: Any) -> Any:
    return np.asarray(a)[_with([slice(None) for _ in range(np.ndim(a))], axis, part)]


def flip(m: Any, axis: Any = None) -> Any:
    if axis is None:
        return np.asarray(m)[tuple(slice(None, None, -1) for _ in range(np.ndim(m)))]
    return _cut(m, axis, slice(None, None, -1))


def flipud(m: Any) -> Any:
    return flip(m, 0)


def fliplr(m: Any) -> Any:
    return flip(m, 1)


def take(a: Any, indices: Any, axis: Any = None) -> Any:
    return take(np.ravel(a), indices, 0) if axis is None else _cut(a, axis, np.asarray(indices))


def argwhere(a: Any) -> Any:
    return column_stack(np.nonzero(a))


def diff(a: Any, n: Any = 1, axis: Any = -1, prepend: Any = None) -> Any:
    if prepend is not None:
        assert np.ndim(a) == 1, "in a kernel, prepend= takes one row"
        return diff(append(prepend, a), n)
    assert n >= 0, "the order of a difference cannot be negative"
    if n == 0:
        return a
    later, earlier = _cut(a, axis, slice(1, None)), _cut(a, axis, slice(-1))
    return diff(later != earlier if later.dtype.kind == "b" else later - earlier, n - 1, axis)


def delete(arr: Any, obj: Any) -> Any:
    a = np.ravel(arr)
    assert -len(a) <= obj < len(a), "the index is outside the array"
    return own.tabulate(len(a) - 1, lambda at: a[at[0] + (at[0] >= obj % len(a))])


def split(ary: Any, sections: Any, /) -> Any:
    size, rest = divmod(len(ary), sections)
    assert rest == 0, "the sections must have one length"
    return [ary[k * size : (k + 1) * size] for k in range(sections)]


def swapaxes(a: Any, axis1: Any, axis2: Any) -> Any:
    order = tuple(range(np.ndim(a)))
    return np.transpose(a, _with(_with(order, axis1, order[axis2]), axis2, order[axis1]))


def unravel_index(indices: Any, shape: Any) -> Any:
    assert 0 <= indices < math.prod(shape), "the index is outside the shape"
    return tuple(indices // math.prod(shape[k + 1 :]) % shape[k] for k in range(len(shape)))


def _source(k: Any, n: Any, mode: Any) -> Any:
    """The index from which padding takes the element at `k`."""
    if mode == "wrap":
        return k % n
    if mode == "reflect":
        return n - 1 - abs(k % max(2 * n - 2, 1) - (n - 1))
    assert mode == "edge", 'in a kernel, the mode is "constant", "edge", "wrap" or "reflect"'
    return min(max(k, 0), n - 1)


def _padded(a: Any, at: Any, mode: Any, value: Any) -> Any:
    if mode != "constant":
        return a[tuple(_source(at[k], a.shape[k], mode) for k in range(a.ndim))]
    is_inside = all(tuple(0 <= at[k] < a.shape[k] for k in range(a.ndim)))
    return a[at] if is_inside else a.dtype(value)


def pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Any:
    assert np.ndim(pad_width) < 2, "in a kernel, np.pad takes one width, or one pair of them"
    a = np.asarray(array)
    before, behind = pad_width if np.ndim(pad_width) else (pad_width, pad_width)
    assert before >= 0 and behind >= 0, "a width cannot be negative"
    return own.tabulate(
        [n + before + behind for n in a.shape],
        lambda at: _padded(a, tuple(k - before for k in at), mode, constant_values),
    )


def linspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True) -> Any:
    assert np.ndim(start) == np.ndim(stop) == 0, "in a kernel, the ends of np.linspace are numbers"
    step = (stop - start) / max(num - 1 if endpoint else num, 1)
    return own.tabulate(
        num, lambda at: stop / 1 if endpoint and 0 < at[0] == num - 1 else start + at[0] * step
    )


def logspace(start: Any, stop: Any, num: Any = 50, endpoint: Any = True, base: Any = 10.0) -> Any:
    return base ** linspace(start, stop, num, endpoint)


def diagonal(a: Any, offset: Any = 0) -> Any:
    a, down, right = np.asarray(a), max(-offset, 0), max(offset, 0)
    rows, columns = a.shape
    return own.tabulate(
        min(rows - down, columns - right), lambda at: a[at[0] + down, at[0] + right], view_of=a
    )


def diag(v: Any, k: Any = 0) -> Any:
    if np.ndim(v) == 2:
        return diagonal(v, k)
    v, n = np.asarray(v), len(v) + abs(k)
    return own.tabulate((n, n), lambda at: v[min(at)] if at[1] - at[0] == k else v.dtype(0))


def tril(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return own.tabulate(m.shape, lambda at: m[at] if at[-1] - at[-2] <= k else m.dtype(0))


def triu(m: Any, k: Any = 0) -> Any:
    m = np.asarray(m)
    return own.tabulate(m.shape, lambda at: m[at] if at[-1] - at[-2] >= k else m.dtype(0))


def eye(N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    shape = N, N if M is None else M
    return np.array(own.tabulate(shape, lambda at: 1.0 if at[1] - at[0] == k else 0.0), dtype)


def identity(n: Any, dtype: Any = None) -> Any:
    return eye(n, n, 0, dtype)


def kron(a: Any, b: Any) -> Any:
    if np.ndim(a) == np.ndim(b) == 1:
        return np.outer(a, b).ravel()
    a, b = np.asarray(_raised(a, 2, 0)), np.asarray(_raised(b, 2, 0))
    (rows, columns), (m, n) = a.shape, b.shape
    return own.tabulate(
        (rows * m, columns * n), lambda at: a[at[0] // m, at[1] // n] * b[at[0] % m, at[1] % n]
    )


def meshgrid(x: Any, y: Any, /, *, indexing: Any = "xy") -> Any:
    assert indexing in ("xy", "ij"), 'the indexing is "xy" or "ij"'
    x, y, first = np.ravel(x), np.ravel(y), int(indexing == "xy")
    shape = (len(y), len(x)) if first else (len(x), len(y))
    xs = own.tabulate(shape, lambda at: x[at[first]])
    return xs, own.tabulate(shape, lambda at: y[at[1 - first]])


def convolve(a: Any, v: Any, mode: Any = "full") -> Any:
    assert mode in ("full", "same", "valid"), 'the mode is "full", "same" or "valid"'
    a, v = np.asarray(a), np.asarray(v)
    (m,), (n,) = a.shape, v.shape
    fewer, more = min(m, n), max(m, n)
    first = 0 if mode == "full" else fewer - 1 if mode == "valid" else (fewer - 1) // 2
    count = m + n - 1 if mode == "full" else more - fewer + 1 if mode == "valid" else more
    return own.tabulate(count, lambda at: _overlap(a, v, at[0] + first))


def _overlap(a: Any, v: Any, k: Any) -> Any:
    return sum(a[k - j] * v[j] for j in range(max(0, k - len(a) + 1), min(len(v), k + 1)))


def correlate(a: Any, v: Any, mode: Any = "valid") -> Any:
    assert mode != "same" or len(a) >= len(v), "in a kernel, the longer row comes first here"
    return convolve(a, np.conjugate(np.asarray(v))[::-1], mode)


def _window(count: Any, a: Any, b: Any, c: Any) -> Any:
    turn = 2 * math.pi / max(count - 1, 1)
    return own.tabulate(
        count,
        lambda at: (
            a - b * np.cos(turn * at[0]) + c * np.cos(2 * turn * at[0]) if count > 1 else 1.0
        ),
    )


def hanning(M: Any) -> Any:
    return _window(M, 0.5, 0.5, 0)


def hamming(M: Any) -> Any:
    return _window(M, 0.54, 0.46, 0)


def blackman(M: Any) -> Any:
    return _window(M, 0.42, 0.5, 0.08)
