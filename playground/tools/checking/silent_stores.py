"""Tells a race that cannot matter from one that can, by running parts of the launch again.

A store is *silent* if it leaves its element as it was, as thread 0's does in `v[t] = v[0]`. Like a
read, it then conflicts only with a write that changes the element. An array with no race under that
rule gives one result in every order. But the input may be what keeps a store silent, as in a shift
of constant data, so the rule must hold on other inputs too.
"""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import Number, nodes as ir, walk
from playground.compiler.ir.types import dtype_kind
from playground.devices import registry
from playground.devices.sim.budget import Budget
from playground.devices.sim.events import Access, Mode, Observer
from playground.devices.sim.memory import cell_count
from playground.devices.sim.numbers import bits_of
from playground.devices.sim.simulation import Outcome, Simulation
from playground.devices.sim.threads import Batch, Blocks, Threads
from playground.runtime.faults import explain
from playground.runtime.launchable import Arrays
from playground.tools.checking.block_order import corners
from playground.tools.checking.findings import Finding, Findings
from playground.tools.checking.races import Races

_PERIOD = 10_007  # of the random inputs: a prime, so that it is no multiple of a row length
_MOST_STEPS = 400_000  # after which no further input is tried
_FEWEST_STEPS = 20_000  # as the limit of one batch, since other data may make a loop very long


class _Input(NamedTuple):
    simulation: Simulation
    inputs: Arrays
    # No input is zero, so a zero in shared memory is padding, which a larger size would fill.
    zeros_are_padding: bool = False


class _Settled(Exception):
    """Ends a run in which every suspected array has shown a real race."""


class _RealRaces(Races):
    """Takes silent stores for reads, and removes from `suspects` each array that still races."""

    def __init__(self, given: _Input, suspects: set[ir.Array], budget: Budget) -> None:
        simulation = given.simulation
        super().__init__(simulation.kernel, Findings(simulation.threads, {}), budget)
        self._given, self._suspects = given, suspects
        # What each array holds, and for a shared one whether anything has written it.
        self._contents: dict[ir.Array, tuple[NDArray[Any], NDArray[np.bool_]]] = {}

    def begin(self, batch: Batch) -> None:
        super().begin(batch)
        for array in self._suspects:
            if array.space is ir.Space.SHARED:
                size = cell_count(array, batch)
                self._contents[array] = np.zeros(size, array.type.dtype), np.zeros(size, bool)
            elif array not in self._contents:
                values = self._given.inputs[array.name].flatten()
                self._contents[array] = values, np.ones(values.size, bool)

    def access(self, access: Access) -> None:
        if access.array not in self._suspects:
            return
        for part in self._parts(access):
            super().access(part)
        self._suspects -= self.raced
        if not self._suspects:
            raise _Settled

    def _parts(self, access: Access) -> Iterator[Access]:
        (values, written), cells = self._contents[access.array], access.cells
        silent = np.zeros(len(cells), bool)
        if access.mode is Mode.WRITE:
            silent = written[cells] & (bits_of(values[cells]) == bits_of(access.values))
            is_shared = access.array.space is ir.Space.SHARED
            if self._given.zeros_are_padding and is_shared and values.dtype != bool:
                silent &= access.values != 0
        if access.mode is not Mode.READ:
            values[cells], written[cells] = access.values, True
        for mode, chosen in ((Mode.READ, silent), (access.mode, ~silent)):
            if chosen.any():
                each = access.lanes, access.offsets, cells, access.values
                yield Access(access.node, mode, access.batch, *(part[chosen] for part in each))


