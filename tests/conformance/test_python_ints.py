"""An integer whose type the user did not choose has Python's value, or the launch raises."""

import functools
import math

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg

COUNT = 100_000
LAST = COUNT - 1


def last_of(backend, body, dtype=np.int64, x=1, **scalars):
    x, y = np.full(COUNT, x, np.asarray(x).dtype), np.zeros(COUNT, dtype)
    from_body(body, ", ".join(["x, y", *scalars])).on(backend)(x, y, **scalars)
    return y[-1]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("y[i] = i * i", 9_999_800_001),
        ("k = i * i\ny[i] = k // 7 - k % 1000", LAST**2 // 7 - LAST**2 % 1000),
        ("y[i] = -(i**3)", -(LAST**3)),
        ("y[i] = i ** (i % 4)", LAST**3),
        ("y[i] = i << 40", LAST << 40),
        ("y[i] = 1 << i % 60", 1 << LAST % 60),
        ("y[i] = i * (i + 1) // 2", LAST * COUNT // 2),
        ("y[i] = x.size * len(x) + x.shape[0]", COUNT**2 + COUNT),
        ("y[i] = i * i > 2**31", 1),
        ("y[i] = max(i * i, 5) + min(i * i, 5)", LAST**2 + 5),
        ("y[i] = (i > 5) * i * i", LAST**2),
        ("y[i] = (i * i if i > 5 else 0) + 1", LAST**2 + 1),
        ("y[i] = (1, 2**30)[i % 2] * 8", 2**33),
        ("y[i] = (i, i * i)[i % 2]", LAST**2),
        ("y[i] = sum(vec(i, 1) * i)", LAST**2 + LAST),
        ("y[i] = u8(i).bit_length() << 40", (LAST % 256).bit_length() << 40),
        ("t = 0\nfor k in range(5):\n    t += i * 10_000\ny[i] = t", LAST * 50_000),
        ("t = 1\nfor k in range(1, 21):\n    t *= k\ny[i] = t", math.factorial(20)),
        ("t = 0\nfor k in unroll(range(3)):\n    t = k * 2**30 * 4\ny[i] = t", 2**33),
        ("t = 0\nfor k in range(i * i, i * i + 2):\n    t = k\ny[i] = t", LAST**2 + 1),
        ("t = 0\nfor k in range(i32(i), i32(i) + 1):\n    t = k * k\ny[i] = t", LAST**2),
        ("y[i] = int(i32(i)) * int(i32(i))", LAST**2),
        ("y[i] = round(f32(i)) * math.floor(f32(i))", LAST**2),
        ("y[i] = i * i * i * 2654435761 & 0xFFFFFFFF", LAST**3 * 2654435761 & 0xFFFFFFFF),
        (
            "y[i] = (i * 0x9E3779B97F4A7C15 + 1) % 2**64 >> 8",
            (LAST * 0x9E3779B97F4A7C15 + 1) % 2**64 >> 8,
        ),
        ("y[i] = u32(i * i * i * i)", LAST**4 % 2**32),
        ("y[i] = i64(i * i * i * i)", (LAST**4 + 2**63) % 2**64 - 2**63),
        ("h = i\nfor k in range(9):\n    h *= i\nh &= 0xFFFF\ny[i] = h", LAST**10 & 0xFFFF),
        ("h = i * 0x9E3779B97F4A7C15 % 2**64\ny[i] = (h & 1) * -2 + h % 3 * 0", -2),
        ("y[i] = int(u64(i)) % 10 - 15", -6),
        ("y[i] = int(u64(5)  + u64(i) * 0) - int(u64(i))", 5 - LAST),
        ("y[i] = (u64(i) | 1 << i % 2 * 63) >> 63", 1),
    ],
)
def test_it_has_pythons_value(backend, body, expected):
    assert last_of(backend, body) == expected


@pytest.mark.slow
def test_a_large_square_reaches_a_float(backend):
    y = last_of(backend, "y[i] = x[i] / (i * i + 1)", np.float32, np.float32(1))
    assert y == np.float32(1) / np.float32(LAST**2 + 1)


def test_whole_floats_cancel_exactly(backend):
    body = "k = int(x[i])\ny[i] = (k + 1) * (k - 1) - k * k"
    assert last_of(backend, body, np.float32, np.float32(2**24)) == -1


def test_arguments_keep_their_value(backend):
    assert last_of(backend, "y[i] = i < n * n", n=50_000) == 1
    assert last_of(backend, "y[i] = i * pitch", pitch=10**9) == LAST * 10**9
    assert last_of(backend, "y[i] = int(a) * i", a=3e9) == LAST * 3 * 10**9
    assert last_of(backend, "y[i] = x[i] < n * n", x=np.int32(7), n=50_000) == 1


