"""Work that the GPU cannot do, memory that runs out, and memory that must not grow."""

import dataclasses
import gc
import sys
import warnings
import weakref

import numpy as np
import pytest
from kernel_text import from_body
from launch_log import watching

import playground as pg
from playground.devices import registry
from playground.devices.wgsl.codegen.features import Features
from playground.tensors import places

X = np.linspace(0, 1, 100, dtype=np.float32)


@pytest.fixture
def fresh(monkeypatch):
    """No back end is named, and no warning has been given. Gives the list of warnings."""
    monkeypatch.delenv("PLAYGROUND_BACKEND", raising=False)
    monkeypatch.setattr(registry.settings, "backend", None)
    monkeypatch.setattr(places, "_warned", set())
    with warnings.catch_warnings(record=True, action="always") as caught:
        yield caught


@pytest.fixture
def small_gpu(both_backends, fresh, monkeypatch):
    """The adapter passes for a real GPU, whose arrays hold at most 1,024 bytes."""
    gpu = registry.usable("wgsl")._gpu
    monkeypatch.setattr(registry, "why_no_gpu", lambda: None)
    monkeypatch.setattr(gpu, "limits", dataclasses.replace(gpu.limits, array_bytes=1024))
    return fresh


def only_warning(caught):
    (warning,) = caught
    assert warning.category is pg.FallbackWarning and warning.filename == __file__
    return str(warning.message)


def test_with_no_gpu_there_is_one_warning(fresh, monkeypatch):
    monkeypatch.setattr(registry.find("wgsl"), "unavailable", lambda: "no GPU adapter was found")
    results = [pg.tensor(X) + 1, pg.tensor(X) + 1, pg.ops.sigmoid(X)]
    assert [result.device for result in results] == ["cpu"] * 3
    assert results[0].tolist() == (X + 1).tolist()
    assert "on cpu, because no GPU adapter was found" in only_warning(fresh)
    with pytest.raises(pg.LaunchError, match="not available"):
        pg.tensor(X, on="wgsl")


def test_a_named_back_end_needs_no_warning(fresh):
    pg.tensor(X, on="cpu")
    pg.use("cpu")
    assert pg.tensor(X).device == "cpu" and not fresh


@pytest.mark.parametrize("in_software", [False, True])
def test_float64_functions_keep_their_precision(small_gpu, monkeypatch, in_software):
    gpu = registry.find("wgsl")._gpu
    if in_software:
        monkeypatch.setattr(gpu, "features", Features(loop_cap=gpu.features.loop_cap))
    # Another function for each form, since generated code is kept.
    function = np.exp2 if in_software else np.exp
    x = X.astype(float)
    t = pg.tensor(x)
    for _ in range(2):
        y = function(t)
        np.testing.assert_allclose(y.numpy(), function(x), 1e-14)
    np.testing.assert_allclose(function(t).sum(), function(x).sum(), 1e-14)
    t[1:] = function(t)[1:] * 1
    np.testing.assert_allclose(t.numpy()[1:], function(x[1:]), 1e-14)
    assert y.device == t.device == "wgsl"
    assert not small_gpu if gpu.features.float64 else "no float64" in only_warning(small_gpu)


def test_a_tensor_beyond_the_binding_limit_stays_on_cpu(small_gpu):
    t, expected = pg.tensor(X), X[:, None] + X
    big = t[:, None] + t
    np.testing.assert_array_equal(big.numpy(), expected)
    uploaded = pg.tensor(expected)
    uploaded[0] = t
    from_body("y[i] += x[i]")(big, uploaded)
    small = uploaded[0] - t
    np.testing.assert_array_equal(small, expected[0] + X - X)
    from_body("y[i] = x[i] + a", "x, y, a")(uploaded[1], t, big.max())
    np.testing.assert_array_equal(t, 2 * expected[1] + 2)
    np.testing.assert_array_equal(big + pg.tensor(X, on="cpu"), expected + X)
    assert [each.device for each in (big, uploaded, small, t)] == ["cpu"] * 2 + ["wgsl"] * 2
    assert "binding limit is 1,024" in only_warning(small_gpu)


