"""Which runs of a cell make a new version, and what is kept of each."""

import gc
import weakref

import pytest

from playground.ui.notebook import history
from playground.ui.views.widget.versions import version_diff, version_table

CELL = """%%kernel --on sim {flags}
def {name}(x, y):
    i = index()
    y[i] = {value}
"""


@pytest.fixture
def edit(notebook):
    """Runs the cell, and gives its versions."""

    def edit(value="2 * x[i]", flags="", name="scale"):
        notebook.run(CELL.format(value=value, flags=flags, name=name))
        return notebook.report(name).versions

    return edit


def newest(versions):
    return version_table(versions)["rows"][0]


def test_an_edit_makes_a_version_with_its_own_time_and_diff(notebook, edit):
    edit()
    first = notebook.report("scale").runs[0].kernel
    versions = edit("x[i] + x[i]")
    times = [version.runs["sim"].times for version in versions]
    assert times == [(first,), (notebook.report("scale").runs[0].kernel,)]
    assert version_diff(versions, 2)["lines"] == [
        "     i = index()",
        "-    y[i] = 2 * x[i]",
        "+    y[i] = x[i] + x[i]",
    ]


def test_running_again_adds_a_time_and_no_version(edit):
    counts = [len(edit("2 * x[i]" + "\n" * blank)[-1].runs["sim"].times) for blank in range(4)]
    assert counts == [1, 2, 3, 3]
    assert [version.number for version in edit()] == [1]


def test_what_changes_outside_the_cell_makes_a_version_too(notebook, edit):
    notebook.run("FACTOR = 2\ndef helper(v):\n    return v + 1")
    value = "FACTOR * helper(x[i])"
    edit(value)
    notebook.run("FACTOR = 3")
    assert newest(edit(value))["changes"] == "FACTOR: 2 → 3"
    notebook.run("def helper(v):\n    return v + 2")
    assert "+    return v + 2" in version_diff(edit(value), 3)["lines"]
    notebook.run("x, y = np.ones((2, 16), np.float32)")
    row = newest(edit(value))
    assert row["changes"] == "x: float32 (8,) → float32 (16,); y: float32 (8,) → float32 (16,)"
    assert row["cells"][0]["effect"] == "not comparable with v3: other shapes or dtypes"


def test_a_race_that_the_check_finds_makes_a_version_wrong(edit):
    edit("x[i]", "--ref x")
    (cell,) = newest(edit("x[i] + 0 * y[0]", "--ref x"))["cells"]
    assert (cell["verdict"], cell["effect"]) == ("fail", "wrong, so not compared")
    assert newest(edit("x[i] + 0 * y[0]", "--ref x --no-check"))["changes"] == (
        "not checked for races"
    )


@pytest.mark.parametrize("place", ["wgsl", "cpu"])
def test_code_is_called_the_same_only_if_it_is(notebook, both_backends, place):
    def effect(flags, ending):
        notebook.run(
            f"%%kernel --on {place} {flags}\ndef pick(x, y):\n    i = index()\n"
            f"    y[i] = x[int(x[i])]{ending}"
        )
        return newest(notebook.report("pick").versions)["cells"][0]["effect"]

    effect("", "")
    assert effect("--ref x", "") == "same code as v1"
    assert "same code" not in effect("--ref x --unchecked", "")
    assert "same code" not in effect("--unchecked", " + 1")


def test_a_cell_that_runs_nowhere_makes_no_version(notebook, edit):
    edit()
    for value in ("x[i + 1]", "unknown"):
        notebook.fail(CELL.format(value=value, flags="", name="scale"))
    assert [version.number for version in edit("x[i]")] == [1, 2]


def test_only_the_latest_versions_and_kernels_are_kept(edit, monkeypatch):
    monkeypatch.setattr(history, "_MOST_VERSIONS", 3)
    monkeypatch.setattr(history, "_MOST_KERNELS", 2)
    edit(name="forgotten")
    for factor in range(5):
        versions = edit(f"{factor} * x[i]")
    assert [version.number for version in versions] == [3, 4, 5]
    assert len(edit(name="other")) == 1
    assert edit("x[i]")[-1].number == 6
    assert len(edit("x[i]", name="forgotten")) == 1


def test_a_version_keeps_no_array(notebook, edit):
    edit()
    arrays = [
        weakref.ref(a) for a in (notebook["x"], notebook["scale"].last.runs["sim"].outputs["y"])
    ]
    notebook.run("x = x + 1")
    assert len(edit("x[i]")) == 2
    gc.collect()
    assert [array() for array in arrays] == [None, None]
