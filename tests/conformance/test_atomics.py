"""Atomics on every type, in global and shared memory, against a sequential Python run."""

import numpy as np
import pytest
from kernel_text import TYPES, from_body, from_text, target_of

import playground as pg
from playground.compiler.ir.types import Type

UFUNCS = {
    **{"add": np.add, "sub": np.subtract, "min": np.minimum, "max": np.maximum},
    **{"and_": np.bitwise_and, "or_": np.bitwise_or, "xor": np.bitwise_xor},
}
NUMBERS = [type for type in TYPES if type is not Type.BOOL]


def lacks_wide_atomics(backend):
    return backend == "wgsl" and not target_of(backend).atomics64


def update_all(ops, space):
    """Row r of `a` is updated by `ops[r]`. In shared memory, one block does it all."""
    name = "a" if space == "global" else "s"
    lines = [f"atomic.{op}({name}, ({row}, where_[i]), x[i])" for row, op in enumerate(ops)]
    if space == "shared":
        lines = [
            f"s = shared(({len(ops)}, 5), a.dtype)",
            *("if i < a.size:", "    s.flat[i] = a.flat[i]", "barrier()"),
            *lines,
            *("barrier()", "if i < a.size:", "    a.flat[i] = s.flat[i]"),
        ]
    return from_body("\n".join(lines), "x, where_, a").over(200)


@pytest.mark.parametrize("space", ["global", "shared"])
@pytest.mark.parametrize("type", NUMBERS, ids=str)
def test_every_update_under_contention(backend, type, space):
    random = np.random.default_rng(0)
    ops = list(UFUNCS)[: 4 if type.is_float else 7]
    if type.is_float:  # whole and small, so that the order of the sums does not matter
        x, start = random.integers(-5, 6, 200), random.integers(-3, 4, (len(ops), 5))
    elif type.bits == 64 and lacks_wide_atomics(backend):
        x, start = random.integers(0, 2**20, 200), random.integers(2**30, 2**31, (len(ops), 5))
    else:
        x, start = (random.integers(0, 2**64, n, np.uint64) for n in (200, (len(ops), 5)))
    x, a = x.astype(type.dtype), start.astype(type.dtype)
    where, expected = random.integers(0, 5, 200, np.int32), a.copy()
    for row, op in enumerate(ops):
        UFUNCS[op].at(expected[row], where, x)
    update_all(ops, space).on(backend)(x, where, a)
    np.testing.assert_array_equal(a, expected)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.int32, np.int64, np.float16, np.float32])
def test_each_update_gives_the_old_value(backend, dtype):
    body = """
    old[0, i] = atomic.add(a, 0, 1)
    old[1, i] = atomic.exch(a, 1, i + 1)
    old[2, i] = atomic.cas(a, 2, 0, i + 1)
    old[3, i] = atomic.sub(a, 3 + i % 2, 1)
    """
    a, old = np.array([0, 0, 0, 100, 100], dtype), np.zeros((4, 100), dtype)
    from_body(body, "a, old").on(backend)(a, old)
    assert sorted(old[0]) == list(range(100))
    assert sorted([*old[1], a[1]]) == list(range(101))
    (winner,) = np.flatnonzero(old[2] == 0)
    assert a[2] == winner + 1
    assert set(old[2]) == {0, winner + 1}
    assert sorted(old[3]) == sorted([*range(51, 101)] * 2)
    assert (a[0], a[3], a[4]) == (100, 50, 50)


@pytest.mark.parametrize("op", ["add", "sub", "and_", "or_", "xor"])
def test_64_bit_updates_carry_on_every_adapter(backend, op):
    x = np.random.default_rng(1).integers(-(2**63), 2**63, 999)
    x = {"and_": x | ~(1 << 40 | 1), "or_": x & (1 << 40 | 1)}.get(op, x)
    a = np.array([-12345678901234])
    expected = UFUNCS[op].reduce(np.concatenate([a, x]))
    from_body(f"atomic.{op}(a, 0, x[i])", "x, a").on(backend)(x, a)
    assert a[0] == expected


