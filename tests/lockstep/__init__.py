"""Evaluates a kernel's text by the documented rules. It imports nothing from `playground`."""

from lockstep.interpreter import evaluate
from lockstep.memory import Launch

__all__ = ["Launch", "evaluate"]
