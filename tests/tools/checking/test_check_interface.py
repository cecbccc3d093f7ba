"""What `pg.check` promises its caller, and what `run_check` and `replay` promise the views."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground.devices import registry
from playground.devices.sim.events import Observer
from playground.tools.checking import runner

DOUBLE = from_body("y[i] = 2 * x[i]")
MIRROR = from_text("""
    def mirror(x, y):
        s = shared(4, f32)
        s[thread_idx.x] = x[global_idx.x]
        y[global_idx.x] = s[3 - thread_idx.x]
""")
SCATTER = from_body("y[x[i]] += i\natomic.add(y, 0, y[x[i] + 1])")


def ramp(size=8):
    return np.arange(size, dtype=np.float32)


def summary(trace):
    return [(finding.kind, finding.array, finding.lines) for finding in trace.findings]


@pytest.fixture(autouse=True)
def restored_budgets():
    sim = registry.simulator()
    steps, memory = sim.steps, sim.memory
    yield
    pg.set_sim_budget(steps=steps, memory=memory)


LAYOUTS = {
    "plain": lambda a: a,
    "transposed": lambda a: a.T,
    "stepped": lambda a: a[::2, ::-3],
    "byte-swapped": lambda a: a.astype(">f4"),
    "tensor": lambda a: pg.tensor(a, on="cpu"),
    "tensor on sim": lambda a: pg.tensor(a, on="sim"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_no_argument_changes(layout):
    base = ramp(24).reshape(4, 6)
    y = LAYOUTS[layout](base)
    before = np.array(y)
    trace = pg.check(from_body("y[i] += 1", "y"), y)
    np.testing.assert_array_equal(trace.outputs["y"], before + 1)
    np.testing.assert_array_equal(y, before)
    np.testing.assert_array_equal(base.ravel(), ramp(24))


@pytest.mark.parametrize("x", [[1.0, 2.0], np.broadcast_to(3.0, 2)], ids=["list", "broadcast"])
def test_what_a_launch_can_only_read_a_check_can_only_read(x):
    before = np.array(x)
    np.testing.assert_array_equal(pg.check(DOUBLE, x, ramp(2)).outputs["y"], 2 * before)
    with pytest.raises(pg.LaunchError, match="writes to"):
        pg.check(DOUBLE, ramp(2), x)
    np.testing.assert_array_equal(x, before)


def test_no_argument_changes_when_the_check_raises():
    x, y = ramp(), ramp()
    with pytest.raises(AssertionError, match="three"):
        pg.check(from_body("y[i] = -1\nassert i != 3, 'three'"), x, y)
    np.testing.assert_array_equal(y, ramp())


def test_an_array_passed_twice_is_an_output_under_both_names():
    x = ramp()
    trace = pg.check(DOUBLE, x, x)
    assert {name: a.tolist() for name, a in trace.outputs.items()} == dict.fromkeys(
        "xy", (2 * ramp()).tolist()
    )
    np.testing.assert_array_equal(x, ramp())


def test_arrays_made_in_one_statement_keep_their_names():
    pair = from_text("""
        def pair(x, y):
            t, left, right = thread_idx.x, shared(8, f32), shared(8, f32)
            y[t] = left[t] + right[t]
    """)
    findings = pg.check(pair[1, 8], ramp(), ramp()).findings
    assert sorted(finding.array for finding in findings) == ["left", "right"]


def test_a_clean_trace():
    trace = pg.check(DOUBLE, ramp(), np.zeros(8, np.int16))
    assert trace.ok is True and bool(trace) is True and trace.findings == []
    assert list(trace.outputs) == ["y"] and trace.outputs["y"].dtype == np.int16
    assert repr(trace) == "kernel: no findings in 8 threads"


def test_a_finding_and_its_text():
    trace = pg.check(MIRROR, ramp(), ramp(), block=4)
    (finding,) = trace.findings
    assert trace.ok is False and bool(trace) is False
    assert (finding.kind, finding.severity, finding.lines) == ("race", "error", (3, 4))
    assert (finding.array, finding.index, finding.threads, finding.count) == ("s", (3,), (3, 0), 8)
    assert {type(n) for n in (*finding.lines, *finding.index, *finding.threads)} == {int}
    assert str(finding).splitlines() == [
        "error: race: threads race for s[3] (8 times)",
        "  line 3 |     s[thread_idx.x] = x[global_idx.x]",
        "               ^^^^^^^^^^^^^^^",
        "  line 4 |     y[global_idx.x] = s[3 - thread_idx.x]",
        "                                 ^^^^^^^^^^^^^^^^^^^",
        "  Thread 3 of block 0 writes s[3] on line 3, and thread 0 of block 0 reads it on line 4, "
        "in no fixed order.",
        "  Put a barrier() between lines 3 and 4, where every thread reaches it.",
    ]
    assert finding.message == "threads race for s[3]"
    assert finding.hint.startswith("Thread 3 of block 0 writes")
    assert repr(trace) == f"mirror: 1 finding in 8 threads\n\n{finding}"


def test_errors_come_before_warnings_and_then_by_line():
    kernel = from_text("""
        def kernel(x, y):
            t = thread_idx.x
            y[0] = 1
            if t < 2:
                v = x[t - 1]
                barrier()
            y[1] = t
            y[2 + t] = v
    """)
    trace = pg.check(kernel, ramp(), ramp(), grid=1, block=4)
    assert [(f.severity, f.kind, f.lines, f.array, f.index) for f in trace.findings] == [
        ("error", "out_of_bounds", (5,), "x", (-1,)),
        ("error", "race", (7,), "y", (1,)),
        ("error", "uninitialized_read", (8,), None, None),
        ("warning", "redundant_write", (3,), "y", (0,)),
        ("warning", "divergent_barrier", (6,), None, None),
    ]


def test_repeats_collapse_across_trips_copies_and_batches():
    kernel = from_text("""
        def kernel(x):
            s = shared(1, f32)
            for k in unroll(range(3)):
                v = x[thread_idx.x + 98]
            for k in range(2):
                v = s[0] + s[0]
                if thread_idx.x > 0:
                    barrier()
    """)
    trace = pg.check(kernel, ramp(100), grid=500, block=100)
    assert [(f.kind, f.count) for f in trace.findings] == [
        ("out_of_bounds", 500 * 98 * 3),
        ("uninitialized_read", 500 * 100 * 2 * 2),
        ("divergent_barrier", 500 * 2),
    ]


def test_other_arrays_and_other_lines_do_not_collapse():
    trace = pg.check(from_body("v = x[i + 1] + y[i + 1]\nv = x[i + 1]"), ramp(), ramp(), over=8)
    assert [key[1:] for key in summary(trace)] == [("x", (3,)), ("y", (3,)), ("x", (4,))]


def test_a_race_counts_no_more_accesses_than_there_are():
    trace = pg.check(from_body("y[0] += i; y[0] += 1"), ramp(), ramp(), over=8)
    (finding,) = trace.findings
    assert 8 <= finding.count <= 4 * 8


def test_out_of_bounds_reads_zero_drops_the_write_and_goes_on():
    kernel = from_body("y[i - 1] = x[i + 1] + 100")
    for configured in (kernel, kernel.unchecked()):
        trace = pg.check(configured, ramp(4), ramp(4), over=4)
        assert summary(trace) == [("out_of_bounds", "x", (3,)), ("out_of_bounds", "y", (3,))]
        assert trace.outputs["y"].tolist() == [102, 103, 100, 3]


def test_a_racy_kernel_is_checked_the_same_way_each_time():
    keys = np.random.default_rng(0).integers(0, 50, 40_000, np.int32)
    first, second = (pg.check(SCATTER, keys, ramp(50)) for _ in range(2))
    assert not first.ok
    assert first.findings == second.findings and repr(first) == repr(second)
    assert first.outputs["y"].tobytes() == second.outputs["y"].tobytes()


def test_launch_settings_and_keywords():
    kernel = from_text("""
        def fill(y, value, scale: Comptime[int] = 1):
            y[global_idx.x] = value * scale
    """)
    y = np.zeros(8, np.int32)
    for trace in (
        pg.check(kernel, y, 3, scale=2, grid=2, block=2),
        pg.check(kernel[2, 2], value=6, y=y),
        pg.check(kernel[1, 8].on("cpu"), y, 6, block=4),
        pg.check(kernel.block(lambda scale: scale), y, 3, scale=2, over=4),
    ):
        assert trace.outputs["y"].tolist() == [6] * 4 + [0] * 4


@pytest.mark.parametrize(
    ("kernel", "shape"), [(DOUBLE, (0,)), (DOUBLE, (3, 0)), (MIRROR.block(4), (0,))]
)
def test_an_empty_launch(kernel, shape):
    trace = pg.check(kernel, np.zeros(shape, np.float32), np.zeros(shape, np.float32))
    assert trace.ok and trace.findings == [] and trace._result.complete
    assert trace.outputs["y"].shape == shape
    assert [len(counts) for counts in trace.counts.values()] == [0] * 4


def test_every_read_of_an_empty_array_is_out_of_bounds():
    (finding,) = pg.check(DOUBLE, ramp(0), ramp()).findings
    assert (finding.kind, finding.array, finding.count) == ("out_of_bounds", "x", 8)


def test_an_array_with_no_axes():
    (finding,) = pg.check(from_body("y[()] = x[i]"), ramp(), np.zeros((), np.float32)).findings
    assert (finding.kind, finding.index) == ("race", ())
    assert "y[()]" in finding.message


def test_a_failed_assert_raises_and_shows_what_led_to_it():
    with pytest.raises(pg.KernelError, match=r"(?s)got 0\.0.*x\[8\] is outside") as caught:
        pg.check(from_body("v = x[i + 1]\nassert v > 0, f'got {v}'", "x"), ramp(), over=8)
    assert isinstance(caught.value, AssertionError) and caught.value.line == 4


def test_prints_come_once_and_in_the_order_of_the_threads(capsys):
    pg.check(from_body("print('a', i)\nprint('b', x[i])", "x"), ramp(2))
    assert capsys.readouterr().out == "a 0\nb 0.0\na 1\nb 1.0\n"


def test_prints_come_before_a_failed_assert(capsys):
    with pytest.raises(AssertionError, match="zero"):
        pg.check(from_body("print(i)\nassert x[i] > 0, 'zero'", "x"), ramp(2))
    assert capsys.readouterr().out == "0\n1\n"


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: pg.check(lambda x: x, ramp()), pg.LaunchError, "launched no kernel"),
        (lambda: pg.check(ramp(), DOUBLE), pg.LaunchError, "needs a kernel first"),
        (lambda: pg.check(DOUBLE, ramp()), pg.LaunchError, "parameters are x, y"),
        (lambda: pg.check(DOUBLE, ramp(), ramp(), blocks=4), pg.LaunchError, "blocks"),
        (lambda: pg.check(DOUBLE, "text", ramp()), pg.LaunchError, "str"),
        (lambda: pg.check(MIRROR, ramp(), ramp(), block=0), pg.LaunchError, "block"),
        (lambda: pg.check(MIRROR, ramp(), ramp(), block=2048), pg.LaunchError, "1,024"),
        (lambda: pg.check(DOUBLE, (x := ramp())[1:], x[:-1]), pg.LaunchError, "overlap"),
        (lambda: pg.check(from_body("y[i] = z"), ramp(), ramp()), pg.CompileError, "line 3"),
        (lambda: pg.set_sim_budget(steps=0), ValueError, "steps"),
        (lambda: pg.set_sim_budget(memory=-1), ValueError, "bytes"),
    ],
)
def test_bad_arguments(call, error, words):
    with pytest.raises(error, match=words):
        call()


@pytest.mark.parametrize(
    ("body", "line"),
    [
        ("while x[i] >= 0:\n    y[i] += 1", 3),
        ("for k in range(2):\n    while x[i] >= 0:\n        y[i] += 1", 4),
        ("while x[i] >= 0:\n    for k in range(3):\n        y[i] += 1", 3),
        ("for k in range(3):\n    y[i] = k\nfor k in range(10**9):\n    y[i] += 1", 5),
        ("if i == 0:\n    while y[1] < 100:\n        pass\ny[i] = 100", 4),
    ],
    ids=["endless", "inner", "outer", "long", "waiting"],
)
def test_the_step_budget_names_the_loop(body, line):
    pg.set_sim_budget(steps=5000)
    with pytest.raises(pg.KernelError, match=r"(?s)5,000 steps.*set_sim_budget\(steps=") as caught:
        pg.check(from_body(body), ramp(), ramp())
    assert caught.value.line == line


@pytest.mark.parametrize(("budget", "small"), [("steps", 1000), ("memory", 1_000_000)])
def test_a_large_launch_spends_a_budget_that_can_be_raised(budget, small):
    x, y = ramp(100_000), ramp(100_000)
    pg.set_sim_budget(**{budget: small})
    with pytest.raises(
        pg.KernelError, match=rf"(?s){small:,}.*set_sim_budget\({budget}="
    ) as caught:
        pg.check(DOUBLE, x, y)
    assert caught.value.line in (1, 2, 3)  # the threads' own memory belongs to the `def`
    pg.set_sim_budget(**{budget: 100 * small})
    np.testing.assert_array_equal(pg.check(DOUBLE, x, y).outputs["y"], 2 * x)


def test_the_memory_budget_names_the_access_that_needs_it():
    pg.set_sim_budget(memory=1_000_000)
    with pytest.raises(pg.KernelError, match="1,000,000 bytes") as caught:
        pg.check(from_body("x[i] = 1\ny[i] = 2"), ramp(), ramp(200_000))
    assert caught.value.line == 4


def test_setting_one_budget_keeps_the_other():
    pg.set_sim_budget(steps=1)
    pg.set_sim_budget(memory=10**9)
    with pytest.raises(pg.KernelError, match="budget of 1 step"):
        pg.check(DOUBLE, ramp(), ramp())


def run_check(kernel, x, y, **options):
    arrays = {"x": x, "y": y}
    return runner.run_check(kernel.prepare(arrays), arrays, **options)[0]


LATE_RACE = from_body("y[i % (y.size - 1)] = x[i]")


@pytest.mark.parametrize("allowance", [1, 300, 1000, 2000, 2500, 3000, 5000, 100_000])
def test_a_quick_check_is_complete_only_if_it_saw_every_thread(allowance, monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", allowance)
    result = run_check(LATE_RACE, ramp(100_000), ramp(100_000), quick=True)
    writes = result.counts["global_writes"].sum()
    assert result.complete == (writes == 100_000)
    assert result.threads_checked <= writes
    assert result.steps <= allowance + 1000  # the statement that crosses the limit is counted
    if allowance in (1, 1000, 100_000):
        assert result.complete == (allowance == 100_000)


def test_a_full_check_ignores_the_quick_allowance_and_reports_progress(monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 1)
    calls = []
    result = run_check(LATE_RACE, ramp(100_000), ramp(100_000), progress=lambda *n: calls.append(n))
    assert result.complete and result.errors
    assert len(calls) > 1 and calls == sorted(set(calls)) and calls[-1] == (391, 391)


def test_a_check_that_stops_in_its_last_block_is_not_complete():
    result = run_check(from_body("y[i] = 1\nassert x[i] < 7"), ramp(), ramp(), quick=True)
    assert not result.complete and isinstance(result.stopped, AssertionError)


class Recorder(Observer):
    def __init__(self):
        self.batches, self.events = [], []

    def begin(self, batch):
        self.batches.append(batch.blocks)
        self.events.append([])

    def access(self, access):
        parts = access.threads, access.offsets, access.values
        self.events[-1].append((access.node.span.line, access.mode, *(p.tolist() for p in parts)))

    def writes(self):
        accesses = (access for batch in self.events for access in batch)
        return sum(len(threads) for _, mode, threads, *_ in accesses if mode.value == "write")


def replayed(result, block=None):
    recorder = Recorder()
    result.replay([recorder], block)
    return recorder


@pytest.mark.parametrize("body", ["y[i] = x[i]", "y[i] = y[i % 7] + x[i] + 1"])
def test_a_replay_gives_the_events_of_the_check(body, monkeypatch):
    during = Recorder()

    class Watched(runner.HardwareCounters):
        begin, access = during.begin, during.access

    monkeypatch.setattr(runner, "HardwareCounters", Watched)
    x, y = ramp(70_000), ramp(70_000)
    trace = pg.check(from_body(body), x, y)
    x[:] = y[:] = trace.outputs["y"][:] = -1
    assert len(during.batches) > 2
    for _ in range(2):
        assert replayed(trace._result).events == during.events
    for blocks, events in zip(during.batches, during.events, strict=True):
        for block in (blocks[0], blocks[-1]):
            assert replayed(trace._result, block).events == [events]


def test_a_replay_of_one_block_sees_the_atomics_of_earlier_ones():
    result = pg.check(from_body("atomic.add(y, 0, 1)"), ramp(), ramp(), over=70_000)._result
    assert replayed(result, 273).events == replayed(result).events[-1:]


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = 1\nassert x[i] < 40_000\ny[i] = 2",
        "y[i] = 1\nwhile x[i] == 40_000:\n    y[i] += 1",
        "for k in range(30):\n    y[i] = k",
        "for k in range(7):\n    y[i] = k",
    ],
    ids=["assert", "endless", "out of steps", "given up"],
)
def test_a_replay_ends_quietly_where_the_check_ended(body, monkeypatch):
    monkeypatch.setattr(runner, "QUICK_STEPS", 4000)
    result = run_check(from_body(body), ramp(70_000), ramp(70_000), quick=True)
    assert not result.complete
    assert replayed(result).writes() == result.counts["global_writes"].sum() > 0
