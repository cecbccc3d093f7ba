"""Writes a cell's results into the user's arrays, and undoes that where it would sway a later run.

Without the undo a histogram would double, and a kernel that has been broken would pass on the
values that its last version left.
"""

from __future__ import annotations

import weakref
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.lowering.signature import parameter_of
from playground.devices import registry
from playground.runtime.arguments import is_writable
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.launchable import BoundCall
from playground.runtime.layout import packed
from playground.tools import leaves
from playground.tools.comparison.candidates import Candidate, Setup, prepare
from playground.tools.comparison.copies import array_view, host_copy
from playground.tools.comparison.experiment import Experiment, ExperimentOutcome
from playground.tools.comparison.matching import are_alike
from playground.tools.comparison.reference import Expectation
from playground.tools.comparison.report import Report, RunReport, Version

_QUICK = 0.02  # seconds for one launch
_MOST_COPIES = 8  # of one array, in the records of all its views


def is_worth_showing(report: Report, unchanged: Version | None) -> bool:
    """Whether to show a report that still awaits runs."""
    if all(run.error for run in report.runs):
        return False  # if the others fail too, the cell shows only the error
    if any(run.printed is not None for run in report.runs):
        return False  # the text goes above the widget, and depends on what the others print
    left = [label for label in report.awaited if label in registry.NAMES]
    if unchanged is None or not left:  # a GPU's time may be all that is awaited
        return True
    # Nothing is left to compile, and a browser that draws meanwhile would disturb the timing.
    runs = (unchanged.runs.get(backend) for backend in left)
    return not all(run and run.times and run.times[-1].median < _QUICK for run in runs)


def with_stopped_checks(outcome: ExperimentOutcome) -> ExperimentOutcome:
    reason = "the check was stopped and did not finish, so a race may have been missed"
    checks = tuple(
        replace(check, state="partial", reason=reason) if check.state == "pending" else check
        for check in outcome.report.checks
    )
    return replace(outcome, report=replace(outcome.report, checks=checks))


def delivered_run(outcome: ExperimentOutcome) -> RunReport:
    """The first good run, if there is one."""
    finished = [run for run in outcome.report.runs if run.error is None]
    return next((run for run in finished if run.verdict != "fail"), finished[0])


def delivered(outcome: ExperimentOutcome) -> dict[str, NDArray[Any]]:
    """What is to be written back, by parameter.

    After a failed run, arrays that the reference reads are left alone, lest they mislead the next.
    """
    (setup,), run = outcome.setups, delivered_run(outcome)
    results = {
        name: setup.original(name) for name in leaves.within(outcome.options.zero, setup.storage)
    }
    written = (name for name in run.outputs if setup.storage[name] in setup.call.written)
    results |= {name: run.outputs[name].values for name in written}
    kept = setup.read_by_reference if run.verdict == "fail" else ()
    return {name: values for name, values in results.items() if name not in kept}


def with_delivery_notes(outcome: ExperimentOutcome) -> ExperimentOutcome:
    (setup,), results = outcome.setups, delivered(outcome)
    written = (name for name in setup.outputs if setup.storage[name] in setup.call.written)
    notes = [
        f"{name} is left as it was, because the run failed and the reference reads it."
        for name in leaves.parameters_of(name for name in written if name not in results)
    ]
    updated = (name for name in results if _is_in_place_update(setup, name))
    notes += [
        f"{name} is updated in place, so running the cell again goes on from this result."
        for name in leaves.parameters_of(updated)
        if name in setup.candidate.values and name not in outcome.options.zero
    ]
    return replace(outcome, report=replace(outcome.report, notes=(*outcome.report.notes, *notes)))


@dataclass(frozen=True)
class _WriteBack:
    owner: weakref.ref[Any]  # of the memory; the record goes with it
    before: NDArray[Any]
    digest: int  # of what the cell left
    kernel: str
    reference: str | None
    variables: int  # the digest of the other arrays that the reference read
    overwritten: NDArray[Any] | None  # what it held before runs that failed wrote into it

    def is_from(self, experiment: Experiment) -> bool:
        """Whether it is the work of this cell, perhaps before an edit or under another name."""
        text = experiment.reference and experiment.reference.text
        return self.kernel == experiment.candidates[0].name or bool(text and text == self.reference)


