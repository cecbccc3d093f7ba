"""Stands in for a user who changes a number in a kernel, so that no cache has seen its text."""

from __future__ import annotations

import linecache
import secrets
from typing import Any


def edited(text: str, **names: object) -> Any:
    """The function `sigmoid` of the text, with a new `{limit}`, which no input comes near."""
    limit = 100 + secrets.randbelow(2**23)
    source, filename = text.format(limit=float(limit)), f"<edit {limit}>"
    linecache.cache[filename] = len(source), None, source.splitlines(keepends=True), filename
    namespace = {"__name__": __name__, **names}
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return namespace["sigmoid"]
