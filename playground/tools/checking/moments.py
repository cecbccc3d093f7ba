"""The state of a block after some of its recorded steps."""

from __future__ import annotations

import enum
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.tools.checking.recording import Move, Recording, Step


class Activity(enum.IntEnum):
    ABSENT = 0  # outside the shape that the launch covers
    RETURNED = 1
    MASKED = 2
    PARTLY = 3  # active in some of the steps and masked in others
    ACTIVE = 4


class Contents(NamedTuple):
    """A shared array, as a row."""

    values: NDArray[Any]
    written: NDArray[np.bool_]


class Held(NamedTuple):
    """A variable's value, and the step that gave it."""

    value: Any
    span: Span
    fresh: bool  # the step is one of the moment's own


@dataclass(frozen=True)
class Moment:
    """What a run of steps did, and how things stand after it."""

    steps: Sequence[Step]
    activity: NDArray[Any]  # an `Activity` for each thread of the block
    shared: Mapping[ir.Array, Contents]  # less the arrays that nothing has written yet
    variables: Mapping[str, Held]  # of one thread

    @property
    def moves(self) -> list[Move]:
        return [move for step in self.steps for move in step.moves]


def moment(recording: Recording, first: int, last: int, thread: int) -> Moment:
    """Of the steps from `first` to `last`, with both."""
    so_far = recording.steps[: last + 1]
    activity = _activity(recording, so_far[:first], so_far[first:])
    return Moment(so_far[first:], activity, _shared(so_far), _variables(so_far, first, thread))


def _activity(recording: Recording, before: Sequence[Step], steps: Sequence[Step]) -> NDArray[Any]:
    activity = np.full(recording.size, Activity.ABSENT, np.uint8)
    activity[recording.launched] = Activity.MASKED
    for step in before:
        if step.returns:
            activity[step.threads] = Activity.RETURNED
    turns = np.bincount(np.concatenate([step.threads for step in steps]), minlength=recording.size)
    activity[turns > 0] = Activity.PARTLY
    activity[turns == len(steps)] = Activity.ACTIVE
    return activity


def _shared(steps: Sequence[Step]) -> dict[ir.Array, Contents]:
    shared: dict[ir.Array, Contents] = {}
    for array, _, _, offsets, stored in (move for step in steps for move in step.moves):
        if stored is not None:
            if array not in shared:
                size = math.prod(array.shape)
                shared[array] = Contents(np.zeros(size, array.type.dtype), np.zeros(size, bool))
            shared[array].values[offsets] = stored
            shared[array].written[offsets] = True
    return shared


def _variables(steps: Sequence[Step], first: int, thread: int) -> dict[str, Held]:
    """One name can stand for several variables of the IR, and the last to be assigned counts."""
    held: dict[str, Held] = {}
    owners: dict[str, ir.Variable] = {}
    for at, step in enumerate(steps):
        for variable, threads, values in step.changes:
            place = threads.searchsorted(thread)
            if place == len(threads) or threads[place] != thread:
                continue
            if values is not None:
                held[variable.name] = Held(values[place], step.span, at >= first)
                owners[variable.name] = variable
            elif owners.get(variable.name) is variable:
                held.pop(variable.name, None)
    return held
