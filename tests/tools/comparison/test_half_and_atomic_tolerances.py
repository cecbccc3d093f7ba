"""Default tolerances where rounding is coarse, as in float16, or in no fixed order."""

import numpy as np
import pytest

import playground as pg
from playground.ui.views.widget.outputs import mimebundle

pytestmark = pytest.mark.slow


@pg.kernel
def swish(x, y, error):
    i = pg.index()
    y[i] = x[i] / (1 + pg.exp(-x[i])) * error


@pg.kernel
def scale(x, y, k, stop):
    i = pg.index()
    if i < stop:
        y[i] = k * x[i]


@pg.kernel
def matmul(a, b, c, dropped):
    i, j = pg.index()
    total = pg.f32(0)
    for k in range(a.shape[1] - dropped):
        total += a[i, k] * b[k, j]
    c[i, j] = total


@pg.kernel
def total(x, out, start):
    i = pg.index()
    if i >= start:
        pg.atomic.add(out, 0, x[i])


@pg.kernel
def tenths(out):
    pg.atomic.add(out, 0, 0.1 + 0 * pg.index())


def halves(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float16)


@pytest.mark.parametrize("precision", [np.float16, np.float64])
@pytest.mark.parametrize("error", [1.0, 1.01])
def test_an_element_wise_half_kernel(backend, precision, error):
    x = halves(5000)
    wide = x.astype(precision)
    result = pg.compare(swish, x, x.copy(), error, ref=wide / (1 + np.exp(-wide)), on=backend)
    assert result.ok is (error == 1)


@pytest.mark.parametrize("k", [2.0, 0.0, 1.9])
def test_subnormal_halves_are_checked(backend, k):
    x = halves(1000) * np.float16(5e-6)
    assert pg.compare(scale, x, x.copy(), k, 1000, ref=2 * x, on=backend).ok is (k == 2)


@pytest.mark.parametrize("depth", [8, 256, 4096])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
@pytest.mark.parametrize("dropped", [0, 1])
def test_a_half_matmul_with_a_float32_total(backend, depth, dtype, dropped):
    a, b = halves(64, depth), halves(depth, 48)
    expected = a.astype(dtype) @ b.astype(dtype)
    result = pg.compare(matmul, a, b, np.zeros_like(expected), dropped, ref=expected, on=backend)
    assert result.ok is (dropped == 0)


def test_a_half_matmul_whose_terms_cancel(backend):
    q = np.linalg.qr(halves(128, 128).astype(np.float32))[0].astype(np.float16)
    assert pg.compare(matmul, q, q.T, np.zeros_like(q), 0, ref=q @ q.T, on=backend).ok


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_unwritten_halves_are_found_and_drawn_over_their_whole_range(backend):
    x = np.linspace(-65000, 65000, 1001).astype(np.float16)
    result = pg.compare(scale, x, x.copy(), -1.0, 998, ref=x, on=backend)
    run = result.runs[backend]
    assert run.unwritten == 3 and run.max_abs_error == 2 * float(x[-1])
    assert "3 never written" in mimebundle(result._report)[0]["text/html"]
    result.figure().canvas.draw()


@pytest.mark.parametrize("centre", [0, 1])
@pytest.mark.parametrize("start", [0, 200])
def test_a_float32_atomic_sum(backend, centre, start):
    x = np.random.default_rng(0).standard_normal(100_000, np.float32) + centre
    out = np.zeros(1, np.float32)
    assert pg.compare(total, x, out, start, ref=x.sum(), on=backend).ok is (start == 0)


def test_an_atomic_sum_may_drift_until_that_ruins_it(backend):
    def compare(count, expected):
        return pg.compare(tenths, np.zeros(1, np.float32), over=count, ref=expected, on=backend)

    assert compare(5000, 500.0).ok and not compare(5000, 500.1).ok
    drifted, wrong = compare(1_000_000, 100_000.0), compare(1_000_000, 50_000.0)
    assert not drifted.ok and "float32 loses it" in repr(drifted)
    assert not wrong.ok and "loses it" not in repr(wrong)
