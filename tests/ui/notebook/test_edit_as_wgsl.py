"""The cell that "Edit as WGSL" gives runs as it is, with the Python cell's results."""

import numpy as np
import pytest

import playground as pg

SETUP = """
import math, operator
import playground as pg
from typing import NamedTuple
rng = np.random.default_rng(0)
a = rng.standard_normal((13, 21), dtype=np.float32)
b = rng.standard_normal((21, 10), dtype=np.float32)
pixels = rng.integers(0, 256, (5, 7, 3), dtype=np.uint8)
wide = rng.integers(-2**62, 2**62, 11)
doubles = rng.standard_normal(11)
halves = a[0].astype(np.float16)
table = np.arange(4, dtype=np.int16) * 3
bins = np.zeros(16, np.int32)
total = np.zeros(1, np.float32)
none = np.zeros(0, np.float32)
class Affine(NamedTuple):
    scale: float
    shift: int
"""

# The flags, the parameters, and the body.
KERNELS = {
    "elements": (
        "--ref 'alpha * a'",
        "a, out, alpha=2.5",
        "i, j = index(); out[i, j] = alpha * a[i, j]",
    ),
    "stencil": (
        "--partial",
        "x, y",
        "i = index()\nif 0 < i < x.size - 1:\n    y[i] = x[i - 1] + x[i + 1]",
    ),
    "tiles": (
        "--block T, T --ref 'a @ b + T'",
        "a, b, out, T: Comptime[int] = 4",
        """sa = shared((T, T), f32); sb = shared((T, T), f32)
tx, ty, col, row = thread_idx.x, thread_idx.y, global_idx.x, global_idx.y
s = 0
for k in range(0, a.shape[1], T):
    sa[ty, tx] = a[row, k + tx] if row < a.shape[0] and k + tx < a.shape[1] else 0
    sb[ty, tx] = b[k + ty, col] if k + ty < b.shape[0] and col < b.shape[1] else 0
    barrier()
    for p in range(T):
        s += sa[ty, p] * sb[p, tx]
    barrier()
if row < out.shape[0] and col < out.shape[1]:
    out[row, col] = s + T""",
    ),
    "histogram": (
        "--zero bins --ref 'np.bincount(pixels.ravel() // 16, minlength=16)'",
        "pixels, bins",
        "atomic.add(bins, pixels.flat[index()] // 16, 1)",
    ),
    "float_atomics": (
        "--zero total --ref 'x.max()'",
        "x, total",
        "atomic.max(total, 0, x[index()])",
    ),
    "subgroups": (
        "--grid 1 --block 8, 4 --ref 'np.float32(4 * x.sum())'",
        "x, out",
        "out[0] = subgroup.sum(x[thread_idx.x])",
    ),
    "no_axes": ("--over () --ref 'x[3]'", "x, out", "out[()] = x[3]"),
    "bytes": (
        "--ref '255 - pixels'",
        "pixels, out",
        "i, j, c = index(); out[i, j, c] = 255 - pixels[i, j, c]",
    ),
    "turned_bytes": (
        "--ref 'pixels[..., 0].T'",
        "pixels, out",
        "i, j = index(); out[i, j] = pixels[j, i, 0]",
    ),
    "bools": (
        "--ref '(a > 0) ^ flip'",
        "a, out, flip=True",
        "i, j = index(); out[i, j] = (a[i, j] > 0) != flip",
    ),
    "int64": ("--ref 'wide + n'", "wide, out, n=-2**40", "i = index(); out[i] = wide[i] + n"),
    "float64": (
        "--ref 'np.exp(doubles) / n**0.5'",
        "doubles, out, n=3",
        "i = index(); out[i] = exp(doubles[i]) * (1 / sqrt(n))",
    ),
    "float16": (
        "--args h=np.float16(0.1) --ref 'halves[::-1] + h'",
        "halves, out, h",
        "i = index(); out[i] = halves[halves.size - 1 - i] + h",
    ),
    "vectors": (
        "--over 2 --ref '2 * x'",
        "x, y",
        "i = 4 * index(); store(y, i, 2 * load(x, i, 4))",
    ),
    "globals": (
        "--ref 'table[x.astype(int) % 4] + 0.5 * (x % 2)'",
        "x, y",
        "i = index(); y[i] = table[int(x[i]) % 4] + (0.0, 0.5)[i % 2]",
    ),
    "prints": (
        "",
        "x, y",
        "i = index(); y[i] = x[i]\nif i < 3:\n    print(f'x[{i}] = {x[i]:.2f} \"é\"', i > 1)",
    ),
    "open_loop": (
        "",
        "x, y",
        "i = index(); n = int(x[i]) + 1; y[i] = 0\n"
        "while n != 1:\n    n = 3 * n + 1 if n % 2 else n // 2; y[i] = n",
    ),
    "names": (
        "--args *[x, 3], **{'host': 2.0}, filter=result --ref 'params * fault + host'",
        "params, fault, filter, host",
        "i = index(); filter[i] = params[i] * fault + host",
    ),
    "struct": (
        "--args p=Affine(1.5, 2), op=operator.sub --ref 'op(p.scale * x, p.shift)'",
        "x, y, p, op: Comptime",
        "i = index(); y[i] = op(p.scale * x[i], p.shift)",
    ),
    "alias": ("--args y, y --zero u", "u, v", "i = index(); v[i] = u[i] + i"),
    "tensors": (
        "--args pg.tensor(x, on='wgsl') --ref 't + 1'",
        "t, y",
        "i = index(); y[i] = t[i] + 1",
    ),
    "empty": ("--ref none", "none, out", "i = index(); out[i] = none[i]"),
    "rows_of_blocks": (
        "--grid 70_000 --block 1 --zero bins",
        "bins",
        "atomic.add(bins, block_idx.x % 16, 1)",
    ),
}


