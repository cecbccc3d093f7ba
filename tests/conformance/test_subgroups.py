"""Subgroup functions, against NumPy over runs of 32 threads."""

import math

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg


def take(values, present, lanes):
    """What a shuffle gives: a lane that is missing or absent leaves the thread its own value."""
    inside = (lanes >= 0) & (lanes < len(values))
    lanes = np.where(inside, lanes, 0)
    return np.where(inside & present[lanes], values[lanes], values)


LANES = np.arange(32)
BITS = 2 ** LANES.astype(np.int64)
FUNCTIONS = {
    "subgroup.sum(v)": lambda v, p: v[p].sum(),
    "subgroup.min(v)": lambda v, p: v[p].min(),
    "subgroup.max(v)": lambda v, p: v[p].max(),
    "subgroup.prefix_sum(v)": lambda v, p: (v * p).cumsum(),
    "subgroup.prefix_sum(v, exclusive=True)": lambda v, p: (v * p).cumsum() - v * p,
    "subgroup.broadcast(v, 3)": lambda v, p: take(v, p, np.full(len(v), 3)),
    "subgroup.shuffle(v, subgroup.lane * 3 - 9)": lambda v, p: take(v, p, LANES[: len(v)] * 3 - 9),
    "subgroup.shuffle_xor(v, 5)": lambda v, p: take(v, p, LANES[: len(v)] ^ 5),
    "subgroup.shuffle_up(v, 2)": lambda v, p: take(v, p, LANES[: len(v)] - 2),
    "subgroup.shuffle_down(v, 16)": lambda v, p: take(v, p, LANES[: len(v)] + 16),
    "subgroup.any(v > 58)": lambda v, p: (v[p] > 58).any(),
    "subgroup.all(v > 1)": lambda v, p: (v[p] > 1).all(),
    "subgroup.ballot(v > 30) % 1009": lambda v, p: (((v > 30) & p) @ BITS[: len(v)]) % 1009,
    "subgroup.ballot(v > 30).bit_count()": lambda v, p: ((v > 30) & p).sum(),
    "subgroup.lane + subgroup.size": lambda v, p: LANES[: len(v)] + 32,
}
EVERY_FUNCTION = """
def kernel(x, present, y):
    t = (thread_idx.z * block_dim.y + thread_idx.y) * block_dim.x + thread_idx.x
    v = x[block_idx.x, t]
    if present[block_idx.x, t]:
""" + "\n".join(f"        y[{n}, block_idx.x, t] = {text}" for n, text in enumerate(FUNCTIONS))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "block"),
    [
        *((dtype, (96,)) for dtype in (np.int32, np.float32, np.uint32, np.int64, np.float64)),
        *((np.int16, (45,)), (np.float16, (7,)), (np.int32, (16, 5)), (np.uint64, (3, 5, 3))),
        (np.float32, (32, 2)),
    ],
)
def test_every_function_with_all_some_and_few_lanes(backend, dtype, block):
    random, threads = np.random.default_rng(0), math.prod(block)
    x = random.integers(0, 60, (3, threads))
    present = random.random(x.shape) < np.array([[1], [0.6], [0.1]])
    y = np.zeros((len(FUNCTIONS), *x.shape), dtype)
    from_text(EVERY_FUNCTION).on(backend)[3, block](x.astype(dtype), present, y)
    for got, (text, function) in zip(y, FUNCTIONS.items(), strict=True):
        expected = np.zeros(x.shape)
        for row, first in np.ndindex(3, -(-threads // 32)):
            run = row, slice(32 * first, 32 * first + 32)
            if present[run].any():
                expected[run] = function(x[run], present[run]) * present[run]
        np.testing.assert_array_equal(got, expected, text)


@pytest.mark.smoke
def test_edge_values_survive_the_exchange(backend):
    kernel = from_text("""
    def kernel(x, k, y, m):
        i = index()
        y[0, i], y[1, i], y[2, i] = subgroup.min(x[i]), subgroup.max(x[i]), subgroup.sum(x[i])
        m[0, i], m[1, i], m[2, i] = subgroup.min(k[i]), subgroup.max(k[i]), subgroup.sum(k[i])
    """)
    x = np.repeat(np.array([1, -np.inf, np.inf], np.float32), 32)
    x[7] = np.nan
    k = np.random.default_rng(1).integers(-(2**63), 2**63, 96)
    y, m = np.zeros((3, 96), np.float32), np.zeros((3, 96), np.int64)
    kernel.on(backend)(x, k, y, m)
    for got, given in ((y, x.reshape(3, 32)), (m, k.reshape(3, 32))):
        expected = [given.min(1), given.max(1), given.sum(1)]
        np.testing.assert_array_equal(got, np.repeat(expected, 32, axis=1))


def test_lanes_leave_a_loop_trip_by_trip(backend):
    kernel = from_text("""
    def kernel(trips, y):
        i = index()
        if trips[i] == 0:
            return
        done = 0
        while True:
            together = subgroup.sum(1)
            y[0, i] += together
            done += 1
            if done == trips[i]:
                break
        y[1, i] = together
        y[2, i] = subgroup.sum(1)
    """)
    trips, y = np.random.default_rng(2).integers(0, 9, 128, np.int32), np.zeros((3, 128), np.int32)
    kernel.on(backend).block(64)(trips, y)
    mine, theirs = trips.reshape(4, 32, 1), trips.reshape(4, 1, 32)
    expected = np.minimum(mine, theirs), (theirs >= mine) & (mine > 0), (theirs > 0) & (mine > 0)
    np.testing.assert_array_equal(y, [part.sum(2).ravel() for part in expected])


def test_each_subgroup_takes_rows_of_its_own(backend):
    kernel = from_text("""
    def argmax(x, best):
        for row in range(thread_idx.x // 32, len(x), block_dim.x // 32):
            pair = x[row, subgroup.lane], subgroup.lane
            for step in unroll(range(5)):
                other = subgroup.shuffle_xor(pair, 1 << step)
                pair = other if other[0] > pair[0] else pair
            if subgroup.lane == 9:
                best[row] = pair[1]
    """)
    x, best = np.random.default_rng(3).random((11, 32), np.float32), np.zeros(11, np.int32)
    kernel.on(backend)[1, 128](x, best)
    np.testing.assert_array_equal(best, x.argmax(1))


def test_a_fault_names_its_thread_in_a_block_of_several_axes(backend):
    kernel = from_text("""
    def kernel(y):
        wrong = global_idx.x == 7 and global_idx.y == 6 and global_idx.z == 1
        y[subgroup.sum(0) + 9 * wrong] = 1
    """)
    with pytest.raises(pg.BoundsError, match=r"Thread \(2, 2, 1\) of block \(1, 1, 0\)"):
        kernel.on(backend)[(2, 2), (5, 4, 2)](np.zeros(1))


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
@pytest.mark.needs("wgpu")
def test_native_subgroups_of_another_width_raise_and_give_no_wrong_answer(backend, monkeypatch):
    import wgpu

    from playground.devices import registry

    gpu = registry.find(backend)._gpu
    adapter = gpu.driver.device.adapter
    if not gpu.identity.software or "subgroup" not in adapter.features:
        pytest.skip("needs lavapipe, whose subgroups are narrower")
    monkeypatch.setitem(adapter.info, "vendor_id", 0x10DE)
    monkeypatch.setattr(wgpu.gpu, "request_adapter_sync", lambda **_: adapter)
    monkeypatch.setitem(registry.DEVICES, backend, type(registry.webgpu())())
    y = np.zeros((len(FUNCTIONS), 1, 32), np.int64)
    with pytest.raises(pg.KernelError, match="subgroups are not runs of 32 threads"):
        from_text(EVERY_FUNCTION).on(backend)[1, 32](y[0].copy(), np.ones((1, 32), bool), y)


def test_one_atomic_for_a_whole_subgroup(backend):
    kernel = from_text("""
    def keep_positive(x, kept, count):
        i = index()
        if x[i] > 0:
            mask = subgroup.ballot(True)
            leader = mask.bit_length() - 1
            first = atomic.add(count, 0, mask.bit_count()) if subgroup.lane == leader else 0
            earlier = mask & (u32(1) << subgroup.lane) - 1
            kept[subgroup.broadcast(first, leader) + earlier.bit_count()] = x[i]
    """)
    x, count = np.random.default_rng(4).integers(-99, 99, 1000, np.int32), np.zeros(1, np.int32)
    kernel.on(backend)(x, kept := np.zeros_like(x), count)
    assert sorted(kept[: count[0]]) == sorted(x[x > 0])


def test_the_emulation_leaves_the_loop_cap_to_the_kernel(backend):
    text = "def kernel(y, n):\n    for _ in range(n):\n        y[index()] += subgroup.sum(1)"
    from_text(text).on(backend).block(32)(y := np.zeros(32, np.int32), 3000)
    assert (y == 32 * 3000).all()
