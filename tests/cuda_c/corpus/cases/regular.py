"""Element-wise kernels, pictures, matrices, stencils and the layers of neural networks."""

import math

import numpy as np
from numpy import float32 as f32, int32 as i32
from numpy.lib.stride_tricks import sliding_window_view as windows

from corpus.table import Launch, Out


def vector_add(r):
    a, b = r.floats(2, 203)
    return Launch(4, 64, a, b, Out(a + b), 203)


def saxpy_grid_stride(r):
    x, y = r.floats(2, 333)
    return Launch(2, 48, np.uint64(333), 1.5, x, Out(1.5 * x + y, start=y))


def gelu(r):
    x = r.floats(131)
    y = 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)))
    return Launch(2, 128, Out(y), x, 131)


def relu_float4(r):
    x = r.floats(203)
    return Launch(2, 32, x, Out(x.clip(0)), 203)


def polynomial_double(r):
    x = r.generator.normal(size=77)
    return Launch(3, 32, x, Out(np.polyval([1 / 3, -2.5, 1e-3, 7], x) + abs(x) ** 0.5), 77)


def maths_names(r):
    x = r.floats(19)
    columns = [
        *(np.sin(x), np.cos(x), np.exp(x) + np.exp(-x)),
        np.log(abs(x) + 1) + np.log2(x * x + 2) + np.log10(3 + x),
        *((x * x + 1) ** -0.5, abs(x) ** 1.5, np.floor(x * 3) + np.ceil(x * 5)),
        np.round(x * 4) + np.trunc(x * 2) + np.rint(x),
        *(np.fmod(x * 4, 1.5), np.arctan2(x, 0.5), [*map(math.erf, x)], x * x - 1),
        *(np.copysign(2, x), x.clip(0, 1), x / 3 + 2**x),
        np.hypot(x, 2) + np.minimum(x, 0.25) + np.arange(19).clip(3),
    ]
    return Launch(1, 32, x, Out(np.transpose(columns), f32), 19)


def quantize_int8(r):
    x = r.ints(101, low=-600, high=600).astype(f32) / 8  # many are ties
    return Launch(2, 64, x, Out(np.rint(x * 2).clip(-127, 127), np.int8), 2.0, 101)


def add_3d(r):
    a, b = r.ints(2, 5, 7, 9)
    return Launch((3, 2, 3), (4, 4, 2), a, b, Out(a + b), 9, 7, 5)


def to_grey(r):
    rgb = r.bytes(13, 21, 3)
    return Launch((2, 2), (16, 8), Out(rgb @ [0.25, 0.625, 0.125], np.uint8), rgb, 21, 13)


