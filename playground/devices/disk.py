"""Caches on disk that several processes share. Whatever is wrong with a file is a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from pathlib import Path

FOLDER_VARIABLE = "PLAYGROUND_CACHE_DIR"
_HEADING = b"kernel-playground entry 1\n"
_MOST_BYTES = 64 << 20  # of one cache; the entries that were used longest ago then go
_PRUNE_EVERY = 200  # entries that this process writes


def cache_folder(name: str) -> Path:
    """Raises ImportError on a machine that has only what the back ends need."""
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(os.path.expanduser(chosen), name)
    from platformdirs import user_cache_path

    return user_cache_path("kernel-playground", appauthor=False) / name


def replace_file(path: Path, data: bytes) -> None:
    """A reader sees the old file or the new one, and of several writers the last one stays."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".part")
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    finally:
        with contextlib.suppress(OSError):
            os.unlink(draft)


class Entries:
    """Bytes by key, with a checksum. They may be run, so only this user's own files count."""

    _writes = 0

    def __init__(self, name: str) -> None:
        try:
            self._folder: Path | None = cache_folder(name)
        except (ImportError, RuntimeError):  # the second, if there is no home folder
            self._folder = None

    def read(self, key: str) -> bytes | None:
        if self._folder is None:
            return None
        path = self._folder / key
        try:
            # Without O_NONBLOCK, a pipe in the file's place would hang us.
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            with open(path, "rb", opener=lambda name, _: os.open(name, flags)) as file:
                if not _is_own(os.fstat(file.fileno())):
                    return None
                stored = file.read()
        except (OSError, ValueError):
            return None
        data = stored[len(_seal(key, b"")) :]
        if stored != _seal(key, data):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return data

    def write(self, key: str, data: bytes) -> None:
        if self._folder is None:
            return
        with contextlib.suppress(OSError, ValueError):
            replace_file(self._folder / key, _seal(key, data))
            if Entries._writes % _PRUNE_EVERY == 0:
                _prune(self._folder)
        Entries._writes += 1


def _seal(key: str, data: bytes) -> bytes:
    return _HEADING + hashlib.sha256(key.encode() + data).digest() + data


def _is_own(status: os.stat_result) -> bool:
    if not stat.S_ISREG(status.st_mode) or status.st_size > _MOST_BYTES:
        return False
    shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return not hasattr(os, "geteuid") or (status.st_uid == os.geteuid() and not shared)


def _prune(folder: Path) -> None:
    """Only what we could have written is deleted, since the user chooses the folder."""
    found = []
    for path in (*folder.glob("[0-9a-f]" * 64), *folder.glob(".*.part")):
        with contextlib.suppress(OSError):  # another process is pruning too
            found.append((path.stat(), path))
    total = 0
    for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > _MOST_BYTES:
            with contextlib.suppress(OSError):
                path.unlink()
