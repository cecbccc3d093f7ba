"""Sorting, searching and running sums. `language/routines.py` has their text."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from playground.compiler.frontend import reductions, values
from playground.compiler.frontend.broadcasting import element_at, lengths
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.reductions import as_array
from playground.compiler.frontend.values import NONE, Static, Value
from playground.compiler.ir import nodes as ir
from playground.compiler.language import routines

_LEFT = Static("left")


def _row(call: Site, items: Value) -> Value:
    if values.rank_of(array := as_array(call, items)) != 1:
        message = f"in a kernel, {call.title} takes one row, not {values.describe(items)}"
        raise call.error(message, "Give it a row, such as x[i].")
    return array


def _of_row(routine: Any, call: Site, a: Value, /) -> Value:
    return call.library(routine, _row(call, a))


def _sorted(call: Site, items: Value, /) -> Value:
    """The operators of a list are not those of an array."""
    ordered = _of_row(routines.sort, call, items)
    (length,) = lengths(call.context, ordered, call.span)
    assert isinstance(length, ir.Const)
    places = (call.context.index(k, call.span) for k in range(int(length.value)))
    found = (element_at(call.context, ordered, (place,), call.span) for place in places)
    return values.Listed(map(call.context.hold_loads, found))


def _searchsorted(call: Site, a: Value, v: Value, side: Value = _LEFT) -> Value:
    if not isinstance(side, Static) or side.thing not in ("left", "right"):
        raise call.error(f'the side must be "left" or "right", not {values.describe(side)}')
    (number,) = call.scalars([v])
    right = call.operate("equal", int(side.thing == "right"), 1)
    return call.library(routines.searchsorted, _row(call, a), number, right)


def _interp(
    call: Site, x: Value, xp: Value, fp: Value, left: Value = NONE, right: Value = NONE
) -> Value:
    rows = _row(call, xp), _row(call, fp)
    return call.library(routines.interp, *call.scalars([x]), *rows, left, right)


def _median(call: Site, a: Value, /) -> Value:
    return call.library(routines.median, reductions.flattened(call, as_array(call, a)))


FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sorted": _sorted,
    "numpy_sort": partial(_of_row, routines.sort),
    "numpy_argsort": partial(_of_row, routines.argsort),
    "numpy_cumsum": partial(_of_row, routines.cumsum),
    "numpy_median": _median,
    "numpy_searchsorted": _searchsorted,
    "numpy_interp": _interp,
}
