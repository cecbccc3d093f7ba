"""The `cuda` back end: CUDA C, compiled by NVRTC and run by NVIDIA's own driver."""
