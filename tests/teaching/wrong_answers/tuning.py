"""Wrong answers to lesson 10: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.tuning import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "items-per-thread": [
        # Each thread takes neighbours.
        (
            RIGHT["items-per-thread"].replace(
                "k * BLOCK + thread_idx.x", "thread_idx.x * ITEMS + k"
            ),
            "over budget: .*sectors",
        ),
        # One block size is assumed.
        (
            RIGHT["items-per-thread"].replace("k * BLOCK", "k * 32"),
            "race|redundant|never|unwritten",
        ),
    ],
    "any-block-size": [
        # The middle value is added twice.
        (
            RIGHT["any-block-size"].replace(
                "if t + half < live:", "if t < half and t + half < BLOCK:"
            ),
            "differ",
        ),
        # The tile holds integers.
        (RIGHT["any-block-size"].replace("f32", "i32"), "differ"),
        # No barrier between the rounds.
        (RIGHT["any-block-size"].replace("        barrier()\n", ""), "race"),
        # One thread adds them all.
        (
            RIGHT["any-block-size"]
            .replace("live > 1", "live > BLOCK")
            .replace(
                "t == 0:", "t == 0:\n        for k in range(1, BLOCK): values[0] += values[k]"
            ),
            "over budget",
        ),
    ],
    "tunable-window": [
        # The halo is taken to fit in one block.
        (
            RIGHT["tunable-window"].replace(
                "tile.size, BLOCK", "min(tile.size, BLOCK * (ITEMS + 1)), BLOCK"
            ),
            "uninitialized",
        ),
        # The window comes from global memory.
        (
            RIGHT["tunable-window"].replace("tile[cell + offset]", "x[start + cell + offset]"),
            "over budget",
        ),
        # No barrier.
        (RIGHT["tunable-window"].replace("    barrier()\n", ""), "race|uninitialized"),
    ],
}
