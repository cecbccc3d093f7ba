"""Expressions."""

from __future__ import annotations

from dataclasses import replace

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import (
    declarators,
    host_expressions,
    lambdas,
    literals,
    names,
)
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.parsing.refusals import refusal
from playground.compiler.cuda_c.scopes import Overloads, declaration_of
from playground.compiler.cuda_c.semantics import (
    conversions,
    initialisation,
    operands,
    operators,
    overloads,
)
from playground.compiler.cuda_c.semantics.operands import Braces, Designated, Functions
from playground.compiler.cuda_c.tree import Expression, Lvalue
from playground.compiler.cuda_c.types import VOID, Struct
from playground.compiler.diagnostics import CompileError, Span, suggestion

_LEVELS = "||", "&&", "|", "^", "&", "== !=", "< > <= >=", "<< >>", "+ -", "* / %"
_PRECEDENCE = {symbol: n for n, level in enumerate(_LEVELS) for symbol in level.split()}
_ASSIGNMENTS = {"=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>="}
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
_CONSTANTS = {
    "true": (types.BOOL, True),
    "false": (types.BOOL, False),
    "nullptr": (types.Pointer(VOID), 0),
}


def expression(p: Cursor) -> Expression:
    start, found = p.position, assignment(p)
    while p.accept(","):
        found = operators.comma(found, assignment(p), p.since(start))
    return found


def discarded(p: Cursor) -> Expression:
    """An expression whose value is not used."""
    start, steps = p.position, [assignment(p)]
    while p.accept(","):
        steps.append(assignment(p))
    for step in steps:
        if isinstance(step, Functions):
            hint = f"To call it, write {step.name}(...)."
            raise CompileError(f"this names {step.name}, but does not call it", step.span, hint)
    return operands.sequence(steps, p.since(start))


def initialiser(p: Cursor) -> Expression:
    if p.text != "{":
        return assignment(p)
    start, items = p.position, []
    with p.brackets("{"):
        while p.text != "}":
            items.append(_designated(p) if p.text == "." else initialiser(p))
            if not p.accept(","):
                break
    return Braces(p.since(start), VOID, items)


def _designated(p: Cursor) -> Expression:
    start = p.position
    p.expect(".")
    name = p.name().text
    p.accept("=")
    value = initialiser(p)
    return Designated(p.since(start), VOID, name, value)


def arguments(p: Cursor) -> list[Expression]:
    found: list[Expression] = []
    with p.brackets("("):
        while p.text != ")" and (not found or p.accept(",")):
            found.append(initialiser(p))
    return found


def assignment(p: Cursor) -> Expression:
    if p.text == "throw":
        return host_expressions.throw(p)
    start, target = p.position, conditional(p)
    if p.text not in _ASSIGNMENTS:
        return target
    symbol, given = p.advance().text, initialiser(p)
    return operators.assignment(p.scope, symbol, target, given, p.since(start))


def conditional(p: Cursor) -> Expression:
    start, test = p.position, _binary(p, 0)
    if not p.accept("?"):
        return test
    then = expression(p)
    p.expect(":")
    return operators.conditional(test, then, assignment(p), p.since(start))


def _binary(p: Cursor, lowest: int) -> Expression:
    start, left = p.position, unary(p)
    while True:
        is_shift = p.token.kind == "glued"
        symbol = ">>" if is_shift else p.text
        if _PRECEDENCE.get(symbol, -1) < lowest or (p.in_angles and p.text == ">"):
            return left
        p.position += 1 + is_shift
        right = _binary(p, _PRECEDENCE[symbol] + 1)
        left = operators.binary(p.scope, symbol, left, right, p.since(start))


def _at_type_in_parentheses(p: Cursor) -> bool:
    ahead = p.fork()
    return (
        ahead.accept("(") and declarators.at_type(ahead) and not declarators.at_construction(ahead)
    )


