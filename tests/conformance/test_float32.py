"""float32 results that a GPU's own instructions, or its compiler's algebra, would get wrong."""

from dataclasses import replace

import numpy as np
import pytest
from float_samples import assert_same_bits, operand_pairs
from kernel_text import from_body, target_of

from playground.devices.wgsl.codegen.emitter import wgsl_target
from playground.devices.wgsl.codegen.features import Division, Features
from playground.devices.wgsl.probes import probed

TINY = np.finfo(np.float32).tiny


def evaluate(backend, text, a, b, dtype=None):
    y = np.zeros(len(a), dtype or a.dtype)
    from_body(f"a, b = p[i], q[i]\ny[i] = {text}", "p, q, y").on(backend)(a, b, y)
    with np.errstate(all="ignore"):
        return y, eval(text, {"a": a, "b": b, "sqrt": np.sqrt})


def is_subnormal(*arrays):
    return np.any([(x != 0) & (np.abs(x) < TINY) for x in arrays], axis=0)


@pytest.mark.slow
@pytest.mark.parametrize(
    "text", ["a / b", "1 / a", "a / 3", "a / -0.125", "7 / a", "sqrt(a)", "a // b", "a % b"]
)
def test_division_and_roots_are_correctly_rounded(each_form, text):
    a, b = operand_pairs(np.float32, 20_000)
    got, expected = evaluate(each_form, text, a, b)
    with np.errstate(all="ignore"):
        # A GPU may take a subnormal number for zero, also one that would round up to a normal one.
        flushable = is_subnormal(a, b, expected) | (np.abs(expected) == TINY) & (got == 0)
        flushable |= is_subnormal(np.fmod(a, b)) & (text in ("a // b", "a % b"))
    assert_same_bits(got, expected, a, b, where=~(flushable & (each_form == "wgsl")))


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        *(
            "1 / (1 / a)",
            "sqrt(a) * sqrt(a)",
            "1 / sqrt(a)",
            "b / sqrt(a)",
            "a / b * b",
            "a * b / b",
        ),
        *(
            "a / 3 / 7",
            "a / (b / 3)",
            "a * 3 / 7",
            "3 * (a / b)",
            "a / b + 3 / b",
            "a / 3 + b / 3",
            "sqrt(a * a)",
            "sqrt(a / b)",
        ),
    ],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_driver_does_not_simplify_them(each_form, text, dtype):
    a, b = np.random.default_rng(1).uniform(-1, 9, (2, 2_000)).astype(dtype)
    assert_same_bits(*evaluate(each_form, text, a, b), a, b)


def test_a_number_divided_by_itself_is_one(each_form):
    b = np.arange(1, 2001, dtype=np.float32)
    for text, whole in [("b / b", 1), ("a / b", 1), ("3 * b / b", 3), ("3 * a / b", 3)]:
        assert set(evaluate(each_form, text, b, b.copy(), np.int32)[0]) == {whole}


@pytest.mark.parametrize("dtype", [np.int32, np.float16])
def test_other_types_divide_as_exactly(each_form, dtype):
    a, b = np.random.default_rng(2).integers(1, 2000, (2, 20_000)).astype(dtype)
    result = np.float16 if dtype is np.float16 else np.float32
    got, expected = evaluate(each_form, "a / b", a, b, result)
    assert_same_bits(got, expected.astype(result), a, b)


def test_the_integer_form_keeps_subnormal_numbers(each_form):
    a, b = operand_pairs(np.float32, 20_000)
    if each_form == "wgsl" and target_of("wgsl").division is not Division.INTEGER:
        pytest.skip("the adapter's own arithmetic may take them for zero")
    for text in ("a / b", "sqrt(a)"):
        assert_same_bits(*evaluate(each_form, text, a, b), a, b)


@pytest.mark.parametrize("fault", ["nothing", "built-in", "both", "one significand"])
def test_the_probe_trusts_only_what_is_right(fault):
    """The adapter is played by NumPy, with one result moved by a step."""

    def run(text, words, groups):
        pairs = words[2:8194].view(np.float32).reshape(-1, 2)
        with np.errstate(all="ignore"):
            pairs[:] = np.stack([pairs[:, 0] / pairs[:, 1], np.sqrt(pairs[:, 0])], axis=1)
        fused = "fma(" in text
        words[2 + 2 * 6] += fault == "both" or (fault != "nothing" and not fused)
        words[1] += fused and fault == "one significand"

    expected = {"nothing": Division.BUILT_IN, "built-in": Division.FUSED}
    assert probed(Features(), run).division is expected.get(fault, Division.INTEGER)


