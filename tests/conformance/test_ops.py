"""Every op of the table and every cast, on edge values and random ones, against NumPy."""

import math
from functools import cache

import numpy as np
import pytest
from kernel_text import TYPES, from_body, spelling

import playground as pg
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type
from playground.devices import registry

pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered in cast")

EXACT_FLOAT_OPS = {
    *("add", "subtract", "multiply", "negative", "abs", "sign", "minimum", "maximum", "floor"),
    *("ceil", "trunc", "rint", "fmod", "modulo", "copysign", "divide", "floor_divide", "sqrt"),
}


def edge_values(type):
    if type is Type.BOOL:
        return np.array([False, True])
    if type.is_float:
        sizes = [0, 1e-8, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 7, 50, 88.5, 300.25, 1e5, 3e9, 1e19, 1e30]
        sizes += [2**-24, 2**-14, 2049, 65504] * (type is Type.F16)
        values = [sign * size for size in (*sizes, math.inf) for sign in (1, -1)]
        return np.array([*values, math.nan], np.float32).astype(type.dtype)
    sizes = [0, 1, 2, 3, 7, 31, 32, 33, 63, 64, 200, 2**16, 2**31, 2**32, 2**32 + 1, 10**18]
    values = {sign * size for size in sizes for sign in (1, -1)}
    values |= {type.lowest, type.lowest + 1, type.highest, type.highest - 1}
    return np.array(sorted(filter(type.holds, values)), type.dtype)


def random_values(type, seed):
    random = np.random.default_rng(seed)
    if type is Type.BOOL:
        return random.random(8) < 0.5
    if type.is_float:
        values = random.standard_normal(500) * 10 ** random.uniform(-2, 1.3, 500)
        return values.astype(np.float32).astype(type.dtype)
    bits = random.integers(0, 2**64, 500, np.uint64) >> random.integers(0, 64, 500, np.uint64)
    return (bits * random.choice([1, -1], 500).astype(np.uint64)).astype(type.dtype)


def working_type(op, type):
    """The type that the language computes the op in for operands of this one, or None."""
    if op.rule.accepts(type):
        return type
    if op.rule in (Rule.FLOAT, Rule.FLOAT_TEST) and not type.is_float:
        return Type.F32
    return type.widened if op.rule.accepts(type.widened) else None


def operands_of(type):
    first, second = (grid.ravel() for grid in np.meshgrid(edge_values(type), edge_values(type)))
    return np.append(first, random_values(type, 1)), np.append(second, random_values(type, 2))


@cache
def results(backend, type, names):
    """One kernel applies those ops that take the type. Its outputs hold any result exactly."""
    a, b = operands_of(type)
    ops = {name: working for name in names if (working := working_type(OPS[name], type))}
    outputs = {t: np.zeros((len(ops), len(a)), t.dtype) for t in dict.fromkeys(ops.values())}
    lines = [f"to_{t}[{row}, i] = {spelling(n, t)}" for row, (n, t) in enumerate(ops.items())]
    parameters = ", ".join(["p, q", *(f"to_{t}" for t in outputs)])
    kernel = from_body("\n".join(["a, b = p[i], q[i]", *lines]), parameters)
    kernel.on(backend)(a, b, *outputs.values())
    return a, b, {name: outputs[t][row] for row, (name, t) in enumerate(ops.items())}


@pytest.mark.parametrize(
    ("name", "type"),
    [(name, t) for name, op in OPS.items() for t in TYPES if working_type(op, t)],
    ids=str,
)
def test_op(backend, name, type):
    # FXC's time grows with the square of a shader's size, and software float64 is long.
    alone = type is Type.F64 and registry.hardware(backend).name.endswith("D3D12")
    a, b, outputs = results(backend, type, (name,) if alone else tuple(OPS))
    op, got = OPS[name], outputs[name]
    half, given, type = type.is_half, type, working_type(op, type)
    a, b = a.astype(type.dtype), b.astype(type.dtype)
    if name in ("quotient", "remainder"):
        a, b = np.maximum(a, 0), np.maximum(b, 1)
    operands = (a, b, a)[: op.arity]
    single = type is Type.F32

    def rounded(values):
        return values.astype(given.dtype if half else np.float32).astype("f4") if single else values

    with np.errstate(all="ignore"):
        if not type.is_float or op.rule in (Rule.COMPARISON, Rule.FLOAT_TEST):
            np.testing.assert_array_equal(got, op.apply(*operands).astype(type.dtype))
        elif name in EXACT_FLOAT_OPS:
            working = [operand.astype(np.float32 if single else float) for operand in operands]
            expected = rounded(op.numpy(*working))
            if (
                backend == "wgsl" and single and name == "divide"
            ):  # a GPU may flush a subnormal quotient
                expected = np.where((got == 0) & (np.abs(expected) < 2.0**-126), 0, expected)
            np.testing.assert_array_equal(got, expected)
        else:
            expected = op.numpy(*(operand.astype(float) for operand in operands))
            # A GPU's exp errs in proportion to its argument, and it may flush subnormals to zero.
            rtol = 1e-14 if not single else 2e-5 if backend == "wgsl" else 5e-7
            size = np.abs(a * b) if name == "fma" else 0
            atol = 2e-38 + rtol * np.nan_to_num(size)
            close = np.isclose(got, rounded(expected), rtol, atol, True)
            if half:  # a float32 result within that error, rounded
                margin = rtol * np.abs(expected) + atol
                close |= (rounded(expected - margin) <= got) & (got <= rounded(expected + margin))
                assert np.array_equal(got, rounded(got), equal_nan=True)
            assert close.all(), list(zip(a[~close], b[~close], got[~close], expected[~close]))[:5]  # noqa: B905


