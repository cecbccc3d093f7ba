"""Runs compiled work once for its results, finds what it never wrote, and times it."""

from __future__ import annotations

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.devices import registry
from playground.devices.protocol import DEVICE_CLOCK, HOST_CLOCK
from playground.runtime.launchable import Arrays, BaseTrial
from playground.runtime.timing import Budget, Samples, Timer, sample
from playground.tools.comparison.candidates import Setup

# A first result does not wait for an idle GPU to be woken. Its time is taken again afterwards.
KERNEL_BUDGET = Budget(rounds=50, limits={1: 0.025}, wake=False)
# A function's arguments are copied afresh for each call, which uses up much of the time.
FUNCTION_BUDGET = Budget(rounds=50, limits={1: 0.1}, wake=False)
# Work whose first run takes more seconds is not repeated. New work is allowed more, because a
# driver may finish compiling during a first launch, which must not pass for the kernel's time.
_SLOW, _SLOW_WHEN_NEW = 0.1, 1.0

# Two unlikely values for each kind and width. Those for 64 bits fit in 32, since some adapters
# narrow such arrays, and none is NaN, whose bits a device need not keep.
_POISONS: Mapping[tuple[str, int], tuple[float, float]] = {
    ("b", 1): (True, False),
    ("i", 1): (0x5B, 0x6D),
    ("i", 2): (0x5B6D, 0x6D5B),
    ("i", 4): (0x5B6D7E1F, 0x6D5B1F7E),
    ("f", 2): (-31424.0, 27184.0),
    ("f", 4): (-0xB6D7E1 * 2.0**77, 0xD5B1F7 * 2.0**77),
}


@dataclass(frozen=True)
class Measurement:
    values: Arrays  # the written arrays, as one run from the original arguments leaves them
    unwritten: Mapping[str, NDArray[np.bool_]]  # only for write-only arrays with such elements
    upload: float
    kernel: Samples
    download: float


def measure(setup: Setup, trial: BaseTrial, backend: str, *, new: bool, timed: bool) -> Measurement:
    """An element is unwritten if it keeps one poison value, and in a second run another.

    Only arrays that the work never reads are poisoned, so its first run prints what a plain launch
    would. `new` says that the work has just been compiled. Unless `timed`, it is not repeated.
    """
    originals, read, written = setup.originals, setup.call.read, setup.call.written
    is_function = setup.candidate.subject.is_host_code
    write_only = {name: originals[name] for name in written - read}
    updated = {name: originals[name] for name in written & read}

    upload = trial.upload({**originals, **_poisoned(write_only, 0)})
    first = trial.run()
    values, download = trial.download()

    suspects = {name: _holds_poison(values[name], 0) for name in write_only}
    unwritten = {}
    slow = _SLOW_WHEN_NEW if new or is_function else _SLOW
    if any(mask.any() for mask in suspects.values()):
        trial.upload({**updated, **_poisoned(write_only, 1)})
        first, slow = trial.run(), _SLOW
        again, _ = trial.download()
        for name, suspected in suspects.items():
            mask = np.asarray(suspected & _holds_poison(again[name], 1))
            if mask.any():
                unwritten[name] = mask
                np.copyto(values[name], originals[name], where=mask)

    by_host = trial.clock != DEVICE_CLOCK
    if timed and first <= slow:
        timer = launch_timer(trial, originals, updated.keys())
        budget = FUNCTION_BUDGET if is_function else KERNEL_BUDGET
        kernel = sample(timer, budget, registry.find(backend), by_host=by_host)
    else:
        kernel = Samples.of([first], HOST_CLOCK if by_host else DEVICE_CLOCK)
    return Measurement(values, unwritten, upload, kernel, download)


def launch_timer(trial: BaseTrial, originals: Arrays, updated: Set[str]) -> Timer:
    """Each run starts from the original values of the arrays that it both reads and writes."""
    reset = {name: originals[name] for name in updated}

    def timer() -> float:
        if reset:
            trial.upload(reset)
        return trial.run()

    return timer


def with_unchanged_elements(setup: Setup, trial: BaseTrial, measured: Measurement) -> Measurement:
    """Finds the unwritten elements of outputs that are read too, and were right before the run."""
    unwritten = dict(measured.unwritten)
    for name in setup.expected.keys() - setup.read_by_reference:
        key, before = setup.storage[name], setup.original(name)
        if key not in setup.call.read & setup.call.written or not setup.starts_as_expected(name):
            continue
        # A marker that serves as an index could crash a kernel that has no bounds checks.
        if before.any() and (setup.candidate.subject.settings.checked or before.dtype.kind == "f"):
            with suppress(KernelError):
                kept = _never_changed(trial, setup.originals, key) & (before != 0)
                unwritten |= {key: np.asarray(kept)} if kept.any() else {}
    return replace(measured, unwritten=unwritten)


def _never_changed(trial: BaseTrial, originals: Arrays, name: str) -> NDArray[np.bool_]:
    """The elements of an array that the work reads too, which keep whatever they start with.

    The markers are of a modest size, so that an addition to one shows, and lie on both sides of
    zero for the sake of a minimum or a maximum.
    """
    array = originals[name]
    kept = np.ones(array.shape, bool)
    for marker in (93, -93 if array.dtype.kind in "if" else 0):
        marked = np.full(array.shape, marker).astype(array.dtype)
        trial.upload({**originals, name: marked})
        trial.run()
        kept &= trial.download()[0][name] == marked
        if not kept.any():
            break
    return kept


def _poison(dtype: np.dtype[Any], attempt: int) -> float:
    return _POISONS[dtype.kind.replace("u", "i"), min(dtype.itemsize, 4)][attempt]


def _poisoned(arrays: Arrays, attempt: int) -> Arrays:
    return {name: np.full_like(a, _poison(a.dtype, attempt)) for name, a in arrays.items()}


def _holds_poison(array: NDArray[Any], attempt: int) -> NDArray[np.bool_]:
    return np.asarray(array == _poison(array.dtype, attempt))
