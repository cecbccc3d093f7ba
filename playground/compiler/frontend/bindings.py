"""Reads and assigns local names, through the webs of `variables`."""

from __future__ import annotations

import ast
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce
from typing import cast

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import outlines, values
from playground.compiler.frontend.context import Context, Frame, TooLarge
from playground.compiler.frontend.conversions import is_mutable
from playground.compiler.frontend.syntax import (
    may_return_to,
    names_changed,
    names_lent,
)
from playground.compiler.frontend.values import Copied, Lazy, Matrix, Origin, Struct, Value, Vector
from playground.compiler.frontend.variables import TOO_LONG, Binding, Carried, Web
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.lowering.limits import MAX_NESTED_ITEMS
from playground.compiler.lowering.scalars import Scalar, Weak, convert, in_sizes, run_time_part


def bind(context: Context, name: str, value: Value, site: Hashable, span: Span) -> Binding:
    """Makes this the name's only reaching assignment. It emits no statement."""
    frame = context.frame
    if isinstance(value, tuple) and sum(1 for _ in values.within(value)) > MAX_NESTED_ITEMS:
        message = f"{name} holds more than {MAX_NESTED_ITEMS:,} items"
        raise TooLarge(message, span, "Keep them in an array.")
    key = frame.path, site, name
    value = context.conformed(value, model, span) if (model := context.webs.model(key)) else value
    binding = context.webs.bind(key, name, value, span)
    binding.time = context.steps
    if context.memory.acts_as_numpy:
        binding.aliases |= _note_aliases(context, name, value, span.line * (site != "parameter"))
    context.note_holder(name, value, span)
    frame.environment = {**(frame.environment or {}), name: frozenset([binding])}
    return binding


def assign(
    context: Context,
    name: str,
    value: Value,
    site: Hashable,
    span: Span,
    *,
    is_parameter: bool = False,
    updates: Value | None = None,
) -> None:
    """`updates` is the old value in an augmented assignment, whose variable is kept if it fits."""
    updates = None if isinstance(value, Lazy) else updates
    binding = bind(context, name, value, site, span)
    context.webs.kinds(binding.web)  # which may give the value another structure
    web, value = binding.web, binding.value
    if binding.model and isinstance(value, Vector) and len(set(map(id, value))) == 1:
        value = values.like(value, [values.map_leaves(value[0], context.reusable)] * len(value))
    if not web.stored and is_parameter:
        scalars = (part for leaf in values.leaves(value) for part in run_time_part(leaf))
        body = context.frame.definition.body
        changes = len(context.frames) > 1 and name in may_change(body, {name: [value]})
        if not changes and not any(
            walk.operands(part) or walk.loads_memory(part) for part in scalars
        ):
            context.transparent.add(binding)
            return
    context.transparent.discard(binding)
    if web not in context.variables:
        _take_over(context, web, name, value, updates)
    # These come first, since the value may read the variable that it is about to replace.
    for position, type in binding.wider_forms:
        form = context.wider_forms[binding, position, type] = ir.Variable(f"{name}_{type}", type)
        context.assign(form, convert(list(values.leaves(value))[position], type, span), span)
    assignments: dict[ir.Variable, ir.Expression] = {}
    for variable, leaf in zip(variables_of(context, web), values.leaves(value), strict=True):
        if web.stored or not _is_constant(leaf):
            new = context.adopt(leaf, variable.type, span)
            if walk.variables_read(new) & assignments.keys():  # as in `z = Pair(z.b, z.a)`
                new = context.temporary(new, f"next_{variable.name}")
            if new != build.read(variable, span):
                assignments[variable] = new
            context.definitions[variable] = new
        if web.stored or updates is not None:
            context.definitions.pop(variable, None)
        for part in run_time_part(leaf):
            copied = isinstance(part, ir.Read) and part.variable in context.unchanging
            if copied or isinstance(part, ir.Builtin):
                context.unchanging.add(variable)
    context.emit(*(ir.Assign(variable, new, span=span) for variable, new in assignments.items()))


