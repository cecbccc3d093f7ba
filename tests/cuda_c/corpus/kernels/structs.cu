// Structs, with methods and operators, in arrays and as arguments.

struct Vec3 {
    float x, y, z;
    Vec3() = default;
    __host__ __device__ Vec3(float x, float y, float z) : x(x), y(y), z(z) {}
    __device__ Vec3 operator-(const Vec3 &other) const { return Vec3(x - other.x, y - other.y, z - other.z); }
    __device__ Vec3 &operator+=(const Vec3 &other) {
        x += other.x, y += other.y, z += other.z;
        return *this;
    }
    __device__ float dot(Vec3 other) const { return x * other.x + y * other.y + this->z * other.z; }
};

__device__ Vec3 operator*(float scale, const Vec3 &v) { return {scale * v.x, scale * v.y, scale * v.z}; }

typedef struct {
    float x, y, z, vx, vy, vz;
} Body;

#define SOFTENING 1e-1f

__global__ void body_forces(Body *bodies, float dt, int n) {
    int i = blockDim.x * blockIdx.x + threadIdx.x;
    if (i >= n) return;
    Body *self = &bodies[i];
    Vec3 pull(0, 0, 0);
    for (int j = 0; j < n; j++) {
        Vec3 apart = Vec3(bodies[j].x, bodies[j].y, bodies[j].z) - Vec3(self->x, self->y, self->z);
        float inverse = rsqrtf(apart.dot(apart) + SOFTENING);
        pull += inverse * inverse * inverse * apart;
    }
    self->vx += dt * pull.x;
    self->vy += dt * pull.y;
    (*self).vz += dt * pull.z;
}

__device__ float3 attract(float4 self, float4 other, float3 so_far) {
    float3 r = make_float3(other.x - self.x, other.y - self.y, other.z - self.z);
    float squared = r.x * r.x + r.y * r.y + r.z * r.z + SOFTENING;
    float s = other.w / sqrtf(squared * squared * squared);
    so_far.x += r.x * s;
    so_far.y += r.y * s;
    so_far.z += r.z * s;
    return so_far;
}

__global__ void body_forces_tiled(const float4 *bodies, float3 *pulls, int n) {
    extern __shared__ float4 tile[];
    const float4 nothing = {0.f, 0.f, 0.f, 0.f};
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float4 self = i < n ? bodies[i] : nothing;
    float3 pull = {0.0f, 0.0f, 0.0f};
    for (int first = 0; first < n; first += blockDim.x) {
        tile[threadIdx.x] = first + threadIdx.x < n ? bodies[first + threadIdx.x] : nothing;
        __syncthreads();
        for (int j = 0; j < blockDim.x; j++) pull = attract(self, tile[j], pull);
        __syncthreads();
    }
    if (i < n) pulls[i] = pull;
}

struct Sphere {
    Vec3 centre;
    float radius;
    int colour;
    __device__ bool hit(float x, float y, float *depth) const {
        float dx = x - centre.x, dy = y - centre.y, left = radius * radius - dx * dx - dy * dy;
        if (left <= 0) return false;
        *depth = centre.z + sqrtf(left);
        return true;
    }
};

__constant__ Sphere spheres[5];

__global__ void trace_rays(int *picture, int side) {
    int x = threadIdx.x + blockIdx.x * blockDim.x, y = threadIdx.y + blockIdx.y * blockDim.y;
    if (x >= side || y >= side) return;
    float nearest = -1e9f, depth;
    int colour = 0;
    for (const Sphere &sphere : spheres)
        if (sphere.hit(x, y, &depth) && depth > nearest) nearest = depth, colour = sphere.colour;
    picture[y * side + x] = colour;
}

struct Affine {
    float scale, shift;
    int count;
};

__global__ void apply_affine(Affine map, float *x) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < map.count) x[i] = x[i] * map.scale + map.shift;
}

template <typename T>
class Complex {
  public:
    __device__ Complex(T re = 0, T im = 0) : re_(re), im_(im) {}
    __device__ Complex operator*(const Complex &o) const {
        return Complex(re_ * o.re_ - im_ * o.im_, re_ * o.im_ + im_ * o.re_);
    }
    __device__ Complex operator+(const Complex &o) const { return Complex(re_ + o.re_, im_ + o.im_); }
    __device__ T real() const { return re_; }
    __device__ T imag() const { return im_; }

  private:
    T re_, im_;
};

__global__ void fourier_transform(const float2 *x, float2 *y, int n) {
    int k = threadIdx.x;
    Complex<float> sum;
    for (int j = 0; j < n; j++) {
        float angle = -2 * 3.14159265358979f * (j * k % n) / n;
        sum = sum + Complex<float>(x[j].x, x[j].y) * Complex<float>(cosf(angle), sinf(angle));
    }
    y[k].x = sum.real();
    y[k].y = sum.imag();
}

struct Stack {
    int items[12];
    int size = 0;
    __device__ void push(int item) { items[size++] = item; }
    __device__ int pop() { return items[--size]; }
    __device__ bool empty() const { return !size; }
};

__global__ void reverse_digits(const int *x, int *y, int n) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n) return;
    Stack digits;
    for (int rest = x[i]; rest; rest /= 10) digits.push(rest % 10);
    int result = 0;
    for (int place = 1; !digits.empty(); place *= 10) result += digits.pop() * place;
    y[i] = result;
}
