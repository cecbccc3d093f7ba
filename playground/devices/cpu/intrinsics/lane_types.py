"""Teaches Numba the types of generated code: groups of lanes, arrays and counted loops.

Numba's own numbers widen (`i32 + i32` is int64, `f32 * 0.5` is float64), so generated code holds
even its scalars in these types. A Python literal takes the type of the operand that it meets.
"""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from numba import types
from numba.core import cgutils
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model

from playground.compiler.analysis.uniformity import Spread, spread_of_op
from playground.compiler.ir import OPS, Type
from playground.compiler.ir.nodes import Space
from playground.devices.cpu.intrinsics import memory, vectors
from playground.devices.cpu.intrinsics.operations import OPERATIONS, OPERATORS, cast
from playground.devices.cpu.intrinsics.vectors import INT32, SCALAR, Vector, branch, constant

_POLL_BITS = 10  # a polling loop checks the stop flag about once in a thousand iterations


class Lanes(types.Type):  # type: ignore[misc]
    """A `prefix` is a mask of the first so many lanes, and is held as their count."""

    def __init__(
        self, type: Type, width: int = SCALAR, linear: bool = False, prefix: bool = False
    ) -> None:
        self.type, self.width, self.prefix = type, width, prefix
        self.spread = Spread.LINEAR if linear else Spread.VARYING if width else Spread.UNIFORM
        kind = "prefix" if prefix else self.spread.value
        super().__init__(f"{kind} {type}" + f" x {width}" * bool(width))

    def unify(self, context: Any, other: Any) -> Lanes | None:
        """A loop's mask starts as a prefix, and loses lanes in any order."""
        return other if self.prefix and other == Lanes(self.type, self.width) else None


class Array(types.Type):  # type: ignore[misc]
    """The type of an array. A strided one also holds the `layout` numbers of `memory.Access`."""

    def __init__(
        self,
        type: Type,
        rank: int,
        space: Space,
        checked: bool = False,
        layout: int = 0,
        streamed: bool = False,
    ) -> None:
        self.type, self.rank, self.space = type, rank, space
        self.checked, self.layout, self.per_lane = checked, layout, space is Space.LOCAL
        self.streamed = streamed
        super().__init__(f"array({type}, {rank}, {space}, {checked=}, {layout=}, {streamed=})")


class Steps(types.SimpleIteratorType):  # type: ignore[misc]
    """The type of a counted loop. One that `polls` returns soon after the launch is stopped."""

    def __init__(self, type: Type, polls: bool = False) -> None:
        self.polls = polls
        super().__init__(f"steps({type}, {polls=})", Lanes(type))


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        held = INT32 if lanes.prefix else vectors.llvm_type(lanes.type, lanes.width)
        super().__init__(manager, lanes, held)


@register_model(Array)
class _ArrayModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, array: Array) -> None:
        members = [("address", types.int64), ("frame", types.int64), ("site", types.int64)]
        members += [(f"size_{n}", types.int64) for n in range(array.rank + array.layout)]
        super().__init__(manager, array, members)


@register_model(Steps)
class _StepsModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, steps: Steps) -> None:
        value = steps.yield_type
        members = [("next", types.EphemeralPointer(value)), ("stop", value), ("step", value)]
        if steps.polls:
            members += [("frame", types.int64), ("next_poll", types.EphemeralPointer(value))]
        super().__init__(manager, steps, members)


