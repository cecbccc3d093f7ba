"""Installed outside the checkout, with no Node, the package runs the tour and extends JupyterLab.

Under CI the wheel goes into an empty environment, which shows that its dependencies are complete.
Otherwise the environments borrow this one's packages, so that the tests need no network.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROJECT = ("pyproject.toml", "README.md", ".gitignore", "playground", "notebooks")
EXTENSION = ("extension/prebuilt", "extension/server.json", "extension/jupyter_nbconvert_config.py")

ASK_JUPYTER = """
from jupyter_server.serverapp import ServerApp
from jupyterlab_server.config import get_federated_extensions
from jupyter_core.paths import ENV_JUPYTER_PATH
from nbconvert.nbconvertapp import NbConvertApp

server = ServerApp()
server.find_server_extensions()
server.init_server_extensions()
assert server.extension_manager.extensions["playground.lab_server"].validate()
exporting = NbConvertApp()
exporting.load_config_file()
assert "clean_html" in exporting.config.HTMLExporter.filters.get_value({})
found = get_federated_extensions([f"{ENV_JUPYTER_PATH[0]}/labextensions"])
print(found["kernel-playground"]["ext_path"])
"""

RUN_THE_TOUR = """
import shutil, sys
from pathlib import Path
import nbformat
from nbclient import NotebookClient
from playground.teaching.materials import copy_notebooks

assert shutil.which("node") is None
assert sorted(copy_notebooks(Path.cwd())) == sys.argv[1:]
tour = nbformat.read("tour.ipynb", as_version=4)
tour.cells.append(nbformat.v4.new_code_cell(f'''
import playground
assert playground.__file__.startswith({sys.prefix!r}), playground.__file__
assert all(k.last.ok for k in (sigmoid, blur, find_edges, shade, matmul))
assert not lopsided_blur.last.ok
'''))
NotebookClient(tour, timeout=300, store_widget_state=False).execute()
print(sum("widget-view" in str(cell.get("outputs")) for cell in tour.cells), "widgets")
"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(os.name != "posix", reason="builds its PATH from symbolic links"),
]


@pytest.fixture
def source(tmp_path):
    """The files that a build reads, as they are now, committed or not."""
    folder = tmp_path / "source"
    folder.mkdir()
    (folder / "extension").mkdir()
    for name in (*PROJECT, *EXTENSION):
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, folder / name)
    for parent in ("notebooks", "notebooks/lessons"):  # as JupyterLab leaves them
        (folder / parent / ".ipynb_checkpoints").mkdir(exist_ok=True)
        (folder / parent / ".ipynb_checkpoints" / "tour-checkpoint.ipynb").write_text("{}")
    return folder


class Environment:
    def __init__(self, parent, borrow):
        self.prefix, self.work = parent.resolve() / "environment", parent / "work"
        self.work.mkdir()
        venv.create(self.prefix, with_pip=not borrow, symlinks=True)
        self._options = []
        if borrow:
            # A folder named in a .pth file has its own .pth files ignored, the editable one too.
            (packages,) = self.prefix.glob("lib/python*/site-packages")
            (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
            self._options = [
                "--no-deps",
                "--no-build-isolation",
                "--no-index",
                "--ignore-installed",
            ]
        for tool in ("git", "uname"):
            if found := shutil.which(tool):
                (self.prefix / "bin" / tool).symlink_to(found)

    def run(self, *command):
        variables = {**os.environ, "PATH": str(self.prefix / "bin"), "PYTHONPATH": ""}
        return run(self.prefix / "bin" / command[0], *command[1:], cwd=self.work, env=variables)

    def install(self, *requirement):
        self.run("python", "-m", "pip", "install", *self._options, *requirement)
        found = Path(self.run("python", "-c", ASK_JUPYTER).strip())
        assert files(found) == files(ROOT / "extension" / "prebuilt")

    def check(self, requirement):
        self.install(requirement)
        assert "doctor" in self.run("playground", "--help")
        notebooks = files(ROOT / "notebooks")
        assert {"tour.ipynb", "lessons/00-start-here.ipynb"} < set(notebooks)
        assert any(name.startswith("lessons/pictures/") for name in notebooks)
        assert self.run("python", "-c", RUN_THE_TOUR, *notebooks).strip() == "7 widgets"


def files(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return sorted(path.as_posix() for path in paths if not any(p[0] in "._" for p in path.parts))


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_from_a_wheel(source, tmp_path):
    # `build` makes the wheel from the source distribution, so this covers both.
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path / "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert [name for name in archive.namelist() if "checkpoint" in name] == []
        assert "playground/compiler/cuda_c/include/device.h" in archive.namelist()
    Environment(tmp_path, borrow=not os.environ.get("CI")).check(wheel)


def test_an_editable_install_has_the_extension(source, tmp_path):
    Environment(tmp_path, borrow=True).install("--editable", source)


@pytest.mark.skipif(
    not shutil.which("git") and os.environ.get("PLAYGROUND_REQUIRE_ALL") != "1", reason="needs git"
)
def test_from_a_git_url(source, tmp_path):
    settings = ["user.name=Test", "user.email=test@example.com", "commit.gpgsign=false"]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for command in (["init"], ["add", "."], ["commit", "--message", "Snapshot"]):
        run(*git, *command, cwd=source)
    Environment(tmp_path, borrow=True).check(f"git+{source.as_uri()}")
