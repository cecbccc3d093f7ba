"""Sees other libraries' arrays, and lists, as NumPy arrays."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Set
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span
from playground.compiler.ir import Type
from playground.compiler.lowering.signature import KernelDefinition
from playground.runtime.borrowed import Borrowed, is_on_cuda
from playground.runtime.device_array import OnDevice
from playground.runtime.layout import same_storage

_OWN = (np.ndarray, OnDevice, int, float, np.generic, tuple, type)


def is_foreign(value: object) -> bool:
    if isinstance(value, _OWN):
        return False
    kind = type(value)
    protocols = "__array__", "__dlpack__", "__cuda_array_interface__"
    return isinstance(value, list) or any(hasattr(kind, name) for name in protocols)


def as_array(value: Any, name: str, span: Span | None = None) -> NDArray[Any]:
    """A view of the value's own memory where its library gives one, else a copy."""
    if is_on_cuda(value):
        copied = Borrowed(value, name, span).numpy()
        copied.flags.writeable = False  # what was written there would be lost
        return copied
    plain = detached(value)
    try:
        # `__array__` comes first: PyTorch refuses there what its DLPack would hand over wrongly.
        convertible = isinstance(value, list) or hasattr(type(value), "__array__")
        array: NDArray[Any]
        if (torch := sys.modules.get("torch")) and getattr(value, "dtype", None) is torch.bfloat16:
            array = np.asarray(plain.view(torch.int16)).view(Type.BF16.dtype)
        else:
            array = np.asanyarray(plain) if convertible else np.from_dlpack(plain)
    except Exception as problem:
        hint = "Make it a NumPy array first. It must be on the CPU, and hold plain numbers."
        if isinstance(value, list):
            hint = "A list must hold numbers, or lists of one length."
        reason = str(problem).strip().partition("\n")[0][:200]
        raise LaunchError(f"{name} cannot be seen as an array: {reason}", span, hint) from None
    if plain is not value and sys.modules["torch"].is_grad_enabled():
        array.flags.writeable = False  # autograd would not know how the new values came about
    return array


def detached(value: Any) -> Any:
    """A PyTorch tensor that needs gradients, as one on the same memory that does not."""
    torch = sys.modules.get("torch")
    is_tracked = torch and isinstance(value, torch.Tensor) and value.requires_grad
    return value.detach() if is_tracked else value


class Compressed(NamedTuple):
    """A sparse matrix of SciPy's, in the CSR or the CSC format."""

    data: NDArray[Any]
    indices: NDArray[Any]
    indptr: NDArray[Any]
    shape: tuple[int, ...]


def as_struct(value: Any) -> Any:
    is_sparse = type(value).__module__.startswith("scipy.sparse") and hasattr(value, "indptr")
    return (
        Compressed(*(getattr(value, name) for name in Compressed._fields)) if is_sparse else value
    )


def note_write(array: object) -> None:
    """Tells PyTorch of a write to its memory, so that autograd refuses a value saved before it."""
    while isinstance(array, np.ndarray):
        array = array.base
    torch = sys.modules.get("torch") if array is not None else None
    if torch and isinstance(array, torch.Tensor):
        torch.autograd.graph.increment_version(array)


def with_arrays(
    definition: KernelDefinition, values: Mapping[str, Any], *, on_copies: bool = False
) -> Mapping[str, Any]:
    """The same mapping, if none of the run-time arguments is foreign or stands for a number."""
    arrays = {
        p.name: (Borrowed if is_on_cuda(values[p.name]) and not on_copies else as_array)(
            values[p.name], p.name, p.span
        )
        for p in definition.parameters
        if not p.comptime and is_foreign(values[p.name])
    }
    numbers = {
        name: number
        for name, value in values.items()
        if isinstance(value, OnDevice) and (number := value.as_number()) is not value
    }
    return {**values, **arrays, **numbers} if arrays or numbers else values


def check_outputs(
    given: Mapping[str, object],
    arrays: Mapping[str, Any],
    written: Set[str],
    span_of: Callable[[str], Span],
) -> None:
    """Results in a copy would never reach the caller. A second look shows whether it is one."""
    for name in sorted(written):
        if name not in given:
            continue
        value, array = given[name], arrays[name]
        if not is_foreign(value) or not array.size:
            continue
        is_writable = array.writable if isinstance(array, Borrowed) else array.flags.writeable
        if is_on_cuda(value) and not isinstance(array, Borrowed):
            raise LaunchError(
                f"the kernel writes to {name}, which is on the GPU, but this run works on copies",
                span_of(name),
                f"Give {name} as a NumPy array here. A plain call of the kernel writes to an "
                "argument on the GPU in place.",
            )
        if not is_writable and detached(value) is not value:
            raise LaunchError(
                f"the kernel writes to {name}, which needs gradients, but a kernel records none",
                span_of(name),
                f"Launch it under torch.no_grad() or in an autograd.Function, or pass "
                f"{name}.detach().",
            )
        is_own = isinstance(array, Borrowed) or same_storage(array, as_array(value, name))
        if not (is_writable and is_own):
            raise LaunchError(
                f"the kernel writes to {name}, but this {type(value).__name__} gives it no memory "
                "to write in",
                span_of(name),
                f"Pass a NumPy array, such as {name} = np.array({name}), with the dtype that the "
                "results need.",
            )
