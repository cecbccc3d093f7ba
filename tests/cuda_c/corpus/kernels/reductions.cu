// Sums and maxima of many elements.
#include <float.h>

const int BLOCK = 64;

// One block, in place, with a stride that grows.
__global__ void sum_interleaved(int *data, int *total) {
    unsigned int i = 2 * threadIdx.x;
    for (unsigned int stride = 1; stride <= blockDim.x; stride *= 2) {
        if (threadIdx.x % stride == 0) data[i] += data[i + stride];
        __syncthreads();
    }
    if (threadIdx.x == 0) *total = data[0];
}

__global__ void sum_sequential(const float *in, float *partial, unsigned n) {
    extern __shared__ float sums[];
    unsigned tid = threadIdx.x, i = blockIdx.x * (blockDim.x * 2) + tid;
    sums[tid] = (i < n ? in[i] : 0) + (i + blockDim.x < n ? in[i + blockDim.x] : 0);
    __syncthreads();
    for (unsigned s = blockDim.x / 2; s > 0; s >>= 1) {
        if (tid < s) sums[tid] += sums[tid + s];
        __syncthreads();
    }
    if (!tid) partial[blockIdx.x] = sums[0];
}

__global__ void dot_product(const float *a, const float *b, float *result, int n) {
    __shared__ float cache[BLOCK];
    float own = 0;
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    while (i < n) {
        own += a[i] * b[i];
        i += blockDim.x * gridDim.x;
    }
    cache[threadIdx.x] = own;
    for (int stride = BLOCK / 2; stride >= 1; stride /= 2) {
        __syncthreads();
        if (threadIdx.x < stride) cache[threadIdx.x] += cache[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) atomicAdd(result, cache[0]);
}

template <unsigned int SIZE>
__device__ void finish_in_warp(volatile int *sums, unsigned int tid) {
    int own = sums[tid];
#pragma unroll
    for (int offset = SIZE >= 64 ? 32 : 16; offset > 0; offset /= 2) {
        own += sums[tid + offset];
        __syncwarp();
        sums[tid] = own;
        __syncwarp();
    }
}

template <unsigned int SIZE>
__global__ void sum_unrolled(const int *in, int *partial, int n) {
    __shared__ int sums[SIZE];
    unsigned int tid = threadIdx.x, i = blockIdx.x * SIZE + tid;
    sums[tid] = i < n ? in[i] : 0;
    __syncthreads();
    if (SIZE >= 256) { if (tid < 128) sums[tid] += sums[tid + 128]; __syncthreads(); }
    if (SIZE >= 128) { if (tid < 64) sums[tid] += sums[tid + 64]; __syncthreads(); }
    if (tid < 32) finish_in_warp<SIZE>(sums, tid);
    if (tid == 0) partial[blockIdx.x] = sums[0];
}

template <typename T>
__inline__ __device__ T warp_sum(T value) {
    for (int offset = warpSize / 2; offset > 0; offset /= 2)
        value += __shfl_down_sync(0xffffffff, value, offset);
    return value;
}

template <typename T>
__device__ T block_sum(T value) {
    static __shared__ T of_warps[32];
    int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
    value = warp_sum(value);
    if (lane == 0) of_warps[warp] = value;
    __syncthreads();
    value = threadIdx.x < blockDim.x / warpSize ? of_warps[lane] : T(0);
    if (warp == 0) value = warp_sum(value);
    return value;
}

template <typename T>
__global__ void sum_shuffles(const T *in, T *partial, int n) {
    T own = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) own += in[i];
    own = block_sum(own);
    if (threadIdx.x == 0) partial[blockIdx.x] = own;
}

struct Best {
    float value;
    int index;
};

__device__ Best better(const Best &a, const Best &b) { return b.value > a.value ? b : a; }

__global__ void argmax_rows(const float *x, int *where, int cols) {
    __shared__ Best best[BLOCK];
    Best own = {-FLT_MAX, -1};
    for (int c = threadIdx.x; c < cols; c += BLOCK) own = better(own, Best{x[blockIdx.x * cols + c], c});
    best[threadIdx.x] = own;
    __syncthreads();
    for (int s = BLOCK >> 1; s; s >>= 1) {
        if (threadIdx.x < s) best[threadIdx.x] = better(best[threadIdx.x], best[threadIdx.x + s]);
        __syncthreads();
    }
    if (threadIdx.x == 0) where[blockIdx.x] = best->index;
}
