"""The `%%kernel` cell magic."""

from playground.notebook.extension import load

__all__ = ["load"]
