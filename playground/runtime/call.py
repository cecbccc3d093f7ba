"""One call of a kernel, checked and ready to run on any back end."""

from __future__ import annotations

import copy
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import LaunchError, Source, Span
from playground.compiler.ir import Number, Type, nodes as ir, walk
from playground.compiler.ir.launch import Launch, layout_values
from playground.compiler.lowering.signature import Sizes
from playground.devices import registry
from playground.devices.protocol import Device, Job, Kind
from playground.runtime import foreign, geometry, layout, limits
from playground.runtime.arguments import AnyArray, check_array, check_outputs, classify
from playground.runtime.compilation import Compiler, Typed
from playground.runtime.device_array import OnDevice, device_arrays
from playground.runtime.faults import explain
from playground.runtime.launchable import BoundCall
from playground.runtime.trial import Trial

_MOST_GAPS = 4


@dataclass(frozen=True)
class Settings:
    """A shape is a value, or a function of the kernel's parameters."""

    backend: str | None = None
    over: object = None
    grid: object = None
    block: object = None
    checked: bool = True

    @cached_property
    def key(self) -> Hashable | None:
        """None if a shape could differ from call to call, as a function's or a list's can."""
        shapes = self.over, self.grid, self.block
        sizes = (n for s in shapes if s is not None for n in (s if type(s) is tuple else [s]))
        return (self.backend, self.checked, *shapes) if all(type(n) is int for n in sizes) else None

    def shapes(self, values: Mapping[str, object], span: Span) -> list[geometry.Shape | None]:
        """`over`, `grid` and `block` for these arguments."""
        return [
            geometry.resolve("over", self.over, values, span),
            geometry.resolve("grid", self.grid, values, span),
            geometry.resolve("block", self.block, values, span),
        ]

    def resolved(self, values: Mapping[str, object], span: Span) -> Settings:
        """The same launch for these arguments, with a `key`."""
        return fixed_settings(self.backend, *self.shapes(values, span), self.checked)


fixed_settings = lru_cache(256)(Settings)  # which spares working out their keys again


