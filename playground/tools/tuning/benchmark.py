"""Times the candidates in turns, and drops early those that are far behind."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import median

from playground.compiler.diagnostics import DeviceError, KernelError
from playground.devices import registry
from playground.runtime.call import Call
from playground.runtime.timing import Budget, Timer, interleave
from playground.runtime.trial import Trial
from playground.runtime.tuning.store import StoredTime
from playground.tools.comparison.copies import host_copy
from playground.tools.comparison.running import launch_timer

Advance = Callable[[float, str], None]  # shows the share that is done, and the current step

_BUDGET = Budget(rounds=41, limits={7: 1.0, 3: 10.0})
_ROUNDS_ALONE = 7  # enough for a candidate that has no rival left
# A candidate is dropped once it has had this many runs, and has taken this many seconds in each,
# and the best of them is this many times the leader's median. Noise only ever adds time.
_DROP_RULES = ((1, 0.5, 5.0), (3, 0.0, 3.0), (7, 0.0, 1.3))


class _SharedTrial(Trial):
    """Candidates share their buffers, so that the device holds the arguments only once."""

    def __init__(self, call: Call, backend: str, buffers: dict[str, object]) -> None:
        super().__init__(call, backend)
        self._buffers = buffers


@contextmanager
def rejecting(label: str, errors: dict[str, KernelError]) -> Iterator[None]:
    """Records a candidate's error. One of the device itself is no candidate's fault."""
    try:
        yield
    except DeviceError:
        raise
    except KernelError as error:
        errors[label] = type(error)(*error.args)  # with no traceback to hold the arrays


def benchmark(
    calls: Mapping[str, Call], backend: str, advance: Advance
) -> tuple[dict[str, StoredTime], dict[str, KernelError]]:
    """The times, and the errors of those that failed on the way."""
    arrays = {name: array for call in calls.values() for name, array in call.arrays.items()}
    originals = {name: host_copy(array) for name, array in arrays.items()}
    # A buffer that is only read may be the original's own memory, which no writer may be given.
    pools: dict[frozenset[str], dict[str, object]] = {}
    errors: dict[str, KernelError] = {}
    timers, shuffler = {}, random.Random(0)

    def guarded(label: str, timer: Timer) -> float:
        with rejecting(label, errors):
            return timer()
        return 0.0  # it is in `errors`, so its times are never read

    def remaining(times: Mapping[str, Sequence[float]]) -> list[str]:
        rounds = max(map(len, times.values()), default=0)
        running = {k: t for k, t in times.items() if len(t) == rounds and k not in errors}
        leader = min(map(median, running.values()), default=0.0)
        return [label for label, seconds in running.items() if not _is_behind(seconds, leader)]

    def schedule(times: Mapping[str, Sequence[float]], used: float) -> list[str]:
        running, rounds = remaining(times), max(map(len, times.values()), default=0)
        if len(running) == 1 and rounds >= _ROUNDS_ALONE:
            return []
        advance(used, f"timing round {rounds + 1}, with {len(running)} left")
        # A new order each round, since a run leaves the caches warm or cold for the next.
        return shuffler.sample(running, len(running))

    for label, call in calls.items():
        advance(0.0, f"warming up {label}")
        with rejecting(label, errors):
            trial = _SharedTrial(call, backend, buffers := pools.setdefault(call.written, {}))
            trial.upload({name: originals[name] for name in call.arrays if name not in buffers})
            timer = launch_timer(trial, originals, call.read & call.written)
            timer()
            timers[label] = partial(guarded, label, timer)
    found = interleave(timers, _BUDGET, registry.find(backend), schedule=schedule)
    kept = remaining({label: samples.times for label, samples in found.items()})
    return {
        label: StoredTime(each.median, each.low, each.high, each.count, label not in kept)
        for label, each in found.items()
        if label not in errors
    }, errors


def _is_behind(seconds: Sequence[float], leader: float) -> bool:
    return any(
        len(seconds) >= runs and min(seconds) > max(least, factor * leader)
        for runs, least, factor in _DROP_RULES
    )
