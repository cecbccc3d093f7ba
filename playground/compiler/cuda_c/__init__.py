"""The CUDA C front end: from a file or cell to the same IR that Python kernels have."""
