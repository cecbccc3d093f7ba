"""Builds CUDA C with nvcc, and launches its kernels through NVIDIA's driver."""

from __future__ import annotations

import ctypes
import functools
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping
from ctypes import byref, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

Sizes = int | tuple[int, ...]
_MAJOR, _MINOR = 75, 76  # the driver's numbers for the two parts of the compute capability


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call(name: str, *arguments: object) -> None:
    if status := getattr(_driver(), name)(*arguments):
        raise OSError(f"{name} gave error {status}")


def _result(kind: Any, name: str, *arguments: object) -> Any:
    """For the functions whose first argument points to their result."""
    _call(name, byref(result := kind()), *arguments)
    return result


def unavailable() -> str | None:
    if not shutil.which("nvcc"):
        return "there is no nvcc"
    try:
        _call("cuInit", 0)
    except OSError as error:
        return f"there is no NVIDIA card: {error}"
    return None


def build(source: Path, output: Path, *options: str) -> Path:
    """For the first card, so that the driver has nothing left to compile."""
    major, minor = (_result(c_int, "cuDeviceGetAttribute", n, 0).value for n in (_MAJOR, _MINOR))
    subprocess.run(["nvcc", f"-arch=sm_{major}{minor}", *options, "-o", output, source], check=True)
    return output


class Module:
    """The kernels of one text. `instances` are those of templates, such as `sum<float, 32>`."""

    def __init__(self, text: str, *instances: str) -> None:
        uses = [f"void *instance_{n} = (void *){each};" for n, each in enumerate(instances)]
        with tempfile.TemporaryDirectory() as folder:
            (source := Path(folder, "kernels.cu")).write_text("\n".join([text, *uses]), "utf-8")
            self._cubin = build(source, source.with_suffix(".cubin"), "-cubin").read_bytes()
        _call("cuCtxSetCurrent", _result(c_void_p, "cuDevicePrimaryCtxRetain", 0))
        self._handle = _result(c_void_p, "cuModuleLoadData", self._cubin)

    def function(self, name: str) -> Any:
        """Each kernel's code is in a section that bears its name, which C++ may have mangled."""
        pattern = rf"\.text\.({name}|_Z{len(name)}{name}\w+)\0".encode()
        (symbol,) = set(re.findall(pattern, self._cubin))
        return _result(c_void_p, "cuModuleGetFunction", self._handle, symbol)

    def variable(self, name: str) -> Any:
        return _result(c_uint64, "cuModuleGetGlobal_v2", None, self._handle, name.encode())


class Launch:
    """A kernel with its arguments on the card, where they stay until the process ends.

    `values` has parameters by position, and `__device__` or `__constant__` variables by name.
    Python's numbers are passed as `int` and `float`, and NumPy's scalars as they are.
    """

    def __init__(
        self,
        module: Module,
        name: str,
        sizes: tuple[Sizes, Sizes, int],
        values: Mapping[int | str, Any],
    ) -> None:
        grid, block = ([*np.atleast_1d(each).tolist(), 1, 1][:3] for each in sizes[:2])
        self._configuration = module.function(name), *grid, *block, sizes[2]
        self._values, self._addresses, self._parameters = values, {}, []
        for key, value in values.items():
            if isinstance(value, np.ndarray):
                size = c_size_t(value.nbytes)
                self._addresses[key] = address = (
                    module.variable(key)
                    if isinstance(key, str)
                    else _result(c_uint64, "cuMemAlloc_v2", size)
                )
                _call("cuMemcpyHtoD_v2", address, value.tobytes(), size)
                value = np.uint64(address.value)
            if isinstance(key, int):
                dtype = {int: np.int32, float: np.float32}.get(type(value))
                self._parameters.append(np.array(value, dtype))

    def seconds(self) -> float:
        """Runs it once, between two events."""
        pointers = (c_void_p * len(self._parameters))(*(p.ctypes.data for p in self._parameters))
        start, end = (_result(c_void_p, "cuEventCreate", 0) for _ in range(2))
        _call("cuEventRecord", start, None)
        _call("cuLaunchKernel", *self._configuration, None, pointers, None)
        _call("cuEventRecord", end, None)
        _call("cuCtxSynchronize")
        return float(_result(c_float, "cuEventElapsedTime", start, end).value) / 1e3

    def download(self) -> dict[int | str, Any]:
        values = dict(self._values)
        for key, address in self._addresses.items():
            values[key] = array = np.empty(values[key].shape, values[key].dtype)
            _call("cuMemcpyDtoH_v2", c_void_p(array.ctypes.data), address, c_size_t(array.nbytes))
        return values
