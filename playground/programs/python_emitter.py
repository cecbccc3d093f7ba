"""Runs host code as Python text, where there is no LLVM.

An integer is a Python int within its type's range, and a float is one that its type can hold.
"""

from __future__ import annotations

import math
import struct
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import OPS, Number, Type, nodes as ir, walk
from playground.compiler.ir.ops import MODULAR
from playground.compiler.ir.text import Names, Writer
from playground.programs import memory as layout
from playground.programs.executable import Environment, Executable, External, Function

_CODES = dict(zip(Type, "?bhiqBHIQe-fd", strict=True))  # of `struct`, which lacks bfloat16
_MATHS: dict[str, Callable[..., float]] = {
    **{op: getattr(math, op) for op in OPS if hasattr(math, op)},
    "divide": float.__truediv__,
    "fma": lambda a, b, c: float(Fraction(a) * Fraction(b) + Fraction(c)) or a * b + c,
    "floor": lambda x: math.copysign(math.floor(x), x),
    "ceil": lambda x: math.copysign(math.ceil(x), x),
    "trunc": lambda x: math.copysign(math.trunc(x), x),
    "abs": math.fabs,
}
_DIVISIONS: dict[str, Callable[[int, int], int]] = {
    "truncate_divide": lambda a, b: b and (a // b if (a < 0) == (b < 0) else -(-a // b)),
    "truncate_modulo": lambda a, b: b and (a % abs(b) if a >= 0 else -(-a % abs(b))),
    "floor_divide": lambda a, b: b and a // b,
    "modulo": lambda a, b: b and a % b,
}


def prepare(executable: Executable) -> Callable[[Environment], None]:
    emitter = _Emitter()
    for function in executable.functions:
        emitter.function(function)
    try:
        code = compile(emitter.out.text, "<host code>", "exec")
    except SyntaxError as error:
        span = emitter.out.listing("python").origins[(error.lineno or 1) - 1]
        message = "this is nested too deeply to run without Numba"
        raise CompileError(message, span, "Move the inner part into a function.") from None
    entry = emitter.names.of(executable.functions[0], "")

    def run(environment: Environment) -> None:
        namespace = emitter.constants | _Machine(executable, environment).names()
        exec(code, namespace)
        limit = sys.getrecursionlimit()
        sys.setrecursionlimit(limit + layout.MAX_DEPTH)
        try:
            namespace[entry](executable.functions[0].span, 0)
        finally:
            sys.setrecursionlimit(limit)
            namespace.clear()  # its functions form a cycle with it, which would keep the memory

    return run


class _Machine:
    """The functions by which the text reaches memory and the process."""

    def __init__(self, executable: Executable, environment: Environment) -> None:
        self._declarations, self._environment = executable.declarations, environment
        self._memory = environment.memory
        self._top, self._bytes = (
            1,
            0,
        )  # the first slot and the first byte of the stack that are free

    def names(self) -> dict[str, Any]:
        names: dict[str, Any] = {
            "call": self._environment.call,
            "fault": self._environment.fault,
            "enter": self._enter,
            "leave": self._leave,
            "stack_overflow": layout.stack_overflow,
            "to_f32": _rounder(),
        }
        for type in Type:
            names[f"load_{type}"], names[f"store_{type}"] = self._accessors(type)
        return names

    def _accessors(self, type: Type) -> tuple[Callable[..., Any], Callable[..., None]]:
        table, buffers, size = self._memory.table, self._memory.buffers, type.size
        shift, mask, row = layout.OFFSET_BITS, layout.SLOTS - 1, layout.ROW
        codec: Any = _BFloat if type is Type.BF16 else struct.Struct(f"={_CODES[type]}")
        unpack, pack = codec.unpack_from, codec.pack_into

        def load(pointer: int, span: Span) -> Any:
            slot = pointer >> shift & mask
            offset = pointer - table[slot * row]
            if 0 <= offset <= table[slot * row + 1] - size:
                return unpack(buffers[slot], offset)[0]
            return unpack(self._view(pointer, size, False, span), 0)[0]

        def store(value: Number, pointer: int, span: Span) -> None:
            slot = pointer >> shift & mask
            offset = pointer - table[slot * row]
            if 0 <= offset <= table[slot * row + 1] - size:
                pack(buffers[slot], offset, value)
            else:
                pack(self._view(pointer, size, True, span), 0, value)

        return load, store

    def _view(self, pointer: int, size: int, write: bool, span: Span) -> Any:
        return self._environment.access(pointer, size, write, span).data

    def _enter(self, function: Function, span: Span) -> list[int]:
        memory, pointers = self._memory, []
        if self._bytes + function.frame_bytes > layout.STACK_BYTES:
            raise layout.stack_overflow(span, too_deep=False)
        if self._top + len(function.locals) > layout.STACK_SLOTS:
            raise layout.stack_overflow(span, too_deep=True)
        table, stack = memory.table, memory.stack.data
        for slot, (_, number, offset) in enumerate(function.locals, self._top):
            start, size, row = (
                self._bytes + offset,
                self._declarations[number].size,
                slot * layout.ROW,
            )
            pointers.append(slot << layout.OFFSET_BITS | layout.stack_offset(number))
            table[row], table[row + 1] = pointers[-1], size
            table[row + 2] = memory.stack_address + start
            memory.buffers[slot] = stack[start : start + size]
        self._top += len(pointers)
        self._bytes += function.frame_bytes
        return pointers

    def _leave(self, function: Function) -> None:
        for _ in function.locals:
            self._top -= 1
            self._memory.table[self._top * layout.ROW + 1] = 0
        self._bytes -= function.frame_bytes


class _BFloat:
    @staticmethod
    def unpack_from(buffer: Any, offset: int) -> tuple[float]:
        return (float(np.frombuffer(buffer, Type.BF16.dtype, 1, offset)[0]),)

    @staticmethod
    def pack_into(buffer: Any, offset: int, value: float) -> None:
        np.frombuffer(buffer, Type.BF16.dtype, 1, offset)[0] = value


def _rounder() -> Callable[[float], float]:
    cell = np.zeros(1, np.float32).data

    def rounded(value: float) -> float:
        cell[0] = value  # type: ignore[call-overload]
        return cell[0]

    return rounded


def _operation(op: str, type: Type) -> Callable[..., Number]:
    """Python's own function where it answers, which is many times quicker than NumPy's."""
    exact = partial(OPS[op].evaluate, type)
    if not (quick := _MATHS.get(op) if type.is_float else _DIVISIONS.get(op)):
        return exact

    def operation(*operands: Any) -> Number:
        try:
            return quick(*operands)
        except (ArithmeticError, ValueError):
            return exact(*operands)

    return operation


def _bitcast(old: Type, new: Type, value: Number) -> Number:
    return new.convert(np.array(value, old.dtype).view(new.dtype).item())


@dataclass(eq=False)
class _Construct:
    """A Python loop. A jump out of several sets `jump`, which is tested after each."""

    label: ir.Label | None  # None for a loop of the IR
    crossing: list[tuple[_Construct, str]] = field(default_factory=list)


class _Emitter:
    def __init__(self) -> None:
        self.out, self.constants = Writer(), dict[str, Any]()
        self.names = Names(legalise=lambda name: "v_" + "".join(filter(_is_plain, name)))
        self._constructs: list[_Construct] = []

    def function(self, function: Function) -> None:
        self._function, line = function, partial(self.out.line, origin=function.span)
        statements = list(walk.statements(function.body))
        self._exited = {each.label for each in statements if isinstance(each, ir.Exit)}
        parameters = ", ".join(["caller", "depth", *map(self._name, function.parameters)])
        line(f"def {self.names.of(function, function.name)}({parameters}):")
        with self.out.indented():
            if any(isinstance(each, ir.Call) for each in statements):
                line(f"if depth > {layout.MAX_DEPTH}: raise stack_overflow(caller, True)")
            held = {n.variable for n in walk.nodes(function.body) if isinstance(n, ir.Read)}
            held |= {function.result} if function.result else set()
            for variable in held - set(function.parameters):
                line(f"{self._name(variable)} = {variable.type.convert(0)}")
            line("jump = None")
            if function.locals:
                pointers = "".join(f"{self._name(each.pointer)}, " for each in function.locals)
                frame = f"{self._constant(function)}, {self._site(function.span)}"
                line(f"{pointers}= enter({frame})")
            body, self._outermost = function.body, None
            if body and isinstance(last := body[-1], ir.Scope):
                body, self._outermost = (*body[:-1], *last.body), last.label
            self._statements(body)
            self._return(function.span)

    def _name(self, variable: ir.Variable) -> str:
        return self.names.of(variable, variable.name)

    def _constant(self, value: Any, key: object = None) -> str:
        name = self.names.of(("constant", key or id(value)), "constant")
        self.constants.setdefault(name, value)
        return name

    def _site(self, span: Span) -> str:
        return "caller" if self._function.is_library else self._constant(span)

    def _return(self, span: Span) -> None:
        if self._function.locals:
            self.out.line(f"leave({self._constant(self._function)})", span)
        result = self._function.result
        self.out.line(f"return {self._name(result) if result else None}", span)

    def _statements(self, block: ir.Block) -> None:
        for statement in block:
            self._statement(statement)

    def _indented(self, block: ir.Block) -> None:
        with self.out.indented():
            before = self.out.last_code_line
            self._statements(block)
            if self.out.last_code_line == before:
                self.out.line("pass")

    def _statement(self, node: ir.Statement) -> None:
        line, show = partial(self.out.line, origin=node.span), self._expression
        match node:
            case ir.Assign(variable, value):
                line(f"{self._name(variable)} = {show(value)}")
            case ir.Declare(variable):
                line(f"{self._name(variable)} = {variable.type.convert(0)}")
            case ir.Store(array, (pointer,), value):
                line(f"store_{array.type}({show(value)}, {show(pointer)}, {self._site(node.span)})")
            case ir.If():
                self._if(node, "if")
            case ir.While(condition, body):
                self._loop(f"while {show(condition)}:", None, body, node.span)
            case ir.For(counter, start, stop, step, body):
                trips = f"range({show(start)}, {show(stop)}, {show(step)})"
                self._loop(f"for {self._name(counter)} in {trips}:", None, body, node.span)
            case ir.Scope(label, body) if label in self._exited:
                self._loop("for _ in (0,):", label, body, node.span)
            case ir.Scope(_, body):
                self._statements(body)
            case ir.Exit(label) if label is not self._outermost:
                self._jump(label, "break", node.span)
            case ir.Return() | ir.Exit():
                self._return(node.span)
            case ir.Break() | ir.Continue():
                self._jump(None, type(node).__name__.lower(), node.span)
            case ir.Call(callee, arguments, variable):
                given = "".join(f", {show(each)}" for each in arguments)
                site = self._site(node.span)
                if isinstance(callee, Function):
                    text = f"{self.names.of(callee, callee.name)}({site}, depth + 1{given})"
                else:
                    assert isinstance(callee, External)
                    text = f"call({self._constant(callee)}, {site}{given})"
                    text = f"{self._converter(variable.type)}({text})" if variable else text
                line(f"{self._name(variable)} = {text}" if variable else text)
            case ir.Fault():
                values = "".join(f", {show(each)}" for each in node.values)
                line(f"fault({self._constant(node)}, {self._site(node.span)}{values})")
            case _:
                assert isinstance(node, ir.Comment), node

    def _if(self, node: ir.If, word: str) -> None:
        self.out.line(f"{word} {self._expression(node.condition)}:", node.span)
        self._indented(node.then)
        match node.otherwise:
            case (ir.If() as chained,):
                self._if(chained, "elif")
            case (_, *_):
                self.out.line("else:")
                self._indented(node.otherwise)

    def _loop(self, header: str, label: ir.Label | None, body: ir.Block, span: Span) -> None:
        self.out.line(header, span)
        self._constructs.append(construct := _Construct(label))
        self._indented(body)
        self._constructs.pop()
        for target, verb in dict.fromkeys(construct.crossing):
            action = f"jump = None; {verb}" if target is self._constructs[-1] else "break"
            self.out.line(f"if jump == {self._jump_name(target, verb)}: {action}", span)

    def _jump(self, label: ir.Label | None, verb: str, span: Span) -> None:
        position = max(n for n, each in enumerate(self._constructs) if each.label is label)
        target, *crossed = self._constructs[position:]
        for each in crossed:
            each.crossing.append((target, verb))
        self.out.line(f"jump = {self._jump_name(target, verb)}; break" if crossed else verb, span)

    def _jump_name(self, target: _Construct, verb: str) -> str:
        return repr(f"{verb} {self._constructs.index(target)}")

    def _converter(self, type: Type) -> str:
        return self._constant(type.convert, type)

    def _expression(self, node: ir.Expression) -> str:
        show = self._expression
        match node:
            case ir.Const(value):
                return f"({value})" if math.isfinite(value) else self._constant(value)
            case ir.Read(variable):
                return self._name(variable)
            case ir.Load(array, (pointer,)):
                return f"load_{array.type}({show(pointer)}, {self._site(node.span)})"
            case ir.Choice(condition, then, otherwise):
                return f"({show(then)} if {show(condition)} else {show(otherwise)})"
            case ir.Bitcast(value, type):
                convert = partial(_bitcast, value.type, type)
                return f"{self._constant(convert, (value.type, type))}({show(value)})"
            case ir.Cast(value, type):
                return self._cast(value, type)
            case ir.Apply(op, operands, type) if type.is_integer and op in MODULAR:
                return _fitted(self._modular(node), type)
            case ir.Apply(op, operands, type):
                return self._apply(op, operands[0].type, type, [show(each) for each in operands])
        raise AssertionError(node)

    def _cast(self, value: ir.Expression, type: Type) -> str:
        old, text = value.type, self._expression(value)
        if type.is_integer and old.is_integer:
            return text if type.includes(old) else _fitted(text, type)
        if type is Type.F64 or (type is Type.F32 and (old.is_float or old.bits <= 32)):
            return _fitted(text if old.is_float else f"float({text})", type)
        if type is Type.F32:  # by way of Python's float, 64 bits would be rounded twice
            return f"float({self._constant(old.dtype.type)}({text}).astype('f'))"
        return f"{self._converter(type)}({text})"

    def _modular(self, node: ir.Expression) -> str:
        """The right low bits, so that a whole sum of products wraps only once."""
        if not isinstance(node, ir.Apply) or node.op not in MODULAR:
            return self._expression(node)
        if len(node.operands) == 1:
            return f"({'-' if node.op == 'negative' else '~'}{self._modular(node.operands[0])})"
        return f"({f' {OPS[node.op].symbol} '.join(map(self._modular, node.operands))})"

    def _apply(self, op: str, given: Type, result: Type, operands: list[str]) -> str:
        symbol, first = OPS[op].symbol, operands[0]
        if op in ("invert", "negative"):
            return f"({'not ' if op == 'invert' else '-'}{first})"
        if op in ("shift_left", "shift_right"):
            return _fitted(f"({first} {symbol} min({operands[1]} & {2**64 - 1}, 64))", result)
        if symbol and op != "divide" and op not in _DIVISIONS:
            return _fitted(f"({first} {symbol} {operands[1]})", result)
        function = self._constant(_operation(op, given), (op, given))
        return _fitted(f"{function}({', '.join(operands)})", result)


def _fitted(text: str, type: Type) -> str:
    """Rounds or wraps an exact result."""
    if type.is_signed:
        return f"(({text} + {-type.lowest} & {2**type.bits - 1}) - {-type.lowest})"
    if type.is_unsigned:
        return f"({text} & {type.highest})"
    return f"to_f32({text})" if type is Type.F32 else text


def _is_plain(character: str) -> bool:
    return character.isascii() and character.isalnum()
