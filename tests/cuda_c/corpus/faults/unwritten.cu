// The copy counts elements instead of bytes, so three quarters of the input are never written.
#include <cstdio>

__global__ void unwritten(const float *in, float *out, int n) {
    int i = threadIdx.x;
    if (i < n) out[i] = 2 * in[i];  // here
}

int main() {
    const int n = 100;
    float host[n], *in, *out;
    for (int i = 0; i < n; i++) host[i] = i;
    cudaMalloc(&in, n * sizeof(float));
    cudaMalloc(&out, n * sizeof(float));
    cudaMemcpy(in, host, n, cudaMemcpyHostToDevice);
    unwritten<<<1, 128>>>(in, out, n);
    cudaDeviceSynchronize();
    printf("done\n");
    cudaFree(in);
    cudaFree(out);
}
