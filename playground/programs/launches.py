"""`kernel<<<grid, block, shared_bytes, stream>>>(arguments)`."""

from __future__ import annotations

import io
import math
import weakref
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.cuda_c import types
from playground.compiler.cuda_c.arguments import Offset
from playground.compiler.diagnostics import (
    BoundsError,
    CompileError,
    KernelAssertionError,
    KernelError,
    LaunchError,
)
from playground.compiler.ir import Number, Triple, Type
from playground.devices import registry
from playground.devices.protocol import Kind as DeviceKind
from playground.programs.checks import Checks
from playground.programs.cuda_runtime import SHARED_BYTES, Refusal, Runtime, Status
from playground.programs.device_memory import Block, View
from playground.programs.executable import POINTER
from playground.programs.history import History
from playground.programs.kernels import Entry, Kernels
from playground.programs.lowering import number_type
from playground.programs.memory import ProgramError, line_of
from playground.programs.process import Problem, Process
from playground.runtime.call import Call
from playground.runtime.cuda_c import CKernel
from playground.runtime.launcher import launch

_MOST_THREADS, _LARGEST_BLOCK, _LARGEST_GRID = 1024, (1024, 1024, 64), (2**31 - 1, 65535, 65535)


class _Pointer(NamedTuple):
    block: Block
    offset: int
    pointee: types.CType


class _Failure(Exception):
    """The kernel cannot run to its end, which CUDA tells the host when that next waits."""

    def __init__(self, status: Status, error: KernelError) -> None:
        self.status, self.error = status, error


class Launches:
    def __init__(
        self,
        process: Process,
        runtime: Runtime,
        kernels: Kernels,
        checks: Checks,
        history: History | None,
        *,
        may_fall_back: bool,
    ) -> None:
        self._process, self._runtime, self._kernels = process, runtime, kernels
        self._checks, self._history = checks, history
        self._placement = _Placement(process, runtime, may_fall_back)

    def launch_with(self, pointer: int, *numbers: Any) -> int:
        """`cudaLaunchKernel`, whose last number leads to a pointer to each argument."""
        memory, entry, given = self._process.memory, self._kernels.get(pointer), []

        def read(at: int, type: Type) -> Any:
            return memory.view(at, type.size, by="cudaLaunchKernel").view(type.dtype).item()

        for position, parameter in enumerate(entry.parameters.values() if entry else ()):
            start = read(numbers[-1] + position * POINTER.size, POINTER)
            leaves = types.leaves(parameter.type)
            given += [read(start + offset, number_type(leaf)) for _, offset, leaf in leaves]
        return self.launch(pointer, *numbers[:-1], *given)

    def launch(self, pointer: int, *numbers: Any) -> int:
        grid, block, (shared_bytes, stream), given = (
            numbers[:3],
            numbers[3:6],
            numbers[6:8],
            numbers[8:],
        )

        def work() -> None:
            self._placement.started = self._process.nanoseconds()
            if not (entry := self._kernels.get(pointer)):
                raise Refusal(
                    Status.cudaErrorInvalidDeviceFunction, "this pointer leads to no kernel"
                )
            self._runtime.require_stream(stream)
            _check_shape(grid, block)
            if shared_bytes > (most := self._runtime.shared_limits.get(pointer, SHARED_BYTES)):
                message = f"a block may have {most:,} bytes of shared memory, not {shared_bytes:,}"
                hint = "Use smaller tiles, or ask for more with cudaFuncSetAttribute."
                raise Refusal(Status.cudaErrorInvalidValue, message, hint)
            try:
                if not self._runtime.failure.code:
                    key = pointer, grid, block, shared_bytes
                    self._run(entry, entry.kernel[grid, block, shared_bytes], key, given)
            except _Failure as failure:
                self._fail(failure.status, failure.error)

        return self._runtime.attempt(work)

    def _fail(self, status: Status, error: KernelError) -> None:
        process, self._runtime.failure = self._process, status
        after = f"The launch on {line_of(process.span)} fails, and later calls give {status.name}."
        if any(
            error.span in each.spans
            for each in process.problems.values()
            if each.severity == "error"
        ):
            return process.say(f"  {after}")
        process.report(
            "error", KernelError(error.message, error.span, f"{error.hint}\n{after}".lstrip())
        )

    def _run(self, entry: Entry, kernel: CKernel, key: object, given: Sequence[Number]) -> None:
        process, arguments = self._process, _Arguments(self._process, self._runtime)
        values, printed = arguments.values(entry, kernel, iter(given)), io.StringIO()
        try:
            is_checked = self._checks.is_wanted(key)
            if is_checked or arguments.unreachable:
                call = kernel.prepare(values)
                arguments.require_reachable(call)
            if self._history is not None:
                self._history.add(kernel, values, key, process.span)
            if is_checked:
                process.stdout.flush()
                self._checks.check(key, call)
            process.set_clock(self._placement.started)
            before = [(each, each.version) for each in arguments.units]
            try:
                with redirect_stdout(printed):
                    launch(kernel.compiler, kernel.settings, [*values.values()], self._placement)
                    self._runtime.device.sync()
            finally:
                if printed.tell():
                    self._runtime.printed.append((printed.getvalue(), process.span))
        except (CompileError, LaunchError) as error:
            hint = f"{error.hint}\nThe launch is on {line_of(process.span)}.".lstrip()
            raise type(error)(error.message, error.span or process.span, hint) from None
        except KernelError as error:
            statuses = {
                BoundsError: Status.cudaErrorIllegalAddress,
                KernelAssertionError: Status.cudaErrorAssert,
            }
            other = (
                Status.cudaErrorIllegalAddress
                if "null" in error.message
                else Status.cudaErrorLaunchFailure
            )
            raise _Failure(statuses.get(type(error), other), error) from None
        for each, version in before:
            if each.version != version:
                self._runtime.start_writing(each, range(each.allocation.size), is_kernel=True)


