"""One kernel for many types, ranks and layouts, and for many compile-time values."""

import functools
import operator
import re
import tracemalloc

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg

LAYOUTS = {
    "plain": lambda a: a,
    "transposed": lambda a: a.transpose(2, 0, 1),
    "fortran": np.asfortranarray,
    "reversed": lambda a: a[::-1, :, ::-1],
    "stepped": lambda a: a[1:, ::2, 1::2],
    "column": lambda a: a[:, 1, 2],
    "backwards": lambda a: a.ravel()[::-1],
    "broadcast": lambda a: np.broadcast_to(a[:, :1, ::-1], (2, 4, 3, 7)),
    "one value": lambda a: np.broadcast_to(a[1, 1, 1], (3, 40)),
    "windows": lambda a: np.lib.stride_tricks.sliding_window_view(a.ravel(), 3),
    "big-endian": lambda a: a.astype(a.dtype.newbyteorder(">")).T,
    "no axes": lambda a: a[1, 2, 3, ...],
    "empty": lambda a: a[:, :0].T,
}


@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_flat_reads_any_layout_in_logical_order(backend, layout, dtype):
    x = LAYOUTS[layout](np.arange(4 * 5 * 7, dtype=dtype).reshape(4, 5, 7))
    y = np.zeros(x.shape, np.int32, order="F")
    from_body("y.flat[i] = x.flat[i] + 1000 * x.flat[-1]").on(backend)(x, y)
    np.testing.assert_array_equal(y, x + 1000.0 * x.flat[-1] if x.size else x)


@pytest.mark.parametrize("layout", ["plain", "transposed", "broadcast", "no axes"])
def test_flat_beside_indices_and_vectors(backend, layout):
    x = LAYOUTS[layout](np.arange(4 * 5 * 7, dtype=np.int64).reshape(4, 5, 7))
    body = f"y[i] = x.flat[i] + 1000 * x[{(0,) * x.ndim}]"
    body += "\nif i + 4 <= x.size:\n    y[i] += load(x.flat, i, 4).w"
    y, flat = np.zeros(x.size, np.int64), x.ravel()
    from_body(body).on(backend)(x, y)
    np.testing.assert_array_equal(y, flat + 1000 * flat[0] + np.append(flat, [0] * 3)[3:])


def test_a_broadcast_array_that_gives_only_its_shape(backend):
    y = np.zeros(2, np.int32)
    from_body("y[i] = x.shape[i]").on(backend)(np.broadcast_to(np.float32(1), (3, 4)), y)
    assert y.tolist() == [3, 4]


def test_one_kernel_follows_its_argument_from_layout_to_layout(backend):
    kernel, base = from_body("y[i] = x.flat[i]").on(backend), np.arange(36.0).reshape(6, 6)
    for x in (base, base.T, base[::-1], base, np.broadcast_to(base[0], (6, 6)), base.T):
        y = np.zeros(36)
        kernel(x, y)
        np.testing.assert_array_equal(y, x.ravel())


@pytest.mark.parametrize("layout", [np.transpose, lambda a: np.broadcast_to(a[0], a.shape)])
def test_flat_makes_no_copy_on_the_host(backend, layout):
    x, y = layout(np.arange(2**20, dtype=np.float32).reshape(1024, 1024)), np.zeros(9, np.float32)
    kernel = from_body("y[i] = x.flat[i * 99_991]").on(backend)
    kernel(x, y)
    tracemalloc.start()
    try:
        kernel(x, y)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < x.nbytes / 4
    np.testing.assert_array_equal(y, x.flat[np.arange(9) * 99_991])


@pytest.mark.parametrize("layout", ["plain", "transposed"])
def test_flat_is_checked(backend, layout):
    x = LAYOUTS[layout](np.zeros((4, 5, 7), np.float32))
    with pytest.raises(pg.BoundsError, match=r"x.flat\[140\] is outside x, which has shape \(., "):
        from_body("y[i] = x.flat[i + 1]").on(backend)(x, np.zeros(140, np.float32))


def huge():
    """Five billion elements in 100 KB. Each holds its column's number, modulo 251."""
    return np.broadcast_to((np.arange(100_000) % 251).astype(np.uint8), (50_000, 100_000))


@pytest.mark.needs("64-bit addresses")
def test_indices_widen_for_an_array_that_needs_it():
    body = """
    last = x.size - 1
    count = 0
    for k in range(last - i, 0, -1_000_000_007):
        count += 2**30
    y[0, i], y[1, i], y[2, i] = x.flat[last - i], x[49_999, i] + x.size, count
    y[3, i] = int(3e9) + int(f32(4e9)) + i * 2**30
    """
    x, y, i = huge(), np.zeros((4, 70), np.int64), np.arange(70)
    from_body(body).on("cpu")(x, y)
    expected = [(99_999 - i) % 251, i + 5 * 10**9, 0 * i + 5 * 2**30, 7 * 10**9 + i * 2**30]
    np.testing.assert_array_equal(y, expected)
    with pytest.raises(pg.BoundsError, match=r"x.flat\[5000000000\] is outside"):
        from_body("y[i] = x.flat[x.size - 69 + i]").on("cpu")(x, y[0])


