"""The widget of an animation. `extension/src/animation/protocol.ts` describes its messages.

Steps run only in answer to a request, and the page sends the next when it has drawn the last
frame. So nothing runs unless a page is showing it. A request covers several frames, since each one
makes JupyterLab redraw its busy signs twice, which costs more than a frame does.
"""

from __future__ import annotations

import asyncio
import base64
import gzip
import io
import signal
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from importlib.resources import files
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython

from playground.compiler.diagnostics import KernelError
from playground.runtime.display import MimeBundle
from playground.ui.views.animation.simulation import Simulation
from playground.ui.views.report.wording import error_text

_BUNDLE = (files(__package__) / "static" / "animation.js").read_bytes()
_SCRIPT = base64.b64encode(gzip.compress(_BUNDLE, mtime=0)).decode()
_GRACE = 10.0  # seconds in which a view may come back, as when its cell is moved
_LONGEST_SPAN = 0.25  # seconds for which a cell may have to wait, beyond one step
_MOST_LIVE = 32  # a page that crashed never says that it has gone
_MOST_ENDED = 8  # closing a widget blanks its output, so the last ones are only emptied
_MOST_PRINTED = 2000  # characters
_NOT_REWOUND = "Reset cannot rewind the generator or iterator that the step uses."

_animations: list[LiveAnimation] = []  # the last to be used last


class _View(anywidget.AnyWidget):
    _esm = (files("playground.ui.views.widget") / "static" / "loader.js").read_text("utf-8")

    layout: Any = traitlets.Any(None).tag(sync=True)  # JupyterLab never frees a model, so none
    _script = traitlets.Unicode(_SCRIPT).tag(sync=True)
    content: Any = traitlets.Dict().tag(sync=True)
    status: Any = traitlets.Dict().tag(sync=True)


class LiveAnimation:
    def __init__(self, simulation: Simulation, still: str, shell: Any) -> None:
        """`still` is a PNG in base64, which a view shows until Python answers."""
        self._simulation: Simulation | None = simulation
        self._thread = threading.current_thread()
        self._loop: asyncio.AbstractEventLoop | None = None
        with suppress(RuntimeError):
            self._loop = asyncio.get_running_loop()
        self._timer: asyncio.TimerHandle | None = None
        content = {
            "name": simulation.name,
            "controls": [control.described() for control in simulation.controls.values()],
            "hasPointer": simulation.has_pointer,
            "still": still,
            "first": _progress(simulation),
        }
        self._view = _View(content=content, status={"ended": False})
        self._view.on_msg(self._receive)
        self._cell = _running_cell()
        simulation.state.before_cell()  # the rest of this one
        shell.events.register("pre_run_cell", _before_cell)
        _animations.append(self)
        for oldest in [each for each in _animations if each._simulation][:-_MOST_LIVE]:
            oldest._end()

    def mimebundle(self) -> MimeBundle:
        data, metadata = self._view._repr_mimebundle_() or ({}, {})
        return data, metadata

    def _receive(self, _widget: object, message: Mapping[str, Any], _buffers: object) -> None:
        if self._loop and threading.current_thread() is not self._thread:
            # JupyterLab can deliver it on a subshell's thread, and no step may run beside a cell.
            self._loop.call_soon_threadsafe(self._handle, message)
        else:
            self._handle(message)

    def _handle(self, message: Mapping[str, Any]) -> None:
        if self._simulation is None:
            return
        if self._timer:
            self._timer.cancel()
        if message["kind"] == "leave":
            self._view.send({"kind": "rollCall"})
            self._timer = self._loop.call_later(_GRACE, self._end) if self._loop else None
        elif message["kind"] != "present":
            _animations.remove(self)
            _animations.append(self)
            self._answer(self._simulation, message)

    def _answer(self, simulation: Simulation, request: Mapping[str, Any]) -> None:
        """Sends a frame for each step that starts within the request's span, and at least one."""
        error, printed = "", io.StringIO()
        due = time.monotonic()
        until = due + min(request["span"], _LONGEST_SPAN)

        def send(is_last: bool) -> None:
            text = printed.getvalue()[-_MOST_PRINTED:]
            printed.seek(printed.truncate(0))
            reply = {"kind": "frame", "id": request["id"], "error": error, "printed": text}
            pixels = simulation.frame.pixels.tobytes()
            self._view.send(reply | {"last": is_last} | _progress(simulation), [pixels])

        try:
            with _interruptible(), redirect_stdout(printed), redirect_stderr(printed):
                for name, setting in request["settings"].items():
                    simulation.controls[name].set(setting)
                if request["kind"] == "reset":
                    simulation.reset()
                    print(_NOT_REWOUND * simulation.state.has_iterators, end="")
                while request["kind"] == "step":
                    simulation.step(*request["pointer"])
                    due = max(due + request["period"], time.monotonic())
                    if due >= until:
                        break
                    send(is_last=False)
                    time.sleep(max(0.0, due - time.monotonic()))
        except BaseException as problem:  # even `sys.exit()`, which would end the kernel
            error = _describe(problem)
        send(is_last=True)

    def _end(self) -> None:
        """Drops the step, its arrays and their copies."""
        if self._timer:
            self._timer.cancel()
        self._simulation = self._timer = None
        self._view.status = {"ended": True}
        for oldest in [each for each in _animations if not each._simulation][:-_MOST_ENDED]:
            _animations.remove(oldest)
            oldest._view.on_msg(oldest._receive, remove=True)
            oldest._view.close()


def _progress(simulation: Simulation) -> dict[str, Any]:
    return {
        "frame": simulation.frame.described(),
        "count": simulation.count,
        "settings": {name: control.setting for name, control in simulation.controls.items()},
        "noReset": simulation.state.refusal,
    }


def _before_cell(*_: object) -> None:
    cell = _running_cell()
    for animation in [*_animations]:
        if animation._simulation and cell and animation._cell == cell:
            animation._end()
        elif animation._simulation:
            animation._simulation.state.before_cell()


def _running_cell() -> str | None:
    """Its id, which most front ends send."""
    shell: Any = get_ipython()
    cell: str | None = (shell.get_parent() or {}).get("metadata", {}).get("cellId")
    return cell


@contextmanager
def _interruptible() -> Iterator[None]:
    """ipykernel ignores the stop button between cells, which would let a step hang it."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, signal.default_int_handler)
            stack.callback(signal.signal, signal.SIGINT, before or signal.SIG_DFL)
        yield


def _describe(error: BaseException) -> str:
    """The error, under the user's lines that led to it."""
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    lines = []
    for frame, number in traceback.walk_tb(error.__traceback__):
        if not frame.f_globals.get("__name__", "").startswith("playground."):
            place = traceback.FrameSummary(frame.f_code.co_filename, number, frame.f_code.co_name)
            lines.append(f"In {place.name}, line {number} | {place.line}\n")
    if isinstance(error, KernelError):
        return "".join(lines[:5]) + error_text(error)
    return "".join(lines[:5] + traceback.format_exception_only(error)).rstrip()
