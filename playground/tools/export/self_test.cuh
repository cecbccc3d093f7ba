// The bytes of an array, from lines of base64.
inline std::vector<unsigned char> decoded(const char* const* lines) {
    std::vector<unsigned char> bytes;
    unsigned bits = 0, count = 0;
    for (; *lines; lines++)
        for (const char* at = *lines; *at && *at != '='; at++) {
            char c = *at;
            bits = bits << 6 | (c >= 'a' ? c - 71 : c >= 'A' ? c - 65 : c >= '0' ? c + 4 : c == '+' ? 62 : 63);
            count += 6;
            if (count >= 8) bytes.push_back((unsigned char)(bits >> (count -= 8)));
        }
    return bytes;
}

inline void require(cudaError_t status) {
    if (status == cudaSuccess) return;
    printf("FAILED: %s\n", cudaGetErrorString(status));
    exit(1);
}

// With no lines it is full of junk, which the kernel has to overwrite.
template <class T> T* on_device(size_t size, const char* const* lines) {
    T* array;
    require(cudaMalloc(&array, (size ? size : 1) * sizeof(T)));
    if (!lines) require(cudaMemset(array, JUNK, size * sizeof(T)));
    else if (size) require(cudaMemcpy(array, decoded(lines).data(), size * sizeof(T), cudaMemcpyHostToDevice));
    return array;
}

template <class T> double widened(T value) { return sizeof(T) == 2 ? (double)(float)value : (double)value; }

// NaN comes last. The bytes tell apart the 64-bit integers that a double cannot.
template <class T> bool precedes(T a, T b) {
    double p = widened(a), q = widened(b);
    return p == q ? memcmp(&a, &b, sizeof(T)) < 0 : p < q || (p == p && q != q);
}

// An element matches within atol + rtol * |expected|. Up to `jumps` others may be out by as much
// as `largest_jump`, where rounding was seen to put elements on the other side of a threshold.
struct Allowance { double rtol, atol; size_t jumps; double largest_jump; bool any_order; };

template <class T> bool matches(const char* name, const T* array, size_t size, const char* const* lines, Allowance allowed) {
    if (!size) return true;
    std::vector<T> got(size), expected(size);
    require(cudaMemcpy(got.data(), array, size * sizeof(T), cudaMemcpyDeviceToHost));
    memcpy(expected.data(), decoded(lines).data(), size * sizeof(T));
    if (allowed.any_order) {
        std::sort(got.begin(), got.end(), precedes<T>);
        std::sort(expected.begin(), expected.end(), precedes<T>);
    }
    size_t jumps = 0, wrong = 0, first = 0;
    for (size_t i = 0; i < size; i++) {
        double a = widened(got[i]), b = widened(expected[i]);
        if (!memcmp(&got[i], &expected[i], sizeof(T)) || (a != a && b != b)) continue;
        double error = std::isfinite(a) && std::isfinite(b) ? fabs(a - b) : 1e308;
        if (allowed.rtol > 0 && error < 1e308 && error <= allowed.atol + allowed.rtol * fabs(b)) continue;
        if (jumps < allowed.jumps && error <= allowed.largest_jump) jumps++;
        else if (!wrong++) first = i;
    }
    if (wrong)
        printf("%s: %zu of %zu elements differ. Element %zu is %.17g, and %.17g was expected.\n",
               name, wrong, size, first, widened(got[first]), widened(expected[first]));
    return !wrong;
}
