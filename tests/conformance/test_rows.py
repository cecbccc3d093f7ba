"""Rows, slices, vectors and matrices as NumPy computes with them. Short ones are held in variables
and long ones are looped over, so each test has both."""

import numpy as np
import pytest
from as_numpy import agrees, normal
from kernel_text import from_body, from_text

import playground as pg
from playground.compiler.ir import nodes as ir, walk

WIDTHS = [3, 21]
ROWS = {
    "arithmetic": "y[i] = x[i] * 2 - w + x[(i + 1) % 5] / (1 + abs(w))",
    "softmax": "e = exp(x[i, :] - max(x[i, :]))\ny[i, :] = e / sum(e)",
    "in place": "y[i] = x[i]\ny[i] *= w\nrow = y[i]\nrow -= row.mean()\ny[i, 1:] += 1",
    "where": "y[i] = where(x[i] > 0, x[i], w[::-1])\ny[i, :2] = 7",
    "own row": "y[i] = x[i]\ny[i] = y[i] / y[i, 0] + y[i].max()",
    "shifts": "y[i] = x[i]\ny[i, 1:] = y[i, :-1]\ny[i, :-1] = 2 * y[i, 1:] + y[i, :-1]",
    "strides": "y[i, ::2] = x[i, ::-2]\ny[i, -1] = x[i, 1:][-1] + x[i, i % 3 :][0]",
    "windows": "y[i, 0] = sum(x[i, i % 2 : i + 1]) + np.sum(x[i - 1 : i + 2, :2])",
    "a slice of a slice": "part = x[1:, 1:][i % 2 :: 2]\ny[i, :2] = part[1, :2] + len(part)",
    "columns": "y[i, 0], y[i, 1] = x[:, i % 3].sum(), x[:, 0] @ x[:, 1]",
    "a local": "t = local(w.size, f32)\nt[:] = w\nfor j in range(5):\n    t += x[j]\ny[i] = t",
    "made like it": "t = np.zeros_like(w)\nfor j in range(i):\n    t += x[j] * w\ny[i] = t",
    "products": "y[i] = x[:, :].T @ x[:, i % 3] + dot(x[i], w)\ny[i, :2] += (x @ w)[1]",
    "axes": "y[i] = np.sum(x * w, axis=0) + x.max(axis=0)\ny[i, 0] = norm(x - w, axis=1).min()",
    "a tuple": "y[i, :3] = 1, i, x[i, 0]\ny[i, :3] += x[i, :3] * (1, 2, 3)",
    "a helper": "def unit(v):\n    return v / norm(v)\ny[i] = unit(x[i] - w) + unit(w)",
    "two buffers": "v = w[:3] * 2\nfor t in range(i):\n    new = np.zeros_like(v)\n"
    "    for s in range(3):\n        new[s] = v[2 - s] + s\n    v = new\n"
    "y[i, :3] = v / x[i].std(ddof=1) + np.var(x[:, :3], 0, ddof=i % 2)",
    "a named slice": "k = i % 2\nmine = slice(k, None, 2)\nk += 1\n"
    "y[i, mine] = x[i][mine] + w[mine] * sum(w[slice(k)])",
    "casts": "y[i] = (x[i] * 9).astype(i32) % 4 + i32(w > 0) + (x[i] + w)[-1] + (-w).size",
}
REDUCTIONS = "sum prod mean var std min max argmin argmax any all"


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("body", ROWS.values(), ids=ROWS)
def test_rows(backend, body, width):
    x, w = normal(5, width), normal(width)
    agrees(backend, body, 5, x=x, w=w, y=np.zeros_like(x))


