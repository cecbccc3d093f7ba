"""Threads and what they share: arrays, atomics and subgroups.

A mask is an array of bools that says which of the launch's threads are at a statement.
"""

import math
import operator
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from lockstep.values import BOOL, F16, F32, I32, Vector, cast, exact, widened


@dataclass(frozen=True)
class Launch:
    """By element over a shape, or by block with a grid and a block in x, y, z order."""

    over: tuple = ()
    grid: tuple = ()
    block: tuple = ()

    @property
    def threads(self):
        return math.prod((*self.over, *self.grid, *self.block))

    def coordinates(self):
        """The language's names for them. Threads are in the order in which they print."""
        thread = np.arange(self.threads)
        if self.over:
            index = tuple(axis.astype(I32) for axis in np.unravel_index(thread, self.over))
            return {"index": lambda: index if len(index) > 1 else index[0]}
        grid, block = (np.array([*sizes, 1, 1][:3])[:, None] for sizes in (self.grid, self.block))
        outer, inner = np.divmod(thread, math.prod(self.block))
        block_idx = np.array(np.unravel_index(outer, grid[:, 0], order="F"))
        thread_idx = np.array(np.unravel_index(inner, block[:, 0], order="F"))
        triples = {"grid_dim": grid, "block_dim": block, "block_idx": block_idx}
        triples |= {"thread_idx": thread_idx, "global_idx": block_idx * block + thread_idx}
        return {
            name: SimpleNamespace(**dict(zip("xyz", triple.astype(I32), strict=True)))
            for name, triple in triples.items()
        }


@dataclass(frozen=True)
class Array:
    """`data[prefix]` is what a thread sees: its block's copy, its own copy, or a row."""

    data: np.ndarray
    prefix: tuple = ()

    @property
    def shape(self):
        return tuple(cast(size, I32) for size in self.data.shape[len(self.prefix) :])

    @property
    def size(self):
        return cast(math.prod(self.data.shape[len(self.prefix) :]), I32)

    @property
    def flat(self):
        # For a strided array this is a copy, which is sound as long as kernels only read those.
        return Array(self.data.reshape(-1))

    def at(self, index):
        return Array(self.data, self.prefix + (index if isinstance(index, tuple) else (index,)))

    def get(self, mask, index):
        if len((part := self.at(index)).prefix) < self.data.ndim:
            return part
        values = np.zeros(mask.size, self.data.dtype)
        values[mask] = self.data[part.places(mask)]
        return values

    def set(self, mask, index, value):
        values = np.broadcast_to(cast(value, self.data.dtype), mask.shape)
        places = self.at(index).places(mask)
        assert len(set(zip(*places, strict=True))) == mask.sum(), "threads write to one element"
        self.data[places] = values[mask]

    def places(self, mask):
        places = []
        for index, size in zip(self.prefix, self.data.shape, strict=True):
            if isinstance(index, int) and index < 0:
                index += size
            places.append(np.broadcast_to(index, mask.shape)[mask])
            assert ((places[-1] >= 0) & (places[-1] < size)).all(), "an index is out of bounds"
        return tuple(place.astype(np.intp) for place in places)


def _along_row(index, count):
    *row, start = index if isinstance(index, tuple) else (index,)
    return [(*row, start + step) for step in range(count)]


def load(mask, array, index, width):
    return Vector(array.get(mask, place) for place in _along_row(index, width))


def store(mask, array, index, vector):
    for place, item in zip(_along_row(index, len(vector)), vector, strict=True):
        array.set(mask, place, item)


def _atomic(combine):
    def update(mask, array, index, *operands):
        data, places = array.data, array.at(index).places(mask)
        operands = [np.broadcast_to(cast(v, data.dtype), mask.shape) for v in operands]
        old = np.zeros(mask.size, data.dtype)
        with np.errstate(over="ignore"):
            for thread, *place in zip(np.flatnonzero(mask), *places, strict=True):
                old[thread] = data[*place]
                data[*place] = combine(old[thread], *(v[thread] for v in operands))
        return old

    return update


ATOMICS = {
    **{name: _atomic(getattr(operator, name)) for name in ("add", "sub", "and_", "or_", "xor")},
    "min": _atomic(min),
    "max": _atomic(max),
    "exch": _atomic(lambda _, new: new),
    "cas": _atomic(lambda found, old, new: new if found == old else found),
}


class Subgroups:
    """Each method takes the mask, and then the arguments of the function of its name."""

    def __init__(self, launch):
        thread = np.arange(launch.threads)
        self.lane = (thread % math.prod(launch.block) % 32).astype(I32)
        self._members = np.split(thread, np.flatnonzero(self.lane == 0)[1:])

    def _each(self, mask, value, function):
        """Gives each thread `function(values by lane, own lane, thread)`."""
        if isinstance(value, tuple):
            return type(value)(self._each(mask, item, function) for item in value)
        value, result = np.broadcast_to(value, mask.shape), np.zeros(mask.size, value.dtype)
        for members in self._members:
            present = {lane: value[t] for lane, t in enumerate(members) if mask[t]}
            for lane in present:
                result[members[lane]] = function(present, lane, members[lane])
        return result

    def _reduce(self, mask, value, function, counts=lambda other, own: True):
        if isinstance(value, tuple):
            return type(value)(self._reduce(mask, item, function, counts) for item in value)
        inner = F32 if value.dtype == F16 else widened(value.dtype)

        def reduce(present, own, _):
            return function(np.array([v for k, v in present.items() if counts(k, own)], inner))

        result = self._each(mask, cast(value, inner), reduce)
        return cast(exact(result), value.dtype) if inner.kind == "f" else result

    def sum(self, mask, value):
        return self._reduce(mask, value, _wrapping_sum)

    def min(self, mask, value):
        return self._reduce(mask, value, np.min)

    def max(self, mask, value):
        return self._reduce(mask, value, np.max)

    def prefix_sum(self, mask, value, exclusive=False):
        return self._reduce(mask, value, _wrapping_sum, operator.lt if exclusive else operator.le)

    def any(self, mask, condition):
        return self.ballot(mask, condition) != 0

    def all(self, mask, condition):
        return self.ballot(mask, ~cast(condition, BOOL)) == 0

    def ballot(self, mask, condition):
        return self.sum(mask, cast(condition, BOOL).astype(np.uint32) << self.lane.astype("u4"))

    def _from(self, mask, value, operand, source):
        operands = np.broadcast_to(operand, mask.shape).tolist()
        return self._each(
            mask, value, lambda lanes, own, t: lanes.get(source(own, operands[t]), lanes[own])
        )

    def shuffle(self, mask, value, lane):
        return self._from(mask, value, lane, lambda _, lane: lane)

    def broadcast(self, mask, value, lane=0):
        return self.shuffle(mask, value, lane)

    def shuffle_xor(self, mask, value, bits):
        return self._from(mask, value, bits, operator.xor)

    def shuffle_up(self, mask, value, delta):
        return self._from(mask, value, delta, operator.sub)

    def shuffle_down(self, mask, value, delta):
        return self._from(mask, value, delta, operator.add)


def _wrapping_sum(values):
    return values.sum(dtype=values.dtype)
