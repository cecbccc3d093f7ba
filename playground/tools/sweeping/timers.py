"""Times work that has been checked: its kernels alone, and a whole call on NumPy arrays."""

from __future__ import annotations

import inspect
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.devices import registry
from playground.devices.protocol import Device
from playground.runtime import timing
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import Kernel
from playground.runtime.timing import Samples, Timer
from playground.tensors.evaluation import compute
from playground.tensors.places import without_fallback_warnings
from playground.tensors.tensor import Tensor, tensor
from playground.tools import leaves
from playground.tools.comparison.call_context import as_default
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.copies import filled_like, map_arrays
from playground.tools.comparison.functions import FunctionCall, FunctionTrial
from playground.tools.comparison.report import RETURNED
from playground.tools.comparison.running import launch_timer

# Even slow work is repeated, since a crossover must lie beyond the spread.
_BUDGET = timing.Budget(rounds=31, limits={7: 0.02, 3: 0.3})


@contextmanager
def quiet() -> Iterator[None]:
    """Hides prints and warnings, which the run that checked the work has already shown."""
    with (
        without_fallback_warnings(),
        warnings.catch_warnings(action="ignore"),
        redirect_stdout(io.StringIO()),
    ):
        yield


@quiet()
def sample(timer: Timer, device: Device | None = None, *, by_host: bool = False) -> Samples:
    timer()  # whatever is left to compile, such as the code for a strided array, is compiled here
    return timing.sample(timer, _BUDGET, device, by_host=by_host)


def kernel_timer(setup: Setup, backend: str) -> Timer | None:
    """None for a function on NumPy arrays, whose transfers cannot be timed apart."""
    call = setup.call
    if isinstance(call, FunctionCall):
        if not call.inputs or tensor_inputs(call) != call.wholes.keys() - {RETURNED}:
            return None
        if not call.subject.is_op:
            return partial(WholeCall(setup, call, backend).seconds, transfers=False)
    trial = call.trial(backend)
    trial.upload(setup.originals)
    return launch_timer(trial, setup.originals, call.written & call.read)


def call_timer(setup: Setup, backend: str) -> Timer:
    subject = setup.candidate.subject
    if isinstance(setup.call, FunctionCall):
        return partial(WholeCall(setup, setup.call, backend).seconds, transfers=True)
    assert isinstance(subject, BaseKernel)
    (values, arrays), written = _host_arrays(setup), setup.call.written
    launch, args, kwargs = subject.on(backend), tuple[object, ...](), values
    if isinstance(subject, Kernel):
        bound = inspect.BoundArguments(subject.definition.signature, values)
        args, kwargs = bound.args, bound.kwargs

    def once() -> float:
        for key in written & setup.call.read:
            arrays[key][...] = setup.originals[key]
        return timing.stopwatch(lambda: launch(*args, **kwargs))

    return once


def _host_arrays(setup: Setup) -> tuple[dict[str, object], dict[str, NDArray[Any]]]:
    """The arguments, and their leaves by key.

    Written arrays are copied. The others stay as they are, since their layout has a cost.
    """
    objects = replace(setup.candidate, values=setup.values).objects()
    made: dict[tuple[str, ...], NDArray[Any]] = {}
    wholes, arrays = {}, dict[str, NDArray[Any]]()
    originals = {name: setup.original(name) for name in setup.storage}
    for name, value in objects.items():
        if not (keys := tuple(setup.storage[n] for n in leaves.within([name], setup.storage))):
            continue
        if keys not in made:
            given = setup.call.arrays[keys[0]] if name in setup.storage else value
            if not isinstance(given, np.ndarray):
                made[keys] = np.array(leaves.with_leaves(name, value, originals))
            elif setup.call.written.isdisjoint(keys):
                made[keys] = given
            else:
                made[keys] = given.copy(order="K")
                for leaf, view in leaves.fields(name, made[keys]).items():
                    view[...] = originals[leaf]
            arrays |= {setup.storage[n]: v for n, v in leaves.fields(name, made[keys]).items()}
        wholes[name] = made[keys]
    return {n: leaves.with_leaves(n, v, wholes) for n, v in setup.values.items()}, arrays


def tensor_inputs(call: FunctionCall) -> set[str]:
    names = leaves.parameters_of(call.inputs)
    return {n for n in names if call.subject.is_op or isinstance(call.values[n], Tensor)}


class WholeCall(FunctionTrial):
    """Times a function by the host's clock, and waits for no back end but its own."""

    def __init__(self, setup: Setup, call: FunctionCall, backend: str) -> None:
        super().__init__(call, backend)
        self._setup = setup

    def seconds(self, transfers: bool) -> float:
        """With `transfers`, the time includes making its tensors and reading its results back."""
        call, setup, sent = self._call, self._setup, tensor_inputs(self._call)
        own = {
            name: filled_like(call.values[name], setup.whole(name))
            for name in call.wholes.keys() - sent - {RETURNED}
        }
        hosted = {name: setup.whole(name) for name in sent}
        firsts = {name: name for name in call.wholes} | dict(call.same)
        bound = call.subject.signature.bind_partial()
        for name, value in call.values.items():
            if name not in firsts and not self._is_implied(name, value):
                bound.arguments[name] = map_arrays(self._copy, value)
        backend = registry.usable(self._backend)
        backend.sync()
        with as_default(self._backend), self._tensor_copies.in_place():
            started = perf_counter()
            own |= {name: tensor(hosted[name], on=self._backend) for name in sent}
            uploading = perf_counter() - started
            if not transfers:
                backend.sync()
            bound.arguments |= {name: own[key] for name, key in firsts.items() if key in own}
            args, kwargs = bound.args, bound.kwargs
            written = [own[name] for name in sent.intersection(leaves.parameters_of(call.written))]

            started = perf_counter()
            result = call.subject.function(*args, **kwargs)
            if isinstance(result, Tensor) and all(result is not each for each in written):
                written.append(result)
            if transfers:
                for each in written:
                    each.numpy()
            else:
                compute([leaf.storage.node for each in written for leaf in each.leaves])
                backend.sync()
            return perf_counter() - started + uploading * transfers
