"""Runs one job on one back end and reports on it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.comparison.cancellation import is_rounding
from playground.comparison.functions import FunctionCall, FunctionTrial
from playground.comparison.job import Job
from playground.comparison.matching import match, position
from playground.comparison.measurement import Arrays, Measurement, Runner, measure
from playground.comparison.report import OutputReport, RunReport, Tolerance
from playground.comparison.timing import FUNCTION_BUDGET, NO_REPEATS
from playground.comparison.tolerance import Arithmetic, choose_tolerance
from playground.comparison.verdict import decide
from playground.diagnostics import KernelError, LaunchError
from playground.ir.nodes import For, While
from playground.ir.walk import statements
from playground.runtime import backends
from playground.runtime.trial import Trial
from playground.shaders.call import ShaderCall
from playground.shaders.trial import ShaderTrial


@dataclass(frozen=True)
class Options:
    backends: tuple[str, ...] | None = None  # None: the kernel's own, else all that are usable
    rtol: float | None = None
    atol: float | None = None
    partial: bool = False
    zero: tuple[str, ...] = ()
    check: bool | None = None  # None: as much as about a second allows
    timed: bool = True  # else the one run that gives the results gives the time too
    advised: bool = True  # with notes on the flags that would change a verdict


def run_label(job: Job, backend: str) -> str:
    return backend if job.entrant.label is None else f"{job.entrant.label} on {backend}"


def run_job(job: Job, backend: str, options: Options, first: RunReport | None) -> RunReport:
    """Without a reference, the results are compared with those of `first`, if there is one."""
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
        bytes_moved=sum(job.originals[key].nbytes for key in (*_inputs(job), *call.written)),
    )
    runner: FunctionTrial | ShaderTrial | Trial | None = None
    try:
        device = backends.device(backend)
        report = replace(report, device=device.name, software=device.software)
        runner = _runner(job, backend)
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
                clock=runner.clock,
            )
        budget = FUNCTION_BUDGET if isinstance(call, FunctionCall) else None
        budget = budget if options.timed else NO_REPEATS
        measured = measure(
            runner, job.originals, call.read, call.written, not report.cached, budget
        )
    except KernelError as error:
        reason = f"{type(error).__name__}: {error._message}"
        return replace(
            report, reason=reason, error=error, printed=runner.printed if runner else None
        )
    if isinstance(runner, FunctionTrial):
        notes = runner.notes(label or job.entrant.subject.__name__)
        report = replace(report, compile=runner.compile_seconds, clock=runner.clock, notes=notes)

    baseline = None if job.expected else first
    expected = job.expected if baseline is None else _counterparts(job, baseline)
    arithmetic = Arithmetic(
        inputs=[job.originals[key] for key in _inputs(job)],
        loops=_has_loops(job),
        adders=job.adders,
        single_precision=bool(report.warnings or (baseline and baseline.warnings)),
    )
    outputs = {
        name: _judge(job, name, measured, expected.get(name), arithmetic, options, runner)
        for name in job.outputs
    }
    against = baseline.label if baseline else "the reference"
    verdict, reason = decide(outputs, against, bool(job.expected), options.partial)
    return replace(
        report,
        verdict=verdict,
        reason=reason,
        outputs=outputs,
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
        runner = _runner(job, run.backend)
        if isinstance(runner, FunctionTrial):
            runner.warm_up(job.originals)
        backends.wake(run.backend)
        again = measure(runner, job.originals, call.read, call.written, False, budget)
    except KernelError as error:  # it faults only sometimes, which is worse than always
        reason = f"{type(error).__name__}: {error._message}"
        return replace(run, verdict="error", reason=reason, error=error, outputs={}, kernel=None)
    return replace(run, upload=again.upload, kernel=again.kernel, download=again.download)


def _runner(job: Job, backend: str) -> FunctionTrial | ShaderTrial | Trial:
    if isinstance(call := job.call, FunctionCall):
        return FunctionTrial(call, backend)
    return ShaderTrial(call) if isinstance(call, ShaderCall) else Trial(call, backend)


def _judge(
    job: Job,
    name: str,
    measured: Measurement,
    expected: NDArray[Any] | None,
    arithmetic: Arithmetic,
    options: Options,
    runner: Runner,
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
        worst = None if unwritten is None else position(int(unwritten.argmax()), values.shape)
        return OutputReport(values, None, None, None, unwritten, None, worst)

    tolerance = choose_tolerance(values, expected, arithmetic, options.rtol, options.atol)
    output = match(values, expected, tolerance, unwritten, options.partial)
    if options.rtol is None and options.atol is None and key in measured.values:
        inputs = {read: job.originals[read] for read in sorted(_inputs(job))}
        if is_rounding(output, arithmetic, inputs, partial(_run_with, job, runner, key)):
            # The verdict shows a tolerance that every element does meet.
            widened = float(f"{1.1 * (output.max_abs_error or 0):.1e}")
            tolerance = Tolerance(tolerance.rtol, widened)
            return match(values, expected, tolerance, unwritten, options.partial)
    return output


def _inputs(job: Job) -> frozenset[str]:
    return job.call.inputs if isinstance(job.call, FunctionCall) else job.call.read


def _has_loops(job: Job) -> bool:
    if isinstance(job.call, FunctionCall):
        return True
    if isinstance(job.call, ShaderCall):
        return bool(job.call.interface.usage.loops())
    body = job.call.plan.variant.kernel.body
    return any(isinstance(statement, For | While) for statement in statements(body))


def _run_with(job: Job, runner: Runner, key: str, changes: Arrays) -> NDArray[Any]:
    runner.upload({**job.originals, **changes})
    runner.run()
    return runner.download()[0][key]


def _counterparts(job: Job, baseline: RunReport) -> Mapping[str, NDArray[Any]]:
    """The baseline's outputs under this job's names, which another kernel may spell otherwise."""
    theirs = {name: output.values for name, output in baseline.outputs.items()}
    if theirs.keys() != set(job.outputs) and len(theirs) == len(job.outputs):
        theirs = dict(zip(job.outputs, theirs.values(), strict=True))
    shared = [name for name in job.outputs if name in theirs]
    if (job.outputs and not shared) or any(
        theirs[name].shape != job.originals[job.storage[name]].shape for name in shared
    ):
        raise LaunchError(
            f"the outputs of {job.entrant.label} do not line up with those of {baseline.label}",
            hint="Give outputs the same names and shapes in each, or pass a reference.",
        )
    return {name: theirs[name] for name in shared}