class SilentStores:
    """Starts with the arrays of these races as suspects, and drops each that shows a real one."""

    def __init__(
        self, simulation: Simulation, originals: Arrays, written: Set[str], races: Sequence[Finding]
    ) -> None:
        self._simulation, self._originals, self._written = simulation, originals, written
        self._suspects = {race.ir_array for race in races if race.ir_array}
        self._spent = 0.0
        per_block = simulation.threads.per_block
        self._examples = np.unique([t // per_block for race in races for t in race.threads])

    def excuses(self, finding: Finding) -> bool:
        """Whether it is a race that cannot matter. Valid once `run` has ended."""
        return finding.kind == "race" and finding.ir_array in self._suspects

    def run(self, batches: Sequence[Blocks], steps: int) -> Iterator[None]:
        """Takes the check's batches and the most steps that one took. It yields between runs."""
        simulation, steps = self._simulation, max(_FEWEST_STEPS, 2 * steps)
        given = _Input(simulation, self._originals)
        # Nearly every race is real, which its own two blocks soon show.
        yield from self._watch(given, [self._examples], steps)
        yield from self._watch(given, batches, steps)
        few = np.union1d(self._examples, corners(simulation.threads))
        limit = self._spent + _MOST_STEPS
        for other in _other_inputs(simulation, self._originals) if self._suspects else ():
            yield from self._watch(other, [few], steps)
            if not self._suspects or self._spent > limit:
                return

    def _watch(self, given: _Input, batches: Sequence[Blocks], steps: int) -> Iterator[None]:
        if not self._suspects:
            return
        simulation, inputs, _ = given
        arrays = {name: a.copy() if name in self._written else a for name, a in inputs.items()}
        budget = Budget(steps, registry.simulator().memory)
        observers: list[Observer] = [_RealRaces(given, self._suspects, budget)]
        if simulation is self._simulation:  # on random input, a failed assert must hide nothing
            launch = simulation.threads.launch
            observers.append(Outcome(partial(explain, launch), stop_outside=False))
        with contextlib.suppress(KernelError, _Settled):
            for blocks in batches:
                budget.steps_spent = 0
                simulation.run(blocks, arrays, observers, budget)
                yield
        self._spent += budget.steps_spent
        if budget.is_short_of_memory:  # a race that could not be watched stays an error
            self._suspects.clear()


def _other_inputs(simulation: Simulation, originals: Arrays) -> Iterator[_Input]:
    """All the arguments changed, and then each alone, since a new index or mask may skip a line."""
    launch, nodes = simulation.threads.launch, walk.every_node(simulation.kernel)
    used = {node.name for node in nodes if isinstance(node, ir.Parameter)}
    scalars = {name: _other_number(v) for name, v in launch.scalars.items() if name in used}
    random = np.random.default_rng(0)
    signs = {name: random.choice([-1, 1], _PERIOD) for name in originals}
    # In one round half of each array stays, for lines that run only on particular values.
    for scale, kept in ((1, 0), (1, 0.5), (-1000, 0)):
        arrays = {n: _other_array(a, scale * signs[n], random) for n, a in originals.items()}
        for name, array in arrays.items() if kept else ():
            stays = np.resize(random.random(_PERIOD) < kept, array.shape)
            np.copyto(array, originals[name], where=stays)
        for names in ({*arrays, *scalars}, *({name} for name in (*arrays, *scalars))):
            changed = copy.copy(simulation)
            numbers = {name: value for name, value in scalars.items() if name in names}
            changed.threads = Threads(replace(launch, scalars={**launch.scalars, **numbers}))
            inputs = {n: arrays[n] if n in names else a for n, a in originals.items()}
            yield _Input(changed, inputs, (scale, kept) == (1, 0) and names >= arrays.keys())


def _other_number(value: Number) -> Number:
    return 1.25 * value + 0.375 if isinstance(value, float) else value ^ True


def _other_array(
    array: NDArray[Any], factors: NDArray[Any], random: np.random.Generator
) -> NDArray[Any]:
    if array.dtype == bool:
        return np.resize(factors > 0, array.shape)
    pattern = factors * random.uniform(1, 60, _PERIOD)
    if dtype_kind(array.dtype) != "f":
        pattern = pattern.astype(np.int64)
    other = np.resize(pattern.astype(array.dtype), array.shape)
    # A zero among other numbers is usually a bound, like the diagonal of a table of distances.
    return np.abs(other, out=other, where=array == 0) if array.any() else other
