"""Kernels that are right but round badly, each beside a twin that is wrong by very little."""

import textwrap
from typing import NamedTuple

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground.compiler.diagnostics import Source
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import compile_shader

F2, F4, F8 = np.float16, np.float32, np.float64
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
# It compiles soonest, and rounds unlike the host, which measures the rounding.
on_wgsl = pytest.mark.parametrize("backend", ["wgsl"], indirect=True)


def normal(*shape, mean=0, dtype=F4):
    return np.random.default_rng(shape).normal(mean, 1, shape).astype(dtype)


def uniform(*shape, dtype=F4):
    return np.random.default_rng(shape).random(shape).astype(dtype)


class Spring(NamedTuple):
    k: float
    rest: float


def iterated(step, x, count):
    for _ in range(count):
        x = step(x)
    return x


TAPS = np.hanning(7).astype(F4)
WARM = (1000 + np.cos(np.linspace(0, 4, 300))).astype(F4)
ROOM = (300 + np.sin(np.linspace(0, 6, 200))).astype(F4)
BYTES = np.random.default_rng(0).integers(0, 256, (30_000, 3), np.uint8)
ROW_SUM = "s = y.dtype(0)\nfor j in range(x.shape[1]{}):\n    s += x[i, j]\ny[i] = s"
KAHAN = """
    s = c = 0.0
    for j in range({}, x.shape[1]):
        term = x[i, j] - c
        t = s + term
        c, s = (t - s) - term, t
    y[i] = s
"""
NEWTON = "r = 1.0\nfor _ in range({}):\n    r = 0.5 * (r + x[i] / r)\ny[i] = r"
SERIES = """
    term = s = x[i]
    for k in range(1, {}):
        term *= -x[i] * x[i] / (2 * k * (2 * k + 1))
        s += term
    y[i] = s
"""
VARIANCE = """
    mean = squares = 0.0
    for j in range(x.shape[1]):
        step = x[i, j] - mean
        mean += step / (j + 1)
        squares += step * (x[i, j] - mean)
    y[i] = squares / (x.shape[1] - {})
"""
INVERSE_ROOT = """
    r = bitcast(0x5F3759DF - (bitcast(x[i], i32) >> 1), f32)
    for _ in range({}):
        r *= 1.5 - 0.5 * x[i] * r * r
    y[i] = r
"""

