"""Lowers assignments: to names, to tuples of targets, and into arrays.

Assigning an item of a local vector, or a field of a local dataclass, rebinds the whole name.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import bindings, conversions, lists, spills, values
from playground.compiler.frontend.broadcasting import as_operand, item_by_item
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.expressions import after, evaluate, subscripts, unpacked
from playground.compiler.frontend.operators import update
from playground.compiler.frontend.selections import is_selection, select
from playground.compiler.frontend.stores import part_of, store
from playground.compiler.frontend.structs import from_fields, no_field, struct_attribute
from playground.compiler.frontend.subscripts import (
    AXES,
    attribute,
    check_writable,
    element_of,
    field_of,
    shape_of,
    subscript,
)
from playground.compiler.frontend.syntax import lent_by, names_changed, root_name
from playground.compiler.frontend.values import (
    Array,
    AxesError,
    Lazy,
    Matrix,
    Range,
    Records,
    Slice,
    Static,
    Struct,
    Subscript,
    Value,
    Vector,
    View,
    Zipped,
)
from playground.compiler.frontend.variables import TOO_LONG
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.language import NAMES, Coordinates
from playground.compiler.lowering.scalars import Scalar, run_time_part

Step = str | Subscript


def lower_assignment(context: Context, targets: list[ast.expr], source: ast.expr) -> None:
    context.target_name = targets[0].id if isinstance(targets[0], ast.Name) else ""
    context.target_source = source
    context.item_names.update(_named_items(targets[0], source))
    value = evaluate(context, source)
    context.target_name, context.target_source = "", None
    for name in (target.id for target in targets if isinstance(target, ast.Name)):
        is_computed = isinstance(value, Vector | Matrix | Lazy) and context.memory.acts_as_numpy
        if is_computed and len(context.frames) == 1 and name in context.frame.definition.names:
            for old in filter(
                values.is_array, bindings.possible_values(context, context.frame, name)
            ):
                _refuse_whole(context, name, old, targets[0])
    if len(targets) > 1:
        value = spills.with_vectors_stored(Site(context, source), value, None)
        for part in values.copied_in(value):
            part.is_view = True
    assign_all(context, targets, value)


def _named_items(target: ast.expr, source: ast.expr) -> list[tuple[ast.expr, str]]:
    if not (isinstance(target, ast.Tuple) and isinstance(source, ast.Tuple)):
        return []
    pairs = zip(target.elts, source.elts, strict=False)
    return [(item, name.id) for name, item in pairs if isinstance(name, ast.Name)]


def lower_annotated(context: Context, node: ast.AnnAssign, source: ast.expr) -> None:
    """`total: f64 = 0` casts the value. Annotations that name no type of ours mean nothing."""
    spelling = getattr(node.annotation, "id", None) or getattr(node.annotation, "attr", "")
    is_type = isinstance(NAMES.get(spelling), type | Type) or spelling == "dtype"
    if context.dialect.casting_annotations and is_type and spelling != "Comptime":
        source = ast.copy_location(ast.Call(node.annotation, [source], []), source)
    lower_assignment(context, [node.target], source)


def _elements(context: Context, row: values.Array, count: int, span: Span) -> Value:
    """An array's first axis as a tuple, as in `r, g, b = image[i, j]`."""
    length, expected = shape_of(row, span)[0], context.index(count, span)
    context.fault_if(
        build.apply("not_equal", length, expected, span=span),
        f"{values.describe(row)} does not have {count} items to unpack",
        "Use one name for each item along its first axis.",
        span,
    )
    row_here = values.map_leaves(row, context.reusable)
    return tuple(subscript(context, row_here, [Subscript(n, span)], span) for n in range(count))


def _with_rest(call: Site, targets: list[ast.expr], value: Value) -> Value:
    """For `first, *rest = value`, an item for each target."""
    start = next(n for n, target in enumerate(targets) if isinstance(target, ast.Starred))
    items = unpacked(call, value)
    if (end := len(items) - len(targets) + start + 1) < start:
        raise call.error(f"{values.describe(value)} has too few items for these names")
    return (*items[:start], spills.settled(call, values.Listed(items[start:end])), *items[end:])


