"""Checks and counts what a launch does, by watching it in the simulator."""

from playground.tools.checking.interface import Trace, check

__all__ = ["Trace", "check"]
