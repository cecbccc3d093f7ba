"""Pairs of kernels: a correct one, and the same with one mistake that people really make.

One text holds both. A line whose comment says `right` is only in the correct kernel, and one that
says `wrong` only in the faulty one. Capital letters in a comment name the line for `Expected`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from kernel_text import from_text


@dataclass
class Expected:
    """`involved` takes one example thread, or both for a kind that needs two, then the index."""

    kind: str
    array: str | None
    marks: str
    involved: Callable[..., bool]


def race(*details):
    return Expected("race", *details)


def redundant(*details):
    return Expected("redundant_write", *details)


def outside(*details):
    return Expected("out_of_bounds", *details)


def unwritten(*details):
    return Expected("uninitialized_read", *details)


def divergent(*details):
    return Expected("divergent_barrier", None, *details)


class Pair:
    def __init__(self, text, args, result, *expected, same_numbers=False, **launch):
        """`result` is the last argument's. With `same_numbers` the faulty kernel gives it too."""
        self.text, self.args, self.result, self.expected = text, args, result, expected
        self.same_numbers, self.launch = same_numbers, launch

    def _lines(self, version):
        other = {"right": "wrong", "wrong": "right"}[version]
        lines = [
            (line, line.partition("#")[2].split()) for line in self.text.strip("\n").split("\n")
        ]
        return [(line, words) for line, words in lines if other not in words]

    def kernel(self, version):
        return from_text("\n".join(line for line, _ in self._lines(version)))

    def lines(self, marks):
        marked = {w: n for n, (_, words) in enumerate(self._lines("wrong"), 1) for w in words}
        return tuple(sorted(marked[mark] for mark in marks))


