"""Runs every candidate on every back end, from the same arguments, and assembles the report."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from playground.compiler.analysis.access import builtins_used
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir.nodes import Quantity
from playground.devices import host_memory, registry
from playground.devices.protocol import DEVICE_CLOCK, IN_BROWSER
from playground.runtime.foreign import is_foreign
from playground.runtime.timing import Samples
from playground.tools import leaves
from playground.tools.checking.runner import array_names
from playground.tools.comparison import running
from playground.tools.comparison.arguments import array_summary, changed, control, summary
from playground.tools.comparison.candidates import (
    Candidate,
    Setup,
    all_values,
    prepare,
    retargeted,
    with_zero,
)
from playground.tools.comparison.checks import (
    Progress,
    plan_check,
    run_pending_check,
    with_findings,
)
from playground.tools.comparison.error_estimates import is_quick_to_simulate
from playground.tools.comparison.judge import RoundingJudge, notes_on_run
from playground.tools.comparison.late import plan_late_run
from playground.tools.comparison.reference import Expectation, Reference
from playground.tools.comparison.report import Argument, ArrayHolder, Control, Report, RunReport
from playground.tools.comparison.result import Comparison, RunKey
from playground.tools.comparison.running import Baseline, Options
from playground.tools.comparison.verdict import notes_on_output
from playground.tools.export.interface import export_text

_SELF_WAKING = 2.0  # seconds; a kernel that takes so long runs mostly at the full clock
# The most that a comparison holds at once, in copies of its arrays. Most of it is for the verdict.
_PEAK_COPIES = 12
_DOWNCLOCKED = (
    "The GPU was idling at a low clock, so its time may be several times too long. "
    "A run of the cell wakes it, which a control does not wait for."
)


@dataclass(frozen=True)
class Experiment(ArrayHolder):
    candidates: tuple[Candidate, ...]
    reference: Reference | None
    options: Options
    origins: Mapping[str, str] = field(default_factory=dict)  # where each argument came from
    notes: tuple[str, ...] = ()
    globals: frozenset[str] = frozenset()  # the variables that the kernels read in an earlier run
    # Writes the kernel as a WGSL cell, given its arguments and their origins.
    wgsl_cell: Callable[[Mapping[str, object], Mapping[str, str]], str] | None = None
    expected: Expectation | None = None  # if the reference has been evaluated already


@dataclass(frozen=True)
class ExperimentOutcome:
    report: Report
    keys: tuple[RunKey, ...]
    setups: tuple[Setup, ...]
    options: Options

    def comparison(self) -> Comparison:
        return Comparison(self.report, self.keys)

    def settled(self) -> ExperimentOutcome:
        """With final verdicts in place of the provisional ones, and with their notes."""
        judge = RoundingJudge(self.options.partial)
        setups = {setup.candidate.label: setup for setup in self.setups}
        runs, notes = [], list(self.report.notes)
        first: Baseline | None = None
        for run in self.report.runs:
            setup = setups[run.kernel_label]
            runs.append(run := judge.settled(setup, run, first))
            for name, output in run.outputs.items() if self.options.advised else ():
                notes += notes_on_output(name, output, self.options.partial)
            notes += notes_on_run(setup, run, first.run if first else None)
            first = first or (Baseline(setup, run) if run.error is None else None)
        report = replace(self.report, runs=tuple(runs), notes=tuple(dict.fromkeys(notes)))
        return replace(self, report=report)

    def checked(self, whole: bool, progress: Progress | None = None) -> ExperimentOutcome:
        """With the pending checks carried out."""
        pairs = zip(self.setups, self.report.checks, strict=True)
        checks = {
            check.label: run_pending_check(setup, check, whole, progress) for setup, check in pairs
        }
        runs = tuple(with_findings(run, checks[run.kernel_label]) for run in self.report.runs)
        return replace(self, report=replace(self.report, runs=runs, checks=tuple(checks.values())))

    def with_late_run(self) -> ExperimentOutcome:
        """Ready for a page to add a run, if one is wanted. It needs the arguments unchanged."""
        late = plan_late_run(self.setups[0], self.report, self.options)
        return replace(self, report=replace(self.report, late=late))

    def unfinished_check(self) -> KernelError | None:
        """What stopped a check that was to cover the whole launch."""
        results = (check.result for check in self.report.checks if check.result)
        return next((c.stopped for c in results if c.stopped), None)


def run_comparison(
    experiment: Experiment,
    on_run: Callable[[Report], None] | None = None,
    *,
    skip_wake: bool = False,
) -> ExperimentOutcome:
    """Changes no argument. A fault of one back end goes in its run; any other is raised.

    Verdicts are left provisional and checks pending, so that the results can be shown first.
    `on_run` gets the report so far after each run but the last. A downclocked GPU is woken and
    timed again after all the runs, unless the caller sets `skip_wake`.
    """
    options, reference, notes = experiment.options, experiment.reference, list(experiment.notes)
    candidates = with_zero(experiment.candidates, options.zero)
    backends = {each.label: backends_for(each, options, notes) for each in candidates}

    size = sum(array.nbytes for candidate in candidates for array in candidate.arrays().values())
    host_memory.make_room(_PEAK_COPIES * size)
    host_memory.require(3 * size, "copy the arrays and evaluate the reference")
    values = all_values(candidates)
    expected = experiment.expected or (reference.evaluate(values) if reference else None)
    setups = [prepare(each, reference, expected, backends[each.label]) for each in candidates]
    setups = [retargeted(setup, setups) for setup in setups]
    if options.advised:  # a learner's answer need not have every array that an exercise names
        _check_names(setups)

    for setup in setups if options.backends is None and registry.host().unavailable() else ():
        label = setup.candidate.label
        backends[label] = _with_simulator(setup, backends[label], notes)

    outline = _outline(experiment, setups, expected.time if expected else None)
    turns = [(setup, backend) for setup in setups for backend in backends[setup.candidate.label]]
    runs: dict[RunKey, RunReport] = {}
    mistimed: dict[RunKey, Setup] = {}

    def so_far() -> Report:
        done = [replace(run, kernel=None) if key in mistimed else run for key, run in runs.items()]
        awaited = [running.run_label(*turn) for turn in turns[len(runs) :]]
        awaited += [f"the time of {runs[key].label}" for key in mistimed]
        return replace(
            outline,
            runs=tuple(done),
            awaited=tuple(awaited),
            notes=tuple(dict.fromkeys([*notes, *outline.notes])),
            checks=tuple(plan_check(setup, done, options.check, bool(awaited)) for setup in setups),
        )

    first: Baseline | None = None
    for setup, backend in turns:
        if on_run and runs:
            on_run(so_far())
        label = setup.candidate.label
        key = backend if label is None else (label, backend)
        device = registry.find(backend)
        downclocked = options.timed and device.is_downclocked()
        runs[key] = run = running.run_candidate(setup, backend, options, first)
        # It may also have slowed down during a long compile.
        downclocked = downclocked or (options.timed and device.is_downclocked())
        if downclocked and run.kernel and run.kernel.median < _SELF_WAKING:
            if skip_wake:
                notes.append(_DOWNCLOCKED)
            else:
                mistimed[key] = setup
        notes += [*run.beyond_portable, *run.notes]
        first = first or (Baseline(setup, run) if run.error is None else None)
    for (setup, backend), (done, run) in zip(turns, runs.items(), strict=True):
        if run.kernel and (note := registry.find(backend).clock_note()):
            notes.append(note)
            if run.clock == DEVICE_CLOCK:  # the device has since abandoned that clock
                mistimed[done] = setup
    if on_run and mistimed:
        on_run(so_far())
    while mistimed:
        late, setup = mistimed.popitem()
        runs[late] = running.timed_awake(setup, runs[late])
    return ExperimentOutcome(so_far(), tuple(runs), tuple(setups), options)


def _check_names(setups: Sequence[Setup]) -> None:
    """A name need only mean something to one of the candidates."""
    arrays = [name for setup in setups for name in setup.storage]
    calls = filter(None, (setup.call.ir_call for setup in setups))
    leaves.check_names("unordered", setups[0].candidate.unordered, arrays)
    if benign := setups[0].candidate.benign:
        leaves.check_names("benign", benign, [*arrays, *(n for c in calls for n in array_names(c))])


def _outline(
    experiment: Experiment, setups: Sequence[Setup], reference_time: Samples | None
) -> Report:
    """All of a report that no run affects."""
    reference, notes = experiment.reference, []
    calls = [setup.call for setup in setups if not setup.candidate.subject.is_host_code]
    if any(not call.written for call in calls):
        notes.append("The kernel stores into no array. A result needs an index: y[i] = ...")
    read_globals = {name: value for call in calls for name, value in call.globals.items()}
    roots = frozenset(re.split(r"\W", name)[0] for name in read_globals)
    candidates = tuple(setup.frozen() for setup in setups)
    frozen = replace(experiment, candidates=candidates, globals=roots, expected=None)
    return Report(
        name=", ".join(e.name for e in experiment.candidates),
        sources=tuple(dict.fromkeys(source for call in calls for source in call.sources)),
        runs=(),
        references={name: array for setup in setups for name, array in setup.expected.items()},
        reference_text=reference.text if reference else None,
        reference_time=reference_time,
        arguments=tuple(_arguments(setups, experiment)),
        globals=tuple(Argument(name, summary(v), "global") for name, v in read_globals.items()),
        notes=tuple(notes),
        controls=tuple(_controls(setups)),
        rerun=partial(_rerun, frozen),
        wgsl_cell=_wgsl_cell(frozen, setups[0]),
        export=_export(frozen, setups),
    )


def _export(frozen: Experiment, setups: Sequence[Setup]) -> Callable[[str], str] | None:
    """Of a lone kernel, on the arguments that its runs start from."""
    if len(setups) > 1 or not (setup := setups[0]).call.ir_call:
        return None
    created = {name: setup.whole(name) for name in setup.candidate.created}
    values = {**frozen.candidates[0].values, **created}
    return partial(export_text, replace(frozen.candidates[0], values=values, created=frozenset()))


def _wgsl_cell(frozen: Experiment, setup: Setup) -> Callable[[], str] | None:
    created = {name: setup.whole(name) for name in setup.candidate.created}
    values = {**frozen.candidates[0].values, **created}
    return partial(frozen.wgsl_cell, values, frozen.origins) if frozen.wgsl_cell else None


def backends_for(candidate: Candidate, options: Options, notes: list[str]) -> tuple[str, ...]:
    subject = candidate.subject
    if options.backends == ():
        name = subject.settings.backend or registry.default_name()
        notes.append(
            f"{name} gives the cell its results, because {registry.PAGE} runs only afterwards, "
            "once a page shows this output."
        )
        return (name,)
    if options.backends is not None:
        allowed = tuple(name for name in options.backends if name in subject.backends)
        if not allowed and (error := subject.refusal("on")):
            raise error
        if allowed != options.backends:
            notes.append(
                f"{candidate.name} is {subject.description}, so it runs only on "
                f"{' and '.join(subject.backends)}."
            )
        return allowed
    if subject.settings.backend:
        return (subject.settings.backend,)
    reasons = {n: registry.unavailable(n) or registry.find(n).why_busy() for n in registry.COMPILED}
    # In a browser, loading the magic has said once what is missing.
    left_out = (name for name, why in reasons.items() if why and not IN_BROWSER)
    expected = (
        n for n in left_out if not (registry.find(n).is_optional and registry.unavailable(n))
    )
    notes += [f"{name} is left out: {reasons[name]}" for name in expected]
    return tuple(name for name, why in reasons.items() if not why) or (registry.simulator().name,)


def _with_simulator(setup: Setup, backends: tuple[str, ...], notes: list[str]) -> tuple[str, ...]:
    """The default back ends without cpu. The simulator takes its place, if it is quick."""
    call, simulator = setup.call.ir_call, registry.simulator().name
    if call is None or setup.candidate.subject.settings.backend or simulator in backends:
        return backends
    with suppress(KernelError):  # a launch beyond its limits
        used = {node.quantity for node in builtins_used(call.plan.variant.kernel)}
        if is_quick_to_simulate(call) and Quantity.LOOP_BUDGET not in used:
            return (*backends, simulator)
    notes.append(f"{simulator} is left out, since it might take long. Name it to run it anyway.")
    return backends


def _rerun(experiment: Experiment, changes: Mapping[str, Any]) -> Report:
    before = {name: v for each in experiment.candidates for name, v in each.values.items()}
    moved = {name: v for name, v in changes.items() if name in before and v != before[name]}
    candidates = tuple(replace(e, values=changed(e.values, moved)) for e in experiment.candidates)
    origins = {**experiment.origins, **dict.fromkeys(moved, "control")}
    # A kernel reads its globals at each launch, so the reference must see the same values.
    reference = experiment.reference and experiment.reference.with_current(experiment.globals)
    again = replace(experiment, candidates=candidates, origins=origins, reference=reference)
    outcome = run_comparison(again, skip_wake=True).settled()
    # A control must answer soon, so even --check gets only the quick check.
    report = outcome.checked(whole=False).with_late_run().report

    notes = list(report.notes)
    if experiment.reference and any(run.verdict == "fail" for run in outcome.report.runs):
        notes += [
            f"The reference does not use {name}, so it did not change with the control."
            for name in moved
            if name not in experiment.reference.names
        ]
    return replace(report, notes=tuple(notes), rerun=partial(_rerun, experiment))


def _arguments(setups: Sequence[Setup], experiment: Experiment) -> Iterator[Argument]:
    summaries = {
        name: array_summary(value, setup.original(name))
        if name in setup.storage
        else array_summary(value, setup.whole(name))
        if is_foreign(value) and leaves.within([name], setup.storage)
        else summary(value)
        for setup in setups
        for name, value in setup.values.items()
    }
    order = dict.fromkeys([*experiment.origins, *summaries])
    for name in filter(summaries.__contains__, order):
        origin = experiment.origins.get(name, "argument")
        if name in experiment.options.zero:
            origin += ", cleared first"
        yield Argument(name, summaries[name], origin)


def _controls(setups: Sequence[Setup]) -> Iterator[Control]:
    found: dict[str, Control | None] = {}
    for setup in setups:
        comptime = setup.candidate.subject.comptime_parameters
        for name, value in setup.candidate.values.items():
            own = control(name, value, name in comptime)
            earlier = found.setdefault(name, own)
            # One control cannot stand for the different defaults of two kernels.
            if earlier is not None and (own is None or own.value != earlier.value):
                found[name] = None
    return (each for each in found.values() if each is not None)