def test_a_large_intermediate_that_is_never_stored_stays_on_the_gpu(small_gpu):
    t = pg.tensor(X)
    with watching("cpu") as seen:
        np.testing.assert_array_equal((t[:, None] + t).max(axis=1), X + 1)
    assert not seen.launched and not small_gpu


def test_a_back_end_asked_for_by_name_is_never_swapped(small_gpu):
    named = pg.tensor(X, on="wgsl")
    with pytest.raises(pg.LaunchError, match="binding limit"):
        (named[:, None] + pg.tensor(X)).numpy()
    assert not small_gpu


def test_running_out_of_gpu_memory_leaves_tensors_whole(small_gpu, monkeypatch):
    import wgpu

    def full(**_):
        raise wgpu.GPUOutOfMemoryError("Not enough memory left")

    t, memory = pg.tensor(X), registry.find("wgsl")._gpu.memory
    pending = t * 2
    with monkeypatch.context() as patch:
        memory.empty()
        patch.setattr(memory, "_reuse", lambda size: None)
        patch.setattr(memory._driver.device, "create_buffer", full)
        for attempt in (pending.numpy, lambda: pg.tensor(X), lambda: t.__setitem__(0, 5)):
            with pytest.raises(MemoryError, match="run out of memory") as caught:
                attempt()
            assert isinstance(caught.value, pg.LaunchError)
    assert t.tolist() == X.tolist() and pending.tolist() == (2 * X).tolist() and not small_gpu


def test_a_result_too_large_for_the_host():
    t = pg.tensor(X, on="cpu")
    huge = np.broadcast_to(t, (2**50, 100)) + 1
    with pytest.raises(MemoryError):
        huge.numpy()
    pg.sync()  # it does not try again
    assert t.tolist() == X.tolist()


@pytest.mark.slow
def test_ten_thousand_rounds_leave_memory_flat(both_backends):
    gpu = registry.find("wgsl")._gpu

    def rounds(count):
        for n in range(count):
            x = pg.tensor(X, on=both_backends[n % 2])
            y = np.tanh(x * (n / count)) + n
            if n % 10 < 2:
                x[0] = y[1]
            pg.sync(y)

    def sizes():
        gc.collect()
        sys._clear_type_cache()
        device = gpu.memory.bytes_in_use + gpu.memory.bytes_pooled
        return sys.getallocatedblocks(), device, next(gpu.memory._serials)

    rounds(1_000)  # fills the caches, which are bounded
    before = sizes()
    rounds(10_000)
    blocks, device, serials = np.subtract(sizes(), before)
    assert blocks < 500  # an object kept from every tenth round would be 1,000
    assert device == 0 and serials == 1  # no buffer was made


@pytest.mark.parametrize("summary", ["u.sum() * 2", "u[5]"])
def test_a_history_of_small_results_does_not_keep_each_array(summary):
    u, history, arrays = pg.tensor(np.ones(2**20, np.float32), on="cpu"), [], []
    for _ in range(40):
        u = u * 0.5
        pg.sync(u)
        history.append(eval(summary))
        arrays.append(weakref.ref(u.storage.node.array))
    assert sum(array() is not None for array in arrays) <= 10
    assert [float(each / history[0]) for each in history] == [0.5**n for n in range(40)]


def test_a_copy_of_float64_is_exact_on_any_adapter(backend):
    t = pg.tensor([0.1, 1e300, 3], on=backend)
    first, flipped = t[0], t[::-1].copy()
    t[2] = 1e-300
    pg.sync(first, flipped)
    assert (t.tolist(), flipped.tolist()) == ([0.1, 1e300, 1e-300], [3, 1e300, 0.1])
