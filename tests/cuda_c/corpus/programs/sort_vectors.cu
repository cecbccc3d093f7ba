// std::vector and <algorithm> around a sort on the device.
#include <algorithm>
#include <cassert>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

__global__ void bitonic_step(int *values, int j, int k) {
    unsigned i = threadIdx.x + blockDim.x * blockIdx.x, partner = i ^ j;
    if (partner > i && (values[i] > values[partner]) == ((i & k) == 0)) {
        int spare = values[i];
        values[i] = values[partner];
        values[partner] = spare;
    }
}

std::vector<int> sorted_on_device(const std::vector<int> &values) {
    int *device;
    const size_t bytes = values.size() * sizeof(int);
    cudaMalloc(&device, bytes);
    cudaMemcpy(device, values.data(), bytes, cudaMemcpyHostToDevice);
    for (int k = 2; k <= (int)values.size(); k <<= 1)
        for (int j = k >> 1; j > 0; j >>= 1) bitonic_step<<<values.size() / 32, 32>>>(device, j, k);
    std::vector<int> result(values.size());
    cudaMemcpy(&result[0], device, bytes, cudaMemcpyDeviceToHost);
    cudaFree(device);
    return result;
}

int main() {
    std::vector<int> values(60);
    std::generate(values.begin(), values.end(), []() { return std::rand() % 100; });
    for (int extra : {-5, 500, 7, 7}) values.push_back(extra);
    auto ours = sorted_on_device(values);
    std::cout << "largest at " << std::max_element(values.begin(), values.end()) - values.begin() << "\n";
    std::sort(std::begin(values), std::end(values));
    assert(std::is_sorted(ours.begin(), ours.end()));
    std::cout << std::boolalpha << std::equal(ours.begin(), ours.end(), values.begin()) << ' '
              << (ours == values) << ' ' << ours.front() << ' ' << ours.back() << ' '
              << std::accumulate(ours.begin(), ours.end(), 0) << std::endl;
    const int limit = 50;
    std::cout << std::count_if(ours.begin(), ours.end(), [&](int v) { return v < limit; }) << " are small\n";
    std::reverse(ours.begin(), ours.end());
    ours.resize(6);
    for (const auto &v : ours) std::cout << v << " ";
    std::cout << std::endl;
}
