// The corners of C and C++ in which a translation could go wrong.
#include <assert.h>
#include <stdint.h>
#include <stdio.h>

__global__ void integer_rules(const int *x, const int *y, long long *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int a = x[i], b = y[i];
    unsigned char byte = a;
    short narrow = a * 300;
    long long *row = &out[12 * i];
    row[0] = a / b;
    row[1] = a % b;
    row[2] = a < 1u;
    row[3] = (unsigned)a / 7;
    row[4] = a >> 2;
    row[5] = (unsigned)a >> 2;
    row[6] = byte + byte;
    row[7] = narrow;
    row[8] = ~byte;
    row[9] = a * 5000000000LL;
    row[10] = threadIdx.x - 40;
    row[11] = (byte += 200) + 010 + 0b11 + '\n';
}

__global__ void double_literals(const float *x, double *wide, float *narrow, int *whole, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        wide[i] = x[i] * 0.1;
        narrow[i] = (x[i] + 1e8) - 1e8;
        whole[i] = x[i] * 100.0;
        whole[i] += 0.75;
    }
}

__device__ int counted(int &calls, int value) { return ++calls, value; }

__global__ void side_effects(const int *x, int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int calls = 0, k = 0, a, b, slots[4] = {1, 2};
    if (counted(calls, x[i] > 0) && (counted(calls, x[i] & 1) || counted(calls, 0))) calls += 10;
    slots[k++] += 5;
    slots[++k] = x[i] < 0 ? calls++ : calls--;
    a = b = k + 1;
    (x[i] & 2 ? a : b) *= 7;
    y[i] = calls + 100 * (slots[0] + slots[1] + slots[2] + slots[3]) + 10000 * (a - b);
}

enum Operation { ADD, SUBTRACT, DOUBLE_THEN_ADD = 4, NEGATE };
enum class Rounding : unsigned char { Down, Up };

__global__ void interpret(const int *program, int steps, int *values, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int value = values[i];
    const Rounding rounding = i % 2 ? Rounding::Up : Rounding::Down;
    for (int step = 0; step < steps; step++) {
        switch (program[(step + i) % steps]) {
        case DOUBLE_THEN_ADD:
            value *= 2;
        case ADD:
            value += step;
            break;
        case SUBTRACT: {
            if (value < 0) continue;
            value -= 9;
            break;
        }
        default:
            value = (value + static_cast<int>(rounding)) / 2;
            break;
        case NEGATE:
            value = -value;
        }
        value++;
    }
    values[i] = value;
}

__global__ void collatz(int *steps, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint64_t value = i + 1;
    int count = 0;
    do {
        value = value & 1 ? 3 * value + 1 : value >> 1;
    } while (++count, value != 1);
    steps[i] = count;
}

__global__ void bit_tricks(const uint32_t *x, uint32_t *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    uint32_t v = x[i], *row = y + 7 * i;
    row[0] = __popc(v);
    row[1] = __clz(v);
    row[2] = __ffs(v);
    row[3] = __brev(v);
    row[4] = __umulhi(v, 0x9E3779B9u);
    row[5] = __float_as_uint((float)(v >> 8));
    v ^= v << 13, v ^= v >> 17, v ^= v << 5;
    row[6] = v * 1664525u + 1013904223u;
}

#define VERSION 3
#define SQUARE(x) ((x) * (x))
#define CARELESS(x) x * x
#define DEFINE_STEP(name, op) \
    __device__ int step_##name(int a, int b) { return a op b; }
#define CALL(function, ...) function(__VA_ARGS__)
#define ORDER(a, b) do { if (a > b) { auto spare = a; a = b; b = spare; } } while (0)
#if defined(__CUDACC__) && VERSION >= 2 && !defined(MISSING)
#define BONUS 1000
#elif VERSION == 1
#error "too old"
#else
#define BONUS 0
#endif

DEFINE_STEP(plus, +)
DEFINE_STEP(minus, -)

__global__ void macros(const int *x, int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    int low = SQUARE(x[i] + 1), high = CARELESS(x[i] + 1) + 50;
    ORDER(low, high);
    y[i] = CALL(step_minus, step_plus(high, BONUS), 2 * low);
}

namespace shapes {
using Real = float;
constexpr int factorial(int n) { return n <= 1 ? 1 : n * factorial(n - 1); }
constexpr int TERMS = factorial(3);
__device__ int kind(int) { return 1; }
__device__ int kind(unsigned) { return 2; }
__device__ int kind(Real) { return 3; }
__device__ int kind(double) { return 4; }
__device__ int kind(const int *, int extra = 5) { return extra; }
template <int N> __device__ int power(int x) { return x * power<N - 1>(x); }
template <> __device__ int power<0>(int) { return 1; }
}  // namespace shapes

__global__ void overloads(const int *x, int *y) {
    using namespace shapes;
    auto t = threadIdx.x;
    auto digits = kind('c') + 10 * kind(t) + 100 * kind(t * 1.f) + 1000 * kind(t + 1.) + 10000 * kind(x);
    y[t] = digits + TERMS * shapes::power<3>(x[t]);
}

struct Larger {
    template <typename T> __device__ T operator()(T a, T b) const { return a > b ? a : b; }
};

template <typename T, typename Combine>
__device__ T fold(const T *items, int count, T result, Combine combine) {
    for (int k = 0; k < count; ++k) result = combine(result, items[k]);
    return result;
}

template <typename T, int COUNT, bool SQUARED = true>
__global__ void fold_rows(const T *x, T *y, T weight) {
    const T *row = x + threadIdx.x * COUNT;
    auto add = [=](T sum, T item) {
        if constexpr (SQUARED) item *= item;
        return sum + weight * item;
    };
    y[threadIdx.x] = fold(row, COUNT, T(0), add) - fold(row, COUNT, row[0], Larger());
}

// One allocation, cut into arrays of three types.
__global__ void mixed_shared(const float *x, float *y, int n) {
    extern __shared__ int memory[];
    int *order = memory;
    float *values = (float *)&order[n];
    unsigned char *signs = (unsigned char *)(values + n);
    int t = threadIdx.x;
    order[t] = n - 1 - t;
    values[t] = fabsf(x[t]);
    signs[t] = x[t] < 0;
    __syncthreads();
    int from = order[(t + 1) % n];
    y[t] = values[from] + 10 * signs[from];
}

__device__ int offsets[4] = {10, 20, 30, 40};
__device__ float gain;

__global__ void device_variables(float *x, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) x[i] = x[i] * gain + offsets[i & 3];
}

__global__ void report(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    assert(n > 0 && "there must be something to copy");
    if (i < n) y[i] = x[i];
    if (i == n - 1) printf("%s %d of %u: %6.2f%%\n", "thread", i, blockDim.x, 12.5);
}
