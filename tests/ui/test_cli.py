"""The `playground` command, run as a user runs it."""

import errno
import json
import os
import re
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from unittest.mock import Mock, patch

import pytest

from playground.teaching import materials
from playground.ui import cli

pytestmark = pytest.mark.slow

COMMAND = [sys.executable, "-m", "playground"]


def playground(*arguments, **variables):
    return subprocess.run(
        [*COMMAND, *arguments],
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=300,
    )


def fetch(url):
    """The server prints its address a moment before it listens."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(300):
        try:
            with direct.open(url, timeout=60) as response:
                return json.load(response)
        except urllib.error.URLError as error:
            if not isinstance(error.reason, ConnectionRefusedError):
                raise
            time.sleep(0.1)
    pytest.fail("JupyterLab never listened")


def test_doctor_lists_the_devices_and_tries_them(both_backends):
    result = playground("doctor")
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"wgsl +works on", result.stdout) and re.search(
        r"cpu +works on", result.stdout
    )
    for fact in ("features", "threads in a block", "vector width", "workers"):
        assert fact in result.stdout.lower()


def test_doctor_without_an_adapter_says_how_to_get_one():
    absent = "Metal" if sys.platform != "darwin" else "D3D12"
    result = playground("doctor", WGPU_BACKEND_TYPE=absent)
    assert result.returncode == 0, result.stdout + result.stderr
    assert re.search(r"wgsl +unavailable", result.stdout) and "To get a driver" in result.stdout
    assert re.search(r"cpu +works on", result.stdout)


def test_doctor_fails_when_a_kernel_does(monkeypatch, capsys):
    monkeypatch.setattr(cli.doctor, "_try_kernel", lambda backend: "wrong numbers")
    assert cli.main(["doctor"]) == 1
    assert "FAILS" in capsys.readouterr().out


def files(folder):
    return {p.relative_to(folder).as_posix(): p for p in folder.rglob("*") if p.is_file()}


@pytest.fixture(params=["hard links", "no hard links"])
def shipped(request, tmp_path, monkeypatch):
    """A small set of notebooks, to be copied to either kind of file system."""
    folder = tmp_path / "shipped"
    for name in ("tour.ipynb", "lessons/01.ipynb", "lessons/pictures/01.png", ".hidden/x.ipynb"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    monkeypatch.setattr(materials, "shipped_notebooks", lambda: folder)
    if request.param == "no hard links":
        monkeypatch.setattr(os, "link", Mock(side_effect=PermissionError(errno.EPERM, "FAT")))
    return ["lessons/01.ipynb", "lessons/pictures/01.png", "tour.ipynb"]


def test_a_file_is_copied_once_and_never_overwritten(tmp_path, shipped):
    folder = tmp_path / "new" / "folder"
    assert cli.copy_notebooks(folder) == shipped
    assert {name: path.read_text() for name, path in files(folder).items()} == {
        name: name for name in shipped
    }
    (folder / "lessons/01.ipynb").write_text("my work")
    assert cli.copy_notebooks(folder) == []
    (folder / "tour.ipynb").unlink()
    assert cli.copy_notebooks(folder) == ["tour.ipynb"]
    assert (folder / "lessons/01.ipynb").read_text() == "my work"


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "No space left"), KeyboardInterrupt()])
def test_a_copy_that_fails_leaves_nothing_in_the_way_of_the_next(tmp_path, shipped, fault):
    folder = tmp_path / "work"
    with patch("os.fsync", side_effect=fault), pytest.raises(type(fault)):
        cli.copy_notebooks(folder)
    assert files(folder) == {}
    assert cli.copy_notebooks(folder) == shipped


def test_work_that_is_saved_during_the_copy_is_kept(tmp_path, shipped):
    mine = tmp_path / "work" / shipped[0]
    with patch("os.fsync", side_effect=lambda _: mine.write_text("my work")):
        assert cli.copy_notebooks(tmp_path / "work") == shipped[1:]
    assert mine.read_text() == "my work"


@pytest.mark.parametrize("arguments", [["--copy-only", "Zoë's"], ["Zoë's", "--copy-only"]])
def test_lab_can_copy_without_starting(tmp_path, monkeypatch, capsys, arguments):
    monkeypatch.chdir(tmp_path)
    assert cli.main(["lab", *arguments]) == 0
    copies = files(tmp_path / "Zoë's")
    assert {"tour.ipynb", "lessons/00-start-here.ipynb"} <= set(copies)
    for name, path in copies.items():
        assert path.read_bytes() == (materials.shipped_notebooks() / name).read_bytes()
    assert f"Copied {len(copies)} files" in capsys.readouterr().out


@pytest.mark.parametrize("obstacle", ["work", "work/lessons"])
def test_lab_explains_a_folder_that_it_cannot_use(tmp_path, obstacle):
    (tmp_path / obstacle).parent.mkdir(exist_ok=True)
    (tmp_path / obstacle).write_text("my work")
    result = playground("lab", str(tmp_path / "work"))
    assert result.returncode == 1 and f"{tmp_path / obstacle} is not a folder" in result.stderr
    assert "Traceback" not in result.stderr and (tmp_path / obstacle).read_text() == "my work"


@pytest.mark.parametrize(
    "arguments", [[], ["nonsense"], ["doctor", "--port"], ["lab", "--copy-only", "--port=1"]]
)
def test_a_wrong_command_shows_the_usage(arguments):
    result = playground(*arguments)
    assert result.returncode == 2 and "usage: playground" in result.stderr


@pytest.mark.parametrize("folder", [[], ["my notebooks"]])
def test_lab_opens_the_tour(tmp_path, folder):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    options = ["--port", str(port), "--ip=127.0.0.1", "--no-browser", "--allow-root"]
    private = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "RUNTIME")}
    with subprocess.Popen(
        [*COMMAND, "lab", *folder, *options],
        cwd=tmp_path,
        env={**os.environ, **private},
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            address = r"(http://127\.0\.0\.1:\d+)/lab/tree/tour\.ipynb\?token=(\w+)"
            found = next(filter(None, (re.search(address, line) for line in server.stderr)))
            tour = fetch(f"{found[1]}/api/contents/tour.ipynb?token={found[2]}")
            assert tour["type"] == "notebook"
        finally:
            server.terminate()
    assert (tmp_path / (folder or ["playground-notebooks"])[0] / "tour.ipynb").is_file()
