"""What lies outside the subset, by name."""

from __future__ import annotations

import re

from playground.compiler.diagnostics import CompileError, Span

_BY_HAND = "Write that step as a kernel."
_TWO_LAUNCHES = "End the kernel and launch a second one, or combine the values with atomics."
_FEATURES = {
    "thrust": ("Thrust", _BY_HAND),
    "cub": ("CUB", _BY_HAND),
    "cublas.*|CUBLAS.*": ("cuBLAS", _BY_HAND),
    "cudnn.*|CUDNN.*": ("cuDNN", _BY_HAND),
    "cufft.*|CUFFT.*": ("cuFFT", _BY_HAND),
    "cusparse.*|cusolver.*|nccl.*|cutlass|cute": ("this library of NVIDIA's", _BY_HAND),
    "curand.*|CURAND.*": ("cuRAND", "Pass an array of random numbers, or hash the thread's index."),
    "nvcuda|wmma": ("the use of tensor cores", "Multiply the tiles with ordinary arithmetic."),
    r"texture|tex\dD.*|surf\dD.*|cuda(Texture|Surface|Resource|Array|MallocArray|BindTexture).*": (
        "texture memory",
        "Read through a const pointer.",
    ),
    "cudaGraph.*|cudaStream(Begin|End)Capture": ("a CUDA graph", "Launch the kernels in turn."),
    "torch|at|c10|pybind11|py": (
        "PyTorch's C++ interface",
        "Give the kernel plain pointers and sizes.",
    ),
    "cuda": ("libcu++", "Use the functions of CUDA C, such as atomicAdd and __syncthreads."),
    "asm|__asm__|__asm": ("inline PTX", "Write it in C."),
    "__threadfence.*": ("a memory fence, which WebGPU lacks,", _TWO_LAUNCHES),
    "this_grid_sync|cudaLaunchCooperativeKernel": ("a barrier across the grid", _TWO_LAUNCHES),
    "malloc|free": (
        "allocating memory in a kernel",
        "Use an array of a fixed size, or a parameter.",
    ),
    "rand": ("rand in a kernel", "Pass an array of random numbers, or hash the thread's index."),
    "clock|clock64": ("reading the clock in a kernel", "The widget times each launch."),
    "try|catch": ("catching exceptions", "Test an error code."),
    "virtual|dynamic_cast": ("a virtual function", "Use a template, or a switch."),
}


def refusal(name: str, span: Span) -> CompileError | None:
    for pattern, (feature, hint) in _FEATURES.items():
        if re.fullmatch(pattern, name):
            return unsupported(feature, span, hint)
    return None


def unsupported(feature: str, span: Span, hint: str = "") -> CompileError:
    return CompileError(f"{feature} is not supported", span, hint)
