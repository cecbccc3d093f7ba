"""Right float32 kernels pass under the default tolerances, and slightly wrong ones do not."""

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

pytestmark = pytest.mark.slow


@pg.kernel
def matmul(a, b, c, dropped):
    i, j = pg.index()
    total = 0
    for k in range(a.shape[1] - dropped):
        total += a[i, k] * b[k, j]
    c[i, j] = total


@pg.kernel
def row_sums(x, sums, dropped):
    i = pg.index()
    total = 0
    for j in range(x.shape[1] - dropped):
        total += x[i, j]
    sums[i] = total


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def operands(case):
    if case == "normal":
        return normal(48, 4096), normal(4096, 48)
    if case == "positive":
        return abs(normal(48, 2048)), abs(normal(2048, 48))
    if case == "tiny":
        return normal(64, 256) * np.float32(1e-12), normal(256, 64) * np.float32(1e-12)
    if case == "scaled rows":
        return normal(96, 256) * np.logspace(-6, 6, 96, dtype="f4")[:, None], normal(256, 96)
    orthogonal = np.linalg.qr(normal(200, 200)).Q
    return orthogonal, orthogonal.T.copy()


@pytest.mark.parametrize("case", ["normal", "positive", "tiny", "scaled rows", "identity"])
def test_matmul(backend, case):
    a, b = operands(case)
    c = np.empty((len(a), b.shape[1]), np.float32)
    assert pg.compare(matmul, a, b, c, 0, ref=a @ b, on=backend).ok
    assert not pg.compare(matmul, a, b, c, 1, ref=a @ b, on=backend).ok

    one_wrong = a @ b
    one_wrong[40, 40] *= 1.01
    assert not pg.compare(matmul, a, b, c, 0, ref=one_wrong, on=backend).ok


@pytest.mark.parametrize("rows", [1, 16])
@pytest.mark.parametrize("centred", [False, True])
def test_long_sums(backend, rows, centred):
    x = normal(rows, 30_000)
    if centred:
        x -= x.mean(axis=1, keepdims=True)
    sums = np.empty(rows, np.float32)
    assert pg.compare(row_sums, x, sums, 0, ref=x.sum(axis=1), on=backend).ok
    assert not pg.compare(row_sums, x, sums, 1, ref=x.sum(axis=1), on=backend).ok


@pytest.mark.parametrize("reach", [10, 20])
def test_a_constant_that_cancels_is_rounding(backend, reach):
    @pg.kernel
    def softplus(x, y, one):
        i = pg.index()
        y[i] = pg.log(one + pg.exp(x[i]))

    x = np.linspace(-reach, reach, 100_001, dtype=np.float32)
    expected = np.log(1 + np.exp(x))
    assert pg.compare(softplus, x, x.copy(), 1.0, ref=expected, on=backend).ok
    assert not pg.compare(softplus, x, x.copy(), 1.00001, ref=expected, on=backend).ok


def test_one_small_wrong_element_in_a_wide_range_fails(backend):
    x = np.logspace(-9, 9, 1000, dtype=np.float32)
    expected = x.copy()
    expected[3] *= 1.5
    assert not pg.compare(row_sums, x[:, None], x.copy(), 0, ref=expected, on=backend).ok


@pytest.mark.parametrize("count", [100, 30_000])
def test_a_count_that_is_out_by_one_fails(backend, count):
    x = np.full((1, count), 1_000_000 // count, np.float32)
    x[0, -1] = 1
    assert not pg.compare(row_sums, x, np.empty(1, "f4"), 1, ref=x.sum(axis=1), on=backend).ok


def test_tiny_values_in_a_very_wide_range_are_checked(backend):
    x = np.logspace(-30, 30, 1000, dtype=np.float32)[:, None]
    out = np.empty(1000, np.float32)
    assert not pg.compare(row_sums, x, out, 0, ref=lambda x: x[:, 0] + 1e-29, on=backend).ok


def test_a_formula_that_cancels_its_own_answer_away_fails(backend):
    @pg.kernel
    def variance(x, out):
        i = pg.index()
        total = squares = 0
        for j in range(x.shape[1]):
            total += x[i, j]
            squares += x[i, j] * x[i, j]
        out[i] = squares / x.shape[1] - (total / x.shape[1]) ** 2

    x = normal(8, 1000) + np.float32(10_000)
    assert not pg.compare(variance, x, np.empty(8, np.float32), ref=x.var(axis=1), on=backend).ok


def test_float64_is_held_to_its_own_precision(backend):
    @pg.kernel
    def exponential(x, y):
        i = pg.index()
        y[i] = pg.exp(x[i])

    x = np.linspace(-5, 5, 1000)
    assert pg.compare(exponential, x, x.copy(), ref=np.exp(x), on=backend).ok
    assert not pg.compare(exponential, x, x.copy(), ref=np.exp(x) * (1 + 1e-9), on=backend).ok


@pytest.mark.parametrize(("term", "right"), [("(i + 1)", True), ("(i + 1 + 1e-7)", False)])
def test_a_closed_form_against_a_float64_running_sum(backend, term, right):
    x = np.full(20_000, 0.1)
    kernel = from_body(f"y[i] = {term} * x[i]")
    assert pg.compare(kernel, x, np.zeros_like(x), ref=lambda x: x.cumsum(), on=backend).ok == right
