"""How declarations spell types: the specifiers, and the stars and brackets around a name."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from playground.compiler.cuda_c import constants, tree, types
from playground.compiler.cuda_c.parsing import classes, expressions, names
from playground.compiler.cuda_c.parsing.cursor import KEYWORDS, Cursor
from playground.compiler.cuda_c.parsing.refusals import refusal, unsupported
from playground.compiler.cuda_c.scopes import (
    CONSTRUCTOR,
    CONVERSION,
    DESTRUCTOR,
    Argument,
    Scope,
    Template,
)
from playground.compiler.cuda_c.semantics import conversions, operands
from playground.compiler.cuda_c.types import Arithmetic, CType, Placeholder, Signature
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type

MAX_BYTES = 2**40  # of one array
_BASIC = {
    **{"void": types.VOID, "auto": types.AUTO, "bool": types.BOOL},
    **{"float": types.FLOAT, "double": types.DOUBLE},
    **{"__half": Arithmetic(Type.F16), "__nv_bfloat16": Arithmetic(Type.BF16)},
}
_TYPE_WORDS = {*_BASIC, "char", "short", "int", "long", "signed", "unsigned"}
_QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "restrict"}
_WORDS = {
    *("static", "extern", "typedef", "constexpr", "inline", "explicit", "friend", "mutable"),
    *("register", "typename", "__global__", "__device__", "__host__", "__shared__", "__constant__"),
    *("__managed__", "__forceinline__", "__noinline__", "__inline__", "__grid_constant__"),
}
_ATTRIBUTES = {"__attribute__", "__launch_bounds__", "__declspec", "__maxnreg__", "__intrinsic"}
_ALIGNERS = {"alignas", "__align__"}
_TAGS = {"struct", "class", "union", "enum"}
_STARTS = (
    _TYPE_WORDS
    | _QUALIFIERS - {"restrict"}
    | _WORDS
    | _ATTRIBUTES
    | _ALIGNERS
    | _TAGS
    | {"decltype"}
)


@dataclass
class Specifiers:
    type: CType = types.VOID
    words: set[str] = field(default_factory=set)
    alignment: int = 1
    intrinsic: str = ""


@dataclass
class Parameter:
    name: str
    type: CType  # as it is inside the function
    span: Span
    default: Callable[[], tree.Expression] | None


@dataclass
class Declarator:
    type: CType
    span: Span
    name: str = ""
    within: Scope | Placeholder | None = None  # what qualifies the name
    explicit: list[Argument] = field(default_factory=list)  # of a specialisation
    parameters: list[Parameter] = field(default_factory=list)
    is_const_method: bool = False
    length: tree.Expression | None = None  # of an array, if it is known only at run time


def at_type(p: Cursor) -> bool:
    if p.text in _STARTS:
        return True
    if not (p.at_name or p.text == "::"):
        return False
    if p.text != "::" and p.peek() not in ("::", "<"):
        return isinstance(p.scope.look_up(p.text), CType)
    if p.peek() == "<" and names.is_value(p.scope.look_up(p.text)):
        return False
    return isinstance(names.qualified(p.fork()).entity, CType)


def at_construction(p: Cursor) -> bool:
    """Whether the type here begins an expression, as in `float(x)` or `dim3{4, 4}.x`."""
    ahead = p.fork()
    if p.text in _TYPE_WORDS:
        ahead.advance()
    elif p.text in _STARTS:
        return False
    else:
        names.qualified(ahead)
    if ahead.text != "(":
        return ahead.text == "{"
    is_pointer = ahead.peek() in ("*", "&")
    ahead.skip_group()
    return not (is_pointer and ahead.text in ("(", "["))


def attributes(p: Cursor, found: Specifiers) -> None:
    while p.text in _ATTRIBUTES or p.text in _ALIGNERS or (p.text == "[" == p.peek()):
        word = p.advance().text if p.text != "[" else ""
        end = p.partners.get(p.position, p.position)
        inside = [token.text for token in p.tokens[p.position : end]]
        if "packed" in inside:
            raise unsupported("a packed struct", p.token.span)
        if word == "__intrinsic":
            found.intrinsic = inside[1].strip('"')
        elif word in _ALIGNERS or "aligned" in inside:
            ahead = p.fork()
            ahead.position += inside.index("aligned") + 1 if "aligned" in inside else 0
            with ahead.brackets("("):
                given = names.template_argument(ahead)
            found.alignment = max(
                found.alignment, given if isinstance(given, int) else getattr(given, "alignment", 1)
            )
        p.skip_group()


def specifiers(p: Cursor, *, may_lack_type: bool = False) -> Specifiers:
    """A constructor, a destructor and a conversion operator lack a type."""
    found, basic, start = Specifiers(), Counter[str](), p.position
    type: CType | None = None
    while True:
        attributes(p, found)
        text = p.text
        if text in _WORDS or text in _QUALIFIERS:
            found.words.add(p.advance().text)
            p.position += text == "extern" and p.token.kind == "string"
        elif text in _TYPE_WORDS and type is None:
            basic[p.advance().text] += 1
        elif refused := text in KEYWORDS and refusal(text, p.token.span):
            raise refused
        elif type or basic or (may_lack_type and _at_special_member(p)):
            break
        elif text in _TAGS:
            type = classes.enumeration(p) if text == "enum" else classes.record(p)
        elif text == "decltype":
            type = _decltype(p)
        elif p.at_name or text == "::":
            type = _named_type(p)
        else:
            raise p.unexpected("a type")
    found.type = type or (_basic_type(basic, p.since(start)) if basic else types.VOID)
    if found.words & {"const"}:
        found.type = types.with_const(found.type)
    return found


def _at_special_member(p: Cursor) -> bool:
    if p.text in ("~", "operator"):
        return True
    if not p.at_name:
        return False
    ahead = p.fork()
    own = next(
        (scope.record for scope in p.scope.outwards() if scope.record or scope.is_namespace), None
    )
    first = ahead.advance().text
    if own and first == own.name.partition("<")[0] and ahead.text == "(":
        return ahead.peek() != "*"
    if ahead.text == "<" and isinstance(p.scope.look_up(first), Template):
        names.template_arguments(ahead)
    return ahead.text == "::" and ahead.peek() in (first, "~", "operator")


def _named_type(p: Cursor) -> CType:
    named = names.qualified(p)
    if type := names.as_type(named):
        return type
    if isinstance(named.entity, Template):
        raise CompileError(
            f"{named.text} needs its template arguments", named.span, f"As in {named.text}<float>."
        )
    if named.entity is None:
        raise names.unknown(p, named, "a known type")
    raise CompileError(f"{named.text} is not a type", named.span)


def _decltype(p: Cursor) -> CType:
    p.advance()
    if p.is_pattern:
        p.skip_group()
        return Placeholder()
    with p.brackets("("):
        start, given = p.position, expressions.expression(p)
    if isinstance(given, tree.Dereference) and p.position > start + 2:
        return types.Reference(given.type)
    return given.type


def _basic_type(words: Counter[str], span: Span) -> CType:
    named = [word for word in words if word in _BASIC]
    sizes = [word for word in ("char", "short", "long") if word in words]
    if named and {*words} - {"long"} == {named[0]} and ("long" not in words or named == ["double"]):
        return _BASIC[named[0]]
    if named or len(sizes) > 1 or max(words.values()) > 1 + ("long" in words):
        raise CompileError(
            f"{' '.join(words.elements())} is not a type", span, "A ; may be missing before it."
        )
    bits = {"char": 8, "short": 16, "long": 64}[sizes[0]] if sizes else 32
    return Arithmetic(Type(f"{'u' if 'unsigned' in words else 'i'}{bits}"))


def type_name(p: Cursor) -> CType:
    found = declarator(p, specifiers(p).type, needs_name=False)
    if found.name:
        raise CompileError(f"expected a type here, without the name {found.name}", found.span)
    return found.type


def pointers(p: Cursor, type: CType) -> CType:
    while p.text in ("*", "&", "&&"):
        symbol = p.advance().text
        if symbol == "*":
            type = types.Pointer(types.referred(type))
        elif not isinstance(type, types.Reference):
            type = types.Reference(type, symbol == "&&")
        while p.text in _QUALIFIERS:
            type = types.with_const(type, p.advance().text == "const" or type.const)
    return type


def declarator(p: Cursor, base: CType, *, needs_name: bool = True) -> Declarator:
    type = pointers(p, base)
    attributes(p, Specifiers())
    found = Declarator(type, p.token.span)
    if p.text == "(" and p.peek() in ("*", "&"):  # what follows the parentheses applies first
        inner = p.fork()
        p.skip_group()
        _suffixes(p, found)
        with inner.brackets("("):
            return declarator(inner, found.type, needs_name=needs_name)
    if p.at_name or (needs_name and p.text in ("operator", "~")):
        _declared_name(p, found)
    elif needs_name:
        raise p.unexpected("a name")
    with p.inside(
        Scope(p.scope, usings=[found.within]) if isinstance(found.within, Scope) else p.scope
    ):
        _suffixes(p, found)
    return found


def _declared_name(p: Cursor, found: Declarator) -> None:
    start, last = p.position, ""
    while p.at_name and (p.peek() == "::" or (p.peek() == "<" and _qualifies(p))):
        last = p.advance().text
        outer = (
            found.within.member(last) if isinstance(found.within, Scope) else p.scope.look_up(last)
        )
        entity, _ = names.with_arguments(p, outer, start)
        found.within = entity if isinstance(entity, Placeholder) else names.scope_of(entity)
        if found.within is None:
            raise names.unknown(p, names.Named(last, None, [], None, p.since(start)))
        p.expect("::")
    if p.accept("~"):
        found.name = p.name() and DESTRUCTOR
    elif p.text == "operator" and (p.tokens[p.position + 1].kind == "name"):
        p.advance()
        found.name, found.type = CONVERSION, pointers(p, specifiers(p).type)
    elif p.text == "operator":
        found.name = operator_name(p)
    else:
        found.name = p.name().text
        record = next((s.record for s in p.scope.outwards() if s.record or s.is_namespace), None)
        own = last or (record.name.partition("<")[0] if record else "")
        if found.name == own and p.text == "(" and found.type == types.VOID:
            found.name = CONSTRUCTOR
    found.span = p.since(start)
    if p.text == "<" and names.is_value(p.scope.look_up(found.name)):
        found.explicit = names.template_arguments(p)


def _qualifies(p: Cursor) -> bool:
    return isinstance(p.scope.look_up(p.text), Template | types.Struct)


def operator_name(p: Cursor) -> str:
    p.expect("operator")
    symbol = ""
    while p.token.kind == "glued":
        symbol += p.advance().text
    symbol += p.advance().text
    return f"operator{symbol}{p.advance().text if symbol in ('(', '[') else ''}"


def _at_parameters(p: Cursor) -> bool:
    """As against a variable's arguments, as in `dim3 block(16, 16)`."""
    ahead = p.fork()
    ahead.advance()
    if ahead.text in (")", "...") or p.scope.record:
        return True
    if ahead.at_name and ahead.scope.look_up(ahead.text) is None:
        return p.function is None or ahead.tokens[ahead.position + 1].kind == "name"
    return at_type(ahead) and not at_construction(ahead)


