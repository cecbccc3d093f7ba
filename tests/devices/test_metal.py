"""Metal cannot be run here, so its reported faults are imitated."""

import numpy as np
import pytest
from driver_doubles import Timestamps, own_backend, shader_of, skip_blocks_over

import playground as pg
from playground import index
from playground.devices import registry

X = np.arange(2048, dtype=np.float32)
WRONG_TIMESTAMPS = {
    "zeros": lambda n: (0, 0),
    "no time": lambda n: (n, n),
    "negative": lambda n: (10**6 * n, 10**6 * n - 5000),
    "no start": lambda n: (0, 1000 + n),
    "no end": lambda n: (10**6 * n, 2**64 - 1),
    "those of an earlier pass": lambda n: (10**6, 10**6 + 100),
    "longer than the wait": lambda n: (n, 10**13 + n),
}


@pg.kernel
def double(x, y, SPARE: pg.Comptime[int] = 0):
    y[index()] = 2 * x[index()]


@pytest.fixture
def timestamps(both_backends, monkeypatch):
    if registry.find("wgsl").clock() != "device timestamps":
        pytest.skip("this adapter has no timestamps")
    own_backend(monkeypatch)
    return Timestamps(monkeypatch)


def timed():
    result = pg.compare(double, X, np.empty_like(X), on="wgsl")
    (run,) = result._report.runs
    return run, " ".join(result._report.notes)


def test_timestamps_are_resolved_after_the_wait(timestamps):
    run, notes = timed()
    assert run.clock == "device timestamps" and run.kernel.low > 0 and "clock" not in notes
    assert timestamps.readings > 2


@pytest.mark.parametrize("kind", WRONG_TIMESTAMPS)
def test_impossible_timestamps_give_the_hosts_clock_and_a_note(timestamps, kind):
    registry.usable("wgsl")  # the clock is right at first
    timestamps.wrong = WRONG_TIMESTAMPS[kind]
    run, notes = timed()
    assert run.clock == "host clock" and 1e-6 < run.kernel.low <= run.kernel.high < 100
    assert "impossible times" in notes


def test_a_clock_that_is_always_wrong_is_found_on_opening(timestamps):
    timestamps.wrong = WRONG_TIMESTAMPS["zeros"]
    assert registry.usable("wgsl").clock() == "host clock"


def test_a_tuning_never_mixes_two_clocks(timestamps):
    """For a while the clock says that all is done in a nanosecond, and then that it takes none."""
    registry.usable("wgsl")
    last = timestamps.readings + 20
    timestamps.wrong = lambda n: (100 * n, 100 * n + 1) if n < last else (0, 0)
    tuned = double.on("wgsl").tune(X, np.empty_like(X), SPARE=[0, 1])
    assert timestamps.readings == last
    assert all(result.low > 1e-6 for result in tuned.results)
    assert "impossible times" in tuned._repr_html_()


def test_sweeps_and_explanations_name_the_hosts_clock(timestamps):
    timestamps.wrong = WRONG_TIMESTAMPS["zeros"]
    sweep = pg.sweep(double, lambda n: (X[:n], X[:n].copy()), sizes=[64, 128], on="wgsl")
    assert "impossible times" in repr(sweep) and "device clock" not in repr(sweep)
    assert "impossible times" in repr(pg.explain(pg.tensor(X, on="wgsl") * 2 + 1))


@pytest.fixture
def small_pipelines(both_backends, monkeypatch):
    if registry.limits("wgsl").threads < 1024:
        pytest.skip("this adapter refuses large blocks by itself")
    own_backend(monkeypatch)
    skip_blocks_over(monkeypatch, 512)


def test_a_block_that_is_skipped_is_an_error(small_pipelines):
    y, t = np.zeros_like(X), pg.tensor(np.zeros_like(X), on="wgsl")
    for kernel in (double.on("wgsl"), double.on("wgsl").unchecked()):
        for output in (y, t, t):
            with pytest.raises(pg.LaunchError, match="does not run blocks of 1,024 threads"):
                kernel.block(1024)(X, output)
    assert not y.any()
    double.on("wgsl").block(512)(X, y)
    assert (y == 2 * X).all()

    runs = pg.compare(double.block(1024), X, y, ref=lambda x: 2 * x).runs
    assert (runs["wgsl"].verdict, runs["cpu"].verdict) == ("error", "pass")
    tuned = double.on("wgsl").tune(X, y, block=[512, 1024])
    assert [result.status for result in tuned.results] == ["best", "rejected"]


@pytest.mark.parametrize("size", ["1024", "32, 32"])
def test_a_workgroup_that_is_skipped_is_an_error(small_pipelines, size):
    text = """@group(0) @binding(0) var<storage, read_write> y: f32;
        @compute @workgroup_size(SIZE) fn main() { y = 1.0; }"""
    y = np.zeros(1, np.float32)
    with pytest.raises(pg.LaunchError, match="does not run blocks of 1,024 threads"):
        shader_of(text.replace("SIZE", size)).unchecked().grid(1)(y)
    shader_of(text.replace("SIZE", "512")).grid(1)(y)
    assert y[0] == 1


def test_proving_a_large_block_hides_no_earlier_fault(both_backends):
    t = pg.tensor(X, on="wgsl")
    with pytest.raises(pg.BoundsError):
        double.over(4096)(t, t)
        double.block(768)(t, t)
        pg.sync()
