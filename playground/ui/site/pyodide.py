"""The site's Python: Pyodide, the wheels, and the lock file that lists them."""

from __future__ import annotations

import hashlib
import json
import shutil
import zipfile
from functools import partial
from pathlib import Path
from typing import Any

from jupyterlite_pyodide_kernel.constants import PYODIDE_CDN_URL
from packaging.utils import canonicalize_name

from playground.ui.site import bytecode, downloads
from playground.ui.site.wheels import Wheel, our_wheel, zipped

FOLDER = f"static/pyodide-{downloads.PYODIDE}"  # its files keep their names in a new version
_LOCK = "pyodide-lock.json"
_STDLIB = "python_stdlib.zip"
_RECIPE = ("bytecode.py", "pyodide.py", "wheels.py")
# Bytecode for all the rest would cost more to fetch than it saves.
_LOADED_AT_START = (
    *("piplite", "pyodide_kernel", "anywidget", "gzip", "runpy"),
    *("numpy.ma", "numpy.polynomial", "numpy.random", "numpy.typing"),
    *("pygments.lexers.python", "pygments.lexers.wgsl", "statistics", "concurrent.futures.thread"),
)
_KERNELS_OWN = ("ipykernel-*", "piplite-*", "pyodide_kernel-*", "widgetsnbextension-4*")


def add_python(site: Path, kernel_extension: Path) -> dict[str, Any]:
    """Returns the kernel's settings, which load every wheel while Pyodide itself starts."""
    folder = site / FOLDER
    shutil.copytree(downloads.pyodide(), folder)
    sources = sorted(downloads.wheels().glob("*.whl"))
    sources += [path for name in _KERNELS_OWN for path in kernel_extension.rglob(f"{name}.whl")]
    ours = our_wheel()
    recipe = b"".join(Path(__file__).with_name(name).read_bytes() for name in _RECIPE)
    recipe += downloads.PYODIDE.encode()
    for name, key, fill in [
        ("packages", repr([path.name for path in sources]).encode(), partial(_others, sources)),
        ("ours", repr(sorted(ours.files.items())).encode(), partial(_ours, ours)),
    ]:
        shutil.copytree(downloads.cached(name, recipe + key, fill), folder, dirs_exist_ok=True)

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


def _others(sources: list[Path], into: Path) -> None:
    print("Compiling the packages, which later builds reuse", flush=True)
    wheels = list(map(Wheel.read, sources))
    files = {name: content for wheel in wheels for name, content in wheel.files.items()}
    packages, stdlib = bytecode.of_imported(files, _LOADED_AT_START)
    for wheel in wheels:
        wheel.with_bytecode(packages).write(into)
    with zipfile.ZipFile(downloads.pyodide() / _STDLIB) as archive:
        stdlib |= {name: archive.read(name) for name in archive.namelist()}
    (into / _STDLIB).write_bytes(zipped(stdlib))


def _ours(wheel: Wheel, into: Path) -> None:
    print("Compiling Kernel Playground, which later builds reuse", flush=True)
    wheel.with_bytecode(bytecode.of_all(wheel.files)).write(into)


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