@pytest.mark.parametrize(("width", "dtype"), [(4, np.float32), (21, np.float32), (18, np.uint8)])
def test_sorting_and_searching(backend, width, dtype):
    x = (abs(normal(4, width)) * 100).astype(dtype)
    x[3, 1], x[2, 0] = np.nan if dtype is np.float32 else 255, 255
    body = """
    y[i, 0], y[i, 1], y[i, 2] = np.sort(x[i]), x[i].cumsum(), x[i].clip(50)
    for k, place in enumerate(np.argsort(x[i])):
        y[i, 3, k] = x[i, place]
    ordered = np.sort(x[i] // 16)
    y[i, 4, :2] = np.searchsorted(ordered, 3), np.searchsorted(ordered, x[i, 1] // 16, side="right")
    y[i, 4, 2:4] = np.median(x[i]), np.median(x[:3, :3]) + sorted([v for v in x[0, :3]])[i % 3]
    y[i, 5, :2] = np.interp(2.5 * i - 1, (0, 1, 4), x[1, :3], right=7), sorted(x[0])[1]
    """
    agrees(backend, body, 4, x=x, y=np.zeros((4, 6, width), np.float32))


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.uint8, np.bool_])
def test_reductions(backend, width, dtype):
    x = (abs(normal(4, 2, width)) * 1.5).astype(dtype)
    lines = [f"y[i, {k}] = np.{name}(x[i, 1])" for k, name in enumerate(REDUCTIONS.split())]
    lines += [f"y[i, {k}] += x[i].{name}()" for k, name in enumerate(REDUCTIONS.split())]
    agrees(backend, "\n".join(lines), 4, x=x, y=np.zeros((4, 11), np.float32))


@pytest.mark.parametrize("width", WIDTHS)
def test_sums_are_as_wide_as_numpys(backend, width):
    k, h = np.full((2, width), 2**30, np.int32), np.full((2, width), 2047, np.float16)
    h[:, 1:] = 0.75
    y, z = np.zeros(2, np.int64), np.zeros(2, np.float32)
    from_body("y[i] = k[i].sum()\nz[i] = h[i].sum()", "k, h, y, z").on(backend)(k, h, y, z)
    assert (y[0], z[0]) == (width * 2**30, h[0].sum())


@pytest.mark.parametrize("width", WIDTHS)
def test_nan_is_the_extreme(backend, width):
    x = normal(2, width)
    x[:, 1:3] = np.nan
    body = "y[i] = x[i].argmax(), x[i].argmin(), np.isnan(x[i].max()), np.isnan(min(x[i]))"
    from_body(body).on(backend)(x, y := np.zeros((2, 4), np.int32))
    assert (y == 1).all()


N_BODY = """
total = np.zeros(3)
for j in range(len(pos)):
    d = pos[j] - pos[i]
    total += mass[j] * d / (d @ d + 0.01) ** 1.5
acc[i] = total
"""


def test_n_body_needs_no_launch_and_leaves_only_numbers(backend):
    arguments = {"pos": normal(20, 3), "mass": abs(normal(20)), "acc": np.zeros((20, 3), "f4")}
    agrees(backend, N_BODY, 20, inferred=True, **arguments)
    kernel = from_body(N_BODY, "pos, mass, acc").prepare(arguments).kernel
    nodes = list(walk.every_node(kernel))
    assert [type(n) for n in nodes if isinstance(n, ir.For | ir.Allocate | ir.Fault)] == [ir.For]


def test_a_load_that_leaves_its_loop_keeps_the_guards_of_the_loop(backend):
    body = """
    for j in range(3):
        if i >= 2:
            continue
        y[i] += x[i * 300_000_000 - 300_000_000 * (i > 0), 1] + x[i + 4, j] + x[i + 4, 2]
    """
    agrees(backend, body, 7, x=normal(6, 3), y=np.zeros(7, np.float32))
    body = "for j in range(i, 2):\n    y[i] += x[i * 1_000_000, 0]"
    agrees(backend, body, 2000, x=normal(1_000_001, 1), y=np.zeros(2000, np.float32))


