"""Random race-free kernels, against an independent evaluation of their text.

PLAYGROUND_RANDOM_KERNELS=5000 runs that many distinct kernels on each back end. A shard is one test
with a seed of its own, so `pytest -n` spreads them.
"""

import ast
import contextlib
import dataclasses
import io
import itertools
import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import hypothesis
import lockstep
import numpy as np
import pytest
from kernel_text import from_text
from kernel_writer import TAPE_BYTES, TAPES, tapes, write_case

from playground.devices.cpu import machine

pytestmark = pytest.mark.slow

KERNELS = int(os.environ.get("PLAYGROUND_RANDOM_KERNELS", 40))
SHARDS = math.ceil(KERNELS / (20 if KERNELS > 200 else 10))


def evaluated(case):
    """The arguments after the launch, and what it prints."""
    arguments = case.arguments()
    return arguments, lockstep.evaluate(case.text, case.launch, arguments.values())


def configured(case, backend):
    kernel, launch = from_text(case.text).on(backend), case.launch
    return kernel.over(launch.over) if launch.over else kernel[launch.grid, launch.block]


def launched(case, backend):
    kernel, arguments = configured(case, backend), case.arguments()
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        kernel(**arguments)
    return arguments, printed.getvalue()


def compare(got, expected):
    for name, value in expected[0].items():
        np.testing.assert_array_equal(got[0][name], value, f"in {name}", strict=True)
    assert got[1] == expected[1], "in what is printed"


def is_substantial(case, expected):
    """It is long, nests its control flow, and gives its threads many different results."""

    def depth(node):
        inner = max(map(depth, ast.iter_child_nodes(node)), default=0)
        return inner + isinstance(node, ast.If | ast.For | ast.While)

    kernel = ast.parse(case.text).body[-1]
    statements = sum(isinstance(node, ast.stmt) for node in ast.walk(kernel))
    return statements >= 20 and depth(kernel) >= 2 and np.unique(expected[0]["y"]).size >= 5


class OutOfTime(BaseException):
    """Leaves Hypothesis, which would go on shrinking for minutes."""


def search(seed, count, check, seconds_of_shrinking=30):
    """Calls `check(case, expected)` for this many kernels, and gives their texts.

    A failure is shrunk, and raised with the kernel's text.
    """
    passed, failed, deadline = set(), {}, math.inf

    @hypothesis.seed(seed)
    @hypothesis.settings(
        max_examples=count,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate, hypothesis.Phase.shrink],
        report_multiple_bugs=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(tapes)
    def run(drawn):
        nonlocal deadline
        # Hypothesis makes near copies of an example by repeating one of its parts. Those and small
        # kernels do not count, but shrinking needs both.
        hypothesis.assume(failed or len(set(drawn)) == len(drawn))
        case = write_case(drawn)
        hypothesis.note(str(case))
        if time.monotonic() > deadline:
            raise OutOfTime
        if str(case) not in failed:
            expected = evaluated(case)
            hypothesis.assume(failed or is_substantial(case, expected))
            try:
                check(case, expected)
                passed.add(case.text)
            except Exception as error:
                failed[str(case)] = error
                deadline = min(deadline, time.monotonic() + seconds_of_shrinking)
        if str(case) in failed:
            raise failed[str(case)]

    try:
        run()
    except OutOfTime:
        smallest = min(failed, key=len)
        failed[smallest].add_note(smallest)
        raise failed[smallest] from None
    return passed


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_kernels(shard, backend):
    share, ran = len(range(shard, KERNELS, SHARDS)), []

    def check(case, expected):
        compare(launched(case, backend), expected)
        ran.append(is_substantial(case, expected))

    texts = search(shard, share, check)
    assert len(texts) == sum(ran) == share


def first_case(wanted, unwanted=None):
    """The first kernel of a fixed series whose text holds all that is wanted."""
    for seed in itertools.count():
        choose = random.Random(seed)
        case = write_case([choose.randbytes(TAPE_BYTES) for _ in range(TAPES)])
        fits = all(part in case.text for part in wanted) and not (
            unwanted and unwanted in case.text
        )
        if fits and is_substantial(case, evaluated(case)):
            return case


@pytest.mark.parametrize("register", [4, 8, 16])
@pytest.mark.needs("Numba")
def test_every_width_of_cpu_register_gives_the_same_results(register, monkeypatch):
    monkeypatch.setattr(machine, "vector_unit", lambda: ("any", register))
    case = first_case(["barrier()", "while", "break", "shared(45,"], unwanted="subgroup")
    assert f"LANES = {2 * register} " in configured(case, "cpu").source(**case.arguments())
    compare(launched(case, "cpu"), evaluated(case))


@pytest.mark.parametrize(
    ("right", "wrong", "place"),
    [
        ("continue", "break", "in y"),
        ("subgroup.min", "subgroup.max", "in y"),
        ("atomic.add(bins", "atomic.sub(bins", "in bins"),
        ("sep='; '", "sep=', '", "in what is printed"),
    ],
)
def test_a_planted_fault_is_caught(right, wrong, place):
    """The back end is given a slightly different text, as if it had misread the real one."""
    case = first_case([right])
    misread = dataclasses.replace(case, text=case.text.replace(right, wrong))
    with pytest.raises(AssertionError, match=place):
        compare(launched(misread, "sim"), evaluated(case))


def test_a_failure_is_shrunk_and_shows_its_kernel():
    def check(case, expected):
        arguments = case.arguments()
        printed = lockstep.evaluate(case.text.replace(">>", "<<"), case.launch, arguments.values())
        lengths.append(len(case.text))
        compare((arguments, printed), expected)

    lengths = []
    with pytest.raises(AssertionError) as caught:
        search(0, 20, check, seconds_of_shrinking=3)
    shown = [note for note in caught.value.__notes__ if "def kernel(" in note][-1]
    assert ">>" in shown and len(shown) < max(lengths) / 2


@pytest.mark.needs("processes")
def test_the_evaluator_imports_nothing_of_the_compiler():
    code = "import sys, lockstep; sys.exit('playground' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parents[1], check=True)
