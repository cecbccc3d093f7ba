"""Lesson 8: stencils on images."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playground.teaching.lessons import Array, Shipped

_SIDES = range(1, 51)


def _picture(rng: np.random.Generator, rows: int, columns: int) -> dict[str, Array]:
    # No pixel is near zero, so a zero that stands in for one always shows.
    return {"image": 1 + rng.random((rows, columns), dtype=np.float32)}


def _windows(image: Array, radius: int) -> Array:
    return sliding_window_view(np.pad(image, radius, mode="edge"), (2 * radius + 1,) * 2)


def _blocks(image: Array) -> int:
    return int(-(-image.shape[0] // 16) * -(-image.shape[1] // 16))


def _slope(ground: Array, spacing: float) -> dict[str, Array]:
    around = _windows(ground, 1)
    across, down = around[..., 1, 2] - around[..., 1, 0], around[..., 2, 1] - around[..., 0, 1]
    return {"steepness": np.hypot(across, down) / np.float32(2 * spacing)}


def _filtered(image: Array, weights: Array) -> dict[str, Array]:
    padded = np.pad(image, [(side // 2, side // 2) for side in weights.shape])
    return {"out": (sliding_window_view(padded, weights.shape) * weights).sum(axis=(2, 3))}


EXERCISES = (
    Shipped(
        "slope",
        inputs=lambda rng, rows, columns: {
            "ground": rng.uniform(200, 1000, (rows, columns)).astype(np.float32),
            "spacing": float(rng.integers(10, 100)),
        },
        ref=_slope,
        sizes=(_SIDES, _SIDES),
        over=lambda ground: ground.shape,
        budget={"global_reads": 4, "global_writes": 1},
        hints=[
            "Start with `i, j = index()`. The four neighbours are in rows `i - 1` and `i + 1`, "
            "and in columns `j - 1` and `j + 1`.",
            "At the border the nearest point stands in. The row above is `max(i - 1, 0)`, and "
            "the row below is `min(i + 1, rows - 1)`.",
        ],
        solution="""\
def slope(ground, spacing, steepness):
    i, j = index()
    rows, columns = ground.shape
    across = ground[i, min(j + 1, columns - 1)] - ground[i, max(j - 1, 0)]
    down = ground[min(i + 1, rows - 1), j] - ground[max(i - 1, 0), j]
    steepness[i, j] = sqrt(across**2 + down**2) / (2 * spacing)
""",
    ),
    Shipped(
        "image-filter",
        inputs=lambda rng, rows, columns, tall, wide: {
            **_picture(rng, rows, columns),
            "weights": rng.uniform(0.1, 1, (tall, wide)).astype(np.float32),
        },
        ref=_filtered,
        sizes=[(_SIDES, _SIDES, 3, 5), (2, 3, 1, 1), (19, 37, 7, 1), (33, 18, 5, 3)],
        over=lambda image: image.shape,
        budget={"global_reads": lambda weights: 2 * weights.size, "global_writes": 1},
        hints=[
            "Loop over the weights, not over the image: `for a in range(tall)`, and inside it "
            "`for b in range(wide)`.",
            "The middle weight lies on the thread's own pixel, so `weights[a, b]` lies on row "
            "`i + a - tall // 2` and column `j + b - wide // 2`.",
            "A pixel outside adds nothing, so skip it: "
            "`if 0 <= row < rows and 0 <= column < columns`.",
        ],
        solution="""\
def image_filter(image, weights, out):
    i, j = index()
    rows, columns = image.shape
    tall, wide = weights.shape
    total = 0
    for a in range(tall):
        for b in range(wide):
            row, column = i + a - tall // 2, j + b - wide // 2
            if 0 <= row < rows and 0 <= column < columns:
                total += weights[a, b] * image[row, column]
    out[i, j] = total
""",
    ),
    Shipped(
        "erode",
        inputs=_picture,
        ref=lambda image: {"out": _windows(image, 1).min(axis=(2, 3))},
        sizes=(_SIDES, _SIDES),
        over=lambda image: image.shape,
        block=(16, 16),
        budget={
            "global_reads": 8,
            "total_global_reads": lambda image: 18 * 18 * _blocks(image),
            "global_writes": 1,
        },
        hints=[
            "The tile has 18 x 18 = 324 cells. Count those that are loaded: 256 in the middle, "
            "and four strips of 16.",
            "Nothing loads the four corners. Give `tile[0, 0]` to the thread with `tx == 0 and "
            "ty == 0`, and likewise the other three.",
        ],
        solution="""\
def pixel(image, i, j):
    rows, columns = image.shape
    return image[clamp(i, 0, rows - 1), clamp(j, 0, columns - 1)]

def erode(image, out):
    tile = shared((18, 18), f32)
    tx, ty = thread_idx.x, thread_idx.y
    i, j = global_idx.y, global_idx.x
    # The way to the halo, or 0 for a thread that is not beside it.
    dy = -1 if ty == 0 else 1 if ty == 15 else 0
    dx = -1 if tx == 0 else 1 if tx == 15 else 0
    tile[ty + 1, tx + 1] = pixel(image, i, j)
    if dy != 0:
        tile[ty + 1 + dy, tx + 1] = pixel(image, i + dy, j)
    if dx != 0:
        tile[ty + 1, tx + 1 + dx] = pixel(image, i, j + dx)
    if dy != 0 and dx != 0:  # the four corners
        tile[ty + 1 + dy, tx + 1 + dx] = pixel(image, i + dy, j + dx)
    barrier()
    if i < out.shape[0] and j < out.shape[1]:
        darkest = tile[ty, tx]
        for a in range(3):
            for b in range(3):
                darkest = min(darkest, tile[ty + a, tx + b])
        out[i, j] = darkest
""",
    ),
    Shipped(
        "tiled-blur",
        inputs=_picture,
        ref=lambda image: {"out": _windows(image, 3).mean(axis=(2, 3))},
        sizes=(_SIDES, _SIDES),
        over=lambda image: image.shape,
        block=(16, 16),
        budget={
            "global_reads": 9,
            "total_global_reads": lambda image: 22 * 22 * _blocks(image),
            "global_writes": 1,
        },
        hints=[
            "`tile[0, 0]` holds the pixel at row `block_idx.y * 16 - 3` and column "
            "`block_idx.x * 16 - 3`. Clamp each pixel's row and column as you load it.",
            "Share the loading out with `for cell in range(ty * 16 + tx, 22 * 22, 256)`. Then "
            "`cell // 22` is the row in the tile and `cell % 22` the column.",
            "After the barrier, a thread's window starts at `tile[ty, tx]`. Guard only this "
            "second half: threads beyond the image have cells to load too.",
        ],
        solution="""\
def tiled_blur(image, out):
    tile = shared((22, 22), f32)
    rows, columns = image.shape
    tx, ty = thread_idx.x, thread_idx.y
    top, left = block_idx.y * 16 - 3, block_idx.x * 16 - 3

    # Every thread loads, even one that has no pixel of its own.
    for cell in range(ty * 16 + tx, 22 * 22, 256):
        a, b = cell // 22, cell % 22
        tile[a, b] = image[clamp(top + a, 0, rows - 1), clamp(left + b, 0, columns - 1)]
    barrier()

    i, j = global_idx.y, global_idx.x
    if i < rows and j < columns:
        total = 0
        for a in range(7):
            for b in range(7):
                total += tile[ty + a, tx + b]
        out[i, j] = total / 49
""",
    ),
)
