"""IR statements as WGSL."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import dropwhile

from playground.compiler.analysis.access import arrays_written
from playground.compiler.analysis.uniformity import Path, find_scopes
from playground.compiler.ir import build, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.devices.emission import Text
from playground.devices.wgsl.codegen.atomics import Atomics
from playground.devices.wgsl.codegen.expressions import Expressions
from playground.devices.wgsl.codegen.spelling import call
from playground.devices.wgsl.codegen.storage_format import Form
from playground.devices.wgsl.codegen.subgroups import Subgroups

_COMPOUND = {"add": "+=", "subtract": "-=", "multiply": "*="}


class Statements:
    def __init__(self, kernel: ir.Kernel, expressions: Expressions, subgroups: Subgroups) -> None:
        self.expressions, self.subgroups = expressions, subgroups
        self.atomics = Atomics(kernel, expressions.arrays)
        self.vec4_moves = Vec4Moves(expressions)
        self.symbols, self.arrays = expressions.symbols, expressions.arrays
        self.scopes = find_scopes(kernel.body)
        self.storage_barriers = _storage_barriers(kernel)
        self.out = Writer()

    def text(self, node: ir.Expression) -> str:
        return self.expressions.text(node).text

    def block(self, block: ir.Block, path: Path) -> None:
        with self.out.indented():
            for position, node in enumerate(block):
                self.vec4_moves.expect(walk.vector_run(block, position))
                self.statement(node, (*path, position))

    def statement(self, node: ir.Statement, path: Path) -> None:
        line, span, name = self.out.line, node.span, self.symbols.name
        new = self.scopes.first_uses.get(path, [])
        own = walk.target(node)
        for variable in new:
            if variable is not own:  # always initialised: a bare `var` in a loop keeps its value
                zero = self.text(build.const(0, variable.type, span))
                line(f"var {name(variable)} = {zero};", span)
        keyword = ""
        if own and own in new:
            keyword = "let " if self.scopes.assignments[own] == 1 else "var "
        match node:
            case ir.Assign(variable, ir.Load() as item) if item in self.vec4_moves:
                component = self.vec4_moves.load(item, self.out)
                line(f"{keyword}{name(variable)} = {component};", span)
            case ir.Store() if node in self.vec4_moves:
                self.vec4_moves.store(node, self.out)
            case ir.Atomic():
                update = self.atomics.update(node, self.expressions.texts(walk.inputs(node)))
                line(f"{keyword}{name(own)} = {update.text};" if own else f"{update.text};", span)
            case ir.Collective(variable, _, operands, present):
                given = operands if self.subgroups.is_plain_shuffle(node) else (*operands, present)
                exchange = call(self.subgroups.function(node), *self.expressions.texts(given))
                line(f"{keyword}{name(variable)} = {exchange.text};", span)
            case ir.Assign(variable, value):
                line(f"{keyword}{self.assignment(variable, value)};", span)
                self.expressions.algebra.assign(variable, value)
            case ir.Vote(variable, condition):
                vote = call("any_in_block", self.expressions.text(condition))
                line(f"{keyword}{name(variable)} = {vote.text};", span)
            case ir.Store(_, indices, value):
                stored = self.expressions.text(value)
                line(self.arrays.store(node, self.expressions.texts(indices), stored), span)
            case ir.Allocate(array):
                line(f"{name(array)} = {self.arrays.fixed_type(array)}();", span)
            case ir.If():
                self.branch(node, path, "if")
            case ir.For(counter, start, stop, step, body):
                current, order = build.read(counter, span), "greater" if node.descending else "less"
                test = build.apply(order, current, stop, span=span)
                advance = self.assignment(counter, build.apply("add", current, step, span=span))
                first = f"var {name(counter)} = {self.text(start)}"
                line(f"for ({first}; {self.text(test)}; {advance}) {{", span)
                self.block(body, (*path, 0))
                line("}", span)
            case ir.While(condition, body):
                endless = build.is_constant(condition, True)
                line("loop {" if endless else f"while ({self.text(condition)}) {{", span)
                self.block(body, (*path, 0))
                line("}", span)
            case ir.Break() | ir.Continue() | ir.Return():
                line(f"{type(node).__name__.lower()};", span)
            case ir.Barrier():
                if id(node) in self.storage_barriers:
                    line("storageBarrier();", span)
                line("workgroupBarrier();", span)
            case ir.Fault():
                words = self.expressions.texts(node.values)
                line(self.arrays.report(self.symbols.site(node), words), span)
            case ir.Comment(text):
                self.out.comment(f"// {text}", span)
            case _:
                raise ValueError(f"{type(node).__name__} does not reach the WGSL emitter")

    def assignment(self, variable: ir.Variable, value: ir.Expression) -> str:
        name = self.symbols.name(variable)
        match value:
            case ir.Apply(op, (ir.Read(same), _)) if same is variable and op in _COMPOUND:
                if not self.symbols.features.in_words(variable.type):
                    old, change = (operand.text for operand in self.expressions.operands(value))
                    if old == name:
                        return f"{name} {_COMPOUND[op]} {change}"
                    return f"{name} = {old} {_COMPOUND[op][0]} ({change})"
        return f"{name} = {self.text(value)}"

    def branch(self, node: ir.If, path: Path, opening: str) -> None:
        self.out.line(f"{opening} ({self.text(node.condition)}) {{", node.span)
        self.block(node.then, (*path, 0))
        match node.otherwise:
            case (ir.If() as chained,) if (*path, 1, 0) not in self.scopes.first_uses:
                self.branch(chained, (*path, 1, 0), "} else if")
                return
            case (_, *_):
                self.out.line("} else {", node.span)
                self.block(node.otherwise, (*path, 1))
        self.out.line("}", node.span)


def _storage_barriers(kernel: ir.Kernel) -> set[int]:
    """The ids of the barriers that may follow an access to a global array that the kernel writes.

    Only these need a `storageBarrier`, which is a fence across the whole device.
    """
    written = {array for array in arrays_written(kernel) if array.space is ir.Space.GLOBAL}

    def leaves_alone(node: ir.Statement) -> bool:
        # All of a loop comes before its next trip.
        nodes = walk.nodes([node]) if isinstance(node, ir.For | ir.While) else walk.own_nodes(node)
        return not any(isinstance(n, ir.Access) and n.array in written for n in nodes)

    if not walk.has_barrier(*kernel.body):
        return set()
    later = dropwhile(leaves_alone, walk.statements(kernel.body))
    return {id(node) for node in later if isinstance(node, ir.Barrier)}


Move = ir.Load | ir.Store
_COMPONENTS = "xyzw"


class Vec4Moves:
    """Moves the items of a vector four at a time, in the arrays that are declared as `vec4`s."""

    def __init__(self, expressions: Expressions) -> None:
        self.expressions, self.arrays = expressions, expressions.arrays
        self.symbols = expressions.symbols
        self.places: dict[int, tuple[Sequence[Move], int]] = {}  # by id: its four, and which it is
        self.loaded = ""

    def expect(self, run: Sequence[Move]) -> None:
        if len(run) >= 4 and self.arrays.formats[run[0].array].form is Form.VEC4:
            for position, move in enumerate(run):
                self.places[id(move)] = run[position - position % 4 :][:4], position % 4

    def __contains__(self, move: Move) -> bool:
        return id(move) in self.places

    def load(self, move: ir.Load, out: Writer) -> str:
        """The text of one item. The first item of each four emits the load of all four."""
        four, position = self.places.pop(id(move))
        if position == 0:
            self.loaded = self.symbols.names.fresh(f"{move.array.name}_quad")
            out.line(f"let {self.loaded} = {self._move(four, []).text};", move.span)
        return f"{self.loaded}.{_COMPONENTS[position]}"

    def store(self, move: ir.Store, out: Writer) -> None:
        """The last item of each four emits the store of all four."""
        four, position = self.places.pop(id(move))
        if position == 3:
            items = (self.expressions.text(n.value) for n in four if isinstance(n, ir.Store))
            value = call(f"vec4<{move.array.type}>", *items)
            out.line(f"{self._move(four, [value]).text};", move.span)

    def _move(self, four: Sequence[Move], value: list[Text]) -> Text:
        first, indices = four[0], self.expressions.texts(four[0].indices)
        kind = first.array, bool(value), bool(first.part and first.part.aligned)
        if not any(move.checked for move in four):
            return call(self._mover(*kind), self.arrays.offset(first.array, indices), *value)
        return call(self._checked_mover(*kind), *indices, *value, Text(self.symbols.site(first)))

    def _mover(self, array: ir.Array, stores: bool, aligned: bool) -> str:
        """The accessor of four items. Unless `aligned`, it must test, which serialises loads."""
        arrays, type = self.arrays, f"vec4<{array.type}>"
        at, value = arrays.local("position"), arrays.local("stored")
        whole = f"{self.symbols.name(array)}[u32({at}) / 4u]"
        test = f"if (u32({at}) % 4u == 0u)"
        if stores:
            lines, signature = [f"{whole} = {value};"], f"({at}: i32, {value}: {type})"
            if not aligned:
                parts = (f"{arrays.setter(array)}({at} + {n}, {value}[{n}]);" for n in range(4))
                lines = [f"{test} {{ {lines[0]} return; }}", *parts]
        else:
            lines, signature = [f"return {whole};"], f"({at}: i32) -> {type}"
            if not aligned:
                items = ", ".join(f"{arrays.getter(array)}({at} + {n})" for n in range(4))
                lines = [f"{test} {{ {lines[0]} }}", f"return vec4({items});"]
        return arrays.define(array, _verb("set" if stores else "get", aligned), signature, *lines)

    def _checked_mover(self, array: ir.Array, stores: bool, aligned: bool) -> str:
        arrays, type = self.arrays, f"vec4<{array.type}>"
        indices, site, value = arrays.axes(array), arrays.local("site"), arrays.local("stored")
        *leading, last = (index.text for index in indices)
        inside = f"{arrays.inside(array)} && {last} + 3 < {arrays.length(array, array.rank - 1)}"
        at_once = f"{self._mover(array, stores, aligned)}({arrays.offset(array, indices).text}"
        places = [", ".join([*leading, f"{last} + {n}"]) for n in range(4)]
        if stores:
            writer = arrays.checked_writer(array)
            return arrays.define(
                array,
                _verb("write", aligned),
                f"({arrays.parameters(array)}{value}: {type}, {site}: u32)",
                f"if ({inside}) {{ {at_once}, {value}); return; }}",
                *(f"{writer}({place}, {value}[{n}], {site});" for n, place in enumerate(places)),
            )
        items = ", ".join(f"{arrays.checked_reader(array)}({place}, {site})" for place in places)
        return arrays.define(
            array,
            _verb("read", aligned),
            f"({arrays.parameters(array)}{site}: u32) -> {type}",
            f"if ({inside}) {{ return {at_once}); }}",
            f"return vec4({items});",
        )


def _verb(stem: str, aligned: bool) -> str:
    return f"{stem}4" if aligned else f"{stem}4_unaligned"
