"""Times work that has been checked: its kernels alone, and a whole call on NumPy arrays."""

from __future__ import annotations

import inspect
import io
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.devices.protocol import Device
from playground.runtime import timing
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import Kernel
from playground.runtime.timing import Samples, Timer
from playground.tensors.tensor import sync
from playground.tools.comparison.call_context import tensors_in, without_fallback_warnings
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.copies import map_arrays, python_copy
from playground.tools.comparison.functions import FunctionCall
from playground.tools.comparison.measurement import launch_timer
from playground.tools.comparison.reference import Reference
from playground.tools.sweeping.functions import WholeCall, tensor_inputs

# Even slow work is repeated, since a crossover must lie beyond the spread.
_BUDGET = timing.Budget(rounds=31, limits={7: 0.02, 3: 0.3})


@contextmanager
def quiet() -> Iterator[None]:
    """The run that checks the work has already printed and warned of all that it has to."""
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
    """None for a function on NumPy arrays, whose transfers are its own affair."""
    call = setup.call
    if isinstance(call, FunctionCall):
        if not call.inputs or tensor_inputs(call) != call.inputs:
            return None
        if not call.subject.is_op:
            return partial(WholeCall(setup, call, backend).seconds, transfers=False)
    runner = call.trial(backend)
    runner.upload(setup.originals)
    return launch_timer(runner, setup.originals, call.written & call.read)


def call_timer(setup: Setup, backend: str) -> Timer:
    subject = setup.candidate.subject
    if isinstance(setup.call, FunctionCall):
        return partial(WholeCall(setup, setup.call, backend).seconds, transfers=True)
    assert isinstance(subject, BaseKernel)
    arrays, written = _host_arrays(setup), setup.call.written
    values = {**setup.values, **{name: arrays[key] for name, key in setup.storage.items()}}
    launch, args, kwargs = subject.on(backend), tuple[object, ...](), values
    if isinstance(subject, Kernel):
        bound = inspect.BoundArguments(subject.definition.signature, values)
        args, kwargs = bound.args, bound.kwargs

    def once() -> float:
        for key in written & setup.call.read:
            arrays[key][...] = setup.originals[key]
        started = perf_counter()
        launch(*args, **kwargs)
        return perf_counter() - started

    return once


def _host_arrays(setup: Setup) -> dict[str, NDArray[Any]]:
    """Written arrays are copies. The others stay as they are, since their layout has a cost."""
    arrays = {}
    for key in set(setup.storage.values()):
        given = setup.call.arrays[key]
        if not isinstance(given, np.ndarray):
            arrays[key] = setup.originals[key].copy()
        elif key in setup.call.written:
            arrays[key] = np.empty_like(given)
            arrays[key][...] = setup.originals[key]
        else:
            arrays[key] = given
    return arrays


def reference_timer(reference: Reference, values: Mapping[str, object]) -> Timer:
    def once() -> float:
        copies = {name: map_arrays(python_copy, values[name]) for name in reference.names}
        started = perf_counter()
        if lazy := tensors_in(reference.function(copies)):
            sync(*lazy)
        return perf_counter() - started

    return once
