"""`pg.check`, and the `Trace` that it returns."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError, LaunchError, counted
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.display import MimeBundle, in_terminal, render
from playground.runtime.kernel import adopted
from playground.runtime.launchable import BaseOp
from playground.tools import leaves
from playground.tools.checking.findings import Finding, by_importance
from playground.tools.checking.launches import LaunchChecker, check_launch, private_copies
from playground.tools.checking.runner import CheckResult, array_names

_OPTIONS = ("unordered", "benign")


def check(
    kernel: Callable[..., object],
    /,
    *args: object,
    grid: Any = None,
    block: Any = None,
    over: Any = None,
    **kwargs: object,
) -> Trace:
    """Run a kernel in the simulator, and find its races and other mistakes. No argument is changed.

    `grid`, `block` and `over` configure the launch. `benign` names the arrays whose races are only
    warnings, and `unordered` is as in `pg.compare`. Other keywords go to the kernel. Given a plain
    function, it checks each launch that the function makes.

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
    if not callable(kernel):
        raise LaunchError(
            f"pg.check needs a kernel first, not a {type(kernel).__name__}",
            hint="Make one with @pg.kernel or %%kernel, and call pg.check(kernel, x, y).",
        )
    try:
        if isinstance(kernel, BaseKernel):
            kernel.require("check")
            return _check_kernel(kernel.configured(grid, block, over), args, kwargs)
        shapes = {"grid": grid, "block": block, "over": over}
        given = {name: shape for name, shape in shapes.items() if shape is not None}
        return _check_function(kernel, args, kwargs | given)
    except KernelError as error:
        raise error.with_traceback(None) from None


def _check_kernel(kernel: BaseKernel, args: tuple[object, ...], kwargs: dict[str, object]) -> Trace:
    options = {each: leaves.take_names(each, kwargs, kernel.parameter_names) for each in _OPTIONS}
    values = kernel.bind_arguments(args, kwargs)
    call = kernel.prepare(values).ir_call
    assert call is not None
    for option, names in options.items():
        leaves.check_names(option, names, array_names(call))
    result, outputs = check_launch(call, options["benign"])
    arrays = {**result.originals, **outputs}
    keys = {name: name for name in arrays} | dict(call.aliases)
    own = {name: arrays[key] for name, key in keys.items()}
    written = leaves.parameters_of(name for name, key in keys.items() if key in outputs)
    wholes = {n: leaves.with_leaves(n, value, own) for n, value in values.items() if n in written}
    return Trace(result.simulation.kernel.name, {1: result}, result.findings, wholes)


def _check_function(
    function: Callable[..., object], args: tuple[object, ...], kwargs: dict[str, object]
) -> Trace:
    name = str(getattr(function, "__name__", "function"))
    try:
        signature = inspect.signature(function)
        options = {each: leaves.take_names(each, kwargs, signature.parameters) for each in _OPTIONS}
        bound = signature.bind(*args, **kwargs)
    except (TypeError, ValueError) as error:
        hint = "It is a plain function. If it is meant to be a kernel, decorate it with @pg.kernel."
        raise LaunchError(f"cannot call {name}: {error}", hint=hint) from None
    bound.apply_defaults()
    bound.arguments = values = private_copies(bound.arguments)
    checker = LaunchChecker(values, options["benign"])
    try:
        returned = checker.run(lambda: function(*bound.args, **bound.kwargs))
    except Exception as error:  # it may come of a mistake in an earlier launch
        for finding in by_importance(checker.findings.values())[:1]:
            error.add_note(f"Before that, pg.check found this.\n{finding}")
        raise
    if not checker.count:
        raise LaunchError(
            f"{name} launched no kernel, so there is nothing to check",
            hint="If it is meant to be a kernel, decorate it with @pg.kernel.",
        )
    for option, names in options.items():
        leaves.check_names(option, names, [*checker.arrays, *sorted(checker.names)])
    outputs = {each: values[each] for each in values if leaves.within([each], checker.written)}
    outputs |= {} if returned is None else {"return": returned}
    findings = by_importance(checker.findings.values())
    return Trace(name, checker.kept, findings, outputs, checker.count)


class Trace:
    """What the checker found in a launch or a function. `pg.check` returns one, true if it is ok.

    >>> @pg.kernel
    ... def add_up(x, total):
    ...     total[0] += x[pg.index()]
    >>> trace = pg.check(add_up, np.ones(4), np.zeros(1))
    >>> print(trace)
    add_up: 1 finding in 4 threads...
    """

    def __init__(
        self,
        name: str,
        results: Mapping[int, CheckResult],
        findings: Sequence[Finding],
        outputs: Mapping[str, Any],
        launches: int | None = None,
    ) -> None:
        self._name, self._results, self._findings = name, results, findings
        self._outputs, self._launches = outputs, launches
        # The launch of the first finding, so that its threads index the counts.
        self._result = results[(findings[0].launch if findings else None) or 1]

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
        return all(finding.severity != "error" for finding in self._findings)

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
        return list(self._findings)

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
        findings = self._findings
        count = counted(len(findings), "finding") if findings else "no findings"
        extent = counted(self._result.simulation.threads.count, "thread")
        if launches := self._launches:
            extent = f"{launches:,} launch{'es' * (launches > 1)}"
        return "\n\n".join([f"{self._name}: {count} in {extent}", *map(str, findings)])

    def _repr_mimebundle_(self, **options: object) -> MimeBundle:
        if in_terminal():
            return {"text/plain": repr(self)}, {}
        shown = self._name, self._results, self._findings, self._launches
        data, metadata = render("trace", "mimebundle", *shown)
        return {**data, "text/plain": repr(self)}, metadata
