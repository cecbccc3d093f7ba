"""A function or op in a sweep: what a whole call of it costs, and where it gives work."""

from __future__ import annotations

from collections.abc import Callable
from time import perf_counter

from playground.devices import registry
from playground.tensors.evaluation import compute
from playground.tensors.tensor import Tensor, tensor
from playground.tools.comparison.call_context import as_default
from playground.tools.comparison.candidates import Setup
from playground.tools.comparison.copies import holding, map_arrays
from playground.tools.comparison.functions import FunctionCall, FunctionTrial


def tensor_inputs(call: FunctionCall) -> set[str]:
    return {n for n in call.inputs if call.subject.is_op or isinstance(call.values[n], Tensor)}


class WholeCall(FunctionTrial):
    """Times a function by the host's clock, and waits for no back end but its own."""

    def __init__(self, setup: Setup, call: FunctionCall, backend: str) -> None:
        super().__init__(call, backend)
        self._setup = setup

    def seconds(self, transfers: bool) -> float:
        """With `transfers`, the time includes making its tensors and reading its results back."""
        call, setup, sent = self._call, self._setup, tensor_inputs(self._call)
        own = {
            name: holding(call.values[name], setup.originals[name]) for name in call.inputs - sent
        }
        bound = call.subject.signature.bind_partial()
        for name, value in call.values.items():
            if name not in setup.storage and not self._is_implied(name, value):
                bound.arguments[name] = map_arrays(self._copy, value)
        backend = registry.usable(self._backend)
        backend.sync()
        with as_default(self._backend), self._guests.in_place():
            started = perf_counter()
            own |= {name: tensor(setup.originals[name], on=self._backend) for name in sent}
            uploading = perf_counter() - started
            if not transfers:
                backend.sync()
            bound.arguments |= {name: own[key] for name, key in setup.storage.items() if key in own}
            args, kwargs, written = bound.args, bound.kwargs, [own[n] for n in call.written & sent]

            started = perf_counter()
            result = call.subject.function(*args, **kwargs)
            if isinstance(result, Tensor) and all(result is not each for each in written):
                written.append(result)
            if transfers:
                for each in written:
                    each.numpy()
            else:
                compute([each.storage.node for each in written])
                backend.sync()
            return perf_counter() - started + uploading * transfers


def launches_on(backend: str, work: Callable[[], object]) -> bool:
    device = registry.usable(backend)
    before = device.launches
    work()
    return device.launches != before
