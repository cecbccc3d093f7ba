"""Streams, events, the device's description and reductions."""

import asyncio
import functools
import operator

import numpy as np
import pytest

import playground as pg
from playground import cuda
from playground.cuda import hardware
from playground.devices import registry


@pytest.fixture
def anywhere(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", backend)
    return backend


@cuda.jit
def mark(a):
    a[cuda.grid(1)] = 1


def leave(stream):
    with stream.auto_synchronize():
        pass


@pytest.mark.parametrize(
    "wait",
    [
        *(lambda s: cuda.synchronize(), lambda s: s.synchronize(), lambda s: s.query(), leave),
        *(lambda s: cuda.event().record(s), lambda s: s.add_callback(pytest.fail)),
    ],
)
def test_waiting_raises_a_launchs_error(anywhere, wait):
    stream = cuda.stream()
    with pytest.raises(pg.BoundsError):
        mark[1, 8, stream](cuda.device_array(4, np.int32))
        wait(stream)


def test_callbacks():
    stream, calls = cuda.default_stream(), []
    stream.add_callback(lambda *given: calls.append(given), "mine")
    assert calls == [(stream, 0, "mine")]

    async def finish():
        return await stream.async_done()

    assert asyncio.run(finish()) is stream


def test_events_time_the_work_between_them_in_milliseconds(monkeypatch):
    class Clock:
        now, pending = 0.0, 3.0

        def perf_counter(self):
            return self.now

        def finish(self):
            self.now, self.pending = self.now + self.pending, 0.25

    monkeypatch.setattr(hardware, "time", clock := Clock())
    monkeypatch.setattr(hardware, "sync", clock.finish)
    start, end, untimed = cuda.event(), cuda.event(), cuda.event(timing=False)
    start.record()
    with pytest.raises(ValueError, match="second event has no time yet"):
        start.elapsed_time(end)
    end.record()
    assert cuda.event_elapsed_time(start, end) == start.elapsed_time(end) == 250
    untimed.record()
    with pytest.raises(ValueError, match="timing=False"):
        untimed.elapsed_time(end)


def test_the_device_runs_the_block_that_it_advertises(anywhere, capsys):
    device = cuda.get_current_device()
    assert cuda.is_available() and cuda.detect()
    assert device.name.decode() in capsys.readouterr().out
    assert list(cuda.gpus) == list(cuda.list_devices()) == [cuda.select_device(0)] == [device]
    assert device.WARP_SIZE == 32 and device.MULTIPROCESSOR_COUNT >= 1
    threads = device.MAX_THREADS_PER_BLOCK
    with cuda.gpus[0], cuda.defer_cleanup(), cuda.profiling():
        array = cuda.device_array(threads + 1, np.int32)
        mark[1, threads](array)
    cuda.close()
    assert array.copy_to_host().sum() == threads
    with pytest.raises(pg.LaunchError):
        mark[1, threads + 1](array)
    with pytest.raises(IndexError, match="only device 0"):
        cuda.select_device(1)


def test_memory_is_reported_only_where_it_is_known(anywhere):
    if anywhere == "wgsl":
        with pytest.raises(NotImplementedError, match="WebGPU does not tell"):
            cuda.current_context().get_memory_info()
    else:
        free, total = cuda.current_context().get_memory_info()
        assert 0 < free <= total


@cuda.reduce
def total(a, b):
    return a + b


@pytest.mark.parametrize("dtype", [np.int64, np.float32])
def test_a_reduction_of_any_length(anywhere, dtype):
    for length in (0, 1, 16, 17, 257, 5000):
        values = np.arange(length, dtype=dtype) % 100
        result = total(values, init=5)
        assert type(result) is dtype and result == values.sum() + 5


def test_a_reductions_options(anywhere):
    host = np.arange(1, 101) * 2**33
    values, result = cuda.to_device(host), cuda.to_device([-1, -1])
    assert total(values, size=40, res=result, stream=cuda.stream()) is None
    assert result.tolist() == [host[:40].sum(), -1] and values.tolist() == host.tolist()
    assert total(values[::-3]) == host[::-3].sum()


@cuda.jit(device=True)
def last_nonzero(a, b):
    return b if b != 0 else a


@pytest.mark.parametrize(
    ("function", "dtype", "init"),
    [(max, np.int8, -128), (operator.xor, np.uint64, 1), (lambda a, b: a or b, bool, False)],
)
def test_other_functions_and_dtypes(anywhere, function, dtype, init):
    values = np.random.default_rng(0).integers(-99, 0, 300).astype(dtype)
    expected = functools.reduce(function, values, np.array(init, dtype)[()])
    assert cuda.Reduce(function)(values, init=init) == expected


def test_a_reduction_keeps_the_order(anywhere):
    values = np.arange(400) * (np.arange(400) < 290)
    assert cuda.reduce(last_nonzero)(values, init=7) == 289


def test_mistakes_in_a_reduction():
    with pytest.raises(TypeError, match="ravel"):
        total(np.ones((2, 2)))
    with pytest.raises(ValueError, match="size is 3, but the array has 2"):
        total(np.ones(2), size=3)
    with pytest.raises(ValueError, match="room for the result"):
        total(np.ones(2), res=cuda.device_array(0))
