"""`Kernel.tune` and the kernel that it gives."""

import dataclasses
import json
from typing import NamedTuple

import numpy as np
import pytest
from tunable import arrays, scale, tiled

import playground as pg
from playground import Comptime

simulated = scale.on("sim")


def wgsl(kernel, *args, **keywords):
    """Unlike the simulator's text, this shows the block and the shared arrays' sizes."""
    return kernel.on("wgsl").source(*args, **keywords)


def test_the_winner_is_preset_and_nothing_else_changes(backend):
    x, y = arrays()
    kernel = scale.on(backend)
    before = wgsl(kernel, x, y)
    tuned = kernel.tune(x, y, TILE=[4, 8])
    assert tuned.best == {"TILE": 8}
    assert [(r.label, r.status) for r in tuned.results] == [("TILE=8", "best"), ("TILE=4", "timed")]
    assert (tuned.standard, tuned.cached) == ("the untuned kernel (TILE=4)", False)
    np.testing.assert_array_equal([x, y], arrays())
    assert wgsl(kernel, x, y) == before != wgsl(tuned, x, y) == wgsl(kernel, x, y, TILE=8)
    tuned(x, y, 3.0)
    np.testing.assert_array_equal(y, 3 * x)


def test_tensors_are_tuned_where_they_live_and_keep_their_values(backend):
    x, y = (pg.tensor(array, on=backend) for array in arrays())
    tuned = scale.tune(x, y, TILE=[4, 8], ref=lambda x: 2 * x)
    assert f"tuned on {backend}" in str(tuned)
    assert "x: float32 (32,)" in str(tuned)
    np.testing.assert_array_equal([x.numpy(), y.numpy()], arrays())
    tuned(x, y)
    np.testing.assert_array_equal(y.numpy(), 2 * x.numpy())


def test_every_run_of_a_kernel_that_updates_starts_from_the_arguments(backend):
    @pg.kernel
    def once(a, b):
        i = pg.global_idx.x
        assert a[i] < 100
        a[i] = b[i] + 100

    x, _ = arrays()
    tuned = once.tune(x, x, block=[4, 8], on=backend, ref=x + 100)
    assert [result.runs for result in tuned.results] == [9, 9]
    np.testing.assert_array_equal(x, arrays()[0])


def test_the_tuned_kernel_goes_wherever_a_kernel_does():
    x, y = arrays()
    tuned = simulated.tune(x, y, TILE=range(4, 13, 4))
    assert isinstance(tuned, type(scale))
    assert tuned.on("wgsl").unchecked().best == {"TILE": 8}
    assert wgsl(tuned, x, y, 2.0, 4) == wgsl(tuned, x, y, TILE=4) == wgsl(scale, x, y)
    assert wgsl(tuned, y=y, x=x) == wgsl(tuned, x, y, 2.0) == wgsl(scale, x, y, TILE=8)
    assert pg.check(tuned, x, y).ok
    compared = pg.compare({"tuned": tuned, "plain": simulated}, x, y, ref=2 * x, check=False)
    assert compared.ok
    launches = [run.launch for run in compared._report.runs]
    assert launches == ["4 blocks of 8 threads", "8 blocks of 4 threads"]
    with pytest.raises(pg.LaunchError, match="missing a required argument: 'y'"):
        tuned(x)


def test_results_are_plain_data():
    tuned = simulated.tune(*arrays(), TILE=[8, 2048])
    best, refused = json.loads(json.dumps([dataclasses.asdict(r) for r in tuned.results]))
    times = dict.fromkeys(("seconds", "low", "high"), 1e-3)
    names = {"config": {"TILE": 8}, "label": "TILE=8", "status": "best"}
    assert best == {**names, **times, "runs": 7, "reason": None}
    assert (refused["status"], refused["seconds"], refused["runs"]) == ("rejected", None, 0)
    tuned.best["TILE"] = 1
    assert tuned.best == {"TILE": 8}


@pg.kernel
def strided(x, y, STEP: Comptime[int], NEGATE: Comptime[bool] = False):
    for i in range(pg.global_idx.x * STEP, x.size, pg.grid_dim.x * pg.block_dim.x * STEP):
        for j in range(i, min(i + STEP, x.size)):
            y[j] = -x[j] if NEGATE else x[j]


def test_the_product_is_tried_and_fixed_values_stay():
    x, y = arrays()
    tuned = strided.tune(x, y, [1, 2, 1], NEGATE=True, block=[(4,), (8,)], grid=[1, 2], on="sim")
    assert len({result.label for result in tuned.results}) == len(tuned.results) == 8
    assert tuned.best == {"STEP": 1, "block": (8,), "grid": 1}
    assert tuned.standard == "each other"
    assert pg.check(tuned, x, y).counts["global_writes"].size == 8
    tuned(x, y)
    np.testing.assert_array_equal(y, -x)


