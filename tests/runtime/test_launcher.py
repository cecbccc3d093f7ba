"""A cached launch skips its checks, so each thing that they look at must cause a miss."""

import gc
import sys
import warnings
import weakref
from dataclasses import dataclass
from unittest import mock

import numpy as np
import pytest
from kernel_text import from_body
from launch_log import watching

import playground as pg
from playground.devices import registry
from playground.devices.cpu.workers import address_of
from playground.runtime.call import Call

OFFSET = 1


@dataclass
class Gain:
    value: float


GAIN = Gain(2.0)


def counting(n=8, dtype=np.float32):
    return np.arange(n, dtype=dtype)


def twice(kernel, *args, **kwargs):
    kernel(*args, **kwargs)
    kernel(*args, **kwargs)


@pytest.fixture
def checked_runs():
    with mock.patch.object(Call, "__init__", autospec=True, side_effect=Call.__init__) as made:
        yield made


def test_a_repeat_uses_its_own_arrays_and_keeps_none_alive(checked_runs):
    kernel = from_body("y[i] = x[i] * scale", "unused, y, scale, x")
    for first in range(3):
        x, y = counting() + first, counting()
        kernel.on("cpu")[1, 8](counting(), y, x=x, scale=3)
        assert list(y) == list(x * 3)
    assert checked_runs.call_count == 1
    checked_runs.reset_mock()
    gone = weakref.ref(y)
    del y
    gc.collect()
    assert gone() is None


def unaligned(array):
    made = np.ndarray(array.shape, array.dtype, bytearray(array.nbytes + 1), 1)
    made[...] = array
    return made


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        unaligned,
        lambda a: a.astype(a.dtype.newbyteorder()),
        lambda a: a.astype(np.int32),
        lambda a: a[:, ::-1],
        lambda a: a[:1].copy(),
    ],
)
def test_arrays_of_another_form_are_right_before_and_after_a_repeat(form):
    kernel, plain = from_body("y[index()] = x[index()] + 1").on("cpu"), counting().reshape(2, 4)
    for make in (np.copy, form, form, np.copy, form):
        x, y = make(plain.copy()), make(np.zeros_like(plain))
        kernel(x, y)
        np.testing.assert_array_equal(y, x + 1)


def test_numbers_that_are_equal_but_not_the_same_are_told_apart():
    kernel, y = from_body("y[i] = 1 / (n + n)", "y, n").on("cpu"), counting(1)
    wrapping = [(np.uint64(2**31), 2**-32), (np.uint32(2**31), np.inf)]
    for n, expected in [(0.0, np.inf), (-0.0, -np.inf), *wrapping]:
        twice(kernel, y, n)
        assert y[0] == expected


def test_globals_defaults_and_lists_are_read_again(monkeypatch):
    table, y, blocks = counting(), counting(), [1]

    @pg.kernel
    def shifted(y, gain=GAIN):
        y[pg.global_idx.x] = OFFSET * gain.value

    @pg.kernel
    def looked_up(y):
        y[pg.index()] = table[pg.index()]

    launch = shifted.on("cpu").block(4).grid(blocks)
    twice(launch, y)
    blocks[0] = 2
    launch(y)
    assert list(y) == [2] * 8
    twice(shifted.on("cpu")[1, 8], y)
    monkeypatch.setitem(globals(), "OFFSET", 5)
    twice(shifted.on("cpu")[1, 8], y)
    assert list(y) == [10] * 8
    monkeypatch.setattr(GAIN, "value", 3.0)
    shifted.on("cpu")[1, 8](y)
    assert list(y) == [15] * 8
    twice(looked_up.on("cpu"), y)
    table = counting() + 1
    looked_up.on("cpu")(y)
    assert list(y) == list(table)


def test_a_repeat_prints_faults_and_follows_the_settings(capsys, monkeypatch):
    twice(from_body("print(y[i])", "y").on("cpu"), counting(1, np.int32))
    assert capsys.readouterr().out.split() == ["0", "0"]

    gather, x = from_body("y[i] = y[x[i]]").on("cpu"), counting(dtype=np.int32)
    twice(gather, x, counting())
    with pytest.raises(pg.BoundsError, match=r"y\[8\]"):
        gather(x + 1, counting())

    halving = from_body("while y[i] > 1:\n    y[i] //= 2", "y").on("cpu")
    halving(x * 1000)
    monkeypatch.setattr(registry.settings, "loop_budget", 3)
    with pytest.raises(pg.KernelError, match="3"):
        halving(x * 1000)

    anywhere = from_body("y[i] = 1", "y")
    for name in ("cpu", "sim", "cpu"):
        monkeypatch.setattr(registry.settings, "backend", name)
        with watching(name) as seen:
            twice(anywhere, x)
        assert len(seen.launched) == 2


def test_ops_and_expressions_repeat_on_new_tensors(backend, checked_runs):
    a = counting(36).reshape(6, 6) % 5
    for trip in range(3):
        checked_runs.reset_mock()
        x, y = a + trip, a.T - trip
        s, t = pg.tensor(x, on=backend), pg.tensor(y, on=backend)
        np.testing.assert_array_equal((s @ t).numpy(), x @ y)
        np.testing.assert_array_equal((t - s * 2).numpy(), y - x * 2)
        np.testing.assert_array_equal((s * t).sum(1).numpy(), (x * y).sum(1))
        assert checked_runs.call_count == 0 or trip == 0
    np.testing.assert_array_equal((s @ s).numpy(), x @ x)
    np.testing.assert_array_equal((t @ s).numpy(), y @ x)
    np.testing.assert_array_equal((t - s * 3).numpy(), y - x * 3)


def on(backend, *arrays):
    return [pg.tensor(array, on=backend) for array in arrays]


