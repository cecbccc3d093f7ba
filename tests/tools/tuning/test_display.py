"""The plot, the table, the progress bar, the magic's kernels and the manual's examples."""

import io
import re
import sys

import pytest
from tunable import arrays, scale

import playground as pg
from playground import Comptime

HOSTILE = "<img src=x onerror=alert(1)>$\\bad{$\x1b[2J"


@pytest.fixture
def tuned(stopwatch):
    stopwatch.seconds = {8: 1e-3, 4: 1.25e-3, 2: 1e-3, 16: 0.1}.get
    return scale.on("sim").tune(*arrays(), TILE=[16, 4, 8, 0, 2])


def test_the_table(tuned):
    assert repr(tuned) == "<kernel scale, tuned: TILE=8>"
    assert str(tuned).replace("\N{MULTIPLICATION SIGN}", "x").splitlines() == [
        "scale tuned on sim: TILE=8",
        "  candidate   median    ratio  runs",
        "  TILE=8     1.00 ms    1.00x     9  best",
        "  TILE=2     1.00 ms    1.00x     9  within noise",
        "  TILE=4     1.25 ms    1.25x     9",
        "  TILE=16     100 ms  100.00x     3  dropped early",
        f"  rejected TILE=0: {tuned.results[-1].reason}",
        "Timed on the simulator, on NumPy, with x: float32 (32,), y: float32 (32,).",
        "Outputs were checked against the untuned kernel (TILE=4). "
        "A kernel's tune() takes ref=, to check that they are right.",
    ]


def test_the_bars_are_in_proportion_and_a_hopeless_one_is_cut(tuned):
    page = tuned._repr_html_()
    assert re.findall(r"width:(\d+)px;height:12px", page) == ["48", "48", "60", "240"]
    assert [page.count(mark) for mark in ("»", "✓ best", "✕ rejected")] == [1, 1, 1]
    assert set(re.findall(r"<(\w+)", page)) == {"div", "b"}
    (axes,) = tuned.figure().axes
    assert [bar.get_width() for bar in axes.patches] == pytest.approx([1e-3, 1e-3, 1.25e-3, 5e-3])


def test_users_text_stays_text():
    @pg.kernel
    def worded(y, WORD: Comptime[str]):
        assert WORD != HOSTILE, "<i>$\\bad{$</i>"
        y[pg.index()] = 1

    tuned = worded.tune(arrays()[1], WORD=[HOSTILE, f"{HOSTILE}!"], on="sim")
    assert "<i" not in tuned._repr_html_() and "&lt;i&gt;" in tuned._repr_html_()
    assert "\x1b" not in str(tuned)
    tuned.figure().savefig(io.BytesIO(), dpi=30)


def test_long_lists_are_folded():
    tuned = scale.on("sim").tune(*arrays(), TILE=range(-29, 3))
    assert ">6 more rejected</summary>" in tuned._repr_html_()


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("interrupted", [False, True])
def test_a_terminal_gets_a_bar_that_is_wiped(monkeypatch, stopwatch, interrupted):
    def interrupt(threads):
        raise KeyboardInterrupt

    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    monkeypatch.setenv("COLUMNS", "60")
    if interrupted:
        stopwatch.seconds = interrupt
        with pytest.raises(KeyboardInterrupt):
            scale.on("sim").tune(*arrays(), TILE=[4, 8])
    else:
        scale.on("sim").tune(*arrays(), TILE=[4, 8])
    frames, screen = terminal.getvalue().split("\r"), ""
    for frame in frames:
        screen = frame + screen[len(frame) :]
    assert not screen.strip() and not frames[-1] and max(map(len, frames)) == 59
    filled = [frame.count("#") for frame in frames if frame.strip()]
    assert filled == sorted(filled) and filled[0] == 0 < filled[-1]


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    InteractiveShell = pytest.importorskip("IPython.core.interactiveshell").InteractiveShell
    Config = pytest.importorskip("traitlets.config").Config
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.user_ns["x"], shell.user_ns["y"] = arrays()
    yield shell
    InteractiveShell.clear_instance()


CELL = """%%kernel --define --block TILE
def double(x, y, TILE: Comptime[int] = 4):
    {comment}
    y[global_idx.x] = FACTOR * x[global_idx.x]
"""


def test_a_cells_kernel_is_tuned_behind_a_bar_that_is_wiped(shell, stopwatch, monkeypatch):
    def run(cell):
        result = shell.run_cell(cell)
        result.raise_error()
        return result.result

    run("%load_ext playground\nFACTOR = 2")
    run(CELL.format(comment=""))
    sent, request = [], "double.tune(x, y, TILE=[4, 8], on='sim')"
    monkeypatch.setattr(shell, "kernel", None, raising=False)
    monkeypatch.setattr(shell.display_pub, "publish", lambda **message: sent.append(message))
    tuned = run(request)
    assert (tuned.best, set(stopwatch.timed)) == ({"TILE": 8}, {4, 8})
    assert [message.get("update", False) for message in sent] == [False] + [True] * (len(sent) - 1)
    assert "<progress" in sent[1]["data"]["text/html"] and "text/html" not in sent[-1]["data"]
    bundle, _ = shell.display_formatter.format(tuned)
    assert bundle == {"text/plain": str(tuned), "text/html": tuned._repr_html_()}

    monkeypatch.delattr(shell, "kernel")
    run(CELL.format(comment="# a comment is no change"))
    assert run(request).cached
    run("FACTOR = 3")
    assert not run(request).cached
