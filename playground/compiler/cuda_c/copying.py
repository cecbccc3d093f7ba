"""`memcpy` and `memset` in a kernel. They move whole numbers, since a GPU's arrays are typed."""

from __future__ import annotations

import math
from typing import cast

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.control_flow import Lowering
from playground.compiler.cuda_c.storage import Pointer, Scalar, Value, reinterpreted
from playground.compiler.cuda_c.types import CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir

NAMES = ("memcpy", "memset")


def lower(lowering: Lowering, name: str, node: tree.Call) -> Value:
    span, out = lowering.span(node), lowering.out
    to, given, bytes_ = map(lowering.held, lowering.values(node.arguments))
    size = build.cast(cast(ir.Expression, bytes_), Type.I64)
    target = _unit(node.arguments[0], size)
    source = _unit(node.arguments[1], size) if name == "memcpy" else types.CHAR
    chunk = math.lcm(target.size, source.size)
    with out.branch(build.apply("not_equal", build.apply("modulo", size, chunk), 0), span):
        message = f"in a kernel, {name} takes whole elements, which have {chunk} bytes here"
        out.emit(ir.Fault(message, "Multiply the count by sizeof.", span=span))

    def move(index: ir.Expression) -> None:
        def at(pointer: Value, offset: int) -> Pointer:
            return cast(Pointer, pointer).map(lambda a: a.advanced(index, chunk)).shifted(offset)

        pieces: dict[int, Scalar] = {}
        for start in range(0, chunk, source.size):
            for _, offset, leaf in types.leaves(source, offset=start):
                if name == "memset":
                    pieces[offset] = build.cast(cast(ir.Expression, given), Type.U8)
                else:
                    loaded = lowering.load(at(given, offset), leaf, span)
                    pieces[offset] = cast(Scalar, lowering.held(loaded))
        for start in range(0, chunk, target.size):
            for _, offset, leaf in types.leaves(target, offset=start):
                lowering.store(at(to, offset), leaf, _assembled(pieces, offset, leaf, span), span)

    lowering.repeat(0, build.apply("floor_divide", size, chunk), move)
    return to


def _unit(argument: tree.Expression, size: ir.Expression) -> CType:
    """What the pointer led to before it became a `void*` or a `char*`, or a part of that."""
    while isinstance(argument, tree.Convert) and isinstance(argument.value.type, types.Pointer):
        argument = argument.value
    pointee = types.dimensions(cast(types.Pointer, argument.type).to)[1]
    parts = pointee, *map(types.Arithmetic, types.number_types(pointee)[:1])
    fitting = (
        p for p in parts if p.size and not (isinstance(size, ir.Const) and size.value % p.size)
    )
    return next(fitting, types.CHAR)


def _assembled(pieces: dict[int, Scalar], start: int, leaf: CType, span: Span) -> Scalar:
    inside = [
        (offset - start, piece)
        for offset, piece in pieces.items()
        if -(8 if isinstance(piece, Pointer) else piece.type.size) < offset - start < leaf.size
    ]
    numbers = [(offset, piece) for offset, piece in inside if not isinstance(piece, Pointer)]
    if isinstance(leaf, types.Arithmetic) and len(numbers) == len(inside):
        return reinterpreted(leaf.ir, numbers, span)
    if isinstance(leaf, types.Pointer) and isinstance(pieces.get(start), Pointer):
        return pieces[start]
    if isinstance(leaf, types.Pointer) and all(build.is_constant(n, 0) for _, n in numbers):
        return Pointer.to(None)
    raise CompileError("a kernel cannot turn numbers into a pointer, or a pointer into bytes", span)
