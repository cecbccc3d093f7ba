// Printing from the host and from kernels. Only one thread of each launch prints, to fix the order.
#include <stdio.h>

__global__ void hello() { printf("Hello from the GPU!\n"); }

__global__ void who_am_i(int wanted) {
    int block = blockIdx.x + gridDim.x * (blockIdx.y + gridDim.y * blockIdx.z);
    int thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    int id = block * blockDim.x * blockDim.y * blockDim.z + thread;
    if (id == wanted)
        printf("%04d | block (%d, %d, %d) | thread (%u, %u, %u) | %.3f %c %lld %#x\n", id, blockIdx.x,
               blockIdx.y, blockIdx.z, threadIdx.x, threadIdx.y, threadIdx.z, id / 8.0f, 'a' + id % 26,
               id * 10000000000LL, id);
}

int main(int argc, char **argv) {
    printf("Hello from the CPU, with %d arguments!\n", argc - 1);
    hello<<<1, 1>>>();
    cudaDeviceSynchronize();
    dim3 grid(2, 3, 2), block(4, 2, 2);
    printf("%d blocks of %d threads\n", grid.x * grid.y * grid.z, block.x * block.y * block.z);
    for (int wanted = 0; wanted < 192; wanted += 77) {
        who_am_i<<<grid, block>>>(wanted);
        cudaDeviceSynchronize();
    }
    puts("Done");
}
