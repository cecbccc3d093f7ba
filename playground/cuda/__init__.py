"""Numba-CUDA's spelling of kernels and device arrays, on any back end.

Use it as `from playground import cuda`, or make it `numba.cuda` with `install()`, which in a
notebook is `%load_ext playground.cuda`.

>>> from playground import cuda
>>> cuda.to_device([1, 2]).copy_to_host().tolist()
[1, 2]
"""

from playground.compiler.language import cuda as _in_kernels
from playground.compiler.language.cuda import *  # noqa: F403
from playground.cuda import cudadrv, random
from playground.cuda import installation as _installation
from playground.cuda import refusals as _refusals
from playground.cuda.cudadrv import devicearray
from playground.cuda.hardware import (
    close,
    current_context,
    defer_cleanup,
    detect,
    get_current_device,
    gpus,
    is_available,
    list_devices,
    profile_start,
    profile_stop,
    profiling,
    select_device,
)
from playground.cuda.installation import install, uninstall
from playground.cuda.jit import jit
from playground.cuda.memory import (
    device_array,
    device_array_like,
    is_cuda_array,
    managed_array,
    mapped,
    mapped_array,
    mapped_array_like,
    pinned,
    pinned_array,
    pinned_array_like,
    to_device,
)
from playground.cuda.reduction import Reduce
from playground.cuda.refusals import (
    as_cuda_array,
    compile_ptx,
    compile_ptx_for_current_device,
    declare_device,
    from_cuda_array_interface,
    open_ipc_array,
)
from playground.cuda.streams import default_stream, event, event_elapsed_time, stream, synchronize

reduce = Reduce
legacy_default_stream = per_thread_default_stream = default_stream

__all__ = [
    "Reduce",
    "as_cuda_array",
    "close",
    "compile_ptx",
    "compile_ptx_for_current_device",
    "cudadrv",
    "current_context",
    "declare_device",
    "default_stream",
    "defer_cleanup",
    "detect",
    "device_array",
    "device_array_like",
    "devicearray",
    "event",
    "event_elapsed_time",
    "from_cuda_array_interface",
    "get_current_device",
    "gpus",
    "install",
    "is_available",
    "is_cuda_array",
    "jit",
    "legacy_default_stream",
    "list_devices",
    "managed_array",
    "mapped",
    "mapped_array",
    "mapped_array_like",
    "open_ipc_array",
    "per_thread_default_stream",
    "pinned",
    "pinned_array",
    "pinned_array_like",
    "profile_start",
    "profile_stop",
    "profiling",
    "random",
    "reduce",
    "select_device",
    "stream",
    "synchronize",
    "to_device",
    "uninstall",
]
__all__ += _in_kernels.__all__
__getattr__ = _refusals.missing("cuda", __all__)

load_ipython_extension = _installation.load_ipython_extension
unload_ipython_extension = _installation.unload_ipython_extension


def __dir__() -> list[str]:
    return sorted(__all__)
