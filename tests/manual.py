"""Reads the pages of the manual, for the tests that keep them true."""

import doctest
import re
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
PAGES = [
    "README.md",
    "CHANGELOG.md",
    *sorted(path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")),
]
EXTENDING = "docs/contributing/extending.md"  # its blocks are changes to the package
_EXAMPLE = re.compile(r"^```python\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.M | re.S)
_TIME = re.compile(r"[\d.]+ (?:ns|µs|ms|s)\b")


class Example(NamedTuple):
    """A `python` block, and the `text` block straight after it, or an empty string."""

    code: str
    output: str


def read(page):
    return (ROOT / page).read_text("utf-8")


def examples(page):
    return [Example(*found) for found in _EXAMPLE.findall(read(page))]


def is_excerpt(shown, printed):
    """Whether `shown` is a part of `printed`. Times and spacing may differ; `...` is any text."""
    shown, printed = (" ".join(_TIME.sub("TIME", text).split()) for text in (shown, printed))
    return doctest.OutputChecker().check_output(f"...{shown}...", printed, doctest.ELLIPSIS)
