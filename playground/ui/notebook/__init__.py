"""The `%%kernel` cell magic."""

from playground.ui.notebook.extension import load

__all__ = ["load"]
