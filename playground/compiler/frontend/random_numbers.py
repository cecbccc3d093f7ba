"""Counter-based random numbers: pure functions of a seed and a counter, so they have no state."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.call_site import Call
from playground.compiler.frontend.conversions import as_scalar
from playground.compiler.frontend.values import Value, within
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.lowering.scalars import Scalar, convert

# Changes the key, so that a normal number tells nothing of the uniform one of the same counter.
_NORMAL_STREAM = 0x9E3779B97F4A7C15
_HINT = (
    "Give each number its own counter, such as the thread's index, and scale the result:\n"
    "low + (high - low) * random.uniform(seed, i)."
)


def _word(call: Call, value: Value) -> ir.Expression:
    if not call.type_of(value).is_integer:
        raise CompileError(
            f"{call.title}() takes a seed and a counter, which are integers",
            call.span,
            _HINT,
        )
    return convert(as_scalar(value, call.span), Type.U64, call.span)


def _bits(call: Call, seed: Value, counter: Value, stream: int = 0) -> Scalar:
    """Each item of a tuple makes the key for the next."""
    key = _word(call, seed)
    if stream:
        key = build.apply("xor", key, build.const(stream, Type.U64, call.span), span=call.span)
    parts = [part for part in within(counter) if type(part) is not tuple]
    for part in parts or [counter]:
        key = _word(call, call.operate("random_bits", key, _word(call, part)))
    return key


def _fraction(call: Call, bits: Scalar, count: int) -> Scalar:
    """The top `count` of 64 bits as a float from 0 to 1."""
    top = convert(call.operate("shift_right", bits, 64 - count), Type.U32, call.span)
    return call.operate("multiply", build.cast(top, call.context.default_float), 2.0**-count)


def _refuse_literals(call: Call, counter: Value, least: Value) -> None:
    """`random.uniform(0, 1)` is Python's own function, and would give every thread one number."""
    written = (getattr(node, "operand", node) for node in getattr(call.node, "args", ()))
    literal = [isinstance(node, ast.Constant) for node in written] == [True, True]
    if literal and isinstance(counter, int) and isinstance(least, int) and counter > least:
        raise CompileError(
            f"{call.title}() takes a seed and a counter, so all threads would get one number here",
            call.span,
            _HINT,
        )


def _uniform(call: Call, seed: Value, counter: Value) -> Value:
    _refuse_literals(call, counter, seed)
    return _fraction(call, _bits(call, seed, counter), 24)  # exact, so the same everywhere


def _normal(call: Call, seed: Value, counter: Value) -> Value:
    """Box and Muller's transform, of the high word and the low one."""
    _refuse_literals(call, counter, 0)
    operate = call.operate
    bits = call.context.hold(_bits(call, seed, counter, _NORMAL_STREAM), "bits")
    high = call.operate("or", bits, 1 << 32)  # never zero
    radius = operate("sqrt", operate("multiply", operate("log", _fraction(call, high, 32)), -2.0))
    turn = _fraction(call, operate("shift_left", bits, 32), 24)
    return operate("multiply", radius, operate("cos", operate("multiply", turn, math.tau)))


FUNCTIONS: dict[str, Callable[..., Value]] = {"random.uniform": _uniform, "random.normal": _normal}
