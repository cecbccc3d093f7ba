"""Grades a kernel: every size in the simulator, smallest first, then the largest on the devices.

A grade's `ok`, `reason`, `size` and `seed` are part of the stable interface.
"""

from __future__ import annotations

import ast
import numbers
import secrets
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from playground.compiler.diagnostics import LaunchError, counted
from playground.compiler.frontend.lower import PythonKernel
from playground.runtime.display import render
from playground.runtime.kernel import Kernel, adopted
from playground.teaching.attempts import Attempt, bound, on_devices, simulate
from playground.teaching.task import Case, Pattern, Size, Task, chosen, narrow, smallness
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.interface import checked_backends, listed
from playground.tools.comparison.report import printed_text
from playground.tools.comparison.result import Comparison

MIME_TYPE = "application/vnd.kernel-playground.grade+json"
VERSION = 1


@dataclass(frozen=True, eq=False, repr=False)
class Grade:
    """Whether a kernel solves an exercise, and if not, why. `seed` draws the same inputs again."""

    task: Task
    seed: int | None
    fault: str | None
    case: Case | None = None
    attempt: Attempt | None = None
    sizes_tried: int = 0

    @property
    def ok(self) -> bool:
        return self.fault is None

    @property
    def reason(self) -> str:
        """What is wrong, or what was seen to be right."""
        budget = " and within budget" * bool(self.task.budget)
        passed = f"right at {counted(self.sizes_tried, 'size')}, with a clean check{budget}"
        return self.fault or "; ".join([passed, *(self.attempt.refusals if self.attempt else ())])

    @property
    def size(self) -> Size | None:
        """That of the smallest failing input, or after a pass that of the largest."""
        return self.case.size if self.case else None

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert exercise.grade(k)` pass.
        return self.ok

    def __repr__(self) -> str:
        return render("grade", "text", self)

    def _ipython_display_(self) -> None:
        render("grade", "output", self)

    def comparison(self) -> Comparison | None:
        return self.attempt.outcome.comparison() if self.attempt else None

    def record(self) -> dict[str, object]:
        return {
            "version": VERSION,
            "exercise": self.task.name,
            "ok": self.ok,
            "reason": self.reason,
            "size": None if self.size is None else list(self.size),
            "seed": self.seed,
        }


def grade(task: Task, kernel: Kernel, on: str | Iterable[str] | None, seed: int | None) -> Grade:
    if not isinstance(kernel := adopted(kernel), Kernel):
        raise LaunchError(
            f"an exercise grades a kernel written in Python or CUDA C, not {summary(kernel)}",
            hint="Make one with @pg.kernel or %%kernel.",
        )
    if seed is not None and not (isinstance(seed, numbers.Integral) and seed >= 0):
        raise LaunchError(f"the seed must be an integer of 0 or more, not {summary(seed)}")
    backends = None if on is None else checked_backends(listed("on", on, "cpu"))
    drawn = secrets.randbits(32) if seed is None else int(seed)
    sizes = chosen(task.patterns, np.random.default_rng(drawn))
    kernel = kernel.with_settings(checked=True)
    if (unstarted := _unstarted(task, kernel, sizes[0][0], drawn)) is not None:
        return unstarted

    for size, pattern in sizes:
        attempt = simulate(task, kernel, task.case(size, drawn))
        if attempt.fault:
            attempt = _smallest(task, kernel, attempt, pattern, drawn)
            break
    else:
        task.check_decisive(attempt.case)
        attempt = on_devices(task, kernel, attempt, backends)
    return Grade(task, drawn, attempt.fault, attempt.case, attempt, len(sizes))


def validate(task: Task) -> None:
    """Raises `BrokenExercise` if the definition fails on inputs such as a grading would draw."""
    for size, _ in chosen(task.patterns, np.random.default_rng(0)):
        case = task.case(size, 0)
    task.check_decisive(case)


def _smallest(task: Task, kernel: Kernel, failure: Attempt, pattern: Pattern, seed: int) -> Attempt:
    failures = [failure]

    def fails(size: Size) -> bool:
        attempt = simulate(task, kernel, task.case(size, seed))
        failures.extend([attempt] if attempt.fault else [])
        return attempt.fault is not None

    if not failure.was_stopped:
        narrow(failure.case.size, pattern, fails)
    return min(failures, key=lambda attempt: smallness(attempt.case.size))


def _unstarted(task: Task, kernel: Kernel, size: Size, seed: int) -> Grade | None:
    """A starter that stores nothing has no result to show, and may give no clue to its launch."""
    if kernel.stored_parameters:
        return None
    case = task.case(size, seed)
    bound(task, kernel, case)  # a wrong signature is an error all the same
    with suppress(LaunchError):
        simulated = simulate(task, kernel, case)
        if simulated.outcome.setups[0].call.written or printed_text(simulated.outcome.report.runs):
            return None
    fault = f"it stores nothing into {', '.join(case.expected)} yet"
    for name in sorted(_assigned(kernel) & case.expected.keys())[:1]:
        fault += f". To store an element, assign to {name}[...], not to the name {name}"
    return Grade(task, seed, fault, case)


def _assigned(kernel: Kernel) -> set[str]:
    if not isinstance(definition := kernel.definition, PythonKernel):
        return set()
    names = (node for node in ast.walk(definition.node) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}
