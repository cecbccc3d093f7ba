"""What a winner is stored by: the kernel's content, the candidates, the device and the sizes.

Sizes are rounded up to a power of two. The arguments that round alike form a bucket, and share a
winner.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from playground.compiler.analysis.access import arrays_in
from playground.compiler.analysis.ranges import Magnitudes
from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.printer import print_kernel
from playground.compiler.ir.types import Type
from playground.compiler.lowering.signature import items_of
from playground.compiler.passes.narrowing import narrow
from playground.devices import registry
from playground.runtime import foreign, geometry
from playground.runtime.arguments import classify
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.space import LAUNCH, Space, text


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
        lowered = kernel.compiler.typed(classify(definition, values).kinds, rank).lowered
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
