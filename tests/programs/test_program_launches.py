"""Launches, device memory, and what is said about mistakes with them."""

import re
import time

import numpy as np
import pytest

from playground.devices import registry
from playground.programs import checks, history as history_module
from playground.programs.history import History

START = """__global__ void twice(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
int main() {
    float h[8] = {1, 2, 3, 4, 5, 6, 7, 8}, *x, *y;
    cudaMalloc(&x, sizeof h);
    cudaMalloc(&y, sizeof h);
"""
FILL = "cudaMemcpy(x, h, sizeof h, cudaMemcpyHostToDevice);\n"
END = """
    printf("%d ", cudaGetLastError());
    printf("%d ", cudaDeviceSynchronize());
    printf("%d", cudaGetLastError());
}"""

# The code, the severity, the words, and the statuses: after it, on waiting, and after waiting.
MISTAKES = {
    "host pointer": (
        "twice<<<1, 8>>>(h, y, 8); /*!*/",
        "error",
        r"for x, the kernel gets a host pointer.*local variable h \(32 bytes, line 6\)",
        "0 700 700",
    ),
    "freed": (
        FILL + "cudaFree(y);\n twice<<<1, 8>>>(x, y, 8); /*!*/",
        "error",
        "for y, the kernel gets memory that has been freed.*line 10 has freed",
        "0 700 700",
    ),
    "direction": (
        "cudaMemcpy(h, x, sizeof h, cudaMemcpyHostToDevice); /*!*/",
        "error",
        "its source is on the device.*write cudaMemcpyDeviceToHost",
        "1 0 0",
    ),
    "too large": (
        "cudaMemcpy(x, h, 2 * sizeof h, cudaMemcpyHostToDevice); /*!*/",
        "error",
        "cudaMemcpy reads past the end of the local variable h.*64 bytes",
        "1 0 0",
    ),
    "address of the pointer": (
        "cudaMemcpy(&x, h, sizeof h, cudaMemcpyHostToDevice); /*!*/",
        "error",
        "writes past the end of the local variable x",
        "1 0 0",
    ),
    "count for bytes": (
        FILL + "twice<<<1, 8>>>(x, y, 8);\n cudaMemcpy(h, y, 8, cudaMemcpyDeviceToHost); /*!*/",
        "warning",
        "copies 8 bytes of the 32 bytes.*sizeof",
        "0 0 0",
    ),
    "copy of nothing": (
        "cudaMemcpy(h, x, sizeof h, cudaMemcpyDeviceToHost); /*!*/",
        "warning",
        "before it has values",
        "0 0 0",
    ),
    "copy after free": (
        "cudaFree(x);\n cudaMemset(x, 0, 4); /*!*/",
        "error",
        "cudaMemset writes memory that has been freed",
        "1 0 0",
    ),
    "double free": ("cudaFree(x);\n cudaFree(x); /*!*/", "error", "freed already", "1 0 0"),
    "free of host": ("cudaFree(malloc(4)); /*!*/", "error", "Only free frees that", "1 0 0"),
    "large block": ("twice<<<1, 2048>>>(x, y, 8); /*!*/", "warning", "2,048 threads", "9 0 0"),
    "no blocks": ("twice<<<8 / 32, 32>>>(x, y, 8); /*!*/", "warning", "not 0.*round", "9 0 0"),
    "shared": ("twice<<<1, 8, 50000>>>(x, y, 8); /*!*/", "warning", "49,152 bytes", "1 0 0"),
    "stream": (
        "cudaStream_t s; cudaStreamCreate(&s); cudaStreamDestroy(s);\n"
        "twice<<<1, 8, 0, s>>>(x, y, 8); /*!*/",
        "warning",
        "has been destroyed",
        "400 0 0",
    ),
    "misaligned": (
        "twice<<<1, 8>>>((float*)((char*)x + 2), y, 4); /*!*/",
        "error",
        "multiple of 4 bytes",
        "0 716 716",
    ),
    "symbol": ("cudaMemcpyToSymbol(x, h, 4); /*!*/", "warning", "no device variable", "13 0 0"),
    "managed too soon": (
        FILL + "cudaMallocManaged(&y, 32); twice<<<1, 8>>>(x, y, 8);\n h[0] = y[0]; /*!*/",
        "warning",
        "kernel of line 10 may still be writing",
        "0 0 0",
    ),
    "pinned too soon": (
        FILL + "cudaMallocHost(&y, 32); cudaMemcpyAsync(y, x, 16, cudaMemcpyDeviceToHost);\n"
        "h[0] = y[3]; /*!*/",
        "error",
        "copy of line 10 may still be writing",
        "0 0 0",
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_is_explained_on_its_line(name, run):
    code, severity, words, statuses = MISTAKES[name]
    ran = run(START + code + END)
    (problem,) = ran.problems
    assert re.search(words, str(problem), re.DOTALL) and str(problem) in ran.err
    assert (problem.severity, [problem.spans[0].line]) == (severity, ran.marked)
    assert (ran.out, ran.status) == (statuses, int(severity == "error"))


@pytest.mark.parametrize(
    "code",
    [
        "twice<<<1, 8>>>(x, y, 8); for (int i = 0; i < 4; i++)"
        " cudaMemcpy(h + 2 * i, y + 2 * i, 8, cudaMemcpyDeviceToHost);",
        "cudaMallocHost(&y, 32); cudaMemcpyAsync(y, x, 16, cudaMemcpyDeviceToHost); y[4] = 1;",
        "cudaMallocManaged(&y, 32); twice<<<1, 8>>>(y, x, 8); h[0] = y[0];",
    ],
)
def test_what_only_looks_like_a_mistake(code, run):
    ran = run(START + FILL + code + END)
    assert (ran.problems, ran.out) == ([], "0 0 0")


@pytest.mark.parametrize("check", [False, True])
def test_an_overrun_is_shown_once_and_the_error_sticks(check, run):
    ran = run(START + FILL + "twice<<<1, 16>>>(x, x, 9);" + END, check=check)
    assert {span.line for each in ran.problems for span in each.spans} == {3}
    assert ran.err.count("x[8] is outside") == len(ran.problems)
    assert (ran.out, ran.status) == ("0 700 700", 1)


def test_a_launch_by_a_call(run):
    code = """int n = 3; void *given[] = {&x, &y, &n};
    printf("%d ", cudaLaunchKernel((void*)twice, 1, 8, given, 0, 0));
    cudaMemcpy(h, y, 3 * sizeof(float), cudaMemcpyDeviceToHost); printf("%g", h[2]); }"""
    assert run(START + FILL + code).out == "0 6"


def test_a_kernels_assert(run):
    text = "__global__ void k() { assert(threadIdx.x < 3); }\nint main() { k<<<1, 4>>>();" + END
    ran = run(text)
    assert (ran.out, ran.status) == ("0 710 710", 1) and "threadIdx.x < 3" in ran.err


def test_unwritten_reads(run):
    launch = "twice<<<1, 8>>>(x, y, 8); }"
    short = run(START + "cudaMemcpy(x, h, 8, cudaMemcpyHostToDevice);" + launch)
    assert "x[2] is read before" in short.err and "line 9 left only 8 bytes" in short.err
    assert short.status == 1
    assert [run(START + launch, check=check).status for check in (False, True)] == [0, 1]


RACE = """__global__ void add(int *sum, int racers) { if (threadIdx.x < racers) *sum += 1; }
int main() { int *sum; cudaMallocManaged(&sum, 4);
    for (int n = 0; n < 5; n++) add<<<1, 4>>>(sum, n == 4 ? 2 : 1);
    puts("on"); return STATUS; }"""


def test_a_race_is_reported_and_the_program_goes_on(run):
    ran = run(RACE.replace("STATUS", "0"))
    assert "race" in ran.problems[0].message and "The launch is on line 3." in ran.err
    assert (ran.out, ran.status) == ("on\n", 1)
    assert ran.err.endswith("5 launches: 5 checked for races in full.\n")
    assert run(RACE.replace("STATUS", "7")).status == 7


def test_it_says_what_it_has_not_checked(run, monkeypatch):
    monkeypatch.setattr(checks, "_FOR_REPEATS", 0)
    quick, whole = (run(RACE.replace("STATUS", "0"), check=check) for check in (False, True))
    assert quick.status == 0 and "1 checked for races in full; 4 not checked" in quick.err
    assert whole.status == 1 and "5 checked for races in full." in whole.err


def test_check_covers_the_blocks_that_a_quick_check_leaves_out(run, monkeypatch):
    monkeypatch.setattr("playground.tools.checking.runner.QUICK_STEPS", 100)
    text = """__global__ void k(int *x) { if (blockIdx.x == 400) x[blockIdx.x] = threadIdx.x; }
    int main() { int *x; cudaMalloc(&x, 4000); k<<<1000, 256>>>(x); }"""
    quick, whole = run(text), run(text, check=True)
    assert quick.status == 0 and "only in part" in quick.err
    assert whole.status == 1 and "x[400]" in whole.err


ARGUMENTS = """struct Particle { float x; int hits; char alive; };
struct Matrix { int width; float *host, *elements; };
__constant__ Particle first = {0.5f, 2, 1};
__host__ __device__ int side() {
#ifdef __CUDA_ARCH__
    return 1;
#else
    return 0;
#endif
}
template <int N> __global__ void step(Particle *p, Matrix m, int *counts, const int *absent) {
    int i = threadIdx.x;
    p[i].x += m.elements[i] * m.width + first.x;
    p[i].hits += p[i].alive * N * first.hits;
    if (!absent) atomicAdd(counts, side());
}
int main() {
    Particle h[2] = {{1, 10, 1}, {2, 20, 0}}, *p;
    float row[2] = {3, 4}, *work;
    size_t pitch;
    cudaMalloc(&p, sizeof h);
    cudaMallocPitch(&work, &pitch, 8, 2);
    cudaMemset2D(work, pitch, 0, 8, 2);
    cudaMemcpy(p, h, sizeof h, cudaMemcpyDefault);
    int *counts = (int*)((char*)work + pitch), count;
    for (int n = 0; n < 2; n++) {
        cudaMemcpy2D(work, pitch, row, 8, 8, 1, cudaMemcpyHostToDevice);
        auto kernel = step<1>;
        if (n) kernel = step<100>;
        kernel<<<1, 2>>>(p, Matrix{2, row, work}, counts, NULL);
        row[1] = 0;
    }
    cudaMemcpy(h, p, sizeof h, cudaMemcpyDeviceToHost);
    cudaMemcpy(&count, counts, 4, cudaMemcpyDeviceToHost);
    printf("%g %d %g %d, %d %d", h[0].x, h[0].hits, h[1].x, h[1].hits, count, side());
}"""


def test_structs_offsets_and_function_pointers(backend, run):
    ran = run(ARGUMENTS, backend=backend)
    assert (ran.error, ran.problems, ran.out) == (None, [], "14 212 11 20, 4 0")


def test_a_kernels_text_comes_whole_and_when_the_host_waits(backend, run):
    text = """__global__ void k() { printf("%d\\n", blockIdx.x * 100 + threadIdx.x); }
    int main() { k<<<15, 100>>>(); puts("launched"); cudaDeviceSynchronize(); puts("done"); }"""
    ran = run(text, backend=backend)
    assert ran.out.split() == ["launched", *map(str, range(1500)), "done"]


LOOP = """__global__ void add(int *x) { x[threadIdx.x] += 1; }
int main() { int *x; cudaMallocManaged(&x, 16); x[1] = 5;
    for (int n = 0; n < 6; n++) { add<<<1, 4>>>(x); cudaDeviceSynchronize(); if (n == 2) x[1] *= 2;}
    printf("%d", x[1]); }"""


def test_memory_stays_on_the_gpu_until_the_host_touches_it(wgsl, run, monkeypatch):
    monkeypatch.setattr(checks, "_FOR_REPEATS", 0)
    moves = []
    for name in ("upload", "download"):

        def counted(*args, name=name, real=getattr(wgsl, name), **options):  # noqa: B008
            moves.append(name)
            return real(*args, **options)

        monkeypatch.setattr(wgsl, name, counted)
    assert run(LOOP, backend="wgsl").out == "19"
    assert moves == ["upload", "download"] * 2


def test_a_launch_that_the_gpu_cannot_run_falls_back(both_backends, run, monkeypatch):
    monkeypatch.setattr(registry, "automatic", registry.webgpu)
    text = """__global__ void add(int *x) { x[0] += 1; }
    __global__ void large(int *x) { extern __shared__ int s[]; s[x[0]] = 7; x[0] *= s[x[0]]; }
    int main() { int *x, h = 1; cudaMalloc(&x, 4); cudaMemcpy(x, &h, 4, cudaMemcpyHostToDevice);
        cudaFuncSetAttribute(large, cudaFuncAttributeMaxDynamicSharedMemorySize, 90000);
        for (int n = 0; n < 2; n++) { add<<<1, 1>>>(x); large<<<1, 1, 90000>>>(x); }
        cudaMemcpy(&h, x, 4, cudaMemcpyDeviceToHost); printf("%d", h); }"""
    ran = run(text, backend=None)
    assert ran.out == "105" and ran.err.count("large runs on cpu") == 1
    assert "shared arrays take" in run(text, backend="wgsl").error.message


def test_clocks_leave_out_checking(run, monkeypatch):
    now = [0]
    monkeypatch.setattr(time, "perf_counter_ns", lambda: now[0])
    monkeypatch.setattr(checks.Checks, "check", lambda *_: now.__setitem__(0, now[0] + 10**9))
    monkeypatch.setattr(registry.simulator(), "sync", lambda: now.__setitem__(0, now[0] + 10**6))
    timed = """cudaEvent_t a, b; cudaEventCreate(&a); cudaEventCreate(&b); cudaEventRecord(a);
    twice<<<1, 8>>>(x, y, 8); cudaEventRecord(b); cudaEventElapsedTime(h, a, b);
    printf("%g %ld", h[0], clock()); }"""
    assert run(START + FILL + timed).out == "1 1000"


def test_a_launch_can_be_run_again_from_what_it_started_with(run):
    run(LOOP, history=(history := History()))
    assert repr(history).splitlines()[3] == "3: add<<<1, 4>>> on line 3"
    assert history[3].arguments["x"].tolist() == [3, 16, 3, 3]
    assert history[-1].check().outputs["x"].tolist() == [6, 19, 6, 6]
    assert history[0].compare(on="sim", ref=np.int32([1, 6, 1, 1])).ok
    run(ARGUMENTS, history=(history := History()))
    assert history[1].compare(on="sim").ok


def test_the_history_has_a_limit(run, monkeypatch):
    monkeypatch.setattr(history_module, "_MOST_BYTES", 64)
    run(LOOP.replace('printf("%d", x[1]);', "add<<<1, 2>>>(x);"), history=(history := History()))
    assert [each.number for each in history if each.arguments] == [0, 1, 6]
    with pytest.raises(Exception, match="no room to keep the arrays of launch 2"):
        history[2].compare()
