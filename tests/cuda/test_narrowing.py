"""Random integer kernels. The simulator runs them in 64 bits, the other back ends narrowed.

PLAYGROUND_RANDOM_NARROWING=20 runs twenty times as many.
"""

import os
import random

import numpy as np
import pytest
from numba_text import kernel_of

from playground.compiler.analysis.ranges import measure
from playground.runtime import compilation

FACTOR = int(os.environ.get("PLAYGROUND_RANDOM_NARROWING", 1))
NUMBERS = [
    0,
    1,
    2,
    3,
    7,
    -1,
    -5,
    31,
    33,
    255,
    46341,
    2**16,
    2**30,
    2**31 - 1,
    2**31,
    -(2**31),
    2**40,
]
LEAVES = ["i", "i", "n", "m", "cuda.threadIdx.x", "x.size", "x[i]", "b[i]", "uint64(i)"]
FORMS = [f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "//", "%", "&", "|", "^") * 2]
FORMS += ["({} << ({} & 63))", "({} >> ({} & 63))", "(-{})", "(~{})", "abs({})", "int32({})"]
FORMS += ["uint32({})", "int64({})", "min({}, int64({}))", "max(int64({}), {})", "np.uint8({})"]
FORMS += ["({} if {} < {} else 3)", "x[{} % 9 - 4]", "int(float32(int64({}) % 99) * 0.5)"]
ARGUMENTS = np.int32([2**31 - 1, -(2**31), 5, -3] * 4), np.uint8(range(0, 256, 16))


def write_body(seed):
    choose, names = random.Random(seed), []

    def expression(depth):
        if depth == 0 or choose.random() < 0.15:
            return choose.choice(
                [*LEAVES, *names * 2, *(f"({n})" for n in choose.sample(NUMBERS, 6))]
            )
        form = choose.choice(FORMS)
        parts = [expression(depth - 1) for _ in range(form.count("{}"))]
        parts[0] = "i" if parts[0].strip("(-)").isdigit() else parts[0]  # no folding by Python
        return form.format(*parts)

    lines = []
    for row in range(10):
        name, value = f"v{row}", expression(2)
        lines.append(f"{name} = int64({value})")
        kind = choose.random()
        if kind < 0.25:
            lines += [f"if {expression(1)} < {name}:", f"    {name} = int64({expression(2)})"]
        elif kind < 0.5:
            ends = f"{name}, {name} + 5, 2" if kind < 0.35 else "i - 9, n % 5"
            lines += [f"for k in range({ends}):", f"    {name} = int64({name} * 2 + k * {value})"]
        names.append(name)
        lines.append(f"y[{row}, i] = {expression(2)} + {name}")
    return "\n".join(lines)


def check(seed, backend):
    body = write_body(seed)
    kernel = kernel_of(body, "x, b, n, m, y")
    got, expected = np.zeros((2, 10, 16), np.int64)
    numbers = random.Random(seed).choices(NUMBERS, k=2)
    kernel.on("sim")[2, 8](*ARGUMENTS, *numbers, expected)
    kernel.on(backend)[2, 8](*ARGUMENTS, *numbers, got)
    np.testing.assert_array_equal(got, expected, f"seed {seed}, {numbers}:\n{body}")


@pytest.mark.slow
@pytest.mark.parametrize("shard", range(FACTOR))
def test_narrowing_changes_no_result(both_backends, shard):
    for seed in range(16 * shard, 16 * shard + 16):
        check(seed, both_backends[seed % 4 == 0])


def test_narrowing_too_much_is_caught(monkeypatch):
    def nothing_is_large(kernel, launch):
        return measure(kernel, launch)._replace(large=frozenset())

    monkeypatch.setattr(compilation, "measure", nothing_is_large)
    with pytest.raises(AssertionError, match="Mismatched"):
        check(0, "cpu")
