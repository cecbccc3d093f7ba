"""Makes the functions of generated code: Numba intrinsics that emit LLVM instructions directly."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from numba.core import cgutils
from numba.extending import intrinsic

from playground.compiler.ir.types import Type
from playground.devices.cpu.intrinsics import memory
from playground.devices.cpu.intrinsics.lane_types import access_of, as_vector
from playground.devices.cpu.intrinsics.vectors import SCALAR, Vector


class Call:
    """The arguments of a call that is being lowered."""

    def __init__(self, context: Any, builder: Any, signature: Any, raws: Sequence[Any]) -> None:
        self.context, self.builder, self.signature, self.raws = context, builder, signature, raws

    def vector(self, position: int, type: Type = Type.I64, width: int = SCALAR) -> Vector:
        numba_type, raw = self.signature.args[position], self.raws[position]
        return as_vector(self.builder, numba_type, raw, type, width)

    def items(self, position: int) -> list[Any]:
        """The raw values in a tuple."""
        return list(cgutils.unpack_tuple(self.builder, self.raws[position]))

    def access(self) -> memory.Access:
        """What the first two arguments name: an array, and a mask with indices."""
        return access_of(self.builder, self.signature, self.raws)

    def structure(self, *fields: Any) -> Any:
        value = self.context.get_constant_undef(self.signature.return_type)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, getattr(field, "raw", field), position)
        return value


# A rule takes the Numba types of the arguments. It gives the result's type, and what emits it.
Rule = tuple[Any, Callable[[Call], Any]]


def function(rule: Callable[..., Rule], name: str = "", arity: int = 0) -> Any:
    def typer(typing_context: Any, *arguments: Any) -> Any:
        result, emit = rule(*arguments)

        def lower(context: Any, *rest: Any) -> Any:
            value = emit(Call(context, *rest))
            return context.get_dummy_value() if value is None else getattr(value, "raw", value)

        return result(*arguments), lower

    count = arity or len(inspect.signature(rule).parameters)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"argument_{n}", kind) for n in range(count + 1)]
    vars(typer)["__signature__"] = inspect.Signature(parameters)
    typer.__name__ = typer.__qualname__ = name or rule.__name__
    return intrinsic(prefer_literal=True)(typer)
