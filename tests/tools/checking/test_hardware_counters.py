"""The counters against figures worked out on paper, from docs/reference/checking.md."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg


def costs(trace, line):
    (found,) = (cost for (_, number), cost in trace._result.lines.items() if number == line)
    return found


def sectors(trace, line):
    cost = costs(trace, line)
    return cost.global_requests, cost.sectors, cost.fewest_sectors


def banks(trace, line):
    cost = costs(trace, line)
    return cost.shared_requests, cost.passes, cost.fewest_passes, cost.worst_conflict


def counts(trace):
    return {name: values.tolist() for name, values in trace.counts.items()}


SQUARE = np.arange(64 * 64, dtype=np.float32).reshape(64, 64)


@pytest.mark.parametrize(
    ("side", "written"),
    [
        (32, 32),  # a warp is one row of the block, and writes one element in each of 32 rows
        (16, 16),  # it is two rows, and writes two neighbours in each of 16 rows
        (8, 8),  # it is four rows, and writes four neighbours, half a sector, in each of 8 rows
    ],
)
def test_a_naive_transpose(side, written):
    kernel = from_text("""
        def transpose(x, y):
            v = x[global_idx.y, global_idx.x]
            y[global_idx.x, global_idx.y] = v
    """)
    trace = pg.check(kernel, SQUARE, np.zeros_like(SQUARE), block=(side, side))
    np.testing.assert_array_equal(trace.outputs["y"], SQUARE.T)
    # 4,096 threads are 128 warps. Each reads 128 bytes in whole sectors, so 4 of them.
    assert sectors(trace, 2) == (128, 128 * 4, 128 * 4)
    assert sectors(trace, 3) == (128, 128 * written, 128 * 4)
    assert costs(trace, 2).accesses == {"global_reads": 4096}
    assert costs(trace, 3).accesses == {"global_writes": 4096}


@pytest.mark.parametrize(
    ("width", "ways"),
    [
        (32, 32),  # lane t reads word 32 t + row, so all are in the bank `row`
        (33, 1),  # word 33 t + row is in bank (t + row) % 32, which differs for each lane
        (34, 2),  # bank (2 t + row) % 32 is the same for t and t + 16
    ],
)
def test_a_tiled_transpose(width, ways):
    kernel = from_text(f"""
        def transpose(x, y):
            tile = shared((32, {width}), f32)
            tx, ty = thread_idx.x, thread_idx.y
            tile[ty, tx] = x[global_idx.y, global_idx.x]
            barrier()
            y[block_idx.x * 32 + ty, block_idx.y * 32 + tx] = tile[tx, ty]
    """)
    trace = pg.check(kernel, SQUARE, np.zeros_like(SQUARE), block=(32, 32))
    np.testing.assert_array_equal(trace.outputs["y"], SQUARE.T)
    # Each of 128 warps moves one row of 32 float32 on both sides, and writes one row of the tile.
    assert sectors(trace, 4) == sectors(trace, 6) == (128, 512, 512)
    assert banks(trace, 4) == (128, 128, 128, 1)
    assert banks(trace, 6) == (128, 128 * ways, 128, ways)


@pytest.mark.parametrize(
    ("dtype", "read", "expected"),
    [
        ("f32", "s[t]", (1, 1, 1, 1)),
        ("f32", "s[31 - t]", (1, 1, 1, 1)),
        ("f32", "s[t + 5]", (1, 1, 1, 1)),  # banks wrap round, so alignment does not matter
        ("f32", "s[7]", (1, 1, 1, 1)),  # one word, broadcast
        ("f32", "s[t // 2]", (1, 1, 1, 1)),  # 16 words in 16 banks, each broadcast to two
        ("f32", "s[t % 2 * 32]", (1, 2, 1, 2)),  # two words of bank 0, each broadcast to 16
        ("f32", "s[2 * t]", (1, 2, 1, 2)),  # t and t + 16 share a bank
        ("f32", "s[3 * t]", (1, 1, 1, 1)),  # 3 and 32 have no common factor
        ("f32", "s[16 * t]", (1, 16, 1, 16)),  # banks 0 and 16 have 16 words each
        ("f32", "s[t if t < 31 else 32]", (1, 2, 1, 2)),  # only bank 0 has two
        ("f64", "s[t]", (1, 2, 2, 1)),  # 64 words cannot take fewer than two passes
        ("f64", "s[0]", (1, 1, 1, 1)),  # two words in two banks
        ("f64", "s[2 * t]", (1, 4, 2, 2)),  # words 4 t and 4 t + 1: 64 words in 16 banks
        ("i64", "s[16 * t]", (1, 32, 2, 16)),  # 64 words in banks 0 and 1
        ("u8", "s[t]", (1, 1, 1, 1)),  # 8 words, each for four lanes
        ("u8", "s[4 * t]", (1, 1, 1, 1)),  # a word each
        ("u8", "s[32 * t]", (1, 8, 1, 8)),  # word 8 t: 32 words in 4 banks
        ("f16", "s[4 * t]", (1, 2, 1, 2)),  # word 2 t
        ("f32", "load(s, 4 * t, 4)", (1, 4, 4, 1)),  # 128 words in a row
        ("f32", "load(s, 8 * t, 4)", (1, 8, 4, 2)),  # 128 words in 16 banks
        ("f32", "load(s, 0, 4)", (1, 1, 1, 1)),  # 4 words, broadcast
    ],
)
def test_the_banks_of_one_warp(dtype, read, expected):
    kernel = from_text(f"""
        def kernel():
            s = shared(1024, {dtype})
            t = thread_idx.x
            v = {read}
    """)
    assert banks(pg.check(kernel, grid=1, block=32), 4) == expected


@pytest.mark.parametrize(
    ("dtype", "read", "expected"),
    [
        ("f4", "x[i]", (1, 4, 4)),  # bytes 0 to 127
        ("f4", "x[31 - i]", (1, 4, 4)),
        ("f4", "x[i + 1]", (1, 5, 4)),  # bytes 4 to 131 reach into a fifth
        ("f4", "x[i + 8]", (1, 4, 4)),  # bytes 32 to 159 are aligned again
        ("f4", "x[3]", (1, 1, 1)),
        ("f4", "x[2 * i]", (1, 8, 4)),  # half of each of 8
        ("f4", "x[8 * i]", (1, 32, 4)),
        ("f4", "x[i % 2 * 100]", (1, 2, 1)),  # two elements would fit in one
        ("f8", "x[i]", (1, 8, 8)),  # 256 bytes
        ("f8", "x[i + 1]", (1, 9, 8)),
        ("f2", "x[i]", (1, 2, 2)),  # 64 bytes
        ("u1", "x[i]", (1, 1, 1)),  # 32 bytes
        ("u1", "x[i + 1]", (1, 2, 1)),
        ("f4", "load(x, 4 * i, 4)", (1, 16, 16)),  # 512 bytes in one request
        ("f4", "load(x, 4 * i + 1, 4)", (1, 17, 16)),
        # The same 512 bytes by element: each of 4 requests touches all 16 sectors.
        ("f4", "x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3]", (4, 64, 16)),
        # 32 bytes a thread are two requests, and each takes half of every one of 32 sectors.
        ("f4", "load(x, 8 * i, 8)", (2, 64, 32)),
        ("f8", "load(x, 4 * i, 4)", (2, 64, 32)),
        ("u1", "load(x, 16 * i, 16)", (1, 16, 16)),
        ("f4", "load(x, 2 * i, 2) + load(x, 2 * i + 64, 2)", (2, 16, 16)),  # twice 256 bytes
    ],
)
def test_the_sectors_of_one_warp(dtype, read, expected):
    trace = pg.check(from_body(f"v = {read}", "x"), np.zeros(512, dtype), over=32)
    assert sectors(trace, 3) == expected


@pytest.mark.parametrize(
    ("grid", "block", "limit", "expected"),
    [
        (1, 40, 40, (2, 5, 5)),  # warps of 32 and 8 threads: 4 + 1
        (2, 40, 80, (4, 10, 10)),  # the second block starts a warp of its own, at byte 160
        (4, 4, 16, (4, 4, 4)),  # four warps of 4 threads, each in half a sector
        (2, 20, 40, (2, 6, 6)),  # bytes 0 to 79 and 80 to 159 both touch the third sector
        (2, 64, 33, (2, 5, 5)),  # warps with no active thread ask for nothing
        (400, 100, 40_000, (1600, 5800, 5200)),  # see below
    ],
)
def test_partial_warps(grid, block, limit, expected):
    # A block of 100 has warps of 128, 128, 128 and 16 bytes. Even blocks start on a sector and take
    # 4 + 4 + 4 + 1. Odd ones start 16 bytes into one and take 5 + 5 + 5 + 1. 200 * 29 is 5,800.
    kernel = from_text("""
        def fill(y):
            if global_idx.x < y.size:
                y[global_idx.x] = 1
    """)
    trace = pg.check(kernel, np.zeros(limit, np.float32), grid=grid, block=block)
    assert sectors(trace, 3) == expected


def test_warps_by_element_run_across_rows():
    # 70 elements are warps of 32, 32 and 6, whatever the rows: 4 + 4 + 1 sectors.
    trace = pg.check(from_body("y[i] = 1", "y"), np.zeros((7, 10), np.float32))
    assert sectors(trace, 3) == (3, 9, 9)


@pytest.mark.parametrize(
    ("statement", "branches", "divergent"),
    [
        ("if t < 32:", 2, 0),  # the warps part from each other, but not within themselves
        ("if t < 16:", 2, 1),
        ("if t % 2:", 2, 2),
        ("if t < 0:", 2, 0),
        ("for k in range(3):", 8, 0),  # each warp is at the top before 3 trips, and to leave
        ("for k in range(t % 4):", 8, 6),  # some leave at tops 1 to 3, and the rest at the fourth
        ("for k in range(t // 32):", 3, 0),  # the first warp is at the top once, the second twice
        ("while t == 5:", 3, 1),  # one thread enters, and comes back alone
    ],
)
def test_the_divergence_of_two_warps(statement, branches, divergent):
    kernel = from_text(f"""
        def kernel():
            t = thread_idx.x
            {statement}
                t += 1
    """)
    cost = costs(pg.check(kernel, grid=1, block=64), 3)
    assert (cost.branches, cost.divergent_branches) == (branches, divergent)


@pytest.mark.parametrize(
    ("test", "add", "divergent", "ways"),
    [
        # Steps 1 to 16 split all 4 warps, step 32 splits warps 0 and 2, and step 64 warp 0.
        ("t % (2 * step) == 0", "s[t] += s[t + step]", 5 * 4 + 2 + 1, 1),
        # 64 and 32 threads are whole warps; 16, 8, 4, 2 and 1 split warp 0. The stride is
        # 2 * step, so at step 2 there are 32 words in 8 banks, and never more than 4 in one.
        ("t < 64 // step", "s[2 * step * t] += s[2 * step * t + step]", 5, 4),
        ("t < 64 // step", "s[t] += s[t + 64 // step]", 5, 1),
    ],
)
def test_three_reductions_of_128_numbers(test, add, divergent, ways):
    kernel = from_text(f"""
        def reduce(x, y):
            s = shared(128, f32)
            t, step = thread_idx.x, 1
            s[t] = x[t]
            while step < 128:
                barrier()
                if {test}:
                    {add}
                step *= 2
            if t == 0:
                y[0] = s[0]
    """)
    trace = pg.check(kernel, SQUARE.ravel()[:128], np.zeros(1, np.float32), grid=1, block=128)
    assert trace.outputs["y"][0] == 127 * 128 // 2
    assert (costs(trace, 7).branches, costs(trace, 7).divergent_branches) == (7 * 4, divergent)
    assert costs(trace, 8).worst_conflict == ways
    assert trace._result.flops == 127


def test_each_threads_counts():
    kernel = from_text("""
        def kernel(x, y):
            s, own = shared(4, f32), local(1, f32)
            t = thread_idx.x
            own[0] = 0
            for k in range(t):
                own[0] += x[k]
            s[t] = own[0]
            barrier()
            if t == 1:
                atomic.add(s, 0, sum(load(x, 0, 4)))
            if t == 2:
                atomic.add(y, 0, s[2] + s[3])
            if t == 3:
                y[1 + block_idx.x] = x[4 + t]
    """)
    trace = pg.check(kernel, np.ones(4, np.float32), np.zeros(2, np.float32), grid=2, block=4)
    # Thread t reads t elements; thread 1 also a vector of 4, and thread 2 by its atomic. Thread 3
    # reads out of bounds, and in the second block writes there too. Local memory does not count.
    assert counts(trace) == {
        "global_reads": [0, 1 + 4, 2 + 1, 3] * 2,
        "global_writes": [0, 0, 1, 1, 0, 0, 1, 0],
        "shared_reads": [0, 1, 2, 0] * 2,
        "shared_writes": [1, 2, 1, 1] * 2,
    }
    assert trace._result.global_bytes == 4 * (22 + 3)


def test_threads_are_numbered_block_after_block():
    kernel = from_text("""
        def kernel(x):
            for k in range(10 * global_idx.y + global_idx.x):
                v = x[0]
    """)
    trace = pg.check(kernel, np.zeros(1), grid=(2, 2), block=(3, 2))
    first = np.array([0, 1, 2, 10, 11, 12])
    assert counts(trace)["global_reads"] == [*first, *first + 3, *first + 20, *first + 23]


def test_counts_by_element_are_in_row_major_order_through_several_batches():
    trips = np.random.default_rng(0).integers(0, 3, (301, 233), np.int32)
    trace = pg.check(from_body("for k in range(x[i]):\n    y[i] = k"), trips, trips.copy())
    np.testing.assert_array_equal(trace.counts["global_writes"], trips.ravel())


NAIVE = """
    def matmul(a, b, c):
        i, j = index()
        total = 0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total
