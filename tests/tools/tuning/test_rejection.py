"""No candidate that fails or gives a wrong answer can win, however fast it is."""

import numpy as np
import pytest
from tunable import arrays, no_default, reasons, tiled, whole_tiles

import playground as pg
from playground import Comptime
from playground.devices import registry


@tiled
def faulty(x, y, TILE: Comptime[int] = 4):
    i = pg.global_idx.x
    value = 2 * x[i + 1 if TILE == 2 else i]
    if TILE == 1:
        value = x[i, i]
    if TILE == 8:
        value += 0.01
    while TILE == 32 and value > 0:
        value += 1
    if TILE != 16 or i != 5:
        y[i] = value


def test_each_kind_of_failure_has_its_reason(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "loop_budget", 50)
    x, _ = arrays()
    y = 2 * x  # stale values that look right
    tuned = faulty.on(backend).tune(x, y, TILE=[1, 2, 8, 16, 32, 4096, 0, 4])
    assert tuned.best == {"TILE": 4}
    why = reasons(tuned)
    assert why.pop(1).startswith("CompileError: ")
    assert why.pop(2).startswith("BoundsError: x[32] is outside x")
    assert why.pop(8) == "32 of 32 elements of y differ from the untuned kernel (TILE=4)"
    assert why.pop(16) == "1 of 32 elements of y was never written"
    assert "loop" in why.pop(32)
    assert "4,096 threads is too large" in why.pop(4096)
    assert "the block cannot be (0,)" in why.pop(0)
    assert not why
    pg.sync()  # no fault is left for a later launch to raise


def test_an_unchecked_kernel_is_still_checked_before_it_is_timed(backend):
    tuned = faulty.on(backend).unchecked().tune(*arrays(), TILE=[2, 4])
    assert reasons(tuned)[2].startswith("BoundsError")
    assert not tuned.settings.checked


def test_an_earlier_launchs_fault_is_not_blamed_on_a_candidate(backend):
    x, y = (pg.tensor(array, on=backend) for array in arrays())
    with pytest.raises(pg.BoundsError):
        faulty(x, y, TILE=2)
        faulty.tune(x, y, TILE=[4])


def test_all_rejected(cache_folder):
    with pytest.raises(pg.LaunchError, match="every candidate for faulty was rejected") as caught:
        faulty.on("sim").tune(*arrays(), TILE=[16, 2, 1, 8])
    for part in ("TILE=16: 1 of 32", "TILE=2: BoundsError", "TILE=1: CompileError", "TILE=8: 32"):
        assert part in str(caught.value)
    assert not (cache_folder / "tuning").exists()
    with pytest.raises(pg.LaunchError, match="and 19 more"):
        faulty.on("sim").tune(*arrays(), TILE=range(-29, 1))


def test_tolerances_and_partial():
    x, y = arrays()
    tune = faulty.on("sim").tune
    assert tune(x, y, TILE=[8, 4], atol=0.02).best == {"TILE": 8}
    assert tune(x, y, TILE=[8], rtol=0.01).best == {"TILE": 8}
    assert 16 in reasons(tune(x, y, TILE=[4, 16], partial=True))
    assert not reasons(tune(x, 2 * x, TILE=[4, 16], partial=True, force=True))


def test_sums_in_different_orders_agree():
    @tiled
    def total(x, out, TILE: Comptime[int] = 1):
        part = 0.0
        for i in range(pg.thread_idx.x, x.size, TILE):
            part += x[i]
        pg.atomic.add(out, 0, part)

    x = np.random.default_rng(0).standard_normal(128, np.float32)
    tuned = total.tune(x - x.mean(), np.zeros(1, np.float32), TILE=[8, 32], grid=1, on="sim")
    assert not reasons(tuned)


def test_a_reference_overrules_a_wrong_default():
    x, y = arrays(30)
    tuned = whole_tiles.on("sim").tune(x, y, TILE=[4, 2], ref=2 * x)
    assert (tuned.best, tuned.standard) == ({"TILE": 2}, "the reference")
    assert reasons(tuned) == {4: "2 of 30 elements of y differ from the reference"}


def test_a_reference_is_evaluated_once_unless_it_takes_a_tuned_parameter():
    calls = []
    x, y = arrays(30)

    def doubled(x):
        calls.append(1)
        x *= 2
        return x

    def truncated(x, TILE):
        return np.where(np.arange(30) < 30 // TILE * TILE, 2 * x, 0)

    assert not reasons(whole_tiles.on("sim").tune(x, y, TILE=[2, 5, 6], ref=doubled))
    assert (len(calls), x[0]) == (1, 1)
    assert not reasons(whole_tiles.on("sim").tune(x, y, TILE=[2, 4, 8], ref=truncated))


def test_the_standard_says_what_a_reference_leaves_out():
    @tiled
    def two(x, y, scratch, TILE: Comptime[int] = 4):
        i = pg.global_idx.x
        y[i], scratch[i] = x[i], TILE

    x, y = arrays()
    tuned = two.tune(x, y, y.copy(), TILE=[4, 8], ref={"y": x}, on="sim")
    assert (tuned.best, tuned.standard) == ({"TILE": 8}, "the reference, which leaves out scratch")


@pytest.mark.parametrize("tiles", [[8, 4], [4, 8], [8, 12, 24, 4]])
def test_neither_the_first_nor_a_majority_becomes_the_standard(tiles, cache_folder):
    with pytest.raises(pg.LaunchError, match=r"(?s)the candidates disagree.*ref="):
        no_default.on("sim").tune(*arrays(28), TILE=tiles)
    assert not (cache_folder / "tuning").exists()


def test_a_default_that_fails_is_no_standard():
    @tiled
    def unguarded(x, y, TILE: Comptime[int] = 16):
        y[pg.global_idx.x] = x[pg.global_idx.x]

    tune = unguarded.on("sim").tune
    assert tune(*arrays(24), TILE=[16, 4, 8]).standard == "each other"
    assert tune(*arrays(24), TILE=[16, 4]).standard == "nothing"


@pytest.mark.parametrize(("default", "other"), [(4, 8), (8, 4)])
def test_candidates_must_write_the_same_arrays(default, other):
    @tiled
    def spills(x, y, TILE: Comptime[int] = default):
        y[pg.global_idx.x] = x[pg.global_idx.x]
        if TILE == 8:
            x[pg.global_idx.x] = 0

    assert "elements of x" in reasons(spills.tune(*arrays(), TILE=[4, 8], on="sim"))[other]
