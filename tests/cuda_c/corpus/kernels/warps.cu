// Shuffles, votes and cooperative groups.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>

namespace cg = cooperative_groups;

#define FULL_MASK 0xffffffffu

__global__ void every_shuffle(const int *x, int *y) {
    int t = threadIdx.x, v = x[t];
    int (*rows)[64] = reinterpret_cast<int (*)[64]>(y);
    rows[0][t] = __shfl_sync(FULL_MASK, v, 5);
    rows[1][t] = __shfl_sync(FULL_MASK, v, t + 3);
    rows[2][t] = __shfl_up_sync(FULL_MASK, v, 3);
    rows[3][t] = __shfl_down_sync(FULL_MASK, v, 7);
    rows[4][t] = __shfl_xor_sync(FULL_MASK, v, 9);
    rows[5][t] = __shfl_sync(FULL_MASK, v, 2, 8);
    rows[6][t] = __shfl_up_sync(FULL_MASK, v, 1, 16);
    rows[7][t] = __shfl_down_sync(FULL_MASK, v, 2, 4);
}

__global__ void votes(const int *x, unsigned *ballots, int *flags, int *counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    unsigned ballot = __ballot_sync(FULL_MASK, x[i] & 1);
    int any = __any_sync(FULL_MASK, x[i] > 97), all = __all_sync(FULL_MASK, x[i] > 1);
    int count = __syncthreads_count(x[i] < 50), every = __syncthreads_and(x[i] < 99);
    if (i % 32 == 0) {
        ballots[i / 32] = ballot;
        flags[i / 32] = !!any + 2 * !!all + 4 * !!every;
    }
    if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

// One lane reserves room for its whole warp.
__global__ void compact_by_ballot(const int *x, int *out, int *count, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x, lane = threadIdx.x % 32;
    bool keep = i < n && x[i] % 3 == 0;
    unsigned keepers = __ballot_sync(FULL_MASK, keep);
    if (keep) {
        int leader = __ffs(keepers) - 1, first = 0;
        if (lane == leader) first = atomicAdd(count, __popc(keepers));
        first = __shfl_sync(keepers, first, leader);
        out[first + __popc(keepers & ((1u << lane) - 1))] = x[i];
    }
}

__global__ void reverse_in_warps(float *x) {
    __shared__ float staged[3][32];
    float *mine = staged[threadIdx.x / 32];
    mine[threadIdx.x % 32] = x[threadIdx.x];
    __syncwarp();
    x[threadIdx.x] = mine[31 - threadIdx.x % 32];
}

__device__ int group_sum(cg::thread_group group, int *scratch, int value) {
    int rank = group.thread_rank();
    for (int half = group.size() / 2; half > 0; half /= 2) {
        scratch[rank] = value;
        group.sync();
        if (rank < half) value += scratch[rank + half];
        group.sync();
    }
    return value;
}

__global__ void sum_block_group(const int *x, int *total, int n) {
    extern __shared__ int scratch[];
    cg::thread_block block = cg::this_thread_block();
    int i = block.group_index().x * block.size() + block.thread_index().x;
    int sum = group_sum(block, scratch, i < n ? x[i] : 0);
    cg::sync(block);
    if (block.thread_rank() == 0) atomicAdd(total, sum);
}

template <int SIZE>
__device__ int tile_sum(cg::thread_block_tile<SIZE> tile, int value) {
    for (int offset = tile.size() / 2; offset > 0; offset /= 2) value += tile.shfl_down(value, offset);
    return value;
}

__global__ void sum_tiles(const int *x, int *sums) {
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    int sum = tile_sum<8>(tile, x[blockIdx.x * blockDim.x + threadIdx.x]);
    if (tile.thread_rank() == 0) sums[blockIdx.x * tile.meta_group_size() + tile.meta_group_rank()] = sum;
}

__global__ void normalise_rows(float *x, int rows, int cols) {
    cg::thread_block block = cg::this_thread_block();
    cg::thread_block_tile<32> warp = cg::tiled_partition<32>(block);
    int row = blockIdx.x * warp.meta_group_size() + warp.meta_group_rank();
    if (row >= rows) return;
    float sum = 0, largest = 0;
    for (int c = warp.thread_rank(); c < cols; c += warp.size()) {
        sum += x[row * cols + c];
        largest = fmaxf(largest, fabsf(x[row * cols + c]));
    }
    sum = cg::reduce(warp, sum, cg::plus<float>{});
    largest = cg::reduce(warp, largest, cg::greater<float>());
    for (int c = warp.thread_rank(); c < cols; c += warp.size())
        x[row * cols + c] = (x[row * cols + c] - sum / cols) / largest;
}
