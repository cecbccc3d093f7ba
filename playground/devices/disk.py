"""The cache on disk, which several processes share. Whatever is wrong with a file is a miss."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
from collections import Counter
from pathlib import Path

FOLDER_VARIABLE = "PLAYGROUND_CACHE_DIR"
_HEADING = b"kernel-playground entry 1\n"
_MOST_BYTES = 64 << 20  # of one store; the files that were used longest ago then go
_PRUNE_EVERY = 200  # files that this process writes to one store

_writes: Counter[Path] = Counter()  # by folder
_unsaved: dict[Path, bytes] = {}  # what the disk refused still serves this process


class Store:
    """Bytes by file name, in one folder of the cache. Each store has its own limit on size."""

    def __init__(self, folder: str, pattern: str) -> None:
        """Only files whose names match `pattern` are evicted, since the user chooses the folder."""
        self._folder, self._pattern = cache_folder() / folder, pattern

    def names(self, pattern: str) -> set[str]:
        paths = [path for path in [*_unsaved] if path.parent == self._folder]
        with contextlib.suppress(OSError):
            paths += self._folder.glob(pattern)
        return {path.name for path in paths if path.match(pattern)}

    def read(self, name: str) -> bytes | None:
        path = self._folder / name
        if path in _unsaved:
            return _unsaved[path]
        try:
            # Without O_NONBLOCK, a pipe in the file's place would hang us.
            flags = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
            with open(path, "rb", opener=lambda given, _: os.open(given, flags)) as file:
                if not self._accepts(os.fstat(file.fileno())):
                    return None
                data = file.read()
        except (OSError, ValueError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return data

    def write(self, name: str, data: bytes) -> None:
        if self._saved(name, data):
            _unsaved.pop(self._folder / name, None)
        else:
            _unsaved[self._folder / name] = data

    def _accepts(self, status: os.stat_result) -> bool:
        return stat.S_ISREG(status.st_mode) and status.st_size <= _MOST_BYTES

    def _saved(self, name: str, data: bytes) -> bool:
        try:
            _replace_file(self._folder / name, data)
            if _writes[self._folder] % _PRUNE_EVERY == 0:
                self._prune()
        except (OSError, ValueError):
            return False
        _writes[self._folder] += 1
        return True

    def _prune(self) -> None:
        found = []
        for path in (*self._folder.glob(self._pattern), *self._folder.glob(".*.part")):
            with contextlib.suppress(OSError):  # another process is pruning too
                found.append((path.stat(), path))
        total = 0
        for status, path in sorted(found, key=lambda pair: -pair[0].st_mtime):
            total += status.st_size
            if total > _MOST_BYTES:
                with contextlib.suppress(OSError):
                    path.unlink()


class CodeStore(Store):
    """Machine code by SHA-256 digest. It is run, so it has a checksum and must be this user's."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder, "[0-9a-f]" * 64)

    def read(self, name: str) -> bytes | None:
        stored = super().read(name) or b""
        data = stored[len(_seal(name, b"")) :]
        return data if stored == _seal(name, data) else None

    def write(self, name: str, data: bytes) -> None:
        """What the disk refuses is dropped, since the device keeps the loaded program."""
        self._saved(name, _seal(name, data))

    def _accepts(self, status: os.stat_result) -> bool:
        shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
        is_own = not hasattr(os, "geteuid") or (status.st_uid == os.geteuid() and not shared)
        return is_own and super()._accepts(status)


def cache_folder() -> Path:
    if chosen := os.environ.get(FOLDER_VARIABLE):
        return Path(os.path.expanduser(chosen))
    from platformdirs import user_cache_path  # a kernel that runs on the GPU never needs it

    try:
        return user_cache_path("kernel-playground", appauthor=False)
    except RuntimeError:  # there is no home folder, so every write is refused
        return Path(os.devnull)


def _replace_file(path: Path, data: bytes) -> None:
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


def _seal(name: str, data: bytes) -> bytes:
    return _HEADING + hashlib.sha256(name.encode() + data).digest() + data
