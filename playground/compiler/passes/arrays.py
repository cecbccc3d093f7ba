"""Rewrites how arrays are stored and indexed."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.build import from_bits, to_bits
from playground.compiler.ir.ops import ATOMICS

_MOST_ELEMENTS = 16  # more would not fit in the registers, and would only take longer to compile
# On integers of one size, these give the same bits whether signed or not.
_SIGNLESS = ("add", "sub", "and", "or", "xor")


def resolve_flat(kernel: ir.Kernel) -> ir.Kernel:
    """Leaves each global array with one way of being indexed: by its axes, or as its `.flat`."""
    used = arrays_in(kernel, ir.Space.GLOBAL)
    flats = {array.whole: array for array in used if array.whole}
    if not flats:
        return kernel
    # An array with no axes has none on which to check a flat index.
    kept = {whole: flat for whole, flat in flats.items() if whole not in used or not whole.rank}

    def access(_: ir.Access, node: ir.Access) -> ir.Access:
        array, span = node.array, node.span
        if array in kept:
            first = build.const(0, kernel.index_type, span)
            return replace(node, array=kept[array], indices=(first,))
        if array.whole and array.whole not in kept:
            lengths = [build.extent(array.whole, n, span) for n in range(array.whole.rank)]
            indices = build.unravel(node.indices[0], lengths)
            node = replace(node, array=array.whole, indices=indices)
            # A vector may run on into the next row.
            return node if isinstance(node, ir.Atomic) else replace(node, part=None)
        return node

    arrays = tuple(kept.get(array, array) for array in kernel.arrays)
    return replace(walk.map_accesses(kernel, access), arrays=arrays)


def locals_to_variables(kernel: ir.Kernel) -> ir.Kernel:
    """Turns small local arrays into variables, where every index is a constant.

    GPU drivers do this themselves. LLVM cannot, as local arrays lie in a worker's scratch memory.
    """
    small = [a for a in arrays_in(kernel, ir.Space.LOCAL) if math.prod(a.shape) <= _MOST_ELEMENTS]
    if not small:
        return kernel
    moving = {access.array for access in walk.accesses(kernel) if _place(access) is None}
    variables = {
        array: {
            place: ir.Variable("_".join(map(str, (array.name, *place))), array.type)
            for place in np.ndindex(array.shape)
        }
        for array in small
        if array not in moving
    }

    def variable(access: ir.Access) -> ir.Variable:
        return variables[access.array][_place(access) or ()]

    def expression(original: ir.Expression, node: ir.Expression) -> ir.Expression:
        if isinstance(node, ir.Load) and node.array in variables:
            return build.read(variable(node), node.span)
        return node

    def statement(original: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        match node:
            case ir.Store(array, _, value) if array in variables:
                return [ir.Assign(variable(node), value, span=node.span)]
            case ir.Allocate(array) if array in variables:
                return [build.assign(each, 0, node.span) for each in variables[array].values()]
        return [node]

    return replace(kernel, body=walk.rewrite(kernel.body, expression, statement))


def _place(access: ir.Access) -> tuple[int, ...] | None:
    """The index of a plain access to one fixed element."""
    if isinstance(access, ir.Atomic) or access.checked:
        return None
    place = tuple(int(index.value) for index in access.indices if isinstance(index, ir.Const))
    return place if len(place) == len(access.indices) else None


def resolve_overlays(kernel: ir.Kernel) -> ir.Kernel:
    """Turns the arrays of several types that overlay one shared memory into one array of words.

    The front end has checked their indices already, each against its own array.
    """
    accesses = [node for node in walk.accesses(kernel) if node.array.base]
    if not accesses:
        return kernel
    base = accesses[0].array.storage
    # An atomic cannot span two words.
    size = max([4, *(node.array.type.size for node in accesses if isinstance(node, ir.Atomic))])
    length = base.shape[0] * base.type.size // size
    words = _Words(replace(base, type=Type(f"u{8 * size}"), shape=(length,)))

    def expression(_: ir.Expression, node: ir.Expression) -> ir.Expression:
        if isinstance(node, ir.Load) and node.array.base:
            return from_bits(words.load(node, node.indices[0]), node.type)
        return node

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if not (isinstance(node, ir.Store | ir.Atomic) and node.array.base):
            return [node]
        inputs = [ir.Variable("operand", value.type) for value in walk.inputs(node)]
        pairs = zip(inputs, walk.inputs(node), strict=True)
        held = [ir.Assign(variable, value, span=node.span) for variable, value in pairs]
        reads = [build.read(variable, node.span) for variable in inputs]
        if isinstance(node, ir.Store):
            return [*held, *words.store(node, reads[1], to_bits(reads[0]))]
        return [*held, *words.update(node, reads[0], reads[1:])]

    return replace(kernel, body=walk.rewrite(kernel.body, expression, statement))


def _apply(op: str, left: ir.Expression, right: ir.Expression | int) -> ir.Expression:
    return build.apply(op, left, right if isinstance(right, int) else build.cast(right, left.type))


@dataclass(frozen=True)
class _Words:
    """Accesses elements of any type in an array of words. It is little-endian, as CUDA is."""

    array: ir.Array

    def _halves(self, index: ir.Expression) -> tuple[ir.Expression, ir.Expression]:
        low = _apply("multiply", index, 2)
        return low, _apply("add", low, 1)

    def _field(self, type: Type, index: ir.Expression) -> tuple[ir.Expression, ir.Expression]:
        """The word that holds an element, and the number of bits below the element there."""
        if (count := self.array.type.size // type.size) == 1:
            return index, build.const(0, index.type, index.span)
        shift = _apply("multiply", _apply("and", index, count - 1), type.bits)
        return _apply("shift_right", index, count.bit_length() - 1), shift

    def _placed(self, bits: ir.Expression, shift: ir.Expression) -> ir.Expression:
        return _apply("shift_left", build.cast(bits, self.array.type), shift)

    def load(self, node: ir.Load, index: ir.Expression) -> ir.Expression:
        def word(at: ir.Expression) -> ir.Expression:
            return ir.Load(self.array, (at,), span=node.span)

        if node.type.size > self.array.type.size:
            low, high = (build.cast(word(at), Type.U64) for at in self._halves(index))
            return _apply("or", low, _apply("shift_left", high, 32))
        at, shift = self._field(node.type, index)
        return word(at) if at is index else _apply("shift_right", word(at), shift)

    def store(self, node: ir.Store, index: ir.Expression, bits: ir.Expression) -> ir.Block:
        array, span = self.array, node.span
        if bits.type is array.type:
            return (ir.Store(array, (index,), bits, span=span),)
        if bits.type.size > array.type.size:
            halves = zip(self._halves(index), (bits, _apply("shift_right", bits, 32)), strict=True)
            return tuple(
                ir.Store(array, (at,), build.cast(v, Type.U32), span=span) for at, v in halves
            )
        # Other threads may be storing the rest of the word.
        at, shift = self._field(bits.type, index)
        ones = self._placed(build.const(-1, bits.type, span), shift)
        steps = ("and", build.apply("invert", ones, span=span)), ("or", self._placed(bits, shift))
        return tuple(ir.Atomic(op, array, (at,), (v,), None, span=span) for op, v in steps)

    def update(self, node: ir.Atomic, index: ir.Expression, operands: list[ir.Read]) -> ir.Block:
        array, type, span = self.array, node.array.type, node.span
        at, shift = self._field(type, index)
        seen, expected = (
            build.read(ir.Variable(n, array.type), span) for n in ("seen", "expected")
        )
        old = from_bits(_apply("shift_right", seen, shift), type)
        result = [ir.Assign(node.variable, old, span=span)] if node.variable else []
        on_bits = ATOMICS[node.op] is None or (type.is_integer and node.op in _SIGNLESS)
        if on_bits and type.size == array.type.size:
            given = tuple(map(to_bits, operands))
            return ir.Atomic(node.op, array, (at,), given, seen.variable, span=span), *result
        new = to_bits(_updated(node.op, old, operands))
        changes = self._placed(_apply("xor", build.cast(new, array.type), to_bits(old)), shift)
        swap = expected, _apply("xor", seen, changes)
        attempt = (
            ir.Assign(expected.variable, seen, span=span),
            ir.Atomic("cas", array, (at,), swap, seen.variable, span=span),
        )
        return (
            build.assign(seen.variable, 0, span),
            build.assign(expected.variable, 1, span),
            ir.While(_apply("not_equal", seen, expected), attempt, span=span),
            *result,
        )


def _updated(op: str, old: ir.Expression, operands: list[ir.Read]) -> ir.Expression:
    if combine := ATOMICS[op]:
        return build.cast(_apply(combine, build.cast(old, old.type.widened), operands[0]), old.type)
    if op == "exch":
        return operands[0]
    same = _apply(
        "equal", build.cast(to_bits(old), old.type.widened.unsigned), to_bits(operands[0])
    )
    return build.choice(same, operands[1], old, old.span)
