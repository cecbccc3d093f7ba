"""Reads, addresses and temporaries: the steps that every other rule is made of."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.scopes import Argument, Template
from playground.compiler.cuda_c.tree import Expression, Lvalue
from playground.compiler.cuda_c.types import LONG, VOID, CType, Field
from playground.compiler.diagnostics import CompileError, Span


@dataclass(eq=False)
class Braces(Expression):
    """A list in braces, which has no type until it initialises something."""

    items: list[Expression]


@dataclass(eq=False)
class Designated(Expression):
    """An item in braces that names its field, as in `{.x = 1}`."""

    name: str
    value: Expression


@dataclass(eq=False)
class Functions(Expression):
    """A function's name, before a call or a pointer's type has chosen among its overloads."""

    name: str
    candidates: Sequence[tree.Function | Template]
    explicit: Sequence[Argument] = ()  # template arguments
    object: Lvalue | None = None  # of a method


def describe(operand: Expression) -> str:
    if isinstance(operand, Braces | Functions):
        return "a list in braces" if isinstance(operand, Braces) else f"the function {operand.name}"
    return str(types.plain(operand.type))


def value(operand: Expression) -> Expression:
    """The operand as an rvalue. An array becomes a pointer. A struct is copied bitwise."""
    span, type = operand.span, operand.type
    match operand:
        case tree.Name(variable=tree.Variable(constant=tree.Constant() as known)):
            return replace(known, span=span)
        case tree.Dereference(type=types.Signature(), pointer=pointer):
            return pointer
        case tree.Dereference(pointer=tree.Conditional(then=tree.AddressOf(target=a)) as choice):
            if isinstance(choice.otherwise, tree.AddressOf) and a.type.size == type.size:
                arms = value(a), value(choice.otherwise.target)
                if arms[0].type == arms[1].type == types.decayed(type):
                    return tree.Conditional(span, arms[0].type, choice.condition, *arms)
        case Functions(candidates=[tree.Function(this=None) as only]):
            return tree.FunctionAddress(span, types.Pointer(only.signature), only)
        case Braces() | Functions():
            hint = "To call it, add its arguments in parentheses." * isinstance(operand, Functions)
            raise CompileError(f"{describe(operand)} cannot be used as a value here", span, hint)
    if not isinstance(operand, Lvalue):
        return operand
    if isinstance(type, types.Array):
        return address(element(operand, tree.Constant(span, LONG, 0), span))
    if not type.size:
        raise CompileError(f"{type} has no value to read", span, "Cast the pointer to its type.")
    return tree.Load(span, types.plain(type), operand)


def element(array: Lvalue, index: Expression, span: Span) -> Lvalue:
    assert isinstance(array.type, types.Array)
    return tree.Element(span, array.type.element, array, index)


def member(base: Lvalue, field: Field, span: Span) -> Lvalue:
    """For a reference, it is the pointer that the struct holds."""
    type = types.stored(field.type)
    return tree.Member(span, types.with_const(type) if base.type.const else type, base, field)


def dereference(pointer: Expression, span: Span) -> Lvalue:
    assert isinstance(pointer.type, types.Pointer)
    return tree.Dereference(span, pointer.type.to, pointer)


def name(variable: tree.Variable, span: Span) -> Lvalue:
    own = tree.Name(span, variable.type, variable)
    return dereference(value(own), span) if variable.is_reference else own


def address(target: Lvalue) -> Expression:
    if isinstance(target, tree.Dereference) and target.pointer.type == types.Pointer(target.type):
        return target.pointer
    if isinstance(target, tree.Name) and target.variable.constant:  # it may have no storage
        target = in_memory(value(target))
    return tree.AddressOf(target.span, types.Pointer(target.type), target)


def temporary(type: CType, span: Span, fill: Callable[[Lvalue], Expression | None]) -> Lvalue:
    variable = tree.Variable("temporary", type, span)
    steps = fill(tree.Name(span, type, variable)) or sequence([], span)
    return tree.Temporary(span, type, variable, steps)


def in_memory(operand: Expression) -> Lvalue:
    """An rvalue is put into a temporary."""
    span, type = operand.span, operand.type
    if isinstance(operand, Lvalue):
        return operand
    if isinstance(operand, tree.Assign | tree.Update) and not getattr(operand, "gives_old", False):
        steps = operand, address(operand.target)  # C++ makes an assignment an lvalue
        if isinstance(steps[1], tree.Load) or isinstance(operand.target, tree.Name):
            return dereference(tree.Sequence(span, steps[1].type, steps), span)
    for part in types.parts(type):
        ending = part.record.destructor if isinstance(part, types.Struct) else None
        if ending and not ending.is_library:
            message = f"an unnamed {part} is not supported here, since it has a destructor"
            raise CompileError(message, span, "Put it in a variable first.")
    if isinstance(operand, tree.Load) and isinstance(operand.source, tree.Temporary):
        return operand.source
    return temporary(type, span, lambda target: initial_store(target, operand))


def initial_store(target: Lvalue, given: Expression) -> Expression:
    return tree.Assign(target.span, types.plain(target.type), target, given, initialises=True)


def sequence(steps: Sequence[Expression | None], span: Span) -> Expression:
    kept = tuple(step for step in steps if step)
    return kept[0] if len(kept) == 1 else tree.Sequence(span, VOID, kept)


def once(target: Lvalue, use: Callable[[Lvalue], Expression | None]) -> Expression | None:
    """Lets `use` name the object several times, though it is found only once."""
    if isinstance(target, tree.Name):
        return use(target)
    pointer = address(target)
    holder = temporary(pointer.type, target.span, lambda own: initial_store(own, pointer))
    assert isinstance(holder, tree.Temporary)
    steps = use(dereference(value(name(holder.variable, target.span)), target.span))
    return steps and tree.Sequence(target.span, VOID, (holder, steps))


def converted(operand: Expression, type: CType) -> Expression:
    """An explicit conversion of a number or a pointer."""
    type = types.plain(type)
    if operand.type == type:
        return operand
    if isinstance(operand, tree.Constant):
        if isinstance(type, types.Pointer) and not operand.value:
            return replace(operand, type=type)
        if isinstance(type, types.Arithmetic) and not isinstance(operand.value, float):
            return tree.Constant(operand.span, type, type.ir.convert(operand.value))
    return tree.Convert(operand.span, type, operand)


def is_null(operand: Expression) -> bool:
    is_whole = isinstance(operand.type, types.Pointer) or operand.type in (types.INT, types.LONG)
    return isinstance(operand, tree.Constant) and is_whole and not operand.value
