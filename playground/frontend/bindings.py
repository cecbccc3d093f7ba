"""Reads and assigns local names, through the webs of `variables`."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import replace
from functools import partial

from playground.diagnostics import CompileError, Span
from playground.frontend.context import Context
from playground.frontend.conversions import adopt, convert
from playground.frontend.values import Scalar, Value, View, Weak, leaves, map_leaves, run_time_part
from playground.frontend.variables import UNASSIGNED, Binding, Carried, Web
from playground.ir import build, walk
from playground.ir import nodes as ir
from playground.ir.types import Type


def bind(context: Context, name: str, value: Value, site: Hashable, span: Span) -> Binding:
    """Makes this the one assignment of the name that reaches what follows. Emits nothing."""
    frame = context.frame
    binding = context.webs.bind((frame.path, site, name), name, value, span)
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
    binding = bind(context, name, value, site, span)
    web = binding.web
    if not web.stored and is_parameter:
        scalars = (part for leaf in leaves(value) for part in run_time_part(leaf))
        changes = name in context.frame.definition.assigned and len(context.frames) > 1
        if not changes and not any(
            walk.operands(part) or walk.loads_memory(part) for part in scalars
        ):
            context.transparent.add(binding)
            return
    context.transparent.discard(binding)
    if isinstance(updates, ir.Read) and web not in context.variables:
        same_type = [kind.type for kind in context.webs.kinds(web)] == [updates.type]
        own = context.owners.get(updates.variable) == name
        if same_type and own and updates.variable not in context.unchanging:
            context.variables[web] = (updates.variable,)
    # These come first, since the value may read the variable that it is about to replace.
    for position, type in binding.wider_forms:
        form = context.wider_forms[binding, position, type] = ir.Variable(f"{name}_{type}", type)
        context.emit(ir.Assign(form, convert(list(leaves(value))[position], type, span), span=span))
    for variable, leaf in zip(variables_of(context, web), leaves(value), strict=True):
        if web.stored or not _is_constant(leaf):
            context.emit(ir.Assign(variable, adopt(context, leaf, variable.type, span), span=span))
        copied = isinstance(leaf, ir.Read) and leaf.variable in context.unchanging
        if copied or isinstance(leaf, ir.Builtin):
            context.unchanging.add(variable)


def variables_of(context: Context, web: Web) -> tuple[ir.Variable, ...]:
    types = [kind.type for kind in context.webs.kinds(web)]
    # Types that differ from earlier in this pass mean that another pass will follow.
    if [variable.type for variable in context.variables.get(web, ())] != types or not types:
        name = web.members[0].name
        stem = f"{context.frame.definition.name}_result" if name == "return" else name
        context.variables[web] = tuple(
            ir.Variable(stem if len(types) == 1 else f"{stem}_{position}", type)
            for position, type in enumerate(types)
        )
        context.owners.update(dict.fromkeys(context.variables[web], name))
    return context.variables[web]


def read(context: Context, name: str, span: Span) -> Value | None:
    """The value of a local name, or None if nothing can have assigned it yet."""
    reaching = (context.frame.environment or {}).get(name, UNASSIGNED)
    bindings, maybe_unassigned = context.webs.expand(reaching)
    carried = [item for item in reaching if isinstance(item, Carried)]
    if not bindings:
        # The first pass has yet to see what an earlier trip assigns.
        unseen = any(not item.sources for item in carried)
        return (
            Weak.stored(context.temporary(build.const(0, ir.Builtin.type, span)))
            if unseen
            else None
        )
    binding = bindings[0]
    direct = len(bindings) == 1 and not maybe_unassigned and not carried
    if direct and binding in context.transparent:
        return map_leaves(binding.value, lambda leaf: _relocate(leaf, span))
    if carried and not context.memory.made_in_loops.isdisjoint(_arrays(binding.value)):
        raise CompileError(
            f"{name} is a local array that an earlier trip of a loop made",
            span,
            "Each trip makes it afresh in the same memory. Make it before the loop.",
        )
    web = binding.web if direct else context.webs.join(bindings, maybe_unassigned)
    variables = variables_of(context, web)
    if maybe_unassigned:
        context.frame.undeclared.update(dict.fromkeys(variables))
    slots = enumerate(zip(variables, context.webs.kinds(web), strict=True))

    def current(leaf: Scalar) -> Scalar:
        position, (variable, kind) = next(slots)
        if direct and _is_constant(leaf):
            return _relocate(leaf, span)
        value = build.read(variable, span)
        if direct and kind.weak and isinstance(leaf, Weak):
            return replace(
                leaf, natural=value, retype=partial(_retype, context, binding, position, value)
            )
        return Weak.stored(value) if kind.weak else value

    return map_leaves(binding.value, current)


def _retype(
    context: Context, binding: Binding, position: int, stored: ir.Read, type: Type
) -> ir.Expression:
    """A named Python number in another type, as exact as it would be without the name."""
    leaf = list(leaves(binding.value))[position]
    if type is not stored.type and isinstance(leaf, Weak):
        if leaf.formula:
            return leaf.retype(type)
        if leaf.rounded and (type.is_float or type.bits == 64):
            if form := context.wider_forms.get((binding, position, type)):
                return build.read(form, stored.span)
            binding.wider_forms[position, type] = None
            context.webs.changed = True
    return build.cast(stored, type)


def _is_constant(leaf: Scalar) -> bool:
    return isinstance(leaf, int | float | ir.Const)


def _arrays(value: Value) -> list[ir.Array]:
    if isinstance(value, tuple):
        return [array for item in value for array in _arrays(item)]
    return [value.array] if isinstance(value, View) else []


def _relocate(leaf: Scalar, span: Span) -> Scalar:
    """Messages point at where a value is used, not at where it came from."""
    return replace(leaf, span=span) if isinstance(leaf, ir.Node) else leaf
