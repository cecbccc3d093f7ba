// Convolutions and stencils, with filters in constant memory and halos in shared memory.
#define RADIUS 2
#define WIDTH (2 * RADIUS + 1)
#define IN_TILE 16
#define OUT_TILE (IN_TILE - 2 * RADIUS)

__constant__ float taps[WIDTH];
__constant__ float filter[WIDTH][WIDTH];
__constant__ float weights[7] = {-6.0f, 1.0f, 1.0f, 0.5f, 0.5f, 2.0f, 2.0f};

__global__ void convolve_1d(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float sum = 0.0f;
    for (int j = 0; j < WIDTH; j++)
        if (i - RADIUS + j >= 0 && i - RADIUS + j < n) sum += in[i - RADIUS + j] * taps[j];
    out[i] = sum;
}

__global__ void convolve_2d(const float *in, const float *mask, float *out, int r, int w, int h) {
    int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
    float sum = 0.0f;
    for (int i = 0; i < 2 * r + 1; i++) {
        for (int j = 0; j < 2 * r + 1; j++) {
            int y = row - r + i, x = col - r + j;
            if (y >= 0 && y < h && x >= 0 && x < w) sum += mask[i * (2 * r + 1) + j] * in[y * w + x];
        }
    }
    if (row < h && col < w) out[row * w + col] = sum;
}

__global__ void convolve_2d_tiled(const float *in, float *out, int w, int h) {
    // Unsigned arithmetic wraps here, and the conversion to int brings it back.
    int col = blockIdx.x * OUT_TILE + threadIdx.x - RADIUS;
    int row = blockIdx.y * OUT_TILE + threadIdx.y - RADIUS;
    __shared__ float tile[IN_TILE][IN_TILE];
    bool inside = row >= 0 && row < h && col >= 0 && col < w;
    if (inside)
        tile[threadIdx.y][threadIdx.x] = in[row * w + col];
    else
        tile[threadIdx.y][threadIdx.x] = 0.0;
    __syncthreads();
    int x = threadIdx.x - RADIUS, y = threadIdx.y - RADIUS;
    if (inside && x >= 0 && x < OUT_TILE && y >= 0 && y < OUT_TILE) {
        float sum = 0.0f;
        for (int i = 0; i < WIDTH; i++)
            for (int j = 0; j < WIDTH; j++) sum += filter[i][j] * tile[y + i][x + j];
        out[row * w + col] = sum;
    }
}

// The input has RADIUS more elements at each end.
__global__ void stencil_halo(const int *in, int *out) {
    __shared__ int window[64 + 2 * RADIUS];
    in += RADIUS;
    int global = threadIdx.x + blockIdx.x * blockDim.x, local = threadIdx.x + RADIUS;
    window[local] = in[global];
    if (threadIdx.x < RADIUS) {
        window[local - RADIUS] = in[global - RADIUS];
        window[local + 64] = in[global + 64];
    }
    __syncthreads();
    const int *centre = &window[local];
    int sum = 0;
    for (int offset = -RADIUS; offset <= RADIUS; offset++) sum += centre[offset];
    out[global] = sum;
}

#define AT(z, y, x) (((z) * n + (y)) * n + (x))

__global__ void stencil_3d(const float *in, float *out, unsigned int n) {
    unsigned int z = blockIdx.z * blockDim.z + threadIdx.z;
    unsigned int y = blockIdx.y * blockDim.y + threadIdx.y;
    unsigned int x = blockIdx.x * blockDim.x + threadIdx.x;
    if (z >= 1 && z < n - 1 && y >= 1 && y < n - 1 && x >= 1 && x < n - 1)
        out[AT(z, y, x)] = weights[0] * in[AT(z, y, x)] + weights[1] * in[AT(z, y, x - 1)] +
                           weights[2] * in[AT(z, y, x + 1)] + weights[3] * in[AT(z, y - 1, x)] +
                           weights[4] * in[AT(z, y + 1, x)] + weights[5] * in[AT(z - 1, y, x)] +
                           weights[6] * in[AT(z + 1, y, x)];
}

// A block marches along z, with the planes before and after in registers.
__global__ void stencil_3d_registers(const float *in, float *out, int n) {
    __shared__ float plane[8][8];
    const int tx = threadIdx.x, ty = threadIdx.y;
    const int y = blockIdx.y * 6 + ty, x = blockIdx.x * 6 + tx;
    const bool loads = y < n && x < n;
    const bool stores = y < n - 1 && x < n - 1 && tx >= 1 && tx < 7 && ty >= 1 && ty < 7;
    float before, here, after;
    if (loads) before = in[AT(0, y, x)], here = in[AT(1, y, x)];
    for (int z = 1; z < n - 1; ++z) {
        if (loads) {
            after = in[AT(z + 1, y, x)];
            plane[ty][tx] = here;
        }
        __syncthreads();
        if (stores)
            out[AT(z, y, x)] = weights[0] * here + weights[1] * plane[ty][tx - 1] +
                               weights[2] * plane[ty][tx + 1] + weights[3] * plane[ty - 1][tx] +
                               weights[4] * plane[ty + 1][tx] + weights[5] * before + weights[6] * after;
        __syncthreads();
        if (loads) before = here, here = after;
    }
}

__global__ void heat_steps(float *rod, int n, int steps) {
    __shared__ float first[128], second[128];
    float *now = first, *next = second;
    int i = threadIdx.x;
    if (i < n) now[i] = rod[i];
    __syncthreads();
    while (steps--) {
        if (i < n)
            next[i] = i == 0 || i == n - 1 ? now[i] : now[i] + 0.25f * (now[i - 1] - 2 * now[i] + now[i + 1]);
        __syncthreads();
        float *spare = now;
        now = next;
        next = spare;
    }
    if (i < n) rod[i] = now[i];
}
