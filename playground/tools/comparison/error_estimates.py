"""Runs a kernel again, at another precision or on perturbed numbers, to measure its rounding."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import atomics
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import dtype_kind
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
from playground.tools import leaves
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.matching import narrowest, typical_magnitude
from playground.tools.comparison.rounding import (
    ACCEPTABLE,
    CANCELLED,
    Floats,
    Indices,
    Mask,
    Oracle,
    distance,
    finite,
)

# Work, in additions. The simulator does `_SIM_WORK` in less time than `cpu` takes to compile, and
# is no faster with fewer than `_SIM_LANES` threads. `cpu` does `_CPU_WORK` in some seconds.
_SIM_WORK, _SIM_LANES = 1e8, 4096
_CPU_WORK = 5e10
_STEPS = {"floor", "ceil", "trunc", "rint", "sign", "copysign", "fmod", "modulo", "floor_divide"}
PERTURBATION = 2.0**-12
# The share of the response to `perturbed` inputs that two units in their last place would cause.
LAST_DIGITS = 2 * 2.0**-23 / PERTURBATION

# An element's measured rounding is one random sample. Another may be this many times larger.
SPREAD = 16
_MOST_SAMPLES = 10


class Reruns:
    """Variants of one kernel's launch. A "wide" run has float64 for every float.

    Any method may raise `KernelError`, as when the wider kernel exceeds a device's limits.
    """

    def __init__(self, setup: Setup, call: Call, backend: str) -> None:
        self.setup, self._call, self._backend = setup, call, _choose_backend(call, backend)
        self._runs_backend = backend
        self._nodes = nodes = walk.every_node(call.kernel)
        used = {type for node in nodes if (type := _type_of(node)) and type.is_float}
        self._types = {Type.F32: Type.F64, Type.F64: Type.F64}
        # Without an array of a 16-bit float, a cast to it can only be a rounding that is wanted.
        self._types |= {array.type: Type.F64 for array in call.kernel.arrays if array.type.is_half}
        self._keeps_halves = bool(used - self._types.keys())
        self.precision = max(used & self._types.keys(), key=lambda t: t.eps, default=Type.F64)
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

    def unconverted(self, changes: Arrays) -> Arrays:
        """The outputs of the kernel as it is."""
        return self._run(self._call, changes)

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
        results = [self.setup.original(name) for name in self.setup.outputs]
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

    def with_other_roundings(self, step: float = 2.0**-48) -> Iterator[Callable[[], Arrays]]:
        """Wide runs in which arithmetic on fractions comes out a little high, and then low."""
        call, constants = self._wide
        if kernel := scale_fractions(call.kernel):
            for factor in (1 + step, 1 - step):
                yield partial(self._run, call.running(kernel, {**constants, FACTOR: factor}), {})

    def with_other_narrow_parts(self) -> Iterator[Callable[[], Arrays]]:
        """Wide runs in which the inputs that are narrower than float64 are perturbed.

        Their functions move too, since `cos` of a small angle rounds however little it responds.
        """
        inputs = self.setup.float_inputs.items()
        narrow = {key: array.astype(np.float64) for key, array in inputs if array.itemsize < 8}
        if not narrow:
            return
        random, (call, constants) = np.random.default_rng(0), self._wide
        yield partial(self.widened, {key: a * (1 + PERTURBATION) for key, a in narrow.items()})
        scattered = {key: a * random.normal(1, PERTURBATION, a.shape) for key, a in narrow.items()}
        yield partial(self.widened, scattered)
        if kernel := scale_functions(call.kernel, narrow.keys()):
            yield partial(
                self._run, call.running(kernel, {**constants, FACTOR: 1 + PERTURBATION}), {}
            )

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
            other = _compiled_backend(call, self._runs_backend)
            if registry.kind(self._backend) is not Kind.SIMULATOR or other == self._backend:
                raise
            self._backend = other  # a loop of unknown length has outrun the simulator
            return self._run(call, changes)
        outputs = {self.setup.storage[name] for name in self.setup.outputs}
        return {key: arrays[key] for key in outputs - call.written} | trial.download()[0]


def perturbed(setup: Setup, turn: int) -> dict[str, NDArray[Any]]:
    """The float inputs, each moved at random by about `PERTURBATION`, so they round otherwise."""
    random, changed = np.random.default_rng(turn), {}
    for key, array in setup.float_inputs.items():
        size = max(4 * PERTURBATION, 8 * narrowest([array.dtype]).eps)
        with np.errstate(all="ignore"):
            factors = 1 + size * (random.random(array.shape, np.float32) - 0.5)
            changed[key] = np.asarray(array * factors, array.dtype)
    return changed


def last_digit_changed(setup: Setup) -> Iterator[Arrays]:
    """The float inputs moved up by two units in the last place, and then down.

    Values such as 0.5, and those that are also arguments, stay: a tie with one is intended.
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


