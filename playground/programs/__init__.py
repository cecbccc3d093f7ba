"""Whole CUDA C programs: their host code, the libraries that it calls, and its launches."""
