"""Atomics, vectors, structs and compile-time functions, as a `%%kernel` cell meets them."""

import numpy as np
import pytest

from playground.ui.views.heatmaps.sheets import make_sheets
from playground.ui.views.listings import source_lines

HISTOGRAM = "def histogram(x, bins):\n    atomic.add(bins, x[index()], 1)"
BINCOUNT = '%%kernel --ref "np.bincount(x, minlength=256)"'
BYTES = "x = np.random.default_rng(0).integers(0, 256, 5000, dtype=np.uint8)"
COMBINE = "def combine(x, y, op: Comptime = max):\n    i = index()\n    y[i] = op(x[i], 3)"


def shown_source(report):
    return "\n".join("".join(text for _, text in line["tokens"]) for line in source_lines(report))


def test_a_histogram_makes_its_bins_afresh_each_time(notebook, both_backends):
    notebook.run(BYTES)
    for _ in range(2):
        assert "accumulate" not in notebook.run(f"{BINCOUNT}\n{HISTOGRAM}")
        assert notebook["histogram"].last.ok and notebook["bins"].sum() == 5000


def test_bins_of_the_users_own_do_not_accumulate(notebook, both_backends):
    notebook.run(f"{BYTES}\nbins = np.zeros(256, np.int32)")
    for flags in ("", "", "--zero bins"):
        notebook.run(f"{BINCOUNT} {flags}\n{HISTOGRAM}")
        assert notebook["histogram"].last.ok and notebook["bins"].sum() == 5000


def test_a_total_is_coloured_on_a_scale_from_zero(notebook):
    cell = "def add_up(x, total):\n    atomic.add(total, 0, x[index()])"
    notebook.run(f"%%kernel --on cpu --ref x.sum() + 2e-6\n{cell}")
    (sheet,) = make_sheets(notebook.report("add_up"))
    assert notebook["add_up"].last.ok and (sheet.low, round(sheet.high)) == (0, 28)


HELPERS = """
from typing import NamedTuple
import playground as pg
def put(a, i, v):
    atomic.add(a, i, v)
class Pair(NamedTuple):
    low: float
    high: float
    def save(self, a, i):
        a.flat[i] = self.low
    def store(self, source, i, target):
        target[i] = source[i]
    @staticmethod
    def set(a, i, v):
        put(a, i, v)
class Sink(NamedTuple):
    source: object
    target: object
    def move(self, i):
        self.target[i] = self.source[i]
"""


@pytest.mark.parametrize(
    "line",
    [
        "store(out, i // 2 * 2, load(x, i // 2 * 2, 2))",
        "pg.store(out.flat, i // 2 * 2, load(x, i // 2 * 2, 2))",
        "out.flat[i] = x.flat[i]",
        "source, target = x.flat, out.flat; target[i] = source[i]",
        "pg.atomic.max(out, i, x[i])",
        "put(v=x[i], i=i, a=out)",
        "Pair(x[i], 0).save(out, i)",
        "p = Pair(0, 0); p.store(x, i, out)",
        "Pair.set(out, i, x[i])",
        "Pair(0, 0).set(out, i, x[i])",
        "sink = Sink(x, target=out); sink.move(i)",
        "update(out, i, x[i])",
    ],
)
def test_an_output_is_created_however_it_is_written(notebook, line):
    notebook.run(HELPERS)
    notebook.run(
        "%%kernel --on cpu --over 8 --ref x\n"
        f"def move(x, out, update: Comptime = atomic.add):\n    i = index()\n    {line}"
    )
    assert notebook["move"].last.ok and notebook["out"].tolist() == list(range(8))


@pytest.mark.parametrize("header", ["class Third(NamedTuple):", "@dataclass\nclass Third:"])
def test_a_class_in_the_cell_uses_the_languages_names(notebook, backend, header):
    notebook.run(
        "from dataclasses import dataclass\nfrom typing import NamedTuple\nbyte = np.uint8"
    )
    names = set(notebook.variables)
    output = notebook.run(f"""%%kernel --on {backend} --ref "(x + 250) % 256 + 0.5 + 2"
def half():
    return 0.5

{header}
    whole: byte
    extra: i32 = i32(2)

    def plus(self, other: Third, scale: f32 = f32(1)) -> f32:
        return (self.whole + half()) * scale + other.extra

def use(x, y):
    i = index()
    y[i] = Third(int(x[i]) + 250).plus(Third(0, x[2] + 0.75))
""")
    assert notebook["use"].last.ok and "never called" not in output
    assert set(notebook.variables) - names == {"half", "Third", "use"}
    assert "def plus" in shown_source(notebook.report("use"))


