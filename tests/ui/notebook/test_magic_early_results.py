"""A cell's output while its back ends finish one by one, and when they do not."""

from types import SimpleNamespace

import ipywidgets
import numpy as np
import pytest

import playground as pg
from playground.devices import registry
from playground.tools.comparison import running
from playground.ui.notebook import write_back

WIDGET = "application/vnd.jupyter.widget-view+json"
CELL = """%%kernel --on cpu,sim --ref "2 * x" {flags}
def double(x, y):
    i = index()
    y[i] = 2 * x[i]
"""
PLAIN = CELL.format(flags="")


@pytest.fixture
def shown(notebook, monkeypatch):
    """Each state of the one output that a cell makes, as a notebook's page would get it."""
    states, outputs = [], set()

    def publish(data, transient, update, **_):
        assert update == (transient["display_id"] in outputs)
        outputs.add(transient["display_id"])
        model = data.get(WIDGET, {}).get("model_id")
        widget = model and ipywidgets.widget_serialization["from_json"](f"IPY_MODEL_{model}", None)
        summary = widget and widget.content["summary"]
        text, html = data["text/plain"], data.get("text/html")
        states.append(SimpleNamespace(text=text, html=html, widget=widget, summary=summary))

    monkeypatch.setattr(notebook.shell, "kernel", object(), raising=False)
    monkeypatch.setattr(notebook.shell.display_pub, "publish", publish)
    return states


def verdicts(state):
    rows = [*state.summary["runs"], *state.summary["checks"]]
    return [row["verdict"] for row in rows], list(state.summary["awaited"])


def stop_before(monkeypatch, backend, error):
    run_candidate = running.run_candidate

    def run(job, name, *others):
        if name == backend:
            raise error
        return run_candidate(job, name, *others)

    monkeypatch.setattr(running, "run_candidate", run)


def fail_on(monkeypatch, backend):
    def refuse(*_):
        raise pg.LaunchError("this device refuses")

    monkeypatch.setattr(registry.usable(backend), "measure", refuse)


def test_one_output_gains_each_run_and_then_the_check(notebook, shown):
    notebook.run(PLAIN)
    assert list(map(verdicts, shown)) == [
        (["pass", "checking"], ["sim"]),
        (["pass", "pass", "checking"], []),
        (["pass", "pass", "clean"], []),
    ]
    first, *_, last = shown
    assert "sim: no result yet" in first.text and "sim: no result yet" in first.html
    assert "no result yet" not in last.text + last.html and "<img" in last.html
    assert first.widget is last.widget and len(last.summary["versions"]["rows"]) == 1


@pytest.mark.parametrize(("factor", "verdict"), [("0.7", "pass"), ("0.700002", "fail")])
def test_a_close_result_shows_no_pass_until_it_is_confirmed(notebook, shown, factor, verdict):
    notebook.run(PLAIN.replace('"2 * x"', '"x / 10 * 7"').replace("2 * x[i]", f"{factor} * x[i]"))
    assert list(map(verdicts, shown)) == [
        (["close, confirming", "checking"], ["sim"]),
        (["close, confirming", "close, confirming", "checking"], []),
        ([verdict, verdict, "checking"], []),
        ([verdict, verdict, "clean"], []),
    ]


def test_without_a_check_the_last_run_ends_the_output(notebook, shown):
    notebook.run(CELL.format(flags="--no-check"))
    assert verdicts(shown[-1]) == (["pass", "pass", "unchecked"], [])
    assert "<img" in shown[-1].html
    assert len(shown[-1].widget.content["summary"]["versions"]["rows"]) == 1


@pytest.mark.parametrize("error", [KeyboardInterrupt(), MemoryError()], ids=repr)
def test_a_stop_between_back_ends_takes_the_first_pass_back(notebook, shown, monkeypatch, error):
    with monkeypatch.context() as patch:
        stop_before(patch, "sim", error)
        assert isinstance(notebook.shell.run_cell(PLAIN).error_in_exec, type(error))
    first, last = shown
    assert verdicts(first)[0][0] == "pass" and first.widget.comm is None
    assert "no verdict" in last.text and (last.html, last.widget) == (None, None)
    assert notebook["double"].last is None and (notebook["y"] == -1).all()
    notebook.run(PLAIN)
    assert len(notebook.report("double").versions[-1].runs["cpu"].times) == 1


def test_an_error_on_the_second_back_end_joins_the_first_result(notebook, shown, monkeypatch):
    fail_on(monkeypatch, "cpu")
    assert "refuses" in str(notebook.fail(PLAIN.replace("cpu,sim", "sim,cpu")))
    assert verdicts(shown[0]) == (["pass", "checking"], ["cpu"])
    assert verdicts(shown[-1]) == (["pass", "error", "clean"], [])
    assert not notebook["double"].last.ok
    np.testing.assert_array_equal(notebook["y"], 2 * notebook["x"])


def test_an_error_on_the_first_back_end_waits_for_the_second(notebook, shown, monkeypatch):
    fail_on(monkeypatch, "cpu")
    notebook.fail(PLAIN)
    assert verdicts(shown[0]) == (["error", "pass", "checking"], [])


def test_an_error_on_every_back_end_makes_no_output(notebook, shown):
    assert isinstance(notebook.fail(PLAIN.replace("x[i]", "x[i + 1]")), pg.BoundsError)
    assert shown == []


def test_a_kernel_that_prints_is_shown_after_its_text(notebook, shown):
    assert notebook.run(PLAIN + "    print('thread', i)").count("thread 7") == 1
    assert verdicts(shown[0]) == (["pass", "pass", "checking"], [])


@pytest.mark.parametrize(("quick", "awaited"), [(np.inf, []), (0, ["sim"])])
def test_an_unchanged_cell_is_shown_early_only_if_slow(
    notebook, shown, monkeypatch, quick, awaited
):
    monkeypatch.setattr(write_back, "_QUICK", quick)
    notebook.run(PLAIN)
    shown.clear()
    notebook.run(PLAIN)
    assert verdicts(shown[0])[1] == awaited


def test_a_terminal_prints_one_table_or_none(notebook, monkeypatch):
    output = notebook.run(PLAIN)
    assert output.count("against 2 * x") == 1 and "no result yet" not in output
    stop_before(monkeypatch, "sim", KeyboardInterrupt())
    assert isinstance(notebook.fail(PLAIN), KeyboardInterrupt)
    assert "pass" not in notebook.output


def test_a_drowsy_gpus_result_shows_before_it_is_woken(notebook, shown, monkeypatch):
    at_waking = []
    monkeypatch.setattr(registry.find("cpu"), "is_downclocked", lambda: True)
    monkeypatch.setattr(registry.find("cpu"), "wake", lambda: at_waking.append(shown[-1]))
    notebook.run(PLAIN)
    (state,) = at_waking
    assert verdicts(state)[0][:2] == ["pass", "pass"]
    assert "the time of cpu: no result yet" in state.text and "the time of cpu" in state.html
    assert (
        "no result yet" not in shown[-1].text and notebook["double"].last.runs["cpu"].timing.kernel
    )


def test_an_awaited_time_is_no_reason_to_draw_while_others_are_timed(notebook, shown, monkeypatch):
    monkeypatch.setattr(write_back, "_QUICK", 1e9)
    monkeypatch.setattr(registry.find("cpu"), "is_downclocked", lambda: True)
    notebook.run(PLAIN)
    shown.clear()
    notebook.run(PLAIN)
    assert verdicts(shown[0])[1] == ["the time of cpu"]
