"""Applies the lanes' atomic updates as if they came one after another, lowest lane first."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.ops import ATOMICS, OPS
from playground.devices.sim.numbers import bits_of

Values = NDArray[Any]

# An element with more updates than this is done by itself. The others go in rounds, side by side.
_MOST_ROUNDS = 32


def update(op: str, memory: Values, cells: Values, operands: list[Values]) -> tuple[Values, Values]:
    """Changes the memory, and gives each lane's old value and its new one."""
    order = np.argsort(cells, kind="stable")
    starts = np.flatnonzero(np.diff(cells[order], prepend=-1))
    sizes = np.diff(starts, append=len(cells))
    old, new = np.empty((2, len(cells)), memory.dtype)
    busy = sizes > _MOST_ROUNDS
    for start, size in zip(starts[busy], sizes[busy], strict=True):
        lanes = order[start : start + size]
        history = _history(op, memory[cells[lanes[:1]]], [operand[lanes] for operand in operands])
        old[lanes], new[lanes], memory[cells[lanes[0]]] = history[:-1], history[1:], history[-1]
    for turn in range(sizes[~busy].max(initial=0)):
        lanes = order[starts[~busy & (sizes > turn)] + turn]
        old[lanes] = memory[cells[lanes]]
        new[lanes] = _next(op, old[lanes], [operand[lanes] for operand in operands])
        memory[cells[lanes]] = new[lanes]
    return old, new


def _next(op: str, old: Values, operands: list[Values]) -> Any:
    if combine := ATOMICS[op]:
        return OPS[combine].numpy(old, operands[0])
    if op == "exch":
        return operands[0]
    return np.where(bits_of(old) == bits_of(operands[0]), operands[1], old)


def _history(op: str, first: Values, operands: list[Values]) -> Any:
    """One element's values, from `first` to that after the last update."""
    values = np.concatenate([first, operands[-1]])
    if combine := ATOMICS[op]:
        return OPS[combine].numpy.accumulate(values, dtype=values.dtype)  # type: ignore[attr-defined]
    if op == "cas":
        bits = bits_of(values).tolist()
        for turn, expected in enumerate(bits_of(operands[0]).tolist()):
            if bits[turn] != expected:
                bits[turn + 1] = bits[turn]
        bits_of(values)[:] = bits
    return values
