"""`matmul` and `bmm`: NumPy's rules, and the choice of a kernel for each shape."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, filled, operation, tensors
from playground.tensors.ops.arithmetic import blocks
from playground.tensors.ops.library import LibraryKernel, op
from playground.tensors.ops.product_kernels import (
    add_parts,
    matmul_dots,
    matmul_lanes,
    matmul_simple,
)
from playground.tensors.ops.stacks import batch_shape, stack
from playground.tensors.ops.tiled_product import matmul_tiled
from playground.tensors.tensor import Tensor

_KERNELS = matmul_tiled, matmul_lanes, matmul_dots, matmul_simple, add_parts
_LONGEST_RUN = 8192  # terms that one thread adds in a row; its rounding error grows with them
_BUSY_BLOCKS = 128  # about as many as a large GPU has multiprocessors
_FULL_TILES = 16 << 10  # bytes, which are all the shared memory that some devices have
_TALLEST_BAND = 528  # rows of a that pass one panel on `cpu`, and stay in its second cache
_THIN = 4  # rows or columns, up to which a tile would be mostly padding


@op(*_KERNELS)
def matmul(a: Any, b: Any) -> Tensor:
    """`a @ b`, with NumPy's rules for 1-D operands, batches and dtypes."""
    left, right = tensors(a, b)
    if not (left.ndim and right.ndim):
        raise ValueError("matmul: an operand has no axes. To multiply by a number, write a * b")
    inner = right.shape[max(0, right.ndim - 2)]
    if left.shape[-1] != inner:
        raise ValueError(
            f"matmul: shapes {left.shape} and {right.shape} do not fit: "
            f"the first has {left.shape[-1]} columns and the second {inner} rows"
        )
    batch, dtype = batch_shape("matmul", left, right), np.result_type(left.dtype, right.dtype)
    shape = (*batch, *left.shape[-2:-1], *right.shape[1:][-1:])
    if not (left.size and right.size):
        return filled(shape, 0, dtype, left)

    left, right = left.astype(dtype), right.astype(dtype)
    right = right.reshape(inner, 1) if right.ndim == 1 else right
    if math.prod(right.shape[:-2]) == 1:  # all of a's matrices are then rows of one product
        left, right = left.reshape(left.size // inner, inner), right.reshape(*right.shape[-2:])
        batch = ()
    left = left.reshape(1, inner) if left.ndim == 1 else left
    sizes = math.prod(batch), left.shape[-2], inner, right.shape[-1]
    by_dots = sizes[3] <= _THIN and inner >= 64
    left, left_repeat = stack(left, batch)
    right, right_repeat = stack(right.swapaxes(-1, -2) if by_dots else right, batch)

    def steps(work: Work, a: DeviceArray, b: DeviceArray) -> DeviceArray:
        count, rows, _, columns = sizes
        kernel, settings, run = (
            (matmul_dots, {}, _LONGEST_RUN) if by_dots else _plan(work.backend, dtype, *sizes)
        )
        parts = blocks(inner, run)
        unfinished = parts > 1 or kernel is matmul_lanes
        partial = np.dtype(np.float32) if unfinished and dtype == np.float16 else dtype
        c = work.empty((count * parts, rows, columns), partial)
        kernel.run(work, a, b, c, parts, (left_repeat, right_repeat), **settings)
        while parts > 1 or c.dtype != dtype:
            fewer = blocks(parts, 64)
            totals = work.empty((count, fewer, rows * columns), partial if fewer > 1 else dtype)
            add_parts.run(work, c.reshape(count, parts, rows * columns), totals)
            c, parts = totals, fewer
        return c

    return operation("matmul", [left, right], shape, dtype, steps)


@op(*_KERNELS)
def bmm(a: Any, b: Any) -> Tensor:
    """The products of two stacks of as many matrices: (n, i, k) and (n, k, j) give (n, i, j)."""
    left, right = tensors(a, b)
    if left.ndim != 3 or right.ndim != 3 or left.shape[0] != right.shape[0]:
        raise ValueError(
            f"bmm: shapes {left.shape} and {right.shape} are not two stacks of as many matrices. "
            "matmul broadcasts"
        )
    return matmul(left, right)


def _plan(
    backend: str, dtype: np.dtype[Any], count: int, rows: int, inner: int, columns: int
) -> tuple[LibraryKernel, dict[str, int], int]:
    """A kernel, its settings, and how much of the inner axis one of its threads may cover."""
    on_cpu = registry.kind(backend) is Kind.CPU
    if rows <= (1 if on_cpu else _THIN):
        # Short runs give a GPU enough threads, and let a CPU read few rows of b at a time.
        return matmul_simple, {}, 16 if on_cpu else 64 * rows
    if columns <= _THIN or (rows * columns <= 256 and not (on_cpu and inner >= 64)):
        return matmul_simple, {}, 256
    if on_cpu:
        return matmul_lanes, _lanes_settings(dtype, count, rows, columns), 8 * _LONGEST_RUN
    large = dtype.itemsize <= 4 and min(rows, columns) > 64
    large &= count * blocks(rows, 128) * blocks(columns, 128) >= 1.5 * _BUSY_BLOCKS
    side = 8 if large else 4
    tiles = count * blocks(rows, 16 * side) * blocks(columns, 16 * side)
    run = min(max(inner * tiles // _BUSY_BLOCKS, 512) if tiles < 64 else inner, _LONGEST_RUN)
    # On an H200, moving fours speeds the small tiles up by a tenth, and slows the large ones.
    width = 1 if large or columns % 4 else 4
    spare = 4 if registry.limits(backend).shared_bytes > _FULL_TILES else 0
    return matmul_tiled, {"ROWS": side, "COLUMNS": side, "WIDTH": width, "SPARE": spare}, run


def _lanes_settings(dtype: np.dtype[Any], count: int, rows: int, columns: int) -> dict[str, int]:
    # A sum takes two registers, or four if it has 64 bits. AVX-512 has 32, and AVX2 only 16.
    device = registry.host().hardware()
    down, across = 6, 2 if device.lanes >= 16 and dtype.itemsize <= 4 and columns > 32 else 1
    # Each band of rows packs the panels anew, so there are only as many as the threads need.
    wanted = blocks(8 * device.threads - 7, count * blocks(columns, 32 * across))
    bands = max(blocks(rows, _TALLEST_BAND), min(wanted, rows // 48))
    height = blocks(rows, bands * down) * down
    return {"height": height, "ROWS": down, "COLUMNS": across, "DEPTH": 256}