# The input; the reference; the body; what makes that right, and what wrong; the output's dtype.
CASES = {
    "column sums": (uniform(40, 20_000), lambda x: x.T.copy().sum(0), ROW_SUM, "", " - 1"),
    "running sum": (
        uniform(20_000),
        lambda x: np.cumsum(x)[-1:],
        "for j in range({}, x.size):\n    y[0] += x[j]",
        0,
        1,
    ),
    "Kahan": (uniform(2, 10_000), lambda x: x.sum(1), KAHAN, 0, 1),
    "float64 sum": (uniform(3, 20_000, dtype=F8) + 1e9, lambda x: x.sum(1), ROW_SUM, "", " - 1"),
    "float64 drift": (
        np.full(10**6, 0.1),
        lambda x: x.sum(keepdims=True),
        "for j in range(1000):\n    atomic.add(y, 0, x[j] * {})",
        "1000",
        "1000.00001",
    ),
    "float32 total": (
        uniform(30, 200, dtype=F8),
        lambda x: x.sum(1),
        "s = 0.0\nfor j in range(200):\n    s += {}(x[i, j])\ny[i] = s",
        "f64",
        "f32",
    ),
    "float16 sum": (uniform(30, 200, dtype=F2), lambda x: x.sum(1), ROW_SUM, "", " - 1"),
    "long float16 sum": (
        uniform(16, 512, dtype=F2),
        lambda x: x.sum(1),
        "s = f32(0)\nfor j in range({}):\n    s += x[i, j]\ny[i] = s",
        512,
        511,
    ),
    "float64 offset": (
        uniform(200, dtype=F8),
        lambda x: 1.5e11 + 3e5 * x + 0.1 * x * x,
        "y[i] = x[i] * (3e5 + {} * x[i]) + 1.5e11",
        0.1,
        0,
    ),
    "beyond float32": (
        1e100 * (1 + uniform(200, dtype=F8)),
        lambda x: x * x,
        "y[i] = exp(log(x[i]) * {})",
        2,
        2 + 1e-12,
    ),
    "heat": (
        ROOM,
        lambda x: x[1:-1] + 0.1 * np.diff(x, 2),
        "y[i] = x[i + 1] {} 0.1 * (x[i] + x[i + 2] - 2 * x[i + 1])",
        "+",
        "-",
    ),
    "grey": (
        BYTES,
        lambda x: (0.299 * x[:, 0] + 0.587 * x[:, 1] + 0.114 * x[:, 2]).astype(np.uint8),
        "y[i] = (299 * x[i, 0] + 587 * x[i, 1] + 114 * x[i, 2] + {}) / 1000",
        0,
        1,
    ),
    "blend": (
        BYTES,
        lambda x: (0.7 * x[:, 0] + 0.3 * x[:, 1]).astype(np.uint8),
        "step = 0.3 * (x[i, 1] - x[i, 0])\ny[i] = min(x[i, 0] + step, {})",
        255,
        253,
    ),
    "box": (
        BYTES[:3000, 0].copy(),
        lambda x: np.convolve(x, np.ones(3) / 3, "valid").astype(np.uint8),
        "y[i] = {}((x[i] + x[i + 1] + x[i + 2]) / 3)",
        "floor",
        "round",
    ),
    "ties of tenths": (
        np.arange(300, dtype=np.int32),
        lambda x: np.rint(x / 10).astype(int),
        "y[i] = {}",
        "round(x[i] / 10)",
        "int(x[i] / 10 + 0.5)",
    ),
    "thirds": (
        np.arange(300, dtype=np.int32),
        lambda x: np.ceil(x / 3).astype(int),
        "y[i] = {}",
        "ceil(x[i] / 3)",
        "int(x[i] / 3) + 1",
    ),
    "orthogonal": (
        normal(1, 5000),
        lambda x: (x[:, ::2] * x[:, 1::2] - x[:, 1::2] * x[:, ::2]).sum(1),
        "s = 0.0\nfor j in range(2500):\n    s += x[i, 2 * j] * x[i, 2 * j + 1]\n"
        "for j in range({}, 2500):\n    s -= x[i, 2 * j + 1] * x[i, 2 * j]\ny[i] = s",
        0,
        1,
    ),
    "Welford": (normal(8, 5000, mean=300), lambda x: x.var(1), VARIANCE, 0, 1),
    "Laplacian": (
        WARM,
        lambda x: np.diff(x, 2),
        "y[i] = x[i] + x[i + 2] - {} * x[i + 1]",
        2,
        2.00001,
    ),
    "damping": (
        WARM,
        lambda x: x - 0.001 * (x - 1000),
        "y[i] = x[i] {} 0.001 * (x[i] - 1000)",
        "-",
        "+",
    ),
    "Newton": (1 + 3 * uniform(200), np.sqrt, NEWTON, 4, 3),
    "Taylor": (np.linspace(0, 3.1, 200, dtype=F4), np.sin, SERIES, 11, 7),
    "degrees": (
        3600 * uniform(200),
        lambda x: np.sin(np.radians(x)),
        "y[i] = sin(x[i] * {} / 180)",
        3.1415927,
        3.1416,
    ),
    "GELU": (
        3 * normal(200),
        lambda x: x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))),
        "y[i] = x[i] / 2 * (1 + tanh(0.79788456 * (x[i] + {} * x[i] ** 3)))",
        0.044715,
        0.0447,
    ),
    "identity": (
        normal(200),
        lambda x: 0 * x,
        "y[i] = sin(x[i]) ** 2 + cos(x[i]) ** 2 - {}",
        1,
        1.00001,
    ),
    "interest": (
        uniform(50),
        lambda x: x * 1.0001**3000,
        "s = x[i]\nfor _ in range({}):\n    s *= 1.0001\ny[i] = s",
        3000,
        2990,
    ),
    "logistic map": (
        uniform(50),
        lambda x: iterated(lambda v: 2.9 * v * (1 - v), x, 60),
        "v = x[i]\nfor _ in range({}):\n    v = 2.9 * v - 2.9 * v * v\ny[i] = v",
        60,
        62,
    ),
    "deliberate float16": (
        normal(200),
        lambda x: x.astype(F2).astype(F4) * F4(0.3),
        "y[i] = f32({}(x[i])) / 10 * 3",
        "f16",
        "f32",
    ),
    "rounded reference": (
        normal(200),
        lambda x: np.exp(x.astype(F4)) * np.ones(200),
        "y[i] = exp(x[i]) * {}",
        1,
        1.00001,
    ),
    "bit trick": (1 + uniform(200), lambda x: x**-0.5, INVERSE_ROOT, 3, 2),
    "global taps": (
        normal(200),
        lambda x: np.convolve(x, TAPS, "valid"),
        "s = 0.0\nfor j in range(7):\n    s += x[i + j] * TAPS[j]\ny[i] = s * {}",
        1,
        1.00001,
    ),
    "struct": (
        normal(200, mean=50),
        lambda x: -0.3 * (x - 50.1),
        "y[i] = SPRING.k * SPRING.rest - SPRING.k * x[i] + {}",
        0,
        1e-4,
    ),
    "step": (
        uniform(100_000),
        lambda x: np.where(x * 7 > 2.1, x, -1),
        "y[i] = x[i] if x[i] > {} else -1",
        0.3,
        0.3001,
    ),
    "sawtooth": (
        100 * uniform(100_000),
        lambda x: x / 0.7 % 1,
        "t = x[i] * (1 / 0.7)\ny[i] = t - floor(t + {})",
        0,
        0.001,
    ),
    "ties": (
        np.arange(200, dtype=F4) / 2,
        lambda x: np.rint(x).astype(int),
        "y[i] = {}",
        "round(x[i])",
        "int(x[i] + 0.5)",
    ),
    "mask": (np.arange(200, dtype=F4) / 4, lambda x: x >= 25, "y[i] = x[i] {} 25", ">=", ">"),
    "tenths": (np.arange(200, dtype=F4) / 10, lambda x: x > 0.3, "y[i] = x[i] {} 0.3", ">", ">="),
    "clipped tenths": (
        np.arange(200, dtype=F4) / 10,
        lambda x: np.where(x >= 0.3, x, 0),
        "y[i] = x[i] if x[i] {} 0.3 else 0",
        ">=",
        ">",
    ),
    "levels": (
        uniform(100_000),
        lambda x: (x**0.4545 * 255).astype(np.uint8),
        "y[i] = int(exp(0.4545 * log(x[i])) * {})",
        255,
        255.1,
    ),
    "percent": (
        np.arange(1000, dtype=np.int32),
        lambda x: (x * 0.07).astype(int),
        "y[i] = int(x[i] * {})",
        0.07,
        0.0701,
    ),
    "argmax": (
        normal(200, 9),
        lambda x: (x * 0.1).argmax(1),
        "k = 0\nfor j in range({}):\n    if x[i, j] > x[i, k]:\n        k = j\ny[i] = k",
        9,
        8,
    ),
    "squares": (
        np.arange(60_000, 60_200, dtype=np.int64),
        lambda x: x.astype(F8) ** 2,
        "y[i] = x[i] * x[i] + {}",
        0,
        1,
        np.int64,
    ),
    "noise": (
        normal(200),
        lambda x: x,
        "n = random.normal(7, i)\ny[i] = (x[i] + n) - n * {}",
        1,
        1.00001,
    ),
}