def unary(p: Cursor) -> Expression:
    start, symbol = p.position, p.text
    if p.accept("++", "--"):
        return operators.increment(p.scope, symbol, unary(p), p.since(start), is_postfix=False)
    if p.accept("+", "-", "!", "~", "*", "&"):
        return operators.unary(p.scope, symbol, unary(p), p.since(start))
    if p.accept("sizeof", "alignof"):
        if _at_type_in_parentheses(p):
            with p.brackets("("):
                type = types.referred(declarators.type_name(p))
        else:
            type = unary(p).type
        if not type.size:
            raise CompileError(f"the size of {type} is not known at compile time", p.since(start))
        return tree.Constant(
            p.since(start), types.SIZE, type.size if symbol == "sizeof" else type.alignment
        )
    if symbol in ("new", "delete"):
        return (host_expressions.new if symbol == "new" else host_expressions.delete)(p)
    if symbol == "(" and _at_type_in_parentheses(p):
        with p.brackets("("):
            type = declarators.type_name(p)
        if p.text == "{":
            return _postfix(p, _construction(p, type, start), start)
        return conversions.cast(unary(p), type, p.since(start))
    return _postfix(p, _primary(p), start)


def _postfix(p: Cursor, found: Expression, start: int) -> Expression:
    while True:
        symbol = p.text
        if symbol == "[":
            with p.brackets("["):
                index = _index(p)
            found = operators.subscript(p.scope, found, index, p.since(start))
        elif symbol == "(":
            found = _call(p, found, arguments(p), p.since(start))
        elif p.accept(".", "->"):
            found = _member(p, _object(p, found, symbol, p.since(start)), start)
        elif p.accept("++", "--"):
            found = operators.increment(p.scope, symbol, found, p.since(start), is_postfix=True)
        elif symbol == "<<<":
            found = host_expressions.launch(p, found, start)
        else:
            return found


def _index(p: Cursor) -> Expression:
    """In `x[i, j]` C drops the i. That is refused unless the i does something."""
    found = expression(p)
    first = found.steps[0] if isinstance(found, tree.Sequence) and found.steps else None
    if first and not any(
        isinstance(n, tree.Assign | tree.Update | tree.Call) for n in tree.walk(first)
    ):
        hint = "Write x[i][j] for an array of two axes, or x[i * width + j] for a pointer."
        raise CompileError("C takes one index in each pair of brackets", found.span, hint)
    return found


def _call(p: Cursor, callee: Expression, given: list[Expression], span: Span) -> Expression:
    if isinstance(callee.type, Struct):
        callee = _methods(operands.in_memory(callee), "operator()", span)
    if not isinstance(callee, Functions):
        return overloads.indirect_call(operands.value(callee), given, span)
    if callee.object is None and callee.span.text.startswith(callee.name):
        callee = replace(
            callee, candidates=[*callee.candidates, *overloads.by_arguments(callee.name, given)]
        )
    if not callee.candidates:
        raise names.unknown(p, names.Named(callee.name, None, [], None, callee.span))
    return overloads.call(callee, given, span)


def _object(p: Cursor, found: Expression, symbol: str, span: Span) -> Lvalue:
    if symbol == "->":
        found = operators.overloaded(p.scope, "->", [found], span) or found
    is_pointer = isinstance(types.decayed(found.type), types.Pointer)
    if is_pointer != (symbol == "->"):
        hint = "Write -> in its place, or add an index." if is_pointer else "Write . in its place."
        if is_pointer and p.text in ("size", "shape", "length"):
            hint = "A pointer does not know its length. Pass that as a parameter, such as int n."
        raise CompileError(f"{symbol} cannot follow {operands.describe(found)}", span, hint)
    return (
        operands.dereference(operands.value(found), found.span)
        if is_pointer
        else operands.in_memory(found)
    )


def _member(p: Cursor, base: Lvalue, start: int) -> Expression:
    if p.accept("~"):
        names.qualified(p)
        arguments(p)
        return operands.sequence([initialisation.destroy(base) or base], p.since(start))
    p.accept("template")
    name = declarators.operator_name(p) if p.text == "operator" else p.name().text
    scope = names.scope_of(base.type) if isinstance(base.type, Struct) else None
    if scope is None or (entity := scope.member(name)) is None:
        known = [each for each in scope.names if each.isidentifier()] if scope else []
        raise CompileError(
            f"{types.plain(base.type)} has no member {name}",
            p.since(start),
            suggestion(name, known),
        )
    entity, explicit = names.with_arguments(p, entity, start)
    return _entity_value(p, names.Named(name, entity, explicit, scope, p.since(start)), base)


