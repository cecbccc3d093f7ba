"""Benchmarks. docs/reference/performance.md has their results."""