@pytest.mark.parametrize("type", [type for type in TYPES if type.is_float], ids=str)
def test_the_other_ops_refuse_floats(type):
    refused = [n for n, op in OPS.items() if not working_type(op, type)]
    assert len(refused) > 8
    for name in set(refused) - {"quotient", "remainder", "random_bits"}:  # which have no spelling
        kernel = from_body(f"a = b = x[i]\ny[i] = {spelling(name, type)}").on("cpu")
        with pytest.raises(pg.CompileError, match="needs integers or bools, not a float"):
            kernel.source(*np.zeros((2, 1), type.dtype))


@pytest.mark.parametrize(
    "source", [pytest.param(t, marks=[pytest.mark.smoke] * (t is Type.F32)) for t in TYPES]
)
def test_casts_and_stores(backend, source):
    x = edge_values(source)
    x = np.concatenate([x, random_values(source, 3)])
    names = [f"to_{type}" for type in TYPES]
    lines = [f"to_{t}[0, i] = x[i]\nto_{t}[1, i] = {t}(x[i])" for t in TYPES]
    outputs = [np.zeros((2, len(x)), type.dtype) for type in TYPES]
    for half in (slice(7), slice(7, None)):  # an adapter may bind only eight arrays
        kernel = from_body("\n".join(lines[half]), ", ".join(["x", *names[half]]))
        kernel.on(backend)(x, *outputs[half])
    for type, output in zip(TYPES, outputs, strict=True):
        if type.is_float:
            expected = x.astype(type.dtype)
        elif source.is_float and type.is_integer:
            limits = np.iinfo(type.dtype)
            clipped = (max(limits.min, min(limits.max, v)) if v == v else 0 for v in x.tolist())
            expected = np.array([int(value) for value in clipped], type.dtype)
        else:
            expected = x.astype(type.dtype)
        if type is Type.BF16:  # NumPy's tests do not know its NaN
            output, expected = output.astype(np.float32), expected.astype(np.float32)
        np.testing.assert_array_equal(output, [expected, expected], f"to {type}")


@pytest.mark.parametrize("count", [64, 2**32, 2**32 + 1, -1, -(2**63)])
def test_a_long_shift_leaves_only_the_sign(backend, count):
    x, y = np.array([5, -5, count], np.int64), np.zeros((2, 2), np.int64)
    from_body("y[0, i], y[1, i] = x[i] << x[2], x[i] >> x[2]").on(backend).over(2)(x, y)
    assert y.tolist() == [[0, 0], [0, -1]]


def test_exponentials_keep_nan(backend):
    names, y = ("exp", "exp2", "expm1", "sigmoid", "sinh", "cosh"), np.zeros((6, 1), np.float32)
    body = "\n".join(f"y[{row}, i] = {name}(x[i])" for row, name in enumerate(names))
    from_body(body).on(backend).over(1)(np.float32([np.nan]), y)
    assert np.isnan(y).all()


def test_narrow_casts_wrap_before_arithmetic_widens_them(backend):
    x, y = np.array([200, 300, -129], np.int32), np.zeros(3, np.int32)
    from_body("y[i] = i8(x[i]) * 1000 + u8(x[i])").on(backend)(x, y)
    assert list(y) == [-56_000 + 200, 44_000 + 44, 127_000 + 127]


@pytest.mark.parametrize(("floats", "bits"), [("f32", "u32"), ("f32", "i32"), ("f64", "i64")])
def test_bitcast(backend, floats, bits):
    x = np.array([1.5, -2.0, 0.0, math.inf], Type(floats).dtype)
    y, z = np.zeros(4, Type(bits).dtype), np.zeros_like(x)
    body = f"y[i] = bitcast(x[i], {bits})\nz[i] = bitcast(y[i], {floats})"
    from_body(body, "x, y, z").on(backend)(x, y, z)
    np.testing.assert_array_equal(y, x.view(y.dtype))
    np.testing.assert_array_equal(z, x)


def test_logic_on_bools(backend):
    a, b = np.array([0, 0, 1, 1], bool), np.array([0, 1, 0, 1], bool)
    y = np.zeros((5, 4), bool)
    body = "y[0, i], y[1, i], y[2, i], y[3, i], y[4, i] = a[i] & b[i], a[i] | b[i], a[i] ^ b[i], ~a[i], a[i] == b[i]"  # noqa: E501
    from_body(body, "a, b, y").on(backend)(a, b, y)
    np.testing.assert_array_equal(y, [a & b, a | b, a ^ b, ~a, a == b])