def _suffixes(p: Cursor, found: Declarator) -> None:
    if p.text == "(" and (not found.name.isidentifier() or _at_parameters(p)):
        return function_suffix(p, found)
    lengths: list[int | Placeholder | None] = []
    while p.text == "[" != p.peek():
        lengths.append(_length(p, found, is_first=not lengths))
    for length in reversed(lengths):
        if not (found.type.size or p.is_pattern) or isinstance(found.type, types.Reference):
            raise CompileError(f"an array cannot hold {found.type}", found.span)
        found.type = types.Array(found.type, length)
        if found.type.size > MAX_BYTES:
            raise CompileError(
                f"{found.name or 'this array'} would take {found.type.size:,} bytes", found.span
            )


def _length(p: Cursor, found: Declarator, *, is_first: bool) -> int | Placeholder | None:
    if p.is_pattern and p.peek() != "]":
        named = p.scope.look_up(p.peek()) if p.peek(2) == "]" else None
        p.skip_group()
        return named if isinstance(named, Placeholder) else Placeholder()
    with p.brackets("["):
        if p.text == "]":
            return None
        given = conversions.integer(expressions.expression(p), "an array's length")
    if is_first and p.function and p.scope.record is None:
        try:
            given = constants.evaluate(given)
        except constants.NotConstant:
            found.length = operands.converted(given, types.LONG)
            return None
    if (length := int(conversions.constant(given, "an array's length").value)) < 1:
        raise CompileError(f"an array cannot have the length {length}", given.span)
    return length


