"""Uses a value as Python would: as an operand, a condition, a type, items, or an arm of a choice.

Where Python would call a special method of a struct's class and a kernel does not, it is refused.
"""

from __future__ import annotations

import ast
import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from types import FunctionType
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend import outlines, values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.definition import read_definition
from playground.compiler.frontend.numba_names import placed_at
from playground.compiler.frontend.values import (
    Alternatives,
    AxesError,
    Complex,
    Formatted,
    Lazy,
    Matrix,
    Method,
    Opaque,
    Range,
    Records,
    Static,
    Struct,
    Value,
    Vector,
    View,
)
from playground.compiler.frontend.variables import merge
from playground.compiler.ir import build, nodes as ir
from playground.compiler.ir.types import Type, type_of_dtype
from playground.compiler.language import NAMES, Coordinates
from playground.compiler.lowering.arithmetic import operate
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.scalars import Scalar, Weak, constant_of, convert

# `dataclass` and `NamedTuple` write these themselves, from a string.
_GENERATED = ("new", "init", "setattr", "eq", "lt", "le", "gt", "ge", "repr")


@dataclass(frozen=True)
class Site:
    """The place where a function or an operator is applied."""

    context: Context
    node: ast.expr | ast.stmt

    @property
    def span(self) -> Span:
        return self.context.span(self.node)

    @property
    def callee_span(self) -> Span:
        return self.context.span(getattr(self.node, "func", self.node))

    @property
    def title(self) -> str:
        return self.callee_span.text

    def error(self, message: str, hint: str = "") -> CompileError:
        return CompileError(message, self.span, hint)

    def scalars(self, given: Iterable[Value]) -> list[Scalar]:
        return [as_scalar(value, self.span) for value in given]

    def operate(self, op: str, *operands: Value) -> Scalar:
        return operate(self.context, op, self.scalars(operands), self.span)

    def library(self, function: Any, *args: Value) -> Value:
        """Inlines one of our own helpers. All that it does is placed at this site."""
        definition = placed_at(read_definition(function), self.span)
        return self.context.inline(self, definition, dict(zip(definition.names, args, strict=True)))

    def type_of(self, value: Value) -> Type:
        return self.context.kind(as_scalar(value, self.span)).type

    def result(self, type: Type, name: str, suffix: str = "") -> ir.Variable:
        """A variable for what the call gives. It has the user's name for that, if there is one."""
        context = self.context
        named = context.target_source is self.node and context.target_name
        variable = ir.Variable((named or name) + suffix, type)
        if named:
            context.results.add(variable)
        return variable

    def array(self, value: Value) -> View:
        """The first argument of a function that takes an array and an index."""
        if isinstance(value, View):
            return value
        given = "an element" if isinstance(value, ir.Load) else values.describe(value)
        raise self.error(
            f"{self.title}() takes an array first, not {given}",
            f"Give the array and the index apart: {self.title}(a, i, ...), or (a, (i, j), ...).",
        )

    def element_dtype(self, value: Value) -> Type | np.dtype[Any]:
        """As `dtype`, but it may be complex or structured."""
        if isinstance(value, Static) and value.thing is complex:
            value = values.complex_dtype(self.context.default_float)
        if isinstance(value, Static) and isinstance(value.thing, np.dtype):
            return value.thing
        return self.dtype(value)

    def dtype(self, value: Value) -> Type:
        if isinstance(value, Type):
            return value
        thing = value.thing if isinstance(value, Static) else None
        if isinstance(thing, str):
            thing = NAMES.get(thing, bool if thing == "bool" else None)
        if isinstance(thing, Type):
            return thing
        if thing is float or thing is int:
            return self.context.default_float if thing is float else Type.I64
        concrete = isinstance(thing, type) and (thing is bool or thing in np.sctypeDict.values())
        if concrete and (found := type_of_dtype(np.dtype(cast(type, thing)))):
            return found
        examples = "np.float32, np.int32" if self.context.dialect.numba_library else "f32, i32, u8"
        raise self.error(
            f"a type is needed here, not {values.describe(value)}",
            f"Write {examples} and so on, or a.dtype for the type of an array.",
        )


def defines(kind: type, method: str) -> bool:
    """Whether the user wrote a `__method__` for the class."""
    found = inspect.getattr_static(kind, f"__{method}__", None)
    found = found.__func__ if isinstance(found, staticmethod) else found
    if not isinstance(found, FunctionType) or found.__module__ in ("collections", "dataclasses"):
        return False
    return not (method in _GENERATED and inspect.unwrap(found).__code__.co_filename == "<string>")


