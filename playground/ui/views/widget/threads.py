"""Replies to the Threads tab's requests. See extension/src/threads/protocol.ts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Source, counted
from playground.compiler.ir import nodes as ir
from playground.devices.sim.events import Mode
from playground.devices.sim.threads import Blocks
from playground.tools.checking.counters import LineCosts
from playground.tools.checking.inspector import AccessGroup, BlockState, Inspector, block_state
from playground.tools.checking.runner import CheckResult
from playground.ui.views.listings import checked_lines
from playground.ui.views.report.wording import checked_sources, line_label
from playground.ui.views.wording import exact, number

_MOST_GROUPS = 100
_MOST_MARKS = 4_096  # for one array and mode, in one step
_MOST_VALUES = 16_384  # of shared memory; 64 KiB of float32
_MOST_VARIABLES = 200
# A run of neighbours that starts inside a sector takes 5 for 4, which is not worth an alarm.
_WASTEFUL_SECTORS = 1.5  # times the fewest
_OFTEN_DIVERGENT = 0.5  # of the branches; an edge's guard, or a good reduction, stays within this


def _runs(blocks: Blocks) -> list[tuple[int, int]]:
    """The start and the end of each run of consecutive blocks."""
    parts = np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


class ThreadAnswers:
    def __init__(self, result: CheckResult) -> None:
        self.inspector = Inspector(result)
        self._sources = checked_sources(result)

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        inspector = self.inspector
        match request["kind"]:
            case "outline":
                return self._outline()
            case "thread":
                return self._touches(inspector.thread(request["thread"]))
            case "touchers":
                array = inspector.arrays[request["array"]]
                return self._touches(inspector.element(array, request["offset"], request["block"]))
            case "step":
                return {"step": self._step(request["thread"], request["step"], request["barriers"])}
            case unknown:
                raise ValueError(f"unknown request {unknown!r}")

    def _outline(self) -> dict[str, Any]:
        result, threads = self.inspector.result, self.inspector.threads
        axes = zip(threads.grid, threads.block, strict=True)
        rank = max([1, *(axis + 1 for axis, pair in enumerate(axes) if pair != (1, 1))])
        return {
            "over": threads.launch.over if threads.by_element else None,
            "grid": threads.grid[:rank][::-1],
            "block": threads.block[:rank][::-1],
            "checked": _runs(result.checked),
            "arrays": [
                {
                    "name": array.name,
                    "title": title,
                    "shape": threads.launch.shape(array),
                    "dtype": array.type.dtype.name,
                    "shared": array.space is ir.Space.SHARED,
                }
                for array, title in zip(self.inspector.arrays, self._titles(), strict=True)
            ],
            "lines": checked_lines(result),
            "costs": {
                self._line(*line)["origin"]: _line_costs(costs)
                for line, costs in result.lines.items()
            },
        }

    def _titles(self) -> list[str]:
        """Arrays of one name are numbered, and say where they were made."""
        names = Counter(array.name for array in self.inspector.arrays)
        seen: Counter[str] = Counter()
        titles = []
        for array in self.inspector.arrays:
            title = array.name
            if names[title] > 1 and (made := array.origin):
                seen[title] += 1
                title += f" #{seen[title]}, {line_label(self._sources, made.source, made.line)}"
            titles.append(title)
        return titles

    def _line(self, source: Source, line: int) -> dict[str, str]:
        origin = f"{self._sources.index(source)}:{line}"
        return {"origin": origin, "label": line_label(self._sources, source, line)}

    def _touches(self, found: Sequence[AccessGroup] | None) -> dict[str, Any]:
        if found is None:
            return {"groups": None, "more": 0}
        places = {array: place for place, array in enumerate(self.inspector.arrays)}
        groups = [
            {
                **self._line(each.source, each.line),
                "array": places.get(each.array),  # a local array has none
                "name": each.array.name,
                "mode": each.mode.value,
                "outside": each.outside,
                "count": each.count,
                "members": each.members,
                "cut": each.cut,
            }
            for each in found[:_MOST_GROUPS]
        ]
        return {"groups": groups, "more": len(found) - len(groups)}

    def _step(self, thread: int, step: int, by_barrier: bool) -> dict[str, Any] | None:
        """By barrier it covers all between the barriers on either side of the step."""
        block, within = divmod(thread, self.inspector.threads.per_block)
        recording = self.inspector.recording(block)
        if recording is None or not recording.steps:
            return None
        first = last = max(0, min(step, len(recording.steps) - 1))
        stops = recording.stops
        if by_barrier:
            first = max((stop + 1 for stop in stops if stop < last), default=0)
            last = min(stop for stop in stops if stop >= last)
        now = block_state(recording, first, last, within)
        lines = dict.fromkeys((each.span.source, each.span.line) for each in now.steps)
        end = now.steps[-1]
        variables = [
            {
                **self._line(held.span.source, held.span.line),
                "name": name,
                "value": exact(held.value),
                "fresh": held.fresh,
            }
            for name, held in now.variables.items()
        ]
        return {
            **self._line(end.span.source, end.span.line),
            "thread": thread,
            "block": block,
            "count": len(recording.steps),
            "stops": stops,
            "cut": recording.cut,
            "barrier": end.barrier,
            "origins": [self._line(*line)["origin"] for line in lines],
            "activity": "".join(map(str, now.activity.tolist())),
            "moves": self._moves(now, within),
            "values": self._values(now),
            "variables": variables[:_MOST_VARIABLES],
            "moreVariables": len(variables[_MOST_VARIABLES:]),
        }

    def _moves(self, now: BlockState, thread: int) -> list[dict[str, Any]]:
        everyone: dict[tuple[ir.Array, Mode], list[NDArray[Any]]] = defaultdict(list)
        own: dict[tuple[ir.Array, Mode], list[NDArray[Any]]] = defaultdict(list)
        for move in now.moves:
            everyone[move.array, move.mode].append(move.offsets)
            own[move.array, move.mode].append(move.offsets[move.threads == thread])
        moves = []
        for array, mode in everyone:
            members, mine = (np.unique(np.concatenate(o[array, mode])) for o in (everyone, own))
            moves.append(
                {
                    "array": self.inspector.arrays.index(array),
                    "mode": mode.value,
                    "members": members[:_MOST_MARKS].tolist(),
                    "cut": len(members) > _MOST_MARKS,
                    "own": mine[:_MOST_MARKS].tolist(),
                    "ownCut": len(mine) > _MOST_MARKS,
                }
            )
        return moves

    def _values(self, now: BlockState) -> list[list[str | None]]:
        """For each shared array its first elements as text, or None where nothing has written."""
        arrays = [array for array in self.inspector.arrays if array.space is ir.Space.SHARED]
        room, rows = _MOST_VALUES, []
        for array in arrays:
            row: list[str | None] = [None] * min(room, math.prod(array.shape))
            if contents := now.shared.get(array):
                for offset in np.flatnonzero(contents.written[: len(row)]):
                    row[offset] = exact(contents.values[offset])
            room -= len(row)
            rows.append(row)
        return rows


def _cost(text: str, bad: bool, explanation: str) -> dict[str, object]:
    return {"text": text, "bad": bad, "explanation": explanation}


def _line_costs(costs: LineCosts) -> list[dict[str, object] | None]:
    """Accesses, sectors, bank conflicts and divergence, as `checking/counters.py` models them.

    An entry is None where the line has no such cost.
    """
    return [_accesses(costs), _sectors(costs), _conflicts(costs), _divergence(costs)]


def _accesses(costs: LineCosts) -> dict[str, object] | None:
    counts = {name: count for name, count in sorted(costs.accesses.items()) if count}
    if not counts:
        return None
    parts = [counted(n, name.replace("_", " ").removesuffix("s")) for name, n in counts.items()]
    totals = {
        space: sum(count for name, count in counts.items() if name.startswith(space))
        for space in ("global", "shared")
    }
    return _cost(
        ", ".join(f"{total:,} {space}" for space, total in totals.items() if total),
        False,
        f"The checked threads made {', '.join(parts)}. An atomic counts as a read and a write.",
    )


def _sectors(costs: LineCosts) -> dict[str, object] | None:
    if not (requests := costs.global_requests):
        return None
    mean, fewest = number(costs.sectors / requests), number(costs.fewest_sectors / requests)
    bad = costs.sectors > _WASTEFUL_SECTORS * costs.fewest_sectors
    advice = (
        "Let neighbouring threads touch neighbouring elements: run x along the array's last axis, "
        "or go by way of a shared tile."
        if bad
        else "Little or nothing is fetched in vain: the accesses are coalesced."
    )
    return _cost(
        f"{mean}, best {fewest}" if bad else mean,
        bad,
        "Global memory serves a warp of 32 threads in sectors of 32 bytes. Over this line's "
        f"{counted(requests, 'request')} the mean is {mean} sectors, and the bytes asked for "
        f"would fit in {fewest}. {advice}",
    )


def _conflicts(costs: LineCosts) -> dict[str, object] | None:
    if not costs.shared_requests:
        return None
    bad = costs.worst_conflict > 1
    advice = (
        f"The worst is {costs.worst_conflict} times slower than it need be. Pad each row by one "
        "element, as in a 32 x 33 tile, or let neighbouring threads use neighbouring elements."
        if bad
        else "No thread waits for another; those that read one word share it."
    )
    return _cost(
        f"{costs.worst_conflict}-way" if bad else "none",
        bad,
        "Shared memory has 32 banks, and each gives a warp one 4-byte word in a pass. Passes for "
        f"this line's {counted(costs.shared_requests, 'request')}: {costs.passes:,}, where "
        f"{costs.fewest_passes:,} would do. {advice}",
    )


def _divergence(costs: LineCosts) -> dict[str, object] | None:
    if not costs.branches:
        return None
    parted, share = costs.divergent_branches, costs.divergent_branches / costs.branches
    advice = (
        "Such a warp runs both sides in turn, with some threads masked. It costs nothing if all "
        "32 neighbours go one way."
        if parted
        else "All its threads always went the same way."
    )
    return _cost(
        "none" if not parted else "<1%" if share < 0.01 else f"{share:.0%}",
        share > _OFTEN_DIVERGENT,
        f"A warp of 32 threads came to this branch {counted(costs.branches, 'time')}, and parted "
        f"{counted(parted, 'time')}. {advice}",
    )
