"""Source text, spans, and messages as data."""

from playground.compiler.diagnostics.errors import (
    BoundsError,
    CompileError,
    FallbackWarning,
    KernelError,
    LaunchError,
    PrecisionWarning,
    counted,
    suggestion,
)
from playground.compiler.diagnostics.source import Listing, Source, Span

__all__ = [
    "BoundsError",
    "CompileError",
    "FallbackWarning",
    "KernelError",
    "LaunchError",
    "Listing",
    "PrecisionWarning",
    "Source",
    "Span",
    "counted",
    "suggestion",
]
