"""IR as CUDA C. It needs no GPU and none of NVIDIA's packages."""
