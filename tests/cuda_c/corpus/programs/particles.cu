// An array of structs, stepped on the device and on the host by the same method.
#include <cstdio>
#include <cstring>

enum Kind { LIGHT, HEAVY };

struct Particle {
    float2 position, velocity;
    Kind kind;
    int bounces;

    __host__ __device__ void advance(float dt) {
        velocity.y -= (kind == HEAVY ? 8 : 4) * dt;
        position.x += velocity.x * dt;
        position.y += velocity.y * dt;
        if (position.y < 0) {
            position.y = -position.y;
            velocity.y *= -0.5f;
            ++bounces;
        }
    }
};

__global__ void advance_all(Particle *particles, int n, float dt) {
    int i = threadIdx.x + blockIdx.x * blockDim.x;
    if (i < n) particles[i].advance(dt);
}

int main() {
    const int n = 37;
    Particle *here = new Particle[n], back[n], *there;
    memset(here, 0, n * sizeof(Particle));
    for (int i = 0; i < n; i++) {
        here[i].position = make_float2(i, 1 + i % 5);
        here[i].velocity.x = 0.5f * (i % 3 - 1);
        here[i].kind = i % 2 ? HEAVY : LIGHT;
    }
    cudaMalloc(&there, n * sizeof(Particle));
    cudaMemcpy(there, here, n * sizeof(Particle), cudaMemcpyHostToDevice);
    for (int step = 0; step < 8; step++) {
        advance_all<<<2, 32>>>(there, n, 0.25f);
        for (int i = 0; i < n; i++) here[i].advance(0.25f);
    }
    cudaMemcpy(back, there, sizeof(back), cudaMemcpyDeviceToHost);
    printf("%zu bytes each, and the two %s\n", sizeof(Particle), memcmp(here, back, sizeof(back)) ? "differ" : "agree");
    for (int i = 0; i < n; i += 9)
        printf("%2d: (%g, %g) after %d\n", i, back[i].position.x, back[i].position.y, back[i].bounces);
    cudaFree(there);
    delete[] here;
}
