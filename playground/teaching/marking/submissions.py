"""Finds what was handed in, in folders and zip archives at any depth.

Every notebook is a submission. So is a hand-in that has none, to say why: each entry at the top,
and the files that a course site has named after one learner. What a learner downloads from
`playground site` is one submission, with its notebooks as parts.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from playground.teaching.marking import files
from playground.teaching.marking.files import Archives, File, Folder, Unreadable
from playground.teaching.marking.notebooks import SubmittedCell, code_cells, is_notebook

# What an archive may hold of notebooks and archives, in megabytes and in number, by how many
# archives it lies in. The inner limits are lower, so that one learner cannot use up the class's.
LIMITS = ((4000, 10_000), (500, 2000), (100, 200))

WORK_MARKER = ".playground-work.json"  # `extension/src/lab/site/download.ts` writes it
_LARGEST_MARKER = 10_000
_CHECKPOINTS = ".ipynb_checkpoints"
_LITTER = re.compile(
    r"\.[_~].*|\.DS_Store|__MACOSX|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|\.?Trash(es|-\d+)"
    r"|\.Trash|\.local|\.cache|\.git|\.virtual_documents|__pycache__|site-packages",
    re.DOTALL,
)
_NO_HAND_IN = re.compile(r"\..*|pictures|index\.html|.*\.csv", re.IGNORECASE | re.DOTALL)
_OTHER_ARCHIVE = re.compile(r"\.(7z|rar|zipx|tar|t[gbx]z2?|(tar|ipynb)\.(gz|bz2|xz|zst))$", re.I)
# What course sites put before a file's own name. The group that matches identifies the learner.
_SITE_PREFIX = re.compile(
    r"(?:([^_]+(?:_[^_\d]+)*_\d{3,})_\d{3,}_"  # Canvas
    r"|(.+_\d+)_assignsubmission_[a-z]+_?"  # Moodle
    r"|(.+_attempt_\d{4}(?:-\d\d){5})_?"  # Blackboard
    r"|(\d+-\d+ - .+?) - .+?(?: - |$))"  # Brightspace
)
_UPLOAD_NUMBER = re.compile(r"-\d+(?=\.\w+$)")  # Canvas adds it to a name that is uploaded again
_OTHER_FORMAT = re.compile(r".*\.(?!(json|txt)$)\w+", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Submission:
    name: str
    cells: Sequence[SubmittedCell] | str  # or why there are none
    neighbours: Mapping[str, File] = field(default_factory=dict)  # by the names that it expects
    is_checkpoint: bool = False
    learner: str = ""
    parts: Sequence[Submission] = ()  # named by their paths within it; `cells` has all of theirs


def find(path: Path, archives: Archives, besides: Collection[Path] = ()) -> list[Submission]:
    """Raises `Unreadable` if the folder or archive itself is."""
    search = _Search(archives, frozenset(map(os.path.realpath, besides)))
    if os.path.isdir(path):
        entries = files.folder_on_disk(path).entries()
    elif is_notebook(file := files.on_disk(path)):
        raise Unreadable("it is one notebook")
    else:
        search, entries = search.opened(file)
    found = search.among(entries, "", is_class=True)
    found.sort(key=lambda each: (unicodedata.normalize("NFD", each.name).casefold(), each.name))
    return list(_numbered(found))


@dataclass
class _Allowance:
    megabytes: int
    files: int
    bytes_used: int = 0
    files_used: int = 0

    def check(self, sizes: Sequence[int]) -> None:
        if self.bytes_used + sum(sizes) > self.megabytes * 2**20:
            raise Unreadable(f"too large: a zip archive here may unpack to {self.megabytes:,} MB")
        if self.files_used + len(sizes) > self.files:
            raise Unreadable(
                f"too large: a zip archive here may hold {self.files:,} notebooks and archives"
            )


@dataclass(frozen=True)
class _Search:
    archives: Archives
    teachers_files: frozenset[str]
    allowances: tuple[_Allowance, ...] = ()  # of the archives that it is within

    def opened(self, archive: File) -> tuple[_Search, list[File | Folder]]:
        """Sizes are checked as declared, before anything is unpacked. No read goes past them."""
        if kind := _OTHER_ARCHIVE.search(archive.name):
            raise Unreadable(f"a {kind[0]} archive cannot be read: unpack it, or ask for a zip")
        if len(self.allowances) == len(LIMITS):
            raise Unreadable(f"too deep: zip archives may be nested {len(LIMITS)} deep")
        allowance = _Allowance(*LIMITS[len(self.allowances)])
        allowance.check([] if archive.path else [archive.size])
        members = self.archives.members(archive)
        inner = replace(self, allowances=(allowance, *self.allowances))
        inner._charge(
            file
            for folders, file in members
            if _is_work(file) and not any(map(_LITTER.fullmatch, (*folders, file.name)))
        )
        return inner, files.tree(members)

    def _charge(self, wanted: Iterable[File]) -> None:
        """A file that is larger than any inner archive may be is refused alone, and never read."""
        sizes = [file.size for file in wanted if file.size <= LIMITS[1][0] * 2**20]
        for allowance in self.allowances:
            allowance.check(sizes)
        for allowance in self.allowances:
            allowance.bytes_used += sum(sizes)
            allowance.files_used += len(sizes)

    def among(self, listed: Sequence[File | Folder], at: str, is_class: bool) -> list[Submission]:
        """`is_class` says that each entry is somebody's hand-in."""
        for marker in (e for e in listed if isinstance(e, File) and e.name == WORK_MARKER):
            parts = self.among([each for each in listed if each is not marker], "", False)
            return [_as_one(marker, parts, at)]
        entries = [each for each in listed if self._is_wanted(each)]
        hand_ins = sum(not _NO_HAND_IN.fullmatch(each.name) for each in entries)
        by_learner = _by_learner(entries)
        nobodys = by_learner.pop("", [])
        common = _named(nobodys)
        found, others = [], []
        for own in by_learner.values():
            given = _named(own, without_prefix=True)
            unnumbered = {_UPLOAD_NUMBER.sub("", name): file for name, file in given.items()}
            neighbours = {**unnumbered, **common, **_named(own), **given}
            rows = [row for entry in own for row in self._within(entry, at, neighbours)]
            found += rows
            others += [] if rows else own
        for entry in (each for each in nobodys if each.name != _CHECKPOINTS):
            is_hand_in = is_class and not _NO_HAND_IN.fullmatch(entry.name)
            # Zipping a folder, or leaving a download in one, puts the class a level further down.
            rows = self._within(entry, at, common, is_wrapper=is_hand_in and hand_ins == 1)
            found += rows
            others += [entry] * (is_hand_in and not rows)
        for copies in (each for each in nobodys if each.name == _CHECKPOINTS and not found):
            rows = self._within(copies, at, {})
            found = [replace(row, neighbours=common, is_checkpoint=True) for row in rows]
        beside = [row for row in found if others and row.neighbours is common]
        unused = (entry for entry in others if not _is_used(entry, beside))
        for entry in unused:
            found += self._misnamed(entry, at) or [self._without_notebook(entry, at, common)]
        return found

    def _is_wanted(self, entry: File | Folder) -> bool:
        path = entry.path if isinstance(entry, File) else None
        is_teachers = path is not None and os.path.realpath(path) in self.teachers_files
        return not is_teachers and not _LITTER.fullmatch(entry.name)

    def _within(
        self,
        entry: File | Folder,
        at: str,
        neighbours: Mapping[str, File],
        is_wrapper: bool = False,
    ) -> list[Submission]:
        """Its notebooks, and whatever may hide one because it cannot be opened."""
        if isinstance(entry, File) and not _is_archive(entry):
            return [self._read(entry, at, neighbours)] if is_notebook(entry) else []
        try:
            search, entries = (
                self.opened(entry) if isinstance(entry, File) else (self, entry.entries())
            )
        except Unreadable as error:
            return [Submission(_path(entry, at), str(error))]
        folders = sum(isinstance(each, Folder) or _is_archive(each) for each in entries)
        notebooks = sum(isinstance(each, File) and is_notebook(each) for each in entries)
        is_class = is_wrapper and (notebooks > 1 or (folders > 0 and not notebooks))
        return search.among(entries, f"{at}{entry.name}/", is_class)

    def _misnamed(self, entry: File | Folder, at: str) -> list[Submission]:
        """A folder's notebooks that lack their extension, as those from Google Drive can."""
        inside = [*filter(self._is_wanted, entry.entries())] if isinstance(entry, Folder) else []
        maybe = (f for f in inside if isinstance(f, File) and not _OTHER_FORMAT.fullmatch(f.name))
        neighbours = _named(inside)
        rows = (self._read(file, _path(entry, at), neighbours) for file in maybe)
        return [row for row in rows if not isinstance(row.cells, str)]

    def _without_notebook(
        self, entry: File | Folder, at: str, neighbours: Mapping[str, File]
    ) -> Submission:
        if isinstance(entry, Folder):
            place, names = "folder", [each.name for each in entry.entries()]
        elif _is_archive(entry):
            place, names = "zip archive", [file.name for _, file in self.archives.members(entry)]
        else:
            return self._read(entry, at, neighbours)
        names = sorted(name for name in names if name and not _LITTER.fullmatch(name))
        only = f", only: {', '.join(names[:3])}" if names else ": it is empty"
        return Submission(_path(entry, at), f"no notebook in this {place}{only}")

    def _read(self, file: File, at: str, neighbours: Mapping[str, File]) -> Submission:
        try:
            if not is_notebook(file):  # it may be one all the same, under another name
                self._charge([file])
            return Submission(_path(file, at), code_cells(file), neighbours)
        except Unreadable as error:
            return Submission(_path(file, at), str(error))


