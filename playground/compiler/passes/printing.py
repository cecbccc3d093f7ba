"""Turns `print` into stores in a log, an extra array that the host reads after the launch.

Threads take the log's records as they come, yet the lines to show are those of the first threads.
So the log has a pool for each power of two in the thread's number. If all threads print about as
much, each pool that is shown has no more lines than those before it, and so loses none.

The log's words: for each pool, its count of lines as a low and a high word; then each pool's
records. A record is the thread's number in two words, the message's number, and its values.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from numpy.typing import NDArray

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Number, Triple, Type, build, nodes as ir, walk
from playground.compiler.ir.build import apply
from playground.compiler.ir.messages import MAX_PRINTS, Message, printout
from playground.compiler.ir.text import Names
from playground.compiler.passes.coordinates import thread_number

_LOW_BITS = 10  # of a thread's number, enough for any block
_POOLS = _LOW_BITS + 33
_COUNTS = 2 * _POOLS
_HEADER = 3


@dataclass(frozen=True)
class Log:
    array: ir.Array
    messages: tuple[Message, ...]
    most: int = MAX_PRINTS  # records in a pool

    @property
    def record_words(self) -> int:
        return _record_words(self.messages)

    def text(self, words: NDArray[Any]) -> str:
        counts = [low + (high << 32) for low, high in words[:_COUNTS].reshape(-1, 2).tolist()]
        pools = words[_COUNTS:].reshape(_POOLS, self.most, self.record_words)
        records: list[list[int]] = []
        for pool, count in zip(pools, counts, strict=True):
            if len(records) < self.most:
                # The sort is stable, and a thread's records stand in the order of its prints.
                records += sorted(pool[:count].tolist(), key=lambda record: record[:2])
        shown = (self.messages[r[2]].decode(r[_HEADER:]) for r in records[: self.most])
        return printout(list(shown), sum(counts))

    def fill(
        self, words: NDArray[Any], prints: Sequence[tuple[Message, list[Number]]], total: int
    ) -> None:
        """Writes the log for a back end that has the prints in order already."""
        words[:2] = total & 0xFFFFFFFF, total >> 32
        records = words[_COUNTS:].reshape(-1, self.record_words)
        for record, (message, values) in zip(records, prints, strict=False):
            record[2] = self.messages.index(message)
            record[_HEADER : _HEADER + message.words] = message.encode(values)


def _record_words(messages: Iterable[Message]) -> int:
    return _HEADER + max(message.words for message in messages)


def log_size(messages: Iterable[Message], most: int = MAX_PRINTS) -> int:
    return _COUNTS + _POOLS * most * _record_words(messages)


def record_prints(kernel: ir.Kernel, block: Triple | None) -> tuple[ir.Kernel, Log | None]:
    """Leaves no `Print`, and gives each `Fault` its values as i32 words."""
    prints = (node for node in walk.statements(kernel.body) if isinstance(node, ir.Print))
    messages = tuple(dict.fromkeys(node.message for node in prints))
    recorder = _Recorder(kernel, messages) if messages else None

    def statement(_: ir.Statement, node: ir.Statement) -> Iterable[ir.Statement]:
        if isinstance(node, ir.Print) and recorder:
            return recorder.record(node)
        if isinstance(node, ir.Fault):
            return [replace(node, values=_words(node.values, Type.I32))]
        return [node]

    body = walk.rewrite(kernel.body, statement=statement)
    if not recorder:
        return replace(kernel, body=body), None
    arrays = (*kernel.arrays, recorder.log.array)
    return replace(kernel, arrays=arrays, body=(*recorder.start(block), *body)), recorder.log


def _words(values: Sequence[ir.Expression], word: Type) -> tuple[ir.Expression, ...]:
    words: list[ir.Expression] = []
    for value in values:
        span, wide = value.span, build.cast(value, value.type.widened)
        if wide.type.bits == 32:
            words.append(build.bitcast(wide, word, span))
            continue
        if wide.type is Type.I64 and isinstance(wide, ir.Cast) and wide.value.type is Type.I32:
            sign = apply("shift_right", wide.value, 31)
            words += [build.cast(wide.value, word), build.cast(sign, word)]
            continue
        bits = build.bitcast(wide, Type.U64, span)
        words += [build.cast(bits, word), build.cast(apply("shift_right", bits, 32), word)]
    return tuple(words)


class _Recorder:
    def __init__(self, kernel: ir.Kernel, messages: tuple[Message, ...]) -> None:
        self.kernel, self.type = kernel, kernel.index_type
        name = Names(array.name for array in kernel.arrays).fresh("print_log")
        size = log_size(messages, kernel.most_prints)
        array = ir.Array(name, Type.U32, ir.Space.GLOBAL, 1, (size,))
        self.log = Log(array, messages, kernel.most_prints)
        names = ("printer_high", "printer_low", "print_pool")
        self.high, self.low, self.pool = (
            build.read(ir.Variable(name, self.type), kernel.span) for name in names
        )

    def position(self, index: ir.Quantity, length: ir.Quantity, axes: range) -> ir.Expression:
        pairs = [(self.kernel.builtin(index, n), self.kernel.builtin(length, n)) for n in axes]
        return build.ravel(pairs) if pairs else build.const(0, self.type, self.kernel.span)

    def start(self, block: Triple | None) -> list[ir.Statement]:
        span = self.kernel.span
        if block:
            high = self.position(ir.Quantity.BLOCK_IDX, ir.Quantity.GRID_DIM, range(2, -1, -1))
            low = thread_number(self.kernel, block)
            low_bits = min(_LOW_BITS, math.prod(block).bit_length())
        else:
            axes, low_bits = range(self.kernel.index_rank or 0), _LOW_BITS
            element = self.position(ir.Quantity.INDEX, ir.Quantity.OVER, axes)
            high = apply("shift_right", element, low_bits)
            low = apply("and", element, (1 << low_bits) - 1)
        high_length, low_length = apply("bit_length", self.high), apply("bit_length", self.low)
        later = apply("minimum", apply("add", high_length, low_bits), _POOLS - 1)
        pool = build.choice(apply("greater", self.high, 0), later, low_length, span)
        values = ((self.high, high), (self.low, low), (self.pool, pool))
        return [
            ir.Comment("the thread's number orders what it prints", span=span),
            *(ir.Assign(read.variable, value, span=span) for read, value in values),
        ]

    def count(self, word: int, result: ir.Variable | None, span: Span) -> ir.Atomic:
        place = apply("multiply", self.pool, 2)
        place = apply("add", place, word) if word else place
        one = build.const(1, Type.U32, span)
        return ir.Atomic("add", self.log.array, (place,), (one,), result, False, span=span)

    def record(self, node: ir.Print) -> list[ir.Statement]:
        span = node.span
        slot, at = ir.Variable("print_slot", Type.U32), ir.Variable("print_at", self.type)
        taken, first = build.read(slot, span), build.read(at, span)
        pool_start = apply("multiply", self.pool, self.log.most)
        number = apply("add", pool_start, build.cast(taken, self.type))
        offset = apply("add", apply("multiply", number, self.log.record_words), _COUNTS)
        message = build.const(self.log.messages.index(node.message), Type.U32, span)
        thread = (build.cast(part, Type.U32) for part in (self.high, self.low))
        stores = (
            ir.Store(self.log.array, (apply("add", first, n),), word, False, span=span)
            for n, word in enumerate((*thread, message, *_words(node.values, Type.U32)))
        )
        carry = ir.If(apply("equal", taken, -1), (self.count(1, None, span),), span=span)
        keep: ir.Block = (ir.Assign(at, offset, span=span), *stores)
        return [
            ir.Comment(span.text, span=span),
            self.count(0, slot, span),
            ir.If(apply("less", taken, self.log.most), keep, (carry,), span=span),
        ]
