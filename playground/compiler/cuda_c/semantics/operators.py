"""The operators: their operands' types, and the functions that overload them."""

from __future__ import annotations

from collections.abc import Sequence

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.scopes import Overloads, Scope
from playground.compiler.cuda_c.semantics import conversions, initialisation, operands, overloads
from playground.compiler.cuda_c.semantics.operands import Functions, converted, describe
from playground.compiler.cuda_c.tree import Expression, Lvalue
from playground.compiler.cuda_c.types import BOOL, LONG, VOID, Arithmetic, Pointer, Struct, plain
from playground.compiler.diagnostics import CompileError, Span

_ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide"}
_ON_INTEGERS = {"%": "modulo", "&": "and", "|": "or", "^": "xor"}
_SHIFTS = {"<<": "shift_left", ">>": "shift_right"}
_COMPARISONS = {
    **{"==": "equal", "!=": "not_equal", "<": "less", "<=": "less_equal"},
    **{">": "greater", ">=": "greater_equal"},
}
_INTEGER_DIVISIONS = {  # unsigned, and signed
    "divide": ("floor_divide", "truncate_divide"),
    "modulo": ("modulo", "truncate_modulo"),
}


def overloaded(
    scope: Scope, symbol: str, given: Sequence[Expression], span: Span
) -> Expression | None:
    """The call of an operator function, if one takes these operands."""
    if not any(isinstance(each.type, Struct) for each in given):
        return None
    name, first = f"operator{symbol}", given[0]
    namespace = next(each for each in scope.outwards() if each.is_namespace).look_up(name)
    free = [*(namespace.functions if isinstance(namespace, Overloads) else ())]
    named = Functions(span, VOID, name, free + overloads.by_arguments(name, given))
    viable = [each._replace(ranks=each.ranks[1:]) for each in overloads.matches(named, given)]
    this = None
    if isinstance(first.type, Struct) and (methods := first.type.record.scope.functions(name)):
        this = operands.in_memory(first)
        viable += overloads.matches(Functions(span, VOID, name, methods, object=this), given[1:])
    found = overloads.best_of(viable, named)
    return found and overloads.call_of(found, this, span)


def _refusal(symbol: str, given: Sequence[Expression], span: Span) -> CompileError:
    kinds = [types.decayed(each.type) for each in given]
    hint = ""
    if any(isinstance(kind, Pointer) for kind in kinds):
        hint = "A pointer or an array needs an index to give an element, as in x[i]."
    elif any(isinstance(kind, Struct) for kind in kinds):
        hint = f"Work on its fields, or define operator{symbol} for it."
    elif symbol in ("%", "^"):
        hint = "For floats, use fmodf(a, b)." if symbol == "%" else "For a power, use powf(a, b)."
    return CompileError(f"{symbol} cannot take {' and '.join(map(describe, given))}", span, hint)


def binary(
    scope: Scope, symbol: str, left: Expression, right: Expression, span: Span
) -> Expression:
    if found := overloaded(scope, symbol, [left, right], span):
        return found
    if symbol in ("&&", "||"):
        first, second = conversions.condition(left), conversions.condition(right)
        known = tree.Constant(span, BOOL, symbol == "||")
        arms = (second, known) if symbol == "&&" else (known, second)
        return tree.Conditional(span, BOOL, first, *arms)
    a, b = conversions.scalar(left), conversions.scalar(right)
    if isinstance(a.type, Arithmetic) and isinstance(b.type, Arithmetic):
        found = _on_numbers(symbol, a, b, a.type, b.type, span)
    else:
        found = _on_pointers(symbol, a, b, span)
    if found is None:
        raise _refusal(symbol, [left, right], span)
    return found


def _on_numbers(
    symbol: str, a: Expression, b: Expression, left: Arithmetic, right: Arithmetic, span: Span
) -> Expression | None:
    type = types.common(left, right)
    op = _ARITHMETIC.get(symbol) or _COMPARISONS.get(symbol)
    if op is None and type.ir.is_float:
        return None
    if symbol in _SHIFTS:
        pair = converted(a, types.promoted(left)), converted(b, types.promoted(right))
        return tree.Operation(span, pair[0].type, _SHIFTS[symbol], pair)
    op = op or _ON_INTEGERS[symbol]
    if op in _INTEGER_DIVISIONS and type.ir.is_integer:
        op = _INTEGER_DIVISIONS[op][type.ir.is_signed]
    result = BOOL if symbol in _COMPARISONS else type
    return tree.Operation(span, result, op, (converted(a, type), converted(b, type)))


def _on_pointers(symbol: str, a: Expression, b: Expression, span: Span) -> Expression | None:
    if symbol == "+" and isinstance(b.type, Pointer):
        a, b = b, a
    if symbol in "+-" and isinstance(a.type, Pointer) and types.is_integer(b.type):
        if not a.type.to.size:
            raise CompileError(f"a {a.type} cannot be moved", span, "Cast it to char* first.")
        count = converted(b, LONG)
        count = count if symbol == "+" else tree.Operation(b.span, LONG, "negative", (count,))
        return tree.Advance(span, a.type, a, count)
    if symbol == "-" or symbol in _COMPARISONS:
        if (type := _common_pointer(a, b)) is None or (symbol == "-" and not type.to.size):
            return None
        result, op = (LONG, "subtract") if symbol == "-" else (BOOL, _COMPARISONS[symbol])
        return tree.Relation(span, result, op, converted(a, type), converted(b, type))
    return None


