"""Makes a candidate ready to run: creates outputs, takes copies, and assigns expected values."""

from __future__ import annotations

import copy
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import CompileError, LaunchError, suggestion
from playground.runtime.arguments import same_elements
from playground.runtime.foreign import is_foreign
from playground.runtime.launchable import BoundCall, Launchable
from playground.tensors.tensor import Tensor
from playground.tools.comparison import copies
from playground.tools.comparison.functions import Function
from playground.tools.comparison.matching import match, typical_magnitude
from playground.tools.comparison.reference import Expectation, Expected, Reference
from playground.tools.comparison.report import RETURNED, ArrayHolder, Tolerance


@dataclass(frozen=True)
class Candidate(ArrayHolder):
    """A kernel or a function with its arguments. The `created` ones are made like the reference."""

    subject: Launchable
    values: Mapping[str, object]
    label: str | None = None
    created: frozenset[str] = frozenset()
    zero: Sequence[str] = ()  # the arrays to clear before each run

    @property
    def name(self) -> str:
        return self.label or self.subject.__name__

    def arrays(self) -> dict[str, NDArray[Any] | Tensor]:
        """The arguments that it takes as arrays, with foreign ones seen as NumPy's."""
        views = {name: copies.array_view(value) for name, value in self.values.items()}
        views |= self.subject.converted_arrays(self.values)
        return {name: view for name, view in views.items() if view is not None}


@dataclass(frozen=True, eq=False)
class Setup(ArrayHolder):
    """A candidate that is ready to run, with what it starts from and what is expected of it.

    An array passed twice has one key in `originals`, and two names in `storage`.
    """

    candidate: Candidate
    call: BoundCall
    values: Mapping[str, object]  # the caller's own objects, and the created arrays
    originals: Mapping[str, NDArray[Any]]  # what every run starts from
    storage: Mapping[str, str]  # the key of each array parameter
    outputs: tuple[str, ...]
    expected: Mapping[str, NDArray[Any]]
    # The same from float64 inputs, where that can be had; and whether it stayed in float64.
    widened: Callable[[], tuple[Mapping[str, NDArray[Any]], bool]]
    by_name: bool  # the reference names its outputs
    read_by_reference: frozenset[str]

    def original(self, name: str) -> NDArray[Any]:
        return self.originals[self.storage[name]]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.originals.values())

    @property
    def float_inputs(self) -> dict[str, NDArray[Any]]:
        arrays = ((key, self.originals[key]) for key in sorted(self.call.inputs))
        return {key: array for key, array in arrays if array.dtype.kind == "f"}

    def starts_as_expected(self, name: str) -> bool:
        """Whether the array already has the reference's values before the run."""
        if (expected := self.expected.get(name)) is None or name not in self.values:
            return False
        before = self.original(name)
        # Rounding may have left an earlier result further out than the default tolerance.
        loose = 1e-3 if before.dtype.kind == "f" else 0.0
        tolerance = Tolerance(loose, loose * typical_magnitude(expected, 0.75))
        starts = before.reshape(-1)[:256], expected.flat[:256]  # enough to rule out most arrays
        parts = starts, (before, expected)
        return all(match(*pair, tolerance).mismatched is None for pair in parts)

    def frozen(self) -> Candidate:
        """The candidate on private copies, which changes to the caller's objects cannot affect."""
        is_function = self.candidate.subject.is_host_code
        values = self._frozen_for_function() if is_function else self._frozen_for_kernel()
        return replace(self.candidate, values=values)

    def _frozen_for_function(self) -> dict[str, object]:
        """A function can tell a tensor or a subclass from an array, and can take lists of them."""
        given, aliases = self.candidate.values, self.call.aliases
        values = {
            name: self.originals[name]
            if type(value) is np.ndarray
            else copies.map_arrays(_private, value)
            for name, value in given.items()
            if name not in aliases
        }
        return {name: values[aliases.get(name, name)] for name in given}

    def _frozen_for_kernel(self) -> dict[str, object]:
        """A foreign array keeps its class for the reference, and its aliases keep its memory."""
        given = self.candidate.values
        foreign = {
            key: copies.map_arrays(copies.python_copy, given[name])
            for name, key in self.storage.items()
            if is_foreign(given.get(name))
        }
        values: dict[str, object] = {}
        for name, value in given.items():
            if (key := self.storage.get(name)) is None:
                values[name] = copies.map_arrays(lambda array: array, value)
            elif key in foreign:
                values[name] = (
                    foreign[key] if is_foreign(value) else copies.array_view(foreign[key])
                )
            else:
                values[name] = self.originals[key]
        return values


