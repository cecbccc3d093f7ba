// Pinned memory in chunks, each in its own stream, and one stream that waits for the others.
#include "helpers.h"

__global__ void square(int *chunk, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) chunk[i] *= chunk[i];
}

int main() {
    const int STREAMS = 3, CHUNK = 100, N = STREAMS * CHUNK;
    int *host, *result, *device;
    check(cudaMallocHost((void **)&host, N * sizeof(int)));
    check(cudaHostAlloc(&result, N * sizeof(int), cudaHostAllocDefault));
    check(cudaMalloc(&device, N * sizeof(int)));
    for (int i = 0; i < N; ++i) host[i] = i - 150;

    cudaStream_t streams[STREAMS], last;
    cudaEvent_t done[STREAMS];
    check(cudaStreamCreateWithFlags(&last, cudaStreamNonBlocking));
    for (int s = 0; s < STREAMS; ++s) {
        int offset = s * CHUNK;
        check(cudaStreamCreate(&streams[s]));
        check(cudaEventCreateWithFlags(done + s, cudaEventDisableTiming));
        check(cudaMemcpyAsync(&device[offset], &host[offset], CHUNK * sizeof(int), cudaMemcpyHostToDevice, streams[s]));
        square<<<ceil_div(CHUNK, 64), 64, 0, streams[s]>>>(device + offset, CHUNK);
        check(cudaEventRecord(done[s], streams[s]));
        check(cudaStreamWaitEvent(last, done[s], 0));
    }
    check(cudaMemsetAsync(device + 1, 0xff, 2 * sizeof(int), last));
    check(cudaMemcpyAsync(result, device, N * sizeof(int), cudaMemcpyDeviceToHost, last));
    check(cudaStreamSynchronize(last));
    printf("finished: %d\n", cudaStreamQuery(last) == cudaSuccess);

    long sum = 0;
    for (int *p = result; p < result + N; p++) sum += *p;
    printf("%d %d %d %d ... %d, in all %ld\n", result[0], result[1], result[2], result[3], result[N - 1], sum);
    for (auto &stream : streams) check(cudaStreamDestroy(stream));
    check(cudaFreeHost(host));
    check(cudaFreeHost(result));
    check(cudaFree(device));
}
