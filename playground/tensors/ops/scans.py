"""Running sums."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.tensors.operations import operation
from playground.tensors.ops.axes import Split
from playground.tensors.ops.library import op
from playground.tensors.ops.reducing import SHORT_ROW, column_parts, summarise_parts, working_type
from playground.tensors.ops.reduction_kernels import reduce_columns, reduce_rows
from playground.tensors.ops.row_arguments import one_axis, operand, summand
from playground.tensors.ops.scan_kernels import scan_columns, scan_rows

if TYPE_CHECKING:
    from playground.runtime.device_array import DeviceArray
    from playground.tensors.operations import Work
    from playground.tensors.tensor import Tensor

# The most elements of a row that one subgroup goes through.
_GPU_PART = 2**13
_CPU_PART = 2**16


@op(scan_rows, scan_columns, reduce_rows, reduce_columns)
def cumsum(
    a: ArrayLike, axis: int | None = None, dtype: DTypeLike | None = None, out: None = None
) -> Tensor:
    """The running sums along an axis, or through all the elements in row-major order."""
    x, result = summand(operand("cumsum", a, out), dtype)
    if axis is None or x.ndim == 0:
        x = x.reshape(x.size)
    split = Split.of(x.shape, one_axis(axis))
    _, n, inner = split.sizes
    view = split.rows(x) if inner == 1 and n > SHORT_ROW else split.columns(x)
    return operation(
        "cumsum", [view], x.shape, result, lambda work, x: _scan(work, x, result), fuses=True
    )


def _scan(work: Work, x: DeviceArray, dtype: np.dtype[Any]) -> DeviceArray:
    """Scans rows or columns, by the rank of x. A long axis first has its parts' sums scanned."""
    total, n, on_cpu = working_type(dtype), x.shape[1], work.on_cpu
    parts = column_parts(work, n) if x.ndim == 3 else -(-n // (_CPU_PART if on_cpu else _GPU_PART))
    totals = None
    if parts > 1:
        sums = work.empty((x.size // n, parts), np.dtype(total))
        summarise_parts(work, x, sums, "sum", total)
        totals = _scan(work, sums, sums.dtype)
    y = work.empty(x.shape, dtype)
    if x.ndim == 3:
        scan_columns.run(work, x, y, totals, TOTAL=total)
    else:
        scan_rows.run(work, x, y, totals, TOTAL=total, WIDTH=1 if on_cpu or n % 4 else 4)
    return y
