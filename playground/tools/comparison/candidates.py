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
from playground.compiler.ir.types import dtype_kind
from playground.compiler.lowering.signature import parameter_of
from playground.runtime.arguments import same_elements
from playground.runtime.foreign import is_foreign
from playground.runtime.launchable import BoundCall, Launchable
from playground.tensors.tensor import Tensor
from playground.tools import leaves
from playground.tools.comparison import copies
from playground.tools.comparison.functions import Function, FunctionCall
from playground.tools.comparison.matching import match, typical_magnitude
from playground.tools.comparison.reference import Expectation, Expected, Reference, is_number
from playground.tools.comparison.report import RETURNED, ArrayHolder, Tolerance


@dataclass(frozen=True)
class Candidate(ArrayHolder):
    """A kernel or a function with its arguments. The `created` ones are made like the reference."""

    subject: Launchable
    values: Mapping[str, object]
    label: str | None = None
    created: frozenset[str] = frozenset()
    zero: Sequence[str] = ()  # the arrays to clear before each run
    unordered: Sequence[str] = ()  # the outputs whose rows may come in any order
    benign: Sequence[str] = ()  # the arrays whose races are meant

    @property
    def name(self) -> str:
        return self.label or self.subject.__name__

    def objects(self) -> dict[str, object]:
        """The caller's own arrays and lists, with those in tuples and structs."""
        found = (leaves.arrays_in(*each) for each in self.values.items())
        return {name: value for each in found for name, value in each.items()}

    def arrays(self) -> dict[str, NDArray[Any] | Tensor]:
        """Those that it takes as arrays, with foreign ones seen as NumPy's."""
        views = {name: copies.array_view(value) for name, value in self.objects().items()}
        views |= self.subject.converted_arrays(self.values)
        return {name: view for name, view in views.items() if view is not None}

    def leaf_arrays(self) -> dict[str, Any]:
        found = (leaves.fields(*each) for each in self.arrays().items())
        return {name: leaf for each in found for name, leaf in each.items()}


