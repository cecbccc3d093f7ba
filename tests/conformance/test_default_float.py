"""The float type of what the user gave no type: float64 beside a float64 array, else float32."""

import warnings

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

DEEP = {"c": -0.74, "step": 1e-11}


@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_a_random_number_leaves_float64_alone(backend, draw):
    y, z = np.zeros((2, 50))
    body = f"z[i] = random.{draw}(7, i)\ns = s0\ns *= exp(sigma * random.{draw}(7, i))\ny[i] = s"
    from_body(body, "y, z, s0, sigma").on(backend)(y, z, 100.1, 0.2)
    np.testing.assert_allclose(y, 100.1 * np.exp(0.2 * z), rtol=1e-14)


def test_random_numbers_are_the_same_in_either_type(backend):
    kernel = from_body("y[i, 0], y[i, 1] = random.uniform(7, i), random.normal(7, i)", "y")
    single, double = np.zeros((200, 2), np.float32), np.zeros((200, 2))
    for y in (single, double):
        kernel.on(backend)(y)
    np.testing.assert_array_equal(single[:, 0], double[:, 0])
    np.testing.assert_allclose(single[:, 1], double[:, 1], atol=1e-4)


def test_a_float_made_of_an_index_is_no_float16(backend):
    x, y = np.ones(100, np.float16), np.zeros(100, np.float32)
    from_body("y[i] = x[i] + i * 1000.0").on(backend)(x, y)
    assert y[-1] == 99_001


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = (c + i * step - c) * 1e11",
        "left = c - y.size / 2 * step\nd = step * i\ny[i] = (left + d) * 1e8",
        "y[i] = (-0.74 - (i - 5) * 1e-11) * 1e8",
        "for k in range(9):\n    y[i] = (c + k * step) * 1e3",
        "t = c\nfor k in range(i):\n    t += step\ny[i] = t * 1e8",
    ],
)
def test_a_step_that_float32_loses_is_warned_of(backend, body):
    kernel, y = from_body(body, "y, c, step").on(backend), np.zeros(64, np.int32)
    for _ in range(2):
        with pytest.warns(pg.PrecisionWarning, match=r"float32 loses the step.*np\.float64"):
            kernel(y, **DEEP)


@pytest.mark.parametrize(
    ("body", "scalars"),
    [
        ("y[i] = round((c + i * step - c) * 1e11)", {n: np.float64(v) for n, v in DEEP.items()}),
        ("y[i] = round((f64(c) + i * f64(step) - c) * 1e11)", DEEP),
        ("y[i] = round((c + i * step - c) * 1e3)", {"c": -0.74, "step": 1e-3}),
    ],
)
def test_the_advice_mends_it_and_an_ordinary_step_is_left_alone(backend, body, scalars):
    y = np.zeros(64, np.int32)
    with warnings.catch_warnings(action="error"):
        from_body(body, "y, c, step").on(backend)(y, **scalars)
    np.testing.assert_array_equal(y, np.arange(64))


@pytest.mark.parametrize("whole", ["i * (i + 1) / 2", "int(sqrt(i * i))", "math.floor(i * i / 3)"])
def test_an_integer_that_float32_cuts_short_is_warned_of(backend, whole):
    kernel = from_body(f"y[i] = {whole}", "y").on(backend)
    with pytest.warns(pg.PrecisionWarning, match="float32 loses the last digits"):
        kernel(np.zeros(10_000, np.int64))
    with warnings.catch_warnings(action="error"):
        kernel(np.zeros(4000, np.int64))


@pytest.mark.parametrize(
    ("text", "expected"),
    [("x[i] / n", 0.5), ("x[i] / 120_000", 0.5), ("x[i] / k[i]", 0.5), ("x[i] / (i * n)", 0.5)],
)
def test_a_large_integer_beside_a_float16_is_finite(backend, text, expected):
    x, k, y = np.full(2, 60_000, np.float16), np.int32([120_000] * 2), np.zeros(2, np.float32)
    from_body(f"y[i] = {text}", "x, k, y, n").on(backend)(x, k, y, 120_000)
    assert y[1] == expected


@pytest.mark.parametrize(
    ("body", "x", "expected"),
    [
        ("y[i] = np.floor(x[i]) + np.rint(x[i])", 1_700_000_000_123, 3_400_000_000_246),
        ("y[i] = int(x[i] / 1000)", 1_700_000_001_123, 1_700_000_001),
        ("q = x[i] * 0.001\ny[i] = math.floor(q + 1)", 1_700_000_001_123, 1_700_000_002),
        ("y[i] = float(x[i]) / 1000", 1_700_000_001_123, 1_700_000_001),
        ("y[i] = int(math.sqrt(x[i]))", (10**8 + 1) ** 2, 10**8 + 1),
        ("y[i] = int(math.log10(i32(x[i]))) + 1", 999_999_999, 9),
    ],
)
def test_integer_data_keeps_its_digits_on_the_way_to_an_integer(backend, body, x, expected):
    y = np.zeros(1, np.int64)
    from_body(body).on(backend)(np.int64([x]), y)
    assert y[0] == expected


def test_float_gives_the_default_float(backend):
    x, y = np.float32([1e8, *[1] * 8]), np.zeros(1)
    from_body("s = 0.0\nfor v in x:\n    s += float(v)\ny[i] = s").on(backend)(x, y)
    assert y[0] == 100_000_008


def test_a_comparison_carries_the_warning(backend):
    kernel = from_body("y[i] = (c + i * step) * 1e8", "y, c, step")
    with pytest.warns(pg.PrecisionWarning):
        report = pg.compare(kernel, np.zeros(8, np.int32), **DEEP, on=backend)
    assert "float32 loses the step in c + i * step on line 3" in repr(report)
