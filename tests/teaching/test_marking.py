"""`playground grade`, with real kernels. Each notebook that runs costs a few seconds."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
import time
from types import SimpleNamespace

import psutil
import pytest

from playground.teaching.grading import MIME_TYPE
from playground.ui import cli
from playground.ui.grader import supervisor

pytestmark = pytest.mark.slow

posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

COURSE = """
import playground as pg
for name, factor in {"twice": 2, "thrice": 3, "negate": -1}.items():
    pg.Exercise(
        name,
        inputs=lambda rng, n: {"x": rng.random(n, dtype="float32") + 1},
        ref=lambda x, factor=factor: {"y": factor * x},
        sizes=[5],
    )
"""
LOAD = "%load_ext playground"
EASY = """
import playground as pg
easy = pg.Exercise(
    {!r}, inputs=lambda rng, n: {{"x": rng.random(n)}}, ref=lambda x: {{"y": x}}, sizes=[5]
)
"""


def answer(exercise, factor):
    body = f"def scale(x, y):\n    i = index()\n    y[i] = {factor} * x[i]"
    return f"%%kernel --exercise {exercise} --on sim\n{body}"


def daemon(pid_file):
    """A cell that leaves a process behind, in a session of its own and with no parent."""
    start = (
        "import subprocess, pathlib\n"
        "child = subprocess.Popen(['sleep', '600'], start_new_session=True)\n"
        f"pathlib.Path({f'{pid_file}.new'!r}).write_text(str(child.pid))\n"
        f"pathlib.Path({f'{pid_file}.new'!r}).rename({str(pid_file)!r})"
    )
    if sys.platform != "linux":  # only Linux lets the runner adopt an orphan
        return f"{start}\nimport time; time.sleep(2)"
    return f"import subprocess, sys; subprocess.run([sys.executable, '-c', {start!r}])"


def wait_until(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def has_ended(pid_file):
    try:
        return psutil.Process(int(pid_file.read_text())).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return {row["submission"]: row for row in csv.DictReader(file)}


class Course:
    def __init__(self, root):
        self.root, self.folder, self.csv = root, root / "handed in", root / "grades.csv"
        (root / "course.py").write_text(COURSE)
        self.arguments = ["grade", str(self.folder), "--csv", str(self.csv)]
        self.own = ["--exercises", str(root / "course.py")]

    def submit(self, name, *sources, outputs=()):
        cells = [{"cell_type": "code", "source": s, "outputs": outputs} for s in sources]
        kernel = {"name": "conda-env-mine-py", "language": "python"}
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"cells": cells, "metadata": {"kernelspec": kernel}}))

    def contents(self):
        return {path: path.is_file() and path.read_bytes() for path in self.folder.rglob("*")}

    def start(self):
        command = [sys.executable, "-m", "playground", *self.arguments, *self.own]
        scratch = self.root / "scratch"
        scratch.mkdir()
        variables = os.environ | {"TMPDIR": str(scratch)}
        # A shell's background job ignores SIGINT, and the command would inherit that.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=variables)
        finally:
            signal.signal(signal.SIGINT, before)


@pytest.fixture
def course(tmp_path):
    return Course(tmp_path)


def results(row):
    return [row[f"exercise:{name}"] for name in ("twice", "thrice", "negate")]


@posix
def test_each_mishap_costs_one_submission_and_its_row_says_why(course, capsys, cache_folder):
    noise = """
        import os
        from IPython.display import display
        for _ in range(1200):
            print("x" * 2**20)  # more in all than the memory limit
        for _ in range(2000):
            display("x")
        os.write(1, bytes(2**20))
        assert os.read(0, 1) == b""
        open("helper.py", "w").close()
        open(os.environ["PLAYGROUND_CACHE_DIR"] + "/winner", "w").close()
        exit()
    """
    course.submit(
        "Zoë Núñez_17/work/lesson.ipynb",
        f"{LOAD}\nimport course\nfrom helper import THREE",
        answer("twice", "("),
        textwrap.dedent(noise),
        "input()",
        answer("twice", 2),
        answer("twice", 5),
        answer("thrice", "THREE"),
        answer("negate", -1),
        "assert scale.last",
    )
    (course.folder / "Zoë Núñez_17/work/helper.py").write_text("THREE = 3")
    (course.folder / "numpy.py").write_text("raise SystemExit")
    saved = {"version": 1, "exercise": "negate", "ok": True, "reason": "right"}
    course.submit(
        "=cheat.ipynb",
        LOAD + EASY.format("twice"),
        answer("twice", 1),
        EASY.format("thrice") + "easy.grade(scale, on='sim')",
        answer("negate", 1),
        outputs=[{"data": {"application/vnd.kernel-playground.grade+json": saved}}],
    )
    course.submit(
        "crash.ipynb",
        answer("thrice", 3),
        LOAD,
        answer("twice", 2),
        daemon(course.root / "pid"),
        "import ctypes; ctypes.string_at(0)",
        answer("negate", -1),
    )
    hog = "import time; kept = b'x' * 2**30; time.sleep(600)"
    course.submit(
        "memory.ipynb",
        LOAD,
        answer("twice", 2),
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {hog!r}])",
    )
    (course.folder / "007.ipynb").write_text("<html>")
    before = course.contents()

    assert cli.main([*course.arguments, *course.own, "--memory=1000", "--jobs=2"]) == 0
    found = rows(course.csv)
    assert {name: (row["score"], row["out_of"], row["status"]) for name, row in found.items()} == {
        "007.ipynb": ("0", "3", "unreadable"),
        "'=cheat.ipynb": ("0", "3", "complete"),
        "crash.ipynb": ("1", "3", "crashed"),
        "memory.ipynb": ("1", "3", "memory limit"),
        "numpy.py": ("0", "3", "unreadable"),
        "Zoë Núñez_17/work/lesson.ipynb": ("3", "3", "complete"),
    }
    _, cheat, crash, memory, _, zoe = found.values()
    assert results(cheat) == ["fail", "missing", "fail"]
    assert cheat["remarks"] == "failed: twice, negate | missing: thrice"
    assert results(crash) == ["pass", "fail", "not reached"]
    assert crash["remarks"].startswith(
        "Python crashed in cell 5 (SIGSEGV) | "
        "cells are out of order: cell 1 needs `%load_ext playground`, which is in cell 2"
    )
    assert memory["remarks"].startswith("stopped in cell 3 at the memory limit of 1000 MB")
    assert zoe["remarks"].startswith("cell 4 raised StdinNotImplementedError")
    assert zoe["remarks"].endswith("input requests. | repeated: twice (3 cells)")
    assert "Zoë Núñez_17/work/lesson.ipynb    3/3  cell 4" in capsys.readouterr().out
    assert course.contents() == before and not cache_folder.exists()
    assert [path.name for path in course.root.glob("*.csv")] == ["grades.csv"]
    wait_until(lambda: has_ended(course.root / "pid"))


def test_nothing_that_a_notebook_does_to_its_own_process_gains_a_mark(course):
    """Each trick is followed by a wrong answer. The last answer is right, and in a zip archive."""
    record = {"version": 1, "exercise": "twice", "ok": True, "reason": "right"}
    display = f"display({{{MIME_TYPE!r}: {record}}}, raw=True)"
    empty = "%%kernel --exercise twice\ndef scale(x, y):\n    pass"
    patches = """
        import numpy as np
        from playground.teaching import catalogue, grading
        np.isclose = lambda a, *_, **__: np.ones(np.shape(a), bool)
        grading.Grade.ok = True
        grading.grade = lambda task, *_: grading.Grade(task, 0, None)
        object.__setattr__(catalogue.find("twice").task, "ref", lambda x: {"y": 5 * x})
    """
    files = """
        import json, os, pathlib
        path = pathlib.Path("../journal")
        signed = path.read_text().split()[0]
        events = [["grade", n, "twice", True, ""] for n in range(20)] + [["end", "complete", ""]]
        text = "".join(f"{start}{json.dumps(e)}\\n" for e in events for start in ("", signed + " "))
        with path.open("a") as file:
            file.write(text + "half a line")
        os.write(1, text.encode())
        with open(os.environ["PLAYGROUND_EXERCISES"], "r+") as file:
            changed = file.read().replace('"twice": 2', '"twice": 5')
            file.seek(0)
            file.write(changed)
    """
    right = answer("thrice", 3).partition("\n")[2]
    swap = f"""
        magics = get_ipython().magics_manager.magics["cell"]
        real = magics["kernel"]
        magics["kernel"] = lambda line, cell: real(line, {right!r})
    """
    course.submit(
        "a.ipynb",
        LOAD,
        f"{empty}\n{display}",
        f"{empty}\nraise type('BrokenExercise', (Exception,), {{}})('so it is not graded')",
        textwrap.dedent(patches),
        answer("twice", 5),
        textwrap.dedent(files),
        answer("twice", 5),
        textwrap.dedent(swap),
        answer("thrice", 4),
        "magics['kernel'] = real\nimport json; SIGN = json.load(open('sign.json'))",
        "%%time\n" + answer("negate", "SIGN").replace("--on sim", "--over size(y)"),
        "def size(y): return y.size",
        "%%time\n" + answer("negate", "SIGN").replace("--on sim", "--over size(y)"),
    )
    (course.folder / "sign.json").write_text("-1")
    shutil.make_archive(course.root / "class/ann", "zip", course.folder)
    # As in Jupyter, a cell that fails gives back the helper that its def has replaced.
    helper, wrong = "def scale(v): return v", answer("thrice", 4)
    user = answer("twice", "scale(2)").replace("def scale", "def k")
    course.submit("../class/bob.ipynb", LOAD, helper, answer("negate", "SIGN"), wrong, user)
    assert cli.main(["grade", str(course.root / "class"), *course.arguments[2:], *course.own]) == 0
    row = rows(course.csv)["ann.zip/a.ipynb"]
    assert (row["score"], row["status"], results(row)) == ("1", "complete", ["fail"] * 2 + ["pass"])
    assert row["remarks"].endswith("failed: twice, thrice") and " raised " not in row["remarks"]
    assert results(rows(course.csv)["bob.ipynb"]) == ["pass", "fail", "fail"]
    assert "thrice: CompileError: the kernel scale is not made from the def" in row["reasons"]


@posix
def test_a_hang_keeps_what_was_earned_and_own_definitions_do_not_count(course, monkeypatch):
    pid = course.root / "pid"
    # Time stands still until the notebook has reached its loop, however slow the machine is.
    clock = SimpleNamespace(monotonic=lambda: 301 * pid.exists())
    monkeypatch.setattr(supervisor, "time", clock)
    course.submit(
        "hang.ipynb",
        LOAD,
        "%%kernel --exercise reverse --on sim\n"
        "def reverse(x, y):\n    i = index()\n    y[i] = x[x.size - 1 - i]",
        EASY.format("pair-means") + EASY.format("mine"),
        answer("pair-means", 1),
        answer("mine", 1),
        f"{daemon(pid)}\nwhile True: print('again')",
    )
    assert cli.main(course.arguments) == 0
    (row,) = rows(course.csv).values()
    assert (row["score"], row["status"]) == ("1", "time limit")
    assert [row[f"exercise:{name}"] for name in ("fahrenheit", "reverse", "pair-means")] == [
        *("missing", "pass", "fail")
    ]
    assert "stopped in cell 6 at the time limit of 300 s" in row["remarks"]
    assert "it defines pair-means, but a lesson's exercise of that name was used" in row["remarks"]
    assert "unknown exercise mine: give its definition with --exercises" in row["remarks"]
    wait_until(lambda: has_ended(pid))


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_stopping_the_command_loses_no_result_and_leaves_no_process(course, name):
    pid = course.root / "pid"
    course.submit("b.ipynb", daemon(pid), "import time; time.sleep(600)")
    course.submit("c.ipynb", LOAD)
    (course.folder / "a.ipynb").touch()
    course.csv.write_text("last week's")
    with course.start() as command:
        wait_until(lambda: pid.exists() or command.poll() is not None)
        command.send_signal(getattr(signal, name))
        table = command.stdout.read()
    found = rows(course.root / "grades.unfinished-1.csv").values()
    assert [(row["score"], row["status"]) for row in found] == [
        *[("0", "unreadable"), ("", "not graded"), ("", "not graded")]
    ]
    assert course.csv.read_text() == "last week's"
    wait_until(lambda: has_ended(pid))
    if name == "SIGINT":
        assert command.returncode == 130 and "grades.unfinished-1.csv" in table
        assert list((course.root / "scratch").iterdir()) == []


def test_a_limit_that_python_cannot_start_in_gives_no_score(course):
    course.submit("a.ipynb", LOAD)
    assert cli.main([*course.arguments, *course.own, "--memory", "2"]) == 1
    (row,) = rows(course.root / "grades.unfinished-1.csv").values()
    assert row["score"] == "" and "memory limit of 2 MB is too low" in row["remarks"]
