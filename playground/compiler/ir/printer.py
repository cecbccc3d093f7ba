"""The IR as text for people."""

from __future__ import annotations

from typing import assert_never

from playground.compiler.diagnostics import Listing
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import PYTHON_SYMBOLS
from playground.compiler.ir.text import Names, Writer


def print_kernel(kernel: ir.Kernel) -> Listing:
    printer = _Printer()
    arrays = (f"{printer.name(a)}: {a.type}[{', '.join(':' * a.rank)}]" for a in kernel.arrays)
    printer.out.line(f"kernel {kernel.name}({', '.join(arrays)}):", kernel.span)
    printer.block(kernel.body)
    return printer.out.listing("ir")


class _Printer:
    def __init__(self) -> None:
        self.out = Writer()
        self.names = Names()

    def name(self, thing: ir.Variable | ir.Array) -> str:
        if isinstance(thing, ir.Array) and thing.whole:
            return f"{self.name(thing.whole)}.flat"
        return self.names.of(thing, thing.name)

    def block(self, block: ir.Block) -> None:
        with self.out.indented():
            for statement in block:
                self.statement(statement)

    def statement(self, node: ir.Statement) -> None:
        self.out.line(self.heading(node), node.span)
        if isinstance(node, ir.For | ir.While | ir.Scope):
            self.block(node.body)
        elif isinstance(node, ir.If):
            self.block(node.then)
            if node.otherwise:
                self.out.line("else:", node.span)
                self.block(node.otherwise)

    def heading(self, node: ir.Statement) -> str:
        show = self.expression
        match node:
            case ir.Assign(variable, value):
                return f"{self.name(variable)}: {variable.type} = {show(value)}"
            case ir.Declare(variable):
                return f"{self.name(variable)}: {variable.type}"
            case ir.Store():
                return f"{self.element(node)} = {show(node.value)}"
            case ir.Atomic(op):
                operands = ", ".join([self.element(node), *map(show, node.operands)])
                return f"{self.result(node.variable)}atomic.{op}({operands})"
            case ir.Collective(variable, op, operands):
                return f"{self.result(variable)}subgroup.{op}({', '.join(map(show, operands))})"
            case ir.Print(message, values):
                return f"print({', '.join([repr(str(message)), *map(show, values)])})"
            case ir.Allocate(array):
                return f"{self.name(array)} = local({array.shape}, {array.type})"
            case ir.If(condition):
                return f"if {show(condition)}:"
            case ir.For(counter, start, stop, step):
                bounds = f"{show(start)}, {show(stop)}, {show(step)}"
                return f"for {self.name(counter)}: {counter.type} in range({bounds}):"
            case ir.While(condition):
                return f"while {show(condition)}:"
            case ir.Break() | ir.Continue() | ir.Return() | ir.Barrier():
                return type(node).__name__.lower()
            case ir.Scope(label):
                return f"scope {label.title}:"
            case ir.Exit(label):
                return f"exit {label.title}"
            case ir.Vote(variable, condition):
                return f"{self.name(variable)}: bool = any_in_block({show(condition)})"
            case ir.Fault(message):
                return f"fault {message!r}"
            case ir.Call(callee, arguments, variable):
                return f"{self.result(variable)}{callee}({', '.join(map(show, arguments))})"
            case ir.Comment(text):
                return f"# {text}"
        assert_never(node)

    def result(self, variable: ir.Variable | None) -> str:
        return f"{self.name(variable)}: {variable.type} = " if variable else ""

    def element(self, node: ir.Access) -> str:
        array = self.name(node.array)
        indices = ", ".join(self.expression(index) for index in node.indices)
        return f"checked({array})[{indices}]" if node.checked else f"{array}[{indices}]"

    def expression(self, node: ir.Expression, nested: bool = False) -> str:
        show = self.expression
        match node:
            case ir.Const(value):
                return repr(value)
            case ir.Read(variable):
                return self.name(variable)
            case ir.Parameter(name):
                return name
            case ir.Extent(array, axis):
                return f"{self.name(array)}.shape[{axis}]"
            case ir.Builtin(quantity, axis):
                return f"{quantity.value}[{axis}]"
            case ir.Apply(op, (left, right)) if op in PYTHON_SYMBOLS:
                text = f"{show(left, True)} {PYTHON_SYMBOLS[op]} {show(right, True)}"
                return f"({text})" if nested else text
            case ir.Apply():
                return f"{node.op}({', '.join(show(operand) for operand in node.operands)})"
            case ir.Cast(operand, type):
                return f"{type}({show(operand)})"
            case ir.Bitcast(operand, type):
                return f"bitcast({show(operand)}, {type})"
            case ir.Choice(condition, then, otherwise):
                text = f"{show(then, True)} if {show(condition, True)} else {show(otherwise, True)}"
                return f"({text})" if nested else text
            case ir.Load():
                return self.element(node)
        assert_never(node)
