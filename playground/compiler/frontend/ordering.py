"""Sorting, searching and running sums. `language/routines.py` has their text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, cast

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
from playground.compiler.frontend.values import NONE, Static, Value
from playground.compiler.language import derived, routines

_LEFT = Static("left")


def _row(call: Site, items: Value) -> Value:
    if values.rank_of(array := as_array(call, items)) != 1:
        message = f"in a kernel, {call.title} takes one row, not {values.describe(items)}"
        raise call.error(message, "Give it a row, such as x[i].")
    return array


def _of_row(routine: Any, call: Site, a: Value, /, axis: Value = -1) -> Value:
    row = reductions.flattened(call, a) if axis == NONE else _row(call, a)
    reductions.axes_of(call, row, 0 if axis == NONE else axis)
    return call.library(routine, row)


def _sorted(call: Site, items: Value, /, *, reverse: Value = 0) -> Value:
    """The operators of a list are not those of an array."""
    found = iterators.known_items(call, _of_row(routines.sort, call, items))
    backwards = conversions.truth(reverse, call.span)
    arms = (lambda: found[::-1]), (lambda: found)
    return values.Listed(cast(Any, conversions.choose(call.context, backwards, *arms, call.node)))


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


def accumulate(ufunc: object, call: Site, a: Value, /) -> Value:
    widens = int(ufunc is np.add or ufunc is np.multiply)
    return call.library(routines.accumulate, _row(call, a), Static(ufunc), widens)


def _in_place(function: Any, call: Site, a: Value, /, *args: Value) -> Value:
    call.context.webs.spills.keep(a)
    if isinstance(a, values.Vector | values.Matrix):
        refusal = call.error("a method cannot change a vector", "Assign it a new one.")
        raise call.context.webs.spills.share_vectors(refusal)
    return call.library(function, a, *args)


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sorted": _sorted,
    "numpy_sort": partial(_of_row, routines.sort),
    "numpy_argsort": partial(_of_row, routines.argsort),
    # A full sort is one of the orders that these may give.
    "numpy_partition": lambda call, a, kth, /: _of_row(routines.sort, call, a),
    "numpy_argpartition": lambda call, a, kth, /: _of_row(routines.argsort, call, a),
    "numpy_cumsum": partial(accumulate, np.add),
    "numpy_cumprod": partial(accumulate, np.multiply),
    "numpy_median": partial(reductions.over_axes, partial(_of_row, routines.median)),
    "numpy_searchsorted": _searchsorted,
    "numpy_interp": _interp,
    "numpy_fill": lambda call, a, value, /: _in_place(derived.fill, call, a, value),
    "numpy_sort_in_place": lambda call, a, /: _in_place(derived.sort_in_place, call, a),
}
