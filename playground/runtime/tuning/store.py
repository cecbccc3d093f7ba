"""The winners on disk: one JSON file for each key. Whatever is wrong with a file is a miss.

A key is the kernel's content, the candidates, the device and the sizes. Sizes are rounded up to a
power of two. The arguments that round alike form a bucket, and share a winner.
"""

from __future__ import annotations

import hashlib
import json
import math
import os
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from playground.compiler.analysis.access import arrays_in
from playground.compiler.analysis.ranges import Magnitudes
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.printer import print_kernel
from playground.compiler.lowering.signature import Sizes, fingerprint, items_of
from playground.compiler.passes.narrowing import narrow
from playground.devices import registry
from playground.devices.cache import Cache
from playground.devices.disk import FOLDER_VARIABLE, Store
from playground.devices.protocol import Device
from playground.runtime import foreign, geometry
from playground.runtime.arguments import classify
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.space import LAUNCH, Choices, Config, Space, make_space, text
from playground.runtime.tuning.tuned import TunedKernel

_VERSION = 1
_DIGEST = "[0-9a-f]" * 24

_configs: Cache[Hashable, Config] = Cache(1024)  # of `remembered`; an empty one stands for a miss
_writes = 0  # the winners that this process has stored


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
    stored = json.dumps(heading | asdict(record), indent=1)
    _files().write(f"{stem}.json", stored.encode("ascii"))
    _writes += 1


def _files() -> Store:
    return Store("tuning", f"{_DIGEST}-{_DIGEST}.json")


def _read(stem: str, key: Key) -> Record | None:
    stored = _files().read(f"{stem}.json")
    try:
        return _record(json.loads(stored.decode("ascii")), stem, key) if stored else None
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


class Key:
    """Two digests. The `outline` is cheap and rules out most misses; the `content` needs the IR.

    Both see the arguments only as their bucket's typical ones, so a launch that is a function of
    the shapes is the same throughout a bucket.
    """

    def __init__(self, space: Space, backend: str) -> None:
        definition = space.kernel.definition
        comptime = {parameter.name for parameter in definition.parameters if parameter.comptime}
        values = {
            name: value if name in comptime else typical(_as_array(name, value))
            for name, value in space.values.items()
        }
        self._space = replace(space, values=values)
        self.labels = frozenset(space.candidates)
        sizes = {n: _describe(v) for n, v in values.items() if n in comptime or has_shape(v)}
        device = registry.hardware(backend).name  # for cpu, with the number of threads
        checked = space.kernel.settings.checked
        self.outline = _digest(backend, device, checked, sizes, sorted(self.labels))

    @cached_property
    def content(self) -> str:
        return _digest(*map(self.content_of, sorted(self.labels)))

    def content_of(self, label: str) -> str:
        space = self._space
        return _digest(*_content(*space.configured(space.candidates[label])))


def _content(kernel: Kernel, values: Mapping[str, object]) -> Iterator[object]:
    """The IR holds the helpers and the constants, and no comments or line numbers."""
    definition, launch = kernel.definition, {}
    for role in LAUNCH:
        try:
            setting = getattr(kernel.settings, role)
            launch[role] = geometry.resolve(role, setting, values, definition.span)
        except KernelError:
            launch[role] = None
    yield launch
    rank = None if launch["over"] is None else len(launch["over"])
    try:
        arguments = classify(definition, values)
        block = geometry.block_of(launch["block"], launch["grid"] or launch["over"])
        lowered = kernel.compiler.typed(
            arguments.kinds, rank, Sizes(arguments.shapes, block)
        ).lowered
    except KernelError as error:
        yield error.message
        return
    # Stored digests are of the form with 32-bit indices, which is also the one that is timed.
    yield print_kernel(replace(narrow(lowered.kernel, Magnitudes(), Type.I32), name="")).text
    yield sorted((a.name, a.type.name, a.shape) for a in arrays_in(lowered.kernel, ir.Space.SHARED))
    yield sorted((name, _describe(fetch())) for name, fetch in lowered.globals_read.items())


def _as_array(name: str, value: object) -> object:
    is_foreign = not has_shape(value) and foreign.is_foreign(value)
    return foreign.as_array(value, name) if is_foreign else value


def _describe(value: Any) -> str:
    return f"{value.dtype.name}{bucket(tuple(value.shape))}" if has_shape(value) else text(value)


def _digest(*parts: object) -> str:
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:24]


def rounded(size: int) -> int:
    """Up to a power of two. Zero stays apart, since an empty launch says nothing of speed."""
    return 1 << (size - 1).bit_length() if size > 0 else size


@lru_cache(maxsize=1024)
def bucket(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(rounded, shape))


def has_shape(value: object) -> bool:
    """Whether it is an array, or stands in for one."""
    return isinstance(getattr(value, "dtype", None), np.dtype) and not isinstance(value, np.generic)


def likeness(value: Any) -> tuple[object, ...]:
    """Equal for two run-time arguments that have the same type and bucket."""
    if value is None or type(value) is float:
        return (type(value),)
    if has_shape(value):
        return value.dtype, bucket(value.shape)
    if isinstance(value, int | np.integer):
        return type(value), rounded(int(value))
    return type(value), *map(likeness, items_of(value) or ())


def typical(value: Any) -> object:
    """The one argument that stands for all in its bucket. An array takes no memory."""
    if has_shape(value):
        return np.broadcast_to(np.zeros((), value.dtype), bucket(tuple(value.shape)))
    return rounded(value) if type(value) is int and value < 2**30 else value
