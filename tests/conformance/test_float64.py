"""float64 is float64 on every back end, whether or not the adapter has the type."""

import math
import warnings

import numpy as np
import pytest
from float_samples import any_bits, assert_same_bits, edges, operand_pairs, ulps_apart
from kernel_text import TYPES, from_body, from_text, spelling, target_of

import playground as pg
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type

EXACT = [
    *("add", "subtract", "multiply", "divide", "sqrt", "negative", "abs", "copysign", "sign"),
    *("floor", "ceil", "trunc", "rint", "fmod", "modulo", "floor_divide", "minimum", "maximum"),
    *(name for name, op in OPS.items() if op.rule in (Rule.COMPARISON, Rule.FLOAT_TEST)),
]
FUNCTIONS = [n for n, op in OPS.items() if op.rule.accepts(Type.F64) and n not in (*EXACT, "fma")]
COUNT = 4_000


def apply(backend, name, a, b):
    y = np.zeros(len(a), OPS[name].rule.result(Type.F64).dtype)
    body = f"a, b = p[i], q[i]\ny[i] = {spelling(name, Type.F64)}"
    from_body(body, "p, q, y").on(backend)(a, b, y)
    return y


@pytest.mark.slow
@pytest.mark.parametrize("name", EXACT)
def test_an_exact_op_gives_numpys_bits(each_form, name):
    a, b = operand_pairs(np.float64, COUNT)
    with np.errstate(all="ignore"):
        expected = OPS[name].numpy(*(a, b)[: OPS[name].arity])
    # Processors differ on which of two zeros is the smaller, and on the sign of a zero.
    free = (a == 0) & (b == 0) if name in ("minimum", "maximum") else (a == 0) & (name == "sign")
    got = apply(each_form, name, a, b)
    assert_same_bits(got, expected, a, b, where=~free)
    assert not got[free].any()


def test_a_root_or_quotient_that_is_nearly_exact(each_form):
    random = np.random.default_rng(1)
    b = np.ldexp(random.integers(2**25, 2**27, COUNT).astype(float), random.integers(-500, 400))
    steps = random.integers(-2, 3, COUNT)
    a = ((b * b).view(np.int64) + steps).view(float)
    assert_same_bits(apply(each_form, "sqrt", a, b), np.sqrt(a), a)
    assert_same_bits(apply(each_form, "divide", a, b), a / b, a, b)


def test_casts_from_float64(each_form):
    random = np.random.default_rng(2)
    with np.errstate(all="ignore"):
        digits = np.frexp(any_bits(random, np.float64, COUNT))[0]
        x = np.concatenate([edges(np.float64), np.ldexp(digits, random.integers(-155, 130, COUNT))])
    types = [type for type in TYPES if type is not Type.F64]
    outputs = [np.zeros(len(x), type.dtype) for type in types]
    for half in (slice(6), slice(6, None)):  # an adapter may bind only eight arrays
        names = [f"to_{type}" for type in types[half]]
        kernel = from_body(
            "\n".join(f"{name}[i] = x[i]" for name in names), ", ".join(["x", *names])
        )
        kernel.on(each_form)(x, *outputs[half])
    for type, got in zip(types, outputs, strict=True):
        expected = np.array([type.convert(value) for value in x.tolist()], type.dtype)
        if type is Type.BF16:
            got, expected = got.astype(np.float32), expected.astype(np.float32)
        flushed = (
            (type in (Type.F32, Type.BF16)) & (got == 0) & (np.abs(x) < np.finfo(np.float32).tiny)
        )
        assert_same_bits(got, expected, x, where=~(flushed & (each_form == "wgsl")))


@pytest.mark.parametrize("type", [Type.I32, Type.U32, Type.I64, Type.U64, Type.F32], ids=str)
def test_casts_to_float64(each_form, type):
    random, floats = np.random.default_rng(3), f"f{type.size}"
    x = np.concatenate([edges(floats), any_bits(random, floats, COUNT)]).view(type.dtype)
    if type.is_integer:
        x = np.concatenate([x, x >> random.integers(0, type.bits, len(x)).astype(x.dtype)])
    y = np.zeros(len(x))
    from_body("y[i] = x[i]").on(each_form)(x, y)
    with np.errstate(all="ignore"):
        flushed = type.is_float & (y == 0) & (np.abs(x) < np.finfo(np.float32).tiny)
        assert_same_bits(y, x.astype(float), x, where=~(flushed & (each_form == "wgsl")))