def test_a_field_named_like_a_language_name_is_the_classs_own(notebook):
    notebook.run(
        """%%kernel --define
        from dataclasses import dataclass, field
        @dataclass
        class Power:
            exp: int = 2
            twice: int = 2 * exp
            scale: f32 = field(default_factory=lambda: f32(1))
        def nothing(x):
            pass
    """.replace("\n        ", "\n")
    )
    power = notebook["Power"]()
    assert power.twice == 4 and type(power.scale) is np.float32


def test_a_struct_argument_is_described_and_frozen(notebook, backend):
    notebook.run("""
        from dataclasses import dataclass
        @dataclass
        class Line:
            gradient: float
            intercept: float
            def at(self, x):
                return self.gradient * x + self.intercept
        line = Line(2.0, 0.125)
    """)
    notebook.run(f"""%%kernel --on {backend} --ref "line.at(x) * k"
def draw(x, y, line, k=1):
    y[index()] = line.at(x[index()]) * k
""")
    report = notebook.report("draw")
    assert report.arguments[2].summary == "Line(gradient=2.0, intercept=0.125)"
    assert "def at(self, x)" in shown_source(report)
    notebook.run("line.gradient = 100.0")
    (run,) = report.rerun({"k": 2}).runs
    assert run.verdict == "pass" and run.outputs["y"].values[1] == 4.25


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        ("", "np.maximum(x, 3)"),
        ("--args x, y, op=operator.add", "x + 3"),
        ("--args x, y, min", "np.minimum(x, 3)"),
        ("--args op=hypot", "np.hypot(x, 3)"),
        ("--args x, y, op=lambda a, b: sqrt(a) - b * K", "np.sqrt(x) - 6"),
        ("--args op=[lambda a, b: a, lambda a, b: b][1]", "3"),
    ],
)
def test_a_function_as_a_comptime_argument(notebook, flag, expected):
    notebook.run("import operator\nK = 2")
    notebook.run(f"%%kernel --on cpu {flag} --ref {expected}\n{COMBINE}")
    assert notebook["combine"].last.ok


def test_a_mistake_in_a_lambda_on_the_flag_line_is_pointed_at(notebook):
    error = notebook.fail(f"# first\n%%kernel --args op=lambda a, b: a + nowhere\n{COMBINE}")
    assert error.line == 2 and notebook.underlined() == "nowhere"


def test_a_dtype_as_a_comptime_argument(notebook):
    cell = "def cast(x, y, kind: Comptime = f32):\n    y[index()] = kind(x[index()] / 2)"
    notebook.run(f"%%kernel --on cpu --ref x / 2\n{cell}")
    assert notebook["cast"].last.ok
    notebook.run(f"%%kernel --on cpu --args kind=i32 --ref x // 2\n{cell}")
    assert notebook["cast"].last.ok and notebook.report("cast").arguments[2].summary == "int32"


def test_variables_named_like_the_languages_functions_break_nothing(notebook, backend):
    notebook.run("import random\nload, store, vec, sum, atomic = 0.5, {}, np.ones(3), 7, True")
    notebook.run(f"""%%kernel --on {backend} --over 4 --ref "x, x.sum()"
def pairs(x, out, total):
    i = 2 * index()
    v = load(x, i, 2) + vec(floor(random.uniform(1, i)), 0)
    store(out, i, v)
    atomic.add(total, 0, sum(v))
""")
    assert notebook["pairs"].last.ok and notebook["total"].tolist() == [28]


def test_a_half_output_is_created(notebook, backend):
    notebook.run("x = (x / 3).astype(np.float16)")
    cell = "def grow(x, out):\n    out[index()] = exp(x[index()]) - 1"
    notebook.run(f"%%kernel --on {backend} --ref np.expm1(x)\n{cell}")
    assert notebook["grow"].last.ok and notebook["out"].dtype == np.float16
