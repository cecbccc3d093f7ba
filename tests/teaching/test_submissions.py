"""Which rows a folder or an archive gives. No kernel runs here."""

import io
import json
import re
import struct
import warnings
import zipfile
from contextlib import closing

import pytest

from playground.teaching.marking import files, submissions
from playground.ui.grader import supervisor

NOTEBOOK = json.dumps({"cells": [{"cell_type": "code", "source": "x = 1"}]}).encode()


def zipped(*entries, method=zipfile.ZIP_DEFLATED):
    """An entry is a name, which gets a notebook, or a name and its content."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive, warnings.catch_warnings(action="ignore"):
        for entry in entries:
            name, data = (entry, NOTEBOOK) if isinstance(entry, str) else entry
            member = zipfile.ZipInfo()
            member.filename = name  # as it is, on any system
            archive.writestr(member, data, method)
    return content.getvalue()


def with_field(archive, offset, layout, value):
    """Changes a field of the first member's entry in the central directory."""
    changed = bytearray(archive)
    (start,) = struct.unpack_from("<I", archive, len(archive) - 6)
    struct.pack_into(layout, changed, start + offset, value)
    return bytes(changed)


def claiming(megabytes, archive):
    return with_field(archive, 24, "<I", megabytes * 2**20)


@pytest.fixture
def archives():
    with closing(files.Archives()) as opened:
        yield opened


@pytest.fixture(params=["folder", "zip", "zip in a folder", "zip of a folder"])
def find(request, tmp_path, archives):
    """Gives the submissions by name, for entries that are handed over in each of these ways."""

    def found(*entries):
        top, prefix = tmp_path / "in", ""
        pairs = [(each, NOTEBOOK) if isinstance(each, str) else each for each in entries]
        if request.param == "zip in a folder":
            pairs, prefix = [("all.ZIP", zipped(*pairs))], "all.ZIP/"
        elif request.param == "zip of a folder":
            pairs, prefix = [(f"class/{name}", data) for name, data in pairs], "class/"
        if request.param in ("zip", "zip of a folder"):
            top.write_bytes(zipped(*pairs))
        else:
            for name, data in pairs:
                (top / name).parent.mkdir(parents=True, exist_ok=True)
                (top / name).write_bytes(data)
        return {each.name.removeprefix(prefix): each for each in submissions.find(top, archives)}

    return found


@pytest.fixture
def in_zip(tmp_path, archives):
    def found(content):
        (tmp_path / "in.zip").write_bytes(content)
        return {each.name: each for each in submissions.find(tmp_path / "in.zip", archives)}

    return found


def problems(found):
    return {name: each.cells for name, each in found.items() if isinstance(each.cells, str)}


def test_every_hand_in_is_found_and_no_litter(find):
    kept = [".hidden.ipynb", "b.IPYNB", "c.ipynb (1).json", "c.ipynb.txt", "week1-checkpoint.ipynb"]
    litter = [
        *(".ipynb_checkpoints/b-checkpoint.ipynb", "__MACOSX/._b.ipynb", ".DS_Store", "._b.ipynb"),
        *("E\u0301lise/.ipynb_checkpoints/a.ipynb", "E\u0301lise/data.npy", ".~b.ipynb"),
        *("grades.csv", "pictures/01.svg", "f/.venv/lib/site-packages/tour.ipynb"),
    ]
    found = find(*kept, *litter, "E\u0301lise/deep/er/a.ipynb", ("d.pdf", b"%PDF"), "f/photo.png")
    assert list(found) == [*kept[:4], "d.pdf", "Élise/deep/er/a.ipynb", "f/", kept[4]]
    assert problems(found) == {
        "d.pdf": "not a notebook: ask for the .ipynb file",
        "f/": "no notebook in this folder, only: .venv, photo.png",
    }


def test_a_checkpoint_copy_counts_only_where_there_is_nothing_else(find):
    copy = ".ipynb_checkpoints/a-checkpoint.ipynb"
    found = find(f"ann/{copy}", "ann/data.npy", f"bob/{copy}", "bob/a.ipynb")
    assert {name: each.is_checkpoint for name, each in found.items()} == {
        f"ann/{copy}": True,
        "bob/a.ipynb": False,
    }
    assert list(found[f"ann/{copy}"].neighbours) == ["data.npy"]


def test_the_teachers_own_files_are_no_submissions(tmp_path, archives):
    for name in ("a.ipynb", "handout.ipynb"):
        (tmp_path / name).write_bytes(NOTEBOOK)
    (found,) = submissions.find(tmp_path, archives, besides=[tmp_path / "handout.ipynb"])
    assert found.name == "a.ipynb"


