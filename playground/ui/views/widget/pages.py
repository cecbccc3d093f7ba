"""Carries out late runs on the GPUs of pages. `extension/src/lending.ts` is the other side.

A run is synchronous code, but a page's replies arrive only between cells. So the run has a thread,
which is used as a coroutine: it works only while a callback of the kernel's event loop waits for
it, and it pauses at each request. It never runs beside a cell, and no cell waits for a page.
Everything else here runs in such callbacks too.
"""

from __future__ import annotations

import asyncio
import signal
import threading
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

from playground.compiler.diagnostics import DeviceError
from playground.devices.page import PageDevice
from playground.devices.protocol import Hardware
from playground.devices.wgsl.browser_driver import Disconnected
from playground.tools.comparison.late import LateResult, LateRun

Message = tuple[str, Sequence[Any]]  # a request or a reply, with its buffers

_MOST_PAGES = 4
_TICK, _PATIENCE = 1.0, 60  # seconds, and the ticks for which a page may be silent
_AGAIN = "Run the cell again."
_SILENT_HINT = f"Its tab may have been closed, or its GPU may be stuck. {_AGAIN}"


class _Coroutine:
    def __init__(self, work: Callable[[], LateResult]) -> None:
        self.result: Future[LateResult] = Future()
        self.was_interrupted = False
        self._requests: SimpleQueue[Message | None] = SimpleQueue()
        self._replies: SimpleQueue[Message | None] = SimpleQueue()
        name = "playground-page"
        self._thread = threading.Thread(target=self._run, args=[work], name=name, daemon=True)

    def _run(self, work: Callable[[], LateResult]) -> None:
        try:
            self.result.set_result(work())
        except BaseException as error:
            self.result.set_exception(error)
        self._requests.put(None)

    def exchange(self, request: Message) -> Message:
        """The work calls this, and pauses until it is resumed."""
        self._requests.put(request)
        if (reply := self._replies.get()) is None:
            raise Disconnected
        return reply

    def start(self) -> Message | None:
        """Its first request, or None if it has ended."""
        return self._until_paused(self._thread.start)

    def resume(self, reply: Message | None) -> Message | None:
        return self._until_paused(lambda: self._replies.put(reply))

    def stop(self) -> None:
        while not self.result.done():
            self.resume(None)

    def _until_paused(self, wake: Callable[[], None]) -> Message | None:
        """An interrupt is only noted. Raised here, it would leave the work beside the next cell."""

        def note(*_: object) -> None:
            self.was_interrupted = True

        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, note))
            wake()
            return self._requests.get()


@dataclass(eq=False)
class _Offer:
    """A view's offer to carry out a late run."""

    late: LateRun
    page: _Page
    name: object  # which each of the view's messages repeats
    question: object  # the id of its last message, which the next request answers
    send: Callable[[dict[str, Any], Sequence[Any]], None]
    report: Callable[[_Offer, LateResult | None], None]  # None says that it is under way


