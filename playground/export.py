"""For nbconvert's configuration files."""

from playground.ui.export import configure

__all__ = ["configure"]
