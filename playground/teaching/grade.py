"""The result of grading. A grade's `ok`, `reason`, `size` and `seed` are stable."""

from __future__ import annotations

from playground.compiler.diagnostics import counted
from playground.runtime.display import render
from playground.teaching.attempts import Attempt
from playground.teaching.sizes import Size
from playground.teaching.task import Case, Task
from playground.tools.comparison.result import Comparison

MIME_TYPE = "application/vnd.kernel-playground.grade+json"
VERSION = 1


class Grade:
    """Whether a kernel solves an exercise, and if not, why."""

    def __init__(
        self,
        task: Task,
        seed: int | None,
        fault: str | None,
        case: Case | None = None,
        attempt: Attempt | None = None,
        sizes_tried: int = 0,
    ) -> None:
        self.task, self.case, self._seed, self._fault = task, case, seed, fault
        self._sizes_tried, self._attempt = sizes_tried, attempt
        self.budget_uses = attempt.budget_uses if attempt else ()

    @property
    def ok(self) -> bool:
        return self._fault is None

    @property
    def reason(self) -> str:
        """What is wrong, or what was seen to be right."""
        budget = " and within budget" * bool(self.task.budget)
        passed = f"right at {counted(self._sizes_tried, 'size')}, with a clean check{budget}"
        return self._fault or passed

    @property
    def size(self) -> Size | None:
        """That of the smallest failing input, or after a pass that of the largest."""
        return self.case.size if self.case else None

    @property
    def seed(self) -> int | None:
        """Grading with it draws the same inputs again."""
        return self._seed

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert exercise.grade(k)` pass.
        return self.ok

    def __repr__(self) -> str:
        return render("grade", "text", self)

    def _ipython_display_(self) -> None:
        render("grade", "output", self)

    def comparison(self) -> Comparison | None:
        return self._attempt.outcome.comparison() if self._attempt else None

    def record(self) -> dict[str, object]:
        return {
            "version": VERSION,
            "exercise": self.task.name,
            "ok": self.ok,
            "reason": self.reason,
            "size": None if self.size is None else list(self.size),
            "seed": self.seed,
        }
