"""A plain function as a candidate: it runs on the host, and may launch kernels of its own."""

from __future__ import annotations

import inspect
import io
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import cached_property, partial
from time import perf_counter
from typing import Any

from numpy.typing import NDArray

from playground.compiler.diagnostics import CompileError, KernelError, LaunchError
from playground.devices import registry
from playground.runtime.call import Settings
from playground.runtime.launchable import Arrays, BaseOp, BaseTrial, BoundCall, Launchable
from playground.runtime.layout import packed
from playground.tensors.evaluation import compute
from playground.tensors.tensor import Tensor, tensor
from playground.tensors.work import Journal
from playground.tools import leaves
from playground.tools.comparison import copies
from playground.tools.comparison.call_context import PendingWork, TensorCopies, as_default
from playground.tools.comparison.report import RETURNED, ArrayHolder
from playground.tools.explaining.costs import run_again

_QUICKEST_COMPILATION = 0.005  # seconds


class Function(Launchable, ArrayHolder):
    is_host_code = True
    settings = Settings()

    def __init__(self, function: Callable[..., object]) -> None:
        self.function, self.__name__ = function, str(getattr(function, "__name__", "function"))
        inner = function.func if isinstance(function, partial) else function
        self.is_op = isinstance(inner, BaseOp)
        self.description = "an op" if self.is_op else "a plain function"

    @cached_property
    def signature(self) -> inspect.Signature:
        return inspect.signature(self.function)

    @property
    def parameter_names(self) -> Sequence[str]:
        return list(self.signature.parameters)

    def bind_arguments(
        self, args: Sequence[object], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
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
        named: Collection[str] = (),
        zero: Collection[str] = (),
        backends: Sequence[str] = (),
    ) -> FunctionCall:
        """Calls it once to find its outputs: the arrays it changes, and any that it returns.

        `named` are the outputs that a reference names, and `zero` the arrays to clear first. The
        call is made on the first of the `backends` on which it does not fault.
        """
        arrays: dict[str, NDArray[Any] | Tensor] = {}
        aliases = {}
        for name, value in values.items():
            if (view := copies.array_view(value)) is not None:
                first = next((key for key in arrays if copies.same_array(values[key], value)), None)
                if first is None:
                    arrays[name] = view
                else:
                    aliases[name] = first

        everything = frozenset(arrays)
        before = {name: copies.host_copy(array) for name, array in arrays.items()}
        for name in zero:
            before[aliases.get(name, name)][...] = 0
        faults: dict[str, tuple[KernelError, str | None]] = {}
        for backend in backends or [registry.default_name()]:
            trial = FunctionTrial(FunctionCall(self, values, arrays, aliases, everything), backend)
            try:
                trial.upload(before)
                trial.run()
                break
            except Exception as error:
                if isinstance(error, CompileError) or not isinstance(error, KernelError):
                    print(trial.printed or "", end="")  # there will be no report to show it
                    raise
                faults[backend] = error, trial.printed
        else:
            return FunctionCall(self, values, arrays, aliases, frozenset(), faults)
        after = trial.results()
        # A table that gains a column no longer lines up with what it was, so it is no output.
        alike = (name for name in before if before[name].shape == after[name].shape)
        written = {name for name in alike if _bytes(before[name]) != _bytes(after[name])}
        wanted = {aliases.get(name, name) for name in leaves.parameters_of(named)} & everything
        # A function that changes nothing may instead return the one array that is named.
        shapes = [before[name].shape for name in wanted]
        if written or RETURNED not in after or shapes != [after[RETURNED].shape]:
            written |= wanted
        if RETURNED in after:
            arrays[RETURNED] = after[RETURNED]
            written.add(RETURNED)
        if not written:
            raise LaunchError(
                f"{self.__name__} changed no array and returned none, so it has no output",
                hint="If its output already held the result, name it, as in ref={'y': expected}.",
            )
        return FunctionCall(
            self, values, arrays, aliases, frozenset(written), faults, (backend, trial.first)
        )


def _bytes(array: NDArray[Any]) -> list[bytes]:
    """Without the padding between fields, which a copy does not keep."""
    return [leaf.tobytes() for leaf in leaves.fields("", array).values()]


@dataclass(eq=False)
class FunctionCall(BoundCall):
    """Nothing is known of a function's reads, so every array counts as read."""

    subject: Function
    values: Mapping[str, object]
    wholes: dict[str, NDArray[Any] | Tensor]  # its arrays, by parameter
    same: Mapping[str, str]  # for each further parameter that has one of them, the first
    changed: frozenset[str]  # empty if it finishes on no back end
    # By back end: the error, and what was printed before it.
    faults: Mapping[str, tuple[KernelError, str | None]] = field(default_factory=dict)
    first_call: tuple[str, float] | None = None  # its back end and its seconds
    launch_text = "a call from Python"

    def __post_init__(self) -> None:
        found = (leaves.fields(*each) for each in self.wholes.items())
        self.arrays = {name: leaf for each in found for name, leaf in each.items()}
        self.read = frozenset(self.arrays)
        self.written = frozenset(leaves.within(self.changed, self.arrays))

    @cached_property
    def aliases(self) -> Mapping[str, str]:
        return {
            name + leaf.removeprefix(first): leaf
            for name, first in self.same.items()
            for leaf in leaves.within([first], self.arrays)
        }

    @property
    def inputs(self) -> frozenset[str]:
        return self.read.difference(leaves.within([RETURNED], self.read))

    def trial(self, backend: str) -> FunctionTrial:
        return FunctionTrial(self, backend)


