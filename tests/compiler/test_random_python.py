"""Whatever Python it is given, the front end makes a kernel or raises an error of ours.

PLAYGROUND_RANDOM_PYTHON=30 runs 30 times as many texts.
"""

import ast
import itertools
import os
import random
import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import random_python
from kernel_text import from_text
from random_python import GLOBALS, ODDITIES, Writer

import playground as pg

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore::SyntaxWarning", "ignore:Bitwise inversion"),
]

SEEDS = range(int(os.environ.get("PLAYGROUND_RANDOM_PYTHON", 1)))
TEXTS, LAUNCHES = 2000, 12
HELPERS = Path(random_python.__file__).read_text("utf-8").splitlines()


class Sample(NamedTuple):
    text: str
    p: object
    by_block: bool

    def kernel(self, backend):
        kernel = from_text(self.text, **GLOBALS).on(backend).over(4)
        return kernel.block(4) if self.by_block else kernel

    def arguments(self):
        p = (
            self.p.copy("K")
            if isinstance(self.p, np.ndarray) and self.p.flags.writeable
            else self.p
        )
        return np.ones((4, 4), "f4"), np.ones(4, "f4"), np.arange(4, dtype="i4"), 3, p

    def __str__(self):
        return f"{self.text}with p = {self.p!r}, by {'block' if self.by_block else 'element'}"


def samples(seed):
    choose = random.Random(seed)
    while True:
        text = Writer(choose).function()
        try:
            compile(text, "", "exec")
        except SyntaxError:
            continue
        takes_oddity = choose.random() < (0.6 if re.search(r"\n.*\bp\b", text) else 0.05)
        yield Sample(
            text, choose.choice(ODDITIES) if takes_oddity else (1, 0.5), choose.randrange(4) == 0
        )


def outcome(sample):
    """The kernel either has code for both back ends, or is refused for both."""
    try:
        kernel = sample.kernel("cpu")
        kernel.source(*sample.arguments())
    except pg.CompileError as error:
        source = HELPERS if random_python.__file__ in str(error) else sample.text.splitlines()
        assert f"line {error.line} | " in str(error) and source[error.line - 1].strip(), error
        return "refused"
    except pg.LaunchError:
        # These are faults of the call, not the text: an argument or a global array may be of no
        # kind that kernels take, or read-only; and a launch may be over a limit.
        return "not launched"
    assert kernel.on("wgsl").source(*sample.arguments())
    return "compiled"


@pytest.mark.parametrize("seed", SEEDS)
def test_random_python_gives_a_kernel_or_an_error_of_ours(seed):
    outcomes, kinds = Counter(), set()
    for sample in itertools.islice(samples(seed), TEXTS):
        kinds |= {type(node) for node in ast.walk(ast.parse(sample.text))}
        try:
            outcomes[outcome(sample)] += 1
        except Exception as error:
            raise AssertionError(str(sample)) from error
    assert outcomes["compiled"] > TEXTS / 8 > outcomes["not launched"], outcomes
    of_python_3_11 = {
        kind
        for family in (ast.stmt, ast.expr, ast.operator, ast.unaryop, ast.cmpop, ast.boolop)
        for kind in family.__subclasses__()
        if kind.__name__ not in ("TypeAlias", "TemplateStr", "Interpolation")
    }
    assert not of_python_3_11 - kinds


@pytest.fixture
def short_loops():
    pg.set_loop_budget(1000)
    yield
    pg.set_loop_budget(10_000_000)


@pytest.mark.parametrize("seed", SEEDS)
def test_random_python_that_compiles_also_runs(backend, seed, short_loops):
    ran = 0
    for sample in samples(f"to run {seed}"):
        # A `range` that is known at launch has no budget, so a vast one is left out.
        if (
            re.search(r"range\(.*(\*\*|<<|\bp\b|\bg\d)", sample.text)
            or outcome(sample) != "compiled"
        ):
            continue
        try:
            sample.kernel(backend)(*sample.arguments())
            ran += 1
        except pg.KernelError as error:
            # A thread may fault: by an index, an assert, a negative power or an endless loop. A
            # device may lack a feature or the memory. It is too late to refuse the text.
            assert not isinstance(error, pg.CompileError), str(sample)
            assert error.line or isinstance(error, pg.LaunchError), f"{sample}\n{error}"
        except Exception as error:
            raise AssertionError(str(sample)) from error
        if ran == LAUNCHES:
            break
