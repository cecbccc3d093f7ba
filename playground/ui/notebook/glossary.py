"""One entry of help for each flag, back end and name in the kernel language."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from playground.compiler.ir.ops import SUBGROUP_SIZE
from playground.compiler.language import COORDINATES, NAMES, Coordinates, Intrinsic, Namespace
from playground.devices import registry
from playground.ui.notebook.flags import FLAGS

BACKENDS = {name: f"{name}: {device.summary}." for name, device in registry.DEVICES.items()}
_VALUES = {
    "subgroup.size": f"subgroup.size: the number of lanes, {SUBGROUP_SIZE} on every device.",
    "subgroup.lane": "subgroup.lane: this thread's position in its subgroup.",
    "Comptime": "n: Comptime[int]: a parameter whose value is compiled into the kernel.",
}


@dataclass(frozen=True)
class Entry:
    kind: str  # one of Jedi's, for which front ends have icons
    help: str


def flag_help(name: str) -> str:
    flag = FLAGS[name]
    return f"{f'{name} {flag.example}'.strip()}: {flag.meaning}."


@cache
def language() -> Mapping[str, Entry]:
    """By whole name, such as `exp`, `atomic` and `atomic.add`."""
    return dict(entry for name, thing in NAMES.items() for entry in _entries(name, thing))


def _entries(name: str, thing: object) -> Iterator[tuple[str, Entry]]:
    if name in _VALUES:
        yield name, Entry("instance", _VALUES[name])
    elif isinstance(thing, Intrinsic):
        yield name, Entry("function", str(thing.__doc__).partition("\n")[0])
    elif isinstance(thing, Coordinates):
        meaning = COORDINATES[thing.quantity]
        yield name, Entry("instance", f"{name}.x, .y, .z: {meaning}.")
        for axis in "xyz":
            yield f"{name}.{axis}", Entry("property", f"{name}.{axis}: {meaning}, along {axis}.")
    elif isinstance(thing, Namespace):
        public = ((key, each) for key, each in vars(thing).items() if not key.startswith("_"))
        members = [entry for key, each in public for entry in _entries(f"{name}.{key}", each)]
        yield name, Entry("module", "\n".join(entry.help for _, entry in members))
        yield from members
    elif isinstance(thing, type):
        dtype = np.dtype(thing).name
        yield name, Entry("class", f"{name}(v): v as {dtype}. It is also a dtype, as for shared.")
