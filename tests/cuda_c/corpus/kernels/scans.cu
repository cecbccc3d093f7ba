// Prefix sums.
#define SECTION 64
#define PADDED(i) ((i) + ((i) >> 5))

__global__ void scan_kogge_stone(const float *x, float *y, unsigned int n) {
    __shared__ float sums[SECTION];
    unsigned int i = blockIdx.x * blockDim.x + threadIdx.x;
    sums[threadIdx.x] = i < n ? x[i] : 0.0f;
    for (unsigned int stride = 1; stride < blockDim.x; stride *= 2) {
        __syncthreads();
        float sum;
        if (threadIdx.x >= stride) sum = sums[threadIdx.x] + sums[threadIdx.x - stride];
        __syncthreads();
        if (threadIdx.x >= stride) sums[threadIdx.x] = sum;
    }
    if (i < n) y[i] = sums[threadIdx.x];
}

__global__ void scan_double_buffered(const int *x, int *y, int n) {
    extern __shared__ int buffers[];
    int t = threadIdx.x, out = 0, in = 1;
    buffers[t] = t > 0 ? x[t - 1] : 0;
    __syncthreads();
    for (int offset = 1; offset < n; offset <<= 1) {
        out = 1 - out;
        in ^= 1;
        buffers[out * n + t] = buffers[in * n + t] + (t >= offset ? buffers[in * n + t - offset] : 0);
        __syncthreads();
    }
    y[t] = buffers[out * n + t];
}

__global__ void scan_brent_kung(const int *x, int *y, int *totals, unsigned int n) {
    __shared__ int sums[SECTION];
    unsigned int i = 2 * blockIdx.x * blockDim.x + threadIdx.x;
    sums[threadIdx.x] = i < n ? x[i] : 0;
    sums[threadIdx.x + blockDim.x] = i + blockDim.x < n ? x[i + blockDim.x] : 0;
    for (unsigned int stride = 1; stride <= blockDim.x; stride *= 2) {
        __syncthreads();
        unsigned int at = (threadIdx.x + 1) * 2 * stride - 1;
        if (at < SECTION) sums[at] += sums[at - stride];
    }
    for (int stride = SECTION / 4; stride > 0; stride /= 2) {
        __syncthreads();
        unsigned int at = (threadIdx.x + 1) * stride * 2 - 1;
        if (at + stride < SECTION) sums[at + stride] += sums[at];
    }
    __syncthreads();
    if (i < n) y[i] = sums[threadIdx.x];
    if (i + blockDim.x < n) y[i + blockDim.x] = sums[threadIdx.x + blockDim.x];
    if (threadIdx.x == blockDim.x - 1) totals[blockIdx.x] = sums[SECTION - 1];
}

__global__ void scan_blelloch(int *data) {
    __shared__ int tree[PADDED(SECTION)];
    const int t = threadIdx.x;
    tree[PADDED(2 * t)] = data[2 * t];
    tree[PADDED(2 * t + 1)] = data[2 * t + 1];
    int gap = 1;
    for (int busy = SECTION >> 1; busy > 0; busy >>= 1, gap *= 2) {
        __syncthreads();
        if (t < busy) tree[PADDED(gap * (2 * t + 2) - 1)] += tree[PADDED(gap * (2 * t + 1) - 1)];
    }
    if (t == 0) tree[PADDED(SECTION - 1)] = 0;
    for (int busy = 1; busy < SECTION; busy *= 2) {
        gap >>= 1;
        __syncthreads();
        if (t < busy) {
            int &left = tree[PADDED(gap * (2 * t + 1) - 1)], &right = tree[PADDED(gap * (2 * t + 2) - 1)];
            int carried = left;
            left = right;
            right += carried;
        }
    }
    __syncthreads();
    data[2 * t] = tree[PADDED(2 * t)];
    data[2 * t + 1] = tree[PADDED(2 * t + 1)];
}

__device__ int warp_scan(int value) {
    const int lane = threadIdx.x & 31;
    for (int d = 1; d < 32; d <<= 1) {
        int below = __shfl_up_sync(~0u, value, d);
        if (lane >= d) value += below;
    }
    return value;
}

__global__ void scan_shuffles(const int *x, int *y, int n) {
    __shared__ int of_warps[32];
    int t = threadIdx.x, warp = t >> 5;
    int value = warp_scan(t < n ? x[t] : 0);
    if ((t & 31) == 31) of_warps[warp] = value;
    __syncthreads();
    if (warp == 0) of_warps[t] = warp_scan(t < blockDim.x / 32 ? of_warps[t] : 0);
    __syncthreads();
    if (t < n) y[t] = value + (warp ? of_warps[warp - 1] : 0);
}
