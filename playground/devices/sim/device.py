"""The simulator as a back end: slow, but the same on every machine."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.ir.launch import Launch, layout_values
from playground.compiler.ir.printer import print_kernel
from playground.devices import host_memory
from playground.devices.protocol import Code, Device, Hardware, Job, Kind, Target, Values, Variant
from playground.devices.sim.budget import DEFAULT_BYTES, DEFAULT_STEPS, Budget
from playground.devices.sim.simulation import Outcome, Simulation
from playground.devices.sim.threads import Threads


@dataclass(frozen=True)
class InterpretedCode(Code):
    variant: Variant


class SimDevice(Device):
    name, kind = "sim", Kind.SIMULATOR
    summary = "the simulator, which is slow and works everywhere"

    def __init__(self) -> None:
        super().__init__()
        self.steps, self.memory = DEFAULT_STEPS, host_memory.budget(1 / 3, DEFAULT_BYTES)

    def hardware(self) -> Hardware:
        return Hardware("the simulator, on NumPy")

    def target(self) -> Target:
        """It has no passes, and runs the IR as the front end made it."""
        return Target(lambda _: (), lambda _, variant: _printed_code(variant))

    def compile(self, code: InterpretedCode) -> tuple[None, bool]:
        return None, False

    def pack(self, code: InterpretedCode, launch: Launch, work: float) -> Simulation:
        return Simulation(code.variant.original, launch, work)

    def run(self, job: Job, buffers: Sequence[NDArray[Any]], values: Values) -> None:
        variant: Variant = job.code.variant
        simulation: Simulation = copy.copy(job.packed)
        given = dict(zip(job.code.values, values, strict=True))
        simulation.threads = Threads(replace(simulation.threads.launch, given=given))
        arrays = {array.name: data for array, data in zip(job.code.arrays, buffers, strict=True)}
        strided = {array.name: array for array in variant.strided}
        for name, shape in simulation.threads.launch.shapes.items():
            if name in strided:
                arrays[name] = _strided_view(arrays[name], strided[name], simulation)
            elif name in arrays:
                arrays[name] = arrays[name].reshape(shape)
        outcome, budget = Outcome(job.explain, stop_outside=True), Budget(self.steps, self.memory)
        try:
            for blocks in simulation.batches():
                simulation.run(blocks, arrays, [outcome], budget)
        finally:
            if variant.log:
                variant.log.fill(buffers[-1], outcome.prints, outcome.print_count)


def _strided_view(elements: NDArray[Any], array: ir.Array, simulation: Simulation) -> NDArray[Any]:
    launch = simulation.threads.launch
    values = layout_values(array, Type.I64, simulation.kernel.span)
    first, *strides = (int(launch.value(node)) for node in values)
    in_bytes = [stride * elements.itemsize for stride in strides]
    shape = launch.shape(array.storage)
    return np.lib.stride_tricks.as_strided(elements[first:], shape, in_bytes, writeable=False)


def _printed_code(variant: Variant) -> InterpretedCode:
    kernel = variant.original
    used = dict.fromkeys(array.storage for array in arrays_in(kernel, ir.Space.GLOBAL))
    bound = (*used, *([variant.log.array] if variant.log else []))
    shared = sum(math.prod(a.shape) * a.type.size for a in arrays_in(kernel, ir.Space.SHARED))
    values = dict.fromkeys(n for n in walk.every_node(kernel) if isinstance(n, ir.Parameter))
    listing = print_kernel(kernel)
    return InterpretedCode(listing, bound, tuple(values), (), shared, kernel.span, variant)