def _as_one(marker: File, parts: Sequence[Submission], at: str) -> Submission:
    try:
        about = json.loads(marker.read()) if marker.size <= _LARGEST_MARKER else {}
        learner = str(about["learner"]) if about["version"] == 1 else None
    except (Unreadable, ValueError, KeyError, TypeError, RecursionError):
        learner = None
    # The zip holds one folder, of its own name.
    name = re.sub(r"(^|/)([^/]+)\.zip/\2/$", r"\1\2.zip", at) or "./"
    if learner is None:
        return Submission(name, f"its {WORK_MARKER} is damaged, or from a later version")
    if not parts:
        return Submission(name, "no notebook in this download", learner=learner)
    cells = [cell for part in parts if not isinstance(part.cells, str) for cell in part.cells]
    return Submission(name, cells, learner=learner, parts=parts)


def _path(entry: File | Folder, at: str) -> str:
    return at + entry.name + "/" * isinstance(entry, Folder)


def _is_archive(entry: File | Folder) -> bool:
    is_zip = entry.name.lower().endswith(".zip")
    return isinstance(entry, File) and (is_zip or bool(_OTHER_ARCHIVE.search(entry.name)))


def _is_work(file: File) -> bool:
    return is_notebook(file) or _is_archive(file)


def _is_used(entry: File | Folder, notebooks: Sequence[Submission]) -> bool:
    """Whether one of them opens, runs or imports it, so that it is part of that hand-in."""
    name, module = re.escape(entry.name), re.escape(entry.name.removesuffix(".py"))
    opened = (
        rf"""['"/]{name}['"]|%run +{name}""" if isinstance(entry, File) else rf"""['"]{name}/"""
    )
    use = re.compile(rf"{opened}|\b(from|import) +{module}\b")
    cells = (cell for each in notebooks if not isinstance(each.cells, str) for cell in each.cells)
    return any(use.search(cell.source) for cell in cells)


