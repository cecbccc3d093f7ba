"""Runs every entrant on every back end, from the same arguments, and assembles the report."""

from __future__ import annotations

import numbers
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.compiler.frontend.signature import settled
from playground.devices import host_memory, registry
from playground.devices.protocol import DEVICE_CLOCK
from playground.runtime.shaders.shader import Shader, cannot
from playground.tools.comparison.arguments import array_summary, changed, control, summary
from playground.tools.comparison.caveats import caveats
from playground.tools.comparison.checks import Progress, carried_out, judged, planned
from playground.tools.comparison.functions import Function, FunctionCall
from playground.tools.comparison.job import Candidate, Job, cleared, prepare
from playground.tools.comparison.judge import Judge
from playground.tools.comparison.reference import Expectation, Reference
from playground.tools.comparison.report import Argument, Control, Report, RunReport, Samples
from playground.tools.comparison.result import Comparison, RunKey
from playground.tools.comparison.running import Baseline, Options, run_job, run_label, timed_awake
from playground.tools.comparison.targets import retargeted
from playground.tools.comparison.verdict import advice

_WAKES_IT = 2.0  # seconds; a kernel that takes so long runs mostly at the full clock
# The most that a comparison holds at once, in copies of its arrays. Most of it is for the verdict.
_PEAK_COPIES = 12
_DROWSY = (
    "The GPU was idling at a low clock, so its time may be several times too long. "
    "A run of the cell wakes it, which a control does not wait for."
)


@dataclass(frozen=True)
class Experiment:
    entrants: tuple[Candidate, ...]
    reference: Reference | None
    options: Options
    origins: Mapping[str, str] = field(default_factory=dict)  # where each argument came from
    notes: tuple[str, ...] = ()
    globals: frozenset[str] = frozenset()  # the variables that the kernels read in an earlier run
    # Writes the kernel as a WGSL cell, given its arguments and their origins.
    wgsl_cell: Callable[[Mapping[str, object], Mapping[str, str]], str] | None = None
    expected: Expectation | None = None  # if the reference has been evaluated already


@dataclass(frozen=True)
class Outcome:
    report: Report
    keys: tuple[RunKey, ...]
    jobs: tuple[Job, ...]
    options: Options

    def comparison(self) -> Comparison:
        return Comparison(self.report, self.keys)

    def settled(self) -> Outcome:
        """With final verdicts in place of the provisional ones, and with their notes."""
        judge, jobs = Judge(self.options.partial), {job.entrant.label: job for job in self.jobs}
        runs, notes = [], list(self.report.notes)
        first: Baseline | None = None
        for run in self.report.runs:
            job = jobs[run.kernel_label]
            runs.append(run := judge.settled(job, run, first))
            for name, output in run.outputs.items() if self.options.advised else ():
                notes += advice(name, output, self.options.partial)
            notes += caveats(job, run, first.run if first else None)
            first = first or (Baseline(job, run) if run.error is None else None)
        report = replace(self.report, runs=tuple(runs), notes=tuple(dict.fromkeys(notes)))
        return replace(self, report=report)

    def checked(self, whole: bool, progress: Progress | None = None) -> Outcome:
        """With the pending checks carried out."""
        pairs = zip(self.jobs, self.report.checks, strict=True)
        checks = {check.label: carried_out(job, check, whole, progress) for job, check in pairs}
        runs = tuple(judged(run, checks[run.kernel_label]) for run in self.report.runs)
        return replace(self, report=replace(self.report, runs=runs, checks=tuple(checks.values())))

    def unfinished_check(self) -> KernelError | None:
        """What stopped a check that was to cover the whole launch."""
        checkups = (check.checkup for check in self.report.checks if check.checkup)
        return next((c.stopped for c in checkups if c.stopped), None)


