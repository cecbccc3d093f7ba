"""Mistakes in CUDA C get an error or a finding on their line, and a hint that leads to the fix."""

import numpy as np
import pytest

import playground as pg


def kernel(body, before="", parameters="float* x, int* y"):
    """The body is on line 4."""
    text = f"{before}\n__global__ void k({parameters}) {{\n  int i = threadIdx.x;\n  {body}\n}}"
    return pg.cuda_c(text).k[1, 32]


def arrays():
    return np.arange(64, dtype=np.float32), np.arange(64, dtype=np.int32)


@pytest.mark.parametrize(
    ("body", "marked", "words"),
    [
        ("x[i] = 1\n y[i] = 2;", "1", "a ; is missing"),
        ("flaot a = 1;", "flaot", "Did you mean float?"),
        ("x[i] = threadidx.x;", "threadidx", "Did you mean threadIdx?"),
        ("syncthreads();", "syncthreads", "Did you mean __syncthreads?"),
        ("__syncthreads;", "__syncthreads", "does not call it"),
        ("x[i, 0] = 1;", "i, 0", "one index in each pair"),
        ("x[i][0] = 1;", "x[i][0]", "x[row * width + column]"),
        ("x = 1.0f;", "1.0f", "needs an index"),
        ("y[i] = x[i] % 2;", "x[i] % 2", "fmodf"),
        ("if (i < x.size) x[i] = 0;", "x.", "does not know its length"),
        ("return 1;", "return 1", "through a pointer parameter"),
        ("atomicAdd(x[0], 1.0f);", "x[0]", "write &x[0]"),
        ("float v = 0; atomicAdd(&v, 1.f);", "atomicAdd(&v, 1.f)", "a thread's own variable"),
        ("int n = y[0]; float a[n];", "n", "known at compile time"),
        ("int n = y[0]; __shared__ float a[n];", "n", "extern __shared__"),
        ("extern __shared__ float s[]; s[i] = 0;", "s", "--shared BYTES"),
        ("__shared__ float s[32] = {0};", "s", "cannot have an initial value"),
        ('printf("%d", x[i]);', "x[i]", "%d cannot print a float"),
        ('printf("%d %d", i);', 'printf("%d %d", i)', "takes 2 values, but gets 1"),
        ("x[i] = (1 + 2;", "(", "never closed"),
        ("const int c = 1; c = 2;", "c", "c is const"),
        ("int i = 3;", "i", "first declared on line 3"),
        ("x[i] = 1f;", "1f", "1.0f"),
        ("y[i] = x - (float*)y;", "x - (float*)y", "different objects"),
        ("((char*)x)[i] = 1;", "((char*)x)[i]", "x.view(np.int8)"),
        ('asm("mov");', "asm", "inline PTX is not supported"),
        ("thrust::sort(x, x + 1);", "thrust", "Thrust is not supported"),
        ("cublasHandle_t h;", "cublasHandle_t", "cuBLAS is not supported"),
        ("x[i] = tex2D(a, 1, 2);", "tex2D", "texture memory is not supported"),
        ("k<<<1, 1>>>(x, y);", "k<<<1, 1>>>(x, y)", "a launch from a kernel is not supported"),
        ("float* p = (float*)malloc(8);", "malloc", "allocating memory in a kernel"),
        ("auto [a, b] = make_float2(1, 2);", "[", "a structured binding"),
        ("float2 v = {.y = 1, .x = 2};", ".x = 2", "in the order in which they are declared"),
        ("x = __shfl_sync(~0u, x, 0);", None, "cannot exchange a pointer"),
        ("again: i++; goto again;", "goto again", "The label must come later"),
        ("goto end; int n = 1; end: ;", "n", "jumps past the initialisation of n"),
        ("cudaDeviceSynchronize();", "cudaDeviceSynchronize", "Only host code"),
        ("std::cout << i;", "std::cout", "prints with printf"),
        ("__threadfence();", "__threadfence", "a memory fence"),
        ("cooperative_groups::this_grid().sync();", None, "a barrier across the grid"),
    ],
)
def test_a_mistake_in_the_body_is_marked(body, marked, words):
    with pytest.raises(pg.CompileError) as raised:
        kernel(body).on("sim")(*arrays())
    assert raised.value.line == 4 and words in str(raised.value)
    assert marked in (None, raised.value.span.text)


@pytest.mark.parametrize(
    ("before", "line", "words"),
    [
        ("int g(int v) { return v; }", 4, "Write __device__ before it"),
        ("__device__ int g(int v);", 4, "has no body"),
        ("__device__ int g(int v) { return v ? g(v - 1) : 0; }", 1, "calls itself"),
        ("int h = 1; __device__ int g(int) { return h; }", 1, "a variable of the host"),
        ("#define g(v) ((v) * w)", 4, "in the macro g"),
        ("struct P { int a; }", 1, "a ; is missing"),
        ("struct A {}; struct g : A {};", 1, "inheritance is not supported"),
        ("template <int N = 0> __device__ int g(int v) { return g<N + 1>(v); }", 1, "without end"),
        ("template <class T> __device__ int g(T v) { return g(&v); }", 1, "without end"),
        ("__device__ int g(long), g(short);", 4, "fits several functions"),
    ],
)
def test_a_mistake_before_the_kernel_is_marked(before, line, words):
    with pytest.raises(pg.CompileError) as raised:
        kernel("y[i] = g(i);", before).on("sim")(*arrays())
    assert raised.value.line == line and words in str(raised.value)


