"""Cuts a long launch into slices of whole blocks, each of which is waited for.

A GPU cannot be stopped during a dispatch. With slices an interrupt leaves little running, and the
system has no cause to reset the GPU, which Windows does when one dispatch takes two seconds.
Work is counted in additions.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

# Seconds. A quick slice is followed by a larger one, and a slow one by a smaller one.
_QUICK, _TARGET, _SLOW = 0.05, 0.25, 0.5


class Pace(NamedTuple):
    """How large a kind of adapter's slices are before any has been timed."""

    first_work: float
    # The most that a launch may start with because another of its program was quick, which may
    # have skipped a branch that this one takes.
    most_work: float
    fewest_blocks: int  # fewer would leave most of it idle
    probes_each_launch: bool  # of a program whose work is a guess, and not only the first


_SOFTWARE = Pace(2e8, 3.2e9, 2, True)
# A laptop's weakest GPU is taken to do 5e9 in a second, in a kernel that waits for memory.
_SMALL = Pace(1e9, 4e9, 2, True)
_LARGE = Pace(2e11, 3.2e12, 1024, False)


def pace_for(adapter_type: str) -> Pace:
    if adapter_type == "CPU":
        return _SOFTWARE
    # Some discrete GPUs of laptops are no faster than integrated ones.
    return _LARGE if adapter_type == "DiscreteGPU" and sys.platform != "win32" else _SMALL


class Load(NamedTuple):
    """What is known of a launch before it runs."""

    blocks: int
    work: float
    launch: Hashable  # equal for those that differ only in their values and their arrays' contents
    guessed: bool = False  # the work is a guess, because data decides a loop
    one_block_at_a_time: bool = False


@dataclass(eq=False)
class History:
    """What its slices have shown of one program."""

    allowance: float = 0.0  # of work in one slice, once one has been timed
    launch: Hashable = None  # the one that was timed, with its values
    probe_block_ran: bool = False  # a block has been run alone, and no launch has faulted since

    def allowed(self, pace: Pace, load: Load, values: Hashable = ()) -> float:
        """The work of this launch's first slice."""
        if self.launch == (load.launch, values):
            return self.allowance
        inherited = 0.0 if load.guessed else min(self.allowance, pace.most_work)
        return max(pace.first_work, inherited)


class Slicer:
    """Chooses each slice's size from the time of the one before."""

    def __init__(self, pace: Pace, history: History, load: Load, values: Hashable = ()) -> None:
        self._launch = load.launch, values
        self._pace, self._history, self._load = pace, history, load
        self._allowed, self._block_work = (
            history.allowed(pace, load, values),
            load.work / load.blocks,
        )
        self._size = max(pace.fewest_blocks, int(self._allowed / self._block_work))
        self._last = 0, math.inf  # the blocks and the seconds of the slice before
        # One block alone shows how far out a guess is. An endless loop is usually endless in every
        # thread, and that block spends its budget much sooner than a full device would.
        is_new = pace.probes_each_launch and history.launch != self._launch
        self._probing = load.guessed and (is_new or not history.probe_block_ran)

    @property
    def blocks(self) -> int:
        """Those of the next slice, at most."""
        return 1 if self._probing or self._load.one_block_at_a_time else self._size

    def needs_time(self, first: int, end: int) -> bool:
        """A heavy launch that is too narrow to cut is timed too, so that later ones need not be."""
        heavy = first == 0 and self._load.work > self._allowed
        return end < self._load.blocks or heavy or self._probing

    def took(self, blocks: int, seconds: float) -> None:
        pace, history = self._pace, self._history
        fitting = max(pace.fewest_blocks, int(blocks * _TARGET / seconds))
        if self._probing or seconds > _SLOW:
            self._size = min(self._size, fitting)
        elif seconds < _QUICK:
            self._size = max(self._size, 4 * blocks)
        elif blocks > self._last[0] and seconds < 1.2 * self._last[1]:
            self._size = max(self._size, 2 * blocks)  # more took no longer, so part was idle
        self._last, self._probing, history.probe_block_ran = (blocks, seconds), False, True
        history.allowance = min(self._size * self._block_work, _LARGE.most_work)
        history.launch = self._launch
