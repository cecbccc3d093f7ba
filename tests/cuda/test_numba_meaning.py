"""Where Numba's meaning differs from ours, against Numba's own compiler."""

import functools
import math

import numpy as np
import pytest
from kernel_text import from_text
from numba_text import NAMES, kernel_of, numba_of

import playground as pg
from playground import cuda

INTEGERS = [
    *("i * 1103515245 + 12345", "(i + 50000) ** 2", "(i * 2654435761) % 1000003", "1 << (i + 30)"),
    *("a + a", "a * a // 7", "-a", "abs(a)", "a >> 3", "a << 9", "~a", "a % 10", "(a + 1) & 0xFF"),
    *("u + u", "u * u >> 20", "u - b", "u - 7", "u + a", "u << 8", "~u", "u ^ 0xFFFFFFFF"),
    *("b * b", "b - uint32(200)", "b + (b > 9)", "(a > 0) + (b > 9)", "min(a, u)", "max(i, 3)"),
    *("w * uint64(31) >> 40", "w + 1", "w > 5", "u > a", "int32(a * 3)", "uint32(a) + 1", "n * n"),
    *("a * n // 8", "a * n % 8", "a * n * n // 10", "a * n * n % 65536", "w // uint64(65535)"),
    *("int(f * 1e9)", "round(f * 3)", "i // 3 - i % -4", "(i - 5) // 2", "a if i % 2 else u"),
    *("x[i - 3]", "x[-i]", "x[-1 - i % 2]", "(4, 5, 6)[i % 3 - 2]", "len(x[i:]) + x.size"),
]
FLOATS = [
    *(
        "f * 0.1",
        "f * 0.5",
        "f * f",
        "f + i",
        "f / 3",
        "f * b",
        "f ** 2",
        "a / 7",
        "f * n",
        "f * h",
    ),
    *("float32(f * 0.1)", "float32(f / 3)", "float32(f * 0.5 + f)", "f > 0.1", "float(f) * f"),
    *(
        "f * float32(0.1)",
        "f if i % 2 else 0.1",
        "math.sqrt(i)",
        "max(f, 0.3)",
        "f // 0.25",
        "w / 3",
    ),
]
PARAMETERS = "x, us, bs, ws, fs, n, h, y"
ARGUMENTS = (
    np.int32([2**31 - 1, 1 - 2**31, -7, 0, 5, 46341, 99, 3]),
    np.uint32([2**32 - 1, 2**31, 7, 0, 5, 65537, 99, 3]),
    np.uint8([255, 128, 7, 0, 5, 200, 99, 3]),
    np.uint64([2**64 - 1, 2**63, 7, 0, 5, 2**40 + 1, 99, 3]),
    np.float32([0.1, -2.7, 1 / 3, 0, 5, 1e4 / 7, 99.5, 3]),
    100_000,
    0.3,
)


def table(texts):
    stores = (f"y[{row}, i] = {text}" for row, text in enumerate(texts))
    return "\n".join(["a, u, b, w, f = x[i], us[i], bs[i], ws[i], fs[i]", *stores])


@functools.cache
def by_numba(texts, dtype):
    expected = np.zeros((len(texts), 8), dtype)
    numba_of(table(texts), PARAMETERS)(8, *ARGUMENTS, expected)
    return expected


@pytest.mark.parametrize(("texts", "dtype"), [(INTEGERS, np.int64), (FLOATS, np.float64)])
def test_arithmetic(backend, texts, dtype):
    expected = by_numba(tuple(texts), dtype)
    got = np.zeros_like(expected)
    kernel_of(table(texts), PARAMETERS).on(backend)[1, 8](*ARGUMENTS, got)
    for text, ours, theirs in zip(texts, got, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs, text)


