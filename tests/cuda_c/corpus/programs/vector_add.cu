// The first program of every course, with malloc, rand and a checking macro.
#include <cuda_runtime.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define CUDA_CHECK(call)                                                                    \
    do {                                                                                    \
        cudaError_t error = call;                                                           \
        if (error != cudaSuccess) {                                                         \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(error)); \
            exit(EXIT_FAILURE);                                                             \
        }                                                                                   \
    } while (0)

__global__ void add(const float *a, const float *b, float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

void fill(float *values, int n) {
    for (int i = 0; i < n; i++) values[i] = (float)rand() / RAND_MAX;
}

int main(void) {
    const int n = 5003;
    size_t bytes = n * sizeof(float);
    float *h_a = (float *)malloc(bytes), *h_b = (float *)malloc(bytes), *h_c = (float *)calloc(n, sizeof(float));
    if (h_a == NULL || !h_b || !h_c) return 1;
    srand(42);
    fill(h_a, n);
    fill(h_b, n);

    float *d_a, *d_b, *d_c;
    CUDA_CHECK(cudaMalloc((void **)&d_a, bytes));
    CUDA_CHECK(cudaMalloc(&d_b, bytes));
    CUDA_CHECK(cudaMalloc(&d_c, bytes));
    CUDA_CHECK(cudaMemcpy(d_a, h_a, bytes, cudaMemcpyHostToDevice));
    CUDA_CHECK(cudaMemcpy(d_b, h_b, bytes, cudaMemcpyHostToDevice));
    add<<<(n + 255) / 256, 256>>>(d_a, d_b, d_c, n);
    CUDA_CHECK(cudaGetLastError());
    CUDA_CHECK(cudaMemcpy(h_c, d_c, bytes, cudaMemcpyDeviceToHost));

    int wrong = 0;
    for (int i = 0; i < n; i++) wrong += fabs(h_a[i] + h_b[i] - h_c[i]) > 1e-6;
    for (int i = 0; i < n; i += 2501) printf("%f + %f = %f\n", h_a[i], h_b[i], h_c[i]);
    printf("%zu bytes: %s\n", bytes, wrong ? "FAILED" : "PASSED");

    cudaFree(d_a), cudaFree(d_b), cudaFree(d_c);
    free(h_a);
    free(h_b);
    free(h_c);
    return EXIT_SUCCESS;
}
