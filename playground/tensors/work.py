"""Launches the kernels that compute a node, on its own back end or else on cpu."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.diagnostics import LaunchError
from playground.compiler.diagnostics.errors import DeviceError
from playground.devices import registry
from playground.devices.protocol import Device, Kind
from playground.runtime import geometry
from playground.runtime.call import Call, Settings
from playground.runtime.compilation import Compiler
from playground.runtime.device_array import DeviceArray
from playground.runtime.kernel import Kernel
from playground.runtime.repeats import repeat_key
from playground.tensors import places
from playground.tensors.chain import Chain
from playground.tensors.graph import Node
from playground.tensors.layout import Layout, Shape
from playground.tensors.writer import Written, fed_kernel, whole_kernel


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
    ) -> None:
        """If it is `movable`, float64 in software is refused, since cpu does that much sooner."""
        self.backend, self.tuning = backend.name, False
        self.on_cpu = backend.kind is Kind.CPU
        self.tunings: list[Any] = []
        self.device, self._nodes, self._journal = backend, nodes, journal
        self._movable = movable
        self._dry = journal is not None and journal.dry

    def empty(self, shape: Sequence[int] | int, dtype: DTypeLike) -> DeviceArray:
        lengths = (shape,) if isinstance(shape, int) else tuple(shape)
        if self._dry:
            return DeviceArray(self.device, None, lengths, np.dtype(dtype))
        return DeviceArray.empty(self.device, lengths, dtype)

    def launch(self, kernel: Kernel, /, *args: object, **keywords: object) -> None:
        """The kernel's grid and block depend on nothing but its arguments' shapes and numbers."""
        arguments, own = (*args, *keywords.values()), kernel.settings
        if FusedInput not in map(type, arguments):

            def make() -> Call:
                values = kernel.bind_arguments(args, keywords)
                return self._call(kernel.compiler, values, own.over, own.grid, own.block)

            self._run(kernel.compiler, (kernel, *keywords), arguments, make)
            return
        values, definition = kernel.bind_arguments(args, keywords), kernel.definition
        roles = "over", "grid", "block"
        sizes = [geometry.resolve(r, getattr(own, r), values, definition.span) for r in roles]
        name, (chain, arrays, *_) = next(
            (n, v) for n, v in values.items() if isinstance(v, FusedInput)
        )
        written = fed_kernel(chain, definition, name)
        del values[name]
        self._run_written(chain, written, values | written.arguments(chain, arrays), *sizes)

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
        self._run_written(chain, written, values, written.shape)

    def _run_written(
        self, chain: Chain, written: Written, values: Mapping[str, object], *sizes: Any
    ) -> None:
        make = partial(self._call, written.compiler, values, *sizes)
        self._run(written.compiler, (*sizes, *values), [*values.values()], make, (chain, written))

    def _call(self, compiler: Compiler, values: Mapping[str, object], *sizes: Any) -> Call:
        # The indices are ours, and the simulator checks them in any case.
        settings = Settings(self.backend, *sizes, checked=False)  # type: ignore[misc]
        call = Call(compiler, settings, values, on_copies=False)
        if self._movable and call.plan.code(self.device).emulates_float64:
            raise LaunchError("this adapter has no float64")
        return call

    def _run(
        self,
        compiler: Compiler,
        how: Hashable,
        arguments: Sequence[Any],
        make: Callable[[], Call],
        fused: tuple[Chain, Written] | None = None,
    ) -> None:
        """`how` holds all that decides the call beside the arguments, such as their names."""
        backend, similar = self.device, None if self._journal else repeat_key(arguments)
        key = similar, how, backend.key, registry.settings.loop_budget
        if repeat := compiler.repeats.peek(key):
            backend.launch(repeat.job, [array.buffer for array in repeat.arrays(arguments)])
            code = repeat.job.code
        else:
            call = make()
            if not self._dry:
                call.run()
            if self._journal:
                self._journal.launches.append(Launched(call, backend, tuple(self._nodes), fused))
            if self._dry:
                return
            if similar is not None and (repeat := call.repeat(arguments, DeviceArray)):
                compiler.repeats.put(key, repeat)
            code = call.plan.code(backend)
        # A driver that cuts loops short must not leave a wrong value behind its error.
        if code.sites and backend.hardware().software:
            backend.sync()


def on_best_backend(
    place: places.Place,
    nodes: Sequence[Node],
    journal: Journal | None,
    job: Callable[[Work], list[DeviceArray]],
) -> list[DeviceArray]:
    """Does the job on the place's back end, or on cpu if that cannot and nobody insists on it."""
    try:
        return job(Work(place.backend, nodes, journal, movable=place.movable))
    except LaunchError as refusal:
        if not place.movable or isinstance(refusal, MemoryError | DeviceError):
            raise
        reason = refusal.message
    cause = "size" if "binding limit" in reason else reason
    places.warn_once(cause, f"Some work on tensors runs on cpu, because {reason}.")
    results = job(Work(registry.fallback(), nodes, journal))
    if journal and journal.dry:
        return results
    return [a.moved_to(places.home(place, a.size * a.dtype.itemsize)) for a in results]