def refuse_methods(value: Value | type, span: Span, *methods: str) -> None:
    """Raises if the class defines one of these methods, which Python would call here."""
    kind = value.kind if isinstance(value, Struct) else value
    for method in methods:
        if isinstance(kind, type) and defines(kind, method):
            raise CompileError(
                f"{kind.__name__} has a method __{method}__, which a kernel would not call",
                span,
                "Do its work in a plain method or a helper, and call that.",
            )


def items_in(value: tuple[Value, ...], span: Span) -> tuple[Value, ...]:
    """What Python gets by iterating over the value."""
    if isinstance(value, Opaque):
        raise CompileError(f"{values.describe(value)} has no items to take here", span)
    by_index = isinstance(value, Struct) and not issubclass(value.kind, tuple)
    refuse_methods(value, span, "iter", *["getitem"] * by_index)
    return value


def dataclass_option(value: Value, name: str) -> bool | None:
    """An option of `@dataclass`, such as `frozen`. None if the value is no dataclass."""
    kind = value.kind if isinstance(value, Struct) else None
    options = getattr(kind, "__dataclass_params__", None)
    return None if options is None else bool(getattr(options, name))


def is_mutable(value: Value) -> bool:
    return dataclass_option(value, "frozen") is False


def compared_items(value: tuple[Value, ...], span: Span, method: str) -> tuple[Value, ...]:
    """The items that a tuple's or a dataclass's default comparison uses."""
    refuse_methods(value, span, method)
    option = "eq" if method == "eq" else "order"
    if not isinstance(value, Struct) or (enabled := dataclass_option(value, option)) is None:
        return value
    if not enabled:
        raise CompileError(
            f"{value.kind.__name__} values cannot be compared like this",
            span,
            f"Write @dataclass({option}=True), or compare their fields.",
        )
    fields = value.kind.__dataclass_fields__  # type: ignore[attr-defined]
    return tuple(
        item for name, item in zip(value.names, value, strict=True) if fields[name].compare
    )


def as_scalar(value: Value, span: Span) -> Scalar:
    if values.is_scalar(value):
        return value
    hint = ""
    match value:
        case View(array, indices) if value.rank == 0:
            return ir.Load(array, indices, span=span)
        case Alternatives() if value.rank == 0:
            return values.picked(value, lambda v: ir.Load(v.array, v.indices, span=span), span)
        case View(array):
            axes = ", ".join("ijklmnpq"[: array.rank])
            hint = f"A thread works on single elements. Index every axis: {array.name}[{axes}]."
        case Lazy() | Records() if values.rank_of(value):
            name = next((v.array.name.partition(".")[0] for v in values.views_in(value)), "x")
            hint = f"Index the arrays, as in {name}[i], or reduce them with sum(...) or max(...)."
        case Records() if value.dtype.names:
            hint = f"Take one of its fields, such as .{value.names[0]}."
        case Complex():
            hint = "This takes real numbers only. Use .real, .imag or abs(...)."
        case Vector() | Matrix():
            hint = "Take one item with [0], or fold them with sum(v), any(v) or all(v)."
            hint += "\nItem by item, write where(condition, a, b), and &, | and ~ for logic."
        case Method():
            hint = "To call it, add parentheses."
        case Struct() if value.names:
            hint = f"Take one of its fields, such as .{value.names[0]}."
        case Static(str()) | Formatted():
            hint = "Strings exist only at compile time, to compare or print. Use a number instead."
        case tuple():
            hint = "Unpack it first, as in i, j = index(), or take one item with [0]."
        case Static(Coordinates() as coordinates):
            raise CompileError(f"{coordinates} has three parts", span, f"Write {coordinates}.x.")
        case Static(None):
            hint = "If this calls a helper, the helper needs a return statement."
        case Static(thing) if callable(thing):
            hint = "To call it, add parentheses."
    error = (
        AxesError if type(value) in (View, tuple, values.Listed, Records, Lazy) else CompileError
    )
    raise error(f"a number is needed here, not {values.describe(value)}", span, hint)


def truth(value: Value, span: Span) -> ir.Expression:
    if isinstance(value, Static) and not callable(value.thing):
        if value.thing is None or isinstance(value.thing, str):
            return build.const(bool(value.thing), Type.BOOL, span)
    elif isinstance(value, Complex):
        return build.apply("or", *(truth(part, span) for part in value), span=span)
    elif values.has_items(value) and not isinstance(value, Vector | Matrix):
        refuse_methods(value, span, "bool", "len")
        is_object = dataclass_option(value, "eq") is not None
        return build.const(is_object or bool(value), Type.BOOL, span)
    return convert(as_scalar(value, span), Type.BOOL, span)