def as_vector(builder: Any, numba_type: Any, raw: Any, type: Type, width: int = SCALAR) -> Vector:
    """An argument of a call. A plain Python number becomes a constant of `type`."""
    if isinstance(numba_type, Lanes) and numba_type.prefix:
        return vectors.lane_numbers(builder, numba_type.width) < Vector(
            builder, raw, Type.I32, SCALAR
        )
    if isinstance(numba_type, Lanes):
        return Vector(builder, raw, numba_type.type, numba_type.width).spread(width)
    if isinstance(numba_type, types.Literal):
        return constant(builder, type.convert(numba_type.literal_value), type, width)
    if isinstance(numba_type, types.Boolean):
        return Vector(builder, raw, Type.BOOL, SCALAR).spread(width)
    source = Type.F64 if isinstance(numba_type, types.Float) else Type.I64
    number = Vector(builder, raw, source, SCALAR)
    return (cast(number, type) if type.is_half else number.to(type)).spread(width)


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
        builder, raws, (array, key, *_) = self.builder, self.raws, self.signature.args
        fields = cgutils.unpack_tuple(builder, raws[0], 3 + array.rank + array.layout)
        address, frame, site = (Vector(builder, raw, Type.I64, SCALAR) for raw in fields[:3])
        kinds = list(key) if array.rank else [key]
        parts = cgutils.unpack_tuple(builder, raws[1]) if array.rank else [raws[1]]
        type = next((kind.type for kind in kinds[1:] if isinstance(kind, Lanes)), Type.I32)
        mask, *indices = (as_vector(builder, t, r, type) for t, r in zip(kinds, parts, strict=True))
        sizes = [Vector(builder, raw, Type.I64, SCALAR).to(type) for raw in fields[3:]]
        linear = getattr(kinds[-1], "spread", None) is Spread.LINEAR
        return memory.Access(
            array.type,
            address,
            frame,
            site,
            mask,
            sizes[: array.rank],
            indices,
            array.checked,
            array.per_lane,
            linear,
            sizes[array.rank :],
            Vector(builder, parts[0], Type.I32, SCALAR) if kinds[0].prefix else None,
            array.streamed,
        )

    def structure(self, *fields: Any) -> Any:
        value = self.context.get_constant_undef(self.signature.return_type)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, getattr(field, "raw", field), position)
        return value


# A rule takes the Numba types of the arguments. It gives the result's type, and what emits it.
Rule = tuple[Any, Callable[[Call], Any]]


def _lowering(emit: Callable[[Call], Any]) -> Callable[..., Any]:
    """Adapts `emit` to the signature of Numba's lowering functions."""

    def lower(context: Any, *rest: Any) -> Any:
        value = emit(Call(context, *rest))
        return context.get_dummy_value() if value is None else getattr(value, "raw", value)

    return lower


def function(rule: Callable[..., Rule], name: str = "", arity: int = 0) -> Any:
    """A function for generated code: a Numba intrinsic that emits LLVM instructions directly."""

    def typer(typing_context: Any, *arguments: Any) -> Any:
        result, emit = rule(*arguments)
        return result(*arguments), _lowering(emit)

    count = arity or len(inspect.signature(rule).parameters)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"argument_{n}", kind) for n in range(count + 1)]
    vars(typer)["__signature__"] = inspect.Signature(parameters)
    typer.__name__ = typer.__qualname__ = name or rule.__name__
    return intrinsic(prefer_literal=True)(typer)


def common_lanes(arguments: Sequence[Any]) -> tuple[Type, int]:
    """The element type and width that these arguments are brought to."""
    lanes = [argument for argument in arguments if isinstance(argument, Lanes)]
    return lanes[0].type, max(argument.width for argument in lanes)


def type_op(op: str, arguments: Sequence[Any]) -> Lanes:
    type, width = common_lanes(arguments)
    spreads = [getattr(argument, "spread", Spread.UNIFORM) for argument in arguments]
    return Lanes(OPS[op].rule.result(type), width, spread_of_op(op, spreads) is Spread.LINEAR)


def emit_op(op: str, call: Call) -> Vector:
    type, width = common_lanes(call.signature.args)
    return OPERATIONS[op](*(call.vector(n, type, width) for n in range(len(call.raws))))


