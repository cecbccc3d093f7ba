"""Makes shared and local arrays."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler.frontend import conversions
from playground.compiler.frontend.captures import element_type
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.numba_names import NeedsOverlays
from playground.compiler.frontend.values import Records, Value, View
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.signature import fields_of


def allocate(space: ir.Space, call: Site, shape: Value, dtype: Value) -> Value:
    context, role = call.context, f"the shape of a {space.value} array"
    lengths = shape if isinstance(shape, tuple) else (shape,)
    sizes = tuple(conversions.array_length(context, length, role, call.span) for length in lengths)
    type = call.element_dtype(dtype)
    name = context.item_names.get(call.node) or context.target_name or f"{space.value}_array"
    if context.dialect.dynamic_shared and space is ir.Space.SHARED and sizes == (0,):
        if not isinstance(type, Type):
            raise call.error(f"dynamic shared memory cannot hold {type}", "Give it a fixed shape.")
        return _dynamic_shared(call, name, type)
    return _array(space, call, name, sizes, type)


def _array(
    space: ir.Space, call: Site, name: str, sizes: tuple[int, ...], type: Type | np.dtype[Any]
) -> Value:
    context = call.context
    if not isinstance(type, Type) and (fields := fields_of(type)):
        parts = (
            _array(space, call, f"{name}.{field}", (*sizes, *dtype.shape), dtype.base)
            for field, dtype in fields.items()
        )
        return Records.of(type, len(sizes), parts)
    type = type if isinstance(type, Type) else element_type(type, name, call.span)
    # As in a plain loop, every trip of an unrolled loop means the same shared array.
    path = context.frame.calls if space is ir.Space.SHARED else context.frame.path
    key = path, call.node, name.partition(".")[2], sizes, type
    array = context.array(name, type, space, sizes, call.span, key=key)
    if space is ir.Space.LOCAL and context.loop_depth:
        context.memory.made_in_loops.add(array)
    return View(array)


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
