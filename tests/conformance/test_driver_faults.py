"""Kernels that a GPU driver miscompiled when they were spelt in WGSL in the obvious way."""

from dataclasses import replace

import lockstep
import numpy as np
import pytest
from kernel_text import from_body, from_text

from playground.devices import registry

LOW_BITS = ["V & 1", "V % 2", "i32(V) & 1", "u32(V) % 2", "V & 3", "V << 63", "(V >> 1) & 1"]


def agree(backend, text, blocks, threads, *arguments):
    got, expected = ([np.copy(a) if np.ndim(a) else a for a in arguments] for _ in range(2))
    from_text(text).on(backend)[blocks, threads](*got)
    lockstep.evaluate(text, lockstep.Launch((), (blocks,), (threads,)), expected)
    np.testing.assert_array_equal(got[0], expected[0])
    assert np.unique(expected[0]).size > 1


@pytest.mark.slow
@pytest.mark.parametrize("condition", LOW_BITS)
@pytest.mark.parametrize("value", ["(i64(x.size % 5) // u32(x[0]))", "(x[t] ** 5)"])
def test_a_branch_on_the_low_bits_of_a_64_bit_result(backend, value, condition):
    text = f"""
def kernel(y, x, n):
    t, mix = thread_idx.x, u32(1)
    for k in range(n):
        if {condition.replace("V", value)}:
            break
        mix = mix * 31 + u32(t)
    y[t] += mix * 31 + u32(t)
"""
    for first in range(1, 7):
        x = np.arange(first, first + 24, dtype=np.uint64)
        agree(backend, text, 1, 24, np.zeros(24, np.uint32), x, 2)


@pytest.mark.parametrize("dtype", [np.uint32, np.int64, np.uint64])
def test_a_large_integer_is_rounded_once_to_float32(backend, dtype):
    x, y = (
        (2**32 - 1 - 37 * np.arange(999, dtype=np.int64)).astype(dtype),
        np.zeros(999, np.float32),
    )
    from_body("y[i] = f32(x[i])").on(backend)(x, y)
    np.testing.assert_array_equal(y, x.astype(np.float32))


@pytest.mark.parametrize("use", ["u32(d) // b", "u32(d) % b", "f32(u32(d))"])
@pytest.mark.parametrize("narrow", ["i8(i * 7)", "i16(i * 1700)", "x[5]"])
def test_a_negative_narrow_integer_is_large_as_a_u32(backend, narrow, use):
    i, x, y = np.arange(40), np.full(40, -5, np.int8), np.zeros(40, np.int64)
    from_body(f"d, b = {narrow}, u32(i % 7 + 1)\ny[i] = {use}").on(backend)(x, y)
    casts = {"i8": np.int8, "i16": np.int16, "u32": np.uint32, "f32": np.float32}
    d = eval(narrow, {"i": i, "x": x, **casts})
    np.testing.assert_array_equal(y, eval(use, {"d": d, "b": np.uint32(i % 7 + 1), **casts}))


@pytest.mark.parametrize("threads", [32, 64])
@pytest.mark.parametrize("op", ["add", "min", "max", "and_", "or_", "xor"])
def test_a_barrier_holds_after_a_64_bit_atomic_on_shared_memory(backend, op, threads):
    text = f"""
def kernel(y, x):
    t, mix = thread_idx.x, u32(thread_idx.x)
    cells = shared(5, u64)
    for k in range(x[block_idx.x] % 4):
        atomic.{op}(cells, t % 5, u64(x[t % 24]))
        barrier()
        mix = mix * 31 + u32(cells[k])
        barrier()
    y[global_idx.x] = mix
"""
    x = np.arange(24, dtype=np.uint32) * 4 + 3
    agree(backend, text, 2, threads, np.zeros(2 * threads, np.uint32), x)


