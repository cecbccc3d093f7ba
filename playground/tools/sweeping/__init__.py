"""Checks and times kernels over a range of sizes, and finds where one overtakes another."""

from playground.tools.sweeping.interface import sweep

__all__ = ["sweep"]
