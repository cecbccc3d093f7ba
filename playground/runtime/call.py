"""One call of a kernel, checked and ready to run on any back end."""

from __future__ import annotations

import copy
import sys
import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError, PrecisionWarning, Source, Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir import walk
from playground.compiler.ir.launch import Launch, layout_values
from playground.compiler.ir.types import Number, Type
from playground.compiler.lowering.signature import AliasKind, Kind
from playground.devices import registry
from playground.devices.protocol import Device, Job
from playground.runtime import foreign, geometry, layout, limits
from playground.runtime.arguments import AnyArray, check_array, check_outputs, classify
from playground.runtime.compilation import Compiler, Plan, Typed
from playground.runtime.device_array import DeviceArray, OnDevice
from playground.runtime.faults import explain
from playground.runtime.launchable import BoundCall
from playground.runtime.layout import packed
from playground.runtime.printout import Printout
from playground.runtime.repeats import CachedLaunch, repeat_key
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


@dataclass(frozen=True)
class _Prepared:
    """All of a call but its arrays."""

    typed: Typed
    kinds: Mapping[str, Kind]
    geometry: geometry.Geometry
    launch: Launch
    plan: Plan
    work: float
    strided: frozenset[str]
    warnings: tuple[str, ...]  # where it is less precise than its author will expect
    jobs: dict[Hashable, Job] = field(default_factory=dict)


