"""The winners on disk: one JSON file for each key. Whatever is wrong with a file is a miss."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass
from typing import Any

from playground.compiler.lowering.signature import fingerprint
from playground.devices import registry
from playground.devices.cache import Cache
from playground.devices.disk import FOLDER_VARIABLE, Store
from playground.devices.protocol import Device
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.key import Key, likeness
from playground.runtime.tuning.space import Choices, Config, make_space
from playground.runtime.tuning.tuned import TunedKernel

_VERSION = 1
_DIGEST = "[0-9a-f]" * 24

_configs: Cache[Hashable, Config] = Cache(1024)  # of `remembered`; an empty one stands for a miss
_writes = 0


@dataclass(frozen=True)
class StoredTime:
    """The median and the quartiles of a candidate's runs, in seconds."""

    seconds: float
    low: float
    high: float
    runs: int
    dropped: bool  # so far behind that it was left out of the later rounds


@dataclass(frozen=True)
class Record:
    """What a file holds. Candidates go by their labels."""

    winner: str
    timings: Mapping[str, StoredTime]
    rejections: Mapping[str, str]
    arguments: str  # the arrays that were timed, in words


def writes() -> int:
    """How often this process has stored a winner, so that caches of launches can expire."""
    return _writes


def generation(device: Device) -> Hashable:
    """It changes whenever this process does what may give a kernel another winner."""
    return getattr(device, "threads", None), _writes


def remembered(
    kernel: Kernel,
    args: tuple[object, ...],
    fixed: Mapping[str, object],
    choices: Choices,
    backend: str,
) -> dict[str, object] | None:
    """The choices that won when `tune` last ran on arguments like these, if it ever did.

    Of an array it needs only `.shape` and `.dtype`. The result is cached until the next tuning in
    this process, so the kernel's helpers and constants must not change meanwhile.
    """
    if not choices:
        return None
    pairs = zip(kernel.definition.parameters, args, strict=False)
    cache_key = (
        kernel,
        *[fingerprint(value) if p.comptime else likeness(value) for p, value in pairs],
        *[(name, fingerprint(value)) for name, value in fixed.items()],
        *[(name, *values) for name, values in choices.items()],
        backend,
        generation(registry.find(backend)),
        os.environ.get(FOLDER_VARIABLE),
    )
    config = _configs.peek(cache_key)
    if config is None:
        space = make_space(kernel.on(backend).unchecked(), args, fixed, choices)
        label = winner(Key(space, backend))
        config = {} if label is None else space.candidates[label]
        _configs.put(cache_key, config)
    return dict(config) or None


def tune(
    kernel: Kernel,
    args: tuple[object, ...],
    fixed: Mapping[str, object],
    choices: Choices,
    backend: str,
) -> TunedKernel:
    """Stores the winner that `remembered` finds. Ops launch unchecked, so it is timed unchecked."""
    lists = {name: list(values) for name, values in choices.items()}
    tuned = kernel.on(backend).unchecked().tune(*args, **fixed, **lists, force=True)
    return tuned.with_settings(checked=kernel.settings.checked)


def load(key: Key) -> Record | None:
    return _read(f"{key.outline}-{key.content}", key)


def winner(key: Key) -> str | None:
    """The winner's label, found without lowering the losers, which could take seconds."""
    names = _files().names(f"{key.outline}-*.json")
    records = (_read(name.removesuffix(".json"), key) for name in names)
    winners = {record.winner for record in records if record}
    if len(winners) > 1:  # kernels that are alike in each one's winner, and differ in a loser
        return record.winner if (record := load(key)) else None
    return next(iter(winners), None)


def save(key: Key, record: Record) -> None:
    global _writes
    stem = f"{key.outline}-{key.content}"
    heading = {"version": _VERSION, "key": stem, "content": key.content_of(record.winner)}
    text = json.dumps(heading | asdict(record), indent=1)
    _files().write(f"{stem}.json", text.encode("ascii"))
    _writes += 1


def _files() -> Store:
    return Store("tuning", f"{_DIGEST}-{_DIGEST}.json")


def _read(stem: str, key: Key) -> Record | None:
    text = _files().read(f"{stem}.json")
    try:
        return _record(json.loads(text.decode("ascii")), stem, key) if text else None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


def _record(data: Any, stem: str, key: Key) -> Record | None:
    version = data["version"]
    if type(version) is not int or version != _VERSION or data["key"] != stem:
        return None
    timings = {label: StoredTime(**fields) for label, fields in data["timings"].items()}
    record = Record(data["winner"], timings, data["rejections"], data["arguments"])
    is_valid = (
        sorted([*timings, *record.rejections]) == sorted(key.labels)
        and record.winner in timings
        and all(type(words) is str for words in (record.arguments, *record.rejections.values()))
        and all(map(_is_valid, timings.values()))
        and data["content"] == key.content_of(record.winner)
    )
    return record if is_valid else None


def _is_valid(timing: StoredTime) -> bool:
    return (
        all(type(time) is float for time in (timing.low, timing.seconds, timing.high))
        and 0 <= timing.low <= timing.seconds <= timing.high < math.inf
        and type(timing.runs) is int
        and timing.runs > 0
        and type(timing.dropped) is bool
    )
