"""Declarations: of variables, types and namespaces, in a file, a class or a block."""

from __future__ import annotations

from contextlib import suppress
from itertools import pairwise
from typing import TYPE_CHECKING

from playground.compiler.cuda_c import constants, tree, types
from playground.compiler.cuda_c.parsing import (
    classes,
    declarators,
    expressions,
    functions,
    names,
    templates,
)
from playground.compiler.cuda_c.parsing.cursor import Cursor, SyntaxSlip
from playground.compiler.cuda_c.parsing.refusals import unsupported
from playground.compiler.cuda_c.scopes import Overloads, Scope, is_library, merged
from playground.compiler.cuda_c.semantics import conversions, initialisation
from playground.compiler.cuda_c.semantics.templates import deduced_type, has_placeholder
from playground.compiler.cuda_c.tokens import Token, literal_bytes
from playground.compiler.diagnostics import CompileError

if TYPE_CHECKING:
    from playground.compiler.cuda_c.parsing.declarators import Declarator, Specifiers

_SPACES: dict[str, tree.Space] = {
    **{"__shared__": "shared", "__constant__": "constant"},
    **{"__managed__": "managed", "__device__": "device"},
}


def namespace_body(p: Cursor) -> None:
    """A declaration that cannot be read is passed over. Its error waits for a use of its names."""
    while p.text not in ("}", ""):
        start, scope = p.position, p.scope
        try:
            declaration(p)
        except CompileError as error:
            if is_library(p.token.span) or isinstance(error, SyntaxSlip):
                raise CompileError(*error.args) from None
            p.position, p.scope, p.in_angles = start, scope, False
            _note_failure(p, _skip_declaration(p), error.with_traceback(None))


def _skip_declaration(p: Cursor) -> list[Token]:
    """Gives its tokens outside brackets. It ends at a `;`, or with a function's body."""
    outer = [p.token]
    p.skip_group()
    while p.text not in ("}", "") and outer[-1].text != ";":
        is_body = outer[-1].text == "{" and any(token.text == "(" for token in outer)
        if is_body or (p.text in ("__global__", "template") and outer[-1].text in ("{", "(")):
            break
        outer.append(p.token)
        p.skip_group()
    return outer


def _note_failure(p: Cursor, tokens: list[Token], error: CompileError) -> None:
    words = [token.text for token in tokens if token.kind == "name"]
    p.file.errors.append(error)
    for word in words:
        p.scope.file.failures.setdefault(word, error)
    called = [a.text for a, b in pairwise(tokens) if a.kind == "name" and b.text == "("]
    if "__global__" in words and (own := [name for name in called if not name.startswith("__")]):
        p.file.kernels[own[0]] = error


def declaration(p: Cursor) -> list[tree.Declare]:
    """Gives the automatic and the static local variables that it declares."""
    if p.accept(";"):
        return []
    if p.text == "extern" and p.peek(2) == "{":
        p.position += 2
        with p.brackets("{"):
            namespace_body(p)
    elif p.text == "namespace" or (p.text == "inline" and p.peek() == "namespace"):
        _namespace(p)
    elif p.text == "using":
        _using(p)
    elif p.text == "template":
        templates.template(p)
    elif p.text == "static_assert":
        _static_assert(p)
    else:
        return _simple(p)
    return []


def _namespace(p: Cursor) -> None:
    is_open = p.accept("inline")
    p.expect("namespace")
    if p.peek() == "=":
        name = p.name()
        p.advance()
        p.scope.names[name.text] = _named_namespace(p)
        return p.expect(";")
    scope = p.scope
    while p.at_name:
        name, outer = p.advance(), scope
        if not isinstance(scope := outer.names.get(name.text), Scope):  # type: ignore[assignment]
            library = outer.look_up(name.text) if outer.is_file else None
            scope = Scope(
                outer, is_namespace=True, usings=[library] if isinstance(library, Scope) else []
            )
            outer.define(name.text, scope, name.span)
            outer.usings += [scope] * is_open
        p.accept("::")
    with p.inside(scope), p.brackets("{"):
        namespace_body(p)


def _named_namespace(p: Cursor) -> Scope:
    if not isinstance((named := names.qualified(p)).entity, Scope):
        raise names.unknown(p, named, "a namespace")
    return named.entity


def _using(p: Cursor) -> None:
    p.expect("using")
    if p.accept("namespace"):
        p.scope.usings.append(_named_namespace(p))
    elif p.peek() == "=":
        name = p.name()
        p.advance()
        p.scope.define(name.text, declarators.type_name(p), name.span)
    else:
        named = names.qualified(p)
        if (entity := merged(named.entity, p.scope.names.get(named.text))) is None:
            raise names.unknown(p, named)
        is_set = isinstance(entity, Overloads)
        p.scope.names[named.text] = (
            Overloads([*getattr(entity, "functions", ())]) if is_set else entity
        )
    p.expect(";")


def _static_assert(p: Cursor) -> None:
    p.advance()
    with p.brackets("("):
        condition, said = conversions.condition(expressions.assignment(p)), b""
        while p.accept(",") or p.token.kind == "string":
            said += literal_bytes(p.advance())
    p.expect(";")
    if not conversions.constant(condition, "the condition").value:
        raise CompileError(
            "this static_assert fails", condition.span, said.decode(errors="replace")
        )


