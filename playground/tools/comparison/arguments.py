"""Binds one list of arguments to each candidate, describes them, and applies controls to them."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError
from playground.compiler.lowering.signature import field_names
from playground.runtime.launchable import Launchable
from playground.tensors.tensor import Tensor
from playground.tools.comparison.candidates import Candidate
from playground.tools.comparison.copies import is_array, is_array_object
from playground.tools.comparison.functions import Function
from playground.tools.comparison.report import Control

Subjects = Mapping[str | None, Launchable]
_Arguments = tuple[Sequence[object], Mapping[str, object]]

_MOST_FIELDS = 8
_DEEPEST_STRUCT = 3


def make_candidates(
    subjects: Subjects, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[list[Candidate], dict[str, str]]:
    """The candidates, and where each argument came from."""
    known = {name for subject in subjects.values() for name in subject.parameter_names}
    made, origins = [], dict[str, str]()
    for label, subject in subjects.items():
        # A keyword that only some kernels take goes to those; one that none takes is refused.
        names = subject.parameter_names
        own = {name: v for name, v in kwargs.items() if name in names or name not in known}
        given, more = _share(subject, subjects, args, own)
        named = {**more, **own}
        made.append(Candidate(subject, subject.bind_arguments(tuple(given), named), label))
        supplied = {*names[: len(given)], *named, *chain(*subject.structs.values())}
        origins |= {name: "argument" if name in supplied else "default" for name in names}
    return made, origins


def _share(
    subject: Launchable, subjects: Subjects, args: Sequence[object], own: Mapping[str, object]
) -> _Arguments:
    """A function gets the first choice of arguments that it can take. Anything else gets all."""
    for given, named in _choices(subject, subjects, args) if isinstance(subject, Function) else ():
        with suppress(LaunchError):
            subject.bind_arguments(tuple(given), {**named, **own})
            return given, named
    return args, {}


def _choices(
    function: Function, subjects: Subjects, args: Sequence[object]
) -> Iterator[_Arguments]:
    """The subsets of the arguments that a function may be meant to take, likeliest first."""
    # An op returns its result, and would take a kernel's output for its axis.
    if not function.is_op:
        yield args, {}
    kernels = [each for each in subjects.values() if not each.is_host_code]
    plain = [each for each in subjects.values() if each.is_host_code and not each.is_op]
    if kernels:
        given = dict(zip(kernels[0].parameter_names, args, strict=False))
        stored = kernels[0].stored_parameters
        inputs = [value for name, value in given.items() if name not in stored]
        # The user did not choose an op's parameter names, so a match of names means nothing.
        if not function.is_op:
            yield (), {name: given[name] for name in function.parameter_names if name in given}
        yield inputs, {}
        yield list(filter(is_array_object, inputs)), {}
    elif any(len(each.parameter_names) >= len(args) for each in plain):
        # Only a call shows what a function writes, but outputs usually come last.
        parameters = function.signature.parameters.values()
        required = sum(each.default is each.empty for each in parameters)
        if all(map(is_array_object, args[required:])):
            yield args[:required], {}


def summary(value: object, depth: int = 0) -> str:
    if is_array(value):
        dtype = np.dtype(value.dtype)
        name = f"{{{', '.join(dtype.names)}}}" if dtype.names else dtype.name
        kind = " tensor" if isinstance(value, Tensor) else ""
        return f"{name} {value.shape}{kind}"
    if type(value) is tuple and depth < _DEEPEST_STRUCT and any(map(is_array, value)):
        shown = [summary(item, depth + 1) for item in value[:_MOST_FIELDS]]
        return f"({', '.join(shown + ['...'] * (len(value) > len(shown)))})"
    if (names := field_names(type(value))) and depth < _DEEPEST_STRUCT:
        shown = [f"{n}={summary(getattr(value, n, None), depth + 1)}" for n in names[:_MOST_FIELDS]]
        return f"{type(value).__name__}({', '.join(shown + ['...'] * (len(names) > len(shown)))})"
    if callable(value) and hasattr(value, "__name__"):
        return str(value.__name__)
    return reprlib.repr(value)


def array_summary(value: object, array: NDArray[Any]) -> str:
    """`array` is what the kernel sees of the value, as in "float32 (8,) torch.Tensor"."""
    if is_array(value):
        return summary(value)
    kind = type(value)
    library = kind.__module__.partition(".")[0]
    prefix = "" if library in ("builtins", "__main__") else f"{library}."
    return f"{summary(array)} {prefix}{kind.__name__}"


def control(name: str, value: object, comptime: bool) -> Control | None:
    plain = value.item() if isinstance(value, np.generic) else value
    if isinstance(plain, float) and not math.isfinite(plain):
        return None
    if isinstance(plain, bool | int | float | complex) or (comptime and isinstance(plain, str)):
        return Control(name, plain, comptime)
    return None


def changed(values: Mapping[str, object], changes: Mapping[str, Any]) -> dict[str, object]:
    """Each new value takes its original's type, since a browser cannot tell 2.0 from 2."""
    result = dict(values)
    for name in changes.keys() & values.keys():
        original, new = values[name], changes[name]
        if isinstance(original, np.generic) or (type(original) is float and type(new) is int):
            kind: Any = type(original)
            try:
                new = kind(new)
            except (OverflowError, TypeError, ValueError):
                raise LaunchError(
                    f"{name} is a {kind.__name__}, which cannot hold {summary(new)}"
                ) from None
        result[name] = new
    return result


def slider_stops(value: float, comptime: bool) -> list[float]:
    """Round values around this one, for a slider."""
    if isinstance(value, int):
        if comptime and value >= 8 and value.bit_count() == 1:
            return [1 << power for power in range(value.bit_length() + 2)]
        reach = max(2 * abs(value), 8)
        step = 10 ** max(0, len(str(reach)) - 2)
        least = -(reach // step) * step if value < 0 else 0
        return sorted({value, *range(least, reach + 1, step)})
    # By way of decimal text, so that a stop is 0.3 and not 0.30000000000000004.
    digits, exponent = f"{2 * abs(value) or 1.0:.1e}".split("e")
    count = int(digits.replace(".", ""))
    tenths = range(-count if value <= 0 else 0, count + 1)
    return sorted({value, *(float(f"{tenth}e{int(exponent) - 1}") for tenth in tenths)})