def _take_over(context: Context, web: Web, name: str, value: Value, old: Value | None) -> None:
    """Reuses existing variables for the web, where that saves a copy in the generated code."""
    types = [kind.type for kind in context.webs.kinds(web)]
    reads = (
        part
        for leaf in values.leaves(value if old is None else old)
        for part in run_time_part(leaf)
    )
    variables = tuple(leaf.variable for leaf in reads if isinstance(leaf, ir.Read))
    if not types or [variable.type for variable in variables] != types:
        return
    if old is None:
        free = not web.stored and context.results.issuperset(variables)
    else:
        free = all(context.owners.get(v) == name and v not in context.unchanging for v in variables)
    if free and len(set(variables)) == len(variables):
        context.variables[web] = variables
        context.owners.update(dict.fromkeys(variables, name))
        context.results.difference_update(variables)


def variables_of(context: Context, web: Web) -> tuple[ir.Variable, ...]:
    types = [kind.type for kind in context.webs.kinds(web)]
    # Types that differ from earlier in this pass mean that another pass will follow.
    if [variable.type for variable in context.variables.get(web, ())] != types or not types:
        name, value = web.members[0].name, web.members[0].value
        stem = f"{context.frame.definition.name.strip('_')}_result" if name == "return" else name
        context.variables[web] = tuple(map(ir.Variable, values.leaf_names(value, stem), types))
        context.owners.update(dict.fromkeys(context.variables[web], name))
    return context.variables[web]


def may_change(nodes: Sequence[ast.AST], possible: Mapping[str, list[Value]]) -> frozenset[str]:
    """The names that this code may assign, whole or in part, given what they may now hold."""
    composites = {
        n
        for n, held in possible.items()
        if any(isinstance(v, Vector | Matrix | Struct) for v in held)
    }
    mutable = {n for n in composites if any(map(is_mutable, possible[n]))}
    in_memory = {n for n, held in possible.items() if held and all(map(values.is_in_memory, held))}
    changed = names_changed(nodes, composites, in_memory)
    return changed | (names_lent(nodes) & mutable) if mutable else changed


def _note_aliases(context: Context, name: str, value: Value, line: int) -> set[int]:
    """Tells the frame's other names for the value's elements, and gives the line if any exist."""
    frame, lines = context.frame, set()
    for part in values.copied_in(value):
        others = {other for calls, other in part.names if calls == frame.calls} - {name}
        for other in others:
            for binding in context.webs.expand(frame.reaching(other))[0]:
                binding.aliases.add(line)
        callers = {each.calls for each in context.frames} - {frame.calls}
        if others or any(calls in callers for calls, _ in part.names):
            lines.add(line)
    return lines


def _named(context: Context, name: str, value: Value) -> Value:
    """Marks a fresh copy of the name's value. The names of callers stay, in case it is returned."""
    own = context.frame.calls
    for part in values.copied_in(value) if context.memory.acts_as_numpy else ():
        part.names = frozenset([(own, name), *(each for each in part.names if each[0] != own)])
    return value


def require_sole(context: Context, name: str, span: Span) -> None:
    """Before a change in place, which NumPy would show under the other name too."""
    held = context.webs.expand(context.frame.reaching(name))[0]
    held = [binding for binding in held if isinstance(binding.value, Copied)]
    lines = {line for binding in held for line in binding.aliases}
    lines |= {binding.span.line for binding in held if cast(Copied, binding.value).is_view}
    body, spills = context.frame.definition.body, context.webs.spills
    for line in sorted(lines) if context.memory.acts_as_numpy else ():
        if line <= span.line or may_return_to(body, line, span.line, name):
            where = f"on line {line}" if line else "in the call"
            refusal = CompileError(
                f"{name} has another name too, and NumPy would change both, but a vector is copied",
                span,
                f"It gets that name {where}. Take a .copy() there, or make a new value here, as "
                f"in {name} = {name} + ...",
            )
            for binding in held:
                spills.keep(binding.value)
            is_long = all(cast(Copied, binding.value).origin for binding in held)
            raise refusal if is_long else spills.share_vectors(refusal)


def possible_values(context: Context, frame: Frame, name: str) -> list[Value]:
    """The values of the name's reaching assignments. Unlike `read`, it joins no webs."""
    return [binding.value for binding in context.webs.expand(frame.reaching(name))[0]]


