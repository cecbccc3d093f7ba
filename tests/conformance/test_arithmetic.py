"""Small cases of arithmetic that kernel compilers are known to get wrong."""

import math

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

LOWEST, HIGHEST = -(2**31), 2**31 - 1
i32, f32 = np.int32, np.float32

CASES = [
    ("a // b", i32, -7, 2, -4),
    ("a % b", i32, -7, 2, 1),
    ("a % b", i32, -1, 3, 2),
    ("a % b", i32, -7, 3, 2),
    ("a % b", i32, 7, -2, -1),
    ("a // b", i32, 7, 0, 0),
    ("a % b", i32, 7, 0, 0),
    ("a // b", i32, LOWEST, -1, LOWEST),
    ("a << b", i32, 1, 33, 0),
    ("a >> b", i32, -8, 32, -1),
    ("a ** b", i32, -3, 3, -27),
    ("a % b", f32, -1.5, 1.0, 0.5),
    ("a // b", f32, -1.5, 1.0, -2.0),
    ("a ** b", f32, -2.0, 2.0, 4.0),
    ("a ** b", f32, -2.0, 3.0, -8.0),
    ("a ** b", f32, 0.0, 0.0, 1.0),
    ("a / b", f32, 1.0, 0.0, math.inf),
    ("a / b", f32, 0.0, 0.0, math.nan),
    ("a * b", f32, 0.0, math.inf, math.nan),
    ("a * b", f32, math.nan, 0.0, math.nan),
    ("tanh(a)", f32, 50.0, 0.0, 1.0),
    ("sigmoid(a)", f32, -200.0, 0.0, 0.0),
    ("exp(a)", f32, -math.inf, 0.0, 0.0),
    ("log(a)", f32, 0.0, 0.0, -math.inf),
    ("log(a)", f32, -1.0, 0.0, math.nan),
    ("log2(a) + log10(b)", f32, 8.0, 1000.0, 6.0),
    ("atan2(a, b)", f32, 0.0, 0.0, 0.0),
    ("a != a", f32, math.nan, 0.0, 1.0),
    ("a == a", f32, math.nan, 0.0, 0.0),
    ("a <= a", f32, math.nan, 0.0, 0.0),
    ("a != 0.0", f32, math.nan, 0.0, 1.0),
    ("not a < b", f32, math.nan, 1.0, 1.0),
    ("1.0 if not a >= b else 2.0", f32, math.nan, 1.0, 1.0),
    ("a + b", f32, 1e39, 0.0, math.inf),
]


def literal(value):
    return repr(value) if math.isfinite(value) else f"float('{value}')"


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize(("expression", "dtype", "a", "b", "expected"), CASES)
def test_operands_in_arrays_and_as_constants(backend, expression, dtype, a, b, expected):
    x, y = np.array([[a, b]], dtype), np.full((1, 5), 99, dtype)
    typed = dtype.__name__
    from_body(
        f"""
        a, b = x[i, 0], x[i, 1]
        y[i, 0] = {expression}
        a, b = x[i, 0], {literal(b)}
        y[i, 1] = {expression}
        a, b = {literal(a)}, x[i, 1]
        y[i, 2] = {expression}
        a, b = {literal(a)}, {literal(b)}
        y[i, 3] = {"i32" if dtype is i32 else ""}({expression})
        a, b = {typed}({literal(a)}), {typed}({literal(b)})
        y[i, 4] = {expression}
        """
    ).on(backend)(x, y)
    np.testing.assert_array_equal(y[0], np.full(5, expected, dtype))


def run(backend, body, x, dtype=None, **scalars):
    y = np.zeros(len(x), dtype or x.dtype)
    from_body(body, ", ".join(["x", "y", *scalars])).on(backend)(x, y, **scalars)
    return y


def test_a_power_of_two_is_an_index(backend):
    x = np.arange(16, dtype=i32)
    assert list(run(backend, "y[i] = x[2 ** (x[i] % 4)]", x)) == [1, 2, 4, 8] * 4


def test_a_negative_integer_power_is_an_error(backend):
    with pytest.raises(pg.KernelError, match="negative power"):
        run(backend, "y[i] = 2 ** x[i]", np.array([1, -1], i32))


def test_a_running_maximum_starts_at_minus_infinity(backend):
    body = "m = -math.inf\nfor k in range(x.shape[1]):\n    m = max(m, x[i, k])\ny[i] = m"
    assert list(run(backend, body, np.array([[-5, -3, -9], [1, 7, 2]], f32))) == [-3, 7]