class Call(BoundCall):
    def __init__(
        self, compiler: Compiler, settings: Settings, values: Mapping[str, Any], *, on_copies: bool
    ) -> None:
        """`on_copies` says that a `Trial` will run it, on C-ordered copies of the arrays."""
        self.compiler, self.settings, self._on_copies = compiler, settings, on_copies
        self.definition, self.span_of = compiler.definition, compiler.span_of
        given, values = values, foreign.with_arrays(self.definition, values, on_copies=on_copies)
        over, grid, block = settings.shapes(values, self.definition.span)
        arguments = classify(self.definition, values)
        self._aliases, self.scalar_names = arguments.aliases, tuple(arguments.scalars)
        self.arrays: dict[str, AnyArray] = dict(arguments.arrays)
        shapes, rank = arguments.shapes, None if over is None else len(over)
        expected = geometry.block_of(block, grid or over)
        typed = compiler.typed(arguments.kinds, rank, Sizes(shapes, expected))
        if typed.lowered.assumptions and not block:  # the default block follows from the kernel
            self._add_globals(typed)
            with_globals = {name: array.shape for name, array in self.arrays.items()}
            found = typed.grid_inference.geometry(with_globals, Type.I64, over, grid, block).block
            typed = compiler.typed(arguments.kinds, rank, Sizes(shapes, found or expected))
        self.typed, self.arrays = typed, dict(arguments.arrays)
        self.read, self.written = typed.read, typed.written
        self._add_globals(typed)
        index_type = limits.index_type(self.arrays)
        foreign.check_outputs(
            {**given, **arguments.given}, self.arrays, typed.written, self.span_of
        )
        check_outputs(self.arrays, typed.written, self.span_of)

        sizes = {name: array.shape for name, array in self.arrays.items()}
        scalars = arguments.scalars
        scalars |= {name: f.compute(scalars) for name, f in typed.lowered.formulas.items()}
        strided = [a for a in typed.lowered.kernel.arrays if self._stays_strided(a.name, typed)]
        for array in strided:
            names = (node.name for node in layout_values(array, index_type, self.definition.span))
            numbers = layout.layout_numbers(np.asarray(self.arrays[array.name]))
            scalars.update(zip(names, numbers, strict=True))
        self.strided = frozenset(array.name for array in strided)
        self._geometry = shape = typed.grid_inference.geometry(sizes, index_type, over, grid, block)
        budget = registry.settings.loop_budget
        sources = typed.grid_inference.source_names if over is None and not grid else ()
        inputs = tuple(name for name in sources if name not in typed.written)
        self.launch = Launch(
            sizes, scalars, shape.over, shape.grid, shape.block, budget, sized_by=inputs
        )
        self._make_plan(settings.checked)
        self.warnings = typed.precision.warnings(self.launch)

    def _make_plan(self, checked: bool) -> None:
        facts = self._geometry.rank, checked, self.strided, limits.index_type(self.arrays)
        self.plan, self.thread_work = self.typed.plan(self.launch, *facts)
        self._jobs: dict[Hashable, Job] = {}

    @property
    def arguments(self) -> list[AnyArray | None]:
        """The array for each parameter that has one of its own, and then the global arrays."""
        return [*(dict.fromkeys(self.compiler.names) | self.arrays).values()]

    def _add_globals(self, typed: Typed) -> None:
        for name, fetch in typed.lowered.global_arrays.items():
            found = cast(AnyArray, fetch())
            check_array(found, name, self.definition.span)
            self.arrays[name] = found if isinstance(found, OnDevice) else np.asarray(found)

    def _stays_strided(self, name: str, typed: Typed) -> bool:
        """Whether the kernel reads the array where it lies, and not a copy in C order."""
        array = self.arrays[name]
        if self._on_copies or not isinstance(array, np.ndarray) or not layout.can_stride(array):
            return False
        length = layout.stretch(array).size
        if name not in typed.read - typed.written:
            return False
        if length > layout.MAX_ELEMENTS and limits.index_type(self.arrays) is Type.I32:
            return False
        if name not in typed.flat and length >= array.size:
            return False
        # A GPU would be sent the gaps between the elements too.
        return (
            length <= _MOST_GAPS * array.size or registry.kind(self.backend_name()) is not Kind.GPU
        )

    @property
    def aliases(self) -> dict[str, str]:
        return self._aliases

    @property
    def globals(self) -> dict[str, object]:
        return {label: fetch() for label, fetch in self.typed.lowered.globals_read.items()}

    @property
    def sources(self) -> tuple[Source, ...]:
        return self.typed.lowered.sources

    @property
    def named_variables(self) -> frozenset[ir.Variable]:
        return self.typed.lowered.named

    @property
    def launch_text(self) -> str:
        return str(self._geometry)

    @property
    def kernel(self) -> ir.Kernel:
        """As the front end made it."""
        return self.typed.lowered.kernel

    @property
    def ir_call(self) -> Call:
        return self

    def is_accumulator(self, name: str) -> bool:
        first = self.aliases.get(name, name)
        own = (each for each in walk.accesses(self.kernel) if each.array.name == first)
        return all(isinstance(e, ir.Atomic) for e in own if e.array.storage in self.kernel.arrays)

    def trial(self, backend: str) -> Trial:
        return Trial(self, backend)

    def running(self, kernel: ir.Kernel, scalars: Mapping[str, Number]) -> Call:
        """The same launch of a rewritten kernel, for a `Trial`. Its bounds are always checked."""
        call = copy.copy(self)
        if kernel is not self.kernel:
            call.typed = Typed(replace(self.typed.lowered, kernel=kernel))
        call.launch = replace(self.launch, scalars={**self.launch.scalars, **scalars})
        call._make_plan(checked=True)
        # A trial takes only the shapes and dtypes of these.
        dtypes = {array.name: array.type.dtype for array in kernel.arrays}
        call.arrays = {
            name: np.broadcast_to(np.zeros((), dtypes.get(name, array.dtype)), array.shape)
            for name, array in self.arrays.items()
        }
        return call

    def backend_name(self) -> str:
        """The back end asked for, else the one where the tensors live, else the default."""
        chosen, reason, host = self.settings.backend, "the launch is", registry.fallback()
        tensors = {n: array for n, array in self.arrays.items() if isinstance(array, OnDevice)}
        # A tensor of the default back end follows one that has had to stay on the host.
        stayed = any(tensor.movable and tensor.backend is host for tensor in tensors.values())
        for name, tensor in tensors.items():
            home = tensor.backend.name
            if stayed and tensor.movable and home not in (chosen, host.name):
                continue
            if chosen not in (None, home):
                raise LaunchError(
                    f"{name} is a tensor on {home}, but {reason} on {chosen}",
                    self.span_of(name),
                    f"Copy it over with pg.tensor({name}, on={chosen!r}).",
                )
            if chosen is None:
                chosen, reason = home, f"{name} is"
        return chosen or registry.default_name()

    def program(self, backend: Device) -> tuple[object, bool]:
        """The compiled program, and whether it was there already."""
        limits.check_arrays(self._bound_arrays(), backend, self.span_of)
        return self.plan.program(backend)

    def beyond_portable(self, backend: Device) -> list[str]:
        code = self.plan.code(backend)
        return limits.beyond_portable(self.plan.variant, code, self._bound_arrays(), backend)

    def _bound_arrays(self) -> dict[str, tuple[int, int]]:
        """The elements and the bytes that a back end gets of each array that the kernel uses."""
        bound = {}
        for name in sorted(self.read | self.written):
            array = self.arrays[name]
            sent = layout.stretch(np.asarray(array)) if name in self.strided else array
            bound[name] = array.size, sent.size * array.dtype.itemsize
        return bound

    def job(self, device: Device) -> Job:
        if device.key not in self._jobs:
            (program, _), code, launch = self.program(device), self.plan.code(device), self.launch
            prepared = device.pack(code, launch, self.thread_work)
            values, work = tuple(map(launch.value, code.values)), self.thread_work * launch.threads
            job = Job(code, program, prepared, values, work, partial(explain, launch))
            self._jobs[device.key] = job
        return self._jobs[device.key]

    def bound(self, device: Device) -> tuple[Job, list[Any]]:
        """The job and its buffers, for timing a call whose arrays are all on the device."""
        job = self.job(device)
        used = {array.name: self.arrays[array.name] for array in job.code.arrays}
        arrays = device_arrays(used, self.written, device)
        return job, [arrays[name].buffer for name in used]


def caller_level() -> int:
    """The `stacklevel` of the first frame outside this package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("playground."):
        level, frame = level + 1, frame.f_back
    return level
