"""Deduces templates' arguments, and instantiates them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.scopes import (
    Argument,
    Entity,
    Overloads,
    Scope,
    Template,
    TemplateParameter,
    declaration_of,
    reported_at,
    with_names,
)
from playground.compiler.cuda_c.semantics import overloads
from playground.compiler.cuda_c.semantics.operands import Braces, Functions
from playground.compiler.cuda_c.types import CType, Placeholder, Pointer, Reference
from playground.compiler.diagnostics import CompileError, Span, counted

MAX_DEPTH = 32  # of instantiations inside one another, and of the types that they are given
MAX_INSTANCES = 2_000  # in one file

_KINDS = {"a function": tree.Function, "a number": int, "a type": CType}
Bindings = dict[str, Argument]
_depth = ContextVar("depth", default=0)


class InstantiationError(CompileError):
    """No other overload is tried after this error."""


def _inner(type: object) -> Sequence[object]:
    match type:
        case Pointer(to=inner) | Reference(to=inner):
            return [inner]
        case types.Array(element=element, length=length):
            return [element, length]
        case types.Signature(result=result, parameters=parameters):
            return [result, *parameters]
        case (
            types.Struct(record=types.Record(arguments=arguments))
            | Placeholder(arguments=arguments)
        ):
            return arguments
    return []


def _within(*roots: object) -> Iterator[object]:
    for root in roots:
        yield root
        yield from _within(*_inner(root))


def has_placeholder(type: object) -> bool:
    return any(isinstance(part, Placeholder) for part in _within(type))


def detail(type: CType) -> int:
    """How much of a parameter's type is spelt out. The template with more is more specialised."""
    return sum(
        not isinstance(part, Reference)
        and (not isinstance(part, Placeholder) or bool(part.template))
        for part in _within(type)
    )


def argument_scope(
    parent: Scope, parameters: Sequence[TemplateParameter], arguments: Sequence[Argument]
) -> Scope:
    names: dict[str, Entity] = {}
    for parameter, argument in zip(parameters, arguments, strict=False):
        if isinstance(argument, int):
            is_typed = isinstance(parameter.type, types.Arithmetic)
            type = types.plain(parameter.type) if parameter.type and is_typed else types.INT
            assert isinstance(type, types.Arithmetic)
            names[parameter.name] = tree.Constant(parameter.span, type, type.ir.convert(argument))
        elif isinstance(argument, tree.Function):
            names[parameter.name] = Overloads([argument])
        else:
            names[parameter.name] = argument
    return with_names(parent, names)


def completed(template: Template, bindings: Mapping[str, Argument], span: Span) -> list[Argument]:
    """An argument for each parameter, with the defaults filled in."""
    arguments: list[Argument] = []
    for parameter in template.parameters:
        if (argument := bindings.get(parameter.name)) is None:
            if parameter.default is None:
                message = (
                    f"{template.name} needs a value for its template parameter {parameter.name}"
                )
                names = ", ".join(each.name for each in template.parameters)
                raise CompileError(message, span, f"Give them as in {template.name}<{names}>.")
            argument = parameter.default(
                argument_scope(template.scope, template.parameters, arguments)
            )
        is_function = isinstance(parameter.type, Pointer | types.Signature)
        wanted = "a function" if is_function else "a number" if parameter.type else "a type"
        if not isinstance(argument, _KINDS[wanted]) and not has_placeholder(argument):
            raise CompileError(f"{parameter.name} of {template.name} must be {wanted}", span)
        arguments.append(argument)
    return arguments


def by_position(template: Template, explicit: Sequence[Argument], span: Span) -> Bindings:
    if len(explicit) > len(template.parameters):
        wanted = counted(len(template.parameters), "template argument")
        raise CompileError(f"{template.name} takes {wanted}, but gets {len(explicit)}", span)
    return {p.name: given for p, given in zip(template.parameters, explicit, strict=False)}


def instances_for(template: Template, arguments: Sequence[Argument]) -> dict[Any, Any]:
    """The library outlives a file, so the file keeps the instances that have its types in them."""
    own = (part.record.scope for part in _within(*arguments) if isinstance(part, types.Struct))
    enums = (getattr(part, "enumeration", None) for part in _within(*arguments))
    files = (
        scope.file for scope in (*own, *(each.scope for each in enums if each), template.scope)
    )
    return max(files, key=lambda file: len([*file.outwards()])).instances


@contextmanager
def _deeper(
    template: Template, arguments: Sequence[Argument], count: int, span: Span
) -> Iterator[None]:
    parts = sum(1 for _ in zip(_within(*arguments), range(8 * MAX_DEPTH), strict=False))
    if _depth.get() >= MAX_DEPTH or parts == 8 * MAX_DEPTH or count >= MAX_INSTANCES:
        raise InstantiationError(
            f"{template.name} is instantiated without end, or too often",
            span,
            f"The limits are {MAX_DEPTH} levels and {MAX_INSTANCES:,} instances. End the recursion "
            "with if constexpr or a specialisation.",
        )
    token = _depth.set(_depth.get() + 1)
    try:
        with reported_at(span):
            yield
    finally:
        _depth.reset(token)


