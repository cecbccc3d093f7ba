"""Verdicts, views and tensors of bfloat16, which NumPy takes for raw bytes."""

import numpy as np
import pytest
from as_numpy import normal
from kernel_text import from_body

import playground as pg
from playground.tools.comparison.result import report_of
from playground.ui.views.heatmaps.sheets import make_sheets

X, W = normal(12, 300).astype(pg.bf16), abs(normal(300, seed=1)).astype(pg.bf16)
WIDE = "r = x[i].astype(f32)\n"


def rms_norm(x, w):
    wide = x.astype(float)
    return wide / np.sqrt(np.mean(wide**2, 1, keepdims=True)) * w


def compare(subject, reference):
    kernel = from_body(subject, "x, w, y").over(len(X)) if isinstance(subject, str) else subject
    return pg.compare(kernel, X, W, np.zeros_like(X), ref=reference, on="sim")


@pytest.mark.parametrize(
    ("body", "reference"),
    [
        (WIDE + "y[i] = r * rsqrt(np.mean(r**2)) * w", rms_norm),
        ("y[i] = x[i] * rsqrt(np.mean(x[i] * x[i])) * w", rms_norm),
        ("y[i] = exp(x[i]) * w - x[i]", lambda x, w: np.exp(x.astype(np.float32)) * w - x),
        ("y[i] = exp(x[i]) * w - x[i]", np.exp(X) * W - X),
        ("y[i] = log(x[i])", lambda x, w: np.where(x > 0, np.log(abs(x)), np.nan)),
    ],
)
def test_rounding_passes(body, reference):
    assert compare(body, reference).runs["sim"].verdict == "pass"


@pytest.mark.parametrize(
    ("body", "reference", "words"),
    [
        (WIDE + "y[i] = 1.01 * r * rsqrt(np.mean(r**2)) * w", rms_norm, "differ"),
        (WIDE + "y[i] = r * rsqrt(np.var(r)) * w", rms_norm, "differ"),
        ("y[i] = log(x[i])", lambda x, w: np.log(abs(x)), "differ"),
        ("y[i, 1:] = x[i, 1:]", lambda x, w: x, "12 of 3,600 elements of y were never written"),
        (
            "t = 0\nfor k in range(3000):\n    t += w[k % 300]\ny[i] = t",
            lambda x, w: x * 0 + 10 * w.sum(),
            "bfloat16 loses it here",
        ),
    ],
)
def test_a_mistake_fails_even_within_a_last_digit(body, reference, words):
    result = compare(body, reference)
    assert result.runs["sim"].verdict == "fail" and words in str(result)
    assert make_sheets(report_of(result))


@pytest.mark.parametrize(("factor", "verdict"), [(1, "pass"), (1.05, "fail")])
def test_a_plain_function(factor, verdict):
    def function(x, w, y):
        y[:] = np.exp(x) * w - x * pg.bf16(factor)

    assert compare(function, lambda x, w: np.exp(x) * w - x).runs["sim"].verdict == verdict


@pytest.mark.parametrize(
    "text",
    [
        *("x * w + 2.5", "np.isnan(np.log(x)) * w", "np.arcsinh(x) ** 2", "x[1, 2]", "np.sort(x)"),
        *("x.sum(1)", "x.var()", "x @ w", "x.cumsum(0)", "x.max()", "np.round(x)"),
    ],
)
def test_tensors(backend, text):
    got = eval(text, {"np": np, "x": pg.tensor(X, on=backend), "w": pg.tensor(W, on=backend)})
    with np.errstate(invalid="ignore"):
        expected = eval(text, {"np": np, "x": X.astype(float), "w": W.astype(float)})
    assert got.dtype == pg.bf16
    np.testing.assert_allclose(np.asarray(got).astype(float), expected, rtol=2**-6, atol=2**-6)
