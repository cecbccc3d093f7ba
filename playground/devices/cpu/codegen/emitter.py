"""Writes a kernel as the Numba function that each worker runs: a loop over tiles of the launch."""

from __future__ import annotations

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator, Set
from dataclasses import dataclass
from functools import partial

from playground.compiler.analysis.access import arrays_in
from playground.compiler.ir import OPS, SUBGROUP_SIZE, Type, nodes as ir, walk
from playground.compiler.ir.launch import LaunchValue, Triple, layout_values
from playground.compiler.ir.text import Writer
from playground.compiler.passes.arrays import locals_to_variables
from playground.compiler.passes.barriers import make_barriers_uniform
from playground.compiler.passes.control_flow import Loop, is_short, structure_jumps
from playground.compiler.passes.coordinates import flatten_block, merge_all_axes, merge_last_axes
from playground.compiler.passes.hoisting import branch_guarded_loads
from playground.compiler.passes.invariants import hoist_invariant_loads
from playground.devices.cpu import frame as slots
from playground.devices.cpu.codegen.regions import Regions, Scratch
from playground.devices.cpu.codegen.statements import Statements
from playground.devices.emission import value_note
from playground.devices.protocol import Code, Pass, Target, Variant

_LIGHT_KERNEL = 100  # nodes; beyond them, wider vectors only take longer to compile
_MOST_LANES = 32  # a mask must fit in a word


@dataclass(frozen=True)
class NumbaCode(Code):
    function: str
    lanes: int
    scratch_bytes: int
    row_axes: int  # how many of the launch's last axes make up one row
    flattened: Triple | None  # the block, if the code runs all its threads along x


def numba_target(register_lanes: int) -> Target:
    """For a processor whose vector registers hold so many float32 values."""
    return Target(_passes, partial(_write, register_lanes=register_lanes))


def _passes(variant: Variant) -> list[Pass]:
    return [
        locals_to_variables,
        partial(_merge_axes, variant=variant),
        partial(_flatten_for_subgroups, block=variant.block),
        hoist_invariant_loads,
        structure_jumps,
        make_barriers_uniform,
        partial(branch_guarded_loads, short_circuits=False),
    ]


def _merge_axes(kernel: ir.Kernel, variant: Variant) -> ir.Kernel:
    """Makes rows longer, since the end of each leaves lanes idle and takes the slow path."""
    several = not variant.block and (kernel.index_rank or 0) > 1
    if several and (merged := merge_all_axes(kernel, variant.aligned)):
        return merged
    return merge_last_axes(kernel) if variant.short_rows else kernel


def _needs_flat_block(kernel: ir.Kernel, block: Triple) -> bool:
    """Whether a subgroup would otherwise span two rows of the block."""
    ragged = block[0] % SUBGROUP_SIZE != 0 and block[0] < math.prod(block)
    return ragged and walk.has_collective(*kernel.body)


def _flatten_for_subgroups(kernel: ir.Kernel, block: Triple | None) -> ir.Kernel:
    return flatten_block(kernel, block) if block and _needs_flat_block(kernel, block) else kernel


def _write(kernel: ir.Kernel, variant: Variant, register_lanes: int) -> NumbaCode:
    block, flattened = variant.block, None
    if block and _needs_flat_block(variant.kernel, block):
        flattened, block = block, (math.prod(block), 1, 1)
    row_axes = (variant.kernel.index_rank or 0) - (kernel.index_rank or 0) + 1
    subgroups = walk.has_collective(*variant.kernel.body)  # a group of lanes is then a subgroup
    lanes = SUBGROUP_SIZE if subgroups else _lanes(kernel, block, register_lanes)
    emitter = _Emitter(kernel, lanes)
    if block:
        emitter.blocks(block, variant.grid_rank)
    else:
        emitter.elements(row_axes)
    return emitter.finish(row_axes, flattened, variant.strided)


def _lanes(kernel: ir.Kernel, block: Triple | None, register_lanes: int) -> int:
    """A group fills several registers, which hide the latency of each other's instructions."""
    if block:  # lanes run along x, so more of them than a block is wide would idle
        return min(2 * register_lanes, max(2, 1 << (block[0] - 1).bit_length()))
    nodes = list(walk.every_node(kernel))
    # Loops keep more values alive, wide types take twice the room, and branches diverge more.
    is_light = len(nodes) <= _LIGHT_KERNEL and not any(
        isinstance(node, ir.For | ir.While | ir.If)
        or (isinstance(node, ir.Expression) and node.type.size == 8)
        for node in nodes
    )
    return min((4 if is_light else 2) * register_lanes, _MOST_LANES)


