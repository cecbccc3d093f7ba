"""The buffer into which one launch prints."""

from __future__ import annotations

import numpy as np

from playground.compiler.passes.printing import Log
from playground.devices.protocol import Device


class Printout:
    def __init__(self, log: Log, backend: Device) -> None:
        self._log, self._backend, self.array = log, backend, log.array
        self._words = np.zeros(log.array.shape, log.array.type.dtype)
        self.buffer = backend.upload(self._words, "what the kernel prints", borrow=True)

    def text(self) -> str:
        self._backend.download(self.buffer, self._words)
        return self._log.text(self._words)