class _Placement:
    """Chooses the back end for a launch that is new, and compiles it off the program's clock.

    The launcher's table keeps this as part of a key, so it holds nothing of the run for long.
    """

    def __init__(self, process: Process, runtime: Runtime, may_fall_back: bool) -> None:
        self._process, self._device = weakref.proxy(process), runtime.device
        self._may_fall_back = may_fall_back and runtime.device.kind is DeviceKind.GPU
        self.started = 0  # the program's time when the launch began

    def __call__(self, call: Call) -> str:
        device = self._device
        if self._may_fall_back:
            try:
                reason = call.job(device).code.shortfall
            except LaunchError as refusal:
                reason = refusal.message
            if reason:
                device = registry.fallback()
                text = f"{call.kernel.name} runs on {device.name}, because {reason}"
                self._process.note(text, Problem("warning", text))
        call.job(device)
        self._process.set_clock(self.started)
        return device.name


class _Arguments:
    """Turns one launch's numbers into what a kernel takes."""

    def __init__(self, process: Process, runtime: Runtime) -> None:
        self._process, self._runtime = process, runtime
        self.units: dict[Block, Type] = {}  # the type as which the kernel gets each
        # What stands in for each pointer that the kernel must not use, and why it must not.
        self.unreachable: list[tuple[object, KernelError]] = []

    def values(self, entry: Entry, kernel: CKernel, given: Iterator[Number]) -> dict[str, object]:
        found: dict[str, Any] = {}
        for name, parameter in entry.parameters.items():
            leaves = types.leaves(parameter.type, name)
            own = [self._leaf(label, type, next(given)) for label, _, type in leaves]
            found[name] = own if isinstance(parameter.type, types.Struct) else own[0]
        for name, (variable, number) in entry.variables.items():
            start = self._process.statics[number].start
            found[name] = self._pointer(name, types.dimensions(variable.type)[1], start)
        views = {b: View(b, unit.dtype, self._runtime.device) for b, unit in self.units.items()}
        return {p.name: self._final(found.get(p.name, p.default), views) for p in kernel.parameters}

    def _leaf(self, name: str, type: types.CType, number: Number) -> object:
        if isinstance(type, types.Pointer):
            return self._pointer(name, type.to, int(number)) if number else None
        assert isinstance(type, types.Arithmetic)
        return type.ir.dtype.type(number)

    def _pointer(self, name: str, pointee: types.CType, pointer: int) -> object:
        numbers = types.number_types(pointee) or [Type.U8]
        try:
            found = self._process.memory.find(pointer, f"for {name}, the kernel gets")
            if found.freed:
                hint = f"It is {found}, which {line_of(found.freed)} has freed."
                raise ProgramError(
                    f"for {name}, the kernel gets memory that has been freed", hint=hint
                )
            if not found.kind.for_kernels:
                hint = (
                    f"It is {found}, which only the host can use.\n"
                    "Pass memory from cudaMalloc, filled by cudaMemcpy; or from cudaMallocManaged."
                )
                raise ProgramError(f"for {name}, the kernel gets a host pointer", hint=hint)
        except ProgramError as error:
            self.unreachable.append((standin := np.zeros(1, numbers[0].dtype), error))
            return Offset(standin, 0)
        if (offset := pointer - found.start) % pointee.alignment:
            message = (
                f"{name} is a {pointee}*, which must lie at a multiple of {pointee.alignment} bytes"
            )
            hint = f"It points to byte {offset:,} of {found}."
            raise _Failure(Status.cudaErrorMisalignedAddress, KernelError(message, hint=hint))
        block = self._runtime.block(found)
        numbers += [self.units[block]] if block in self.units else []
        unit = min(numbers, key=lambda number: number.size)
        # Any bits must survive in it, where it holds other types too.
        self.units[block] = unit if len({*numbers}) == 1 else Type(f"u{unit.bits}")
        block.item_size = pointee.size
        block.watch()  # its version must follow the host's writes, even if the kernel ignores it
        return _Pointer(block, offset, pointee)

    def _final(self, value: Any, views: dict[Block, View]) -> object:
        if isinstance(value, list):
            return tuple(self._final(leaf, views) for leaf in value)
        if not isinstance(value, _Pointer):
            return value
        block, offset, pointee = value
        is_plain = not offset and types.number_types(pointee) == [self.units[block]]
        return views[block] if is_plain else Offset(views[block], offset)

    def require_reachable(self, call: Call) -> None:
        used = [call.arrays[name] for name in call.read | call.written]
        for standin, error in self.unreachable:
            if any(standin is each for each in used):
                raise _Failure(Status.cudaErrorIllegalAddress, error)


def _check_shape(grid: Triple, block: Triple) -> None:
    status, threads = Status.cudaErrorInvalidConfiguration, math.prod(block)
    if threads > _MOST_THREADS:
        message = f"a block of {threads:,} threads is too large: the limit is {_MOST_THREADS:,}"
        raise Refusal(
            status, message, "Use smaller blocks, and more of them: <<<blocks, threads>>>."
        )
    for noun, sizes, limits in (("grid", grid, _LARGEST_GRID), ("block", block, _LARGEST_BLOCK)):
        for axis, size, most in zip("xyz", sizes, limits, strict=True):
            if not 1 <= size <= most:
                hint = "To round a division up, write (n + threads - 1) / threads." * (not size)
                raise Refusal(
                    status, f"the {noun}'s {axis} must be from 1 to {most:,}, not {size:,}", hint
                )
