"""Random numbers, each a pure function of a seed and a counter."""

from __future__ import annotations

import ast
import math
from collections.abc import Callable

from playground.compiler.frontend import conversions, values
from playground.compiler.frontend.conversions import Site
from playground.compiler.frontend.values import Value, within
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.language import streams
from playground.compiler.lowering.scalars import Scalar, convert

# Changes the key, so that the normal and the uniform number of one counter are independent.
_NORMAL_STREAM = 0x9E3779B97F4A7C15
_RANDOM_HINT = (
    "Give each number its own counter, such as the thread's index, and scale the result:\n"
    "low + (high - low) * random.uniform(seed, i)."
)


def _random_word(call: Site, value: Value) -> ir.Expression:
    if not call.type_of(value).is_integer:
        raise call.error(
            f"{call.title}() takes a seed and a counter, which are integers", _RANDOM_HINT
        )
    return convert(conversions.as_scalar(value, call.span), Type.U64, call.span)


def _random_bits(call: Site, seed: Value, counter: Value, stream: int = 0) -> Scalar:
    """A pure function of both. If the counter is a tuple, each item's bits key the next item."""
    key = _random_word(call, seed)
    key = build.apply("xor", key, stream, span=call.span) if stream else key
    parts = [part for part in within(counter) if not values.is_tuple_or_list(part)]
    for part in parts or [counter]:
        key = _random_word(call, call.operate("random_bits", key, _random_word(call, part)))
    return key


def _fraction(call: Site, bits: Scalar, count: int) -> Scalar:
    """The top `count` of 64 bits as a float from 0 to 1."""
    top = convert(call.operate("shift_right", bits, 64 - count), Type.U32, call.span)
    return call.operate("multiply", build.cast(top, call.context.default_float), 2.0**-count)


def _refuse_literals(call: Site, counter: Value, least: Value) -> None:
    """`random.uniform(0, 1)` is Python's own function, and would give every thread one number."""
    written = (getattr(node, "operand", node) for node in getattr(call.node, "args", ()))
    literal = [isinstance(node, ast.Constant) for node in written] == [True, True]
    if literal and isinstance(counter, int) and isinstance(least, int) and counter > least:
        raise call.error(
            f"{call.title}() takes a seed and a counter, so all threads would get one number here",
            _RANDOM_HINT,
        )


def _uniform(call: Site, seed: Value, counter: Value) -> Value:
    _refuse_literals(call, counter, seed)
    return _fraction(call, _random_bits(call, seed, counter), 24)  # exact, so the same everywhere


def _normal(call: Site, seed: Value, counter: Value) -> Value:
    """Box and Muller's transform, of the high word and the low one."""
    _refuse_literals(call, counter, 0)
    operate = call.operate
    bits = call.context.hold(_random_bits(call, seed, counter, _NORMAL_STREAM), "bits")
    high = call.operate("or", bits, 1 << 32)  # never zero
    radius = operate("sqrt", operate("multiply", operate("log", _fraction(call, high, 32)), -2.0))
    turn = _fraction(call, operate("shift_left", bits, 32), 24)
    return operate("multiply", radius, operate("cos", operate("multiply", turn, math.tau)))


def _integers(call: Site, seed: Value, counter: Value, low: Value, high: Value) -> Value:
    bounds = (conversions.as_integer(call.context, n, "a bound", call.span) for n in (low, high))
    return call.library(streams.integers, _random_word(call, seed), counter, *bounds)


ON_NUMBERS: dict[str, Callable[..., Value]] = {
    "random.uniform": _uniform,
    "random.normal": _normal,
    "random.integers": _integers,
}
FUNCTIONS: dict[str, Callable[..., Value]] = {
    "random.stream": lambda call, seed, counter: call.library(streams.stream, seed, counter),
    "random_word": _random_bits,
}
