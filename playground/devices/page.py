"""The GPU of the page that shows a notebook, while Python runs on another machine."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from playground.compiler.diagnostics import DeviceError
from playground.devices import registry
from playground.devices.wgsl.browser_driver import BrowserDriver, Exchange
from playground.devices.wgsl.device import WgslDevice
from playground.devices.wgsl.driver import NoAdapter
from playground.devices.wgsl.gpu import Gpu, lost_work


class NoWebGpu(DeviceError):
    """The page has no GPU to lend."""


class PageDevice(WgslDevice):
    """Between two uses it keeps its programs, and no array."""

    name = registry.PAGE
    summary = "the GPU of the page that shows the output; its row comes after the cell has ended"

    def __init__(self, exchange: Exchange) -> None:
        super().__init__(self._open)
        self._exchange = exchange
        self._has_no_adapter = False
        self.is_reusable = False  # its last use came to an orderly end

    def _open(self) -> BrowserDriver:
        try:
            return BrowserDriver(self._exchange)
        except NoAdapter:
            self._has_no_adapter = True
            raise

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Meanwhile the registry has it. A loss raises at the end, even if it was caught before."""
        self.is_reusable = False
        with suppress(DeviceError):  # it was lost while idle, and is opened again
            self.sync()
        if problem := self.unavailable():
            raise (NoWebGpu if self._has_no_adapter else DeviceError)(problem)
        key, token = self.key, registry.page_device.set(self)
        try:
            yield
        finally:
            registry.page_device.reset(token)
        if self.key is not key:
            raise lost_work()
        self._on_gpu(_free_buffers)
        self.is_reusable = True


def _free_buffers(gpu: Gpu) -> None:
    gpu.memory.empty()
    gpu.sync()
