"""Checks and counts what a launch does, by watching it in the simulator."""

from playground.tools.checking.interface import check
from playground.tools.checking.trace import Trace

__all__ = ["Trace", "check"]