def is_quick_to_simulate(call: Call) -> bool:
    threads = max(call.launch.threads, 1)
    return call.job(registry.simulator()).work / threads * max(threads, _SIM_LANES) <= _SIM_WORK


def _choose_backend(call: Call, backend: str) -> str:
    """The host, whose results do not depend on a driver, unless the launch is too large for it."""
    if is_quick_to_simulate(call):
        return registry.simulator().name
    return _compiled_backend(call, backend)


def _compiled_backend(call: Call, backend: str) -> str:
    host, work = registry.host(), call.job(registry.simulator()).work
    return host.name if work <= _CPU_WORK and not host.unavailable() else backend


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


def at_least_usual(sizes: Floats) -> Floats:
    """Raises each figure to the upper quartile, since one sample may be small by chance."""
    return np.maximum(sizes, typical_magnitude(sizes, 0.75))


class ErrorEstimates:
    """What reruns show of one output's rounding error. Each figure is measured on first use.

    A float64 kernel cannot be widened, so it is narrowed to float32, and callers scale the figures.
    """

    def __init__(self, reruns: Reruns, key: str, oracle: Oracle) -> None:
        self.reruns, self.setup, self.oracle, self._key = reruns, reruns.setup, oracle, key
        self.wide = reruns.wide[key]
        self.is_discrete = dtype_kind(oracle.dtype) != "f"
        self.is_double = reruns.precision is Type.F64
        # A float64 result, of which only a part has passed through a narrower float.
        self.is_mixed = not (self.is_double or oracle.same_kernel) and oracle.needs_float64
        self.eps = reruns.precision.eps
        self._acceptable, self._cancelled = (
            ACCEPTABLE[reruns.precision],
            CANCELLED[reruns.precision],
        )
        arrays = oracle.expected, *self.setup.float_inputs.values(), self.setup.originals[key]
        doubles = all(array.dtype == np.float64 for array in arrays)
        if doubles and self.setup.float_inputs and not (self.is_double or oracle.same_kernel):
            self._acceptable = self._cancelled = 0.0  # float64 data must not pass through float32
        self._samples = 0
        self._response = np.zeros(self.wide.size)  # how far perturbed inputs move the wide result

    @property
    def narrow(self) -> NDArray[Any]:
        return self.reruns.narrow[self._key]

    @property
    def on_host(self) -> NDArray[Any]:
        """The result at the kernel's own precision."""
        return self.wide if self.is_double else self.narrow

    @cached_property
    def errors(self) -> Floats:
        """The largest rounding error that has been seen in each element."""
        return finite(distance(self.narrow, self.wide))

    @cached_property
    def of_reference(self) -> Floats:
        oracle = self.oracle
        if oracle.same_kernel or oracle.wide is oracle.expected:
            return np.zeros(self.wide.size)
        return finite(distance(oracle.expected, oracle.wide))

    @cached_property
    def of_constants(self) -> Floats:
        return self._largest_change(self.reruns.with_other_constants())

    @cached_property
    def of_roundings(self) -> Floats:
        return self._largest_change(self.reruns.with_other_roundings())

    @cached_property
    def narrow_part(self) -> Floats:
        """How much of each element comes from the inputs that are narrower than float64."""
        return at_least_usual(
            self._largest_change(self.reruns.with_other_narrow_parts()) / PERTURBATION
        )

    def of_inputs(self, share: float) -> Floats:
        """How far the wide result moves when the inputs change by this share, up or down."""
        inputs = self.setup.float_inputs.items()
        changes = ({k: a.astype(np.float64) * (1 + s) for k, a in inputs} for s in (share, -share))
        return self._largest_change(partial(self.reruns.widened, each) for each in changes)

    @cached_property
    def jumps(self) -> Floats:
        """Where rounding was seen to change an element by a whole step, and by how much."""
        own = finite(distance(self.narrow, self.wide))
        return self._steps(np.maximum(own, self.of_reference))

    @cached_property
    def possible_jumps(self) -> Floats:
        """The same, with the steps that the last digit of a constant or an input makes."""
        runs = (partial(self.reruns.widened, each) for each in last_digit_changed(self.setup))
        moved = np.maximum(self._largest_change(runs), self.of_constants)
        return np.maximum(self._steps(moved), self.jumps)

    def acceptable(self, at: Indices) -> Floats:
        return self.oracle.acceptable(at, self._acceptable)

    def beyond_rounding(self, at: Indices, errors: Floats) -> Mask:
        """Which errors exceed the kernel's rounding, and what its inputs' last digits do."""

        def allowed() -> Floats:
            own = SPREAD * np.maximum(self.errors[at], 2 * self._usual_error)
            return np.asarray(np.maximum(own, LAST_DIGITS * self._response[at]))

        return self._beyond(errors, allowed)

    def beyond_own_errors(self, at: Indices, errors: Floats) -> Mask:
        """Which errors exceed the rounding that was measured in that very element."""
        return self._beyond(errors, lambda: SPREAD * self.errors[at])

    def beyond_cancellation(self, at: Indices, errors: Floats) -> Mask:
        """Which errors are large even beside the terms that the result is made of."""
        return self._beyond(errors, lambda: self._cancelled * self._response[at])

    def sampled_errors(self, samples: int) -> Floats:
        """`errors`, from at least so many other inputs."""
        while self._samples < samples:
            self._sample()
        return self.errors

    def _beyond(self, errors: Floats, allowed: Callable[[], Floats]) -> Mask:
        """Takes more samples while, among so many elements, one could be low by chance."""
        while True:
            shortfall = errors / np.maximum(allowed(), 1e-300)
            worst = float(shortfall.max(initial=0))
            if worst <= 1 or self._samples == _MOST_SAMPLES:
                break
            evidence = self._samples and self._samples * math.log(4 * worst)
            if evidence > math.log(1e4 * self.wide.size):
                break
            self._sample()
        return np.asarray(shortfall > 1)

    def _sample(self) -> None:
        """Measures the errors again on perturbed inputs, which round in other ways."""
        turn, self._samples = self._samples + 1, _MOST_SAMPLES
        if changes := perturbed(self.setup, turn):
            with suppress(KernelError):  # the inputs steer indices or loops
                outputs = self.reruns.widened(changes)
                wide = outputs[self._key]
                narrow = self.reruns.narrowed(changes)[self._key]
                self.errors = np.maximum(self.errors, finite(distance(narrow, wide)))
                # A term of a complex sum may lie wholly in the other part, and round into this one.
                for key in filter(None, (self._key, leaves.other_part(self._key, outputs))):
                    moved = finite(distance(outputs[key], self.reruns.wide[key]))
                    self._response = np.maximum(self._response, moved)
                self._samples = turn

    @cached_property
    def _usual_error(self) -> float:
        """A lower bound for the errors that are small by chance."""
        # Where the narrow run gives an exact zero, the difference is the wide run's own error.
        errors = np.where(self.narrow.reshape(-1) == 0, 0, self.errors)
        return typical_magnitude(errors) if np.count_nonzero(errors) >= errors.size / 8 else 0.0

    def _steps(self, changes: Floats) -> Floats:
        if self.is_discrete:
            return changes
        return np.where(changes > self.acceptable(np.arange(changes.size)) / 100, changes, 0)

    def _largest_change(self, runs: Iterable[Callable[[], Arrays]]) -> Floats:
        largest = np.zeros(self.wide.size)
        for run in runs:
            with suppress(KernelError):  # the change has led to an index out of bounds
                np.maximum(largest, finite(distance(run()[self._key], self.wide)), out=largest)
        return largest
