"""`pg.compare`: its keywords, checked and turned into an experiment."""

from __future__ import annotations

import inspect
import numbers
import sys
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError, PrecisionWarning, suggestion
from playground.compiler.lowering.signature import settled
from playground.devices import host_memory, registry
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import adopted
from playground.runtime.launchable import Launchable
from playground.tools import leaves
from playground.tools.comparison.arguments import make_candidates, summary
from playground.tools.comparison.copies import is_array
from playground.tools.comparison.experiment import Experiment, run_comparison
from playground.tools.comparison.functions import Function
from playground.tools.comparison.reference import Reference
from playground.tools.comparison.report import printed_text
from playground.tools.comparison.result import Comparison
from playground.tools.comparison.running import Options


def compare(
    kernel: Callable[..., object] | Mapping[Any, Callable[..., object]],
    /,
    *args: object,
    ref: object = None,
    on: str | Iterable[str] | None = None,
    grid: Any = None,
    block: Any = None,
    over: Any = None,
    rtol: float | None = None,
    atol: float | None = None,
    partial: bool = False,
    zero: str | Iterable[str] = (),
    unchecked: bool = False,
    **kwargs: object,
) -> Comparison:
    """Run a kernel on each back end, time it, and compare its outputs. No argument is changed.

    `kernel` is a kernel, a function or op, or a dict of them by label. `ref` is the
    expected output: an array, a tuple or dict of arrays, or a function of any of the
    parameters, by name. The other keywords follow the flags of `%%kernel`, and any not listed
    here go to the kernel. `check=True` or `False` is `--check` or `--no-check`, and `unordered`
    and `benign` take names of arrays, unless the kernel has a parameter of that name.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> result = pg.compare(double, x, y, ref=2 * x, on="sim")
    >>> result.ok, result.runs["sim"].verdict
    (True, 'pass')
    """
    labelled = by_label(kernel, "compare")
    launch = {"grid": grid, "block": block, "over": over}
    subjects = {label: as_launchable(each, launch, unchecked) for label, each in labelled.items()}

    known = {name for subject in subjects.values() for name in subject.parameter_names}
    check = None if "check" in known else kwargs.pop("check", None)
    if not (check is None or isinstance(check, bool)):
        raise LaunchError(f"check takes True, False or None, not {summary(check)}")
    refusals = [error for subject in subjects.values() if (error := subject.refusal("check"))]
    if check and len(refusals) == len(subjects):
        raise refusals[0]
    unordered, benign = (leaves.take_names(each, kwargs, known) for each in ("unordered", "benign"))
    candidates, origins = make_candidates(subjects, args, kwargs)
    candidates = [replace(each, unordered=unordered, benign=benign) for each in candidates]

    options = replace(checked_options(on, rtol, atol, partial, zero), check=check)
    reference = make_reference(
        ref, [*dict.fromkeys(name for each in candidates for name in each.values)]
    )
    experiment = Experiment(tuple(candidates), reference, options, origins)
    try:
        outcome = host_memory.freeing_on_failure(
            lambda: run_comparison(experiment).settled().checked(whole=bool(check))
        )
        if check and (stopped := outcome.unfinished_check()):
            raise stopped
    except KernelError as error:
        raise error.with_traceback(None) from None
    print(printed_text(outcome.report.runs) or "", end="")
    for message in dict.fromkeys(text for run in outcome.report.runs for text in run.warnings):
        warnings.warn(message, PrecisionWarning, stacklevel=2)
    labels = {str(label): label for label in kernel} if isinstance(kernel, Mapping) else {}
    keys = (key if isinstance(key, str) else (labels[str(key[0])], key[1]) for key in outcome.keys)
    return Comparison(outcome.report, keys)


def by_label(kernel: object, verb: str) -> dict[str | None, object]:
    """A lone kernel's label is None."""
    if not isinstance(kernel, Mapping):
        return {None: kernel}
    if not kernel:
        raise LaunchError(f"there is nothing to {verb}: the dict of kernels is empty")
    if len(set(map(str, kernel))) < len(kernel):
        raise LaunchError("two labels in the dict of kernels read alike", hint="Rename one.")
    return {str(label): each for label, each in kernel.items()}


def checked_options(on: object, rtol: object, atol: object, partial: bool, zero: object) -> Options:
    return Options(
        backends=None if on is None else checked_backends(listed("on", on, "cpu")),
        rtol=None if rtol is None else checked_tolerance("rtol", rtol),
        atol=None if atol is None else checked_tolerance("atol", atol),
        partial=partial,
        zero=listed("zero", zero, "y"),
    )


def checked_backends(names: Sequence[str]) -> tuple[str, ...]:
    if not names:
        raise LaunchError("no back end is named", hint=f"Choose from {', '.join(registry.NAMES)}.")
    return tuple(dict.fromkeys(map(registry.check_name, names)))


def checked_tolerance(name: str, value: object) -> float:
    value = settled(value)
    plain: Any = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, numbers.Real) and 0 <= plain <= sys.float_info.max:
        return float(plain)
    raise LaunchError(
        f"{name} must be a finite number of 0 or more, not {summary(value)}",
        hint="An element matches if abs(value - expected) <= atol + rtol * abs(expected).",
    )


def as_launchable(given: object, launch: Mapping[str, Any], unchecked: bool) -> Launchable:
    if isinstance(given := adopted(given), BaseKernel):
        kernel = given.configured(**launch)
        return kernel.unchecked() if unchecked else kernel
    if not callable(given):
        raise LaunchError(
            f"pg.compare needs a kernel first, not {summary(given)}",
            hint="Call it as pg.compare(kernel, x, y, ref=expected).",
        )
    function = Function(given)
    if unchecked or any(setting is not None for setting in launch.values()):
        raise LaunchError(
            f"{function.__name__} is a plain function, so it has no launch to configure",
            hint="Decorate it with @pg.kernel, or configure the kernels that it launches.",
        )
    return function


def listed(keyword: str, given: object, example: str) -> tuple[str, ...]:
    if isinstance(given, str):
        return tuple(given.replace(",", " ").split())
    if isinstance(given, Iterable) and not is_array(given):
        names = tuple(given)
        if all(isinstance(name, str) for name in names):
            return names
    raise LaunchError(
        f"{keyword} takes a name or a list of names, not {summary(given)}",
        hint=f"For example: {keyword}={example!r}. Pass a kernel's own {keyword} by position.",
    )


def make_reference(ref: object, parameters: Collection[str]) -> Reference | None:
    if ref is None:
        return None
    if not callable(ref):
        return Reference(lambda values: ref, timed=False)

    try:
        wanted = list(inspect.signature(ref).parameters.values())
    except (TypeError, ValueError):
        wanted = [inspect.Parameter("x", inspect.Parameter.POSITIONAL_ONLY)]
    for each in wanted:
        variadic = each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        by_name = each.name in parameters and each.kind is not each.POSITIONAL_ONLY
        if each.default is each.empty and not variadic and not by_name:
            raise LaunchError(
                f"the reference function needs {each.name}, which it cannot be given by name",
                hint=suggestion(each.name, set(parameters) - {each.name})
                or f"Name its parameters after the kernel's: lambda {', '.join(parameters)}: ...",
            )
    takes_all = any(each.kind is each.VAR_KEYWORD for each in wanted)
    names = frozenset(n for n in parameters if takes_all or any(n == each.name for each in wanted))
    text = getattr(ref, "__name__", "<lambda>").replace("<lambda>", "ref")
    return Reference(lambda values: ref(**values), names, text=text, code=ref)
