// What the runtime says when it is asked for too much, and about its device.
#include <cstdio>

__global__ void mark(int *flag) { *flag = 1; }

void say(const char *what, cudaError_t code) {
    printf("%-12s %d %s: %s\n", what, (int)code, cudaGetErrorName(code), cudaGetErrorString(code));
}

int main() {
    int count = 0, device = -1, *flag, seen = 0;
    cudaGetDeviceCount(&count);
    say("set device", cudaSetDevice(0));
    cudaGetDevice(&device);
    cudaDeviceProp properties;
    cudaGetDeviceProperties(&properties, device);
    printf("any: %d, device %d, warps of %d\n", count > 0, device, properties.warpSize);

    say("no device", cudaSetDevice(count + 50));
    say("peek", cudaPeekAtLastError());
    say("get", cudaGetLastError());
    say("get again", cudaGetLastError());

    void *huge;
    say("huge", cudaMalloc(&huge, size_t(1) << 50));
    cudaGetLastError();

    cudaMalloc(&flag, sizeof(int));
    mark<<<1, 1>>>(flag);
    say("launch", cudaGetLastError());
    say("synchronize", cudaDeviceSynchronize());
    cudaMemcpy(&seen, flag, sizeof(int), cudaMemcpyDefault);
    printf("flag %d\n", seen);
    say("free null", cudaFree(nullptr));
    say("free", cudaFree(flag));
    say("reset", cudaDeviceReset());
}
