"""What the user's Python sees while a comparison runs it: its default device and its globals."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from types import CellType, FunctionType

from playground.compiler.diagnostics import KernelError
from playground.compiler.frontend.definition import nested_code
from playground.devices import registry
from playground.runtime.kernel import Kernel
from playground.tensors.backlog import pending_nodes
from playground.tensors.evaluation import compute
from playground.tensors.tensor import Tensor, tensor

_Variable = tuple[object, Callable[[], object], Callable[[object], None]]  # identity, get and set


@contextmanager
def as_default(backend: str) -> Iterator[None]:
    default, registry.settings.backend = registry.settings.backend, backend
    try:
        yield
    finally:
        registry.settings.backend = default


def tensors_in(value: object) -> list[Tensor]:
    """The value itself, or the parts of a tuple or dict."""
    parts = (
        value.values() if isinstance(value, dict) else value if type(value) is tuple else [value]
    )
    return [part for part in parts if isinstance(part, Tensor)]


class PendingWork:
    """What a call leaves unfinished: work that tensors still wait for, and the GPU's queue."""

    def __init__(self) -> None:
        self._earlier = {node.serial for node in pending_nodes()}
        self._submitted = _submissions()

    def finish(self) -> bool:
        """Waits for it, and says whether there was any.

        It syncs only if work was queued, as even an idle GPU answers slower than a small function.
        """
        if nodes := [node for node in pending_nodes() if node.serial not in self._earlier]:
            compute(nodes)
        if queued := _submissions() != self._submitted:
            registry.sync()
        return bool(nodes or queued)


def _submissions() -> int:
    return sum(device.submissions for device in registry.DEVICES.values())


class TensorCopies:
    """Copies, on one back end, of the tensors in a function's globals and closures."""

    def __init__(self, function: object, backend: str) -> None:
        copies: dict[int, Tensor] = {}
        self._swaps = []
        for _, get, put in {each[0]: each for each in _variables(function, set())}.values():
            if isinstance(own := get(), Tensor) and own.device != backend:
                if id(own) not in copies:
                    copies[id(own)] = tensor(own, on=backend)
                self._swaps.append((get, put, own, copies[id(own)]))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        with ExitStack() as stack:
            for get, put, own, copy in self._swaps:
                if get() is own:
                    stack.callback(put, own)
                    put(copy)
            yield


def values_read(function: object) -> list[object]:
    """What a function and its helpers find in globals and closures. Empty for anything else."""
    return [get() for _, get, _ in _variables(function, set())]


def _variables(function: object, seen: set[object]) -> Iterator[_Variable]:
    """The globals and closure cells that it names, and those of its helpers and kernels."""
    if isinstance(function, Kernel):
        with suppress(KernelError):
            function = getattr(function.definition, "function", None)
    if not isinstance(function, FunctionType) or function in seen:
        return
    seen.add(function)
    scope, found = function.__globals__, list[_Variable]()
    for name in scope.keys() & chain(*(code.co_names for code in nested_code(function.__code__))):
        put = functools.partial(scope.__setitem__, name)
        found.append(((id(scope), name), functools.partial(scope.get, name), put))
    for cell in function.__closure__ or ():
        put = functools.partial(setattr, cell, "cell_contents")
        found.append((id(cell), functools.partial(_contents, cell), put))
    for variable in found:
        yield variable
        # Functions of other modules are skipped: they are many, and name no user's tensor.
        value = variable[1]()
        is_helper = isinstance(value, FunctionType) and value.__globals__ is scope
        if is_helper or isinstance(value, Kernel):
            yield from _variables(value, seen)


def _contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:  # the variable has no value yet
        return None