def _learner(entry: File | Folder) -> str:
    found = _SITE_PREFIX.match(entry.name)
    return "".join(found.groups("")) if found else ""


def _by_learner(entries: Sequence[File | Folder]) -> dict[str, list[File | Folder]]:
    """Groups by a course site's prefix, or under "". A data file's name alone is no evidence."""
    work = (e for e in entries if isinstance(e, Folder) or _is_work(e))
    is_from_site = any(map(_learner, work))
    groups: dict[str, list[File | Folder]] = {}
    for entry in entries:
        groups.setdefault(_learner(entry) if is_from_site else "", []).append(entry)
    return groups


def _named(entries: Sequence[File | Folder], without_prefix: bool = False) -> dict[str, File]:
    """The files that a notebook beside these gets, with those of folders that hold no work."""
    found: dict[str, File] = {}
    for entry in entries:
        name = _SITE_PREFIX.sub("", entry.name, count=1) if without_prefix else entry.name
        if isinstance(entry, File):
            found |= {} if is_notebook(entry) else {name: entry}
        elif name and not any(_is_work(file) for _, file in _files_in(entry, name)):
            found |= dict(_files_in(entry, name))
    return found


def _files_in(folder: Folder, path: str) -> Iterator[tuple[str, File]]:
    with contextlib.suppress(Unreadable):
        for entry in () if folder.name.startswith(".") else folder.entries():
            if _LITTER.fullmatch(entry.name):
                continue
            inner = f"{path}/{entry.name}"
            yield from [(inner, entry)] if isinstance(entry, File) else _files_in(entry, inner)


def _numbered(found: Sequence[Submission]) -> Iterator[Submission]:
    """An archive can hold one name twice, and each row needs a name of its own."""
    for name, alike in itertools.groupby(found, key=lambda each: each.name):
        for number, each in enumerate(alike, 1):
            yield each if number == 1 else replace(each, name=f"{name} ({number})")
