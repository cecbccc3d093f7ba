// The functions that generated code may call. Blank lines part them, and `emitter.py` takes those
// whose names it finds. Each comes after those that it calls.

// A launch's first fault, which the host raises as an error.
struct Fault { unsigned long long site, thread[3], index[32]; };

__device__ bool report(Fault* fault, int site) {
    if (atomicCAS(&fault->site, 0, site) != 0) return false;
    fault->thread[0] = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
    fault->thread[1] = blockIdx.y * blockDim.y + threadIdx.y;
    fault->thread[2] = blockIdx.z * blockDim.z + threadIdx.z;
    return true;
}

// Signed overflow is undefined in C, so these wrap as unsigned numbers do.
__device__ int wrapping_add(int a, int b) { return (unsigned)a + b; }
__device__ long long wrapping_add(long long a, long long b) { return (unsigned long long)a + b; }

__device__ int wrapping_subtract(int a, int b) { return (unsigned)a - b; }
__device__ long long wrapping_subtract(long long a, long long b) { return (unsigned long long)a - b; }

__device__ int wrapping_multiply(int a, int b) { return (unsigned)a * b; }
__device__ long long wrapping_multiply(long long a, long long b) { return (unsigned long long)a * b; }

template <class T> __device__ T wrapping_negative(T a) { return wrapping_subtract(T(0), a); }

template <class T> __device__ T wrapping_abs(T a) { return a < 0 ? wrapping_negative(a) : a; }

// As in Python it rounds down, and as in NumPy a divisor of zero gives zero.
template <class T> __device__ T floor_divide(T a, T b) {
    if (b == 0) return 0;
    if (T(-1) < 0 && b == T(-1)) return T(0ull - a);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

// As in Python it has the sign of b, and as in NumPy a divisor of zero gives zero.
template <class T> __device__ T modulo(T a, T b) {
    if (b == 0 || (T(-1) < 0 && b == T(-1))) return 0;
    T rest = a % b;
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> __device__ T float_modulo(T a, T b) {
    T rest = fmod(a, b);
    if (rest == 0) return copysign(T(0), b);
    return (rest < 0) != (b < 0) ? rest + b : rest;
}

template <class T> __device__ T float_floor_divide(T a, T b) {
    if (b == 0) return a / b;
    T rest = fmod(a, b), exact = (a - rest) / b;
    if (rest != 0 && (rest < 0) != (b < 0)) exact -= 1;
    if (exact == 0) return copysign(T(0), a / b);
    T whole = floor(exact);
    return exact - whole > T(0.5) ? whole + 1 : whole;
}

template <class T> __device__ T from_end(T index, T length) {
    return index < 0 && T(0ull + index + length) >= 0 ? T(0ull + index + length) : index;
}

template <class T> __device__ T integer_pow(T base, T exponent) {
    unsigned long long power = 1, square = base;
    for (; exponent > 0; exponent >>= 1, square *= square)
        if (exponent & 1) power *= square;
    return T(power);
}

// CUDA's own miss some whole results of doubles by a bit.
__device__ double exact_log2(double x) {
    double result = log2(x), whole = rint(result);
    return exp2(whole) == x ? whole : result;
}

__device__ double exact_pow(double a, double b) {
    if (b == 0.5 && a > 0) return sqrt(a);
    double result = pow(a, b);
    bool is_whole = a != 0 && a == rint(a) && b == rint(b) && b > 0 && b < 64 && fabs(result) < 9e18;
    return is_whole ? (double)integer_pow((long long)a, (long long)b) : result;
}

// A count outside the type's width shifts everything out.
template <class T> __device__ T shift_left(T a, T count) {
    return count >= 0 && count < T(8 * sizeof(T)) ? a << count : 0;
}

template <class T> __device__ T shift_right(T a, T count) {
    return count >= 0 && count < T(8 * sizeof(T)) ? a >> count : -T(a < 0);
}

template <class T> __device__ T bit_count(T a) { return __popcll(a < 0 ? 0ull - a : a); }

template <class T> __device__ T bit_length(T a) { return 64 - __clzll(a < 0 ? 0ull - a : a); }

template <class T> __device__ T sign(T a) { return a != a ? a : T(a > 0) - T(a < 0); }

// Unlike fmin and fmax, these keep a NaN.
template <class T> __device__ T minimum(T a, T b) { return a < b || a != a ? a : b; }

template <class T> __device__ T maximum(T a, T b) { return a > b || a != a ? a : b; }

template <class T> __device__ T sigmoid(T x) {
    T small = exp(-fabs(x));
    return (x < 0 ? small : 1) / (1 + small);
}

template <class T> __device__ T zero_if_nan(T x) { return x != x ? 0 : x; }

// Threefry-2x32 with 20 rounds.
__device__ unsigned long long random_bits(unsigned long long key, unsigned long long counter) {
    const unsigned keys[3] = {unsigned(key), unsigned(key >> 32), unsigned(key ^ key >> 32) ^ 0x1BD11BDA};
    const int distances[8] = {13, 15, 26, 6, 17, 29, 16, 24};
    unsigned low = unsigned(counter) + keys[0], high = unsigned(counter >> 32) + keys[1];
    #pragma unroll
    for (int n = 0; n < 20; n++) {
        low += high;
        high = __funnelshift_l(high, high, distances[n % 8]) ^ low;
        if (n % 4 == 3) low += keys[(n / 4 + 1) % 3], high += keys[(n / 4 + 2) % 3] + n / 4 + 1;
    }
    return (unsigned long long)high << 32 | low;
}

// Every lane of the warp calls these, and says whether it is really `present`.
__device__ int lane_number() {
    return ((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x) % 32;
}

__device__ unsigned warp_ballot(bool value, bool present) { return __ballot_sync(~0u, value && present); }

template <class T> __device__ T warp_shuffle(T value, int source, bool present) {
    unsigned lanes = __ballot_sync(~0u, present);
    T other = __shfl_sync(~0u, value, source);
    return unsigned(source) < 32 && lanes >> source & 1 ? other : value;
}

// The same, where all 32 lanes take part.
template <class T> __device__ T full_warp_shuffle(T value, int source) {
    T other = __shfl_sync(~0u, value, source);
    return unsigned(source) < 32 ? other : value;
}
