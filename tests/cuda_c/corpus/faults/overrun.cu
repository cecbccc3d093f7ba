// The guard lets one thread too many through.
#include <cstdio>

__global__ void overrun(const float *in, float *out, int n) {
    int i = threadIdx.x;
    if (i <= n) out[i] = 2 * in[i % n];  // here
}

int main() {
    const int n = 100;
    float host[n], *in, *out;
    for (int i = 0; i < n; i++) host[i] = i;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, host, n * sizeof(float), cudaMemcpyHostToDevice);
    overrun<<<1, 128>>>(in, out, n);
    cudaDeviceSynchronize();
    printf("done\n");
    cudaFree(in);
    cudaFree(out);
}
