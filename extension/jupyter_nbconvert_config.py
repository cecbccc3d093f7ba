"""Installed with Kernel Playground, so that `jupyter nbconvert` keeps its outputs' pictures."""

from playground.export import configure

configure(get_config())  # noqa: F821 (Jupyter supplies it)