def test_the_host_works_out_long_steps_on_arguments(backend):
    assert last_of(backend, "y[i] = 3**n % 1000", n=100) == 3**100 % 1000
    top = np.uint64(2**64 - 1)
    assert last_of(backend, "y[i] = x[i] & ((1 << n) - 1)", np.uint64, top, n=64) == top
    with pytest.raises(pg.KernelError, match="does not fit in i64"):
        last_of(backend, "y[i] = x[i] + 3**n", x=np.int64(1), n=100)


@pytest.mark.parametrize("whole", ["int", "round", "math.floor", "math.ceil", "math.trunc"])
@pytest.mark.parametrize("use", ["y[i] = {}", "k = {}\ny[i] = k // 2 * 2"])
def test_a_large_float_becomes_a_large_int(backend, whole, use):
    assert last_of(backend, use.format(f"{whole}(x[i])"), x=np.float32(3e9)) == 3_000_000_000


def test_coordinates_of_a_block_launch_keep_their_value(backend):
    kernel = from_text("""
        def kernel(y):
            i = block_idx.x * block_dim.x + thread_idx.x
            y[i] = subgroup.max(global_idx.x * 10**7) + subgroup.sum(grid_dim.x << 29) + i
    """)
    y = np.zeros(512, np.int64)
    kernel.on(backend)[8, 64](y)
    assert y[-1] == 511 * 10**7 + 32 * (8 << 29) + 511


def test_a_total_of_bytes_does_not_wrap(backend):
    x, y = np.full(40_000, 65_535, np.uint16), np.zeros(1, np.int64)
    from_body("t = 0\nfor v in x:\n    t += v\ny[i] = t").on(backend)(x, y)
    assert y[0] == 40_000 * 65_535


def test_narrow_integers_are_exact_until_they_are_stored(backend):
    assert last_of(backend, "y[i] = x[i] * x[i]", x=np.uint16(60_000)) == 60_000**2
    assert last_of(backend, "y[i] = x[i] << 24", x=np.uint8(200)) == 200 << 24
    assert last_of(backend, "y[i] = (x[i] > 0) * 100_000 * i") == 100_000 * LAST
    body = "h = x[i]\nfor k in range(40):\n    h = h * 31 + k\ny[i] = h"
    expected = functools.reduce(lambda h, k: (h * 31 + k) % 256, range(40), 200)
    assert last_of(backend, body, np.uint8, np.uint8(200)) == expected


def test_constant_bools_and_bytes_stay_constant(backend):
    body = "s = local(True + True + u8(200) * int(i32(4) * 0.5), i32)\ny[i] = s.size"
    assert last_of(backend, body) == 402


def test_collatz_passes_32_bits(backend):
    body = """
        n, peak = 159_487 + i, 0
        while n != 1:
            n = 3 * n + 1 if n % 2 else n // 2
            peak = max(peak, n)
        y[i] = peak
    """
    y = np.zeros(1, np.int64)
    from_body(body, "y").on(backend)(y)
    assert y[0] == 17_202_377_752


def test_an_index_does_not_wrap_into_its_array(backend):
    with pytest.raises(pg.BoundsError):
        last_of(backend, "k = i % 2 << 32\ny[i] = x[k]")


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = i * i * i * i",
        "y[i] = i * 2**62",
        "y[i] = 2**63 - 5 + i",
        "k = i << 46\ny[i] = k + k",
        "k = i << 46\ny[i] = -k - k",
        "y[i] = i << 50",
        "h = 0\nfor k in range(20):\n    h = h * 31 + u8(i)\ny[i] = h % 1000003",
        "y[i] = 3 ** (i % 50)",
        "y[i] = abs(-(2**63) + i)",
        "y[i] = (-(2**63) + i) // -1",
        "y[i] = 0x9E3779B97F4A7C15 * i",
        "t = 1\nfor k in range(1, 22):\n    t *= k\ny[i] = t",
        "t = i + 1\nwhile t * 1000 > 0:\n    t *= 1000\ny[i] = t",
        "y[i] = 0\nstore(y, i // 4 * 4, vec(i, i * i * i * i, 2, 3))",
    ],
)
def test_past_64_bits_it_raises(backend, body):
    with pytest.raises(pg.KernelError, match="does not fit in 64 bits"):
        last_of(backend, body)


def test_an_arm_that_is_not_taken_cannot_overflow(backend):
    body = "y[i] = i * i * i * i if x[i] > 5 else i < 0 and i << 62 > 0"
    assert last_of(backend, body) == 0


@pytest.mark.parametrize(
    ("body", "x"),
    [("y[i] = x[i] + i * i", np.int32(1)), ("y[i] = x[i] + (i - 1)", np.uint32(1))],
)
def test_it_must_fit_the_type_that_it_meets(backend, body, x):
    with pytest.raises(pg.KernelError, match=r"does not fit in [iu]32, the type that it meets"):
        last_of(backend, body, x=x)


