"""Ends a run that is endless or too large. It counts work, not time, so every machine agrees."""

from __future__ import annotations

from playground.compiler.diagnostics import KernelError, Span

DEFAULT_STEPS = 5_000_000
DEFAULT_BYTES = 1 << 30

# A call into NumPy costs about as much as its work on this many lanes.
_LANES_PER_STEP = 2048


class BudgetError(KernelError):
    """The simulator has run out of steps or of memory."""


class Budget:
    def __init__(self, steps: int = DEFAULT_STEPS, memory: int = DEFAULT_BYTES) -> None:
        self.steps, self.memory = steps, memory
        self.steps_spent = 0.0
        self.loops: list[tuple[Span, float]] = []  # those now running, and the steps before each
        self._held: dict[object, int] = {}

    def spend(self, operations: int, lanes: int, span: Span) -> None:
        self.steps_spent += operations * (1 + lanes / _LANES_PER_STEP)
        if self.steps_spent <= self.steps:
            return
        subject, hint = "the simulation", "It was at this line. Use smaller arrays."
        for loop, spent_before in self.loops:
            if spent_before < self.steps / 2:  # blame the innermost loop that has spent half
                subject, span = "this loop", loop
                hint = "Check that it ends for every thread, without waiting for another."
        raise BudgetError(
            f"{subject} did not end within the simulator's budget of {self.steps:,} steps",
            span,
            f"{hint}\nIf it really needs more, raise the budget with pg.set_sim_budget(steps=n).",
        )

    @property
    def is_short_of_memory(self) -> bool:
        return sum(self._held.values()) > self.memory

    def hold(self, owner: object, size: int, span: Span) -> None:
        """Counts memory that is about to be allocated, in place of the owner's earlier amount.

        The owner must not refer to this budget: that cycle would keep its memory after the run.
        """
        self._held[owner] = size
        if self.is_short_of_memory:
            raise BudgetError(
                f"the simulator needs more than its budget of {self.memory:,} bytes",
                span,
                "Use smaller arrays, or raise the budget with pg.set_sim_budget(memory=n).",
            )