@dataclass(frozen=True, eq=False)
class Setup(ArrayHolder):
    """A candidate that is ready to run, with what it starts from and what is expected of it.

    An array passed twice has one key in `originals`, and two names in `storage`. All but
    `values` and `wholes` are by leaf.
    """

    candidate: Candidate
    call: BoundCall
    values: Mapping[str, object]  # the caller's own objects, and the created arrays
    originals: Mapping[str, NDArray[Any]]  # what every run starts from
    storage: Mapping[str, str]  # the key of each array among the arguments
    outputs: tuple[str, ...]
    expected: Mapping[str, NDArray[Any]]
    # The same from float64 inputs, where that can be had; and whether it stayed in float64.
    widened: Callable[[], tuple[Mapping[str, NDArray[Any]], bool]]
    by_name: bool  # the reference names its outputs
    read_by_reference: frozenset[str]
    wholes: Mapping[str, object]  # a copy of each output that has several leaves
    lengths: Mapping[str, int]  # of each unordered output that is to be filled only so far

    def whole(self, name: str) -> Any:
        """A parameter as every run starts with it."""
        own = {leaf: self.original(leaf) for leaf in leaves.within([name], self.storage)}
        return leaves.with_leaves(name, self.values.get(name), own)

    def may_keep(self, name: str) -> bool:
        """Whether it is part of an argument that is updated in place, so it may stay as it is."""
        own = leaves.within([parameter_of(name)], self.storage)
        is_read = (self.storage[n] in self.call.read or n in self.read_by_reference for n in own)
        return name not in self.values and any(is_read)

    def unordered(self) -> list[list[str]]:
        """For each output whose order is free, the leaves that move together."""
        return [
            leaves.within([name], self.outputs) for name in _unordered(self.candidate, self.call)
        ]

    def original(self, name: str) -> NDArray[Any]:
        return self.originals[self.storage[name]]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self.originals.values())

    @property
    def float_inputs(self) -> dict[str, NDArray[Any]]:
        arrays = ((key, self.originals[key]) for key in sorted(self.call.inputs))
        return {key: array for key, array in arrays if dtype_kind(array.dtype) == "f"}

    def starts_as_expected(self, name: str) -> bool:
        """Whether all of its parameter already has the reference's values before the run."""
        if name not in self.expected or (parameter := parameter_of(name)) not in self.values:
            return False
        return all(map(self._starts_as_expected, leaves.within([parameter], self.expected)))

    def _starts_as_expected(self, name: str) -> bool:
        before, expected = self.original(name), self.expected[name]
        if any(name in names for names in self.unordered()):
            before, expected = np.sort(before, axis=None), np.sort(expected, axis=None)
        # Rounding may have left an earlier result further out than the default tolerance.
        loose = 1e-3 if dtype_kind(before.dtype) == "f" else 0.0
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
        assert isinstance(self.call, FunctionCall)
        given, aliases = self.candidate.values, self.call.same
        values = {
            name: self.whole(name)
            if type(value) is np.ndarray
            else copies.map_arrays(_private, value)
            for name, value in given.items()
            if name not in aliases
        }
        return {name: values[aliases.get(name, name)] for name in given}

    def _frozen_for_kernel(self) -> dict[str, object]:
        """A foreign array keeps its class for the reference, and its aliases keep its memory."""
        given, arrays = self.candidate.objects(), dict[str, Any]()
        keys = {n: tuple(map(self.storage.get, leaves.within([n], self.storage))) for n in given}
        # An array with fields is copied whole, since its leaves lie apart in `originals`.
        wholes = {
            keys[name]: copies.map_arrays(copies.python_copy, value)
            for name, value in given.items()
            if is_foreign(value) or name not in self.storage
        }
        for name in filter(keys.get, given):
            if (whole := wholes.get(keys[name])) is None:
                arrays[name] = self.original(name)
            else:
                is_own = is_foreign(given[name]) or not is_foreign(whole)
                arrays[name] = whole if is_own else copies.array_view(whole)
        return {
            name: leaves.with_leaves(name, value, arrays)
            if leaves.within([name], arrays)
            else copies.map_arrays(lambda array: array, value)
            for name, value in self.candidate.values.items()
        }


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
    objects, cleared = candidate.objects(), {}
    arrays = candidate.arrays()  # refuses a bad argument before the reference fails on it
    for name in candidate.zero:
        if name in arrays:
            zeros = np.zeros(arrays[name].shape, arrays[name].dtype)
            for alias, array in arrays.items():
                if same_elements(array, arrays[name]):
                    model = objects[alias]
                    cleared[alias] = (
                        copies.filled_like(model, zeros) if is_foreign(model) else zeros
                    )
        elif name not in candidate.created:
            raise LaunchError(
                f"cannot clear {name}: {candidate.subject.__name__} has no such array parameter",
                hint=suggestion(name, arrays) or f"The arrays are {', '.join(arrays) or 'none'}.",
            )
    return {name: leaves.with_leaves(name, v, cleared) for name, v in candidate.values.items()}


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
        order = stored = leaves.parameters_of([*call.arrays, *call.aliases])
        models = {**values, **call.wholes}
        places_in_text: list[str | None] = []
    else:
        order = list(subject.parameter_names)
        stores = subject.stored_parameters
        holders = leaves.parameters_of(candidate.objects())
        # Assigning to a field of a struct of numbers, as in `point.x = 0`, makes no output.
        plain = {name for name, v in values.items() if v is not None and name not in holders}
        stored = [name for name in order if name in stores - plain]
        # An optional output that is None need not have a place in the reference.
        places_in_text = [None if values.get(name, name) is None else name for name in stored]
        stored = [name for name in places_in_text if name is not None]
        if candidate.created and reference is not None and expected is not None:
            present = _without_absent(expected, places_in_text)
            values, call = _with_created(candidate, reference, present, stored)
        else:
            call = subject.prepare(values)
        models = values

    bound = [*call.arrays, *call.aliases]
    order = [name for name in order if name not in subject.comptime_parameters]
    storage = {n: call.aliases.get(n, n) for name in order for n in leaves.within([name], bound)}
    storage = {name: key for name, key in storage.items() if key in call.arrays}
    originals = {key: copies.host_copy(array) for key, array in call.arrays.items()}
    for name in leaves.within(zero, storage):
        originals[storage[name]][...] = 0

    arrays = {name: originals[key] for name, key in storage.items()}
    stored = leaves.parameters_of(leaves.within(stored, storage))
    written = [name for name in leaves.within(stored, storage) if storage[name] in call.written]
    written += sorted(call.written - {storage[name] for name in written})
    written = [*filter(written.__contains__, storage), *(n for n in written if n not in storage)]
    outputs, lengths = leaves.parameters_of(written), dict[str, int]()
    free = leaves.within(_unordered(candidate, call), storage)

    def padded(name: str, part: NDArray[Any]) -> NDArray[Any]:
        """An unordered output may have room to spare, which must stay as it is."""
        if name not in free or not 0 < part.ndim == (array := arrays[name]).ndim:
            return part
        if len(part) >= len(array) or part.shape[1:] != array.shape[1:]:
            return part
        lengths.setdefault(name, len(part))
        return np.concatenate([part, array[len(part) :]])

    def by_output(given: Expected | None) -> dict[str, NDArray[Any]]:
        faulted = subject.is_host_code and not call.written
        if reference is None or given is None or faulted:
            return {}
        if isinstance(given, dict) and len(given) == 1 and outputs == [RETURNED]:
            (given,) = given.values()  # under the name of another candidate's output
        given = _without_absent(given, places_in_text)
        # A store in a branch that is dead for these values still has its place in a tuple.
        count = len(given) if isinstance(given, tuple) else 1
        by_text = count != len(outputs) and count == len(stored)
        targets = stored if by_text else outputs
        # An output that the kernel forgets has one too, and is then reported as never written.
        read = leaves.parameters_of(name for name, key in storage.items() if key in call.read)
        unread = [
            name for name in leaves.parameters_of(storage) if name in targets or name not in read
        ]
        numbers = isinstance(given, tuple) and all(map(is_number, given))
        if count > len(targets) > 0 and count == len(unread) and not numbers:
            targets = unread
        return {
            leaf: reference.fit(leaf, padded(leaf, part), arrays, values)
            for name, whole in reference.assign(given, targets, storage).items()
            for leaf, part in reference.split(name, whole, storage, written).items()
        }

    def widened() -> tuple[dict[str, NDArray[Any]], bool]:
        wide, exact = expectation.widened() if expectation else (None, False)
        with suppress(LaunchError):  # its shape depends on the width of its inputs
            return by_output(wide), exact
        return {}, False

    wanted = by_output(expected)
    halves = {leaves.other_part(name, arrays) for name in written if name in arrays}
    names = tuple(name for name in storage if name in written or name in wanted or name in halves)
    objects = {n: v for n, v in candidate.objects().items() if leaves.within([n], storage)}
    read = reference.reads({**candidate.values, **objects}, objects) if reference else ()
    seen, by_name = frozenset(leaves.within(read, storage)), isinstance(expected, dict)
    wholes = {
        name: leaves.with_leaves(name, models[name], arrays)
        for name in leaves.parameters_of(names)
        if name not in storage
    }
    facts = names, wanted, widened, by_name, seen, wholes, lengths
    return Setup(candidate, call, values, originals, storage, *facts)