class WriteBackLog:
    def __init__(self) -> None:
        self._records: dict[object, _WriteBack] = {}
        self._undone: dict[object, tuple[Any, NDArray[Any]]] = {}  # arrays, and what they held

    def remember(
        self, experiment: Experiment, setup: Setup, name: str, result: NDArray[Any], failed: bool
    ) -> None:
        """Call it for each array that is written back."""
        if name not in (identities := _identities(setup.candidate)):
            return
        owner, place = identities[name]
        self._undone.pop(place, None)
        before, earlier = setup.original(name), self._records.get(place)
        # A reference that does not read the array fits only the values that this run started from.
        tied = _old_values_matter(
            setup.call, name, experiment.options.partial
        ) and not _is_in_place_update(setup, name)
        own = earlier and earlier.is_from(experiment) and not tied
        overwritten = before if failed else None
        if earlier and own and earlier.digest == _digest(before):
            before = earlier.before
            if failed and earlier.overwritten is not None:
                overwritten = earlier.overwritten
        text = experiment.reference.text if experiment.reference else None
        with suppress(TypeError):  # some libraries' objects take no weak reference
            alive = weakref.ref(owner, lambda _: self._records.pop(place, None))
            kernel, variables = setup.candidate.name, _variables_digest(experiment, setup)
            record = _WriteBack(
                alive, before, _digest(result), kernel, text, variables, overwritten
            )
            self._records.pop(place, None)  # the latest comes last
            self._records[place] = record
            self._forget_oldest_views(owner)

    def _forget_oldest_views(self, owner: object) -> None:
        """Bounds the memory, since each edit of a slice's bounds adds a record for a new view."""
        if not isinstance(owner, np.ndarray):
            return
        room = _MOST_COPIES * owner.nbytes
        for place, record in reversed([*self._records.items()]):
            if record.owner() is owner and (room := room - record.before.nbytes) < 0:
                self._records.pop(place, None)

    def restore_inputs(self, kernel: BaseKernel, values: Mapping[str, object]) -> list[str]:
        """Undoes what a failed run of this kernel wrote into arrays that it no longer writes.

        The store was a mistake, such as `x[i] = y[i]` for `y[i] = x[i]`. Returns their names.
        """
        mended = []
        inputs = values.keys() - kernel.stored_parameters if self._records else ()
        candidate = Candidate(kernel, {name: values[name] for name in inputs})
        for name, (_, place) in _identities(candidate).items():
            record = self._records.get(place)
            if record and record.overwritten is not None and record.kernel == kernel.__name__:
                array = candidate.leaf_arrays()[name]
                if is_writable(array) and record.digest == _digest(array):
                    array[...] = record.overwritten
                    del self._records[place]
                    mended.append(name)
        return sorted(leaves.parameters_of(mended))

    @contextmanager
    def undone(self, experiment: Experiment) -> Iterator[Experiment]:
        """The experiment on the arrays as they were. Those that get no new result are restored."""
        (candidate,), origins = experiment.candidates, dict(experiment.origins)
        try:
            stale, expected, notes = self._stale(experiment)
            for name, record in stale.items():
                array = candidate.leaf_arrays()[name]
                self._undone[_identities(candidate)[name][1]] = array, host_copy(array)
                array[...] = record.before
            for name in leaves.parameters_of(stale):
                origins[name] += ", as it was before the last run"
            reference = experiment.reference
            if reference and self._undone:
                restored = [array for array, _ in self._undone.values()]
                reference = reference.with_new_copies(restored)
            experiment = replace(experiment, notes=(*experiment.notes, *notes))
            yield replace(experiment, origins=origins, reference=reference, expected=expected)
        finally:
            while self._undone:
                _, (array, held) = self._undone.popitem()
                array[...] = held

    def _stale(
        self, experiment: Experiment
    ) -> tuple[dict[str, _WriteBack], Expectation | None, list[str]]:
        """The writes to undo; the reference's value, if it is known and still holds; and notes."""
        (candidate,), options = experiment.candidates, experiment.options
        reference = experiment.reference
        places = {
            name: place
            for name, (_, place) in _identities(candidate).items()
            if parameter_of(name) not in options.zero
        }
        records = {n: self._records[place] for n, place in places.items() if place in self._records}
        if not records:
            return {}, None, []
        try:
            if not candidate.created:  # most cells stop here, before the reference is evaluated
                call = candidate.subject.prepare(candidate.values)
                records = {
                    n: r for n, r in records.items() if _old_values_matter(call, n, options.partial)
                }
            arrays = candidate.leaf_arrays()
            records = {n: r for n, r in records.items() if r.digest == _digest(arrays[n])}
            if not records:
                return {}, None, []
            expected = reference.evaluate(candidate.values) if reference else None
            setup = prepare(candidate, reference, expected)
        except KernelError:  # the run itself will raise it
            return {}, None, []

        def is_stale(name: str, record: _WriteBack) -> bool:
            if not _old_values_matter(setup.call, name, options.partial) or not is_writable(
                arrays[name]
            ):
                return False
            if not record.is_from(experiment):
                return setup.starts_as_expected(name)
            if setup.call.is_accumulator(name):
                return True
            # An array such as `expected` may have been computed anew, from the last result.
            renewed = record.variables != _variables_digest(experiment, setup)
            return not (_is_in_place_update(setup, name) or renewed) or setup.starts_as_expected(
                name
            )

        stale = {name: record for name, record in records.items() if is_stale(name, record)}
        others = {name: record for name, record in stale.items() if not record.is_from(experiment)}
        if others and not _are_reproduced(experiment, setup, others):
            stale = {name: record for name, record in stale.items() if name not in others}
        holds = setup.read_by_reference.isdisjoint([*stale, *leaves.within(options.zero, arrays)])
        notes = [
            f"{name} starts with the result that {record.kernel} left in it."
            for name, record in records.items()
            if name not in stale and name in setup.expected.keys() - setup.read_by_reference
            if _old_values_matter(setup.call, name, partial=False)
            and setup.call.is_accumulator(name)
        ]
        return stale, expected if holds else None, notes


