"""Turns a fault that a thread recorded into an error that teaches."""

from __future__ import annotations

import numpy as np

from playground.compiler.diagnostics import BoundsError, KernelAssertionError, KernelError
from playground.compiler.ir import Launch, Triple, Type, nodes as ir
from playground.devices.protocol import Fault
from playground.runtime.phrases import phrases_for

_WORDS = {ir.Load: ("read", "read"), ir.Store: ("wrote", "write"), ir.Atomic: ("updated", "update")}


def explain(launch: Launch, fault: Fault) -> KernelError:
    site, thread = fault.site, thread_name(launch, fault.thread)
    if isinstance(site, ir.Fault) and site.assertion:
        message = site.message + site.assertion.decode(fault.index)
        if site.sliced:
            return BoundsError(message, site.span, f"{thread} used this index. {site.hint}")
        if site.hint:
            return KernelError(message, site.span, f"{thread} met this. {site.hint}")
        return KernelAssertionError(message, site.span, f"{thread} found the condition false.")
    if isinstance(site, ir.Fault):
        message = site.message.replace("{loop_budget:,}", f"{launch.loop_budget:,}")
        return KernelError(message, site.span, f"{thread} met this. {site.hint}")
    array = site.array
    name, shape, index = array.name, launch.shape(array), fault.index[: array.rank]
    # The compiled back ends know an index only to this many bits, and all say the same.
    ends = Type.I32 if max(shape) <= Type.I32.highest else Type.I64
    index = tuple(max(ends.lowest, min(ends.highest, n)) for n in index)
    axis = next(n for n, length in enumerate(shape) if not 0 <= index[n] < length)
    (verb, noun), phrases = _WORDS[type(site)], phrases_for(site.span)
    along = f" of axis {axis}" if len(shape) > 1 else ""
    if index[axis] < 0:
        where = f"{_amount(-index[axis])} before the start{along}"
    else:
        where = f"{_amount(index[axis] - shape[axis] + 1)} past the end{along}"
    hint = f"{thread} {verb} {where}. {phrases.guard(site, axis, index[axis], noun)}"
    if launch.sized_by and index[axis] >= 0:
        hint += (
            f"\nThe launch took its shape, {launch.over}, from {' and '.join(launch.sized_by)}. "
            f"{phrases.resize_launch}"
        )
    if array.origin and index[axis] >= 0:
        hint += f"\nOr make {name} larger."
    if index[axis] < 0 and getattr(site.indices[axis], "op", "") != "from_end":
        hint += f"\n{phrases.negative_index(name)}"
    if index[axis] in (ends.lowest, ends.highest):
        hint += f"\nAn index beyond {ends.bits} bits is shown as the nearest one within them."
    if index[axis] >= Type.I32.highest:
        hint += phrases.huge_index
    return BoundsError(phrases.outside(launch, array, index), site.span, hint)


def _amount(count: int) -> str:
    return "one" if count == 1 else f"{count:,}"


def thread_name(launch: Launch, thread: Triple) -> str:
    if not (launch.grid and launch.block):
        place = [int(n) for n in np.unravel_index(thread[0], launch.over)]
        return f"Thread {_coordinates(place)}"
    sizes = zip(launch.grid, launch.block, strict=True)
    rank = max([1, *(axis + 1 for axis, pair in enumerate(sizes) if pair != (1, 1))])
    blocks, threads = zip(*map(divmod, thread[:rank], launch.block), strict=True)
    return f"Thread {_coordinates(list(threads))} of block {_coordinates(list(blocks))}"


def _coordinates(parts: list[int]) -> str:
    return str(parts[0] if len(parts) == 1 else tuple(parts))
