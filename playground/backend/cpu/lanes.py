"""The names that generated code imports.

A value is one scalar that all lanes share, or a vector with a lane for each thread. Arrays take a
mask of the active lanes before their indices: `x[active, i, j]`.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from typing import Any

from numba import cfunc, types
from numba.core import cgutils
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.extending import intrinsic

from playground.backend.cpu import control, lane_types, operations
from playground.backend.cpu import frame as slots
from playground.backend.cpu.lane_types import Array, Lanes, Steps, as_vector, common_lanes
from playground.backend.cpu.vectors import INT32, SCALAR, Vector, lane_numbers
from playground.ir.ops import OPS
from playground.ir.types import Type

lane_types.register()

inf, nan = math.inf, math.nan

_NEEDLESS = {
    *("InlineClosureLikes", "RewriteSemanticConstants", "DeadBranchPrune", "GenericRewrites"),
    *("InlineInlinables", "FindLiterallyCalls", "LiteralUnroll", "ReconstructSSA"),
    *("LiteralPropagationSubPipelinePass", "InlineOverloads", "NopythonRewrites"),
}


class _Pipeline(CompilerBase):  # type: ignore[misc]
    """Numba's own passes, less those that search for Python that generated code never has."""

    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.passes = [entry for entry in passes.passes if entry[0].__name__ not in _NEEDLESS]
        passes.finalize()
        return [passes]


def worker(function: Callable[[int], None]) -> Any:
    """Compiles the function that each worker thread calls with the address of its frame."""
    return cfunc(types.void(types.int64), pipeline_class=_Pipeline, _nrt=False)(function)


class _Call:
    """The arguments of a call that is being lowered."""

    def __init__(self, context: Any, builder: Any, signature: Any, raws: Sequence[Any]) -> None:
        self.context, self.builder, self.signature, self.raws = context, builder, signature, raws

    def vector(self, position: int, type: Type = Type.I64, width: int = SCALAR) -> Vector:
        numba_type, raw = self.signature.args[position], self.raws[position]
        return as_vector(self.builder, numba_type, raw, type, width)

    def structure(self, *fields: Any) -> Any:
        value = self.context.get_constant_undef(self.signature.return_type)
        for position, field in enumerate(fields):
            value = self.builder.insert_value(value, getattr(field, "raw", field), position)
        return value


# A rule takes the Numba types of the arguments. It gives the result's type, and what emits it.
_Rule = tuple[Any, Callable[[_Call], Any]]


def _function(rule: Callable[..., _Rule], name: str = "", arity: int = 0) -> Any:
    def typer(typing_context: Any, *arguments: Any) -> Any:
        result, emit = rule(*arguments)

        def lower(context: Any, *rest: Any) -> Any:
            value = emit(_Call(context, *rest))
            return context.get_dummy_value() if value is None else getattr(value, "raw", value)

        return result(*arguments), lower

    count = arity or len(inspect.signature(rule).parameters)
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter(f"argument_{n}", kind) for n in range(count + 1)]
    vars(typer)["__signature__"] = inspect.Signature(parameters)
    typer.__name__ = typer.__qualname__ = name or rule.__name__
    return intrinsic(prefer_literal=True)(typer)


def _cast_function(type: Type) -> Any:
    def rule(value: Any) -> _Rule:
        width = getattr(value, "width", SCALAR)
        return Lanes(type, width), lambda call: operations.cast(call.vector(0, type), type)

    return _function(rule, type.value)


def _op_function(op: str) -> Any:
    def rule(*arguments: Any) -> _Rule:
        lower = lane_types.lower_op(op)
        return lane_types.type_op(op, arguments), lambda c: lower(c, c.builder, c.signature, c.raws)

    return _function(rule, op, OPS[op].arity)


_CASTS = {type: _cast_function(type) for type in Type}
_TYPES = {id(function): type for type, function in _CASTS.items()}
globals().update({"boolean" if t is Type.BOOL else t.value: f for t, f in _CASTS.items()})
globals().update({op: _op_function(op) for op in OPS})


def _named_type(cast_function: Any) -> Type:
    return _TYPES[id(cast_function.typing_key)]


@_function
def where(condition: Lanes, then: Any, otherwise: Any) -> _Rule:
    type, width = common_lanes([then, otherwise])
    width = max(width, condition.width)
    return Lanes(type, width), lambda call: call.vector(0).select(
        call.vector(1, type, width), call.vector(2, type, width)
    )


@_function
def bitcast(value: Lanes, dtype: Any) -> _Rule:
    type = _named_type(dtype)
    return Lanes(type, value.width), lambda call: call.vector(0).bitcast(type)


@_function
def spread(value: Lanes, lanes: Any) -> _Rule:
    """The value with a lane for each thread."""
    width = lanes.literal_value
    return Lanes(value.type, width), lambda call: call.vector(0).spread(width)


