"""An exercise as plain data, the sizes at which it is tried, and the cases made for them."""

from __future__ import annotations

import inspect
import keyword
import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir.types import dtype_kind
from playground.devices.protocol import HOST_LIMITS
from playground.runtime.kernel import Kernel
from playground.tools import leaves
from playground.tools.checking.runner import CheckResult
from playground.tools.comparison.copies import (
    array_view,
    holds_numbers,
    host_copy,
    map_arrays,
    python_copy,
)

# It gives a phrase if a kernel with the right numbers misses the point of the exercise.
Rule = Callable[[Kernel, CheckResult], str | None]
Size = tuple[int, ...]
Pattern = tuple[range, ...]  # for each axis, the lengths that are fair, in rising order

_EDGES = (16, 32, 256)  # of a tile, a warp and a block
_MIXTURES = 6
_NEAREST = 3  # lengths that are tried in turn before a search by halves


class BrokenExercise(LaunchError):
    """The fault is in the exercise's definition, and not in the learner's kernel."""


@dataclass(frozen=True)
class Case:
    size: Size
    arguments: Mapping[str, object]
    expected: Mapping[str, Any]  # arrays, or tuples, structs or dicts of them
    scratch: frozenset[str]
    launch: Mapping[str, object]
    limits: Mapping[str, float]
    lengths: Mapping[str, int]  # the size's numbers, under the names that `inputs` gives them

    @property
    def names(self) -> list[str]:
        return list({**self.arguments, **self.expected})


@dataclass(frozen=True)
class Task:
    name: str
    inputs: Callable[..., object]
    ref: Callable[..., object]
    patterns: tuple[Pattern, ...]
    launch: Mapping[str, object]  # the parts of it that the exercise fixes
    budget: Mapping[str, Any]
    hints: tuple[str, ...]
    solution: str | None
    rtol: float | None
    atol: float | None
    partial: bool
    rules: tuple[Rule, ...] = ()
    unordered: tuple[str, ...] = ()
    benign: tuple[str, ...] = ()

    def case(self, size: Size, seed: int) -> Case:
        with self._blaming("inputs", size):
            arguments = _by_name(self.inputs(np.random.default_rng([seed, *size]), *size), "x")
            for name in (name for name, value in arguments.items() if isinstance(value, list)):
                raise TypeError(f"{name} is a list. Give np.array({name}, np.float32), or a tuple")
        with self._blaming("ref", size):
            # On copies, so that a reference which works in place changes nothing.
            copies = {name: map_arrays(python_copy, value) for name, value in arguments.items()}
            results = self.results(copies)
            expected = {
                n: _numbers(n, value, arguments.get(n))
                for n, value in results.items()
                if value is not None
            }
            if not expected:
                raise ValueError("it gives no output, so every kernel would pass")
            for name in results.keys() - expected.keys() - arguments.keys():
                raise ValueError(f"it gives None for {name}, which is not among the inputs")
            for name in expected.keys() & arguments.keys():
                expected[name] = self._fitted(name, expected[name], arguments[name])
        with self._blaming("unordered", size):
            for name in set(leaves.parameters_of(self.unordered)) - expected.keys():
                raise ValueError(f"it names {name}, which is not among the outputs")
        known = {n: np.zeros_like(a) for n, a in expected.items() if n not in arguments} | arguments
        launch, limits = {}, {}
        for part, setting in self.launch.items():
            with self._blaming(part, size):
                launch[part] = _checked_shape(part, _value(setting, known))
        for name, limit in self.budget.items():
            with self._blaming("budget", size):
                limits[name] = checked_limit(name, _value(limit, known))
        lengths = {name: n for name, n in self._lengths(size).items() if name not in known}
        scratch = frozenset(results.keys() - expected)
        return Case(size, arguments, expected, scratch, launch, limits, lengths)

    def _lengths(self, size: Size) -> dict[str, int]:
        try:
            parameters = [*inspect.signature(self.inputs).parameters.values()][1:]
        except ValueError:  # some functions written in C have none
            return {}
        names = (p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD)
        return dict(zip(names, size, strict=False))

    def results(self, arguments: Mapping[str, object]) -> dict[str, Any]:
        return _by_name(_value(self.ref, arguments), "y")

    def check_decisive(self, largest: Case) -> None:
        with self._blaming("ref", largest.size):
            arrays: list[Any] = []
            map_arrays(arrays.append, dict(largest.expected))
            if all(
                np.isnan(v).all() for a in arrays for v in leaves.fields("", host_copy(a)).values()
            ):
                raise ValueError("its outputs are empty or all NaN, so a wrong kernel would pass")

    def _fitted(self, name: str, expected: Any, given: object) -> object:
        if _has_parts(given):
            return expected  # the comparison pairs its parts with the output's
        if (array := array_view(given)) is None:
            raise TypeError(f"{name} is an output, so inputs must give it as an array, or omit it")
        if expected.dtype.names or (expected.dtype.kind == "c" and array.dtype.kind != "c"):
            raise TypeError(f"it gives {name} {expected.dtype}, but inputs makes it {array.dtype}")
        if dtype_kind(array.dtype) not in "fc" and self.atol is None and _has_fractions(expected):
            raise TypeError(f"it gives {name} fractions, but inputs makes {name} {array.dtype}")
        if expected.ndim == 0:
            return np.full(array.shape, expected)
        is_start = name in self.unordered and expected.shape[1:] == array.shape[1:]
        if expected.shape != array.shape and not (is_start and expected.size <= array.size):
            raise ValueError(
                f"it gives {name} the shape {expected.shape}, but inputs gives {array.shape}"
            )
        return expected

    @contextmanager
    def _blaming(self, part: str, size: Size) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise BrokenExercise(
                f"the exercise {self.name} is at fault, not the kernel: "
                f"its {part} failed at the size {size_text(size)}",
                hint=f"{type(error).__name__}: {error}\nWhoever wrote it must mend that.",
            ) from error


