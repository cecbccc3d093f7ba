"""Replies to the Threads tab's requests. See extension/src/threads/protocol.ts."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Source
from playground.compiler.ir import nodes as ir
from playground.devices.sim.events import Mode
from playground.devices.sim.threads import Blocks
from playground.tools.checking.checkup import Checkup
from playground.tools.checking.explorer import Explorer
from playground.tools.checking.moments import Moment, moment
from playground.tools.checking.touches import Touches
from playground.ui.views.costs import figures
from playground.ui.views.listings import checked_lines
from playground.ui.views.places import checked_sources, line_label
from playground.ui.views.wording import exact

_MOST_GROUPS = 100
_MOST_MARKS = 4_096  # for one array and mode, in one step
_MOST_VALUES = 16_384  # of shared memory; 64 KiB of float32
_MOST_VARIABLES = 200


def _runs(blocks: Blocks) -> list[tuple[int, int]]:
    """The start and the end of each run of consecutive blocks."""
    parts = np.split(blocks, np.flatnonzero(np.diff(blocks) > 1) + 1)
    return [(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]


class ThreadAnswers:
    def __init__(self, checkup: Checkup) -> None:
        self.explorer = Explorer(checkup)
        self._sources = checked_sources(checkup)

    def answer(self, request: Mapping[str, Any]) -> dict[str, Any]:
        explorer = self.explorer
        match request["kind"]:
            case "outline":
                return self._outline()
            case "thread":
                return self._touches(explorer.thread(request["thread"]))
            case "touchers":
                array = explorer.arrays[request["array"]]
                return self._touches(explorer.element(array, request["offset"], request["block"]))
            case "step":
                return {"step": self._step(request["thread"], request["step"], request["barriers"])}
            case unknown:
                raise ValueError(f"unknown request {unknown!r}")

    def _outline(self) -> dict[str, Any]:
        checkup, threads = self.explorer.checkup, self.explorer.threads
        axes = zip(threads.grid, threads.block, strict=True)
        rank = max([1, *(axis + 1 for axis, pair in enumerate(axes) if pair != (1, 1))])
        return {
            "over": threads.launch.over if threads.by_element else None,
            "grid": threads.grid[:rank][::-1],
            "block": threads.block[:rank][::-1],
            "checked": _runs(checkup.checked),
            "arrays": [
                {
                    "name": array.name,
                    "title": title,
                    "shape": threads.launch.shape(array),
                    "dtype": array.type.dtype.name,
                    "shared": array.space is ir.Space.SHARED,
                }
                for array, title in zip(self.explorer.arrays, self._titles(), strict=True)
            ],
            "lines": checked_lines(checkup),
            "costs": {
                self._line(*line)["origin"]: [each and asdict(each) for each in figures(costs)]
                for line, costs in checkup.lines.items()
            },
        }

    def _titles(self) -> list[str]:
        """Arrays of one name are numbered, and say where they were made."""
        names = Counter(array.name for array in self.explorer.arrays)
        seen: Counter[str] = Counter()
        titles = []
        for array in self.explorer.arrays:
            title = array.name
            if names[title] > 1 and (made := array.origin):
                seen[title] += 1
                title += f" #{seen[title]}, {line_label(self._sources, made.source, made.line)}"
            titles.append(title)
        return titles

    def _line(self, source: Source, line: int) -> dict[str, str]:
        origin = f"{self._sources.index(source)}:{line}"
        return {"origin": origin, "label": line_label(self._sources, source, line)}

    def _touches(self, found: Sequence[Touches] | None) -> dict[str, Any]:
        if found is None:
            return {"groups": None, "more": 0}
        places = {array: place for place, array in enumerate(self.explorer.arrays)}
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
        block, within = divmod(thread, self.explorer.threads.per_block)
        recording = self.explorer.recording(block)
        if recording is None or not recording.steps:
            return None
        first = last = max(0, min(step, len(recording.steps) - 1))
        stops = recording.stops
        if by_barrier:
            first = max((stop + 1 for stop in stops if stop < last), default=0)
            last = min(stop for stop in stops if stop >= last)
        now = moment(recording, first, last, within)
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

    def _moves(self, now: Moment, thread: int) -> list[dict[str, Any]]:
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
                    "array": self.explorer.arrays.index(array),
                    "mode": mode.value,
                    "members": members[:_MOST_MARKS].tolist(),
                    "cut": len(members) > _MOST_MARKS,
                    "own": mine[:_MOST_MARKS].tolist(),
                    "ownCut": len(mine) > _MOST_MARKS,
                }
            )
        return moves

    def _values(self, now: Moment) -> list[list[str | None]]:
        """For each shared array its first elements as text, or None where nothing has written."""
        arrays = [array for array in self.explorer.arrays if array.space is ir.Space.SHARED]
        room, rows = _MOST_VALUES, []
        for array in arrays:
            row: list[str | None] = [None] * min(room, math.prod(array.shape))
            if contents := now.shared.get(array):
                for offset in np.flatnonzero(contents.written[: len(row)]):
                    row[offset] = exact(contents.values[offset])
            room -= len(row)
            rows.append(row)
        return rows
