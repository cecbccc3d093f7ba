"""The live view of a report: an anywidget, with ipywidgets controls that run the kernel again."""

from __future__ import annotations

import asyncio
import base64
import gzip
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

import anywidget
import ipywidgets  # type: ignore[import-untyped, unused-ignore]
import traitlets

from playground.compiler.diagnostics import KernelError
from playground.tools.comparison.checks import RestOfCheck, has_rest
from playground.tools.comparison.late import LateResult, joined
from playground.tools.comparison.report import Report, printed_text
from playground.tools.comparison.result import Footprint, footprint
from playground.ui.views.heatmaps.sheets import Sheet, make_sheets
from playground.ui.views.report.wording import assignments, error_text
from playground.ui.views.widget.controls import Controls
from playground.ui.views.widget.pages import Invitation
from playground.ui.views.widget.protocol import Reply, answer, preview, summarise
from playground.ui.views.widget.threads import ThreadAnswers

_STATIC = files(__package__) / "static"
# Compressed, since a notebook may save it with every output.
_SCRIPT = base64.b64encode(gzip.compress((_STATIC / "widget.js").read_bytes(), mtime=0)).decode()
# A long check works for so many seconds at a time, and leaves a gap for cells and messages.
_TIME_SLICE, _GAP = 0.2, 0.01


class _View(anywidget.AnyWidget):
    _esm = (_STATIC / "loader.js").read_text("utf-8")

    layout: Any = traitlets.Any(None).tag(sync=True)  # JupyterLab never frees a model, so none
    _script = traitlets.Unicode(_SCRIPT).tag(sync=True)
    cell = traitlets.Unicode(None, allow_none=True).tag(sync=True)  # its id, if it has one
    inputs: Any = traitlets.List().tag(sync=True)  # the model ids of the controls
    content: Any = traitlets.Dict().tag(sync=True)  # revision, summary, preview and printed
    status: Any = traitlets.Dict().tag(sync=True)  # see `Status` in protocol.ts