class _Emitter:
    def __init__(self, kernel: ir.Kernel, lanes: int) -> None:
        self.kernel = kernel
        self.statements = Statements(kernel, lanes)
        self.expressions = self.statements.expressions
        self.call = self.expressions.call
        self.scratch = Scratch(self.statements)
        self.arrays = arrays_in(kernel, ir.Space.GLOBAL)
        for array in self.arrays:  # the user's names come first
            self.expressions.name(array)
        for variable in self.statements.uniformity.scopes.homes:
            self.expressions.name(variable)
        self.tile = self.expressions.names.fresh("tile")
        self.setup: list[str] = []
        self.tile_body = Writer()

    def builtin(self, quantity: ir.Quantity, axis: int) -> str:
        return self.expressions.typed(self.kernel.builtin(quantity, axis), "").text

    def argument(self, name: str, slot: int, type: Type) -> str:
        return f"{name} = {self.call('argument', 'frame', slot, self.expressions.type_name(type))}"

    def unravel(self, position: str, axes: list[tuple[str, ir.Builtin]]) -> None:
        """Splits a position into named coordinates, given fastest first with their lengths."""
        for number, (name, length) in enumerate(axes):
            if number == len(axes) - 1:
                self.tile_body.line(f"{name} = {position}")
            else:
                size = self.expressions.launch_value(length)
                self.tile_body.line(f"{name} = {self.call('remainder', position, size)}")
                position = self.call("quotient", position, size)

    def blocks(self, block: Triple, grid_rank: int) -> None:
        Regions(self.kernel, block, self.statements, self.scratch).block(self.kernel.body, ())
        out, zero = self.tile_body, partial(self.call, self.kernel.index_type.value, 0)
        axes = [
            (self.builtin(ir.Quantity.BLOCK_IDX, n), self.kernel.builtin(ir.Quantity.GRID_DIM, n))
            for n in range(grid_rank)
        ]
        self.unravel(self.tile, axes)
        for axis in range(grid_rank, 3):
            if (ir.Quantity.BLOCK_IDX, axis) in self.expressions.coordinates:
                out.line(f"{self.builtin(ir.Quantity.BLOCK_IDX, axis)} = {zero()}")
        for array in arrays_in(self.kernel, ir.Space.SHARED):
            out.line(self.call("clear", self.scratch.declare(array), self.statements.size(array)))
        out.extend(self.statements.out)

    def elements(self, row_axes: int) -> None:
        """A tile is a piece of one row, and the lanes run along it."""
        out, rank = self.tile_body, self.kernel.index_rank or 0
        active, row, start, stop, first, length, per_row = map(
            self.expressions.names.fresh,
            ("active", "row", "start", "stop", "first", "tile_length", "tiles_per_row"),
        )
        self.statements.block(self.kernel.body, (), active)
        for array in arrays_in(self.kernel, ir.Space.LOCAL):
            self.scratch.declare(array)
        self.setup.append(self.argument(length, slots.TILE_LENGTH, self.kernel.index_type))
        piece = self.tile
        if rank > 1:
            self.setup.append(self.argument(per_row, slots.TILES_PER_ROW, self.kernel.index_type))
            out.line(f"{row} = {self.call('quotient', self.tile, per_row)}")
            piece = self.call("remainder", self.tile, per_row)
        leading = [
            (self.builtin(ir.Quantity.INDEX, n), self.kernel.builtin(ir.Quantity.OVER, n))
            for n in reversed(range(rank - 1))
        ]
        self.unravel(row, leading)
        along_row = range(rank - 1, rank - 1 + row_axes) if rank else ()
        columns = " * ".join(self.builtin(ir.Quantity.OVER, axis) for axis in along_row) or "1"
        out.line(f"{start} = {piece} * {length}")
        out.line(f"{stop} = {start} + {self.call('minimum', length, f'{columns} - {start}')}")
        out.line(f"for {first} in {self.call('steps', start, stop, 'LANES')}:")
        with out.indented():
            out.line(f"{active} = {self.call('lanes_below', f'{stop} - {first}', 'LANES')}")
            if rank:
                along = self.call("consecutive", first, "LANES")
                out.line(f"{self.builtin(ir.Quantity.INDEX, rank - 1)} = {along}")
            if self.expressions.sites:
                position = f"{row} * {columns} + {first}" if rank > 1 else first
                out.line(self.call("note_thread", "frame", position, 0, 0))
            out.extend(self.statements.out)

    def layout(self, array: ir.Array) -> str:
        name, span, whole = self.expressions.name(array), self.kernel.span, array.storage
        first, *strides = layout_values(array, self.kernel.index_type, span)
        lengths = [ir.Extent(whole, axis, first.type, span=span) for axis in range(whole.rank)]
        values: list[LaunchValue] = [*lengths, *strides]
        numbers = ", ".join(map(self.expressions.launch_value, values))
        start = self.expressions.launch_value(first)
        return f"{name} = {self.call('strided', name, start, f'({numbers})')}"

    def finish(self, row_axes: int, flattened: Triple | None, strided: Set[ir.Array]) -> NumbaCode:
        expressions, kernel, body = self.expressions, self.kernel, Writer()
        slot, streams = slots.ARGUMENTS, streamed_arrays(kernel) - strided
        for array in self.arrays:
            type = expressions.type_name(array.type)
            made = self.call("global_array", "frame", slot, type, array.rank)
            if array in streams:
                made = self.call("streamed", made)
            body.line(f"{expressions.name(array)} = {made}", kernel.span)
            slot += 1 + array.rank
        layouts = [self.layout(array) for array in self.arrays if array in strided]
        for number, (value, name) in enumerate(expressions.values.items(), slot):
            line = self.argument(name, number, value.type) + value_note(value, "#")
            body.line(line, kernel.span if isinstance(value, ir.Parameter) else None)
        for line in (*layouts, *self.setup, *self.scratch.declarations):
            body.line(line)
        body.line("while True:")
        with body.indented():
            claim = "claim_tile" if kernel.index_type is Type.I32 else "claim_tile_i64"
            body.line(f"{self.tile} = {self.call(claim, 'frame')}")
            body.line(f"if {self.tile} < 0:\n    return")
            body.extend(self.tile_body)

        out, lanes = Writer(), self.statements.lanes
        # A kernel may share its name with an op, such as `sigmoid`, that it does not use.
        is_free = kernel.name in OPS and kernel.name not in expressions.imports
        function = kernel.name if is_free else expressions.names.fresh(kernel.name)
        imports = textwrap.fill(", ".join(sorted(expressions.imports)) + ",", 84)
        imports = textwrap.indent(imports, "    ")
        out.line(f"from playground.devices.cpu.lanes import (\n{imports}\n)")
        out.line(f"\nLANES = {lanes}  # threads that run together, one in each SIMD lane\n\n")
        out.line(f"@worker\ndef {function}(frame):", kernel.span)
        with out.indented():
            out.extend(body)
        return NumbaCode(
            out.listing("python"),
            tuple(self.arrays),
            tuple(expressions.values),
            tuple(expressions.sites),
            sum(map(self.statements.size, arrays_in(kernel, ir.Space.SHARED))),
            kernel.span,
            function,
            lanes,
            self.scratch.size,
            row_axes,
            flattened,
        )