def _unordered(candidate: Candidate, call: BoundCall) -> Sequence[str]:
    """What a function returns stands in for the output of another candidate."""
    returns = leaves.parameters_of(call.written) == [RETURNED]
    return [RETURNED] if returns and candidate.unordered else candidate.unordered


def _without_absent(expected: Expected, places: Sequence[str | None]) -> Expected:
    if isinstance(expected, tuple) and len(expected) == len(places):
        return tuple(part for name, part in zip(places, expected, strict=True) if name)
    return expected


def _with_created(
    candidate: Candidate, reference: Reference, expected: Expected, stored: list[str]
) -> tuple[dict[str, object], BoundCall]:
    kernel, assigned = candidate.subject, reference.assign(expected, stored)
    # Only arrays are created, and a dict gives no class for a struct.
    models = {
        name: reference.split(name, whole, (), ())[name]
        for name, whole in assigned.items()
        if name in candidate.created and not isinstance(whole, dict)
    }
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
    if setup.by_name or RETURNED in leaves.parameters_of(setup.call.written):
        return setup
    moves: dict[str, str] = {}
    for name in setup.expected or setup.outputs:
        key = setup.storage[name]
        if key not in setup.call.read:
            continue
        for target in (*_written_by_others(setup, name, others), *_unused(setup)):
            alike = setup.original(target).shape == setup.originals[key].shape
            alike &= name.removeprefix(parameter_of(name)) == target.removeprefix(
                parameter_of(target)
            )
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
    added = [name for name in leaves.parameters_of(moves.values()) if name not in setup.storage]
    wholes = {**setup.wholes, **{name: setup.whole(name) for name in added}}
    setup = replace(setup, call=call, outputs=outputs, wholes=wholes)
    return replace(setup, expected=expected, widened=widened)


def _written_by_others(setup: Setup, name: str, others: Sequence[Setup]) -> Iterator[str]:
    """The outputs of the candidates for which this array is only an input."""
    order = list(setup.storage)
    for other in others:
        written = {id(other.values.get(parameter_of(output))) for output in other.outputs}
        if id(setup.values.get(parameter_of(name))) in written:
            continue
        for target in order:
            if (value := setup.values.get(parameter_of(target))) is None or id(
                value
            ) not in written:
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
    unused = leaves.within(setup.candidate.subject.unused_parameters, idle)
    return [name for name in unused if name not in setup.read_by_reference]