def test_a_sum_that_starts_as_an_int_becomes_a_float(backend):
    body = "s = 0\nfor k in range(2):\n    s += 0.25\ny[i] = s"
    assert run(backend, body, np.zeros(1, f32))[0] == 0.5
    assert run(backend, "s = 0\ns += 0.25\ns += x[i]\ny[i] = s", f32([0.25]))[0] == 0.5


def test_pixels_widen_when_added(backend):
    body = "total = 0\nfor k in range(9):\n    total += x[i, k]\ny[i] = total"
    assert run(backend, body, np.full((1, 9), 200, np.uint8), i32)[0] == 1800


def test_a_literal_takes_the_arrays_precision(backend):
    x = np.random.default_rng(0).standard_normal(1000).astype(f32)
    np.testing.assert_array_equal(run(backend, "y[i] = x[i] * 0.1", x), x * f32(0.1))
    np.testing.assert_array_equal(run(backend, "y[i] = x[i] * a", x, a=0.1), x * f32(0.1))


def test_every_step_wraps(backend):
    assert run(backend, "y[i] = (x[i] + x[i]) // 2", i32([HIGHEST]))[0] == -1


def test_nanosecond_timestamps_stay_exact(backend):
    start = 1_700_000_000_123_456_789
    x = start + np.array([1, 2**33 + 7, -5], np.int64)
    assert list(run(backend, "y[i] = x[i] - t", x, t=start)) == [1, 2**33 + 7, -5]
    assert list(run(backend, f"y[i] = int(x[i]) - {start}", x)) == [1, 2**33 + 7, -5]
    assert run(backend, "y[i] = x[i] * 0 + n * n", x, n=100_000)[0] == 10**10


def test_scalar_arguments_cancel_in_pythons_precision(backend):
    x = np.ones(1, f32)
    assert run(backend, "y[i] = (1 - beta) * x[i]", x, beta=0.999999)[0] == f32(1 - 0.999999)


