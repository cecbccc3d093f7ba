"""The simulator's checks under the magic and `pg.compare`."""

import re

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg
from playground.devices import registry
from playground.tools.checking import runner

# Every thread stores what is there already, so the numbers are right in any order.
RACY = """%%kernel --on cpu --ref "dict(y=x)" {flags}
def copy(x, y):
    i = index()
    y[i] = x[i]
    x[i] = x[i] + x[0]
"""


@pytest.fixture
def small_allowance(monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 3000)


@pytest.mark.parametrize("flags", ["", "--check"])
def test_a_race_fails_the_verdict_though_the_numbers_match(notebook, flags):
    output = notebook.run(RACY.format(flags=flags))
    (run,), (check,) = notebook.report("copy").runs, notebook.report("copy").checks
    assert (run.verdict, check.state) == ("fail", "complete")
    assert run.reason.endswith("but the check found a race on line 5")
    assert not notebook["copy"].last.ok and notebook["copy"].last.runs["cpu"].mismatches == 0
    assert "threads race for x[0]" in output
    np.testing.assert_array_equal(notebook["y"], notebook["x"])


def test_no_check_says_that_nothing_was_checked(notebook):
    assert "not checked for races" in notebook.run(RACY.format(flags="--no-check"))
    assert notebook["copy"].last.ok


def test_the_two_flags_exclude_each_other(notebook):
    assert isinstance(notebook.fail(RACY.format(flags="--check --no-check")), pg.LaunchError)
    assert notebook.underlined() == "--no-check"


def test_a_warning_leaves_the_verdict_alone(notebook):
    cell = "%%kernel --on cpu --over 8\ndef fill(y):\n    for k in range(8):\n        y[k] = k\n"
    assert "redundant_write" in notebook.run(cell)
    assert notebook["fill"].last.ok


def test_the_check_starts_from_the_original_arguments_and_writes_nothing_back(notebook):
    cell = "%%kernel --on sim,cpu --check\ndef step(x):\n    i = index()\n    assert x[i] == i\n"
    notebook.run(cell + "    x[i] += 1\n    print('once') if i == 0 else None\n")
    assert notebook.output.count("once") == 1
    assert notebook.report("step").checks[0].state == "complete"
    np.testing.assert_array_equal(notebook["x"], np.arange(8) + 1)


LATE_RACE = """%%kernel --on cpu {flags}
def late(x):
    i = index()
    x[i] = x[i - 1] if i == 700_000 else 1
"""


def test_a_quick_check_of_a_large_launch_is_never_called_complete(notebook, small_allowance):
    notebook.run("x = np.zeros(1_000_000, np.float32)")
    output = notebook.run(LATE_RACE.format(flags=""))
    assert notebook.report("late").checks[0].state == "partial"
    assert (
        "only 32,576 of 1,000,000 threads were checked, the first and last blocks among them"
        in output
    )
    assert notebook["late"].last.ok
    notebook.run(LATE_RACE.format(flags="--check"))
    assert notebook.report("late").checks[0].state == "complete"
    assert not notebook["late"].last.ok


CLAMPED = """%%kernel --on {backend} --grid 391 --block 256 --ref "x.sum(1)" --zero sums
def row_sums(x, sums):
    row = min(global_idx.x, x.shape[0] - 1)
    for k in range(x.shape[1]):
        sums[row] += x[row, k]
"""


@pytest.mark.parametrize("backend", ["cpu", "wgsl"], indirect=True)
def test_a_race_in_the_last_block_alone_fails_by_default(notebook, backend):
    notebook.run("x, sums = np.ones((100_001, 128), np.float32), np.zeros(100_001, np.float32)")
    notebook.run(CLAMPED.format(backend=backend))
    (run,), (check,) = notebook.report("row_sums").runs, notebook.report("row_sums").checks
    assert (run.verdict, check.state) == ("fail", "partial")
    assert [(f.kind, f.index) for f in check.result.findings] == [("race", (100_000,))]


def test_a_store_of_the_same_value_is_only_a_warning(notebook, backend):
    notebook.run("v = np.arange(5, 37, dtype=np.float32)")
    flags = f'--on {backend} --block 32 --grid 1 --ref "np.full_like(v, v[0])"'
    output = notebook.run(
        f"%%kernel {flags}\ndef spread(v):\n    t = thread_idx.x\n    v[t] = v[0]"
    )
    assert "warning: redundant_write: v[0] is stored again" in output
    assert notebook["spread"].last.ok


def test_a_whole_check_beyond_the_budget_stops_the_cell(notebook, monkeypatch):
    monkeypatch.setattr(registry.simulator(), "steps", 20)
    error = notebook.fail(LATE_RACE.format(flags="--check"))
    assert error.line == 4 and "pg.set_sim_budget(steps=n)" in str(error)
    assert notebook.report("late").checks[0].state == "partial"


def test_a_control_checks_again(notebook):
    cell = "%%kernel --on cpu\ndef shift(x, by=0):\n    i = index()\n    x[i] = x[(i + by) % 8]\n"
    notebook.run(cell)
    report = notebook.report("shift")
    assert [each.runs[0].verdict for each in (report, report.rerun({"by": 1}))] == ["ran", "fail"]


def test_compare_checks_each_kernel_by_itself():
    x, y = np.zeros((2, 8), np.float32)
    kernels = {"good": from_body("y[i] = x[i]"), "bad": from_body("y[i] = x[i] * y[0]")}
    result = pg.compare(kernels, x, y, ref=x, on="cpu")
    assert [run.ok for run in result.runs.values()] == [True, False]
    assert pg.compare(kernels, x, y, ref=x, on="cpu", check=False).ok
    with pytest.raises(pg.LaunchError, match="check takes True, False or None"):
        pg.compare(kernels, x, y, check="yes")


def test_a_kernels_own_parameter_named_check_still_gets_the_keyword():
    result = pg.compare(from_body("y[i] = check", "y, check"), np.zeros(2, int), check=7, on="cpu")
    assert result.runs["cpu"].outputs["y"].tolist() == [7, 7]


def test_one_new_output_cannot_be_given_twice(notebook):
    cell = "%%kernel --args x, new, new --ref x, x\ndef both(a, b, c):\n    i = index()\n"
    error = notebook.fail(cell + "    b[i] = c[i] = a[i]\n")
    assert "new is given for both b and c" in str(error)


def test_the_hint_names_the_budget_that_a_whole_check_needs(notebook, small_allowance, monkeypatch):
    monkeypatch.setattr(registry.simulator(), "steps", 5000)
    notebook.run("x = np.zeros(1_000_000, np.float32)")
    (advice,) = re.findall(
        r"pg.set_sim_budget\(steps=\w+\)", notebook.run(LATE_RACE.format(flags=""))
    )
    eval(advice)
    notebook.run(LATE_RACE.format(flags="--check"))
    assert notebook.report("late").checks[0].state == "complete"
