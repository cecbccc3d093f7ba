"""Runs threads as SIMD lanes, through Numba. docs/architecture.md explains the model."""
