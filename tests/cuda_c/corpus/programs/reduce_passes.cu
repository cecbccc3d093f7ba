// A sum in several launches, with new and delete, dynamic shared memory and swapped buffers.
#include <iostream>
#include <utility>

using namespace std;

__global__ void reduce(const long long *in, long long *out, int n) {
    extern __shared__ long long sums[];
    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
    sums[t] = i < n ? in[i] : 0;
    for (int s = blockDim.x / 2; s > 0; s >>= 1) {
        __syncthreads();
        if (t < s) sums[t] += sums[t + s];
    }
    if (t == 0) out[blockIdx.x] = sums[0];
}

int main() {
    const int size = 5000, threads = 32;
    long long *values = new long long[size], expected = 0;
    for (int i = 0; i < size; i++) expected += values[i] = 1LL * i * i * i;
    long long *in, *out;
    cudaMalloc(&in, size * sizeof(*in));
    cudaMalloc(&out, size * sizeof(*out));
    cudaMemcpy(in, values, size * sizeof(long long), cudaMemcpyHostToDevice);
    for (int n = size; n > 1;) {
        int blocks = (n + threads - 1) / threads;
        cout << n << " -> " << blocks << '\n';
        reduce<<<blocks, threads, threads * sizeof(long long)>>>(in, out, n);
        swap(in, out);
        n = blocks;
    }
    long long *sum = new long long(0);
    cudaMemcpy(sum, in, sizeof(long long), cudaMemcpyDeviceToHost);
    cout << "sum " << *sum << (*sum == expected ? " is right" : " is wrong") << endl;
    delete sum;
    delete[] values;
    cudaFree(in);
    cudaFree(out);
    return 0;
}
