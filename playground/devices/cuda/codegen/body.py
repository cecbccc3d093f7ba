"""The statements and expressions of a kernel, as CUDA C."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import assert_never

from playground.compiler.analysis.uniformity import Path, find_scopes
from playground.compiler.ir import SUBGROUP_SIZE, build, nodes as ir, walk
from playground.compiler.ir.ops import FOLDS, identity
from playground.compiler.ir.text import Writer
from playground.devices.cuda.codegen import spelling
from playground.devices.cuda.codegen.memory import Memory, element_type
from playground.devices.cuda.codegen.spelling import CHOICE, PRODUCT, SUM, TYPES, call, infix
from playground.devices.emission import Text
from playground.devices.protocol import Variant

_COMPOUND = {"add": "+=", "subtract": "-=", "multiply": "*="}
_COORDINATES = {
    ir.Quantity.THREAD_IDX: "threadIdx",
    ir.Quantity.BLOCK_IDX: "blockIdx",
    ir.Quantity.GRID_DIM: "gridDim",
}


class Body:
    def __init__(self, kernel: ir.Kernel, memory: Memory, variant: Variant) -> None:
        self.kernel, self.memory, self.symbols = kernel, memory, memory.symbols
        self.threads, self.scopes = math.prod(variant.block or ()), find_scopes(kernel.body)
        self.out, self.is_folded = Writer(), variant.tall_grid

    def text(self, node: ir.Expression) -> Text:
        match node:
            case ir.Const(value, type):
                return spelling.literal(value, type)
            case ir.Read(variable):
                return Text(self.symbols.name(variable))
            case ir.Builtin(ir.Quantity.INDEX, axis):
                return self._index(axis)
            case ir.Builtin() if found := self._coordinate(node):
                return spelling.plain_cast(found, node.type)
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return self.symbols.value(node)
            case ir.Apply(op, operands):
                last = operands[-1].value if isinstance(operands[-1], ir.Const) else None
                wraps = node.overflow is not ir.Overflow.NEVER
                return spelling.operation(
                    op, operands[0].type, self.texts(operands), may_wrap=wraps, last=last
                )
            case ir.Cast(operand, type):
                return spelling.cast(self.text(operand), operand.type, type)
            case ir.Bitcast(operand, type):
                return spelling.bitcast(self.text(operand), operand.type, type)
            case ir.Choice(condition, then, otherwise):
                if logic := build.as_logic(node):
                    symbol, binding = (
                        ("&&", spelling.AND) if logic[0] == "and" else ("||", spelling.OR)
                    )
                    sides = (
                        s.text if s.binding == binding else s.at_least(spelling.COMPARISON)
                        for s in self.texts(logic[1:])
                    )
                    return Text(f" {symbol} ".join(sides), binding)
                return _choice(*self.texts((condition, then, otherwise)))
            case ir.Load(array, indices):
                at, held = self.texts(indices), self.memory.own.get(array)
                element = Text(held or self.memory.element(array, at))
                loaded = spelling.cast(element, element_type(array), array.type)
                if not (node.checked and indices):
                    return loaded
                return _choice(
                    self.memory.inside(node, at), loaded, spelling.literal(0, array.type)
                )
        assert_never(node)

    def texts(self, nodes: Iterable[ir.Expression]) -> list[Text]:
        return [self.text(node) for node in nodes]

    def _coordinate(self, node: ir.Expression) -> Text | None:
        """As CUDA has it, which is unsigned."""
        if not isinstance(node, ir.Builtin):
            return None
        axis = "xyz"[node.axis % 3]
        if self.is_folded and node.quantity is not ir.Quantity.THREAD_IDX:
            return self._unfolded(node, axis)
        if node.quantity is ir.Quantity.GLOBAL_IDX:
            wide = "(long long)" * (node.type.bits == 64)
            return Text(f"{wide}blockIdx.{axis} * blockDim.{axis} + threadIdx.{axis}", SUM)
        return (
            Text(f"{_COORDINATES[node.quantity]}.{axis}") if node.quantity in _COORDINATES else None
        )

    def _unfolded(self, node: ir.Builtin, axis: str) -> Text | None:
        """CUDA's grids are short along y and z, so a taller one is launched as a row of blocks."""
        if node.quantity not in (ir.Quantity.BLOCK_IDX, ir.Quantity.GLOBAL_IDX):
            return None
        block = spelling.plain_cast(Text("blockIdx.x"), node.type)
        for n in range(node.axis + 1):
            length = self.symbols.value(self.kernel.builtin(ir.Quantity.GRID_DIM, n))
            block = infix("%" if n == node.axis else "/", PRODUCT, block, length)
        if node.quantity is ir.Quantity.BLOCK_IDX:
            return block
        return Text(f"{block.text} * blockDim.{axis} + threadIdx.{axis}", SUM)

    def _index(self, axis: int) -> Text:
        rank, position = self.kernel.index_rank or 0, Text(self.symbols.local("element"))
        for later in range(rank - 1, axis, -1):
            position = infix("/", PRODUCT, position, self.length(later))
        return infix("%", PRODUCT, position, self.length(axis)) if axis else position

    def length(self, axis: int) -> Text:
        return self.symbols.value(self.kernel.builtin(ir.Quantity.OVER, axis))

    def element_count(self) -> str:
        return " * ".join(self.length(n).text for n in range(self.kernel.index_rank or 0)) or "1"

    def block(self, block: ir.Block, path: Path) -> None:
        with self.out.indented():
            position = 0
            while position < len(block):
                run: Sequence[ir.Load | ir.Store | None] = walk.vector_run(block, position)
                run = run or [None]
                for start in range(0, len(run), 4):
                    self._moves(block, run[start : start + 4], path, position + start)
                position += len(run)

    def _moves(
        self, block: ir.Block, run: Sequence[ir.Load | ir.Store | None], path: Path, first: int
    ) -> None:
        """One statement, or up to four that move the elements of a vector."""
        moves, nodes = [*filter(None, run)], [*enumerate(block[first : first + len(run)], first)]
        if not (vector := moves and self.memory.quad(moves)):
            for position, node in nodes:
                self.statement(node, (*path, position))
            return
        head, span = moves[0], moves[0].span
        place = f"({vector}*)&{self.memory.element(head.array, self.texts(head.indices))}"
        if isinstance(head, ir.Store):
            items = ", ".join(self.text(n.value).text for n in moves if isinstance(n, ir.Store))
            return self.out.line(f"*{place} = make_{vector}({items});", span)
        quad = self.symbols.names.fresh(f"{head.array.name}_quad")
        self.out.line(f"{vector} {quad} = *{place};", span)
        for (position, node), letter in zip(nodes, "xyzw", strict=True):
            self.out.line(f"{self._target(node, (*path, position))}{quad}.{letter};", span)

    def _target(self, node: ir.Statement, path: Path) -> str:
        """Declares the variables that begin here, and gives what stands before the value."""
        new, own = self.scopes.first_uses.get(path, []), walk.target(node)
        for variable in (each for each in new if each is not own):
            zero = spelling.literal(0, variable.type).text
            self.out.line(
                f"{TYPES[variable.type]} {self.symbols.name(variable)} = {zero};", node.span
            )
        return f"{f'{TYPES[own.type]} ' * (own in new)}{self.symbols.name(own)} = " if own else ""

    def statement(self, node: ir.Statement, path: Path) -> None:
        line, span, target = self.out.line, node.span, self._target(node, path)
        match node:
            case ir.Assign(variable, value):
                is_new = variable in self.scopes.first_uses.get(path, [])
                said = None if is_new else self._compound(variable, value)
                line(
                    f"{said or target + (self._coordinate(value) or self.text(value)).text};", span
                )
            case ir.Store(array, indices, value):
                stored, at = self.text(value).text, self.texts(indices)
                guard = f"if ({self.memory.inside(node, at).text}) " if node.checked and at else ""
                held = f"{ahead} = " if (ahead := self.memory.own.get(array)) else ""
                line(f"{guard}{self.memory.element(array, at)} = {held}{stored};", span)
            case ir.Atomic(_, array, indices, operands):
                update = self.memory.atomic(node, at := self.texts(indices), self.texts(operands))
                if node.checked and at and target:
                    update = _choice(
                        self.memory.inside(node, at), update, spelling.literal(0, array.type)
                    )
                elif node.checked and at:
                    target = f"if ({self.memory.inside(node, at).text}) "
                line(f"{target}{update.text};", span)
            case ir.Collective():
                line(f"{target}{self._collective(node).text};", span)
            case ir.Vote(_, condition):
                line(f"{target}__syncthreads_or({self.text(condition).text});", span)
            case ir.Allocate(array):
                line(self.memory.clearing(array), span)
            case ir.If():
                self._branch(node, path, "if")
            case ir.For(counter, start, stop, step, body):
                name, first = (
                    self.symbols.name(counter),
                    self._coordinate(start) or self.text(start),
                )
                test = infix(
                    ">" if node.descending else "<",
                    spelling.COMPARISON,
                    Text(name),
                    self.text(stop),
                )
                advance = (
                    f"{name}++"
                    if build.is_constant(step, 1)
                    else f"{name} += {self.text(step).text}"
                )
                line(
                    f"for ({TYPES[counter.type]} {name} = {first.text}; {test.text}; {advance}) {{",
                    span,
                )
                self.block(body, (*path, 0))
                line("}", span)
            case ir.While(condition, body):
                line(f"while ({self.text(condition).text}) {{", span)
                self.block(body, (*path, 0))
                line("}", span)
            case ir.Break() | ir.Continue() | ir.Return():
                line(f"{type(node).__name__.lower()};", span)
            case ir.Barrier():
                line("__syncthreads();", span)
            case ir.Fault(values=values):
                report = call("report", Text("fault"), self.symbols.site(node)).text
                words = ", ".join(
                    f"fault->index[{n}] = {v.text}" for n, v in enumerate(self.texts(values))
                )
                line(f"if ({report}) {words};" if words else f"{report};", span)
            case ir.Comment(text):
                self.out.comment(f"// {text}".rstrip("\\/? "), span)  # none may join the next line
            case _:
                raise ValueError(f"{type(node).__name__} does not reach the CUDA emitter")

    def _compound(self, variable: ir.Variable, value: ir.Expression) -> str | None:
        match value:
            case ir.Apply(op, (ir.Read(same), change)) if same is variable and op in _COMPOUND:
                if value.overflow is ir.Overflow.NEVER or not variable.type.is_signed:
                    return f"{self.symbols.name(variable)} {_COMPOUND[op]} {self.text(change).text}"
        return None

    def _branch(self, node: ir.If, path: Path, opening: str) -> None:
        self.out.line(f"{opening} ({self.text(node.condition).text}) {{", node.span)
        self.block(node.then, (*path, 0))
        match node.otherwise:
            case (ir.If() as chained,) if (*path, 1, 0) not in self.scopes.first_uses:
                return self._branch(chained, (*path, 1, 0), "} else if")
            case (_, *_):
                self.out.line("} else {", node.span)
                self.block(node.otherwise, (*path, 1))
        self.out.line("}", node.span)

    def _collective(self, node: ir.Collective) -> Text:
        op, type, operands = node.op, node.variable.type, self.texts(node.operands)
        is_whole = self.threads % SUBGROUP_SIZE == 0
        if op == "shuffle" and is_whole and build.is_constant(node.present, True):
            return call("full_warp_shuffle", *operands)
        if op not in FOLDS:
            return call(f"warp_{op}", *operands, self.text(node.present))
        own, neutral = TYPES[type], spelling.literal(identity(FOLDS[op], type), type).text
        step = spelling.operation(
            FOLDS[op], type, [Text("other"), Text("total")], may_wrap=True
        ).text
        if is_whole and not op.endswith("_sum"):
            lines = [
                "for (int reach = 1; reach < 32; reach *= 2) {",
                f"    {own} other = __shfl_xor_sync(~0u, total, reach);",
                f"    total = {step};",
                "}",
                "return total;",
            ]
        else:
            last = "31 - __clz(__ballot_sync(~0u, true))"
            ending = {
                "prefix_sum": ["return total;"],
                "exclusive_sum": [
                    f"{own} before = __shfl_up_sync(~0u, total, 1);",
                    f"return lane_number() ? before : {neutral};",
                ],
            }
            lines = [
                "for (int reach = 1; reach < 32; reach *= 2) {",
                f"    {own} other = __shfl_up_sync(~0u, total, reach);",
                f"    if (lane_number() >= reach) total = {step};",
                "}",
                *ending.get(op, [f"return __shfl_sync(~0u, total, {last});"]),
            ]
        start = f"{own} total = present ? value : {neutral};"
        name = self.symbols.define(
            f"warp_{op}_{type}", own, [f"{own} value", "bool present"], start, *lines
        )
        return call(name, *operands, self.text(node.present))


def _choice(condition: Text, then: Text, otherwise: Text) -> Text:
    parts = condition.at_least(CHOICE + 1), then.at_least(CHOICE + 1), otherwise.text
    return Text("{} ? {} : {}".format(*parts), CHOICE)
