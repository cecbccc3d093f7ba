"""Vectors: their operators, their items, and moving them to and from arrays."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg

EXPRESSIONS = {
    "a * 2 + b": lambda a, b: a * 2 + b,
    "1 - a / 4": lambda a, b: 1 - a / 4,
    "-a % 3 + abs(b) ** 2": lambda a, b: -a % 3 + b**2,
    "where(a > b, a, 0.5)": lambda a, b: np.where(a > b, a, 0.5),
    "min(a, b, 2) + clamp(b, -1, a)": lambda a, b: np.minimum(a, b).clip(None, 2) + b.clip(-1, a),
    "(a == b) | ~(a < 0)": lambda a, b: (a == b) | (a >= 0),
    "i32(a) >> 1 & u8(b)": lambda a, b: a.astype(int) >> 1 & b.clip(0).astype(int),
    "np.floor(sqrt(abs(a)) + 0.01)": lambda a, b: np.floor(np.sqrt(abs(a))),
    "bitcast(bitcast(a, u32) ^ 0x80000000, f32)": lambda a, b: -a,
    "a - sum(a) + max(b)": lambda a, b: a - a.sum(1)[:, None] + b.max(1)[:, None],
    "vec(a @ b, width=W)": lambda a, b: (a * b).sum(1)[:, None] + 0 * a,
    "a[::-1] * len(a)": lambda a, b: a[:, ::-1] * a.shape[1],
    "a if any(b > 7) else 0": lambda a, b: a * (b > 7).any(1)[:, None],
    "b * all(a != 0) + a[i % W]": lambda a, b: (
        b * a.all(1)[:, None] + a[np.arange(len(a)), np.arange(len(a)) % a.shape[1]][:, None]
    ),
}


@pytest.mark.parametrize("width", [2, 4, 8, 16])
def test_vectors_have_the_operators_and_functions_of_numbers(backend, width):
    a, b = np.random.default_rng(0).integers(-9, 10, (2, 37, width)).astype(np.float32)
    lines = ["a, b = load(p, (i, 0), W), load(q.flat, i * W, W)"]
    lines += [f"store(y[{n}], (i, 0), {text})" for n, text in enumerate(EXPRESSIONS)]
    y = np.zeros((len(EXPRESSIONS), 37, width), np.float32)
    from_body("\n".join(lines), "p, q, y, W: Comptime[int]").on(backend)(a, b, y, width)
    for got, (text, function) in zip(y, EXPRESSIONS.items(), strict=True):
        np.testing.assert_array_equal(got, function(a, b), text)


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.int32, np.float32, np.int64])
@pytest.mark.parametrize("shift", [0, 1])
def test_moves_at_any_alignment_beside_other_threads_scalars(backend, dtype, shift):
    body = """
    first = i * 9 + shift
    store(y, first, load(x, first + 1, 8) + 1)
    y[first + 8] = x[first]
    """
    x, y = (np.arange(9 * 70 + 2) % 101).astype(dtype), np.zeros(9 * 70 + 2, dtype)
    from_body(body, "x, y, shift").on(backend).over(70)(x, y, shift)
    rows = x[shift:][: 9 * 70].reshape(70, 9)
    expected = np.column_stack([rows[:, 1:] + 1, rows[:, 0]]).ravel()
    np.testing.assert_array_equal(y, np.pad(expected, (shift, 2 - shift)))


def test_items_are_assigned_and_a_copy_keeps_its_own(backend):
    body = """
    v = vec(1, 2, 3, 4)
    w = v
    v[0] = 0.5
    v.y += i
    v[-1], v[2] = v[2], v[-1]
    for k in range(2):
        w[(i + k) % 4] *= 10
    v = vec(v[1], v[0], v[2:]) if i == 3 else v
    store(y, (i, 0), vec(v, w))
    """
    y = np.zeros((4, 8), np.float32)
    from_body(body, "y").on(backend)(y)
    assert y.tolist() == [
        [0.5, 2, 4, 3, 10, 20, 3, 4],
        [0.5, 3, 4, 3, 1, 20, 30, 4],
        [0.5, 4, 4, 3, 1, 2, 30, 40],
        [5, 0.5, 4, 3, 10, 2, 3, 40],
    ]


def test_a_new_value_may_read_every_item_of_the_old(backend):
    body = """
    v = load(x, (i, 0), 4)
    for _ in range(3):
        v = v[::-1] + v[0]
        v -= v.x
        v += vec(v.w, v.x, v.y, v.z)
    store(x, (i, 0), v)
    """
    x = np.random.default_rng(1).integers(-9, 9, (20, 4), np.int32)
    v = x.copy()
    for _ in range(3):
        v = v[:, ::-1] + v[:, :1]
        v = v - v[:, :1]
        v = v + np.roll(v, 1, 1)
    from_body(body, "x").on(backend)(x)
    np.testing.assert_array_equal(x, v)


def test_a_total_that_starts_as_a_number_becomes_a_vector(backend):
    kernel = from_text("""
    def doubled(v):
        v[0] *= 2
        return v

    def kernel(x, y):
        i = index()
        total = 0
        for k in range(0, x.shape[1], 4):
            v = load(x, (i, k), 4)
            total += doubled(v) + v
        y[i] = sum(total)
    """)
    x, y = np.arange(5 * 12, dtype=np.uint8).reshape(5, 12) + 190, np.zeros(5, np.int32)
    kernel.on(backend)(x, y)
    np.testing.assert_array_equal(y, (x * np.tile([3, 2, 2, 2], 3)).sum(1))


@pytest.mark.smoke
def test_a_store_reads_all_its_items_first(backend):
    x = np.arange(8, dtype=np.float32)
    from_body("store(x, 4 * i, vec(x[4 * i + 1], x[4 * i]))", "x").on(backend).over(2)(x)
    assert x.tolist() == [1, 0, 2, 3, 5, 4, 6, 7]


def test_vectors_in_local_memory_and_through_flat_rows(backend):
    body = """
    own = local((2, 3), x.dtype)
    store(own.flat, 1, load(x[i].flat, 2, 4))
    store(y, (i, 0), load(own[1], -2, 2) + own[0, 1])
    """
    x, y = np.arange(18, dtype=np.int32).reshape(3, 3, 2), np.zeros((3, 2), np.int32)
    from_body(body).on(backend)(x, y)
    assert y.tolist() == [[5 + 2, 2], [11 + 8, 8], [17 + 14, 14]]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y[0, i] = sum(load(x, (0, 4 * i), 4))", r"(?s)x\[0, 10\] is outside.*4 \* i \+ 3 < x"),
        ("store(y, (i, 7), vec(1, 2, 3, 4))", r"y\[\d, 10\] is outside"),
        ("y[0, i] = load(x, (0, i - 1), 4).y", r"x\[0, -1\] is outside"),
        ("y[0, i] = load(x, (0, 0), 2)[i]", r"\[2\] is outside"),
    ],
)
def test_a_vector_may_not_run_past_its_row(backend, body, message):
    x, y = np.zeros((2, 3, 10), np.float32)
    with pytest.raises(pg.BoundsError, match=message):
        from_body(body).on(backend).over(3)(x, y)


def test_assigning_an_item_outside_raises(backend):
    with pytest.raises(pg.KernelError, match=r"(?s)outside this vector of 2.*Thread 2"):
        from_body("v = vec(0, 0)\nv[i] = 1\ny[i] = v.x", "y").on(backend)(np.zeros(3))
