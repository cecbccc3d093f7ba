"""A repeated launch skips its checks, so each thing that they look at must end the repetition."""

import gc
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
    with mock.patch.object(Call, "run", autospec=True, side_effect=Call.run) as run:
        yield run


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


def test_an_arrays_address_is_read_from_the_right_place():
    x = counting()
    for array in (x, x[3:], x[::-1], np.frombuffer(b"constant", np.uint8), np.zeros(())):
        assert address_of(array) == array.ctypes.data