@_function
def consecutive(first: Any, lanes: Any) -> _Rule:
    """first, first + 1, ...: an index with which an access is a single vector move."""
    width = lanes.literal_value
    return Lanes(
        Type.I32, width, linear=True
    ), lambda call: lane_numbers(call.builder, width) + call.vector(0, Type.I32)


@_function
def first_lane(value: Lanes) -> _Rule:
    return Lanes(value.type), lambda call: call.vector(0).lane(INT32(0))


@_function
def any_lane(mask: Lanes) -> _Rule:
    return Lanes(Type.BOOL), lambda call: call.vector(0).any()


@_function
def lanes_below(count: Any, lanes: Any) -> _Rule:
    """A mask of the first `count` lanes."""
    width = lanes.literal_value
    return Lanes(
        Type.BOOL, width
    ), lambda call: lane_numbers(call.builder, width) < call.vector(0, Type.I32)


@_function
def steps(start: Any, stop: Any, step: Any) -> _Rule:
    """`range`, for a counter that all lanes share."""
    typed = [bound.type for bound in (start, stop, step) if isinstance(bound, Lanes)]
    type = typed[0] if typed else Type.I32

    def emit(call: _Call) -> Any:
        place = cgutils.alloca_once_value(call.builder, call.vector(0, type).raw)
        return call.structure(place, call.vector(1, type), call.vector(2, type))

    return Steps(type), emit


@_function
def argument(frame: Any, slot: Any, dtype: Any) -> _Rule:
    type = _named_type(dtype)
    return Lanes(type), lambda call: control.read_slot(call.vector(0), call.vector(1), type)


@_function
def global_array(frame: Any, slot: Any, dtype: Any, rank: Any) -> _Rule:
    def emit(call: _Call) -> Any:
        base, first = call.vector(0), call.vector(1)
        axes = range(1, rank.literal_value + 1)
        shape = [control.read_slot(base, first + axis, Type.I32) for axis in axes]
        return call.structure(control.read_slot(base, first), base, base.lift(0), *shape)

    return Array(_named_type(dtype), rank.literal_value, per_lane=False), emit


def _scratch_array(name: str, per_lane: bool) -> Any:
    def rule(frame: Any, offset: Any, dtype: Any, shape: Any) -> _Rule:
        def emit(call: _Call) -> Any:
            builder, base = call.builder, call.vector(0)
            lengths = [builder.trunc(n, INT32) for n in cgutils.unpack_tuple(builder, call.raws[3])]
            address = control.read_slot(base, slots.SCRATCH) + call.vector(1).to(Type.I64)
            return call.structure(address, base, base.lift(0), *lengths)

        return Array(_named_type(dtype), len(shape), per_lane), emit

    return _function(rule, name)


shared_array = _scratch_array("shared_array", per_lane=False)
local_array = _scratch_array("local_array", per_lane=True)


@_function
def checked(array: Array, site: Any) -> _Rule:
    """The array with its bounds checked. A fault is reported under the number `site`."""
    result = Array(array.type, array.rank, array.per_lane, checked=True)
    return result, lambda call: call.builder.insert_value(call.raws[0], call.vector(1).raw, 2)


@_function
def clear(array: Array, size: Any) -> _Rule:
    def emit(call: _Call) -> None:
        builder = call.builder
        address = Vector(builder, builder.extract_value(call.raws[0], 0), Type.I64, SCALAR)
        cgutils.memset(builder, control.pointer(address, Type.U8), call.vector(1).raw, 0)

    return types.none, emit


@_function
def clear_lanes(array: Array, mask: Lanes, count: Any) -> _Rule:
    """Zeroes the active lanes' copies of a local array. The others may still need theirs."""

    def emit(call: _Call) -> None:
        builder, type = call.builder, Type.U8 if array.type is Type.BOOL else array.type
        address = Vector(builder, builder.extract_value(call.raws[0], 0), Type.I64, SCALAR)
        first = control.pointer(address, type, mask.width)
        with cgutils.for_range(builder, call.vector(2).raw) as loop:
            place = builder.gep(first, [loop.index])
            old = Vector(builder, builder.load(place, align=type.size), type, mask.width)
            builder.store(call.vector(1).select(0, old).raw, place, align=type.size)

    return types.none, emit


@_function
def claim_tile(frame: Any) -> _Rule:
    return Lanes(Type.I32), lambda call: control.claim_tile(call.vector(0))


@_function
def stopped(frame: Any) -> _Rule:
    """Whether a fault or an interrupt has ended the launch."""
    return Lanes(Type.BOOL), lambda call: control.is_stopped(call.vector(0))


@_function
def note_thread(frame: Any, x: Any, y: Any, z: Any) -> _Rule:
    """Keeps the first lane's coordinates, so that a fault can name its thread."""

    def emit(call: _Call) -> None:
        for axis in range(3):
            control.write_slot(call.vector(0), slots.THREAD + axis, call.vector(1 + axis))

    return types.none, emit


@_function
def fault(frame: Any, mask: Lanes, site: Any) -> _Rule:
    return types.none, lambda c: control.record_fault(c.vector(0), c.vector(2), c.vector(1))
