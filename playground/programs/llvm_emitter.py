"""Writes host code as LLVM IR. `native` compiles it and runs it.

Every function takes the context, the site of the user's call, the depth, the first free slot and
byte of the stack, and a place for its result. It returns whether the program goes on.

All that needs Python is a *request*: the code puts its number and its values in the context and
calls one Python function. If that raises, each function returns at once, and ctypes finds the
exception still set.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from string import Template

from playground.compiler.diagnostics import Span
from playground.compiler.ir import Type, nodes as ir, walk
from playground.programs import memory as layout
from playground.programs.executable import Executable, Function
from playground.programs.llvm_arithmetic import Arithmetic, held, is_compiled

# The context's cells of 64 bits. A request's values start at MAILBOX, where its answer goes too.
TABLE, STACK, CALL, RELEASE, HANDLER, FUEL, FLOOR, REQUEST, SITE, MAILBOX = range(10)
# The requests that every program has.
POLL, ACCESS, TOO_DEEP, TOO_LARGE = range(4)
ENTRY = "run_program"
TRIPS = 1 << 20  # of loops and calls, between the polls that let an interrupt through
NATIVE_STACK = 1 << 20  # bytes, which every system's threads have to spare
_SMALL = 120  # instructions of a function that calls no other
_FUEL = ir.Variable("fuel", Type.I64)


@dataclass(frozen=True)
class Request:
    """A call of an external, a fault, or an op or a cast that is too rare to be compiled."""

    node: ir.Call | ir.Fault | ir.Apply | ir.Cast
    types: tuple[Type, ...]
    result: Type | None


class Module:
    def __init__(self, executable: Executable) -> None:
        self.executable = executable
        self.requests: dict[int, Request] = {}
        self.sites: list[Span] = [executable.functions[0].span]
        self.declarations: dict[str, None] = {}
        self.numbers = {function: n for n, function in enumerate(executable.functions)}
        self.polling = {f for f in executable.functions if _loops(f) or _callees(f.body)}
        self.repeated = _repeated(executable)
        bodies = [_Writer(self, function).text() for function in executable.functions]
        support = Template((files(__package__) / "support.ll").read_text("utf-8"))
        numbers = {**vars(layout), **globals(), "SLOT_MASK": layout.SLOTS - 1}
        self.text = "\n".join([support.substitute(numbers), *self.declarations, *bodies])


def _callees(block: ir.Block) -> set[Function]:
    called = (each.callee for each in walk.statements(block) if isinstance(each, ir.Call))
    return {each for each in called if isinstance(each, Function)}


def _loops(function: Function) -> ir.Block:
    return tuple(n for n in walk.statements(function.body) if isinstance(n, ir.For | ir.While))


def _repeated(executable: Executable) -> set[Function]:
    """The functions that a loop or a recursion calls."""
    found: set[Function] = set()
    for function in executable.functions:
        found |= _callees(_loops(function)) | _callees(function.body) & {function}
    pending = [*found]
    for function in pending:
        pending += (new := _callees(function.body) - found)
        found |= new
    return found


class _Writer(Arithmetic):
    def __init__(self, module: Module, function: Function) -> None:
        super().__init__(module.declarations)
        self._module, self._function = module, function
        self._cells: dict[object, str] = {}
        self._allocas: list[str] = []
        self._loops: list[tuple[str, str]] = []  # where `continue` and `break` go
        self._exits: dict[ir.Label, str] = {}
        self._polls = function in module.polling

    def text(self) -> str:
        function, emit = self._function, self._emit
        for number, parameter in enumerate(function.parameters):
            self._assign(parameter, f"%p{number}")
        if self._polls:
            self._take_fuel()
            self._require(
                self._value("call i1 @has_depth(i64* %c, i64 %depth)"), TOO_DEEP, "%caller"
            )
            self._spend("%caller")
        self._enter()
        self._block(function.body)
        self._label("done")
        for slot in range(len(function.locals)):
            emit(f"call void @leave(i64* %c, i64 {self._value(f'add i64 %top, {slot}')})")
        if self._polls:
            self._give_fuel()
        if result := function.result:
            emit(f"store {held(result.type)} {self._read(result)}, {held(result.type)}* %out")
        parameters = [f"{held(each.type)} %p{n}" for n, each in enumerate(function.parameters)]
        parameters += [f"{held(result.type)}* %out"] if result else []
        common = "i64* %c, i64 %caller, i64 %depth, i64 %top, i64 %bytes"
        is_worth_it = function in self._module.repeated or _loops(function)
        effort = "nounwind" if is_worth_it else "nounwind noinline optnone"
        if is_worth_it and not self._polls and len(self._lines) < _SMALL:
            effort += " alwaysinline"  # its checks make it look too large, as `v[i]` does
        name = f"@f{self._module.numbers[function]}"
        header = f"define internal i1 {name}({', '.join([common, *parameters])}) {effort} {{"
        return "\n".join([header, *self._allocas, *self._lines, "ret i1 1\nstop:\nret i1 0\n}"])

    def _label(self, name: str, after: str = "") -> None:
        """Ends the present block with a jump to `after`, or else to the new block."""
        self._emit(f"br label %{after or name}\n{name}:")

    def _branch(self, condition: str, otherwise: str) -> None:
        then = self._fresh()
        self._emit(f"br i1 {condition}, label %{then}, label %{otherwise}\n{then}:")

    def _cell(self, key: object, type: Type) -> str:
        if key not in self._cells:
            name = self._cells[key] = f"%{self._fresh()}"
            self._allocas.append(f"{name} = alloca {held(type)}")
            self._allocas.append(f"store {held(type)} zeroinitializer, {held(type)}* {name}")
        return f"{held(type)}* {self._cells[key]}"

    def _assign(self, variable: ir.Variable, value: str) -> None:
        self._emit(f"store {held(variable.type)} {value}, {self._cell(variable, variable.type)}")

    def _read(self, variable: ir.Variable) -> str:
        return self._value(f"load {held(variable.type)}, {self._cell(variable, variable.type)}")

    def _context(self, cell: int) -> str:
        return self._value(f"getelementptr i64, i64* %c, i64 {cell}")

    def _site(self, span: Span) -> str:
        if self._function.is_library:
            return "%caller"
        self._module.sites.append(span)
        return str(len(self._module.sites) - 1)

    def _ask(self, request: int, site: str) -> None:
        self._branch(self._value(f"call i1 @ask(i64* %c, i64 {request}, i64 {site})"), "stop")

    def _require(self, condition: str, request: int, site: str) -> None:
        good, bad = self._fresh(), self._fresh()
        self._emit(f"br i1 {condition}, label %{good}, label %{bad}\n{bad}:")
        self._emit(f"call i1 @ask(i64* %c, i64 {request}, i64 {site}) cold")
        self._label(good, "stop")

    # The fuel is in a register while a function runs, and in the context across its calls.
    def _take_fuel(self) -> None:
        self._assign(_FUEL, self._value(f"load i64, i64* {self._context(FUEL)}"))

    def _give_fuel(self) -> None:
        self._emit(f"store i64 {self._read(_FUEL)}, i64* {self._context(FUEL)}")

    def _spend(self, site: str) -> None:
        left = self._value(f"call i64 @spend(i64* %c, i64 {self._read(_FUEL)}, i64 {site})")
        self._assign(_FUEL, left)
        self._branch(self._value(f"icmp ne i64 {left}, 0"), "stop")

    def _enter(self) -> None:
        function = self._function
        self._top = self._value(f"add i64 %top, {len(function.locals)}")
        self._bytes = self._value(f"add i64 %bytes, {function.frame_bytes}")
        if not function.locals:
            return
        site = self._site(function.span)
        fits = self._value(f"icmp ule i64 {self._bytes}, {layout.STACK_BYTES}")
        self._require(fits, TOO_LARGE, site)
        self._require(
            self._value(f"icmp ule i64 {self._top}, {layout.STACK_SLOTS}"), TOO_DEEP, site
        )
        for position, (pointer, number, offset) in enumerate(function.locals):
            slot = self._value(f"add i64 %top, {position}")
            start = self._value(f"add i64 %bytes, {offset}")
            size = self._module.executable.declarations[number].size
            given = f"i64 {slot}, i64 {layout.stack_offset(number)}, i64 {start}, i64 {size}"
            self._assign(pointer, self._value(f"call i64 @enter(i64* %c, {given})"))

    def _block(self, block: ir.Block) -> None:
        for statement in block:
            self._statement(statement)

    def _statement(self, node: ir.Statement) -> None:
        match node:
            case ir.Assign(variable, value):
                self._assign(variable, self._expression(value))
            case ir.Declare(variable):
                self._assign(variable, "zeroinitializer")
            case ir.Store(array, (pointer,), value):
                bits = self._to_bits(self._expression(value), array.type)
                address = self._address(pointer, array.type, True, node.span)
                self._emit(f"store i{array.type.bits} {bits}, {address}, align 1")
            case ir.If(condition, then, otherwise):
                other, end = self._fresh(), self._fresh()
                self._branch(self._expression(condition), other)
                self._block(then)
                self._label(other, end)
                self._block(otherwise)
                self._label(end)
            case ir.While(condition, body):
                self._loop(condition, body, (), node.span)
            case ir.For():
                self._for(node)
            case ir.Scope(label, body):
                end = self._exits[label] = self._fresh()
                self._block(body)
                self._label(end)
            case ir.Exit(label):
                self._label(self._fresh(), self._exits[label])
            case ir.Break() | ir.Continue():
                self._label(self._fresh(), self._loops[-1][isinstance(node, ir.Break)])
            case ir.Return():
                self._label(self._fresh(), "done")
            case ir.Call(Function() as callee):
                self._call(callee, node)
            case ir.Call(_, arguments, variable):
                answer = self._request(node, arguments, variable.type if variable else None)
                if variable:
                    self._assign(variable, answer)
            case ir.Fault():
                self._request(node, node.values, None)
            case _:
                assert isinstance(node, ir.Comment), node

    def _for(self, node: ir.For) -> None:
        span, type = node.span, node.counter.type
        counter = ir.Read(node.counter, span=span)
        condition = ir.Apply("less", (counter, node.stop), Type.BOOL, span=span)
        step = ir.Assign(
            node.counter, ir.Apply("add", (counter, node.step), type, span=span), span=span
        )
        self._assign(node.counter, self._expression(node.start))
        self._loop(condition, node.body, (step,), span)

    def _loop(self, condition: ir.Expression, body: ir.Block, step: ir.Block, span: Span) -> None:
        head, again, end = self._fresh(), self._fresh(), self._fresh()
        self._label(head)
        self._loops.append((again, end))
        self._branch(self._expression(condition), end)
        self._block(body)
        self._label(again)
        self._block(step)
        self._spend(self._site(span))
        self._loops.pop()
        self._emit(f"br label %{head}, !llvm.loop !0\n{end}:")

    def _call(self, callee: Function, node: ir.Call) -> None:
        given = [f"{held(each.type)} {self._expression(each)}" for each in node.arguments]
        if result := callee.result:
            given.append(self._cell(callee, result.type))
        depth = self._value("add i64 %depth, 1")
        common = f"i64 {self._site(node.span)}, i64 {depth}, i64 {self._top}, i64 {self._bytes}"
        if polls := callee in self._module.polling:
            self._give_fuel()
        call = f"call i1 @f{self._module.numbers[callee]}({', '.join(['i64* %c', common, *given])})"
        self._branch(self._value(call + self._inlining), "stop")
        if polls:
            self._take_fuel()
        if node.variable and result:
            self._assign(node.variable, self._value(f"load {held(result.type)}, {given[-1]}"))

    @property
    def _inlining(self) -> str:
        """What a program does only once is not worth the time that it would take to optimise."""
        return "" if self._loops or self._function in self._module.repeated else " noinline"

    def _request(
        self,
        node: ir.Call | ir.Fault | ir.Apply | ir.Cast,
        values: Sequence[ir.Expression],
        result: Type | None,
    ) -> str:
        """A float travels as a double, and any other value as 64 bits."""
        words = [(self._expression(each), each.type) for each in values]
        for position, (value, type) in enumerate(words):
            wide = Type.F64 if type.is_float else Type.I64
            bits = self._to_bits(self._convert(value, type, wide), wide)
            self._emit(f"store i64 {bits}, i64* {self._context(MAILBOX + position)}")
        number = TOO_LARGE + 1 + len(self._module.requests)
        self._module.requests[number] = Request(node, tuple(type for _, type in words), result)
        self._ask(number, self._site(node.span))
        if result is None:
            return ""
        wide = Type.F64 if result.is_float else Type.I64
        answer = self._from_bits(self._value(f"load i64, i64* {self._context(MAILBOX)}"), wide)
        return self._convert(answer, wide, result)

    def _address(self, pointer: ir.Expression, type: Type, write: bool, span: Span) -> str:
        given = f"i64 {self._expression(pointer)}, i64 {type.size}, i64 {int(write)}"
        call = f"call i64 @locate(i64* %c, {given}, i64 {self._site(span)})"
        address = self._value(call + self._inlining)
        self._branch(self._value(f"icmp ne i64 {address}, 0"), "stop")
        return f"i{type.bits}* {self._value(f'inttoptr i64 {address} to i{type.bits}*')}"

    def _expression(self, node: ir.Expression) -> str:
        match node:
            case ir.Const(value, type):
                return f"0x{struct.pack('>d', value).hex()}" if type.is_float else str(int(value))
            case ir.Read(variable):
                return self._read(variable)
            case ir.Load(array, (pointer,)):
                address = self._address(pointer, array.type, False, node.span)
                bits = self._value(f"load i{array.type.bits}, {address}, align 1")
                return self._from_bits(bits, array.type)
            case ir.Choice(condition, then, otherwise, type):
                result = ir.Variable("", type)
                arms = [(ir.Assign(result, each, span=node.span),) for each in (then, otherwise)]
                self._statement(ir.If(condition, *arms, span=node.span))
                return self._read(result)
            case ir.Bitcast(value, type):
                return self._from_bits(self._to_bits(self._expression(value), value.type), type)
            case ir.Cast(value, type) if type.is_half and value.type.bits == 64:
                return self._request(node, [value], type)  # by way of float32 it would round twice
            case ir.Cast(value, type):
                return self._convert(self._expression(value), value.type, type)
            case ir.Apply(op, operands, type):
                given = operands[0].type
                spell = self._float_op if given.is_float else self._integer_op
                if not is_compiled(op, given):
                    return self._request(node, operands, type)
                return spell(op, given, *map(self._expression, operands))
        raise AssertionError(node)