class LiveReport:
    """Owns one output's widgets, and the arrays from which they answer the page."""

    def __init__(
        self,
        report: Report,
        sheets: list[Sheet],
        cell: str | None,
        on_leave: Callable[[LiveReport], None],
        on_growth: Callable[[LiveReport], None],
    ) -> None:
        self.on_page: bool | None = None  # None until a page has said
        # Each takes the cell's own report after a longer check or a late run, and may amend it.
        self.on_rechecked: list[Callable[[Report], Report]] = []
        self._on_leave, self._on_growth = on_leave, on_growth
        self._measured: tuple[object, Footprint] = None, {}
        self._rest: RestOfCheck | None = None
        self._original: tuple[Report, list[Sheet]] | None = (report, sheets)
        self._shown: tuple[Report, list[Sheet]] | None = self._original
        self._threads: dict[int, ThreadAnswers] = {}  # by the place of a check that is shown
        self._revision = self._traced = 0  # the second is that in which the checks last changed
        self._wanted: Mapping[str, Any] | None = None
        self._thread = threading.current_thread()
        self._loop = _running_loop()
        self._controls = None
        if report.controls and report.rerun:
            self._controls = Controls(report.controls, self._request_rerun)
        self._view = _View(
            cell=cell,
            inputs=[each.model_id for each in self._controls.inputs] if self._controls else [],
            content=self._content(report, sheets),
            status={
                "running": False,
                "changes": "",
                "error": "",
                "released": False,
                "progress": None,
                "rechecking": None,
                "late": None,
                "awaited": False,
            },
        )
        self._invitation = Invitation(self._loop, self._send, self._set_status, self._join)
        self._view.on_msg(self._receive)
        self.root: Any = self._view
        if self._controls:
            children = [self._view, self._controls.box]
            self.root = ipywidgets.VBox(children)
            self.root.add_class("kp-stack")

    @property
    def footprint(self) -> Footprint:
        """The memory that it keeps alive."""
        if self._measured[0] is not (shown := self._shown):
            self._measured = shown, footprint(self._original, shown)
        recorded = {id(each): each.inspector.held_bytes for each in list(self._threads.values())}
        return self._measured[1] | recorded

    @property
    def busy(self) -> bool:
        """Whether its cell or a control is still making its results."""
        if self._original is None:
            return False
        report = self._original[0]
        checking = any(check.state == "pending" for check in report.checks)
        judging = any(run.provisional for run in report.runs)
        return bool(report.awaited or checking or judging or self._view.status["running"])

    @property
    def metadata(self) -> dict[str, Any]:
        """What anywidget adds to an output. Colab finds the manager for custom widgets there."""
        _, metadata = self._view._repr_mimebundle_() or ({}, {})
        return metadata

    @property
    def released(self) -> bool:
        return self._original is None

    def show_progress(self, share: float) -> None:
        self._set_status(progress=share)

    def advance(self, report: Report, sheets: list[Sheet]) -> None:
        """Takes the cell's own report again, with more runs."""
        self._original = report, sheets
        self._show(self._original)
        self._on_growth(self)

    def settle(self, report: Report) -> None:
        """Takes the cell's own report again, now that its checks have ended."""
        if self._original is None:
            return
        sheets = self._original[1]
        self._original = self._shown = report, sheets
        with self._view.hold_sync():
            self._view.content = {**self._view.content, "summary": summarise(report, sheets)}
            self._set_status(progress=None)
        self._on_growth(self)

    def invite_pages(self) -> None:
        """Asks for the late run of the report that is shown, if it has one."""
        self._invitation.renew(self._shown[0].late if self._shown else None)

    def release(self) -> None:
        """Frees the arrays. The output stays on the page, with its controls disabled."""
        self._drop_arrays()
        self._set_status(released=True, rechecking=None, progress=None)
        if self._controls:
            self._controls.disable()

    def close(self) -> None:
        self._drop_arrays()
        self._view.on_msg(self._receive, remove=True)
        self.root.close()
        if self._controls:
            for part in (self._view, self._controls, self.root.layout):
                part.close()

    def _drop_arrays(self) -> None:
        self._original = self._shown = self._rest = None
        self._threads, self.on_rechecked, self._measured = {}, [], (None, {})
        self.invite_pages()

    def _content(self, report: Report, sheets: list[Sheet]) -> dict[str, Any]:
        # What the cell's own run printed is in its output already.
        rerun = self._original is not None and report is not self._original[0]
        return {
            "revision": self._revision,
            "traced": self._traced,
            "summary": summarise(report, sheets),
            "preview": preview(sheets),
            "printed": printed_text(report.runs) if rerun else None,
        }

    def _set_status(self, **changes: object) -> None:
        self._view.status = {**self._view.status, **changes}

    def _send(self, message: Mapping[str, Any], buffers: Sequence[Any]) -> None:
        self._view.send(message, buffers)

    def _receive(self, _widget: object, message: Mapping[str, Any], buffers: Sequence[Any]) -> None:
        if message.get("kind") == "presence":
            self.on_page = bool(message["shown"])
            if not self.on_page:
                self._on_leave(self)
        elif "offer" in message:
            self._invitation.receive(message, buffers)
        elif message.get("kind") in ("roofline", "export"):
            self._between_cells(partial(self._reply, message))
        elif message.get("kind") == "checkRest":
            self._between_cells(partial(self._check_rest, message["place"], message["revision"]))
        elif message.get("kind") == "stopCheck":
            if rest := self._rest:
                rest.cancel()
        else:
            self._reply(message)

    def _reply(self, message: Mapping[str, Any]) -> None:
        reply, shown = {"id": message.get("id")}, self._shown
        revision = self._traced if "check" in message else self._revision
        if shown is None or message.get("revision") != revision:
            self._view.send({**reply, "gone": True})
            return
        try:
            result, buffers = self._answer(*shown, message)
        except (Exception, KeyboardInterrupt) as error:
            # An exception here reaches only a log, and would leave the page waiting.
            self._view.send({**reply, "error": _describe(error)})
        else:
            self._view.send({**reply, "result": result}, buffers)

    def _answer(self, report: Report, sheets: list[Sheet], request: Mapping[str, Any]) -> Reply:
        if (place := request.get("check")) is None:
            return answer(report, sheets, request)
        if place not in self._threads:
            if (check_result := report.checks[place].result) is None:
                raise ValueError("this kernel was not checked")
            self._threads[place] = ThreadAnswers(check_result)
        return self._threads[place].answer(request), []

    def _check_rest(self, place: int, revision: int) -> None:
        shown = self._shown
        if self._rest or not shown or revision != self._revision:
            return
        if has_rest(shown[0].checks[place]):
            self._rest = rest = RestOfCheck(shown[0], place)
            self._set_status(rechecking=place, progress=0.0)
            self._continue_check(rest, iter(rest))

    def _continue_check(self, rest: RestOfCheck, shares: Iterator[float]) -> None:
        """Runs the check for one time slice, and schedules the next on the event loop."""
        if rest is not self._rest or self._shown is None:
            return
        until = time.monotonic() + _TIME_SLICE
        try:
            for share in shares:
                if self._loop and time.monotonic() > until:
                    self._set_status(progress=share)
                    self._loop.call_later(_GAP, self._continue_check, rest, shares)
                    return
            self._show(self._revised(rest.report, self._shown[1]))
        except BaseException:
            self._end_recheck()
            raise
        self._end_recheck()

    def _join(self, result: LateResult) -> None:
        if self._shown is None:
            return
        report, sheets = joined(self._shown[0], result), self._shown[1]
        self._shown = shown = self._revised(report, make_sheets(report) if result.run else sheets)
        if self._rest:
            self._rest.report = shown[0]
        if result.run or result.notes:
            self._revision += 1
            self._view.content = self._content(*shown)
        self._on_growth(self)

    def _revised(self, report: Report, sheets: list[Sheet]) -> tuple[Report, list[Sheet]]:
        """What takes the place of the report that is shown."""
        if self._original and self._shown and self._shown[0] is self._original[0]:
            for listener in self.on_rechecked:
                report = listener(report)
            self._original = report, sheets
        return report, sheets

    def _show(self, shown: tuple[Report, list[Sheet]]) -> None:
        self._shown, self._threads = shown, {}
        self._revision = self._traced = self._revision + 1
        self._view.content = self._content(*shown)

    def _end_recheck(self) -> None:
        self._rest = None
        self._set_status(rechecking=None, progress=None)

    def _request_rerun(self, changes: Mapping[str, Any]) -> None:
        self._wanted = changes
        self._set_status(running=True)
        self._between_cells(self._rerun)

    def _between_cells(self, launching: Callable[[], None]) -> None:
        if self._loop and threading.current_thread() is not self._thread:
            # JupyterLab can deliver widget messages on a subshell's thread. A launch from there
            # would share a device with whichever cell is running.
            self._loop.call_soon_threadsafe(launching)
        else:
            launching()

    def _rerun(self) -> None:
        changes, self._wanted = self._wanted, None
        if changes is None:
            return
        if self._original is None or self._original[0].rerun is None:
            self._set_status(running=False)
            return
        report, sheets = self._original
        try:
            if changes:
                report = replace(self._original[0].rerun(changes), versions=report.versions)
                sheets = make_sheets(report)
        except (Exception, KeyboardInterrupt) as error:
            self._set_status(running=False, error=_describe(error))
            return
        self._end_recheck()
        with self._view.hold_sync():
            self._show((report, sheets))
            self._set_status(running=False, error="", changes=assignments(changes))
            self.invite_pages()
        self._on_growth(self)


def _running_loop() -> asyncio.AbstractEventLoop | None:
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None


def _describe(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted."
    return error_text(error) if isinstance(error, KernelError) else repr(error)
