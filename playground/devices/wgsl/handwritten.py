"""Compiles and dispatches shaders that we did not generate. They keep the driver's own checks."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import Triple
from playground.devices import background, host_memory
from playground.devices.cache import Cache
from playground.devices.protocol import Device
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.compile_probe import CompileProbe
from playground.devices.wgsl.driver import Failure, Place, ShaderSource
from playground.devices.wgsl.gpu import Gpu, Program, lost_work
from playground.devices.wgsl.memory import Buffer, padded
from playground.devices.wgsl.queue import Dispatch
from playground.devices.wgsl.slices import Load, Slicer

_SLICE = struct.Struct("3I4x3I4x")  # the first workgroup of a slice, and the whole launch's shape


class Refusal(Exception):
    """The driver's own words. A `fatal` one would have ended the process."""

    def __init__(self, words: str, fatal: bool = False, place: Place | None = None) -> None:
        super().__init__(words)
        self.fatal, self.place = fatal, place


class Handwritten:
    def __init__(self, owner: Device, on_gpu: Callable[..., Any]) -> None:
        """`on_gpu(action, *args)` calls the action with the owner's open GPU first."""
        self._owner, self._on_gpu = owner, on_gpu
        self._probe = CompileProbe()
        self._programs: Cache[ShaderSource, Future[Program | Refusal]] = Cache(128)

    @property
    def features(self) -> Features:
        features: Features = self._on_gpu(lambda gpu: gpu.features)
        return features

    def forget(self) -> None:
        """After the device is lost. The other process's own may be too."""
        self._programs.clear()
        self._probe.stop()

    def compile(self, source: ShaderSource) -> tuple[Program, bool]:
        """A program, and whether it was there already."""
        cached = source in self._programs
        result = self._on_gpu(self._compile, source)
        if isinstance(result, Refusal):
            raise Refusal(str(result), result.fatal, result.place)
        return result, cached

    def _compile(self, gpu: Gpu, source: ShaderSource) -> Program | Refusal:
        if gpu.driver.in_process and source not in self._programs:
            host_memory.require_to_compile()
            if (last_words := self._probe.fatal(source)) is not None:
                return Refusal(last_words, fatal=True)
        build = partial(_built, gpu, source)
        return background.wait(self._programs.get(source, lambda: gpu.compiling(build)))

    def uniform(self, data: NDArray[np.uint8]) -> Buffer:
        def filled(gpu: Gpu) -> Buffer:
            gpu.write(raw := gpu.driver.create_buffer(padded(len(data)), uniform=True), data)
            return Buffer(gpu.driver, raw, padded(len(data)))

        buffer: Buffer = self._on_gpu(filled)
        return buffer

    def run(
        self,
        program: Program,
        buffers: Sequence[tuple[Buffer, int]],
        groups: Triple,
        load: Load,
        timed: bool,
    ) -> float:
        """Each buffer is bound with exactly that many bytes, which is what arrayLength counts.

        If the load is a guess, the shader has a last binding that says which slice a dispatch is.
        """

        def run(gpu: Gpu) -> float:
            if program.driver is not (driver := gpu.driver):
                raise lost_work()
            bound = [(buffer.on(driver), size) for buffer, size in buffers]
            if load.guessed:
                bound.append((driver.create_buffer(_SLICE.size, uniform=True), _SLICE.size))
            group = driver.create_bind_group(program.pipeline, bound)

            def workgroups(first: int, most: int) -> tuple[Dispatch, int]:
                shape = groups
                if load.guessed:
                    origin, shape = box(groups, first, most)
                    driver.write(bound[-1][0], 0, _SLICE.pack(*origin, *groups))
                return Dispatch(program.pipeline, group, shape), math.prod(shape)

            slicer = Slicer(gpu.pace, program.history, load)
            return gpu.run_slices(slicer, load.blocks, workgroups, timed)

        self._owner.launches += 1
        self._owner.submissions += 1
        return float(self._on_gpu(run))


def box(grid: Triple, first: int, most: int) -> tuple[Triple, Triple]:
    """The origin and the shape of the largest box of at most so many blocks from a first one."""
    width, height, _ = grid
    x, y, z = first % width, first // width % height, first // (width * height)
    if x or most < width:
        return (x, y, z), (min(most, width - x), 1, 1)
    if y or most < width * height:
        return (x, y, z), (width, min(most // width, height - y), 1)
    return (x, y, z), (width, height, most // (width * height))


def _built(gpu: Gpu, source: ShaderSource) -> Program | Refusal:
    try:
        return Program(gpu.driver, gpu.driver.create_pipeline(source))
    except Exception as error:
        if gpu.driver.failure(error) in (None, Failure.LOST):
            raise
        return Refusal(str(error), place=gpu.driver.place(error))