def run_comparison(
    experiment: Experiment,
    on_run: Callable[[Report], None] | None = None,
    *,
    skip_wake: bool = False,
) -> Outcome:
    """Changes no argument. A fault of one back end goes in its run; any other is raised.

    Verdicts are left provisional and checks pending, so that the results can be shown first.
    `on_run` gets the report so far after each run but the last. A drowsy GPU is woken and timed
    again after all the runs, unless the caller sets `skip_wake`.
    """
    options, reference, entrants = experiment.options, experiment.reference, experiment.entrants
    notes = list(experiment.notes)
    places = [_backends(entrant, options, notes) for entrant in experiment.entrants]

    size = sum(array.nbytes for entrant in entrants for array in entrant.arrays().values())
    host_memory.make_room(_PEAK_COPIES * size)
    host_memory.require(3 * size, "copy the arrays and evaluate the reference")
    zeros = [_to_clear(entrant, entrants, options.zero) for entrant in entrants]
    values = all_values(
        [replace(e, values=cleared(e, zero)) for e, zero in zip(entrants, zeros, strict=True)]
    )
    expected = experiment.expected or (reference.evaluate(values) if reference else None)
    jobs = [
        prepare(entrant, reference, expected, zero, names)
        for entrant, zero, names in zip(entrants, zeros, places, strict=True)
    ]
    jobs = [retargeted(job, jobs) for job in jobs]

    outline = _outline(experiment, jobs, expected.time if expected else None)
    turns = [(job, backend) for job, names in zip(jobs, places, strict=True) for backend in names]
    runs: dict[RunKey, RunReport] = {}
    mistimed: dict[RunKey, Job] = {}

    def so_far() -> Report:
        done = [replace(run, kernel=None) if key in mistimed else run for key, run in runs.items()]
        awaited = [run_label(*turn) for turn in turns[len(runs) :]]
        awaited += [f"the time of {runs[key].label}" for key in mistimed]
        return replace(
            outline,
            runs=tuple(done),
            awaited=tuple(awaited),
            notes=tuple(dict.fromkeys([*notes, *outline.notes])),
            checks=tuple(planned(job, done, options.check, bool(awaited)) for job in jobs),
        )

    first: Baseline | None = None
    for job, backend in turns:
        if on_run and runs:
            on_run(so_far())
        label = job.entrant.label
        key = backend if label is None else (label, backend)
        drowsy = options.timed and registry.is_downclocked(backend)
        runs[key] = run = run_job(job, backend, options, first)
        drowsy = drowsy or (
            options.timed and registry.is_downclocked(backend)
        )  # after a long compile
        if drowsy and run.kernel and run.kernel.median < _WAKES_IT:
            if skip_wake:
                notes.append(_DROWSY)
            else:
                mistimed[key] = job
        notes += [*run.beyond_portable, *run.notes]
        first = first or (Baseline(job, run) if run.error is None else None)
    for (job, backend), (done, run) in zip(turns, runs.items(), strict=True):
        if run.kernel and (note := registry.clock_note(backend)):
            notes.append(note)
            if run.clock == DEVICE_CLOCK:  # it was given up during this run, or a later one
                mistimed[done] = job
    if on_run and mistimed:
        on_run(so_far())
    while mistimed:
        late, job = mistimed.popitem()
        runs[late] = timed_awake(job, runs[late])
    return Outcome(so_far(), tuple(runs), tuple(jobs), options)


def _outline(experiment: Experiment, jobs: Sequence[Job], reference_time: Samples | None) -> Report:
    """All of a report that no run affects."""
    reference, notes = experiment.reference, []
    calls = [job.call for job in jobs if not isinstance(job.call, FunctionCall)]
    if any(not call.written for call in calls):
        notes.append("The kernel stores into no array. A result needs an index: y[i] = ...")
    read_globals = {name: value for call in calls for name, value in call.globals.items()}
    roots = frozenset(re.split(r"\W", name)[0] for name in read_globals)
    entrants = tuple(job.frozen() for job in jobs)
    frozen = replace(experiment, entrants=entrants, globals=roots, expected=None)
    return Report(
        name=", ".join(e.label or e.subject.__name__ for e in experiment.entrants),
        sources=tuple(dict.fromkeys(source for call in calls for source in call.sources)),
        runs=(),
        references={name: array for job in jobs for name, array in job.expected.items()},
        reference_text=reference.text if reference else None,
        reference_time=reference_time,
        arguments=tuple(_arguments(jobs, experiment)),
        globals=tuple(Argument(name, summary(v), "global") for name, v in read_globals.items()),
        notes=tuple(notes),
        controls=tuple(_controls(jobs)),
        rerun=partial(_rerun, frozen),
        wgsl_cell=_wgsl_cell(frozen, jobs[0]),
    )


def _wgsl_cell(frozen: Experiment, job: Job) -> Callable[[], str] | None:
    created = {name: job.originals[job.storage[name]] for name in job.entrant.created}
    values = {**frozen.entrants[0].values, **created}
    return partial(frozen.wgsl_cell, values, frozen.origins) if frozen.wgsl_cell else None


