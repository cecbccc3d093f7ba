// A tiled product, timed by events, with a local header.
#include "helpers.h"

#define TILE 8

typedef struct {
    int width, height;
    float *elements;
} Matrix;

__device__ float element(const Matrix m, int row, int col) {
    return row < m.height && col < m.width ? m.elements[row * m.width + col] : 0;
}

__global__ void multiply(Matrix a, Matrix b, Matrix c) {
    __shared__ float left[TILE][TILE], right[TILE][TILE];
    int tx = threadIdx.x, ty = threadIdx.y, row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
    float sum = 0;
    for (int t = 0; t < ceil_div(a.width, TILE); t++) {
        left[ty][tx] = element(a, row, t * TILE + tx);
        right[ty][tx] = element(b, t * TILE + ty, col);
        __syncthreads();
        for (int k = 0; k < TILE; k++) sum += left[ty][k] * right[k][tx];
        __syncthreads();
    }
    if (row < c.height && col < c.width) c.elements[row * c.width + col] = sum;
}

Matrix on_device(int height, int width, const float *values) {
    Matrix m = {width, height, NULL};
    check(cudaMalloc(&m.elements, sizeof(float) * width * height));
    if (values) check(cudaMemcpy(m.elements, values, sizeof(float) * width * height, cudaMemcpyHostToDevice));
    return m;
}

const int M = 19, K = 27, N = 13;
float a[M][K], b[K][N], c[M][N];

int main() {
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++) a[i][k] = rand() % 10 - 4;
        for (int j = 0; j < N; j++) b[k][j] = rand() % 8 / 4.0;
    }
    Matrix d_a = on_device(M, K, &a[0][0]), d_b = on_device(K, N, b[0]), d_c = on_device(M, N, NULL);
    GpuTimer timer;
    timer.start();
    multiply<<<dim3(ceil_div(N, TILE), ceil_div(M, TILE)), dim3(TILE, TILE)>>>(d_a, d_b, d_c);
    printf("The time is %s\n", timer.stop() >= 0 ? "known" : "unknown");
    check(cudaMemcpy(c, d_c.elements, sizeof c, cudaMemcpyDeviceToHost));
    for (int i = 0; i < M; i += 6) {
        for (int j = 0; j < N; j += 3) printf("%8.2f", c[i][j]);
        putchar('\n');
    }
    check(cudaFree(d_a.elements));
    check(cudaFree(d_b.elements));
    check(cudaFree(d_c.elements));
}
