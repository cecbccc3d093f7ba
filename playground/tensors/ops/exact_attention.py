"""`attention`, and the checks and steps that `table_attention` shares with it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.layout import Shape
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.arguments import batch_shape, real_number, stack
from playground.tensors.ops.attention_kernels import (
    fused_attention,
    merge_attention,
    tiled_attention,
)
from playground.tensors.ops.helpers import blocks
from playground.tensors.ops.library import op
from playground.tensors.tensor import Tensor

_FEW_QUERIES = 32  # up to here, they would fill no more than half a tile
_KEYS_IN_A_PART = 4096
_MOST_PARTIAL_SUMS = 2**20  # with this many results a device is busy without any parts


@op(fused_attention, merge_attention, tiled_attention)
def attention(
    q: Any, k: Any, v: Any, *, scale: float | None = None, causal: bool = False
) -> Tensor:
    """`softmax(scale * q @ k.mT) @ v` in one kernel, which stores no scores.

    The shapes are (..., queries, d), (..., keys, d) and (..., keys, e), and the leading axes
    broadcast. `scale` is 1 / sqrt(d) by default. If `causal`, query i sees keys 0 to i.

    >>> q = k = np.ones((2, 4))
    >>> pg.ops.attention(q, k, [[1.0], [3.0]], causal=True).tolist()
    [[1.0], [2.0]]
    """
    operands, shape = checked_operands("attention", q, k, v)
    depth, dtype = operands[0].shape[-1], operands[0].dtype
    factor, masked = checked_scale(scale, 1 / math.sqrt(max(depth, 1))), checked_causal(causal)
    stacks, repeats = zip(*(stack(operand, shape[:-2]) for operand in operands), strict=True)

    def steps(work: Work, q: DeviceArray, k: DeviceArray, v: DeviceArray) -> DeviceArray:
        # A CPU's shared memory is ample, and it gains nothing from loading four at once.
        on_cpu = work.on_cpu
        settings = {
            "DEPTH": 128 if on_cpu else 32 if dtype.itemsize == 8 else 64,
            "COLUMNS": columns_per_thread(v),
            "ALIGNED": not on_cpu and depth % 4 == 0 and v.shape[2] % 4 == 0,
        }
        if dtype.itemsize == 8 and not on_cpu:
            settings["KEYS"] = 2

        def launch(out: DeviceArray, norms: DeviceArray | None, parts: int) -> None:
            if on_cpu or parts > 1 or dtype.itemsize == 8 or q.shape[1] <= _FEW_QUERIES:
                arguments = q, k, v, out, factor, masked, norms, parts, repeats
                fused_attention.run(work, *arguments, **settings)
                return
            tiles = {"CAUSAL": masked, "COLUMNS": 4 if v.shape[2] <= 64 else 8}
            tiled_attention.run(work, q, k, v, out, factor, repeats, **tiles)

        return in_parts(work, launch, shape, v)

    return operation("attention", list(stacks), shape, dtype, steps)


def checked_operands(name: str, q: Any, k: Any, v: Any) -> tuple[list[Tensor], Shape]:
    """The three as tensors of one float dtype, and the result's shape."""
    operands = q, k, v = tensors(q, k, v)
    given = f"{name}: q, k and v have shapes {q.shape}, {k.shape} and {v.shape}"
    if min(q.ndim, k.ndim, v.ndim) < 2:
        raise ValueError(f"{given}, but each needs an axis of rows and one of columns")
    if q.shape[-1] != k.shape[-1]:
        raise ValueError(f"{given}, but the rows of q and k must be equally long")
    if k.shape[-2] != v.shape[-2]:
        raise ValueError(f"{given}, but k and v must have as many rows")
    shape = (*batch_shape(name, q, k, v), q.shape[-2], v.shape[-1])
    if k.shape[-2] == 0 and math.prod(shape):
        raise ValueError(f"{given}, but a softmax needs at least one key")
    dtype = np.result_type(q.dtype, k.dtype, v.dtype, 1.0)
    return [operand.astype(dtype) for operand in operands], shape


def checked_scale(scale: object, default: float) -> float:
    return default if scale is None else real_number("scale", scale)


def checked_causal(causal: object) -> bool:
    if not isinstance(causal, int | np.integer | np.bool_):
        raise TypeError(
            f"causal is True or False, not {type(causal).__name__}. For another mask, "
            "write ops.softmax(np.where(mask, scores, -np.inf)) @ v"
        )
    return bool(causal)


def columns_per_thread(v: DeviceArray) -> int:
    """Values of over 256 columns take several blocks, each of which works out the scores."""
    return next((count for count in (4, 8, 16) if v.shape[2] <= 8 * count), 32)


def in_parts(
    work: Work,
    launch: Callable[[DeviceArray, DeviceArray | None, int], None],
    shape: Shape,
    v: DeviceArray,
) -> DeviceArray:
    """Calls `launch(out, norms, parts)`. Very many keys for few queries are cut into parts."""
    count, (queries, columns), keys = math.prod(shape[:-2]), shape[-2:], v.shape[1]
    out = work.empty((count, queries, columns), v.dtype)
    parts = min(blocks(keys, _KEYS_IN_A_PART), _MOST_PARTIAL_SUMS // out.size)
    if parts <= 2:
        launch(out, None, 1)
        return out
    wide = np.result_type(v.dtype, np.float32)
    sums = work.empty((count * parts, queries, columns), wide)
    norms = work.empty((count * parts, queries, 2), wide)
    launch(sums, norms, parts)
    merge_attention.run(work, sums, norms, out)
    return out
