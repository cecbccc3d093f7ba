"""Kernel Playground: GPU kernels as Python, on any GPU and on the CPU's vector units."""