def python_calls(work):
    calls = []
    sys.setprofile(lambda frame, event, _: event == "call" and calls.append(frame.f_code.co_name))
    try:
        work()
    finally:
        sys.setprofile(None)
    return calls[1:]


@pytest.mark.parametrize(("name", "most"), [("wgsl", 24), ("cpu", 20)])
def test_a_launch_with_a_new_scalar_makes_few_python_calls(both_backends, name, most, monkeypatch):
    """Host time follows this count, which unlike a time is the same on every run."""
    monkeypatch.setattr("playground.devices.wgsl.queue._BURST_GAP", np.inf)
    kernel, (x, y) = from_body("y[i] = a * x[i]", "x, y, a"), on(name, counting(), counting())
    for trip in range(30):
        kernel(x, y, trip / 7)
    counts = [python_calls(lambda a=a: kernel(x, y, a)) for a in (0.3, 0.4)]
    assert len(fewest := min(counts, key=len)) <= most, fewest  # one may end a submission
    np.testing.assert_array_equal(y.numpy(), np.float32(0.4) * counting())


def test_each_queued_launch_has_its_own_scalars(backend, checked_runs):
    """There are more than the ring of uniforms holds, and some come twice."""
    kernel = from_body("if i == 0:\n    y[at] += a * (b / 2) + c[1]", "y, at, a, b, c").over(1)
    (y,), expected = on(backend, np.zeros(700, np.float32)), np.zeros(700, np.float32)
    for at in [*range(700), *range(699, 600, -1)]:
        kernel(y, at, np.float32(at), 4.0 + at % 3, (0.5, float(at)))
        expected[at] += at * (2 + at % 3 / 2) + at
    np.testing.assert_array_equal(y.numpy(), expected)
    assert checked_runs.call_count < 15


def test_floats_are_converted_as_in_a_first_launch(backend, checked_runs):
    kernel = from_body("y[i] = a\nh[i] = a\nz[i] = 1 / (a * 2)", "y, h, z, a").on(backend)
    y, h, z = np.zeros(1, np.float32), np.zeros(1, np.float16), np.zeros(1, np.float32)
    for a in (0.1, 1e300, -1e39, 70000.0, np.nan, 0.25, 0.25, 2049.0001):
        kernel(y, h, z, a)
        with np.errstate(all="ignore"):
            np.testing.assert_array_equal(
                [y[0], h[0], z[0]], [np.float32(a), np.float16(a), np.float32(1 / (a * 2))]
            )
    assert checked_runs.call_count == 1


@pytest.mark.parametrize("step", [1, -1, 37])
def test_an_integer_beyond_its_proofs_is_checked_again(backend, step):
    kernel, x = from_body("y[i] = x[i + k]", "x, y, k").on(backend).over(8), counting(208)
    y, k = counting(), 100
    while 0 <= k <= 200:
        kernel(x, y, k)
        assert y[0] == k
        k += step
    with pytest.raises(pg.BoundsError):
        kernel(x, y, k)


def test_integers_that_change_the_arithmetic_get_their_own_code(backend):
    kernel = from_body("y[i] = (n * n + i) // 3 + n % 4", "y, n").on(backend)
    y = np.zeros(2, np.int64)
    for n in (1, 2, 3, 40, 46_000, 46_341, 50_000, 3, -5, -46_341, 2**31, 7):
        kernel(y, n)
        assert y.tolist() == [(n * n + i) // 3 + n % 4 for i in range(2)]


def test_a_vector_load_stays_right_when_its_start_loses_its_alignment(backend):
    kernel = from_body("store(y, 0, load(x, k, 4))", "x, y, k").on(backend).over(1)
    x, y = counting(64), counting(4)
    for k in (0, 4, 8, 40, 5, 6, 12, 13):
        kernel(x, y, k)
        assert y.tolist() == [k, k + 1, k + 2, k + 3]


def test_the_estimate_of_work_follows_a_loops_bound():
    kernel, y = from_body("for k in range(n):\n    y[i] += 1", "y, n").on("sim"), counting(1)
    device, works = registry.simulator(), []
    with mock.patch.object(device, "run", lambda job, *_: works.append(job.work)):
        for n in range(1, 5000, 7):
            kernel(y, n)
    assert all(work > n for work, n in zip(works, range(1, 5000, 7), strict=True))


def test_a_new_scalar_can_bring_a_precision_warning_and_end_it():
    kernel, y = from_body("y[i] = c + i * step", "y, c, step").on("cpu"), counting()
    for step, expected in [(1.0, 0), (1e-9, 1), (1e-9, 1), (0.5, 0)]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            kernel(y, 1.0, step)
        assert len(caught) == expected


def test_tensors_that_are_pending_read_shared_or_partial(backend):
    kernel = from_body("y[i] = x[i] + 1")
    x, y = on(backend, counting(), counting())
    twice(kernel, x, y)
    earlier = y * 2
    kernel(x * 10, y)
    assert earlier.tolist() == list(2 * counting() + 2) and y.tolist() == list(10 * counting() + 1)
    twice(kernel, x, x)
    assert x.tolist() == list(counting() + 2)
    (wide,) = on(backend, counting(16))
    kernel(x, wide[::2])
    assert wide.tolist()[:4] == [3, 1, 4, 3]
    with pytest.raises(pg.LaunchError, match="overlap"):
        kernel(wide[:8], wide[4:12])
    with pytest.raises(pg.LaunchError, match="read-only"):
        kernel(x, np.broadcast_to(y, (8,)))


def test_an_arrays_address_is_read_from_the_right_place():
    x = counting()
    for array in (x, x[3:], x[::-1], np.frombuffer(b"constant", np.uint8), np.zeros(())):
        assert address_of(array) == array.ctypes.data
