"""Puts a new site in the place of the old one, and never touches a file that it did not make.

The marker has a digest of each file that was made. A file that is not listed, or that no longer
matches, is the teacher's. Files are exchanged within the folder, so a preview that is being served
from it, or a shell that stands in it, goes on working.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from playground.ui.site import SiteError, bulleted

MARKER = ".playground-site.json"
_VERSION = 1
_STAGING = ".playground-site.part"

Made = Mapping[str, list[str]]  # the digests that a file may have, by its path


def check(folder: Path) -> Made:
    """What earlier builds made there. Raises `SiteError` if the folder is not ours to change."""
    for place in (folder, *folder.parents):
        if os.path.lexists(place) and not place.is_dir():
            raise SiteError(f"{place} is not a folder. Name a new folder for the site.")
    if not os.path.lexists(folder / MARKER):
        if folder.exists() and any(each.name != _STAGING for each in folder.iterdir()):
            raise SiteError(
                f"{folder} is not empty, and `playground site` did not make it. Name a new or "
                "empty folder. Files that you add to it after the first build are kept."
            )
        return {}
    made = _read_marker(folder / MARKER)
    present = (name for name in made if (folder / name).is_file() or (folder / name).is_symlink())
    if edited := [name for name in present if _digest(folder, name) not in made[name]]:
        raise SiteError(
            f"These files in {folder} have changed since the site was built, and a new build "
            f"would lose that:\n{bulleted(edited)}\nMove them out of the folder, and build again. "
            "Notebooks of your own belong in the folder that --contents names."
        )
    return made


def install(site: Path, folder: Path) -> None:
    """Makes `folder` hold the files of `site`. After an error or an interrupt it is as it was."""
    before = check(folder)
    names = sorted(p.relative_to(site).as_posix() for p in site.rglob("*") if p.is_file())
    after = {name: [_digest(site, name)] for name in names}
    if taken := sorted({each for name in names for each in _in_the_way(folder, name, before)}):
        raise SiteError(
            f"The site needs these names in {folder}, but `playground site` did not make what is "
            f"there:\n{bulleted(taken)}\nMove them out of the folder, and build again."
        )
    coming = [name for name in names if not _is_same(site / name, folder / name)]
    going = [name for name in before if name not in after or name in coming]
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)
    staging.mkdir(parents=True)
    try:
        for number, name in enumerate(coming):
            shutil.copyfile(site / name, staging / f"new-{number}")
        # If the process is killed among the moves, the next build knows the files of both.
        _write_marker(
            folder, {n: [*before.get(n, ()), *after.get(n, ())] for n in {*before, *after}}
        )
        moves = [(folder / name, staging / f"old-{n}") for n, name in enumerate(going)]
        moves += [(staging / f"new-{n}", folder / name) for n, name in enumerate(coming)]
        try:
            _move(moves)
        except BaseException:
            _move((target, source) for source, target in reversed(moves))
            _write_marker(folder, before)
            raise
        _write_marker(folder, after)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _move(moves: Iterable[tuple[Path, Path]]) -> None:
    """Passes over a move that has nothing to move or no room, so the reverse undoes any part."""
    for source, target in moves:
        if source.is_file() and not target.is_file():
            for emptied, _, _ in os.walk(target, topdown=False):
                os.rmdir(emptied)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            with contextlib.suppress(OSError):  # it stops at a folder that holds anything
                os.removedirs(source.parent)


def _in_the_way(folder: Path, name: str, made: Made) -> Iterable[str]:
    """What is not ours, and lies where this file or one of its folders must go."""
    path = folder / name
    others = [folder / parent for parent in Path(name).parents[:-1]]
    others = [each for each in others if each.is_symlink() or each.is_file()]
    if path.is_dir() and not path.is_symlink():
        others += [each for each in path.rglob("*") if not each.is_dir()]
    elif os.path.lexists(path):
        others.append(path)
    # On a disk that ignores case, a file of ours may answer to a new spelling of its name.
    ours = (folder / each for each in made if each.casefold() == name.casefold())
    respelt = path.exists() and any(each.exists() and each.samefile(path) for each in ours)
    found = (each.relative_to(folder).as_posix() for each in others if each != path or not respelt)
    return [each for each in found if each not in made]


def _is_same(new: Path, old: Path) -> bool:
    is_there = old.is_file() and old.name in os.listdir(old.parent)
    return is_there and old.read_bytes() == new.read_bytes()


def _digest(folder: Path, name: str) -> str:
    """Empty for all but a plain file within the folder. Git may have changed its line endings."""
    path = folder.resolve() / name
    if not path.is_file() or path.resolve() != path:
        return ""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _read_marker(path: Path) -> Made:
    try:
        marker = json.loads(path.read_bytes())
        if marker["version"] == _VERSION:
            made = {name: list(filter(None, digests)) for name, digests in marker["files"].items()}
            if not any(Path(name).anchor or ".." in Path(name).parts for name in made):
                return made
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise SiteError(
        f"{path} is damaged or from another version, so it does not say which files are the "
        "site's. Build in a new folder."
    )


def _write_marker(folder: Path, made: Made) -> None:
    draft = folder / _STAGING / MARKER
    draft.parent.mkdir(exist_ok=True)
    draft.write_text(json.dumps({"version": _VERSION, "files": made}, sort_keys=True, indent=0))
    draft.replace(folder / MARKER)
