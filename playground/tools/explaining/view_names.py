"""Spells a view as NumPy would write it. A layout does not remember how it was made."""

from __future__ import annotations

import math

import numpy as np

from playground.tensors.layout import Layout, Shape, broadcast, c_order, indexed, transposed


def is_broadcast(view: Layout, source: Shape) -> bool:
    pairs = zip(reversed(source), reversed(view.shape), strict=False)
    spreads = len(source) <= len(view.shape) and all(own in (1, wanted) for own, wanted in pairs)
    return spreads and view == broadcast(c_order(source), view.shape)


def is_reshape(view: Layout, source: Shape) -> bool:
    return view.is_all_of(math.prod(source))


def spelt(name: str, view: Layout, source: Shape) -> str:
    whole = c_order(source)
    if is_reshape(view, source):
        return f"{name}.reshape({', '.join(map(str, view.shape)) or ()})"
    if is_broadcast(view, source):
        return f"broadcast_to({name}, {view.shape})"
    if view.size and sorted(view.strides) == sorted(whole.strides):
        order = sorted(range(len(source)), key=whole.strides.__getitem__)
        ranks = np.argsort(np.argsort(view.strides, kind="stable"))
        axes = [order[rank] for rank in ranks]
        if transposed(whole, axes) == view:
            return f"{name}.T" if len(axes) == 2 else f"{name}.transpose{tuple(axes)}"
    if view.size and indexed(whole, key := _key(view, whole)) == view:
        parts = [_part(part, length) for part, length in zip(key, source, strict=True)]
        while parts[-1] == ":":
            parts.pop()
        return f"{name}[{', '.join(parts)}]"
    return f"view({name}, {view.shape})"


def _key(view: Layout, whole: Layout) -> tuple[int | slice, ...]:
    """A guess at the index that gives the view."""
    left = list(zip(view.shape, view.strides, strict=True))
    key: list[int | slice] = []
    starts = map(int, np.unravel_index(view.first, whole.shape))
    for start, unit in zip(starts, whole.strides, strict=True):
        if left and left[0][0] == 1:
            key.append(slice(start, start + left.pop(0)[0], 1))
        elif left and unit and abs(left[0][1]) >= unit:
            count, stride = left.pop(0)
            step = stride // unit
            stop = start + step * (count - 1) + (1 if step > 0 else -1)
            key.append(slice(start, stop if stop >= 0 else None, step))
        else:
            key.append(start)
    return tuple(key)


def _part(part: int | slice, length: int) -> str:
    if isinstance(part, int):
        return str(part)
    chosen = range(length)[part]
    start = "" if part.start == range(length)[:: part.step][0] else part.start
    stop = "" if chosen == range(length)[part.start :: part.step] else part.stop
    return f"{start}:{stop}" if part.step == 1 else f"{start}:{stop}:{part.step}"
