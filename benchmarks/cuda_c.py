"""CUDA C kernels against their Python twins and, on an NVIDIA card, against nvcc's build.

Run `python -m benchmarks.cuda_c [BACKEND ...]`. A ratio is the other's time over the C kernel's.
"""

from __future__ import annotations

import itertools
import linecache
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

import playground as pg
from benchmarks import nvcc
from benchmarks.timing import print_ratios
from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.timing import Timer

# An edit changes SCALE, which is otherwise 1.
TWINS = {
    "sigmoid": (
        """
__global__ void sigmoid(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = SCALEf / (1.0f + expf(-x[i]));
}""",
        """
def sigmoid(x, y, n):
    i = global_idx.x
    if i < n:
        y[i] = SCALE / (1 + exp(-x[i]))
""",
    ),
    "naive_matmul": (
        """
__global__ void naive_matmul(const float *a, const float *b, float *c, int n) {
    int row = blockIdx.y * blockDim.y + threadIdx.y, col = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n && col < n) {
        float sum = 0;
        for (int k = 0; k < n; k++) sum += a[row * n + k] * b[k * n + col];
        c[row * n + col] = SCALEf * sum;
    }
}""",
        """
def naive_matmul(a, b, c, n):
    row, col = global_idx.y, global_idx.x
    if row < n and col < n:
        total = f32(0)
        for k in range(n):
            total += a[row, k] * b[k, col]
        c[row, col] = SCALE * total
""",
    ),
    "tiled_matmul": (
        """
__global__ void tiled_matmul(const float *a, const float *b, float *c, int n) {
    __shared__ float left[16][16], right[16][16];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * 16 + ty, col = blockIdx.x * 16 + tx;
    float sum = 0;
    for (int start = 0; start < n; start += 16) {
        left[ty][tx] = row < n && start + tx < n ? a[row * n + start + tx] : 0.0f;
        right[ty][tx] = col < n && start + ty < n ? b[(start + ty) * n + col] : 0.0f;
        __syncthreads();
        for (int k = 0; k < 16; k++) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    if (row < n && col < n) c[row * n + col] = SCALEf * sum;
}""",
        """
def tiled_matmul(a, b, c, n):
    left, right = shared((16, 16), f32), shared((16, 16), f32)
    tx, ty = thread_idx.x, thread_idx.y
    row, col = block_idx.y * 16 + ty, block_idx.x * 16 + tx
    total = f32(0)
    for start in range(0, n, 16):
        left[ty, tx] = a[row, start + tx] if row < n and start + tx < n else 0
        right[ty, tx] = b[start + ty, col] if col < n and start + ty < n else 0
        barrier()
        for k in range(16):
            total += left[ty, k] * right[k, tx]
        barrier()
    if row < n and col < n:
        c[row, col] = SCALE * total
""",
    ),
    "reduction": (
        """
__global__ void reduction(const float *x, float *totals, int n) {
    __shared__ float sums[256];
    unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    sums[t] = i < n ? x[i] : 0.0f;
    __syncthreads();
    for (unsigned stride = blockDim.x / 2; stride > 0; stride >>= 1) {
        if (t < stride) sums[t] += sums[t + stride];
        __syncthreads();
    }
    if (t == 0) totals[blockIdx.x] = SCALEf * sums[0];
}""",
        """
def reduction(x, totals, n):
    sums = shared(256, f32)
    t, i = thread_idx.x, global_idx.x
    sums[t] = x[i] if i < n else 0
    barrier()
    stride = block_dim.x // 2
    while stride > 0:
        if t < stride:
            sums[t] += sums[t + stride]
        barrier()
        stride >>= 1
    if t == 0:
        totals[block_idx.x] = SCALE * sums[0]
""",
    ),
    "stencil": (
        """
__global__ void stencil(const float *u, float *v, int n) {
    int y = blockIdx.y * blockDim.y + threadIdx.y, x = blockIdx.x * blockDim.x + threadIdx.x;
    if (y > 0 && y < n - 1 && x > 0 && x < n - 1) {
        int at = y * n + x;
        v[at] = SCALEf * (u[at - n] + u[at + n] + u[at - 1] + u[at + 1]);
    }
}""",
        """
def stencil(u, v, n):
    y, x = global_idx.y, global_idx.x
    if 0 < y < n - 1 and 0 < x < n - 1:
        v[y, x] = SCALE * (u[y - 1, x] + u[y + 1, x] + u[y, x - 1] + u[y, x + 1])
""",
    ),
}
AGAINST_NVCC = ("tiled_matmul", "reduction")
ROUNDS = {Kind.GPU: 11, Kind.CPU: 201}  # the host's clock is noisier, and its turns are short
EDITS = 5
_edits = itertools.count(time.time_ns() % 10**6)  # so that no cache on disk has met the text