def size_text(size: Size) -> str:
    return " x ".join(f"{length:,}" for length in size) or "()"


def checked_limit(name: str, limit: Any) -> float:
    if not (isinstance(limit, numbers.Real) and float(limit) >= 0):
        raise ValueError(f"the limit of {name} must be a number of 0 or more, not {limit!r:.60}")
    return float(limit)


def _value(setting: object, known: Mapping[str, object]) -> object:
    """The setting, or what it gives for those of the known values that it asks for by name."""
    if not callable(setting):
        return setting
    wanted = inspect.signature(setting).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted):
        return setting(**known)
    for parameter in wanted:
        if parameter.name not in known and parameter.default is parameter.empty:
            raise TypeError(f"it takes {parameter.name}, but the names are {', '.join(known)}")
    return setting(**{p.name: known[p.name] for p in wanted if p.name in known})


def _by_name(given: object, example: str) -> dict[str, Any]:
    if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
        raise TypeError(
            f"it must give a dict by name, such as {{{example!r}: ...}}, not {type(given).__name__}"
        )
    for name in given:
        if not name.isidentifier() or keyword.iskeyword(name):
            raise ValueError(f"{name!r} cannot be the name of a kernel's parameter")
    return dict(given)


def _has_parts(value: object) -> bool:
    """Whether it is a structured array, or a tuple or a struct of arrays."""
    view = array_view(value)
    return bool(leaves.arrays_in("", value) if view is None else view.dtype.names)


def _numbers(name: str, value: object, given: object) -> Any:
    if _has_parts(given):
        return map_arrays(host_copy, value)
    array = host_copy(value)
    if not holds_numbers(array) or np.ma.is_masked(value):
        raise TypeError(f"{name} must be an array of numbers")
    return array


def _has_fractions(array: NDArray[Any]) -> bool:
    return dtype_kind(array.dtype) == "f" and bool((array != array.round()).any())


