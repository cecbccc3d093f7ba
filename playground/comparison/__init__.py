"""Runs a kernel on several back ends, times it, and judges its results, all as plain data."""

from playground.comparison.interface import compare
from playground.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
