"""The configurations that one tuning chooses among."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from playground.compiler.diagnostics import LaunchError
from playground.compiler.lowering.signature import MISSING, fingerprint
from playground.runtime.kernel import Kernel

LAUNCH = ("block", "grid", "over")
MOST_CANDIDATES = 1000
_LONGEST_TEXT = 80

Config = Mapping[str, object]
Choices = Mapping[str, Sequence[object]]  # the values to try, by name


@dataclass(frozen=True)
class Space:
    kernel: Kernel
    values: Mapping[str, object]  # of the parameters that are not tuned
    launch: frozenset[str]  # the tuned names that are launch settings, and not parameters
    candidates: Mapping[str, Config]  # by label
    default: Config | None  # what the kernel does untuned, unless a tuned parameter has no default

    def configured(self, config: Config) -> tuple[Kernel, dict[str, object]]:
        """The kernel with the launch settings among these, and the values of all its parameters."""
        kernel = self.kernel.with_settings(
            **{name: config[name] for name in self.launch & config.keys()}
        )
        chosen = {name: value for name, value in config.items() if name not in self.launch}
        values = {**self.values, **chosen}
        return kernel, {p.name: values[p.name] for p in kernel.definition.parameters}


def make_space(
    kernel: Kernel,
    args: tuple[object, ...],
    keywords: Mapping[str, object],
    choices: Choices,
    launch: frozenset[str] | None = None,
) -> Space:
    """`launch` defaults to the chosen names that are no parameters.

    A keyword that is also among the choices replaces its parameter's default.
    """
    parameters = {parameter.name: parameter for parameter in kernel.definition.parameters}
    if launch is None:
        launch = frozenset(LAUNCH).intersection(choices).difference(parameters)
    tuned = [name for name in choices if name not in launch]
    by_position = list(parameters)[: len(args)]
    placeholders = {name: None for name in tuned if name not in by_position}
    values = kernel.bind_arguments(args, {**keywords, **placeholders})
    known = {**{name: p.default for name, p in parameters.items()}, **kernel.presets, **keywords}
    default = {name: known[name] for name in tuned}
    return Space(
        kernel,
        {name: value for name, value in values.items() if name not in tuned},
        launch,
        _product(choices),
        None if any(value is MISSING for value in default.values()) else default,
    )


def label(config: Config) -> str:
    return ", ".join(f"{name}={text(value)}" for name, value in config.items())


def text(value: object) -> str:
    """A short spelling of a value that is the same in every process."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.dtype):
        return value.name
    if callable(value) and isinstance(name := getattr(value, "__name__", None), str):
        return name.strip("<>")
    spelled = re.sub(r" at 0x\w+", "", repr(value))
    return spelled if len(spelled) <= _LONGEST_TEXT else f"{spelled[: _LONGEST_TEXT - 3]}..."


def _product(choices: Choices) -> dict[str, Config]:
    for name, values in choices.items():
        if not values:
            raise LaunchError(f"{name} has no candidates", hint="List at least one value for it.")
    # Slicing comes first because a range may be too long for `len`.
    if math.prod(len(v[: MOST_CANDIDATES + 1]) for v in choices.values()) > MOST_CANDIDATES:
        raise LaunchError(
            f"there are more than {MOST_CANDIDATES:,} candidates, and each has to be compiled",
            hint="Every combination is tried. List fewer values, or tune one parameter at a time.",
        )
    distinct = ({fingerprint(v): v for v in values}.values() for values in choices.values())
    candidates: dict[str, Config] = {}
    for combination in itertools.product(*distinct):
        config = dict(zip(choices, combination, strict=True))
        # Two lambdas read alike.
        names = (label(config) + f" #{n}" * (n > 1) for n in itertools.count(1))
        candidates[next(name for name in names if name not in candidates)] = config
    return candidates