def correlate(x, mask, mode="constant"):
    around = windows(np.pad(x, len(mask) // 2, mode), mask.shape)
    return np.tensordot(around, mask, mask.ndim)


def box_blur(r):
    x, box = r.bytes(13, 21), np.ones((5, 5), int)
    blurred = correlate(x, box) // correlate(np.ones_like(x), box)
    return Launch((3, 2), (8, 8), x, Out(blurred, np.uint8), 21, 13)


def invert_uchar4(r):
    x = r.bytes(70, 4)
    return Launch(3, 32, Out(x ^ [255, 255, 255, 0], start=x), 70)


def sobel(r):
    x, mask = r.bytes(11, 19), np.outer([1, 2, 1], [-1, 0, 1])
    edges = abs(correlate(x, mask, "edge")) - abs(correlate(x, mask.T, "edge"))
    return Launch((3, 2), (8, 8), x, Out(edges, np.int16), 19, 11)


def mandelbrot(r):
    def count(cx, cy):
        x = y = n = 0
        while n < 30 and x * x + y * y <= 4 << 24:
            x, y, n = ((x * x - y * y) >> 12) + cx, (x * y >> 11) + cy, n + 1
        return n

    counts = [
        [count(x * 12288 // 27 - 8192, y * 8192 // 18 - 4096) for x in range(27)] for y in range(18)
    ]
    return Launch((2, 3), (16, 8), Out(counts, i32), 27, 18, 30)


def game_of_life(r):
    now = r.ints(10, 13) > 20
    alive = correlate(now, np.ones((3, 3), int), "wrap") - now
    after = (alive == 3) | (alive == 2) & now
    return Launch((2, 2), (8, 8), now, Out(after, start=~after), 13, 10)


def product(r, grid, block, *more, **options):
    a, b = r.floats(19, 37), r.floats(37, 35)
    return Launch(grid, block, a, b, Out(a @ b), 19, 35, 37, *more, **options)


def matmul_naive(r):
    return product(r, (3, 3), (16, 8))


def matmul_tiled(r):
    return product(r, (3, 2), (16, 16))


def matmul_dynamic_tiles(r):
    return product(r, (6, 4), (6, 6), 6, shared=2 * 36 * 4)


def matmul_coarsened(r):
    return product(r, (2, 2), (16, 16))


def matmul_registers(r):
    a, b, c = r.floats(64, 24), r.floats(24, 48), r.floats(64, 48)
    out, tiles = Out(2 * a @ b - 0.5 * c, start=c), {"BM": 32, "BN": 16, "BK": 8}
    return Launch((3, 2), 32, 64, 48, 24, 2.0, a, b, -0.5, out, template=tiles)


def transpose_padded(r):
    x = r.floats(37, 70)
    return Launch((3, 2), (32, 8), Out(x.T), x, 37, 70)


def matrix_vector(r):
    a, x = r.floats(45, 13), r.floats(13)
    return Launch(2, 32, a, x, Out(a @ x), 45, 13)


def convolve_1d(r):
    x, taps = r.floats(101), r.floats(5)
    return Launch(2, 64, x, Out(correlate(x, taps)), 101, taps=taps)


def convolve_2d(r):
    x, mask = r.floats(13, 21), r.floats(3, 3)
    return Launch((3, 2), (8, 8), x, mask, Out(correlate(x, mask)), 1, 21, 13)


def convolve_2d_tiled(r):
    x, mask = r.floats(17, 29), r.floats(5, 5)
    return Launch((3, 2), (16, 16), x, Out(correlate(x, mask)), 29, 17, filter=mask)


def stencil_halo(r):
    x = r.ints(196)
    return Launch(3, 64, x, Out(windows(x, 5).sum(1), i32))


def seven_points(x):
    mask = np.zeros((3, 3, 3), f32)
    mask[1, 1, :], mask[1, :, 1], mask[:, 1, 1], mask[1, 1, 1] = 1, 0.5, 2, -6
    return Out(np.pad(correlate(x, mask)[1:-1, 1:-1, 1:-1], 1), start=f32(0))


def stencil_3d(r):
    x = r.floats(9, 9, 9)
    return Launch((3, 3, 3), (4, 4, 4), x, seven_points(x), 9)


def stencil_3d_registers(r):
    x = r.floats(11, 11, 11)
    return Launch((2, 2), (8, 8), x, seven_points(x), 11)


def heat_steps(r):
    start = r.floats(99)
    rod = start.copy()
    for _ in range(7):
        rod[1:-1] += 0.25 * np.diff(rod, 2)
    return Launch(1, 128, Out(rod, start=start), 99, 7)


def softmax(x):
    shares = np.exp(x - x.max(1, keepdims=True))
    return shares / shares.sum(1, keepdims=True)


def softmax_naive(r):
    x = r.floats(37, 11) + 100
    return Launch(2, 32, Out(softmax(x)), x, 37, 11)


def softmax_online(r):
    x = r.floats(5, 77) * 3
    return Launch(5, 32, Out(softmax(x)), x, 77)


def layer_norm(r):
    x, (weight, bias) = r.floats(3, 150) + 1, r.floats(2, 150)
    y = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * weight + bias
    return Launch(3, 64, Out(y), Out(x.mean(1)), x, weight, bias, 150, 1e-5, shared=256)


def attention(r):
    q, k, v = r.floats(3, 37, 4)
    scores = np.where(np.tri(37), q @ k.T / 2, -np.inf)
    return Launch(3, 16, q, k, v, Out(softmax(scores) @ v), 37, template={"D": 4})


def half_axpy(r):
    x, y = r.ints(2, 75).astype(np.float16) / 4
    return Launch(2, 64, x, Out(y - 1.5 * x, start=y), 0.5, 75)


def half2_dot_rows(r):
    a = r.ints(22, 10, low=-30, high=30).astype(np.float16) / 4
    return Launch(1, 32, a[1:], a[0], Out(a[1:].astype(f32) @ a[0]), 21, 10)
