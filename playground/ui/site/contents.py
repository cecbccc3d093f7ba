"""The files that a learner finds on the site: ours, and the teacher's."""

from __future__ import annotations

import json
import re
import shutil
import unicodedata
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat

from playground.teaching.marking.submissions import WORK_MARKER
from playground.teaching.materials import copy_notebooks, shipped_notebooks
from playground.ui.site import SiteError, bulleted
from playground.ui.site.destination import MARKER
from playground.ui.site.lite import KERNEL

MOST_FILES = 2000
MOST_MEGABYTES = 100  # of one file, which the page holds in memory several times over
_LITTER = re.compile(
    r"\..*|__pycache__|__MACOSX|node_modules|Thumbs\.db|desktop\.ini|Icon\r|~\$.*|#.*#|.*~|.*\.py[co]",
    re.DOTALL,
)
# JupyterLite puts a name into addresses and into Python code as it is.
_UNUSABLE = re.compile(r'[%#?:"\\\x00-\x1f\ud800-\udfff]')
_GRADES = b"submission,score,out_of,"
_nbformat: Any = nbformat  # it has no type annotations


@dataclass
class Contents:
    """What will be published of the teacher's folder, by the paths that it has on the site."""

    files: dict[str, Path] = field(default_factory=dict)
    notebooks: dict[str, Any] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)  # with the reason


def choose(folder: Path, site: Path) -> Contents:
    """Checks everything before anything is built. Both paths are resolved."""
    if not folder.is_dir():
        what = "is a file" if folder.exists() else "does not exist"
        raise SiteError(f"--contents takes a folder, and {folder} {what}.")
    if folder.is_relative_to(site):
        raise SiteError(
            f"{folder} would be within the site, {site}, all of which is published. Build the "
            f"site in a folder of its own, such as {folder / 'site'}."
        )
    contents, faults = Contents(), []
    spellings = {name.casefold(): name for name in _ours()}
    for name, path in _walk(folder, "", (folder,), site, contents.left_out):
        if len(contents.files) == MOST_FILES:
            raise SiteError(
                f"{folder} has over {MOST_FILES:,} files. Name a folder that holds just the course."
            )
        if fault := _fault(name, path, spellings) or ("is there twice" * (name in contents.files)):
            faults.append(f"{name!r} {fault}")
        elif path.is_file():
            contents.files[name] = path
    for name, path in contents.files.items():
        if name.lower().endswith(".ipynb"):
            try:
                contents.notebooks[name] = _read_notebook(path)
            except SiteError as error:
                faults.append(f"{name!r} {error}")
    if faults:
        raise SiteError(f"Mend these in {folder}, or move them out of it:\n{bulleted(faults)}")
    return contents


def describe(contents: Contents) -> str:
    ours = _ours()
    names = [name + " (in the place of ours)" * (name in ours) for name in contents.files]
    lines = [f"Anyone with the link can read these files of yours:\n{bulleted(names or ['none'])}"]
    if reasons := [f"{name}: {why}" for name, why in contents.left_out.items()]:
        lines.append(f"Left out, besides hidden files and caches:\n{bulleted(reasons)}")
    return "\n".join(lines)


def gather(files: Path, contents: Contents) -> dict[str, Any]:
    """Fills the folder, and returns every notebook in it by its path."""
    for name, source in contents.files.items():
        (files / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, files / name)
    ours = [name for name in copy_notebooks(files) if name.endswith(".ipynb")]
    notebooks = {name: _read_notebook(files / name) for name in ours} | contents.notebooks
    for name, notebook in notebooks.items():
        (files / name).write_text(json.dumps(notebook, indent=1))
    return notebooks


def _ours() -> Mapping[str, Path]:
    shipped = shipped_notebooks()
    return {path.relative_to(shipped).as_posix(): path for path in shipped.rglob("*")}


def _walk(
    folder: Path, prefix: str, within: tuple[Path, ...], site: Path, left_out: dict[str, str]
) -> Iterator[tuple[str, Path]]:
    """Files and folders. `within` has the real folders that lead here, from the teacher's own."""
    for entry in sorted(folder.iterdir()):
        if _LITTER.fullmatch(entry.name):
            continue
        # macOS stores an accent apart from its letter, which is not how a notebook spells it.
        name = prefix + unicodedata.normalize("NFC", entry.name)
        if why := _why_left_out(entry, within, site):
            left_out[name] = why
            continue
        yield name, entry
        if entry.is_dir():
            yield from _walk(entry, f"{name}/", (*within, entry.resolve()), site, left_out)


def _why_left_out(entry: Path, within: tuple[Path, ...], site: Path) -> str | None:
    if not entry.is_file() and not entry.is_dir():
        return "a broken link" if entry.is_symlink() else "not a plain file"
    path, root = entry.resolve(), within[0]
    if not path.is_relative_to(root):
        return "a link that leaves the folder"
    if any(map(_LITTER.fullmatch, path.relative_to(root).parts)):
        return "a link to a hidden file"
    if path in within:
        return "a link to a folder that holds it"
    if path == site or (path / MARKER).exists():
        return "a built site"
    if (path / "pyvenv.cfg").exists() or (path / "conda-meta").exists():
        return "a Python environment"
    return "learners' work or grades" if _is_classwork(path) else None


def _is_classwork(path: Path) -> bool:
    """What a site or `playground grade` wrote, which tends to lie beside the course."""
    if path.is_dir():
        return (path / WORK_MARKER).exists()
    if path.suffix.lower() == ".csv":
        with path.open("rb") as file:
            return _GRADES in file.readline(100)
    try:
        with zipfile.ZipFile(path) as archive:
            return any(name.endswith(WORK_MARKER) for name in archive.namelist())
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        return False


def _fault(name: str, path: Path, spellings: dict[str, str]) -> str | None:
    if unusable := _UNUSABLE.search(name.rpartition("/")[2]):
        return f"has {unusable[0]!r} in its name, which JupyterLite cannot open"
    if (other := spellings.setdefault(name.casefold(), name)) != name:
        return f"differs only in case from {other!r}, and many disks cannot hold both"
    if (ours := shipped_notebooks() / name).exists() and ours.is_dir() != path.is_dir():
        return f"has the name of a {'folder' if ours.is_dir() else 'file'} that the site needs"
    if path.stat().st_size > MOST_MEGABYTES * 10**6:
        return f"is larger than {MOST_MEGABYTES} MB"
    return None


def _read_notebook(path: Path) -> Any:
    """In format 4, for the site's kernel."""
    try:
        document = json.loads(path.read_bytes())
    except json.JSONDecodeError as error:
        raise SiteError(f"is not a notebook: its JSON is damaged at line {error.lineno}") from None
    except UnicodeDecodeError:
        raise SiteError("is not a notebook: it is not UTF-8 text") from None
    try:
        # A browser refuses the NaN that Python writes in JSON.
        text = json.dumps(json.loads(json.dumps(document), parse_constant=lambda _: None))
        with warnings.catch_warnings(action="ignore"):  # of the schema, which JupyterLab forgives
            notebook = _nbformat.convert(_nbformat.reader.reads(text), 4)
        for cell in notebook.cells:
            cell.source = re.sub(r"\r\n?", "\n", cell.source)
        language = str(notebook.metadata.get("kernelspec", {}).get("language") or "python")
    except (ValueError, AttributeError, KeyError, TypeError, _nbformat.ValidationError):
        raise SiteError("is JSON, but not a notebook") from None
    if "python" not in language.lower():
        raise SiteError(f"is in {language}, and the site has only Python")
    notebook.metadata.kernelspec = KERNEL
    return notebook