def test_a_long_expression_is_one_loop_with_nothing_allocated():
    arguments = {"x": normal(4, 99), "y": normal(4, 99, seed=1)}
    kernel = (
        from_body("d = x[i] - 1\ny[i, :] = exp(d) * d + y[i]").over(4).prepare(arguments).kernel
    )
    assert [type(n) for n in walk.every_node(kernel) if isinstance(n, ir.For | ir.Allocate)] == [
        ir.For
    ]


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = cross(x[i], vec(0, 1, i)) + np.cross(x[i], m[0])",
        "y[i] = m @ x[i] + x[i] @ m + (m @ m.T)[1] + m[:, 2]",
        "r = mat(x[i], m[1], (1, 2, i))\nr[0, 1] = 5\nr[i % 3] = r[2] * 2\ny[i] = r @ x[i]",
        "r = np.eye(3) + np.outer(x[i], m[0])\nfor _ in range(i):\n    r = r @ m / 2\ny[i] = r[1]",
        "p = x[i]\nfor _ in range(i):\n    p = p + m @ p / 4\ny[i] = p",
        "p = x[i] if i % 2 else x[i] * 2\ny[i] = np.array([p[2], *p[:2]])",
        "t = 0\nfor row in m:\n    t = t + row * x[i]\ny[i] = t / np.linalg.norm(m)",
        "y[i] = [a * b for a, b in zip(x[i], m[1])]",
        "a, b, c = x[i] * 2\ny[i] = c, a, b",
        "v = np.zeros(3)\nv[:] = x[i, ...]\nv[1:] += v[:2]\nv[::2] = i\ny[i] = v",
        "r = m.copy()\nr[:, 0] = x[i]\nr[1:, 1:] *= 2\nr[0, :2] = 5\ny[i] = r @ x[i]",
        "y[i] = math.dist(x[i], m[0]), np.count_nonzero(m > x[i]), x[2, 1] in x[i]",
    ],
)
def test_vectors_of_three_and_matrices(backend, body):
    agrees(backend, body, 5, x=normal(5, 3), m=normal(3, 3), y=np.zeros((5, 3), np.float32))


def test_a_kernel_follows_the_length_of_its_rows(backend):
    kernel = from_body("y[i] = x[i] / sum(x[i])").on(backend)
    for width in (3, 4, 1, 40, 3, 50):
        x = abs(normal(6, width))
        kernel(x, y := np.zeros_like(x))
        np.testing.assert_allclose(y, x / x.sum(1, keepdims=True), 1e-5)
    assert len(kernel.compiler.every_typed()) == 4


def test_index_has_as_many_axes_as_fit(backend):
    v, y = normal(3, 3, 3), np.zeros((3, 3), np.float32)
    from_body("y[i] = norm(x[i])").on(backend)(v, y)
    np.testing.assert_allclose(y, np.linalg.norm(v, axis=2), 1e-5)
    call = from_body("y[i] = 2 * x[i]").prepare({"x": v, "y": v.copy()})
    assert call.launch.over == (3, 3, 3)


@pytest.mark.parametrize("width", WIDTHS)
def test_arrays_are_chosen_and_swapped(backend, width):
    body = """
    src, dst = a[i], b[i]
    for _ in range(i):
        dst[:] = src[::-1] + 1
        src, dst = dst, src
    y[i] = (a if i % 2 else b)[i, 0] + sum(src) + (a, b)[i % 2].flat[i * a.shape[1]]
    """
    agrees(backend, body, 4, a=normal(4, width), b=normal(4, width, seed=1), y=np.zeros(4, "f4"))


@pytest.mark.parametrize(
    ("body", "error", "words"),
    [
        ("y[i, 0] = x[i, 2:5][3]", pg.KernelError, r"x\[i, 2:5\]\[3\] is outside .*\(3,\)"),
        ("y[i, 0] = x[i, 2 : 3 + i][1]", pg.BoundsError, r"\[1\] is outside .*shape \(1,\)"),
        ("y[i, 0] = x[i, 2:][i - 1]", pg.BoundsError, r"\[-1\] is outside"),
        ("y[i, 0] = (x[i] + 1)[30 + i]", pg.KernelError, "is outside"),
        ("y[i] = x[i] + x[i, 1:]", pg.KernelError, "lengths of 30 and 29 meet"),
        ("y[i, :3] = x[i, 28 + i :] * 2", pg.KernelError, "lengths of 3 and [12] meet"),
        ("y[i, 0] = max(x[i, 30 + i :])", pg.KernelError, "no items to choose from"),
    ],
)
def test_faults(backend, body, error, words):
    with pytest.raises(error, match=words):
        from_body(body).on(backend).over(2)(normal(2, 30), normal(2, 30, seed=1))