"""
TILED = """
    def matmul(a, b, c):
        p, q = shared((8, 8), f32), shared((8, 8), f32)
        tx, ty = thread_idx.x, thread_idx.y
        total = 0
        for start in range(0, a.shape[1], 8):
            p[ty, tx] = a[global_idx.y, start + tx]
            q[ty, tx] = b[start + ty, global_idx.x]
            barrier()
            for k in range(8):
                total = fma(p[ty, k], q[k, tx], total)
            barrier()
        c[global_idx.y, global_idx.x] = total
"""


@pytest.mark.parametrize(
    ("text", "block", "each"),
    [
        (NAIVE, None, (2 * 32, 1, 0, 0)),  # a row and a column of 32
        (TILED, (8, 8), (2 * 4, 1, 2 * 32, 2 * 4)),  # an element of each of 4 pairs of tiles
    ],
    ids=["naive", "tiled"],
)
def test_the_work_of_a_matmul(text, block, each):
    a, b = SQUARE[:16, :32] % 7, SQUARE[:32, :24] % 5
    trace = pg.check(from_text(text), a, b, np.zeros((16, 24), np.float32), block=block)
    np.testing.assert_array_equal(trace.outputs["c"], a @ b)
    names = "global_reads", "global_writes", "shared_reads", "shared_writes"
    assert counts(trace) == {name: [n] * 16 * 24 for name, n in zip(names, each, strict=True)}
    assert trace._result.flops == 2 * 16 * 24 * 32
    assert trace._result.global_bytes == 16 * 24 * 4 * (each[0] + each[1])


@pytest.mark.parametrize(
    ("value", "flops"),
    [
        ("x[i]", 0),
        ("i * 3 + i // 2", 0),
        ("-abs(x[i])", 0),
        ("f32(i) if x[i] > 2 else 0", 0),
        ("2 * x[i] + 1", 2 * 10),
        ("fma(x[i], 2, 1)", 2 * 10),
        ("1 / (1 + exp(-x[i]))", 3 * 10),
        ("sqrt(x[i]) if i < 4 else 0", 4),  # only for the threads that do it
        ("sum(vec(x[i], width=4) * x[i])", (4 + 3) * 10),
        ("x[i] * (2.0 * 3.0)", 10),  # the constant costs nothing
    ],
)
def test_the_flops_of_ten_threads(value, flops):
    x = np.arange(10, dtype=np.float32)
    assert pg.check(from_body(f"y[i] = {value}"), x, x.copy())._result.flops == flops


def test_bytes_follow_each_arrays_type():
    trace = pg.check(from_body("y[i] = x[i] + x[0]"), np.ones(10, np.uint8), np.zeros(10))
    assert trace._result.global_bytes == 10 * (1 + 1 + 8)
