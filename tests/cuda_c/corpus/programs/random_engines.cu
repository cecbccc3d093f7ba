// <random>'s numbers, binned on the device.
#include <cstdio>
#include <random>
#include <vector>

__global__ void bin(const float *x, int n, unsigned *bins) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) atomicAdd(&bins[min(7, max(0, (int)floorf(x[i]) + 4))], 1u);
}

void show(const char *title, const std::vector<float> &x) {
    float *d_x;
    unsigned *d_bins, bins[8];
    cudaMalloc(&d_x, x.size() * sizeof(float));
    cudaMalloc(&d_bins, sizeof(bins));
    cudaMemset(d_bins, 0, sizeof(bins));
    cudaMemcpy(d_x, x.data(), x.size() * sizeof(float), cudaMemcpyHostToDevice);
    bin<<<(x.size() + 127) / 128, 128>>>(d_x, x.size(), d_bins);
    cudaMemcpy(bins, d_bins, sizeof(bins), cudaMemcpyDeviceToHost);
    printf("%-8s first %+.4f:", title, x[0]);
    for (unsigned count : bins) printf(" %3u", count);
    printf("\n");
    cudaFree(d_x);
    cudaFree(d_bins);
}

int main() {
    std::mt19937 engine(2024);
    printf("%u\n", (unsigned)engine());
    std::uniform_real_distribution<float> uniform(-4.0f, 4.0f);
    std::normal_distribution<float> normal(0.0f, 1.5f);
    std::uniform_int_distribution<> die(-3, 2);
    std::vector<float> x(500);
    for (auto &v : x) v = uniform(engine);
    show("uniform", x);
    for (auto &v : x) v = normal(engine);
    show("normal", x);
    for (size_t i = 0; i < x.size(); ++i) x[i] = die(engine);
    show("die", x);
}
