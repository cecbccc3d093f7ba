// Two kernels compared through a table of function pointers.
#include "helpers.h"

const int ROWS = 21, COLS = 34, TILE = 8;

__global__ void transpose_naive(float *out, const float *in) {
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    if (x < COLS && y < ROWS) out[x * ROWS + y] = in[y * COLS + x];
}

__global__ void transpose_shared(float *out, const float *in) {
    __shared__ float tile[TILE][TILE + 1];
    int x = blockIdx.x * TILE, y = blockIdx.y * TILE, tx = threadIdx.x, ty = threadIdx.y;
    if (x + tx < COLS && y + ty < ROWS) tile[ty][tx] = in[(y + ty) * COLS + x + tx];
    __syncthreads();
    if (x + ty < COLS && y + tx < ROWS) out[(x + ty) * ROWS + y + tx] = tile[tx][ty];
}

struct Candidate {
    const char *name;
    void (*kernel)(float *, const float *);
};

int main() {
    const Candidate candidates[] = {{"naive", transpose_naive}, {"shared", &transpose_shared}};
    float in[ROWS * COLS], out[ROWS * COLS], *both;
    for (int i = 0; i < ROWS * COLS; i++) in[i] = i * 0.5f;
    check(cudaMalloc(&both, 2 * sizeof(in)));
    float *d_in = both, *d_out = both + ROWS * COLS;
    check(cudaMemcpy(d_in, in, sizeof(in), cudaMemcpyHostToDevice));
    const dim3 block = {TILE, TILE, 1}, grid(ceil_div(COLS, TILE), ceil_div(ROWS, TILE));
    for (const Candidate &candidate : candidates) {
        check(cudaMemset(d_out, 0, sizeof(out)));
        candidate.kernel<<<grid, block>>>(d_out, d_in);
        check(cudaMemcpy(out, d_out, sizeof(out), cudaMemcpyDeviceToHost));
        int right = 0;
        for (int y = 0; y < ROWS; y++)
            for (int x = 0; x < COLS; x++) right += out[x * ROWS + y] == in[y * COLS + x];
        printf("%10s: %d of %d, then %.2e\n", candidate.name, right, ROWS * COLS, out[1]);
    }
    check(cudaFree(both));
}
