"""Random programs on rows, slices, vectors, complex numbers and generators, against NumPy running
the same text. All their numbers are small and whole, so every result is exact.

PLAYGROUND_RANDOM_ROWS=50 runs fifty times as many.
"""

import os
import random
from itertools import islice

import numpy as np
import pytest
from as_numpy import agrees

import playground as pg

pytestmark = pytest.mark.slow

FACTOR = int(os.environ.get("PLAYGROUND_RANDOM_ROWS", 1))
THREADS = 5
# Each form's gaps take a Number, a Row or a Complex number. W is the rows' width, and H half of it.
FORMS = {
    "N": [
        *("i", "2", "s", "x[i, i % W]", "p[i]['k']", "t[1]", "(s := {N})", "-{N}", "({N} + {N})"),
        *("({N} * {N} % 7)", "sum({R})", "{R}.max()", "np.min({R})", "({R} @ {R} % 9)", "{R}[-1]"),
        *("{R}[i % W]", "{R}.argmax()", "int(any({R} > {N}))", "{C}.real", "{C}.imag", "f({N})"),
        *("sum(x[i, i % 3 : i + H])", "np.sum(x[i - 1 : i + 2, ::-2])", "int(abs({C}) < 3.5)"),
        "sum(v * k for k, v in enumerate({R}) if v > {N})",
        "max(a - b for a, b in zip({R}, reversed(x[i])))",
        "min((k * {N} for k in range(i) if k % 2), default=-1)",
        "cross(x[i, :3], vec({N}, 1, i))[i % 3]",
        "(mat(x[i, :2], ({N}, 2)) @ w[:2])[1]",
        "({N} if {N} > {N} else {N})",
    ],
    "R": [
        *("x[i]", "w", "y[i]", "x[i, ::-1]", "x[(i + 1) % 5, :]", "t[0][i]", "p[i]['v']", "r", "r"),
        *("({R} + {R})", "({R} - {N})", "({R} * {R} % 5)", "abs({R})", "np.minimum({R}, {N})"),
        *("where({R} > {N}, {R}, 1)", "(x if i % 2 else t[0])[i]", "x.max(axis=0)"),
    ],
    "C": [
        *("z[i]", "c", "1j", "complex({N}, {N})", "({C} + {C})", "({C} - {N})", "({C} * z[i])"),
        *("{C}.conjugate()", "sum(z[:i] * {N})", "({C} if {N} > 0 else {C})", "(z[i] ** 2)"),
    ],
}
STATEMENTS = [
    *(
        "s = {N} % 11",
        "s += {N} % 3",
        "c = {C}",
        "r = {R} % 6",
        "y[i] = {R} % 8",
        "y[i] += {R} % 4",
    ),
    *("y[i, 1:] = y[i, :-1]", "y[i, :H] = y[i, -H:] + {N} % 5", "y[i, i % 2 :: 2] = {N} % 9"),
    *(
        "y[i, :2] = {N} % 3, {N} % 4",
        "out[i] += {C}",
        "p[i]['k'] = {N} % 5",
        "p[i]['v'] -= {R} % 3",
    ),
]
# The refusals that keep a long row's meaning that of NumPy.
REFUSALS = "may have changed|fits in variables|an earlier trip"


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, form, depth, walrus=True):
        walrus = walrus and " for " not in form
        while "{" in form:
            at = form.index("{")
            options = [
                each
                for each in FORMS[form[at + 1]]
                if (depth or "{" not in each) and (walrus or ":=" not in each)
            ]
            inner = self.fill(self.random.choice(options), depth - 1, walrus)
            form = form[:at] + inner + form[at + 3 :]
        return form

    def block(self, depth):
        for _ in range(self.random.randint(2, 3)):
            if depth and self.random.random() < 0.3:
                yield self.fill(self.random.choice(["if {N} > {N}:", "for _ in range(i % 3):"]), 1)
                yield from ("    " + line for line in self.block(depth - 1))
            else:
                yield self.fill(self.random.choice(STATEMENTS), 2)

    def program(self):
        first = ["s, c, r = w[0], z[i], x[i] - w", "f = lambda v: v + s"]
        return "\n".join([*first, *self.block(2), "out[i] += c + s + sum(r)"])


def check(seed, backend):
    """Gives whether the program ran. One with long rows may be refused, but never be wrong."""
    body, width = Writer(seed).program(), (3, 4, 19)[seed % 3]
    generator = np.random.default_rng(seed)

    def whole(*shape):
        return generator.integers(-3, 4, shape).astype(np.float32)

    p = np.zeros(THREADS, [("k", "f4"), ("v", "f4", width)])
    p["k"], p["v"] = whole(THREADS), whole(THREADS, width)
    z = (whole(THREADS) + 1j * whole(THREADS)).astype(np.complex64)
    arguments = {"x": whole(THREADS, width), "w": whole(width), "y": whole(THREADS, width), "p": p}
    arguments |= {"t": (whole(THREADS, width), 2), "z": z, "out": np.full_like(z, 0.5)}
    try:
        agrees(backend, body, THREADS, {"W": width, "H": width // 2}, rtol=0, **arguments)
    except pg.KernelError as error:
        if "arrays; the limit on wgsl is" in str(error):  # each field takes a binding
            return None
        assert width > 16 and isinstance(error, pg.CompileError), (seed, body)
        assert any(words in str(error) for words in REFUSALS.split("|")), (seed, body)
        return False
    except AssertionError as error:
        error.add_note(f"seed {seed}, width {width}:\n{body}")
        raise
    return True


@pytest.mark.parametrize("shard", range(FACTOR))
def test_a_kernel_gives_what_numpy_gives(backend, shard):
    count = 30 if backend == "sim" else 6
    tried = (check(seed, backend) for seed in range(30 * shard, 30 * shard + 30))
    ran = list(islice((result for result in tried if result is not None), count))
    assert sum(ran) > count / 2
