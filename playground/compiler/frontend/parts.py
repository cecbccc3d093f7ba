"""Assigns an item of a local vector or a field of a local dataclass, by rebinding its name."""

from __future__ import annotations

import ast
from collections.abc import Mapping, Sequence
from typing import cast

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import bindings, conversions, values
from playground.compiler.frontend.broadcasting import as_operand, item_by_item
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.structs import from_fields, no_field, struct_attribute
from playground.compiler.frontend.subscripts import (
    AXES,
    attribute,
    subscript,
)
from playground.compiler.frontend.syntax import lent_by
from playground.compiler.frontend.values import (
    Matrix,
    Slice,
    Struct,
    Subscript,
    Value,
    Vector,
)
from playground.compiler.ir import build, nodes as ir

Step = str | Subscript


def _whole(call: Site, name: str) -> Value:
    value = bindings.read(call.context, name, call.span)
    if value is None:
        raise call.error(f"{name} is read before anything is assigned to it")
    return value


def _step(call: Site, value: Value, step: Step) -> Value:
    if isinstance(step, Subscript):
        return subscript(call.context, value, [step], call.span)
    if isinstance(value, Struct):
        return struct_attribute(call, value, step)[0]
    return attribute(call.context, value, step, call.span)


def read_part(call: Site, name: str, steps: Sequence[Step]) -> Value:
    value = _whole(call, name)
    for position, step in enumerate(steps):
        if isinstance(value, Matrix) and all(type(each) is Subscript for each in steps[position:]):
            return subscript(
                call.context, value, cast(list[Subscript], steps[position:]), call.span
            )
        value = _step(call, value, step)
    return value


def assign_part(call: Site, name: str, steps: Sequence[Step], value: Value) -> None:
    old = _whole(call, name)
    if not steps:
        raise call.error(f"{values.describe(old)} cannot be assigned as a whole through []")
    bindings.require_sole(call.context, name, call.span)
    new = _with_part(call, name, old, steps, value)
    bindings.assign(call.context, name, new, call.node, call.span, updates=old)


def _with_part(call: Site, name: str, whole: Value, steps: Sequence[Step], value: Value) -> Value:
    step, *deeper = steps
    if isinstance(whole, Vector | Matrix) and isinstance(getattr(step, "value", 0), Slice):
        return _with_slice(call, name, whole, steps, value)
    if deeper:
        value = _with_part(call, name, _step(call, whole, step), deeper, value)
    if isinstance(whole, Vector | Matrix):
        return _with_item(call, whole, step, value)
    frozen = conversions.dataclass_option(whole, "frozen")
    if not isinstance(whole, Struct) or not conversions.is_mutable(whole):
        hint = "Make a new one."
        if isinstance(whole, Struct) and isinstance(step, str):
            hint = f"Make a new one: p = {'replace(p, ' if frozen else 'p._replace('}{step}=...)."
        raise call.error(f"{values.describe(whole)} cannot change", hint)
    if not isinstance(step, str):
        raise call.error(f"the fields of {values.describe(whole)} are assigned by name")
    if isinstance(getattr(whole.kind, step, None), property):
        raise call.error(f"a kernel cannot assign the property {step}", "Assign a field.")
    if step not in whole.names:
        raise no_field(whole, step, call.span)
    _check_unshared(call, name, whole, step)
    fields = dict(zip(whole.names, whole, strict=True)) | {step: value}
    return from_fields(whole.kind, fields.values(), call.span, whole.origins)


def _with_slice(
    call: Site, name: str, whole: Vector | Matrix, steps: Sequence[Step], value: Value
) -> Value:
    cut, *deeper = cast(Sequence[Subscript], steps)
    positions = subscript(call.context, tuple(range(len(whole))), [cut], call.span)
    old = subscript(call.context, whole, [cut, *deeper], call.span)
    new = cast(tuple[Value, ...], item_by_item(call, lambda _, item: item, [old, value]))
    changed: Value = whole
    for position, item in zip(cast(tuple[int, ...], positions), new, strict=True):
        changed = _with_part(call, name, changed, [Subscript(position, call.span), *deeper], item)
    return changed


