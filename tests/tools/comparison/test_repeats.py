"""How often a measurement is repeated, on a clock that the test controls."""

from playground.tools.comparison import timing
from playground.tools.comparison.report import Samples

BUDGET = timing.Budget(seconds=10, repeats=5, slow=100)


def repeated(monkeypatch, first, durations):
    now, remaining = [0.0], iter(durations)

    def measure():
        duration = next(remaining)
        now[0] += duration
        return duration

    monkeypatch.setattr(timing, "perf_counter", lambda: now[0])
    return timing.repeat(measure, first, BUDGET)


def test_the_warm_up_is_left_out_of_the_quartiles(monkeypatch):
    samples = repeated(monkeypatch, 50, [0.5, 0.1, 0.3, 0.2, 0.4, 9])
    assert samples == Samples(median=0.3, low=0.2, high=0.4, count=5)


def test_repeats_stop_before_they_would_pass_the_budget(monkeypatch):
    assert repeated(monkeypatch, 4, [4] * 5).count == 2


def test_slow_work_is_not_repeated(monkeypatch):
    assert repeated(monkeypatch, 101, []) == Samples(101, 101, 101, 1)