def test_slices_that_are_too_long_to_copy_must_overlap_in_one_direction(backend):
    with pytest.raises(pg.KernelError, match="overlap both ways"):
        from_body("y[i] = y[i, ::-1]", "y").on(backend).over(2)(normal(2, 2100))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i, 0] = x[i].std(where=True)", r"only x\[i\].std\(axis, ddof=..., keepdims=...\)"),
        ("y[i] = np.sort(x[None])[0, 0]", "takes one row"),
        ("h = np.zeros(3, i32)\nh[0] = x[i, 0]", "NumPy would drop the fraction"),
        ("y[i, 0] = 2 * x", "Index every axis"),
        ("y = x + 1", "Index every axis|whole array"),
        ("y += 1", "whole array"),
        ("y[i, :3] = x[i, :4]", "lengths of 3 and 4"),
        ("if x[i] > 0:\n    y[i, 0] = 1", "reduce them"),
        ("y[i, 0] = max(x)", "np.max"),
        ("y[i, :3] = cross(x[i, :2], x[i, :2])", "two vectors of 3"),
    ],
)
def test_what_would_differ_from_numpy_is_refused(body, words):
    with pytest.raises(pg.CompileError, match=words):
        from_body(body).on("sim").over(2)(normal(2, 30), normal(2, 30, seed=1))


def test_the_checker_sees_a_race_between_slices():
    kernel = from_text("def kernel(y):\n    i = index()\n    y[20 * i : 20 * i + 21] = i")
    (finding,) = pg.check(kernel.over(2), np.zeros(41, np.int32)).findings
    assert (finding.kind, finding.index) == ("race", (20,))


DERIVED = {
    "of numbers": """np.sinc(r * (i - 1)); np.cbrt(r); np.heaviside(r * (i - 1), 0.25)
        np.logical_and(r > 0, np.logical_not(i)); np.logical_or(r > 1, np.logical_xor(i, r > 0))
        np.nan_to_num(np.log(r), nan=3); np.fmax(np.log(r), s); np.logaddexp(r, s)
        np.isclose(r, r * (1 + i * 8e-6)); np.gcd(np.arange(len(r)), -6 * i)
        math.factorial(i + 3) + math.comb(4, 3 * i) + math.gcd(i, 0)""",
    "of rows": """np.flip(r); np.full_like(r, i); np.diff(r)[-1] + np.ptp(r) + np.vdot(r, x[0])
        np.average(r, weights=r * r) + np.average(r); np.nansum(np.log(r)) + np.nanmean(np.sqrt(r))
        np.allclose(r, x[1]); np.polyval((2, s, 1), r[0]); np.arange(2 * len(r), 0, -2) * r
        np.sum(np.arange(i, 9, 2, dtype=np.float32)) + len(np.arange(3, i))""",
    "of matrices": """np.trace(m); np.linalg.det(m); np.linalg.solve(m, r[:n])[i]
        np.linalg.inv(m)[1, i]; np.linalg.det(m * 0)""",
}


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("texts", DERIVED.values(), ids=DERIVED)
def test_functions_that_are_written_with_the_others(backend, texts, width):
    texts = [text.strip() for line in texts.splitlines() for text in line.split(";")]
    lines = [
        "r, s, m = x[i], x[i, 0], x[:n, :n]",
        *(f"y[i, {k}] = {t}" for k, t in enumerate(texts)),
    ]
    x, y = normal(5, width), np.zeros((3, len(texts), width), np.float32)
    agrees(backend, "\n".join(lines), 3, {"n": min(width, 5)}, rtol=1e-4, x=x, y=y)
