"""Lesson 9: matrix products, from naive to register tiles."""

import numpy as np

from playground.teaching.lessons import Array, Shipped

_SIDES = range(1, 41)


def _halves(rng: np.random.Generator, *shape: int) -> Array:
    """They add up exactly in any order, and unlike whole numbers they show a tile of integers."""
    return rng.integers(2, 20, shape).astype(np.float32) / 2


def _factors(rng: np.random.Generator, m: int, k: int, n: int) -> dict[str, Array]:
    return {"a": _halves(rng, m, k), "b": _halves(rng, k, n)}


def _product(a: Array, b: Array) -> dict[str, Array]:
    return {"c": a @ b}


def _steps(a: Array) -> int:
    return int(-(-a.shape[1] // 16))


EXERCISES = (
    Shipped(
        "matmul-naive",
        inputs=_factors,
        ref=_product,
        sizes=(_SIDES, _SIDES, _SIDES),
        over=lambda c: c.shape,
        block=(16, 16),
        budget={"global_reads": lambda a: 2 * a.shape[1], "global_writes": 1},
        hints=[
            "x runs along a row, so `row, column = global_idx.y, global_idx.x`. Guard both "
            "against the shape of `c`.",
            "Add up `a[row, p] * b[p, column]` for `p in range(k)` in a variable, and store it "
            "once, after the loop.",
        ],
        solution="""\
def matmul_naive(a, b, c):
    row, column = global_idx.y, global_idx.x
    m, k = a.shape
    n = b.shape[1]
    if row < m and column < n:
        total = 0  # a register: `c[row, column] += ...` would go to memory on every trip
        for p in range(k):
            total += a[row, p] * b[p, column]
        c[row, column] = total
""",
    ),
    Shipped(
        "matmul-tiled",
        inputs=_factors,
        ref=_product,
        sizes=[(_SIDES, _SIDES, _SIDES), (21, 37, 35)],
        over=lambda c: c.shape,
        block=(16, 16),
        budget={"global_reads": lambda a: 2 * _steps(a), "global_writes": 1},
        hints=[
            "Each trip of `for start in range(0, k, 16)` has four parts: load, barrier, "
            "multiply, barrier.",
            "A thread loads `a[row, start + tx]` into `tile_a[ty, tx]`, and "
            "`b[start + ty, column]` into `tile_b[ty, tx]`. Where that is outside the matrix, it "
            "stores 0.",
            "Between the barriers, add `tile_a[ty, p] * tile_b[p, tx]` for `p in range(16)`. "
            "Guard the store into `c`, but not the loop.",
        ],
        solution="""\
def entry(matrix, i, j):
    # Zeros beyond the edge add nothing to a product.
    return matrix[i, j] if i < matrix.shape[0] and j < matrix.shape[1] else 0

def matmul_tiled(a, b, c):
    tile_a = shared((16, 16), f32)
    tile_b = shared((16, 16), f32)
    tx, ty = thread_idx.x, thread_idx.y
    row, column = global_idx.y, global_idx.x
    total = 0
    for start in range(0, a.shape[1], 16):
        tile_a[ty, tx] = entry(a, row, start + tx)
        tile_b[ty, tx] = entry(b, start + ty, column)
        barrier()  # the tiles are full
        for p in range(16):
            total += tile_a[ty, p] * tile_b[p, tx]
        barrier()  # nobody needs them any more
    if row < c.shape[0] and column < c.shape[1]:
        c[row, column] = total
""",
    ),
    Shipped(
        "distances",
        inputs=lambda rng, m, n: {"a": _halves(rng, m, 16), "b": _halves(rng, n, 16)},
        ref=lambda a, b: {"d": ((a[:, None] - b[None]) ** 2).sum(axis=2)},
        sizes=(_SIDES, _SIDES),
        over=lambda d: d.shape,
        block=(16, 16),
        budget={"global_reads": 2, "global_writes": 1},
        hints=[
            "A thread has two jobs: it loads for the block, and it computes for itself. Which "
            "of them does a thread beyond the edge of `d` still have?",
            "Remove the `return`. Guard each load by the array that it reads, `i < m` for `a` and "
            "`other < n` for `b`, and guard the sum and the store by `i < m and j < n`.",
        ],
        solution="""\
def distances(a, b, d):
    tile_a = shared((16, 16), f32)
    tile_b = shared((16, 17), f32)  # padded: a warp reads down a column
    tx, ty = thread_idx.x, thread_idx.y
    i, j = global_idx.y, global_idx.x
    m, n = d.shape
    other = block_idx.x * 16 + ty  # the point of b that this thread helps to load
    # Each access has its own guard. A thread with no element of d still loads.
    if i < m:
        tile_a[ty, tx] = a[i, tx]
    if other < n:
        tile_b[ty, tx] = b[other, tx]
    barrier()
    if i < m and j < n:
        total = 0
        for p in range(16):
            total += (tile_a[ty, p] - tile_b[tx, p]) ** 2
        d[i, j] = total
""",
    ),
    Shipped(
        "matmul-registers",
        inputs=_factors,
        ref=_product,
        sizes=[(1, 1, 1), (3, 2, 5), (19, 17, 35), (64, 16, 64), (67, 37, 130), (131, 5, 66)],
        grid=lambda c: (-(-c.shape[1] // 64), -(-c.shape[0] // 64)),
        block=(16, 16),
        budget={
            "global_reads": lambda a: 8 * _steps(a),
            "shared_reads": lambda a: 8 * 16 * _steps(a),
            "global_writes": 16,
        },
        hints=[
            "Let `totals[i, j]` belong to row `top + ty + 16 * i` and column `left + tx + 16 * j` "
            "of `c`. Set all 16 to zero first. Get the results right, then meet the budget.",
            "In each step, for `i in range(4)`, a thread loads `tile_a[ty + 16 * i, tx]` and "
            "`tile_b[ty, tx + 16 * i]`, with zeros beyond the edges.",
            "For each `p`, first copy the four `tile_a[ty + 16 * i, p]` and the four "
            "`tile_b[p, tx + 16 * j]` into two `local(4, f32)` arrays. Make the 16 products "
            "from those copies.",
        ],
        solution="""\
def entry(matrix, i, j):
    return matrix[i, j] if i < matrix.shape[0] and j < matrix.shape[1] else 0

def matmul_registers(a, b, c):
    tile_a = shared((64, 16), f32)
    tile_b = shared((16, 64), f32)
    totals = local((4, 4), f32)
    from_a = local(4, f32)
    from_b = local(4, f32)
    tx, ty = thread_idx.x, thread_idx.y
    top, left = block_idx.y * 64, block_idx.x * 64
    for i in unroll(range(4)):
        for j in unroll(range(4)):
            totals[i, j] = 0

    for start in range(0, a.shape[1], 16):
        for i in range(4):
            tile_a[ty + 16 * i, tx] = entry(a, top + ty + 16 * i, start + tx)
            tile_b[ty, tx + 16 * i] = entry(b, start + ty, left + tx + 16 * i)
        barrier()
        for p in range(16):
            for i in unroll(range(4)):  # 8 reads of shared memory...
                from_a[i] = tile_a[ty + 16 * i, p]
                from_b[i] = tile_b[p, tx + 16 * i]
            for i in unroll(range(4)):  # ...feed 16 products
                for j in unroll(range(4)):
                    totals[i, j] += from_a[i] * from_b[j]
        barrier()

    # A thread's columns are 16 apart, so neighbouring threads write neighbouring elements.
    for i in unroll(range(4)):
        for j in unroll(range(4)):
            row, column = top + ty + 16 * i, left + tx + 16 * j
            if row < c.shape[0] and column < c.shape[1]:
                c[row, column] = totals[i, j]
""",
    ),
)