SITES = {
    "Canvas": "{name}_LATE_10{id}_9{id}{file}_",
    "Moodle": "{name} Núñez_10{id}_assignsubmission_file/",
    "Moodle with no folders": "{name} Núñez_10{id}_assignsubmission_file_",
    "Blackboard": "Week 1_{name}_attempt_2026-03-0{id}-10-20-30_",
    "Brightspace": "10{id}-555 - {name} Núñez - Mar {file}, 2026 1020 AM - ",
}


@pytest.mark.parametrize("site", SITES)
def test_a_course_sites_download(find, site):
    def named(learner, file):
        return SITES[site].format(name=("ann", "bob", "cy")[learner], id=learner + 1, file=file)

    own = zipped("w/a.ipynb", ("w/helper.py", b"bob's"), "w/b.ipynb", "__MACOSX/w/._a.ipynb")
    found = find(
        named(0, 1) + "a.ipynb",
        (named(0, 2) + "helper.py", b"ann's"),
        (named(1, 3) + "work.zip", own),
        (named(2, 4) + "report.pdf", b"%PDF"),
        ("index.html", b"<html>"),
    )
    ann, bob = named(0, 1) + "a.ipynb", named(1, 3) + "work.zip/w/"
    (cy,) = problems(found)
    assert list(found) == [ann, f"{bob}a.ipynb", f"{bob}b.ipynb", cy] and cy.startswith(named(2, 4))
    assert found[ann].neighbours["helper.py"].read() == b"ann's"
    assert not any(name.endswith("report.pdf") for name in found[ann].neighbours)
    assert found[f"{bob}a.ipynb"].neighbours["helper.py"].read() == b"bob's"


def test_canvas_may_number_a_file_and_put_underscores_in_a_name(find):
    ann = "de_la_cruz_ann_late_101_"
    found = find(f"{ann}901_a-1.ipynb", (f"{ann}902_helper-1.py", b"ann's"), "bob_102_903_a.ipynb")
    assert not problems(found) and not found["bob_102_903_a.ipynb"].neighbours
    for name in ("helper.py", "helper-1.py"):
        assert found[f"{ann}901_a-1.ipynb"].neighbours[name].read() == b"ann's"


def test_a_notebook_without_its_extension_is_found_in_a_learners_folder(find):
    found = find("ann/Copy of week1", ("ann/notes.txt", b"hi"), "bob/a.ipynb", "bob/a.json")
    assert list(found) == ["ann/Copy of week1", "bob/a.ipynb"] and not problems(found)


def test_a_learners_data_is_no_hand_in(find):
    data = "img_256_256_a.npy", ("more.zip", zipped("x.npy"))
    found = find(("ann.zip", zipped("a.ipynb", *data)), "bob/a.ipynb", ("bob/d.zip", zipped("x")))
    assert {name: list(each.neighbours) for name, each in found.items()} == {
        "ann.zip/a.ipynb": ["img_256_256_a.npy", "more.zip"],
        "bob/a.ipynb": ["d.zip"],
    }


def test_a_file_that_a_notebook_uses_is_no_hand_in(find):
    code = "from helper import K\nx = np.load('./x.npy')  # for the kernel in my report"
    notebook = NOTEBOOK.replace(b'"x = 1"', json.dumps(code).encode())
    found = find(("a.ipynb", notebook), "b.ipynb", "helper.py", "x.npy", ("kernel.py", b"x = 1"))
    assert list(found) == ["a.ipynb", "b.ipynb", "kernel.py"]


def test_packages_and_data_folders_go_with_a_notebook(find, tmp_path):
    code = "import tools.maths\n%run setup.py\nx = np.load('data/x.npy')"
    notebook = NOTEBOOK.replace(b'"x = 1"', json.dumps(code).encode())
    given = ["data/x.npy", "setup.py", "tools/deep/__init__.py", "tools/maths.py"]
    others = ["bob/b.ipynb", "bob/own.py", "numpy/__init__.py", "numpy/x.py", "tools/.venv/a.py"]
    found = find(("a.ipynb", notebook), "c.ipynb", *given, *others)
    assert list(found) == ["a.ipynb", "bob/b.ipynb", "c.ipynb", "numpy/"]
    supervisor._copy_neighbours(found["a.ipynb"].neighbours, work := tmp_path / "work")
    assert sorted(work.rglob("*.*")) == [work / name for name in given]


def test_a_checkpoint_copy_at_the_top_is_not_hidden_by_another_file(in_zip):
    copy = ".ipynb_checkpoints/a-checkpoint.ipynb"
    assert list(in_zip(zipped(copy, ("b.pdf", b"%PDF")))) == [copy, "b.pdf"]


def test_names_as_archivers_write_them(in_zip):
    content = zipped(
        "ann\\w\\a.ipynb", "A.ipynb", "a.ipynb", "a.ipynb", "./王/a.ipynb", "Zo??.ipynb"
    )
    content = zipped("x", ("Zo?.ipynb", NOTEBOOK), ("in.zip", content.replace(b"??", "ë".encode())))
    found = in_zip(content.replace(b"Zo?.", "Zoé.".encode("cp437")))
    inner = "A.ipynb", "a.ipynb", "a.ipynb (2)", "ann/w/a.ipynb", "Zoë.ipynb", "王/a.ipynb"
    assert list(found) == [*(f"in.zip/{name}" for name in inner), "x", "Zoé.ipynb"]
    assert not problems(found)


