// A class that owns device memory, and one kernel for several types and functors.
#include <iomanip>
#include <iostream>
#include <string>

template <typename T>
class DeviceArray {
  public:
    explicit DeviceArray(size_t size) : size_(size) { cudaMalloc(&data_, size * sizeof(T)); }
    DeviceArray(const DeviceArray &) = delete;
    ~DeviceArray() {
        cudaFree(data_);
        std::cout << "freed " << size_ * sizeof(T) << " bytes\n";
    }
    T *data() { return data_; }
    T operator[](size_t i) const {
        T value;
        cudaMemcpy(&value, data_ + i, sizeof(T), cudaMemcpyDeviceToHost);
        return value;
    }

  private:
    T *data_ = nullptr;
    size_t size_;
};

template <typename T>
struct Line {
    T slope, start;
    __host__ __device__ T operator()(int i) const { return slope * i + start; }
};

template <int BLOCK, typename T, typename F>
__global__ void tabulate(T *out, int n, F function) {
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (i < n) out[i] = function(i);
}

template <typename T>
void demonstrate(const std::string &name, T slope, int n) {
    DeviceArray<T> table(n);
    Line<T> line{slope, T(3)};
    tabulate<32><<<(n + 31) / 32, 32>>>(table.data(), n, line);
    std::cout << std::left << std::setw(10) << name + ":" << std::right << std::fixed << std::setprecision(3)
              << std::setw(10) << table[n - 1] << std::setw(10) << line(n - 1) << std::endl;
}

int main() {
    demonstrate("int", -7, 50);
    demonstrate<double>("double", 0.125, 70);
}
