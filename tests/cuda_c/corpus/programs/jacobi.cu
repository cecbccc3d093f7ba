// Iterates until a flag from the device says that nothing moves, with two clocks around it.
#include <chrono>
#include <cstdio>
#include <ctime>

#define SIDE 10

__global__ void relax(const int *now, int *next, int *moved) {
    int x = threadIdx.x + 1, y = threadIdx.y + 1, at = y * SIDE + x;
    next[at] = (now[at - 1] + now[at + 1] + now[at - SIDE] + now[at + SIDE]) / 4;
    if (next[at] != now[at]) atomicOr(moved, 1);
}

double seconds() {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + now.tv_nsec * 1e-9;
}

int main() {
    static int plate[SIDE * SIDE];
    for (int x = 0; x < SIDE; x++) plate[x] = 100;
    int *buffers[2], *d_moved, moved, steps = 0;
    for (int k = 0; k < 2; k++) cudaMalloc(&buffers[k], sizeof plate);
    cudaMalloc(&d_moved, sizeof(int));
    cudaMemcpy(buffers[0], plate, sizeof plate, cudaMemcpyHostToDevice);
    cudaMemcpy(buffers[1], buffers[0], sizeof plate, cudaMemcpyDeviceToDevice);

    auto start = std::chrono::steady_clock::now();
    double before = seconds();
    dim3 block;
    block.x = block.y = SIDE - 2;
    do {
        cudaMemset(d_moved, 0, sizeof(int));
        relax<<<1, block>>>(buffers[steps % 2], buffers[1 - steps % 2], d_moved);
        cudaMemcpy(&moved, d_moved, sizeof(int), cudaMemcpyDeviceToHost);
    } while (++steps < 100 && moved);
    std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    printf("%d steps; time %s\n", steps, taken.count() >= 0 && seconds() >= before ? "passed" : "went back");

    cudaMemcpy(plate, buffers[steps % 2], sizeof plate, cudaMemcpyDeviceToHost);
    for (int i = 0; i < 4 * SIDE; i++) printf("%4d%s", plate[i], i % SIDE == SIDE - 1 ? "\n" : "");
    cudaFree(buffers[0]);
    cudaFree(buffers[1]);
    cudaFree(d_moved);
}
