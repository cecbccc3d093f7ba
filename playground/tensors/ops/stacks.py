"""Brings operands with any leading axes to the three axes that kernels of matrices take."""

from __future__ import annotations

import math

import numpy as np

from playground.tensors.tensor import Tensor

Shape = tuple[int, ...]


def batch_shape(name: str, *operands: Tensor) -> Shape:
    batches = {operand.shape[:-2] for operand in operands}
    try:
        return np.broadcast_shapes(*batches) if len(batches) > 1 else batches.pop()
    except ValueError:
        shapes = " and ".join(str(operand.shape) for operand in operands)
        raise ValueError(
            f"{name}: the axes before the last two do not broadcast in {shapes}"
        ) from None


def stack(x: Tensor, batch: Shape) -> tuple[Tensor, int]:
    """A stack of matrices, and the `repeat` with which `matrix` broadcasts it to the batch.

    Only an operand that is broadcast between two of its own axes, as (2, 1, 4) is to (2, 3, 4),
    has to be copied.
    """
    own = (1,) * (len(batch) + 2 - x.ndim) + x.shape[:-2]
    real = [axis for axis, length in enumerate(own) if length != 1] or [0]
    first, end = real[0], real[-1] + 1
    if math.prod(own) != 1 and own[first:end] != batch[first:end]:
        own = (*own[:first], *batch[first:end], *own[end:])
        x = expanded(x, own)
    return x.reshape(math.prod(own), *x.shape[-2:]), max(1, math.prod(batch[end:]))


def expanded(x: Tensor, batch: Shape) -> Tensor:
    wide: Tensor = np.broadcast_to(x, (*batch, *x.shape[-2:]))  # type: ignore[assignment]
    return wide
