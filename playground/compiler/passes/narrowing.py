"""Does 64-bit arithmetic in 32 bits, wherever the result is the same.

The front end holds indices, shapes and Python's ints in 64 bits, and Numba's kernels do all their
arithmetic so. A 64-bit value has two short forms, and both are the value itself if it fits:

- its *low word*, which is enough for a sum or a product whose own low word is all that is wanted;
- the value *saturated* to an i32, which is enough to index with it, or to compare it with a
  small number.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from playground.compiler.analysis.ranges import Magnitudes
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.ir.build import may_fault
from playground.compiler.ir.ops import MODULAR, OPS, Rule

_LONG = (Type.I64, Type.U64)
_POWERS_OF_TWO = frozenset(1 << count for count in range(31))
# Rounding their float64 result to float32 gives just what float32 arithmetic does.
_ROUNDED_ONCE = ("add", "subtract", "multiply", "divide", "sqrt", "negative", "abs")


def narrow(
    kernel: ir.Kernel, magnitudes: Magnitudes, index_type: Type, coordinate_type: Type = Type.I64
) -> ir.Kernel:
    """Also drops the tests for overflow that are proven needless.

    An `index_type` of i64, for huge arrays, leaves every type as it is. C's coordinates are u32,
    and that type then gets the same short forms.
    """
    if index_type is Type.I64:
        return replace(kernel, body=walk.rewrite(kernel.body, _Narrowing(magnitudes).tested))
    long: frozenset[ir.Variable] = frozenset()
    while True:
        narrowing = _Narrowing(magnitudes, long, frozenset((*_LONG, coordinate_type)) - {Type.I32})
        body = narrowing.block(kernel.body)
        if not (needed := narrowing.needed - long):
            return replace(kernel, body=body, index_type=index_type)
        long |= needed


class _Narrowing:
    """Saturates each 64-bit variable that is not `long`. `needed` gets those that must be long."""

    def __init__(
        self,
        magnitudes: Magnitudes,
        long: frozenset[ir.Variable] = frozenset(),
        types: frozenset[Type] = frozenset(_LONG),
    ) -> None:
        self._large, self._extreme, self._signed, self._overflowing = magnitudes
        self._long, self._types = long, types
        self._short: dict[ir.Variable, ir.Variable] = {}
        self.needed: set[ir.Variable] = set()

    def block(self, block: ir.Block) -> ir.Block:
        return tuple(self.statement(walk.map_blocks(node, self.block), node) for node in block)

    def statement(self, node: ir.Statement, original: ir.Statement) -> ir.Statement:
        match node:
            case ir.Assign(variable, value) if short := self.short(variable):
                if not (variable.type is Type.I64 or self.fits(value)):
                    self.needed.add(variable)
                return replace(node, variable=short, value=self.saturated(value))
            case ir.Declare(variable) if short := self.short(variable):
                return replace(node, variable=short)
            case ir.For(counter) if short := self.short(counter):
                if not all(map(self.fits, walk.inputs(node))):
                    self.needed.add(counter)
                start, stop, step = map(self.low_word, walk.inputs(node))
                return replace(node, counter=short, start=start, stop=stop, step=step)
            case ir.Collective(variable, op, (value, *others)) if short := self.short(variable):
                if id(original) in self._large or op == "ballot":
                    self.needed.add(variable)
                operands = self.low_word(value), *map(self.same, others)
                return replace(node, variable=short, operands=operands)
            case ir.Store(_, indices, value):
                return replace(node, indices=self.indices(indices), value=self.same(value))
            case ir.Atomic(_, _, indices, operands, variable):
                if variable and variable.type in self._types:
                    self.needed.add(variable)
                operands = tuple(map(self.same, operands))
                return replace(node, indices=self.indices(indices), operands=operands)
        return walk.with_inputs(node, tuple(map(self.same, walk.inputs(node))))

    def short(self, variable: ir.Variable) -> ir.Variable | None:
        if variable.type not in self._types or variable in self._long:
            return None
        if variable not in self._short:
            self._short[variable] = ir.Variable(variable.name, Type.I32)
        return self._short[variable]

    def fits(self, node: ir.Expression) -> bool:
        return id(node) not in self._large

    def faults(self, node: ir.Expression) -> bool:
        return may_fault(node) and id(node) in self._overflowing

    def tested(self, original: ir.Expression, node: ir.Expression) -> ir.Expression:
        """The node, with the original's test for overflow only if it needs one."""
        if may_fault(node) and not self.faults(original):
            return replace(node, overflow=ir.Overflow.WRAP)
        return node

    def indices(self, indices: Iterable[ir.Expression]) -> tuple[ir.Expression, ...]:
        return tuple(map(self.saturated, indices))

    def same(self, node: ir.Expression) -> ir.Expression:
        """The value in its own type."""
        if node.type not in self._types or isinstance(node, ir.Parameter) or not self.fits(node):
            return self.whole(node)
        word = self.in_one_word(node)
        return build.cast(word, node.type) if word else self.whole(node)

    def whole(self, node: ir.Expression) -> ir.Expression:
        """The value in its own type, with only its operands narrowed."""
        match node:
            case ir.Read(variable) if variable.type in self._types:
                self.needed.add(variable)
            case ir.Builtin() | ir.Extent() if node.type in self._types:
                return build.cast(self.low_word(node), node.type)
            case ir.Load(_, indices):
                return replace(node, indices=self.indices(indices))
            case ir.Apply("from_end", (index, _)) if id(index) not in self._signed:
                return self.same(index)
            case ir.Apply(op, operands) if OPS[op].rule is Rule.COMPARISON:
                if operands[0].type in self._types and self.compare_short(*operands):
                    return build.apply(op, *map(self.saturated, operands), span=node.span)
            case ir.Cast(value, type) if value.type in self._types:
                truncates = type.is_integer and type.bits <= 32 and not self.faults(node)
                if word := (truncates or self.fits(value)) and self.in_one_word(value):
                    overflow = ir.Overflow.FAULT if self.faults(node) else ir.Overflow.WRAP
                    return build.cast(word, type, overflow)
        rebuilt = walk.with_operands(node, tuple(map(self.same, walk.operands(node))))
        return _in_single(self.tested(node, rebuilt))

    def compare_short(self, a: ir.Expression, b: ir.Expression) -> bool:
        """Whether saturating both keeps their order, and costs nothing."""
        inside = id(a) not in self._extreme or id(b) not in self._extreme
        if inside and self.saturates_freely(a) and self.saturates_freely(b):
            return True
        return self.fits(a) and self.fits(b)

    def low_word(self, node: ir.Expression) -> ir.Expression:
        return self.in_one_word(node) or build.cast(self.whole(node), Type.I32)

    def in_one_word(self, node: ir.Expression) -> ir.Expression | None:
        """The low word, if the node's own work can be done in 32 bits."""
        match node:
            case ir.Read(variable) if self.fits(node) and (short := self.short(variable)):
                return build.read(short, node.span)
            case ir.Parameter() | ir.Extent() | ir.Builtin():
                return replace(node, type=Type.I32)
            case ir.Choice(condition, then, otherwise):
                arms = self.low_word(then), self.low_word(otherwise)
                return build.choice(self.same(condition), *arms, node.span)
            case _ if self.faults(node):
                pass
            case ir.Cast(value) if value.type in self._types:
                return self.low_word(value)
            case ir.Cast(value) if not value.type.is_float:
                return build.cast(self.same(value), Type.I32)
            case ir.Apply("from_end", (index, _)) if id(index) not in self._signed:
                return self.low_word(index)
            case ir.Apply(op, operands) if self.keeps_low_words(node):
                return build.apply(op, *map(self.low_word, operands), span=node.span)
            case ir.Apply() if self.fits(node) and self.keeps_order(node):
                return self.saturated(node)
        return None

    def keeps_low_words(self, node: ir.Apply) -> bool:
        """Whether the op on the low words of its operands gives the low word of its result."""
        last = node.operands[-1]
        if node.op in MODULAR or (node.op == "shift_left" and self.fits(last)):
            return True
        is_power = isinstance(last, ir.Const) and last.value in _POWERS_OF_TWO
        if node.op == "modulo" and is_power:
            return True
        return node.op != "random_bits" and all(map(self.fits, (node, *node.operands)))

    def keeps_order(self, node: ir.Apply) -> bool:
        """Whether the op gives its saturated result from operands that saturate at no cost."""
        ordered = node.op in ("minimum", "maximum", "from_end") and node.type is Type.I64
        return ordered and all(map(self.saturates_freely, node.operands))

    def saturates_freely(self, node: ir.Expression) -> bool:
        if self.fits(node) or isinstance(node, ir.Const):
            return True
        match node:
            case ir.Read(variable):
                return self.short(variable) is not None
            case ir.Cast(value, Type.I64):
                return value.type.is_float
            case ir.Choice(_, then, otherwise):
                return self.saturates_freely(then) and self.saturates_freely(otherwise)
        return isinstance(node, ir.Apply) and self.keeps_order(node)

    def saturated(self, node: ir.Expression) -> ir.Expression:
        lowest, highest, span = Type.I32.lowest, Type.I32.highest, node.span
        match node:
            case ir.Const(value):
                return build.const(max(lowest, min(highest, value)), Type.I32, span)
            case ir.Read(variable) if short := self.short(variable):
                return build.read(short, span)
            case ir.Cast(value, Type.I64) if value.type.is_float:
                return build.cast(self.same(value), Type.I32, node.overflow)
            case ir.Choice(condition, then, otherwise):
                arms = self.saturated(then), self.saturated(otherwise)
                return build.choice(self.same(condition), *arms, span)
            case ir.Apply("from_end", (index, _)) if id(index) not in self._signed:
                return self.saturated(index)
            case ir.Apply(op, operands) if self.keeps_order(node):
                return build.apply(op, *map(self.saturated, operands), span=span)
        if self.fits(node):
            return self.low_word(node)
        # An unsigned word, such as a hash or an index from an array, is clamped as it is.
        is_word = isinstance(node, ir.Cast) and node.value.type is Type.U32
        clamped = self.same(walk.operands(node)[0]) if is_word else self.whole(node)
        for op, end in (("minimum", highest), ("maximum", lowest)):
            if op == "minimum" or id(node) in self._signed:
                clamped = build.apply(op, clamped, build.const(end, clamped.type, span), span=span)
        return build.cast(clamped, Type.I32)


def _in_single(node: ir.Expression) -> ir.Expression:
    """Float64 work on values that are float32 exactly, in float32 where that gives the same."""
    match node:
        case ir.Apply(op, operands) if OPS[op].rule is Rule.COMPARISON:
            pass
        case ir.Cast(ir.Apply(op, operands), Type.F32) if op in _ROUNDED_ONCE:
            pass
        case ir.Cast(value, Type.F32):
            return _single(value) or node
        case _:
            return node
    singles = [single for operand in operands if (single := _single(operand))]
    return build.apply(op, *singles, span=node.span) if len(singles) == len(operands) else node


def _single(node: ir.Expression) -> ir.Expression | None:
    """A float64 as a float32, if it is known to be one exactly."""
    match node:
        case ir.Cast(value, Type.F64) if value.type.bits <= 16 or value.type is Type.F32:
            return build.cast(value, Type.F32)
        case ir.Const(number, Type.F64) if Type.F32.convert(number) == number:
            return build.cast(node, Type.F32)
    return None
