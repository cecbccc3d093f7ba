"""The widget's Python side: its controls, its replies, and how long it keeps its arrays."""

import asyncio
import gc
import threading
import weakref

import ipywidgets
import numpy as np
import pytest
from sample_reports import ramp, report, run, span

from playground.compiler.diagnostics import CompileError
from playground.tools.comparison.report import Control
from playground.ui.views.heatmaps.sheets import make_sheets
from playground.ui.views.widget.lifetime import ResultMemory


class Page:
    """Stands in for a browser that has been sent one widget."""

    def __init__(self, keeper, made, key=None):
        self.root = keeper.open(made, make_sheets(made), key).root
        self.view = getattr(self.root, "children", [self.root])[0]
        self.replies = []
        self.view.send = lambda message, buffers=None: self.replies.append(message)

    def send(self, **message):
        self.view._handle_custom_msg({"revision": self.view.content["revision"], **message}, [])
        return self.replies.pop() if self.replies else None

    def show(self, shown=True):
        self.send(kind="presence", shown=shown)
        return self

    def first_value(self):
        reply = self.send(kind="element", sheet=0, index=[1])
        return reply["result"]["readings"][0]["text"] if "result" in reply else None

    def inputs(self, place=0):
        return self.root.children[1].children[place].children

    def reset(self):
        self.root.children[1].children[-1].click()


def scaled(calls, alpha=2.0, tile=16):
    def rerun(changes):
        calls.append(dict(changes))
        if changes.get("TILE", tile) < 1:
            raise CompileError("TILE must be positive", span(2), "Try 16.")
        return scaled(calls, changes.get("alpha", alpha), changes.get("TILE", tile))

    controls = (Control("alpha", alpha, False), Control("TILE", tile, True))
    return report(None, alpha * ramp(4), controls=controls, rerun=rerun)


def open_models():
    return len(ipywidgets.Widget.get_manager_state()["state"])


def test_controls_run_again_in_place_and_reset_needs_no_run():
    calls = []
    page = Page(ResultMemory(), scaled(calls))
    page.inputs(0)[1].value = 3.0
    page.inputs(1)[1].index += 1
    assert calls == [{"alpha": 3.0}, {"alpha": 3.0, "TILE": 32}]
    assert (page.first_value(), page.view.status["changes"]) == ("3.0", "alpha = 3.0, TILE = 32")
    page.reset()
    assert len(calls) == 2
    assert (page.first_value(), page.inputs(0)[1].value) == ("2.0", 2.0)


def test_a_typed_value_need_not_be_on_the_slider():
    calls = []
    field, slider = Page(ResultMemory(), scaled(calls)).inputs(0)
    field.value = 1e6
    assert calls == [{"alpha": 1e6}]
    assert slider.value == max(slider.options)


def test_a_value_that_fails_shows_its_error_and_keeps_the_results():
    page = Page(ResultMemory(), scaled([]))
    page.inputs(1)[0].value = 0
    assert page.view.status["error"].startswith("CompileError: TILE must be positive\n  line 2 |")
    assert (page.view.status["running"], page.first_value()) == (False, "2.0")
    page.inputs(1)[0].value = 8
    assert page.view.status["error"] == ""


@pytest.mark.parametrize(
    ("value", "typed", "expected"),
    [
        (True, False, False),
        ("sum", "max", "max"),
        (0, -5, -5),
        (-7, 3, 3),
        (0.0, 0.5, 0.5),
        (5e-324, 1.0, 1.0),
        (2**62, str(2**62 + 1), 2**62 + 1),
        (np.inf, "1.5", 1.5),
    ],
)
def test_each_kind_of_value_keeps_its_type(value, typed, expected):
    calls = []

    def rerun(changes):
        calls.append(changes["v"])
        return report(None, ramp(4))

    made = report(None, ramp(4), controls=(Control("v", value, False),), rerun=rerun)
    Page(ResultMemory(), made).inputs()[0].value = typed
    assert list(map(repr, calls)) == [repr(expected)]


def test_changes_from_a_subshell_run_once_on_the_thread_that_runs_cells():
    threads = []

    def rerun(changes):
        threads.append((threading.current_thread(), dict(changes)))
        return report(None, ramp(4))

    async def cell():
        made = report(None, ramp(4), controls=(Control("n", 1, False),), rerun=rerun)
        field = Page(ResultMemory(), made).inputs()[0]
        subshell = threading.Thread(target=lambda: [field.set_trait("value", n) for n in (2, 3)])
        subshell.start()
        subshell.join()
        await asyncio.sleep(0)

    main = threading.Thread(target=lambda: asyncio.run(cell()))
    main.start()
    main.join()
    assert threads == [(main, {"n": 3})]


def test_every_request_gets_a_reply():
    def broken():
        raise RuntimeError("no assembler")

    page = Page(ResultMemory(), report(None, runs=(run("cpu", {}, extra_listings={"IR": broken}),)))
    assert "no assembler" in page.send(id=1, kind="listing", run=0, listing=1)["error"]
    assert "unknown request" in page.send(id=2, kind="dance")["error"]
    assert page.send(id=3, kind="source", revision=-1) == {"id": 3, "gone": True}


@pytest.mark.parametrize("leaves_first", [True, False])
def test_running_a_cell_again_frees_its_last_output(leaves_first):
    keeper, arrays, counts, last = ResultMemory(), [], [], None
    for _ in range(5):
        made = scaled([])
        arrays.append(weakref.ref(made.runs[0].outputs["y"].values))
        if last and leaves_first:
            last.show(False)
        page = Page(keeper, made, "cell").show()
        if last and not leaves_first:
            last.show(False)
        last = page
        counts.append(open_models())
    gc.collect()
    assert [array() is not None for array in arrays] == [False] * 4 + [True]
    assert len(set(counts)) == 1


def test_an_output_on_the_page_outlives_any_number_of_others_with_its_key():
    keeper = ResultMemory()
    first = Page(keeper, report(None, ramp(4)), "cell").show()
    for _ in range(80):
        Page(keeper, report(None, ramp(4)), "cell")
    assert first.first_value() == "1.0"


@pytest.mark.parametrize("key", ["cell", None])
def test_unseen_outputs_do_not_pile_up(key):
    keeper, arrays, before = ResultMemory(), [], open_models()
    for _ in range(150):
        values = ramp(4)
        arrays.append(weakref.ref(values))
        page = Page(keeper, report(None, values), key)
        if key is None:
            page.show().show(False)
    gc.collect()
    assert sum(array() is not None for array in arrays) <= 10
    assert open_models() - before <= 2 * 66


def test_over_the_memory_budget_the_oldest_output_says_that_it_let_go():
    keeper = ResultMemory(total_bytes=2 * ramp(4).nbytes)
    pages = [Page(keeper, scaled([])).show() for _ in range(3)]
    assert [page.view.status["released"] for page in pages] == [True, False, False]
    assert [page.first_value() for page in pages] == [None, "2.0", "2.0"]
    assert pages[0].view.comm is not None
    assert all(widget.disabled for widget in pages[0].inputs())
