// Sparse matrices and graphs.
#include <climits>

__global__ void spmv_coo(const int *rows, const int *cols, const float *values, int count, const float *x,
                         float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) atomicAdd(&y[rows[i]], values[i] * x[cols[i]]);
}

__global__ void spmv_csr(int n, const int *starts, const int *cols, const float *values, const float *x,
                         float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row < n) {
        float sum = 0.0f;
        for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[cols[i]];
        y[row] = sum;
    }
}

__global__ void spmv_csr_warps(int n, const int *starts, const int *cols, const float *values,
                               const float *x, float *y) {
    int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
    if (row >= n) return;
    float sum = 0;
    for (int i = starts[row] + lane; i < starts[row + 1]; i += 32) sum += values[i] * x[cols[i]];
    for (int mask = 16; mask; mask /= 2) sum += __shfl_xor_sync(0xFFFFFFFFu, sum, mask);
    if (lane == 0) y[row] = sum;
}

// By columns, with -1 for padding.
__global__ void spmv_ell(int n, int width, const int *cols, const float *values, const float *x, float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float sum = 0;
    for (int t = 0, col; t < width && (col = cols[t * n + row]) != -1; t++) sum += values[t * n + row] * x[col];
    y[row] = sum;
}

// Rows are sorted by length, and each diagonal is stored whole.
__global__ void spmv_jds(int n, int diagonals, const int *order, const int *starts, const int *cols,
                         const float *values, const float *x, float *y) {
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= n) return;
    float sum = 0;
    for (int d = 0; d < diagonals; d++) {
        int at = starts[d] + row;
        if (at >= starts[d + 1]) break;
        sum += values[at] * x[cols[at]];
    }
    y[order[row]] = sum;
}

struct Graph {
    const int *starts, *targets;
    __device__ const int *begin(int vertex) const { return targets + starts[vertex]; }
    __device__ const int *end(int vertex) const { return begin(vertex + 1); }
};

__global__ void bfs_pull(const int *starts, const int *targets, int n, const unsigned *before,
                         unsigned *after, unsigned level) {
    Graph graph{starts, targets};
    int vertex = blockIdx.x * blockDim.x + threadIdx.x;
    if (vertex >= n) return;
    after[vertex] = before[vertex];
    if (before[vertex] != UINT_MAX) return;
    for (auto edge = graph.begin(vertex); edge < graph.end(vertex); ++edge)
        if (before[*edge] == level - 1) {
            after[vertex] = level;
            break;
        }
}

#define QUEUE 8

// Each block gathers part of the next frontier in shared memory, and spills when that is full.
__global__ void bfs_frontier(const int *starts, const int *targets, unsigned *levels, const int *frontier,
                             int size, int *next, unsigned *next_size, unsigned level) {
    __shared__ int queue[QUEUE];
    __shared__ unsigned queued, place;
    if (threadIdx.x == 0) queued = 0;
    __syncthreads();
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) {
        for (int edge = starts[frontier[i]]; edge < starts[frontier[i] + 1]; ++edge) {
            int neighbour = targets[edge];
            if (atomicCAS(&levels[neighbour], UINT_MAX, level) != UINT_MAX) continue;
            unsigned at = atomicAdd(&queued, 1);
            if (at < QUEUE)
                queue[at] = neighbour;
            else
                next[atomicAdd(next_size, 1)] = neighbour;
        }
    }
    __syncthreads();
    unsigned count = min(queued, QUEUE);
    if (threadIdx.x == 0) place = atomicAdd(next_size, count);
    __syncthreads();
    for (unsigned k = threadIdx.x; k < count; k += blockDim.x) next[place + k] = queue[k];
}
