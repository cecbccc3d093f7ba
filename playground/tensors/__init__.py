"""Lazy tensors: a graph of pending work, and the kernels that are written for it."""
