"""Decides how long each widget, `kernel.last` and `Out[n]` keeps its arrays.

ipywidgets keeps every widget until it is closed, and closing one blanks its output. So a widget
is closed only when no page shows it. Short of that it is released: it drops its arrays, keeps its
verdicts and preview, and says so.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from playground.devices import host_memory
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.compilation import Compiler
from playground.runtime.kernel import Kernel
from playground.tools.comparison.report import Report
from playground.tools.comparison.result import Comparison, Footprint, footprint_of, released

if TYPE_CHECKING:
    from playground.ui.views.heatmaps.sheets import Sheet
    from playground.ui.views.widget.live import LiveReport

_SHARE, _MOST_BYTES = 1 / 8, 2 << 30
# A spare widget is probably not in use, but may come back: its notebook's tab may be reopened.
_SPARE_SHARE = 1 / 8  # of the budget
_SPARES_WITH_ARRAYS = 8
_SPARES = 64


@dataclass(eq=False)
class _Widget:
    live: LiveReport
    key: str | None
    replaced: bool = False

    @property
    def spare(self) -> bool:
        return self.live.on_page is False or (self.replaced and self.live.on_page is None)

    def footprint(self) -> Footprint:
        return self.live.footprint

    def release(self) -> None:
        if not (self.live.released or self.live.busy):
            self.live.release()


@dataclass(eq=False)
class _Result:
    """An implicit reference to a comparison, such as `kernel.last` or `Out[n]`.

    Releasing puts a copy without arrays there, so a variable that holds the original keeps them.
    """

    read: Callable[[], object]
    write: Callable[[Comparison], None]
    spare = False

    def footprint(self) -> Footprint:
        return footprint_of(result) if isinstance(result := self.read(), Comparison) else {}

    def release(self) -> None:
        if isinstance(result := self.read(), Comparison) and footprint_of(result):
            self.write(released(result))


class ResultMemory:
    """Holds the open widgets and the cells' results to a budget, releasing the oldest first."""

    def __init__(self, total_bytes: int | None = None) -> None:
        self._total_bytes = total_bytes
        self._entries: list[_Widget | _Result] = []
        self._compiled: list[weakref.ref[Compiler]] = []  # of the last cells to run
        self._lock = threading.RLock()  # a page's messages may arrive on another thread
        host_memory.holders.add(self)

    @property
    def budget(self) -> int:
        given = self._total_bytes
        return host_memory.budget(_SHARE, _MOST_BYTES) if given is None else given

    @property
    def held_bytes(self) -> int:
        with self._lock:
            sizes = {owner: size for e in self._entries for owner, size in e.footprint().items()}
        return sum(sizes.values())

    def watch(self, kernel: BaseKernel) -> None:
        """Tracks `kernel.last`. Call it before the cell runs, so that the widget is newer."""
        held = weakref.ref(kernel)

        def write(result: Comparison) -> None:
            if alive := held():
                alive.last = result

        with self._lock:
            self._add(_Result(lambda: getattr(held(), "last", None), write))
            if isinstance(kernel, Kernel):
                self._limit_programs(kernel.compiler)

    def watch_output(self, shell: Any) -> None:
        """Tracks the running cell's value, if it has one, which IPython keeps as `Out[n]`."""
        outputs, number = shell.history_manager.output_hist, shell.displayhook.prompt_count

        def write(result: Comparison) -> None:
            if shell.user_ns.get(f"_{number}") is outputs[number]:
                shell.push({f"_{number}": result}, interactive=False)
            outputs[number] = result

        with self._lock:
            self._add(_Result(lambda: outputs.get(number), write))

    def _add(self, result: _Result) -> None:
        self._trim(self.budget, keep_newest=False)
        self._entries = [e for e in self._entries if isinstance(e, _Widget) or e.footprint()]
        self._entries.append(result)

    def _limit_programs(self, newest: Compiler) -> None:
        """Most kernels of a long notebook never run again, and each holds a driver's pipeline."""
        alive = [*filter(None, (each() for each in self._compiled)), newest]
        kept = host_memory.cache_entries(1 << 20, 256)
        for compiler in alive[:-kept]:
            compiler.drop_programs()
        self._compiled = [weakref.ref(compiler) for compiler in alive[-kept:]]

    def open(self, report: Report, sheets: list[Sheet], key: str | None) -> LiveReport:
        from playground.ui.views.widget.live import (
            LiveReport,  # a terminal need not load the widgets
        )

        live = LiveReport(report, sheets, key, self._left_page, self.trim)
        with self._lock:
            for entry in self._widgets():
                entry.replaced |= key is not None and entry.key == key
                if entry.replaced and entry.live.on_page is False:
                    self._close(entry)
            self._entries.append(_Widget(live, key))
        self.trim(live)
        return live

    def trim(self, grown: LiveReport) -> None:
        """Makes room for a widget that is new or has grown, which keeps its own arrays."""
        with self._lock:
            self._entries.sort(key=lambda entry: isinstance(entry, _Widget) and entry.live is grown)
            self._trim(self.budget, keep_newest=True)

    def reclaim(self, size: int) -> None:
        with self._lock:
            self._trim(self.held_bytes - size, keep_newest=False)

    def close(self, live: LiveReport) -> None:
        with self._lock:
            for entry in self._widgets():
                if entry.live is live:
                    self._close(entry)

    def _widgets(self) -> list[_Widget]:
        return [entry for entry in self._entries if isinstance(entry, _Widget)]

    def _left_page(self, live: LiveReport) -> None:
        with self._lock:
            for entry in self._widgets():
                if entry.live is live and entry.replaced:
                    self._close(entry)

    def _trim(self, room: int, keep_newest: bool) -> None:
        kept: Footprint = {}
        spares, spare_room = 0, self.budget * _SPARE_SHARE
        for age, entry in enumerate(self._entries[::-1]):
            sizes = entry.footprint()
            size = sum(size for owner, size in sizes.items() if owner not in kept)
            if entry.spare:
                spares, spare_room = spares + 1, spare_room - size
            surplus = entry.spare and (spares > _SPARES_WITH_ARRAYS or spare_room < 0)
            if isinstance(entry, _Widget) and entry.spare and spares > _SPARES:
                self._close(entry)
            elif (keep_newest and not age) or (not surplus and size <= max(0, room)):
                room -= size
                kept |= sizes
            else:
                entry.release()

    def _close(self, entry: _Widget) -> None:
        self._entries.remove(entry)
        entry.live.close()


RESULT_MEMORY = ResultMemory()
