"""How often a measurement is repeated, on a clock that the test controls."""

from functools import partial

import numpy as np
import pytest

import playground as pg
from playground.devices import registry
from playground.runtime import timing
from playground.runtime.timing import Budget, Samples, interleave, sample

BUDGET = Budget(rounds=5, limits={1: 10})


@pytest.fixture
def timer(monkeypatch):
    """Makes a timer whose runs take these seconds."""
    now = [0.0]

    def run(durations):
        now[0] += (seconds := next(durations))
        return seconds

    monkeypatch.setattr(timing, "perf_counter", lambda: now[0])
    return lambda *durations: partial(run, iter(durations))


class Card:
    def __init__(self, timer):
        self.reading, self.wakings = "device timestamps", 0
        self._spend = timer(100, *[0] * 99)

    def clock(self):
        return self.reading

    def wake(self):
        self.wakings += 1
        self._spend()


def test_samples_are_the_median_and_quartiles_of_the_rounds(timer):
    samples = sample(timer(0.5, 0.1, 0.3, 0.2, 0.4, 9), BUDGET)
    assert samples == Samples(median=0.3, low=0.2, high=0.4, count=5, clock="host clock")


def test_rounds_stop_before_they_would_pass_the_budget(timer):
    assert sample(timer(*[4] * 5), BUDGET).count == 2


@pytest.mark.parametrize(("seconds", "count"), [(0.01, 41), (0.07, 14), (0.5, 7), (1.9, 5), (9, 3)])
def test_each_limit_applies_from_its_round(timer, seconds, count):
    assert sample(timer(*[seconds] * 41), Budget(41, {7: 1.0, 3: 10.0})).count == count


def test_a_schedule_chooses_who_runs_next(timer):
    def schedule(times, used):
        return ["b"] * (len(times["b"]) < 3)

    found = interleave({"a": timer(1), "b": timer(1, 2, 0.5)}, BUDGET, schedule=schedule)
    assert (found["a"].times, found["b"].times) == ((1,), (1, 2, 0.5))


@pytest.mark.parametrize(("wake", "wakings"), [(True, 5), (False, 0)])
def test_the_device_is_woken_for_each_round_outside_the_budget(timer, wake, wakings):
    card = Card(timer)
    samples = sample(timer(*[1] * 5), Budget(5, {1: 10}, wake), card)
    assert (samples.count, samples.clock, card.wakings) == (5, "device timestamps", wakings)


def test_it_starts_again_if_the_device_gives_up_its_clock(timer):
    card, run = Card(timer), timer(1, 1, 2, 2)

    def giving_up():
        card.reading = "host clock"
        return run()

    assert sample(giving_up, Budget(2), card) == Samples(2, 2, 2, 2, "host clock")


@pg.kernel
def fill(y):
    y[pg.index()] = 1


@pytest.mark.parametrize(("first", "median", "count"), [(101.0, 101.0, 1), (0.09, 1e-6, 50)])
def test_compare_leaves_its_first_run_out_unless_it_is_too_slow_to_repeat(
    timer, monkeypatch, first, median, count
):
    cpu, run = registry.usable("cpu"), timer(first, *[1e-6] * 50)
    monkeypatch.setattr(
        cpu, "measure", lambda job, buffers: cpu.launch(job, buffers, job.values) or run()
    )
    (report,) = pg.compare(fill, np.zeros(4, np.float32), on="cpu", check=False)._report.runs
    assert (report.kernel.count, max(report.kernel.times)) == (count, median)


def test_in_a_browser_brief_work_is_averaged_over_the_clocks_steps(timer, monkeypatch):
    monkeypatch.setattr(timing, "IN_BROWSER", True)
    a_quarter_step = timer(*[0, 0, 0, 1.0001e-4] * 25)
    assert sample(a_quarter_step, BUDGET).times == pytest.approx([2.5e-5] * 5, rel=1e-3)
