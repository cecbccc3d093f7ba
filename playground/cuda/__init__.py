"""Numba-CUDA's spelling of kernels and device arrays, on any back end.

Use it as `from playground import cuda`, or make it `numba.cuda` with `install()`, which in a
notebook is `%load_ext playground.cuda`.

>>> from playground import cuda
>>> cuda.to_device([1, 2]).copy_to_host().tolist()
[1, 2]
"""

from playground.compiler.language import cuda as _in_kernels
from playground.compiler.language.cuda import *  # noqa: F403
from playground.cuda import (
    cudadrv,
    hardware as _hardware,
    installation as _installation,
    memory as _memory,
    random,
    refusals as _refusals,
)
from playground.cuda.cudadrv import devicearray
from playground.cuda.hardware import *  # noqa: F403
from playground.cuda.installation import install, uninstall
from playground.cuda.jit import jit
from playground.cuda.memory import *  # noqa: F403
from playground.cuda.reduction import Reduce
from playground.cuda.refusals import *  # noqa: F403

reduce = Reduce
legacy_default_stream = per_thread_default_stream = _hardware.default_stream

__all__ = ["Reduce", "cudadrv", "devicearray", "install", "jit", "random", "reduce", "uninstall"]
__all__ += ["legacy_default_stream", "per_thread_default_stream"]
__all__ += _hardware.__all__
__all__ += _memory.__all__
__all__ += _refusals.__all__
__all__ += _in_kernels.__all__
_refuse = _refusals.missing("cuda", __all__)

load_ipython_extension = _installation.load_ipython_extension
unload_ipython_extension = _installation.unload_ipython_extension


def __getattr__(name: str) -> object:
    """The names of types are looked up late, as importing Numba takes a while."""
    found = _installation.type_named(name)
    return _refuse(name) if found is None else found


def __dir__() -> list[str]:
    return sorted(__all__)
