"""Runs a kernel on one case of an exercise, measures it against the budget, and names any fault."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from playground.compiler.diagnostics import (
    BoundsError,
    DeviceError,
    LaunchError,
    Source,
    counted,
    suggestion,
)
from playground.devices import registry
from playground.runtime.faults import thread_name
from playground.runtime.kernel import Kernel
from playground.runtime.phrases import phrases_for
from playground.teaching.task import Case, Task
from playground.tools import leaves
from playground.tools.checking.counters import NAMES, LineCosts
from playground.tools.checking.findings import Finding
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.candidates import Candidate
from playground.tools.comparison.checks import run_pending_check, with_findings
from playground.tools.comparison.copies import array_view
from playground.tools.comparison.experiment import Experiment, ExperimentOutcome, run_comparison
from playground.tools.comparison.reference import Reference
from playground.tools.comparison.report import CheckReport
from playground.tools.comparison.running import Options

_FINDINGS = {
    "race": "a race",
    "out_of_bounds": "an index out of bounds",
    "uninitialized_read": "an uninitialized read",
    "divergent_barrier": "a divergent barrier",
    "negative_index": "a negative index",
    "redundant_write": "a redundant write",
    "undefined": "undefined behaviour",
}
Measured = tuple[int, str]  # an amount, and a phrase such as "thread 3 makes 5 global reads"


@dataclass(frozen=True)
class BudgetUse:
    title: str
    used: int
    phrase: str
    limit: float


@dataclass(frozen=True)
class Attempt:
    case: Case
    outcome: ExperimentOutcome
    budget_uses: tuple[BudgetUse, ...]
    fault: str | None  # a phrase, such as "a race on lines 4 and 6"
    refusals: tuple[str, ...] = ()  # a phrase for each device that could not run it

    @property
    def was_stopped(self) -> bool:
        """Whether it ended in an error that may have taken long to reach, as a loop's does."""
        errors = (run.error for run in self.outcome.report.runs if run.error)
        return any(not isinstance(error, BoundsError | AssertionError) for error in errors)


def simulate(task: Task, kernel: Kernel, case: Case) -> Attempt:
    outcome = _compare(task, kernel, case, (registry.simulator().name,), timed=False)
    (setup,), (run,) = outcome.setups, outcome.report.runs
    if isinstance(run.error, LaunchError):
        raise run.error
    attempt = Attempt(case, outcome, (), run.reason)
    if attempt.was_stopped:
        return attempt
    check = run_pending_check(setup, CheckReport(None, "pending", ""), whole=True, progress=None)
    check_result = check.result
    if check_result is None or not (check_result.complete or check_result.errors or run.error):
        return _concluded(attempt, check, f"the check could not finish: {check.reason}")

    spent = tuple(budget_uses(case.limits, check_result))
    outputs = {
        setup.storage[n] for n in leaves.within([*case.expected, *case.scratch], setup.storage)
    }
    overspent = [
        f"over budget: {use.phrase}, and the limit is {use.limit:,.10g}"
        for use in spent
        if use.used > use.limit
    ]
    # Where the numbers are right, the reference has wrapped in the same way.
    mistakes = [f for f in check_result.findings if f.kind != "overflow" and not f.benign]
    faults = [
        *map(_phrase, check_result.errors),
        *([run.reason] if run.error else []),
        *(
            f"it stores into {name}, which is an input"
            for name in sorted(check_result.written - outputs)
        ),
        *([run.reason] if run.verdict != "pass" else []),
        # A warning alone can mislead: where every thread does all the work, the budget says so.
        *("; and ".join([_phrase(finding), *overspent[:1]]) for finding in mistakes),
        *overspent,
        *filter(None, (rule(kernel, check_result) for rule in task.rules)),
    ]
    return _concluded(replace(attempt, budget_uses=spent), check, faults[0] if faults else None)


