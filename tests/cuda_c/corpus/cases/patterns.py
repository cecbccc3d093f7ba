"""Atomics, reductions, scans, sorting, sparse matrices, graphs and warps."""

import numpy as np
from numpy import float32 as f32, int32 as i32, uint32 as u32
from numpy.lib.stride_tricks import sliding_window_view as windows

from corpus.table import Launch, Out

UNSEEN = 2**32 - 1


def histogram_letters(r):
    text = r.ints(301, low=90, high=127, dtype=np.int8)
    letters = text[(text >= 97) & (text < 123)] - 97
    return Launch(5, 64, text, 301, Out(np.bincount(letters // 4), start=u32(0)))


def histogram_private(r):
    x = r.bytes(1001)
    return Launch(3, 96, x, 1001, Out(np.bincount(x, minlength=256), start=u32(0)))


def histogram_aggregated(r):
    x = r.ints(100, low=0).repeat(3)
    return Launch(2, 32, x, 300, Out(np.bincount(x % 7), start=i32(0)), 5)


def every_atomic(r):
    x = r.ints(75)
    bits = np.bitwise_and.reduce(x | 0x55), np.bitwise_or.reduce(x & 0xF0), np.bitwise_xor.reduce(x)
    totals = Out([-x.sum(), x.min(), x.max(), *bits, 42], start=i32([0, 0, 0, -1, 0, 0, 0]))
    return Launch(3, 32, x, 75, totals, Out([75 % 17, -75 % 10], start=u32(0)))


def maximum_by_cas(r):
    x = r.floats(70)
    return Launch(3, 32, x, Out(x.max(), start=f32(-9)), 70)


def keep_positive(r):
    x = r.ints(150)
    count = Out((x > 0).sum(), start=u32(0))
    return Launch(3, 64, x, Out(x[x > 0], any_order=True), 150, kept=count)


def hash_insert(r):
    keys = r.ints(70, low=0, dtype=u32)
    table = [*set(keys), *[UNSEEN] * 83][:83]
    return Launch(3, 32, keys, 70, Out(table, start=u32(UNSEEN), any_order=True), 83)


def sections(x, size):
    return np.pad(x, (0, -len(x) % size)).reshape(-1, size)


def sum_interleaved(r):
    x = r.ints(128)
    left = [x[i : i + (i & -i or 128)].sum() for i in range(128)]
    return Launch(1, 64, Out(left, start=x), Out(x.sum(), i32))


def sum_sequential(r):
    x = r.floats(333)
    return Launch(3, 64, x, Out(sections(x, 128).sum(1)), 333, shared=256)


def dot_product(r):
    a, b = abs(r.floats(2, 501))
    return Launch(3, 64, a, b, Out(a @ b, start=f32(0)), 501)


def sum_unrolled(r):
    x = r.ints(300)
    return Launch(3, 128, x, Out(sections(x, 128).sum(1), i32), 300, template={"SIZE": 128})


def sum_shuffles(r):
    x = r.generator.uniform(size=500)
    sums = sections(x, 192).reshape(-1, 2, 96).sum((0, 2))
    return Launch(2, 96, x, Out(sums), 500, template={"T": np.float64})


def argmax_rows(r):
    x = r.floats(4, 150)
    return Launch(4, 64, x, Out(x.argmax(1), i32), 150)


def scan_kogge_stone(r):
    x = r.floats(150)
    return Launch(3, 64, x, Out(sections(x, 64).cumsum(1).flat[:150]), 150)


def scan_double_buffered(r):
    x = r.ints(45)
    return Launch(1, 45, x, Out(x.cumsum() - x, i32), 45, shared=360)


def scan_brent_kung(r):
    x = r.ints(150)
    sums = sections(x, 64).cumsum(1, i32)
    return Launch(3, 32, x, Out(sums.flat[:150]), Out(sums[:, -1]), 150)


def scan_blelloch(r):
    x = r.ints(64)
    return Launch(1, 32, Out(x.cumsum() - x, start=x))


def scan_shuffles(r):
    x = r.ints(141)
    return Launch(1, 160, x, Out(x.cumsum(), i32), 141)


def merge(r):
    a, b = np.sort(r.ints(131)), np.sort(r.ints(72))
    return Launch(2, 16, a, 131, b, 72, Out(np.sort([*a, *b])))


def radix_sort(r):
    keys = r.ints(100, low=0, high=512, dtype=u32)
    return Launch(1, 100, Out(np.sort(keys), start=keys), 9)


def bitonic_sort(r):
    x = r.floats(2, 64)
    return Launch(2, 64, Out(np.sort(x), start=x), shared=256)


def odd_even_sort(r):
    x = r.ints(37)
    return Launch(1, 19, Out(np.sort(x), start=x), 37)


def median_of_five(r):
    x = r.floats(90)
    return Launch(3, 32, x, Out(np.median(windows(x, 5), 1)), 90)


def lower_bounds(r):
    items, wanted = r.ints(2, 61, dtype=np.int64) * 10**10
    items.sort()
    return Launch(2, 32, items, 61, wanted, Out(items.searchsorted(wanted), i32), 61)


class Sparse:
    """45 rows of very different lengths, some of them empty."""

    def __init__(self, r):
        density = r.generator.uniform(-0.1, 0.9, (45, 1))
        dense = r.floats(45, 50) * (r.generator.uniform(size=(45, 50)) < density)
        self.rows, self.cols = i32(np.nonzero(dense))
        self.values, self.lengths = dense[dense != 0], (dense != 0).sum(1)
        self.starts = i32([0, *self.lengths.cumsum()])
        self.places = np.arange(len(self.rows)) - self.starts[self.rows]  # within the row
        self.x = r.floats(50)
        self.y = dense @ self.x


def spmv_coo(r):
    m = Sparse(r)
    count = len(m.values)
    return Launch(
        count // 128 + 1, 128, m.rows, m.cols, m.values, count, m.x, Out(m.y, start=f32())
    )


def spmv_csr(r):
    m = Sparse(r)
    return Launch(2, 32, 45, m.starts, m.cols, m.values, m.x, Out(m.y))


def spmv_csr_warps(r):
    m = Sparse(r)
    return Launch(12, 128, 45, m.starts, m.cols, m.values, m.x, Out(m.y))


def spmv_ell(r):
    m = Sparse(r)
    width = int(m.lengths.max())
    cols, values = np.full((width, 45), -1, i32), np.zeros((width, 45), f32)
    cols[m.places, m.rows], values[m.places, m.rows] = m.cols, m.values
    return Launch(2, 32, 45, width, cols, values, m.x, Out(m.y))


def spmv_jds(r):
    m = Sparse(r)
    order = i32(np.argsort(-m.lengths))
    stored = np.lexsort((np.argsort(order)[m.rows], m.places))
    starts = i32([0, *np.bincount(m.places).cumsum()])
    arrays = order, starts, m.cols[stored], m.values[stored], m.x
    return Launch(2, 32, 45, len(starts) - 1, *arrays, Out(m.y))


def search(r):
    """An undirected graph of 90 vertices, and their levels before and after the second step."""
    edges = r.generator.uniform(size=(90, 90)) < 0.04
    edges |= edges.T
    before = np.where(edges[0], 1, UNSEEN).astype(u32)
    before[0] = 0
    after = np.where(edges[before == 1].any(0) & (before == UNSEEN), 2, before)
    return i32([0, *edges.sum(1).cumsum()]), i32(edges.nonzero()[1]), before, after


def bfs_pull(r):
    starts, targets, before, after = search(r)
    return Launch(3, 32, starts, targets, 90, before, Out(after), 2)


def bfs_frontier(r):
    starts, targets, before, after = search(r)
    frontier, found = i32(np.flatnonzero(before == 1)), i32(np.flatnonzero(after == 2))
    outputs = Out(found, any_order=True), Out(len(found), start=u32(0))
    levels = Out(after, start=before)
    return Launch(5, 4, starts, targets, levels, frontier, len(frontier), *outputs, 2)


def every_shuffle(r):
    x, t = r.ints(64), np.arange(64)
    sources = [
        *(t // 32 * 32 + 5, t // 32 * 32 + (t + 3) % 32, t - 3 * (t % 32 >= 3)),
        *(t + 7 * (t % 32 < 25), t ^ 9, t // 8 * 8 + 2, t - (t % 16 >= 1), t + 2 * (t % 4 < 2)),
    ]
    return Launch(1, 64, x, Out(x[np.array(sources)]))


def votes(r):
    x = r.ints(6, 32, low=0)
    blocks = x.reshape(3, 64)
    flags = (x > 97).any(1) + 2 * (x > 1).all(1) + 4 * (blocks < 99).all(1).repeat(2)
    ballots = Out((x & 1) @ 2 ** np.arange(32), u32)
    return Launch(3, 64, x, ballots, Out(flags, i32), Out((blocks < 50).sum(1), i32))


def compact_by_ballot(r):
    x = r.ints(150)
    kept = x[x % 3 == 0]
    return Launch(3, 64, x, Out(kept, any_order=True), Out(len(kept), start=i32(0)), 150)


def reverse_in_warps(r):
    x = r.floats(3, 32)
    return Launch(1, 96, Out(x[:, ::-1], start=x))


def sum_block_group(r):
    x = r.ints(150)
    return Launch(3, 64, x, Out(x.sum(), start=i32(0)), 150, shared=256)


def sum_tiles(r):
    x = r.ints(16, 8)
    return Launch(2, 64, x, Out(x.sum(1), i32))


def normalise_rows(r):
    x = r.floats(5, 45)
    y = (x - x.mean(1, keepdims=True)) / abs(x).max(1, keepdims=True)
    return Launch(3, 64, Out(y, start=x), 5, 45)
