// Merging, sorting and searching.

// How many of the first k merged elements come from a.
__device__ int co_rank(int k, const int *a, int m, const int *b, int n) {
    int low = k > n ? k - n : 0, high = k < m ? k : m;
    while (true) {
        int i = (low + high) / 2, j = k - i;
        if (i > 0 && j < n && a[i - 1] > b[j])
            high = i - 1;
        else if (j > 0 && i < m && b[j - 1] >= a[i])
            low = i + 1;
        else
            return i;
    }
}

__host__ __device__ void merge_in_order(const int *a, int m, const int *b, int n, int *c) {
    int i = 0, j = 0, k = 0;
    while (i < m && j < n) c[k++] = a[i] <= b[j] ? a[i++] : b[j++];
    while (i < m) c[k++] = a[i++];
    while (j < n) c[k++] = b[j++];
}

__global__ void merge(const int *a, int m, const int *b, int n, int *c) {
    int t = blockIdx.x * blockDim.x + threadIdx.x;
    int each = ceilf((m + n) / (float)(blockDim.x * gridDim.x));
    int k = min(t * each, m + n), k_next = min((t + 1) * each, m + n);
    int i = co_rank(k, a, m, b, n), i_next = co_rank(k_next, a, m, b, n);
    merge_in_order(&a[i], i_next - i, &b[k - i], (k_next - i_next) - (k - i), &c[k]);
}

__device__ unsigned exclusive_scan(unsigned *sums, unsigned own, unsigned *total) {
    sums[threadIdx.x] = own;
    for (unsigned stride = 1; stride < blockDim.x; stride *= 2) {
        __syncthreads();
        unsigned below = threadIdx.x >= stride ? sums[threadIdx.x - stride] : 0;
        __syncthreads();
        sums[threadIdx.x] += below;
    }
    __syncthreads();
    *total = sums[blockDim.x - 1];
    return sums[threadIdx.x] - own;
}

__global__ void radix_sort(unsigned *keys, int bits) {
    __shared__ unsigned moved[128], sums[128];
    unsigned t = threadIdx.x, key = keys[t];
    for (int pass = 0; pass < bits; pass++) {
        unsigned bit = (key >> pass) & 1, ones;
        unsigned ones_before = exclusive_scan(sums, bit, &ones);
        moved[bit ? blockDim.x - ones + ones_before : t - ones_before] = key;
        __syncthreads();
        key = moved[t];
    }
    keys[t] = key;
}

template <class T>
__device__ inline void exchange(T &a, T &b) {
    T spare = a;
    a = b;
    b = spare;
}

__global__ void bitonic_sort(float *values) {
    extern __shared__ float own[];
    const unsigned t = threadIdx.x;
    own[t] = values[blockIdx.x * blockDim.x + t];
    __syncthreads();
    for (unsigned k = 2; k <= blockDim.x; k <<= 1)
        for (unsigned j = k >> 1; j > 0; j >>= 1) {
            unsigned partner = t ^ j;
            if (partner > t && (own[t] > own[partner]) == ((t & k) == 0)) exchange(own[t], own[partner]);
            __syncthreads();
        }
    values[blockIdx.x * blockDim.x + t] = own[t];
}

__global__ void odd_even_sort(int *values, int n) {
    int moved;
    do {
        moved = 0;
        for (int phase = 0; phase < 2; ++phase) {
            int i = 2 * threadIdx.x + phase;
            bool wrong = i + 1 < n && values[i] > values[i + 1];
            if (wrong) exchange(values[i], values[i + 1]);
            moved |= __syncthreads_or(wrong);
        }
    } while (moved);
}

__global__ void median_of_five(const float *x, float *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i + 5 > n) return;
    float window[5];
    for (int k = 0; k < 5; k++) {
        int at = k;
        for (; at > 0 && window[at - 1] > x[i + k]; --at) window[at] = window[at - 1];
        window[at] = x[i + k];
    }
    y[i] = window[2];
}

__global__ void lower_bounds(const long long *sorted, int n, const long long *wanted, int *found, int m) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= m) return;
    const long long *low = sorted, *high = sorted + n;
    while (low < high) {
        const long long *middle = low + (high - low) / 2;
        if (*middle < wanted[i]) low = middle + 1; else high = middle;
    }
    found[i] = low - sorted;
}