@dataclass(frozen=True)
class Problem:
    name: str
    grid: nvcc.Sizes
    block: nvcc.Sizes
    inputs: tuple[Any, ...]
    expected: Any
    n: int

    def arguments(self) -> list[Any]:
        return [*self.inputs, np.zeros_like(self.expected), self.n]

    def verify(self, result: Any) -> None:
        if not (error := abs(result - self.expected).max()) < 1e-4 * abs(self.expected).max():
            raise AssertionError(f"{self.name} is wrong by {error}")


def problems(side: int, matrix: int) -> Iterator[Problem]:
    """Arrays have `side` squared elements, and matrices `matrix` squared."""
    generator = np.random.default_rng(0)
    u = generator.random((side, side), np.float32)
    a, b = generator.random((2, matrix, matrix), np.float32)
    x, blocks, product = u.ravel(), u.size // 256, a @ b
    yield Problem("sigmoid", blocks, 256, (x,), 1 / (1 + np.exp(-x)), x.size)
    for name in ("naive_matmul", "tiled_matmul"):
        yield Problem(name, (matrix // 16,) * 2, (16, 16), (a, b), product, matrix)
    yield Problem("reduction", blocks, 256, (x,), x.reshape(-1, 256).sum(1), x.size)
    around = np.pad(u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:], 1)
    yield Problem("stencil", (side // 16,) * 2, (16, 16), (u,), around, side)


def c_text(name: str, scale: float = 1.0) -> str:
    return TWINS[name][0].replace("SCALE", str(scale))


def in_c(name: str, scale: float = 1.0) -> Any:
    return pg.cuda_c(c_text(name, scale)).kernels[name]


def in_python(name: str, scale: float = 1.0) -> Any:
    text, filename = TWINS[name][1].replace("SCALE", str(scale)), f"<{name} {scale}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    namespace: dict[str, Any] = {}
    exec(compile(text, filename, "exec"), namespace)
    return pg.kernel(namespace[name])


def our_timer(kernel: Any, problem: Problem, backend: str) -> Timer:
    kernel = kernel[problem.grid, problem.block]
    call = kernel.prepare(kernel.bind_arguments((*problem.arguments(),), {}))
    trial = call.trial(backend)
    trial.upload(call.arrays)
    trial.run()
    (result,) = trial.download()[0].values()
    problem.verify(result.reshape(problem.expected.shape))
    return partial(second_run, trial.run)


def their_timer(module: nvcc.Module, problem: Problem) -> Timer:
    sizes = problem.grid, problem.block, 0
    launch = nvcc.Launch(module, problem.name, sizes, dict(enumerate(problem.arguments())))
    launch.seconds()
    problem.verify(launch.download()[len(problem.inputs)])
    return partial(second_run, launch.seconds)


def second_run(timer: Timer) -> float:
    """The first run pays for the GPU's switch from another library's context."""
    timer()
    return timer()


def edit_seconds(make: Callable[[str, float], Any], problem: Problem, backend: str) -> float:
    """From a new text to its result."""
    arguments, start = problem.arguments(), time.perf_counter()
    make(problem.name, float(next(_edits)))[problem.grid, problem.block].on(backend)(*arguments)
    return time.perf_counter() - start


def main(backends: list[str]) -> None:
    for backend in backends:
        hardware, kind = registry.hardware(backend), registry.find(backend).kind
        is_gpu = kind is Kind.GPU and not hardware.software
        print(f"{backend}: {hardware.name}")
        module = None
        if is_gpu and not nvcc.unavailable():
            module = nvcc.Module("".join(map(c_text, AGAINST_NVCC)))
        for problem in problems(4096, 4096) if is_gpu else problems(1024, 256):
            name, title = problem.name, f"{problem.name} of {problem.n:,}"
            peers = {"Python": our_timer(in_python(name), problem, backend)}
            if module and name in AGAINST_NVCC:
                peers["nvcc"] = their_timer(module, problem)
            print_ratios(title, our_timer(in_c(name), problem, backend), peers, ROUNDS[kind])
        for problem in problems(32, 32):
            turns = [
                [edit_seconds(make, problem, backend) * 1e3 for make in (in_c, in_python)]
                for _ in range(EDITS)
            ]
            c, python = map(statistics.median, zip(*turns, strict=True))
            print(f"an edit of {problem.name}: C {c:.0f} ms, Python {python:.0f} ms")


if __name__ == "__main__":
    main(sys.argv[1:] or list(registry.COMPILED))
