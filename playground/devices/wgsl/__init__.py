"""Runs kernels on any GPU, as WGSL through wgpu."""
