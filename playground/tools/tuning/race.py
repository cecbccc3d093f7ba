"""Times candidates in turns, so that a busy moment of the machine slows them all alike."""

from __future__ import annotations

import random
from collections.abc import Callable, Mapping
from statistics import median
from time import perf_counter

import numpy as np

from playground.compiler.diagnostics import KernelError
from playground.compiler.diagnostics.errors import DeviceError
from playground.devices import registry
from playground.runtime.call import Call
from playground.runtime.launchable import Arrays
from playground.runtime.trial import Trial
from playground.runtime.tuning.tuned import Timing
from playground.tools.comparison.copies import host_copy

_MOST_ROUNDS = 41
# The race ends once it has had this many rounds and has taken this many seconds.
_ENOUGH = ((_MOST_ROUNDS, 0.0), (7, 1.0), (3, 10.0))
# A candidate is dropped once it has had this many runs, and has taken this many seconds in each,
# and the best of them is this many times the leader's median. Noise only ever adds time.
_HOPELESS = ((1, 0.5, 5.0), (3, 0.0, 3.0), (7, 0.0, 1.3))


class _Runner(Trial):
    """Candidates share their buffers, so that the device holds the arguments only once."""

    def __init__(
        self, call: Call, backend: str, originals: Arrays, buffers: dict[str, object]
    ) -> None:
        super().__init__(call, backend)
        self._buffers = buffers
        self._updated = {name: originals[name] for name in call.read & call.written}
        self.upload({name: originals[name] for name in call.arrays if name not in buffers})

    def sample(self) -> float:
        if self._updated:
            self.upload(self._updated)
        return self.run()


def race(
    calls: Mapping[str, Call], backend: str, advance: Callable[[float, str], None]
) -> tuple[dict[str, Timing], dict[str, KernelError]]:
    """The timings, and the errors of those that failed on the way."""
    runners, failures = _warmed_up(calls, backend, advance)
    registry.wake(backend)  # the first waking is no part of the race's time
    samples: dict[str, list[float]] = {label: [] for label in runners}
    running, order, started = list(runners), random.Random(0), perf_counter()
    for rounds in range(1, _MOST_ROUNDS + 1):
        registry.wake(backend)
        # A new order each round, since a run leaves the caches warm or cold for the next.
        for label in order.sample(running, len(running)):
            try:
                samples[label].append(runners[label].sample())
            except DeviceError:
                raise
            except KernelError as error:
                failures[label] = error
                running.remove(label)
                del samples[label]
        leader = min((median(samples[label]) for label in running), default=0.0)
        running = [label for label in running if not _is_hopeless(samples[label], leader)]
        spent = perf_counter() - started
        done = max(min(rounds / least, spent / time if time else 1) for least, time in _ENOUGH)
        if done >= 1 or (len(running) <= 1 and rounds >= 7):
            break
        advance(done, f"timing round {rounds + 1}, with {len(running)} left in the race")
    return {label: _timing(s, label not in running) for label, s in samples.items()}, failures


def _warmed_up(
    calls: Mapping[str, Call], backend: str, advance: Callable[[float, str], None]
) -> tuple[dict[str, _Runner], dict[str, KernelError]]:
    arrays = {name: array for call in calls.values() for name, array in call.arrays.items()}
    originals = {name: host_copy(array) for name, array in arrays.items()}
    # A buffer that is only read may be the original's own memory, which no writer may be given.
    pools: dict[frozenset[str], dict[str, object]] = {}
    runners, failures = {}, {}
    for label, call in calls.items():
        advance(0.0, f"warming up {label}")
        try:
            runner = _Runner(call, backend, originals, pools.setdefault(call.written, {}))
            runner.sample()
            runners[label] = runner
        except DeviceError:
            raise
        except KernelError as error:
            failures[label] = error
    return runners, failures


def _is_hopeless(samples: list[float], leader: float) -> bool:
    best = min(samples)
    return any(
        len(samples) >= runs and best > max(seconds, factor * leader)
        for runs, seconds, factor in _HOPELESS
    )


def _timing(samples: list[float], dropped: bool) -> Timing:
    low, middle, high = map(float, np.quantile(samples, [0.25, 0.5, 0.75]))
    return Timing(middle, low, high, len(samples), dropped)
