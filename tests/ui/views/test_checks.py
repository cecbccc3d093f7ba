"""A check's state and findings in the text, the static page and the widget's state."""

import gc
import json
import re
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from kernel_text import from_text

import playground as pg
from playground.runtime.timing import Samples
from playground.tools.checking import runner
from playground.tools.comparison.report import CheckReport
from playground.ui.views.heatmaps.sheets import make_sheets
from playground.ui.views.report.page import static_html, text_table
from playground.ui.views.report.wording import rates
from playground.ui.views.widget import outputs
from playground.ui.views.widget.lifetime import ResultMemory
from playground.ui.views.widget.protocol import summarise
from playground.ui.views.widget.threads import ThreadAnswers

RACY = """
    def flip(x, y):
        s = shared(4, f32)
        t = thread_idx.x
        s[t] = x[t]  # <script>alert(1)</script>
        y[t] = s[3 - t]
"""
SCALE = "def scale(x, y):\n    i = index()\n    y[i] = 2 * x[i] + 1"


def compared(kernel, size):
    x = np.ones(size, np.float32)
    return pg.compare(kernel, x, np.zeros_like(x), on=["cpu"])._report


@pytest.fixture(scope="module")
def racy():
    return compared(from_text(RACY).grid(1).block(4), 4)


@pytest.fixture
def partial(monkeypatch):
    """One of four batches is checked: the first 126 blocks and the last two."""
    whole = compared(from_text(SCALE), 4 * 32_768).checks[0].result
    monkeypatch.setattr(runner, "QUICK_STEPS", whole.steps // 2)
    return compared(from_text(SCALE), 4 * 32_768)


def test_the_text_lists_a_finding_with_its_lines_and_hint(racy):
    text = text_table(racy)
    assert "check: unsafe (found 1 error)\n  error: race: threads race for s[" in text
    assert "    line 5 | y[t] = s[3 - t]\n" in text
    assert "Put a barrier() between lines 4 and 5" in text


def test_the_page_lists_it_and_keeps_the_users_text_as_text(racy):
    page = static_html(racy, "")
    assert "error: race" in page and re.search(r"line 5 \| y\[t] = <b .*>s\[3 - t]</b>", page)
    assert "&lt;script&gt;" in page and "<script" not in page


def test_a_partial_check_never_looks_complete(partial):
    for shown in (text_table(partial), static_html(partial, "")):
        assert "partial" in shown and "only 32,768 of 131,072 threads" in shown
        assert "clean" not in shown


def test_only_checked_blocks_are_answered_for(partial):
    answer = ThreadAnswers(partial.checks[0].result).answer
    assert answer({"kind": "outline"})["checked"] == [(0, 126), (510, 512)]
    for thread in (126 * 256 - 1, 510 * 256, 131_071):
        groups = answer({"kind": "thread", "thread": thread})["groups"]
        assert [group["members"] for group in groups] == [(thread,), (thread,)]
    for thread in (126 * 256, 510 * 256 - 1):
        assert answer({"kind": "thread", "thread": thread})["groups"] is None
        assert answer({"kind": "step", "thread": thread, "step": 0, "barriers": False}) == {
            "step": None
        }


def timed(report):
    return replace(report.runs[0], kernel=Samples(1e-6, 1e-6, 1e-6, 1))


def test_rates_come_from_the_counts():
    report = compared(from_text(SCALE), 1000)
    # Each element takes a product and a sum, and moves 8 bytes.
    assert rates(report, timed(report)) == {
        "operations": "2,000",
        "bytes": "8,000",
        "rate": "2.00 GFLOP/s",
        "intensity": "0.250 FLOP/byte",
        "estimated": False,
        "counted": "the whole launch",
    }


def test_rates_of_whole_blocks_are_scaled_and_called_an_estimate(partial):
    found = rates(partial, timed(partial))
    assert (found["operations"], found["estimated"]) == ("≈ 262,144", True)


def test_a_check_that_stopped_inside_a_batch_gives_no_rates(partial):
    (check,) = partial.checks
    stopped = replace(check.result, stopped=pg.KernelError("spent"))
    assert rates(replace(partial, checks=(replace(check, result=stopped),)), timed(partial)) is None


def test_the_state_of_a_million_threads_is_small():
    report = compared(from_text(SCALE), 1 << 20)
    assert report.checks[0].state == "complete"
    assert len(json.dumps(summarise(report, make_sheets(report)))) < 4000


def test_a_widget_counts_the_checks_arrays_and_lets_them_go():
    report = compared(from_text(SCALE), 1000)
    counts = weakref.ref(report.checks[0].result.counts["global_reads"])
    sheets = make_sheets(report)
    bare = ResultMemory().open(replace(report, checks=()), sheets, None)
    live = ResultMemory().open(report, sheets, None)
    more = sum(live.footprint.values()) - sum(bare.footprint.values())
    assert more == 4 * 4 * 1024 + 2 * 4 * 8  # four counts for 4 blocks, and lists of the blocks
    live._answer(report, sheets, {"kind": "thread", "check": 0, "thread": 5})
    del report
    live.release()
    gc.collect()
    assert counts() is None


def test_a_terminal_gets_early_results_and_progress_only_from_a_slow_check(
    racy, capsys, monkeypatch
):
    clock = [0.0]
    monkeypatch.setattr(outputs, "time", SimpleNamespace(monotonic=lambda: clock[0]))
    pending = replace(racy, checks=(CheckReport(None, "pending", "checking for races"),))
    output = outputs.TerminalOutput()
    output.show(pending)
    output.progress(1, 10)
    assert capsys.readouterr() == ("", "")
    clock[0] = 1.0
    output.progress(5, 10)
    output.progress(6, 10)
    output.finish(racy)
    assert capsys.readouterr() == (
        f"{text_table(pending)}\n{text_table(racy)}\n",
        "\rchecked 50%\n",
    )


def test_a_trace_displays_in_three_ways():
    x = np.ones(4, np.float32)
    trace = pg.check(from_text(RACY), x, x.copy(), grid=1, block=4)
    data, _ = trace._repr_mimebundle_()
    assert data["text/plain"] == repr(trace)
    assert "error: race" in data["text/html"] and "<table" not in data["text/html"]
    assert data["application/vnd.jupyter.widget-view+json"]["model_id"]


def test_checking_the_rest_revises_the_comparison_that_is_shown(monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 3000)
    monkeypatch.setattr(outputs, "RESULT_MEMORY", keeper := ResultMemory())
    kernel = from_text("def k(x, y):\n    i = index()\n    y[i] = y[i - (i == 150_000)] * x[i]")
    result = pg.compare(kernel, *np.ones((2, 300_000), np.float32), on="cpu")
    result._repr_mimebundle_()
    view = keeper._entries[0].live._view
    view._handle_custom_msg({"kind": "checkRest", "place": 0, "revision": -1}, [])
    assert result.ok and view.content["summary"]["checks"][0]["unfinished"]
    view._handle_custom_msg({"kind": "checkRest", "place": 0, "revision": 0}, [])
    assert not result.ok and view.content["summary"]["checks"][0]["verdict"] == "unsafe"
    assert view.status["rechecking"] is None
