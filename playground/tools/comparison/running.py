"""Runs one job on one back end and reports on it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import host_memory, registry
from playground.runtime.shaders.call import ShaderCall
from playground.runtime.shaders.trial import ShaderTrial
from playground.runtime.trial import Trial
from playground.tools.comparison.functions import Function, FunctionCall, FunctionTrial
from playground.tools.comparison.job import Job
from playground.tools.comparison.matching import match, position
from playground.tools.comparison.measurement import Measurement, Runner, measure, never_changed
from playground.tools.comparison.report import OutputReport, RunReport, Tolerance
from playground.tools.comparison.rounding import is_identical
from playground.tools.comparison.timing import FUNCTION_BUDGET, NO_REPEATS
from playground.tools.comparison.tolerance import choose_tolerance, narrowest, typical_magnitude
from playground.tools.comparison.verdict import decide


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


class Baseline(NamedTuple):
    """The run that stands in for a missing reference."""

    job: Job
    run: RunReport


def run_label(job: Job, backend: str) -> str:
    return backend if job.entrant.label is None else f"{job.entrant.label} on {backend}"


def run_job(job: Job, backend: str, options: Options, first: Baseline | None) -> RunReport:
    """Without a reference, the results are compared with those of `first`, if there is one.

    The verdict may be provisional.
    """
    call, label = job.call, job.entrant.label
    report = RunReport(
        label=run_label(job, backend),
        backend=backend,
        kernel_label=label,
        device="unavailable",
        software=False,
        verdict="error",
        reason="",
        launch="a call from Python" if isinstance(call, FunctionCall) else call.launch_text,
        bytes_moved=sum(job.originals[key].nbytes for key in (*job.inputs, *call.written)),
    )
    runner: FunctionTrial | ShaderTrial | Trial | None = None
    try:
        device = registry.hardware(backend)
        report = replace(report, device=device.name, software=device.software)
        registry.refuse_if_busy(backend)
        written = sum(job.originals[key].nbytes for key in call.written)
        host_memory.require(job.nbytes + 3 * written, f"run on {backend}")
        runner = runner_for(job, backend)
        report = replace(report, clock=runner.clock)
        if isinstance(runner, FunctionTrial):
            runner.warm_up(job.originals)
        else:
            report = replace(
                report,
                warnings=runner.warnings,
                notes=runner.notes if isinstance(runner, Trial) else (),
                beyond_portable=tuple(runner.beyond_portable),
                listing=runner.listing,
                extra_listings=runner.extra_listings,
                compile=runner.compile_seconds,
                cached=runner.cached,
            )
        budget = FUNCTION_BUDGET if isinstance(call, FunctionCall) else None
        budget = budget if options.timed else NO_REPEATS
        measured = measure(
            runner, job.originals, call.read, call.written, not report.cached, budget
        )
        if not options.partial:
            measured = _without_leftovers(job, runner, measured)
    except KernelError as error:
        reason = f"{type(error).__name__}: {error.message}"
        # The report keeps the error, whose frames must not keep the device's buffers.
        printed, runner = runner.printed if runner else None, None
        host_memory.clear_frames(error)
        return replace(report, reason=reason, error=error.with_traceback(None), printed=printed)
    if isinstance(runner, FunctionTrial):
        notes = runner.notes(label or job.entrant.subject.__name__)
        report = replace(report, compile=runner.compile_seconds, notes=notes)

    baseline = None if job.expected else first
    expected = job.expected
    if baseline:
        theirs = counterparts(job, baseline.run)
        expected = {name: baseline.run.outputs[other].values for name, other in theirs.items()}
    dtypes = [job.originals[key].dtype for key in job.inputs]
    outputs = {
        name: _first_look(job, name, measured, expected.get(name), dtypes, options)
        for name in job.outputs
    }
    against = baseline.run.label if baseline else "the reference"
    verdict, reason = decide(outputs, against, bool(job.expected), options.partial)
    gaps = not options.partial and any(each.unwritten is not None for each in outputs.values())
    is_open = options.rtol is None and options.atol is None and not gaps
    return replace(
        report,
        verdict=verdict,
        reason=reason,
        outputs=outputs,
        provisional=is_open and any(needs_measuring(job, o, baseline) for o in outputs.values()),
        printed=runner.printed,
        upload=measured.upload,
        kernel=measured.kernel,
        download=measured.download,
    )


def timed_awake(job: Job, run: RunReport) -> RunReport:
    """The run with new times, at its device's full clock."""
    call = job.call
    budget = FUNCTION_BUDGET if isinstance(call, FunctionCall) else None
    try:
        runner = runner_for(job, run.backend)
        if isinstance(runner, FunctionTrial):
            runner.warm_up(job.originals)
        registry.wake(run.backend)
        timing = partial(measure, runner, job.originals, call.read, call.written, False, budget)
        again = registry.by_one_clock(run.backend, timing)
    except KernelError as error:  # it faults only sometimes, which is worse than always
        reason = f"{type(error).__name__}: {error.message}"
        return replace(
            run,
            verdict="error",
            reason=reason,
            error=error,
            outputs={},
            kernel=None,
            provisional=False,
        )
    return replace(
        run, upload=again.upload, kernel=again.kernel, download=again.download, clock=runner.clock
    )


