"""A Hypothesis strategy for race-free kernels whose results are exact on every adapter."""

from kernel_writer.kernels import TAPE_BYTES, TAPES, Case, tapes, write_case

__all__ = ["TAPES", "TAPE_BYTES", "Case", "tapes", "write_case"]