def on_devices(
    task: Task, kernel: Kernel, simulated: Attempt, backends: tuple[str, ...] | None
) -> Attempt:
    """The same case again, timed. It keeps the simulator's check.

    A device that refuses the launch is left out, so that no grade depends on a machine's limits.
    """
    for _ in range(2):  # a GPU that was reset is opened again
        outcome = _compare(task, kernel, simulated.case, backends, timed=True)
        troubles = [r.error for r in outcome.report.runs if isinstance(r.error, DeviceError)]
        if not troubles:
            break
    else:
        raise troubles[0]
    runs, simulator = outcome.report.runs, registry.simulator().name
    if refusals := {
        run.backend: f"{run.backend} could not run it ({run.error.message})"
        for run in runs
        if isinstance(run.error, LaunchError) and run.backend != simulator
    }:
        others = tuple(run.backend for run in runs if run.backend not in refusals)
        attempt = on_devices(task, kernel, simulated, others or (simulator,))
        return replace(attempt, refusals=(*refusals.values(), *attempt.refusals))
    failed = (f"on {run.backend}, {run.reason}" for run in runs if run.verdict != "pass")
    report = replace(outcome.report, checks=simulated.outcome.report.checks)
    return replace(simulated, outcome=replace(outcome, report=report), fault=next(failed, None))


def _concluded(attempt: Attempt, check: CheckReport, fault: str | None) -> Attempt:
    """Adds the check and the fault. A fault also fails the run, so the widget agrees with it."""
    run = with_findings(attempt.outcome.report.runs[0], check)
    if fault and run.verdict == "pass":
        run = replace(run, verdict="fail", reason=f"{run.reason}; but {fault}")
    if run.error and _explains(check.result, run.error):
        run = replace(run, error=None, verdict="fail", reason=f"it was stopped by {fault}")
    report = replace(attempt.outcome.report, runs=(run,), checks=(check,))
    return replace(attempt, outcome=replace(attempt.outcome, report=report), fault=fault)


def _explains(check_result: CheckResult | None, error: Exception) -> bool:
    """Whether a finding says all that the error does."""
    kinds = {finding.kind for finding in check_result.findings} if check_result else set()
    return isinstance(error, BoundsError) and "out_of_bounds" in kinds


def _phrase(finding: Finding) -> str:
    lines = " and ".join(map(str, finding.lines))
    return f"{_FINDINGS[finding.kind]} on line{'s' * (len(finding.lines) > 1)} {lines}"


def _compare(
    task: Task, kernel: Kernel, case: Case, backends: tuple[str, ...] | None, timed: bool
) -> ExperimentOutcome:
    values, origins = bound(task, kernel, case)
    for part, shape in case.launch.items():
        kernel = getattr(kernel, part)(shape)
    created = frozenset(case.expected.keys() - values.keys())
    text, names = "the exercise's reference", frozenset(case.arguments)
    reference = Reference(task.results, names, case.arguments, text, timed=False, code=task.ref)
    options = Options(backends, task.rtol, task.atol, task.partial, timed=timed, advised=False)
    candidate = Candidate(kernel, values, None, created, (), task.unordered, task.benign)
    outcome = run_comparison(Experiment((candidate,), reference, options, origins)).settled()
    inputs = {
        name: np.asarray(array)
        for argument in case.arguments.items()
        for name, value in leaves.arrays_in(*argument).items()
        if (array := array_view(value)) is not None
    }
    report = replace(outcome.report, controls=(), rerun=None, export=None, inputs=inputs)
    return replace(outcome, report=report)


def bound(task: Task, kernel: Kernel, case: Case) -> tuple[dict[str, object], dict[str, str]]:
    """The values of the parameters but for new outputs, and the origins of all."""
    definition, values, origins = kernel.definition, {}, {}
    defaults = {p.name: p.default for p in definition.parameters} | dict(kernel.presets)
    phrases = phrases_for(definition.span)
    lengths = {} if phrases.arrays_know_their_size else case.lengths
    offered = {n: case.arguments.get(n, case.expected.get(n)) for n in case.names} | dict(lengths)
    expected = f"Start with {phrases.header(kernel.__name__, offered, case.expected)}"
    for parameter in definition.parameters:
        name = parameter.name
        if name in case.arguments:
            values[name], origins[name] = case.arguments[name], "the exercise"
        elif name in case.expected:
            origins[name] = "created like the reference"
        elif defaults[name] is not inspect.Parameter.empty:
            values[name], origins[name] = defaults[name], "default"
        elif name in lengths:
            values[name], origins[name] = lengths[name], "the exercise's size"
        else:
            close = suggestion(name, {*case.names, *lengths} - defaults.keys())
            raise LaunchError(
                f"the exercise {task.name} has no argument named {name}",
                parameter.span,
                f"{close} {expected}".strip(),
            )
    if missing := [name for name in case.expected if name not in origins]:
        raise LaunchError(
            f"the exercise {task.name} wants its result in {missing[0]}, which is no parameter",
            definition.span,
            expected,
        )
    return values, origins


