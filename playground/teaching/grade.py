"""The result of grading. Its public names are part of the stable interface."""

from __future__ import annotations

from typing import Any

from playground.teaching import card
from playground.teaching.attempts import Attempt
from playground.teaching.sizes import Size
from playground.teaching.task import Case, Task
from playground.tools.comparison.result import Comparison
from playground.ui.views.wording import counted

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
        self._task, self._seed, self._fault, self._case = task, seed, fault, case
        self._attempt, self._sizes_tried = attempt, sizes_tried

    @property
    def ok(self) -> bool:
        return self._fault is None

    @property
    def reason(self) -> str:
        """What is wrong, or what was seen to be right."""
        budget = " and within budget" * bool(self._task.budget)
        passed = f"right at {counted(self._sizes_tried, 'size')}, with a clean check{budget}"
        return self._fault or passed

    @property
    def size(self) -> Size | None:
        """That of the smallest failing input, or after a pass that of the largest."""
        return self._case.size if self._case else None

    @property
    def seed(self) -> int | None:
        """Grading with it draws the same inputs again."""
        return self._seed

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert exercise.grade(k)` pass.
        return self.ok

    def __repr__(self) -> str:
        return card.text(self._card())

    def _ipython_display_(self) -> None:
        from IPython.display import display

        shown: Any = display
        shown(card.bundle(self._card()), raw=True)
        if (comparison := self._comparison()) is not None:
            shown(comparison)

    def _card(self) -> card.Card:
        spent = self._attempt.accounts if self._attempt else ()
        return card.Card(self._task, self.ok, self.reason, self._case, spent)

    def _comparison(self) -> Comparison | None:
        return self._attempt.outcome.comparison() if self._attempt else None

    def _record(self) -> dict[str, object]:
        return {
            "version": VERSION,
            "exercise": self._task.name,
            "ok": self.ok,
            "reason": self.reason,
            "size": None if self.size is None else list(self.size),
            "seed": self.seed,
        }