def arguments_for(name, count=COUNT, seed=4):
    """The whole range, and densely wherever the function is hard."""
    random = np.random.default_rng(seed)

    def between(low, high):
        return random.uniform(low, high, count)

    def near(centres, closest=-53):
        nudge = between(-1, 1) * 2 ** between(closest, -1)
        return random.choice(centres, count) * (1 + nudge)

    if OPS[name].arity == 2:
        pairs = [operand_pairs(np.float64, count // 4, seed), (between(-2, 2), between(-2, 2))]
        if name == "pow":  # results from the whole range, and whole exponents
            for base in (between(0.5, 2), near([1.0]), 10 ** between(-320, 308)):
                pairs += [(base, between(-750, 712) / np.log(np.where(base == 1, 2, base)))]
            pairs += [(between(-12, 12), np.rint(between(-300, 300)))]
        return tuple(np.concatenate(side) for side in zip(*pairs, strict=True))
    parts = [edges(np.float64), any_bits(random, np.float64, count), between(-1, 1)]
    parts += [between(-7, 7), between(-45, 45), near([0.5, -0.5, 1, -1])]
    parts += [between(-1, 1) * 2 ** between(-60, 0)]
    if name in ("sin", "cos", "tan"):
        parts += [[1.7e9, 1e22, 1e300], between(0, 2e9)]
        parts += [np.rint(2 ** between(0, 50)) * (math.pi / 2), near([math.pi / 4, 0.785])]
    else:
        ends = [709.782712893384, -708.3964185322641, -745.1332191019411, 710.4758600739439]
        parts += [between(-1100, 1100), near([*ends, 1024, -1022, -1074, -1075])]
    return (np.concatenate(parts),) * 2


def from_the_c_library(name, a, b):
    """NumPy has vector forms of its own, so it only stands in where `math` raises."""
    with np.errstate(all="ignore"):
        results = OPS[name].numpy(*(operands := (a, b)[: OPS[name].arity]))
    # Python's hypot is its own too, and NumPy's is the C library's.
    if name != "hypot" and (function := getattr(math, name, None)):
        for at, values in enumerate(zip(*(each.tolist() for each in operands), strict=True)):
            try:
                results[at] = function(*values)
            except (OverflowError, ValueError):
                continue
    return results


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_within_4_ulp_of_the_c_library(each_form, name):
    a, b = arguments_for(name)
    got, expected = apply(each_form, name, a, b), from_the_c_library(name, a, b)
    errors = ulps_apart(got, expected)
    worst = errors.argmax()
    assert errors[worst] <= 4, (a[worst], b[worst], got[worst], expected[worst])
    special = (a == 0) | ~np.isfinite(a) | (b == 0) | ~np.isfinite(b)
    assert_same_bits(got, expected, a, b, where=special & ((expected == 0) | np.isinf(expected)))


def test_the_angle_that_is_nearest_to_a_multiple_of_half_pi(each_form):
    """glibc's own cosine is out by 8 ULP here, so the expected one is from 2,000-bit arithmetic."""
    x = np.array([math.ldexp(6381956970095103, 797)])
    got = apply(each_form, "cos", x, x)
    assert ulps_apart(got, np.array([-4.687165924254628e-19])) <= (1 if each_form == "wgsl" else 8)


@pytest.mark.parametrize(
    ("name", "a", "b", "expected"),
    [
        ("log2", 2.0 ** np.arange(-1074, 1024), 0, np.arange(-1074, 1024)),
        ("exp2", np.arange(-1074, 1024), 0, np.ldexp(1.0, np.arange(-1074, 1024))),
        ("log10", [float(10**n) for n in range(23)], 0, np.arange(23)),
        ("hypot", [3, 5, 20], [4, 12, 21], [5, 13, 29]),
        ("pow", *np.array([(n, k, n**k) for n in range(-99, 99) for k in range(9)]).T),
        ("pow", np.arange(999) ** 2, 0.5, np.arange(999)),
    ],
)
def test_a_whole_result_is_exact(each_form, name, a, b, expected):
    a, b = (np.array(each, float) for each in np.broadcast_arrays(a, b))
    np.testing.assert_array_equal(apply(each_form, name, a, b), expected)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("text", "x"),
    [
        ("exp(v)", [100.0]),
        ("sin(v + i)", [1.7e9] * 5),
        ("exp(sin(v))", 1e7 + np.arange(50) / 7),
        ("sin(v * 1.1) + 0 * log1p(v * 1.1)", 1e9 + np.arange(50)),
    ],
)
def test_functions_keep_the_digits_of_large_arguments(each_form, text, x):
    x = np.array(x)
    y = np.zeros_like(x)
    from_body(f"v = x[i]\ny[i] = {text}").on(each_form)(x, y)
    expected = eval(text, {**vars(np), "v": x, "i": np.arange(len(x))})
    assert ulps_apart(y, expected).max() <= 4


def test_a_long_loop_of_functions_stays_within_the_loop_cap(each_form):
    x, y = np.array([0.5, 2.0]), np.zeros(2)
    body = "v = x[i]\nfor _ in range(20_000):\n    v = sqrt(v / 3 + exp(-v))\ny[i] = v"
    from_body(body).on(each_form)(x, y)
    np.testing.assert_allclose(y, np.sqrt(y / 3 + np.exp(-y)), rtol=1e-15)


def test_every_place_keeps_every_digit(each_form, capsys):
    kernel = from_text("""
        def kernel(x, y, scale):
            t = thread_idx.x
            tile, own = shared(64, f64), local(2, f64)
            tile[t] = x[t] * scale
            barrier()
            own[t % 2] = tile[63 - t]
            v = own[0] + own[1]
            y[0, t], y[1, t], y[2, t] = v, subgroup.shuffle_xor(v, 1), subgroup.max(v)
            y[3, t] = subgroup.sum(1 + x[t] * 2.0**-45)
            if t == 0:
                print(v)
    """)
    x, y = np.arange(64.0), np.zeros((4, 64))
    kernel.on(each_form)[1, 64](x, y, math.pi * 1e200)
    v = x[::-1] * (math.pi * 1e200)
    sums = (1 + x * 2.0**-45 * 4).reshape(2, 32).sum(1) / 4 + 24
    expected = [v, v[np.arange(64) ^ 1], v[::32].repeat(32), sums.repeat(32)]
    np.testing.assert_array_equal(y[:3], expected[:3])
    np.testing.assert_allclose(y[3], expected[3], rtol=1e-15)
    assert capsys.readouterr().out.split()[-1] == repr(float(v[0]))


def test_atomics_lose_no_update(each_form):
    kernel = from_text("""
        def kernel(x, a, old):
            i, part = global_idx.x, shared(2, f64)
            if thread_idx.x < 2:
                part[thread_idx.x] = 0
            barrier()
            atomic.add(part, i % 2, x[i])
            old[i] = atomic.add(a, 0, 1 + 2.0**-30)
            atomic.max(a, 1, x[i])
            barrier()
            if thread_idx.x < 2:
                atomic.sub(a, 2, part[thread_idx.x])
    """)
    x = np.random.default_rng(5).integers(-(2**40), 2**40, 2048) * 2.0**600
    a, old = np.zeros(3), np.zeros(2048)
    kernel.on(each_form)[32, 64](x, a, old)
    assert list(a) == [2048 * (1 + 2.0**-30), x.max(), -x.sum()]
    np.testing.assert_array_equal(np.sort(old), np.arange(2048) * (1 + 2.0**-30))


def test_exchanges_move_whole_elements(each_form):
    x = np.random.default_rng(6).standard_normal(1000) * 1e100
    a, old = np.zeros(2), np.zeros((2, 1000))
    body = "old[0, i] = atomic.exch(a, 0, x[i])\nold[1, i] = atomic.cas(a, 1, 0, x[i])"
    from_body(body, "x, a, old").on(each_form)(x, a, old)
    assert sorted([*old[0], a[0]]) == sorted([*x, 0])
    assert sorted(old[1] == 0) == [False] * 999 + [True]
    assert set(old[1]) == {0, *x[old[1] == 0]} == {0, a[1]}


def test_a_nan_that_looks_like_a_lock_does_not_hang(each_form):
    a = np.array([0xFFF4C0DE << 32], np.uint64).view(float)
    kernel = from_body("atomic.add(a, i, 1)", "a").on(each_form).over(1)
    if each_form == "wgsl" and not target_of("wgsl").atomics64:
        with pytest.raises(pg.KernelError, match=r"waited too long|loop cap"):
            kernel(a)
    else:
        kernel(a)
        assert np.isnan(a[0])


@pytest.mark.parametrize(("body", "computes"), [("y[i] = x[i] * 3", True), ("y[i] = -x[i]", False)])
def test_software_arithmetic_gets_a_note(each_form, body, computes):
    with warnings.catch_warnings(action="error"):
        report = pg.compare(from_body(body), np.ones(3), np.zeros(3), on=each_form)._report
    in_software = each_form == "wgsl" and not target_of("wgsl").float64
    assert sum("done in software" in note for note in report.notes) == (in_software and computes)
