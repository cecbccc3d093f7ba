"""Writes a kernel's IR as Numba Python over the names in `lanes`. It needs no Numba."""
