"""Makes the adapter at hand misbehave as other drivers are reported to."""

import re

import numpy as np

from playground.compiler.diagnostics import Source
from playground.devices import registry
from playground.devices.wgsl import native, queue
from playground.devices.wgsl.device import WgslDevice
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import compile_shader


def own_backend(monkeypatch):
    """A wgsl back end for one test, which opens its device on first use."""
    backend = WgslDevice()
    backend.handwritten._rehearsal.fatal = lambda request: None  # spares a second process
    monkeypatch.setitem(registry.DEVICES, "wgsl", backend)
    return backend


def shader_of(text):
    return compile_shader(Module.scan(Source("<shader>", text), 1))


def skip_blocks_over(monkeypatch, most):
    """Metal: a dispatch whose blocks are beyond its pipeline's own limit does nothing."""
    device_type, generated = native._api().GPUDevice, native.create_module
    handwritten = device_type.create_shader_module

    def skipping(text):
        def leave(found):
            threads = np.prod([int(size) for size in found[1].split(",")])
            return found[0] + " if (true) { return; }" * int(threads > most)

        return re.sub(r"@workgroup_size\(([\d, ]+)\)[^{]*\{", leave, text)

    monkeypatch.setattr(native, "create_module", lambda d, t, **k: generated(d, skipping(t), **k))
    monkeypatch.setattr(
        device_type, "create_shader_module", lambda d, code: handwritten(d, code=skipping(code))
    )


class Timestamps:
    """Metal: those that are resolved in the submission that takes them are zeros.

    From when `wrong` is set, all are what it makes of the number of readings so far.
    """

    def __init__(self, monkeypatch):
        self.wrong, self.readings = None, 0
        device_type, batch_type = native._api().GPUDevice, native.Batch
        create, resolve = device_type.create_buffer, batch_type.resolve

        def create_buffer(device, *, usage, **others):
            return create(device, usage=usage + "|COPY_DST" * ("QUERY" in usage), **others)

        def resolve_wrongly(batch, queries, target):
            self.readings += 1
            ticks = (0, 0) if batch.count else self.wrong and self.wrong(self.readings)
            if ticks:
                batch._device.queue.write_buffer(target, 0, np.array(ticks, np.uint64))
            else:
                resolve(batch, queries, target)

        monkeypatch.setattr(device_type, "create_buffer", create_buffer)
        monkeypatch.setattr(batch_type, "resolve", resolve_wrongly)


class EndlessBlock:
    """From `start` to `finish` no work is reported as done. The first wait is interrupted."""

    def __init__(self, monkeypatch):
        self.running = self.interrupted = False
        self.polls_left = 0
        run, when_idle = native.Batch.add, native.when_idle

        def idle(device):
            if self.running and not self.interrupted:
                self.interrupted = True
                raise KeyboardInterrupt
            self.polls_left -= 1
            self.running &= self.polls_left >= 0
            return [] if self.running else when_idle(device)

        def add(*arguments):
            assert not self.interrupted or not self.running, "this would block, beyond interrupts"
            run(*arguments)

        monkeypatch.setattr(native, "when_idle", idle)
        monkeypatch.setattr(native.Batch, "add", add)
        monkeypatch.setattr(queue, "_GRACE", 0.0)

    def start(self):
        self.running, self.interrupted, self.polls_left = True, False, np.inf

    def finish(self, after_polls):
        self.polls_left = after_polls
