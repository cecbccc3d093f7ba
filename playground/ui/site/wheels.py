"""Wheels as a browser gets them: ours from the installed package, and others without their bulk."""

from __future__ import annotations

import functools
import hashlib
import io
import re
import zipfile
from dataclasses import dataclass, replace
from importlib import metadata
from pathlib import Path

OURS = "kernel-playground"
PACKAGE = Path(__file__).parents[2]
# Tests, headers, type stubs and JupyterLab's files. Jedi reads the standard library's stubs.
_UNUSED = re.compile(
    r"^[^/]+\.data/|(^|/)tests/|^(?!playground/).*\.(a|h|c|pxd|pyx|map)$|^numpy/.*\.pyi$"
    r"|^jedi/third_party/(django-stubs|typeshed/stubs)/|^[^/]+/(lab|nb)extension/"
    r"|^playground/(notebooks|ui/site)/|(^|/)(__pycache__/|\.)"
)


@dataclass(frozen=True)
class Wheel:
    name: str
    version: str
    tag: str
    files: dict[str, bytes]

    @classmethod
    def read(cls, path: Path) -> Wheel:
        name, version, tag = path.stem.split("-", 2)
        with zipfile.ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
            files = {name: archive.read(name) for name in names if not _UNUSED.search(name)}
        return cls(name, version, tag, files)

    def with_bytecode(self, bytecode: dict[str, bytes]) -> Wheel:
        """Adds that of its own modules."""
        source_of = functools.partial(re.compile(r"__pycache__/([^.]+)\..*").sub, r"\1.py")
        own = {name: code for name, code in bytecode.items() if source_of(name) in self.files}
        return replace(self, files=self.files | own)

    def write(self, folder: Path) -> Path:
        """The name has a build tag from the content, so that no browser's cache serves it stale."""
        content = zipped(self.files)
        build = f"0{hashlib.sha256(content).hexdigest()[:8]}"
        path = folder / f"{self.name}-{self.version}-{build}-{self.tag}.whl"
        path.write_bytes(content)
        return path


def our_wheel() -> Wheel:
    """It names no dependency, since most of ours cannot be had in a browser."""
    version = metadata.version(OURS)
    paths = {path.relative_to(PACKAGE.parent).as_posix(): path for path in PACKAGE.rglob("*")}
    files = {
        name: path.read_bytes()
        for name, path in paths.items()
        if path.is_file() and not _UNUSED.search(name)
    }
    name, tag = OURS.replace("-", "_"), "py3-none-any"
    about = {
        "METADATA": f"Metadata-Version: 2.1\nName: {OURS}\nVersion: {version}\n",
        "WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        "RECORD": "".join(f"{name},,\n" for name in sorted(files)),
    }
    files |= {f"{name}-{version}.dist-info/{part}": text.encode() for part, text in about.items()}
    return Wheel(name, version, tag, files)


def zipped(files: dict[str, bytes]) -> bytes:
    """The same files give the same bytes."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in sorted(files):
            archive.writestr(zipfile.ZipInfo(name), files[name], zipfile.ZIP_DEFLATED)
    return content.getvalue()
