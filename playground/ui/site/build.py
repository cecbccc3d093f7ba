"""The steps that make a site."""

from __future__ import annotations

import tempfile
from pathlib import Path

from playground.ui.site import contents, destination, lite, pyodide


def build_site(folder: Path, teachers: Path | None = None) -> None:
    with destination.replacing(folder) as site, tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch, "files")
        contents.gather(files, teachers)
        lite.build_application(site, files, Path(scratch, "lite"))
        lite.configure(site, pyodide.add_python(site, lite.kernel_extension()))
        (site / ".nojekyll").touch()  # or GitHub Pages leaves out names that begin with _
