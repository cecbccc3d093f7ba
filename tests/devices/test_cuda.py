"""The cuda back end: on an NVIDIA GPU if there is one, and else through the round trip."""

from importlib.util import find_spec

import numpy as np
import pytest
from cuda_round_trip import RoundTripDriver

import playground as pg
from playground.devices import registry
from playground.devices.cuda.device import CudaDevice
from playground.runtime.device_array import DeviceArray


@pg.kernel
def halve(x, y):
    i = pg.index()
    y[i] = x[i] // 2


@pytest.fixture
def device(monkeypatch):
    if registry.unavailable("cuda"):
        if not (find_spec("cuda") and find_spec("cuda.bindings")):
            pytest.skip("the extra cuda is not installed")
        monkeypatch.setitem(registry.DEVICES, "cuda", CudaDevice(lambda: RoundTripDriver("sim")))
    return registry.usable("cuda")


@pytest.fixture
def torch():
    if why := registry.unavailable("cuda") or registry.hardware("cuda").name.startswith("Round"):
        pytest.skip(f"needs an NVIDIA GPU: {why}")
    return pytest.importorskip("torch")


class Foreign:
    """Another library's array on the GPU, which is a part of its buffer."""

    def __init__(self, whole, start=0, stop=None, **facts):
        self.whole, self.facts, self.part = whole, facts, range(whole.size)[start:stop]

    @property
    def __cuda_array_interface__(self):
        dtype = self.whole.dtype
        data = self.whole.buffer.address + self.part.start * dtype.itemsize, False
        return {"shape": (len(self.part),), "typestr": dtype.str, "data": data, **self.facts}


def held(device, count=8):
    return DeviceArray.holding(device, np.arange(count, dtype=np.int32) - 3)


def test_the_source_needs_no_gpu_and_has_only_the_helpers_in_use():
    text = halve.on("cuda").source(np.zeros(4, np.int32), np.zeros(4, np.int32))
    assert "__global__" in text and "y[i] = floor_divide(x[i], 2);" in text
    assert "modulo" not in text and "Fault" not in text


def test_without_a_gpu_the_error_and_the_doctor_say_how_to_get_one(monkeypatch, capsys):
    from playground.ui.cli.doctor import doctor

    monkeypatch.setattr("playground.devices.cuda.device.find_spec", lambda name: None)
    monkeypatch.setitem(registry.DEVICES, "cuda", CudaDevice())
    with pytest.raises(pg.LaunchError, match=r"add the extra: .*\[cuda\]"):
        halve.on("cuda")(np.zeros(4, np.int32), np.zeros(4, np.int32))
    assert "cuda" not in pg.backends() and doctor() == 0 and "[cuda]" in capsys.readouterr().out


@pytest.mark.parametrize("start", [4, 5])
def test_another_librarys_memory_is_used_in_place(device, start):
    x, y = held(device), held(device)
    for _ in range(2):  # the second launch is a cached one
        halve(Foreign(x, 0, 3), Foreign(y, start, start + 3))
    expected = np.arange(8) - 3
    expected[start : start + 3] = [-2, -1, -1]
    assert y.numpy().tolist() == expected.tolist()


def test_foreign_memory_that_a_kernel_cannot_use_is_refused(device):
    x, y = held(device), held(device)
    halve(Foreign(x, 0, 4), Foreign(x, 4, 8))
    with pytest.raises(pg.LaunchError, match="overlap in memory"):
        halve(Foreign(x, 0, 4), Foreign(x, 2, 6))
    with pytest.raises(pg.LaunchError, match="not in C order"):
        halve(Foreign(x, 0, 4, strides=(8,)), Foreign(y, 0, 4))
    with pytest.raises(pg.LaunchError, match="no memory to write in"):
        halve(Foreign(x, 0, 4), Foreign(y, 0, 4, data=(y.buffer.address, True)))
    with pytest.raises(pg.LaunchError, match="this run works on copies"):
        pg.compare(halve, Foreign(x), Foreign(y), on="sim")
    assert y.numpy().tolist() == [*range(-3, 5)]


def test_a_comparison_copies_an_input_from_the_gpu(device):
    y = np.zeros(8, np.int32)
    result = pg.compare(halve, Foreign(held(device)), y, on="cuda", ref=(np.arange(8) - 3) // 2)
    assert result.runs["cuda"].verdict == "pass"


def test_a_fault_in_a_tall_grid_names_its_thread(device):
    @pg.kernel
    def last(y):
        if pg.global_idx.y == 2 * 66_000 - 1 and pg.global_idx.x == 1:
            y[pg.block_idx.y] = 1

    with pytest.raises(
        pg.BoundsError, match=r"y\[65999\](?s:.*)Thread \(0, 1\) of block \(1, 65999\)"
    ):
        last[(2, 66_000), (1, 2)].on("cuda")(np.zeros(4, np.int32))


def test_pytorchs_tensors_are_used_in_the_order_of_their_stream(torch):
    y, slow = torch.zeros(1 << 20, device="cuda"), torch.ones(4096, 4096, device="cuda")
    halve(torch.zeros_like(y), y)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        for _ in range(5):
            x = (slow @ slow).reshape(-1)[: 1 << 20]
            y.zero_()
            halve(x, y)
            assert (y + 1).min().item() == 2049


def test_pytorchs_bfloat16_and_gradients(torch):
    x = torch.arange(8, device="cuda", dtype=torch.bfloat16).requires_grad_()
    halve(x, y := torch.zeros(8, device="cuda", dtype=torch.bfloat16))
    assert y.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    with pytest.raises(pg.LaunchError, match="needs gradients"):
        halve(y, x)
    product = (x * y).sum()
    halve(x, y)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.backward()


def test_cupys_arrays_are_used_in_place(torch):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        halve(cupy.arange(-3, 5)[1:], y := cupy.zeros(7, np.int64))
        assert y.tolist() == [-1, -1, 0, 0, 1, 1, 2]


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.float64])
def test_a_thread_takes_several_elements_of_a_crowded_launch(device, monkeypatch, dtype):
    monkeypatch.setattr("playground.runtime.compilation.CROWD", 1000)

    @pg.kernel
    def mixed(x, row, y, z):
        i, j = pg.index()
        if x[i, j] > 3:
            y[i, j] += x[i, j]
        z[i, j] = y[i, j] + row[j] + i

    x, row = (np.arange(37 * 61) % 7).astype(dtype).reshape(37, 61), np.arange(61).astype(dtype)
    y, z = np.ones_like(x), np.zeros_like(x)
    assert "x_ahead" in mixed.on("cuda").source(x, row, y, z)
    mixed.on("cuda")(x, row, y, z)
    assert (y == 1 + x * (x > 3)).all() and (z == y + row + np.arange(37)[:, None]).all()
