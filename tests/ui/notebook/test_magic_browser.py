"""`--on browser`, with a mock page. tests/ui/browser/test_browser_row.py has a real one."""

import asyncio
import gc
import json
import math
import signal
import threading
import time
import weakref
from functools import partial

import numpy as np
import pytest
from mock_page import Page, Widget, problem

import playground as pg
from playground.devices import registry
from playground.tools.comparison import late
from playground.tools.comparison.checks import RestOfCheck
from playground.ui.views.widget import outputs, pages
from playground.ui.views.widget.lifetime import RESULT_MEMORY

pytestmark = pytest.mark.parametrize("backend", ["wgsl"], indirect=True)

DOUBLE = '%%kernel --on sim,browser --ref "2 * x"\ndef k(x, y):\n    y[index()] = 2 * x[index()]'
GATHER = (
    '%%kernel --on sim,browser --ref "x[at]"\ndef k(x, at, y):\n    y[index()] = x[at[index()]]'
)
SCALE = (
    '%%kernel --on sim,browser --ref "a * x"\ndef k(x, y, a=2.0):\n    y[index()] = a * x[index()]'
)
SHADER = """%%kernel --lang wgsl --ref "2 * x"
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(8)
fn k(@builtin(global_invocation_id) id: vec3u) { y[id.x] = 2 * x[id.x]; }
"""
BY_DEFAULT = DOUBLE.replace("--on sim,browser", "")
FORMS = "text/html", "text/plain"
RESULT = (2 * np.arange(8, dtype=np.float32)).tobytes()


class Lab:
    """A notebook whose kernel has an event loop, which runs only when a test lets it."""

    def __init__(self, notebook):
        self.notebook, self.loop = notebook, asyncio.new_event_loop()
        self.saved, self.errors = [], []
        self.loop.set_exception_handler(lambda _, context: self.errors.append(context))

    def run(self, cell):
        async def run():
            self.notebook.run(cell)

        self.loop.run_until_complete(run())
        return Widget(RESULT_MEMORY._widgets()[-1].live)

    def turn(self, seconds=0):
        for _ in range(2):
            self.loop.run_until_complete(asyncio.sleep(seconds))

    def page(self, tamper=None):
        return Page(self.turn, tamper)

    def shown(self, cell, tamper=None):
        widget = self.run(cell)
        self.page(tamper).offer(widget).serve()
        return widget

    @property
    def last(self):
        return self.notebook["k"].last


def is_running():
    threads = [each for each in threading.enumerate() if each.name == "playground-page"]
    for thread in threads:
        thread.join(0.05)
    return any(thread.is_alive() for thread in threads)


@pytest.fixture
def lab(notebook, backend, monkeypatch):
    lab = Lab(notebook)
    monkeypatch.setattr(notebook.shell, "kernel", object(), raising=False)
    monkeypatch.setattr(outputs, "publish_display_data", lambda d, *_, **__: lab.saved.append(d))
    monkeypatch.setattr(pages, "_pages", {})
    monkeypatch.setattr(RESULT_MEMORY, "_entries", [])
    monkeypatch.setattr(registry, "why_no_gpu", lambda: "this server has none")
    monkeypatch.setattr(registry, "COMPILED", ("sim",))  # which is quick to start
    yield lab
    for entry in RESULT_MEMORY._widgets():
        RESULT_MEMORY.close(entry.live)
    lab.turn()
    lab.loop.close()
    assert (lab.errors, is_running()) == ([], False)


def replacing(old, new):
    return lambda _, reply, read: (reply, [each.replace(old, new) for each in read])


def on_command(name, change):
    """Changes the replies to requests that end with this command, once the device is open."""
    compiled = []

    def tamper(commands, reply, read):
        compiled.extend(c for c in commands if c[0] == "pipeline" and "fn k(" in c[2]["text"])
        return change(reply, read) if compiled and commands[-1][0] == name else None

    return tamper