def _noun(name: str) -> str:
    return name.replace("_", " ").removesuffix("s")


def _accesses(used: int, name: str, result: CheckResult, scope: str = "") -> str:
    has_atomics = any(costs.atomics for costs in result.lines.values())
    return counted(used, _noun(name)) + scope + " (an atomic reads and writes)" * has_atomics


def _by_one_thread(name: str, result: CheckResult) -> Measured:
    counts, threads = result.counts[name], result.simulation.threads
    if not counts.size:
        return 0, ""
    thread = int(counts.argmax())
    who, used = thread_name(threads.launch, threads.global_idx(thread)), int(counts[thread])
    return used, f"{who[0].lower()}{who[1:]} makes {_accesses(used, name, result)}"


def _by_all_threads(name: str, result: CheckResult) -> Measured:
    used = int(result.counts[name].sum(dtype="i8"))
    return used, f"the threads make {_accesses(used, name, result, ' in all')}"


def _worst_line(result: CheckResult, cost: Callable[[LineCosts], int]) -> tuple[int, str]:
    def words(source: Source, line: int) -> str:
        return f"line {line}{'' if source == result.sources[0] else ' of a helper'}"

    lines = ((cost(costs), words(*place)) for place, costs in result.lines.items())
    return max(lines, key=lambda pair: pair[0], default=(0, ""))


def _sectors(result: CheckResult) -> Measured:
    used, line = _worst_line(result, lambda costs: costs.worst_sectors)
    return used, f"a request on {line} touches {counted(used, 'sector')}"


def _bank_conflicts(result: CheckResult) -> Measured:
    ways, line = _worst_line(result, lambda costs: costs.worst_conflict)
    extra = max(ways - 1, 0)
    passes = f"{extra} extra pass{'es' * (extra != 1)}"
    return extra, f"{line} has a {ways}-way bank conflict, which takes {passes}"


def _atomics(result: CheckResult) -> Measured:
    used = sum(costs.atomics for costs in result.lines.values())
    _, line = _worst_line(result, lambda costs: costs.atomics)
    return used, f"the threads make {counted(used, 'atomic update')}, most on {line}"


def _divergent_branches(result: CheckResult) -> Measured:
    used = sum(costs.divergent_branches for costs in result.lines.values())
    _, line = _worst_line(result, lambda costs: costs.divergent_branches)
    return used, f"warps diverge {counted(used, 'time')}, most often on {line}"


# By the name of a limit, its title and the function that measures it.
MEASURES: Mapping[str, tuple[str, Callable[[CheckResult], Measured]]] = {
    **{n: (f"{_noun(n)}s by one thread", partial(_by_one_thread, n)) for n in NAMES},
    **{
        f"total_{name}": (f"{_noun(name)}s in all", partial(_by_all_threads, name))
        for name in ("global_reads", "global_writes")
    },
    "atomics": ("atomic updates in all", _atomics),
    "sectors": ("sectors in the worst request", _sectors),
    "bank_conflicts": ("extra passes from bank conflicts", _bank_conflicts),
    "divergent_branches": ("divergent branches", _divergent_branches),
}


def budget_uses(limits: Mapping[str, float], result: CheckResult) -> Iterator[BudgetUse]:
    for name, limit in limits.items():
        title, measure = MEASURES[name]
        yield BudgetUse(title, *measure(result), limit)