def judged(name, body, form, backend):
    x, function, _, _, _, *dtype = CASES[name]
    expected = function(x)
    kind = dtype[0] if dtype else x.dtype if expected.dtype.kind == "f" else expected.dtype
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    text = f"def kernel(x, y):\n    i = index()\n{lines}"
    kernel = from_text(text, TAPS=TAPS, SPRING=Spring(0.3, 50.1))
    y = np.zeros(expected.shape, kind)
    ref = expected if form == "array" else function
    if isinstance(ref, np.ufunc):
        ref = lambda x: function(x)  # noqa: E731
    return pg.compare(kernel, x, y, ref=ref, over=y.size, on=backend, check=False).runs[backend]


@pytest.mark.slow
@on_wgsl
@pytest.mark.parametrize("form", ["function", "array"])
@pytest.mark.parametrize("name", CASES)
def test_the_right_one_passes_and_its_twin_fails(name, form, backend):
    _, _, body, right, wrong, *_ = CASES[name]
    assert (run := judged(name, body.format(right), form, backend)).ok, run
    assert not (run := judged(name, body.format(wrong), form, backend)).ok, run


@on_wgsl
@pytest.mark.parametrize("form", ["function", "array"])
@pytest.mark.parametrize(
    ("value", "reason"),
    [
        ("t[i] * 1.1 + sin(v[i])", "matches the reference"),
        ("(t[i] + sin(f64(v[i])) / 1.1) * 1.1", "matches the reference"),
        ("t[i] * 1.1 - sin(v[i])", "differ from the reference"),
        ("t[i] * 1.1 + sin(v[i]) + 0.01", "differ from the reference"),
        ("f32(t[i] * 1.1) + sin(v[i])", "float32 loses it here"),
    ],
)
def test_a_float32_input_does_not_coarsen_a_float64_result(value, reason, form, backend):
    def function(t, v):
        return t * 1.1 + np.sin(v)

    t, v = 1.7e9 + 100 * uniform(200, dtype=F8), normal(200)
    kernel = from_text(f"def kernel(t, v, y):\n    i = index()\n    y[i] = {value}")
    ref = function if form == "function" else function(t, v)
    run = pg.compare(kernel, t, v, 0 * t, ref=ref, on=backend, check=False).runs[backend]
    assert run.reason.endswith(reason), run
    assert run.verdict == ("pass" if "matches" in reason else "fail")