PROGRAMS = {
    "a total from 0 is 64 bits wide": """
        total = 0
        for k in range(x.shape[1]):
            total += x[i, k] * 50_000_000
        y[i, 0] = total
    """,
    "slices": """
        row, column = x[i], x[:, i]
        parts = row[1:-1], row[i:], column[::2], row[::-1], row[-2 : i - 7 : -2], row[1:][i:9][::3]
        y[i, 0] = parts[0][-1] + 100 * len(parts[0])
        for v in row[i:]:
            y[i, 1] = y[i, 1] * 3 + v
        y[i, 2] = parts[2][1] + 100 * parts[2].size
        y[i, 3] = parts[3][i] + 100 * len(parts[4]) + 1000 * len(parts[5])
        y[i, 4] = x[1:3, i:][-1, 0] + 100 * x[i::-2, ::2].shape[0] + 1000 * len(row[:: i - 9])
    """,
    "assignment to slices": """
        y[i, :] = 7
        y[i, 1:3] = x[i, :2]
        y[i][3::2] = (1, 2)
        y[i, 4:][0] += 5
    """,
    "enumerate, zip, and arrays from a tuple": """
        for k, v in enumerate(x[i, i:], 2):
            y[i, 0] = y[i, 0] * 3 + k * v
        for k, (a, b, c) in enumerate(zip(x[i], x[i, 1:], range(9, i, -2))):
            y[i, 1] += (k + a) * b - c
        for k in range(3):
            (x[i], y[i])[k % 2][2] += k
    """,
    "swapped arrays": """
        a, b = x[i], y[i]
        for k in range(i):
            b[k] = a[k] + a[-1] + len(a)
            a, b = b, a
        a[5] += 1000
    """,
    "arrays chosen in a branch": """
        source = x[i]
        if i % 3 == 1:
            source = x[:, i]
        elif i % 3 == 2:
            source = y[i, 2:]
        other = x[0] if i > 2 else y[i]
        y[i, 0] = source[1] + 100 * source.size + 1000 * other[3]
        for v in source[1:3]:
            y[i, 1] += v
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(backend, name):
    got, expected = (
        [np.arange(36, dtype=np.int64).reshape(6, 6) * k for k in (1, -2)] for _ in "ab"
    )
    by_numba_program(name)(6, *expected)
    kernel_of(PROGRAMS[name]).on(backend)[1, 6](*got)
    np.testing.assert_array_equal(got, expected)


@functools.cache
def by_numba_program(name):
    return numba_of(PROGRAMS[name])


def test_an_atomic_on_a_chosen_array(backend):
    x, y = np.zeros((2, 2), np.int32)
    kernel_of("cuda.atomic.add(x if i % 3 else y, -1, i + 0.5)").on(backend)[1, 6](x, y)
    assert (x.tolist(), y.tolist()) == ([0, 12], [0, 3])


MATHS = ["asinh", "acosh", "atanh", "erfc", "gamma", "lgamma"]


@pytest.mark.parametrize("backend_name", ["sim", "cpu"])
def test_the_rest_of_math(backend_name):
    texts = [f"math.{name}(v)" for name in MATHS] + ["math.ldexp(v, i * 3 - 9)"]
    texts += [
        "math.remainder(v, 1.0)",
        *(f"math.{n}(v)[{k}]" for n in ("frexp", "modf") for k in "01"),
    ]
    x = np.array([-3.5, -0.75, 1e-310, 0.25, 0.99, 1, 1.5, 2.5, 7, 20.25, 100])
    y = np.zeros((len(texts), x.size))
    stores = (f"y[{row}, i] = {text}" for row, text in enumerate(texts))
    kernel_of("\n".join(["v = x[i]", *stores])).on(backend_name)[1, x.size](x, y)
    for text, row in zip(texts, y, strict=True):
        for i, v in enumerate(x.tolist()):
            try:
                expected = eval(text, {"math": math, "i": i, "v": v})
            except (ValueError, OverflowError):
                assert not np.isfinite(row[i]), (text, v)
            else:
                assert row[i] == pytest.approx(expected, rel=1e-12, abs=0), (text, v)


def test_index_arithmetic_stays_in_32_bits_while_it_fits():
    kernel = kernel_of(
        """
        step = cuda.gridsize(1)
        for k in range(i, x.size, step):
            y[k] = 2.0 * x[k] if k * n > 0 else 0
            y[k] = x[k] * 0.5
        """,
        "x, y, n",
    ).on("wgsl")[4, 64]
    x = np.zeros(1000, np.float32)
    text = kernel.source(x, x.copy(), 5)
    assert "i64" not in text and "from_end" not in text and "x[k] * 0.5;" in text
    assert "multiply_i64" in kernel.source(x, x.copy(), 2**22)


def test_globals_keep_their_first_values():
    kernel = kernel_of("y[i] = x[i] * SCALE + TABLE[i]", SCALE=2, TABLE=np.int32([10, 20])).on(
        "sim"
    )
    names, y = kernel.py_func.__globals__, np.zeros(2, np.int32)
    kernel[1, 2](np.int32([1, 2]), y)
    names["TABLE"][0], names["SCALE"] = 0, 3
    kernel[1, 2](np.int32([1, 2]), y)
    assert y.tolist() == [12, 24]
    kernel[1, 2](np.int64([1, 2]), y)  # other types compile it anew
    assert y.tolist() == [3, 26]


@pytest.mark.parametrize("route", ["cuda", "c", "numba.cuda", "pg.cuda", "config['module']"])
def test_cuda_is_recognised_by_identity(route):
    import numba.cuda

    names = {**NAMES, "c": numba.cuda, "pg": pg, "config": {"module": cuda}}
    kernel = from_text(
        f"def kernel(y):\n    i = {route}.grid(1)\n    y[i] = y[0].dtype(1) << 40 + i", **names
    )
    y = np.zeros(3, np.int64)
    trace = pg.check(kernel.block(3), y)
    assert trace.outputs["y"].tolist() == [2**40, 2**41, 2**42]


def test_the_users_names_come_before_the_languages():
    @cuda.jit("float32(float32)", device=True)
    def sigmoid(v):
        return v + 0.5

    y = np.zeros(2)
    kernel_of("y[i] = sigmoid(2**24 + 1)", "y", sigmoid=sigmoid).on("sim")[1, 2](y)
    assert y.tolist() == [2**24] * 2


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ("y[i] = x[i - 9]", pg.BoundsError, r"x\[-9\] is outside x"),
        ("cuda.atomic.add(y, i + 1, 1)", pg.BoundsError, r"y\[4\] is outside y"),
        ("if i == 2: raise ValueError('two')", pg.KernelError, "raised ValueError.'two'"),
        ("y[i] = (x, y)[i][0]", pg.KernelError, "outside the tuple of 2"),
        ("cuda.threadfence()", pg.CompileError, "no memory fences(.|\n)*launch a second"),
        ("cuda.cg.this_grid().sync()", pg.CompileError, "grid-wide sync"),
        ("y[i] = (x * 2)[i]", pg.CompileError, "a number is needed here"),
        ("y[i] = np.sum(x)", pg.CompileError, "np.sum cannot be called"),
        ("s = cuda.shared.array(0, float32)", pg.CompileError, "fourth item"),
        ("s = cuda.shared.array(x.size, float32)", pg.CompileError, "known at compile time"),
        ("j = cuda.grid(4)", pg.CompileError, "takes 1, 2 or 3"),
        ("j = cuda.grid()", pg.CompileError, "It takes ndim"),
        ("j = cuda.threadidx.x", pg.CompileError, "Did you mean threadIdx"),
        ("y[i] = (x if i else z)[0]", pg.CompileError, "chooses between"),
    ],
)
def test_mistakes_point_at_the_users_line(body, error, words):
    x = np.zeros(4, np.float32)
    with pytest.raises(error, match=words) as caught:
        kernel_of(body, "x, y, z").on("cpu")[1, 4](x, x.copy(), x.astype(int))
    assert caught.value.line == 3 and "test kernel" in caught.value.span.source.name


def test_signatures_cast_numbers_and_check_arrays():
    import numba

    def store(y, v):
        y[0, 0] = v

    y = np.zeros((1, 1))
    for signature in (
        "void(float64[:, ::1], int8)",
        "(f8[:, :], i1)",
        (numba.float64[:, :], numba.int8),
        ["void(int32[:, :], int8)", numba.void(numba.double[:, :], numba.int8)],
    ):
        kernel, y[0, 0] = cuda.jit(signature, fastmath=True)(store).on("sim"), 0
        kernel[1, 1](y, 300.5 - 256)
        assert y[0, 0] == 44
        with pytest.raises(
            pg.LaunchError, match=r"declared for .*, but gets \(float32\[:, :\], int"
        ):
            kernel[1, 1](y.astype(np.float32), 1)
    for options, words in [
        ({"func_or_sig": "void(float32["}, "cannot be part of a signature"),
        ({"func_or_sig": "void(float32)"}, "1 types for 2 parameters"),
        ({"link": ["a.ptx"]}, "PTX"),
        ({"devic": True}, "Did you mean device"),
    ]:
        with pytest.raises(pg.CompileError, match=words):
            cuda.jit(**options)(store)
    with pytest.raises(pg.LaunchError, match="without a launch configuration"):
        cuda.jit(store)(y, 1)
    with pytest.raises(pg.LaunchError, match="device function"):
        cuda.jit(store, device=True)(y, 1)


def test_the_checker_knows_the_vocabulary():
    body = """
        s = cuda.shared.array(64, int32)
        s[i] = cuda.syncthreads_count(i % 4 == 0)
        cuda.syncthreads()
        if i < 32:
            v = s[i + 1]
            {}
            s[i] = v + 1
        cuda.syncthreads()
        y[i] = s[0]
    """
    y = np.zeros(64, np.int32)
    trace = pg.check(kernel_of(body.format("cuda.syncwarp()"), "y")[1, 64], y)
    assert not trace.findings and trace.outputs["y"].tolist() == [17] * 64
    (finding,) = pg.check(kernel_of(body.format("pass"), "y")[1, 64], y).findings
    assert (finding.kind, sorted(finding.lines)) == ("race", [7, 9])


@pytest.mark.parametrize("cut", [":, 4", "1, ::2", "1, 8::-1", "2, 3:", "::-1, -2"])
def test_a_vector_follows_the_axis_and_step_of_a_slice(backend, cut):
    kernel = kernel_of(f"pg.store(y[{cut}], 1, pg.load(x[{cut}], 0, 4))", pg=pg)
    x = np.arange(60, dtype=np.float32).reshape(5, 12)
    y, expected, part = 0 * x, 0 * x, eval(f"np.s_[{cut}]")
    kernel.on(backend)[1, 1](x, y)
    expected[part][1:5] = x[part][:4]
    np.testing.assert_array_equal(y, expected)


def test_random_states_count_as_one_each():
    states, y = cuda.random.create_xoroshiro128p_states(5, seed=1), np.zeros(3, int)
    kernel_of("y[0], y[1], y[2] = x.size, x.ndim, len(x)")[1, 1](states, y)
    assert y.tolist() == [5, 1, 5]


def test_inspect_types_shows_a_promotion(capsys):
    kernel, x = kernel_of("y[i] = x[i] * 0.1").on("sim"), np.ones(1, np.float32)
    kernel[1, 1](x, x.copy())
    kernel.inspect_types()
    assert "f64" in capsys.readouterr().out
    with pytest.raises(AttributeError, match=r"\.source"):
        kernel.inspect_asm()


def test_cpu_takes_a_launch_that_the_default_gpu_cannot(both_backends, monkeypatch):
    from playground.devices import registry
    from playground.tensors import places

    monkeypatch.delenv("PLAYGROUND_BACKEND", raising=False)
    monkeypatch.setattr(registry, "why_no_gpu", lambda: None)
    monkeypatch.setattr(places, "_warned", set())
    kernel = kernel_of("s = cuda.shared.array(60_000, int32)\ns[i] = x[i]\ny[i] += s[i]")[1, 2]
    x, y = cuda.to_device([1, 2]), cuda.to_device([10, 20, 30])
    with pytest.warns(pg.FallbackWarning, match="because shared arrays take 240,000 bytes"):
        kernel(x, y)
    assert (y.device, y.copy_to_host().tolist()) == ("wgsl", [11, 22, 30])
    with pytest.raises(pg.LaunchError, match="shared arrays take"):
        kernel.on("wgsl")(x, y)


def test_the_types_of_warp_functions(backend):
    expected = {
        "cuda.ballot_sync(0xFFFFFFFF, True)": -1,
        "cuda.ballot_sync(-1, i == 31)": -(2**31),
        "cuda.popc(cuda.ballot_sync(-1, True))": 32,
        "cuda.match_any_sync(0xFFFFFFFF, 7)": -1,
        "cuda.match_all_sync(0xFFFFFFFF, 7)[0]": -1,
        "cuda.match_all_sync(-1, 7)[1] + cuda.match_all_sync(-1, i)[0]": 1,
        "cuda.activemask()": 2**32 - 1,
        "cuda.lanemask_lt()": 2**31 - 1,
    }
    y = np.zeros((len(expected), 32), np.int64)
    stores = (f"y[{row}, i] = {text}" for row, text in enumerate(expected))
    kernel_of("\n".join(stores), "y").on(backend)[1, 32](y)
    assert dict(zip(expected, y[:, 31].tolist(), strict=True)) == expected


@pytest.mark.parametrize(
    ("barrier", "other", "races"),
    [("syncwarp", "i ^ 1", 0), ("syncwarp", "i ^ 32", 1), ("syncthreads", "i ^ 32", 0)],
)
def test_syncwarp_orders_only_a_warp(barrier, other, races):
    body = f"""
        s = cuda.shared.array(128, int32)
        s[i] = i
        cuda.syncwarp()
        cuda.{barrier}()
        y[i] = s[{other}]
    """
    findings = pg.check(kernel_of(body, "y")[2, 64], np.zeros(128)).findings
    assert [(each.kind, each.lines) for each in findings] == [("race", (4, 7))] * races
    assert all("syncthreads" in each.hint for each in findings)


@pytest.mark.parametrize(
    "text", ["u[i] if i else s[0]", "u[1] if i else -1", "(u[1], s[0])[1 - i]"]
)
def test_a_uint64_and_a_signed_integer_never_meet_by_wrapping(backend, text):
    kernel, y = kernel_of(f"y[i] = {text}", "u, s, y").on(backend)[1, 2], np.zeros(2)
    with pytest.raises(pg.KernelError, match="uint64 and int64 meet here"):
        kernel(np.uint64([0, 2**63]), np.int64([-1]), y)
    if "s[0]" in text:
        kernel(np.uint64([0, 5]), np.int64([-1]), y)
        assert y.tolist() == [-1, 5]


def test_the_extremes_of_a_uint64_and_a_signed_integer(backend):
    kernel = kernel_of(
        "y[0], y[1], y[2], y[3], y[4] = max(u, s), min(u, s), max(u, -1), min(u, -1), min(u, 5)",
        "u, s, y",
    )
    y = np.zeros(5)
    kernel.on(backend)[1, 1](np.uint64(2**63), np.int64(-3), y)
    assert y.tolist() == [2**63, -3, 2**63, -1, 5]
