"""The winners on disk, and the look-up that ops make at each launch."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from tunable import arrays, no_default, reasons, scale, tiled, whole_tiles

import playground as pg
from playground import Comptime
from playground.devices import disk, registry
from playground.runtime.tuning import store

CHOICES = {"TILE": (4, 8)}


def tune(size=32, dtype=np.float32, kernel=scale, **keywords):
    return kernel.tune(*arrays(size, dtype), **{"TILE": [4, 8], "on": "sim", **keywords})


def only_file(folder):
    (path,) = (folder / "tuning").iterdir()
    return path


def test_a_hit_checks_the_winner_once_and_times_nothing(backend, stopwatch):
    first = tune(on=backend, TILE=[4, 8, 4096])
    stopwatch.timed.clear()
    stopwatch.launches = 0
    again = tune(on=backend, TILE=[4096, 8, 4], ref=lambda x: 2 * x)
    assert (again.cached, again.results, again.standard) == (True, first.results, "the reference")
    assert (stopwatch.timed, stopwatch.launches) == ([], 1)
    assert "Remembered" in again._repr_html_() and "only the winner's outputs" in str(again)


def test_force_times_again_and_replaces_the_winner(stopwatch, cache_folder):
    tune()
    stopwatch.seconds = lambda threads: threads * 1e-3
    assert tune().best == {"TILE": 8}
    assert tune(force=True).best == tune().best == {"TILE": 4}
    assert json.loads(only_file(cache_folder).read_text())["version"] == 1


def test_what_shares_a_winner():
    tune()
    assert tune(17).cached and tune(alpha=0.5).cached
    for change in ({"size": 33}, {"size": 16}, {"dtype": np.float64}, {"TILE": [4, 8, 16]}):
        assert not tune(**change).cached, change
    assert not tune(grid=9).cached
    assert not tune(kernel=scale.unchecked()).cached


def test_a_launch_that_follows_the_shapes_shares_its_bucket():
    kernel = scale.grid(lambda x, TILE: -(-x.size // TILE))
    assert [tune(size, kernel=kernel).cached for size in (32, 19)] == [False, True]


@pytest.mark.slow
def test_each_device_has_its_own_winner(both_backends, monkeypatch):
    assert [tune(on=name).cached for name in (*both_backends, "cpu")] == [False, False, True]
    cpu, args = registry.find("cpu"), arrays()
    store.tune(scale, args, {}, CHOICES, "cpu")
    assert store.remembered(scale, args, {}, CHOICES, "cpu") == {"TILE": 8}
    monkeypatch.setattr(cpu, "threads", cpu.threads + 1)
    assert store.remembered(scale, args, {}, CHOICES, "cpu") is None
    assert not tune(on="cpu").cached


def test_the_key_is_the_content():
    def plus(v):
        return v + 1

    def minus(v):
        return v - 1

    def make(helper=plus, factor=2, room=64, table=4):
        table = np.ones(table, np.float32)

        @tiled
        def same_name(x, y, alpha=1.0, TILE: Comptime[int] = 4, MODE: Comptime[int] = 0):
            staged = pg.shared(room, x.dtype)
            staged[pg.thread_idx.x] = helper(x[pg.global_idx.x]) + table[0]
            y[pg.global_idx.x] = staged[pg.thread_idx.x] * (alpha * factor)

        return same_name

    assert [tune(kernel=make()).cached for _ in range(2)] == [False, True]
    for change in ({"helper": minus}, {"factor": 3}, {"room": 128}, {"table": 400}):
        assert not tune(kernel=make(**change)).cached, change
    assert not tune(kernel=make(), MODE=1).cached


def test_a_winner_that_is_wrong_at_this_shape_is_replaced(backend):
    assert tune(32, kernel=whole_tiles, on=backend).best == {"TILE": 8}
    tuned = tune(28, kernel=whole_tiles, on=backend)
    assert (tuned.best, tuned.cached, list(reasons(tuned))) == ({"TILE": 4}, False, [8])


def test_a_winner_that_a_reference_refutes_is_replaced():
    assert tune(30, kernel=whole_tiles, TILE=[2, 4]).best == {"TILE": 4}
    assert tune(30, kernel=whole_tiles, TILE=[2, 4], ref=lambda x: 2 * x).best == {"TILE": 2}


def test_with_no_standard_a_winner_must_still_agree_with_the_others():
    assert [tune(size, kernel=no_default).cached for size in (32, 24)] == [False, True]
    with pytest.raises(pg.LaunchError, match="disagree"):
        tune(28, kernel=no_default)


def damaged(text):
    data = json.loads(text)
    yield from (text[:length] for length in (0, 1, len(text) // 2, len(text) - 1))
    yield from (text + text, "\xff\0" * 9, "[" * 100_000, "null", "[]", '"text"', "9" * 9000)
    for name in data:
        yield json.dumps({key: value for key, value in data.items() if key != name})
        for value in (None, True, 2, 1.0, ["TILE=8"], {"TILE=8": 1}):
            yield json.dumps({**data, name: value})
    for change in ({"winner": "TILE=16"}, {"winner": "TILE=0"}, {"key": "another"}):
        yield json.dumps(data | change)
    yield json.dumps(data | {"rejections": {"TILE=0": 5}})
    yield text.replace("TILE=8", "TILE=16")
    for field in data["timings"]["TILE=8"]:
        for value in (None, "1", -1.0, float("nan"), float("inf"), []):
            timing = data["timings"]["TILE=8"] | {field: value}
            yield json.dumps(data | {"timings": data["timings"] | {"TILE=8": timing}})


def test_a_damaged_file_is_a_miss(cache_folder, monkeypatch):
    keys, load = [], store.load
    monkeypatch.setattr(store, "load", lambda key: keys.append(key) or load(key))
    tune(TILE=[4, 8, 0])
    path = only_file(cache_folder)
    assert load(keys[0]).winner == store.winner(keys[0]) == "TILE=8"
    for text in damaged(path.read_text()):
        path.write_text(text, "latin-1")
        assert load(keys[0]) is store.winner(keys[0]) is None, text[:500]
    assert [tune(TILE=[4, 8, 0]).cached for _ in range(2)] == [False, True]


def test_another_keys_file_is_a_miss(cache_folder):
    tune(16)
    other = only_file(cache_folder).read_text()
    only_file(cache_folder).unlink()
    tune(32)
    only_file(cache_folder).write_text(other)
    assert not tune(32).cached


def test_a_folder_in_the_files_place(cache_folder):
    tune()
    (path := only_file(cache_folder)).unlink()
    path.mkdir()
    assert not tune().cached
    assert list(path.parent.iterdir()) == [path]


def test_a_folder_that_cannot_be_written_still_serves_this_process(cache_folder):
    cache_folder.write_text("a file")
    args = arrays()
    assert store.tune(scale, args, {}, CHOICES, "sim").best == {"TILE": 8}
    assert store.remembered(scale, args, {}, CHOICES, "sim") == {"TILE": 8}
    assert cache_folder.read_text() == "a file"


def test_with_no_home_folder_winners_last_for_this_process(monkeypatch):
    def no_home(*args, **kwargs):
        raise RuntimeError("Could not determine home directory.")

    monkeypatch.delenv("PLAYGROUND_CACHE_DIR")
    monkeypatch.setattr("platformdirs.user_cache_path", no_home)
    assert [tune().cached for _ in range(2)] == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems ignore XDG_CACHE_HOME")
def test_the_default_folder_is_the_users_cache(monkeypatch, tmp_path):
    monkeypatch.delenv("PLAYGROUND_CACHE_DIR")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    tune()
    assert only_file(tmp_path / "kernel-playground").suffix == ".json"


_WRITER = """
import sys
from tunable import arrays, scale
from playground.devices import disk
from playground.runtime.tuning import store