@pytest.mark.parametrize(("own", "theirs"), [("f32", F8), ("f64", F4)])
def test_a_flat_function_of_a_float32_input_may_round_on_either_side(own, theirs):
    kernel = from_text(f"def k(t, v, y):\n    i = index()\n    y[i] = t[i] * cos({own}(v[i]))")
    t, v = normal(200, dtype=F8), 1e-3 * uniform(200)
    assert pg.compare(kernel, t, v, 0 * t, ref=t * np.cos(v.astype(theirs)), on="sim").ok


def test_a_float64_reference_may_add_equal_terms_in_order():
    kernel = from_text("""
        def kernel(x, y):
            total = f64(0)
            for j in range(100):
                total += x[100 * index() + j]
            atomic.add(y, 0, total)
    """)
    x = np.full(20_000, 0.1)
    assert pg.compare(kernel, x, np.zeros(1), ref=x.cumsum()[-1], over=200, on="sim").ok


@pytest.mark.parametrize(("dtype", "scale"), [(F4, 1), (F8, 1e-4)])
def test_a_plain_function_keeps_the_digits_of_float64_data(dtype, scale):
    def moved(t, v, sign):
        return (t + sign * v / 3) + sign * v * (2 / 3)

    t, v = 1.7e9 + 100 * uniform(200, dtype=F8), scale * normal(200, dtype=dtype)
    for sign in (1, -1):
        assert pg.compare(moved, t, v, sign, ref=t + v, on="sim").ok is (sign == 1)


@pytest.mark.parametrize("form", ["function", "array"])
def test_chaos_is_named(form):
    def function(x):
        return iterated(lambda v: 3.9 * v * (1 - v), x, 100)

    kernel = from_text("""
        def kernel(x, y):
            v = x[index()]
            for _ in range(100):
                v = v * (1 - v) * 3.9
            y[index()] = v
    """)
    x = uniform(200)
    ref = function if form == "function" else function(x)
    result = pg.compare(kernel, x, 0 * x, ref=ref, on="sim", check=False)
    assert not result.ok and "chaotic" in repr(result), result


def test_an_output_that_keeps_its_right_values_is_not_called_unwritten_alone():
    kernel = from_text("def kernel(x, y):\n    y[index()] *= x[index()]")
    x = np.ones(8, F4)
    run = pg.compare(kernel, x, x.copy(), ref=x, on="sim").runs["sim"]
    assert run.verdict == "fail" and run.reason.endswith("or only with what was there already")


