"""What `playground grade` reads and writes. No kernel runs here."""

import csv
import errno
import io
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from playground.teaching.marking import files, marks, notebooks, sheet, syllabus
from playground.teaching.marking.journal import CellVerdict, NotebookRun
from playground.teaching.marking.notebooks import SubmittedCell
from playground.ui import cli
from playground.ui.grader import supervisor

SOURCE = "%%kernel --exercise reverse\ndef é(x, y): pass"
LINES = SOURCE.splitlines(keepends=True)
TEXT = {"cell_type": "markdown", "source": "# Title"}


def notebook(*sources):
    cells = [TEXT, *({"cell_type": "code", "source": source} for source in sources)]
    return json.dumps({"cells": cells}, ensure_ascii=False)


@pytest.mark.parametrize(
    "content",
    [
        *(notebook(LINES).encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be")),
        notebook(SOURCE.replace("\n", "\r\n")).encode(),
        json.dumps(
            {"worksheets": [{"cells": [TEXT, {"cell_type": "code", "input": LINES}]}]}
        ).encode(),
    ],
    ids=["utf-8", "BOM", "utf-16", "utf-16-be", "CRLF", "format 3"],
)
def test_notebooks_as_they_are_saved(tmp_path, content):
    (tmp_path / "a.ipynb").write_bytes(content)
    assert notebooks.code_cells(files.on_disk(tmp_path / "a.ipynb")) == [
        SubmittedCell(2, SOURCE, None)
    ]


@pytest.mark.parametrize(
    ("content", "why"),
    [
        (b"", "empty"),
        (b'{"cells": [\n{"cell_ty', "cut short at line 2"),
        (notebook(SOURCE).encode("cp1252"), "not UTF-8"),
        (b"PK\3\4", "zip archive"),
        pytest.param(b"[" * 100_000, "damaged", id="deep"),
        *(
            (text, "no list of cells")
            for text in (b"3", b"[]", b"{}", b'"cells"', b'{"cells": [1]}')
        ),
        (notebook([1]).encode(), "no list of cells"),
    ],
)
def test_what_is_not_a_notebook_says_why(tmp_path, content, why):
    (tmp_path / "a.ipynb").write_bytes(content)
    with pytest.raises(files.Unreadable, match=why):
        notebooks.code_cells(files.on_disk(tmp_path / "a.ipynb"))


@pytest.mark.parametrize(
    ("source", "name"),
    [
        ("\n# mine\n  %%kernel --on sim --exercise=a-1 # done", "a-1"),
        ("%%kernel\xa0\N{EM DASH}exercise \u201ca\u201d", "a"),
        ("%%kernel --exercise 'a'", "a"),
        ("In [3]: %%kernel --exercise a", "a"),
        ("%%time\n%%kernel --exercise a", "a"),
        ("%%kernel --exercise a\N{EN DASH}b", "a-b"),
        ("%%kernel --exercise e\N{COMBINING ACUTE ACCENT}", "é"),
        ("%%writefile notes.txt\n%%kernel --exercise a", None),
        ("%%kernel # --exercise a", None),
        ("# %%kernel --exercise a", None),
        ("%%kernel --ref exercise * x", None),
        ('text = """\n%%kernel --exercise a"""', None),
    ],
)
def test_which_exercise_a_cell_attempts(source, name):
    assert SubmittedCell(1, source, None).exercise == name


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        *((name, name) for name in ("007.ipynb", "007/", 'Zoë "Z", 王.ipynb', "a-b.pdf")),
        *((name, f"'{name}") for name in ("=1.ipynb", "+1.ipynb", "-1.ipynb", "@a.ipynb")),
        *((name, f"'{name}") for name in (" =1.ipynb", "007", "1.10", "1e5", "MAR1")),
        ("a;=1.ipynb", "a;'=1.ipynb"),
        ("\t=1\x1b[2J\udce9.ipynb", r"\t=1\x1b[2J\udce9.ipynb"),
    ],
)
def test_a_name_stays_text(name, shown):
    mark = marks.Mark(name, "complete", ["=1"], {"a": "fail"}, ["@b"], learner="=Ann")
    _, row = csv.reader(io.StringIO(sheet.csv_text([mark], ["a"])))
    assert row == [shown, "0", "1", "complete", "'=Ann", "'=1", "fail", "'@b", "1"]
    assert sheet.table([mark], 1, 80).replace("\n", "").isprintable()


