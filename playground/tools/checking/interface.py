"""`pg.check`, and the `Trace` that it returns."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError, counted
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.display import MimeBundle, in_terminal, render
from playground.runtime.kernel import adopted
from playground.runtime.launchable import BaseOp
from playground.runtime.layout import packed
from playground.tools.checking.findings import Finding
from playground.tools.checking.runner import CheckResult, run_check


def check(
    kernel: BaseKernel,
    /,
    *args: object,
    grid: Any = None,
    block: Any = None,
    over: Any = None,
    **kwargs: object,
) -> Trace:
    """Run a kernel in the simulator, and find its races and other mistakes. No argument is changed.

    `grid`, `block` and `over` configure the launch. Other keywords go to the kernel.

    >>> @pg.kernel
    ... def add_up(x, total):
    ...     total[0] += x[pg.index()]
    >>> trace = pg.check(add_up, np.ones(4), np.zeros(1))
    >>> trace.ok, trace.findings[0].kind
    (False, 'race')
    """
    if isinstance(kernel := adopted(kernel), BaseOp):
        hint = "Check one of the kernels behind it: op.kernels lists them."
        raise LaunchError("pg.check takes a kernel, and this is an op", hint=hint)
    if not isinstance(kernel, BaseKernel):
        raise LaunchError(
            f"pg.check needs a kernel first, not a {type(kernel).__name__}",
            hint="Make one with @pg.kernel or %%kernel, and call pg.check(kernel, x, y).",
        )
    kernel.require("check")
    kernel = kernel.configured(grid, block, over)
    try:
        values = kernel.bind_arguments(args, kwargs)
        call = kernel.prepare(values).ir_call
        assert call is not None
        # Copies, so that the trace can run again whatever becomes of the arguments.
        originals = {name: packed(np.asarray(array)).copy() for name, array in call.arrays.items()}
        result, outputs = run_check(call, originals)
    except KernelError as error:
        raise error.with_traceback(None) from None
    print(result.printed, end="")
    if stopped := result.stopped:
        earlier = [f"Before that, it found this.\n{finding}" for finding in result.errors[:1]]
        raise type(stopped)(stopped.message, stopped.span, "\n".join([stopped.hint, *earlier]))
    storage = {name: call.aliases.get(name, name) for name in values}
    return Trace(result, {name: outputs[key] for name, key in storage.items() if key in outputs})


class Trace:
    """What the checker found in one launch. `pg.check` returns one, which is true if it is ok.

    >>> @pg.kernel
    ... def add_up(x, total):
    ...     total[0] += x[pg.index()]
    >>> trace = pg.check(add_up, np.ones(4), np.zeros(1))
    >>> print(trace)
    add_up: 1 finding in 4 threads...
    """

    def __init__(self, result: CheckResult, outputs: Mapping[str, NDArray[Any]]) -> None:
        self._result, self._outputs = result, outputs

    @property
    def ok(self) -> bool:
        """Whether no finding is an error.

        >>> @pg.kernel
        ... def add_up(x, total):
        ...     total[0] += x[pg.index()]
        >>> trace = pg.check(add_up, np.ones(4), np.zeros(1))
        >>> trace.ok
        False
        """
        return not self._result.errors

    @property
    def findings(self) -> list[Finding]:
        """Errors first, then by line.

        >>> @pg.kernel
        ... def add_up(x, total):
        ...     total[0] += x[pg.index()]
        >>> trace = pg.check(add_up, np.ones(4), np.zeros(1))
        >>> [(finding.kind, finding.array, finding.index) for finding in trace.findings]
        [('race', 'total', (0,))]
        """
        return list(self._result.findings)

    @property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """The written arrays, by parameter name.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> print(pg.check(double, x, y).outputs["y"])
        [2. 4. 6.]
        """
        return dict(self._outputs)

    @property
    def counts(self) -> dict[str, NDArray[np.int32]]:
        """`global_reads`, `global_writes`, `shared_reads` and `shared_writes`, for each thread.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> print(pg.check(double, x, y).counts["global_reads"])
        [1 1 1]
        """
        return dict(self._result.counts)

    def __bool__(self) -> bool:
        # An object is true by default, which would let `assert pg.check(...)` pass on a race.
        return self.ok

    def __repr__(self) -> str:
        simulation, findings = self._result.simulation, self._result.findings
        count = counted(len(findings), "finding") if findings else "no findings"
        threads = counted(simulation.threads.count, "thread")
        return "\n\n".join([f"{simulation.kernel.name}: {count} in {threads}", *map(str, findings)])

    def _repr_mimebundle_(self, **options: object) -> MimeBundle:
        if in_terminal():
            return {"text/plain": repr(self)}, {}
        data, metadata = render("trace", "mimebundle", self._result)
        return {**data, "text/plain": repr(self)}, metadata
