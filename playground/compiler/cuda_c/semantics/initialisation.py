"""The life of an object: how it is initialised, copied, assigned and destroyed."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.scopes import CONSTRUCTOR, Template, declaration_of
from playground.compiler.cuda_c.semantics import conversions, operands, overloads
from playground.compiler.cuda_c.semantics.operands import (
    Braces,
    Designated,
    Functions,
    initial_store,
    sequence,
)
from playground.compiler.cuda_c.tree import Expression, Lvalue
from playground.compiler.cuda_c.types import LONG, VOID, Array, CType, Field, Struct, plain
from playground.compiler.diagnostics import CompileError, Span

# Nothing; what follows `=`, or braces; or the arguments in parentheses.
Initialiser = Expression | list[Expression] | None


def _constructors(type: CType) -> list[tree.Function | Template]:
    return type.record.scope.functions_here(CONSTRUCTOR) if isinstance(type, Struct) else []


def list_element(type: CType) -> CType | None:
    """The T of a `std::initializer_list<T>`."""
    type = types.referred(type)
    if isinstance(type, Struct) and getattr(type.record.template, "name", "") == "initializer_list":
        element = type.record.arguments[0]
        return element if isinstance(element, CType) else None
    return None


def construct(type: CType, given: Initialiser, span: Span) -> Expression:
    """A new value of the type, as in `dim3(4, 4)` or `float2{x, y}`."""
    type = plain(type)
    if isinstance(type, Struct | Array):
        made = operands.temporary(type, span, lambda target: initialise(target, given))
        return made if isinstance(type, Array) else tree.Load(span, type, made)
    items = given.items if isinstance(given, Braces) else given
    if not isinstance(items, list) or len(items) > 1 or type == VOID:
        raise CompileError(f"a {type} takes one value", span)
    return conversions.convert(items[0], type) if items else tree.Constant(span, type, 0)


def initialise(
    target: Lvalue, given: Initialiser, declared: CType | None = None
) -> Expression | None:
    """`declared` is for a reference, whose target is the pointer that it is kept as."""
    type, span = declared or target.type, target.span
    if isinstance(type, types.Reference):
        items = given.items if isinstance(given, Braces) else given
        if items is None or (isinstance(items, list) and len(items) != 1):
            raise CompileError("a reference needs something to refer to", span)
        only = items[0] if isinstance(items, list) else items
        return initial_store(target, conversions.convert(only, type))
    target = replace(target, type=plain(type))
    if given is None:
        return _default(target)
    if isinstance(given, tree.Text) and isinstance(type, Array):
        letters = [tree.Constant(span, types.INT, byte) for byte in (*given.value, 0)]
        given = Braces(given.span, VOID, [*letters])
    if isinstance(given, Braces) and isinstance(type, Array | Struct):
        return _from_braces(target, given)
    if isinstance(given, list) and isinstance(type, Array | Struct):
        if len(given) == 1 and plain(given[0].type) == plain(type):
            return initialise(target, given[0])
        if not _constructors(type):
            is_cast = len(given) == 1 and conversions.conversion(given[0], type)
            return initialise(target, given[0] if is_cast else Braces(span, VOID, given))
        return _by_constructor(target, given)
    if isinstance(given, Braces | list):
        return initial_store(target, construct(type, given, span))
    if isinstance(type, Array):
        raise CompileError("an array takes its values in braces", given.span, "As in = {1, 2, 3}.")
    if isinstance(type, Struct) and isinstance(given, Lvalue) and plain(given.type) == plain(type):
        return _copy(target, given)
    return initial_store(target, conversions.convert(given, type))


def _by_constructor(target: Lvalue, given: Sequence[Expression]) -> Expression:
    named = Functions(
        target.span, VOID, str(target.type), _constructors(target.type), object=target
    )
    return overloads.call(named, given, target.span)


def for_elements(
    array: Lvalue, start: int, stop: Expression | None, step: Callable[[Lvalue], Expression | None]
) -> Expression | None:
    span = array.span
    counter = tree.Variable("n", LONG, span)
    one = step(operands.element(array, operands.value(operands.name(counter, span)), span))
    stop = stop or tree.Constant(span, LONG, types.dimensions(array.type)[0][0])
    return one and tree.Repeat(span, VOID, counter, start, stop, one)


def _default(target: Lvalue) -> Expression | None:
    type = target.type
    if isinstance(type, Array):
        return for_elements(target, 0, None, _default)
    if _constructors(type):
        return _by_constructor(target, [])
    return initialise_fields(target, {}) if isinstance(type, Struct) else None


def initialise_fields(target: Lvalue, given: Mapping[str, Initialiser]) -> Expression | None:
    """What a constructor does before its body. `given` is its list of initialisers."""
    assert isinstance(target.type, Struct)
    steps = []
    for field in target.type.record.fields:
        own = given.get(field.name, field.default(target) if field.default else None)
        steps.append(initialise(operands.member(target, field, target.span), own, field.type))
    return sequence(steps, target.span) if any(steps) else None


def zeroed(target: Lvalue) -> Expression:
    """Value-initialisation, as by `{}`."""
    is_own = _constructors(types.dimensions(target.type)[1])
    return sequence(
        [None if is_own else tree.Zero(target.span, VOID, target), _default(target)], target.span
    )


def _from_braces(target: Lvalue, braces: Braces) -> Expression | None:
    type, items, span = target.type, braces.items, braces.span
    if (element := list_element(type)) is not None:
        array = construct(Array(element, max(len(items), 1)), braces, span)
        fields = type.record.fields if isinstance(type, Struct) else []
        given = operands.value(array), tree.Constant(span, types.SIZE, len(items))
        return initialise_fields(target, {f.name: v for f, v in zip(fields, given, strict=True)})
    if len(items) == 1 and (plain(items[0].type) == type or _is_text_for(type, items[0])):
        return initialise(target, items[0])
    if constructors := _constructors(type):
        firsts = ((each, declaration_of(each).signature.parameters[:1]) for each in constructors)
        for_lists = [each for each, first in firsts if any(map(list_element, first))]
        named = Functions(span, VOID, str(type), for_lists, object=target)
        if items and overloads.best(named, [braces], by_user=False):
            return overloads.call(named, [braces], span)
        return _by_constructor(target, items)
    remaining = deque(items)
    steps = _aggregate(target, remaining)
    if remaining and isinstance(left := remaining[0], Designated):
        hint = "C++ takes the fields in the order in which they are declared."
        raise CompileError(f"{type} has no further field {left.name}", left.span, hint)
    if remaining:
        raise CompileError(f"this is one value too many for {type}", remaining[0].span)
    return steps


def _is_text_for(type: CType, item: Expression) -> bool:
    return isinstance(item, tree.Text) and isinstance(type, Array) and type.element.size == 1


def _slots(
    target: Lvalue, first: Expression | None = None
) -> Iterator[tuple[Lvalue, Field | None]]:
    type, span = target.type, target.span
    if isinstance(type, Struct):
        fields = type.record.fields
        if type.record.is_union:
            fields = [
                f for f in fields if not isinstance(first, Designated) or f.name == first.name
            ][:1]
        for field in fields:
            yield operands.member(target, field, span), field
    else:
        for n in range(types.dimensions(type)[0][0] or 2**31):
            yield operands.element(target, tree.Constant(span, LONG, n), span), None


def _aggregate(target: Lvalue, items: deque[Expression]) -> Expression:
    """Takes as many items as fit. An inner aggregate needs no braces of its own."""
    steps: list[Expression | None] = []
    if isinstance(target.type, Struct) and target.type.record.is_union:
        steps.append(tree.Zero(target.span, VOID, target))
    for position, (slot, field) in enumerate(_slots(target, items[0] if items else None)):
        named = items[0] if items and isinstance(items[0], Designated) else None
        if named and field and named.name == field.name:
            steps.append(initialise(slot, named.value, field.type))
            items.popleft()
        elif items and not named:
            item, type = items[0], slot.type
            is_aggregate = isinstance(type, Array | Struct) and not _constructors(type)
            is_whole = isinstance(item, Braces) or plain(item.type) == plain(type)
            if is_aggregate and not is_whole and not _is_text_for(type, item) and [*_first(slot)]:
                steps.append(_aggregate(slot, items))
            else:
                steps.append(initialise(slot, items.popleft(), field.type if field else None))
        elif field:
            given = field.default and field.default(target)
            steps.append(initialise(slot, given, field.type) if given else zeroed(slot))
        else:
            steps.append(for_elements(target, position, None, zeroed) if target.type.size else None)
            break
    return tree.Sequence(target.span, VOID, tuple(filter(None, steps)))


def _first(target: Lvalue) -> Iterator[object]:
    return (slot for slot, _ in zip(_slots(target), [0], strict=False))


def with_length(type: CType, given: Initialiser, span: Span) -> CType:
    """For an array whose length is left to its initialiser."""
    if not isinstance(type, Array) or type.length is not None:
        return type
    if isinstance(given, Braces) and len(given.items) == 1 and _is_text_for(type, given.items[0]):
        given = given.items[0]
    if isinstance(given, tree.Text):
        return replace(type, length=len(given.value) + 1)
    if not isinstance(given, Braces) or not given.items:
        raise CompileError("this array needs a length", span)
    stand_in = tree.Name(span, plain(type), tree.Variable("array", type, span))
    filled = _aggregate(stand_in, deque(given.items))
    assert isinstance(filled, tree.Sequence)
    return replace(type, length=len(filled.steps))


def _copy_constructors(type: CType) -> list[tree.Function]:
    found = (each for each in _constructors(type) if isinstance(each, tree.Function))
    own = types.Reference(types.with_const(type)), types.Reference(plain(type))
    return [each for each in found if each.signature.parameters[:1] in (own[:1], own[1:])]


def is_trivial(type: CType) -> bool:
    """Whether a copy of its bytes is a copy of it."""
    return not any(map(_copy_constructors, types.parts(type)))


def _copy(target: Lvalue, source: Lvalue) -> Expression | None:
    type, span = plain(target.type), target.span
    if _copy_constructors(type):
        return _by_constructor(target, [source])
    if is_trivial(type) and not isinstance(type, Array):
        return initial_store(target, operands.value(source))

    def by_parts(whole: Lvalue) -> Expression | None:
        if isinstance(type, Struct):
            pairs = (
                (operands.member(x, f, span) for x in (target, whole)) for f in type.record.fields
            )
            return sequence([_copy(*pair) for pair in pairs], span)
        return for_elements(
            target,
            0,
            None,
            lambda e: _copy(e, operands.element(whole, getattr(e, "index", e), span)),
        )

    return operands.once(source, by_parts)


def copy_of(operand: Expression) -> Expression:
    """A struct's value, for a parameter, a result or a variable to own."""
    if not isinstance(operand, Lvalue) or is_trivial(operand.type):
        return operands.value(operand)
    return construct(operand.type, operand, operand.span)


def assign(target: Lvalue, given: Expression, span: Span) -> Expression:
    """Without an `operator=` of its own. What the target held is destroyed."""
    type = plain(target.type)
    new = conversions.convert(given, type, "the value")
    if destroy(target) is None:
        return tree.Assign(span, type, target, new)
    held = operands.temporary(type, span, lambda own: initial_store(own, new))
    assert isinstance(held, tree.Temporary)
    moved = operands.value(operands.name(held.variable, span))
    steps = operands.once(
        target, lambda own: sequence([destroy(own), tree.Assign(span, type, own, moved)], span)
    )
    return sequence([held, steps], span)


def destroy(target: Lvalue) -> Expression | None:
    type, span = target.type, target.span
    if not any(isinstance(part, Struct) and part.record.destructor for part in types.parts(type)):
        return None
    if not isinstance(type, Struct):
        return operands.once(target, lambda own: for_elements(own, 0, None, destroy))
    record = type.record

    def steps(own: Lvalue) -> Expression:
        ending = record.destructor
        first = tree.Call(span, VOID, ending, (operands.address(own),)) if ending else None
        fields = (destroy(operands.member(own, field, span)) for field in reversed(record.fields))
        return sequence([first, *fields], span)

    return operands.once(target, steps)
