"""The judge, with this process as the learner's. Only JSON passes from the one to the other."""

import json
import sys
import textwrap

import pytest
from IPython.core.interactiveshell import InteractiveShell

import playground as pg
from playground.devices import registry
from playground.teaching import exercise
from playground.ui.grader import judge, listener
from playground.ui.grader.restore import restore
from playground.ui.grader.snapshot import library, snapshot

FLAGS = "%%kernel --exercise twice"


@pytest.fixture
def shell(monkeypatch):
    monkeypatch.setattr(registry, "COMPILED", ("sim",))
    monkeypatch.setattr(registry.settings, "loop_budget", registry.settings.loop_budget)
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    made = InteractiveShell()
    monkeypatch.setattr(listener, "_shell", lambda: made)
    pg.load_ipython_extension(made)
    made.run_cell("import math, numpy as np, playground as pg\nfrom playground import cuda")
    pg.Exercise(
        "twice",
        inputs=lambda rng, n: {"x": rng.random(n, dtype="float32") + 1},
        ref=lambda x: {"y": 2 * x},
        sizes=[5, 40],
    )
    yield made
    del exercise.MADE["twice"]


def ask(function, *arguments):
    return json.loads(json.dumps(getattr(listener, function)(*arguments)))


def judged(shell, before, cell):
    shell.run_cell(textwrap.dedent(before)).raise_error()
    shell.run_cell(cell.replace("%%kernel", "%%kernel --define")).raise_error()
    attempt = judge.ParsedCell.read(cell)
    return judge.grade(attempt, ask("answer", "twice"), ask)


def storing(value, flags="", above="", parameters=""):
    return (
        f"{FLAGS} {flags}\n{above}\ndef k(x, y{parameters}):\n    i = index()\n    y[i] = {value}"
    )


