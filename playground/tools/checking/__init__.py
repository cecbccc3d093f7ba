"""Checks and counts what a launch does, by watching it in the simulator."""