LOST = {
    "offset": (uniform(200), lambda x: x, "y[i] = (x[i] + 1e6) - 1e6"),
    "overflow": (1e25 * normal(200), lambda x: np.hypot(x, x), "y[i] = sqrt(2 * x[i] * x[i])"),
    "underflow": (
        uniform(20, 400),
        lambda x: np.log(x).sum(1),
        "p = 1.0\nfor j in range(400):\n    p *= x[i, j]\ny[i] = log(p)",
    ),
    "root": (
        1e4 * (1 + uniform(200)),
        lambda x: 1 / (x + np.sqrt(x * x - 1)),
        "y[i] = x[i] - sqrt(x[i] * x[i] - 1)",
    ),
    "cosine": (1e-3 * uniform(200), lambda x: 2 * np.sin(x / 2) ** 2, "y[i] = 1 - cos(x[i])"),
    "float16 total": (uniform(4, 8000, dtype=F2), lambda x: x.sum(1, dtype=F8), ROW_SUM.format("")),
    "float64 variance": (
        normal(4, 100, mean=1e7, dtype=F8),
        lambda x: x.var(1),
        "s = q = 0.0\nfor j in range(100):\n    s += x[i, j]\n    q += x[i, j] ** 2\n"
        "y[i] = q / 100 - (s / 100) ** 2",
    ),
}


@on_wgsl
@pytest.mark.parametrize("name", LOST)
def test_a_right_formula_that_rounding_ruins_fails(name, backend):
    x, ref, body = LOST[name]
    kernel = from_text("def kernel(x, y):\n    i = index()\n" + textwrap.indent(body, "    "))
    y = np.zeros(len(x), x.dtype)
    run = pg.compare(kernel, x, y, ref=ref, on=backend, check=False).runs[backend]
    assert not run.ok and f"the formula is right, but {x.dtype} loses it" in repr(run), run


@on_wgsl
def test_an_array_reference_may_be_a_long_sum_in_order(backend):
    """These kernels add in two stages, and so round far less than NumPy has."""
    columns = from_text("""
        def columns(x, y, start):
            j, total = index(), 0.0
            for part in range(200):
                s = 0.0
                for i in range(max(100 * part, start), 100 * part + 100):
                    s += x[i, j]
                total += s
            y[j] = total
    """)
    scan = from_text("""
        def scan(x, y, start):
            j, total = index(), f64(0)
            for i in range(start, x.shape[0]):
                total += x[i, j]
                y[i, j] = total
    """)
    x = uniform(20_000, 32)
    for kernel, expected in ((columns, x.sum(0)), (scan, x.cumsum(0))):
        for start in (0, 1):
            options = {"ref": expected, "over": 32, "partial": True, "check": False, "on": backend}
            assert pg.compare(kernel, x, expected.copy(), start, **options).ok is (start == 0)


SHADER = """
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(64)
fn shader(@builtin(global_invocation_id) id: vec3u) {{
    let i = id.x;
    if (i < arrayLength(&y)) {{ {} }}
}}
"""
SHADERS = {
    "long sums": (
        uniform(200_000),
        lambda x: x.reshape(10, -1).sum(1),
        "var s = 0.0; for (var j = {}u; j < 20000u; j++) {{ s += x[i * 20000u + j]; }} y[i] = s;",
        0,
        2,
    ),
    "centred sum": (
        normal(20_000) - normal(20_000).mean(),
        lambda x: x.sum(keepdims=True),
        "var s = 0.0; for (var j = {}u; j < 20000u; j++) {{ s += x[j]; }} y[i] = s;",
        0,
        1,
    ),
    "heat": (
        WARM[::3],
        lambda x: x[1:-1] + np.diff(x, 2),
        "y[i] = x[i + 1u] {} (x[i] - 2.0 * x[i + 1u] + x[i + 2u]);",
        "+",
        "- 2.0 *",
    ),
    "Laplacian": (
        WARM,
        lambda x: np.diff(x, 2),
        "y[i] = x[i] + x[i + 2u] - {} * x[i + 1u];",
        2.0,
        2.00001,
    ),
    "epsilon": (
        1 + uniform(200),
        lambda x: 1 / np.sqrt(x + 1e-5),
        "y[i] = inverseSqrt(x[i] + {});",
        1e-5,
        1e-6,
    ),
    "exponential": (
        20 * normal(200),
        lambda x: np.exp(-abs(x)),
        "y[i] = exp(-abs(x[i]) * {});",
        1.0,
        1.0001,
    ),
    "step": (
        uniform(1_000_000),
        lambda x: np.floor(x * 1000),
        "y[i] = floor(x[i] / {});",
        0.001,
        0.00100001,
    ),
}


