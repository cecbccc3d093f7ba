"""Lists of numbers whose items change. Each is a local array, which keeps a list's operators."""

from __future__ import annotations

from collections.abc import Hashable
from typing import cast

from playground.compiler.frontend import bindings, reductions, stores, values
from playground.compiler.frontend.broadcasting import as_operand, lengths, require_equal
from playground.compiler.frontend.conversions import Site, as_integer
from playground.compiler.frontend.memory import most
from playground.compiler.frontend.values import Listed, Value
from playground.compiler.lowering.limits import MAX_UNROLL
from playground.compiler.lowering.scalars import ScalarKind


def is_stored(call: Site, value: Value) -> bool:
    origins = call.context.webs.list_origins
    return isinstance(value, values.Place) and values.views_in(value)[0].array in origins


def stored(call: Site, items: Value, origin: Hashable) -> Value:
    context = call.context
    dtype = context.webs.spills.list_types.get(origin)
    if isinstance(items, Listed):
        dtype = dtype or context.common_kind(call.scalars(items), call.span).type
        is_uniform = all(item is items[0] for item in items)
        made = stores.new_array(
            call, [len(items)], dtype, items[0] if is_uniform else items, origin
        )
    else:
        shape = lengths(context, items, call.span)
        made = stores.new_array(
            call, shape, dtype or reductions.dtype_of(call, items), items, origin
        )
    if made is None:
        raise call.error("this list is too long for a thread", "Use a row of an array argument.")
    context.webs.list_origins[values.views_in(made)[0].array] = origin
    return made


def copied(call: Site, items: Value) -> Value:
    return stored(call, items, (call.context.frame.path, call.node))


def make_room(call: Site, target: Value, value: Value) -> None:
    """Before a store. An item of a list keeps its value, so the list takes a type that holds it."""
    context = call.context
    value = as_operand(call, value)
    if values.rank_of(target) > values.rank_of(value):
        raise call.error("a slice of a list cannot take one number", "Give it a list.")
    for pair in zip(*(lengths(context, side, call.span) for side in (target, value)), strict=False):
        require_equal(context, pair[0], pair[1], call.span)
    given = reductions.element_type(call, value)
    own = cast(values.Place, target)
    kinds = ScalarKind(values.views_in(own)[0].type, weak=False), ScalarKind(*given)
    wanted = context.dialect.common_kind(kinds, context.default_float, call.span).type
    if context.webs.widen_lists(own, wanted):
        raise call.error("this list needs a wider type")


def refuse_update(call: Site, name: str, old: Value) -> None:
    """`+=` makes a list longer under all its names. For one name, a new list does the same."""
    if not (is_shared := is_stored(call, old)) and isinstance(old, Listed) and old.origin:
        context, frame = call.context, call.context.frame
        others = (frame.environment or {}).keys() - {name}
        held = (
            value for other in others for value in bindings.possible_values(context, frame, other)
        )
        is_shared = any(getattr(value, "origin", None) == old.origin for value in held)
    if is_shared:
        raise call.error(
            "a list cannot change its length", f"Make a new one: {name} = {name} + ..."
        )


def repeated(call: Site, items: Listed, count: Value) -> Value:
    """`[0] * n`."""
    as_integer(call.context, count, "a count", call.span)
    limit, is_exact = most(call.context, count, call) or (MAX_UNROLL + 1, False)
    if not is_exact or limit * len(items) > MAX_UNROLL:
        hint = "Write np.zeros(n) or np.full(n, value), with an n that comes from a shape."
        raise call.error("the length of a list must be known at compile time, and short", hint)
    return Listed(tuple(cast(Listed, values.map_leaves(items, call.context.reusable))) * limit)
