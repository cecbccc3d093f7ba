"""Chooses among a name's functions, and builds the call."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.scopes import Scope, Template, declaration_of, reported_at
from playground.compiler.cuda_c.semantics import conversions, operands, templates
from playground.compiler.cuda_c.semantics.operands import Functions, describe
from playground.compiler.cuda_c.tree import Expression, Function
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import CompileError, Span, counted

_MOST_LISTED = 8


class Match(NamedTuple):
    function: Function
    ranks: list[int]  # with that of the object first
    preference: tuple[bool, bool, int]  # which breaks a tie; less is better
    arguments: list[conversions.Conversion]


def implicit(functions: Iterable[Function | Template]) -> list[Function | Template]:
    return [each for each in functions if "explicit" not in declaration_of(each).specifiers]


def by_arguments(name: str, arguments: Sequence[Expression]) -> list[Function | Template]:
    """The functions of this name in the namespaces of the arguments' structs."""
    found = []
    for argument in arguments:
        type = getattr(argument.type, "to", argument.type)
        if isinstance(type, types.Struct):
            scope: Scope = type.record.scope
            found += next(s for s in scope.outwards() if s.is_namespace).functions(name)
    return found


def _takes(function: Function, count: int) -> bool:
    most, least = len(function.signature.parameters), function.defaults.count(None)
    return least <= count and (count <= most or function.signature.is_variadic)


def _match(
    candidate: Function | Template, named: Functions, given: Sequence[Expression], by_user: bool
) -> Match | None:
    if not _takes(declared := declaration_of(candidate), len(given)):
        return None
    function: Function | None = declared
    if isinstance(candidate, Template):
        function = templates.deduced_function(candidate, named.explicit, given, named.span)
    if function is None or (named.explicit and function is candidate):
        return None
    own = conversions.Rank.EXACT
    if function.this and named.object:
        if named.object.type.const > function.this.const:
            return None
        own = own if named.object.type.const == function.this.const else conversions.Rank.ADDS_CONST
    arguments = []
    for operand, type in zip(given, function.signature.parameters, strict=False):
        if (found := conversions.conversion(operand, type, by_user=by_user)) is None:
            return None
        arguments.append(found)
    for extra in given[len(arguments) :]:
        arguments.append(
            conversions.Conversion(conversions.Rank.ELLIPSIS, partial(_promoted, extra))
        )
    detail = sum(map(templates.detail, declared.signature.parameters))
    preference = function is not candidate, function.is_library, -detail
    return Match(function, [own, *(each.rank for each in arguments)], preference, arguments)


def _promoted(operand: Expression) -> Expression:
    """An argument that a `...` takes."""
    given = operands.value(operand)
    if isinstance(given.type, types.Pointer):
        return given
    if not isinstance(given.type, Arithmetic) or given.type.ir.is_half:
        hint = "Convert it to float." if isinstance(given.type, Arithmetic) else "Pass its fields."
        raise CompileError(f"a {given.type} cannot be passed for `...`", given.span, hint)
    is_float = given.type.ir.is_float
    return operands.converted(given, types.DOUBLE if is_float else types.promoted(given.type))


def matches(named: Functions, given: Sequence[Expression], by_user: bool = True) -> list[Match]:
    found = (_match(each, named, given, by_user) for each in dict.fromkeys(named.candidates))
    return [each for each in found if each]


def best(named: Functions, given: Sequence[Expression], *, by_user: bool = True) -> Match | None:
    return best_of(matches(named, given, by_user), named)


def best_of(viable: Sequence[Match], named: Functions) -> Match | None:
    def beats(a: Match, b: Match) -> bool:
        if a.ranks == b.ranks:
            return a.preference < b.preference
        return all(own <= other for own, other in zip(a.ranks, b.ranks, strict=True))

    winners = [a for a in viable if not any(beats(b, a) for b in viable)]
    if len({each.function for each in winners}) > 1 and not all(
        w.function.is_library for w in winners
    ):
        message = f"this call of {named.name} fits several functions equally well"
        listed = _listing([each.function for each in winners])
        raise CompileError(message, named.span, f"{listed}\nCast the arguments to choose one.")
    return min(winners, key=lambda each: sum(each.ranks), default=None)


def _listing(functions: Sequence[Function | Template]) -> str:
    declared = [declaration_of(each) for each in functions[-_MOST_LISTED:]]
    lines = (f"  {f.title}({', '.join(map(str, f.signature.parameters))})" for f in declared)
    return "\n".join(["There is:", *lines])


