"""The timing, on a clock that the test sets."""

import numpy as np
import pytest
from tunable import arrays, scale

import playground as pg


def tune(*tiles):
    tuned = scale.on("sim").tune(*arrays(), TILE=list(tiles), force=True)
    return {result.config["TILE"]: result for result in tuned.results}


def test_candidates_take_turns_in_a_changing_order(stopwatch):
    tune(4, 8, 16)
    rounds = np.reshape(stopwatch.timed, (-1, 3))
    assert (np.sort(rounds) == [4, 8, 16]).all()
    assert len(set(map(tuple, rounds))) > 2


@pytest.mark.parametrize("unlucky", [{0}, {1, 2}, {2, 4, 6}])
def test_a_few_slow_runs_do_not_cost_the_best_its_place(stopwatch, unlucky):
    def seconds(threads):
        late = threads == 8 and stopwatch.timed.count(8) - 1 in unlucky
        return {4: 1.1e-3, 8: 1e-3}[threads] + 0.05 * late

    stopwatch.seconds = seconds
    assert tune(4, 8)[8].status == "best"


def test_one_lucky_run_wins_nothing(stopwatch):
    lucky = lambda: stopwatch.timed.count(4) == 2  # noqa: E731
    stopwatch.seconds = lambda threads: 1e-3 if threads == 8 else 1e-6 if lucky() else 1.1e-3
    assert tune(4, 8)[8].status == "best"


def test_a_machine_that_speeds_up_favours_nobody(stopwatch):
    stopwatch.seconds = lambda n: {4: 1.2, 8: 1, 16: 1.2}[n] * (2e-3 - 4e-5 * len(stopwatch.timed))
    assert tune(8, 4, 16)[8].status == "best"


def test_the_further_behind_the_sooner_dropped(stopwatch):
    stopwatch.seconds = {8: 1e-3, 4: 1.1e-3, 2: 2e-3, 16: 1e-2, 32: 0.6}.get
    assert [(r.status, r.runs) for r in tune(32, 16, 8, 4, 2).values()] == [
        *(("best", 9), ("timed", 9)),
        *(("dropped", 7), ("dropped", 3), ("dropped", 1)),
    ]


@pytest.mark.parametrize(("seconds", "runs"), [(0.2, 7), (5.0, 3)])
def test_slow_kernels_get_fewer_rounds(stopwatch, seconds, runs):
    stopwatch.seconds = lambda threads: seconds
    assert [result.runs for result in tune(4, 8).values()] == [runs, runs]


@pytest.mark.parametrize("run", [1, 3])
def test_a_fault_in_a_later_run_rejects(stopwatch, run):
    def seconds(threads):
        if threads == 8 and stopwatch.timed.count(8) == run:
            raise pg.BoundsError("now and then")
        return 1e-3

    stopwatch.seconds = seconds
    results = tune(8, 4)
    assert (results[4].status, results[8].reason) == ("best", "BoundsError: now and then")


def test_an_interrupt_stores_nothing(backend, stopwatch, cache_folder):
    def seconds(threads):
        if len(stopwatch.timed) == 6:
            raise KeyboardInterrupt
        return 1e-3

    stopwatch.seconds = seconds
    x, y = arrays()
    with pytest.raises(KeyboardInterrupt):
        scale.on(backend).tune(x, y, TILE=[4, 8])
    assert not (cache_folder / "tuning").exists()
    np.testing.assert_array_equal([x, y], arrays())
    assert not scale.on(backend).tune(x, y, TILE=[4, 8]).cached