def test_no_name_leads_outside_the_temporary_folder(in_zip, tmp_path):
    outside = tmp_path / "outside"
    names = ["../up.ipynb", "../up.py", f"{outside}/a.ipynb", f"{outside}/a.py", "..", "C:a.py"]
    found = in_zip(zipped(*names, "a.ipynb", "d/" * 50 + "a.ipynb", "d/" * 50 + "../../../a.py"))
    assert len(found) == 5 and not problems(found)
    (home := tmp_path / "a/b/c").mkdir(parents=True)
    for number, each in enumerate(found.values()):
        supervisor._copy_neighbours(each.neighbours, home / str(number))
    written = {path for path in tmp_path.rglob("*") if path.is_file()} - {tmp_path / "in.zip"}
    assert {path.parent.parent for path in written} == {home}


ONE = zipped("a.ipynb")
BAD = {
    "empty": ("x.zip", b"", "the file is empty"),
    "cut short": ("x.zip", ONE[:-30], "damaged or cut short"),
    "no files": ("x.zip", zipped(), "no notebook in this zip archive: it is empty"),
    "no notebook": ("x.zip", zipped("w/a.pdf"), "no notebook in this zip archive, only: a.pdf"),
    "checksum": ("x.zip", with_field(ONE, 16, "<I", 0), "damaged in its zip archive"),
    "larger than declared": ("x.zip", with_field(ONE, 24, "<I", 5), "damaged in its zip archive"),
    "encrypted": ("x.zip", with_field(ONE, 8, "<H", 1), "encrypted"),
    "bzip2": ("x.zip", zipped("a.ipynb", method=zipfile.ZIP_BZIP2), "not compressed with Deflate"),
    "large notebook": ("x.zip", claiming(3000, ONE), "larger than 200 MB"),
    "large archive": ("x.zip", claiming(3000, zipped(("y.zip", ONE))), "too large.* MB"),
    "deep": ("x.zip", zipped(("y.zip", zipped(("z.zip", zipped(("w.zip", ONE)))))), "too deep"),
    "many": ("x.zip", zipped(("y.zip", zipped(*["a.ipynb"] * 2001))), "too large.* notebooks"),
    "7z": ("x.7z", b"7z", r"a \.7z archive cannot be read"),
    "tar": ("x/y.tar.gz", b"\x1f\x8b", r"a \.tar\.gz archive cannot be read"),
    "renamed": ("x.ipynb", ONE, "it is a zip archive"),
}


@pytest.mark.parametrize("kind", BAD)
def test_a_bad_archive_gets_a_row_that_says_why_and_costs_no_other(find, kind):
    name, content, why = BAD[kind]
    found = find((name, content), "ann/a.ipynb")
    ((row, problem),) = problems(found).items()
    assert list(found) == ["ann/a.ipynb", row] and row.startswith(name) and re.search(why, problem)


def test_archives_within_one_share_its_limit(in_zip):
    inner = claiming(90, ONE)
    found = in_zip(zipped(("x.zip", zipped(*((f"{n}.zip", inner) for n in range(6)))), "y.ipynb"))
    assert len(found) == 7
    assert problems(found) == {"x.zip/5.zip": "too large: a zip archive here may unpack to 500 MB"}


def download(learner, *entries, version=1):
    """As a site's button makes it."""
    marker = json.dumps({"version": version, "learner": learner})
    inside = [f"{learner}/{name}" for name in entries]
    return zipped((f"{learner}/{submissions.WORK_MARKER}", marker), *inside)


def test_a_download_from_a_site_is_one_submission(find):
    found = find(
        ("Ann Lee.zip", download("Ann Lee", "lessons/1.ipynb", "week/2.ipynb", "week/data.npy")),
        ("bo_101_901_work.zip", download("Bo", "1.ipynb")),
        ("Cy.zip", download("Cy", "notes.txt")),
        ("Di.zip", download("Di", "1.ipynb", version=2)),
    )
    assert {name: each.learner for name, each in found.items()} == {
        "Ann Lee.zip": "Ann Lee",
        "bo_101_901_work.zip/Bo/": "Bo",
        "Cy.zip": "Cy",
        "Di.zip": "",
    }
    parts = {part.name: list(part.neighbours) for part in found["Ann Lee.zip"].parts}
    assert parts == {"lessons/1.ipynb": [], "week/2.ipynb": ["data.npy"]}
    assert problems(found) == {
        "Cy.zip": "no notebook in this download",
        "Di.zip": "its .playground-work.json is damaged, or from a later version",
    }