saved, save = [], store.save
store.save = lambda *pair: saved.extend(pair)
scale.on("sim").tune(*arrays(), TILE=[4, 8], force=True)
print(flush=True)
sys.stdin.read()
for _ in range(200):
    save(*saved)
    assert not disk._unsaved and store.load(saved[0]) is not None
"""


@pytest.mark.slow
def test_processes_that_write_at_once_always_read_a_whole_file(cache_folder):
    paths = os.pathsep.join(map(str, (Path(__file__).parent, Path(pg.__file__).parents[1])))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command, environment = [sys.executable, "-c", _WRITER], os.environ | {"PYTHONPATH": paths}
    writers = [subprocess.Popen(command, env=environment, **pipes) for _ in range(3)]
    for writer in writers:
        with writer.stdout as ready:
            ready.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(120) for writer in writers] == [0, 0, 0]
    only_file(cache_folder)
    assert tune().cached


def test_ops_find_what_they_tuned(backend, monkeypatch):
    x, y = (pg.tensor(array, on=backend) for array in arrays())
    stand_in = SimpleNamespace(shape=(20,), dtype=x.dtype)

    def look_up(first=stand_in, alpha=3.0, choices=CHOICES):
        return store.remembered(scale, (first, y), {"alpha": alpha}, choices, backend)

    assert look_up() is None
    tuned = store.tune(scale, (x, y), {"alpha": 2.0}, CHOICES, backend)
    assert tuned.settings.checked
    monkeypatch.setattr(registry.find(backend), "target", None)
    assert look_up() == look_up(x) == tuned.best == {"TILE": 8}
    assert look_up(SimpleNamespace(shape=(33,), dtype=x.dtype)) is None
    assert look_up(choices={"TILE": [4, 8, 16]}) is look_up(choices={}) is None


def test_a_repeated_look_up_does_no_work(monkeypatch):
    store.tune(scale, arrays(), {}, CHOICES, "sim")

    def look_up(size):
        return store.remembered(scale, (*arrays(size), size / 2), {}, CHOICES, "sim")

    look_up(32).clear()
    look_up(64)
    monkeypatch.setattr(store, "make_space", None)
    assert (look_up(31), look_up(63)) == ({"TILE": 8}, None)


def test_a_miss_lowers_nothing():
    @tiled
    def fresh(y, TILE: Comptime[int] = 4):
        y[pg.global_idx.x] = 1

    fresh.compiler.typed = lambda *_: pytest.fail("it was lowered")
    tune()
    assert store.remembered(fresh, arrays()[:1], {}, CHOICES, "sim") is None


def test_a_look_up_lowers_only_the_winner_and_tells_kernels_apart(stopwatch):
    def make(rare):
        @tiled
        def kernel(y, TILE: Comptime[int] = 4):
            y[pg.global_idx.x] = 1 if TILE < 16 else rare

        return kernel

    def look_up(kernel):
        return store.remembered(kernel, *request)

    request = arrays()[:1], {}, {"TILE": (4, 8, 16)}, "sim"
    store.tune(make(1), *request)
    assert look_up(fresh := make(1)) == {"TILE": 8}
    assert len(fresh.compiler._typed._entries) == 1
    stopwatch.seconds = lambda threads: threads * 1e-3
    store.tune(make(2), *request)
    assert [look_up(make(rare)) for rare in (1, 2, 3)] == [{"TILE": 8}, {"TILE": 4}, None]


def test_a_look_up_imports_little():
    heavy = "playground.tools playground.ui numba wgpu matplotlib IPython"
    script = f"import sys, {store.__name__}; print(*set({heavy.split()}) & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""


def test_a_winner_stored_in_version_1_is_found(cache_folder):
    shutil.copytree(Path(__file__).with_name("version_1"), cache_folder / "tuning")
    stored = json.loads(only_file(cache_folder).read_text())
    again = tune()
    assert again.cached and f"TILE={again.best['TILE']}" == stored["winner"]


def test_old_winners_are_evicted_by_new_ones_and_never_by_compiled_code(cache_folder, monkeypatch):
    tune(16)
    os.utime(oldest := only_file(cache_folder), (0, 0))
    monkeypatch.setattr(disk, "_MOST_BYTES", oldest.stat().st_size * 3 // 2)
    monkeypatch.setattr(disk, "_PRUNE_EVERY", 1)
    for letter in "abc":
        disk.CodeStore("cpu").write(letter * 64, oldest.read_bytes())
    assert oldest.exists()
    tune(32)
    assert only_file(cache_folder) != oldest and tune(32).cached
