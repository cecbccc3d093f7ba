"""`pg.sweep`. Times are made up throughout, so that nothing depends on the machine's speed."""

import gc
import math
import re
import runpy
import weakref
from dataclasses import replace

import numpy as np
import pytest
from launch_log import watching
from manual import examples

import playground as pg
from playground.devices import registry
from playground.runtime import timing
from playground.runtime.timing import Samples
from playground.tools.sweeping import cost_estimate, timers
from playground.tools.sweeping.result import Point, Series, Sweep, SweepReport

SIZES = [10, 20, 40, 80]
sample = timers.sample


@pg.kernel
def double(x, y):
    i = pg.index()
    y[i] = 2 * x[i]


@pg.kernel
def short(x, y):
    i = pg.index()
    y[i] = 2 * x[i] if i < 20 else 0


def inputs(n):
    return np.arange(n, dtype=np.float32), np.zeros(n, np.float32)


def doubled(x):
    return 2 * x


def sweep(kernel=double, make=inputs, sizes=SIZES, **keywords):
    return pg.sweep(kernel, make, sizes, **{"on": "sim", "ref": doubled, **keywords})


def statuses(result):
    found = {}
    for row in result.rows:
        found.setdefault(row["series"], []).append(row["status"])
    return found


def spread(seconds):
    return Samples(seconds, 0.9 * seconds, 1.1 * seconds, 7)


@pytest.fixture(autouse=True)
def stopwatch(monkeypatch):
    """Each timer runs once, and is said to take 100 µs."""

    def run_once(timer, *device, **clock):
        timer()
        return spread(1e-4)

    monkeypatch.setattr(timers, "sample", run_once)


def series(backend, kernel, total=None, label="k", wrong=(), **facts):
    points = [
        Point(size, "fail" if size in wrong else "pass", "y differs", spread(k), spread(t))
        for size, k, t in zip(SIZES, kernel, total or kernel, strict=False)
    ]
    return Series(label, backend, f"{label} on {backend}", "Acme", points=points, **facts)


def made_up(*all_series):
    return Sweep(SweepReport("k", True, list(all_series)))


@pytest.mark.parametrize(
    ("times", "wrong", "found", "words"),
    [
        ([4, 2, 0.5, 0.2], (), (20, 40, 80), "between sizes 20 and 40, and stays ahead up to 80."),
        ([4, 4, 4, 0.2], (), (40, 80, 80), "between sizes 40 and 80, the largest compared."),
        ([4, 0.9, 0.5, 0.2], (), (10, 40, 80), "between sizes 10 and 40"),
        ([0.5, 4, 0.5, 0.2], (), (20, 40, 80), "between sizes 20 and 40"),
        ([4, 3, 2, 2], (), (None, None, 80), "never overtakes k on cpu, up to size 80."),
        ([4, 0.5, 0.5, 2], (), (None, None, 80), "leads at sizes 20 and 40 but never overtakes"),
        ([4, 3, 2, 0.9], (), (None, None, 80), "80, where the two are within their spread"),
        ([0.5] * 4, (), (None, 10, 80), "at every size compared, from 10 to 80"),
        ([1, 1, 0.5, 0.5], (), (None, 40, 80), "never clearly behind k on cpu; it leads from"),
        ([4, 3], (), (None, None, 20), "up to size 20."),
        ([4, 4, 0.1, 0.1], (40, 80), (None, None, 20), "leaves out sizes 40 and 80"),
        ([4, 0.1, 0.1, 0.1], (20,), (10, 40, 80), "leaves out size 20"),
    ],
)
def test_a_crossover_holds_at_all_larger_sizes_and_beyond_the_spread(times, wrong, found, words):
    for own, theirs in ((wrong, ()), ((), wrong)):
        result = made_up(series("wgsl", times, wrong=own), series("cpu", [1] * 4, wrong=theirs))
        crossover = result.crossovers[0]
        assert (crossover.behind, crossover.ahead, crossover.up_to) == found
        assert words in str(crossover)
        assert result.ok == bool(result) == (not wrong)


def test_transfers_move_the_crossover_and_the_plot_marks_it():
    gpu = series("wgsl", [4, 0.5, 0.2, 0.1], [9, 8, 3, 0.5], clock="device timestamps")
    result = made_up(gpu, series("cpu", [1] * 4))
    assert [str(each).partition(", and")[0] for each in result.crossovers] == [
        "Without transfers, k on wgsl (GPU) overtakes k on cpu between sizes 10 and 20",
        "With transfers, k on wgsl (GPU) overtakes k on cpu between sizes 40 and 80, "
        "the largest compared.",
    ]
    assert "size | device clock  host clock | host clock  host clock" in str(result)
    left, right = result.figure().axes
    assert "device's clock" in left.get_title() and "device" not in right.get_title()
    assert (left.get_xscale(), right.get_yscale()) == ("log", "log")
    assert list(right.lines[0].get_ydata()) == [9, 8, 3, 0.5]
    assert [axes.lines[-1].get_xydata().tolist() for axes in (left, right)] == [
        [[20, 0.5]],
        [[80, 0.5]],
    ]
    assert len({(line.get_marker(), line.get_linestyle()) for line in left.lines[:2]}) == 2


