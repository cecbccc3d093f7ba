"""Runs a call on copies of its arrays, with each stage timed apart."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir.printer import print_kernel
from playground.devices import registry
from playground.runtime.device_array import upload
from playground.runtime.launchable import Arrays, BaseTrial
from playground.runtime.printout import Printout

if TYPE_CHECKING:
    from playground.runtime.call import Call


class Trial(BaseTrial):
    """Compiles when it is made. It never touches the caller's arrays or tensors."""

    def __init__(self, call: Call, backend_name: str) -> None:
        self._call = call
        self._backend = backend = registry.usable(backend_name)
        start = self._backend.now()
        program, self.cached = call.program(backend)
        self.compile_seconds = self._backend.now() - start
        code = call.plan.code(backend)
        self.listing, self.warnings = code.listing, call.warnings
        self.beyond_portable, self._notes = call.beyond_portable(backend), code.notes
        kernel = call.plan.variant.kernel
        self.extra_listings = {"IR": lambda: print_kernel(kernel), **backend.listings(program)}
        variant = call.plan.variant  # and not the call, which holds the arrays
        self.extra_listings["CUDA C"] = lambda: registry.cuda().target().generate(variant).listing
        self._used = {array.name for array in code.arrays}
        self._buffers: dict[str, object] = {}

    @property
    def clock(self) -> str:
        return self._backend.clock()

    def notes(self, label: str) -> tuple[str, ...]:
        return self._notes

    def upload(self, arrays: Arrays) -> float:
        start = self._backend.now()
        for name in self._used & arrays.keys():
            self._buffers.pop(name, None)  # frees its memory for the new one
            borrow = name not in self._call.written
            self._buffers[name] = upload(
                self._backend, name, arrays[name], self._call.span_of(name), borrow=borrow
            )
        self._backend.sync()
        return self._backend.now() - start

    def run(self) -> float:
        if not self._call.launch.threads:
            return 0.0
        job = self._call.job(self._backend)
        log = self._call.plan.log
        printout = Printout(log, self._backend) if log else None
        buffers = self._buffers | ({printout.array.name: printout.buffer} if printout else {})
        try:
            seconds = self._backend.measure(job, [buffers[array.name] for array in job.code.arrays])
        except KernelError:
            self._keep(printout)
            raise
        except KeyboardInterrupt:
            self._backend.abandon(job)
            raise
        self._keep(printout)
        return seconds

    def _keep(self, printout: Printout | None) -> None:
        if printout and self.printed is None:
            self.printed = printout.text()

    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        start, outputs = self._backend.now(), {}
        for name, array in self._call.arrays.items():
            if name in self._call.written:
                outputs[name] = np.empty(array.shape, array.dtype.newbyteorder("="))
                self._backend.download(self._buffers[name], outputs[name])
        return outputs, self._backend.now() - start
