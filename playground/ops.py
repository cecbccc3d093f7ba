"""Operations on tensors, written in the kernel language.

Each takes tensors or arrays and returns a tensor. `ops.matmul.kernels` holds the kernels behind
one, and `ops.matmul.tune(a, b)` finds their best settings for this device.

>>> print(pg.ops.matmul([[1, 2], [3, 4]], [1, 1]))
[3 7]
"""

from playground.tensors.ops import *  # noqa: F403
from playground.tensors.ops import __all__ as __all__
