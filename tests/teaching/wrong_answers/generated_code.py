"""Wrong answers to lesson 13: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.generated_code import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "from-wgsl": [
        # select is read in the order of where.
        (RIGHT["from-wgsl"].replace("t % 2 == 0", "t % 2 != 0"), "differ"),
        # No barrier.
        (RIGHT["from-wgsl"].replace("    barrier()\n", ""), "race"),
    ],
    "eager-where": [
        # Only the negative codes are made safe.
        (RIGHT["eager-where"].replace("table[nearest]", "table[max(code, 0)]"), "out of bounds"),
        # A code that is too large gets the last entry.
        (RIGHT["eager-where"].replace("code == nearest", "code >= 0"), "differ"),
    ],
    "packed-bytes": [
        # A pixel spills into the next.
        (RIGHT["packed-bytes"].replace("min(pixel + amount, 255)", "(pixel + amount)"), "differ"),
        # The word is read for each byte.
        (RIGHT["packed-bytes"].replace("(word >>", "(words[i] >>"), "over budget"),
    ],
}
