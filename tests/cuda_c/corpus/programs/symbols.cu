// Constant and device variables, set and read from the host.
#include <cstdio>

constexpr int RADIUS = 2, N = 40;

__constant__ int mask[2 * RADIUS + 1];
__constant__ int bias = 100;
__device__ int total;
__device__ int results[N];

__global__ void convolve(const int *x) {
    int i = threadIdx.x, sum = bias;
    for (int j = -RADIUS; j <= RADIUS; j++)
        if (i + j >= 0 && i + j < N) sum += x[i + j] * mask[j + RADIUS];
    results[i] = sum;
    atomicAdd(&total, sum);
}

static void show() {
    int sum, some[4];
    cudaMemcpyFromSymbol(&sum, total, sizeof sum);
    cudaMemcpyFromSymbol(some, results, sizeof(some), 10 * sizeof(int));
    printf("total %d, from the tenth: %d %d %d %d\n", sum, some[0], some[1], some[2], some[3]);
}

int main() {
    int x[N], weights[] = {1, -2, 3, -4, 5}, *d_x = nullptr;
    for (int i = 0; i < N; i++) x[i] = i * i % 17;
    cudaMalloc(&d_x, sizeof(x));
    cudaMemcpy(d_x, x, sizeof(x), cudaMemcpyHostToDevice);
    cudaMemcpyToSymbol(mask, weights, sizeof(weights));
    convolve<<<1, N>>>(d_x);
    show();
    const int zero = 0;
    cudaMemcpyToSymbol(bias, &zero, sizeof(int));
    cudaMemcpyToSymbol(mask, &zero, sizeof(int), 4 * sizeof(int), cudaMemcpyHostToDevice);
    convolve<<<1, N>>>(d_x);
    show();
    cudaFree(d_x);
}