@pytest.mark.slow
@on_wgsl
@pytest.mark.parametrize("form", ["function", "array"])
@pytest.mark.parametrize("name", SHADERS)
def test_a_shader_is_allowed_its_measured_rounding(name, form, backend):
    x, function, body, right, wrong = SHADERS[name]
    expected = function(x)
    for choice in (right, wrong):
        shader = compile_shader(
            Module.scan(Source("<shader>", SHADER.format(body.format(choice))), 1)
        )
        ref = expected if form == "array" else function
        run = pg.compare(shader, x, np.zeros_like(expected), ref=ref).runs[backend]
        assert run.ok is (choice == right), (choice, run)


@on_wgsl
@pytest.mark.parametrize(("error", "named"), [(2e-4, True), (1e-2, False)])
def test_a_shader_is_told_how_coarse_its_built_ins_may_be(error, named, backend):
    text = SHADER.format(f"y[i] = sin(x[i]) + {error};")
    shader, x = compile_shader(Module.scan(Source("<shader>", text), 1)), normal(200)
    result = pg.compare(shader, x, 0 * x, ref=np.sin(x))
    assert not result.ok and ("--rtol" in repr(result)) is named


def test_a_plain_function_that_rounding_ruins_fails():
    x = normal(8, 1000, mean=1000)
    one_pass = pg.compare(lambda x: (x * x).mean(1) - x.mean(1) ** 2, x, ref=x.var(1), on="sim")
    assert not one_pass.ok


@on_wgsl
def test_an_op_passes_over_a_wide_range(backend):
    def softmax(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    x = 10 * normal(64, 2000)
    for ref in (softmax, softmax(x)):
        assert pg.compare(pg.ops.softmax, x, ref=ref, on=backend).ok
    assert not pg.compare(pg.ops.softmax, x, ref=softmax(x * 1.0001), on=backend).ok


@on_wgsl
def test_an_op_is_held_to_a_running_sum_in_order(backend):
    x = uniform(100_000)
    assert pg.compare(pg.ops.cumsum, x, ref=x.cumsum(), on=backend).ok
    less = np.where(np.arange(x.size) == 99_000, 0, x)
    assert not pg.compare(pg.ops.cumsum, x, ref=less.cumsum(), on=backend).ok


def total(x, missing):
    return np.cumsum(x[:, : x.shape[1] - missing], axis=1)[:, -1]


@pytest.mark.slow
@pytest.mark.parametrize("rows", [1, 20])
def test_a_plain_function_is_allowed_its_measured_rounding(rows):
    x = uniform(rows, 300_000)
    for ref in (lambda x: x.sum(1), x.sum(1)):
        assert pg.compare(total, x, 0, ref=ref, on="sim").ok
        assert not pg.compare(total, x, 64, ref=ref, on="sim").ok


def test_a_plain_function_with_a_small_mistake_fails():
    def norm(x, eps):
        return x * (1 / np.sqrt((x * x).sum(1, keepdims=True) / x.shape[1] + eps))

    x = normal(16, 64)
    expected = x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)
    assert pg.compare(norm, x, 1e-5, ref=expected, on="sim").ok
    assert not pg.compare(norm, x, 1e-6, ref=expected, on="sim").ok


@pytest.mark.slow
@on_wgsl
def test_a_torch_reference_is_widened(backend):
    torch = pytest.importorskip("torch")
    kernel = from_text("def kernel(x, y, k):\n    i = index()\n    y[i] = k / (1 + exp(-x[i]))")
    x, layer = torch.from_numpy(normal(200)), torch.nn.PReLU(init=1)
    for ref, wrong in (
        (lambda x: torch.sigmoid(x), 1.0000005),
        (lambda x: layer(x).detach().sigmoid(), 1.00001),
    ):
        assert pg.compare(kernel, x, x.clone(), 1.0, ref=ref, on=backend).ok
        assert not pg.compare(kernel, x, x.clone(), wrong, ref=ref, on=backend).ok