def _private(array: object) -> object:
    return copy.deepcopy(array) if copies.is_array(array) else copies.python_copy(array)


def all_values(candidates: Sequence[Candidate]) -> dict[str, object]:
    """What a reference may ask for. The first candidate to have a name decides its value."""
    values: dict[str, object] = {}
    for candidate in candidates:
        values |= {name: v for name, v in _cleared(candidate).items() if name not in values}
    return values


def with_zero(candidates: Sequence[Candidate], zero: Sequence[str]) -> list[Candidate]:
    """A function that returns its result is not asked to clear the outputs of the others."""
    values = ChainMap(*(dict(each.values) for each in candidates))

    def applies(name: str, to: Candidate) -> bool:
        is_others = to.subject.is_host_code and name in values and name not in to.values
        return not is_others or any(values[name] is own for own in to.values.values())

    return [replace(each, zero=[n for n in zero if applies(n, each)]) for each in candidates]


def _cleared(candidate: Candidate) -> dict[str, object]:
    """The candidate's values, with new zeros for the arrays to clear and for their aliases."""
    values = dict(candidate.values)
    arrays = candidate.arrays()  # refuses a bad argument before the reference fails on it
    for name in candidate.zero:
        if name in arrays:
            zeros = np.zeros(arrays[name].shape, arrays[name].dtype)
            for alias, array in arrays.items():
                if same_elements(array, arrays[name]):
                    model = values[alias]
                    values[alias] = copies.filled_like(model, zeros) if is_foreign(model) else zeros
        elif name not in candidate.created:
            raise LaunchError(
                f"cannot clear {name}: {candidate.subject.__name__} has no such array parameter",
                hint=suggestion(name, arrays) or f"The arrays are {', '.join(arrays) or 'none'}.",
            )
    return values


def prepare(
    candidate: Candidate,
    reference: Reference | None = None,
    expectation: Expectation | None = None,
    backends: Sequence[str] = (),
) -> Setup:
    subject, values, zero = candidate.subject, dict(candidate.values), candidate.zero
    expected = expectation.arrays if expectation else None
    call: BoundCall
    if isinstance(subject, Function):
        named = expected.keys() if isinstance(expected, dict) else ()
        call = subject.prepare(values, named, zero, backends)
        order = stored = [*call.arrays, *call.aliases]
        places_in_text: list[str | None] = []
    else:
        order = list(subject.parameter_names)
        stores = subject.stored_parameters
        stored = [name for name in order if name in stores]
        # An optional output that is None need not have a place in the reference.
        places_in_text = [None if values.get(name, name) is None else name for name in stored]
        stored = [name for name in places_in_text if name is not None]
        if candidate.created and reference is not None and expected is not None:
            present = _without_absent(expected, places_in_text)
            values, call = _with_created(candidate, reference, present, stored)
        else:
            call = subject.prepare(values)

    storage = {name: call.aliases.get(name, name) for name in order}
    storage = {name: key for name, key in storage.items() if key in call.arrays}
    originals = {key: copies.host_copy(array) for key, array in call.arrays.items()}
    for name in storage.keys() & zero:
        originals[storage[name]][...] = 0

    stored = [name for name in stored if name in storage]
    outputs = [name for name in stored if storage[name] in call.written]
    outputs += sorted(call.written - {storage[name] for name in outputs})

    def by_output(given: Expected | None) -> dict[str, NDArray[Any]]:
        faulted = subject.is_host_code and not call.written
        if reference is None or given is None or faulted:
            return {}
        if isinstance(given, dict) and len(given) == 1 and call.written == {RETURNED}:
            (given,) = given.values()  # under the name of another candidate's output
        given = _without_absent(given, places_in_text)
        # A store in a branch that is dead for these values still has its place in a tuple.
        count = len(given) if isinstance(given, tuple) else 1
        by_text = count != len(outputs) and count == len(stored)
        arrays = {name: originals[key] for name, key in storage.items()}
        targets = stored if by_text else outputs
        # An output that the kernel forgets has one too, and is then reported as never written.
        unread = [name for name, key in storage.items() if name in targets or key not in call.read]
        numbers = isinstance(given, tuple) and all(p is not None and not p.ndim for p in given)
        if count > len(targets) > 0 and count == len(unread) and not numbers:
            targets = unread
        assigned = reference.assign(given, targets)
        return {name: reference.fit(name, part, arrays, values) for name, part in assigned.items()}

    def widened() -> tuple[dict[str, NDArray[Any]], bool]:
        wide, exact = expectation.widened() if expectation else (None, False)
        with suppress(LaunchError):  # its shape depends on the width of its inputs
            return by_output(wide), exact
        return {}, False

    wanted = by_output(expected)
    names = tuple(name for name in storage if name in outputs or name in wanted)
    given = storage.keys() & candidate.values.keys()
    seen = reference.reads(candidate.values, given) if reference else frozenset()
    by_name = isinstance(expected, dict)
    return Setup(candidate, call, values, originals, storage, names, wanted, widened, by_name, seen)