_MOST_ACCESSES = 4  # more to one array, as in a stencil, would ask for the same memory many times


def streamed_arrays(kernel: ir.Kernel) -> set[ir.Array]:
    """The global arrays to prefetch: loops access them in a few places, each moving along a row.

    A kernel with no loop gains little: it is short enough for the processor to run ahead by itself.
    """
    along: dict[ir.Array, list[bool]] = defaultdict(list)
    for access, loop in _in_loops(kernel.body, None):
        if access.array.space is ir.Space.GLOBAL:
            along[access.array].append(_moves_along_a_row(access, loop))
    return {array for array, each in along.items() if all(each) and len(each) <= _MOST_ACCESSES}


def _in_loops(block: ir.Block, loop: Loop | None) -> Iterator[tuple[ir.Access, Loop]]:
    for node in block:
        if loop:
            yield from ((n, loop) for n in walk.own_nodes(node) if isinstance(n, ir.Access))
        for nested in walk.blocks(node):
            yield from _in_loops(nested, node if isinstance(node, Loop) else loop)


def _moves_along_a_row(access: ir.Access, loop: Loop) -> bool:
    if isinstance(loop, ir.While) or is_short(loop) or not access.indices:
        return False
    moving, changing_rows = {loop.counter}, set[ir.Variable]()

    def changes_rows(index: ir.Expression) -> bool:
        """As `k * width + column` does in a flat array."""
        products = (n for n in walk.parts(index) if isinstance(n, ir.Apply) and n.op == "multiply")
        by_width = (n for n in products if any(isinstance(o, ir.Parameter) for o in walk.parts(n)))
        return bool(
            moving & walk.variables_read(*by_width) or changing_rows & walk.variables_read(index)
        )

    for node in walk.statements(loop.body):
        if isinstance(node, ir.Assign) and moving & walk.variables_read(node.value):
            changing_rows |= {node.variable} if changes_rows(node.value) else set()
            moving.add(node.variable)
    *leading, last = access.indices
    is_moving = moving & walk.variables_read(last) and not moving & walk.variables_read(*leading)
    return bool(is_moving) and not changes_rows(last)
