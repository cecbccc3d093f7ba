"""A race with a store that changes nothing is a warning, unless only this input makes it so."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg

RAMP, ZEROS, SEVENS = np.arange(64), np.zeros(64), np.full(64, 7)
DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.int32])


def kinds(body, v, dtype, a=0):
    kernel = from_body(body, "v, w, a")
    trace = pg.check(kernel, v.astype(dtype), ZEROS.astype(dtype), dtype(a), grid=1, block=64)
    return {finding.kind for finding in trace.findings}


@DTYPES
@pytest.mark.parametrize("v", [RAMP, ZEROS, SEVENS], ids=["ramp", "zeros", "sevens"])
@pytest.mark.parametrize(
    "body",
    [
        "v[i] = v[0]",
        "first = v[0]\nv[i] = first + i",
        "v[i] = v[i // 4 * 4]",
        "v[i] = max(v[i], v[9])",
        "v[i] = v[i] + (v[0] if i else 0)",
        "s = shared(64, v.dtype)\ns[i] = v[i]\nbarrier()\ns[i] = s[5]\nbarrier()\nw[i] = s[i]",
    ],
)
def test_a_store_that_never_changes_its_element_is_a_warning(body, v, dtype):
    assert kinds(body, v, dtype) == {"redundant_write"}


@DTYPES
@pytest.mark.parametrize(
    ("body", "v"),
    [
        ("v[i] = v[(i + 1) % 64]", SEVENS),
        ("v[i] = max(v[i], v[(i + 1) % 64])", ZEROS),
        ("v[i] -= v[0]", RAMP),
        ("v[i] *= v[1]", RAMP),
        ("v[i] += a * v[3]", RAMP),
        ("v[i] += w[i] * a * v[3]", RAMP),
        ("if w[i] == 0:\n    v[i] = v[(i + 1) % 64]", SEVENS),
        ("if v[i] == 7:\n    v[i] = v[(i + 1) % 64]", SEVENS),
        ("assert 0 <= v[i] < 9\nv[i] = v[(i + 1) % 64]", SEVENS),
        ("w[i] = v[63 - i]\nv[i] = abs(v[i])", RAMP),
        ("w[i] = v[63 - i]\nv[i] = min(v[i], 255)", RAMP),
        ("v[i] = 0\nw[i] = v[63 - i]", ZEROS),
        ("s = shared(64, v.dtype)\ns[i] = 0\nw[i] = s[63 - i]", ZEROS),
        ("s = shared(64, v.dtype)\ns[i] = 0\nbarrier()\ns[i] = v[i]\nw[i] = s[63 - i]", ZEROS),
        ("if i == 0:\n    w[0] = v[0]\n    v[0] = 5\nif i == 1:\n    v[0] = 5", RAMP),
        ("v[i] = v[0]\natomic.add(v, 0, 0)", RAMP),
    ],
)
def test_a_race_that_the_input_hides_is_an_error(body, v, dtype):
    assert "race" in kinds(body, v, dtype)


def test_a_real_race_far_from_a_harmless_one_is_an_error():
    kernel = from_body("x[i] = x[0] + (x[i - 1] if i == 50_000 else i)", "x")
    assert not pg.check(kernel, np.ones(100_000, np.float32))


@pytest.mark.parametrize("size", [1, 2])
def test_a_missing_barrier_is_an_error_though_only_padding_is_added(size):
    kernel = from_text("""
        def total(x, out):
            tile, t = shared(8, f32), thread_idx.x
            tile[t] = x[t] if t < x.size else 0
            barrier()
            for stride in (4, 2, 1):
                if t < stride:
                    tile[t] += tile[t + stride]
            if t == 0:
                out[0] = tile[0]
    """)
    assert not pg.check(kernel, np.ones(size, np.float32), np.zeros(1), grid=1, block=8)


def test_each_array_is_judged_by_itself():
    trace = pg.check(from_body("x[i] = x[0]\ny[i] += y[0]"), np.ones(9), np.ones(9))
    assert [(f.kind, f.array) for f in trace.findings] == [("race", "y"), ("redundant_write", "x")]


def test_a_step_of_floyd_warshall_is_safe():
    kernel = from_text("""
        def relax(d, k):
            i, j = index()
            d[i, j] = min(d[i, j], d[i, k] + d[k, j])
    """)
    d = np.random.default_rng(0).uniform(1, 9, (40, 40)).astype(np.float32)
    np.fill_diagonal(d, 0)
    trace = pg.check(kernel, d, 3)
    assert trace.ok and trace.findings
