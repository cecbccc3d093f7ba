"""Starts a launch again with none of its checks, when nothing that they looked at has changed."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.lowering.signature import Lowered, fingerprint
from playground.devices.protocol import Device, Job
from playground.runtime.device_array import OnDevice


class CachedLaunch(NamedTuple):
    """A launch that needs no copy, prints nothing and warns of nothing."""

    backend: Device
    job: Job
    lowered: Lowered
    places: tuple[int, ...]  # among the arguments, of the arrays that the job binds

    def arrays(self, arguments: Sequence[Any]) -> list[Any]:
        return [arguments[place] for place in self.places]


def repeat_key(values: Sequence[Any]) -> Hashable | None:
    """Equal for two calls that differ only in their arrays' memory, and pass the same checks.

    It is None where an array needs a closer look: an odd layout, or memory that may be shared.
    """
    key: list[object] = []
    hosted: list[Any] = []
    memories: list[int] = []
    for value in values:
        kind = type(value)
        if kind is np.ndarray:
            if not (flags := value.flags).forc:
                return None
            for other in hosted:
                if other is value or np.may_share_memory(other, value):
                    return None
            key.append((value.dtype, value.shape, flags.num))
            hosted.append(value)
        elif isinstance(value, OnDevice):
            if (memory := id(value.memory)) in memories:
                return None
            key.append((kind, value.dtype, value.shape, value.writable, value.holds_states))
            memories.append(memory)
        elif isinstance(value, np.ndarray):
            return None
        else:
            key.append(fingerprint(value))
    return tuple(key)