@pg.kernel
def in_parts(x, out, PARTS: pg.Comptime[int] = 1000):
    total = 0.0
    for j in range(pg.index(), x.size // PARTS * PARTS, PARTS):
        total += x[j]
    pg.atomic.add(out, 0, total)


@pytest.mark.parametrize("ref", [None, lambda x: x.sum()], ids=["untuned", "reference"])
def test_tuning_rejects_a_candidate_that_drops_one_term(ref):
    kernel = in_parts.on("sim").over(lambda PARTS: PARTS)
    tuned = kernel.tune(uniform(100_000), np.zeros(1, F4), PARTS=[1000, 50_000, 369], ref=ref)
    rejected = [result.label for result in tuned.results if result.status == "rejected"]
    assert rejected == ["PARTS=369"]


def test_a_sweep_and_an_exercise_find_one_dropped_term():
    def inputs(n):
        return uniform(n), np.zeros(1, F4), 369

    swept = pg.sweep(in_parts.over(369), inputs, [99_999, 100_000], ref=lambda x: x.sum(), on="sim")
    assert [point.status for point in swept._report.series[0].points] == ["pass", "fail"]

    for size in (99_999, 100_000):
        exercise = pg.Exercise(
            "long-sum",
            inputs=lambda rng, n: {"x": uniform(n), "PARTS": 369},
            ref=lambda x: {"out": x.sum(keepdims=True)},
            sizes=size,
            over=369,
        )
        assert exercise.grade(in_parts, on="sim").ok is (size == 99_999)


@pg.kernel
def swap_halves(x, y, WAIT: pg.Comptime[bool] = False):
    """Without the barrier it is right only where threads happen to run in step."""
    tile, t = pg.shared(64, pg.f32), pg.thread_idx.x
    tile[t] = x[t]
    if WAIT:
        for _ in range(50):
            pg.barrier()
    y[t] = tile[t ^ 32]


def test_tuning_and_sweeps_find_a_race_that_gives_the_right_result():
    x, kernel = uniform(64), swap_halves.on("sim")[1, 64]
    tuned = kernel.tune(x, x.copy(), WAIT=[False, True], ref=np.roll(x, 32))
    assert tuned.best == {"WAIT": True} and "found a race" in tuned.results[-1].reason
    for wait in (False, True):
        swept = pg.sweep(
            kernel, lambda n, w=wait: (x, x.copy(), w), [64], ref=lambda x: np.roll(x, 32)
        )
        assert swept.ok is wait


@pg.kernel
def racy_and_mistaken(x, y, scale):
    """The last 8 elements are scaled, and the first 256 read a tile with no barrier."""
    tile, t = pg.shared(512, pg.f32), pg.thread_idx.x
    tile[t] = x[t]
    y[t] = (5000 + tile[511 - t if t < 256 else t]) * (scale if t >= 504 else 1)


@pytest.mark.parametrize("scale", [1.0001, 1e38])
def test_a_race_is_marked_beside_another_fault(scale):
    """The simulator runs threads in step, which hides the race. cpu runs them one after another."""
    x = 1 + uniform(512)

    def ref(x):
        right = 5000 + np.concatenate([x[:255:-1], x[256:]]).astype(F8)
        return right if scale < 2 else np.where(np.arange(512) >= 504, scale * right, right)

    kernel = racy_and_mistaken[1, 512]
    result = pg.compare(kernel, x, x.astype(F8), scale, ref=ref, on=["sim", "cpu"], check=False)
    in_step, racing = (run.outputs["y"].mismatched for run in result._report.runs)
    assert np.flatnonzero(in_step).tolist() == [*range(504, 512)]
    assert np.flatnonzero(racing).tolist() == [*range(256), *range(504, 512)]
    assert "race" in result.runs["cpu"].reason and "race" not in result.runs["sim"].reason
    alone = pg.compare(kernel, x, x.astype(F8), scale, ref=ref, on="cpu", check=False)
    assert not any("are small" in note for note in alone._report.notes)
