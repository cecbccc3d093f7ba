// Layers of neural networks.
#include <cmath>
#include <cuda_fp16.h>

__global__ void softmax_naive(float *out, const float *in, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const float *x = in + row * cols;
    float *y = out + row * cols;
    float largest = -INFINITY;
    for (int c = 0; c < cols; c++) largest = fmaxf(largest, x[c]);
    double sum = 0.0;
    for (int c = 0; c < cols; c++) sum += y[c] = expf(x[c] - largest);
    for (int c = 0; c < cols; c++) y[c] /= (float)sum;
}

struct __align__(8) Running {
    float largest, sum;
};

__device__ __forceinline__ Running combine(Running a, Running b) {
    const bool first = a.largest > b.largest;
    Running big = first ? a : b, small = first ? b : a;
    return {big.largest, big.sum + small.sum * __expf(small.largest - big.largest)};
}

__global__ void softmax_online(float *out, const float *in, int cols) {
    in += blockIdx.x * cols, out += blockIdx.x * cols;
    Running own{-1e30f, 0.0f};
    for (int c = threadIdx.x; c < cols; c += 32) own = combine(own, {in[c], 1.0f});
    for (int mask = 16; mask > 0; mask >>= 1) {
        Running other;
        other.largest = __shfl_xor_sync(0xffffffff, own.largest, mask);
        other.sum = __shfl_xor_sync(0xffffffff, own.sum, mask);
        own = combine(own, other);
    }
    for (int c = threadIdx.x; c < cols; c += 32) out[c] = expf(in[c] - own.largest) / own.sum;
}

__device__ float sum_over_block(float value, float *scratch) {
    scratch[threadIdx.x] = value;
    __syncthreads();
    for (int s = blockDim.x / 2; s > 0; s /= 2) {
        if (threadIdx.x < s) scratch[threadIdx.x] += scratch[threadIdx.x + s];
        __syncthreads();
    }
    value = *scratch;
    __syncthreads();
    return value;
}

__global__ void layer_norm(float *out, float *means, const float *in, const float *weight,
                           const float *bias, int cols, float epsilon) {
    extern __shared__ float scratch[];
    const float *x = in + (size_t)blockIdx.x * cols;
    float sum = 0, squares = 0;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) sum += x[c];
    const float mean = sum_over_block(sum, scratch) / cols;
    for (int c = threadIdx.x; c < cols; c += blockDim.x) squares += (x[c] - mean) * (x[c] - mean);
    const float scale = rsqrtf(sum_over_block(squares, scratch) / cols + epsilon);
    if (threadIdx.x == 0 && means != nullptr) means[blockIdx.x] = mean;
    for (int c = threadIdx.x; c < cols; c += blockDim.x)
        out[blockIdx.x * cols + c] = (x[c] - mean) * scale * weight[c] + bias[c];
}

// A thread for each query, with keys and values passing through shared memory.
template <int D>
__global__ void attention(const float *Q, const float *K, const float *V, float *O, int n) {
    constexpr int TILE = 16;
    __shared__ float keys[TILE][D], values[TILE][D];
    const int query = blockIdx.x * TILE + threadIdx.x;
    float largest = -INFINITY, sum = 0, result[D] = {0};
    for (int first = 0; first < n; first += TILE) {
        const int mine = first + threadIdx.x;
        for (int d = 0; d < D && mine < n; d++) {
            keys[threadIdx.x][d] = K[mine * D + d];
            values[threadIdx.x][d] = V[mine * D + d];
        }
        __syncthreads();
        for (int j = 0; query < n && j < TILE && first + j <= query; j++) {
            float score = 0;
            for (int d = 0; d < D; d++) score += Q[query * D + d] * keys[j][d];
            score /= sqrtf(D);
            float next = fmaxf(largest, score), fade = expf(largest - next), share = expf(score - next);
            sum = sum * fade + share;
            for (int d = 0; d < D; d++) result[d] = result[d] * fade + share * values[j][d];
            largest = next;
        }
        __syncthreads();
    }
    if (query < n)
        for (int d = 0; d < D; d++) O[query * D + d] = result[d] / sum;
}

__global__ void half_axpy(const half *x, half *y, float alpha, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = __hadd(__hmul(__float2half(alpha), x[i]), y[i]) - x[i] * (half)2.0f;
}

__global__ void half2_dot_rows(const __half *a, const __half *b, float *out, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows) return;
    const half2 *left = reinterpret_cast<const half2 *>(a + row * cols);
    const half2 *right = reinterpret_cast<const half2 *>(b);
    float sum = 0.0f;
    for (int c = 0; c < cols / 2; c++) {
        half2 product = __hmul2(left[c], right[c]);
        sum += __half22float2(product).x + __half2float(product.y);
    }
    out[row] = sum;
}
