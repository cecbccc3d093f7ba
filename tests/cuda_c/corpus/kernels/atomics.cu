// Histograms, and the other uses of atomics.
#include <limits.h>

#define BINS 7

__global__ void histogram_letters(const char *text, unsigned int length, unsigned int *bins) {
    unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < length) {
        int letter = text[i] - 'a';
        if (letter >= 0 && letter < 26) atomicAdd(&(bins[letter / 4]), 1);
    }
}

__global__ void histogram_private(const unsigned char *data, int n, unsigned int *bins) {
    __shared__ unsigned int own[256];
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0u;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
        atomicAdd(own + data[i], 1);
    __syncthreads();
    for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
        if (unsigned int count = own[bin]) atomicAdd(&bins[bin], count);
}

// A run of equal values costs one atomic.
__global__ void histogram_aggregated(const int *data, int n, int *bins, int each) {
    int first = (blockIdx.x * blockDim.x + threadIdx.x) * each;
    int previous = -1, run = 0;
    for (int i = first; i < min(first + each, n); ++i) {
        int bin = data[i] % BINS;
        if (bin != previous) {
            if (run > 0) atomicAdd(&bins[previous], run);
            run = 0;
            previous = bin;
        }
        ++run;
    }
    if (run) atomicAdd(&bins[previous], run);
}

__global__ void every_atomic(const int *x, int n, int *totals, unsigned *counters) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    atomicSub(&totals[0], x[i]);
    atomicMin(&totals[1], x[i]);
    atomicMax(&totals[2], x[i]);
    atomicAnd(&totals[3], x[i] | 0x55);
    atomicOr(&totals[4], x[i] & 0x0f0);
    atomicXor(&totals[5], x[i]);
    atomicExch(&totals[6], 42);
    atomicInc(&counters[0], 16);
    atomicDec(&counters[1], 9);
}

__device__ float atomic_max_float(float *address, float value) {
    int *bits = (int *)address;
    int old = atomicAdd(bits, 0), assumed;
    do {
        assumed = old;
        old = atomicCAS(bits, assumed, __float_as_int(fmaxf(value, __int_as_float(assumed))));
    } while (assumed != old);
    return __int_as_float(old);
}

__global__ void maximum_by_cas(const float *x, float *result, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomic_max_float(result, x[i]);
}

__device__ unsigned int kept;

__global__ void keep_positive(const int *x, int *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && x[i] > 0) out[atomicAdd(&kept, 1)] = x[i];
}

__global__ void hash_insert(const unsigned *keys, int n, unsigned *table, unsigned slots) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    for (unsigned slot = keys[i] * 2654435761u % slots;; slot = (slot + 1) % slots) {
        unsigned found = atomicCAS(&table[slot], UINT_MAX, keys[i]);
        if (found == UINT_MAX || found == keys[i]) break;
    }
}
