"""Wrong answers to lesson 1, each with a pattern for the reason that it fails."""

WRONG = {
    "fahrenheit": [
        (
            """\
%%kernel --exercise fahrenheit
def to_fahrenheit(celsius, fahrenheit):
    i = index()
    fahrenheit[i] = 68
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise fahrenheit
def to_fahrenheit(celsius, fahrenheit):
    if index() == 0:
        for i in range(celsius.size):
            fahrenheit[i] = celsius[i] * 1.8 + 32
""",
            "over budget: .*global writes",
        ),
    ],
    "reverse": [
        (
            """\
%%kernel --exercise reverse
def reverse(x, y):
    i = index()
    y[i] = x[x.size - i]
""",
            "out of bounds",
        ),
        (
            """\
%%kernel --exercise reverse
def reverse(x, y):
    i = index()
    y[i] = x[i]
""",
            "differ",
        ),
    ],
    "pair-means": [
        (
            """\
%%kernel --exercise pair-means
def pair_means(x, y):
    i = index()
    y[i] = x[2 * i]
""",
            "differ",
        ),
        (
            """\
%%kernel --exercise pair-means
def pair_means(x, y):
    i = index()
    y[i] = (x[2 * i] + x[2 * i - 1]) / 2
""",
            "out of bounds",
        ),
    ],
    "climbs": [
        (
            """\
%%kernel --exercise climbs
def climb_table(villages, huts, climbs):
    i, j = index()
    climbs[i, j] = max(huts[i] - villages[j], 0)
""",
            "out of bounds|differ",
        ),
        (
            """\
%%kernel --exercise climbs
def climb_table(villages, huts, climbs):
    i, j = index()
    climbs[i, j] = abs(huts[j] - villages[i])
""",
            "differ",
        ),
    ],
}