def function_suffix(p: Cursor, found: Declarator) -> None:
    is_variadic = False
    with p.inside() as scope:
        with p.brackets("("):
            p.position += p.text == "void" and p.peek() == ")"
            while p.text != ")" and (not found.parameters or p.accept(",")):
                if is_variadic := p.accept("..."):
                    break
                found.parameters.append(own := _parameter(p))
                scope.names[own.name] = tree.Variable(own.name, own.type, own.span)
        while p.text in ("const", "volatile", "noexcept", "mutable", "&"):
            found.is_const_method |= p.advance().text == "const"
            if p.text == "(":
                p.skip_group()
        result = type_name(p) if p.accept("->") else found.type
    if isinstance(result, types.Array | Signature):
        raise CompileError(f"a function cannot return {result}", found.span, "Return a struct.")
    declared = tuple(types.plain(each.type) for each in found.parameters)
    found.type = Signature(types.plain(result), declared, is_variadic)


def _parameter(p: Cursor) -> Parameter:
    start, base = p.position, specifiers(p).type
    if p.text == "...":
        raise unsupported("a template with any number of arguments", p.token.span)
    found = declarator(p, base, needs_name=False)
    attributes(p, Specifiers())
    type = (
        types.decayed(found.type) if isinstance(found.type, types.Array | Signature) else found.type
    )
    if types.plain(type) == types.VOID:
        raise CompileError("a parameter cannot be void", p.since(start), "A pointer needs a *.")
    span, default = p.since(start), None
    if p.accept("="):
        place = p.fork(p.scope.parent)
        default = lambda: expressions.initialiser(place.fork())  # noqa: E731
        skip_initialiser(p)
    return Parameter(found.name, type, span, default)


def skip_initialiser(p: Cursor) -> None:
    """To the next `,` or `;`, but for those between a template's arguments."""
    while p.text not in (",", ";", ")", "]", "}", ""):
        if p.at_name and p.peek() in ("<", "::") and p.scope.look_up(p.text) is not None:
            names.qualified(p)
        else:
            p.skip_group()
