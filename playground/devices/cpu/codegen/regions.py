"""Runs a block: its code is cut at barriers, and each region is a loop over the groups of lanes.

Branches and loops that hold a barrier are the same for the whole block, and stand outside those
loops. A variable that outlives a region is spilled to scratch memory, once for each group.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from playground.compiler.analysis.access import arrays_in
from playground.compiler.analysis.uniformity import Path, Spread, Uniformity, exit_test
from playground.compiler.ir import Triple, build, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.devices.cpu.codegen.statements import Statements
from playground.devices.cpu.machine import CACHE_LINE


class Scratch:
    """Lays out a worker's scratch memory, which it reuses for each block that it runs."""

    def __init__(self, statements: Statements) -> None:
        self._statements = statements
        self._offsets: dict[ir.Array, int] = {}
        self.size = 0
        self.declarations: list[str] = []

    def declare(self, array: ir.Array) -> str:
        """Makes the array available throughout the function, and gives its name."""
        self.declarations.append(self._definition(array, str(self._place(array, 1))))
        return self._statements.expressions.name(array)

    def local_array(self, array: ir.Array, group: str, groups: int) -> str:
        """The line that points the array's name at the copy of one group of lanes."""
        offset = f"{self._place(array, groups)} + {group} * {self._statements.size(array)}"
        return self._definition(array, offset)

    def _place(self, array: ir.Array, copies: int) -> int:
        if array not in self._offsets:
            self._offsets[array] = self.size
            self.size += -(-self._statements.size(array) * copies // CACHE_LINE) * CACHE_LINE
        return self._offsets[array]

    def _definition(self, array: ir.Array, offset: str) -> str:
        expressions = self._statements.expressions
        type, maker = expressions.type_name(array.type), f"{array.space.value}_array"
        made = expressions.call(maker, "frame", offset, type, array.shape)
        return f"{expressions.name(array)} = {made}"


Region = list[tuple[Path, ir.Statement]]


def _pieces(block: ir.Block, path: Path) -> Iterator[Region | tuple[Path, ir.Statement]]:
    """The block's regions, and between them the statements that the block runs as one."""
    region: Region = []
    for position, node in enumerate(block):
        whole_block = walk.has_barrier(node) or exit_test(node)
        if not whole_block or isinstance(node, ir.Vote):
            region.append(((*path, position), node))
        if whole_block:
            if region:
                yield region
            region = []
            if not isinstance(node, ir.Vote):
                yield (*path, position), node
    if region:
        yield region


def _variables(region: Region) -> list[ir.Variable]:
    nodes = list(walk.nodes(node for _, node in region))
    counters = {node.counter for node in nodes if isinstance(node, ir.For)}
    used = (node.variable if isinstance(node, ir.Read) else walk.target(node) for node in nodes)
    return [variable for variable in dict.fromkeys(used) if variable and variable not in counters]


def _overwrites_first(region: Region, variable: ir.Variable) -> bool:
    """Whether the region has no use for the value that the variable comes in with."""
    node = next(node for place, node in region if variable in _variables([(place, node)]))
    assigns = walk.target(node) is variable
    return assigns and variable not in walk.variables_read(*walk.inputs(node))


class Regions:
    def __init__(
        self, kernel: ir.Kernel, block: Triple, lanes: Statements, scratch: Scratch
    ) -> None:
        self.kernel, self.shape, self.lanes, self.scratch = kernel, block, lanes, scratch
        self.expressions, self.call = lanes.expressions, lanes.call
        self.whole_block = Uniformity(kernel, across_lanes=False)
        self.groups_per_row = -(-block[0] // lanes.lanes)
        self.groups = self.groups_per_row * block[1] * block[2]
        self.group = self.expressions.names.fresh("group")
        self.active = self.expressions.names.fresh("active")
        self.crossing = self._crossing_variables()
        self.stores: dict[ir.Variable, str] = {}

    def _crossing_variables(self) -> set[ir.Variable]:
        """The variables that are used in more than one region, or by the code between regions."""
        uses: Counter[ir.Variable] = Counter()

        def count(block: ir.Block) -> None:
            for piece in _pieces(block, ()):
                if isinstance(piece, list):
                    uses.update(_variables(piece))
                else:
                    uses.update(2 * list(walk.variables_read(*walk.inputs(piece[1]))))
                    uses.update(2 * [piece[1].counter] if isinstance(piece[1], ir.For) else [])
                    for inner in walk.blocks(piece[1]):
                        count(inner)

        count(self.kernel.body)
        return {variable for variable, places in uses.items() if places > 1}

    def is_uniform(self, variable: ir.Variable) -> bool:
        return self.whole_block.of_variable(variable) is Spread.UNIFORM

    def block(self, block: ir.Block, path: Path) -> None:
        for piece in _pieces(block, path):
            if isinstance(piece, list):
                self.region(piece)
                continue
            place, node = piece
            for variable in self.lanes.variables_to_declare(node, place):
                if variable in self.crossing and self.is_uniform(variable):
                    self.lanes.zero(variable, node.span)
            if leaving := exit_test(node):
                self.lanes.leave_unless(build.negate(leaving), "")
            elif isinstance(node, ir.If):
                self.lanes.branch(node, place, "", self.block)
            elif isinstance(node, ir.For | ir.While):
                self.lanes.loop(node, "", partial(self.block, node.body, (*place, 0)))
            else:
                self.lanes.out.comment("# barrier: every group has come this far", node.span)

    def region(self, region: Region) -> None:
        lanes = self.lanes
        nodes = [node for _, node in region]
        code = (node for node in nodes if not isinstance(node, ir.Comment))
        if all(isinstance(node, ir.Assign) and self.is_uniform(node.variable) for node in code):
            for place, node in region:
                lanes.statement(node, place, "")
            return
        assigned = walk.variables_assigned(nodes)
        crossing = [variable for variable in _variables(region) if variable in self.crossing]
        restores = self.prepare(region, crossing, assigned)
        outer, lanes.out = lanes.out, Writer()
        sites = len(self.expressions.sites)
        earlier, self.expressions.coordinates = self.expressions.coordinates, set()
        lanes.sequence(region, self.active)
        body, lanes.out = lanes.out, outer
        outer.line(f"for {self.group} in {self.call('steps', lanes.count(0), self.groups, 1)}:")
        with outer.indented():
            self.enter_group(may_fault=len(self.expressions.sites) > sites)
            self.expressions.coordinates |= earlier
            for array in arrays_in(replace(self.kernel, body=tuple(nodes)), ir.Space.LOCAL):
                outer.line(self.scratch.local_array(array, self.group, self.groups))
            for restore in restores:
                outer.line(restore)
            outer.extend(body)
            for variable in crossing:
                if variable in assigned and not self.is_uniform(variable):
                    outer.line(self.spill(variable))

    def prepare(
        self, region: Region, crossing: list[ir.Variable], assigned: set[ir.Variable]
    ) -> list[str]:
        """Writes what precedes the region's loop. Gives the lines that restore variables."""
        lanes, name = self.lanes, self.expressions.name
        first_used = {
            v for place, _ in region for v in lanes.uniformity.scopes.first_uses.get(place, ())
        }
        incoming = [v for v in crossing if v not in first_used and not _overwrites_first(region, v)]
        restores = []
        for variable in incoming:
            if not self.is_uniform(variable):
                restores.append(f"{name(variable)} = {self.reload(variable)}")
            elif variable in assigned:  # every group repeats the same assignments
                before = self.expressions.names.fresh(f"{variable.name}_before")
                lanes.out.line(f"{before} = {name(variable)}")
                restores.append(f"{name(variable)} = {before}")
        for variable in crossing:
            # Python cannot see that the loop below runs, and a vote gathers from every group.
            if self.is_uniform(variable) and variable in assigned and variable not in incoming:
                lanes.zero(variable, region[-1][1].span)
        return restores

    def enter_group(self, may_fault: bool) -> None:
        """Defines the mask, and those coordinates of the group's threads that the region uses."""
        line, (width, height, depth) = self.lanes.out.line, self.shape
        used = self.expressions.coordinates

        def coordinate(quantity: ir.Quantity, axis: int) -> str:
            return self.expressions.coordinate(self.kernel.builtin(quantity, axis))

        row, first = self.group, self.lanes.count(0)
        if self.groups_per_row > 1:
            first = f"{self.group} * LANES"
            if self.groups > self.groups_per_row:
                row = self.call("quotient", self.group, self.groups_per_row)
                first = f"{self.call('remainder', self.group, self.groups_per_row)} * LANES"
        zero = self.call(self.kernel.index_type.value, 0)
        thread = [
            self.call("consecutive", first, "LANES"),
            zero if height == 1 else self.call("remainder", row, height) if depth > 1 else row,
            zero if depth == 1 else self.call("quotient", row, height),
        ]
        count = "LANES" if width % self.lanes.lanes == 0 else f"{width} - {first}"
        line(f"{self.active} = {self.call('lanes_below', count, 'LANES')}")
        for axis in range(3):
            wants_global = may_fault or (ir.Quantity.GLOBAL_IDX, axis) in used
            if wants_global or (ir.Quantity.THREAD_IDX, axis) in used:
                line(f"{coordinate(ir.Quantity.THREAD_IDX, axis)} = {thread[axis]}")
            if wants_global:
                start = f"{coordinate(ir.Quantity.BLOCK_IDX, axis)} * {self.shape[axis]}"
                within = coordinate(ir.Quantity.THREAD_IDX, axis)
                line(f"{coordinate(ir.Quantity.GLOBAL_IDX, axis)} = {start} + {within}")
        if may_fault:
            x, y, z = (coordinate(ir.Quantity.GLOBAL_IDX, axis) for axis in range(3))
            line(self.call("note_thread", "frame", self.call("first_lane", x), y, z))

    def slot(self, variable: ir.Variable) -> str:
        if variable not in self.stores:
            varies = self.lanes.uniformity.of_variable(variable) is Spread.VARYING
            space = ir.Space.LOCAL if varies else ir.Space.SHARED
            array = ir.Array(f"kept_{variable.name}", variable.type, space, 1, (self.groups,))
            self.stores[variable] = self.scratch.declare(array)
        return f"{self.stores[variable]}[{self.active}, {self.group}]"

    def is_linear(self, variable: ir.Variable) -> bool:
        return self.lanes.uniformity.of_variable(variable) is Spread.LINEAR

    def spill(self, variable: ir.Variable) -> str:
        name = self.expressions.name(variable)
        value = self.call("first_lane", name) if self.is_linear(variable) else name
        return f"{self.slot(variable)} = {value}"

    def reload(self, variable: ir.Variable) -> str:
        slot = self.slot(variable)
        return self.call("consecutive", slot, "LANES") if self.is_linear(variable) else slot