def test_a_divisor_that_the_driver_can_foresee_may_be_zero(backend):
    body = "for k in range(2):\n    y[i] += x[i] / k"
    assert run(backend, body, f32([1]))[0] == math.inf


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int64, np.uint64])
def test_dividing_by_a_constant_power_of_two_rounds_down(backend, dtype):
    info = np.iinfo(dtype)
    x = np.array([info.min, info.max, *np.arange(-9, 10).astype(dtype)], dtype)
    for divisor in (1, 8, info.max // 2 + 1):
        quotients, rests = divmod(x, dtype(divisor))
        np.testing.assert_array_equal(run(backend, f"y[i] = x[i] // {divisor}", x), quotients)
        np.testing.assert_array_equal(run(backend, f"y[i] = x[i] % {divisor}", x), rests)


def test_rounding_gives_indices_and_keeps_large_floats(backend):
    x = f32([0.5, 1.5, 2.5, 2.7])
    np.testing.assert_array_equal(run(backend, "y[i] = x[round(x[i])]", x), x[[0, 2, 2, 3]])
    np.testing.assert_array_equal(run(backend, "y[i] = x[math.floor(x[i])]", x), x[[0, 1, 2, 2]])
    assert run(backend, "y[i] = round(x[i])", f32([1e20]))[0] == f32(1e20)


def test_bools_count(backend):
    assert list(run(backend, "y[i] = (x[i] > 0) + (x[i] > 1)", i32([0, 1, 2]))) == [0, 1, 2]


def test_a_python_int_must_fit_the_unsigned_type_that_it_meets(backend):
    x = np.array([5], np.uint32)
    assert run(backend, "y[i] = x[i] * n", x, n=2654435761)[0] == 5 * 2654435761 % 2**32
    assert run(backend, "y[i] = x[i] > -1", x)[0] == 1
    with pytest.raises(pg.KernelError, match="does not fit in u32"):
        run(backend, "y[i] = min(x[i], n)", x, n=-1)


def test_float64_elements_that_are_not_written_keep_every_bit(backend):
    y = np.full(4, math.pi)
    from_body("if i == 0:\n    y[i] = 1", "y").on(backend)(y)
    assert list(y) == [1, math.pi, math.pi, math.pi]


@pytest.mark.parametrize(
    ("body", "x", "scalars", "expected"),
    [
        ("y[i] = x[i] / 2**n", f32([2**31]), {"n": 32}, 0.5),
        ("y[i] = x[i] / (1 << n)", f32([2**30]), {"n": 31}, 0.5),
        ("y[i] = x[i] * (n * n)", f32([1]), {"n": 100_000}, f32(1e10)),
        ("t = n * n\ny[i] = x[i] + t", np.int64([0]), {"n": 100_000}, 10**10),
        ("r = h * h\ny[i] = x[i] * (r / m)", f32([1]), {"h": 2.0**-100, "m": 2.0**-90}, 2.0**-110),
        ("y[i] = int(a)", i32([0]), {"a": 123456789.0}, 123456789),
        ("y[i] = round(a)", i32([0]), {"a": 123456789.0}, 123456789),
        ("y[i] = x[i] & ((1 << n) - 1)", np.uint32([2**32 - 1]), {"n": 32}, 2**32 - 1),
        ("y[i] = x[i] > n", np.uint32([0]), {"n": -1}, 1),
        ("y[i] = x[i] == n", np.uint64([2**64 - 1]), {"n": -1}, 0),
        ("y[i] = x[i] < n", np.int64([-1]), {"n": 2**63 + 1}, 1),
        ("y[i] = (x[i] < 2**63) + (10**30 > x[i]) + (x[i] > -(10**30))", i32([-1]), {}, 3),
    ],
)
def test_python_numbers_keep_pythons_meaning(backend, body, x, scalars, expected):
    assert run(backend, body, x, **scalars)[0] == expected


def test_a_float_argument_used_as_an_index_is_checked_at_each_launch(backend):
    kernel, x = from_body("y[i] = x[int(a)]", "x, y, a").on(backend), np.zeros(4, f32)
    kernel(x, x.copy(), 3.5)
    with pytest.raises(pg.BoundsError):
        kernel(x, x.copy(), 4.5)


@pytest.mark.parametrize(
    "body",
    ["r = round(x[i])\ny[i] = r", "r = math.floor(x[i])\ns = r + 0\ny[i] = s * 1"],
)
def test_a_rounded_float_stays_exact_under_a_name(backend, body):
    x = f32([1e10, -3.0, math.inf])
    np.testing.assert_array_equal(run(backend, body, x), x)


def test_an_annotation_is_a_cast(backend):
    body = "t: i64 = 2_000_000_000\nnote: str = 1\ny[i] = t + x[i] + note"
    assert run(backend, body, i32([2_000_000_000]), np.int64)[0] == 4_000_000_001


def test_a_running_total_of_rounded_values_counts_each_once(backend):
    body = "r = 0\nfor k in range(3):\n    r = r + round(x[i])\n    y[i] = r"
    assert run(backend, body, f32([2.2]))[0] == 6


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32])
def test_a_widened_integer_beside_a_constant(backend, dtype):
    texts = ["v < 0", "v >= 5", "v % 61", "v // 3", "(v + 50) >> k", "np.sign(v)", "min(v, 6)"]
    x, y = np.array([100, -7, 63, 5]).astype(dtype), np.zeros((len(texts), 4), np.int64)
    lines = [f"y[{row}, i] = {text}" for row, text in enumerate(texts)]
    from_body("\n".join(["v, k = i64(x[i]), i64(i)", *lines])).on(backend)(x, y)
    names = {"v": x.astype(np.int64), "k": np.arange(4), "np": np, "min": np.minimum}
    np.testing.assert_array_equal(y, [eval(text, names) for text in texts])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_low_word_of_a_float_converted_to_64_bits(backend, dtype):
    x, y = np.array([0, 5.5, 2**32, 2**33 + 2**11, 2**58], dtype), np.zeros((3, 5), np.uint32)
    from_body("y[0, i], y[1, i], y[2, i] = u64(x[i]), i64(x[i]), i64(-x[i])").on(backend)(x, y)
    whole = x.astype(np.int64)
    np.testing.assert_array_equal(y, np.array([whole, whole, -whole]).astype(np.uint32))


@pytest.mark.parametrize("text", ["(v // 2) & 1", "(v // 3) & 1", "i32(v // -10) & 1", "v % 3 & 1"])
def test_the_lowest_bit_of_a_64_bit_quotient(backend, text):
    x, y = np.array([-(2**40) - 1, *range(-21, 22), 2**45 + 7]), np.zeros(45, np.int64)
    from_body(f"v = x[i]\ny[i] = {text}").on(backend)(x, y)
    np.testing.assert_array_equal(y, eval(text, {"v": x, "i32": np.int32}))
