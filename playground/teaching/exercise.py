"""`pg.Exercise`: a task's definition, checked as it is made."""

from __future__ import annotations

import inspect
import re
import textwrap
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from playground.compiler.diagnostics import KernelError, counted, suggestion
from playground.runtime.kernel import Kernel
from playground.teaching import grading
from playground.teaching.attempts import MEASURES
from playground.teaching.grading import Grade
from playground.teaching.task import Pattern, Task, checked_limit, patterns
from playground.tools import leaves
from playground.tools.comparison.interface import checked_tolerance

MADE: dict[str, Exercise] = {}  # by users of this process; `catalogue` looks here


class Exercise:
    """A task that `%%kernel --exercise NAME` grades.

    `inputs(rng, *size)` gives a dict of arguments, and `ref`, which takes any of them by name, a
    dict of the expected outputs. `sizes` is an integer, a range, a tuple of those, or a list of
    any. `grid`, `block`, `over` and the limits in `budget` are values, or functions of any
    arguments and outputs. The limits are global_reads, global_writes, shared_reads and
    shared_writes for one thread; total_global_reads and total_global_writes; atomics,
    sectors, bank_conflicts and divergent_branches. `unordered` names the outputs whose order is
    free, and `benign` the arrays whose races are allowed.

    >>> exercise = pg.Exercise(
    ...     "doubling",
    ...     inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
    ...     ref=lambda x: {"y": 2 * x},
    ...     sizes=[1, 8],
    ... )
    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> exercise.grade(double, on="sim").ok
    True
    """

    def __init__(
        self,
        name: str,
        *,
        inputs: Callable[..., Mapping[str, object]],
        ref: Callable[..., Mapping[str, object]],
        sizes: object = range(1, 1001),
        grid: object = None,
        block: object = None,
        over: object = None,
        budget: Mapping[str, Any] | None = None,
        hints: Sequence[str] = (),
        solution: str | None = None,
        rtol: float | None = None,
        atol: float | None = None,
        partial: bool = False,
        unordered: str | Sequence[str] = (),
        benign: str | Sequence[str] = (),
    ) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w-]*", name)):
            raise ValueError(f"an exercise's name has letters, digits, - and _, not {name!r:.60}")
        if not callable(inputs):
            raise TypeError("inputs must be a function, such as lambda rng, n: {'x': ...}")
        if not callable(ref):
            raise TypeError("ref must be a function, such as lambda x: {'y': 2 * x}")
        hints = (hints,) if isinstance(hints, str) else tuple(hints)
        if not all(
            isinstance(text, str) for text in (*hints, "" if solution is None else solution)
        ):
            raise TypeError("each hint, and the solution, must be a string")
        launch = {"grid": grid, "block": block, "over": over}
        self.task = Task(
            name,
            inputs,
            ref,
            _taken_by(inputs, patterns(sizes)),
            {part: setting for part, setting in launch.items() if setting is not None},
            _checked_budget({} if budget is None else budget),
            hints,
            textwrap.dedent(solution).strip("\n") if solution else None,
            None if rtol is None else checked_tolerance("rtol", rtol),
            None if atol is None else checked_tolerance("atol", atol),
            bool(partial),
            unordered=leaves.listed_names("unordered", unordered),
            benign=leaves.listed_names("benign", benign),
        )
        self._announce()

    def _announce(self) -> None:
        MADE[self.name] = self

    @property
    def name(self) -> str:
        return self.task.name

    def grade(
        self,
        kernel: Kernel,
        /,
        *,
        on: str | Iterable[str] | None = None,
        seed: int | None = None,
    ) -> Grade:
        """Grades the kernel as a cell would. A kernel that does not compile or launch raises.

        `on` names the back ends for the largest input, and the same `seed` draws the same inputs.
        The result has `ok`, `reason`, `size` and `seed`.

        >>> exercise = pg.Exercise(
        ...     "doubling",
        ...     inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
        ...     ref=lambda x: {"y": 2 * x},
        ...     sizes=[1, 8],
        ... )
        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> grade = exercise.grade(double, on="sim", seed=7)
        >>> grade.ok, grade.size, grade.seed
        (True, (8,), 7)
        """
        try:
            return grading.grade(self.task, kernel, on, seed)
        except KernelError as error:
            raise error.with_traceback(None) from error.__cause__

    def __repr__(self) -> str:
        return f"<exercise {self.name}>"


def _taken_by(inputs: Callable[..., object], sizes: tuple[Pattern, ...]) -> tuple[Pattern, ...]:
    try:
        signature = inspect.signature(inputs)
    except ValueError:  # some functions written in C have none
        return sizes
    for size in sizes:
        try:
            signature.bind("rng", *size)
        except TypeError:
            raise TypeError(
                f"inputs takes ({', '.join(signature.parameters)}), but would be given rng and "
                f"{counted(len(size), 'length')}. In sizes, a list such as [10, 100] holds "
                "several sizes, and a tuple such as (10, 100) the lengths of one"
            ) from None
    return sizes


def _checked_budget(budget: object) -> dict[str, Any]:
    if not isinstance(budget, Mapping):
        raise TypeError("budget must be a dict, such as {'global_reads': 2}")
    for name, limit in budget.items():
        if name not in MEASURES:
            hint = suggestion(str(name), MEASURES) or f"The limits are {', '.join(MEASURES)}."
            raise ValueError(f"a budget cannot limit {name!r}. {hint}")
        if not callable(limit):
            checked_limit(name, limit)
    return dict(budget)
