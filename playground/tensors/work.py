"""Launches the kernels that compute a node, on its own back end or else on cpu."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.diagnostics import BindingLimitError, DeviceError, LaunchError
from playground.compiler.frontend.definition import Definition
from playground.devices import registry
from playground.devices.protocol import Device, Kind
from playground.runtime.arguments import classify
from playground.runtime.call import Call, Settings, fixed_settings
from playground.runtime.compilation import Compiler
from playground.runtime.device_array import DeviceArray
from playground.runtime.kernel import Kernel
from playground.runtime.launcher import launch
from playground.tensors import places
from playground.tensors.chain import Chain
from playground.tensors.graph import Node
from playground.tensors.layout import Layout, Shape
from playground.tensors.recording import Recorder
from playground.tensors.writer import Written, fed_kernel, number_parameters, whole_kernel


@dataclass(frozen=True)
class Launched:
    """A launch, and the nodes that it helps to compute."""

    call: Call
    backend: Device
    nodes: tuple[Node, ...]
    fused: tuple[Chain, Written] | None  # if its kernel was generated from a chain


@dataclass
class Journal:
    """Records launches. If it is `dry`, they are prepared but not run, and nothing is allocated."""

    dry: bool
    launches: list[Launched] = field(default_factory=list)


class FusedInput(NamedTuple):
    """Stands for a library kernel's input that is computed as it is read."""

    chain: Chain
    arrays: Sequence[DeviceArray]
    shape: Shape
    dtype: np.dtype[Any]
    size: int
    ndim: int


class Work:
    """What an op's steps can do on a back end."""

    def __init__(
        self,
        backend: Device,
        nodes: Sequence[Node],
        journal: Journal | None = None,
        *,
        movable: bool = False,
        recorder: Recorder | None = None,
    ) -> None:
        """If it is `movable`, float64 in software is refused, since cpu does that much sooner."""
        self.backend, self.tuning = backend.name, False
        self.on_cpu = backend.kind is Kind.CPU
        self.tunings: list[Any] = []
        self.device, self._nodes, self._journal = backend, nodes, journal
        self._movable, self._recorder = movable, recorder
        self._dry = journal is not None and journal.dry

    def empty(self, shape: Sequence[int] | int, dtype: DTypeLike) -> DeviceArray:
        lengths = (shape,) if isinstance(shape, int) else tuple(shape)
        if self._dry:
            return DeviceArray(self.device, None, lengths, np.dtype(dtype))
        array = DeviceArray.empty(self.device, lengths, dtype)
        if self._recorder:
            self._recorder.allocated(array)
        return array

    def launch(self, kernel: Kernel, /, *args: object, **keywords: object) -> None:
        values = kernel.bind_arguments(args, keywords)
        compiler, definition, fused = kernel.compiler, kernel.definition, None
        shapes = kernel.settings.shapes(values, definition.span)
        for name, value in values.items():
            if type(value) is FusedInput:
                written = fed_kernel(value.chain, cast(Definition, definition), name)
                del values[name]
                values |= written.arguments(value.chain, value.arrays)
                compiler, fused = written.compiler, (value.chain, written)
                break
        self._run(compiler, values, shapes, fused)

    def here(self, array: DeviceArray | None) -> DeviceArray:
        assert array is not None
        return self.empty(array.shape, array.dtype) if self._dry else array.moved_to(self.device)

    def feed(self, chain: Chain) -> FusedInput:
        (root,), arrays = chain.roots, [self.here(node.array) for node in chain.inputs]
        return FusedInput(chain, arrays, root.shape, root.dtype, root.size, len(root.shape))

    def fill(self, chain: Chain, outputs: list[DeviceArray], into: Layout | None = None) -> None:
        arrays = [self.here(node.array) for node in chain.inputs]
        written = whole_kernel(chain, outputs[0].size, into)
        values = written.arguments(chain, arrays, outputs)
        self._run(written.compiler, values, (written.shape, None, None), (chain, written))

    def _run(
        self,
        compiler: Compiler,
        values: Mapping[str, object],
        shapes: Sequence[Shape | None],
        fused: tuple[Chain, Written] | None,
    ) -> None:
        # Unchecked, since the indices are ours. The simulator checks them in any case.
        settings: Settings = fixed_settings(self.backend, *shapes, False)
        place = _unless_emulated if self._movable else None
        if self._journal:
            call = Call(compiler, settings, values, on_copies=False)
            (place or Call.backend_name)(call)
            self._journal.launches.append(Launched(call, self.device, tuple(self._nodes), fused))
        if self._dry:
            return
        arguments = [values[name] for name in compiler.names]
        made = launch(compiler, settings, arguments, place)
        # A driver that cuts loops short must not leave a wrong value behind its error.
        if waits := bool(made.job.code.sites) and self.device.hardware().software:
            self.device.sync()
        if self._recorder:
            scalars = classify(compiler.definition, values).scalars
            numbers = number_parameters(fused[0]) if fused else {}
            self._recorder.launched(made, arguments, scalars, numbers, waits)


def _unless_emulated(call: Call) -> str:
    name = call.backend_name()
    if call.plan.code(registry.find(name)).emulates_float64:
        raise LaunchError("this adapter has no float64")
    return name


def on_best_backend(
    place: places.Place,
    nodes: Sequence[Node],
    journal: Journal | None,
    job: Callable[[Work], list[DeviceArray]],
    recorder: Recorder | None = None,
) -> list[DeviceArray]:
    """Does the job on the place's back end, or on cpu if that cannot and nobody insists on it."""
    try:
        return job(Work(place.backend, nodes, journal, movable=place.movable, recorder=recorder))
    except LaunchError as refusal:
        if not place.movable or isinstance(refusal, MemoryError | DeviceError):
            raise
        reason = refusal.message
        cause = "size" if isinstance(refusal, BindingLimitError) else reason
    fallback = registry.fallback()
    places.warn_once(cause, f"Some work on tensors runs on {fallback.name}, because {reason}.")
    results = job(Work(fallback, nodes, journal))
    if journal and journal.dry:
        return results
    return [a.moved_to(places.home(place, a.size * a.dtype.itemsize)) for a in results]
