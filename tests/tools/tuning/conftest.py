"""A clock that the test sets, since real times would make the winner a matter of luck."""

from dataclasses import replace

import pytest

from playground.runtime import timing
from playground.runtime.trial import Trial
from playground.tools.tuning import benchmark


class Stopwatch:
    """Kernels really run, but take `seconds(threads along x in a block)`."""

    def __init__(self):
        self.seconds = lambda threads: abs(threads - 8) * 1e-5 + 1e-3
        self.now = 0.0
        self.timed = []  # the block of each timed run, warm-ups included
        self.launches = 0  # those that check outputs too


@pytest.fixture(autouse=True)
def stopwatch(monkeypatch):
    watch, run = Stopwatch(), Trial.run

    def faked(trial):
        run(trial)
        watch.launches += 1
        if not isinstance(trial, benchmark._SharedTrial):
            return 0.0
        watch.timed.append((trial._call.launch.block or (0,))[0])
        seconds = watch.seconds(watch.timed[-1])
        watch.now += seconds
        return seconds

    monkeypatch.setattr(Trial, "run", faked)
    monkeypatch.setattr(timing, "perf_counter", lambda: watch.now)
    monkeypatch.setattr(benchmark, "_BUDGET", replace(benchmark._BUDGET, rounds=9))
    return watch
