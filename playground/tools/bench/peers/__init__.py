"""The same work in other libraries. Each module loads only if its library is installed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def device_seconds(
    start: Callable[[], object], new_event: Callable[[], Any], delay: Callable[[], object]
) -> float:
    """Times a peer's kernels by CUDA's events, which PyTorch and Numba spell alike.

    `delay` occupies the device for a millisecond or so, or the events would time the host.
    """
    first, last = new_event(), new_event()
    delay()
    start()  # ours are timed straight after a run of their own too
    first.record()
    start()
    last.record()
    last.synchronize()
    return float(first.elapsed_time(last)) / 1e3
