"""What a kernel prints reaches its cell once, and a failed assert reads like any other error."""

import pytest

import playground as pg
from playground.ui.views.report.page import static_html
from playground.ui.views.widget.protocol import summarise

TALK = """
def talk(x, y, last=1):
    i = index()
    if i <= last:
        print("thread", i, "has", x[i])
    y[i] = x[i]
"""
SAID = "thread 0 has 0.0\nthread 1 has 1.0\n"


def test_the_text_comes_once_before_the_verdicts(notebook, both_backends):
    output = notebook.run(f"%%kernel --ref x{TALK}")
    assert output.startswith(f"{SAID}talk: against x") and output.count("thread 0") == 1


def test_an_output_that_is_printed_shows_its_real_values(notebook, backend):
    cell = TALK.replace("x[i])", "y[i])")
    output = notebook.run(f"%%kernel --on {backend}{cell}")
    assert output.startswith("thread 0 has -1.0\nthread 1 has -1.0\ntalk")


def test_the_search_for_unwritten_elements_prints_nothing_more(notebook, backend):
    output = notebook.run(f"%%kernel --on {backend}{TALK.replace('    y[i]', '        y[i]')}")
    assert "never written" in output and output.count("thread 0 has") == 1


@pytest.mark.parametrize("flag", ["", "--expect-error"])
@pytest.mark.parametrize(
    ("fault", "name"),
    [
        ('assert x[i] > 0, f"got {x[i]}"', "KernelAssertionError"),
        ("y[i] = x[i + 8]", "BoundsError"),
    ],
)
def test_the_text_comes_before_an_error(notebook, both_backends, fault, name, flag):
    cell = (
        f"%%kernel --over 1 {flag}\ndef k(x, y):\n    i = index()\n    print('hi', i)\n    {fault}"
    )
    if flag:
        notebook.run(cell)
    else:
        error = notebook.fail(cell)
        assert isinstance(error, pg.KernelError) and error.line == 5
    assert notebook.output.startswith(f"hi 0\n{name}: ") and notebook.output.count("hi 0") == 1
    assert "line 5 |" in notebook.output and notebook["y"][0] == -1


def test_a_rerun_keeps_its_text_off_stdout(notebook, backend, capsys):
    notebook.run(f"%%kernel --on {backend}{TALK}")
    (run,) = notebook.report("talk").rerun({"last": 2}).runs
    assert run.printed == f"{SAID}thread 2 has 2.0\n" and capsys.readouterr().out == ""


def test_only_a_kernel_that_prints_says_so_in_its_timing(notebook):
    for cell, prints in ((TALK, True), (TALK.replace("print(", "_ = ("), False)):
        notebook.run(f"%%kernel --on cpu{cell}")
        assert summarise(notebook.report("talk"), [])["runs"][0]["timing"]["prints"] is prints


def test_a_launch_beyond_portable_limits_is_noted_once(notebook, both_backends):
    cell = "def wide(x, y):\n    i = index()\n    y[i] = x[i]"
    assert "portable" not in notebook.run(f"%%kernel --block 256\n{cell}")
    assert notebook.run(f"%%kernel --block 512\n{cell}").count("portable limit is 256") == 1
    report = notebook.report("wide")
    assert static_html(report, "").count("portable limit is 256") == 1
    assert sum("portable" in note for note in summarise(report, [])["notes"]) == 1