def resolve(named: Functions, given: Sequence[Expression], span: Span) -> Match:
    if found := best(named, given):
        return found
    match named.candidates:
        case [Function(signature=signature) as only] if not named.explicit:
            if not _takes(only, len(given)):
                wanted = counted(len(signature.parameters), "argument")
                raise CompileError(
                    f"{named.name} takes {wanted}, but gets {len(given)}", span, _listing([only])
                )
            for n, (operand, type) in enumerate(zip(given, signature.parameters, strict=False)):
                conversions.convert(operand, type, f"argument {n + 1} of {named.name}")
            message = f"{named.name} may change its object, which is const here"
            raise CompileError(message, span, "Write const after the method's parameters.")
        case [Template() as template] if _takes(declaration_of(template), len(given)):
            templates.deduced_function(template, named.explicit, given, span, must=True)
    got, first = ", ".join(map(describe, given)), given[0] if given else None
    if isinstance(first, tree.Lvalue) and matches(named, [operands.address(first), *given[1:]]):
        hint = f"It needs an address: write &{first.span.text}."
        raise CompileError(f"no {named.name} takes ({got})", first.span, hint)
    raise CompileError(f"no {named.name} takes ({got})", span, _listing(named.candidates))


def arguments_of(found: Match, span: Span) -> tuple[Expression, ...]:
    function = found.function
    if "delete" in function.specifiers:
        raise CompileError(f"{function.title} is deleted for these arguments", span)
    rest = [*zip(function.defaults, function.signature.parameters, strict=True)][
        len(found.arguments) :
    ]
    defaults = (conversions.convert(parse(), type) for parse, type in rest)
    return (*(each.apply() for each in found.arguments), *defaults)


def call(named: Functions, given: Sequence[Expression], span: Span) -> Expression:
    return call_of(resolve(named, given, span), named.object, span)


def call_of(found: Match, this: tree.Lvalue | None, span: Span) -> Expression:
    function = found.function
    if function.is_kernel:
        hint = f"Launch it from the host, as {function.name}<<<blocks, threads>>>(...)."
        raise CompileError(f"{function.name} is a kernel, which cannot be called", span, hint)
    with reported_at(span):
        arguments = arguments_of(found, span)
        if templates.has_placeholder(function.signature.result):
            function.body  # noqa: B018  # its first return gives it its type
    if function.this:
        if this is None:
            raise CompileError(f"{function.title} is a method, and needs an object", span)
        arguments = operands.address(this), *arguments
    return _result(
        tree.Call(span, types.plain(function.result), function, arguments),
        function.signature.result,
    )


def _result(call: tree.Call, declared: CType) -> Expression:
    return operands.dereference(call, call.span) if isinstance(declared, types.Reference) else call


def converted_arguments(
    signature: types.Signature, given: Sequence[Expression], span: Span
) -> tuple[Expression, ...]:
    """For a call through a pointer."""
    if len(given) != len(signature.parameters):
        wanted = counted(len(signature.parameters), "argument")
        raise CompileError(f"this function takes {wanted}, but gets {len(given)}", span)
    return tuple(map(conversions.convert, given, signature.parameters))


def indirect_call(pointer: Expression, given: Sequence[Expression], span: Span) -> Expression:
    signature = getattr(pointer.type, "to", None)
    if not isinstance(signature, types.Signature):
        hint = "For an element, write square brackets." * isinstance(pointer.type, types.Pointer)
        raise CompileError(f"{pointer.type} is no function, and cannot be called", span, hint)
    arguments = converted_arguments(signature, given, span)
    result = types.plain(types.stored(signature.result))
    return _result(tree.Call(span, result, pointer, arguments), signature.result)


def for_pointer(named: Functions, type: CType) -> Expression | None:
    """The address of the overload that a pointer of this type can hold."""
    wanted = getattr(type, "to", None)
    for each in named.candidates:
        function = templates.function_for(each, named.explicit, wanted, named.span)
        is_any = wanted is not None and types.plain(wanted) == types.VOID
        if function and not function.this and (function.signature == wanted or is_any):
            pointer = tree.FunctionAddress(named.span, types.Pointer(function.signature), function)
            return operands.converted(pointer, type)
    return None


def settled(operand: Expression) -> Expression:
    """A pointer in place of a name that can mean only one function. Anything else stays."""
    if not isinstance(operand, Functions) or len(operand.candidates) != 1:
        return operand
    function = templates.function_for(operand.candidates[0], operand.explicit, None, operand.span)
    if function is None or function.this:
        return operand
    return tree.FunctionAddress(operand.span, types.Pointer(function.signature), function)