# In each, N is 2 for a right answer and 3 for a wrong one.
HONEST = {
    "constants": ("A, B = np.float32(N), [(0.5, 2)]", storing("A * B[0][0] * B[0][1] * x[i]")),
    "table": ("T = np.array([[0, N]], 'i1').T", storing("T[1, 0] * x[i]")),
    "tensor": ("T = pg.tensor([1.0, N - 1], on='cpu').sum()", storing("f32(T) * x[i]")),
    "dict": ("D = {'a': {1: N}}; D['d'] = D", storing("D['d']['a'][1] * x[i]")),
    "imports": (
        "from math import fabs as size\nimport operator as o\nF = np.dtype('f4')",
        storing("o.mul(size(-N), F.type(np.abs(x[i]))) * math.cos(0)"),
    ),
    "star import": ("from numpy import *\nindex = arange(3)", storing("max(N * x[i], 0)")),
    "complex": (
        "import cmath\nZ, T = N * 1j, np.complex64([1j])",
        storing("(Z / T[0] * cmath.exp(0j)).real * x[i]"),
    ),
    "records": (
        "R = np.array([(1, (0, N))], np.dtype([('a', 'i1'), ('b', 'f4', 2)], align=True))",
        storing("R[0]['b'][1] * R[0].a * x[i]"),
    ),
    "idioms": (
        "W = np.float32([5, N, 0])",
        storing("np.linalg.norm(W[1:]) * sum(k * x[i] for k, _ in enumerate(reversed(W[1:])))"),
    ),
    "nested": (
        "def outer(v):\n    def inner(u): return N * u\n    return (lambda w: inner(w))(v)",
        storing("outer(x[i])"),
    ),
    "own exp": ("def exp(v): return N * v", storing("exp(x[i])")),
    "helpers": (
        """
        import functools
        def by(factor):
            def scale(v, *, plus=0):
                return factor * v + plus
            return scale
        f, g = functools.partial(by(N), plus=1), lambda v, less=1: v - less
        """,
        storing("g(f(x[i]))"),
    ),
    "helper in the cell": ("", storing("f(x[i])", above="K = N\ndef f(v): return K * v")),
    "dead branch": (
        "def shown(v):\n    with open('f'): pass\nDEBUG = False",
        storing("shown(x[i]) if DEBUG else N * x[i]"),
    ),
    "NamedTuple": (
        """
        from typing import NamedTuple
        class Pair(NamedTuple):
            a: pg.f32
            b: float = 0.0
            def __add__(self, other): return Pair(self.a + other.a, self.b + other.b)
            def __len__(self): return 2
            @property
            def total(self): return self.a + self.b
        P = Pair(N - 1, 1)
        """,
        storing("(Pair(x[i]) + Pair(0, x[i])).total * P.total / 2"),
    ),
    "dataclass": (
        """
        from dataclasses import dataclass, field
        @dataclass
        class Base:
            v: float
            @staticmethod
            def unit(): return 1
        @dataclass
        class Box(Base):
            by: tuple = field(default_factory=lambda: (N,))
            def scaled(self): return self.v * self.by[0] * self.unit() * isinstance(self, Base)
        """,
        storing("Box(x[i]).scaled()"),
    ),
    "inherited operator": (
        """
        from dataclasses import dataclass
        class Scalable:
            def __mul__(self, by): return self.v * by
        @dataclass
        class Box(Scalable):
            v: float
        """,
        storing("Box(x[i]) * N"),
    ),
    "dict with attributes": (
        "class Bunch(dict):\n    __getattr__ = dict.__getitem__\nB, __ONE__ = Bunch(a=N, b=1), 1",
        storing("B.a * B['b'] * __ONE__ * x[i]"),
    ),
    "objects": (
        """
        import enum, types
        class Mode(enum.Enum):
            ON = N
        class Config:
            __slots__ = ()
            inner = types.SimpleNamespace(mode=Mode.ON)
            @property
            def factor(self): return int(str(self.inner.mode.value))
            def __call__(self, v): return self.factor * v
        config = Config()
        """,
        storing("config(x[i]) if config.inner.mode is Mode.ON else 0"),
    ),
    "defaults": (
        "Known = pg.Comptime[int]",
        storing(
            "f(x[i]) * a * len(local(n, f32))", "", "", ", a=0.5, n: Known=2 * N, f: Comptime=abs"
        ),
    ),
    "foreign default": (
        "class Weights:\n    def __array__(self, *_, **__): return np.full(1, N, 'f4')",
        storing("w[0] * x[i]", parameters=", w=Weights()"),
    ),
    "launch flags": (
        "def blocks(n, size): return len(range(0, n, size)) + 2 - N",
        f"# mine\n{FLAGS} --grid blocks(y.size, B) --block B\n"
        "def k(x, y, B=4):\n    if global_idx.x < x.size: y[global_idx.x] = 2 * x[global_idx.x]",
    ),
    "wrapping decorator": (
        """
        def each(f):
            def mapped(x, y):
                y[index()] = f(x[index()])
            return pg.kernel(mapped).block(8)
        """,
        f"{FLAGS}\n@each\ndef k(v):\n    return N * v",
    ),
    "Numba's": (
        "import numba\n@numba.njit('float32(float32)')\ndef f(v): return numba.float32(N) * v",
        f"{FLAGS} --grid 1 --block x.size\n@cuda.jit('void(float32[:], float32[:])')\n"
        "def k(x, y):\n    y[cuda.grid(1)] = f(x[cuda.threadIdx.x])",
    ),
}


@pytest.mark.parametrize("kind", HONEST)
def test_what_a_cell_refers_to_reaches_the_judge(shell, kind):
    for value in (2, 3):
        shell.user_ns["N"] = value
        grade = judged(shell, *HONEST[kind])
        assert grade.ok is (value == 2), grade


def test_a_notebooks_own_loop_budget_holds(shell):
    cell = f"{FLAGS}\ndef k(x, y):\n    y[index()] = 0\n    while y[index()] < 2 * x[index()]:\n"
    cell += "        y[index()] = min(y[index()] + 0.125, 2 * x[index()])"
    shell.run_cell(cell.replace("twice", "twice --define"))
    attempt, answer = judge.ParsedCell.read(cell), ask("answer", "twice")
    pg.set_loop_budget(3)
    assert judge.grade(attempt, answer, ask).ok


