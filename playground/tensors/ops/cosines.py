"""A table that turns the distance between two rows into their cosine similarity."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.compiler.ir.types import dtype_kind
from playground.runtime.device_array import DeviceArray
from playground.tensors.operations import Work, operation, tensors
from playground.tensors.ops.arguments import integer
from playground.tensors.ops.library import Kernels, library_kernel
from playground.tensors.ops.vocabulary import Array, Number, index
from playground.tensors.tensor import Tensor

BINS = 256
_PAIRS_AT_ONCE = 4096
_REACHES = 1e-30, 1e37  # in which float32 tells the bins apart, and GPUs divide accurately


def binned(table: Array, distance: Number, reach: float) -> Number:
    """The first bin is centred on 0 and the last on `reach`. Outside them nothing is known."""
    position = distance / reach * (BINS - 1) + 0.5
    return table[int(position)] if distance >= 0 and position < BINS else math.nan


@library_kernel(over="cosines.shape")
def look_up_cosines(distances: Array, table: Array, cosines: Array, reach: float) -> None:
    """Each distance's entry in the table."""
    i = index()
    cosines[i] = binned(table, table.dtype(distances[i]), reach)


@dataclass(frozen=True, eq=False)
class CosineTable:
    """Call it on Euclidean distances to get float32 cosines. `ops.cosine_table` makes one."""

    table: NDArray[np.float32] = field(repr=False)
    reach: float  # the distance that the last bin stands for
    error: float  # root mean square, on pairs drawn afresh from the samples
    max_error: float
    kernels: ClassVar[Kernels] = Kernels([look_up_cosines])

    def __post_init__(self) -> None:
        # The kernels read the table without bounds checks.
        if np.shape(self.table) != (BINS,):
            raise ValueError(f"a cosine table has {BINS} values, not shape {np.shape(self.table)}")
        if not _REACHES[0] <= self.reach <= _REACHES[1]:
            raise ValueError(
                f"cosine_table: distances of up to {self.reach:.3g} cannot be binned in float32. "
                "Rescale the rows"
            )

    def __call__(self, distances: Any) -> Tensor:
        given, table = tensors(distances, self.table)

        def steps(work: Work, flat: DeviceArray, table: DeviceArray) -> DeviceArray:
            cosines = work.empty(flat.shape, table.dtype)
            look_up_cosines.run(work, flat, table, cosines, self.reach)
            return cosines

        flat = given.reshape(given.size)
        return operation("cosine_table", [flat, table], given.shape, table.dtype, steps)


def cosine_table(
    samples: ArrayLike, others: ArrayLike | None = None, *, pairs: int = 65536, seed: int = 0
) -> CosineTable:
    """Calibrates 256 bins of distance on random pairs of rows, one from each of the two arrays.

    A bin holds its pairs' mean cosine. Distance decides the cosine only among rows of one length,
    so look at `.error`. Without `others`, both rows come from `samples`.

    >>> cosine = pg.ops.cosine_table(np.eye(3), pairs=1000)
    >>> cosine([0.0, 2**0.5]).numpy().round(1).tolist()  # the same row; two at right angles
    [1.0, 0.0]
    """
    left = _rows(samples, "samples")
    right = left if others is None else _rows(others, "others")
    if left.shape[1] != right.shape[1]:
        raise ValueError(
            f"cosine_table: samples has rows of {left.shape[1]} and others of {right.shape[1]}"
        )
    pairs, seed = integer("pairs", pairs), integer("seed", seed)
    if seed < 0:
        raise ValueError(f"cosine_table: seed must be 0 or more, not {seed}")
    if pairs < 1:
        raise ValueError(f"cosine_table: pairs must be 1 or more, not {pairs}")
    generator = np.random.default_rng(seed)
    reach = float(sum(np.linalg.norm(rows, axis=1).max() for rows in (left, right)))

    def draw() -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        bins, cosines = [], []
        for start in range(0, pairs, _PAIRS_AT_ONCE):
            count = min(_PAIRS_AT_ONCE, pairs - start)
            a, b = generator.choice(left, count), generator.choice(right, count)
            bins.append(np.linalg.norm(a - b, axis=1) * (BINS - 1) / reach + 0.5)
            cosines.append(np.vecdot(a, b) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1))
        return np.concatenate(bins).astype(np.intp), np.concatenate(cosines)

    bins, cosines = draw()
    counts = np.bincount(bins, minlength=BINS)
    means = np.bincount(bins, cosines, BINS) / np.maximum(counts, 1)
    # Geometry fixes the ends: equal rows are parallel, and the farthest apart are opposite.
    for end, cosine in ((0, 1.0), (-1, -1.0)):
        if not counts[end]:
            counts[end], means[end] = 1, cosine
    known = np.flatnonzero(counts)
    table = np.interp(np.arange(BINS), known, means[known]).astype(np.float32)
    table.flags.writeable = False

    bins, cosines = draw()
    errors = np.abs(table[bins] - cosines)
    return CosineTable(table, reach, float(np.sqrt(np.mean(errors**2))), float(errors.max()))


def _rows(given: ArrayLike, name: str) -> NDArray[np.float64]:
    array = np.asarray(given)
    if dtype_kind(array.dtype) not in "biuf":
        raise TypeError(f"cosine_table: {name} must hold real numbers, not {array.dtype}")
    if array.ndim < 2 or array.size == 0:
        raise ValueError(f"cosine_table: {name} must hold some rows, but has shape {array.shape}")
    rows = array.reshape(-1, array.shape[-1]).astype(np.float64)
    with np.errstate(over="ignore"):
        lengths = np.linalg.norm(rows, axis=1)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise ValueError(f"cosine_table: a row of {name} is zero or not finite, so has no cosine")
    return rows