def test_a_kernel_meets_itself_on_cpu_and_no_time_counts_unless_it_is_checked():
    both = [series(b, [1] * 4, label=label) for label in "ab" for b in ("wgsl", "cpu")]
    pairs = {(each.series, each.rival) for each in made_up(*both).crossovers}
    assert pairs == {("a on wgsl", "a on cpu"), ("b on wgsl", "b on cpu")}
    both[0].points = [replace(point, status="unchecked") for point in both[0].points]
    assert made_up(*both[:2]).crossovers == []


def test_labels_stay_text_and_a_software_adapter_is_no_gpu():
    label = "_<i>$\\bad{$\x1b"
    soft = series("wgsl", [4, 0.5, 0.5, 0.5], label=label, software=True, wrong=(80,))
    result = Sweep(SweepReport(label, True, [soft, series("cpu", [1, 1, 1, 0], label=label)]))
    page, figure = result._repr_html_(), result.figure()
    assert page.count('alt="Time against size') == 2 and "mathjax_ignore" in page
    page = re.sub(r'src="[^"]*"', "", page)
    assert "<i>" not in page and "_&lt;i&gt;$\\bad{$" in page and "\x1b" not in str(result)
    assert "\xd7 500 ms" in page and "is wrong at size 80: y differs" in page
    assert b"\xd7 500 ms" in str(result).encode("cp1252")  # as redirected output is on Windows
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert legend[0] == "_<i>$\\bad{$\\x1b on wgsl (software adapter)"
    assert "GPU" not in page + str(result) + "".join(legend)
    assert math.isnan(figure.axes[0].lines[0].get_ydata()[3])  # the line leaves a wrong point out
    assert "X" in [line.get_marker() for line in figure.axes[0].lines]


def test_every_point_is_checked_against_the_reference():
    result = sweep({"double": double, "short": short}, sizes=np.array([40.0, 10, 20, 10]))
    assert statuses(result) == {
        "double on sim": ["pass"] * 3,
        "short on sim": ["pass", "pass", "fail"],
        "reference": ["reference"] * 3,
    }
    assert not result.ok
    assert "short on sim is wrong at size 40: 20 of 40 elements of y differ" in str(result)
    assert result.rows[0] == {
        **{"series": "double on sim", "label": "double", "backend": "sim", "size": 10},
        **{"status": "pass", "reason": "y matches the reference"},
        **{"kernel": 1e-4, "kernel_low": 0.9 * 1e-4, "kernel_high": 1.1 * 1e-4},
        **{"total": 1e-4, "total_low": 0.9 * 1e-4, "total_high": 1.1 * 1e-4},
    }
    assert sweep(short, atol=200).ok


def test_without_a_reference_a_majority_proves_nothing():
    result = sweep({"a": short, "b": short, "c": double}, ref=None)
    assert list(statuses(result).values()) == [["agree", "agree", "differ", "differ"]] * 3
    assert not result.ok
    assert statuses(alone := sweep(ref=None)) == {"sim": ["unchecked"] * 4}
    assert "nothing checked the results" in str(alone) and "? 100 µs" in str(alone)


