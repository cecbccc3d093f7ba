"""`Kernel.tune`: its keywords, checked and sorted into options, fixed values and candidates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.diagnostics import LaunchError
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.space import LAUNCH, make_space
from playground.runtime.tuning.tuned import TunedKernel
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.experiment import checked_tolerance
from playground.tools.comparison.interface import _reference
from playground.tools.comparison.running import Options
from playground.tools.tuning.search import search

_OPTIONS = (*LAUNCH, "on", "ref", "rtol", "atol", "partial", "force")


def tune_kernel(
    kernel: Kernel, args: tuple[object, ...], keywords: Mapping[str, Any]
) -> TunedKernel:
    parameters = kernel.definition.parameters
    names = [parameter.name for parameter in parameters]
    # A parameter that still needs a value has the first claim on a keyword.
    own = {n: v for n, v in keywords.items() if n in _OPTIONS and n not in names[len(args) :]}
    theirs = {name: value for name, value in keywords.items() if name not in own}
    given = {**dict(zip(names, args, strict=False)), **theirs}

    choices: dict[str, Sequence[object]] = {}
    for parameter in parameters:
        if isinstance(value := given.get(parameter.name), list | range):
            if parameter.comptime:
                choices[parameter.name] = value
            elif isinstance(value, range):
                raise LaunchError(
                    f"{parameter.name} is a run-time argument, so it cannot be tuned",
                    parameter.span,
                    f"Mark it as {parameter.name}: Comptime.",
                )
    launch = {role: own[role] for role in LAUNCH if isinstance(own.get(role), list | range)}
    if twice := [name for name in launch if name in choices]:
        raise LaunchError(
            f"both the parameter {twice[0]} and the launch's {twice[0]} have candidates",
            kernel.definition.span,
            "Rename the parameter.",
        )
    if not (choices or launch):
        kernel.bind_arguments(args, theirs)  # refuses a misspelt name
        comptime = [p.name for p in parameters if p.comptime and not isinstance(p.default, str)]
        comptime.sort(key=lambda name: name not in theirs)
        raise LaunchError(
            "there is nothing to tune",
            kernel.definition.span,
            "Give a list of candidates for a Comptime parameter, or for block, grid or over:\n"
            f"{kernel.__name__}.tune(..., {[*comptime, 'block'][0]}=[32, 64, 128]). "
            "A tuple is one value, and so is a set or an array: put list() round it.",
        )

    settled = {role: own[role] for role in LAUNCH if own.get(role) is not None}
    kernel = kernel.with_settings(**{role: v for role, v in settled.items() if role not in launch})
    kernel = kernel if own.get("on") is None else kernel.on(own["on"])
    # A list that repeats a positional argument stays, for the kernel to refuse.
    fixed = {n: v for n, v in theirs.items() if n not in choices or n in names[: len(args)]}
    space = make_space(kernel, args, fixed, choices | launch, frozenset(launch))
    rtol, atol = (
        None if own.get(name) is None else checked_tolerance(name, own[name])
        for name in ("rtol", "atol")
    )
    options = Options(rtol=rtol, atol=atol, partial=_switch(own, "partial"))
    return search(space, _reference(own.get("ref"), names), options, _switch(own, "force"))


def _switch(options: Mapping[str, object], name: str) -> bool:
    if not isinstance(value := options.get(name, False), bool):
        raise LaunchError(f"{name} takes True or False, not {summary(value)}")
    return value
