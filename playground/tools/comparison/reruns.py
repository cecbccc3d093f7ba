"""Runs a kernel again, at another precision or on slightly other numbers, to measure rounding."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import atomics
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type
from playground.compiler.passes.precision import (
    FACTOR,
    convert_floats,
    scale_fractions,
    scale_functions,
)
from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.call import Call
from playground.runtime.launchable import Arrays
from playground.tools.comparison.candidates import Setup

# In additions. The simulator does the first in less time than `cpu` takes to compile, however few
# its threads are, and `cpu` does the second in some seconds.
_SIM_WORK, _SIM_LANES = 1e8, 4096
_CPU_WORK = 5e10
_STEPS = {"floor", "ceil", "trunc", "rint", "sign", "copysign", "fmod", "modulo", "floor_divide"}
NUDGE = 2.0**-12
# The share of the response to `nudged` inputs that two units in their last place would cause.
LAST_DIGITS = 2 * 2.0**-23 / NUDGE


class Reruns:
    """Any method may raise `KernelError`, as when the wider kernel exceeds a device's limits."""

    def __init__(self, setup: Setup, call: Call, backend: str) -> None:
        self.setup, self._call, self._backend = setup, call, _engine(call, backend)
        self._nodes = nodes = walk.every_node(call.kernel)
        used = {type for node in nodes if (type := _type_of(node)) and type.is_float}
        self._types = {Type.F32: Type.F64, Type.F64: Type.F64}
        # Without an array of float16, a cast to it can only be a rounding that the author wants.
        if any(array.type is Type.F16 for array in call.kernel.arrays):
            self._types[Type.F16] = Type.F64
        self._keeps_halves = Type.F16 in used - self._types.keys()
        self.precision = min(used & self._types.keys(), key=lambda t: t.bits, default=Type.F64)
        self.has_floats = bool(used)

    @property
    def is_exact(self) -> bool:
        """Whether the wide run is free of the rounding that the real one has."""
        casts = any(isinstance(node, ir.Bitcast) for node in self._nodes)
        return self.precision is not Type.F64 and not casts

    @property
    def has_thresholds(self) -> bool:
        """Whether a float's last digit can change a result by a whole step."""
        return self._keeps_halves or any(map(_is_step, self._nodes))

    @cached_property
    def ties(self) -> int:
        """How many inputs equal a rounded constant that the kernel compares with, such as 0.3.

        They tie in the real run alone, so only that run can tell `>` from `>=`.
        """
        tests = (
            n for n in self._nodes if isinstance(n, ir.Apply) and OPS[n.op].rule is Rule.COMPARISON
        )
        sides = [side for test in tests for side in test.operands if side.type.is_float]
        limits = [side.value for side in sides if isinstance(side, ir.Const)]
        limits += [self._call.launch.value(s) for s in sides if isinstance(s, ir.Parameter)]
        rounded = [limit for limit in limits if Type.F16.convert(limit) != limit]
        return sum(int(np.isin(array, rounded).sum()) for array in self.setup.float_inputs.values())

    @property
    def accumulates(self) -> bool:
        """Whether a result can be made of many terms."""
        return any(isinstance(n, ir.For | ir.While | ir.Atomic | ir.Barrier) for n in self._nodes)

    @property
    def adders(self) -> int:
        """How many threads may add atomically to one float, in an order that changes."""
        updates = atomics(self._call.kernel)
        adds = any(each.op in ("add", "sub") and each.array.type.is_float for each in updates)
        return self._call.launch.threads if adds else 0

    @cached_property
    def wide(self) -> Arrays:
        return self.widened({})

    @cached_property
    def narrow(self) -> Arrays:
        return self.narrowed({})

    def widened(self, changes: Arrays) -> Arrays:
        """The outputs with every float a float64."""
        return self._run(self._wide[0], changes)

    def narrowed(self, changes: Arrays) -> Arrays:
        """The outputs of the kernel as it is or, if it is all float64, in float32."""
        return self._run(self._narrow, changes)

    def with_other_constants(self) -> Iterator[Callable[[], Arrays]]:
        """Wide runs with each rounded constant moved within its last digit.

        3.14159265 and `np.pi` are one float32, so they must get one verdict.
        """
        call, constants = self._wide
        given = [n for n in self._nodes if isinstance(n, ir.Parameter) and n.type.is_float]
        values = {n.name: float(self._call.launch.scalars[n.name]) for n in given} | constants
        values = {name: v for name, v in values.items() if Type.F32.convert(v) != v}
        ranks = {size: rank for rank, size in enumerate(sorted(set(map(abs, values.values()))))}
        narrow = {float(self._call.launch.scalars[n.name]) for n in given if n.type is not Type.F64}
        literals = (n for n in self._nodes if isinstance(n, ir.Const) and n.type.is_float)
        narrow |= {n.intended for n in literals if n.type is not Type.F64}
        results = [self.setup.originals[self.setup.storage[name]] for name in self.setup.outputs]
        doubles = all(a.dtype == np.float64 for a in (*results, *self.setup.expected.values()))
        if self.precision is not Type.F64 and not doubles:
            narrow |= set(values.values())
        steps = {n: v * (2.0**-23 if v in narrow else 2.0**-50) for n, v in values.items()}
        # Constants that move together can cancel, so they also move in opposite directions.
        for period in (1, -1)[: len(ranks)]:
            for sign in (1, -1):
                moved = {
                    n: v + sign * steps[n] * period ** ranks[abs(v)] for n, v in values.items()
                }
                yield partial(self._run, call.running(call.kernel, moved), {})

    def with_other_roundings(self) -> Iterator[Callable[[], Arrays]]:
        """Wide runs in which arithmetic on fractions comes out a little high, and then low."""
        call, constants = self._wide
        if kernel := scale_fractions(call.kernel):
            for factor in (1 + 2.0**-48, 1 - 2.0**-48):
                yield partial(self._run, call.running(kernel, {**constants, FACTOR: factor}), {})

    def with_other_narrow_parts(self) -> Iterator[Callable[[], Arrays]]:
        """Wide runs in which the inputs that are not float64 move by about `NUDGE`.

        Their functions move too, since `cos` of a small angle rounds however little it responds.
        """
        inputs = self.setup.float_inputs.items()
        narrow = {key: array.astype(np.float64) for key, array in inputs if array.itemsize < 8}
        if not narrow:
            return
        random, (call, constants) = np.random.default_rng(0), self._wide
        yield partial(self.widened, {key: a * (1 + NUDGE) for key, a in narrow.items()})
        scattered = {key: a * random.normal(1, NUDGE, a.shape) for key, a in narrow.items()}
        yield partial(self.widened, scattered)
        if kernel := scale_functions(call.kernel, narrow.keys()):
            yield partial(self._run, call.running(kernel, {**constants, FACTOR: 1 + NUDGE}), {})

    @cached_property
    def _wide(self) -> tuple[Call, dict[str, float]]:
        return self._converted(self._types)

    @cached_property
    def _narrow(self) -> Call:
        if self.precision is Type.F64:
            return self._converted({Type.F64: Type.F32})[0]
        return self._call.running(self._call.kernel, {})

    def _converted(self, types: Mapping[Type, Type]) -> tuple[Call, dict[str, float]]:
        kernel, constants = convert_floats(self._call.kernel, types)
        return self._call.running(kernel, constants), constants

    def _run(self, call: Call, changes: Arrays) -> Arrays:
        arrays = {**self.setup.originals, **changes}
        with np.errstate(all="ignore"):
            arrays = {n: a.astype(call.arrays[n].dtype, copy=False) for n, a in arrays.items()}
        try:
            trial = call.trial(self._backend)
            trial.upload(arrays)
            trial.run()
        except KernelError:
            if registry.kind(self._backend) is not Kind.SIMULATOR or registry.host().unavailable():
                raise
            # A loop of unknown length has outrun the simulator.
            self._backend = registry.host().name
            return self._run(call, changes)
        outputs = {self.setup.storage[name] for name in self.setup.outputs}
        return {key: arrays[key] for key in outputs - call.written} | trial.download()[0]


