"""float16 and bfloat16, to the bit, whether or not the adapter has them."""

import numpy as np
import pytest
from kernel_text import from_body

EVERY_VALUE = np.arange(2**16, dtype=np.uint16).view(np.float16)


def assert_same(got, expected):
    np.testing.assert_array_equal(got, expected)
    known = ~np.isnan(expected)
    np.testing.assert_array_equal(np.signbit(got[known]), np.signbit(expected[known]))


@pytest.mark.parametrize("place", ["i", "x.size - 1 - i"])
def test_every_value_is_loaded_and_stored_exactly(backend, place):
    x = EVERY_VALUE[:-1]  # an odd length
    y, z, k = np.zeros_like(x), np.zeros(x.shape, np.float32), np.zeros(x.shape, np.int32)
    body = f"j = {place}\ny[j] = bitcast(bitcast(x[j], u16), f16)\n"
    body += "z[j] = x[j]\nk[j] = bitcast(x[j], i16)"
    from_body(body, "x, y, z, k").on(backend).over(x.size)(x, y, z, k)
    assert_same(y, x)
    assert_same(z, x.astype(np.float32))
    np.testing.assert_array_equal(k[~np.isnan(x)], x.view(np.int16)[~np.isnan(x)])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.smoke
def test_rounding_at_and_beside_every_tie(backend, dtype):
    values = np.append(EVERY_VALUE[:0x7C00].astype(dtype), dtype(65536))
    ties = (values[1:] + values[:-1]) / 2
    x = np.concatenate([ties, np.nextafter(ties, dtype(0)), np.nextafter(ties, dtype(np.inf))])
    x = np.concatenate([x, -x, np.array([1e-30, 1e30, 3.4e38, np.inf, np.nan], dtype)])
    y, z = np.zeros(x.shape, np.float16), np.zeros(x.shape, np.float32)
    from_body("y[i] = x[i]\nz[i] = f16(x[i])", "x, y, z").on(backend)(x, y, z)
    with np.errstate(over="ignore"):
        expected = x.astype(np.float16)
    assert_same(y, expected)
    assert_same(z, expected.astype(np.float32))


def test_arithmetic_rounds_after_each_step_as_numpy_does(backend):
    x = np.random.default_rng(0).standard_normal((5, 3000)).astype(np.float16) * 30
    texts = ["(a + b) * c - a", "a * 0.1 + alpha", "a * scale * b", "a * f32(b)", "a == 0.1"]
    body = "a, b, c = x[0, i], x[1, i], x[2, i]\n"
    body += "\n".join(f"y[{row}, i] = {text}" for row, text in enumerate(texts))
    x[0, 0], y = 0.1, np.zeros(x.shape, np.float32)
    from_body(body, "x, y, alpha, scale").on(backend)(x, y, 0.3, np.float16(7.7))
    names = {"a": x[0], "b": x[1], "c": x[2], "alpha": 0.3, "scale": np.float16(7.7)}
    with np.errstate(over="ignore"):
        for got, text in zip(y, texts, strict=True):
            assert_same(got, eval(text, {**names, "f32": np.float32}).astype(np.float32))


def test_halves_in_shared_and_local_memory_and_as_a_total(backend):
    body = """
    s, own = shared(8, f16), local(2, x.dtype)
    s[i] = x[i] / 4
    own[i % 2] = 0.1
    low, high = 0, f32(0)
    barrier()
    for k in range(8):
        low += s[k] + own[k % 2]
        high += s[k]
    y[0, i], y[1, i] = low, high
    """
    x, y = np.array([8192, 1, 1, 1, 1, 1, 1, 1], np.float16), np.zeros((2, 8), np.float32)
    from_body(body).on(backend).block(8)(x, y)
    assert y.tolist() == [[2048] * 8, [2049.75] * 8]


@pytest.fixture
def bfloat16():
    return pytest.importorskip("ml_dtypes").bfloat16


@pytest.mark.parametrize("place", ["i", "x.size - 1 - i"])
def test_every_bfloat16_is_loaded_and_stored_exactly(backend, place, bfloat16):
    x = EVERY_VALUE[:-1].view(bfloat16)
    y, z = np.zeros_like(x), np.zeros(x.shape, np.float32)
    body = f"j = {place}\ny[j] = bitcast(bitcast(x[j], u16), bf16)\nz[j] = x[j]"
    from_body(body, "x, y, z").on(backend).over(x.size)(x, y, z)
    assert_same(y.astype(np.float32), x.astype(np.float32))
    assert_same(z, x.astype(np.float32))


def test_bfloat16_rounds_at_and_beside_every_tie(backend, bfloat16):
    ties = np.arange(2**16, dtype=np.uint32) << 16 | 0x8000
    x = np.concatenate([ties - 1, ties, ties + 1]).view(np.float32)
    y, z = np.zeros(x.shape, bfloat16), np.zeros(x.shape, np.float32)
    from_body("y[i] = x[i]\nz[i] = bf16(x[i])", "x, y, z").on(backend)(x, y, z)
    with np.errstate(invalid="ignore"):
        expected = x.astype(bfloat16).astype(np.float32)
    assert_same(y.astype(np.float32), expected)
    assert_same(z, expected)


def test_bfloat16_arithmetic_rounds_after_each_step(backend, bfloat16, capsys):
    a, b, c = x = (np.random.default_rng(0).standard_normal((3, 500)) * 30).astype(bfloat16)
    body = """
    a, b, c = x[0, i], x[1, i], x[2, i]
    s: bf16 = 0.1
    y[0, i], y[1, i], y[2, i] = (a + b) * c - a, a * 0.1 * scale + s, a * f16(b)
    if i == 0:
        print(s, scale, np.finfo(x.dtype).eps)
    """
    y, tenth, scale = np.zeros(x.shape, np.float32), bfloat16(0.1), bfloat16(7.7)
    from_body(body, "x, y, scale").on(backend).over(500)(x, y, scale)
    assert_same(y[0], ((a + b) * c - a).astype(np.float32))
    assert_same(y[1], (a * tenth * scale + tenth).astype(np.float32))
    assert_same(y[2], a.astype(np.float32) * b.astype(np.float32).astype(np.float16))
    printed = np.array(capsys.readouterr().out.split(), np.float32).astype(bfloat16)
    assert printed.tolist() == [float(tenth), float(scale), 2**-7]
