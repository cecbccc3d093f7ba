// A scan of any length: the host recurses over the blocks' totals.
#include <stdio.h>
#include <stdlib.h>

#define BLOCK 16

__global__ void scan_blocks(unsigned *data, unsigned *totals, int n);
__global__ void add_totals(unsigned *data, const unsigned *totals, int n);

void scan(unsigned *data, int n) {
    int blocks = (n + BLOCK - 1) / BLOCK;
    printf("%d elements in %d block%s\n", n, blocks, blocks == 1 ? "" : "s");
    if (blocks == 1) {
        scan_blocks<<<1, BLOCK>>>(data, NULL, n);
        return;
    }
    unsigned *totals;
    cudaMalloc(&totals, blocks * sizeof(unsigned));
    scan_blocks<<<blocks, BLOCK>>>(data, totals, n);
    scan(totals, blocks);
    add_totals<<<blocks - 1, BLOCK>>>(data + BLOCK, totals, n - BLOCK);
    cudaFree(totals);
}

int main(int argc, char *argv[]) {
    int n = argc > 1 ? atoi(argv[1]) : 700;
    unsigned *host = (unsigned *)malloc(n * sizeof *host), *device;
    for (int i = 0; i < n; i++) host[i] = 2 * i + 1;
    cudaMalloc(&device, n * sizeof *device);
    cudaMemcpy(device, host, n * sizeof *host, cudaMemcpyHostToDevice);
    scan(device, n);
    cudaMemcpy(host, device, n * sizeof *host, cudaMemcpyDeviceToHost);
    int squares = 0;
    while (squares < n && host[squares] == (squares + 1u) * (squares + 1u)) squares++;
    printf("%d squares, up to %u\n", squares, host[n - 1]);
    cudaFree(device);
    free(host);
    return squares != n;
}

__global__ void scan_blocks(unsigned *data, unsigned *totals, int n) {
    __shared__ unsigned sums[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    unsigned own = i < n ? data[i] : 0;
    for (int stride = 1; stride < BLOCK; stride *= 2) {
        sums[t] = own;
        __syncthreads();
        if (t >= stride) own += sums[t - stride];
        __syncthreads();
    }
    if (i < n) data[i] = own;
    if (totals && t == BLOCK - 1) totals[blockIdx.x] = own;
}

__global__ void add_totals(unsigned *data, const unsigned *totals, int n) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) data[i] += totals[blockIdx.x];
}