def runner_for(job: Job, backend: str) -> FunctionTrial | ShaderTrial | Trial:
    if isinstance(call := job.call, FunctionCall):
        return FunctionTrial(call, backend)
    return ShaderTrial(call) if isinstance(call, ShaderCall) else Trial(call, backend)


def held_expected(job: Job, name: str) -> bool:
    """Whether the array already has the reference's values before the run."""
    if (expected := job.expected.get(name)) is None or name not in job.values:
        return False
    before = job.originals[job.storage[name]]
    # Rounding may have left an earlier result further out than the first look allows.
    loose = 1e-3 if before.dtype.kind == "f" else 0.0
    tolerance = Tolerance(loose, loose * typical_magnitude(expected, 0.75))
    starts = before.reshape(-1)[:256], expected.flat[:256]  # enough to clear most arrays
    parts = starts, (before, expected)
    return all(match(*pair, tolerance).mismatched is None for pair in parts)


def are_alike(values: NDArray[Any], others: NDArray[Any]) -> bool:
    """Whether they are equal but for their last digits."""
    share = 4 * float(narrowest([values.dtype]).eps) if values.dtype.kind == "f" else 0.0
    tolerance = Tolerance(share, share * typical_magnitude(others))
    return values.shape == others.shape and match(values, others, tolerance).mismatched is None


def _without_leftovers(job: Job, runner: Runner, measured: Measurement) -> Measurement:
    """An output that starts out right shows nothing, so the run must be seen to write it."""
    unwritten = dict(measured.unwritten)
    for name in job.expected.keys() - job.read_by_reference:
        key, subject = job.storage[name], job.entrant.subject
        if key not in job.call.read & job.call.written or not held_expected(job, name):
            continue
        before = job.originals[key]
        # A marker that serves as an index could crash a kernel that has no bounds checks.
        unsafe = not (isinstance(subject, Function) or subject.settings.checked)
        if before.any() and not (unsafe and before.dtype.kind != "f"):
            with suppress(KernelError):
                kept = never_changed(runner, job.originals, key) & (before != 0)
                unwritten |= {key: np.asarray(kept)} if kept.any() else {}
    return replace(measured, unwritten=unwritten)


def needs_measuring(job: Job, output: OutputReport, baseline: Baseline | None) -> bool:
    if output.expected is None or is_identical(output):
        return False
    # One kernel cannot differ from itself in its formula.
    return output.mismatched is not None or not (baseline and baseline.job is job)


def _first_look(
    job: Job,
    name: str,
    measured: Measurement,
    expected: NDArray[Any] | None,
    dtypes: list[np.dtype[Any]],
    options: Options,
) -> OutputReport:
    key = job.storage[name]
    unwritten = measured.unwritten.get(key)
    if key in measured.values:
        values = measured.values[key]
    else:
        values = job.originals[key].copy()
        if key not in job.call.read and values.size:
            unwritten = np.ones(values.shape, bool)
    if expected is None:
        unwritten = None if job.expected else unwritten  # the reference leaves it unchecked
        worst = None if unwritten is None else position(int(unwritten.argmax()), values.shape)
        return OutputReport(values, None, None, None, unwritten, None, worst)

    tolerance = choose_tolerance(values, expected, dtypes, options.rtol, options.atol)
    report = match(values, expected, tolerance, unwritten, options.partial)
    return replace(report, is_read=key in job.inputs)


def counterparts(job: Job, baseline: RunReport) -> Mapping[str, str]:
    """The baseline's names for this job's outputs, which another kernel may spell otherwise."""
    theirs = {name: name for name in baseline.outputs}
    if theirs.keys() != set(job.outputs) and len(theirs) == len(job.outputs):
        theirs = dict(zip(job.outputs, theirs.values(), strict=True))
    shared = [name for name in job.outputs if name in theirs]
    if (job.outputs and not shared) or any(
        baseline.outputs[theirs[name]].values.shape != job.originals[job.storage[name]].shape
        for name in shared
    ):
        raise LaunchError(
            f"the outputs of {job.entrant.label} do not line up with those of {baseline.label}",
            hint="Give outputs the same names and shapes in each, or pass a reference.",
        )
    return {name: theirs[name] for name in shared}
