"""Compiled `cpu` programs outlive their process, and a bad file costs only a compilation."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from kernel_text import from_body

from playground.devices import disk, registry
from playground.devices.cpu import programs
from playground.runtime.trial import Trial

KEY = "a" * 64
SCRIPT = """
import sys, numpy as np
from kernel_text import from_body
from playground.runtime.trial import Trial
for body in sys.argv[1:]:
    arrays = {"x": np.arange(1, 4, dtype="f4"), "y": np.zeros(3, "f4")}
    trial = Trial(from_body(body).prepare(arrays), "cpu")
    trial.upload(arrays), trial.run()
    print(trial.cached, *trial.download()[0]["y"].astype(int))
"""


def start(*bodies, **environment):
    path = os.pathsep.join([str(Path(__file__).parents[1]), *sys.path])
    return subprocess.Popen(
        [sys.executable, "-c", SCRIPT, *bodies],
        env=os.environ | {"PYTHONPATH": path} | environment,
        stdout=subprocess.PIPE,
        text=True,
    )


def lines(process):
    return process.communicate(timeout=300)[0].splitlines()


@pytest.mark.slow
def test_processes_share_programs_and_never_confuse_those_of_one_name(cache_folder):
    double, power, triple = "y[i] = 2 * x[i]", "y[i] = x[i] ** x[i]", "y[i] = 3 * x[i]"
    racing = [start(double, power), start(power, double)]
    first, second = ([line.partition(" ")[2] for line in lines(each)] for each in racing)
    assert first == second[::-1] == ["2 4 6", "1 4 27"]
    assert len(list((cache_folder / "cpu").iterdir())) == 2
    later, otherwise = start(triple, power, double), start(double, NUMBA_OPT="2")
    assert lines(later) == ["False 3 6 9", "True 1 4 27", "True 2 4 6"]
    assert lines(otherwise) == ["False 2 4 6"]


def fresh_trial():
    registry.find("cpu")._programs.clear()
    arrays = {"x": np.arange(3, dtype="f4"), "y": np.zeros(3, "f4")}
    trial = Trial(from_body("y[i] = x[i + 1]").over(2).prepare(arrays), "cpu")
    trial.upload(arrays)
    trial.run()
    assert trial.download()[0]["y"].tolist() == [1, 2, 0]
    return trial


def test_a_stored_program_still_shows_its_assembly():
    assert not fresh_trial().cached
    stored = fresh_trial()
    assert stored.cached and "kernel" in stored.extra_listings["Assembly"]().text


def test_a_damaged_program_is_compiled_again_and_replaced(cache_folder):
    fresh_trial()
    (path,) = (cache_folder / "cpu").iterdir()
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 1
    path.write_bytes(data)
    assert not fresh_trial().cached and fresh_trial().cached


def test_a_change_of_our_own_code_is_a_miss(monkeypatch):
    fresh_trial()
    monkeypatch.setattr(programs, "_COMPILER_SOURCES", programs._COMPILER_SOURCES[1:])
    monkeypatch.setattr(programs, "_environment_digest", programs._environment_digest.__wrapped__)
    assert not fresh_trial().cached


def test_a_cache_that_cannot_be_written_is_done_without(cache_folder):
    cache_folder.write_text("a file")
    assert not fresh_trial().cached and not fresh_trial().cached
    assert cache_folder.read_text() == "a file"


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and pipes")
@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:-1]),
        lambda path: path.write_bytes(path.with_name("b" * 64).read_bytes()),
        lambda path: path.chmod(0o666),
        lambda path: (path.unlink(), path.mkdir()),
        lambda path: (path.unlink(), os.mkfifo(path)),
    ],
    ids=["empty", "cut short", "another key's", "open to all", "a folder", "a pipe"],
)
def test_what_is_not_our_whole_entry_is_a_miss(cache_folder, spoil):
    entries = disk.CodeStore("things")
    entries.write(KEY, b"right")
    entries.write("b" * 64, b"other")
    assert entries.read(KEY) == b"right"
    spoil(cache_folder / "things" / KEY)
    assert entries.read(KEY) is None


def test_the_entries_used_longest_ago_go_first_and_other_files_stay(cache_folder, monkeypatch):
    monkeypatch.setattr(disk, "_MOST_BYTES", 3500)
    monkeypatch.setattr(disk, "_PRUNE_EVERY", 1)
    entries, folder = disk.CodeStore("things"), cache_folder / "things"
    for age, letter in enumerate("abc"):
        entries.write(letter * 64, bytes(1000))
        os.utime(folder / (letter * 64), (age, age))
    (folder / "notes.txt").write_bytes(bytes(5000))
    entries.read("a" * 64)
    entries.write("d" * 64, bytes(1000))
    assert sorted(path.name[0] for path in folder.iterdir()) == ["a", "c", "d", "n"]
