"""Runs a kernel on several back ends, times it, and judges its results, all as plain data."""
