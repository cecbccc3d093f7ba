"""A CUDA C program's host loops beside g++'s builds of them, and what a small launch costs."""

from __future__ import annotations

import contextlib
import io
import os
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from playground.compiler.diagnostics import Source
from playground.devices.disk import FOLDER_VARIABLE
from playground.programs.program import Program

# Each line of the output has a title and the fewest milliseconds of its runs.
TIMER = r"""
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>
template <class Work> void timed(const char* title, Work work) {
    double best = 1e9;
    for (int run = 0; run < 99; run++) {
        auto start = std::chrono::steady_clock::now();
        work();
        std::chrono::duration<double, std::milli> took = std::chrono::steady_clock::now() - start;
        best = std::min(best, took.count());
    }
    printf("%s:%g\n", title, best);
}
"""
LOOPS = r"""
const int N = 125000, SIDE = 50;
void draw(float* a) { for (int i = 0; i < N; i++) a[i] = rand() / (float)RAND_MAX; }
void add(float* a, float* b, float* c) { for (int i = 0; i < N; i++) c[i] = a[i] + b[i]; }
void multiply(float* a, float* b, float* c) {
    for (int i = 0; i < SIDE * SIDE; i++) {
        float sum = 0;
        for (int k = 0; k < SIDE; k++) sum += a[i - i % SIDE + k] * b[k * SIDE + i % SIDE];
        c[i] = sum;
    }
}
void mirror(std::vector<float>& v, std::vector<float>& w) {
    for (int i = 0; i < N; i++) w[i] = v[i] + v[N - 1 - i];
}
void twist(std::vector<float>& v) {
    std::mt19937 engine(1);
    std::uniform_real_distribution<float> uniform;
    for (size_t i = 0; i < v.size(); i++) v[i] = uniform(engine);
}
int main() {
    float *a = new float[N](), *b = new float[N](), *c = new float[N]();
    std::vector<float> v(N), w(N);
    timed("rand()", [&] { draw(a); });
    timed("c[i] = a[i] + b[i]", [&] { add(a, b, c); });
    timed("matmul", [&] { multiply(a, a, c); });
    timed("the sum, on vectors", [&] { mirror(v, w); });
    timed("mt19937 into a vector", [&] { twist(v); });
    return c[1] + v[1] + w[1] < 0;
}
"""
LAUNCHES = r"""
__global__ void count(int* x) { x[threadIdx.x] += 1; }
int main() {
    int* x;
    cudaMalloc(&x, 128);
    cudaMemset(x, 0, 128);
    timed("100 launches", [&] { for (int i = 0; i < 100; i++) count<<<1, 32>>>(x); });
}
"""


def times(printed: str) -> dict[str, float]:
    rows = (line.rpartition(":") for line in printed.splitlines())
    return {title: float(number) for title, _, number in rows}


def ours(text: str) -> dict[str, float]:
    program = Program(Source("<benchmark>", TIMER + text, "cuda"), backend="cpu")
    with contextlib.redirect_stdout(printed := io.StringIO()):
        program.run()
    return times(printed.getvalue())


def gcc(level: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        built = Path(folder, "loops")
        command = ["g++", level, "-x", "c++", "-", "-o", str(built)]
        subprocess.run(command, input=TIMER + LOOPS, text=True, check=True)
        return times(subprocess.check_output([built], text=True))


def main() -> None:
    print(f"a launch on cpu: {10 * ours(LAUNCHES)['100 launches']:.0f} µs")
    with tempfile.TemporaryDirectory() as empty, patch.dict(os.environ, {FOLDER_VARIABLE: empty}):
        start = time.process_time()
        Program(Source("<benchmark>", TIMER + LOOPS, "cuda"))
        print(f"compiling the loops, with nothing on disk: {time.process_time() - start:.2f} s")
    own, plain, optimised = ours(LOOPS), gcc("-O0"), gcc("-O2")
    print("| 125,000 steps of | Ours | Over `g++ -O0` | Over `g++ -O2` |\n|---|---|---|---|")
    for title, took in own.items():
        ratios = f"{took / plain[title]:.1f} | {took / optimised[title]:.1f}"
        print(f"| {title} | {took * 1e6 / 125_000:.1f} ns a step | {ratios} |")


if __name__ == "__main__":
    main()