class FunctionTrial(BaseTrial):
    """Calls the function on copies, with one back end as the default and the home of tensors."""

    def __init__(self, call: FunctionCall, backend: str) -> None:
        self._call = call
        self._backend = backend
        self._arrays: dict[str, object] = {}
        self._leaves: dict[str, NDArray[Any]] = {}  # an upload may give only some of an array's
        self._result: object = None
        self._is_op = call.subject.is_op
        self.first = 0.0  # the seconds of the first whole call, by the host's clock

    @cached_property
    def _tensor_copies(self) -> TensorCopies:
        return TensorCopies(self._call.subject.function, self._backend)

    @property
    def clock(self) -> str:
        """An op does nothing but launch, so it can be timed just as a kernel is."""
        return registry.usable(self._backend).clock() if self._is_op else "host clock, whole call"

    def warm_up(self, arrays: Arrays) -> None:
        """Compiles its kernels, since a first call may be slow enough to be the only one timed."""
        if self._call.first_call and self._call.first_call[0] == self._backend:
            self.first = self._call.first_call[1]
        else:
            self.upload(arrays)
            self.run()

    def notes(self, label: str) -> tuple[str, ...]:
        if not isinstance(result := self._result, Tensor):
            return ()
        if result.device != self._backend:
            return (
                f"{label} on {self._backend} returned a tensor on {result.device}, so that is "
                "where its work ran. Pass it its tensors as arguments.",
            )
        if self._arrays and not any(isinstance(each, Tensor) for each in self._arrays.values()):
            return (
                f"The time of {label} includes copying its arrays to the device, which a kernel's "
                "does not. Pass tensors to leave that out.",
            )
        return ()

    def upload(self, arrays: Arrays) -> float:
        started = perf_counter()
        self._leaves |= arrays
        for name in set(leaves.parameters_of(arrays)) - {RETURNED}:
            model = self._call.values[name]
            data = leaves.with_leaves(name, self._call.wholes[name], self._leaves)
            self._arrays[name] = (
                tensor(data, on=self._backend)
                if isinstance(model, Tensor) or self._is_op
                else copies.filled_like(model, data)
            )
        if any(isinstance(each, Tensor) for each in self._arrays.values()):
            registry.usable(self._backend).sync()
        return perf_counter() - started

    def _copy(self, array: object) -> object:
        return (
            tensor(array, on=self._backend)
            if isinstance(array, Tensor)
            else copies.python_copy(array)
        )

    def run(self) -> float:
        call = self._call
        if self._backend in call.faults:
            error, self.printed = call.faults[self._backend]
            raise error
        bound = call.subject.signature.bind_partial()
        for name, value in call.values.items():
            if (key := call.same.get(name, name)) in self._arrays:
                bound.arguments[name] = self._arrays[key]
            elif not self._is_implied(name, value):
                bound.arguments[name] = copies.map_arrays(self._copy, value)
        registry.raise_earlier_faults()
        self._result, text, journal = None, io.StringIO(), Journal(dry=False)
        try:
            with as_default(self._backend), self._tensor_copies.in_place(), redirect_stdout(text):
                args, kwargs, work = bound.args, bound.kwargs, PendingWork()
                started = perf_counter()
                self._result = call.subject.function(*args, **kwargs)
                if self._is_op and isinstance(self._result, Tensor):
                    compute([leaf.storage.node for leaf in self._result.leaves], journal)
                returned = perf_counter()
                seconds = (perf_counter() if work.finish() else returned) - started
        finally:
            self.printed = self.printed or text.getvalue() or None
        self.first = self.first or seconds
        # The first call's extra time is compilation, unless it is small enough to be noise.
        extra = self.first - seconds
        self.compile_seconds = extra if extra > max(_QUICKEST_COMPILATION, seconds / 10) else 0.0
        return sum(map(run_again, journal.launches)) if self._is_op else seconds

    def _is_implied(self, name: str, value: object) -> bool:
        """A built-in, such as a ufunc, may refuse its own defaults if they are spelled out."""
        parameter = self._call.subject.signature.parameters[name]
        return parameter.kind is parameter.KEYWORD_ONLY and value is parameter.default

    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        started = perf_counter()
        found = (leaves.fields(*each) for each in self.results().items())
        values = {name: packed(leaf) for each in found for name, leaf in each.items()}
        return values, perf_counter() - started

    def results(self) -> dict[str, NDArray[Any]]:
        """The written arrays, whole."""
        names = set(leaves.parameters_of(self._call.written)) - {RETURNED}
        values = {name: copies.host_copy(self._arrays[name]) for name in names}
        if self._result is not None and all(self._result is not a for a in self._arrays.values()):
            if isinstance(self._result, tuple) or not copies.holds_numbers(
                result := copies.host_copy(self._result)
            ):
                raise LaunchError(
                    f"{self._call.subject.__name__} returned a {type(self._result).__name__}",
                    hint="Return one array or number, or write the results into arguments.",
                )
            values[RETURNED] = result
        return values
