"""`%%kernel --exercise`, and cells as people paste them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from manual import examples

from playground.compiler.diagnostics import DeviceError
from playground.devices import registry
from playground.teaching import exercise
from playground.teaching.grading import MIME_TYPE

DEFINITION, ANSWER = (example.code for example in examples("docs/how-to/exercises.md")[:2])


@pytest.fixture
def records(notebook, monkeypatch):
    """The stored form of each grade that is shown."""
    found, publisher = [], notebook.shell.display_pub
    publish = publisher.publish

    def watch(data, *args, **kwargs):
        found.extend([data[MIME_TYPE]] if MIME_TYPE in data else [])
        publish(data, *args, **kwargs)

    monkeypatch.setattr(publisher, "publish", watch)
    notebook.run(f"import playground as pg\n{DEFINITION}")
    yield found
    exercise.MADE.clear()


def test_the_manuals_example(notebook, records):
    assert "✓ Solved" in notebook.run(ANSWER)
    (record,) = records
    assert isinstance(record.pop("seed"), int) and "clean check" in record.pop("reason")
    assert record == {"version": 1, "exercise": "differences", "ok": True, "size": [1000]}
    assert notebook["differences"].last.ok
    assert notebook["x"].tolist() == list(range(8)) and (notebook["y"] == -1).all()
    notebook.run("differences(x, y[:7])")
    assert notebook["y"].tolist() == [1] * 7 + [-1]


def test_a_device_that_cannot_run_a_right_answer_is_named(notebook, records, wgsl, monkeypatch):
    narrow = replace(wgsl.limits(), threads=2)
    monkeypatch.setattr(wgsl, "limits", lambda: narrow)
    monkeypatch.setattr(registry.host(), "unavailable", lambda: "there is no Numba")
    for flags, words in {
        "": r"wgsl could not run it \(a block of \d+ threads is too large; the limit on wgsl is 2",
        "--on cpu": r"cpu could not run it \(.*there is no Numba",
    }.items():
        shown = notebook.run(ANSWER.replace("--exercise", f"{flags} --exercise"))
        assert re.search(f"✓ Solved.*{words}", shown) and records[-1]["ok"]
        assert list(notebook["differences"].last.runs) == ["sim"]
    assert "Not solved" in notebook.run(ANSWER.replace("- x[i]", "+ x[i]"))


def test_a_gpu_that_keeps_failing_gives_an_error_and_no_grade(notebook, records, wgsl, monkeypatch):
    monkeypatch.setattr(wgsl, "why_busy", lambda: "it is still working")
    error = notebook.fail(ANSWER.replace("--exercise", "--on wgsl --exercise"))
    assert isinstance(error, DeviceError) and records == []


def test_a_failure_shows_its_input_and_lets_the_notebook_go_on(notebook, records):
    from playground.ui.views.heatmaps.sheets import make_sheets

    shown = notebook.run(ANSWER.replace("x[i + 1] - x[i]", "x[i] - x[i + 1]"))
    assert "✕ Not solved yet" in shown and re.search(r"x = \[.*,.*\]\n  expected y = \[", shown)
    assert "--rtol" not in shown and "--partial" not in shown
    assert (records[0]["ok"], records[0]["size"]) == (False, [1])
    output, given = make_sheets(notebook.report("differences"))
    assert (output.name, given.name) == ("y", "x (input)")
    assert np.diff(given.panels[0].values) == output.panels[0].values


@pytest.mark.parametrize("edit", [("x[i + 1]", "z"), ("if i", "if if"), ("(x, y)", "(a, y)")])
def test_an_error_is_a_failed_attempt_too(notebook, records, edit):
    error = notebook.fail(ANSWER.replace(*edit))
    assert [(r["ok"], r["size"]) for r in records] == [(False, None)]
    assert records[0]["reason"].startswith(type(error).__name__)


@pytest.mark.parametrize(
    "flag",
    [
        *("--ref x", "--args x, y", "--rtol 1", "--atol 9", "--partial", "--zero y"),
        *("--no-check", "--unchecked", "--block 1", "--lang wgsl"),
    ],
)
def test_flags_that_would_change_the_task_are_refused(notebook, records, flag):
    notebook.fail(ANSWER.replace("differences\n", f"differences {flag}\n", 1))
    assert f"{flag.split()[0]} cannot be used here" in notebook.output
    assert not records[0]["ok"]


def test_the_open_parts_of_the_launch_are_the_learners(notebook, records):
    notebook.run(ANSWER.replace("differences\n", "differences --on sim --grid 1\n", 1))
    notebook.run(
        ANSWER.replace("differences\n", "differences --on sim --grid y.size // 64 + 1\n", 1)
    )
    assert [(r["ok"], r["size"]) for r in records] == [(False, [65]), (True, [1000])]


def test_a_misspelt_exercise(notebook, records):
    notebook.fail(ANSWER.replace("--exercise differences", "--exercise diferences"))
    assert notebook.underlined() == "diferences" and "Did you mean differences" in notebook.output
    assert records == []


QUICK = ANSWER.replace("differences\n", "differences --on sim\n", 1)


@pytest.mark.parametrize(
    "pasted",
    [
        QUICK.replace("\n", "\r\n"),
        QUICK.replace("    ", "\t"),
        "".join(f"    {line}" for line in QUICK.splitlines(keepends=True)),
        "".join(f"\t{line}\r\n" for line in QUICK.splitlines()),
        QUICK.replace("\n", "\n  "),
        QUICK.replace(" --", "\N{NO-BREAK SPACE}--").replace("on sim", "on\N{NO-BREAK SPACE}sim"),
        f"# mine\r\n\r\n{QUICK}",
    ],
)
def test_pasted_cells_run_the_same(notebook, records, pasted):
    assert notebook.shell.run_cell(pasted).success
    assert [record["ok"] for record in records] == [True]


@pytest.mark.parametrize(
    ("old", "new", "name"),
    [
        ("    ", "\N{NO-BREAK SPACE}" * 4, "no-break space"),
        ("i = ", "i\N{NARROW NO-BREAK SPACE}= ", "narrow no-break space"),
        ("y[i]", "y\N{ZERO WIDTH SPACE}[i]", "zero width space"),
        ("] - x", "] \N{EN DASH} x", "en dash"),
        ("] - x", "] \N{MINUS SIGN} x", "minus sign"),
        ("--exercise", "\N{EM DASH}exercise", "em dash"),
        ("--on", "\N{EN DASH}on", "en dash"),
        ("--on", "\N{NON-BREAKING HYPHEN}\N{NON-BREAKING HYPHEN}on", "non-breaking hyphen"),
        ("--on", "\N{ZERO WIDTH SPACE}--on", "zero width space"),
        ("sim", "\N{LEFT SINGLE QUOTATION MARK}sim\N{RIGHT SINGLE QUOTATION MARK}", "left single"),
        ("        y[i]", "\ty[i]", "with tabs"),
        ("    if i", "\tif i", "tab"),
        ("(x, y)", "\N{FULLWIDTH LEFT PARENTHESIS}x, y)", "Type a plain ("),
    ],
)
def test_a_character_that_python_cannot_read_is_named(notebook, records, old, new, name):
    error = notebook.shell.run_cell(QUICK.replace(old, new)).error_in_exec
    assert name in str(error), error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "name"),
    [("  y", "\N{ZERO WIDTH SPACE} y", "zero width"), ("- 1", "\N{EN DASH} 1", "en dash")],
)
def test_it_is_named_in_wgsl_too(notebook, both_backends, old, new, name):
    cell = (
        "%%kernel --lang wgsl --grid 1\n"
        "@group(0) @binding(0) var<storage, read_write> y: array<f32>;\n"
        "@compute @workgroup_size(1) fn k() {\n  y[0] = y[1] - 1;\n}"
    )
    notebook.run(cell)
    error = notebook.fail(cell.replace(old, new))
    assert name in str(error) and error.line == 4