def test_a_later_definition_is_named_as_the_cause():
    cells = [
        SubmittedCell(1, "%%kernel --exercise a\ndef f(x):\n  x[0] = K", 7),
        SubmittedCell(2, "x, K = 1, 2", 5),
    ]
    expected = "cell 1 needs `K`, which is in cell 2"
    assert (
        marks.order_fault(cells, NotebookRun(errors={1: "CompileError: K is not defined"}))
        == expected
    )
    wrong = NotebookRun(verdicts={1: CellVerdict("a", False, "")})
    assert marks.order_fault(cells, wrong) == expected
    assert marks.order_fault([cells[0], SubmittedCell(2, "K = 2", 8)], wrong) is None
    assert marks.order_fault([cells[0], SubmittedCell(2, "x = 2", 5)], wrong) is None
    assert marks.order_fault(cells, NotebookRun(verdicts={1: CellVerdict("a", True, "")})) is None


def test_a_definition_that_fails_on_rare_inputs_costs_the_learner_no_mark():
    run = NotebookRun(1, broken={1: "the exercise reverse is at fault"}, ending="complete")
    counted = syllabus.from_attempts(["reverse"], own=[])
    mark = marks.mark("a.ipynb", [SubmittedCell(1, SOURCE, None)], run, counted)
    assert mark.score is None
    assert mark.remarks == ["not graded: in cell 1, the exercise reverse is at fault"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Two submissions. In place of a kernel, something that passes every exercise."""

    def run(self, cells, neighbours):
        verdicts = {cell.number: CellVerdict(cell.exercise, True, "") for cell in cells}
        return NotebookRun(cells[-1].number, verdicts, ending="complete")

    monkeypatch.setattr(supervisor.Supervisor, "run", run)
    monkeypatch.chdir(tmp_path)
    Path("work").mkdir()
    Path("work/Zoë.ipynb").write_text(notebook(SOURCE), "utf-8")
    Path("work/a.ipynb").write_text(notebook("%%kernel --exercise fahrenheit"))
    return tmp_path


def scores(name):
    content = Path(name).read_bytes()
    assert content.startswith(b"\xef\xbb\xbfsubmission,")
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    return {row["submission"]: f"{row['score']}/{row['out_of']}" for row in rows}


def test_a_whole_lesson_counts_unless_a_handout_says_otherwise(folder):
    from playground.teaching.lessons.threads import EXERCISES

    assert cli.main(["grade", "work"]) == 0
    assert set(scores("grades.csv").values()) == {f"1/{len(EXERCISES)}"}
    Path("handout.ipynb").write_text(notebook(SOURCE, "%%kernel --exercise pair-means"), "utf-8")
    assert cli.main(["grade", "work", "--handout", "handout.ipynb"]) == 0
    assert scores("grades.csv") == {"a.ipynb": "0/2", "Zoë.ipynb": "1/2"}


@pytest.mark.parametrize(
    ("content", "advice"),
    [
        (notebook("x = 1"), "no notebook has a `%%kernel --exercise` cell"),
        (notebook("%%kernel --exercise mine"), "no lesson has mine.* --exercises FILE.py"),
        ("<html>", "no notebook could be read.\n  a.ipynb: not a notebook"),
    ],
)
def test_no_exercises_to_count_is_an_error(folder, capsys, content, advice):
    Path("work/Zoë.ipynb").unlink()
    Path("work/a.ipynb").write_text(content)
    Path("grades.csv").write_text("earlier")
    assert cli.main(["grade", "work"]) == 2
    printed = capsys.readouterr()
    assert re.search(f"no exercises to count: {advice}", printed.err) and not printed.out
    assert [path.read_text() for path in folder.glob("*.csv")] == ["earlier"]


def test_a_zip_archive_can_stand_for_the_folder(folder):
    Path("work/a.ipynb").rename("work/week1-checkpoint.ipynb")
    Path("work/ann/.ipynb_checkpoints").mkdir(parents=True)
    Path("work/ann/.ipynb_checkpoints/a-checkpoint.ipynb").write_text(notebook(SOURCE), "utf-8")
    assert cli.main(["grade", shutil.make_archive("class", "zip", "work")]) == 0
    names = "ann/.ipynb_checkpoints/a-checkpoint.ipynb", "week1-checkpoint.ipynb", "Zoë.ipynb"
    assert scores("grades.csv") == dict.fromkeys(names, "1/4")
    assert Path("grades.csv").read_text("utf-8").count("only Jupyter's checkpoint copy") == 1


def test_a_teachers_version_of_an_exercise_does_not_bring_in_its_lesson():
    assert syllabus.from_attempts(["reverse"], own=["reverse"]).counted == ["reverse"]


def test_a_csv_that_cannot_be_replaced_is_written_beside_it(folder, capsys):
    Path("grades.csv").mkdir()
    Path("grades.unfinished-1.csv").write_text("earlier")
    assert cli.main(["grade", "work"]) == 1
    assert f"results are in {folder / 'grades.unfinished-2.csv'}" in capsys.readouterr().out
    assert scores("grades.unfinished-2.csv")["Zoë.ipynb"].startswith("1/")
    assert Path("grades.unfinished-1.csv").read_text() == "earlier"


def test_with_the_disk_full_the_csv_is_printed(folder, capsys, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        if b"complete" in content:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    assert cli.main(["grade", "work"]) == 1
    assert "\nZoë.ipynb,1," in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent", "absent: cannot be read"),
        ("work/a.ipynb", "Name the folder"),
        ("empty", "nothing to grade"),
        ("work --csv absent/a.csv", "Choose a place with --csv"),
        ("work --csv work/a.ipynb", "must end in .csv"),
        ("work --timeout nan", "above 0"),
        ("work --memory 2GB", "with no unit"),
        ("work --jobs 0", "a whole number above 0"),
        ("work --exercises absent.py", "takes a Python file"),
        ("work --exercises broken.py", "ZeroDivisionError"),
        ("work --exercises none.py", "makes no pg.Exercise"),
        ("work --exercises halves.py", "its grid failed at the size 1"),
        ("work --handout none.py", "not a notebook"),
        ("work --handout unknown.ipynb", "unknown exercise, mine: give its definition"),
    ],
)
def test_a_teachers_mistake_stops_it_before_anything_runs(folder, capsys, arguments, message):
    Path("empty").mkdir()
    Path("broken.py").write_text("1 / 0")
    Path("halves.py").write_text(
        "import playground as pg\n"
        "pg.Exercise('a', inputs=lambda r, n: {'x': n}, ref=lambda x: {'y': x}, grid=0.5)"
    )
    Path("none.py").write_text("x = 1")
    Path("unknown.ipynb").write_text(notebook("%%kernel --exercise mine"))
    with pytest.raises(SystemExit) as ending:
        raise SystemExit(cli.main(["grade", *arguments.split()]))
    assert ending.value.code == 2 and message in capsys.readouterr().err
    assert not list(folder.glob("*.csv"))


def test_a_learners_notebooks_give_one_mark_with_each_best_result():
    counted = syllabus.Syllabus(["a", "b", "c"], frozenset("abc"))
    results = {"a": "fail", "b": "fail", "c": "missing"}
    first = marks.Mark("1.ipynb", "complete", ["failed: a, b"], results, ["a: no", "b: wrong"])
    results = {"a": "pass", "b": "not reached", "c": "missing"}
    second = marks.Mark("2.ipynb", "crashed", ["it crashed", "missing: c"], results)
    mark = marks.combined("Ann.zip", [first, second], counted)
    assert (mark.score, mark.status, mark.reasons) == (1, "crashed", ["b: wrong"])
    assert mark.remarks == ["2.ipynb: it crashed", "failed: b", "missing: c"]
    assert marks.combined("Ann.zip", [first, marks.not_graded("3", "full")], counted).score is None
    assert marks.combined("Ann.zip", [], counted).score == 0