def test_the_row_joins_every_form_of_the_result(lab):
    widget = lab.run(DOUBLE)
    assert list(lab.last.runs) == ["sim"] and not widget.view.status["awaited"]
    assert all(outputs.NO_PAGE in lab.saved[-1][form] for form in FORMS)
    assert "left out" not in widget.notes
    page = lab.page().offer(widget)
    while not widget.view.status["awaited"]:
        assert page.serve(1)
    page.serve()
    assert widget.verdicts == {"sim": "pass", "browser": "pass"}
    assert (widget.view.status["late"], widget.view.status["awaited"]) == (None, False)
    run = lab.last.runs["browser"]
    assert run.outputs["y"].tobytes() == RESULT and run.timing.kernel > 0 and "fn k(" in run.source
    assert "browser" in [panel["title"] for panel in widget.summary["sheets"][0]["panels"]]
    assert widget.summary["versions"]["backends"] == ["sim", "browser"]
    for saved in map(lab.saved[-1].get, FORMS):
        assert "Mock GPU" in saved and "left out" not in saved
    assert not widget.summary["runs"][1]["roofed"] and "browser" not in pg.backends()


def test_a_page_keeps_its_programs_but_no_array(lab):
    lab.notebook.run("x = np.ones(100_000, np.float32); y = 0 * x")
    page, cell = lab.page(), DOUBLE.replace("sim,", "wgsl,").replace("--ref", "--no-check --ref")
    page.offer(lab.run(cell)).serve()
    page.commands.clear()
    page.offer(widget := lab.run(cell)).serve()
    assert widget.verdicts["browser"] == "pass"
    assert "dispatch" in page.commands and not {"open", "pipeline"} & set(page.commands)
    (executor,) = page.executors.values()
    assert sum(executor.sizes.values()) < 100_000
    assert len(widget.summary["versions"]["rows"]) == 1


def test_a_wrong_result_fails_its_row_alone_and_is_not_written_back(lab):
    widget = lab.shown(DOUBLE, replacing(RESULT, RESULT[:-4] + bytes(4)))
    assert widget.verdicts == {"sim": "pass", "browser": "fail"}
    assert lab.last.runs["browser"].mismatches == 1 and not lab.last.ok
    assert lab.notebook["y"].tobytes() == RESULT
    assert all("1 of 8 elements of y differ" in lab.saved[-1][form] for form in FORMS)


def test_what_is_saved_without_it_mentions_it_only_if_it_was_named(lab):
    lab.run(DOUBLE.replace("--ref", "--no-check --ref"))
    assert all(outputs.NO_PAGE in lab.saved[-1][form] for form in FORMS)
    lab.run(BY_DEFAULT)
    assert not any("browser" in lab.saved[-1][form] for form in FORMS)


def test_without_a_reference_it_is_compared_with_the_first_run(lab):
    cell = DOUBLE.replace('--ref "2 * x"', "")
    assert lab.shown(cell).verdicts == {"sim": "ran", "browser": "agree"}
    assert lab.shown(cell, replacing(RESULT, bytes(32))).verdicts["browser"] == "differ"


def test_unwritten_elements_and_races_fail_it_like_any_run(lab):
    lab.shown(DOUBLE.replace("--ref", "--over 7 --ref"))
    assert (lab.last.runs["browser"].verdict, lab.last.runs["browser"].unwritten) == ("fail", 1)
    lab.shown("%%kernel --on sim,browser --over 8\ndef k(x, y):\n    y[0] += x[index()]")
    assert "the check found a race" in lab.last.runs["browser"].reason