def instantiate(
    template: Template,
    arguments: Sequence[Argument],
    span: Span,
    make: Callable[[Scope, Any], None] | None = None,
) -> Any:
    """A function, or a type."""
    if any(map(has_placeholder, arguments)):
        return Placeholder(template.name, template, tuple(arguments))
    instances, key = instances_for(template, arguments), (template, tuple(arguments))
    if key in instances:
        return instances[key]

    def made(instance: Any) -> None:
        instances[key] = instance
        if isinstance(instance, types.Struct) and not instance.size:
            record = instance.record
            record.template, record.arguments = key
            record.name = f"{template.name}<{', '.join(map(str, arguments))}>"

    # The library's own instances serve every file, and so are not counted.
    count = len(instances) if template.scope.file.parent else 0
    with _deeper(template, arguments, count, span):
        try:
            scope = argument_scope(template.scope, template.parameters, arguments)
            (make or template.make)(scope, made)
            for parameters, define in () if make else template.members:
                define(argument_scope(template.scope, parameters, arguments))
        except BaseException:
            instances.pop(key, None)
            raise
    return instances[key]


def specialise(
    template: Template, arguments: Sequence[Argument], make: Callable[[Scope, Any], None]
) -> None:
    """These arguments get an instance of their own, which `make` parses."""
    instances_for(template, arguments).pop((template, tuple(arguments)), None)
    instantiate(template, arguments, template.span, make)


def deduce(pattern: object, given: object, bindings: Bindings) -> bool:
    """Binds the pattern's placeholders. False if one would have to be two things."""
    match pattern:
        case Placeholder(template=Template() as template):
            if not (isinstance(given, types.Struct) and given.record.template is template):
                return True
        case Placeholder(name=name, const=const):
            found = types.plain(given) if const and isinstance(given, CType) else given
            assert isinstance(found, CType | int)
            return not name or bindings.setdefault(name, found) == found
        case _ if type(pattern) is not type(given):
            return True  # it may convert; overload resolution finds out
    pairs = zip(_inner(pattern), _inner(given), strict=False)
    return all(b is None or deduce(a, b, bindings) for a, b in pairs if has_placeholder(a))


def deduce_from(declared: CType, operand: tree.Expression, bindings: Bindings) -> bool:
    """For a parameter or a variable of this type that is given the operand."""
    operand, listed = overloads.settled(operand), types.referred(declared)
    if isinstance(operand, Braces) and isinstance(listed, Placeholder):
        is_list = getattr(listed.template, "name", "") == "initializer_list"
        items = operand.items if is_list else []
        return all(deduce(listed.arguments[0], types.decayed(n.type), bindings) for n in items)
    if isinstance(operand, Braces | Functions) or not has_placeholder(declared):
        return True
    if isinstance(declared, Reference):
        return deduce(declared.to, operand.type, bindings)
    return deduce(declared, types.decayed(operand.type), bindings)


def substituted(type: CType, bindings: Mapping[str, Argument]) -> CType:
    """For `auto`, with the stars and the ampersand around it."""
    if isinstance(type, Pointer | Reference):
        inner = substituted(type.to, bindings)
        return (
            Pointer(inner, const=type.const)
            if isinstance(type, Pointer)
            else Reference(inner, type.takes_temporaries)
        )
    found = bindings.get(type.name) if isinstance(type, Placeholder) else None
    return (
        type if not isinstance(found, CType) else types.with_const(found) if type.const else found
    )


def deduced_type(declared: CType, operand: tree.Expression) -> CType:
    bindings: Bindings = {}
    deduce_from(declared, operand, bindings)
    if isinstance(declared, Reference) and isinstance(operand, tree.Lvalue):
        declared = Reference(declared.to)
    if has_placeholder(type := substituted(declared, bindings)):
        raise CompileError(f"the type {declared} cannot be worked out from this", operand.span)
    return type


def deduced_function(
    template: Template,
    explicit: Sequence[Argument],
    given: Sequence[tree.Expression],
    span: Span,
    *,
    must: bool = False,
) -> tree.Function | None:
    """None if the template does not fit these arguments; or, if it `must`, the reason is raised."""
    try:
        fixed, bindings = by_position(template, explicit, span), Bindings()
        pairs = zip(declaration_of(template).signature.parameters, given, strict=False)
        for declared, operand in pairs:
            own: Bindings = {}
            deduce_from(declared, operand, own)
            for name, found in own.items():
                if name not in fixed and bindings.setdefault(name, found) != found:
                    message = (
                        f"{name} of {template.name} would be both {bindings[name]} and {found}"
                    )
                    raise CompileError(message, operand.span, "Cast the arguments to one type.")
        function = instantiate(template, completed(template, bindings | fixed, span), span)
    except CompileError as error:
        if must or isinstance(error, InstantiationError):
            raise
        return None
    return function if isinstance(function, tree.Function) else None


def function_for(
    candidate: tree.Function | Template,
    explicit: Sequence[Argument],
    wanted: CType | None,
    span: Span,
) -> tree.Function | None:
    """The function itself, or a template's instance for a pointer to the `wanted` signature."""
    if isinstance(candidate, tree.Function):
        return candidate
    bindings: Bindings = {}
    try:
        deduce(declaration_of(candidate).signature, wanted, bindings)
        bindings |= by_position(candidate, explicit, span)
        function: tree.Function = instantiate(candidate, completed(candidate, bindings, span), span)
    except CompileError:
        return None
    return function
