"""What the host side lacks is refused by name, with an alternative."""

import numpy as np
import pytest

import playground as pg
from playground import cuda


class Foreign:
    __cuda_array_interface__ = None


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: cuda.as_cuda_array(Foreign()), "CuPy.*to_device"),
        (lambda: cuda.from_cuda_array_interface({}), "CuPy.*to_device"),
        (lambda: cuda.to_device(Foreign()), "Foreign.*CuPy.*to_device"),
        (lambda: cuda.device_array(1).copy_to_device(Foreign()), "CuPy.*to_device"),
        (lambda: cuda.compile_ptx(abs, ()), "PTX.*--lang wgsl"),
        (lambda: cuda.declare_device("f", "int32()"), "linking.*device=True"),
        (lambda: cuda.open_ipc_array(b"", 1, int), "IPC.*copy_to_host"),
        (lambda: cuda.device_array_like(np.zeros(1, "i4,U4")), "field f1 has the dtype string"),
        (lambda: cuda.device_array(1).view(np.int64), "another dtype.*copy_to_host"),
    ],
)
def test_calls(attempt, words):
    with pytest.raises(pg.KernelError, match=f"(?s){words}"):
        attempt()


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: cuda.float32x4, "cuda.float32x4.*vector types.*tuple"),
        (lambda: cuda.external_stream, r"cuda\.stream\(\)"),
        (lambda: cuda.cudadrv.driver, "CUDA driver.*playground doctor"),
        (lambda: cuda.syncthread, "Did you mean syncthreads"),
        (lambda: cuda.random.xoroshiro128p_jump, "cuda.random.xoroshiro128p_jump is not part"),
        (lambda: cuda.device_array(1).get_ipc_handle, "IPC.*copy_to_host"),
        (lambda: cuda.device_array(1).__cuda_array_interface__, "not part of pg.cuda"),
        (lambda: cuda.get_current_device().CLOCK_RATE, "device.CLOCK_RATE is not part"),
    ],
)
def test_names(attempt, words):
    with pytest.raises(AttributeError, match=words):
        attempt()


def test_every_listed_name_is_there():
    assert len(set(cuda.__all__)) == len(cuda.__all__)
    assert all(name in vars(cuda) for name in dir(cuda))
