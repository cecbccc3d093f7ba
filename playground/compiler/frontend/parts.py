"""Assigns one item of a local vector, or one field of a local dataclass, by rebinding its name."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping, Sequence

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import bindings
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.classes import dataclass_option, is_mutable
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import as_index, as_scalar, truth
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.selection import choose
from playground.compiler.frontend.structs import from_fields, no_field, struct_attribute
from playground.compiler.frontend.subscripts import AXES, Subscript, attribute, subscript
from playground.compiler.frontend.syntax import lent_by
from playground.compiler.frontend.values import Struct, Value, Vector, describe, within
from playground.compiler.frontend.vectors import vector
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir

Step = str | Subscript


def has_assignable_parts(value: Value) -> bool:
    return isinstance(value, Vector | Struct)


def _whole(call: Call, name: str) -> Value:
    value = bindings.read(call.context, name, call.span)
    if value is None:
        raise CompileError(f"{name} is read before anything is assigned to it", call.span)
    return value


def _step(call: Call, value: Value, step: Step) -> Value:
    if isinstance(step, Subscript):
        return subscript(call.context, value, [step], call.span)
    if isinstance(value, Struct):
        return struct_attribute(call, value, step)[0]
    return attribute(call.context, value, step, call.span)


def read_part(call: Call, name: str, steps: Sequence[Step]) -> Value:
    value = _whole(call, name)
    for step in steps:
        value = _step(call, value, step)
    return value


def assign_part(call: Call, name: str, steps: Sequence[Step], value: Value) -> None:
    old = _whole(call, name)
    if not steps:
        raise CompileError(f"{describe(old)} cannot be assigned as a whole through []", call.span)
    new = _with_part(call, name, old, steps, value)
    bindings.assign(call.context, name, new, call.node, call.span, updates=old)


def _with_part(call: Call, name: str, whole: Value, steps: Sequence[Step], value: Value) -> Value:
    step, *deeper = steps
    if deeper:
        value = _with_part(call, name, _step(call, whole, step), deeper, value)
    if isinstance(whole, Vector):
        return _with_item(call, whole, step, value)
    frozen = dataclass_option(whole, "frozen")
    if not isinstance(whole, Struct) or not is_mutable(whole):
        hint = "Make a new one."
        if isinstance(whole, Struct) and isinstance(step, str):
            hint = f"Make a new one: p = {'replace(p, ' if frozen else 'p._replace('}{step}=...)."
        raise CompileError(f"{describe(whole)} cannot change", call.span, hint)
    if not isinstance(step, str):
        raise CompileError(f"the fields of {describe(whole)} are assigned by name", call.span)
    if isinstance(getattr(whole.kind, step, None), property):
        raise CompileError(
            f"a kernel cannot assign the property {step}", call.span, "Assign a field."
        )
    if step not in whole.names:
        raise no_field(whole, step, call.span)
    _check_unshared(call, name, whole, step)
    items = (
        value if field == step else item for field, item in zip(whole.names, whole, strict=True)
    )
    return from_fields(whole.kind, items, call.span, whole.origins)


def _with_item(call: Call, whole: Vector, step: Step, value: Value) -> Vector:
    context, span, width = call.context, call.span, len(whole)
    if isinstance(step, str):
        if step not in AXES[:width] or len(step) != 1:
            raise CompileError(f"{describe(whole)} has no item .{step} to assign", span)
        step = Subscript(AXES.index(step), span)
    index, item = as_index(context, step.value, step.span), as_scalar(value, span)
    if isinstance(index, ir.Const):
        subscript(context, whole, [step], span)  # refuses an index outside
        position = int(index.value) % width
        return vector(call, [*whole[:position], item, *whole[position + 1 :]])
    below, above = (
        call.operate(*test) for test in (("less", index, 0), ("greater", index, width - 1))
    )
    context.fault_if(
        build.either(truth(below, span), truth(above, span), span),
        f"the index is outside this vector of {width}",
        f"It must be from 0 to {width - 1}.",
        span,
    )
    item = context.reusable(item)

    def kept_or_new(position: int) -> Value:
        here = truth(call.operate("equal", index, position), span)
        return choose(context, here, lambda: item, lambda: whole[position], call.node)

    return vector(call, list(map(kept_or_new, range(width))))


def _holders(value: Value, struct: Struct) -> int:
    return sum(isinstance(p, Struct) and bool(p.sites & struct.sites) for p in within(value))


def _check_unshared(call: Call, name: str, struct: Struct, field: str) -> None:
    """In Python every name for the object would see the change. Here each name has a copy."""
    context = call.context
    others = ["the notebook or the caller"] if None in struct.sites else []
    others += ["a tuple that is being unpacked" for v in context.unpacking if _holders(v, struct)]
    made = min(origin.time for origin in struct.origins)  # names assigned before cannot hold it
    own: str | None = name  # in this frame; the change comes back to it
    for frame in reversed(context.frames):
        for other in (frame.environment or {}).keys() - {"return"}:
            timed = bindings.timed_values(context, frame, other)
            values = (value for time, value in timed if time >= made)
            others += [other for value in values if _holders(value, struct) > (other == own)]
        own = frame.borrowed.get(own or "")
    if others:
        raise CompileError(
            f"this {struct.kind.__name__} may also belong to {min(others)}, which would not see "
            "the change",
            call.span,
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


def one_by_one(context: Context, items: tuple[Value, ...]) -> Iterator[Value]:
    """The items, while the later ones count as names for what they hold."""
    depth, structs = len(context.unpacking), any(map(is_mutable, within(items)))
    for position, item in enumerate(items):
        context.unpacking[depth:] = [items[position + 1 :]] if structs else []
        yield item
    del context.unpacking[depth:]
