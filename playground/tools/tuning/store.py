"""The winners on disk: one JSON file for each key. Whatever is wrong with a file is a miss."""

from __future__ import annotations

import contextlib
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playground.devices.disk import cache_folder, replace_file
from playground.tools.tuning.results import Record, Timing

if TYPE_CHECKING:
    from playground.tools.tuning.key import Key

_VERSION = 1
_MOST_BYTES = 1 << 22

_unsaved: dict[Path, str] = {}  # what the disk refused still serves this process
_writes = 0


def writes() -> int:
    """How often this process has stored a winner, so that copies of answers can expire."""
    return _writes


def load(key: Key) -> Record | None:
    return _read(_path(key), key)


def winner(key: Key) -> str | None:
    """The winner's label, found without lowering the losers, which could take seconds."""
    try:
        pattern = cache_folder("tuning") / f"{key.outline}-*.json"
    except ImportError:  # ops also run on a machine that has only what the back ends need
        return None
    paths = {path for path in [*_unsaved] if path.parent == pattern.parent}
    with contextlib.suppress(OSError):
        paths.update(pattern.parent.glob(pattern.name))
    records = (_read(path, key) for path in paths if path.match(pattern.name))
    winners = {record.winner for record in records if record}
    if len(winners) > 1:  # kernels that are alike in each one's winner, and differ in a loser
        return record.winner if (record := load(key)) else None
    return next(iter(winners), None)


def save(key: Key, record: Record) -> None:
    global _writes
    path = _path(key)
    heading = {"version": _VERSION, "key": path.stem, "content": key.content_of(record.winner)}
    text = json.dumps(heading | asdict(record), indent=1)
    try:
        replace_file(path, text.encode("ascii"))
        _unsaved.pop(path, None)
    except OSError:
        _unsaved[path] = text
    _writes += 1


def _path(key: Key) -> Path:
    return cache_folder("tuning") / f"{key.outline}-{key.content}.json"


def _read(path: Path, key: Key) -> Record | None:
    try:
        text = _unsaved.get(path)
        if text is None and path.is_file() and path.stat().st_size <= _MOST_BYTES:
            text = path.read_text("ascii")
        return _record(json.loads(text), path, key) if text else None
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _record(data: Any, path: Path, key: Key) -> Record | None:
    version = data["version"]
    if type(version) is not int or version != _VERSION or data["key"] != path.stem:
        return None
    timings = {label: Timing(**fields) for label, fields in data["timings"].items()}
    record = Record(data["winner"], timings, data["rejections"], data["arguments"])
    sound = (
        sorted([*timings, *record.rejections]) == sorted(key.labels)
        and record.winner in timings
        and all(type(words) is str for words in (record.arguments, *record.rejections.values()))
        and all(map(_is_sound, timings.values()))
        and data["content"] == key.content_of(record.winner)
    )
    return record if sound else None


def _is_sound(timing: Timing) -> bool:
    return (
        all(type(time) is float for time in (timing.low, timing.seconds, timing.high))
        and 0 <= timing.low <= timing.seconds <= timing.high < math.inf
        and type(timing.runs) is int
        and timing.runs > 0
        and type(timing.dropped) is bool
    )