@pytest.mark.needs("64-bit addresses")
def test_the_whole_language_works_with_wide_indices(capsys):
    kernel = from_text("""
    def kernel(x, y):
        t, s, own = thread_idx.y * 5 + thread_idx.x, shared(40, i32), local(2, i32)
        place = x.size - 4 * (40 * block_idx.x + t + 1)
        own[t % 2] = sum(load(x.flat, place, 4))
        s[t] = subgroup.sum(own[0] + own[1]) * (1, 0)[min(subgroup.lane, 1)]
        barrier()
        atomic.add(y, 0, s[39 - t])
        if global_idx.x == 5 and global_idx.y == 7:
            print(place)
    """)
    x, y = huge(), np.zeros(1, np.int64)
    kernel.on("cpu")[2, (5, 8)](x, y)
    assert y[0] == x[-1, -320:].sum()
    assert capsys.readouterr().out == f"{x.size - 4 * 76}\n"


@pytest.mark.needs("64-bit addresses")
def test_a_launch_over_more_than_2_to_the_31_elements():
    size = 2**31 + 100
    x, found = np.zeros(size, np.uint8), np.zeros(2, np.int64)  # untouched pages take no memory
    x[[5, size - 2]] = 1
    body = "if x[i]:\n    atomic.max(found, 0, i)\n    atomic.add(found, 1, 1)\n    x[i] = 9"
    from_body(body, "x, found").on("cpu")(x, found)
    assert (found.tolist(), x[size - 2]) == ([size - 2, 2], 9)


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
@pytest.mark.needs("64-bit addresses")
def test_wgsl_names_its_binding_limit_for_such_an_array(backend):
    for x in (huge(), np.zeros(2**31 + 16, np.uint8)):
        with pytest.raises(pg.LaunchError, match=r"x has [\d,]+ \w+; .*binding limit .. [\d,]+"):
            from_body("y[i] = x.flat[i]").on(backend)(x, np.zeros(3))


def larger_size(a, b):
    return a if abs(a) > abs(b) else b


REDUCE = """
def reduce_rows(x, y, op: Comptime, total: Comptime = np.float32, UNROLL: Comptime[bool] = False):
    i = index()
    result = total(x[i, 0])
    for k in unroll(range(1, 6), when=UNROLL):
        result = op(result, x[i, k])
    y[i] = result
"""


@pytest.mark.parametrize(
    "op",
    [max, operator.add, operator.mul, np.minimum, np.subtract, pg.maximum, larger_size],
    ids=lambda op: getattr(op, "__name__", str(op)),
)
def test_a_reduction_takes_its_operator_and_its_type(backend, op):
    x, y = np.random.default_rng(0).integers(-9, 9, (20, 6), np.int8), np.zeros(20, np.int32)
    from_text(REDUCE).on(backend)(x, y, op, np.int32, UNROLL=op is max)
    on_host = max if op is pg.maximum else op
    assert y.tolist() == [functools.reduce(on_host, row) for row in x.tolist()]


def test_each_lambda_compiles_its_own_kernel(backend):
    kernel, x = from_text(REDUCE).on(backend), np.arange(6.0, dtype=np.float32)[None]
    for op, expected in ((lambda a, b: a + b * b, 55), (lambda a, b: a - b, -15)):
        y = np.zeros(1, np.float32)
        kernel(x, y, op)
        assert y[0] == expected


def test_the_text_shows_what_was_folded(backend):
    body = """
    if MODE == "scale" and x.dtype.kind == "f":
        for k in unroll(range(2), when=N > 4):
            y[i] += x[i] * (N * N + k * 1000 + 60)
    elif MODE in ("broken", "worse"):
        y[i] = undefined(x[i, 1, 2] & 0.5)
    """
    kernel = from_body(body, "x, y, MODE: Comptime[str], N: Comptime[int]").on(backend)
    x = np.zeros(4, np.float32)
    unrolled, rolled = (kernel.source(x, x.copy(), "scale", n) for n in (9, 3))
    assert "* 141.0" in unrolled
    assert "* 1141.0" in unrolled
    assert re.search(r"for (\(\w+ )?k", rolled) and "k * 1000" not in unrolled
    with pytest.raises(pg.CompileError, match="undefined is not defined"):
        kernel(x, x.copy(), "broken", 1)


def test_a_loop_over_the_axes_serves_every_rank(backend):
    body = """
    place = i if y.ndim > 1 else (i,)
    total = 0
    for axis in unroll(range(y.ndim)):
        total += place[axis] * y.shape[axis]
    y[i] = total
    """
    for shape in [(5,), (2, 3), (2, 1, 3, 4)]:
        y = np.zeros(shape, np.int16)
        from_body(body, "y").on(backend)(y)
        np.testing.assert_array_equal(y, np.tensordot(shape, np.indices(shape), 1))


def test_older_variables_named_like_the_language_still_work(backend):
    body = "sum = x[i] + load.size + any[0]\ny[i] = sum.dtype(sum) + random[1] + len(store)"
    body += " + f16.size - 2"
    names = {"load": np.zeros(3), "any": (10,), "random": np.array([0, 100]), "store": (1, 2)}
    y = np.zeros(1, np.float32)
    from_body(body, f16=np.zeros(2), **names).on(backend)(np.ones(1, np.float32), y)
    assert y[0] == 116
