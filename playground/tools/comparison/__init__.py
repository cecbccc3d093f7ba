"""Runs a kernel on several back ends, times it, and judges its results, all as plain data."""

from playground.tools.comparison.interface import compare
from playground.tools.comparison.result import Comparison

__all__ = ["Comparison", "compare"]