def _methods(base: Lvalue, name: str, span: Span) -> Functions:
    found = base.type.record.scope.functions(name) if isinstance(base.type, Struct) else []
    if not found:
        raise CompileError(f"{types.plain(base.type)} has no {name}", span)
    return Functions(span, VOID, name, found, object=base)


def method_call(p: Cursor, base: Lvalue, name: str, span: Span) -> Expression:
    return overloads.call(_methods(base, name, span), [], span)


def _construction(p: Cursor, type: types.CType, start: int) -> Expression:
    if p.text == "{":
        braces = initialiser(p)
        type = initialisation.with_length(type, braces, p.since(start))
        return initialisation.construct(type, braces, p.since(start))
    if p.text != "(":
        raise CompileError(f"{type} is a type, and a value is needed here", p.since(start))
    if len(given := arguments(p)) == 1:
        return conversions.cast(given[0], type, p.since(start))
    return initialisation.construct(type, given, p.since(start))


def _primary(p: Cursor) -> Expression:
    start, word = p.position, p.text
    if p.token.kind in ("number", "char", "string"):
        return literals.literal(p)
    if word == "(":
        with p.brackets("("):
            return expression(p)
    if word == "[":
        return lambdas.lambda_expression(p)
    if p.accept(*_CONSTANTS):
        return tree.Constant(p.since(start), *_CONSTANTS[word])
    if p.accept("this"):
        return operands.value(named_value(p, "this", p.since(start)))
    if p.accept("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"):
        return literals.text(p.function.name.encode() if p.function else b"", p, start)
    if p.accept(*_CASTS):
        with p.brackets("<"):
            type = declarators.type_name(p)
        with p.brackets("("):
            given = expression(p)
        return conversions.cast(given, type, p.since(start))
    if not (p.at_name or word in ("::", "operator")) or word in ("__half", "__nv_bfloat16"):
        if not declarators.at_type(p):
            raise p.unexpected("a value")
        return _construction(p, declarators.specifiers(p).type, start)
    named = names.qualified(p)
    if type_ := names.as_type(named):
        return _construction(p, type_, start)
    if named.entity is None and named.within is None and p.text == "(":  # its arguments may know it
        if refused := refusal(named.text, named.span):
            raise refused
        return Functions(named.span, VOID, named.text, [])
    return _entity_value(p, named, None)


def named_value(p: Cursor, name: str, span: Span) -> Expression:
    return _entity_value(p, names.Named(name, p.scope.look_up(name), [], None, span), None)


def _entity_value(p: Cursor, named: names.Named, base: Lvalue | None) -> Expression:
    entity, span = named.entity, named.span

    def own() -> Lvalue:
        if base is None and p.scope.look_up("this") is None:
            raise CompileError(f"{named.text} is a member, and needs an object", span)
        return base or operands.dereference(operands.value(named_value(p, "this", span)), span)

    match entity:
        case tree.Variable():
            return variable_value(p, entity, span)
        case tree.Expression():
            return replace(entity, span=span)
        case types.Field():
            return field_value(own(), entity, span)
        case Overloads(functions):
            has_this = base or p.scope.look_up("this") is not None
            is_method = has_this and any(declaration_of(each).this for each in functions)
            return Functions(
                span, VOID, named.text, functions, named.explicit, own() if is_method else base
            )
        case None:
            raise names.unknown(p, named)
    raise CompileError(f"{named.text} is not a value", span)


def variable_value(p: Cursor, variable: tree.Variable, span: Span) -> Lvalue:
    is_outer = variable.space == "automatic" and variable.owner not in (None, p.function)
    if is_outer and p.closure and not variable.constant:
        return p.closure.capture(variable, span)
    if is_outer and not variable.constant:
        raise CompileError(f"{variable.name} belongs to another function", span)
    return operands.name(variable, span)


def field_value(base: Lvalue, field: types.Field, span: Span) -> Lvalue:
    found = operands.member(base, field, span)
    is_reference = isinstance(field.type, types.Reference)
    return operands.dereference(operands.value(found), span) if is_reference else found
