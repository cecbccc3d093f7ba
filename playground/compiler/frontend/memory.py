"""Makes shared and local arrays.

A local array that a loop makes is the same memory on each trip. If a later trip can still use it,
as after `previous = current`, it gets a first axis of *slots*, and each trip takes one that no name
holds.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cache, reduce
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import Span
from playground.compiler.frontend import conversions, values
from playground.compiler.frontend.captures import element_type
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.numba_names import NeedsOverlays
from playground.compiler.frontend.subscripts import narrow_array
from playground.compiler.frontend.values import NONE, Place, Records, Slice, Subscript, Value, View
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.scalars import EXACT, in_sizes
from playground.compiler.lowering.signature import fields_of

_MEASURED = EXACT.keys() - {"pow", "shift_left"}
_MOST_REVISIONS = 3


def most(context: Context, length: Value, call: Site) -> tuple[int, bool] | None:
    """A number that the length cannot exceed, and whether it always equals it.

    It may come from shapes and from `block_dim`, and the kernel is then compiled for those.
    """

    @cache
    def limit(node: ir.Expression) -> tuple[float, bool]:
        if isinstance(node, ir.Const):
            return node.value, True
        if isinstance(node, ir.Extent | ir.Builtin) and in_sizes(node, call.span):
            return context.size(node, call.span) or 0, True
        own, is_exact = derived(node)
        if is_exact or node not in context.ceilings:
            return own, is_exact
        return min(own, limit(context.ceilings[node])[0]), False

    def is_length(node: ir.Expression) -> bool:
        return node in context.ceilings or (limit(node)[1] and limit(node)[0] >= 0)

    def derived(node: ir.Expression) -> tuple[float, bool]:
        match node:
            case ir.Read(variable) if variable in context.definitions:
                return limit(context.definitions[variable])
            case ir.Cast(value, type) if value.type.is_integer and type.includes(value.type):
                return limit(value)
            case ir.Choice(condition, then, otherwise):
                if (known := limit(condition))[1]:
                    return limit(then if known[0] else otherwise)
                (a, is_a), (b, is_b) = limit(then), limit(otherwise)
                return max(a, b), is_a and is_b and a == b
            case ir.Apply(op, operands) if op in _MEASURED and operands[0].type.is_integer:
                numbers, exact = zip(*map(limit, operands), strict=True)
                if all(exact) and node.type in (Type.I64, Type.BOOL):
                    return EXACT[op](*numbers), True
                if op in ("add", "minimum", "maximum") or (op == "subtract" and exact[1]):
                    return EXACT[op](*numbers), False
                scales = op in ("multiply", "floor_divide") and exact[1] and numbers[1] > 0
                are_lengths = op == "multiply" and all(map(is_length, operands))
                if (scales or are_lengths) and max(numbers) < math.inf:
                    return EXACT[op](*numbers), False
        return math.inf, False

    scalar = conversions.as_integer(context, length, "a length", call.span)
    found, is_exact = limit(in_sizes(scalar, call.span) or context.natural(scalar, call.span))
    return (int(found), is_exact) if found < math.inf else None


def allocate(space: ir.Space, call: Site, shape: Value, dtype: Value) -> Value:
    context, role = call.context, f"the shape of a {space.value} array"
    lengths = shape if isinstance(shape, tuple) else (shape,)
    sizes = tuple(conversions.array_length(context, length, role, call.span) for length in lengths)
    type, name = call.element_dtype(dtype), _name(call, space)
    if context.dialect.dynamic_shared and space is ir.Space.SHARED and sizes == (0,):
        if not isinstance(type, Type):
            raise call.error(f"dynamic shared memory cannot hold {type}", "Give it a fixed shape.")
        return _dynamic_shared(call, name, type)
    made = _array(space, call, name, sizes, type, None, NONE)
    for view in values.views_in(made):
        if view.indices:  # a slot, which holds what an earlier trip left
            with context.loops(view.array.shape[1:], call.span) as at:
                context.store(view.array, (*view.indices, *at), 0, call.span)
    return made


def _name(call: Site, space: ir.Space) -> str:
    context = call.context
    return context.item_names.get(call.node) or context.target_name or f"{space.value}_array"


def local_for(
    call: Site, shape: Sequence[Value], dtype: Value, source: Value, tag: Hashable, room: float
) -> Place | None:
    """An array for the caller to fill from `source`, if shapes keep it within `room` bytes.

    `tag` tells apart those that one node makes.
    """
    context, type = call.context, call.element_dtype(dtype)
    limits = [limit for length in shape if (limit := most(context, length, call))]
    if len(limits) < len(shape):
        return None
    sizes, is_full = tuple(max(size, 1) for size, _ in limits), all(n > 0 and e for n, e in limits)
    # A later pass may find that a loop changes the length.
    spills, key = context.webs.spills, (context.frame.path, call.node, tag, len(shape))
    before, was_full = spills.shapes.setdefault(key, (sizes, is_full))
    sizes, is_full = tuple(map(max, sizes, before)), is_full and was_full and sizes == before
    if (sizes, is_full) != (before, was_full):
        if spills.revisions[key] == _MOST_REVISIONS:
            hint = "Make it as long as it may get, with np.zeros(n), and keep a count."
            raise call.error("this array may grow on each trip of a loop", hint)
        spills.shapes[key] = sizes, is_full
        spills.revisions[key] += 1
    if math.prod(sizes) * (type.size if isinstance(type, Type) else type.itemsize) > room:
        return None
    made = _array(ir.Space.LOCAL, call, _name(call, ir.Space.LOCAL), sizes, type, tag, source)
    if is_full:
        return made
    for length, size in zip(shape, sizes, strict=True):
        is_over = conversions.truth(call.operate("greater", length, size), call.span)
        hint = "A slice that counts from the end needs bounds that come from shapes."
        context.fault_if(is_over, f"this array has room for {size} along an axis", hint, call.span)
    stops = (call.operate("maximum", length, 0) for length in shape)
    cuts = [Subscript(Slice((NONE, stop, NONE)), call.span) for stop in stops]
    return narrow_array(context, made, cuts, call.span)


def _array(
    space: ir.Space,
    call: Site,
    name: str,
    sizes: tuple[int, ...],
    type: Type | np.dtype[Any],
    tag: Hashable,
    source: Value,
) -> Place:
    context = call.context
    if not isinstance(type, Type) and (fields := fields_of(type)):
        parts = (
            _array(space, call, f"{name}.{field}", (*sizes, *dtype.shape), dtype.base, tag, source)
            for field, dtype in fields.items()
        )
        return Records.of(type, len(sizes), parts)
    type = type if isinstance(type, Type) else element_type(type, name, call.span)
    # As in a plain loop, every trip of an unrolled loop means the same shared array.
    path = context.frame.calls if space is ir.Space.SHARED else context.frame.path
    key = path, call.node, tag, name.partition(".")[2], sizes, type
    if slots := context.webs.spills.slots.get(key):
        with context.capture():  # see `prologue`
            array = context.array(name, type, space, (slots, *sizes), call.span, key=key)
        return View(array, (_free_slot(call, array, key, source),))
    array = context.array(name, type, space, sizes, call.span, key=key)
    if space is ir.Space.LOCAL and context.loop_depth:
        context.memory.made_in_loops[array] = key
    return View(array)


def _free_slot(call: Site, array: ir.Array, key: Hashable, source: Value) -> ir.Expression:
    context, span = call.context, call.span
    holders = context.memory.holders.setdefault(array, {})
    is_read = any(view.array is array for view in values.views_in(source))
    is_replaced = context.target_source is call.node and not is_read
    replaced = (context.frame.calls, context.target_name) if is_replaced else None
    held = [build.read(v, span) for who, v in holders.items() if cast(Any, who)[:2] != replaced]
    if len(held) >= array.shape[0]:
        context.webs.spills.slots[key] = len(held) + 1
        raise call.error("this array needs more memory")

    def first_free(later: ir.Expression, slot: int) -> ir.Expression:
        is_held = build.combine("or", [build.apply("equal", h, slot) for h in held], span)
        return build.choice(is_held, later, context.index(slot, span), span)

    last: ir.Expression = context.index(len(held), span)
    return context.temporary(reduce(first_free, range(len(held))[::-1], last), "slot")


def prologue(context: Context) -> list[ir.Statement]:
    """Makes the arrays that have slots, once for the whole kernel."""
    with context.capture() as statements:
        for array, holders in context.memory.holders.items():
            span = cast(Span, array.origin)
            context.emit(ir.Allocate(array, span=span))
            for variable in holders.values():
                context.assign(variable, array.shape[0] - 1, span)
    return statements


def _dynamic_shared(call: Site, name: str, type: Type) -> Value:
    context = call.context
    if not (length := context.memory.shared_bytes // type.size):
        raise call.error(
            "a shared array of shape 0 takes its size from the launch, which gives it none",
            "Give the bytes as the fourth item: kernel[blocks, threads, 0, shared_bytes](...).",
        )
    arrays, memory = context.arrays, context.memory
    made = [other for other in Type if ("dynamic", other) in arrays and other is not type]
    unit = min(other.size for other in (type, *made))
    if made and not 0 < memory.shared_unit <= unit:
        raise NeedsOverlays(unit)
    array = ir.Array(name, type, ir.Space.SHARED, 1, (length,), call.span)
    if unit := memory.shared_unit:
        # It is padded so that each block's copy starts at a whole element of any type.
        shape = ((memory.shared_bytes + 7) // 8 * 8 // unit,)
        base = replace(array, name="dynamic_shared", type=Type(f"u{8 * unit}"), shape=shape)
        array = replace(array, base=arrays.setdefault("dynamic", base))
    return View(arrays.setdefault(("dynamic", type), array))
