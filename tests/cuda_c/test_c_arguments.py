"""How Python's values become a CUDA C kernel's arguments."""

from typing import NamedTuple

import numpy as np
import pytest

import playground as pg

INDEX = "int i = blockIdx.x * blockDim.x + threadIdx.x;"


def kernel(parameters, body, before=""):
    return pg.cuda_c(f"{before}\n__global__ void k({parameters}) {{ {INDEX} {body} }}").k


def test_a_pointer_sees_an_array_flat_in_c_order_and_sizes_the_launch(backend):
    copy = kernel("const int* x, int* y, int n", "if (i < n) y[i] = x[i] + i;").on(backend)
    x, y = np.arange(600, dtype=np.int32).reshape(20, 30).T, np.zeros((30, 20), np.int32)
    copy(x, y, n=600)
    np.testing.assert_array_equal(y.ravel(), x.ravel() + np.arange(600))


def test_one_array_may_be_passed_twice_and_none_is_null(backend):
    add = kernel(
        "float* y, const float* x, const float* bias", "y[i] = 2 * x[i] + (bias ? *bias : 0);"
    )
    x = np.float32([1, 2])
    add.on(backend)[1, 2](x, x, None)
    add.on(backend)[1, 2](x, x, np.float32([10]))
    assert x.tolist() == [14, 18]


class Matrix(NamedTuple):
    width: int
    elements: np.ndarray


def test_a_struct_takes_a_tuple_and_an_array_of_them_a_structured_dtype(backend):
    before = "struct Matrix { int width; float* elements; }; struct P { char id; float2 at; };"
    body = "m.elements[i * m.width] = p[i].at.y + p[i].id; p[i].at.x = m.width; z[i].y = z[i].x;"
    points = np.array([((1, 2), 3), ((4, 5), 6)], [("at", "f4", 2), ("id", "i1")])
    out, z = np.zeros((2, 3), np.float32), np.complex64([1, 2])
    kernel("Matrix m, P* p, float2* z", body, before).on(backend)[1, 2](Matrix(3, out), points, z)
    assert out[:, 0].tolist() == [5, 11] and points["at"].tolist() == [[3, 2], [3, 5]]
    assert z.tolist() == [1 + 1j, 2 + 2j]


def test_a_template_takes_types_from_the_arrays_and_numbers_by_keyword(backend):
    text = """template <class T, int STEP, class Sum = double>
    __global__ void k(T* x, T add) { x[threadIdx.x * STEP] += add + sizeof(Sum); }"""
    k = pg.cuda_c(text).k.on(backend)[1, 2]
    k(x := np.zeros(4, np.int32), 1, STEP=2)
    k(y := np.zeros(4, np.float32), 0.5, STEP=3, Sum=np.float16)
    assert x.tolist() == [9, 0, 9, 0] and y.tolist() == [2.5, 0, 0, 2.5]


def test_device_variables_last_between_launches_and_constants_are_given(backend):
    module = pg.cuda_c(
        """__device__ int count = 5; __constant__ float weights[2], scale;
        __global__ void bump() { atomicAdd(&count, 1); }
        __global__ void read(float* y) { *y = count * weights[1] * scale; }"""
    )
    module.bump.on(backend)[1, 3]()
    module.read.on(backend)[1, 1](
        y := np.zeros(1, np.float32), weights=np.float32([0, 2]), scale=0.5
    )
    assert y[0] == 8
    with pytest.raises(pg.LaunchError, match="weights"):
        module.read[1, 1](y, scale=1.0)


def test_host_code_and_a_broken_kernel_leave_the_other_kernels_usable():
    module = pg.cuda_c(
        """#include <torch/extension.h>
        #include "absent.h"
        __global__ void accessor(torch::PackedTensorAccessor32<float, 1> x) {}
        torch::Tensor run(torch::Tensor x) { AT_DISPATCH(x.scalar_type(), "", [&] { return 0; }); }
        extern "C" __global__ void __launch_bounds__(32) good(int* in) { *in = 7; }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("run", &run); }"""
    )
    module.good.on("sim")[1, 1](in_=(x := np.zeros(1, np.int32)))
    assert x[0] == 7 and list(module.kernels) == ["accessor", "good"]
    with pytest.raises(pg.CompileError, match="PyTorch's C"):
        module.accessor(x)


@pytest.mark.parametrize(
    ("parameter", "value", "words"),
    [
        (
            "float* v",
            np.zeros(2),
            r"holds float64(.|\n)*v.astype\(np.float32\), or declare it double\*",
        ),
        ("unsigned* v", np.zeros(2, np.int32), "holds int32"),
        ("float* v", 1.0, "is a pointer, but is not given an array"),
        ("float** v", np.zeros(2, np.float32), "leads to pointers"),
        ("float v", np.zeros(2, np.float32), "is not given a number"),
        ("int v", 1.5, "is given a float"),
        ("unsigned v", -1, "does not fit"),
        ("int v", 2**31, "does not fit"),
        ("float2 v", (1.0,), "2 values, but gets 1"),
    ],
)
def test_an_argument_that_does_not_fit_its_type_is_refused(parameter, value, words):
    with pytest.raises(pg.KernelError, match=words):
        kernel(parameter, "").on("sim")[1, 1](value)


def test_a_template_can_be_tuned():
    text = """template <int EACH = 1> __global__ void k(float* x, int n) {
        for (int j = 0; j < EACH; j++) if (int i = threadIdx.x * EACH + j; i < n) x[i] = i; }"""
    x = np.zeros(64, np.float32)
    tuned = pg.cuda_c(text).k.on("cpu")[1, 32].tune(x, 64, EACH=[1, 2], ref=np.arange(64.0))
    tuned(x, 64)
    assert tuned.best == {"EACH": 2} and x[63] == 63