def timed_values(context: Context, frame: Frame, name: str) -> list[tuple[int, Value]]:
    """`possible_values`, each with the latest time at which it may have been assigned."""
    return [
        (item.time, binding.value)
        for item in filter(None, frame.reaching(name))
        for binding in context.webs.expand(frozenset([item]))[0]
    ]


def read(context: Context, name: str, span: Span) -> Value | None:
    """The value of a local name, or None if nothing can have assigned it yet."""
    reaching = context.frame.reaching(name)
    bindings, maybe_unassigned = context.webs.expand(reaching)
    carried = [item for item in reaching if isinstance(item, Carried)]
    if not bindings:
        # The first pass has yet to see what an earlier trip assigns.
        unseen = any(not item.sources for item in carried)
        return Weak(context.temporary(context.index(0, span))) if unseen else None
    binding = bindings[0]
    direct = len(bindings) == 1 and not maybe_unassigned and not carried
    if direct and binding in context.transparent:
        return _named(
            context, name, values.map_leaves(binding.value, partial(_relocate, span=span))
        )
    for other in bindings if carried else ():
        _require_lasting(context, name, other.value, span, is_alone=len(bindings) == 1)
    web = binding.web if direct else context.webs.join(bindings, maybe_unassigned)
    variables = variables_of(context, web)
    if maybe_unassigned:
        context.frame.undeclared.update(dict.fromkeys(variables))
    slots = enumerate(zip(variables, context.webs.kinds(web), strict=True))

    def current(leaf: Scalar) -> Scalar:
        position, (variable, kind) = next(slots)
        is_size = type(binding.value) is Lazy and isinstance(leaf, ir.Node) and in_sizes(leaf, span)
        if direct and (is_size or _is_constant(leaf)):
            return _relocate(leaf, span)
        value = build.read(variable, span)
        if direct and kind.weak and isinstance(leaf, Weak):
            recompute = partial(_retype, context, binding, position, value)
            return replace(leaf, natural=value, recompute=recompute)
        return Weak(value, kind.traits) if kind.weak else value

    value = reduce(outlines.blend, (other.value for other in bindings))
    if carried and isinstance(value, tuple):
        start = min(item.time for item in carried)
        value = values.map_origins(
            value, lambda origin: Origin(origin.site, min(origin.time, start))
        )
    return _named(context, name, values.map_leaves(value, current))


def _require_lasting(
    context: Context, name: str, value: Value, span: Span, *, is_alone: bool
) -> None:
    """Of a value that an earlier trip of a loop may have made."""
    spills, made = context.webs.spills, context.memory.made_in_loops
    arrays = [view.array for view in values.views_in(value) if view.array in made]
    spills.slots.update({made[array]: 1 for array in arrays})
    if is_lazy := is_alone and any(type(part) is Lazy for part in values.within(value)):
        spills.keep(value)
    if arrays or is_lazy:
        message = f"{name} is an expression on arrays that an earlier trip of a loop made"
        raise CompileError(message, span, TOO_LONG)


def _retype(
    context: Context, binding: Binding, position: int, stored: ir.Read, type: Type
) -> ir.Expression:
    """A named Python number in another type, as exact as it would be without the name."""
    leaf = list(values.leaves(binding.value))[position]
    if isinstance(leaf, Weak):
        if leaf.formula and not (leaf.natural.type.is_integer and type is Type.I32):
            return leaf.retype(type)
        if (leaf.rounded and type.is_float) or (leaf.needs_double and type is Type.F64):
            if form := context.wider_forms.get((binding, position, type)):
                return build.read(form, stored.span)
            binding.wider_forms[position, type] = None
            context.webs.changed = True
    return build.cast(stored, type)


def _is_constant(leaf: Scalar) -> bool:
    return isinstance(leaf, int | float | ir.Const)


def _relocate(leaf: Scalar, span: Span) -> Scalar:
    """Messages point at where a value is used, not at where it came from."""
    if isinstance(leaf, Weak):
        return replace(leaf, natural=replace(leaf.natural, span=span))
    return replace(leaf, span=span) if isinstance(leaf, ir.Node) else leaf
