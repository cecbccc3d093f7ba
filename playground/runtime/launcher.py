"""The one way in which kernels, fused expressions and library ops are launched.

Each compiled function has a table from the *signature* of its arguments to launches that have been
checked already. A signature holds the arrays' dtypes, shapes and devices, and the scalars' types.
It holds no scalar's value: a float changes no proof, and for integers a cached launch knows the
ranges in which its proofs hold. Only a miss makes a `Call`, which does all the checks.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextvars import ContextVar
from types import NoneType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError, PrecisionWarning
from playground.compiler.ir import Number, Type
from playground.compiler.lowering.signature import fingerprint
from playground.devices import registry
from playground.devices.protocol import Device, Kind, Values
from playground.runtime import foreign, layout
from playground.runtime.arguments import AnyArray, Arguments, kind_of
from playground.runtime.borrowed import in_stream_order
from playground.runtime.call import Call, Settings, caller_level
from playground.runtime.compilation import Compiler
from playground.runtime.device_array import OnDevice, device_arrays, upload
from playground.runtime.printout import Printout
from playground.runtime.scalars import ScalarBinding

Placement = Callable[[Call], str]  # names the back end for a call, or refuses the call
_MOST_FOR_A_SIGNATURE = 32  # they differ in the ranges of their integers
_PLAIN = frozenset((NoneType, int, bool, str, type))  # for these, a fingerprint adds nothing
_LOWEST, _HIGHEST = Type.I32.lowest, Type.I32.highest


def launch(
    compiler: Compiler,
    settings: Settings,
    arguments: Sequence[Any],
    place: Placement | None = None,
    given: Mapping[str, object] | None = None,
) -> CachedLaunch:
    """Updates NumPy arrays before it returns; work on tensors alone may still be running.

    There is an argument for each parameter. `given` has the caller's own, if these are converted.
    """
    key: Hashable = None
    numbers: list[Number] = []
    parts: list[AnyArray] = []
    if settings.key and (found := _signature(compiler, arguments, numbers, parts)):
        key = found, settings.key, registry.settings.loop_budget, place
        candidates: Sequence[CachedLaunch] = compiler.launches.peek(key) or ()
        for known in candidates:
            if (values := known.values_for(numbers)) is not None:
                if given:
                    plain = dict(zip(compiler.names, arguments, strict=True))
                    foreign.check_outputs(given, plain, known.written, compiler.span_of)
                known.run([*arguments, *parts] if parts else arguments, values)
                return known

    definition = compiler.definition
    named = dict(zip(compiler.names, arguments, strict=True))
    if given is None:
        converted = foreign.with_arrays(definition, named)
        if converted is not named or not settings.key:
            fixed = settings.resolved(converted, definition.span)
            with in_stream_order(converted.values()):
                return launch(compiler, fixed, [*converted.values()], place, named)
    call = Call(compiler, settings, given or named, on_copies=False)
    made = CachedLaunch(call, place)
    if key and not call.typed.lowered.global_arrays:
        others = [each for each in compiler.launches.peek(key) or () if each.is_current()]
        others = [each for each in others if not made.absorbs(each)]
        compiler.launches.put(key, [made, *others[: _MOST_FOR_A_SIGNATURE - 1]])
    made.run(call.arguments, made.job.values)
    return made


# What a user's kernel calls to launch. `pg.check` replaces it while it runs a plain function.
LAUNCHER: ContextVar[Callable[..., object]] = ContextVar("launcher", default=launch)


def _signature(
    compiler: Compiler, arguments: Sequence[Any], numbers: list[Number], parts: list[AnyArray]
) -> Hashable:
    """Equal for calls that pass the same checks. It adds the scalars' values to `numbers`,
    and the arrays that are fields or items of arguments to `parts`.

    It is None where an argument needs a closer look: an odd layout, memory that may be shared, or
    a thing that must be converted first.
    """
    key: list[object] = []
    memories: list[object] = []
    hosted: list[Any] = []
    for parameter, value in zip(compiler.definition.parameters, arguments, strict=True):
        kind = type(value)
        if parameter.comptime or value is None:
            key.append((kind, value) if kind in _PLAIN else fingerprint(value))
        elif kind is float or (kind is int and _LOWEST <= value <= _HIGHEST):
            key.append(kind)
            numbers.append(value)
        elif isinstance(value, OnDevice):
            signature, memory = value.signature, value.memory
            if memory in memories:
                signature = _alias(value, arguments[: len(key)])
            if signature is None:
                return None
            key.append(signature)
            memories.append(memory)
        elif kind is np.ndarray and value.dtype.kind != "c" and not value.dtype.names:
            flags = value.flags
            signature = (value.dtype, value.shape, flags.num) if flags.forc else None
            for other in hosted:
                if other is value or np.may_share_memory(other, value):
                    signature = _alias(value, arguments[: len(key)])
            if signature is None:
                return None
            key.append(signature)
            hosted.append(value)
        elif isinstance(value, np.integer | np.floating):
            key.append(kind)
            numbers.append(value.item())
        else:
            found = Arguments()
            try:
                key.append(kind_of(parameter, parameter.name, value, found))
            except LaunchError:
                return None
            if found.aliases or found.given or parameter.name in found.arrays:
                return None
            numbers += found.scalars.values()
            for part in found.arrays.values():
                if (signature := _unshared(part, hosted, memories)) is None:
                    return None
                key[-1] = key[-1], signature
                parts.append(part)
    return tuple(key)


def _unshared(array: AnyArray, hosted: list[Any], memories: list[object]) -> Hashable:
    """Its signature, or None if it shares memory with one of those, which it then joins."""
    if isinstance(array, OnDevice):
        is_shared = array.memory in memories
        memories.append(array.memory)
        return None if is_shared else array.signature
    is_shared = any(layout.may_overlap(array, other) for other in hosted)
    hosted.append(array)
    return None if is_shared else (array.dtype, array.shape, array.strides, array.flags.num)


def _alias(array: object, earlier: Sequence[object]) -> int | None:
    """The position at which the same object was passed before."""
    return next((position for position, other in enumerate(earlier) if other is array), None)


class CachedLaunch:
    """A call's job on one device, and where it finds its arrays. It keeps no array alive."""

    def __init__(self, call: Call, place: Placement | None = None) -> None:
        self._device = device = registry.usable((place or Call.backend_name)(call))
        self.job, self.written = call.job(device), call.written
        self._key, self._log = device.key, call.plan.log
        self._lowered = None if call.compiler.sealed else call.typed.lowered
        self._scalars, self._strided = ScalarBinding(call, self.job), call.strided
        self._warnings = call.warnings
        resident = any(isinstance(array, OnDevice) for array in call.arrays.values())
        self._by_default = call.settings.backend is None and (place is not None or not resident)
        self._default = registry.chosen_name() if self._by_default else None
        names = [*dict.fromkeys([*call.compiler.names, *call.arrays])]  # as in `call.arguments`
        bound = [array.name for array in self.job.code.arrays if array.name in call.arrays]
        self._places = {name: names.index(name) for name in bound}
        self._spans = {name: call.span_of(name) for name in bound}
        is_direct = all(_needs_no_copy(call.arrays[name], device) for name in bound)
        self._direct: list[tuple[int, bool]] = []
        if is_direct and self.job.work and not self._log:
            self._direct = [(at, name in self.written) for name, at in self._places.items()]

    @property
    def direct_positions(self) -> list[int] | None:
        """Those of the arguments whose buffers the job takes, if a run does nothing but launch."""
        is_quiet = not (self._warnings or self._scalars.may_warn)
        return [position for position, _ in self._direct] if self._direct and is_quiet else None

    def is_current(self) -> bool:
        """Whether its device, the choice of that, and the globals that it read are as they were."""
        if registry.DEVICES[self._device.name].key is not self._key:
            return False
        if self._by_default and registry.chosen_name() != self._default:
            return False
        return self._lowered is None or self._lowered.is_current()

    def values_for(self, numbers: list[Number]) -> Values | None:
        """None if this launch does not serve these scalars, or no longer serves any."""
        if not self.is_current() or (values := self._scalars.values(numbers)) is None:
            return None
        if self._scalars.may_warn:
            self._warnings = self._scalars.warnings(numbers)
        return values

    def absorbs(self, other: CachedLaunch) -> bool:
        """Widens its integers' ranges to take in those of the other, if its proofs hold there."""
        return other._device is self._device and self._scalars.widen(other._scalars)

    def run(self, arguments: Sequence[Any], values: Values) -> None:
        for message in self._warnings if self.job.work else ():
            warnings.warn(message, PrecisionWarning, stacklevel=caller_level())
        buffers = []
        for position, written in self._direct:
            if not isinstance(buffer := arguments[position], np.ndarray):
                buffer = buffer.ready_buffer(written)
                if buffer is None:
                    break
            elif written and buffer.base is not None:
                foreign.note_write(buffer)
            buffers.append(buffer)
        if buffers and len(buffers) == len(self._direct):
            self._device.launch(self.job, buffers, values)
        elif self.job.work:
            self._run_with_copies({n: arguments[at] for n, at in self._places.items()}, values)

    def _run_with_copies(self, arrays: Mapping[str, Any], values: Values) -> None:
        device, job = self._device, self.job
        resident, buffers, outputs = device_arrays(arrays, self.written, device), [], []
        for name, array in arrays.items():
            if name in resident:
                buffers.append(resident[name].buffer)
                continue
            host = layout.stretch(array) if name in self._strided else layout.packed(array)
            buffers.append(upload(device, name, host, self._spans[name], borrow=True))
            if name in self.written:
                outputs.append((buffers[-1], host, array))
                foreign.note_write(array)
        printout = Printout(self._log, device) if self._log else None
        if printout and printout.array in job.code.arrays:
            buffers.insert(job.code.arrays.index(printout.array), printout.buffer)
        with device.turn:
            try:
                device.launch(job, buffers, values)
                for name in self.written & resident.keys():
                    arrays[name].written(resident[name])
                for buffer, host, array in outputs:
                    device.download(buffer, host)
                    if host is not array:
                        array[...] = host
                if printout or not (outputs or resident):
                    device.sync()
            except KernelError:
                if printout:  # what was printed on the way to a fault may explain it
                    print(printout.text(), end="")
                raise
            except KeyboardInterrupt:
                if not resident:
                    device.abandon(job)
                raise
            if printout:
                print(printout.text(), end="")


def _needs_no_copy(array: Any, device: Device) -> bool:
    if isinstance(array, OnDevice):
        return array.backend is device
    return device.kind is not Kind.GPU and layout.is_packed(array)