def as_integer(context: Builder, value: Value, role: str, span: Span) -> Scalar:
    return context.require_integer(as_scalar(value, span), role, span)


def as_index(context: Builder, value: Value, span: Span) -> ir.Expression:
    return context.as_index(as_scalar(value, span), span)


def compile_time_integer(value: Value, role: str, span: Span) -> int:
    number = constant_of(value)
    if isinstance(number, int) and not isinstance(number, bool):
        return number
    if number is not None or not values.is_scalar(value):
        raise CompileError(f"{role} must be an integer, not {values.describe(value)}", span)
    raise CompileError(
        f"{role} must be known at compile time",
        span,
        "Use a number, a global constant, or a parameter marked as in n: Comptime[int].\n"
        "Shapes and block_dim can size a shared or local array, but are not known here.",
    )


def array_length(context: Context, value: Value, role: str, span: Span) -> int:
    """It may come from shapes and from `block_dim`, and the kernel is then compiled for those."""
    if isinstance(value, Weak) and value.of_sizes:
        return context.size(value, span) or 0
    return compile_time_integer(value, role, span)


def compile_time_range(value: Range, span: Span) -> range:
    start, stop, step = (compile_time_integer(b, "an unrolled range", span) for b in value.bounds)
    return range(start, stop, step)


def choose(
    context: Context,
    condition: ir.Expression,
    then: Callable[[], Value],
    otherwise: Callable[[], Value],
    node: ast.expr | ast.stmt,
) -> Value:
    """Lowers each arm so that it runs only when it is taken."""
    if isinstance(condition, ir.Const):
        return then() if condition.value else otherwise()
    span = context.span(node)
    frame, before = context.frame, context.frame.environment
    with context.nested(span), context.capture() as first_statements:
        first = _element_if_whole(then(), span)
    after_first, frame.environment = frame.environment, before
    with context.nested(span), context.capture() as second_statements:
        second = _element_if_whole(otherwise(), span)
        second = context.conformed(second, first, span)
    if not (before is after_first is frame.environment):  # an arm has a :=
        frame.environment = merge([after_first, frame.environment])
    with context.capture() as loads:
        first = context.conformed(first, second, span)
    first_statements += loads
    if outlines.outline(first) != outlines.outline(second):
        context.webs.spills.keep((first, second))
        raise CompileError(
            f"this chooses between {values.describe(first)} and {values.describe(second)}",
            span,
            "Only numbers, arrays of one type and rank, and like tuples or structs of them, can be "
            "chosen at run time.\nWrite an if, with the use in each arm.",
        )
    first = outlines.blend(first, second)
    pairs = list(zip(values.leaves(first), values.leaves(second), strict=True))
    kinds = [context.common_kind(pair, span) for pair in pairs]
    arms = []
    for side, statements in enumerate((first_statements, second_statements)):
        with context.capture() as checks:
            typed = zip(pairs, kinds, strict=True)
            arms.append([context.adopt(pair[side], kind.type, span) for pair, kind in typed])
        statements += checks
    if len(pairs) == 1 and not first_statements and not second_statements:
        chosen = build.choice(condition, arms[0][0], arms[1][0], span)
        exactly = partial(_choice_in_type, condition, pairs[0], chosen.span)
        result = Weak(chosen, kinds[0].traits, exactly) if kinds[0].weak else chosen
        return values.map_leaves(first, lambda _: result)
    variables = [ir.Variable("chosen", kind.type) for kind in kinds]
    for statements, arm in zip((first_statements, second_statements), arms, strict=True):
        statements += (ir.Assign(v, e, span=span) for v, e in zip(variables, arm, strict=True))
    context.emit(ir.If(condition, tuple(first_statements), tuple(second_statements), span=span))
    reads = (build.read(variable, span) for variable in variables)
    results = (Weak(r, k.traits) if k.weak else r for r, k in zip(reads, kinds, strict=True))
    return values.map_leaves(first, lambda _: next(results))


def _element_if_whole(value: Value, span: Span) -> Value:
    return as_scalar(value, span) if isinstance(value, View) and value.rank == 0 else value


def _choice_in_type(
    condition: ir.Expression, arms: tuple[Scalar, Scalar], span: Span, type: Type
) -> ir.Expression:
    return build.choice(condition, convert(arms[0], type, span), convert(arms[1], type, span), span)