@pytest.mark.parametrize("x", [math.nan, math.inf, -1e30])
def test_a_float_with_no_int_raises(backend, x):
    with pytest.raises(pg.KernelError, match="NaN, infinite, or too large"):
        last_of(backend, "y[i] = int(x[i]) % 10", x=np.float32(x))
    with pytest.raises(pg.KernelError, match="NaN, infinite, or too large"):
        last_of(backend, "y[i] = int(a) % 10", a=x)
    assert last_of(backend, "y[i] = int(a) if x[i] > 5 else 2", a=x) == 2


def findings(body, x, dtype=None):
    x = np.asarray(x)
    trace = pg.check(from_body(body), x, np.zeros(x.shape, dtype or x.dtype))
    assert trace.ok
    return trace, [(finding.kind, finding.lines, finding.message) for finding in trace.findings]


def test_a_chosen_type_wraps_as_in_numpy_and_is_reported(backend):
    x, y = np.int32([3, 50_000]), np.zeros(2, np.int64)
    from_body("y[i] = x[i] * x[i]").on(backend)(x, y)
    np.testing.assert_array_equal(y, x * x)
    trace, found = findings("y[i] = x[i] * x[i]", x)
    assert found == [("overflow", (3,), "50000 * 50000 does not fit in i32")]
    assert (trace.findings[0].severity, trace.findings[0].threads) == ("warning", (1,))


@pytest.mark.parametrize(
    ("body", "x", "dtype"),
    [
        ("y[i] = x[i] + 1", np.int64([2**63 - 1]), None),
        ("y[i] = -x[i]", np.int32([-(2**31)]), None),
        ("y[i] = x[i] << 30", np.int32([4]), None),
        ("y[i] = x[i] ** 7", np.int32([100]), None),
        ("y[i] = x[i] + x[i]", np.int8([100]), None),
        ("y[i] = x[i]", np.int64([2**31]), np.int32),
        ("y[i] = i + 2**31 - 1 + len(x)", np.int32([0]), None),
        ("y[i] = i + 256", np.uint8([0]), None),
        ("y[i] = int(x[i])", np.float32([3e9]), np.int32),
        ("atomic.add(y, 0, x[i])", np.int32([2**30] * 2), None),
        ("y[i] = subgroup.sum(x[i])", np.int32([2**30] * 2), None),
    ],
)
def test_every_signed_wrap_is_reported(body, x, dtype):
    assert [finding[:2] for finding in findings(body, x, dtype)[1]] == [("overflow", (3,))]


@pytest.mark.parametrize(
    ("body", "x"),
    [
        ("y[i] = x[i] * 2654435761 + 1", np.uint32([2**31])),
        ("y[i] = x[i] + x[i]", np.uint8([200])),
        ("y[i] = x[i] * 1103515245 & 0x7FFFFFFF", np.int32([50_000])),
        ("v = x[i] + i\ny[i] = v + 100", np.uint8([200])),
        ("y[i] = i32(i64(x[i]) * x[i])", np.int32([50_000])),
        ("y[i] = x[i] - 1 + 1", np.int64([2**63 - 1])),
        ("y[i] = x[i] * -1 - 1", np.int32([2**31 - 1])),
    ],
)
def test_unsigned_types_casts_and_near_misses_are_not_reported(body, x):
    assert findings(body, x)[1] == []


@pytest.mark.parametrize(
    "body",
    [
        "k = i\nwhile k < x.size:\n    y[k] = x[k]\n    k += 64\ny[i] += 0",
        "n = 0\nfor a in range(9):\n    for b in range(a):\n        n += x[b] > 0\ny[i] = n",
        "n, v = 0, x[i]\nwhile v < 4:\n    v = v * v + 1\n    n += 1\ny[i] = n",
        "s = 1\nwhile s < 64:\n    y[i] += x[i // s]\n    s *= 2",
        "best = 0\nfor k in range(x.size):\n    if x[k] > x[best]:\n        best = k\ny[i] = best",
        "lo, hi = 0, x.size\nwhile lo < hi:\n    mid = (lo + hi) // 2\n"
        "    if x[mid] < y[i]:\n        lo = mid + 1\n    else:\n        hi = mid\ny[i] = lo",
        "k = int(x[i] * 10)\nif 0 <= k < y.size:\n    y[i] = x[k]",
        "y[i] = x[clamp(round(x[i]), 0, x.size - 1)]",
        "y[i] = x[(i + (-1, 0, 1)[i % 3]) % x.size]",
        "y[i] = (i * 2654435761 & 1023) + subgroup.shuffle_xor(i, 1)",
    ],
)
def test_everyday_integers_stay_in_32_bits(body):
    x = np.zeros(1000, np.float32)
    assert "vec2<u32>" not in from_body(body).on("wgsl").source(x, x.copy())
