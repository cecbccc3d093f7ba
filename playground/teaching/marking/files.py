"""Folders and zip archives as one kind of tree."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import re
import stat
import tempfile
import unicodedata
import zipfile
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO

_DEEPEST_FOLDER = 50
_ENCRYPTED, _UTF8_NAME = 0x1, 0x800  # among a member's flags
# Python unpacks the other methods with no bound on memory, or not at all.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError, OverflowError)


class Unreadable(Exception):
    """Its text completes a sentence about the file."""


@dataclass(frozen=True)
class File:
    name: str
    size: int
    open: Callable[[], IO[bytes]]
    path: Path | None = None  # unless it is in an archive

    def read(self) -> bytes:
        if not self.size:  # so a pipe or a device is never opened
            return b""
        try:
            with self.open() as stream:
                return stream.read(self.size)
        except _DAMAGE as error:
            raise Unreadable(f"damaged in its zip archive: {error}") from None
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class Folder:
    name: str
    entries: Callable[[], list[File | Folder]]  # may raise `Unreadable`


def on_disk(path: Path) -> File:
    try:
        status = path.stat()
        size = status.st_size if stat.S_ISREG(status.st_mode) else 0
    except OSError:
        size = 1  # so that reading it gives the cause
    return File(_composed(path.name), size, lambda: path.open("rb"), path)


def folder_on_disk(path: Path, follow_links: bool = True) -> Folder:
    """Links to folders are followed only at the top, so that none can form a loop."""

    def entries() -> list[File | Folder]:
        try:
            paths = sorted(path.iterdir())
        except OSError as error:
            raise Unreadable(f"cannot be listed: {error.strerror}") from None
        return [
            folder_on_disk(each, False)
            if os.path.isdir(each) and (follow_links or not os.path.islink(each))
            else on_disk(each)
            for each in paths
        ]

    return Folder(_composed(path.name), entries)


class Archives:
    """Opens zip archives. Their files can be read until `close`."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(
            prefix="playground-", ignore_cleanup_errors=True
        )
        self._numbers = itertools.count()
        # A class may have more archives than a process may have open files.
        self._opened = functools.lru_cache(maxsize=8)(zipfile.ZipFile)

    def close(self) -> None:
        self._opened.cache_clear()
        self._scratch.cleanup()

    def members(self, archive: File) -> list[tuple[list[str], File]]:
        """Each file, after the names of the folders that it lies in. A folder's own has no name."""
        if not archive.size:
            raise Unreadable("not a zip archive: the file is empty")
        path = archive.path or self._unpacked(archive)
        try:
            listed = self._opened(path).infolist()
        except _DAMAGE:
            raise Unreadable("the zip archive is damaged or cut short, or is not one") from None
        except OSError as error:
            raise Unreadable(f"cannot be read: {error.strerror}") from None
        members = []
        for member in listed:
            *folders, name = re.split(r"[/\\]", _name_of(member), maxsplit=_DEEPEST_FOLDER)
            file = File(name, member.file_size, functools.partial(self._open, path, member))
            members.append(([each for each in folders if each not in ("", ".")], file))
        return members

    def _unpacked(self, archive: File) -> Path:
        """A member is slow to seek in. A full disk is no fault of the archive's, so it raises."""
        path = Path(self._scratch.name, str(next(self._numbers)))
        path.write_bytes(archive.read())
        return path

    def _open(self, path: Path, member: zipfile.ZipInfo) -> IO[bytes]:
        if member.flag_bits & _ENCRYPTED:
            raise Unreadable("its zip archive is encrypted: ask for one with no password")
        if member.compress_type not in _METHODS:
            raise Unreadable("its zip archive is not compressed with Deflate: ask for a plain zip")
        return self._opened(path).open(member)


def tree(members: Iterable[tuple[list[str], File]]) -> list[File | Folder]:
    files: list[File | Folder] = []
    folders: dict[str, list[tuple[list[str], File]]] = {}
    for parents, file in members:
        if parents:
            folders.setdefault(parents[0], []).append((parents[1:], file))
        elif file.name:
            files.append(file)
    return [*files, *(Folder(name, functools.partial(tree, m)) for name, m in folders.items())]


def copy(file: File, folder: Path, name: str) -> None:
    """Does nothing if it cannot be read, or if `name` leads out of the folder."""
    with contextlib.suppress(Unreadable, OSError, ValueError):
        target = (folder / name).resolve()
        if target.parent.is_relative_to(folder.resolve()):
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(file.read())


def _name_of(member: zipfile.ZipInfo) -> str:
    """macOS and Linux write names in UTF-8 without saying so, and `zipfile` reads code page 437."""
    if not member.flag_bits & _UTF8_NAME:
        with contextlib.suppress(UnicodeError):
            return _composed(member.filename.encode("cp437").decode())
    return _composed(member.filename)


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # macOS stores an accent apart from its letter
