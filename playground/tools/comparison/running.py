"""Runs one candidate on one back end: times it, finds unwritten elements, and matches outputs."""

from __future__ import annotations

from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.compiler.ir.types import dtype_kind
from playground.devices import host_memory, registry
from playground.devices.protocol import DEVICE_CLOCK, HOST_CLOCK
from playground.runtime.launchable import Arrays, BaseTrial
from playground.runtime.timing import Budget, Samples, Timer, sample
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.matching import choose_tolerance, match, position, sizes_of
from playground.tools.comparison.ordering import pairing
from playground.tools.comparison.report import OutputReport, RunReport
from playground.tools.comparison.rounding import is_identical
from playground.tools.comparison.verdict import decide

# A first result does not wait for an idle GPU to be woken. Its time is taken again afterwards.
KERNEL_BUDGET = Budget(rounds=50, limits={1: 0.025}, wake=False)
# A function's arguments are copied afresh for each call, which uses up much of the time.
FUNCTION_BUDGET = Budget(rounds=50, limits={1: 0.1}, wake=False)
# Each run on a page's GPU crosses the network, which takes far longer than most kernels.
_PAGE_BUDGET = Budget(rounds=7, limits={1: 1.0}, wake=False)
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
class Options:
    backends: tuple[str, ...] | None = None  # None: the kernel's own, else all that are usable
    rtol: float | None = None
    atol: float | None = None
    partial: bool = False
    zero: tuple[str, ...] = ()
    check: bool | None = None  # None: as much as about a second allows
    timed: bool = True  # else the one run that gives the results gives the time too
    advised: bool = True  # with notes on what the verdict alone does not tell
    in_page: bool | None = False  # with a late run on the page's GPU; None: if that is of use


class Baseline(NamedTuple):
    """The run that stands in for a missing reference."""

    setup: Setup
    run: RunReport


def run_label(setup: Setup, backend: str) -> str:
    return backend if setup.candidate.label is None else f"{setup.candidate.label} on {backend}"


def unstarted(setup: Setup, backend: str) -> RunReport:
    call = setup.call
    return RunReport(
        label=run_label(setup, backend),
        backend=backend,
        kernel_label=setup.candidate.label,
        device="unavailable",
        software=False,
        verdict="error",
        reason="",
        launch=call.launch_text,
        wholes=setup.wholes,
        bytes_moved=sum(setup.originals[key].nbytes for key in (*call.inputs, *call.written)),
    )


def run_candidate(
    setup: Setup, backend: str, options: Options, first: Baseline | None
) -> RunReport:
    """Without a reference, the results are compared with those of `first`, if there is one.

    The verdict may be provisional.
    """
    call, report = setup.call, unstarted(setup, backend)
    trial: BaseTrial | None = None
    try:
        device = registry.hardware(backend)
        report = replace(report, device=device.name, software=device.software)
        registry.refuse_if_busy(backend)
        written = sum(setup.originals[key].nbytes for key in call.written)
        host_memory.require(setup.nbytes + 3 * written, f"run on {backend}")
        trial = call.trial(backend)
        report = _with_facts(replace(report, clock=trial.clock), trial, setup.candidate.name)
        trial.warm_up(setup.originals)
        measured = measure(setup, trial, backend, new=not report.cached, timed=options.timed)
        if not options.partial:
            measured = with_unchanged_elements(setup, trial, measured)
    except KernelError as error:
        printed, trial = trial.printed if trial else None, None
        return failed(replace(report, printed=printed), error)
    report = _with_facts(report, trial, setup.candidate.name)  # a function's are known only now

    baseline = None if setup.expected else first
    expected = setup.expected
    if baseline:
        theirs = counterparts(setup, baseline.run)
        expected = {name: baseline.run.outputs[other].values for name, other in theirs.items()}
    dtypes = [setup.originals[key].dtype for key in call.inputs]
    expected = _reordered(setup, measured, expected)
    outputs = {
        name: _match_output(setup, name, measured, expected, dtypes, options)
        for name in setup.outputs
    }
    against = baseline.run.label if baseline else "the reference"
    verdict, reason = decide(outputs, against, bool(setup.expected), options.partial)
    gaps = not options.partial and any(each.unwritten is not None for each in outputs.values())
    is_open = options.rtol is None and options.atol is None and not gaps
    return replace(
        report,
        verdict=verdict,
        reason=reason,
        outputs=outputs,
        provisional=is_open and any(needs_measuring(setup, o, baseline) for o in outputs.values()),
        printed=trial.printed,
        upload=measured.upload,
        kernel=measured.kernel,
        download=measured.download,
    )


def timed_awake(setup: Setup, run: RunReport) -> RunReport:
    """The run with new times, at its device's full clock."""
    try:
        trial = setup.call.trial(run.backend)
        trial.warm_up(setup.originals)
        registry.find(run.backend).wake()  # for the transfers and the first run too
        again = measure(setup, trial, run.backend, new=False, timed=True)
    except KernelError as error:  # it faults only sometimes, so its first results are void
        return failed(replace(run, outputs={}, kernel=None, provisional=False), error)
    run = replace(run, upload=again.upload, kernel=again.kernel, download=again.download)
    return replace(run, clock=trial.clock)


def failed(run: RunReport, error: KernelError) -> RunReport:
    host_memory.clear_frames(error)  # the report keeps the error, but not the device's buffers
    reason = f"{type(error).__name__}: {error.message}"
    return replace(run, verdict="error", reason=reason, error=error.with_traceback(None))


