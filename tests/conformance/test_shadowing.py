"""A name of the language that the user has bound to something else."""

import math
import re
import sys
import types

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg

X = np.float32([0.5, 1, 8, 100])
PLUS_ONE = "def plus_one(v):\n    return v + 1\n"


def run(backend, setup, expression, **names):
    if "import numba" in setup:
        pytest.importorskip("numba")
    kernel = from_text(
        f"{setup}\ndef kernel(x, y):\n    i = pg.index()\n    v = x[i]\n    y[i] = {expression}",
        pg=pg,
        **names,
    )
    y = np.zeros_like(X)
    kernel.on(backend)(X, y)
    return y


@pytest.mark.parametrize(
    ("setup", "expression", "expected"),
    [
        ("from math import log2 as log", "log(v)", np.log2(X)),
        ("log = np.log10", "log(v)", np.log10(X)),
        ("exp = pg.sqrt", "exp(v)", np.sqrt(X)),
        ("from numpy import sum", "sum(((v, v), (v, 1)))", 3 * X + 1),
        ("from numpy import arcsinh as sinh", "sinh(v)", np.arcsinh(X)),
        ("from cmath import sqrt", "sqrt(-v).imag", np.sqrt(X)),
        ("import numba\n@numba.njit\ndef sigmoid(v):\n    return v + 1", "sigmoid(v)", X + 1),
        (PLUS_ONE + "import numba\nexp = numba.njit('i4(f4)')(plus_one)", "exp(v)", X // 1 + 1),
        (PLUS_ONE + "tanh = pg.cuda.jit(plus_one, device=True)", "tanh(v)", X + 1),
        (PLUS_ONE + "sin = np.vectorize(plus_one)", "sin(v)", X + 1),
        ("from functools import partial\nabs = partial(min, 2)", "abs(v)", np.minimum(2, X)),
        (
            "from functools import partial\nexp = partial(lambda v, k=1: v * k, k=3)",
            "exp(v) + exp(v, k=2)",
            5 * X,
        ),
        (
            "class Scale:\n    k = 3\n    def __call__(self, v):\n        return self.k * v\n"
            "sqrt = Scale()",
            "sqrt(v)",
            3 * X,
        ),
        ("from numpy import maximum as min", "min(v, 2)", np.maximum(X, 2)),
        ("from numpy import abs, round", "round(abs(-v) * 1e10)", X * 1e10),
        ("f32 = np.int32", "f32(v)", X // 1),
        (
            "from types import SimpleNamespace\nrandom = SimpleNamespace(uniform=lambda a, b: a)",
            "random.uniform(7, i)",
            7,
        ),
        ("class atomic:\n    add = staticmethod(lambda a, b: a + b)", "atomic.add(v, 1)", X + 1),
        ("import operator as atomic", "atomic.add(v, 1)", X + 1),
    ],
)
def test_the_users_function_runs(backend, setup, expression, expected):
    np.testing.assert_allclose(run(backend, setup, expression), expected, 1e-5, 1e-6)


@pytest.mark.parametrize(
    ("setup", "expression", "what"),
    [
        ("from numpy import nanprod as max", "max(v, 0)", "numpy.nanprod"),
        ("from numpy import i0 as exp", "exp(v)", "numpy.i0"),
        ("from cmath import asin", "asin(v)", "cmath.asin"),
        ("from json import load", "load(x, 0, 4)[0]", "json.load"),
        (PLUS_ONE + "exp = np.vectorize(plus_one, otypes=[int])", "exp(v)", "plus_one"),
        (PLUS_ONE + "import functools\nexp = functools.cache(plus_one)", "exp(v)", "plus_one"),
        (PLUS_ONE + "import numba\nexp = numba.vectorize(plus_one)", "exp(v)", "plus_one"),
        ("random = np.random.default_rng(0)", "random.uniform(7, i)", "uniform"),
    ],
)
def test_a_function_that_no_kernel_can_call_is_named(backend, setup, expression, what):
    name = expression.partition("(")[0]
    words = f"Your {name} is .*{re.escape(what)}, and it hides the language's {name}"
    with pytest.raises(pg.CompileError, match=words):
        run(backend, setup, expression)


@pytest.mark.slow
def test_pytorchs_functions(backend):
    torch = pytest.importorskip("torch")
    got = run(backend, "", "sigmoid(v)", sigmoid=torch.sigmoid)
    np.testing.assert_allclose(got, 1 / (1 + np.exp(-X)), 1e-5)
    for other in (torch.relu, torch.nn.Tanh()):
        with pytest.raises(pg.CompileError, match="hides the language's sigmoid"):
            run(backend, "", "sigmoid(v)", sigmoid=other)


def test_scipys_functions(monkeypatch):
    special = types.SimpleNamespace(erf=np.frompyfunc(math.erf, 1, 1))
    monkeypatch.setitem(sys.modules, "scipy.special", special)
    np.testing.assert_allclose(
        run("sim", "", "erf(v)", erf=special.erf), [math.erf(v) for v in X], 1e-6
    )
    with pytest.raises(pg.CompileError, match="hides the language's exp"):
        run("sim", "", "exp(v)", exp=special.erf)


@pytest.mark.parametrize(
    ("setup", "expression", "expected"),
    [
        ("from numpy import *", "max(v, 2) + sum(load(x, 0, 2)) + x[round(v / 50)]", None),
        ("from math import *", "x[floor(v / 50)] + pow(v, 2) + log(v, 2) * 0", None),
        ("load, index, exp = 3, [1], np.ones(3)", "load(x, 0, 2)[1] * exp(0 * v)", 1),
        (PLUS_ONE + "sigmoid = pg.kernel(plus_one)", "sigmoid(0 * v)", 0.5),
        (PLUS_ONE + "sigmoid = pg.cuda.jit(plus_one)", "sigmoid(0 * v)", 0.5),
        ("import random", "random.uniform(7, i) - pg.random.uniform(7, i)", 0),
        ("from numpy import random", "random.uniform(7, i) - pg.random.uniform(7, i)", 0),
        ("from random import random", "random.uniform(7, i) - pg.random.uniform(7, i)", 0),
        ("subgroup = np.ones(3)", "subgroup.size", 32),
    ],
)
def test_what_hides_nothing(backend, setup, expression, expected):
    expected = run(backend, "from math import floor", expression) if expected is None else expected
    np.testing.assert_allclose(run(backend, setup, expression), expected, 1e-5)


def test_a_closures_function_and_a_later_change(backend):
    def scale(x, y):
        y[pg.index()] = log(x[pg.index()])

    kernel, y = pg.kernel(scale).on(backend), np.zeros_like(X)
    for log in (np.log10, np.log2, np.log):
        kernel(X, y)
        np.testing.assert_allclose(y, log(X), 1e-5, 1e-6)