def _common_pointer(a: Expression, b: Expression) -> Pointer | None:
    for own, other in ((b, a), (a, b)) if operands.is_null(a) else ((a, b), (b, a)):
        if isinstance(own.type, Pointer) and conversions.conversion(other, own.type, by_user=False):
            return own.type
    return None


def unary(scope: Scope, symbol: str, operand: Expression, span: Span) -> Expression:
    if symbol == "&":
        if isinstance(operand, Lvalue):
            return operands.address(operand)
        if isinstance(operand, Functions):
            return operand
        raise CompileError("this has no address", operand.span, "Put it in a variable first.")
    if found := overloaded(scope, symbol, [operand], span):
        return found
    if symbol == "!":
        return tree.Operation(span, BOOL, "invert", (conversions.condition(operand),))
    given = conversions.scalar(operand)
    if symbol == "*" and isinstance(given.type, Pointer):
        return operands.dereference(given, span)
    if symbol == "*":
        raise CompileError(f"{given.type} is no pointer, so * cannot follow it", span)
    if not isinstance(given.type, Arithmetic) or (symbol == "~" and given.type.ir.is_float):
        raise _refusal(symbol, [operand], span)
    given = converted(given, types.promoted(given.type))
    op = "invert" if symbol == "~" else "negative"
    return given if symbol == "+" else tree.Operation(span, given.type, op, (given,))


def subscript(scope: Scope, base: Expression, index: Expression, span: Span) -> Expression:
    if found := overloaded(scope, "[]", [base, index], span):
        return found
    if isinstance(types.decayed(index.type), Pointer):
        base, index = index, base
    if not isinstance(types.decayed(base.type), Pointer):
        base = conversions.scalar(base)
        if not isinstance(base.type, Pointer):
            hint = "A pointer has one index: for a matrix, write x[row * width + column]."
            raise CompileError(f"{base.type} cannot take an index", span, hint)
    count = converted(conversions.integer(index, "an index"), LONG)
    if isinstance(base, Lvalue) and isinstance(base.type, types.Array):
        return operands.element(base, count, span)
    return operands.dereference(binary(scope, "+", base, count, span), span)


def _changeable(target: Expression, span: Span) -> Lvalue:
    if isinstance(target, tree.Assign | tree.Update):
        target = operands.in_memory(target)
    if not isinstance(target, Lvalue):
        raise CompileError("this cannot be assigned to", target.span, "To compare, write ==.")
    if isinstance(target.type, types.Array):
        raise CompileError(
            "a whole array cannot be assigned to", span, "Assign its elements in a loop."
        )
    if target.type.const:
        hint = "If it is meant to change, take const out of the declaration."
        raise CompileError(f"{target.span.text} is const, and cannot be changed", target.span, hint)
    return target


def assignment(
    scope: Scope, symbol: str, target: Expression, given: Expression, span: Span
) -> Expression:
    if found := overloaded(scope, symbol, [target, given], span):
        return found
    place = _changeable(target, span)
    if symbol == "=":
        return initialisation.assign(place, given, span)
    if isinstance(place.type, Struct):
        raise _refusal(symbol, [target, given], span)
    operand = conversions.scalar(given)
    old, new = tree.Previous(target.span, place.type, 0), tree.Previous(given.span, operand.type, 1)
    value = converted(binary(scope, symbol[:-1], old, new, span), place.type)
    return tree.Update(span, place.type, place, operand, value)


def increment(
    scope: Scope, symbol: str, target: Expression, span: Span, *, is_postfix: bool
) -> Expression:
    one = tree.Constant(span, types.INT, 1)
    if found := overloaded(scope, symbol, [target, *[one] * is_postfix], span):
        return found
    update = assignment(scope, f"{symbol[0]}=", target, one, span)
    if isinstance(update, tree.Update):
        update.gives_old = is_postfix
    return update


def conditional(test: Expression, a: Expression, b: Expression, span: Span) -> Expression:
    test = conversions.condition(test)
    if isinstance(a, Lvalue) and isinstance(b, Lvalue) and a.type == b.type:
        is_known = any(isinstance(n, tree.Name) and n.variable.constant for n in (a, b))
        if not is_known and not isinstance(a.type, types.Array):
            arms = (tree.AddressOf(each.span, Pointer(each.type), each) for each in (a, b))
            return operands.dereference(tree.Conditional(span, Pointer(a.type), test, *arms), span)
    a, b = (
        n if isinstance(n.type, Struct) else operands.value(overloads.settled(n)) for n in (a, b)
    )
    type: types.CType | None = plain(a.type)
    if isinstance(a.type, Arithmetic) and isinstance(b.type, Arithmetic):
        type = a.type if a.type == b.type else types.common(a.type, b.type)
    elif VOID in (a.type, b.type):
        return tree.Conditional(span, VOID, test, converted(a, VOID), converted(b, VOID))
    elif isinstance(a.type, Struct) or isinstance(b.type, Struct):
        type = plain(a.type if conversions.conversion(b, a.type) else b.type)
    else:
        type = _common_pointer(a, b)
    if type is None:
        raise CompileError(
            f"the two arms of ?: are {a.type} and {b.type}", span, "Cast one of them."
        )
    return tree.Conditional(
        span, type, test, conversions.convert(a, type), conversions.convert(b, type)
    )


def comma(first: Expression, last: Expression, span: Span) -> Expression:
    if isinstance(last, Lvalue) and isinstance(last.type, Struct):
        pointer = operands.address(last)
        return operands.dereference(tree.Sequence(span, pointer.type, (first, pointer)), span)
    given = operands.value(last)
    return tree.Sequence(span, given.type, (first, given))