ROUNDINGS = [
    "y[i] = (a + b) - a",
    "y[i] = a - (a - b)",
    "y[i] = (b - a) + a",
    "t = a + b\nt -= a\ny[i] = t",
    "t = a + b\nu = t - a\ny[i] = (a - (t - u)) + (b - u)",
    "y[i] = (a + b) - (a - b)",
    "y[i] = (p[i] + q[i]) - p[i]",
    "y[i] = (b + 2.0**60) - 2.0**60",
    "y[i] = -(2.0**60) + (b + 2.0**60)",
    "y[i] = a + b > a",
    "y[i] = a + b == a",
    "y[i] = 1 + b * 2.0**-60 > 1",
    "big = 2.0**60\ny[i] = (b + big) - 2.0**60",
    "t = a * 2.0**-100\nt *= 0\ny[i] = t",
    "t = a * 2.0**57\ny[i] = t * 2.0**-80 * 2.0**-80",
    "t = a / 2.0**80\nt *= 2.0**90\ny[i] = t / 2.0**-45",
]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_rounding_that_the_kernel_measures_takes_place(each_form, dtype):
    random = np.random.default_rng(3)
    a, b = (random.uniform(-1, 1, (2, 300)) * 2.0 ** random.integers(0, 70, (2, 300))).astype(dtype)
    a[:2] = np.nan, np.inf
    for body in ROUNDINGS:
        y, expected = np.zeros_like(a), np.zeros_like(a)
        from_body(f"a, b = p[i], q[i]\n{body}", "p, q, y").on(each_form)(a, b, y)
        with np.errstate(all="ignore"):
            exec(body, {"a": a, "b": b, "p": a, "q": b, "y": expected, "i": ...})
        np.testing.assert_array_equal(y, expected, body)


@pytest.mark.parametrize("trips", ["x.size", "8"])
def test_a_compensated_sum_keeps_its_compensation(each_form, trips):
    body = f"""
    total, lost = 0.0, 0.0
    for k in range({trips}):
        term = x[k] - lost
        new = total + term
        lost = (new - total) - term
        total = new
    y[i] = total
    """
    x, y = np.float32([2**24, *[1] * 6, 0]), np.zeros(1, np.float32)
    from_body(body).on(each_form)(x, y)
    assert y[0] == 2**24 + 6


def test_a_loop_finds_the_machine_epsilon(each_form):
    body = "eps = x[i]\nwhile 1 + eps / 2 > 1:\n    eps /= 2\ny[i] = eps"
    y = np.zeros(1, np.float32)
    from_body(body).on(each_form)(np.ones(1, np.float32), y)
    assert y[0] == np.finfo(np.float32).eps


NEGATIONS = [
    "y[i] = not (a OP b)",
    "y[i] = 0 if a OP b else 1",
    "y[i] = where(a OP b, 0, 1)",
    "if a OP b:\n    y[i] = 0\nelse:\n    y[i] = 1",
    "if a OP b:\n    return\ny[i] = 1",
    "holds = a OP b\ny[i] = ~holds",
    "y[i] = 1\nwhile a OP b:\n    y[i] = 0\n    break",
    "for k in range(2):\n    if a OP b:\n        break\n    y[i] = 1",
]


@pytest.mark.parametrize("symbol", ["<", "<=", ">", ">="])
def test_a_negated_comparison_is_true_for_nan(each_form, symbol):
    values = np.array([np.nan, -np.inf, -0.0, 0, 1, np.inf], np.float32)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    for body in NEGATIONS:
        y = np.zeros(len(a), np.int32)
        text = "a, b = p[i], q[i]\n" + body.replace("OP", symbol)
        from_body(text, "p, q, y").on(each_form)(a, b, y)
        np.testing.assert_array_equal(y, ~eval(f"a {symbol} b"), body)


@pytest.mark.parametrize("body", NEGATIONS)
def test_a_compiler_that_flips_comparisons_sees_none_without_a_test_for_nan(body):
    kernel = from_body("a, b = x[i], x[0]\nif i >= 9:\n    return\n" + body.replace("OP", ">="))
    arguments = np.zeros(20, np.float32), np.zeros(20, np.int32)
    variant = kernel.prepare(kernel.bind_arguments(arguments, {})).plan.variant
    guarded = wgsl_target(Features()).generate(variant).listing.text
    function, _, helpers = guarded.partition("@compute")
    assert "i >= 9" in function
    assert "a >= b" not in function
    assert "(a >= b) & !isnan_f32(a) & !isnan_f32(b)" in helpers
    plain = wgsl_target(replace(Features(), flips_comparisons=False)).generate(variant).listing.text
    assert "a >= b" in plain
    assert "isnan" not in plain
