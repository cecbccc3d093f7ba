// Text on the device: a cipher in place, and a histogram drawn with characters.
#include <ctype.h>
#include <stdio.h>
#include <string.h>

__global__ void rotate_and_count(char *text, int length, int *counts) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= length || text[i] < 'a' || text[i] > 'z') return;
    atomicAdd(counts + (text[i] - 'a') / 4, 1);
    text[i] = 'a' + (text[i] - 'a' + 13) % 26;
}

int main() {
    char text[64], label[8];
    strcpy(text, "Many threads make "
                 "light work, 32 at a time.");
    int length = strlen(text), counts[7] = {0};
    char *d_text;
    int *d_counts;
    cudaMalloc((void **)&d_text, length + 1);
    cudaMalloc((void **)&d_counts, sizeof(counts));
    cudaMemcpy(d_text, text, length + 1, cudaMemcpyHostToDevice);
    cudaMemcpy(d_counts, counts, sizeof(counts), cudaMemcpyHostToDevice);
    rotate_and_count<<<2, 32>>>(d_text, length, d_counts);
    cudaMemcpy(text, d_text, length + 1, cudaMemcpyDeviceToHost);
    cudaMemcpy(counts, d_counts, sizeof(counts), cudaMemcpyDeviceToHost);
    printf("\"%s\"\t(%d)\n", text, length);
    for (int bin = 0; bin < 7; bin++) {
        snprintf(label, sizeof label, "%c-%c", toupper('a' + 4 * bin), bin == 6 ? 'Z' : 'D' + 4 * bin);
        printf("%s %.*s\n", label, counts[bin], "####################");
    }
    cudaFree(d_text);
    cudaFree(d_counts);
    return 0;
}
