"""The steps that make a site."""

from __future__ import annotations

import tempfile
from pathlib import Path

from playground.ui.site import contents, destination, downloads, lite, pyodide, start_page


def build_site(folder: Path, teachers: Path | None = None) -> int:
    """Returns its size in bytes. Both paths are resolved. `folder` changes only at the end."""
    chosen = contents.choose(teachers, folder) if teachers else contents.Contents()
    destination.check(folder)
    if teachers:
        print(contents.describe(chosen), flush=True)
    downloads.pyodide()
    downloads.wheels()
    with tempfile.TemporaryDirectory(prefix="playground-") as name:
        scratch = Path(name).resolve()
        site, files = scratch / "site", scratch / "files"
        print("Building JupyterLite, with the notebooks", flush=True)
        notebooks = contents.gather(files, chosen)
        lite.build_application(site, files, scratch / "lite")
        print("Adding Python and its packages", flush=True)
        lite.configure(site, pyodide.add_python(site, lite.kernel_extension()))
        (site / "index.html").write_text(start_page.render(notebooks), encoding="utf-8")
        (site / ".nojekyll").touch()  # or GitHub Pages leaves out names that begin with _
        destination.install(site, folder)
        return sum(path.stat().st_size for path in site.rglob("*") if path.is_file())
