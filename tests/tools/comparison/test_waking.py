"""An idle GPU lowers its clock, and is woken before it is timed."""

import numpy as np
import pytest

import playground as pg
from playground import index, ops
from playground.devices import registry
from playground.devices.wgsl import clock


class Card:
    """Its clock rises in two steps of unbroken work, and falls in a pause."""

    def __init__(self, monkeypatch):
        self.now, self.busy, self.best = 0.0, 0.0, 0.001
        monkeypatch.setattr(clock, "perf_counter", lambda: self.now)
        self.waker = clock.Waker(self.spin)

    def spin(self):
        seconds = self.best * (6 if self.busy < 0.15 else 4 if self.busy < 0.4 else 1)
        self.now, self.busy = self.now + seconds + 1e-5, self.busy + seconds
        return seconds

    def pause(self, seconds):
        self.now, self.busy = self.now + seconds, self.busy if seconds < 2 else 0

    def seconds_to_wake(self):
        start = self.now
        self.waker.wake()
        return self.now - start


def test_waking_lasts_until_the_full_clock_and_no_longer(monkeypatch):
    card = Card(monkeypatch)
    assert card.waker.is_downclocked() and card.seconds_to_wake() > 0.4
    assert card.seconds_to_wake() == 0
    card.pause(1)
    assert not card.waker.is_downclocked()
    card.pause(5)
    assert card.waker.is_downclocked() and 0.39 < card.seconds_to_wake() < 0.42


@pytest.mark.parametrize("best", [0.002, 0.0])
def test_a_card_that_stays_slow_or_gives_no_times_is_waited_for_only_once(monkeypatch, best):
    card = Card(monkeypatch)
    card.best = min(best, card.best)
    card.waker.wake()
    card.best = best
    card.pause(1)
    assert card.seconds_to_wake() < 0.71
    card.pause(1)
    assert card.seconds_to_wake() < 0.01


def test_a_slow_spell_is_forgotten(monkeypatch):
    card = Card(monkeypatch)
    card.waker.wake()
    card.pause(1)
    card.best = 0.006
    card.waker.wake()
    card.best = 0.001
    card.pause(60)
    card.waker.wake()
    assert card.spin() == 0.001


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_the_device_runs_the_spin_and_is_awake_after_waking(backend):
    gpu = registry.usable(backend)._gpu
    spin = gpu.simple_dispatch(clock.SPIN, gpu.driver.create_buffer(16), 16, 1)
    assert gpu.stopwatch.time([spin])[0] > 0
    registry.find(backend).wake()
    assert not any(registry.find(name).is_downclocked() for name in (backend, "cpu"))


@pg.kernel
def accumulate(x, y, factor=2.0, SPARE: pg.Comptime[int] = 0):
    y[index()] += factor * x[index()]


@pytest.fixture
def drowsy(monkeypatch):
    """`cpu` stands in for a GPU whose kernels take 6 ms until it is woken, and then 1 ms."""
    state, cpu = {"drowsy": True}, registry.find("cpu")

    def measure(job, buffers):
        cpu.launch(job, buffers, job.values)
        return 0.006 if state["drowsy"] else 0.001

    monkeypatch.setattr(cpu, "is_downclocked", lambda: state["drowsy"])
    monkeypatch.setattr(cpu, "wake", lambda: state.update(drowsy=False))
    monkeypatch.setattr(cpu, "measure", measure)
    return state


def arrays(n=5):
    return np.ones(n, np.float32), np.ones(n, np.float32)


def test_a_comparison_gives_the_time_at_the_full_clock(drowsy):
    result = pg.compare(accumulate, *arrays(), ref=np.full(5, 3, np.float32), on="cpu")
    assert result.ok and result.runs["cpu"].timing.kernel == 0.001


def test_even_if_the_gpu_dozes_off_while_the_kernel_compiles(drowsy, monkeypatch):
    answers = iter([False, True])
    monkeypatch.setattr(registry.find("cpu"), "is_downclocked", lambda: next(answers))
    assert pg.compare(accumulate, *arrays(), on="cpu").runs["cpu"].timing.kernel == 0.001


def test_so_does_that_of_an_op(drowsy):
    x = pg.tensor(np.ones((3, 40), np.float32), on="cpu")
    assert pg.compare(ops.softmax, x, on="cpu").runs["cpu"].timing.kernel == 0.001


def test_a_control_does_not_wait_and_says_so(drowsy):
    report = pg.compare(accumulate, *arrays(), on="cpu")._report
    drowsy["drowsy"] = True
    again = report.rerun({"factor": 3.0})
    assert again.runs[0].kernel.median == 0.006 and "low clock" in " ".join(again.notes)
    assert "low clock" not in " ".join(report.notes)


def test_a_tuning_is_at_the_full_clock(drowsy):
    tuned = accumulate.on("cpu").tune(*arrays(), SPARE=[0, 1], force=True)
    assert {result.seconds for result in tuned.results} == {0.001}


def test_a_sweep_is_at_the_full_clock(drowsy):
    (series,) = pg.sweep(accumulate, arrays, sizes=[5], on="cpu")._report.series
    assert series.points[0].kernel.median == 0.001
