"""What `pg.explain` returns. Every public name of `Explanation` and `Cost` is stable."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from playground.compiler.diagnostics import Listing
from playground.runtime.display import render

ValueKind = Literal["input", "view", "step", "stored", "result"]


@dataclass(frozen=True)
class Cost:
    """`seconds` is the kernels' time alone, or None if they were not run."""

    launches: int
    bytes: int
    seconds: float | None


@dataclass(frozen=True)
class Value:
    """A box in the graph. An op that two kernels work out has one in each."""

    kind: ValueKind
    name: str
    formula: str  # empty for an input
    type: str  # such as "float32 (8, 8)"
    operands: tuple[int, ...]  # places in `ExplanationReport.values`
    stage: int  # for an input, the first that reads it

    @property
    def in_memory(self) -> bool:
        return self.kind not in ("view", "step")


@dataclass(frozen=True)
class KernelText:
    name: str
    python: str
    generated: Listing


@dataclass(frozen=True)
class Stage:
    """One fused kernel, or all the launches of one library op."""

    first: int  # the number of its first launch, from 1
    kernels: tuple[KernelText, ...]  # one for each launch
    cost: Cost
    backend: str


@dataclass(frozen=True)
class ExplanationReport:
    """All that the views draw. It keeps no array alive."""

    values: tuple[Value, ...]  # operands come before what reads them
    stages: tuple[Stage, ...]
    fused: Cost
    unfused: Cost
    backend: str
    notes: tuple[str, ...]


class Explanation:
    """How some tensors are computed. In a notebook it displays as their graph.

    >>> print(pg.explain(2 * pg.tensor([1.0, 2.0]) + 1))
    2 ops in 1 kernel...
    """

    def __init__(self, report: ExplanationReport) -> None:
        self._report = report

    @property
    def fused(self) -> Cost:
        """The `launches`, `bytes` and `seconds` of the work as it runs.

        >>> cost = pg.explain(2 * pg.tensor([1.0, 2.0]) + 1).fused
        >>> cost.launches, cost.bytes
        (1, 32)
        """
        return self._report.fused

    @property
    def unfused(self) -> Cost:
        """The `launches`, `bytes` and `seconds` with each op in a kernel of its own.

        >>> cost = pg.explain(2 * pg.tensor([1.0, 2.0]) + 1).unfused
        >>> cost.launches, cost.bytes
        (2, 64)
        """
        return self._report.unfused

    @property
    def source(self) -> str:
        """The generated text of each kernel.

        >>> "tanh" in pg.explain(np.tanh(pg.tensor([1.0, 2.0]))).source
        True
        """
        kernels = (kernel for stage in self._report.stages for kernel in stage.kernels)
        return "\n\n".join(dict.fromkeys(kernel.generated.text for kernel in kernels))

    def __repr__(self) -> str:
        return render("explanation", "text", self._report)

    def _repr_html_(self) -> str:
        return render("explanation", "html", self._report)