def assign_all(context: Context, targets: list[ast.expr], value: Value) -> None:
    first = targets[0]
    if len(targets) == 1 and ast.Starred in map(type, parts := getattr(first, "elts", [])):
        value = _with_rest(Site(context, first), parts, value)
        targets = [first := ast.copy_location(ast.Tuple(parts, ast.Store()), first)]
        first.elts = [part.value if isinstance(part, ast.Starred) else part for part in parts]
    if values.is_array(value) and isinstance(first, ast.Tuple) and len(targets) == 1:
        value = _elements(context, value, len(first.elts), context.span(first))
    if isinstance(first, ast.Tuple) and isinstance(value, Static | Range | Zipped):
        is_sequence = not isinstance(value, Static) or isinstance(value.thing, Coordinates)
        value = unpacked(Site(context, first), value) if is_sequence else value
    if len(targets) > 1 or (
        len(list(values.leaves(value))) > 1 and not isinstance(first, ast.Name)
    ):
        # The whole right side is evaluated before any target changes, as in `a, b = b, a`.
        names = names_changed(targets, context.frame.definition.locals)
        stores = any(
            isinstance(n, ast.Subscript | ast.Attribute)
            for target in targets
            for n in ast.walk(target)
        )

        def protect(leaf: Scalar) -> Scalar:
            parts = run_time_part(leaf)
            overwritten = any(context.owners.get(v) in names for v in walk.variables_read(*parts))
            clobbered = overwritten or (stores and walk.loads_memory(*parts))
            return context.hold(leaf) if clobbered else leaf

        value = values.map_leaves(value, protect)
    for target in targets:
        _assign(context, target, value)