def _with_facts(report: RunReport, trial: BaseTrial, name: str) -> RunReport:
    return replace(
        report,
        warnings=trial.warnings,
        notes=trial.notes(name),
        beyond_portable=tuple(trial.beyond_portable),
        listing=trial.listing,
        extra_listings=dict(trial.extra_listings),
        compile=trial.compile_seconds,
        cached=trial.cached,
    )


def needs_measuring(setup: Setup, output: OutputReport, baseline: Baseline | None) -> bool:
    """Whether only a measurement of its rounding can settle the verdict on this output."""
    if output.expected is None or output.is_unordered or is_identical(output):
        return False
    # One kernel cannot differ from itself in its formula.
    return output.mismatched is not None or not (baseline and baseline.setup is setup)


def _reordered(setup: Setup, measured: Measurement, expected: Arrays) -> Arrays:
    """With the rows of each unordered output in the order that is nearest to this run's."""
    result = dict(expected)
    for names in setup.unordered():
        rows = {
            n: setup.lengths.get(n, len(a)) for n, a in expected.items() if n in names and a.ndim
        }
        for length in set(rows.values()):
            group = [name for name in rows if rows[name] == length]
            values = [measured.values.get(setup.storage[n], setup.original(n)) for n in group]
            order = pairing([v[:length] for v in values], [expected[n][:length] for n in group])
            result |= {n: np.concatenate([expected[n][order], expected[n][length:]]) for n in group}
    return result


def _match_output(
    setup: Setup,
    name: str,
    measured: Measurement,
    expected: Arrays,
    dtypes: list[np.dtype[Any]],
    options: Options,
) -> OutputReport:
    key = setup.storage[name]
    unwritten = measured.unwritten.get(key)
    if key in measured.values:
        values = measured.values[key]
    else:
        values = setup.originals[key].copy()
        if key not in setup.call.read and values.size and not setup.may_keep(name):
            unwritten = np.ones(values.shape, bool)
    is_unordered = values.ndim > 0 and any(name in names for names in setup.unordered())
    length, stray = setup.lengths.get(name), None
    if is_unordered and unwritten is not None and not setup.expected:
        rows = np.flatnonzero(~unwritten.reshape(len(values), -1).all(axis=1))
        length = int(rows.max(initial=-1)) + 1
    elif length is not None and key in setup.call.written - setup.call.read:
        stray = np.ones(values.shape, bool) if unwritten is None else ~unwritten
        stray[:length] = False
    if length is not None and unwritten is not None:
        unwritten = np.concatenate([unwritten[:length], np.zeros_like(unwritten[length:])])
        unwritten = unwritten if unwritten.any() else None
    if name not in expected:
        unwritten = None if setup.expected else unwritten  # the reference leaves it unchecked
        worst = None if unwritten is None else position(int(unwritten.argmax()), values.shape)
        return OutputReport(values, None, None, None, unwritten, None, worst)

    sizes = sizes_of(name, expected)
    filled = sizes if length is None else sizes[:length]
    tolerance = choose_tolerance(values, filled, dtypes, options.rtol, options.atol)
    report = match(values, expected[name], tolerance, unwritten, options.partial, sizes)
    if stray is not None and stray.any():  # written beyond the end, even if with the old value
        wrong = stray if report.mismatched is None else stray | report.mismatched
        report = replace(report, mismatched=wrong, worst=position(int(wrong.argmax()), wrong.shape))
    return replace(report, is_read=key in setup.call.inputs, is_unordered=is_unordered)


def counterparts(setup: Setup, baseline: RunReport) -> Mapping[str, str]:
    """The baseline's names for this setup's outputs, which another kernel may spell otherwise."""
    theirs = {name: name for name in baseline.outputs}
    if theirs.keys() != set(setup.outputs) and len(theirs) == len(setup.outputs):
        theirs = dict(zip(setup.outputs, theirs.values(), strict=True))
    shared = [name for name in setup.outputs if name in theirs]
    if (setup.outputs and not shared) or any(
        baseline.outputs[theirs[name]].values.shape != setup.original(name).shape for name in shared
    ):
        raise LaunchError(
            f"the outputs of {setup.candidate.label} do not line up with those of {baseline.label}",
            hint="Give outputs the same names and shapes in each, or pass a reference.",
        )
    return {name: theirs[name] for name in shared}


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
        budget = _PAGE_BUDGET if backend == registry.PAGE else budget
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
        if before.any() and (
            setup.candidate.subject.settings.checked or dtype_kind(before.dtype) == "f"
        ):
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
    for marker in (93, -93 if dtype_kind(array.dtype) in "if" else 0):
        marked = np.full(array.shape, marker).astype(array.dtype)
        trial.upload({**originals, name: marked})
        trial.run()
        kept &= trial.download()[0][name] == marked
        if not kept.any():
            break
    return kept


def _poison(dtype: np.dtype[Any], attempt: int) -> Any:
    return dtype.type(
        _POISONS[dtype_kind(dtype).replace("u", "i"), min(dtype.itemsize, 4)][attempt]
    )


def _poisoned(arrays: Arrays, attempt: int) -> Arrays:
    return {name: np.full_like(a, _poison(a.dtype, attempt)) for name, a in arrays.items()}


def _holds_poison(array: NDArray[Any], attempt: int) -> NDArray[np.bool_]:
    return np.asarray(array == _poison(array.dtype, attempt))
