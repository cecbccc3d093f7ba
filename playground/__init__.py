"""Kernel Playground: GPU kernels as Python, on any GPU and on the CPU's vector units.

In a notebook, run `%load_ext playground` and then `%%kernel?`.
"""

import importlib as _importlib
import sys as _sys
import typing as _typing

from playground.compiler.diagnostics import (
    BoundsError,
    CompileError,
    FallbackWarning,
    KernelError,
    LaunchError,
    PrecisionWarning,
)
from playground.compiler.ir import Type as _Type
from playground.compiler.language import NAMES as _LANGUAGE, Comptime
from playground.runtime import exporter as _exporter
from playground.runtime.tuning import tuner as _tuner

if _typing.TYPE_CHECKING:
    from playground import cuda, ops, samples
    from playground.devices.registry import (
        backends,
        set_loop_budget,
        set_sim_budget,
        set_threads,
        use,
    )
    from playground.runtime.cuda_c import cuda_c
    from playground.runtime.kernel import kernel
    from playground.teaching.exercise import Exercise
    from playground.tensors.tensor import Tensor, sync, tensor
    from playground.tools.checking.interface import Trace, check
    from playground.tools.comparison.interface import compare
    from playground.tools.comparison.result import Comparison
    from playground.tools.explaining.interface import explain
    from playground.tools.sweeping.interface import sweep
    from playground.ui.views.animation.interface import animate
    from playground.ui.views.drawings import draw, plot

__all__ = [
    "BoundsError",
    "Comparison",
    "CompileError",
    "Comptime",
    "Exercise",
    "FallbackWarning",
    "KernelError",
    "LaunchError",
    "PrecisionWarning",
    "Tensor",
    "Trace",
    "animate",
    "backends",
    "check",
    "compare",
    "cuda",
    "cuda_c",
    "draw",
    "explain",
    "kernel",
    "ops",
    "plot",
    "samples",
    "set_loop_budget",
    "set_sim_budget",
    "set_threads",
    "sweep",
    "sync",
    "tensor",
    "use",
]

_HOMES = {
    "devices.registry": ("backends", "set_loop_budget", "set_sim_budget", "set_threads", "use"),
    "runtime.cuda_c": ("cuda_c",),
    "runtime.kernel": ("kernel",),
    "tensors.tensor": ("Tensor", "sync", "tensor"),
    "tools.explaining.interface": ("explain",),
    "tools.checking.interface": ("Trace", "check"),
    "tools.comparison.interface": ("Comparison", "compare"),
    "tools.sweeping.interface": ("sweep",),
    "teaching.exercise": ("Exercise",),
    "ui.views.animation.interface": ("animate",),
    "ui.views.drawings": ("draw", "plot"),
}

# A tensor's pickle calls `playground.runtime.tensor.tensor`, which is thereby `pg.tensor`.
_sys.modules[f"{__name__}.runtime.tensor"] = _sys.modules[__name__]


def _tune(*request: _typing.Any) -> _typing.Any:
    """Loads the search on first use, since it needs all of `pg.compare`."""
    from playground.tools.tuning.search import tune_kernel

    return tune_kernel(*request)


def _export(*request: _typing.Any) -> _typing.Any:
    from playground.tools.export.interface import export_kernel

    return export_kernel(*request)


_tuner.tune, _exporter.export = _tune, _export


def __getattr__(name: str) -> _typing.Any:
    """Gives the language's names, such as `pg.index`, and loads the rest when it is first used."""
    if name in _LANGUAGE:
        found = _LANGUAGE[name]
        return found.dtype.type if isinstance(found, _Type) else found
    if name in ("cuda", "ops", "samples"):
        return _importlib.import_module(f"playground.{name}")
    for home, names in _HOMES.items():
        if name in names:
            found = getattr(_importlib.import_module(f"playground.{home}"), name)
            return globals().setdefault(name, found)
    raise AttributeError(f"module 'playground' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*__all__, *_LANGUAGE})


def load_ipython_extension(ipython: _typing.Any) -> None:
    """What `%load_ext playground` calls."""
    from playground.ui.notebook.magic import load

    load(ipython)
