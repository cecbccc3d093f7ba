"""The slot through which kernels reach the search for their fastest configuration.

The search checks each candidate as `pg.compare` does, so it lives in `playground.tools`, which
this package may not import. `playground/__init__.py` fills the slot.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from playground.runtime.kernel import Kernel
    from playground.runtime.tuning.tuned import TunedKernel

# It takes the kernel, and the positional and keyword arguments of `Kernel.tune`.
Tuner: TypeAlias = Callable[["Kernel", tuple[object, ...], Mapping[str, object]], "TunedKernel"]

tune: Tuner
