"""What `pg.check` returns. Every public name here is part of the stable interface."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import counted
from playground.runtime.display import MimeBundle, in_terminal, render
from playground.tools.checking.checkup import Checkup
from playground.tools.checking.findings import Finding


class Trace:
    """One launch, as the simulator saw it."""

    def __init__(self, checkup: Checkup, outputs: Mapping[str, NDArray[Any]]) -> None:
        self._checkup, self._outputs = checkup, outputs

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return not self._checkup.errors

    @property
    def findings(self) -> list[Finding]:
        """Errors first, then by line."""
        return list(self._checkup.findings)

    @property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """The written arrays, by parameter name."""
        return dict(self._outputs)

    @property
    def counts(self) -> dict[str, NDArray[np.int32]]:
        """`global_reads`, `global_writes`, `shared_reads` and `shared_writes`, for each thread."""
        return dict(self._checkup.counts)

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert pg.check(...)` pass on a race.
        return self.ok

    def __repr__(self) -> str:
        simulation, findings = self._checkup.simulation, self._checkup.findings
        count = f"{len(findings) or 'no'} finding{'s' * (len(findings) != 1)}"
        threads = counted(simulation.threads.count, "thread")
        return "\n\n".join([f"{simulation.kernel.name}: {count} in {threads}", *map(str, findings)])

    def _repr_mimebundle_(self, **options: object) -> MimeBundle:
        if in_terminal():
            return {"text/plain": repr(self)}, {}
        data, metadata = render("trace", "mimebundle", self._checkup)
        return {**data, "text/plain": repr(self)}, metadata
