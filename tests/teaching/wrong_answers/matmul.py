"""Wrong answers to lesson 9: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.matmul import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "matmul-naive": [
        # No guard on the columns.
        (RIGHT["matmul-naive"].replace(" and column < n", ""), "out of bounds"),
        # The total lives in global memory.
        (
            RIGHT["matmul-naive"]
            .replace("total += a", "c[row, column] += a")
            .replace("c[row, column] = total", ""),
            "over budget",
        ),
    ],
    "matmul-tiled": [
        # No second barrier.
        (
            RIGHT["matmul-tiled"].replace("        barrier()  # nobody needs them any more\n", ""),
            "race",
        ),
        # The last, partial step is left out.
        (RIGHT["matmul-tiled"].replace("a.shape[1], 16", "a.shape[1] - 15, 16"), "differ"),
        # A tile holds integers.
        (RIGHT["matmul-tiled"].replace("f32", "i32", 1), "differ"),
        # One operand skips its tile.
        (
            RIGHT["matmul-tiled"].replace("tile_b[p, tx]", "entry(b, start + p, column)"),
            "over budget",
        ),
    ],
    "distances": [
        # A load is guarded by the output.
        (RIGHT["distances"].replace("if other < n:", "if other < n and i < m:"), "uninitialized"),
        # No barrier.
        (RIGHT["distances"].replace("    barrier()\n", ""), "race|uninitialized"),
    ],
    "matmul-registers": [
        # Each product reads shared memory.
        (
            RIGHT["matmul-registers"].replace(
                "from_a[i] * from_b[j]", "tile_a[ty + 16 * i, p] * from_b[j]"
            ),
            "over budget: .*shared reads",
        ),
        # No second barrier.
        (
            RIGHT["matmul-registers"].replace("from_b[j]\n        barrier()\n", "from_b[j]\n"),
            "race",
        ),
        # Only the first block along x is right.
        (
            RIGHT["matmul-registers"].replace("block_idx.x * 64", "block_idx.x * 16"),
            "race|redundant|never",
        ),
    ],
}
