"""The functions of `include/device.h` that only the IR can express, and the coordinates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from playground.compiler.cuda_c import formats, tree
from playground.compiler.cuda_c.control_flow import Lowering
from playground.compiler.cuda_c.lowering import NOTHING
from playground.compiler.cuda_c.parsing.refusals import refusal
from playground.compiler.cuda_c.storage import KnownCell, Pointer, Registers, Value
from playground.compiler.diagnostics import CompileError, Span, counted
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.ir.messages import Field, Message

_MOST_PRINTED = 32  # as in CUDA


class TextStorage(Registers):
    def __init__(self, node: tree.Text) -> None:
        super().__init__("a string", node.type)
        self.text = node.value
        letters = (build.const(byte, Type.I8, node.span) for byte in (*node.value, 0))
        self.cells = {n: KnownCell(letter) for n, letter in enumerate(letters)}


def coordinates(variable: tree.Variable, span: Span) -> Registers:
    storage, quantity = Registers(variable.name, variable.type), ir.Quantity(variable.intrinsic)
    for axis, offset in enumerate(storage.leaves):
        value = ir.Builtin(quantity, axis, Type.I64, span=span)
        storage.cells[offset] = KnownCell(build.cast(value, Type.U32))
    return storage


def lower(lowering: Lowering, name: str, node: tree.Call) -> Value:
    span, out, values = lowering.span(node), lowering.out, lowering.values(node.arguments)
    kind, _, op = name.partition(".")
    if kind == "barrier":
        out.barrier(span, for_subgroup=bool(op))
        return NOTHING
    if kind == "printf":
        _printf(lowering, node, [lowering.held(value) for value in values], span)
        return build.const(len(values) - 1, Type.I32, span)
    if kind == "atomic":
        return _atomic(lowering, op, node, values)
    if kind != "subgroup":
        raise refusal(name, span) or CompileError(f"a kernel cannot call {node.callee}", span)
    given, *others = (lowering.held(v) if isinstance(values[0], tuple) else v for v in values)

    def exchanged(leaf: Value) -> ir.Expression:
        if not isinstance(leaf, ir.Expression):
            raise CompileError("lanes cannot exchange a pointer", span, "Exchange an index.")
        first = build.cast(leaf, leaf.type if op == "ballot" else _exchanged_type(leaf.type))
        result = ir.Variable(f"lanes_{op}", Type.U32 if op == "ballot" else first.type)
        operands = tuple(map(out.loaded, (first, *cast(list[ir.Expression], others))))
        out.emit(ir.Collective(result, op, operands, build.const(True, Type.BOOL, span), span=span))
        return build.cast(build.read(result, span), Type.U32 if op == "ballot" else leaf.type)

    return tuple(map(exchanged, given)) if isinstance(given, tuple) else exchanged(given)


def _exchanged_type(type: Type) -> Type:
    return Type.I32 if type is Type.BOOL else type.widened


def _atomic(lowering: Lowering, op: str, node: tree.Call, values: Sequence[Value]) -> Value:
    span, out = lowering.span(node), lowering.out
    pointer, *operands = map(lowering.held, values) if cast(Pointer, values[0]).selector else values
    result = (
        None
        if len(cast(Pointer, pointer).choices) == 1
        else lowering.scratch(node, "old", node.type)
    )
    old: Value = lowering.zero(node.type, span)
    for condition, address in cast(Pointer, pointer).cases():
        with out.capture() as effects:
            if storage := lowering.reach(address, node.type, span).storage:
                old = storage.update(out, address, op, cast(list[ir.Expression], operands), span)
                if result:
                    lowering.store(result, node.type, old, span)
        lowering.emit_under(condition, effects, span)
    return lowering.load(result, node.type, span) if result else old


def _printf(lowering: Lowering, node: tree.Call, values: list[Value], span: Span) -> None:
    """A string that may be one of several becomes a branch for each."""
    out = lowering.out
    for position, value in enumerate(values):
        if isinstance(value, Pointer) and value.selector:
            for condition, address in value.cases():
                chosen = [*values[:position], Pointer((address,)), *values[position + 1 :]]
                with out.nested(span), out.branch(cast(ir.Expression, condition), span):
                    _printf(lowering, node, chosen, span)
            return
    if len(values) > 1 + _MOST_PRINTED:
        raise CompileError(f"a kernel's printf takes up to {_MOST_PRINTED} values", span)
    pieces = formats.parse_format(_text(values[0], span), span)
    wanted = sum(1 + piece.stars for piece in pieces if isinstance(piece, formats.Conversion))
    if wanted >= len(values):
        message = f"the format takes {counted(wanted, 'value')}, but gets {len(values) - 1}"
        raise CompileError(message, span)
    given = iter(zip(values[1:], node.arguments[1:], strict=True))
    message_pieces: list[str | Field] = []
    numbers = []
    for piece in pieces:
        if isinstance(piece, str):
            message_pieces.append(piece)
            continue
        sizes = [next(given)[0] for _ in range(piece.stars)]
        if not all(isinstance(size, ir.Const) for size in sizes):
            raise CompileError("in a kernel, the width of a * must be known at compile time", span)
        piece = piece.with_sizes(*(int(cast(ir.Const, size).value) for size in sizes))
        value, argument = next(given)
        if piece.letter == "s":
            message_pieces.append(piece.render(_text(value, lowering.span(argument))))
            continue
        number = (
            lowering.as_integer(value, span)
            if isinstance(value, Pointer)
            else cast(ir.Expression, value)
        )
        type = piece.type or Type.U64
        if type.is_float != number.type.is_float:
            kind = "a float or a double" if number.type.is_float else "an integer"
            hint = "Use %f for a float or a double, and %d for an int."
            raise CompileError(f"{piece.text} cannot print {kind}", lowering.span(argument), hint)
        if isinstance(number, ir.Cast) and number.value.type is Type.F32 and type.is_float:
            number, type = number.value, Type.F32  # not every GPU has doubles
        numbers.append(build.cast(number, type))
        message_pieces.append(Field(type, piece.spec, printf=True))
    out.emit(ir.Print(Message(tuple(message_pieces)), tuple(numbers), span=span))


def _text(value: Value, span: Span) -> str:
    address = value.choices[0] if isinstance(value, Pointer) else None
    if address and address.storage is None:
        return "(null)"
    start = address and address.position(1, span)
    if not (address and isinstance(address.storage, TextStorage) and isinstance(start, ir.Const)):
        hint = "Print other characters one by one, with %c."
        raise CompileError("a kernel can print only a string that stands in quotes", span, hint)
    return address.storage.text[int(start.value) :].partition(b"\0")[0].decode(errors="replace")