def _simple(p: Cursor) -> list[tree.Declare]:
    if p.text == "friend" and p.peek() in ("class", "struct"):
        p.skip_until(";")
        return []
    given, declared = declarators.specifiers(p, may_lack_type=not p.function), list[tree.Declare]()
    is_unnamed = isinstance(given.type, types.Struct) and given.type.record.name == classes.UNNAMED
    if p.text == ";" and p.scope.record and is_unnamed and isinstance(given.type, types.Struct):
        classes.add_unnamed(p, given.type)
    if has_placeholder(given.type) and "[" in (p.text, p.peek() if p.text == "&" else ""):
        raise unsupported("a structured binding", p.token.span, "Name the fields one by one.")
    while p.text != ";":
        found = declarators.declarator(p, given.type)
        declarators.attributes(p, given)
        if "typedef" in given.words:
            if isinstance(found.type, types.Struct) and is_unnamed:
                found.type.record.name = found.name
            p.scope.define(found.name, found.type, found.span)
        elif isinstance(found.type, types.Signature):
            if functions.declare(p, given, found):
                return []
        elif p.scope.record and "static" not in given.words:
            classes.add_field(p, found, given.alignment)
        else:
            declared += filter(None, [variable(p, given, found)])
        if not p.accept(","):
            break
    p.expect(";")
    return declared


def _space(p: Cursor, words: set[str]) -> tree.Space:
    space = next((space for word, space in _SPACES.items() if word in words), None)
    if space == "shared" and "extern" in words:
        return "dynamic_shared"
    return space or ("automatic" if p.function and not words & {"static", "extern"} else "static")


def _initialiser(p: Cursor) -> initialisation.Initialiser:
    if p.text == "(":
        return expressions.arguments(p)
    return expressions.initialiser(p) if p.accept("=") or p.text == "{" else None


def variable(
    p: Cursor, given: Specifiers, found: Declarator, value: tree.Expression | None = None
) -> tree.Declare | None:
    """Reads its initialiser, unless it is given a `value`. It gives None unless it is a local."""
    type = types.with_const(found.type) if "constexpr" in given.words else found.type
    made = tree.Variable(
        found.name, type, found.span, _space(p, given.words), intrinsic=given.intrinsic
    )
    made.owner, scope = p.function, found.within if isinstance(found.within, Scope) else p.scope
    earlier = scope.names.get(found.name)
    if isinstance(earlier, tree.Variable) and not p.function and not earlier.initialiser:
        made, earlier.declared = earlier, type  # it was only announced
    elif not has_placeholder(type):
        scope.define(found.name, made, found.span)
    initialiser = value or _initialiser(p)
    if has_placeholder(type):
        only = initialiser[0] if isinstance(initialiser, list) and initialiser else initialiser
        if not isinstance(only, tree.Expression):
            raise CompileError(f"{found.name} needs a value to take its type from", found.span)
        made.declared = deduced_type(type, only)
        scope.define(found.name, made, found.span)
    if made.space.endswith("shared"):
        _check_shared(made, found, initialiser)
    elif found.length and made.space == "automatic":
        return tree.Declare(found.span, made, None, found.length)
    elif "extern" not in given.words or initialiser is not None:
        made.declared = initialisation.with_length(made.declared, initialiser, found.span)
        if not made.type.size:
            message = f"{found.name} cannot be of the type {made.type}"
            cause = p.scope.file.failures.get(str(types.plain(types.dimensions(made.type)[1])))
            raise cause or CompileError(message, found.span)
        steps = initialisation.initialise(
            tree.Name(found.span, made.type, made), initialiser, made.declared
        )
        _note_constant(made, steps)
        if made.space == "automatic":
            return None if made.constant else tree.Declare(found.span, made, steps)
        made.initialiser = steps
    if made not in p.file.variables and not made.constant:
        p.file.variables.append(made)
    is_static_local = p.function and made.space == "static" and not made.constant
    return tree.Declare(found.span, made, made.initialiser) if is_static_local else None


def _check_shared(made: tree.Variable, found: Declarator, initialiser: object) -> None:
    if initialiser is not None:
        hint = "Let the threads write it, and then call __syncthreads()."
        raise CompileError("a __shared__ variable cannot have an initial value", found.span, hint)
    if found.length or not (made.type.size or made.space == "dynamic_shared"):
        raise CompileError(
            f"the length of {made.name} must be known at compile time",
            found.length.span if found.length else found.span,
            f"Use a #define; or write extern __shared__ ... {made.name}[], and give the launch "
            "its bytes.",
        )


def _note_constant(made: tree.Variable, steps: tree.Expression | None) -> None:
    if not types.is_const(made.type):
        return
    if isinstance(made.type, types.Arithmetic) and isinstance(steps, tree.Assign):
        with suppress(constants.NotConstant):
            made.constant = constants.evaluate(steps.value)
    elif not isinstance(made.type, types.Pointer):
        made.initialiser = steps  # so that a constant expression can read its elements
