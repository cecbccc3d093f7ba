"""The site's Python: Pyodide, the wheels, and the lock file that lists them."""

from __future__ import annotations

import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

from jupyterlite_pyodide_kernel.constants import PYODIDE_CDN_URL
from packaging.utils import canonicalize_name

from playground.ui.site import downloads
from playground.ui.site.wheels import Wheel, our_wheel

FOLDER = f"static/pyodide-{downloads.PYODIDE}"  # its files keep their names in a new version
_LOCK = "pyodide-lock.json"
_KERNELS_OWN = ("ipykernel-*", "piplite-*", "pyodide_kernel-*", "widgetsnbextension-4*")


def add_python(site: Path, kernel_extension: Path) -> dict[str, Any]:
    """Returns the kernel's settings, which load every wheel while Pyodide itself starts."""
    folder = site / FOLDER
    shutil.copytree(downloads.pyodide(), folder)
    sources = sorted(downloads.wheels().glob("*.whl"))
    sources += [path for name in _KERNELS_OWN for path in kernel_extension.rglob(f"{name}.whl")]

    def slim(into: Path) -> None:
        for source in sources:
            Wheel.read(source).write(into)

    key = repr([path.name for path in sources]).encode()
    key += Path(__file__).with_name("wheels.py").read_bytes()
    shutil.copytree(downloads.cached("slim", key, slim), folder, dirs_exist_ok=True)
    our_wheel().write(folder)

    shipped = dict(map(_entry, sorted(folder.glob("*.whl"))))
    lock = json.loads((folder / _LOCK).read_bytes())
    # The rest of Pyodide's distribution stays where it is, for a notebook that imports from it.
    for entry in lock["packages"].values():
        entry["file_name"] = f"{PYODIDE_CDN_URL}/{entry['file_name']}"
    lock["packages"] |= shipped
    content = json.dumps(lock).encode()
    (folder / _LOCK).write_bytes(content)
    return {
        "pyodideUrl": f"./{FOLDER}/pyodide.mjs",
        "loadPyodideOptions": {
            "lockFileURL": f"./{FOLDER}/{_LOCK}?{hashlib.sha256(content).hexdigest()[:8]}",
            "packages": list(shipped),
        },
    }


def _entry(wheel: Path) -> tuple[str, dict[str, Any]]:
    name, version, _ = wheel.name.split("-", 2)
    return canonicalize_name(name), {
        "name": canonicalize_name(name),
        "version": version,
        "file_name": wheel.name,
        "sha256": hashlib.sha256(wheel.read_bytes()).hexdigest(),
        "install_dir": "site",
        "package_type": "package",
        "imports": [],
        "depends": [],
    }
