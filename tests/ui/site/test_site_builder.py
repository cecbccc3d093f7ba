"""What `playground site` publishes, and what it does to its folder. No browser runs here."""

import json
import os
import sys
import zipfile
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote

import pytest

from benchmarks.lab_driver import CHECKOUT, notebook_of
from playground.teaching.marking import sheet
from playground.ui import cli
from playground.ui.site import SiteError, contents, destination, downloads, start_page, wheels

links = pytest.mark.skipif(os.name != "posix", reason="makes symbolic links")
NOTEBOOK = json.dumps(notebook_of("x = 'é'\ny = 2"), indent=1, ensure_ascii=False)
OLD = {"index.html": "1", "files/a.py": "a\n", "files/gone/b.py": "b", "kind": "a file"}
NEW = {"index.html": "2", "files/a.py": "a\n", "files/new/c.py": "c", "kind/d": "a folder"}


def write(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder


def read(folder):
    paths = (p for p in folder.rglob("*") if p.is_file() and p.name != destination.MARKER)
    return {p.relative_to(folder).as_posix(): p.read_bytes().decode() for p in paths}


@pytest.fixture
def built(tmp_path):
    destination.install(write(tmp_path / "old", OLD), tmp_path / "site")
    return tmp_path / "site"


@pytest.fixture
def new(tmp_path):
    return write(tmp_path / "new", NEW)


def test_a_rebuild_replaces_what_it_made_and_keeps_the_rest(built, new):
    added = {".git/HEAD": "main", "CNAME": "example.org", "files/slides.pdf": "%PDF"}
    write(built, added | {"files/a.py": "a\r\n"})  # as Git checks it out on Windows
    destination.install(new, built)
    assert read(built) == NEW | added
    assert not (built / "files" / "gone").exists()


@pytest.mark.parametrize(
    ("added", "complaint"),
    [
        ({"index.html": "with my logo"}, "have changed.*\n  index.html"),
        ({"files/gone/b.py": "edited"}, "have changed.*\n  files/gone/b.py"),
        ({"files/new/c.py": "mine"}, "did not make.*\n  files/new/c.py"),
        ({"files/new": "mine"}, "did not make.*\n  files/new"),
        ({"files/new/c.py/notes": "mine"}, "did not make.*\n  files/new/c.py/notes"),
        ({destination.MARKER: "{"}, "damaged"),
        ({destination.MARKER: '{"version": 2, "files": {}}'}, "another version"),
        ({destination.MARKER: '{"version": 1, "files": {"../old/kind": []}}'}, "damaged"),
    ],
)
def test_a_rebuild_that_would_lose_something_changes_nothing(built, new, added, complaint):
    before = read(write(built, added))
    with pytest.raises(SiteError, match=complaint):
        destination.install(new, built)
    assert read(built) == before


@links
def test_a_rebuild_does_not_write_through_a_link(built, new, tmp_path):
    (built / "files" / "new").symlink_to(write(tmp_path / "elsewhere", {}))
    with pytest.raises(SiteError, match="files/new"):
        destination.install(new, built)
    assert read(tmp_path / "elsewhere") == {}


@pytest.mark.parametrize("moves", range(6))
@pytest.mark.parametrize("is_killed", [False, True])
def test_an_interrupt_leaves_the_old_site_and_the_next_build_mends_a_killed_one(
    built, new, monkeypatch, moves, is_killed
):
    rename, done = Path.rename, []

    def interrupted(source, target):
        done.append(source)
        if len(done) == moves + 1 or (is_killed and len(done) > moves):
            raise KeyboardInterrupt
        return rename(source, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", interrupted)
        destination.install(new, built)
    assert is_killed or read(built) == OLD
    destination.install(new, built)
    assert read(built) == NEW


@pytest.fixture
def refusal(build_site, tmp_path, monkeypatch, capsys):
    """What the command says as it fails, which must change nothing."""

    def run(*words):
        monkeypatch.chdir(tmp_path)
        before = read(tmp_path)
        assert cli.main(["site", *words]) == 1
        assert read(tmp_path) == before
        return capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("course", "did not make it"),
        (".", "did not make it"),
        ("course/a.py", "a.py is not a folder"),
        ("course/a.py/site", "a.py is not a folder"),
        ("out --contents absent", "absent does not exist"),
        ("out --contents course/a.py", "a.py is a file"),
        ("course --contents course", "within the site"),
        ("site --contents site/files", "within the site"),
    ],
)
def test_a_wrong_folder_is_refused(refusal, built, tmp_path, words, complaint):
    write(tmp_path / "course", {"a.py": ""})
    assert complaint in refusal(*words.split())


