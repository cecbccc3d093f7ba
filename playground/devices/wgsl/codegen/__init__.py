"""Writes a kernel's IR as WGSL. It needs no device."""