def _register(function: Any, owner: type, typer: Callable[..., Any]) -> None:
    """Types the built-in `function` wherever an argument is an `owner`."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        prefer_literal = True
        # Numba tries templates for the CPU before its many generic ones, which saves much time.
        metadata: ClassVar = {"target": "cpu"}

        def generic(self, arguments: Sequence[Any], keywords: Any) -> Any:
            ours = any(isinstance(argument, owner) for argument in arguments)
            return typer(*arguments)(*arguments) if ours else None

    infer_global(function)(Template)


def _register_operator(op: str, function: Any) -> None:
    _register(function, Lanes, lambda *arguments: type_op(op, arguments))
    mixed = [(Lanes, Lanes), (Lanes, types.Number), (types.Number, Lanes)]
    for operands in mixed if OPS[op].arity == 2 else [(Lanes,)]:
        lower_builtin(function, *operands)(_lowering(partial(emit_op, op)))


def _type_load(array: Array, key: Any) -> Lanes:
    mask, *indices = key if array.rank else [key]
    varies = array.per_lane or any(getattr(index, "width", SCALAR) for index in indices)
    return Lanes(array.type, mask.width if varies else SCALAR)


def _load(call: Call) -> Vector:
    return memory.load(call.access())


def _store(call: Call) -> None:
    access = call.access()
    memory.store(access, call.vector(2, access.type))


def _lower_cast(context: Any, builder: Any, source: Lanes, target: Lanes, raw: Any) -> Any:
    return as_vector(builder, source, raw, target.type).raw


def _before(current: Vector, end: Vector, step: Vector) -> Vector:
    return (step > 0).select(current < end, current > end)


def next_poll(current: Vector, stop: Vector, step: Vector) -> Vector:
    """The value of the counter at which a polling loop next checks the stop flag."""
    unsigned = Type.U32 if current.type.bits == 32 else Type.U64
    left = (step > 0).select(stop - current, current - stop).to(unsigned)
    is_far = _before(current, stop, step) & ((left >> _POLL_BITS) > abs(step).to(unsigned))
    return is_far.select(current + (step << _POLL_BITS), stop)


def _lower_next(context: Any, builder: Any, signature: Any, raws: Any, result: Any) -> None:
    type = signature.args[0].yield_type.type
    place, *fields = cgutils.unpack_tuple(builder, raws[0], 3 + 2 * signature.args[0].polls)
    current = Vector(builder, builder.load(place), type, SCALAR)
    stop, step = map(current.like, fields[:2])

    def poll() -> Vector:
        """Checks the stop flag, and moves the limit, so that other iterations need no more test."""
        frame, more = Vector(builder, fields[2], Type.I64, SCALAR), _before(current, stop, step)
        with builder.if_then(more.raw, likely=False):
            with builder.if_then(memory.is_stopped(frame).raw, likely=False):
                context.call_conv.return_native_none(builder)
            builder.store(next_poll(current, stop, step).raw, fields[3])
        return more

    if signature.args[0].polls:
        going = _before(current, current.like(builder.load(fields[3])), step)
        result.set_valid(branch(going, lambda: going, poll).raw)
    else:
        result.set_valid(_before(current, stop, step).raw)
    result.yield_(current.raw)
    builder.store((current + step).raw, place)


def register() -> None:
    for op, function in OPERATORS.items():
        _register_operator(op, function)
    lower_cast(Lanes, Lanes)(_lower_cast)
    _register(bool, Lanes, lambda _: types.boolean)
    lower_builtin(bool, Lanes)(lambda context, builder, signature, raws: raws[0])
    _register(operator.getitem, Array, _type_load)
    lower_builtin(operator.getitem, Array, types.Any)(_lowering(_load))
    _register(operator.setitem, Array, lambda *_: types.none)
    lower_builtin(operator.setitem, Array, types.Any, types.Any)(_lowering(_store))
    lower_builtin("getiter", Steps)(lambda context, builder, signature, raws: raws[0])
    lower_builtin("iternext", Steps)(iternext_impl(RefType.UNTRACKED)(_lower_next))