def _without_absent(expected: Expected, places: Sequence[str | None]) -> Expected:
    if isinstance(expected, tuple) and len(expected) == len(places):
        return tuple(part for name, part in zip(places, expected, strict=True) if name)
    return expected


def _with_created(
    candidate: Candidate, reference: Reference, expected: Expected, stored: list[str]
) -> tuple[dict[str, object], BoundCall]:
    kernel, models = candidate.subject, reference.assign(expected, stored)
    if uncovered := sorted(candidate.created - models.keys()):
        raise MissingOutputs(uncovered)
    zeros = {name: kernel.new_output(name, models[name]) for name in candidate.created}
    values = {**candidate.values, **zeros}
    try:
        return values, kernel.prepare(values)
    except CompileError as error:
        if all(array.ndim for array in zeros.values()):
            raise
        # A reference such as x.sum() does not say whether the kernel writes out[()] or out[0].
        values.update({name: np.atleast_1d(array) for name, array in zeros.items()})
        try:
            return values, kernel.prepare(values)
        except CompileError as second:
            raise (second if (second.line or 0) > (error.line or 0) else error) from None


class MissingOutputs(LaunchError):
    """The reference says nothing of an output that was to be created like it."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(f"the reference gives no value for {', '.join(names)}")
        self.names = names


def retargeted(setup: Setup, others: Sequence[Setup] = ()) -> Setup:
    """Finds the output that a reference is meant for, when the kernel writes to its input.

    A reference without names goes with whatever is written, so `x[i] = 2 * x[i]` would pass for
    `y[i] = 2 * x[i]`. An array of that shape which is plainly an output is compared instead.
    """
    if setup.by_name or RETURNED in setup.call.written:
        return setup
    moves: dict[str, str] = {}
    for name in setup.expected or setup.outputs:
        key = setup.storage[name]
        if key not in setup.call.read:
            continue
        for target in (*_written_by_others(setup, name, others), *_unused(setup)):
            alike = setup.original(target).shape == setup.originals[key].shape
            if alike and target not in (*setup.outputs, *moves.values()):
                moves.setdefault(name, target)
    if not moves:
        return setup

    def moved(arrays: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        return {moves.get(name, name): array for name, array in arrays.items()}

    def widened() -> tuple[Mapping[str, NDArray[Any]], bool]:
        arrays, exact = setup.widened()
        return moved(arrays), exact

    call = copy.copy(setup.call)
    if setup.candidate.subject.is_host_code:  # its trial reads back only what counts as written
        call.written |= {setup.storage[name] for name in moves.values()}
    outputs, expected = (*setup.outputs, *moves.values()), moved(setup.expected)
    return replace(setup, call=call, outputs=outputs, expected=expected, widened=widened)


def _written_by_others(setup: Setup, name: str, others: Sequence[Setup]) -> Iterator[str]:
    """The outputs of the candidates for which this array is only an input."""
    order = list(setup.storage)
    for other in others:
        written = {id(other.values.get(output)) for output in other.outputs}
        if id(setup.values.get(name)) in written:
            continue
        for target in order:
            if target not in setup.values or id(setup.values[target]) not in written:
                continue
            if setup.candidate.subject.is_host_code:  # its reads are unknown, but outputs come last
                if order.index(target) > order.index(name):
                    yield target
            elif setup.storage[target] not in setup.call.read:
                yield target


def _unused(setup: Setup) -> list[str]:
    """The arrays that neither the kernel's text nor the reference uses."""
    touched = setup.call.read | setup.call.written
    idle = [name for name, key in setup.storage.items() if key not in touched]
    if not (setup.expected and idle):
        return []
    unused = setup.candidate.subject.unused_parameters - setup.read_by_reference
    return [name for name in idle if name in unused]