def all_values(entrants: Sequence[Candidate]) -> dict[str, object]:
    """What a reference may ask for. The first entrant to have a name decides its value."""
    values: dict[str, object] = {}
    for entrant in entrants:
        values |= {name: v for name, v in entrant.values.items() if name not in values}
    return values


def _to_clear(entrant: Candidate, entrants: Sequence[Candidate], zero: Sequence[str]) -> list[str]:
    """A function that returns its result need not have the outputs of the others."""
    if not isinstance(entrant.subject, Function):
        return list(zero)
    theirs = {name: v for name, v in all_values(entrants).items() if name not in entrant.values}
    shared = [
        name for name, v in theirs.items() if any(v is own for own in entrant.values.values())
    ]
    return [name for name in zero if name not in theirs or name in shared]


def checked_backends(names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        raise LaunchError("no back end is named", hint=f"Choose from {', '.join(registry.NAMES)}.")
    return tuple(dict.fromkeys(map(registry.check_name, names)))


def checked_tolerance(name: str, value: object) -> float:
    value = settled(value)
    plain: Any = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, numbers.Real) and 0 <= plain <= sys.float_info.max:
        return float(plain)
    raise LaunchError(
        f"{name} must be a finite number of 0 or more, not {summary(value)}",
        hint="An element matches if abs(value - expected) <= atol + rtol * abs(expected).",
    )


def _backends(entrant: Candidate, options: Options, notes: list[str]) -> tuple[str, ...]:
    only = registry.webgpu().name
    if isinstance(entrant.subject, Shader) and options.backends not in (None, (only,)):
        if only not in (options.backends or ()):
            raise cannot("on", entrant.subject.definition.span)
        notes.append(
            f"{entrant.label or entrant.subject.__name__} is WGSL, so it runs only on wgsl."
        )
        return (only,)
    if options.backends is not None:
        return options.backends
    if not isinstance(entrant.subject, Function) and entrant.subject.settings.backend:
        return (entrant.subject.settings.backend,)
    reasons = {n: registry.unavailable(n) or registry.find(n).why_busy() for n in registry.COMPILED}
    notes += [f"{name} is left out: {why}" for name, why in reasons.items() if why is not None]
    return tuple(name for name, why in reasons.items() if why is None) or registry.COMPILED


def _rerun(experiment: Experiment, changes: Mapping[str, Any]) -> Report:
    before = {name: v for entrant in experiment.entrants for name, v in entrant.values.items()}
    moved = {name: v for name, v in changes.items() if name in before and v != before[name]}
    entrants = tuple(replace(e, values=changed(e.values, moved)) for e in experiment.entrants)
    origins = {**experiment.origins, **dict.fromkeys(moved, "control")}
    # A kernel reads its globals at each launch, so the reference must see the same values.
    reference = experiment.reference and experiment.reference.following(experiment.globals)
    again = replace(experiment, entrants=entrants, origins=origins, reference=reference)
    outcome = run_comparison(again, skip_wake=True).settled()
    # A control must answer soon, so even --check gets only the quick check.
    report = outcome.checked(whole=False).report

    notes = list(report.notes)
    if experiment.reference and any(run.verdict == "fail" for run in outcome.report.runs):
        notes += [
            f"The reference does not use {name}, so it did not change with the control."
            for name in moved
            if name not in experiment.reference.names
        ]
    return replace(report, notes=tuple(notes), rerun=partial(_rerun, experiment))


def _arguments(jobs: Sequence[Job], experiment: Experiment) -> Iterator[Argument]:
    summaries = {
        name: array_summary(value, job.originals[job.storage[name]])
        if name in job.storage
        else summary(value)
        for job in jobs
        for name, value in job.values.items()
    }
    order = dict.fromkeys([*experiment.origins, *summaries])
    for name in filter(summaries.__contains__, order):
        origin = experiment.origins.get(name, "argument")
        if name in experiment.options.zero:
            origin += ", cleared first"
        yield Argument(name, summaries[name], origin)


def _controls(jobs: Sequence[Job]) -> Iterator[Control]:
    found: dict[str, Control | None] = {}
    for job in jobs:
        subject = job.entrant.subject
        parameters = () if isinstance(subject, Function) else subject.definition.parameters
        comptime = {parameter.name for parameter in parameters if parameter.comptime}
        for name, value in job.entrant.values.items():
            candidate = control(name, value, name in comptime)
            earlier = found.setdefault(name, candidate)
            # One control cannot stand for the different defaults of two kernels.
            if earlier is not None and (candidate is None or candidate.value != earlier.value):
                found[name] = None
    return (candidate for candidate in found.values() if candidate is not None)
