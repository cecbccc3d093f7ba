"""Implicit conversions with their ranks, and casts."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import NamedTuple

from playground.compiler.cuda_c import constants, tree, types
from playground.compiler.cuda_c.scopes import CONSTRUCTOR, CONVERSION
from playground.compiler.cuda_c.semantics import initialisation, operands, overloads
from playground.compiler.cuda_c.semantics.operands import Braces, Functions, describe, value
from playground.compiler.cuda_c.tree import Expression, Lvalue
from playground.compiler.cuda_c.types import BOOL, Arithmetic, CType, Pointer, Struct, plain
from playground.compiler.diagnostics import CompileError, Span


class Rank(enum.IntEnum):
    EXACT = 0
    ADDS_CONST = 1
    PROMOTION = 2
    CONVERSION = 3
    USER_DEFINED = 4
    ELLIPSIS = 5


class Conversion(NamedTuple):
    rank: Rank
    apply: Callable[[], Expression]  # for a reference, it gives a pointer


def convert(operand: Expression, type: CType, role: str = "") -> Expression:
    if found := conversion(operand, type):
        return found.apply()
    if isinstance(operand, Braces) and not isinstance(type, types.Reference):
        return initialisation.construct(type, operand, operand.span)  # which says what is wrong
    wanted, given = types.referred(type), types.decayed(operand.type)
    hint = ""
    if isinstance(type, types.Reference) and plain(wanted) == plain(operand.type):
        hint = "A reference that is not const needs a variable or an element that may change."
    elif isinstance(given, Pointer) and plain(given.to) == plain(wanted):
        hint = "For the element that it points to, add an index, or write * before it."
    elif isinstance(wanted, Pointer) and isinstance(given, Arithmetic):
        is_named = isinstance(operand, Lvalue) and plain(wanted.to) == given
        hint = (
            "For its address, write & before it." * is_named
            or "A pointer needs an index, as in x[i]."
        )
    elif isinstance(wanted, Pointer) and isinstance(given, Pointer):
        drops_const = plain(given.to) == plain(wanted.to)
        hint = (
            f"Declare the new pointer as {given} too." if drops_const else f"Cast it: ({wanted})."
        )
    said = str(given) if isinstance(given, Pointer) else describe(operand)
    raise CompileError(f"{role or 'this'} must be {type}, but is {said}", operand.span, hint)


def conversion(operand: Expression, type: CType, *, by_user: bool = True) -> Conversion | None:
    """`by_user` allows a constructor or a conversion operator."""
    if isinstance(type, types.Reference):
        return _binding(operand, type, by_user)
    type = plain(type)
    if isinstance(operand, Braces):
        return _from_braces(operand, type)
    if isinstance(operand, Functions):
        chosen = overloads.for_pointer(operand, type)
        return Conversion(Rank.EXACT, lambda: chosen) if chosen else None
    if isinstance(type, Struct) and plain(operand.type) == type:
        return Conversion(Rank.EXACT, lambda: initialisation.copy_of(operand))
    if isinstance(type, Struct) or isinstance(operand.type, Struct):
        return _by_user(operand, type, explicit=False) if by_user else None
    if isinstance(operand, tree.Text) and type == Pointer(types.CHAR):  # as in C; nvcc only warns
        return Conversion(Rank.CONVERSION, lambda: operands.converted(value(operand), type))
    if operand.type == types.VOID or (rank := _rank(given := value(operand), type)) is None:
        return None
    return Conversion(rank, lambda: operands.converted(given, type))


def _rank(given: Expression, type: CType) -> Rank | None:
    source = given.type
    if source == type:
        return Rank.EXACT
    match source, type:
        case Arithmetic(enumeration=own), Arithmetic(enumeration=None):
            if own and own.is_scoped:
                return None
            assert isinstance(source, Arithmetic)
            is_wider = types.promoted(source) == type or (source, type) == (
                types.FLOAT,
                types.DOUBLE,
            )
            return Rank.PROMOTION if is_wider else Rank.CONVERSION
        case _, Pointer() if operands.is_null(given):
            return Rank.CONVERSION
        case Pointer(to=had), Pointer(to=wanted) if types.is_const(wanted) >= types.is_const(had):
            if _without_consts(had) == _without_consts(wanted):
                return Rank.ADDS_CONST
            return Rank.CONVERSION if plain(wanted) == types.VOID else None
    return Rank.CONVERSION if isinstance(source, Pointer) and type == BOOL else None


def _without_consts(type: CType) -> CType:
    return Pointer(_without_consts(type.to)) if isinstance(type, Pointer) else plain(type)


def _binding(operand: Expression, type: types.Reference, by_user: bool) -> Conversion | None:
    is_const, is_same = types.is_const(type.to), plain(operand.type) == plain(type.to)
    is_named = isinstance(operand, Lvalue | tree.Assign | tree.Update)

    def pointer_to(thing: Expression) -> Expression:
        return operands.converted(operands.address(operands.in_memory(thing)), Pointer(type.to))

    if is_same and is_named and not (type.takes_temporaries and isinstance(operand, tree.Name)):
        if types.is_const(operand.type) > is_const:
            return None
        is_exact = types.is_const(operand.type) == is_const and not type.takes_temporaries
        rank = (
            Rank.EXACT
            if is_exact
            else Rank.PROMOTION
            if type.takes_temporaries
            else Rank.ADDS_CONST
        )
        return Conversion(rank, lambda: pointer_to(operand))
    if not (is_const or type.takes_temporaries) or (is_same and is_named):
        return None
    if (found := conversion(operand, type.to, by_user=by_user)) is None:
        return None
    rank = max(found.rank, Rank.EXACT if type.takes_temporaries else Rank.ADDS_CONST)
    return Conversion(rank, lambda: pointer_to(found.apply()))


def _from_braces(braces: Braces, type: CType) -> Conversion | None:
    try:
        made = initialisation.construct(type, braces, braces.span)
    except CompileError:
        return None
    is_list = initialisation.list_element(type) is not None
    return Conversion(Rank.EXACT if is_list else Rank.USER_DEFINED, lambda: made)


def _by_user(operand: Expression, type: CType, *, explicit: bool) -> Conversion | None:
    span = operand.span
    if isinstance(type, Struct):
        constructors = overloads.implicit(type.record.scope.functions(CONSTRUCTOR))
        named = Functions(span, types.VOID, str(type), constructors)
        if overloads.best(named, [operand], by_user=False):
            return Conversion(
                Rank.USER_DEFINED, lambda: initialisation.construct(type, [operand], span)
            )
    if not isinstance(operand.type, Struct):
        return None
    this, found = operands.in_memory(operand), list[Conversion]()
    operators = operand.type.record.scope.functions(CONVERSION)
    for each in operators if explicit else overloads.implicit(operators):
        named = Functions(span, types.VOID, CONVERSION, [each], object=this)
        if overloads.best(named, []):
            result = overloads.call(named, [], span)
            found += filter(None, [conversion(result, type, by_user=False)])
    nearest = min(found, key=lambda each: each.rank, default=None)
    return nearest and Conversion(Rank.USER_DEFINED, nearest.apply)


def condition(operand: Expression) -> Expression:
    by_operator = isinstance(operand.type, Struct) and _by_user(operand, BOOL, explicit=True)
    return by_operator.apply() if by_operator else convert(operand, BOOL, "a condition")


def scalar(operand: Expression) -> Expression:
    """The operand's value, by way of its conversion operator if it is a struct with one."""
    if isinstance(operand.type, Struct):
        for each in overloads.implicit(operand.type.record.scope.functions(CONVERSION)):
            if isinstance(each, tree.Function):
                return convert(operand, types.referred(each.signature.result))
    return value(operand)


