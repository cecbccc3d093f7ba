"""Runs one candidate on one back end, and compares its outputs within a tolerance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import host_memory, registry
from playground.runtime.launchable import BaseTrial
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.matching import (
    choose_tolerance,
    match,
    position,
)
from playground.tools.comparison.measurement import (
    Measurement,
    measure,
    with_unchanged_elements,
)
from playground.tools.comparison.report import OutputReport, RunReport
from playground.tools.comparison.rounding import is_identical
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

    setup: Setup
    run: RunReport


def run_label(setup: Setup, backend: str) -> str:
    return backend if setup.candidate.label is None else f"{setup.candidate.label} on {backend}"


def run_candidate(
    setup: Setup, backend: str, options: Options, first: Baseline | None
) -> RunReport:
    """Without a reference, the results are compared with those of `first`, if there is one.

    The verdict may be provisional.
    """
    call, label = setup.call, setup.candidate.label
    report = RunReport(
        label=run_label(setup, backend),
        backend=backend,
        kernel_label=label,
        device="unavailable",
        software=False,
        verdict="error",
        reason="",
        launch=call.launch_text,
        bytes_moved=sum(setup.originals[key].nbytes for key in (*call.inputs, *call.written)),
    )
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
        return _failed(replace(report, printed=printed), error)
    report = _with_facts(report, trial, setup.candidate.name)  # a function's are known only now

    baseline = None if setup.expected else first
    expected = setup.expected
    if baseline:
        theirs = counterparts(setup, baseline.run)
        expected = {name: baseline.run.outputs[other].values for name, other in theirs.items()}
    dtypes = [setup.originals[key].dtype for key in call.inputs]
    outputs = {
        name: _match_output(setup, name, measured, expected.get(name), dtypes, options)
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
        return _failed(replace(run, outputs={}, kernel=None, provisional=False), error)
    run = replace(run, upload=again.upload, kernel=again.kernel, download=again.download)
    return replace(run, clock=trial.clock)


def _failed(run: RunReport, error: KernelError) -> RunReport:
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
    if output.expected is None or is_identical(output):
        return False
    # One kernel cannot differ from itself in its formula.
    return output.mismatched is not None or not (baseline and baseline.setup is setup)


def _match_output(
    setup: Setup,
    name: str,
    measured: Measurement,
    expected: NDArray[Any] | None,
    dtypes: list[np.dtype[Any]],
    options: Options,
) -> OutputReport:
    key = setup.storage[name]
    unwritten = measured.unwritten.get(key)
    if key in measured.values:
        values = measured.values[key]
    else:
        values = setup.originals[key].copy()
        if key not in setup.call.read and values.size:
            unwritten = np.ones(values.shape, bool)
    if expected is None:
        unwritten = None if setup.expected else unwritten  # the reference leaves it unchecked
        worst = None if unwritten is None else position(int(unwritten.argmax()), values.shape)
        return OutputReport(values, None, None, None, unwritten, None, worst)

    tolerance = choose_tolerance(values, expected, dtypes, options.rtol, options.atol)
    report = match(values, expected, tolerance, unwritten, options.partial)
    return replace(report, is_read=key in setup.call.inputs)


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
