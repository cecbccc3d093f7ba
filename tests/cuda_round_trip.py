"""A stand-in for NVIDIA's driver, which runs the generated CUDA C through our own front end.

NVRTC compiles each text too. So a machine with no GPU tests both what the text means and that
NVIDIA's compiler takes it.
"""

import bisect
import re
import time
from dataclasses import dataclass

import numpy as np
import pytest

import playground as pg
from playground.devices import registry
from playground.devices.cuda import compiler
from playground.devices.cuda.codegen.emitter import FAULT_WORDS, passed_type
from playground.devices.cuda.codegen.memory import element_type

FAULT = np.dtype([("site", "u8"), ("thread", "u8", 3), ("index", "u8", FAULT_WORDS - 4)])


@dataclass(eq=False)
class Program:
    code: object
    kernel: object
    ptx: str
    facts: dict


class RoundTripDriver:
    name, architecture, memory_bytes = "Round trip", 90, 1 << 30

    def __init__(self, backend="cpu"):
        self.nvrtc = compiler.version()
        self.orders = []
        self._backend, self._blocks, self._starts, self._next = backend, {}, [], 512

    def allocate(self, size):
        address, self._next = self._next, self._next + size
        self._blocks[address] = np.full(size, 0xA5, np.uint8)
        self._starts.append(address)
        return address

    def free(self, address):
        del self._blocks[address]

    def _from(self, address):
        start = self._starts[bisect.bisect(self._starts, address) - 1]
        return self._blocks[start][address - start :]

    def write(self, address, data):
        self._from(address)[: data.size] = data

    def read(self, address, into):
        into[:] = self._from(address)[: into.size]

    def copy(self, to, source, size):
        self.write(to, self._from(source)[:size])

    def holds(self, address):
        return address < self._next

    def order(self, first, second):
        self.orders.append((first, second))

    def load(self, code):
        ptx = compiler.compile_text(code.listing.text, self.architecture, code.span).ptx
        if re.search(r"\*\)array \+ position /", code.listing.text):
            pytest.skip("our CUDA C has no atomics on words that hold narrower elements")
        kernel = pg.cuda_c(code.listing.text).kernels[code.function]
        return Program(code, kernel.on(self._backend), ptx, {})

    def launcher(self, program, grid, block, layout):
        return lambda arguments: self._launch(program, grid, block, layout.pack(*arguments))

    def _launch(self, program, grid, block, slots):
        code, words = program.code, np.frombuffer(slots, np.uint8).reshape(-1, 8)
        addresses = words.view(np.uint64)[: len(code.arrays), 0].tolist()

        def memory(address, dtype):
            """Up to the end of its buffer, or to the next argument in that."""
            data = self._from(address)
            size = min([data.size, *(other - address for other in addresses if other > address)])
            return data[: size - size % dtype.itemsize].view(dtype)

        dtypes = (element_type(array).dtype for array in code.arrays)
        arguments = [*map(memory, addresses, dtypes)]
        for node, word in zip(code.values, words[len(addresses) :], strict=False):
            arguments.append(word.view(passed_type(node.type).dtype)[0])
        if code.sites:
            arguments.append(memory(int(words[-1].view(np.uint64)[0]), FAULT)[:1])
        with pytest.MonkeyPatch.context() as patch:  # the text counts its own trips
            patch.setattr(registry.settings, "loop_budget", 2_000_000_000)
            program.kernel[grid, block](*arguments)

    def is_idle(self):
        return True

    def wait(self):
        pass

    def time(self, launches):
        start = time.perf_counter()
        for launch in launches:
            launch()
        return time.perf_counter() - start
