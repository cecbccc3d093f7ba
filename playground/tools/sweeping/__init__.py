"""Checks and times kernels over a range of sizes, and finds where one overtakes another."""
