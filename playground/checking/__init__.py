"""Checks and counts what a launch does, by watching it in the simulator."""

from playground.checking.interface import check
from playground.checking.trace import Trace

__all__ = ["Trace", "check"]
