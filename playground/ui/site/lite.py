"""Runs JupyterLite's own builder, with just the extensions that the site needs."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from importlib import metadata
from pathlib import Path
from typing import Any

from playground.ui.site import SiteError, downloads
from playground.ui.site.wheels import OURS, PACKAGE

KERNEL = {"name": "python", "display_name": "Python (Pyodide)", "language": "python"}
_KERNEL_PLUGIN = "@jupyterlite/pyodide-kernel-extension:kernel"
_SETTINGS = {
    "@jupyterlab/apputils-extension:themes": {"adaptive-theme": True},
    "@jupyterlab/docmanager-extension:plugin": {"autosaveInterval": 2},
    # Each notebook has a Python of its own, whose memory is then given back.
    "@jupyterlab/notebook-extension:tracker": {"kernelShutdown": True},
}
# Hosts let a browser keep files for minutes or days, but settings, listings and notebooks keep
# their names when the site is rebuilt. So the page asks each time whether they have changed.
_REVALIDATE = """<script>
      const plainFetch = fetch;
      fetch = (resource, options) => plainFetch(resource, { cache: "no-cache", ...options });
    </script>
    """


def kernel_extension() -> Path:
    return _installed_extension("jupyterlite-pyodide-kernel")


def _our_extension() -> Path:
    """An editable install keeps the copy that it made, so the checkout's own comes first."""
    built = PACKAGE.parent / "extension" / "prebuilt"
    return built if built.is_dir() else _installed_extension(OURS)


def _installed_extension(distribution: str) -> Path:
    for file in metadata.files(distribution) or ():
        if file.name == "package.json" and "labextensions" in file.parts:
            return Path(file.locate()).resolve().parent
    raise SiteError(f"{distribution} lacks its JupyterLab extension. Install it again with pip.")


def build_application(site: Path, files: Path, scratch: Path) -> None:
    # The widgets' JavaScript comes from the same wheels as their Python.
    widgets = [
        wheel
        for name in ("anywidget", "jupyterlab_widgets")
        for wheel in downloads.wheels().glob(f"{name}-*.whl")
    ]
    build = {
        "apps": ["lab"],
        "output_dir": str(site),
        "contents": [str(files)],
        "ignore_contents": [],
        "ignore_sys_prefix": True,
        "federated_extensions": list(map(str, [kernel_extension(), _our_extension(), *widgets])),
        "no_sourcemaps": True,
        "no_libarchive": True,
    }
    scratch.mkdir()
    (scratch / "jupyter_lite_config.json").write_text(json.dumps({"LiteBuildConfig": build}))
    (scratch / "overrides.json").write_text(json.dumps(_SETTINGS))
    done = subprocess.run(
        [sys.executable, "-m", "jupyterlite_core", "build"],
        cwd=scratch,
        env={name: value for name, value in os.environ.items() if "JUPYTERLITE" not in name},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
    )
    if done.returncode:
        raise SiteError(f"JupyterLite's builder failed:\n{done.stdout[-3000:]}")


def configure(site: Path, kernel_settings: dict[str, Any]) -> None:
    path = site / "jupyter-lite.json"
    document = json.loads(path.read_bytes())
    document["jupyter-config-data"] |= {
        "appName": "Kernel Playground",
        "defaultKernelName": KERNEL["name"],
        "faviconUrl": "./icon-120x120.png",  # the default has 300 kB
        "exposeAppInBrowser": True,
        "kernelPlaygroundSite": True,  # for our extension
        "litePluginSettings": {_KERNEL_PLUGIN: kernel_settings},
    }
    path.write_text(json.dumps(document, indent=1))
    page = site / "lab" / "index.html"
    page.write_bytes(page.read_bytes().replace(b"<link", f"{_REVALIDATE}<link".encode(), 1))
