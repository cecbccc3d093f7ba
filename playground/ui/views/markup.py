"""Pieces of HTML that survive in an untrusted notebook, and suit any theme and any width.

Such a notebook's HTML loses `<style>` and `<svg>`, so these have only inline styles and images.
"""

from __future__ import annotations

import base64
import html
from collections.abc import Iterable

# Mid tones, which can be read on a light page and on a dark one.
GOOD, BAD, WARN, NEUTRAL = "#2e9150", "#dc4840", "#b97a0a", "#7f8fa6"
FAINT = "color:#7d8590"
# How all our HTML begins. These classes stop MathJax from typesetting a user's dollar signs.
OPENING = '<div class="tex2jax_ignore mathjax_ignore"'


def output(body: str) -> str:
    """In less room than its least width, the output scrolls sideways."""
    return f'{OPENING} style="min-width:260px">{body}</div>'


def image(data: bytes, kind: str, description: str, style: str = "") -> str:
    address = f"data:image/{kind};base64,{base64.b64encode(data).decode('ascii')}"
    return optional(f'<img src="{address}" alt="{html.escape(description)}" style="{style}">')


def optional(markup: str) -> str:
    """Hides tags that nbconvert's own sanitiser would print as text.

    It drops the style and keeps the class, which its pages hide. See `playground.export`.
    """
    return f'<span class="hidden" style="display:inline">{markup}</span>'


def details(title: str, body: str, opened: bool = False) -> str:
    summary = f'<summary style="cursor:pointer;display:list-item">{title}</summary>'
    return f"<details{' open' * opened}>{summary}{body}</details>"


def scrolling(markup: str) -> str:
    """For what cannot wrap. It scrolls by itself, so the text around it stays in view."""
    return f'<div style="max-width:100%;overflow-x:auto">{markup}</div>'


def table(rows: Iterable[str], margin: str = "6px 0") -> str:
    body = "".join(f'<tr style="background:none">{row}</tr>' for row in rows)
    style = f"margin:{margin};border-collapse:collapse;table-layout:auto"
    return scrolling(f'<table style="{style}">{body}</table>')


def code(markup: str, style: str = "") -> str:
    """Lines that keep their columns. An export's `<pre>` is not monospaced by itself."""
    plain = "margin:2px 0;background:none;overflow:auto;white-space:pre;font-family:monospace"
    return f'<pre style="{plain};{style}">{markup}</pre>'