def integer(operand: Expression, role: str) -> Expression:
    given = scalar(operand)
    if not types.is_integer(given.type):
        hint = "Convert it with (int)." if isinstance(given.type, Arithmetic) else ""
        raise CompileError(f"{role} must be an integer, but is {given.type}", operand.span, hint)
    return given


def constant(operand: Expression, role: str) -> tree.Constant:
    try:
        return constants.evaluate(scalar(operand))
    except constants.NotConstant as problem:
        part = problem.args[0] or operand
        what = part.variable.name if isinstance(part, tree.Name) else "this"
        hint = f"But {what} is known only at run time. Use a #define, a constexpr or a template."
        raise CompileError(f"{role} must be known at compile time", operand.span, hint) from None


def cast(operand: Expression, type: CType, span: Span) -> Expression:
    """All of C++'s casts are this one, which is C's."""
    if isinstance(type, types.Reference):
        pointer = operands.address(operands.in_memory(operand))
        return operands.dereference(operands.converted(pointer, Pointer(type.to)), span)
    if plain(type) == types.VOID:
        is_name = isinstance(operand, Functions)
        return operands.sequence([], span) if is_name else tree.Convert(span, types.VOID, operand)
    if isinstance(type, Struct):
        return initialisation.construct(
            type, operand if isinstance(operand, Braces) else [operand], span
        )
    found = conversion(operand, type)
    if found is None and isinstance(operand.type, Struct):
        found = _by_user(operand, plain(type), explicit=True)
    result = found.apply() if found else value(operand)
    kinds = [
        Pointer if isinstance(t, Pointer) else types.is_integer(t) for t in (result.type, type)
    ]
    are_scalars = all(isinstance(each, Arithmetic | Pointer) for each in (result.type, type))
    if not are_scalars or {*kinds} == {Pointer, False}:
        raise CompileError(f"{describe(operand)} cannot be cast to {type}", span)
    return operands.converted(result, type)
