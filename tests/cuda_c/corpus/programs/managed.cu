// Managed memory, which the host and the kernels touch in turns.
#include <cmath>
#include <iostream>

__managed__ int above;

__global__ void scale_and_add(int n, float a, float *x, float *y) {
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x) {
        y[i] = a * x[i] + y[i];
        if (y[i] > 100) atomicAdd(&above, 1);
    }
}

int main() {
    int n = 1 << 10;
    float *x, *y;
    cudaMallocManaged(&x, n * sizeof(float));
    cudaMallocManaged(&y, n * sizeof(float));
    for (int i = 0; i < n; i++) {
        x[i] = i % 50;
        y[i] = 0.5f;
    }
    for (int round = 1; round <= 3; ++round) {
        above = 0;
        scale_and_add<<<3, 128>>>(n, round, x, y);
        cudaDeviceSynchronize();
        float largest = 0.0f;
        for (int i = 0; i < n; i++) largest = fmax(largest, y[i]);
        std::cout << "Round " << round << ": largest " << largest << ", " << above << " above 100" << std::endl;
        x[7] += 100;
    }
    cudaFree(x);
    cudaFree(y);
    return 0;
}