@pytest.mark.parametrize("factor, verdict", [(1 + 2e-7, "pass"), (1.01, "fail")])
def test_it_is_judged_by_the_variables_as_they_were(lab, factor, verdict):
    """The first run matches to the bit, so only the late one needs the reference in float64."""
    lab.notebook.run("gain = 2.0\ndef expected(x): return gain * x")
    cell = '%%kernel --on sim,browser --ref "expected(x)"\ndef k(x):\n    x[index()] *= gain'
    widget = lab.run(cell)
    lab.notebook.run("gain = 5.0; x += 100")
    moved = np.frombuffer(RESULT, np.float32) * np.float32(factor)
    assert moved.tobytes() != RESULT
    lab.page(replacing(RESULT, moved.tobytes())).offer(widget).serve()
    assert widget.verdicts["browser"] == verdict
    assert lab.last.runs["browser"].outputs["x"].tobytes() == moved.tobytes()


def test_later_shapes_and_budgets_do_not_reach_it(lab, monkeypatch):
    looping = "for (var n = 0u; n < u32(x[7]); n++) { y[id.x] = 2 * x[id.x]; }"
    widgets = lab.run(DOUBLE), lab.run(SHADER.replace("y[id.x] = 2 * x[id.x];", looping))
    lab.notebook.run("x[:] = 0; y.resize((2, 4))")
    monkeypatch.setattr(registry.settings, "loop_budget", 1)
    for widget in widgets:
        lab.page().offer(widget).serve()
        assert widget.verdicts["browser"] == "pass"


def test_a_slow_reference_is_not_evaluated_for_its_sake(lab, monkeypatch):
    monkeypatch.setattr(late, "_SLOW_REFERENCE", 0)
    lab.notebook.run("seen = set(); note = seen.add")
    cell = BY_DEFAULT.replace('"2 * x"', '"note(x.dtype.name) or 2 * x"')
    moved = (np.frombuffer(RESULT, np.float32) * np.float32(1 + 2e-7)).tobytes()
    assert lab.shown(cell, replacing(RESULT, moved)).verdicts["browser"] == "pass"
    assert lab.shown(cell, replacing(RESULT, bytes(32))).verdicts["browser"] == "fail"
    assert lab.notebook["seen"] == {"float32"}


def test_a_control_gets_a_row_of_its_own(lab):
    widget, page = lab.run(SCALE), lab.page()
    page.offer(widget).serve(10)
    widget.live._controls._fields["a"].value = 3.0
    page.offer(widget).serve()
    assert widget.verdicts == {"sim": "pass", "browser": "pass"}
    assert widget.live._shown[0].runs[1].outputs["y"].values[1] == 3
    assert list(lab.last.runs) == ["sim"]
    widget.live._controls._reset_button.click()
    page.offer(widget).serve()
    assert lab.last.runs["browser"].outputs["y"][1] == 2