def test_a_64_bit_maximum_is_exact_or_raises(backend):
    x, a = np.array([5, 2**40, 7]), np.zeros(1, np.int64)
    kernel = from_body("atomic.max(a, 0, x[i])", "x, a").on(backend)
    if lacks_wide_atomics(backend):
        with pytest.raises(pg.KernelError, match="upper 32 bits of an element of a") as caught:
            kernel(x, a)
        assert caught.value.line == 3
    else:
        kernel(x, a)
        assert a[0] == 2**40


@pytest.mark.smoke
def test_float_extremes_keep_nan_and_infinity(backend):
    x = np.array([[1, -np.inf, 3], [np.nan, 2, -5], [-1, -2, -3]], np.float32)
    a = np.array([[np.inf] * 3, [-np.inf] * 3], np.float32)
    body = "atomic.min(a, (0, i[0]), x[i])\natomic.max(a, (1, i[0]), x[i])"
    from_body(body, "x, a").on(backend)(x, a)
    np.testing.assert_array_equal(a, [x.min(1), x.max(1)])


@pytest.mark.parametrize("dtype", [np.int32, np.int16, np.float32])
@pytest.mark.parametrize("place", ["0", "x[i]"])
@pytest.mark.needs("Numba")
def test_cpu_workers_lose_no_update(dtype, place):
    from playground.devices import registry

    cpu, size = registry.find("cpu"), 4_000_000
    before, a = cpu.threads, np.zeros(1, dtype)
    pg.set_threads(8)
    try:
        kernel = from_body(f"atomic.add(a, {place}, 1)", "x, a").on("cpu").over(size)
        kernel(np.zeros(size, np.int32), a)
    finally:
        pg.set_threads(before)
    assert a[0] == np.array(size).astype(dtype)


@pytest.mark.slow
def test_a_compare_and_swap_loop_written_in_the_kernel(backend):
    body = """
    seen = a[0]
    while True:
        found = atomic.cas(a, 0, seen, seen * x[i] % 10007)
        if found == seen:
            break
        seen = found
    """
    x, a = np.arange(1, 301, dtype=np.int32), np.ones(1, np.int32)
    from_body(body, "x, a").on(backend)(x, a)
    assert a[0] == np.prod(x.astype(object)) % 10007


@pytest.mark.smoke
def test_a_counter_hands_out_places_under_a_branch(backend):
    x = np.random.default_rng(2).standard_normal(5000).astype(np.float32)
    kept, count = np.zeros_like(x), np.zeros((), np.int32)
    body = "if x[i] > 0:\n    kept[atomic.add(count, (), 1)] = x[i]"
    from_body(body, "x, kept, count").on(backend)(x, kept, count)
    np.testing.assert_array_equal(np.sort(kept[:count]), np.sort(x[x > 0]))


def test_order_of_evaluation_and_ways_of_indexing(backend):
    kernel = from_text("""
    def kernel(a, y):
        y[0] = a[0, 0] + atomic.add(a, (0, 0), 10) + a[0, 0]
        y[1] = y[0] > 100 and atomic.add(a[0], 1, 1) > 0
        atomic.add(a[1], -1, 5)
        atomic.max(a, (-1, 0), 7)
        atomic.or_(a.flat, 4, 8)
    """)
    a, y = np.ones((2, 3), np.int32), np.zeros(2, np.int32)
    kernel.on(backend).over(1)(a, y)
    assert (a.tolist(), y.tolist()) == ([[11, 1, 1], [7, 9, 6]], [13, 0])


@pytest.mark.parametrize("dtype", [np.int32, np.uint8, np.float32, np.int64])
def test_an_update_outside_is_a_bounds_error(backend, dtype):
    x = np.array([0, 1, 4, 2], np.int32)
    with pytest.raises(pg.BoundsError, match=r"(?s)a\[4\] is outside.*Thread 2 updated one past"):
        from_body("atomic.add(a, x[i], 1)", "x, a").on(backend)(x, np.zeros(4, dtype))
