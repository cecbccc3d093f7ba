"""Whole kernels of the kinds that GPU textbooks teach, written as a user would write them."""

from itertools import cycle
from typing import NamedTuple

import numpy as np
import pytest
from kernel_text import TYPES

import playground as pg
from playground import (
    Comptime,
    atomic,
    barrier,
    block_dim,
    block_idx,
    dot,
    f32,
    global_idx,
    grid_dim,
    i32,
    index,
    load,
    random,
    rsqrt,
    shared,
    store,
    subgroup,
    thread_idx,
    unroll,
    vec,
)


@pg.kernel
def histogram(x, bins):
    counts = shared(256, i32)
    if global_idx.x < x.size:
        atomic.add(counts, x[global_idx.x], 1)
    barrier()
    if counts[thread_idx.x] > 0:
        atomic.add(bins, thread_idx.x, counts[thread_idx.x])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_histogram_with_shared_atomics(backend, dtype):
    x = np.random.default_rng(0).binomial(255, 0.4, 100_003).astype(np.uint8)
    bins = np.zeros(256, dtype)
    histogram.on(backend)(x, bins)
    np.testing.assert_array_equal(bins, np.bincount(x, minlength=256))


def test_a_histogram_of_a_million_values_with_no_launch_given(backend):
    @pg.kernel
    def count(x, bins):
        atomic.add(bins, x[index()], 1)

    x, bins = np.random.default_rng(1).integers(0, 256, 1_000_000), np.zeros(256, np.int32)
    count.on(backend)(x, bins)
    assert bins.sum() == 1_000_000
    np.testing.assert_array_equal(bins, np.bincount(x))


@pg.kernel
def total(x, out):
    partial_sums = shared(32, x.dtype)
    own = 0
    for i in range(global_idx.x, x.size, grid_dim.x * block_dim.x):
        own += x[i]
    own = subgroup.sum(own)
    if subgroup.lane == 0:
        partial_sums[thread_idx.x // subgroup.size] = own
    barrier()
    if thread_idx.x < subgroup.size:
        whole = subgroup.sum(partial_sums[thread_idx.x])
        if thread_idx.x == 0:
            atomic.add(out, 0, whole)


@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.int64])
def test_subgroup_reduction(backend, dtype):
    x, out = np.random.default_rng(2).integers(-50, 100, 70_001).astype(dtype), np.zeros(1, dtype)
    total.on(backend)[7, 256](x, out)
    assert out[0] == x.sum()  # whole numbers, so exact as floats too


