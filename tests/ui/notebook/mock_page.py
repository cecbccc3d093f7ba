"""Stands in for a browser page that shows widgets and lends its GPU, which here is wgpu's."""

import itertools
import json
import re
import uuid

import numpy as np

from playground.devices import registry
from playground.devices.wgsl import browser_driver
from playground.devices.wgsl.driver import ShaderSource

_numbers = itertools.count()


class Executor:
    """Does what extension/src/gpu does."""

    def __init__(self):
        self.driver, self.objects, self.sizes = registry.webgpu().driver(), {}, {}
        self.is_open = self.timing = False

    def execute(self, commands, given):
        if not self.is_open and commands[0][0] != "open":
            return problem("lost", "the device has been closed"), []
        self.given, self.bytes_read = list(given), []
        results = [getattr(self, name)(*arguments) for name, *arguments in commands]
        self.driver.submit()
        return {"seconds": 1e3, "result": results[-1]}, self.bytes_read

    def open(self):
        self.is_open, ours = True, self.driver.adapter.limits
        limits = {
            name: ours[re.sub("[A-Z]", r"-\g<0>", name).lower()] for name in browser_driver._LIMITS
        }
        facts = {"name": "Mock GPU", "software": True, "subgroupSize": 0}
        return {**facts, "features": [], "limits": limits}

    def buffer(self, id, size, uniform):
        self.objects[id], self.sizes[id] = self.driver.create_buffer(size, uniform=uniform), size

    def pipeline(self, id, shader):
        parts = shader["entryPoint"], tuple(shader["kinds"]), tuple(shader["constants"].items())
        self.objects[id] = self.driver.create_pipeline(ShaderSource(shader["text"], *parts))

    def group(self, id, pipeline, ranges):
        bound = [(self.objects[buffer], size) for buffer, size in ranges]
        self.objects[id] = self.driver.create_bind_group(self.objects[pipeline], bound)

    def drop(self, id):
        self.driver.submit()
        self.objects.pop(id, None)
        self.sizes.pop(id, None)

    def write(self, buffer, offset):
        self.driver.write(self.objects[buffer], offset, self.given.pop(0))

    def dispatch(self, pipeline, group, offsets, size):
        offset = offsets[0] if offsets else None
        self.driver.dispatch(self.objects[pipeline], self.objects[group], offset, size)

    def submit(self):
        self.driver.submit()

    def wait(self, seconds):
        self.driver.wait()
        return []

    def read(self, ranges):
        arrays = [np.empty(start + size, np.uint8) for _, size, start in ranges]
        self.driver.read(*zip([self.objects[each[0]] for each in ranges], arrays, strict=True))
        parts = (array[each[2] :].tobytes() for each, array in zip(ranges, arrays, strict=True))
        self.bytes_read.append(b"".join(parts))


def problem(kind, message):
    return {"seconds": 0, "problem": {"kind": kind, "message": message}}


class Page:
    """Does what extension/src/lending.ts does, one message at a time.

    `tamper(commands, reply, buffers)` may give another reply and other buffers.
    """

    def __init__(self, turn, tamper=None):
        """`turn` lets the kernel's event loop run."""
        self.name, self.turn, self.tamper = uuid.uuid4().hex, turn, tamper
        self.executors, self.commands = {}, []
        self.changes = {}  # to the message that carries each reply
        self.on_write = lambda data: data  # may give other bytes for the GPU
        self.largest = 0  # the bytes of buffers in one message, either way
        self._asked = {}  # by the message's id, its widget, its offer and the device of that
        self._offers = {}

    def offer(self, widget):
        self._offers[widget] = offer = uuid.uuid4().hex
        ticket = widget.view.status["late"]
        self._ask(widget, offer, None, {"kind": "offer", "page": self.name, "ticket": ticket})
        return self

    def withdraw(self, widget):
        for id, (own, _, device) in list(self._asked.items()):
            if own is widget:
                del self._asked[id]
                self.executors.pop(device, None)
        widget.send({"kind": "withdraw", "offer": self._offers[widget]})
        self.turn()

    def serve(self, most=10_000):
        """Answers so many requests, or all. It gives their number."""
        for count in range(most):
            if not self._answer_one():
                return count
        return most

    def _ask(self, widget, offer, device, message, buffers=()):
        self._asked[id := next(_numbers)] = widget, offer, device
        widget.send({**message, "offer": offer, "id": id}, buffers)
        self.turn()

    def _answer_one(self):
        for id, (widget, offer, device) in list(self._asked.items()):
            if id not in widget.answers:
                continue
            del self._asked[id]
            message, given = widget.answers.pop(id)
            if "request" not in message:
                if not message.get("keep"):
                    self.executors.pop(device, None)
                continue
            device, commands = message["device"], json.loads(message["request"])
            self.commands += [name for name, *_ in commands]
            given = [self.on_write(bytes(each)) for each in given]
            reply, read = self.executors.setdefault(device, Executor()).execute(commands, given)
            self.largest = max(self.largest, sum(map(len, given)), sum(map(len, read)))
            reply, read = (self.tamper and self.tamper(commands, reply, read)) or (reply, read)
            answer = {"kind": "executed", "number": message["number"], "reply": json.dumps(reply)}
            self._ask(widget, offer, device, answer | self.changes, list(map(memoryview, read)))
            return True
        return False


class Widget:
    """The comm of one output."""

    def __init__(self, live):
        self.live, self.view, self.answers = live, live._view, {}
        self.view.send = self._receive

    def _receive(self, message, buffers=()):
        self.answers[message["id"]] = message, buffers

    def send(self, message, buffers=()):
        self.view._handle_custom_msg(message, list(buffers))

    @property
    def summary(self):
        return self.view.content["summary"]

    @property
    def verdicts(self):
        return {run["label"]: run["verdict"] for run in self.summary["runs"]}

    @property
    def notes(self):
        return "\n".join(self.summary["notes"])