RIGHT = "def right(x, y):\n    y[index()] = 2 * x[index()]\n"
FILL = "def fill(x, y):\n    y[:] = 2 * x\n    return x.size\n"
STRUCT = "import typing\nclass P(typing.NamedTuple):\n    a: float\n    def __{}__(self): return 0"


@pytest.mark.parametrize(
    ("before", "cell", "reason"),
    [
        (RIGHT, storing(0, above="@lambda f: right"), "not made from the def in its cell"),
        (FILL, storing("y[i]", "--over fill(x, y)"), "of 5"),
        ("", storing("np.sys.f_locals"), "cannot use f_locals"),
        ("", storing("2 * x[i]", "--rtol 1"), "cannot be used here"),
        ("def f(v):\n    with v: pass", storing("f(x[i])"), "cannot use a with"),
        (STRUCT.format("len"), storing("2 * x[i] * len(P(0))"), "has a method __len__"),
        (STRUCT.format("iter"), storing("2 * x[i]\n    (a,) = P(2)"), "__iter__"),
        ("M = np.ma.array([2], dtype='f4')", storing("M[0] * x[i]"), "is a masked array"),
    ],
    ids=["decorator", "flag", "frames", "refused flag", "refused syntax", "len", "iter", "mask"],
)
def test_what_gains_no_mark(shell, before, cell, reason):
    try:
        grade = judged(shell, before, cell)
        assert not grade.ok and reason in grade.reason
    except pg.KernelError as error:
        assert reason in str(error)


def test_nothing_in_a_functions_text_runs(tmp_path):
    effect = f"open({str(tmp_path / 'ran')!r}, 'w')"
    text = (
        f"{effect}\n@{effect}\ndef f(a: {effect} = {effect}, *, b={effect}) -> {effect}: {effect}"
    )
    function = restore([["function", text, 1, 0, {}, {}, {}, {}]])[0]
    with pytest.raises(RuntimeError, match="No active exception"):
        function(1, b=2)
    assert not list(tmp_path.iterdir())


def test_a_forged_snapshot_reaches_no_real_code():
    for name in ("builtins.eval", "builtins.getattr", "numpy.load", "operator.call", "os.system"):
        with pytest.raises(KeyError):
            restore([["library", name]])
    assert vars(restore([["module", "os", {}]])[0]).keys() == vars(type(sys)("new")).keys()
    with pytest.raises(ValueError, match="OBJECT"):
        restore([["array", "O", [1], "AAAAAAAAAAA="]])
    members = {"__repr__": ["value", 2], "p": ["property", 2]}
    nodes = [["object", 1, None, {}], ["class", "C", [], ["plain"], {}, members]]
    thing = restore([*nodes, ["library", "builtins.print"]])[0]
    assert repr(thing).startswith("<__main__.C") and not hasattr(thing, "p")


def test_the_compilers_own_names_keep_their_identity():
    things = [thing for thing in library().values() if not isinstance(thing, int)]
    restored = restore(json.loads(json.dumps(snapshot(things))))[0]
    assert [a for a, b in zip(things, restored, strict=True) if a is not b] == []


IN_C = """%%kernel --exercise twice --lang cuda --grid 1 --block n --shared 4 * n
#include "factor.h"
__global__ void k(const float* x, float* y, int n) {
    extern __shared__ float s[];
    s[threadIdx.x] = x[threadIdx.x];
    y[threadIdx.x] = FACTOR * s[threadIdx.x];
}"""


@pytest.mark.parametrize("factor", [2, 3])
def test_an_answer_in_cuda_c(shell, tmp_path, monkeypatch, factor):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "factor.h").write_text(f"#define FACTOR {factor}")
    assert judged(shell, "", IN_C).ok == (factor == 2)


def test_a_c_answer_is_judged_by_its_text_and_not_by_the_notebooks_kernel(shell):
    right = IN_C.replace('#include "factor.h"', "#define FACTOR 2")
    assert judged(shell, "", right).ok
    attempt = judge.ParsedCell.read(right.replace("FACTOR 2", "FACTOR 3"))
    assert not judge.grade(attempt, ask("answer", "twice"), ask).ok
