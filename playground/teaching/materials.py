"""The notebooks that the package ships, and copies of them for a learner."""

from __future__ import annotations

import errno
import os
import uuid
from pathlib import Path


def shipped_notebooks() -> Path:
    """A wheel has them inside the package; an editable install has them beside it."""
    package = Path(__file__).parents[1]
    inside = package / "notebooks"
    return inside if inside.is_dir() else package.parent / "notebooks"


def copy_notebooks(folder: Path) -> list[str]:
    """Copies the files that `folder` lacks, and returns their paths within it."""
    shipped, copied = shipped_notebooks(), []
    for source in sorted(shipped.rglob("*")):
        relative = source.relative_to(shipped)
        if source.is_dir() or any(part.startswith((".", "__")) for part in relative.parts):
            continue
        target = folder / relative
        if not os.path.lexists(target) and _create(target, source.read_bytes()):
            copied.append(relative.as_posix())
    return copied


def _create(target: Path, content: bytes) -> bool:
    """Whether it made the file, which appears whole or not at all.

    A half-written file would pass for a learner's work, and so would never be replaced.
    """
    for parent in target.parents:
        if os.path.lexists(parent) and not parent.is_dir():
            raise NotADirectoryError(errno.ENOTDIR, f"{parent} is not a folder")
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        try:
            os.link(draft, target)  # unlike a rename, this cannot replace a file
        except OSError:  # the name has been taken, or this is a disk without links, such as FAT
            if os.path.lexists(target):
                return False
            draft.rename(target)
        return True
    finally:
        draft.unlink(missing_ok=True)
