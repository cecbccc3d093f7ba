"""Runs a compiled kernel on several threads, in a way that an interrupt can end."""

from __future__ import annotations

import ctypes
import importlib
import os
import threading
import time
from array import array
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.devices.cpu import frame as slots
from playground.devices.cpu.programs import Program

MAX_WORKERS = 1_024
_LINE = 16  # slots; each worker's are aligned to this, so that no two share a cache line
_SPARE_SCRATCH = 1 << 20  # bytes that a worker keeps, so that few launches must allocate
_HEADER = object.__basicsize__


@cache
def thread_pool() -> Any:
    """Importing the module compiles it, so the import waits until a launch needs a worker."""
    return importlib.import_module("playground.devices.cpu.thread_pool")


def address_of(values: NDArray[Any]) -> int:
    """The address of the first element, which NumPy's C API puts right after the object header.

    `.ctypes.data` is far slower. `CpuDevice` checks once that the two agree.
    """
    return ctypes.c_size_t.from_address(id(values) + _HEADER).value


def _aligned_zeros(count: int) -> NDArray[np.longlong]:
    memory = np.zeros(count + _LINE, np.longlong)  # whose format is "q" everywhere, as a frame's is
    return memory[-address_of(memory) // 8 % _LINE :][:count]


class Workers:
    def __init__(self) -> None:
        self._reset()
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(after_in_child=self._reset)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self._started = 0
        self._boxes = _aligned_zeros(MAX_WORKERS * _LINE).reshape(MAX_WORKERS, _LINE)
        self._boxes_address = address_of(self._boxes)
        self._control = _aligned_zeros(slots.CONTROL_SLOTS).data
        self._lay_out(0, 0, 0)

    def run(
        self, program: Program, frame: array[int], scratch_bytes: int, count: int, *, inline: bool
    ) -> list[list[int]]:
        """Runs `count` workers on copies of the frame. Gives the frames of those that faulted.

        With `inline` the caller is one of them, and cannot be interrupted meanwhile.
        """
        with self._lock:
            length, (rows, room, scratch) = len(frame), self._layout
            enough = count <= rows and length <= room and scratch_bytes <= scratch
            if not enough or scratch > scratch_bytes + _SPARE_SCRATCH:
                spare = min(scratch, _SPARE_SCRATCH)
                self._lay_out(max(count, rows), max(length, room), max(scratch_bytes, spare))
            control, frames, common = self._control, self._frames[:count], frame[slots.TILES :]
            for own in frames:
                own[slots.TILES : length] = common
            control[slots.NEXT_TILE] = control[slots.STOP] = 0
            if inline and count == 1:
                program.run(self._addresses[0])
            else:
                self._run_on_pool(program, count - inline, frame[slots.TILES], inline)
            if not control[slots.STOP]:
                return []
            return [own[:length].tolist() for own in frames if own[slots.FAULT_SITE] > 0]

    def _lay_out(self, count: int, length: int, scratch_bytes: int) -> None:
        """Gives each worker a row: its frame, and then its scratch memory."""
        self._layout = (0, 0, 0)
        length = -(-length // _LINE) * _LINE
        stride = length + -(-scratch_bytes // (8 * _LINE)) * _LINE
        rows = _aligned_zeros(count * stride).reshape(count, stride)
        self._frames = [row.data for row in rows]
        self._addresses = [address_of(row) for row in rows]
        for frame, address in zip(self._frames, self._addresses, strict=True):
            frame[slots.CONTROL] = address_of(np.asarray(self._control))
            frame[slots.SCRATCH] = address + length * 8
        self._layout = (count, length, scratch_bytes)

    def _run_on_pool(self, program: Program, others: int, tiles: int, inline: bool) -> None:
        pool, boxes, control = thread_pool(), self._boxes_address, self._control
        while self._started < others:
            box, self._started = self._boxes[self._started], self._started + 1
            box[pool.LOCK] = pool.new_acquired_lock()
            # The thread keeps its mailbox alive, and polls it until the process ends.
            name = "playground-worker"
            threading.Thread(target=_serve, args=[box], name=name, daemon=True).start()
        self._boxes[:others, pool.FUNCTION] = program.address
        self._boxes[:others, pool.FRAME] = self._addresses[inline : inline + others]
        start = time.perf_counter()
        try:
            pool.post(boxes, others)
            if inline:
                program.run(self._addresses[0])
            while control[slots.NEXT_TILE] < tiles and not control[slots.STOP]:
                _pause(start)
            while pool.count_running(boxes, others, inline):
                _pause(start)
                inline = False
        except BaseException:
            # The caller may free the arrays once this returns, so every worker must stop first.
            control[slots.STOP] = running = 1
            while running:
                with suppress(KeyboardInterrupt):
                    running = pool.count_running(boxes, others, True)
            raise


def _serve(box: NDArray[np.longlong]) -> None:
    thread_pool().serve(address_of(box))


def _pause(start: float) -> None:
    """Sleeps for a hundredth of the time so far, which adds little to the launch's time."""
    time.sleep(min(0.02, (time.perf_counter() - start) / 100))
