"""Wrong answers to lesson 12: each is a solution with a mistake planted in it."""

from playground.teaching.lessons.attention import EXERCISES

RIGHT = {exercise.name: exercise.task.solution for exercise in EXERCISES}

WRONG = {
    "softmax-rows": [
        # The maximum starts at zero.
        (RIGHT["softmax-rows"].replace("-np.inf", "0"), "differ|NaN"),
        # The row's first score stands in for its maximum.
        (
            RIGHT["softmax-rows"].replace("subgroup.max(top)", "subgroup.broadcast(top)"),
            "differ|NaN",
        ),
        # The maximum is that of the first 32 columns.
        (
            RIGHT["softmax-rows"].replace(
                "columns, 32):\n        top", "min(columns, 32), 32):\n        top"
            ),
            "differ|NaN",
        ),
        # Every thread adds up the whole row.
        (
            RIGHT["softmax-rows"]
            .replace(
                "0\n    for j in range(thread_idx.x, columns, 32)", "0\n    for j in range(columns)"
            )
            .replace("subgroup.sum(total)", "total"),
            "over budget",
        ),
    ],
    "online-total": [
        # The maximum starts at zero.
        (RIGHT["online-total"].replace("-np.inf", "0"), "differ"),
        # The total is not rescaled.
        (RIGHT["online-total"].replace("total * exp(top - new_top)", "total"), "differ"),
    ],
    "attention": [
        # No maximum is subtracted.
        (
            RIGHT["attention"].replace("exp(top - new_top), exp(score - new_top)", "1, exp(score)"),
            "differ|NaN",
        ),
        # Only the total is rescaled.
        (RIGHT["attention"].replace("mixed * shrink", "mixed"), "differ"),
        # The scores are not scaled.
        (RIGHT["attention"].replace("        score /= sqrt(depth)\n", ""), "differ"),
    ],
    "table-attention": [
        # No barrier.
        (RIGHT["table-attention"].replace("    barrier()\n", ""), "race"),
        # No maximum is subtracted.
        (RIGHT["table-attention"].replace("score - subgroup.max(score)", "score"), "differ|NaN"),
        # The scores are shared, and not the weights.
        (
            RIGHT["table-attention"]
            .replace("exp(score - subgroup.max(score))", "score - subgroup.max(score)")
            .replace("weights[k_codes[j]]", "exp(weights[k_codes[j]])"),
            "work out exp",
        ),
        # The table is read for every key.
        (
            RIGHT["table-attention"].replace(
                "weights[k_codes[j]]", "exp(table[q_codes[i], k_codes[j]] - table[q_codes[i], 0])"
            ),
            "over budget",
        ),
    ],
}
