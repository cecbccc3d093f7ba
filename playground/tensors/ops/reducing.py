"""Chooses the kernels and launches of a reduction."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation
from playground.tensors.ops.arguments import Split
from playground.tensors.ops.helpers import part_length
from playground.tensors.ops.reduction_kernels import RUN, reduce_columns, reduce_rows
from playground.tensors.tensor import Tensor

GPU_THREADS = 256
SUBGROUP = 32
SHORT_ROW = 32  # up to this length, a row is not worth sharing between threads
SMALL = 2**16  # up to this size, a further launch costs more than strided reads do
_FEW_PARTS = 16  # so few parts leave a GPU idle, so each gets as many threads as it can use

# The most elements that one part has. On a GPU they keep float32 totals to RUN runs of RUN, and
# every loop far below Mesa's limit; `cpu` adds the runs in float64.
_GPU_COLUMN = RUN * RUN
_GPU_ROW = 4 * RUN * GPU_THREADS  # in vectors
_CPU_COLUMN = 512
_CPU_ROW = 2**16

_EXTRAS = {"argmax": 1, "argmin": 1, "var": 2, "std": 2}


def suits_rows(split: Split) -> bool:
    """Whether several threads should share each line, or each thread have a line to itself."""
    outer, n, inner = split.sizes
    return n > SHORT_ROW and (inner == 1 or outer * n * inner <= SMALL)


def power_of_two(least: int) -> int:
    return 1 << max(least - 1, 0).bit_length()


def working_type(dtype: np.dtype[Any]) -> type[np.generic]:
    """The type in which a kernel computes with these elements."""
    if dtype.itemsize >= 4:
        return np.dtype(f"{dtype.kind}{dtype.itemsize}").type
    return np.float32 if dtype.kind == "f" else np.int32


def total_type(work: Work, dtype: np.dtype[Any]) -> type[np.generic]:
    """The type in which a long sum of these elements is kept."""
    return np.float64 if work.on_cpu and dtype.kind == "f" else working_type(dtype)


def column_parts(work: Work, n: int) -> int:
    return -(-n // (_CPU_COLUMN if work.on_cpu else _GPU_COLUMN))


def row_threads(work: Work, vectors: int, each: int) -> dict[str, int]:
    """LANES and THREADS for rows of this many vectors, of which a GPU thread should get `each`."""
    if work.on_cpu:
        return {"LANES": SUBGROUP, "THREADS": SUBGROUP}
    return {
        "LANES": min(max(power_of_two(vectors) // each, SUBGROUP), GPU_THREADS),
        "THREADS": GPU_THREADS,
    }


def summarise_parts(
    work: Work,
    x: DeviceArray,
    out: DeviceArray,
    op: str,
    total: type[np.generic],
    *,
    extras: tuple[DeviceArray | None, DeviceArray | None] = (None, None),
    divisor: float | None = None,
    ways: int = 1,
) -> None:
    """One launch, on rows or columns by the rank of x. `extras` are those of out and of x."""
    if x.ndim == 3:
        reduce_columns.run(work, x, out, extras[0], divisor, ways, OP=op, TOTAL=total)
        return
    width = _row_width(work, extras[1])
    length = part_length(x.shape[1], out.shape[1])
    threads = row_threads(work, length // width, RUN if out.size > _FEW_PARTS else 1)
    loads = power_of_two(-(-length // (width * threads["LANES"])))
    steps = 0 if work.on_cpu else min(loads, RUN)
    settings = {"OP": op, "TOTAL": total, "WIDTH": width, "STEPS": steps}
    reduce_rows.run(work, x, out, *extras, divisor, length, **settings, **threads)


def _row_width(work: Work, x_extras: DeviceArray | None) -> int:
    return 1 if work.on_cpu or x_extras is not None else 4


def _parts(work: Work, x: DeviceArray, x_extras: DeviceArray | None) -> tuple[int, int]:
    """How many parts a launch makes, and how many of them are interleaved in one run of rows."""
    if x.ndim == 2:
        longest = _CPU_ROW if work.on_cpu else _GPU_ROW * _row_width(work, x_extras)
        return -(-x.shape[1] // longest), 1
    parts, inner = column_parts(work, x.shape[1]), x.shape[2]
    ways = 32 // math.gcd(inner, 32) if parts > 1 and inner < 16 else 1
    return -(-parts // ways) * ways, ways


def reduction(
    name: str,
    op: str,
    x: Tensor,
    split: Split,
    keepdims: bool,
    dtype: np.dtype[Any],
    divisor: float | None = None,
) -> Tensor:
    """`op` is an `OP` of the kernels. The reduced axes must not be empty."""
    outer, n, inner = split.sizes
    position = np.dtype(np.int32 if n < 2**31 else np.int64)

    def steps(work: Work, x: DeviceArray) -> DeviceArray:
        total = total_type(work, dtype) if op in ("sum", "var", "std") else working_type(x.dtype)
        x_extras = None
        while True:
            parts, ways = _parts(work, x, x_extras)
            shape, extras = (outer * inner, parts), None
            if parts == 1:
                out = work.empty(shape, dtype)
                summarise_parts(work, x, out, op, total, extras=(None, x_extras), divisor=divisor)
                return out
            out = work.empty(shape, np.dtype(total))
            if op in _EXTRAS:
                extras = work.empty((_EXTRAS[op], *shape), position if "arg" in op else out.dtype)
            summarise_parts(work, x, out, op, total, extras=(extras, x_extras), ways=ways)
            x, x_extras = out, extras

    view = split.rows(x) if suits_rows(split) else split.columns(x)
    return operation(name, [view], split.reduced_shape(keepdims), dtype, steps, fuses=True)
