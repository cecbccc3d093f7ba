"""Shared memory, and barriers wherever they stand."""

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground import Comptime, barrier, f32, global_idx, shared, thread_idx, unroll
from playground.devices import registry


@pg.kernel
def matmul(a, b, c, TILE: Comptime[int] = 16):
    sa = shared((TILE, TILE), f32)
    sb = shared((TILE, TILE), f32)
    tx, ty = thread_idx.x, thread_idx.y
    col, row = global_idx.x, global_idx.y
    n, k = a.shape
    total = 0
    for start in range(0, k, TILE):
        sa[ty, tx] = a[row, start + tx] if row < n and start + tx < k else 0
        sb[ty, tx] = b[start + ty, col] if start + ty < k and col < b.shape[1] else 0
        barrier()
        for p in unroll(range(TILE)):
            total += sa[ty, p] * sb[p, tx]
        barrier()
    if row < n and col < b.shape[1]:
        c[row, col] = total


@pytest.mark.parametrize("tile", [3, 16, 32])
def test_tiled_matmul(backend, tile):
    if tile**2 > (most := registry.find(backend).limits().threads):
        pytest.skip(f"this adapter's blocks have at most {most} threads")
    random = np.random.default_rng(0)
    a, b = (random.integers(-9, 9, shape).astype(np.float32) for shape in ((37, 50), (50, 41)))
    c = np.zeros((37, 41), np.float32)
    matmul.on(backend).block(lambda TILE: (TILE, TILE))(a, b, c, TILE=tile)
    np.testing.assert_array_equal(c, a @ b)


def run(backend, body, x, threads, blocks=1):
    y = np.zeros(len(x), np.int32)
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    text = f"def kernel(x, y):\n    i, t, n = global_idx.x, thread_idx.x, len(x)\n{lines}"
    from_text(text).on(backend)[blocks, threads](np.array(x, np.int32), y)
    return y.tolist()


@pytest.mark.parametrize("n", [6, 8])
@pytest.mark.smoke
def test_a_barrier_inside_a_guard(backend, n):
    body = (
        "if i < n:\n    s = shared(8, i32)\n    s[t] = x[i]\n    barrier()\n    y[i] = s[n - 1 - t]"
    )
    assert run(backend, body, range(n), 8) == list(range(n))[::-1]


def test_a_barrier_after_an_early_return_orders_the_returned_threads_too(backend):
    body = "s = shared(128, i32)\ns[t] = x[i]\nif t >= 64:\n    return\nbarrier()\ny[i] = s[t + 64]"
    assert run(backend, body, range(128), 128) == [*range(64, 128), *[0] * 64]


def test_the_if_arm_runs_before_the_else_arm(backend):
    body = (
        "s = shared(128, i32)\nif t >= 64:\n    s[t] = x[i]\n    barrier()\n"
        "else:\n    y[i] = s[t + 64]\n    barrier()"
    )
    assert run(backend, body, range(128), 128) == [*range(64, 128), *[0] * 64]


def test_a_loop_of_a_length_for_each_thread_runs_trip_by_trip(backend):
    body = (
        "s = shared(70, i32)\ns[t] = x[i]\nbarrier()\nfor k in range(t % 5):\n"
        "    v = s[(t + 37) % 70]\n    barrier()\n    s[t] += v\n    barrier()\ny[i] = s[t]"
    )
    s, t = np.arange(70), np.arange(70)
    for k in range(4):
        s = np.where(k < t % 5, s + s[(t + 37) % 70], s)
    assert run(backend, body, range(70), 70) == s.tolist()


@pytest.mark.smoke
def test_a_tree_reduction(backend):
    body = (
        "s = shared(256, i32)\ns[t] = x[i] if i < n else 0\nstride = block_dim.x // 2\n"
        "while stride > 0:\n    barrier()\n    if t < stride:\n        s[t] += s[t + stride]\n"
        "    stride //= 2\nif t == 0:\n    y[block_idx.x] = s[0]"
    )
    sums = [sum(range(start, min(start + 256, 1000))) for start in range(0, 1000, 256)]
    assert run(backend, body, range(1000), 256, 4)[:5] == [*sums, 0]


def test_a_barrier_orders_global_memory(backend):
    body = "y[i] = x[i]\nbarrier()\nv = y[i - t + 255 - t]\nbarrier()\ny[i] = v"
    expected = np.arange(1024).reshape(4, 256)[:, ::-1].ravel().tolist()
    assert run(backend, body, range(1024), 256, 4) == expected


def test_shared_memory_is_fresh_in_every_block(backend):
    body = "s = shared((3, 100), i32)\ny[i] = s[t % 3, t] + s[2, 99]\nbarrier()\n"
    body += "s[t % 3, t] = 7\nif t == 0:\n    s[2, 99] = 7"
    assert run(backend, body, range(64 * 500), 64, 500) == [0] * (64 * 500)


@pytest.mark.parametrize("type", ["bool", "u8", "i16", "u32", "i64", "f64"])
def test_shared_and_local_arrays_of_each_type_outlast_a_barrier(backend, type):
    body = (
        f"s = shared(20, {type})\nown = local(2, {type})\nv = {type}(x[i])\ns[t] = v\n"
        "own[t % 2] = v\nbarrier()\ny[i] = s[19 - t] + own[t % 2] * 10 + v * 100"
    )
    x = np.arange(20) % (2 if type == "bool" else 7)
    assert run(backend, body, x, 20) == (x[::-1] + 110 * x).tolist()


def test_a_helper_with_a_barrier_and_index(backend):
    y = np.zeros(100, np.int32)
    from_text("""
        def from_neighbour(v):
            s = shared(32, i32)
            s[thread_idx.x] = v
            barrier()
            return s[thread_idx.x ^ 1]

        def kernel(y):
            i = index()
            y[i] = from_neighbour(i) * 1000 + from_neighbour(-i)
    """).on(backend).block(32)(y)
    np.testing.assert_array_equal(y, (np.arange(100) ^ 1) * 999)
