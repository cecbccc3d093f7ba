"""Wrong answers to lesson 8: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.stencils import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "slope": [
        # No guard at the right edge.
        (RIGHT["slope"].replace("min(j + 1, columns - 1)", "j + 1"), "out of bounds"),
        # It wraps where it should clamp.
        (RIGHT["slope"].replace("max(i - 1, 0)", "(i - 1) % rows"), "differ"),
    ],
    "image-filter": [
        # The axes of the window are swapped.
        (
            RIGHT["image-filter"].replace(
                "a - tall // 2, j + b - wide // 2", "a - wide // 2, j + b - tall // 2"
            ),
            "differ",
        ),
        # The weights are flipped.
        (RIGHT["image-filter"].replace("weights[a, b]", "weights[tall - 1 - a, b]"), "differ"),
        # No guard at the top.
        (RIGHT["image-filter"].replace("0 <= row < rows", "row < rows"), "out of bounds"),
    ],
    "erode": [
        # No barrier.
        (RIGHT["erode"].replace("    barrier()\n", ""), "race|uninitialized"),
        # The window comes from global memory.
        (
            RIGHT["erode"].replace("tile[ty + a, tx + b]", "pixel(image, i + a - 1, j + b - 1)"),
            "over budget",
        ),
    ],
    "tiled-blur": [
        # Only 256 cells are loaded.
        (RIGHT["tiled-blur"].replace("22 * 22, 256", "256, 256"), "uninitialized"),
        # No barrier.
        (RIGHT["tiled-blur"].replace("    barrier()\n", ""), "race|uninitialized"),
        # Every thread loads the whole tile.
        (RIGHT["tiled-blur"].replace("ty * 16 + tx, 22 * 22, 256", "22 * 22"), "race|redundant"),
    ],
}
