"""The exercises of the notebooks in `notebooks/lessons`, a module for each, and their rules."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import NDArray

from playground.runtime.kernel import Kernel
from playground.teaching.exercise import Exercise
from playground.teaching.task import Rule
from playground.tools.checking.runner import CheckResult

Array = NDArray[Any]


class Shipped(Exercise):
    """A lesson's exercise. Its solution is a cell with these extra flags, and this body."""

    def __init__(
        self, name: str, solution: str, flags: str = "", rules: Sequence[Rule] = (), **options: Any
    ) -> None:
        head = f"%%kernel --exercise {name} {flags}".rstrip()
        super().__init__(name, solution=f"{head}\n{solution}", **options)
        self.task = replace(self.task, rules=tuple(rules))

    def _announce(self) -> None:
        """It is not added to `MADE`, where it could replace a teacher's own of the same name."""


def without_index(_: Kernel, result: CheckResult) -> str | None:
    if result.simulation.kernel.index_rank is None:
        return None
    return (
        "the numbers are right, but index() finds the element and guards it for you. "
        "Do both yourself here, with global_idx and an if"
    )


def own_grid(output: str) -> Rule:
    """The grid follows the output's shape. `n // size + 1` can leave one block spare, and may."""

    def rule(kernel: Kernel, result: CheckResult) -> str | None:
        launch = result.simulation.threads.launch
        if kernel.settings.grid is None or not (launch.grid and launch.block):
            return "the numbers are right, but the grid is yours to work out: give it with --grid"
        lengths = (*reversed(launch.shapes[output]), 1, 1)
        for axis, blocks, size, length in zip(
            "xyz", launch.grid, launch.block, lengths, strict=False
        ):
            if blocks > (enough := -(-length // size)) + 1:
                return (
                    f"the numbers are right, but the grid has {blocks:,} blocks along {axis}, "
                    f"where {enough:,} would do. Divide the length of {output} by that of a "
                    "block, and round up"
                )
        return None

    return rule


def no_exp_in_a_loop(_: Kernel, result: CheckResult) -> str | None:
    threads = result.simulation.threads.launch.threads
    used = sum(n for (op, _), n in result.work.operations.items() if op in ("exp", "exp2"))
    if used <= 2 * threads:
        return None
    return (
        f"the numbers are right, but {threads:,} threads work out exp {used:,} times. "
        "Do it once for each centre, before the loop over the keys"
    )
