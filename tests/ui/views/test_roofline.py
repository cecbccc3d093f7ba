"""A kernel's counted work, and what the roofline says of it. Times and roofs are given here."""

import asyncio
import threading
from dataclasses import replace

import numpy as np
import pytest
from kernel_text import from_body, from_text
from test_live import Page

import playground as pg
from playground.devices import registry
from playground.runtime.timing import Samples
from playground.tools import roofline as roofs
from playground.tools.checking import runner, workload as workloads
from playground.tools.checking.workload import Workload, workload
from playground.tools.roofline import Roof
from playground.ui.views.widget.lifetime import ResultMemory
from playground.ui.views.widget.roofline import caveats, limit, roofline

ROOF = Roof(bandwidth=10e9, arithmetic=100e9, overhead=1e-5)
MATMUL = """
    def matmul(a, b, c):
        i, j = index()
        total = 0
        for k in range(a.shape[1]):
            total += a[i, k] * b[k, j]
        c[i, j] = total
"""
TRIANGLE = """
    def triangle(y):
        i = index()
        for _ in range(i // 8192):
            y[i] += 1
"""


def ones(*shape, dtype=np.float32):
    return np.ones(shape, dtype)


def checked(kernel, *arrays):
    return pg.compare(kernel, *arrays, on="sim")._report.checks[0].result


def test_a_matmul_asks_for_its_bytes_many_times_over():
    work = workload(checked(from_text(MATMUL), ones(8, 16), ones(16, 4), ones(8, 4)))
    assert (work.flops, work.estimated, work.doubles) == (2 * 8 * 16 * 4, False, False)
    assert work.requested == 4 * 8 * 4 * (2 * 16 + 1)
    assert work.compulsory == work.footprint == 4 * (8 * 16 + 16 * 4 + 8 * 4)


def test_only_the_part_of_an_array_that_is_asked_for_is_compulsory():
    kernel = from_body("y[i] += x.flat[100 * i]").over(10)
    work = workload(checked(kernel, ones(10, 100, dtype=float), ones(10, dtype=float)))
    assert (work.compulsory, work.footprint, work.doubles) == (3 * 80, 2 * 80, True)
    assert "float64" in "".join(caveats(work))


@pytest.mark.parametrize("steps", [3000, 10], ids=["first blocks", "stopped inside them"])
def test_a_sample_from_all_over_the_launch_sees_uneven_work(monkeypatch, steps):
    monkeypatch.setattr(runner, "QUICK_STEPS", steps)
    partial = checked(from_text(TRIANGLE), ones(16 * 8192))
    assert bool(partial.stopped) == (steps == 10) and not partial.complete
    work = workload(partial)
    assert work.flops == pytest.approx(8192 * sum(range(16)), rel=0.03)
    assert "a rough one" in next(caveats(work))
    assert (partial.originals["y"] == 1).all()
    monkeypatch.setattr(workloads, "SAMPLE_STEPS", 1)
    assert workload(partial) is None


def work(moved, requested=None, **operations):
    return Workload(operations, requested or moved, moved, moved, False, 1, 1, False)


@pytest.mark.parametrize(
    ("counted", "seconds", "heading", "words"),
    [
        (work(1e9, add=1e8), 0.125, "Memory-bound", "left of the ridge, and reaches 80%"),
        (work(1e6, fma=1e10), 0.2, "Compute-bound", "right of the ridge, and reaches 50%"),
        (work(1e9), 0.125, "Memory-bound", "no point on the chart. It moves 8.00 GB/s, 80%"),
        (work(1e9, exp=5e8), 0.125, "Near both limits", "(exp about 12)"),
        (work(1e9, exp=5e8), 1, "Below the roof", "(exp about 12)"),
        (work(1e6, 1e10, add=1e9), 1, "Below the roof", "each byte 10,000 times"),
        (work(1e4, add=1e3), 1e-4, "Below the roof", "too small to reach the roof"),
        (work(8e6, add=1e6), 2e-4, "Above the roof", "8.00 MB of data probably stay in a cache"),
        (work(1e9, add=1e6), 0.05, "Above the roof", "that of a copy"),
        (work(1e6, add=1e10), 0.05, "Above the roof", "a compiler may drop"),
        (work(1e6, add=1e3), 2e-5, "Too small to measure", "next to nothing takes 10.0 µs"),
        (work(0), 1, "Nothing to count", "no global array"),
    ],
)
def test_the_limit_in_words(counted, seconds, heading, words):
    found = limit(counted, seconds, ROOF)
    assert found.heading == heading and words in " ".join(found.sentences)


@pytest.fixture
def measured(monkeypatch):
    """The threads on which a roof was measured."""
    threads = []
    monkeypatch.setattr(roofs, "_measured", {})
    monkeypatch.setattr(
        roofs, "measure", lambda backend: threads.append(threading.current_thread()) or ROOF
    )
    return threads


def timed(subject, **options):
    report = pg.compare(subject, ones(1000), ones(1000), **{"on": "cpu", **options})._report
    runs = (replace(run, kernel=Samples(1e-3, 1e-3, 1e-3, 9)) for run in report.runs)
    return replace(report, runs=tuple(runs))


SCALE = from_body("y[i] = 2 * x[i] + 1")


def test_a_roof_is_measured_only_on_request_and_only_once(measured):
    page = Page(ResultMemory(), timed(SCALE, on=["cpu", "sim"]))
    assert page.send(kind="roofline", measure=False)["result"] == {"charts": None}
    assert not measured
    reply = page.send(kind="roofline", measure=True)
    (chart,) = reply["result"]["charts"]
    assert chart["text"] == "a roof of 10.0 GB/s and 100 GFLOP/s, ridge at 10.0 FLOP/byte"
    point = chart["runs"][0]["point"]
    assert (point["intensity"], point["rate"], point["requested"]) == (0.25, 0.002, None)
    assert page.send(kind="roofline", measure=False) == reply and len(measured) == 1


def test_a_request_from_a_subshell_is_measured_on_the_thread_that_runs_cells(measured):
    async def cell():
        page = Page(ResultMemory(), timed(SCALE))
        subshell = threading.Thread(target=lambda: page.send(kind="roofline", measure=True))
        subshell.start()
        subshell.join()
        await asyncio.sleep(0)

    main = threading.Thread(target=lambda: asyncio.run(cell()))
    main.start()
    main.join()
    assert measured == [main]


def test_a_wrong_or_uncounted_run_says_so(measured):
    (chart,) = roofline(timed(SCALE, ref=ones(1000), check=False), True)["charts"]
    (run,) = chart["runs"]
    assert (run["heading"], run["point"]) == ("Not counted", None) and "It fails" in run["wrong"]
    assert "it moves 0.00800 GB/s, under 1% of the bandwidth" in run["sentences"][1]


def test_a_function_has_no_roofline(measured):
    assert roofline(timed({"numpy": lambda x, y: x + y}), True) == {"charts": []}


def test_a_run_is_not_put_under_the_roof_of_other_threads(measured, monkeypatch):
    report, cpu = timed(SCALE), registry.find("cpu")
    monkeypatch.setattr(cpu, "threads", cpu.threads + 1)
    (chart,) = roofline(report, True)["charts"]
    assert (chart["roof"], chart["runs"], measured) == (None, [], [])
