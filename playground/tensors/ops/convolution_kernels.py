"""The kernels of `conv2d`."""

from __future__ import annotations

from playground.tensors.ops.arithmetic import add_product, total_type
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.row_access import load_items
from playground.tensors.ops.vocabulary import Array, Comptime, index, local, unroll

Pair = tuple[int, int]


@library_kernel(over="taps.shape")
def group_filters(weight: Array, taps: Array) -> None:
    """Puts the weights in the order in which `correlate` reads them. Spare filters are zeros."""
    group, i, j, channel, member = index()
    own = group * taps.shape[4] + member
    taps[group, i, j, channel, member] = weight[own, channel, i, j] if own < len(weight) else 0


@library_kernel(
    over="y.shape[0], taps.shape[0], blocks(y.shape[2], ROWS), y.shape[3]",
    choices={"ROWS": (1, 2, 4, 8)},
)
def correlate(
    x: Array,
    taps: Array,
    bias: Array,
    y: Array,
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    STRIDE: Comptime[Pair] = (1, 1),
    FILTERS: Comptime[int] = 4,
    ROWS: Comptime[int] = 2,
) -> None:
    """A thread applies a group of filters in several rows, so that it uses each number often.

    `taps` are the weights as `group_filters` writes them, in groups of FILTERS.
    """
    image, group, band, column = index()
    _, height, width, channels, members = taps.shape
    assert members == FILTERS, "the groups of taps must have FILTERS members"
    # Left unmultiplied, neighbouring threads' pixels are known to be neighbours.
    left = (column if STRIDE[1] == 1 else column * STRIDE[1]) - padding[1]
    wide = total_type(y)
    totals = local((ROWS, FILTERS), wide)
    for r in unroll(range(ROWS)):
        for f in unroll(range(FILTERS)):
            totals[r, f] = 0

    for i in range(height):
        for j in range(width):
            top, v = i * dilation[0] - padding[0], left + j * dilation[1]
            for channel in range(channels):
                factors = load_items(taps, (group, i, j, channel, 0), FILTERS)
                for r in unroll(range(ROWS)):
                    u = top + min(band * ROWS + r, y.shape[2] - 1) * STRIDE[0]
                    inside = 0 <= u < x.shape[2] and 0 <= v < x.shape[3]
                    pixel = wide(x[image, channel, u, v] if inside else 0)
                    for f in unroll(range(FILTERS)):
                        factor = wide(factors[f])
                        totals[r, f] = add_product(totals[r, f], factor, pixel, y.dtype.kind)

    for r in unroll(range(ROWS)):
        for f in unroll(range(FILTERS)):
            own, row = group * FILTERS + f, band * ROWS + r
            if own < y.shape[1] and row < y.shape[2]:
                total = totals[r, f] if bias is None else totals[r, f] + wide(bias[own])
                y[image, own, row, column] = total
