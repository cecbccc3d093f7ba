#pragma once

#include <cstdio>
#include <cstdlib>

#define check(result) check_at((result), #result, __FILE__, __LINE__)

inline void check_at(cudaError_t code, const char *text, const char *file, int line, bool stop = true) {
    if (code == cudaSuccess) return;
    fprintf(stderr, "%s failed at %s:%d with %s\n", text, file, line, cudaGetErrorName(code));
    if (stop) exit(code);
}

__host__ __device__ inline unsigned int ceil_div(unsigned int a, unsigned int b) { return (a + b - 1) / b; }

struct GpuTimer {
    cudaEvent_t begin, end;
    GpuTimer() {
        check(cudaEventCreate(&begin));
        check(cudaEventCreate(&end));
    }
    ~GpuTimer() {
        cudaEventDestroy(begin);
        cudaEventDestroy(end);
    }
    void start() { check(cudaEventRecord(begin)); }
    float stop() {
        float milliseconds = -1;
        check(cudaEventRecord(end, 0));
        check(cudaEventSynchronize(end));
        check(cudaEventElapsedTime(&milliseconds, begin, end));
        return milliseconds;
    }
};
