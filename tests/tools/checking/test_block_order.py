"""A quick check takes the edges of a launch first, and its order of blocks changes no finding."""

import numpy as np
import pytest
from kernel_text import from_text
from planted_faults import PAIRS

import playground as pg
from playground.devices import registry
from playground.devices.sim import simulation
from playground.tools.checking import runner
from playground.tools.checking.block_order import EdgesFirst
from playground.tools.checking.inspector import Inspector
from playground.tools.comparison.checks import RestOfCheck, has_rest


def prepared(kernel, *args):
    return kernel.prepare(kernel.bind_arguments(args, {}))


def checked(kernel, *args, quick=True):
    call = prepared(kernel, *args)
    originals = {name: np.array(array, order="C") for name, array in call.arrays.items()}
    return runner.run_check(call, originals, quick=quick)[0]


@pytest.fixture
def short(monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 3000)


@pytest.mark.parametrize("block", [1, 48, 1024])
@pytest.mark.parametrize("grid", [1, 2, 33, 1025, (7, 5), (1, 300), (4, 9, 11), (2, 2, 2)])
def test_every_block_is_taken_once(grid, block, monkeypatch):
    monkeypatch.setattr(simulation, "_MOST_LANES", 2048)
    kernel = from_text("def kernel(x):\n    x[0] = global_idx.z").grid(grid).block(block)
    simulated = prepared(kernel, np.zeros(100)).job(registry.simulator()).packed
    batches = list(EdgesFirst(simulated))
    assert sorted(np.concatenate(batches)) == list(range(np.prod(grid)))
    assert all(len(blocks) and (np.diff(blocks) > 0).all() for blocks in batches)
    assert len(batches) <= len(list(simulated.batches()))


@pytest.mark.parametrize("shape", [(1_000_003,), (1001, 999), (9, 301, 333), (5, 6, 7, 4001)])
def test_a_fault_at_any_corner_of_the_elements_is_found(shape, short):
    kernel = from_text("""
        def kernel(y, marks):
            y[index()] = marks[int(y[index()])]
    """).over(shape)
    y = np.zeros(shape, np.int8)
    y[np.ix_(*([0, -1] for _ in shape))] = 1
    result = checked(kernel, y, np.zeros(1, np.int8))
    assert not result.complete
    assert [(f.kind, f.count) for f in result.findings] == [("out_of_bounds", 2 ** len(shape))]


@pytest.mark.parametrize("corner", [(0, 39), (49, 0), (49, 39)])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_race_of_a_corner_block_with_its_neighbour_is_found(corner, axis, short):
    kernel = from_text("""
        def kernel(y, target):
            if thread_idx.x == 0:
                y[target[block_idx.y, block_idx.x]] += 1
    """)
    target = np.arange(2000).reshape(50, 40)
    neighbour = list(corner)
    neighbour[axis] += -1 if corner[axis] else 1
    target[corner] = target[tuple(neighbour)]
    result = checked(kernel.grid((40, 50)).block(1024), np.zeros(2000), target)
    (race,) = result.findings
    assert not result.complete and race.index == (target[corner],)

    inspector = Inspector(result)
    for group in inspector.element(race.ir_array, race.index[0], 0):
        assert set(group.members) == set(race.threads)
    for thread in race.threads:
        assert inspector.thread(thread)[-1].members == race.index
        assert not inspector.recording(thread // 1024).cut


def test_the_ragged_edge_inside_a_grid_that_is_too_large_is_checked(short):
    kernel = from_text("""
        def kernel(y):
            if global_idx.x <= y.size:
                y[global_idx.x] = 1
    """)
    result = checked(kernel.grid(8192).block(256), np.zeros(777_777, np.int8))
    assert not result.complete and [f.index for f in result.findings] == [(777_777,)]


def test_a_sample_spreads_over_the_whole_launch():
    result = checked(from_text("def kernel(y):\n    y[index()] = 1"), np.zeros(2**25, np.int8))
    assert result.gave_up and result.steps <= runner.QUICK_STEPS // 10
    assert set(result.checked * 16 // 2**17) == set(range(16))


@pytest.mark.slow
@pytest.mark.parametrize("version", ["right", "wrong"])
def test_the_order_changes_no_finding_and_no_count(version, monkeypatch):
    monkeypatch.setattr(simulation, "_MOST_LANES", 32)
    reordered = 0
    for name, pair in PAIRS.items():
        kernel = pair.kernel(version)
        for setting, value in pair.launch.items():
            kernel = getattr(kernel, setting)(value)
        quick, whole = (checked(kernel, *pair.args, quick=quick) for quick in (True, False))
        found = [{(f.kind, f.array, f.lines) for f in each.findings} for each in (quick, whole)]
        assert quick.complete and found[0] == found[1], name
        if version == "right":
            np.testing.assert_equal(quick.counts, whole.counts, name)
        reordered += quick.batches[0].tolist() != whole.batches[0].tolist()
    assert reordered > 20


def test_blocks_that_wait_for_earlier_ones_are_checked_in_order(monkeypatch):
    monkeypatch.setattr(simulation, "_MOST_LANES", 32)
    monkeypatch.setattr(runner, "QUICK_STEPS", 5000)
    kernel = from_text("""
        def kernel(turn):
            while atomic.add(turn, 0, 0) < block_idx.x:
                pass
            atomic.add(turn, 0, 1)
    """)
    result = checked(kernel.grid(9).block(1), np.zeros(1, np.int32))
    assert result.complete and not result.findings


FAR_RACE = "def kernel(x, y):\n    i = index()\n    y[i] = x[i] * y[i - (i == 150_000)]"


def test_the_rest_needs_no_larger_budget_and_fails_only_its_own_kernel(short, monkeypatch):
    x = np.ones(300_000, np.float32)
    kernels = {"bad": from_text(FAR_RACE), "good": from_text(FAR_RACE.replace("150_000", "-1"))}
    report = pg.compare(kernels, x + 1, x, ref=lambda x, y: x * y, on="cpu")._report
    assert [run.verdict for run in report.runs] == ["pass", "pass"]
    monkeypatch.setattr(registry.simulator(), "steps", 3000)
    shares = list(rest := RestOfCheck(report, 0))
    assert shares == sorted(shares) and shares[0] < 0.2 and shares[-1] == 1
    assert [run.verdict for run in rest.report.runs] == ["fail", "pass"]
    assert [has_rest(check) for check in rest.report.checks] == [False, True]


def test_a_cancelled_rest_says_how_far_it_came(short):
    x = np.ones(300_000, np.float32)
    rest = RestOfCheck(pg.compare(from_text(FAR_RACE), x, x.copy(), on="cpu")._report, 0)
    for share in rest:
        if share > 0.2:
            rest.cancel()
    (check,) = rest.report.checks
    assert has_rest(check) and "only 65,504 of 300,000 threads" in check.reason
