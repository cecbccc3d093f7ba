"""Times dispatches by the device's own clock."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.backend.wgsl.memory import Memory


class Dispatch(NamedTuple):
    pipeline: Any
    bind_group: Any
    workgroups: Sequence[int]


def _add_pass(encoder: Any, dispatches: Sequence[Dispatch], timestamps: Any = None) -> None:
    compute = encoder.begin_compute_pass(timestamp_writes=timestamps)
    for pipeline, bind_group, workgroups in dispatches:
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, bind_group)
        compute.dispatch_workgroups(*workgroups)
    compute.end()


class Stopwatch:
    def __init__(self, device: Any, memory: Memory, tick: float) -> None:
        """`tick` is the seconds that the clock counts as one."""
        self._device, self._memory, self._tick = device, memory, tick
        self._queries = device.create_query_set(type="timestamp", count=2)
        self._times = device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")

    def submit(self, dispatches: Sequence[Dispatch], *, after: Sequence[Dispatch] = ()) -> None:
        """The clock starts when those that they come `after` have ended."""
        encoder = self._device.create_command_encoder()
        if after:
            _add_pass(encoder, after)
        writes = {"beginning_of_pass_write_index": 0, "end_of_pass_write_index": 1}
        _add_pass(encoder, dispatches, {"query_set": self._queries, **writes})
        encoder.resolve_query_set(self._queries, 0, 2, self._times, 0)
        self._device.queue.submit([encoder.finish()])

    def read(self) -> float:
        """The seconds of the last submission."""
        ticks = np.zeros(2, np.int64)
        self._memory.read(self._times, ticks.view(np.uint8))
        return int(ticks[1] - ticks[0]) * self._tick