@pytest.fixture
def notebook(notebook, both_backends):
    notebook.run(SETUP)
    return notebook


def python_cell(flags, parameters, body):
    indented = body.replace("\n", "\n    ")
    return f"%%kernel --on wgsl --no-check {flags}\ndef k({parameters}):\n    {indented}\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", KERNELS)
def test_the_cell_gives_the_same_results(notebook, name):
    notebook.run(python_cell(*KERNELS[name]))
    notebook["y"][:] = -1
    notebook.run(notebook.report("k").wgsl_cell())
    (before,), (after,) = notebook.report("k").runs, notebook.report("k_wgsl").runs
    assert before.verdict in ("pass", "ran")
    assert (after.verdict, after.printed, after.warnings) == (
        before.verdict,
        before.printed,
        before.warnings,
    )
    for ours, theirs in zip(after.outputs.values(), before.outputs.values(), strict=True):
        assert ours.values.dtype == theirs.values.dtype
        assert ours.values.tobytes() == theirs.values.tobytes()


@pytest.mark.parametrize(
    ("body", "marked"),
    [
        ("i = index(); y[i] = x[i + 1]", "read_x("),
        ("i = index(); s = local(4, f32); s[int(x[i]) // 7 * 4] = 1; y[i] = s[0]", "write_s("),
        ("i = index(); assert x[i] < 7, f'{x[i]} is large'; y[i] = 1", "report("),
        ("i = pg.cuda.grid(1); w = x[1:]\nif i < 8: y[i] = w[i]", "report("),
    ],
)
def test_a_fault_is_reported_at_its_line_of_wgsl(notebook, body, marked):
    before = notebook.fail(python_cell("", "x, y", body))
    cell = notebook.report("k").wgsl_cell().replace("\nfn k(", "\n\n// An edit.\nfn k(")
    after = notebook.fail(cell)
    assert (type(after), after.message) == (type(before), before.message)
    assert marked in cell.split("\n")[after.line - 1] and "Thread 7" in after.hint
    assert (notebook["y"] == -1).all()


def test_edits_controls_and_calls(notebook):
    notebook.run(python_cell(*KERNELS["elements"]))
    cell = notebook.report("k").rerun({"alpha": 4.0}).wgsl_cell()
    notebook.run(cell.replace("params.alpha *", "1.0 + params.alpha *"))
    a = notebook["a"]
    np.testing.assert_allclose(notebook["out"], 1 + 4 * a, atol=1e-5)
    assert not notebook["k_wgsl"].last.ok

    notebook.run(cell)
    assert notebook.report("k_wgsl").rerun({"alpha": 0.5}).runs[0].verdict == "pass"
    both = {"python": notebook["k"], "wgsl": notebook["k_wgsl"]}
    assert pg.compare(both, a, np.empty_like(a), 3.0, ref=3 * a, on="wgsl", check=False).ok


def test_other_shapes_are_refused_until_the_requirement_is_deleted(notebook):
    notebook.run(python_cell(*KERNELS["elements"]))
    cell = notebook.report("k").wgsl_cell()
    notebook.run("a = np.ones((50, 60), np.float32)")
    assert "requires" in str(notebook.fail(cell))
    notebook.run(cell.replace("//% requires", "//"))
    assert notebook["k_wgsl"].last.ok and notebook["out"].shape == (50, 60)


def test_unwritten_packed_elements_are_found(notebook):
    notebook.run("out = np.zeros(9, np.uint8)")
    notebook.run(python_cell("--over 4", "out", "i = index(); out[2 * i] = i"))
    notebook.run(notebook.report("k").wgsl_cell())
    assert notebook["k_wgsl"].last.runs["wgsl"].unwritten == 5
