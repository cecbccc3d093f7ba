"""A plain function as an entrant: it runs on the host, and may launch kernels of its own."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.comparison.arguments import host_copy, is_array, map_arrays
from playground.diagnostics import CompileError, KernelError, LaunchError
from playground.runtime import backends
from playground.runtime.layout import same_storage
from playground.runtime.tensor import Tensor, tensor

_RESULT = "return"  # a keyword, so no parameter has this name


@dataclass(frozen=True)
class Function:
    function: Callable[..., object]

    @property
    def __name__(self) -> str:
        return str(getattr(self.function, "__name__", "function"))

    @property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    def bind(self, args: Sequence[object], kwargs: Mapping[str, object]) -> dict[str, object]:
        try:
            parameters = self.signature.parameters.values()
            if any(p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in parameters):
                raise TypeError("its outputs have no names, because it takes * or ** arguments")
            bound = self.signature.bind(*args, **kwargs)
        except (TypeError, ValueError) as error:
            raise LaunchError(
                f"cannot compare {self.__name__}: {error}",
                hint="Give a function with one named parameter for each argument.",
            ) from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def prepare(
        self,
        values: Mapping[str, object],
        named: Collection[str],
        zero: Collection[str],
        places: Sequence[str],
    ) -> FunctionCall:
        """Calls it once to find its outputs: the arrays it changes, and any that it returns."""
        arrays: dict[str, NDArray[Any] | Tensor] = {}
        aliases = {}
        for name, value in values.items():
            if is_array(value):
                first = next(
                    (key for key, array in arrays.items() if same_storage(array, value)), None
                )
                if first is None:
                    arrays[name] = value
                else:
                    aliases[name] = first

        everything = frozenset(arrays)
        before = {name: host_copy(array) for name, array in arrays.items()}
        for name in zero:
            before[aliases.get(name, name)][...] = 0
        faults: dict[str, KernelError] = {}
        for backend in places:
            trial = FunctionTrial(FunctionCall(self, values, arrays, aliases, everything), backend)
            try:
                trial.upload(before)
                trial.run()
                break
            except CompileError:
                raise
            except KernelError as error:
                faults[backend] = error
        else:
            return FunctionCall(self, values, arrays, aliases, frozenset(), faults)
        after, _ = trial.download()
        written = {name for name in before if before[name].tobytes() != after[name].tobytes()}
        written |= {aliases.get(name, name) for name in named} & everything
        if _RESULT in after:
            arrays[_RESULT] = after[_RESULT]
            written.add(_RESULT)
        if not written:
            raise LaunchError(
                f"{self.__name__} changed no array and returned none, so it has no output",
                hint="If its output already held the result, name it, as in ref={'y': expected}.",
            )
        return FunctionCall(self, values, arrays, aliases, frozenset(written), faults)


@dataclass(frozen=True)
class FunctionCall:
    """The counterpart of a kernel's `Call`. Nothing is known of its reads, so all arrays count."""

    subject: Function
    values: Mapping[str, object]
    arrays: dict[str, NDArray[Any] | Tensor]
    aliases: Mapping[str, str]
    written: frozenset[str]  # empty if it finishes on no back end
    faults: Mapping[str, KernelError] = field(default_factory=dict)  # by back end

    @property
    def read(self) -> frozenset[str]:
        return frozenset(self.arrays)

    @property
    def inputs(self) -> frozenset[str]:
        return self.read - {_RESULT}


class FunctionTrial:
    """Calls the function on copies, with one back end as the default and the home of tensors."""

    def __init__(self, call: FunctionCall, backend: str) -> None:
        if backend in call.faults:
            raise call.faults[backend]
        self._call = call
        self._backend = backend
        self._arrays: dict[str, object] = {}
        self._result: object = None

    def upload(self, arrays: Mapping[str, NDArray[Any]]) -> float:
        started = perf_counter()
        for name in arrays.keys() - {_RESULT}:
            self._arrays[name] = self._like(self._call.arrays[name], arrays[name])
        return perf_counter() - started

    def _like(self, model: NDArray[Any] | Tensor, data: NDArray[Any] | Tensor) -> object:
        """A copy of the data, of the model's class and with its mask."""
        if isinstance(model, Tensor):
            return tensor(data, on=self._backend)
        if type(model) is np.ndarray:
            return host_copy(data)
        copied = model.copy()
        np.asarray(copied)[...] = data
        return copied

    def run(self) -> float:
        call = self._call
        bound = call.subject.signature.bind_partial()
        for name, value in call.values.items():
            if is_array(value):
                bound.arguments[name] = self._arrays[call.aliases.get(name, name)]
            elif not self._is_implied(name, value):
                bound.arguments[name] = map_arrays(lambda array: self._like(array, array), value)
        default, backends.settings.backend = backends.settings.backend, self._backend
        try:
            started = perf_counter()
            self._result = call.subject.function(*bound.args, **bound.kwargs)
            backends.sync()
            return perf_counter() - started
        finally:
            backends.settings.backend = default

    def _is_implied(self, name: str, value: object) -> bool:
        """A built-in, such as a ufunc, may refuse its own defaults if they are spelled out."""
        parameter = self._call.subject.signature.parameters[name]
        return parameter.kind is parameter.KEYWORD_ONLY and value is parameter.default

    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        started = perf_counter()
        names = self._call.written - {_RESULT}
        values = {name: host_copy(self._arrays[name]) for name in names}
        if self._result is not None and all(self._result is not a for a in self._arrays.values()):
            if isinstance(self._result, tuple) or (
                (result := host_copy(self._result)).dtype.kind not in "biuf"
            ):
                raise LaunchError(
                    f"{self._call.subject.__name__} returned a {type(self._result).__name__}",
                    hint="Return one array or number, or write the results into arguments.",
                )
            values[_RESULT] = result
        return values, perf_counter() - started