def _with_item(call: Site, whole: Vector | Matrix, step: Step, value: Value) -> Value:
    context, span, width = call.context, call.span, len(whole)
    if isinstance(step, str):
        if step not in AXES[:width] or len(step) != 1 or isinstance(whole, Matrix):
            raise CompileError(f"{values.describe(whole)} has no item .{step} to assign", span)
        step = Subscript(AXES.index(step), span)
    index = conversions.as_index(context, step.value, step.span)
    if isinstance(whole, Matrix):
        item = item_by_item(call, lambda _, new: new, [whole[0], value])
    else:
        item = value if isinstance(value, values.Complex) else conversions.as_scalar(value, span)
    own, given = (context.common_kind(values.leaves(side), span) for side in (whole, item))
    if context.memory.acts_as_numpy and given.type.is_float and not (own.weak or own.type.is_float):
        hint = "Convert it with int(...), or make the vector one of floats."
        raise call.error(f"this vector holds {own.type}, and NumPy would drop the fraction", hint)
    if context.memory.acts_as_numpy and values.is_complex(item) > values.is_complex(whole):
        hint = "Store its .real or its abs(...), or make the vector with dtype=complex."
        raise call.error("this vector holds real numbers, and this is a complex one", hint)
    if isinstance(index, ir.Const):
        subscript(context, whole, [step], span)  # refuses an index outside
        position = int(index.value) % width
        return as_operand(call, (*whole[:position], item, *whole[position + 1 :]))
    below, above = call.operate("less", index, 0), call.operate("greater", index, width - 1)
    context.fault_if(
        build.either(conversions.truth(below, span), conversions.truth(above, span), span),
        f"the index is outside this vector of {width}",
        f"It must be from 0 to {width - 1}.",
        span,
    )
    item = values.map_leaves(item, context.reusable)

    def kept_or_new(position: int) -> Value:
        here = conversions.truth(call.operate("equal", index, position), span)
        return conversions.choose(context, here, lambda: item, lambda: whole[position], call.node)

    return as_operand(call, tuple(map(kept_or_new, range(width))))


def _holders(value: Value, struct: Struct) -> int:
    return sum(isinstance(p, Struct) and bool(p.sites & struct.sites) for p in values.within(value))


def _check_unshared(call: Site, name: str, struct: Struct, field: str) -> None:
    """Refuses to change a struct with an alias. Python would share the change, but we copy."""
    context = call.context
    others = ["the notebook or the caller"] if None in struct.sites else []
    others += ["a tuple that is being unpacked" for v in context.unpacking if _holders(v, struct)]
    made = min(origin.time for origin in struct.origins)  # names assigned before cannot hold it
    own: str | None = name  # in this frame; the change comes back to it
    for frame in reversed(context.frames):
        for other in (frame.environment or {}).keys() - {"return"}:
            timed = bindings.timed_values(context, frame, other)
            possible = (value for time, value in timed if time >= made)
            others += [other for value in possible if _holders(value, struct) > (other == own)]
        own = frame.borrowed.get(own or "")
    if others:
        raise call.error(
            f"this {struct.kind.__name__} may also belong to {min(others)}, which would not see "
            "the change",
            f"Make a new one with dataclasses.replace(p, {field}=...). A helper or a method can "
            "change\na dataclass that it gets by name, if the call stands on a line of its own.",
        )


def borrowed(
    context: Context, definition: Definition, arguments: Mapping[str, Value], node: ast.AST
) -> dict[str, str]:
    """The parameters whose changes can go back to the caller's names, as in `stats.update(v)`."""
    caller = context.frame
    found: dict[str, str] = {}
    if caller.statement is None or getattr(caller.statement, "value", None) is not node:
        return {}
    for parameter, value in arguments.items():
        changes = parameter in bindings.may_change(definition.body, {parameter: [value]})
        if isinstance(value, Struct) and changes and parameter not in definition.assigned:
            names = [
                n for n, read in caller.reads if read is value and n in lent_by(caller.statement)
            ]
            found |= {parameter: names[0]} if names and None not in value.sites else {}
    # Two parameters for one object could each undo the other's change.
    return found if len(set(found.values())) == len(found) else {}
