"""Source text, spans, and messages as data."""

from playground.diagnostics.errors import (
    BoundsError,
    CompileError,
    FallbackWarning,
    KernelError,
    LaunchError,
    PrecisionWarning,
    suggestion,
)
from playground.diagnostics.source import Listing, Source, Span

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
    "suggestion",
]