class Call(BoundCall):
    def __init__(
        self, compiler: Compiler, settings: Settings, values: Mapping[str, Any], *, on_copies: bool
    ) -> None:
        """`on_copies` says that a `Trial` will run it, on C-ordered copies of the arrays."""
        self.definition = definition = compiler.definition
        self._settings, self._on_copies = settings, on_copies
        given, values = values, foreign.with_arrays(definition, values)
        self._as_given = values is given
        self.arrays: dict[str, AnyArray]
        shapes = (
            geometry.resolve("over", settings.over, values, definition.span),
            geometry.resolve("grid", settings.grid, values, definition.span),
            geometry.resolve("block", settings.block, values, definition.span),
        )
        similar = repeat_key([values[parameter.name] for parameter in definition.parameters])
        key = similar, shapes, settings.checked, registry.settings.loop_budget, on_copies
        prepared: _Prepared | None = compiler.prepared.peek(key)
        if prepared and (compiler.sealed or prepared.typed.lowered.is_current()):
            self.arrays = {name: values[name] for name in prepared.launch.shapes}
            if values is not given:
                foreign.check_outputs(given, values, prepared.typed.written, self.span_of)
        else:
            prepared = self._prepare(compiler, given, values, *shapes)
            if similar is not None and not prepared.typed.lowered.global_arrays:
                compiler.prepared.put(key, prepared)
        self._prepared, self._lowered = prepared, prepared.typed.lowered
        self.read, self.written = prepared.typed.read, prepared.typed.written
        self.launch, self.plan, self.warnings = prepared.launch, prepared.plan, prepared.warnings

    def _prepare(
        self,
        compiler: Compiler,
        given: Mapping[str, object],
        values: Mapping[str, object],
        *shapes: geometry.Shape | None,
    ) -> _Prepared:
        arguments = classify(self.definition, values)
        rank = None if shapes[0] is None else len(shapes[0])
        self.arrays = dict(arguments.arrays)
        typed = compiler.typed(arguments.kinds, rank)
        self._add_globals(typed)
        index_type = limits.index_type(self.arrays)
        foreign.check_outputs(given, values, typed.written, self.span_of)
        check_outputs(self.arrays, typed.written, self.span_of)

        sizes = {name: array.shape for name, array in self.arrays.items()}
        scalars = arguments.scalars
        scalars |= {name: f.compute(scalars) for name, f in typed.lowered.formulas.items()}
        strided = [a for a in typed.lowered.kernel.arrays if self._stays_strided(a.name, typed)]
        for array in strided:
            names = (node.name for node in layout_values(array, index_type, self.definition.span))
            numbers = layout.layout_numbers(np.asarray(self.arrays[array.name]))
            scalars.update(zip(names, numbers, strict=True))
        shape = typed.cover.geometry(sizes, index_type, *shapes)
        budget, kept = registry.settings.loop_budget, frozenset(array.name for array in strided)
        launch = Launch(sizes, scalars, shape.over, shape.grid, shape.block, budget)
        plan, work = typed.plan(launch, shape.rank, self._settings.checked, kept, index_type)
        lost = typed.precision.warnings(launch)
        return _Prepared(typed, arguments.kinds, shape, launch, plan, work, kept, lost)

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
        return length <= _MOST_GAPS * array.size or self.backend_name() != "wgsl"

    @property
    def aliases(self) -> dict[str, str]:
        return {
            name: kind.of
            for name, kind in self._prepared.kinds.items()
            if isinstance(kind, AliasKind)
        }

    @property
    def globals(self) -> dict[str, object]:
        return {label: fetch() for label, fetch in self._lowered.globals_read.items()}

    @property
    def sources(self) -> tuple[Source, ...]:
        return self._lowered.sources

    @property
    def named_variables(self) -> frozenset[ir.Variable]:
        return self._lowered.named

    @property
    def launch_text(self) -> str:
        return str(self._prepared.geometry)

    @property
    def kernel(self) -> ir.Kernel:
        """As the front end made it."""
        return self._lowered.kernel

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
        call, old = copy.copy(self), self._prepared
        if kernel is not self.kernel:
            old = replace(old, typed=Typed(replace(self._lowered, kernel=kernel)))
        launch = replace(self.launch, scalars={**self.launch.scalars, **scalars})
        index_type = limits.index_type(self.arrays)
        plan, work = old.typed.plan(launch, old.geometry.rank, True, old.strided, index_type)
        call._prepared = replace(old, launch=launch, plan=plan, work=work, jobs={})
        call._lowered, call.launch, call.plan = old.typed.lowered, launch, plan
        # A trial takes only the shapes and dtypes of these.
        dtypes = {array.name: array.type.dtype for array in kernel.arrays}
        call.arrays = {
            name: np.broadcast_to(np.zeros((), dtypes.get(name, array.dtype)), array.shape)
            for name, array in self.arrays.items()
        }
        return call

    def span_of(self, name: str) -> Span:
        spans = (p.span for p in self.definition.parameters if p.name == name)
        return next(spans, self.definition.span)

    def backend_name(self) -> str:
        """The back end asked for, else the one where the tensors live, else the default."""
        chosen, reason = self._settings.backend, "the launch is"
        homes = {n: a.backend.name for n, a in self.arrays.items() if not isinstance(a, np.ndarray)}
        for name, home in homes.items():
            if chosen != home != "cpu" and "cpu" in homes.values() and self._may_move(name):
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

    def _may_move(self, name: str) -> bool:
        """Whether the tensor follows one that the default back end has had to leave on cpu."""
        tensors = [array for array in self.arrays.values() if isinstance(array, OnDevice)]
        stayed = any(tensor.movable and tensor.backend.name == "cpu" for tensor in tensors)
        return stayed and cast(OnDevice, self.arrays[name]).movable

    def upload(self, backend: Device, name: str, array: AnyArray, borrow: bool) -> object:
        try:
            return backend.upload(packed(np.asarray(array)), name, borrow=borrow)
        except LaunchError as error:
            raise type(error)(error.message, self.span_of(name), error.hint) from None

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
            sent = layout.stretch(np.asarray(array)) if name in self._prepared.strided else array
            bound[name] = array.size, sent.size * array.dtype.itemsize
        return bound

    def job(self, backend: Device) -> Job:
        jobs, launch, work = self._prepared.jobs, self.launch, self._prepared.work
        if backend.key not in jobs:
            (program, _), code = self.program(backend), self.plan.code(backend)
            numbers, total = backend.pack(code, launch, work), work * launch.threads
            jobs[backend.key] = Job(code, program, numbers, total, partial(explain, launch))
        return jobs[backend.key]

    def repeat(self, arguments: Sequence[object], kind: type) -> CachedLaunch | None:
        """For a call that has run, if its arrays are of this type and all among the arguments."""
        backend, places = registry.find(self.backend_name()), {}
        job, plain = self.job(backend), self._as_given and not self._lowered.global_arrays
        if not plain or not job.work or self.warnings or self.plan.log:
            return None
        for name, array in self.arrays.items():
            found = [place for place, value in enumerate(arguments) if value is array]
            if len(found) != 1 or type(array) is not kind:
                return None
            if isinstance(array, np.ndarray) and not layout.is_packed(array):
                return None
            places[name] = found[0]
        return CachedLaunch(
            backend, job, self._lowered, tuple(places[a.name] for a in job.code.arrays)
        )

    def bound(self, backend: Device) -> tuple[Job, list[Any]]:
        """The job and its buffers, for timing a call whose arrays are all on the device."""
        job = self.job(backend)
        arrays = self._device_arrays(job, backend)
        return job, [arrays[array.name].buffer for array in job.code.arrays]

    def _device_arrays(self, job: Job, backend: Device) -> dict[str, DeviceArray]:
        bound = ((array.name, self.arrays.get(array.name)) for array in job.code.arrays)
        given = {name: array for name, array in bound if isinstance(array, OnDevice)}
        if not given:
            return {}
        next(iter(given.values())).compute_together(list(given.values()))
        found = {
            name: a.for_reading(backend) for name, a in given.items() if name not in self.written
        }
        return found | {
            name: a.for_writing(backend) for name, a in given.items() if name in self.written
        }

    def run(self, instead: str | None = None) -> None:
        """Updates NumPy arrays before it returns; work on tensors alone may still be running.

        `instead` names another back end, to which the tensors are then copied.
        """
        backend = registry.usable(instead or self.backend_name())
        job = self.job(backend)
        if not job.work:
            return
        for message in self.warnings:
            warnings.warn(message, PrecisionWarning, stacklevel=caller_level())
        buffers, outputs, on_device = [], [], self._device_arrays(job, backend)
        printout = Printout(self.plan.log, backend) if self.plan.log else None
        for bound in job.code.arrays:
            if printout and bound is printout.array:
                buffers.append(printout.buffer)
                continue
            array = self.arrays[bound.name]
            if not isinstance(array, np.ndarray):
                buffers.append(on_device[bound.name].buffer)
                continue
            host = layout.stretch(array) if bound.name in self._prepared.strided else packed(array)
            buffers.append(self.upload(backend, bound.name, host, borrow=True))
            if bound.name in self.written:
                outputs.append((buffers[-1], host, array))
                foreign.note_write(array)
        with backend.turn:
            try:
                backend.launch(job, buffers)
                for name in self.written & on_device.keys():
                    cast(OnDevice, self.arrays[name]).written(on_device[name])
                for buffer, host, array in outputs:
                    backend.download(buffer, host)
                    if host is not array:
                        array[...] = host
                if printout or not (outputs or on_device):
                    backend.sync()
            except KernelError:
                if printout:  # what was printed on the way to a fault may explain it
                    print(printout.text(), end="")
                raise
            except KeyboardInterrupt:
                if not on_device:
                    backend.abandon(job)
                raise
            if printout:
                print(printout.text(), end="")


def caller_level() -> int:
    """The `stacklevel` of the first frame outside this package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("playground."):
        level, frame = level + 1, frame.f_back
    return level