def scan_block(value, BLOCK):
    sums = shared(BLOCK // subgroup.size, value.dtype)
    within = subgroup.prefix_sum(value)
    group = thread_idx.x // subgroup.size
    if subgroup.lane == subgroup.size - 1:
        sums[group] = within
    barrier()
    for earlier in range(group):
        within += sums[earlier]
    return within


@pg.kernel
def scan_with_subgroups(x, y, BLOCK: Comptime[int]):
    i = global_idx.x
    running = scan_block(x[i] if i < x.size else 0, BLOCK)
    if i < y.size:
        y[i] = running


@pg.kernel
def scan_in_shared_memory(x, y, BLOCK: Comptime[int]):
    i, t = global_idx.x, thread_idx.x
    s = shared((2, BLOCK), x.dtype)
    s[0, t] = x[i] if i < x.size else 0
    steps = (BLOCK - 1).bit_length()
    for step in unroll(range(steps)):
        barrier()
        old, reach = s[step % 2], 2**step
        s[1 - step % 2, t] = old[t] + (old[t - reach] if t >= reach else 0)
    if i < y.size:
        y[i] = s[steps % 2, t]


@pytest.mark.parametrize("kernel", [scan_with_subgroups, scan_in_shared_memory])
def test_block_scan(backend, kernel):
    x = np.random.default_rng(3).integers(-9, 99, 1000, np.int32)
    y = np.zeros_like(x)
    kernel.on(backend).block(128)(x, y, BLOCK=128)
    expected = np.concatenate([x[n : n + 128].cumsum() for n in range(0, 1000, 128)])
    np.testing.assert_array_equal(y, expected)


@pg.kernel
def bitonic_sort(rows, N: Comptime[int]):
    t, s = thread_idx.x, shared(N, rows.dtype)
    s[t] = rows[block_idx.x, t]
    size = 2
    while size <= N:
        stride = size // 2
        while stride > 0:
            barrier()
            partner = t ^ stride
            if partner > t and (s[t] > s[partner]) == (t & size == 0):
                s[t], s[partner] = s[partner], s[t]
            stride //= 2
        size *= 2
    barrier()
    rows[block_idx.x, t] = s[t]


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_bitonic_sort(backend, dtype):
    rows = (np.random.default_rng(4).standard_normal((5, 256)) * 100).astype(dtype)
    expected = np.sort(rows)
    bitonic_sort.on(backend)[5, 256](rows, N=256)
    np.testing.assert_array_equal(rows, expected)


class Complex(NamedTuple):
    re: float
    im: float

    def __add__(self, other):
        return Complex(self.re + other.re, self.im + other.im)

    def __mul__(self, other):
        a, b = self
        return Complex(a * other.re - b * other.im, a * other.im + b * other.re)

    @property
    def norm(self):
        return self.re**2 + self.im**2


@pg.kernel
def mandelbrot(counts, corner, step, limit):
    row, column = index()
    c = corner + Complex(column * step, row * step)
    z, trips = Complex(0, 0), 0
    while trips < limit and z.norm <= 4:
        z = z * z + c
        trips += 1
    counts[row, column] = trips


def test_mandelbrot_with_a_struct(backend):
    counts = np.zeros((81, 97), np.int32)
    mandelbrot.on(backend)(counts, Complex(-2.0, -1.25), 1 / 32, 30)
    rows, columns = np.indices(counts.shape)
    c = (columns / 32 - 2) + 1j * (rows / 32 - 1.25)

    def escape_times(radius):
        z, trips = np.zeros_like(c), np.zeros(c.shape, int)
        for trip in range(30):
            going = (trips == trip) & (abs(z) <= radius)
            z, trips = np.where(going, z * z + c, z), trips + going
        return trips

    # Rounding decides only for orbits that graze the circle, and they are few.
    least, most = escape_times(1.999), escape_times(2.001)
    assert (least != most).mean() < 0.01
    assert ((least <= counts) & (counts <= most)).all()


def pull(body, other):
    """A body is its x, y, z and mass."""
    d = other - body
    d.w = 0
    return d * (other.w * rsqrt(dot(d, d) + 0.01) ** 3)


@pg.kernel
def n_body(bodies, accelerations, TILE: Comptime[int] = 64):
    i, t, n = global_idx.x, thread_idx.x, len(bodies)
    tile = shared((TILE, 4), f32)
    own = load(bodies, (min(i, n - 1), 0), 4)
    a = vec(0, 0, 0, 0)
    for start in range(0, n, TILE):
        store(tile, (t, 0), load(bodies, (start + t, 0), 4) if start + t < n else vec(0, width=4))
        barrier()
        for j in range(TILE):
            a += pull(own, load(tile, (j, 0), 4))
        barrier()
    if i < n:
        store(accelerations, (i, 0), a)


def test_n_body_with_vectors(backend):
    bodies = np.random.default_rng(5).random((150, 4), np.float32)
    accelerations = np.full_like(bodies, np.nan)
    n_body.on(backend).block(64)(bodies, accelerations)
    d = bodies[None, :, :3].astype(float) - bodies[:, None, :3]
    expected = (d * (bodies[:, 3] * ((d * d).sum(2) + 0.01) ** -1.5)[..., None]).sum(1)
    np.testing.assert_allclose(accelerations[:, :3], expected, rtol=1e-4, atol=1e-3)
    assert not accelerations[:, 3].any()


@pg.kernel
def darts(hits, points, seed):
    i = index()
    x, y = random.uniform(seed, 2 * i), random.uniform(seed, 2 * i + 1)
    points[i, 0], points[i, 1] = x, y
    if x * x + y * y < 1:
        atomic.add(hits, 0, 1)


def test_monte_carlo_pi(backend):
    hits, points = np.zeros(1, int), np.zeros((1_000_000, 2), np.float32)
    darts.on(backend)(hits, points, 2024)
    squares = (points.astype(float) ** 2).sum(1)
    assert (squares < 1 - 1e-6).sum() <= hits[0] <= (squares < 1 + 1e-6).sum()
    assert abs(4 * hits[0] / 1e6 - np.pi) < 4 * 0.00165  # four standard deviations


@pg.kernel
def cast(x, y, WIDTH: Comptime[int]):
    first = index() * WIDTH
    if first + WIDTH <= x.size:
        store(y, first, y.dtype(load(x, first, WIDTH)))
    else:
        for i in range(first, x.size):
            y[i] = x[i]


@pytest.mark.parametrize(("type", "width"), [*zip(TYPES, cycle([2, 4, 8, 16]))])
def test_a_vectorised_cast_of_any_byte_that_is_true_gives_one(backend, type, width):
    raw = (
        np.random.default_rng(6).permutation(np.arange(1021) % 400).clip(144).astype(np.uint8) - 144
    )
    raw[:4] = 0, 1, 2, 255
    y = np.full(raw.size, 7).astype(type.dtype)
    cast.on(backend).over(-(-raw.size // width))(raw.view(bool), y, width)
    assert y.tobytes() == (raw != 0).astype(type.dtype).tobytes()


@pytest.mark.parametrize("size", [1, 3, 5])
def test_tails_of_a_vector_kernel(backend, size):
    x, parent = np.arange(1, size + 1, dtype=np.float32), np.zeros(8, np.float32)
    cast.on(backend).over(2)(x, parent[:size], 4)
    np.testing.assert_array_equal(parent, np.pad(x, (0, 8 - size)))
