"""The launches whose exports are tested: the tour's own, and some that strain a format."""

import json
from functools import cache
from pathlib import Path

import numpy as np
from kernel_text import from_text

import playground as pg
from playground import cuda

TOUR = "sigmoid", "blur", "find_edges", "shade", "lopsided_blur", "matmul", "mirror"

_NUMBA = """
def histogram(x, counts):
    i = cuda.grid(1)
    if i < x.size:
        cuda.atomic.add(counts, x[i], 1)
"""
_CUDA_C = """
__global__ void block_sums(const float* x, float* sums, float scale, int n) {
    extern __shared__ float part[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    part[t] = i < n ? scale * x[i] : 0;
    for (int step = blockDim.x / 2; step; step /= 2) {
        __syncthreads();
        if (t < step) part[t] += part[t + step];
    }
    if (t == 0) atomicAdd(sums, part[0]);
}
"""
_PYTHON = {
    "gather": """
        def gather(x, k, y, alpha=2.0, shift=0):
            i = index()
            y[i] = alpha * x[k[i] + shift]
    """,
    "compact": """
        def compact(x, kept, count):
            i = global_idx.x
            if i < x.size and x[i] > 0:
                kept[atomic.add(count, 0, 1)] = x[i]
    """,
    "types": """
        def types(half, big, flags, double, z, flip=True, limit=math.inf):
            i = index()
            half[i] = half[i] * 3
            big[i] = big[i] + 1
            flags[i] = (i % 3 == 0) == flip
            double[i] = min(exp(double[i]), limit)
            z[i] = z[i] * z[i]
    """,
    "escape": """
        def escape(counts, zoom=1.0):
            i, j = index()
            a, b = (j / 32 - 2) / zoom, (i / 32 - 1) / zoom
            p, q, n = 0.0, 0.0, 0
            while n < 60 and p * p + q * q < 4:
                p, q, n = p * p - q * q + a, 2 * p * q + b, n + 1
            counts[i, j] = n
    """,
    "tiles": """
        def tiles(x, y, TILE: Comptime[int] = 8):
            row = shared(TILE, f32)
            for start in range(0, 96, TILE):
                row[thread_idx.x] = x[start + thread_idx.x]
                barrier()
                y[start + thread_idx.x] = row[TILE - 1 - thread_idx.x]
                barrier()
    """,
    "names": """
        def main(status, größe, fits, require, JUNK, record=1.5):
            i = index()
            status[i] = größe[fits[i]] * record
            require[i] = JUNK[i]
    """,
}
OTHERS = *_PYTHON, "histogram", "block_sums"


@cache
def _tour():
    """Its kernels and variables. Only a cell's flags need IPython, and `launch` repeats those."""
    notebook = json.loads((Path(__file__).parents[1] / "notebooks/tour.ipynb").read_text("utf-8"))
    names = {}
    for cell in notebook["cells"][:-1]:
        text = "".join(cell["source"]) if cell["cell_type"] == "code" else ""
        first, _, rest = text.partition("\n")
        if first.startswith("%%kernel"):
            kernel = from_text(rest, **names)
            names[kernel.__name__] = kernel
            if "def pixel" in rest:
                names["pixel"] = kernel.definition.function.__globals__["pixel"]
        elif "pg.draw" not in text:
            exec(rest if first.startswith("%") else text, names)
    return names


def launch(name):
    """A kernel, its arguments, and any keywords for `export`."""
    if name in OTHERS:
        return _other(name)
    tour = _tour()
    kernel = tour[name]
    if name == "matmul":
        product = np.zeros((200, 250), np.float32)
        return kernel.block(lambda TILE: (TILE, TILE)), (tour["a"], tour["b"], product), {}
    given = tour[{"sigmoid": "x", "blur": "photo", "shade": "elevation"}.get(name, "grey")]
    if name == "mirror":
        kernel, given = kernel[32, 32], given[32:64, 68:100]
    return kernel, (given, np.zeros(given.shape, given.dtype)), {}


def _other(name):
    random = np.random.default_rng(0)
    x, k = random.standard_normal(100, np.float32), np.arange(100, dtype=np.int32) % 7
    if name == "histogram":
        kernel = cuda.jit(from_text(_NUMBA, cuda=cuda).definition.function)
        return kernel[4, 32], (k, np.ones(7, np.int32)), {}
    if name == "block_sums":
        return pg.cuda_c(_CUDA_C).block_sums[2, 64, 256], (x, np.zeros(1, np.float32), 0.5, 100), {}
    kernel = from_text(_PYTHON[name])
    if name == "compact":
        return kernel[4, 32], (x, np.zeros_like(x), np.zeros(1, np.int32)), {"unordered": "kept"}
    if name == "tiles":
        return kernel[1, lambda TILE: TILE], (x, x + 1), {}
    arguments = {
        "gather": (x[:10], k, np.zeros_like(x)),
        "types": (x.astype("f2"), k + np.int64(2**62), k > 9, x.astype("f8"), x + 1j * x[::-1]),
        "escape": (np.zeros((64, 96), np.int32),),
        "names": (np.zeros_like(x), x, k, np.zeros_like(x), x + 1),
    }
    return kernel, arguments[name], {}


def export(name, path):
    kernel, arguments, keywords = launch(name)
    return kernel.export(path, *arguments, **keywords)
