// Matrix products, from a thread for each element to tiles in registers.
#include <cassert>

#define TILE 16
#define COARSENING 2
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
#define FLOAT4(value) (reinterpret_cast<float4 *>(&(value))[0])

__global__ void matmul_naive(const float *A, const float *B, float *C, int M, int N, int K) {
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    if ((row < M) && (col < N)) {
        float sum = 0.0;
        for (int k = 0; k < K; ++k) sum += A[row * K + k] * B[k * N + col];
        C[row * N + col] = sum;
    }
}

__global__ void matmul_tiled(const float *A, const float *B, float *C, int M, int N, int K) {
    __shared__ float As[TILE][TILE];
    __shared__ float Bs[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int phase = 0; phase < ceil(K / (float)TILE); ++phase) {
        As[ty][tx] = (row < M && phase * TILE + tx < K) ? A[row * K + phase * TILE + tx] : 0.0f;
        Bs[ty][tx] = (col < N && phase * TILE + ty < K) ? B[(phase * TILE + ty) * N + col] : 0.0f;
        __syncthreads();
#pragma unroll
        for (int k = 0; k < TILE; ++k) sum += As[ty][k] * Bs[k][tx];
        __syncthreads();
    }
    if (row < M && col < N) C[row * N + col] = sum;
}

__global__ void matmul_dynamic_tiles(const float *A, const float *B, float *C, int M, int N, int K,
                                     int tile) {
    extern __shared__ float both[];
    float *As = both, *Bs = &both[tile * tile];
    int tx = threadIdx.x, ty = threadIdx.y;
    int row = blockIdx.y * tile + ty, col = blockIdx.x * tile + tx;
    float sum = 0.f;
    for (int start = 0; start < K; start += tile) {
        As[ty * tile + tx] = row < M && start + tx < K ? A[row * K + start + tx] : 0.f;
        Bs[ty * tile + tx] = col < N && start + ty < K ? B[(start + ty) * N + col] : 0.f;
        __syncthreads();
        for (int k = 0; k < tile; k++) sum += As[ty * tile + k] * Bs[k * tile + tx];
        __syncthreads();
    }
    if (row < M && col < N) C[row * N + col] = sum;
}

__global__ void matmul_coarsened(const float *A, const float *B, float *C, int M, int N, int K) {
    __shared__ float As[TILE][TILE], Bs[TILE][TILE];
    const unsigned tx = threadIdx.x, ty = threadIdx.y;
    const unsigned row = blockIdx.y * TILE + ty, first = blockIdx.x * TILE * COARSENING + tx;
    float sums[COARSENING] = {0.0f};
    for (int phase = 0; phase < CEIL_DIV(K, TILE); ++phase) {
        As[ty][tx] = row < M && phase * TILE + tx < K ? A[row * K + phase * TILE + tx] : 0;
        for (int c = 0; c < COARSENING; ++c) {
            unsigned col = first + c * TILE;
            Bs[ty][tx] = col < N && phase * TILE + ty < K ? B[(phase * TILE + ty) * N + col] : 0;
            __syncthreads();
            for (int k = 0; k < TILE; ++k) sums[c] += As[ty][k] * Bs[k][tx];
            __syncthreads();
        }
    }
    for (int c = 0; c < COARSENING; ++c)
        if (row < M && first + c * TILE < N) C[row * N + first + c * TILE] = sums[c];
}

// Each thread keeps 4 x 4 results. The sizes are multiples of the tiles'.
template <const int BM, const int BN, const int BK>
__global__ void __launch_bounds__(BM * BN / 16)
    matmul_registers(int M, int N, int K, float alpha, float *A, float *B, float beta, float *C) {
    constexpr int T = 4, THREADS = BM * BN / (T * T);
    static_assert(BK % 4 == 0 && BN % 4 == 0, "rows are loaded four floats at a time");
    assert(blockDim.x == THREADS);
    __shared__ __align__(16) float left[BK][BM];
    __shared__ __align__(16) float right[BK * BN];
    const uint across = threadIdx.x % (BN / T), down = threadIdx.x / (BN / T);
    A += blockIdx.y * BM * K;
    B += blockIdx.x * BN;
    C += blockIdx.y * BM * N + blockIdx.x * BN;
    float sums[T][T] = {};
    __align__(16) float a[T], b[T];
    for (int done = 0; done < K; done += BK, A += BK, B += BK * N) {
        for (uint at = threadIdx.x * 4; at < BM * BK; at += THREADS * 4) {
            const float4 four = FLOAT4(A[at / BK * K + at % BK]);
            left[at % BK + 0][at / BK] = four.x;
            left[at % BK + 1][at / BK] = four.y;
            left[at % BK + 2][at / BK] = four.z;
            left[at % BK + 3][at / BK] = four.w;
        }
        for (uint at = threadIdx.x * 4; at < BK * BN; at += THREADS * 4)
            FLOAT4(right[at]) = FLOAT4(B[at / BN * N + at % BN]);
        __syncthreads();
        for (int k = 0; k < BK; ++k) {
            FLOAT4(a[0]) = FLOAT4(left[k][down * T]);
            FLOAT4(b[0]) = FLOAT4(right[k * BN + across * T]);
#pragma unroll
            for (int i = 0; i < T; ++i)
#pragma unroll
                for (int j = 0; j < T; ++j) sums[i][j] += a[i] * b[j];
        }
        __syncthreads();
    }
    for (int i = 0; i < T; ++i) {
        float4 &out = FLOAT4(C[(down * T + i) * N + across * T]);
        out = make_float4(alpha * sums[i][0] + beta * out.x, alpha * sums[i][1] + beta * out.y,
                          alpha * sums[i][2] + beta * out.z, alpha * sums[i][3] + beta * out.w);
    }
}

__global__ void transpose_padded(float *out, const float *in, int rows, int cols) {
    __shared__ float tile[32][32 + 1];
    int x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += blockDim.y)
        if (x < cols && y + j < rows) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * cols + x];
    __syncthreads();
    x = blockIdx.y * 32 + threadIdx.x;
    y = blockIdx.x * 32 + threadIdx.y;
    for (int j = 0; j < 32; j += blockDim.y)
        if (x < rows && y + j < cols) out[(y + j) * rows + x] = tile[threadIdx.x][threadIdx.y + j];
}

__device__ float dot(const float *a, const float *b, int n) {
    float sum = 0;
    for (const float *end = a + n; a != end;) sum += *a++ * *b++;
    return sum;
}

__global__ void matrix_vector(const float *A, const float *x, float *y, int rows, int cols) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < rows) y[row] = dot(A + row * cols, x, cols);
}
