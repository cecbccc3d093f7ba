"""Statements."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import declarations, declarators, expressions
from playground.compiler.cuda_c.parsing.cursor import MAX_NESTING, Cursor
from playground.compiler.cuda_c.parsing.refusals import refusal
from playground.compiler.cuda_c.semantics import conversions, initialisation, operands, operators
from playground.compiler.cuda_c.semantics.templates import deduced_type, has_placeholder
from playground.compiler.cuda_c.tree import Statement
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Number

_DECLARATIONS = ("using", "namespace", "static_assert", "template")
_REFUSED = ("try", "asm", "__asm__", "__asm")


def block(p: Cursor, *, is_new_scope: bool = True) -> tree.Block:
    span = p.token.span
    with p.inside(None if is_new_scope else p.scope), p.brackets("{"):
        return _until(p, ("}",), span)


def _until(p: Cursor, ends: tuple[str, ...], span: Span) -> tree.Block:
    found: list[Statement] = []
    while p.text not in ends:
        if p.at_name and p.peek() == ":":
            found = _with_label(found, p.advance().text)
            p.advance()
        else:
            found += _statements(p)
    return with_cleanups(found, span)


def _with_label(before: list[Statement], label: str) -> list[Statement]:
    def jumps(root: Statement) -> list[tree.Goto]:
        return [n for n in tree.walk(root) if isinstance(n, tree.Goto) and n.label == label]

    first = next((n for n, each in enumerate(before) if jumps(each)), len(before))
    if not (passed := before[first:]):
        return before
    declared = [each for each in passed if isinstance(each, tree.Declare)]
    for each in (each for each in declared if each.initialiser or each.length):
        message = f"goto {label} jumps past the initialisation of {each.variable.name}"
        raise CompileError(message, each.span, "Declare it before the goto.")
    body = tree.Block(passed[0].span, [each for each in passed if each not in declared])
    for jump in jumps(body):
        jump.is_resolved = True
    return [*before[:first], *declared, tree.Labelled(body.span, body, label)]


def _goto(p: Cursor, start: int) -> Statement:
    label, span = p.name().text, p.since(start)
    p.expect(";")
    return tree.Goto(span, label)


def with_cleanups(statements: list[Statement], span: Span) -> tree.Block:
    """What follows a variable with a destructor becomes the body of a `Cleanup`."""
    for position, each in reversed([*enumerate(statements, 1)]):
        if isinstance(each, tree.Declare) and each.variable.space == "automatic":
            own = tree.Name(each.span, types.plain(each.variable.type), each.variable)
            if ending := initialisation.destroy(own):
                rest = tree.Block(span, statements[position:])
                statements[position:] = [tree.Cleanup(each.span, rest, each.variable, ending)]
    return tree.Block(span, statements)


def _at_declaration(p: Cursor) -> bool:
    if p.text in _DECLARATIONS or declarators.at_type(p):
        return p.text in _DECLARATIONS or not declarators.at_construction(p)
    is_unknown = p.at_name and p.scope.look_up(p.text) is None
    return is_unknown and p.tokens[p.position + 1].kind == "name"  # two names are no expression


def _statements(p: Cursor) -> list[Statement]:
    start, word = p.position, p.text
    if word in _REFUSED:
        raise refusal(word, p.token.span) or p.unexpected("a statement")
    if word == "{":
        return [block(p)]
    if word == "[" == p.peek():
        p.skip_group()
        return []
    if word in _KEYWORDS:
        p.advance()
        return [_KEYWORDS[word](p, start)]
    if word == "else":
        hint = "If the if has several statements, put braces around them. Look for a stray ; too."
        raise CompileError("this else belongs to no if", p.token.span, hint)
    if word == ";" or _at_declaration(p):
        return [*declarations.declaration(p)]
    made = expressions.discarded(p)
    p.expect(";")
    return [tree.Evaluate(made.span, made)]


def _body(p: Cursor, *jumps: str) -> Statement:
    if len([*p.scope.outwards()]) > 4 * MAX_NESTING:
        raise CompileError("statements are nested too deeply here", p.token.span)
    outer, p.jumps = p.jumps, (*p.jumps, *jumps)
    with p.inside():
        span = p.token.span
        found = with_cleanups(_statements(p), span)
    p.jumps = outer
    return found


@contextmanager
def _heading(p: Cursor) -> Iterator[tuple[list[Statement], tree.Expression]]:
    """The parentheses of an `if` or a `switch`: what they declare, and the value."""
    with p.inside():
        before: list[Statement] = []
        with p.brackets("("):
            ahead = p.fork()
            ahead.skip_until(";")
            if ahead.text == ";":
                before += _statements(p)
            if _at_declaration(p):
                given = declarators.specifiers(p)
                found = declarators.declarator(p, given.type)
                before += filter(None, [declarations.variable(p, given, found)])
                value = expressions.named_value(p, found.name, found.span)
            else:
                value = expressions.expression(p)
        yield before, value


def _after(before: list[Statement], made: Statement) -> Statement:
    return with_cleanups([*before, made], made.span) if before else made


def _if(p: Cursor, start: int) -> Statement:
    is_constexpr = p.accept("constexpr")
    with _heading(p) as (before, value):
        span, condition = p.since(start), conversions.condition(value)
        if not is_constexpr:
            then = _body(p)
            return _after(
                before, tree.If(span, condition, then, _body(p) if p.accept("else") else None)
            )
        holds = conversions.constant(condition, "the condition of an if constexpr").value
        arms = [(_body if holds else _skip)(p)]
        arms += [(_skip if holds else _body)(p)] if p.accept("else") else []
        return _after(before, tree.Block(span, arms))


def _skip(p: Cursor) -> Statement:
    """Passes a statement without looking at what it means."""
    word, nothing = p.text, tree.Block(p.token.span, [])
    if word in ("if", "for", "while", "switch"):
        p.advance()
        p.accept("constexpr")
        p.skip_group()
        _skip(p)
        return _skip(p) if word == "if" and p.accept("else") else nothing
    if word != "{":
        p.skip_until(";")
    p.skip_group()
    return nothing


def _while(p: Cursor, start: int) -> Statement:
    with p.brackets("("):
        condition = conversions.condition(expressions.expression(p))
    return tree.Loop(p.since(start), None, condition, None, _body(p, "break", "continue"))


def _do(p: Cursor, start: int) -> Statement:
    span, body = p.since(start), _body(p, "break", "continue")
    p.expect("while")
    with p.brackets("("):
        condition = conversions.condition(expressions.expression(p))
    p.expect(";")
    return tree.Loop(span, None, condition, None, body, tests_first=False)


def _for(p: Cursor, start: int) -> Statement:
    with p.inside():
        ahead = p.fork()
        ahead.expect("(")
        ahead.skip_until(";")
        if ahead.text != ";":
            return _range_for(p, start)
        with p.brackets("("):
            first = _statements(p)
            condition: tree.Expression = tree.Constant(p.token.span, types.BOOL, True)
            if p.text != ";":
                condition = conversions.condition(expressions.expression(p))
            p.expect(";")
            step = None if p.text == ")" else expressions.discarded(p)
        span = p.since(start)
        loop = tree.Loop(
            span, tree.Block(span, first), condition, step, _body(p, "break", "continue")
        )
    if with_cleanups([*first], span).statements == first:
        return loop
    return with_cleanups([*first, replace(loop, start=None)], span)


def _range_for(p: Cursor, start: int) -> Statement:
    """As `for (auto at = begin; at != end; ++at) { item = *at; ... }`."""
    with p.brackets("("):
        given = declarators.specifiers(p)
        found = declarators.declarator(p, given.type)
        if not p.accept(":"):
            raise p.unexpected(";")
        whole = expressions.initialiser(p)
    span, scope = p.since(start), p.scope
    if isinstance(whole, operands.Braces) and whole.items:
        element = types.decayed(whole.items[0].type)
        whole = initialisation.construct(types.Array(element, len(whole.items)), whole, span)
    before: list[Statement] = []

    def declared(name: str, type: types.CType, value: tree.Expression) -> tree.Lvalue:
        variable = tree.Variable(name, deduced_type(type, value), span, owner=p.function)
        own = tree.Name(span, variable.type, variable)
        before.append(
            tree.Declare(span, variable, initialisation.initialise(own, value, variable.declared))
        )
        return operands.name(variable, span)

    held = declared(
        "range",
        types.Reference(types.AUTO) if isinstance(whole, tree.Lvalue) else types.AUTO,
        whole,
    )
    if isinstance(held.type, types.Array):
        end: tree.Expression = tree.Constant(span, types.INT, types.dimensions(held.type)[0][0])
        at = declared("at", types.AUTO, tree.Constant(span, types.INT, 0))
        item, symbol = operators.subscript(scope, held, at, span), "<"
    else:
        end = declared("end", types.AUTO, expressions.method_call(p, held, "end", span))
        at = declared("at", types.AUTO, expressions.method_call(p, held, "begin", span))
        item, symbol = operators.unary(scope, "*", at, span), "!="
    condition = conversions.condition(operators.binary(scope, symbol, at, end, span))
    step, first = operators.increment(scope, "++", at, span, is_postfix=False), before.pop()
    own = [*filter(None, [declarations.variable(p, given, found, item)])]
    body = with_cleanups([*own, _body(p, "break", "continue")], span)
    return _after(before, tree.Loop(span, first, condition, step, body))


def _switch(p: Cursor, start: int) -> Statement:
    with _heading(p) as (before, given):
        span, value = p.since(start), conversions.integer(given, "what a switch tests")
        assert isinstance(value.type, types.Arithmetic)
        type, sections, seen = types.promoted(value.type), [], list[Number | None]()
        outer, p.jumps = p.jumps, (*p.jumps, "break")
        with p.brackets("{"):
            while p.text != "}":
                first, count = p.position, len(seen)
                while p.text in ("case", "default"):
                    seen.append(_label(p, type, seen))
                if len(seen) == count:
                    raise p.unexpected("case")
                place = p.since(first)
                sections.append(
                    tree.Section(place, seen[count:], _until(p, ("case", "default", "}"), place))
                )
        p.jumps = outer
        return _after(before, tree.Switch(span, operands.converted(value, type), sections))


def _label(p: Cursor, type: types.Arithmetic, seen: list[Number | None]) -> Number | None:
    start, label = p.position, None
    if p.advance().text == "case":
        given = conversions.integer(expressions.conditional(p), "a case")
        label = type.ir.convert(conversions.constant(given, "a case").value)
    if label in seen:
        raise CompileError("the switch has this label twice", p.since(start))
    p.expect(":")
    return label


def _jump(p: Cursor, start: int) -> Statement:
    word, span = p.tokens[start].text, p.since(start)
    if word not in p.jumps:
        raise CompileError(f"this {word} is in no loop", span, "To end the thread, write return.")
    p.expect(";")
    return tree.Break(span) if word == "break" else tree.Continue(span)


def _return(p: Cursor, start: int) -> Statement:
    function, given = p.function, None
    assert function is not None
    if p.text != ";":
        given = expressions.initialiser(p) if p.text == "{" else expressions.expression(p)
    span = p.since(start)
    p.expect(";")
    if has_placeholder(result := function.signature.result):
        result = deduced_type(result, given) if given else types.VOID
        function.signature = replace(function.signature, result=result)
    if given is None or given.type == result == types.VOID:
        if result != types.VOID:
            raise CompileError(f"{function.title} must return a value of the type {result}", span)
        return tree.Return(span, given)
    if result == types.VOID:
        hint = "Store its result through a pointer parameter." * function.is_kernel
        raise CompileError(f"{function.title} is void, and cannot return a value", span, hint)
    own = given.variable if isinstance(given, tree.Name) and given.type == result else None
    if own and own.space == "automatic":
        return tree.Return(span, operands.value(given), own)
    return tree.Return(span, conversions.convert(given, result, "the result"))


def _stray_label(p: Cursor, start: int) -> Statement:
    raise CompileError("a case must stand directly in the braces of a switch", p.since(start))


_KEYWORDS: dict[str, Callable[[Cursor, int], Statement]] = {
    **{"if": _if, "while": _while, "do": _do, "for": _for, "switch": _switch},
    **{"break": _jump, "continue": _jump, "return": _return, "goto": _goto},
    **{"case": _stray_label, "default": _stray_label},
}
