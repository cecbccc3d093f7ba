"""The slot through which kernels reach `playground.tools.export`, as in `tuning/tuner.py`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from playground.runtime.base_kernel import BaseKernel

# It takes the kernel, the path, and the positional and keyword arguments of `BaseKernel.export`.
export: Callable[[BaseKernel, object, tuple[object, ...], Mapping[str, object]], Path]
