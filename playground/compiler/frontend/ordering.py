"""Sorting, searching and running sums. `language/routines.py` has their text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.frontend import conversions, iterators, reductions, values
from playground.compiler.frontend.broadcasting import (
    Indices,
    as_operand,
    computed,
    element_at,
    lengths,
)
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.reductions import as_array
from playground.compiler.frontend.values import NONE, Range, Static, Value
from playground.compiler.ir import nodes as ir
from playground.compiler.language import derived, routines

_LEFT, _UNSET = Static("left"), Static(...)


def _row(call: Site, items: Value) -> Value:
    if values.rank_of(array := as_array(call, items)) != 1:
        message = f"in a kernel, {call.title} takes one row, not {values.describe(items)}"
        raise call.error(message, "Give it a row, such as x[i].")
    return array


def _of_row(routine: Any, call: Site, a: Value, /) -> Value:
    return call.library(routine, _row(call, a))


def _along(routine: Any, default: Value, call: Site, a: Value, /, axis: Value = _UNSET) -> Value:
    """A function from a row to a row, along an axis, or for `axis=None` on all the elements."""
    axis, a = default if axis is _UNSET else axis, as_array(call, a)
    if axis == NONE:
        return call.library(routine, reductions.flattened(call, a))
    (which,) = reductions.axes_of(call, a, axis)
    if values.rank_of(a) == 2:
        return call.library(routines.along_axis, Static(routine), a, which)
    return _of_row(routine, call, a)


def _sorted(call: Site, items: Value, /, *, key: Value = NONE, reverse: Value = 0) -> Value:
    """The operators of a list are not those of an array."""
    items = iterators.known_items(call, items) if isinstance(items, Range) else items
    backwards = conversions.truth(reverse, call.span)
    if not isinstance(backwards, ir.Const):
        raise call.error("reverse= must be known at compile time")
    row = _row(call, items)
    ordered = call.library(routines.sorted_by, row, key, int(backwards.value))
    return values.Listed(iterators.known_items(call, ordered))


def _for_each(call: Site, routine: Any, x: Value, *others: Value) -> Value:
    """Only `x` is taken element by element."""
    context, span = call.context, call.span
    if not values.rank_of(x := as_operand(call, x)):
        return call.library(routine, *call.scalars([x]), *others)

    def element(operands: tuple[Value, ...], at: Indices) -> Value:
        return call.library(routine, element_at(context, operands[0], at, span), *operands[1:])

    return computed(call, lengths(context, x, span), [x, *others], element)


def _searchsorted(call: Site, a: Value, v: Value, side: Value = _LEFT) -> Value:
    if not isinstance(side, Static) or side.thing not in ("left", "right"):
        raise call.error(f'the side must be "left" or "right", not {values.describe(side)}')
    right = call.operate("equal", int(side.thing == "right"), 1)
    return _for_each(call, routines.searchsorted, v, _row(call, a), right)


def _interp(
    call: Site, x: Value, xp: Value, fp: Value, left: Value = NONE, right: Value = NONE
) -> Value:
    return _for_each(call, routines.interp, x, _row(call, xp), _row(call, fp), left, right)


def of_ufunc(method: str, ufunc: np.ufunc, call: Site, a: Value, /, *others: Value) -> Value:
    """`np.maximum.accumulate(a)`, and likewise `reduce` and `outer`."""
    if len(others) != (method == "outer"):
        raise call.error(f"in a kernel, {call.title} takes its rows and nothing else")
    rows = (_row(call, each) for each in (a, *others))
    widens = [int(ufunc is np.add or ufunc is np.multiply)] * (method != "outer")
    return call.library(getattr(routines, method), *rows, Static(ufunc), *widens)


def _in_place(function: Any, call: Site, a: Value, /, *args: Value) -> Value:
    call.context.webs.spills.keep(a)
    if isinstance(a, values.Vector | values.Matrix):
        refusal = call.error("a method cannot change a vector", "Assign it a new one.")
        raise call.context.webs.spills.share_vectors(refusal)
    return call.library(function, a, *args)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sorted": _sorted,
    "numpy_sort": partial(_along, routines.sort, -1),
    "numpy_argsort": partial(_along, routines.argsort, -1),
    # A full sort is one of the orders that these may give.
    "numpy_partition": lambda call, a, kth, /: _of_row(routines.sort, call, a),
    "numpy_argpartition": lambda call, a, kth, /: _of_row(routines.argsort, call, a),
    "numpy_cumsum": partial(_along, routines.cumsum, NONE),
    "numpy_cumprod": partial(_along, routines.cumprod, NONE),
    "numpy_median": partial(reductions.over_axes, partial(_of_row, routines.median)),
    "numpy_searchsorted": _searchsorted,
    "numpy_interp": _interp,
    "numpy_fill": lambda call, a, value, /: _in_place(derived.fill, call, a, value),
    "numpy_sort_in_place": lambda call, a, /: _in_place(derived.sort_in_place, call, a),
}
