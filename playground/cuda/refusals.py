"""What Numba-CUDA's host side has and this one lacks, each with the nearest alternative."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import NoReturn

from playground.compiler.diagnostics import KernelError, suggestion

__all__ = [
    "as_cuda_array",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "declare_device",
    "from_cuda_array_interface",
    "open_ipc_array",
]

_FOREIGN = (
    "CuPy arrays and other CUDA memory",
    "Copy it through the host: cuda.to_device(a.get()), or cuda.to_device(t.cpu()) for PyTorch.",
)
_PTX = (
    "PTX",
    "Kernels compile to WGSL or CPU code, which kernel.source(*arguments) shows. "
    "To write low-level code by hand, use %%kernel --lang wgsl.",
)
_LINKING = (
    "linking to CUDA C or inline PTX",
    "Write the function in Python, under @cuda.jit(device=True).",
)
_IPC = (
    "sharing device memory between processes (IPC)",
    "Send array.copy_to_host(), and call cuda.to_device in the other process.",
)
_POINTERS = ("raw device pointers", "Pass the array itself, or use array.copy_to_host().")
_DRIVER = (
    "the CUDA driver and toolkit",
    "cuda.get_current_device() and `playground doctor` describe the device.",
)
# A pattern of names: the feature that they belong to, and what to do instead.
_FEATURES = {
    "as_cuda_array|from_cuda_array_interface": _FOREIGN,
    "compile(_ptx|_all)?(_for_current_device)?|compiler": _PTX,
    "declare_device|LinkableCode|(CU|PTX)Source|Cubin|Fatbin|Archive|Object|LTOIR": _LINKING,
    "extending|cudaimpl|cudadecl": _LINKING,
    "open_ipc_array|get_ipc_handle|IpcHandle|GetIpcHandleMixin": _IPC,
    "gpu_data|device_ctypes_pointer|(Mapped|Pinned)Memory|MemoryPointer": _POINTERS,
    "driver|runtime|nvvm|nvrtc|enums|libs|devices|cuda_paths": _DRIVER,
    "external_stream": ("streams of other CUDA libraries", "Use cuda.stream()."),
    "set_memory_manager|.*MemoryManager": (
        "memory managers",
        "Remove the call: an array's memory is freed when it is dropped.",
    ),
    "libdevice.*": ("NVIDIA's libdevice", "Use the functions of the math module."),
    "In|Out|InOut": (
        "marking the direction of an argument",
        "Pass the array itself: only what a kernel writes is copied back.",
    ),
    r"u?(char|short|int|long|longlong)[1-4]|(float|double)[1-4]|(u?int|float)\d+x[1-4]": (
        "CUDA's vector types",
        "Use a tuple, or pg.vec.",
    ),
    "simulator": ("Numba's simulator", 'Use pg.use("sim"), or pg.check to find races.'),
    "vectorize|guvectorize|vectorizers": (
        "decorators of its own for ufuncs",
        'Use numba.vectorize or numba.guvectorize with target="cuda".',
    ),
}


class UnsupportedError(KernelError, NotImplementedError):
    """The program uses a part of Numba-CUDA that has no counterpart here."""


def _feature(name: str) -> tuple[str, str] | None:
    return next((found for names, found in _FEATURES.items() if re.fullmatch(names, name)), None)


def absence(owner: str, name: str, known: Iterable[str] = ()) -> str:
    """Why `owner.name` is not there, and what to do."""
    if found := _feature(name):
        return f"{owner}.{name} is not available: pg.cuda does without {found[0]}. {found[1]}"
    hint = suggestion(name, known) or "docs/reference/cuda.md lists what is."
    return f"{owner}.{name} is not part of pg.cuda, which stands in for Numba-CUDA. {hint}"


def missing(owner: str, known: Iterable[str]) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`."""

    def refuse(name: str) -> NoReturn:
        raise AttributeError(absence(owner, name, known))

    return refuse


def refusing(owner: str, name: str) -> Callable[..., NoReturn]:
    """A function that raises when called, as `from ... import` hides an AttributeError's text."""

    def refuse(*args: object, **kwargs: object) -> NoReturn:
        raise UnsupportedError(absence(owner, name)) from None

    refuse.__name__ = refuse.__qualname__ = name
    refuse.__doc__ = f"""Is not supported, and raises an error that says what to use instead.

    >>> {owner}.{name}()
    Traceback (most recent call last):
    UnsupportedError: {owner}.{name} is not available: ...
    """
    return refuse


def refuse_cuda_memory(value: object) -> None:
    if hasattr(value, "__cuda_array_interface__"):
        what = f"{type(value).__module__}.{type(value).__name__}"
        raise UnsupportedError(
            f"this {what} is on an NVIDIA device, and pg.cuda does without {_FOREIGN[0]}",
            hint=f"{_FOREIGN[1]} An array of the real Numba-CUDA has .copy_to_host().",
        )


as_cuda_array = refusing("cuda", "as_cuda_array")
from_cuda_array_interface = refusing("cuda", "from_cuda_array_interface")
compile_ptx = refusing("cuda", "compile_ptx")
compile_ptx_for_current_device = refusing("cuda", "compile_ptx_for_current_device")
declare_device = refusing("cuda", "declare_device")
open_ipc_array = refusing("cuda", "open_ipc_array")
