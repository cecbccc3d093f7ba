"""`pg.sweep`: its arguments, checked and turned into a plan."""

from __future__ import annotations

import itertools
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.devices import registry
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import adopted
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.interface import as_launchable, by_label, checked_options
from playground.tools.sweeping.result import Sweep
from playground.tools.sweeping.run import INPUTS_HINT, Plan, SweepRunner

_SIZES = tuple(2**power for power in range(4, 25))
_MOST_SIZES = 1000
_LARGEST_SIZE = 2**62
_SIZES_HINT = "For example: sizes=[100, 1000, 10_000], or sizes=2 ** np.arange(10, 21)."


def sweep(
    kernel: Callable[..., object] | Mapping[Any, Callable[..., object]],
    inputs: Callable[[int], tuple[object, ...] | Mapping[str, object]],
    sizes: Iterable[float] | None = None,
    *,
    ref: Callable[..., object] | None = None,
    on: str | Iterable[str] | None = None,
    grid: Any = None,
    block: Any = None,
    over: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    partial: bool = False,
    zero: str | Iterable[str] = (),
    unchecked: bool = False,
    max_seconds: float = 0.25,
) -> Sweep:
    """Check and time a kernel at each size on each back end, and find where one overtakes another.

    `kernel` is a kernel, a function or op, or a dict of them by label. `inputs(size)` gives the
    arguments, as a tuple or a dict by name. `sizes` are by default the powers of two from 16 to
    2**24. `ref` gives the expected output from any of the parameters, by name, and is timed as a
    baseline. A series stops growing once a call takes over `max_seconds`. The other keywords are
    those of `pg.compare`.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> inputs = lambda n: (np.ones(n), np.zeros(n))
    >>> result = pg.sweep(double, inputs, sizes=[4, 16], ref=lambda x: 2 * x, on="sim")
    >>> [(row["size"], row["status"]) for row in result.rows if row["backend"]]
    [(4, 'pass'), (16, 'pass')]
    """
    try:
        if not callable(inputs) or isinstance(inputs, BaseKernel):
            message = f"inputs must be a function of the size, not {summary(inputs)}"
            raise LaunchError(message, hint=INPUTS_HINT)
        if not (ref is None or callable(ref)):
            raise LaunchError(
                f"ref must be a function, since the arguments change with the size, "
                f"not {summary(ref)}",
                hint="Name its parameters after the kernel's, as in ref=lambda x: 2 * x.",
            )
        options = replace(checked_options(on, rtol, atol, partial, zero), timed=False)
        launch = {"grid": grid, "block": block, "over": over}
        subjects = {
            label: as_launchable(k, launch, unchecked) for label, k in _labelled(kernel).items()
        }
        plan = Plan(subjects, inputs, _sizes(sizes), ref, options, _seconds(max_seconds))
        for name in options.backends or ():
            registry.usable(name)
        registry.raise_earlier_faults()
        return Sweep(SweepRunner(plan).run())
    except KernelError as error:
        raise error.with_traceback(None) from error.__cause__


def _labelled(kernel: object) -> dict[str | None, object]:
    labelled = by_label(kernel, "sweep")
    for each in labelled.values():
        if not callable(adopted(each)):
            raise LaunchError(
                f"pg.sweep needs a kernel, or a dict of them, not {summary(each)}",
                hint="For example: pg.sweep({'naive': one, 'tiled': two}, inputs).",
            )
    return labelled


def _sizes(given: object) -> tuple[int, ...]:
    if given is None:
        return _SIZES
    if isinstance(given, str | bytes) or not isinstance(given, Iterable) or _is_scalar(given):
        raise LaunchError(f"sizes takes a list of numbers, not {summary(given)}", hint=_SIZES_HINT)
    sizes = list(itertools.islice(given, _MOST_SIZES + 1))
    if not sizes:
        raise LaunchError("sizes is empty, so there is nothing to measure", hint=_SIZES_HINT)
    if len(sizes) > _MOST_SIZES:
        message = f"there are over {_MOST_SIZES:,} sizes; a few dozen that grow by a factor will do"
        raise LaunchError(message, hint=_SIZES_HINT)
    return tuple(sorted(set(map(_size, sizes))))


def _is_scalar(given: object) -> bool:
    return getattr(given, "ndim", None) == 0


def _size(size: Any) -> int:
    hint = _SIZES_HINT
    if isinstance(size, tuple):
        hint = "Give one number for each, and let inputs make the shape from it, as in (n, n)."
    elif _is_number(size) and 1 <= size <= _LARGEST_SIZE:
        if size == int(size):
            return int(size)
        hint = "Round them, as in np.geomspace(10, 1e6, 12).round()."
    shown = summary(size.item() if _is_scalar(size) else size)
    raise LaunchError(f"a size must be a whole number from 1 to 2**62, not {shown}", hint=hint)


def _seconds(given: Any) -> float:
    if _is_number(given) and given > 0:
        return float(given)
    raise LaunchError(
        f"max_seconds must be a number above 0, not {summary(given)}",
        hint="A series stops growing once a call takes longer. math.inf means no limit.",
    )


def _is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