def test_without_the_extra_it_says_how_to_get_it(refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "jupyterlite_core", None)
    assert "pip install" in refusal("out")


def test_a_failed_download_says_so_and_leaves_the_old_site(refusal, built, monkeypatch, tmp_path):
    monkeypatch.setattr(downloads, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("npm_config_offline", "true")
    monkeypatch.setenv("npm_config_cache", str(tmp_path.with_name(f"{tmp_path.name}-npm")))
    assert "The first build needs the network" in refusal("site")


@links
def test_nothing_private_is_published(tmp_path, built):
    private = [
        *(".env", ".git/config", "a/.ipynb_checkpoints/n-checkpoint.ipynb", "a/__pycache__/m.pyc"),
        *("a/m.py~", "venv/pyvenv.cfg", "venv/lib/x.py", "Ann/.playground-work.json", "Ann/n.py"),
    ]
    course = write(tmp_path / "course", dict.fromkeys([*private, "a/m.py", "a/grades.csv"], "1"))
    write(course, {"marks.csv": sheet.csv_text([], ["twice"]).encode("utf-8-sig")})
    with zipfile.ZipFile(course / "Bo.zip", "w") as archive:
        archive.writestr("Bo/.playground-work.json", "{}")
    built.rename(course / "earlier")
    targets = {"out": tmp_path / "old", "env": ".env", "loop": ".", "broken": "no", "b": "a"}
    for name, target in targets.items():
        (course / name).symlink_to(target)
    chosen = contents.choose(course, write(course / "site", {}))
    assert sorted(chosen.files) == ["a/grades.csv", "a/m.py", "b/grades.csv", "b/m.py"]
    assert "out: a link that leaves the folder" in contents.describe(chosen)


def published(tmp_path, files):
    chosen = contents.choose(write(tmp_path / "course", files), tmp_path / "site")
    return contents.gather(tmp_path / "files", chosen)


@pytest.mark.parametrize(
    "saved",
    [
        NOTEBOOK.encode("utf-8-sig"),
        NOTEBOOK.encode("utf-16"),
        NOTEBOOK.replace("\n", "\r\n").replace("\\n", "\\r\\n"),
        NOTEBOOK.replace("python3", "conda-env-gpu-py"),
        NOTEBOOK.replace('"kernelspec"', '"loss": NaN, "colab"'),
        json.dumps(
            {"nbformat": 3, "nbformat_minor": 0, "metadata": {}}
            | {
                "worksheets": [
                    {"cells": [{"cell_type": "code", "input": "x = 'é'\ny = 2", "outputs": []}]}
                ]
            }
        ),
    ],
    ids=["BOM", "UTF-16", "CRLF", "conda", "NaN", "format 3"],
)
def test_a_notebook_as_people_save_it_is_published_clean(tmp_path, saved):
    published(tmp_path, {"Cafe\u0301 1.ipynb": saved})
    text = (tmp_path / "files" / "Café 1.ipynb").read_text("ascii")
    notebook = json.loads(text, parse_constant=pytest.fail)
    assert [cell["source"] for cell in notebook["cells"]] == ["x = 'é'\ny = 2"]
    assert (notebook["nbformat"], notebook["metadata"]["kernelspec"]["name"]) == (4, "python")


@pytest.mark.parametrize(
    ("name", "data", "complaint"),
    [
        ("a/cut.ipynb", NOTEBOOK[:40], "damaged at line"),
        ("empty.ipynb", "", "damaged at line 1"),
        ("latin.ipynb", NOTEBOOK.encode("latin-1"), "not UTF-8"),
        ("list.ipynb", "[]", "not a notebook"),
        ("object.ipynb", '{"nbformat": 4}', "not a notebook"),
        ("r.ipynb", NOTEBOOK.replace('"python"', '"R"'), "is in R"),
        ("week #1.ipynb", NOTEBOOK, "has '#'"),
        ("100%.csv", "", "has '%'"),
        ("lessons", "", "a folder that the site needs"),
        ("Tour.ipynb", NOTEBOOK, "only in case from 'tour.ipynb'"),
    ],
)
def test_a_file_that_would_not_work_is_named(tmp_path, name, data, complaint):
    with pytest.raises(SiteError, match=f"'{name}' .*{complaint}"):
        published(tmp_path, {name: data})


def test_a_folder_past_the_limits_is_refused(tmp_path, monkeypatch):
    course = write(tmp_path / "course", {"a": "", "big.npy": ""})
    os.truncate(course / "big.npy", 101 * 10**6)
    with pytest.raises(SiteError, match=r"'big\.npy' is larger than 100 MB"):
        contents.choose(course, tmp_path / "site")
    monkeypatch.setattr(contents, "MOST_FILES", 1)
    with pytest.raises(SiteError, match="over 1 files"):
        contents.choose(course, tmp_path / "site")


class Cards(HTMLParser):
    """The text of each link to a notebook, by its path."""

    def __init__(self, page):
        super().__init__()
        self.texts, self.path = {}, ""
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        if tag == "a":
            self.path = unquote(dict(attributes)["href"].partition("?path=")[2])

    def handle_endtag(self, tag):
        self.path = "" if tag == "a" else self.path

    def handle_data(self, data):
        if self.path:
            self.texts[self.path] = self.texts.get(self.path, "") + data


def test_the_start_page_lists_each_notebook_once_with_the_teachers_first(tmp_path):
    heading = "<script>alert(1)</script> costs $sections & more"
    titled = notebook_of()
    titled.cells = [{"cell_type": "markdown", "metadata": {}, "source": f"# {heading}"}]
    own = {"week 10.ipynb": NOTEBOOK, "week 2 & 3+.ipynb": json.dumps(titled)}
    notebooks = published(tmp_path, own | {"tour.ipynb": NOTEBOOK})
    cards = Cards(start_page.render(notebooks)).texts
    assert list(cards)[:3] == ["week 2 & 3+.ipynb", "week 10.ipynb", "tour.ipynb"]
    assert cards.keys() == notebooks.keys()
    assert cards["week 2 & 3+.ipynb"] == f"{heading} week 2 & 3+.ipynb"
    assert cards["lessons/01-threads.ipynb"].startswith("1. Threads and indices Turn a loop")
    assert "y = 2" in (tmp_path / "files" / "tour.ipynb").read_text()


@pytest.mark.slow
def test_the_site_names_no_folder_of_this_machine(site_folder):
    folders = [CHECKOUT, Path(sys.prefix), site_folder.parent, Path.home() / ".cache"]
    wanted = [f"{folder}{os.sep}".encode() for folder in folders if len(folder.parts) > 2]
    for path in (path for path in site_folder.rglob("*") if path.is_file()):
        texts = [path.read_bytes()]
        if path.suffix in (".whl", ".zip"):
            with zipfile.ZipFile(path) as archive:
                texts += map(archive.read, archive.namelist())
        assert not [each for each in wanted for text in texts if each in text], path


def test_a_changed_wheel_has_a_new_address(tmp_path):
    wheel = wheels.Wheel("a", "1", "py3-none-any", {"a.py": b"x = 1"})
    changed = replace(wheel, files={"a.py": b"x = 2"})
    assert wheel.write(tmp_path) == wheel.write(tmp_path) != changed.write(tmp_path)


@pytest.mark.slow
def test_what_python_starts_with_is_compiled_already(site_folder):
    (folder,) = site_folder.glob("static/pyodide-*")
    for archive, module in {
        "kernel_playground-*.whl": "playground/ui/notebook/__pycache__/magic.cpython-314.pyc",
        "numpy-*.whl": "numpy/__pycache__/__init__.cpython-314.pyc",
        "python_stdlib.zip": "inspect.pyc",
    }.items():
        with zipfile.ZipFile(*folder.glob(archive)) as opened:
            assert module in opened.namelist()