def test_calls_that_multiply_are_refused():
    steps = (
        f"__device__ int f{n + 1}(int v) {{ return f{n}(v) + f{n}(v + 1); }}" for n in range(30)
    )
    with pytest.raises(pg.CompileError, match="has over 4,000"):
        kernel("y[i] = f30(i);", f"__device__ int f0(int v) {{ return v; }} {' '.join(steps)}").on(
            "sim"
        )(*arrays())


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("y[i] = 10 / y[i];", "undefined", "divided by zero"),
        ("y[i] = 10u % i;", "undefined", "divided by zero"),
        ("y[i] = 1 << y[i] + 1;", "undefined", "shifted by 32"),
        ("y[i] = 1 >> i - 1;", "undefined", "shifted by -1"),
        ("float4 v = *(float4*)(x + i);", "undefined", "multiple of 16 bytes"),
        ("y[threadIdx.x] = i++ + i;", "undefined", "changes i, and the other uses it"),
        ("y[i] = [&] { if (i) return 1; }();", "undefined", "without returning a value"),
        ("struct { int a[2], b; } s = {}; y[i] = s.a[i % 3];", "undefined", "gets the index 2"),
        ("y[i] *= 2000000000;", "overflow", "does not fit in int"),
        ("y[i] = (int)(x[i] * 1e30f);", "overflow", "does not fit in int"),
        ("int a; y[i] = a;", "uninitialized_read", "a is read before"),
        ("float4 v; v.x += 1; x[i] = v.x;", "uninitialized_read", "is read before"),
        ("float a[4]; a[0] = 1; x[i] = a[1];", "uninitialized_read", "a[1]"),
        ("float* p = x + 40; p[i] = 1;", "out_of_bounds", "x[64]"),
        ("__shared__ int s[2][16]; s[0][i] = 1;", "out_of_bounds", "s[0"),
        ("*x += 1;", "race", "x[0]"),
        ("int old = *y; atomicCAS(y, old, i);", "race", "y[0]"),
    ],
)
def test_the_checker_reports_what_c_leaves_undefined(body, kind, words):
    (finding,) = pg.check(kernel(body), *arrays()).findings
    assert (finding.kind, finding.lines) == (kind, (4,)) and words in finding.message


def test_a_loop_of_compare_and_swap_is_no_race(backend):
    raise_to = kernel(
        """int* address = (int*)x; int old = *address, assumed;
        do { assumed = old;
             old = atomicCAS(address, assumed, __float_as_int(fmaxf(i, __int_as_float(assumed))));
        } while (assumed != old);"""
    )
    x, y = arrays()
    assert pg.check(raise_to, x, y).findings == []
    raise_to.on(backend)(x, y)
    assert x[0] == 31


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("float* p = nullptr; if (i) p = x; p[i] = 1;", "this pointer is null"),
        ("assert(i < 3);", "an assert failed: i < 3"),
        ("int step = y[0]; for (int j = 0; j < 4; j += step) x[i] = 0;", "never ends"),
        ("float2 v = {}; ((float*)&v)[i] = 1; x[i] = v.x;", "outside v"),
    ],
)
def test_a_fault_stops_the_launch(backend, body, words):
    with pytest.raises(pg.KernelError, match=words) as raised:
        kernel(body).on(backend)(*arrays())
    assert raised.value.line == 4


DOUBLING = "struct S0 { int a; };" + "".join(
    f"struct S{n + 1} {{ S{n} a, b; }};" for n in range(40)
)


@pytest.mark.parametrize(
    ("before", "body", "parameters", "words"),
    [
        ("", "", "float* n, int n", "two parameters are called n"),
        ("struct B { unsigned a : 3; };", "B b = {1};", "float* x, int* y", "a bit field"),
        (DOUBLING, "S40 s = {}, t = s;", "float* x, int* y", "over 4,096 fields"),
    ],
    ids=["parameters", "bit field", "doubling"],
)
def test_a_declaration_that_cannot_be_taken_is_the_cause(before, body, parameters, words):
    with pytest.raises(pg.CompileError, match=words):
        kernel(body, before, parameters).on("sim")(*arrays())


def test_memcpy_of_part_of_an_element_stops_the_launch():
    with pytest.raises(pg.KernelError, match="whole elements, which have 4 bytes"):
        kernel("if (i == 0) memcpy(x, y, y[6]);").on("sim")(*arrays())


def test_lanes_exchange_a_struct():
    before = "namespace cg = cooperative_groups; struct Pair { float low; int high; };"
    body = """auto warp = cg::tiled_partition<32>(cg::this_thread_block());
      Pair all = cg::reduce(warp, Pair{x[i], y[i]}, [](Pair a, Pair b) {
          return Pair{fminf(a.low, b.low), max(a.high, b.high)}; });
      x[i] = all.low, y[i] = all.high;"""
    kernel(body, before).on("sim")(*(found := arrays()))
    assert (found[0][:32] == 0).all() and (found[1][:32] == 31).all()


def test_conditions_inside_comparisons_do_not_take_exponential_time():
    text = "y[0]"
    for n in range(16):
        text = f"(({text}) < i + {n} && y[1]) + 1"
    kernel(f"y[32 + i] = {text};").on("sim")(*(found := arrays()))
    assert (found[1][32:] == 2).all()


def test_an_unsigned_index_below_zero_is_explained():
    with pytest.raises(pg.BoundsError, match="probably gone below zero"):
        kernel("y[i] = x[threadIdx.x - 1];").on("sim")(*arrays())