class _Page:
    """Takes up its views' offers one at a time, on one device."""

    def __init__(self) -> None:
        self._offers: deque[_Offer] = deque()
        self._running: _Coroutine | None = None  # for the first offer
        self._device: PageDevice | None = None
        self._device_name = ""
        self._requests = 0  # each reply repeats the number of its request
        self._timer: asyncio.TimerHandle | None = None

    def add(self, offer: _Offer) -> None:
        self._offers.append(offer)
        self._start_next()

    def receive(self, offer: _Offer, question: object, number: object, reply: Message) -> None:
        if not (self._running and offer is self._offers[0]):
            return
        offer.question = question
        if number == self._requests:
            self._proceed(self._running.resume(reply))
        else:
            self.give_up("the page answered a request that it was not given", _AGAIN)

    def withdraw(self, offer: _Offer) -> None:
        """It gets no result."""
        if self._running and offer is self._offers[0]:
            self._end()
        elif offer in self._offers:
            self._offers.remove(offer)
        # Not at once, since the next offers may be withdrawn too, as when a notebook is closed.
        asyncio.get_running_loop().call_soon(self._start_next)

    def give_up(self, reason: str, hint: str) -> None:
        offers = list(self._offers)
        if self._running:
            self._end()
        self._offers.clear()
        for offer in offers:
            offer.report(offer, offer.late.stopped_by(DeviceError(reason, hint=hint)))

    def _start_next(self) -> None:
        if self._running or not self._offers:
            return
        if self._device is None:
            self._device, self._device_name = PageDevice(self._exchange), uuid.uuid4().hex
        late, device = self._offers[0].late, self._device
        self._running = _Coroutine(lambda: late.run(device))
        try:
            request = self._running.start()
        except RuntimeError as error:  # a hub's limit on memory leaves no room for a thread
            self._running = None
            self.give_up(f"Python {error}", "Free some memory, and run the cell again.")
        else:
            self._proceed(request)

    def _exchange(self, request: str, buffers: list[memoryview]) -> Message:
        assert self._running
        return self._running.exchange((request, buffers))

    def _proceed(self, request: Message | None) -> None:
        assert self._running and self._device
        offer, running = self._offers[0], self._running
        if running.was_interrupted:
            self.give_up("its run was interrupted", _AGAIN)
        elif request is None:
            self._end()
            offer.send({"id": offer.question, "keep": self._device is not None}, [])
            asyncio.get_running_loop().call_soon(self._start_next)
            offer.report(offer, running.result.result())
        else:
            text, buffers = request
            self._requests += 1
            message = {"device": self._device_name, "number": self._requests, "request": text}
            offer.send({"id": offer.question, **message}, buffers)
            self._count_silence(0)
            if isinstance(self._device.status(), Hardware):
                offer.report(offer, None)

    def _end(self) -> None:
        assert self._running and self._device
        if self._timer:
            self._timer.cancel()
        self._running.stop()
        self._running = None
        self._offers.popleft()
        if not self._device.is_reusable:
            self._device = None

    def _count_silence(self, ticks: int) -> None:
        """A tick that cells have delayed does not count: the reply may be queued behind them."""
        loop = asyncio.get_running_loop()
        if self._timer:
            self._timer.cancel()
        if ticks < _PATIENCE:
            latest = loop.time() + 1.1 * _TICK
            self._timer = loop.call_later(
                _TICK, lambda: self._count_silence(ticks + (loop.time() < latest))
            )
        else:
            self.give_up(f"the page did not answer for {_PATIENCE * _TICK:.0f} s", _SILENT_HINT)


_pages: dict[str, _Page] = {}  # the last to make an offer last


def _page_named(name: str) -> _Page:
    _pages[name] = page = _pages.pop(name, None) or _Page()
    if len(_pages) > _MOST_PAGES:
        oldest = _pages.pop(next(iter(_pages)))
        oldest.give_up("too many pages show this notebook", "Close some, and run the cell again.")
    return page


class Invitation:
    """A widget's request for a late run. The last view to offer itself carries that out.

    So a page that was reloaded takes over from its former self, which never said that it had gone.
    """

    def __init__(
        self,
        loop: asyncio.AbstractEventLoop | None,
        send: Callable[[dict[str, Any], Sequence[Any]], None],
        set_status: Callable[..., None],
        on_result: Callable[[LateResult], None],
    ) -> None:
        self._loop, self._send = loop, send
        self._set_status, self._on_result = set_status, on_result
        self._late: LateRun | None = None
        self._ticket = 0
        self._offer: _Offer | None = None

    def renew(self, late: LateRun | None) -> None:
        """Asks for this run in place of the last. It may be called on any thread, at any time."""
        if self._loop is None or late is self._late:
            return
        self._late, self._ticket = late, self._ticket + 1
        self._set_status(late=self._ticket if late else None, awaited=False)
        offer, self._offer = self._offer, None
        if offer:
            self._loop.call_soon_threadsafe(offer.page.withdraw, offer)

    def receive(self, message: Mapping[str, Any], buffers: Sequence[Any]) -> None:
        """JupyterLab may deliver it on a subshell's thread, while a cell runs."""
        if self._loop:
            self._loop.call_soon_threadsafe(self._handle, message, buffers)

    def _handle(self, message: Mapping[str, Any], buffers: Sequence[Any]) -> None:
        kind, name, question = message.get("kind"), message["offer"], message.get("id")
        offer, late = self._offer, self._late
        if kind == "offer" and late and message.get("ticket") == self._ticket:
            self._withdraw()
            page = _page_named(str(message.get("page")))
            self._offer = offer = _Offer(late, page, name, question, self._send, self._ran)
            page.add(offer)
        elif offer is None or name != offer.name:
            self._send({"id": question}, [])
        elif kind == "executed":
            reply = str(message.get("reply")), buffers
            offer.page.receive(offer, question, message.get("number"), reply)
        else:
            self._withdraw()

    def _withdraw(self) -> None:
        offer, self._offer = self._offer, None
        if offer:
            offer.page.withdraw(offer)
            self._set_status(awaited=False)

    def _ran(self, offer: _Offer, result: LateResult | None) -> None:
        if offer is not self._offer:
            return
        if result is None:
            self._set_status(awaited=True)
        else:
            self._offer = None
            self.renew(None)
            self._on_result(result)
