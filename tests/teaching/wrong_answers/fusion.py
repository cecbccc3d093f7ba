"""Wrong answers to lesson 11: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.fusion import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "fuse-chain": [
        # x is read twice.
        (RIGHT["fuse-chain"].replace("= value + h", "= x[i, j] + h"), "over budget"),
        # The bias is broadcast the wrong way.
        (RIGHT["fuse-chain"].replace("bias[j]", "bias[i % bias.size]"), "differ"),
    ],
    "fuse-neighbours": [
        # The guard is that of x.
        (RIGHT["fuse-neighbours"].replace("i < y.size", "i < x.size"), "out of bounds"),
        # The two steps are in the wrong order.
        (
            RIGHT["fuse-neighbours"].replace(
                "tanh(x[i + 1]) - tanh(x[i])", "tanh(x[i + 1] - x[i])"
            ),
            "differ",
        ),
    ],
    "fuse-norm": [
        # The inputs are read again.
        (
            RIGHT["fuse-norm"].replace("h[k] / size", "(x[row, j] + skip[row, j]) / size"),
            "over budget",
        ),
        # Each thread has only its own sum.
        (RIGHT["fuse-norm"].replace("subgroup.sum(squares)", "squares"), "differ"),
        # The row is taken to be full.
        (RIGHT["fuse-norm"].replace("/ columns", "/ 128"), "differ"),
    ],
}
