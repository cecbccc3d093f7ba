"""Functions: their declarations, and their bodies once those are needed."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.parsing import expressions, statements
from playground.compiler.cuda_c.parsing.cursor import Cursor
from playground.compiler.cuda_c.scopes import (
    CONSTRUCTOR,
    DESTRUCTOR,
    Scope,
    is_library,
    same_parameters,
)
from playground.compiler.cuda_c.semantics import initialisation, operands
from playground.compiler.cuda_c.semantics.templates import has_placeholder
from playground.compiler.diagnostics import CompileError

if TYPE_CHECKING:
    from playground.compiler.cuda_c.parsing.declarators import Declarator, Specifiers


def home_of(p: Cursor, given: Specifiers, found: Declarator) -> Scope:
    """The scope that gets the function's name, which is not that of a template's parameters."""
    if isinstance(found.within, Scope):
        return found.within
    is_member = "friend" not in given.words
    return next(s for s in p.scope.outwards() if s.is_namespace or (s.record and is_member))


def function(p: Cursor, given: Specifiers, found: Declarator) -> tree.Function:
    """Reads what follows the declarator, up to the end of the body if there is one."""
    signature, home = found.type, home_of(p, given, found)
    assert isinstance(signature, types.Signature)
    parameters = [tree.Variable(each.name, each.type, each.span) for each in found.parameters]
    for position, each in enumerate(parameters):
        if each.name and any(other.name == each.name for other in parameters[:position]):
            raise CompileError(f"two parameters are called {each.name}", each.span)
    declared = (each for each in home.functions_here(found.name) if isinstance(each, tree.Function))
    is_static = "static" in given.words or any(
        not each.this and each.signature.parameters == signature.parameters for each in declared
    )
    this = None
    if home.record and not is_static:
        this = types.Struct(home.record, const=found.is_const_method)
        parameters.insert(0, tree.Variable("this", types.Pointer(this, const=True), found.span))
    words = given.words | ({p.peek()} if p.text == "=" else set())
    defaults = [each.default for each in found.parameters]
    made = tree.Function(
        found.name, signature, found.span, parameters, defaults, this, frozenset(words)
    )
    made.intrinsic, made.is_library = given.intrinsic, is_library(found.span)
    if made.is_kernel and signature.result != types.VOID:
        hint = "Store its result through a pointer parameter."
        raise CompileError(f"the kernel {made.name} must return void", found.span, hint)
    if p.accept("="):
        p.advance()
        if "default" in words:
            made.parse_body = partial(_body, None, p.fork(), made)
    elif p.text in ("{", ":"):
        scope = Scope(p.scope, usings=[home]) if found.within else p.scope
        made.parse_body = partial(_body, p.position, p.fork(scope), made)
        if p.accept(":"):
            while p.text != "{" or p.tokens[p.position - 1].text not in (")", "}"):
                p.skip_group()
        p.skip_group()
    return made


def declare(p: Cursor, given: Specifiers, found: Declarator) -> bool:
    """Whether it has a body, after which no `;` is needed."""
    if p.function and p.text == "{":
        hint = "A } may be missing before it. Otherwise move it out, or use a lambda."
        raise CompileError(f"the function {found.name} is defined inside another", found.span, hint)
    has_body = p.text in ("{", ":")
    made, home = function(p, given, found), home_of(p, given, found)
    is_copying = made.name in (CONSTRUCTOR, "operator=") and made.signature.parameters
    if "default" in made.specifiers and (is_copying or made.name == DESTRUCTOR):
        return has_body  # that is what a class without it does
    for earlier in home.functions_here(made.name):
        if isinstance(earlier, tree.Function) and same_parameters(earlier, made):
            made = _redeclared(earlier, made)
            break
    else:
        home.add_function(made.name, made, made.span)
    if made.name == DESTRUCTOR and home.record:
        home.record.destructor = made
    if made.is_kernel and has_body:
        p.file.add_kernel(made.name, made)
    return has_body


def _redeclared(earlier: tree.Function, made: tree.Function) -> tree.Function:
    """Calls that are parsed already have the earlier one, so that gets the body."""
    if earlier.parse_body and made.parse_body and not made.is_library:
        hint = f"It is first defined on line {earlier.span.line}."
        raise CompileError(f"{made.title} is defined twice", made.span, hint)
    earlier.specifiers |= made.specifiers
    earlier.defaults = [a or b for a, b in zip(earlier.defaults, made.defaults, strict=True)]
    if isinstance(made.parse_body, partial):
        earlier.parameters, earlier.span = made.parameters, made.span
        earlier.parse_body = partial(made.parse_body.func, *made.parse_body.args[:2], earlier)
    return earlier


def _body(start: int | None, place: Cursor, made: tree.Function) -> tree.Block:
    p = place.fork(Scope(place.scope))
    p.function, p.closure, p.is_pattern, p.in_angles, p.jumps = made, None, False, False, ()
    return body(p, made, is_empty=start is None)


def body(p: Cursor, made: tree.Function, *, is_empty: bool = False) -> tree.Block:
    """The cursor is in a new scope, and its function is this one."""
    for parameter in made.parameters:
        parameter.owner = made
        if parameter.name:
            p.scope.define(parameter.name, parameter, parameter.span)
    first = [_fields(p, made)] if made.name == CONSTRUCTOR else []
    block = tree.Block(made.span, []) if is_empty else statements.block(p, is_new_scope=False)
    block.statements[:0] = first
    for parameter in reversed(made.parameters):
        own = tree.Name(parameter.span, types.plain(parameter.type), parameter)
        if ending := initialisation.destroy(own):
            block = tree.Block(block.span, [tree.Cleanup(block.span, block, parameter, ending)])
    if has_placeholder(made.signature.result):
        made.signature = replace(made.signature, result=types.VOID)
    return block


def _fields(p: Cursor, constructor: tree.Function) -> tree.Statement:
    span, given = constructor.span, dict[str, initialisation.Initialiser]()
    this = operands.dereference(
        operands.value(operands.name(constructor.parameters[0], span)), span
    )
    assert constructor.this is not None
    record = constructor.this.record
    while p.accept("," if given else ":"):
        name = p.name()
        given[name.text] = expressions.arguments(p) if p.text == "(" else expressions.initialiser(p)
        if isinstance(record.scope.names.get(name.text), types.Struct):  # it delegates
            return tree.Evaluate(
                span, operands.sequence([initialisation.initialise(this, given[name.text])], span)
            )
        if all(field.name != name.text for field in record.fields):
            raise CompileError(f"{record.name} has no field {name.text}", name.span)
    return tree.Evaluate(
        span, operands.sequence([initialisation.initialise_fields(this, given)], span)
    )