def test_a_subgroup_sum_of_integers_in_a_loop_that_lanes_leave(backend):
    text = """
def helper(a, t):
    if u64(f32(t % 61) * 2.0**25) & 1:
        return u8(a ^ a)
    if t >= 8:
        return u8(clamp(subgroup.max(f32(a % 61)), -64, 64))
    return u8(a % 61)

def kernel(y, given, n):
    t, i = thread_idx.x, global_idx.x
    mix, a, rounds = u32(1), t, 0
    while True:
        rounds += 1
        if rounds > n:
            break
        for k in range(given[i] % 4):
            a = i32(subgroup.shuffle_down(f64(i % 61), given[i] % 40 - 4))
            mix = mix * 31 + u32(subgroup.sum(i32(helper(k, t))))
    y[i] = mix * 31 + u32(a)
"""
    given = np.random.default_rng(0).integers(0, 1000, 140, np.int32)
    agree(backend, text, 2, 70, np.zeros(140, np.uint32), given, 3)


@pytest.mark.parametrize("text", ["sign(x[i]) % 3", "sign(x[i]) // 29", "x[i] // sign(x[i] | 1)"])
def test_a_64_bit_sign_in_a_division(backend, text):
    x, y = np.array([-(2**40), -3, 0, 5, 2**50]), np.zeros(5, np.int64)
    from_body(f"y[i] = {text}").on(backend)(x, y)
    np.testing.assert_array_equal(y, eval(text, {"x": x, "i": ..., "sign": np.sign}))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "text",
    [
        *("x.dtype(i > 4) * v", "(i > 4) * v", "where(i > 4, 1.0, 0.0) * v", "(1 - (i < 5)) * v"),
        *("v - v", "v / v", "where(v >= v, 1.0, np.nan)", "floor(v % x.dtype(i // 5))"),
    ],
)
def test_nan_arises_where_it_should(backend, text, dtype):
    x, y = np.array([np.inf, -np.inf, np.nan, 2, 3, 4], dtype), np.zeros(6, bool)
    from_body(f"v = x[i]\nw = {text}\ny[i] = isfinite(w)").on(backend)(x, y)
    names = {"v": x, "i": np.arange(6), "where": np.where, "floor": np.floor, "dtype": dtype}
    names["np"] = np
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(y, np.isfinite(eval(text.replace("x.", ""), names)))


@pytest.mark.parametrize("block", [5, 12, (3, 2)])
def test_a_loop_that_would_never_end_for_a_zero(backend, block):
    kernel = from_text("""
        def kernel(x):
            i = thread_idx.y * block_dim.x + thread_idx.x
            n, x[i] = x[i], 0
            while n != 1:
                n, x[i] = n // 2, x[i] + 1
    """)
    x = np.full(np.prod(block), 64, np.int32)
    kernel.on(backend)[1, block](x)
    assert (x == 6).all()


def test_an_element_is_unharmed_by_its_neighbours(each_form):
    x = np.array([np.nan, 1, -0.0, 2, 3, np.inf, 4, 5, 6, -np.inf], np.float32)
    y = np.zeros(x.size + 1, np.float32)
    from_body("atomic.cas(y, i + 1, 0.0, x[i])").over(x.size).on(each_form)(x, y)
    assert y[1:].tobytes() == x.tobytes()


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_long_division_hides_its_length_from_a_compiler_that_runs_loops(backend, monkeypatch):
    gpu = registry.find(backend)._gpu
    target = replace(gpu.features, int64=False, float64=False, simulates_loops=True)
    monkeypatch.setattr(gpu, "features", target)
    x, y = np.array([-(2**62), 5, 2**50 + 1]), np.zeros(3, np.int64)
    kernel = from_body("y[i] = x[i] // 1000003").on(backend)
    kernel(x, y)
    np.testing.assert_array_equal(y, x // 1000003)
    assert "bit < 64 + params.zero" in kernel.source(x, y)


@pytest.mark.parametrize("rows", [1, 11])
def test_a_loop_that_zeros_would_not_end_in_a_block_that_is_one_wide(backend, rows):
    body = """
    totals, t, i = shared(16, i32), thread_idx.y, 0
    totals[t] = t
    while i <= x[4]:
        totals[t] += i
        i += x[2]
    barrier()
    y[t] += totals[block_dim.y - 1 - t]
    """
    y = np.zeros(rows, np.int32)
    from_text(f"def kernel(x, y):{body}").on(backend)[1, (1, rows)](np.arange(8, dtype=np.int32), y)
    assert y.tolist() == [6 + t for t in reversed(range(rows))]
