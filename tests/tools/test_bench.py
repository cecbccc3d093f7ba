"""`playground bench` checks every result and reports every mishap. No test here judges a time."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from launch_log import watching

from playground.devices import registry
from playground.tools import roofline
from playground.tools.bench import cases, driver, ours, worker
from playground.tools.bench.cases import CASES
from playground.tools.bench.peers import with_numpy
from playground.tools.bench.ratios import against_peers
from playground.ui.cli import main


@pytest.fixture
def rows(monkeypatch):
    """Runs a quick worker in this process, with only the peers that are always installed."""
    monkeypatch.setattr(worker, "_PEERS", ("numpy", "wgpu"))
    monkeypatch.setattr(roofline, "measure", lambda backend: roofline.Roof(1, 1, 1))
    monkeypatch.setattr(worker.registry, "set_threads", lambda count: None)
    monkeypatch.setattr(cases, "HEAT_STEPS", 3)
    monkeypatch.setattr(cases, "SCALARS", 3)
    monkeypatch.setattr("time.sleep", lambda seconds: None)

    def run(backend, *names):
        return list(
            worker.run(worker.WorkerSettings(backend, 1 if backend == "cpu" else None, names, True))
        )[1:]

    return run


@pytest.mark.slow
@pytest.mark.parametrize("place", ["cpu", "wgsl"])
def test_every_case_gives_the_right_result(rows, place, request):
    if place == "wgsl":
        request.getfixturevalue("both_backends")
    names = [case.name for case in CASES if (case.on_cpu if place == "cpu" else case.on_gpu)]
    found = rows(place, *names)
    assert [row for row in found if "failure" in row or row["left_out"]] == []
    assert [row["case"] for row in found if row["clock"] == "host"] == names


def test_each_edit_is_compiled_and_run(both_backends):
    work = ours.prepare("edit", [np.zeros(3, np.float32)], "wgsl")
    with watching("wgsl") as seen:
        results = [work.start().numpy().tolist() for _ in range(2)]
    assert len(set(seen.launched)) == 2 and results == [[0.5] * 3] * 2


@pytest.mark.slow
def test_the_numba_cuda_peer_is_right_in_numbas_simulator():
    program = (
        "import numpy as np\n"
        "from playground.tools.bench import cases, worker\n"
        "from playground.tools.bench.peers.with_numba_cuda import prepare\n"
        "x = np.linspace(-5, 5, 258, dtype=np.float32).reshape(2, -1)\n"
        "case = next(case for case in cases.CASES if case.name == 'sigmoid')\n"
        "for name in 'sigmoid', 'edit':\n"
        "    worker._checked(prepare(name, [x], None)['Numba-CUDA'], cases.sigmoid(x), case)"
    )
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "1"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_a_wrong_result_of_ours_is_not_timed(rows, monkeypatch):
    monkeypatch.setitem(ours._FUNCTIONS, "sin", ours._FUNCTIONS["cos"])
    (row,) = rows("cpu", "sin")
    assert row["wrong"] and "out by" in row["failure"] and "seconds" not in row
    assert driver.has_faults({"heats": [{"rows": [row]}]})


def test_a_peer_that_is_wrong_or_broken_is_left_out(rows, monkeypatch):
    def prepare(*arguments):
        (work,) = real(*arguments).values()
        wrong = replace(work, fetch=lambda result: result * float("nan"))
        return {"right": work, "wrong": wrong, "broken": replace(work, start=lambda: 1 / 0)}

    real = with_numpy.prepare
    monkeypatch.setattr(with_numpy, "prepare", prepare)
    (row,) = rows("cpu", "exp")
    assert list(row["peers"]) == ["right"]
    assert "out by nan" in row["left_out"]["wrong"] and "ZeroDiv" in row["left_out"]["broken"]


def test_ratios_are_taken_turn_by_turn_after_a_warm_up():
    own, theirs = iter([99, 1, 10, 100]), iter([1, 2, 30, 400])
    seconds, ratios = against_peers(own.__next__, {"peer": theirs.__next__}, rounds=3)
    assert seconds == 10 and str(ratios["peer"]) == "3.00 (2.50 to 3.50)"


@pytest.mark.slow
def test_the_command_needs_no_jupyter_and_writes_json(tmp_path):
    for name in ("IPython", "ipywidgets", "anywidget", "jupyterlab", "matplotlib", "torch"):
        (tmp_path / f"{name}.py").write_text("raise ImportError('not installed')")
    arguments = ["bench", "abs", "--quick", "--on", "cpu", "--threads", "1", "--json", "out.json"]
    command = [sys.executable, "-m", "playground", *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "GB/s" in done.stdout and "left out: ImportError" in done.stdout
    results = json.loads((tmp_path / "out.json").read_text())
    ((row,),) = (each["rows"] for each in results["heats"])
    ratio = row["peers"]["NumPy"]
    assert results["version"] == 1 and results["heats"][0]["device"].endswith(", 1 thread")
    assert ratio["low"] <= ratio["median"] <= ratio["high"] and f"{ratio['low']:.2f}" in done.stdout


def test_a_crash_is_reported_and_the_next_worker_runs(monkeypatch, capsys):
    popen, crash = subprocess.Popen, [sys.executable, "-c", "raise SystemExit('it broke')"]
    monkeypatch.setattr(subprocess, "Popen", lambda command, **rest: popen(crash, **rest))
    results = {"heats": []}
    driver.run_all(
        [worker.WorkerSettings("cpu", count, ["abs"], True) for count in (1, 2)], results
    )
    assert capsys.readouterr().out.count("it broke") == 2 and driver.has_faults(results)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["matmull"], "Did you mean matmul"),
        (["--on", "sim"], "cpu, wgsl and cuda"),
        (["--on", ""], "cpu, wgsl and cuda"),
        (["--threads", "0"], "from 1 to"),
        (["--json", "no/such/folder.json"], "folder.json"),
        (["launch", "--on", "cpu"], "none of these cases runs on cpu"),
    ],
)
def test_bad_input_is_refused_before_anything_is_timed(arguments, message, capsys):
    assert main(["bench", *arguments]) == 2
    assert message in capsys.readouterr().err


def test_a_roof_is_measured_once_and_its_ridge_is_where_its_ceilings_meet():
    hardware = registry.hardware("cpu").name
    roof = roofline.roof_of("cpu", hardware)
    assert roof.bandwidth * roof.ridge == pytest.approx(roof.arithmetic) and roof.overhead > 0
    assert roofline.roof_of("cpu", hardware) is roof


def test_the_table_keeps_every_name_apart_from_its_size(monkeypatch, capsys):
    failure = {"shape": [4096], "failure": "no", "wrong": False}
    monkeypatch.setattr(driver, "_records", lambda _: [{"case": c.name, **failure} for c in CASES])
    driver.run_all([worker.WorkerSettings("cpu", 1, [], True)], {"heats": []})
    rows = capsys.readouterr().out.splitlines()[1:]
    assert [row.split()[:2] for row in rows] == [[case.name, "4096"] for case in CASES]
