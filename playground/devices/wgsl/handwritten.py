"""Compiles and dispatches shaders that we did not generate. They keep all of wgpu's own checks."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.launch import Triple
from playground.devices import background, host_memory
from playground.devices.cache import Cache
from playground.devices.protocol import Device
from playground.devices.wgsl import native
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.compile_probe import Rehearsal, build
from playground.devices.wgsl.gpu import Gpu, Program
from playground.devices.wgsl.memory import Buffer
from playground.devices.wgsl.slices import Load
from playground.devices.wgsl.stopwatch import Dispatch

_SLICE = struct.Struct("3I4x3I4x")  # the first workgroup of a slice, and the whole launch's shape


class Launch(NamedTuple):
    groups: Triple
    load: Load
    sliced: bool  # the shader's last binding says which part of the launch a dispatch is


@dataclass(frozen=True)
class Request:
    """Without an entry point, the text is only validated."""

    text: str
    entry_point: str | None = None
    kinds: tuple[str, ...] = ()  # of the bindings, which are those of group 0 from 0 on
    constants: tuple[tuple[str, float], ...] = ()


class Refusal(Exception):
    """wgpu's own words. A `fatal` one would have ended the process."""

    def __init__(self, words: str, fatal: bool = False) -> None:
        super().__init__(words)
        self.fatal = fatal


class Handwritten:
    def __init__(self, owner: Device, open_gpu: Callable[[], AbstractContextManager[Gpu]]) -> None:
        self._owner, self._open = owner, open_gpu
        self._rehearsal = Rehearsal()
        self._programs: Cache[Request, Future[Program | Refusal]] = Cache(128)

    @property
    def features(self) -> Features:
        with self._open() as gpu:
            return gpu.features

    def forget(self) -> None:
        """After the device is lost. The other process's own may be too."""
        self._programs.clear()
        self._rehearsal.stop()

    def compile(self, request: Request) -> tuple[Program, bool]:
        """A program, and whether it was there already."""
        with self._open() as gpu:
            if not (cached := request in self._programs):
                host_memory.require_to_compile()
            if not cached and (last_words := self._rehearsal.fatal(astuple(request))) is not None:
                raise Refusal(last_words, fatal=True)
            future = self._programs.get(
                request, lambda: background.in_background(lambda: _built(gpu, request))
            )
            result = background.wait(future)
            if isinstance(result, Refusal):
                native.raise_if_lost(gpu.device)
                raise Refusal(str(result))
        return result, cached

    def uniform(self, data: NDArray[np.uint8]) -> Buffer:
        with self._open() as gpu:
            raw = gpu.device.create_buffer(size=-(-len(data) // 16) * 16, usage="UNIFORM|COPY_DST")
            gpu.queue.settle()
            gpu.memory.write(raw, data)
            return Buffer(raw, -1, gpu.device)

    def run(
        self, program: Program, buffers: Sequence[tuple[Buffer, int]], launch: Launch, timed: bool
    ) -> float:
        """Each buffer is bound with exactly that many bytes, which is what arrayLength counts."""
        with self._open() as gpu:
            self._owner.launches += 1
            self._owner.submissions += 1
            gpu.check_program(program)
            bound = [(buffer.on(gpu.device), size) for buffer, size in buffers]
            if launch.sliced:
                place = gpu.device.create_buffer(size=_SLICE.size, usage="UNIFORM|COPY_DST")
                bound.append((place, _SLICE.size))
            entries = [
                {"binding": number, "resource": {"buffer": raw, "offset": 0, "size": size}}
                for number, (raw, size) in enumerate(bound)
            ]
            group: Any = gpu.device.create_bind_group(layout=program.layout, entries=entries)

            def workgroups(first: int, most: int) -> tuple[Dispatch, int]:
                if not launch.sliced:
                    return Dispatch(program.pipeline, group, launch.groups), launch.load.blocks
                origin, shape = box(launch.groups, first, most)
                gpu.device.queue.write_buffer(place, 0, _SLICE.pack(*origin, *launch.groups))
                return Dispatch(program.pipeline, group, shape), math.prod(shape)

            return gpu.run_in_slices(program, launch.load, workgroups, timed)


def box(grid: Triple, first: int, most: int) -> tuple[Triple, Triple]:
    """The origin and the shape of the largest box of at most so many blocks from a first one."""
    width, height, _ = grid
    x, y, z = first % width, first // width % height, first // (width * height)
    if x or most < width:
        return (x, y, z), (min(most, width - x), 1, 1)
    if y or most < width * height:
        return (x, y, z), (width, min(most // width, height - y), 1)
    return (x, y, z), (width, height, most // (width * height))


def _built(gpu: Gpu, request: Request) -> Program | Refusal:
    try:
        return Program(gpu.device, *build(gpu.device, *astuple(request)))
    except Exception as error:
        if not native.is_wgpu_error(error):
            raise
        return Refusal(str(error))
