"""Puts a new site in the place of the old one, and never touches what it did not make."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playground.ui.site import SiteError

MARKER = ".playground-site.json"


@contextmanager
def replacing(folder: Path) -> Iterator[Path]:
    if folder.exists() and any(folder.iterdir()) and not (folder / MARKER).exists():
        raise SiteError(f"{folder} is not empty, and `playground site` did not make it.")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "new")
        yield draft
        (draft / MARKER).write_text(json.dumps({"format": 1}))
        os.rename(folder, Path(scratch, "old"))
        os.rename(draft, folder)