def data(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(1, 16, shape).astype(dtype)


def zeros(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


X, KEYS, M = data(64), data(64, dtype=np.int32), data(6, 8)
RAMP = np.arange(64, dtype=np.float32)
A, B = data(8, 12), data(12, 8, seed=1)
BIG = data(100_000)  # more threads than any batch holds
HISTOGRAM = np.bincount(KEYS, minlength=16)
BLOCK_SUMS = X.reshape(2, 32).sum(axis=1)
THREE_POINT = np.convolve(X, [1, 1, 1], "same")

MATMUL = """
    def matmul(a, b, c):
        p = shared((4, 4), f32)
        q = shared((4, 4), f32)
        tx, ty = thread_idx.x, thread_idx.y
        total = 0.0
        for start in range(0, a.shape[1], 4):
            p[ty, tx] = a[global_idx.y, start + tx]  # P
            q[ty, tx] = b[start + ty, global_idx.x]  # Q
            barrier()  # {}
            for k in range(4):
                total += p[ty, k] * q[k, tx]  # R
            barrier()  # {}
        c[global_idx.y, global_idx.x] = total
"""
TILE_RACES = (
    race("p", "PR", lambda w, r, i, j: w // 4 == r // 4 and w % 16 == 4 * i + j),
    race("q", "QR", lambda w, r, i, j: w // 16 == r // 16 and w % 16 == 4 * i + j and r % 4 == j),
)
REDUCTION = """
    def reduce(x, y):
        s = shared(32, f32)
        t = thread_idx.x
        s[t] = x[global_idx.x]  # L
        {}
        step = 16
        while step > 0:
            if t < step:
                s[t] += s[t + step]  # S
                {}
            {}
            step //= 2
        if t == 0:
            y[block_idx.x] = s[0]
"""
SHARED_HISTOGRAM = """
    def histogram(x, bins):
        s = shared(16, i32)
        t = thread_idx.x
        if t < 16:  # {0}
            s[t] = 0  # {0} C
        barrier()  # {1}
        atomic.add(s, x[global_idx.x], 1)  # A
        barrier()  # {2}
        if t < 16:
            atomic.add(bins, t, s[t])  # R
"""
HISTOGRAM_ARGS = KEYS, zeros(16, dtype=np.int32)
STENCIL = """
    def stencil(x, y):
        s = shared(34, f32)
        t, i = thread_idx.x, global_idx.x
        s[t + 1] = x[i]
        if t == 0:
            s[0] = x[i - 1] if i > 0 else 0
        {}
        y[i] = s[t] + s[t + 1] + s[t + 2]  # R
"""


def in_a_tree(owner, reader, k):
    return owner // 32 == reader // 32 and owner % 32 == k and owner - reader in (1, 2, 4, 8, 16)


def counted_in(bin_owner, counter, k):
    return bin_owner // 32 == counter // 32 and bin_owner % 32 == k == KEYS[counter]


PAIRS = {
    "matmul with no barrier after loading": Pair(
        MATMUL.format("right", ""),
        (A, B, zeros(8, 8)),
        A @ B,
        *TILE_RACES,
        same_numbers=True,
        block=(4, 4),
    ),
    "matmul with no barrier after the inner loop": Pair(
        MATMUL.format("", "right"),
        (A, B, zeros(8, 8)),
        A @ B,
        *TILE_RACES,
        same_numbers=True,
        block=(4, 4),
    ),
    "matmul that does not pad its last tile": Pair(
        """
        def matmul(a, b, c):
            p = shared((4, 4), f32)
            tx, ty = thread_idx.x, thread_idx.y
            p[ty, tx] = a[ty, tx] if tx < a.shape[1] else 0  # right
            if tx < a.shape[1]:  # wrong
                p[ty, tx] = a[ty, tx]  # wrong
            barrier()
            total = 0.0
            for k in range(4):
                total += p[ty, k] * (b[k, tx] if k < b.shape[0] else 0)  # R
            c[global_idx.y, global_idx.x] = total
        """,
        (A[:4, :3], B[:3, :4], zeros(4, 4)),
        A[:4, :3] @ B[:3, :4],
        unwritten("p", "R", lambda t, i, j: (i, j) == (t // 4, 3)),
        same_numbers=True,
        block=(4, 4),
    ),
    "split matmul that adds into its result": Pair(
        """
        def matmul(a, b, c):
            i, j, k = block_idx.y, block_idx.x, thread_idx.x
            atomic.add(c, (i, j), a[i, k] * b[k, j])  # right
            c[i, j] += a[i, k] * b[k, j]  # wrong W
        """,
        (A, B, zeros(8, 8)),
        A @ B,
        race("c", "W", lambda t, u, i, j: t // 12 == u // 12 == 8 * i + j),
        grid=(8, 8),
        block=12,
    ),
    "reduction with no barrier after loading": Pair(
        REDUCTION.format("barrier()  # right", "pass", "barrier()"),
        (X, zeros(2)),
        BLOCK_SUMS,
        race("s", "LS", lambda w, r, k: in_a_tree(w, r, k) and k >= 16),
        same_numbers=True,
        block=32,
    ),
    "reduction that trusts a warp to keep step": Pair(
        REDUCTION.format("barrier()", "pass", "barrier()  # right"),
        (X, zeros(2)),
        BLOCK_SUMS,
        race("s", "S", in_a_tree),
        same_numbers=True,
        block=32,
    ),
    "reduction with its barrier under the if": Pair(
        REDUCTION.format("barrier()", "barrier()  # wrong B", "barrier()  # right"),
        (X, zeros(2)),
        BLOCK_SUMS,
        divergent("B", lambda t, u: t // 32 == u // 32 and t % 32 < min(16, u % 32)),
        same_numbers=True,
        block=32,
    ),
    "reduction that does not pad a short block": Pair(
        """
        def reduce(x, y):
            s = shared(8, f32)
            t = thread_idx.x
            s[t] = 0  # right
            if t < x.size:
                s[t] = x[t]
            for step in (4, 2, 1):
                barrier()
                if t < step:
                    s[t] += s[t + step]  # R
            if t == 0:
                y[0] = s[0]
        """,
        (X[:6], zeros(1)),
        [X[:6].sum()],
        unwritten("s", "R", lambda t, k: t in (2, 3) and k == t + 4),
        same_numbers=True,
        grid=1,
        block=8,
    ),
    "reduction whose blocks add plainly": Pair(
        """
        def reduce(x, y):
            part = subgroup.sum(x[global_idx.x])
            if thread_idx.x == 0:
                atomic.add(y, 0, part)  # right
                y[0] += part  # wrong W
        """,
        (X, zeros(1)),
        [X.sum()],
        race("y", "W", lambda t, u, k: (t, u, k) == (0, 32, 0)),
        block=32,
    ),
    "every thread adds to one shared element": Pair(
        """
        def total(x, y):
            s = shared(1, f32)
            if thread_idx.x == 0:
                s[0] = 0
            barrier()
            atomic.add(s, 0, x[global_idx.x])  # right
            s[0] += x[global_idx.x]  # wrong W
            barrier()
            if thread_idx.x == 0:
                y[block_idx.x] = s[0]
        """,
        (X, zeros(2)),
        BLOCK_SUMS,
        race("s", "W", lambda t, u, k: t // 32 == u // 32 and k == 0),
        block=32,
    ),
    "every thread adds the same number": Pair(
        """
        def count(x, y):
            if x[index()] > 7:
                atomic.add(y, 0, 1)  # right
                y[0] += 1  # wrong W
        """,
        (X, zeros(1)),
        [(X > 7).sum()],
        race("y", "W", lambda t, u, k: X[t] > 7 and X[u] > 7 and k == 0),
    ),
    "a maximum by test and set": Pair(
        """
        def largest(x, y):
            i = index()
            atomic.max(y, 0, x[i])  # right
            if x[i] > y[0]:  # wrong R
                y[0] = x[i]  # wrong W
        """,
        (RAMP, zeros(1)),
        [63],
        race("y", "RW", lambda r, w, k: w > 0 and k == 0),
        race("y", "W", lambda t, u, k: t > 0 and u > 0 and k == 0),
        same_numbers=True,
    ),
    "two reductions that share their scratch": Pair(
        """
        def normalise(x, y):
            s = shared(1, f32)
            t, v = thread_idx.x, x[global_idx.x]
            top = subgroup.max(v)
            if t == 0:
                s[0] = top
            barrier()
            v -= s[0]  # R
            barrier()  # right
            total = subgroup.sum(v)
            if t == 0:
                s[0] = total  # W
            barrier()
            y[global_idx.x] = v - s[0]
        """,
        (RAMP[:32], zeros(32)),
        RAMP[:32] - 31 - (RAMP[:32] - 31).sum(),
        race("s", "RW", lambda r, w, k: w == k == 0),
        same_numbers=True,
        block=32,
    ),
    "scan in place": Pair(
        """
        def scan(x, y):
            s = shared(32, f32)
            t = thread_idx.x
            s[t] = x[global_idx.x]
            for step in (1, 2, 4, 8, 16):
                barrier()
                left = s[t - step] if t >= step else 0  # R
                barrier()  # right
                s[t] += left  # W
            y[global_idx.x] = s[t]
        """,
        (X, zeros(64)),
        X.reshape(2, 32).cumsum(axis=1).ravel(),
        race("s", "RW", lambda r, w, k: w % 32 == k and r - w in (1, 2, 4, 8, 16)),
        same_numbers=True,
        block=32,
    ),
    "scan that forgets to copy into its other buffer": Pair(
        """
        def scan(x, y):
            s = shared((2, 4), f32)
            t = thread_idx.x
            s[0, t] = x[t]
            for k in range(2):
                barrier()
                if t >= 1 << k:
                    s[1 - k, t] = s[k, t] + s[k, t - (1 << k)]  # R
                else:  # right
                    s[1 - k, t] = s[k, t]  # right
            y[t] = s[0, t]
        """,
        (X[:4], zeros(4)),
        X[:4].cumsum(),
        unwritten("s", "R", lambda t, i, j: (t, i, j) == (2, 1, 0)),
        grid=1,
        block=4,
    ),
    "stencil whose halo is not written at the edge": Pair(
        STENCIL.format(
            """if t == 31:  # right
            s[33] = 0  # right
        if t == 31 and i + 1 < x.size:
            s[33] = x[i + 1]
        barrier()"""
        ),
        (X, zeros(64)),
        THREE_POINT,
        unwritten("s", "R", lambda t, k: (t, k) == (63, 33)),
        same_numbers=True,
        block=32,
    ),
    "stencil that loads its halo after the barrier": Pair(
        STENCIL.format(
            """barrier()  # wrong
        if t == 1:
            s[33] = x[i + 31] if i + 31 < x.size else 0  # W
        barrier()  # right"""
        ),
        (X, zeros(64)),
        THREE_POINT,
        race("s", "WR", lambda w, r, k: (w % 32, r - w, k) == (1, 30, 33)),
        same_numbers=True,
        block=32,
    ),
    "stencil whose halo is read past the input": Pair(
        STENCIL.format(
            """if t == 31:
            s[33] = x[i + 1] if i + 1 < x.size else 0  # right
            s[33] = x[i + 1]  # wrong H
        barrier()"""
        ),
        (X, zeros(64)),
        THREE_POINT,
        outside("x", "H", lambda t, k: (t, k) == (63, 64)),
        same_numbers=True,
        block=32,
    ),
    "shared array with no room for its halo": Pair(
        """
        def shift(x, y):
            s = shared(33, f32)  # right
            s = shared(32, f32)  # wrong
            t = thread_idx.x
            s[t + 1] = x[global_idx.x]  # W
            barrier()
            y[global_idx.x] = s[t] if t > 0 else 0
        """,
        (X, zeros(64)),
        np.where(RAMP % 32 > 0, np.roll(X, 1), 0),
        outside("s", "W", lambda t, k: (t % 32, k) == (31, 32)),
        same_numbers=True,
        block=32,
    ),
    "a negative index that Python would wrap": Pair(
        """
        def roll(x, y):
            i = index()
            y[i] = x[(i - 1) % x.size]  # right
            y[i] = x[i - 1]  # wrong R
        """,
        (X, zeros(64)),
        np.roll(X, 1),
        outside("x", "R", lambda t, k: (t, k) == (0, -1)),
    ),
    "smoothing in place": Pair(
        """
        def smooth(x, y):
            i = index()
            if 0 < i < y.size - 1:
                y[i] = x[i - 1] + x[i + 1]  # right
                y[i] = y[i - 1] + y[i + 1]  # wrong W
        """,
        (X, X.copy()),
        np.r_[X[0], X[:-2] + X[2:], X[-1]],
        race("y", "W", lambda w, r, k: w == k and abs(r - w) == 1 and 0 < r < 63),
        same_numbers=True,
    ),
    "reversal in which both ends swap": Pair(
        """
        def reverse(y):
            i = index()
            j = y.size - 1 - i
            if i < j:  # right
            if i != j:  # wrong
                y[i], y[j] = y[j], y[i]  # W
        """,
        (RAMP,),
        RAMP[::-1],
        race("y", "W", lambda t, u, k: t + u == 63 and k == t),
        same_numbers=True,
    ),
    "transpose in place": Pair(
        """
        def transpose(y):
            i, j = index()
            if i < j:  # right
                y[i, j], y[j, i] = y[j, i], y[i, j]  # right
            y[i, j] = y[j, i]  # wrong W
        """,
        (RAMP.reshape(8, 8),),
        RAMP.reshape(8, 8).T,
        race("y", "W", lambda w, r, i, j: (w, r) == (8 * i + j, 8 * j + i)),
        same_numbers=True,
    ),
    "tiled transpose with no barrier": Pair(
        """
        def transpose(x, y):
            s = shared((4, 4), f32)
            tx, ty = thread_idx.x, thread_idx.y
            s[ty, tx] = x[global_idx.y, global_idx.x]  # W
            barrier()  # right
            y[block_idx.x * 4 + ty, block_idx.y * 4 + tx] = s[tx, ty]  # R
        """,
        (A, zeros(12, 8)),
        A.T,
        race("s", "WR", lambda w, r, i, j: (w % 16, r - w // 16 * 16) == (4 * i + j, 4 * j + i)),
        same_numbers=True,
        block=(4, 4),
    ),
    "a block of two dimensions that uses one": Pair(
        """
        def copy(x, y):
            i = thread_idx.y * block_dim.x + thread_idx.x  # right
            i = thread_idx.y + thread_idx.x  # wrong
            y[i] = 8 * thread_idx.y + thread_idx.x  # W
        """,
        (X, zeros(64)),
        RAMP,
        race("y", "W", lambda t, u, k: t // 8 + t % 8 == u // 8 + u % 8 == k),
        grid=1,
        block=(8, 8),
    ),
    "thread_idx in place of global_idx": Pair(
        """
        def double(x, y):
            y[global_idx.x] = 2 * x[global_idx.x]  # right
            y[thread_idx.x] = 2 * x[global_idx.x]  # wrong W
        """,
        (RAMP, zeros(64)),
        2 * RAMP,
        race("y", "W", lambda t, u, k: (t, u) == (k, k + 32)),
        block=32,
    ),
    "a grid-stride loop that strides by a block": Pair(
        """
        def double(x, y):
            for i in range(global_idx.x, x.size, block_dim.x * grid_dim.x):  # right
            for i in range(global_idx.x, x.size, block_dim.x):  # wrong
                y[i] = 2 * x[i]  # W
        """,
        (X, zeros(64)),
        2 * X,
        redundant("y", "W", lambda t, u, k: u == t + 8 and k % 8 == t and k >= u),
        same_numbers=True,
        grid=2,
        block=8,
    ),
    "histogram without atomics": Pair(
        """
        def histogram(x, bins):
            i = index()
            atomic.add(bins, x[i], 1)  # right
            bins[x[i]] += 1  # wrong W
        """,
        HISTOGRAM_ARGS,
        HISTOGRAM,
        race("bins", "W", lambda t, u, k: KEYS[t] == KEYS[u] == k),
    ),
    "histogram with a bin too few": Pair(
        """
        def histogram(x, bins):
            atomic.add(bins, x[index()] - 1, 1)  # right
            atomic.add(bins, x[index()], 1)  # wrong W
        """,
        (KEYS, zeros(15, dtype=np.int32)),
        HISTOGRAM[1:],
        outside("bins", "W", lambda t, k: KEYS[t] == k == 15),
    ),
    "shared histogram that is never cleared": Pair(
        SHARED_HISTOGRAM.format("right", "", ""),
        (np.arange(64, dtype=np.int32) % 16, zeros(16, dtype=np.int32)),
        [4] * 16,
        unwritten("s", "A", lambda t, k: k == t % 16),
        same_numbers=True,
        block=32,
    ),
    "shared histogram with no barrier after clearing": Pair(
        SHARED_HISTOGRAM.format("", "right", ""),
        HISTOGRAM_ARGS,
        HISTOGRAM,
        race("s", "CA", counted_in),
        same_numbers=True,
        block=32,
    ),
    "shared histogram with no barrier before merging": Pair(
        SHARED_HISTOGRAM.format("", "", "right"),
        HISTOGRAM_ARGS,
        HISTOGRAM,
        race("s", "AR", counted_in),
        same_numbers=True,
        block=32,
    ),
    "a total cleared in the launch that adds to it": Pair(
        """
        def total(x, y):
            if global_idx.x == 0:  # wrong
                y[0] = 0  # wrong C
            barrier()
            atomic.add(y, 0, x[global_idx.x])  # A
        """,
        (X, zeros(1)),
        [X.sum()],
        race("y", "CA", lambda w, a, k: w == k == 0 and a >= 32),
        same_numbers=True,
        block=32,
    ),
    "compaction that reads its counter back": Pair(
        """
        def compact(x, n, y):
            i = index()
            if x[i] > 7:
                slot = atomic.add(n, 0, 1)  # A
                slot = n[0] - 1  # wrong R
                atomic.add(y, slot, 1)
        """,
        (X, zeros(1, dtype=np.int32), zeros(64)),
        (X > 7).sum() > RAMP,
        race("n", "AR", lambda t, u, k: X[t] > 7 and X[u] > 7 and k == 0),
    ),
    "a barrier meant to hold the whole grid": Pair(
        """
        def mirror(x, scratch, y):
            i = global_idx.x
            scratch[i] = x[i]  # W
            barrier()
            y[i] = scratch[i ^ 31]  # right
            y[i] = scratch[i ^ 63]  # wrong R
        """,
        (X, zeros(64), zeros(64)),
        X.reshape(2, 32)[:, ::-1].ravel(),
        race("scratch", "WR", lambda w, r, k: w == k == 63 - r),
        block=32,
    ),
    "one array passed as input and output": Pair(
        """
        def add(x, y):
            i = index()
            y[i] = x[i] + 1  # right
            v = x[(i + 1) % x.size]  # wrong R
            y[i] = v + 1  # wrong W
        """,
        (X, X),
        X + 1,
        race("x", "RW", lambda r, w, k: w == k == (r + 1) % 64),
    ),
    "an array passed twice, once through flat": Pair(
        """
        def add(x, y):
            i, j = index()
            v = x.flat[i * 8 + j]  # right
            v = x.flat[j * 6 + i]  # wrong R
            y[i, j] = v + 1  # W
        """,
        (M, M),
        M + 1,
        race("x", "RW", lambda r, w, i, j: w == 8 * i + j == r % 8 * 6 + r // 8),
    ),
    "a shuffle taken for a barrier": Pair(
        """
        def swap(x, y):
            s = shared(32, f32)
            t = thread_idx.x
            s[t] = x[global_idx.x]  # W
            other = subgroup.shuffle_xor(t, 1)
            barrier()  # right
            y[global_idx.x] = s[other]  # R
        """,
        (X, zeros(64)),
        X.reshape(32, 2)[:, ::-1].ravel(),
        race("s", "WR", lambda w, r, k: w ^ 1 == r and w % 32 == k),
        same_numbers=True,
        block=32,
    ),
    "partial sums of more subgroups than there are": Pair(
        """
        def total(x, y):
            s = shared(32, f32)
            t = thread_idx.x
            part = subgroup.sum(x[t])
            if subgroup.lane == 0:
                s[t // 32] = part
            barrier()
            if t < 32:
                part = subgroup.sum(s[t] if t < block_dim.x // 32 else 0)  # right
                part = subgroup.sum(s[t])  # wrong R
                if t == 0:
                    y[0] = part
        """,
        (X, zeros(1)),
        [X.sum()],
        unwritten("s", "R", lambda t, k: 2 <= t == k < 32),
        same_numbers=True,
        grid=1,
        block=64,
    ),
    "past the end of a row, inside the buffer": Pair(
        """
        def difference(a, y):
            i, j = index()
            y[i, j] = (a[i, j + 1] if j + 1 < a.shape[1] else 0) - a[i, j]  # right
            y[i, j] = a[i, j + 1] - a[i, j]  # wrong R
        """,
        (M, zeros(5, 8)),
        np.diff(M[:5], append=0),
        outside("a", "R", lambda t, i, j: (t, j) == (8 * i + 7, 8)),
        same_numbers=True,
    ),
    "a guard that is off by one": Pair(
        """
        def copy(x, y):
            i = global_idx.x
            if i < y.size:  # right
            if i <= y.size:  # wrong
                y[i] = x[i]  # W
        """,
        (X, zeros(50)),
        X[:50],
        outside("y", "W", lambda t, k: t == k == 50),
        same_numbers=True,
        block=32,
    ),
    "a guard with its axes swapped": Pair(
        """
        def fill(y):
            i, j = global_idx.y, global_idx.x
            if i < y.shape[0] and j < y.shape[1]:  # right
            if j < y.shape[0] and i < y.shape[1]:  # wrong
                y[i, j] = 1  # W
        """,
        (zeros(6, 8),),
        np.ones((6, 8)),
        outside("y", "W", lambda t, i, j: t == 8 * i + j and i >= 6 > j),
        block=(8, 8),
    ),
    "a read before its guard": Pair(
        """
        def positive(x, y):
            i, n = index(), x.size
            y[i] = 1 if i < n and x[i] > 0 else 0  # right
            y[i] = 1 if x[i] > 0 and i < n else 0  # wrong R
        """,
        (X[:63], zeros(64)),
        RAMP < 63,
        outside("x", "R", lambda t, k: t == k == 63),
        same_numbers=True,
    ),
    "where taken for a guard": Pair(
        """
        def pad(x, y):
            i, n = index(), x.size
            y[i] = x[i] if i < n else 0  # right
            y[i] = where(i < n, x[i], 0)  # wrong R
        """,
        (X[:63], zeros(64)),
        np.r_[X[:63], 0],
        outside("x", "R", lambda t, k: t == k == 63),
        same_numbers=True,
    ),
    "flat with the wrong row length": Pair(
        """
        def number(y):
            i, j = index()
            y.flat[i * y.shape[1] + j] = 8 * i + j  # right
            y.flat[i * y.shape[0] + j] = 8 * i + j  # wrong W
        """,
        (zeros(6, 8),),
        RAMP[:48].reshape(6, 8),
        race("y", "W", lambda t, u, i, j: t - t // 8 * 2 == u - u // 8 * 2 == 8 * i + j),
        over=(6, 8),
    ),
    "flat past its end": Pair(
        """
        def shift(x, y):
            i = index()
            y.flat[i] = x.flat[min(i + 1, x.size - 1)]  # right
            y.flat[i] = x.flat[i + 1]  # wrong R
        """,
        (M.T, zeros(48)),
        np.r_[M.T.ravel()[1:], M[-1, -1]],
        outside("x", "R", lambda t, k: (t, k) == (47, 48)),
    ),
    "vectors that overlap": Pair(
        """
        def double(x, y):
            i = index()
            store(y, 4 * i, 2 * load(x, 4 * i, 4))  # right
            store(y, i, 2 * load(x, 4 * i, 4))  # wrong W
        """,
        (RAMP, zeros(64)),
        2 * RAMP,
        race("y", "W", lambda t, u, k: 0 <= k - t < 4 and 0 <= k - u < 4),
        over=16,
    ),
    "a vector over the tail": Pair(
        """
        def sums(x, y):
            i = 4 * index()
            if i + 4 <= x.size:  # right
            if i < x.size:  # wrong
                y[i // 4] = sum(load(x, i, 4))  # R
        """,
        (X[:62], zeros(16)),
        np.r_[X[:60].reshape(15, 4).sum(axis=1), 0],
        outside("x", "R", lambda t, k: t == 15 and k in (62, 63)),
        over=16,
    ),
    "a local accumulator that is not cleared": Pair(
        """
        def sums(x, y):
            i = index()
            totals = local(2, f32)
            totals[0] = 0
            totals[1] = 0  # right
            for k in range(8):
                totals[k % 2] += x[i, k]  # R
            y[i] = totals[0] - totals[1]
        """,
        (M, zeros(6)),
        M[:, ::2].sum(axis=1) - M[:, 1::2].sum(axis=1),
        unwritten("totals", "R", lambda t, k: t < 6 and k == 1),
        same_numbers=True,
    ),
    "a local array expected to outlive its trip": Pair(
        """
        def previous(x, y):
            i = index()
            last = local(1, f32)  # right
            for k in range(2):
                last = local(1, f32)  # wrong
                if k > 0:
                    y[i] = last[0]  # R
                last[0] = x[i, k]
        """,
        (M, zeros(6)),
        M[:, 0],
        unwritten("last", "R", lambda t, k: t < 6 and k == 0),
    ),
    "a local array that is too short": Pair(
        """
        def last(x, y):
            i = index()
            row = local(8, f32)  # right
            row = local(7, f32)  # wrong
            for k in range(x.shape[1]):
                row[k] = x[i, k]  # W
            y[i] = row[6]
        """,
        (M, zeros(6)),
        M[:, 6],
        outside("row", "W", lambda t, k: t < 6 and k == 7),
        same_numbers=True,
    ),
    "a variable assigned in one arm": Pair(
        """
        def threshold(x, y):
            i = index()
            v = 0  # right
            if x[i] > 7:
                v = x[i]
            y[i] = v  # R
        """,
        (X, zeros(64)),
        np.where(X > 7, X, 0),
        unwritten(None, "R", lambda t: X[t] <= 7),
        same_numbers=True,
    ),
    "a search that may find nothing": Pair(
        """
        def find(x, y):
            i = index()
            found = -1  # right
            for k in range(x.shape[1]):
                if x[i, k] == 3:
                    found = k
                    break
            y[i] = found  # R
        """,
        (RAMP.reshape(8, 8), zeros(8)),
        [3] + [-1] * 7,
        unwritten(None, "R", lambda t: 0 < t < 8),
    ),
    "a variable that only thread 0 sets": Pair(
        """
        def centre(x, y):
            if thread_idx.x == 0:
                first = x[global_idx.x]
            first = x[block_idx.x * block_dim.x]  # right
            barrier()
            y[global_idx.x] = x[global_idx.x] - first  # R
        """,
        (X, zeros(64)),
        X - X[::32].repeat(32),
        unwritten(None, "R", lambda t: t % 32 > 0),
        block=32,
    ),
    "a helper whose shared array is used again": Pair(
        """
        def from_neighbour(v):
            s = shared(32, f32)
            s[thread_idx.x] = v  # W
            barrier()
            v = s[(thread_idx.x + 1) % 32]  # R
            barrier()  # right
            return v

        def rotate(x, y):
            v = x[global_idx.x]
            for _ in range(3):
                v = from_neighbour(v)
            y[global_idx.x] = v
        """,
        (X, zeros(64)),
        np.roll(X.reshape(2, 32), -3, axis=1).ravel(),
        race("s", "WR", lambda w, r, k: w // 32 == r // 32 and w % 32 == k == (r + 1) % 32),
        same_numbers=True,
        block=32,
    ),
    "a helper that runs off its row": Pair(
        """
        def total(row, n):
            result = 0.0
            for k in range(n):
                result += row[k]  # R
            return result

        def sums(x, y):
            i = index()
            y[i] = total(x[i], x.shape[1])  # right
            y[i] = total(x[i], x.shape[1] + 1)  # wrong
        """,
        (M, zeros(6)),
        M.sum(axis=1),
        outside("x", "R", lambda t, i, j: (i, j) == (t, 8)),
        same_numbers=True,
    ),
    "a return before the barrier": Pair(
        """
        def reverse(x, y):
            s = shared(8, f32)
            t, n = thread_idx.x, x.size
            if t >= n:  # wrong
                return  # wrong
            s[t] = x[t] if t < n else 0
            barrier()  # B
            if t < n:
                y[t] = s[n - 1 - t]
        """,
        (X[:6], zeros(6)),
        X[:6][::-1],
        divergent("B", lambda t, u: t < 6 <= u < 8),
        same_numbers=True,
        grid=1,
        block=8,
    ),
    "a barrier in a loop that some threads leave first": Pair(
        """
        def copy(x, y):
            t = thread_idx.x
            for i in range(t, 24, 8):  # right
            for i in range(t, x.size, 8):  # wrong
                if i < x.size:
                    y[i] = x[i]
                barrier()  # B
        """,
        (X[:20], zeros(20)),
        X[:20],
        divergent("B", lambda t, u: t < 4 <= u < 8),
        same_numbers=True,
        grid=1,
        block=8,
    ),
    "a barrier in each arm": Pair(
        """
        def parity(y):
            i = global_idx.x
            if i % 2:
                y[i] = 1
                barrier()  # wrong A
            else:
                y[i] = 0
                barrier()  # wrong B
            if block_idx.x == 1:
                barrier()
        """,
        (zeros(64),),
        RAMP % 2,
        divergent("A", lambda t, u: t // 32 == u // 32 and (t % 2, u % 2) == (1, 0)),
        divergent("B", lambda t, u: t // 32 == u // 32 and (t % 2, u % 2) == (0, 1)),
        same_numbers=True,
        block=32,
    ),
    "a barrier that only one block reaches": Pair(
        """
        def mirror(x, y):
            s = shared(32, f32)
            s[thread_idx.x] = x[global_idx.x]  # W
            if block_idx.x < 2:  # right
            if block_idx.x < 1:  # wrong
                barrier()
            y[global_idx.x] = s[31 - thread_idx.x]  # R
        """,
        (X, zeros(64)),
        X.reshape(2, 32)[:, ::-1].ravel(),
        race("s", "WR", lambda w, r, k: (w, r) == (32 + k, 63 - k)),
        same_numbers=True,
        block=32,
    ),
    "one thread faults while the others wait": Pair(
        """
        def shift(x, y):
            i, v = global_idx.x, 0.0
            if i == 5:
                v = x[i]  # right
                v = x[i + 100]  # wrong R
            barrier()
            y[i] = v
        """,
        (X, zeros(64)),
        np.where(RAMP == 5, X, 0),
        outside("x", "R", lambda t, k: (t, k) == (5, 105)),
        block=32,
    ),
    "every thread stores the total": Pair(
        """
        def total(x, out):
            part = subgroup.sum(x[thread_idx.x])
            if thread_idx.x == 0:  # right
                out[0] = part  # right
            out[0] = part  # wrong W
        """,
        (X[:32], zeros(1)),
        [X[:32].sum()],
        redundant("out", "W", lambda t, u, k: k == 0),
        same_numbers=True,
        grid=1,
        block=32,
    ),
    "a flag that many threads raise": Pair(
        """
        def any_large(x, out):
            if x[index()] > 12:
                atomic.max(out, 0, 1)  # right
                out[0] = 1  # wrong W
        """,
        (X, zeros(1)),
        [1],
        redundant("out", "W", lambda t, u, k: X[t] > 12 and X[u] > 12 and k == 0),
        same_numbers=True,
    ),
    "every thread stores one value, another on each trip": Pair(
        """
        def relay(y):
            s = shared(1, i32)
            total = 0
            for k in range(4):
                if thread_idx.x == 0:  # right
                    s[0] = k  # right
                s[0] = k  # wrong W
                barrier()
                total += s[0]
                barrier()
            y[global_idx.x] = total
        """,
        (zeros(64),),
        [6] * 64,
        redundant("s", "W", lambda t, u, k: t // 32 == u // 32 and k == 0),
        same_numbers=True,
        block=32,
    ),
    "the last element races with the first, batches apart": Pair(
        """
        def copy(x, y):
            i = index()
            y[i % y.size] = x[i] + i  # right
            y[i % (y.size - 1)] = x[i] + i  # wrong W
        """,
        (BIG, zeros(100_000)),
        BIG + np.arange(100_000),
        race("y", "W", lambda t, u, k: (t, u, k) == (0, 99_999, 0)),
    ),
    "the last block reads what the first wrote, batches apart": Pair(
        """
        def offset(x, y):
            i = global_idx.x
            y[i] = x[i]  # W
            barrier()
            if i == x.size - 1:
                y[i] += x[0]  # right
                y[i] += y[0]  # wrong R
        """,
        (BIG, zeros(100_000)),
        np.r_[BIG[:-1], BIG[-1] + BIG[0]],
        race("y", "WR", lambda w, r, k: (w, r, k) == (0, 99_999, 0)),
        same_numbers=True,
        block=100,
    ),
    "shared memory expected to last from block to block": Pair(
        """
        def first(x, y):
            s = shared(1, f32)
            if thread_idx.x == 0:  # right
            if thread_idx.x == 0 and block_idx.x < 999:  # wrong
                s[0] = x[0]
            barrier()
            y[global_idx.x] = s[0]  # R
        """,
        (BIG, zeros(100_000)),
        np.full(100_000, BIG[0]),
        unwritten("s", "R", lambda t, k: t >= 99_900 and k == 0),
        block=100,
    ),
}
