"""Makes the adapter at hand misbehave as other drivers are reported to."""

import re

import numpy as np

from playground.compiler.diagnostics import Source
from playground.devices import registry
from playground.devices.wgsl import queue
from playground.devices.wgsl.device import WgslDevice
from playground.devices.wgsl.wgpu_driver import WgpuDriver
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import compile_shader


def own_backend(monkeypatch):
    """A wgsl back end for one test, which opens its device on first use."""
    backend = WgslDevice()
    backend.handwritten._probe.fatal = lambda request: None  # spares a second process
    monkeypatch.setitem(registry.DEVICES, "wgsl", backend)
    return backend


def shader_of(text):
    return compile_shader(Module.scan(Source("<shader>", text), 1))


def skip_blocks_over(monkeypatch, most):
    """Metal: a dispatch whose blocks are beyond its pipeline's own limit does nothing."""
    create = WgpuDriver.create_pipeline

    def skipping(text):
        def leave(found):
            threads = np.prod([int(size) for size in found[1].split(",")])
            return found[0] + " if (true) { return; }" * int(threads > most)

        return re.sub(r"@workgroup_size\(([\d, ]+)\)[^{]*\{", leave, text)

    monkeypatch.setattr(
        WgpuDriver,
        "create_pipeline",
        lambda driver, source: create(driver, source._replace(text=skipping(source.text))),
    )


class Timestamps:
    """Metal: those that are resolved in the submission that takes them are zeros.

    From when `wrong` is set, all are what it makes of the number of readings so far.
    """

    def __init__(self, monkeypatch):
        self.wrong, self.readings = None, 0
        read = WgpuDriver.read_clock

        def read_wrongly(driver):
            self.readings += 1
            if driver._pass is not None:
                return 0, 0
            return self.wrong(self.readings) if self.wrong else read(driver)

        monkeypatch.setattr(WgpuDriver, "read_clock", read_wrongly)


class EndlessBlock:
    """From `start` to `finish` no work is reported as done. The first wait is interrupted."""

    def __init__(self, monkeypatch):
        self.running = self.interrupted = False
        self.polls_left = 0
        dispatch, wait = WgpuDriver.dispatch, WgpuDriver.wait

        def waiting(driver, deadline=np.inf):
            if self.running and not self.interrupted:
                self.interrupted = True
                raise KeyboardInterrupt
            self.polls_left -= 1
            self.running &= self.polls_left >= 0
            assert not self.running or deadline < np.inf, "this would wait for ever"
            return not self.running and wait(driver, deadline)

        def dispatching(*arguments):
            assert not self.interrupted or not self.running, "this would block, beyond interrupts"
            dispatch(*arguments)

        monkeypatch.setattr(WgpuDriver, "wait", waiting)
        monkeypatch.setattr(WgpuDriver, "dispatch", dispatching)
        monkeypatch.setattr(queue, "_GRACE", 0.0)

    def start(self):
        self.running, self.interrupted, self.polls_left = True, False, np.inf

    def finish(self, after_polls):
        self.polls_left = after_polls