def test_the_launch_follows_the_size_and_the_arguments_are_left_alone():
    @pg.kernel
    def add(x, y):
        pg.atomic.add(y, 0, x[pg.global_idx.x])

    x, y = np.ones(80, np.int32), np.full(1, 7, np.int32)
    keywords = {"block": 5, "grid": lambda x: x.size // 5, "zero": "y", "ref": lambda x: x.sum()}
    assert sweep(add, lambda n: {"y": y, "x": x[:n]}, **keywords).ok
    assert y[0] == 7


def test_a_total_is_a_plain_call_with_the_layout_and_values_given(monkeypatch):
    @pg.kernel
    def accumulate(x, y):
        y[pg.index()] += x[pg.index()]

    seen, call = [], type(accumulate).__call__

    def spy(kernel, x, y):
        seen.append((type(y), x.strides, y.sum()))
        call(kernel, x, y)

    def strided(n):
        return np.ones(2 * n, np.float32)[::2], pg.tensor(np.zeros(n, np.float32), on="sim")

    monkeypatch.setattr(type(accumulate), "__call__", spy)
    monkeypatch.setattr(timers, "sample", sample)
    assert sweep(accumulate, strided, [10], ref=lambda x, y: x + y).ok
    assert len(seen) >= 4 and set(seen) == {(np.ndarray, (8,), 0)}


def test_the_first_run_is_in_no_point_and_slow_work_still_has_a_spread(monkeypatch):
    times, now = iter([99, 1, 3, 2]), iter(range(100))
    monkeypatch.setattr(timing, "perf_counter", lambda: next(now))
    assert sample(lambda: next(times)) == Samples(2, 1.5, 2.5, 3)


def test_functions_and_ops(monkeypatch):
    def launcher(x, y):
        double(x, y)

    result = sweep({"launcher": launcher, "numpy": doubled}, sizes=[10])
    assert [(row["series"], row["backend"], row["kernel"]) for row in result.rows[:2]] == [
        ("launcher on sim", "sim", None),
        ("numpy", None, 1e-4),
    ]
    assert result.ok and "numpy launched nothing on sim" in str(result)
    assert "launch" not in vars(registry.find("sim"))

    # Only transfers move this clock: 1 for an upload, and 10 for a download.
    now, numpy = [0], pg.Tensor.numpy

    def costing(seconds, function):
        return lambda *args, **kw: now.append(now[-1] + seconds) or function(*args, **kw)

    monkeypatch.setattr(timers, "perf_counter", lambda: now[-1])
    monkeypatch.setattr(timers, "tensor", costing(1, pg.tensor))
    monkeypatch.setattr(pg.Tensor, "numpy", costing(10, numpy))
    monkeypatch.setattr(timers, "sample", lambda timer, *device, **clock: spread(timer()))
    entries = {"tensors": lambda a: a.sum(), "op": pg.ops.sum}
    result = sweep(entries, lambda n: (pg.tensor(inputs(n)[0], on="sim"),), [10], ref=None)
    assert [(row["status"], row["total"]) for row in result.rows] == [("agree", 11)] * 2
    assert result.rows[0]["kernel"] == 0


def test_a_slow_series_stops_and_a_slow_reference_still_checks(monkeypatch):
    def slow_if(timer, *device, **clock):
        with watching("sim") as seen:
            timer()
        return spread(1e-4 if any("20" in text for text in seen.launched) else 0.3)

    monkeypatch.setattr(timers, "sample", slow_if)
    result = sweep({"double": double, "short": short})
    assert statuses(result) == {
        "double on sim": ["pass"],
        "short on sim": ["pass", "pass", "fail", "fail"],
        "reference": ["reference"],
    }
    assert "double on sim stopped at size 20: a call took 0.3 s at size 10" in str(result)


def test_the_series_check_each_other_once_the_reference_cannot():
    def greedy(x):
        if x.size > 20:
            raise MemoryError
        return 2 * x

    result = sweep({"a": double, "b": double}, ref=greedy)
    assert statuses(result)["a on sim"] == ["pass", "pass", "agree", "agree"]
    assert "From size 40, results are only checked against each other" in str(result)


def test_a_size_that_would_take_far_too_long_is_not_started():
    cubic = [(100, 0.002), (400, 0.128)]
    assert cost_estimate.too_slow(cubic, 800, 0.25) is None
    assert "would take about 128 s" in cost_estimate.too_slow(cubic, 4000, 0.25).reason
    assert (
        cost_estimate.too_slow([(10, 1e-6), (11, 9e-4)], 10**6, 0.25) is None
    )  # that growth is noise


def test_memory_is_asked_about_before_the_arrays_are_made(monkeypatch):
    monkeypatch.setattr(cost_estimate, "memory_limit", lambda: 24 * 8 * 50)
    asked = []
    result = sweep(make=lambda n: asked.append(n) or inputs(n))
    assert asked == [10, 20, 40] and result.ok
    assert "The sweep stopped at size 80: the arrays and the copies" in str(result)


@pytest.mark.parametrize(
    ("error", "ok", "words"),
    [
        (KeyboardInterrupt, True, "The sweep stopped at size 40: it was interrupted"),
        (MemoryError, True, "stopped at size 40: the machine ran out of memory"),
        (ValueError("odd"), False, "ValueError: odd"),
    ],
)
def test_what_was_measured_is_kept(error, ok, words):
    def until_40(x, y):
        if x.size == 40:
            raise error
        double.on("sim")(x, y)

    def make(n):
        until_40(*inputs(n))
        return inputs(n)

    for result in (sweep(make=make), sweep(until_40)):
        assert statuses(result)["sim"] == ["pass", "pass"]
        assert result.ok == ok and words in str(result)


def test_a_wrong_result_is_reported_though_its_timing_is_interrupted(monkeypatch):
    def interrupt(job, backend):
        if job.originals["x"].size == 40:
            raise KeyboardInterrupt

    monkeypatch.setattr(timers, "kernel_timer", interrupt)
    result = sweep(short)
    assert not result.ok and "20 of 40 elements of y differ" in str(result)


def test_a_fault_stops_one_series():
    @pg.kernel
    def past(x, y):
        i = pg.index()
        y[i] = 2 * x[i if i < 20 else 99]

    result = sweep({"past": past, "double": double})
    assert [len(each) for each in statuses(result).values()] == [2, 4, 4]
    assert not result.ok and "past on sim stopped at size 40: BoundsError: x[99]" in str(result)


def test_arrays_of_earlier_sizes_are_not_kept():
    earlier, alive = [], []

    def make(n):
        alive.append(sum(array() is not None for array in earlier))
        arrays = inputs(n)
        earlier.extend(map(weakref.ref, arrays))
        return arrays

    gc.disable()
    try:
        result = sweep({"kernel": double, "function": lambda x, y: double(x, y)}, make)
    finally:
        gc.enable()
    assert result.ok and alive == [0] * 4 and not any(array() is not None for array in earlier)


@pytest.mark.parametrize(
    ("keywords", "words"),
    [
        ({"sizes": []}, "sizes is empty"),
        ({"sizes": 100}, "sizes takes a list of numbers, not 100"),
        ({"sizes": "100"}, "sizes takes a list"),
        *(({"sizes": [10, bad]}, "a whole number") for bad in ("a", 0, math.nan, True, 10**400)),
        ({"sizes": [1.5]}, "Round them"),
        ({"sizes": [(8, 8)]}, "let inputs make the shape"),
        ({"sizes": range(1, 10**12)}, "over 1,000 sizes"),
        ({"make": inputs(3)}, "inputs must be a function of the size"),
        ({"make": lambda n: 1 / 0}, r"inputs\(10\) raised ZeroDivisionError"),
        ({"make": lambda n: inputs(n)[0]}, "One argument needs a comma"),
        ({"make": lambda n: None}, "returned None, not a tuple or a dict"),
        ({"make": lambda n: inputs(n)[:1]}, "does not fit.*'y'"),
        ({"on": "gpu"}, "no back end named 'gpu'"),
        ({"ref": np.ones(10)}, "ref must be a function"),
        ({"ref": lambda z: z}, "needs z"),
        ({"max_seconds": 0}, "max_seconds must be"),
        ({"kernel": {}}, "nothing to sweep"),
        ({"kernel": [double]}, "pg.sweep needs a kernel"),
    ],
)
def test_bad_input(keywords, words):
    with pytest.raises(pg.LaunchError, match=words):
        sweep(**keywords)


def test_nothing_measured_still_displays():
    def make(n):
        raise KeyboardInterrupt

    result = sweep(make=make)
    assert not result.ok and result.rows == result.crossovers == []
    assert "nothing was measured" in result._repr_html_()
    assert result.figure()._repr_png_().startswith(b"\x89PNG")


def test_a_device_limit_stops_only_its_back_end(both_backends, monkeypatch):
    gpu = registry.find("wgsl")._gpu
    monkeypatch.setattr(gpu, "limits", replace(gpu.limits, array_bytes=100))
    result = sweep(on=None)
    assert [len(each) for each in statuses(result).values()] == [2, 4, 4]
    assert result.ok and "stopped at size 40: x has 160 bytes" in str(result)
    assert [each.up_to for each in result.crossovers] == [20, 20, 20, 80]


def test_a_function_has_no_series_where_it_launches_nothing(both_backends):
    result = sweep({"f": lambda x, y: double.on("cpu")(x, y)}, sizes=[10], on=None)
    assert list(statuses(result)) == ["f on cpu", "reference"]


@pytest.mark.parametrize("backend", ["cpu"], indirect=True)
def test_with_no_adapter_the_manual_plots_cpu_alone(backend, monkeypatch, tmp_path):
    monkeypatch.setattr(
        registry, "unavailable", {"wgsl": "there is no adapter", "cuda": "no GPU"}.get
    )
    script = tmp_path / "example.py"
    script.write_text(examples("docs/how-to/sweep.md")[0].code)
    result = runpy.run_path(str(script))["result"]
    assert result.ok and list(statuses(result)) == ["cpu", "reference"]
    assert "wgsl is left out: there is no adapter" in str(result)
    with pytest.raises(pg.LaunchError, match="not available"):
        sweep(on="wgsl")
