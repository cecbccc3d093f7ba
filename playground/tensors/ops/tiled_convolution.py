"""The kernel of `conv2d` for many channels and filters on a GPU."""

from __future__ import annotations

from playground.tensors.ops.arithmetic import total_type
from playground.tensors.ops.convolution_kernels import Pair
from playground.tensors.ops.library import library_kernel
from playground.tensors.ops.tiles import (
    DEPTH,
    deposit_across,
    fetch_across,
    fill,
    multiply,
    own,
    place,
    seat,
)
from playground.tensors.ops.vocabulary import (
    Array,
    Comptime,
    barrier,
    block_idx,
    i32,
    local,
    shared,
    unroll,
)


@library_kernel(
    block="256",
    grid="blocks(y.size // y.shape[1], 16 * PIXELS), blocks(y.shape[1], 16 * FILTERS)",
    choices={"FILTERS": (4, 8), "PIXELS": (4, 8)},
)
def correlate_tiled(
    x: Array,
    taps: Array,
    bias: Array,
    y: Array,
    padding: Pair = (0, 0),
    dilation: Pair = (1, 1),
    stride: Pair = (1, 1),
    FILTERS: Comptime[int] = 4,
    PIXELS: Comptime[int] = 4,
) -> None:
    """A tiled product of filters by pixels, whose inner axis is the channels of each tap in turn.

    `taps` are the weights as `group_filters` writes them, in one group of whole fours.
    """
    assert FILTERS in (4, 8) and PIXELS in (4, 8), "FILTERS and PIXELS are 4 or 8"
    assert len(taps) == 1 and taps.shape[4] % 4 == 0, "the taps must be one group of whole fours"
    wide, (images, _, rows, columns) = total_type(y), y.shape
    tile_w, tile_x = shared((DEPTH, 16 * FILTERS), wide), shared((DEPTH, 16 * PIXELS), wide)
    next_w, next_x = local((FILTERS // 4, 4), wide), local((PIXELS // 4, 4), wide)
    totals = local((FILTERS, PIXELS), wide)
    fill(totals, 0)

    # All of a thread's pieces have the same four pixels. They are 16 or 32 apart, so that
    # neighbouring threads read and write neighbouring ones.
    (ty, tx), top, side = seat(), block_idx.y * 16 * FILTERS, block_idx.x * 16 * PIXELS
    corners = local((4, 3), i32)
    for item in unroll(range(4)):
        pixel = min(side + place(0, 4 * PIXELS)[1] + 4 * PIXELS * item, images * rows * columns - 1)
        corners[item, 0] = pixel // (rows * columns)
        corners[item, 1] = pixel // columns % rows * stride[0] - padding[0]
        corners[item, 2] = pixel % columns * stride[1] - padding[1]

    _, height, width, channels, _ = taps.shape
    for i in range(height):
        for j in range(width):
            for start in range(0, channels, DEPTH):
                fetch_across(next_w, taps[0, i, j], top, start, channels, 4)
                for piece in unroll(range(len(next_x))):
                    channel = start + place(piece, 4 * PIXELS)[0]
                    for item in unroll(range(4)):
                        u = corners[item, 1] + i * dilation[0]
                        v = corners[item, 2] + j * dilation[1]
                        inside = 0 <= u < x.shape[2] and 0 <= v < x.shape[3] and channel < channels
                        next_x[piece, item] = x[corners[item, 0], channel, u, v] if inside else 0
                deposit_across(tile_w, next_w)
                deposit_across(tile_x, next_x)
                barrier()
                multiply(totals, tile_w, tile_x, ty, tx)
                barrier()

    for j in unroll(range(PIXELS)):
        pixel = side + tx + 16 * (j // 4) + 4 * PIXELS * (j % 4)
        image, row, column = pixel // (rows * columns), pixel // columns % rows, pixel % columns
        for i in unroll(range(FILTERS)):
            member = top + own(ty, i)
            if image < images and member < y.shape[1]:
                total = totals[i, j] if bias is None else totals[i, j] + wide(bias[member])
                y[image, member, row, column] = total