def test_a_launch_that_is_no_list_is_fixed_and_functions_can_be_candidates(stopwatch):
    x, y = arrays()
    strided.tune(x, y, STEP=[1, 2], block=(16,), grid=lambda STEP: 2 // STEP, on="sim")
    assert set(stopwatch.timed) == {16}
    tuned = strided.tune(x, y, STEP=2, grid=1, block=[lambda: 4, lambda STEP: 4 * STEP], on="sim")
    assert tuned.best["block"](STEP=2) == 8
    assert [result.label for result in tuned.results] == ["block=lambda #2", "block=lambda"]


def test_tuning_again_starts_from_the_winner():
    x, y = arrays()
    tuned = strided.on("sim").grid(1).tune(x, y, STEP=[2]).tune(x, y, block=[4, 8])
    assert wgsl(tuned, x, y) == wgsl(strided[1, 8], x, y, 2)


class Layout(NamedTuple):
    shape: tuple


def test_any_compile_time_value_can_be_a_candidate():
    def added(v):
        return v + v

    def multiplied(v):
        return 2 * v

    @pg.kernel
    def general(x, y, F: Comptime, T: Comptime, LAYOUT: Comptime = Layout((2, 2))):  # noqa: B008
        i = pg.index()
        y[i] = F(T(x[i])) * len(LAYOUT.shape)

    x, y = arrays()
    tuned = general.tune(x.tolist(), y, F=[added, multiplied], T=[np.float32], ref=4 * x, on="sim")
    assert [r.label for r in tuned.results] == ["F=added, T=float32", "F=multiplied, T=float32"]


def test_a_parameter_that_lacks_a_value_has_first_claim_on_a_keyword():
    @pg.kernel
    def clashing(grid, ref, force=1.0, block: Comptime[int] = 1):
        for i in range(pg.global_idx.x, grid.size, pg.grid_dim.x * pg.block_dim.x):
            ref[i] = force * grid[i] + 0 * block

    x, y = arrays()
    tuned = clashing.tune(x, y, force=3.0, block=[1, 2], grid=[1], ref=3 * x, on="sim")
    assert tuned.best == {"block": 1, "grid": 1}
    assert pg.check(tuned, x, y).counts["global_writes"].size == 256
    with pytest.raises(pg.LaunchError, match="both the parameter block and the launch's"):
        clashing.tune(x, y, 1.0, [1, 2], block=[4, 8])


def test_a_kernel_prints_nothing_while_it_is_tuned(capsys):
    @tiled
    def chatty(y, TILE: Comptime[int] = 4):
        print(pg.global_idx.x)
        y[pg.global_idx.x] = 1

    chatty.tune(arrays()[1], TILE=[4, 8], on="sim")
    assert capsys.readouterr() == ("", "")


def test_empty_arrays(stopwatch):
    stopwatch.seconds = lambda threads: 0.0
    tuned = simulated.tune(*arrays(0), TILE=[4, 8])
    assert "0 s" in str(tuned) and "0 s" in tuned._repr_html_()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({}, "nothing to tune"),
        ({"TILE": (4, 8)}, "A tuple is one value"),
        ({"TILE": np.array([4, 8])}, "so is a set or an array"),
        ({"TILE": []}, "TILE has no candidates"),
        ({"TILE": range(10**30)}, "more than 1,000 candidates"),
        ({"TILE": range(1, 41), "grid": range(1, 41)}, "more than 1,000 candidates"),
        ({"TILE": [4], "tile": [8]}, "unexpected keyword argument 'tile'"),
        ({"tile": [4, 8]}, "unexpected keyword argument 'tile'"),
        ({"alpha": range(3)}, "alpha is a run-time argument"),
        ({"alpha": [1.0, 2.0]}, "for a Comptime parameter"),
        ({"TILE": ["big"]}, "TILE='big': LaunchError: the block must be an integer"),
        ({"TILE": [4], "rtol": -1}, "rtol must be a finite number"),
        ({"TILE": [4], "force": "no"}, "force takes True or False"),
        ({"TILE": [4], "on": "gpu"}, "no back end named 'gpu'"),
        ({"TILE": [4], "ref": np.zeros(3)}, r"the reference has shape \(3,\)"),
        ({"TILE": [4], "ref": lambda z: z}, "the reference function needs z"),
    ],
)
def test_bad_requests(keywords, message, cache_folder):
    with pytest.raises(pg.LaunchError, match=message):
        simulated.tune(*arrays(), **keywords)
    assert not (cache_folder / "tuning").exists()


def test_a_parameter_given_twice():
    with pytest.raises(pg.LaunchError, match="multiple values for argument 'TILE'"):
        simulated.tune(*arrays(), 2.0, 4, TILE=[4, 8])


def test_tensors_on_another_back_end():
    x, y = arrays()
    with pytest.raises(pg.LaunchError, match="x is a tensor on sim, but the launch is on cpu"):
        scale.on("cpu").tune(pg.tensor(x, on="sim"), y, TILE=[4, 8])
