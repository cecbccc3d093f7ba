"""A vector that is proven to start at a multiple of four moves untested, so proofs must hold."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

# Lines that give `at`, with n = 8 and odd = 6; and whether it is proven.
STARTS = {
    "at = 4 * i": True,
    "at = 2 * i": False,
    "at = 2 * i * odd": True,
    "at = i * n + 12": True,
    "at = i * n + odd": False,
    "at = i << 2": True,
    "at = i << 1": False,
    "at = 8 * i // 4": False,
    "at = 8 * i >> 2": False,
    "at = (i + 5) & ~3": True,
    "at = 4 * i | 2": False,
    "at = 12 * i % n": True,
    "at = 12 * i % odd": False,
    "at = min(4 * i, n)": True,
    "at = min(4 * i, odd)": False,
    "at = 4 * i if i % 2 else n": True,
    "at = 4 * i if i % 2 else 1": False,
    "at = i32(u8(4 * i + 256))": True,
    "at = i32(4 * i * 0.25)": False,
    "at = i32(i > 2)": False,
    "at = 4 * int(x[i])": True,
    "at = int(x[i])": False,
    "at = 0\nfor k in range(n, 4 * i, 4):\n    at = k": True,
    "at = 0\nfor k in range(0, 4 * i, odd):\n    at = k": False,
    "at, later, last = 0, 0, 0\nfor _ in range(i):\n    at, later, last = later, last, 1": False,
}


def start_of(lines, i):
    names = {"i": i, "n": 8, "odd": 6, "x": range(128), "i32": int, "u8": lambda n: n % 256}
    exec(lines, names)
    return names["at"]


@pytest.mark.parametrize(("lines", "proven"), STARTS.items())
def test_a_vector_is_read_from_where_it_starts(backend, lines, proven):
    kernel = from_body(f"{lines}\nstore(y, (i, 0), load(x, at, 4))", "x, y, n, odd").over(9)
    x, y = np.arange(128, dtype=np.float32), np.zeros((9, 4), np.float32)
    kernel.on(backend)(x, y, 8, 6)
    assert y.tolist() == [list(x[start_of(lines, i) :][:4]) for i in range(9)]
    assert ("_unaligned_x" not in kernel.on("wgsl").source(x, y, 8, 6)) == proven


def test_one_kernel_follows_the_length_of_its_rows(backend):
    kernel = from_body("store(y[0], (i, 4), load(x[-1], (i, 0), 8))").on(backend)
    for shape, proven in [((1, 3, 12), True), ((1, 3, 13), False), ((1, 1, 13), True)] * 2:
        x = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
        y = np.zeros_like(x)
        kernel.over(shape[1])(x, y)
        np.testing.assert_array_equal(y[..., 4:12], x[..., :8])
        assert not y[..., :4].any() and not y[..., 12:].any()
        assert ("unaligned" not in kernel.on("wgsl").over(shape[1]).source(x, y)) == proven


@pytest.mark.parametrize("columns", [8, 9, 10])
def test_shared_vectors_lie_beside_other_threads_scalars(backend, columns):
    kernel = from_text("""
    def kernel(x, y, COLUMNS: Comptime[int]):
        tile, t = shared((6, COLUMNS), x.dtype), thread_idx.x
        if t < 24:
            tile[t % 6, t // 6] = x[t % 6, t // 6]
        else:
            store(tile, (t - 24, 4), load(x, (t - 24, 4), 4))
        barrier()
        if t < 6:
            store(y, (t, 0), load(tile, (5 - t, 0), 8) + tile[t, 5])
    """)
    x, y = np.arange(48, dtype=np.float32).reshape(6, 8), np.zeros((6, 8), np.float32)
    kernel.on(backend)[1, 30](x, y, columns)
    np.testing.assert_array_equal(y, x[::-1] + x[:, 5:6])


@pytest.mark.parametrize(
    ("fill", "quads"),
    [
        ("store(tile, 4 * t, load(x, 4 * t, 4))", True),
        ("store(tile, 4 * t + late, load(x, 4 * t, 4))", False),
        ("for k in range(4):\n    tile[t + 6 * k] = x[t + 6 * k]", False),
    ],
)
def test_shared_memory_is_vec4s_only_if_no_store_takes_part_of_one(backend, fill, quads):
    body = f"tile, t = shared(28, f32), i\n{fill}\nbarrier()\n"
    kernel = from_body(body + "store(y, 4 * t, load(tile, 20 - 4 * t, 4))", "x, y, late")
    kernel, late = kernel.over(6).block(6), "late" in fill
    x, y = np.arange(24, dtype=np.float32), np.zeros(24, np.float32)
    kernel.on(backend)(x, y, int(late))
    np.testing.assert_array_equal(y.reshape(6, 4)[::-1].ravel(), np.maximum(x - late, 0))
    text = kernel.on("wgsl").source(x, y, int(late))
    assert ("tile: array<vec4" in text) == quads and " y: array<vec4" in text