def _checked_shape(part: str, value: Any) -> object:
    """The launch would refuse it too, but at the learner's line."""
    lengths = list(value) if np.ndim(value) == 1 else [value]
    least = int(part == "block")
    if not all(isinstance(n, numbers.Integral) and int(n) >= least for n in lengths):
        raise ValueError(
            f"it must be a positive integer or a tuple of them, not {value!r:.60}. "
            "To divide and round up, write (n + size - 1) // size"
        )
    if part != "over" and not 1 <= len(lengths) <= 3:
        raise ValueError(f"it must have 1 to 3 axes, not {len(lengths)}")
    if part == "block" and math.prod(lengths) > HOST_LIMITS.threads:
        raise ValueError(f"a block has at most {HOST_LIMITS.threads:,} threads, not {value}")
    return value


def patterns(sizes: object) -> tuple[Pattern, ...]:
    listed = sizes if isinstance(sizes, list) else [sizes]
    found = tuple(tuple(map(_axis, s if isinstance(s, tuple) else (s,))) for s in listed)
    if not found:
        raise ValueError("sizes is empty, so nothing would be graded")
    return found


def _axis(given: object) -> range:
    if isinstance(given, numbers.Integral):
        given = range(int(given), int(given) + 1)
    if not isinstance(given, range):
        raise TypeError(
            f"a size is an integer, a range or a tuple of those, and sizes has {given!r:.60}"
        )
    axis = given if given.step > 0 else given[::-1]
    if not axis or axis[0] < 0:
        raise ValueError(f"sizes has {given!r}, which is empty or negative")
    return axis


def smallness(size: Size) -> tuple[int, Size]:
    return math.prod(size), size


def chosen(given: Sequence[Pattern], random: np.random.Generator) -> list[tuple[Size, Pattern]]:
    """Smallest first, each with a pattern that allows it."""
    found = {size: pattern for pattern in given for size in _samples(pattern, random)}
    return sorted(found.items(), key=lambda pair: smallness(pair[0]))


def _samples(pattern: Pattern, random: np.random.Generator) -> Iterator[Size]:
    def any_of(lengths: Sequence[int]) -> int:
        return lengths[int(random.integers(len(lengths)))]

    first, last = tuple(axis[0] for axis in pattern), tuple(axis[-1] for axis in pattern)
    yield from (first, last)
    yield from (tuple(map(any_of, pattern)) for _ in range(2))
    free = [place for place, axis in enumerate(pattern) if len(axis) > 1]
    if len(free) == 1:
        yield from (_with(first, free[0], length) for length in _awkward(pattern[free[0]]))
        return
    # Each axis is the long one once, whatever chance gives: squares hide swapped axes.
    shorter = tuple(axis[len(axis) // 3] for axis in pattern)
    yield from (_with(shorter, place, last[place]) for place in free)
    yield from (tuple(any_of(_awkward(axis)) for axis in pattern) for _ in range(_MIXTURES))


def _awkward(axis: range) -> list[int]:
    edges = ((edge - axis.start) // axis.step for edge in _EDGES)
    places = {0, 1, 2, len(axis) - 1, *(edge + step for edge in edges for step in (-1, 0, 1))}
    return [axis[place] for place in sorted(places) if 0 <= place < len(axis)]


def narrow(size: Size, pattern: Pattern, fails: Callable[[Size], bool]) -> None:
    """Shortens each axis of a failing size in turn, for as long as `fails` says that it fails."""
    for place, axis in enumerate(pattern):
        passing, failing = -1, axis.index(size[place])
        while failing - passing > 1:
            trial = passing + 1 if passing + 1 < _NEAREST else (passing + failing) // 2
            if fails(_with(size, place, axis[trial])):
                failing = trial
            else:
                passing = trial
        size = _with(size, place, axis[failing])


def _with(size: Size, place: int, length: int) -> Size:
    return (*size[:place], length, *size[place + 1 :])
