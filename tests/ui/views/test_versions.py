"""What the table of versions says of each edit. The times are given here."""

from dataclasses import replace

import pytest

from playground.runtime.timing import Samples
from playground.tools.comparison.report import Version, VersionRun
from playground.ui.views.widget.versions import version_diff, version_table

TIMES = "\N{MULTIPLICATION SIGN}"


def ran(*medians, verdict="pass", count=9, device="a device", code=None):
    """Its runs spread over a tenth either way."""
    times = tuple(Samples(median, 0.9 * median, 1.1 * median, count) for median in medians)
    return VersionRun(device, code, verdict, times)


def version(number, text="", **runs):
    return Version(number, (text,), {}, "x", (("float32", (8,)),), True, runs)


def effects(*runs):
    table = version_table([version(number, cpu=run) for number, run in enumerate(runs, 1)])
    cells = [row["cells"][0] for row in table["rows"]]
    return [(cell["effect"], cell["effectTone"]) for cell in cells[::-1]]


@pytest.mark.parametrize(
    ("old", "new", "effect", "tone"),
    [
        (ran(4), ran(1), f"4.0{TIMES} faster than v1", "good"),
        (ran(1), ran(4), f"4.0{TIMES} slower than v1", "plain"),
        (ran(1), ran(0.85), "no clear change from v1", "plain"),
        (ran(1, 4), ran(1), "no clear change from v1", "plain"),
        (ran(4, count=1), ran(1), f"4.0{TIMES} faster than v1, timed once", "plain"),
        (ran(4), ran(1, verdict="ran"), f"4.0{TIMES} faster than v1", "plain"),
        (ran(4), ran(1, verdict="fail"), "wrong, so not compared", "plain"),
        (ran(4), ran(verdict="error"), "", "plain"),
        (ran(4, verdict="fail"), ran(1), "", "plain"),
        (ran(4, code=7), ran(1, code=7), "same code as v1", "plain"),
        (ran(4), ran(1, device="another"), "not comparable with v1: another device", "warn"),
    ],
)
def test_only_a_clear_gain_of_a_run_that_passes_is_a_win(old, new, effect, tone):
    assert effects(old, new)[1] == (effect, tone)


def test_a_wrong_version_is_no_baseline():
    *_, last = effects(ran(4), ran(0.1, verdict="fail"), ran(verdict="error"), ran(2))
    assert last == (f"2.0{TIMES} faster than v1", "good")


def test_where_back_ends_differ_neither_is_compared():
    old = version(1, wgsl=ran(4, verdict="ran"), cpu=ran(4, verdict="agree"))
    new = version(2, wgsl=ran(1, verdict="ran"), cpu=ran(1, verdict="differ"))
    cells = version_table([old, new])["rows"][0]["cells"]
    assert [cell["effect"] for cell in cells] == ["results differ, so not compared"] * 2


def test_each_back_end_is_compared_with_its_own_last_run():
    table = version_table(
        [version(1, wgsl=ran(4)), version(2, cpu=ran(9)), version(3, wgsl=ran(2))]
    )
    assert table["backends"] == ["wgsl", "cpu"]
    wgsl, cpu = table["rows"][0]["cells"]
    assert (wgsl["effect"], cpu) == (f"2.0{TIMES} faster than v1", None)


def test_a_row_names_what_the_text_does_not_show():
    old = replace(version(5, "a\nb\nc", cpu=ran(1)), settings=dict.fromkeys("pqrst", "1"))
    new = replace(version(6, "a\nB\nC\nD", cpu=ran(1)), settings=dict.fromkeys("pqrst", "2"))
    newest, oldest = version_table([old, new])["rows"]
    assert (newest["edit"], newest["changes"]) == (
        "3 lines",
        "p: 1 → 2; q: 1 → 2; r: 1 → 2; 2 more",
    )
    assert (oldest["edit"], oldest["changes"]) == ("", "the oldest that is kept")


def test_a_diff_marks_its_gaps_and_is_bounded():
    lines = [f"@@ {number}" for number in range(100)]
    first, second = version(4, "\n".join(lines)), version(5, "\n".join(["--- a", *lines[1:-1]]))
    versions = [first, second, version(6, "x" * 1000)]
    assert version_diff(versions, 5)["lines"] == [
        "-@@ 0",
        "+--- a",
        " @@ 1",
        "…",
        " @@ 98",
        "-@@ 99",
    ]
    long = version_diff(versions, 6)
    assert (len(long["lines"]), long["more"]) == (40, 60)
    assert len(version_diff([version(1), version(2, "x" * 1000)], 2)["lines"][-1]) == 160
    for number in (4, 7):
        with pytest.raises(ValueError, match="not kept"):
            version_diff(versions, number)
