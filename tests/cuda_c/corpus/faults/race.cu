// A barrier is missing between the store and the load.
#include <cstdio>

__global__ void race(const float *in, float *out, int n) {
    __shared__ float staged[128];
    int i = threadIdx.x;
    staged[i] = i < n ? in[i] : 0;
    if (i < n) out[i] = staged[n - 1 - i];  // here
}

int main() {
    const int n = 100;
    float host[n], *in, *out;
    for (int i = 0; i < n; i++) host[i] = i;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, host, n * sizeof(float), cudaMemcpyHostToDevice);
    race<<<1, 128>>>(in, out, n);
    cudaDeviceSynchronize();
    printf("done\n");
    cudaFree(in);
    cudaFree(out);
}
