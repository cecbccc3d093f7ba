// One thread, one element.
#include <cuda_runtime.h>
#include <math.h>
#include <stdint.h>

__global__ void vector_add(const float *a, const float *b, float *c, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) c[i] = a[i] + b[i];
}

extern "C" __global__ void saxpy_grid_stride(size_t n, float alpha, const float *__restrict__ x,
                                             float *__restrict__ y) {
    for (size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = alpha * __ldg(&x[i]) + y[i];
}

#define GELU_SCALE sqrtf(2.0f / M_PI)

__global__ void __launch_bounds__(128) gelu(float *out, const float *in, int n) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    const float x = in[i];
    out[i] = 0.5f * x * (1.0f + tanhf(GELU_SCALE * (x + 0.044715f * x * x * x)));
}

// Four floats a thread, and then the few that are left.
__global__ void relu_float4(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n / 4) {
        float4 v = reinterpret_cast<const float4 *>(in)[i];
        v.x = fmaxf(v.x, 0.f);
        v.y = fmaxf(v.y, 0.f);
        v.z = fmaxf(v.z, 0.f);
        v.w = fmaxf(v.w, 0.f);
        ((float4 *)out)[i] = v;
    }
    if (i < n % 4) out[n - 1 - i] = in[n - 1 - i] > 0 ? in[n - 1 - i] : 0;
}

__global__ void polynomial_double(const double *x, double *y, int n) {
    const double coefficients[] = {1.0 / 3, -2.5, 1e-3, 7};
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    if (i < n) {
        double total = 0;
        for (int k = 0; k < (int)(sizeof(coefficients) / sizeof(coefficients[0])); ++k)
            total = total * x[i] + coefficients[k];
        y[i] = total + sqrt(fabs(x[i]));
    }
}

__global__ void maths_names(const float *in, float *out, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    float x = in[i], s, c;
    float *row = out + i * 16;
    sincosf(x, &s, &c);
    *row++ = s;
    *row++ = c;
    *row++ = expf(x) + __expf(-x);
    *row++ = logf(fabsf(x) + 1) + log2f(x * x + 2) + log10f(3 + x);
    *row++ = rsqrtf(x * x + 1);
    *row++ = powf(fabsf(x), 1.5f);
    *row++ = floorf(x * 3) + ceilf(x * 5);
    *row++ = roundf(x * 4) + truncf(x * 2) + rintf(x);
    *row++ = fmodf(x * 4, 1.5f);
    *row++ = atan2f(x, 0.5f);
    *row++ = erff(x);
    *row++ = fmaf(x, x, -1.0f);
    *row++ = copysignf(2.0f, x);
    *row++ = __saturatef(x);
    *row++ = __fdividef(x, 3.0f) + exp2f(x);
    *row++ = hypotf(x, 2.0f) + min(x, 0.25f) + max(i, 3);
}

__global__ void quantize_int8(const float *x, int8_t *q, float scale, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) q[i] = static_cast<int8_t>(max(-127, min(127, __float2int_rn(x[i] * scale))));
}

__global__ void add_3d(const int *a, const int *b, int *c, int nx, int ny, int nz) {
    int x = blockIdx.x * blockDim.x + threadIdx.x;
    int y = blockIdx.y * blockDim.y + threadIdx.y;
    int z = blockIdx.z * blockDim.z + threadIdx.z;
    if (x < nx && y < ny && z < nz) {
        int at = (z * ny + y) * nx + x;
        c[at] = a[at] + b[at];
    }
}
