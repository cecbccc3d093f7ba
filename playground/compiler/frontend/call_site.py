"""The place where a function or an operator is applied, with what its lowering needs there."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import as_scalar
from playground.compiler.frontend.subscripts import Subscript, entries_of
from playground.compiler.frontend.values import Static, Value, View, describe
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type, type_of_dtype
from playground.compiler.language import NAMES
from playground.compiler.lowering.arithmetic import operate
from playground.compiler.lowering.scalars import Scalar


@dataclass(frozen=True)
class Site:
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

    def scalars(self, values: Iterable[Value]) -> list[Scalar]:
        return [as_scalar(value, self.span) for value in values]

    def operate(self, op: str, *values: Value) -> Scalar:
        return operate(self.context, op, self.scalars(values), self.span)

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
        given = "an element" if isinstance(value, ir.Load) else describe(value)
        raise self.error(
            f"{self.title}() takes an array first, not {given}",
            f"Give the array and the index apart: {self.title}(a, i, ...), or (a, (i, j), ...).",
        )

    def index(self, value: Value) -> list[Subscript]:
        """The second argument of such a function."""
        written = getattr(self.node, "args", [])
        plain = len(written) > 1 and not any(isinstance(n, ast.Starred) for n in written[:2])
        return entries_of(self.context, value, written[1] if plain else cast(ast.expr, self.node))

    def dtype(self, value: Value) -> Type:
        if isinstance(value, Type):
            return value
        thing = value.thing if isinstance(value, Static) else None
        if isinstance(thing, str):
            thing = NAMES.get(thing, bool if thing == "bool" else None)
        if thing is float or thing is int:
            return self.context.default_float if thing is float else Type.I64
        concrete = isinstance(thing, type) and (thing is bool or thing in np.sctypeDict.values())
        if concrete and (found := type_of_dtype(np.dtype(cast(type, thing)))):
            return found
        examples = "np.float32, np.int32" if self.context.dialect.numba_library else "f32, i32, u8"
        raise self.error(
            f"a type is needed here, not {describe(value)}",
            f"Write {examples} and so on, or a.dtype for the type of an array.",
        )
