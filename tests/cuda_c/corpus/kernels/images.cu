// Pictures: two-dimensional grids, and bytes.
#define CHANNELS 3
#define BLUR_RADIUS 2

typedef unsigned char uchar;

__global__ void to_grey(uchar *grey, const uchar *rgb, int width, int height) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col < width && row < height) {
        int pixel = row * width + col;
        uchar r = rgb[pixel * CHANNELS], g = rgb[pixel * CHANNELS + 1], b = rgb[pixel * CHANNELS + 2];
        // These weights are exact in binary, so a fused multiply-add rounds no differently.
        grey[pixel] = 0.25f * r + 0.625f * g + 0.125f * b;
    }
}

__global__ void box_blur(const unsigned char *in, unsigned char *out, int w, int h) {
    int col = blockIdx.x * blockDim.x + threadIdx.x;
    int row = blockIdx.y * blockDim.y + threadIdx.y;
    if (col >= w || row >= h) return;
    int total = 0, count = 0;
    for (int dy = -BLUR_RADIUS; dy <= BLUR_RADIUS; ++dy) {
        for (int dx = -BLUR_RADIUS; dx <= BLUR_RADIUS; ++dx) {
            int y = row + dy, x = col + dx;
            if (y < 0 || y >= h || x < 0 || x >= w) continue;
            total += in[y * w + x];
            count++;
        }
    }
    out[row * w + col] = (unsigned char)(total / count);
}

__global__ void invert_uchar4(uchar4 *image, int pixels) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < pixels) {
        uchar4 p = image[i];
        image[i] = make_uchar4(255 - p.x, 255 - p.y, 255 - p.z, p.w);
    }
}

__device__ __forceinline__ int clamp_to(int v, int low, int high) { return min(max(v, low), high); }

__global__ void sobel(const uchar *in, short *edges, int w, int h) {
    const int weights[3][3] = {{-1, 0, 1}, {-2, 0, 2}, {-1, 0, 1}};
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h) return;
    int gx = 0, gy = 0;
    for (int j = 0; j < 3; j++)
        for (int i = 0; i < 3; i++) {
            int v = in[clamp_to(y + j - 1, 0, h - 1) * w + clamp_to(x + i - 1, 0, w - 1)];
            gx += weights[j][i] * v;
            gy += weights[i][j] * v;
        }
    edges[y * w + x] = abs(gx) - abs(gy);
}

// In fixed point with 12 bits of fraction, so that the counts are exact everywhere.
__global__ void mandelbrot(int *counts, int w, int h, int limit) {
    int px = blockIdx.x * blockDim.x + threadIdx.x, py = blockIdx.y * blockDim.y + threadIdx.y;
    if (px >= w || py >= h) return;
    int cx = (px * 3 << 12) / w - (2 << 12), cy = (py * 2 << 12) / h - (1 << 12);
    int x = 0, y = 0, n = 0;
    while (n < limit && x * x + y * y <= 4 << 24) {
        int next = ((x * x - y * y) >> 12) + cx;
        y = (x * y >> 11) + cy;
        x = next;
        ++n;
    }
    counts[py * w + px] = n;
}

__global__ void game_of_life(const bool *now, bool *next, int w, int h) {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
    if (x >= w || y >= h) return;
    int alive = -now[y * w + x];
    for (int dy = -1; dy < 2; dy++)
        for (int dx = -1; dx < 2; dx++) alive += now[(y + dy + h) % h * w + (x + dx + w) % w];
    next[y * w + x] = alive == 3 || (alive == 2 && now[y * w + x]);
}
