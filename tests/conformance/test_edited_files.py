"""Kernels whose functions come from a file that is edited after its import."""

import importlib
import linecache
import sys

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

TEXT = """
import math
from typing import NamedTuple
import playground as pg

def helper(v):
    return math.floor(v) * 2 if v in (1, 2, 3) else 0

first, second = (lambda v: v * 2), (lambda v: v + 7)

def making(k):
    def inner(v):
        return v * k * 2
    return inner

class Box(NamedTuple):
    v: float
    def doubled(self):
        return self.v * 2

def whole(x, y):
    y[pg.index()] = x[pg.index()] * 2
"""
CALLS = ["m.helper(x[i])", "m.first(x[i])", "inner(x[i])", "m.Box(x[i]).doubled()", None]


@pytest.fixture
def module(tmp_path, monkeypatch):
    (tmp_path / "edited.py").write_text(TEXT)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield importlib.import_module("edited")
    del sys.modules["edited"]


def edit(module, text):
    with open(module.__file__, "w") as file:
        file.write(text)


def run(backend, module, call):
    names = {"m": module, "inner": module.making(1)}
    kernel = from_body(f"y[i] = {call}", **names) if call else pg.kernel(module.whole)
    y = np.zeros(3, np.float32)
    kernel.on(backend)(np.float32([1, 2, 3]), y)
    return y.tolist()


@pytest.mark.parametrize("call", CALLS)
def test_an_edit_takes_effect_only_once_it_is_loaded(backend, module, call):
    edit(module, TEXT.replace("* 2", "* 3"))
    with pytest.raises(pg.CompileError, match=r"edited.py has been edited(.|\n)*reload\(edited\)"):
        run(backend, module, call)
    assert run(backend, importlib.reload(module), call) == [3, 6, 9]


@pytest.mark.parametrize("call", CALLS)
def test_an_edit_elsewhere_in_the_file_does_no_harm(module, call):
    edit(module, "# A comment\n\nimport os\n" + TEXT.replace("+ 7", "+ 8"))
    assert run("sim", module, call) == [2, 4, 6]


@pytest.mark.parametrize("text", [TEXT.replace("* 2", "* 30"), "def helper(v", ""])
def test_text_that_python_remembers_is_used(module, text):
    linecache.getlines(module.__file__)
    edit(module, text)
    assert run("sim", module, CALLS[0]) == [2, 4, 6]


@pytest.mark.parametrize(
    ("old", "new"), [("* 2", "* 2.0"), ("floor", "trunc"), ("2, 3", "2, 4"), (" in ", " not in ")]
)
def test_small_edits_are_noticed(module, old, new):
    edit(module, TEXT.replace(old, new))
    with pytest.raises(pg.CompileError, match="has been edited"):
        run("sim", module, CALLS[0])