def _are_reproduced(
    experiment: Experiment, setup: Setup, records: Mapping[str, _WriteBack]
) -> bool:
    """Whether a right kernel gives these results of another cell again, so that none is lost."""
    (candidate,), reference = experiment.candidates, experiment.reference
    if any(
        _is_in_place_update(setup, name) for name in setup.outputs if name not in setup.expected
    ):
        return False
    if reference is None or setup.read_by_reference.isdisjoint(records):
        return True
    arrays = candidate.leaf_arrays()
    try:
        for name, record in records.items():
            arrays[name][...] = record.before
        reference = replace(reference, timed=False).with_new_copies([arrays[n] for n in records])
        with np.errstate(all="ignore"):
            earlier = prepare(candidate, reference, reference.evaluate(candidate.values))
        return all(are_alike(earlier.expected[name], now) for name, now in setup.expected.items())
    except Exception:  # the user's reference may refuse the earlier values in any way
        return False
    finally:
        for name in records:
            arrays[name][...] = setup.original(name)


def _is_in_place_update(setup: Setup, name: str) -> bool:
    """Whether it is an update in place, such as `x[i] += 1`, which starts from its last result.

    Even that starts afresh if the reference would not change the result, as after a sort.
    """
    call = setup.call
    updated = _old_values_matter(call, name, partial=False) and not call.is_accumulator(name)
    return updated and (name not in setup.expected or name in setup.read_by_reference)


def _old_values_matter(call: BoundCall, name: str, partial: bool) -> bool:
    """Whether what the array holds before a run can show in it afterwards."""
    key = call.aliases.get(name, name)
    return key in call.written and (partial or key in call.read)


def _identities(candidate: Candidate) -> dict[str, tuple[object, object]]:
    """The `_identity` of each leaf: that of its array, with the fields that lead to it."""
    found: dict[str, tuple[object, object]] = {}
    for name, value in candidate.objects().items():
        owner, place = _identity(value)
        for leaf in leaves.fields(name, view) if (view := array_view(value)) is not None else ():
            found[leaf] = owner, (place, leaf.removeprefix(name))
    return found


def _identity(value: Any) -> tuple[object, object]:
    """The object that keeps these elements alive, and a key that their other views share."""
    if not isinstance(value, np.ndarray):
        return value, id(value)
    owner = value
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    return owner, (value.ctypes.data, value.shape, value.strides, value.dtype)


def _variables_digest(experiment: Experiment, setup: Setup) -> int:
    constants = experiment.reference.constants if experiment.reference else {}
    views = (array_view(constants[name]) for name in sorted(constants.keys() - setup.values.keys()))
    found = (leaves.fields("", view).values() for view in views if view is not None)
    return hash(tuple(_digest(leaf) for each in found for leaf in each))


def _digest(array: Any) -> int:
    native = packed(np.asarray(array))
    return zlib.crc32(native.reshape(-1).view(np.uint8).data)
