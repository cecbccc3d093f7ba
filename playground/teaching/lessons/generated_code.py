"""Lesson 13: what the CPU and WGSL code really look like."""

import numpy as np

from playground.teaching.lessons import Array, Shipped


def _sorted_pairs(x: Array) -> dict[str, Array]:
    pairs = np.append(x, np.zeros(x.size % 2, x.dtype)).reshape(-1, 2)
    return {"y": np.sort(pairs, axis=1).ravel()[: x.size]}


def _coded(rng: np.random.Generator, n: int, entries: int) -> dict[str, Array]:
    codes = rng.integers(0, entries, n, dtype=np.int32)
    codes[1::4] = rng.integers(-3, 0, codes[1::4].size)
    codes[2::5] = entries + rng.integers(0, 3, codes[2::5].size)
    return {"table": 1 + rng.random(entries, dtype=np.float32), "codes": codes}


def _looked_up(table: Array, codes: Array) -> dict[str, Array]:
    return {"y": np.where((codes >= 0) & (codes < table.size), table.take(codes, mode="clip"), 0)}


def _brightened(words: Array, amount: int) -> dict[str, Array]:
    pixels = words.view(np.uint8).astype(np.int32)
    return {"out": np.minimum(pixels + amount, 255).astype(np.uint8).view(np.uint32)}


EXERCISES = (
    Shipped(
        "from-wgsl",
        inputs=lambda rng, n: {"x": rng.standard_normal(n, dtype=np.float32)},
        ref=_sorted_pairs,
        sizes=range(1, 301),
        over=lambda x: x.shape,
        block=64,
        budget={"global_reads": 1, "global_writes": 1},
        hints=[
            "Go line by line, with the table above. `var<workgroup>` is `shared`, `member` is "
            "`thread_idx`, and `group` is `block_idx`. `^` is exclusive or, as in Python.",
            "`select(a, b, condition)` gives `b` where the condition holds. In Python that is "
            "`b if condition else a`.",
        ],
        solution="""\
def sort_pairs(x, y):
    tile = shared(64, f32)
    t = thread_idx.x
    i = block_idx.x * 64 + t
    mine = x[i] if i < x.size else 0
    tile[t] = mine
    barrier()
    other = tile[t ^ 1]  # 0 pairs with 1, 2 with 3, and so on
    if i < y.size:
        y[i] = min(mine, other) if t % 2 == 0 else max(mine, other)
""",
    ),
    Shipped(
        "eager-where",
        inputs=_coded,
        ref=_looked_up,
        sizes=(range(1, 301), range(1, 11)),
        over=lambda codes: codes.shape,
        budget={"global_reads": 4, "global_writes": 1},
        hints=[
            "`where` is a function. Its arguments are worked out before it chooses, so every "
            "thread reads `table[code]`, valid or not.",
            "Either skip the read, with `a if valid else b`, or make it safe for every thread: "
            "`clamp` moves an index inside the table.",
        ],
        solution="""\
def look_up(table, codes, y):
    i = index()
    code = codes[i]
    nearest = clamp(code, 0, table.size - 1)  # every thread can read this one
    y[i] = where(code == nearest, table[nearest], 0)
    # With a branch, it would be: table[code] if code == nearest else 0
""",
    ),
    Shipped(
        "packed-bytes",
        inputs=lambda rng, n: {
            "words": rng.integers(0, 2**32, n, dtype=np.uint32),
            "amount": int(rng.integers(20, 120)),
        },
        ref=_brightened,
        sizes=range(1, 301),
        over=lambda words: words.shape,
        budget={"global_reads": 1, "global_writes": 1},
        hints=[
            "Read the word once. Its byte `k` is `(word >> (8 * k)) & 255`, for `k` from 0 to 3.",
            "Add `amount` to the byte and limit it with `min(..., 255)`. Otherwise it would "
            "carry into the next pixel.",
            "Start with `result = u32(0)`, put each byte back with `result |= pixel << (8 * k)`, "
            "and store the word once.",
        ],
        solution="""\
def brighten(words, amount, out):
    i = index()
    word = words[i]
    result = u32(0)
    for k in unroll(range(4)):
        pixel = (word >> (8 * k)) & 255
        result |= min(pixel + amount, 255) << (8 * k)
    out[i] = result  # the word is this thread's alone, so it needs no atomics
""",
    ),
)