def nudged(setup: Setup, turn: int) -> dict[str, NDArray[Any]]:
    """The float inputs, each moved at random by about `NUDGE`, which changes how they round."""
    random, changed = np.random.default_rng(turn), {}
    for key, array in setup.float_inputs.items():
        size = 4 * NUDGE * (8 if array.itemsize == 2 else 1)
        with np.errstate(all="ignore"):
            factors = 1 + size * (random.random(array.shape, np.float32) - 0.5)
            changed[key] = np.asarray(array * factors, array.dtype)
    return changed


def last_digit_changed(setup: Setup) -> Iterator[Arrays]:
    """The float inputs moved up by two units in the last place, and then down.

    Values such as 0.5, and those that are also arguments, stay: a tie with one is no accident.
    """
    scalars = [value for value in setup.values.values() if isinstance(value, float | np.floating)]
    for step in (2, -2) if setup.float_inputs else ():
        changed = {}
        for key, array in setup.float_inputs.items():
            bits = array.view(f"i{array.itemsize}")
            rounded = (bits & 0x3F != 0) & np.isfinite(array)
            with np.errstate(all="ignore"):
                rounded &= ~np.isin(array, np.array(scalars, array.dtype))
            changed[key] = np.where(rounded, bits + step, bits).view(array.dtype)
        yield changed


def _engine(call: Call, backend: str) -> str:
    """The host, whose results do not depend on a driver, unless the launch is too large for it."""
    threads = max(call.launch.threads, 1)
    work = call.job(registry.simulator()).work / threads
    if work * max(threads, _SIM_LANES) <= _SIM_WORK:
        return registry.simulator().name
    host = registry.host()
    return host.name if work * threads <= _CPU_WORK and not host.unavailable() else backend


def _type_of(node: ir.Statement | ir.Expression) -> Type | None:
    if isinstance(node, ir.Store | ir.Atomic):
        return node.array.type
    return node.type if isinstance(node, ir.Expression) else None


def _is_step(node: ir.Statement | ir.Expression) -> bool:
    match node:
        case ir.Apply(op, (first, *_)) if first.type.is_float:
            return op in _STEPS or OPS[op].rule is Rule.COMPARISON
        case ir.Cast(value, type) | ir.Bitcast(value, type):
            return value.type.is_float and not type.is_float
    return False