def test_named_alone_it_leaves_the_results_to_the_default_back_end(lab, monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", "sim")
    widget = lab.shown(DOUBLE.replace("sim,", ""))
    assert widget.verdicts == {"sim": "pass", "browser": "pass"}
    assert "sim gives the cell its results" in widget.notes
    assert lab.notebook["y"].tobytes() == RESULT


def test_it_is_a_default_only_on_a_server_with_no_gpu(lab, monkeypatch):
    assert lab.shown(BY_DEFAULT).verdicts == {"sim": "pass", "browser": "pass"}
    page = lab.page()
    page.offer(widget := lab.run(SHADER)).serve()
    assert widget.verdicts == {"wgsl": "pass", "browser": "pass"} and "dispatch" in page.commands
    assert lab.shown(SHADER, replacing(RESULT, bytes(32))).verdicts["browser"] == "fail"
    assert lab.run(DOUBLE.replace(",browser", "")).view.status["late"] is None
    monkeypatch.setattr(registry, "why_no_gpu", lambda: None)
    assert lab.run(BY_DEFAULT).view.status["late"] is None


def test_large_arrays_are_sent_only_when_it_is_named(lab, monkeypatch):
    monkeypatch.setattr(late, "MOST_BY_DEFAULT", 63)
    widget = lab.shown(BY_DEFAULT)
    assert list(widget.verdicts) == ["sim"] and "name it: --on browser" in widget.notes
    assert lab.shown(DOUBLE).verdicts["browser"] == "pass"


def test_arrays_cross_in_pieces_that_jupyter_accepts(lab):
    lab.notebook.run("x = np.arange(3 << 20, dtype=np.float32); y = 0 * x")
    page, cell = lab.page(), DOUBLE.replace("sim,", "wgsl,").replace("--ref", "--no-check --ref")
    page.offer(widget := lab.run(cell)).serve()
    assert widget.verdicts["browser"] == "pass" and 1 << 20 < page.largest < 5 << 20


@pytest.mark.parametrize(
    "line, complaint",
    [
        ("y[index()] = x[at[index()]]", "x[99] is outside x"),
        ("while at[index()] == 99:\n        y[index()] += 1", "its budget of 1,000 trips"),
        ("assert at[index()] < 8, f'it is {at[index()]}'\n    y[index()] = 1", "it is 99"),
    ],
)
def test_a_fault_that_only_the_page_meets_reads_as_on_wgsl(lab, monkeypatch, line, complaint):
    """The page gets other indices than the cell's own runs did."""
    monkeypatch.setattr(registry.settings, "loop_budget", 1000)
    lab.notebook.run("at = np.full(8, 5, np.int32)")
    cell, page = f"%%kernel --partial\ndef k(x, at, y):\n    {line}", lab.page()
    wild = np.int32([5] * 7 + [99])
    page.on_write = lambda data: data.replace(lab.notebook["at"].tobytes(), wild.tobytes())
    page.offer(widget := lab.run(cell)).serve()
    error = str(lab.last.runs["browser"].error)
    assert widget.verdicts["browser"] == "error" and complaint in error
    with pytest.raises(pg.KernelError) as on_wgsl:
        lab.notebook["k"].on("wgsl")(lab.notebook["x"], wild, lab.notebook["y"])
    assert str(on_wgsl.value) == error


def test_a_page_without_webgpu_is_mentioned_only_when_it_is_named(lab):
    def absent(*_):
        return problem("absent", "it needs https"), []

    widget = lab.run(BY_DEFAULT)
    saved, content = len(lab.saved), widget.view.content
    lab.page(absent).offer(widget).serve()
    assert (len(lab.saved), widget.view.content) == (saved, content)
    assert widget.view.status["late"] is None
    lab.shown(DOUBLE, absent)
    assert lab.last.runs["browser"].error.message == "it needs https"


def small_limits(commands, reply, read):
    if commands == [["open"]]:
        reply["result"]["limits"]["maxStorageBufferBindingSize"] = 16


def words(*numbers):
    """In place of the fault record."""
    start = np.int32(numbers).tobytes()
    return lambda reply, read: (reply, [start + read[0][len(start) :]])


TROUBLES = {
    "small limits": lambda: small_limits,
    "lost": lambda: on_command("read", lambda *_: (problem("lost", "reset"), [])),
    "refused": lambda: on_command("pipeline", lambda *_: (problem("refused", "<b>no</b>"), [])),
    "short": lambda: on_command("read", lambda reply, read: (reply, [read[0][:-4]])),
    "no buffers": lambda: on_command("read", lambda reply, read: (reply, [])),
    "no object": lambda: on_command("wait", lambda *_: ([1, 2], [])),
    "wild site": lambda: on_command("read", words(1, 2**30, 0)),
    "no site": lambda: on_command("read", words(1, 0, 0, 0, 0, 0, 99)),
    "launch before": lambda: on_command("read", words(1, 1, -1, 0, 0, 0, 99)),
    "wild launch": lambda: on_command("read", words(1, 1, -(2**31))),
    "wild thread": lambda: on_command("read", words(1, 1, 0, -5, 0, 0, 99)),
    "index inside": lambda: on_command("read", words(1, 1, 0, 0, 0, 0, 3)),
    "bad adapter": lambda: lambda *_: ({"seconds": 0, "result": {"name": 5}}, []),
}


@pytest.mark.parametrize("trouble", TROUBLES)
def test_a_pages_trouble_is_an_error_by_name_and_a_note_by_default(lab, trouble):
    lab.notebook.run("at = np.arange(8, dtype=np.int32)")
    assert lab.shown(GATHER, TROUBLES[trouble]()).verdicts == {"sim": "pass", "browser": "error"}
    assert "<b>no" not in lab.saved[-1]["text/html"]
    page = lab.page(TROUBLES[trouble]())
    page.offer(widget := lab.run(GATHER.replace("--on sim,browser", ""))).serve()
    assert list(widget.verdicts) == ["sim"] and lab.last.ok
    assert "browser is left out: " in widget.notes
    if trouble != "small limits":
        page.tamper = None
        page.offer(widget := lab.run(GATHER)).serve()
        assert widget.verdicts["browser"] == "pass"


@pytest.mark.parametrize(
    "changes",
    [{"number": 1}, {"number": [None]}, {"reply": {"seconds": 0}}, {"reply": "[" * 100_000}],
    ids=["old number", "no number", "no text", "deep"],
)
def test_a_message_of_the_wrong_form_is_an_error(lab, changes):
    widget, page = lab.run(DOUBLE), lab.page()
    page.offer(widget).serve(10)
    page.changes = changes
    page.serve()
    assert widget.verdicts["browser"] == "error" and widget.view.status["late"] is None


def test_messages_from_no_run_change_nothing(lab):
    widget, page = lab.run(DOUBLE), lab.page()
    page.offer(widget).serve(10)
    for kind in ("executed", "offer", "withdraw", None, [1]):
        widget.send({"kind": kind, "offer": {"a": []}, "id": -1, "ticket": "1", "page": 1e999})
    page.serve()
    assert widget.verdicts["browser"] == "pass"


@pytest.mark.parametrize("cell", [GATHER + "\n    print(f'{x[index()]:.1f}')", SHADER], ids=len)
def test_random_bytes_in_any_reply_never_pass_for_a_result(lab, cell):
    """They stand in for one read after another: a fault record, a print log, or an output."""
    lab.notebook.run("at = np.arange(8, dtype=np.int32)")
    cell = cell.replace("--lang", "--on wgsl,browser --lang")
    random, page, reads = np.random.default_rng(0), lab.page(), []

    def scrambling(place, commands, reply, read):
        reads.extend(read)
        return (reply, [random.bytes(len(read[0]))]) if read and len(reads) == place else None

    verdicts = set()
    for place in range(1, 6):
        page.tamper = None
        page.offer(lab.run(cell)).serve()  # so that its device is open
        page.tamper, reads[:] = partial(scrambling, place), []
        page.offer(widget := lab.run(cell)).serve()
        verdicts.add((run := lab.last.runs["browser"]).verdict)
        assert not run.ok or np.array_equal(run.outputs["y"], lab.notebook["y"])
        json.dumps(widget.summary, allow_nan=False)
    assert verdicts >= {"fail", "error"}


def test_what_it_prints_is_compared_and_may_be_garbage(lab):
    def log(change):
        return on_command(
            "read", lambda r, read: (r, [change(b) if len(b) > 999 else b for b in read])
        )

    cell = DOUBLE + "\n    print(index())"
    assert "printed" not in lab.shown(cell).notes
    assert "browser printed something else" in lab.shown(cell, log(lambda b: bytes(len(b)))).notes
    assert lab.shown(cell, log(lambda b: b"\xff" * len(b))).verdicts["browser"] == "error"


@pytest.mark.parametrize("seconds", [math.nan, math.inf, -1, 0])
def test_wild_times_and_names_stay_harmless(lab, seconds):
    def wild(commands, reply, read):
        reply["seconds"] = seconds
        if commands == [["open"]]:
            reply["result"]["name"] = "<img src=x onerror=alert(1)>\x1b[2J" * 999

    assert lab.shown(DOUBLE, wild).verdicts["browser"] == "pass"
    assert 0 < lab.last.runs["browser"].timing.kernel < 60
    saved = lab.saved[-1]
    assert "<img src=x" not in saved["text/html"] and "\x1b" not in saved["text/plain"]
    assert len(saved["text/plain"]) < 2000


def test_a_run_that_is_cut_off_at_any_point_leaves_no_verdict(lab):
    """A shader's rounding is measured on the page too, and the judge forgives errors there."""
    tamper = replacing(RESULT, (np.frombuffer(RESULT, np.float32) * np.float32(1 + 2e-7)).tobytes())
    count = lab.page(tamper).offer(widget := lab.run(SHADER)).serve()
    assert widget.verdicts["browser"] == "pass"
    for served in range(0, count - 20, 7):

        def losing(commands, reply, read, left=[served]):  # noqa: B006
            left[0] -= 1
            return (
                (problem("lost", "reset"), []) if left[0] == -1 else tamper(commands, reply, read)
            )

        widget = lab.shown(SHADER, losing)
        assert list(widget.verdicts) == ["wgsl"] and "left out" in widget.notes, served


def test_after_run_all_each_output_gets_its_row_and_no_cell_waits(lab):
    page, widgets = lab.page(), []
    for cell in (DOUBLE, SCALE, DOUBLE.replace("= 2 *", "= 3 *")):
        widgets.append(lab.run(cell))
        page.offer(widgets[-1]).serve(3)
    page.serve()
    assert [each.verdicts["browser"] for each in widgets] == ["pass", "pass", "fail"]
    assert page.commands.count("open") == 1


def test_the_run_never_works_beside_a_cell(lab):
    widget, page = lab.run(DOUBLE), lab.page()
    page.turn = lambda: None  # as while a cell runs
    thread = threading.Thread(target=page.offer, args=[widget])
    thread.start()
    thread.join()
    assert not is_running() and not widget.answers
    page.turn = lab.turn
    lab.turn()
    page.serve()
    assert widget.verdicts["browser"] == "pass"


@pytest.mark.parametrize("end", ["withdrawn", "released", "closed"])
def test_an_output_that_goes_frees_its_run_and_holds_up_no_other(lab, end):
    page, first = lab.page(), lab.run(DOUBLE)
    held = weakref.ref(first.live._shown[0].late.setup.originals["x"])
    page.offer(first).serve(18)
    page.offer(second := lab.run(DOUBLE))
    if end == "closed":
        first.live.close()
    elif end == "released":
        first.live.release()
    if end != "released":
        page.withdraw(first)
    page.serve()
    assert not first.view.status["awaited"]
    assert list(first.verdicts) == ["sim"] and second.verdicts["browser"] == "pass"
    assert len(page.executors) == 1
    first.live.close()
    gc.collect()
    assert held() is None


def test_a_second_page_takes_over_and_the_first_is_told(lab):
    widget, old, new = lab.run(DOUBLE), lab.page(), lab.page()
    old.offer(widget).serve(10)
    new.offer(widget).serve(10)
    assert old.serve() == 1 and not old.executors
    new.serve()
    assert [run["label"] for run in widget.summary["runs"]] == ["sim", "browser"]
    assert old.offer(widget).serve() == 0


def test_a_device_that_was_lost_while_idle_is_opened_again(lab):
    page = lab.page()
    page.offer(lab.run(DOUBLE)).serve()
    page.executors.clear()
    page.offer(widget := lab.run(DOUBLE)).serve()
    assert widget.verdicts["browser"] == "pass"


def test_a_silent_page_is_given_up_but_not_for_the_time_that_cells_take(lab, monkeypatch):
    monkeypatch.setattr(pages, "_TICK", 0.05)
    monkeypatch.setattr(pages, "_PATIENCE", 2)
    named, unnamed = lab.run(DOUBLE), lab.run(BY_DEFAULT)
    lab.page().offer(named).offer(unnamed)
    for _ in range(3):
        time.sleep(0.1)
        lab.turn()
    assert list(named.verdicts) == ["sim"]
    while named.view.status["late"]:
        lab.turn(0.05)
    assert "did not answer" in named.summary["runs"][1]["error"]
    assert "did not answer" in unnamed.notes and lab.last.ok and not is_running()


@pytest.mark.skipif(not hasattr(signal, "pthread_kill"), reason="it needs POSIX signals")
def test_an_interrupt_ends_it(lab, monkeypatch):
    def interrupted(*arguments):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return run_candidate(*arguments)

    widget, run_candidate = lab.run(DOUBLE), late.running.run_candidate
    monkeypatch.setattr(late.running, "run_candidate", interrupted)
    lab.page().offer(widget).serve()
    assert "its run was interrupted" in widget.summary["runs"][1]["error"] and not is_running()


def test_with_no_room_for_a_thread_it_says_so(lab, monkeypatch):
    def refuse(_):
        raise RuntimeError("can't start new thread")

    widget, page = lab.run(DOUBLE), lab.page()
    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        page.offer(widget)
    assert "can't start new thread" in widget.summary["runs"][1]["error"]
    page.offer(widget := lab.run(DOUBLE)).serve()
    assert widget.verdicts["browser"] == "pass"


def test_pages_are_bounded(lab):
    widgets = [lab.run(DOUBLE) for _ in range(5)]
    for widget in widgets:
        lab.page().offer(widget)
    assert len(pages._pages) == 4 and "too many pages" in widgets[0].summary["runs"][1]["error"]


def test_it_may_arrive_during_a_longer_check(lab):
    widget, page = lab.run(DOUBLE), lab.page()
    report = widget.live._shown[0]
    widget.live._rest = rest = RestOfCheck(report, 0)
    shares = iter(rest)
    next(shares)
    page.offer(widget).serve()
    widget.live._continue_check(rest, shares)
    assert list(widget.verdicts) == list(lab.last.runs) == ["sim", "browser"]


def test_the_threads_tab_keeps_its_trace(lab):
    widget = lab.shown(DOUBLE)
    assert widget.view.content["traced"] < widget.view.content["revision"]
    widget.send({"kind": "outline", "check": 0, "id": 0, "revision": widget.view.content["traced"]})
    assert "result" in widget.answers[0][0]


def test_in_a_terminal_it_is_left_out(notebook, backend):
    assert "browser is left out: no page has run it" in notebook.run(DOUBLE)
    assert notebook.report("k").late is None


def test_on_the_static_site_it_means_wgsl(lab, monkeypatch):
    monkeypatch.setattr(registry, "IN_BROWSER", True)
    widget = lab.run(DOUBLE.replace("sim,", "wgsl,"))
    assert (widget.verdicts, widget.view.status["late"]) == ({"wgsl": "pass"}, None)
    assert lab.run(BY_DEFAULT).view.status["late"] is None


@pytest.mark.parametrize(
    "use",
    [
        "k.on('browser')",
        "pg.use('browser')",
        "pg.tensor(x, on='browser')",
        "pg.compare(k, x, y, on='sim,browser')",
    ],
)
def test_nothing_else_can_wait_for_a_page(notebook, backend, use):
    notebook.run("import playground as pg")
    notebook.run(DOUBLE.replace("--ref", "--define --ref"))
    with pytest.raises(pg.LaunchError, match="only for %%kernel --on"):
        eval(use, notebook.variables)


def test_an_exercise_refuses_it(notebook, backend):
    notebook.fail("%%kernel --exercise slope --on browser\ndef k(x, y):\n    y[0] = 0")
    assert "a grade cannot wait" in notebook.output and notebook.underlined() == "browser"
