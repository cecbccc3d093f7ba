"""A device's roof, measured only when a page asks, and what a launch of nothing costs there."""

from __future__ import annotations

import statistics
from dataclasses import dataclass

import numpy as np

from playground.devices import registry
from playground.runtime.trial import Trial
from playground.tools.comparison.report import RunReport

_EMPTY_LAUNCHES = 25


@dataclass(frozen=True)
class Roof:
    bandwidth: float  # bytes a second
    arithmetic: float  # float32 operations a second
    overhead: float  # seconds, for a launch of one thread, on the clock that times kernels

    @property
    def ridge(self) -> float:
        return self.arithmetic / self.bandwidth


_MEASURED: dict[tuple[str, str], Roof] = {}  # by back end and device


def is_measured(run: RunReport) -> bool:
    return (run.backend, run.device) in _MEASURED


def roof_of(run: RunReport) -> Roof | None:
    """None if the device is no longer the one that ran, as after `pg.set_threads`."""
    if not is_measured(run) and registry.hardware(run.backend).name == run.device:
        _MEASURED[run.backend, run.device] = _measure(run.backend)
    return _MEASURED.get((run.backend, run.device))


def _measure(backend: str) -> Roof:
    from playground.tools.roofline import ceilings, copy  # a cell need not load the op library

    found = ceilings(backend)
    values = {"x": np.ones(1, np.float32), "y": np.ones(1, np.float32)}
    trial = Trial(copy.prepare(values), backend)
    trial.upload(values)
    registry.wake(backend)
    overhead = statistics.median(trial.run() for _ in range(_EMPTY_LAUNCHES))
    return Roof(found.bandwidth, found.arithmetic, overhead)