def _assign(context: Context, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            spills.assign(context, name, value, target, context.span(target))
        case ast.Tuple(parts) | ast.List(parts):
            if values.is_array(value):
                value = context.hold_loads(
                    _elements(context, value, len(parts), context.span(target))
                )
            if not values.has_items(value) or len(value) != len(parts):
                raise AxesError(
                    f"{len(parts)} names cannot be unpacked from {values.describe(value)}",
                    context.span(target),
                    "Use one name for each item: index() and .shape have one for each axis.",
                )
            items = one_by_one(context, conversions.items_in(value, context.span(target)))
            for part, item in zip(parts, items, strict=True):
                _assign(context, part, item)
        case ast.Subscript() | ast.Attribute() if _is_part(context, target):
            value, place = after(context, value, partial(_place, context, target))
            _assign_part(Site(context, target), *place, value)
        case ast.Subscript() | ast.Attribute():
            value, element = after(context, value, partial(_element, context, target))
            _store(Site(context, target), element, value)
        case _:
            raise _unassignable(context, target)


def _store(call: Site, target: Array, value: Value) -> None:
    if lists.is_stored(call, target):
        lists.make_room(call, target, value)
    store(call, target, value)


def _unassignable(context: Context, target: ast.expr) -> CompileError:
    return context.error(
        target,
        "this cannot be assigned",
        "A kernel assigns names, array elements, and the parts of its own vectors and dataclasses.",
    )


def _is_part(context: Context, target: ast.Subscript | ast.Attribute) -> bool:
    """Whether the target is in a local vector or struct, and not in an array that one holds."""
    possible = bindings.possible_values(context, context.frame, root_name(target))
    if not any(map(_has_assignable_parts, possible)):
        return False
    if not any(isinstance(part, View) for value in possible for part in values.within(value)):
        return True
    with context.capture():
        return values.has_items(evaluate(context, target.value))


def _place(context: Context, target: ast.expr) -> tuple[str, list[str | Subscript]]:
    """The name that a target starts from, and the fields and items that lead on from it."""
    if isinstance(target, ast.Attribute):
        name, steps = _place(context, target.value)
        return name, [*steps, target.attr]
    if isinstance(target, ast.Subscript):
        name, steps = _place(context, target.value)
        entries = subscripts(context, target.slice)
        if is_selection(Vector(), entries):
            hint = "Write v = where(mask, new, v), or assign the items one by one."
            refusal = context.error(target, "a vector takes ints and slices here", hint)
            raise context.webs.spills.share_vectors(refusal)
        if any(isinstance(getattr(step, "value", 0), Slice) for step in steps):
            raise context.error(
                target, "this assigns to a slice's slice", "Use one pair of brackets."
            )
        held = (replace(e, value=values.map_leaves(e.value, context.reusable)) for e in entries)
        return name, [*steps, *held]
    return root_name(target), []


def lower_update(context: Context, node: ast.AugAssign) -> None:
    target, right = node.target, partial(evaluate, context, node.value)
    site = Site(context, node)
    if isinstance(target, ast.Name):
        old = evaluate(context, target)
        lists.refuse_update(site, target.id, old)
        if values.is_in_memory(old):
            _refuse_whole(context, target.id, old, node)
            _update_memory(site, node, old, right)
            return
        bindings.require_sole(context, target.id, context.span(target))
        old, operand = after(context, old, right)
        new = spills.settled(site, update(site, node.op, old, operand))
        spills.assign(context, target.id, new, target, context.span(target), updates=old)
    elif _is_part(context, target):
        name, steps = _place(context, target)
        old, operand = after(context, _read_part(Site(context, target), name, steps), right)
        _assign_part(Site(context, target), name, steps, update(site, node.op, old, operand))
    else:
        _update_memory(site, node, _element(context, target), right)


def _update_memory(
    site: Site, node: ast.AugAssign, place: Array, right: Callable[[], Value]
) -> None:
    context, target = site.context, Site(site.context, node.target)
    if isinstance(node.target, ast.Name):
        check_writable(context, place, target.span)
    place = cast(Array, values.map_leaves(place, context.reusable))
    held, operand = after(context, (place, element_of(place, target.span)), right)
    place, old = cast(tuple[Array, Value], held)
    _store(target, place, update(site, node.op, old, operand))


def _element(context: Context, target: ast.Subscript | ast.Attribute) -> Array:
    """The memory that the target stands for."""
    owner, span = evaluate(context, target.value), context.span(target)
    if isinstance(target, ast.Attribute):
        if not isinstance(owner, Records):
            raise _unassignable(context, target)
        check_writable(context, owner, span)
        return field_of(owner, target.attr, span)
    base, entries = after(context, owner, partial(subscripts, context, target.slice, owner))
    if not values.is_in_memory(base):
        hint = "Results go into an array argument."
        if isinstance(base, tuple):
            hint = (
                "Only arrays and the kernel's own lists of real numbers can change. Make an array, "
                "with np.array or np.zeros."
            )
        held = bindings.possible_values(context, context.frame, root_name(target))
        context.webs.spills.keep((base, *held) if isinstance(base, values.Listed) else base)
        hint = TOO_LONG if isinstance(base, Lazy) else hint
        refusal = context.error(target, f"{values.describe(base)} has no elements to assign", hint)
        is_vector = isinstance(base, Vector | Matrix)
        raise context.webs.spills.share_vectors(refusal) if is_vector else refusal
    check_writable(context, base, span)
    if is_selection(base, entries):
        return cast(Array, select(Site(context, target), base, entries, to_store=True))
    return part_of(Site(context, target), base, entries)


def _refuse_whole(context: Context, name: str, array: Value, node: ast.expr | ast.stmt) -> None:
    """Every thread would do this to all of a shared or global array."""
    view = values.views_in(array)[0]
    if not (view.indices or view.window or view.array.space is ir.Space.LOCAL):
        raise context.error(
            node,
            f"{name} is a whole array, and a thread updates single elements",
            f"Index it: {name}[{'i' if view.rank else '()'}].",
        )


def _has_assignable_parts(value: Value) -> bool:
    return isinstance(value, Vector | Matrix | Struct)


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


def _read_part(call: Site, name: str, steps: Sequence[Step]) -> Value:
    value = _whole(call, name)
    for position, step in enumerate(steps):
        if isinstance(value, Matrix) and all(type(each) is Subscript for each in steps[position:]):
            return subscript(
                call.context, value, cast(list[Subscript], steps[position:]), call.span
            )
        value = _step(call, value, step)
    return value


def _assign_part(call: Site, name: str, steps: Sequence[Step], value: Value) -> None:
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


def one_by_one(context: Context, items: tuple[Value, ...]) -> Iterator[Value]:
    """Yields the items. Those still to come count as aliases of the dataclasses that they hold."""
    depth, structs = len(context.unpacking), any(map(conversions.is_mutable, values.within(items)))
    for position, item in enumerate(items):
        context.unpacking[depth:] = [items[position + 1 :]] if structs else []
        yield item
    del context.unpacking[depth:]
