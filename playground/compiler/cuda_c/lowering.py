"""Lowers the typed tree's expressions to IR, by C's rules. `control_flow.py` adds statements.

Subclasses say where objects lie and what a call is: `device.py` for kernels, `constants.py` for
constant expressions, and `playground.programs` for host code.
"""

from __future__ import annotations

import abc
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import cast

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.storage import (
    Address,
    Pointer,
    Scalar,
    Value,
    expressions_in,
    map_value,
    selected,
)
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import OPS, Type, build, nodes as ir, walk
from playground.compiler.ir.messages import Field, Message
from playground.compiler.ir.ops import TRUNCATING
from playground.compiler.lowering.arithmetic import is_deep
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.dialects import CUDA_C
from playground.compiler.lowering.limits import MAX_UNROLL

NOTHING: Value = ()
_MAY_OVERFLOW = ("add", "subtract", "multiply", "negative")
_DIVISIONS = (*TRUNCATING, *TRUNCATING.values())
_CHANGES_MEMORY = ir.Store | ir.Atomic | ir.Barrier | ir.Allocate | ir.Call
_FEW_LEAVES = 16  # a longer array is cleared in a loop


class ExpressionLowering(abc.ABC):
    def __init__(self) -> None:
        self.out = Builder(CUDA_C)
        self.site: Span | None = None  # the user's call, while a library function is lowered
        self._previous: list[tuple[Value, Value]] = []

    @abc.abstractmethod
    def address_of(self, variable: tree.Variable, span: Span) -> Pointer:
        """That of a variable which is declared already, or is not automatic."""

    @abc.abstractmethod
    def declare(self, variable: tree.Variable, span: Span, value: Value | None = None) -> Pointer:
        """Makes room for an automatic variable, and stores the value there, if there is one."""

    @abc.abstractmethod
    def scratch(self, node: tree.Node, name: str, type: CType) -> Pointer:
        """Room for a value that several branches give."""

    @abc.abstractmethod
    def call(self, node: tree.Call) -> Value: ...

    @abc.abstractmethod
    def other(self, node: tree.Expression) -> Value:
        """A string's or a function's address, or a launch."""

    def null(self, span: Span) -> Pointer:
        return Pointer.to(None)

    def as_integer(self, pointer: Pointer, span: Span) -> ir.Expression:
        """An i64. Each object starts at a large, round number."""
        starts = [
            (test, a.position(1, span), 2**40 * bool(a.storage)) for test, a in pointer.cases()
        ]
        cases = [(test, build.apply("add", at, start)) for test, at, start in starts]
        return cast(ir.Expression, selected(cases, span))

    def from_integer(self, integer: ir.Expression, span: Span) -> Pointer:
        if build.is_constant(integer, 0):
            return self.null(span)
        hint = "Move the pointer itself, as in (float*)((char*)p + bytes)."
        raise CompileError("a kernel cannot make a pointer of an integer", span, hint)

    def span(self, node: tree.Node) -> Span:
        return self.site or node.span

    # Order of evaluation

    def in_order(self, steps: Iterable[Callable[[], Value]]) -> list[Value]:
        """Evaluates each in turn, and keeps its value safe from the effects of the later ones."""
        done: list[tuple[list[ir.Statement], Value]] = []
        for step in steps:
            with self.out.capture() as effects:
                done.append((effects, step()))
        values = []
        for position, (effects, value) in enumerate(done):
            self.out.emit(*effects)
            later = [each for others, _ in done[position + 1 :] for each in others]
            values.append(self.kept_from(later, value) if later else value)
        return values

    def values(self, nodes: Iterable[tree.Expression]) -> list[Value]:
        return self.in_order(partial(self.value, node) for node in nodes)

    def kept_from(self, effects: Sequence[ir.Statement], value: Value) -> Value:
        assigned = walk.variables_assigned(effects)
        stores = any(isinstance(each, _CHANGES_MEMORY) for each in walk.statements(effects))

        def keep(part: ir.Expression) -> ir.Expression:
            changes = (stores and walk.loads_memory(part)) or walk.variables_read(part) & assigned
            return self.out.temporary(part) if changes else part

        return map_value(value, keep)

    def held(self, value: Value) -> Value:
        """Its present value, which no later statement can change."""
        fixed = ir.Const | ir.Parameter | ir.Builtin
        return map_value(value, lambda v: v if isinstance(v, fixed) else self.out.temporary(v))

    def reusable(self, pointer: Pointer) -> Pointer:
        return cast(Pointer, map_value(pointer, self.out.reusable))

    def undefined_if(
        self, condition: ir.Expression, words: tuple[str, str], *shown: ir.Expression
    ) -> None:
        """A test that only the checker makes. The message ends with the numbers that are shown."""
        numbers = Message(tuple(Field(each.type) for each in shown)) if shown else None
        fault = ir.Fault(*words, numbers, shown, undefined=True, span=condition.span)
        if not build.is_constant(condition, False):
            self.out.emit(ir.If(condition, (fault,), span=condition.span))

    # Objects

    def place(self, node: tree.Lvalue, *, is_used: bool = True) -> Pointer:
        """If it is not used, it may be the one after an array's last element."""
        span = self.span(node)
        match node:
            case tree.Name(variable=variable):
                return self.address_of(variable, span)
            case tree.Dereference(pointer=pointer):
                return cast(Pointer, self.value(pointer))
            case tree.Member(base=base, field=field):
                return self.place(base).shifted(field.offset)
            case tree.Element(base=base, index=index):
                steps = partial(self.place, base), partial(self.value, index)
                array, at = cast(tuple[Pointer, ir.Expression], self.in_order(steps))
                if isinstance(base, tree.Member):  # its storage has room beyond it
                    at, length = self.out.reusable(at), types.dimensions(base.type)[0][0]
                    ends = build.apply("less", at, 0), build.apply("greater", at, length - is_used)
                    words = (
                        f"{base.field.name} has {length} elements, but gets the index ",
                        "Check the index.",
                    )
                    self.undefined_if(build.either(*ends, span), words, at)
                return array.subscripted(at, node.type.size)
            case tree.Temporary(variable=variable, initialiser=initialiser):
                return self.initialised(variable, initialiser, span)
        return cast(Pointer, self.other(node))

    def initialised(
        self, variable: tree.Variable, initialiser: tree.Expression | None, span: Span
    ) -> Pointer:
        match initialiser:
            case tree.Assign(target=tree.Name() as name, value=value) if name.variable is variable:
                if not any(getattr(n, "variable", None) is variable for n in tree.walk(value)):
                    return self.declare(variable, span, self.value(value))
        place = self.declare(variable, span)
        if initialiser:
            self.effect(initialiser)
        return place

    def load(self, place: Pointer, type: CType, span: Span) -> Value:
        is_struct = isinstance(type, types.Struct)
        self._check_size(type, span)
        place = self.reusable(place) if is_struct or place.selector else place
        cases: list[tuple[ir.Expression | None, list[Scalar]]] = []
        for condition, address in place.cases():
            with self.out.capture() as effects:
                if storage := self.reach(address, type, span).storage:
                    cases.append((condition, storage.load_all(self.out, address, type, span)))
            self.emit_under(condition, effects, span)
        if not cases:
            cases = [(None, [self.zero(leaf, span) for _, _, leaf in types.leaves(type)])]
        columns = zip(*(leaves for _, leaves in cases), strict=True)
        tests = [test for test, _ in cases]
        found = tuple(selected([*zip(tests, each, strict=True)], span) for each in columns)
        return found if is_struct else found[0]

    def store(self, place: Pointer, type: CType, value: Value, span: Span) -> None:
        self._check_size(type, span)
        if isinstance(value, tuple) or place.selector:  # the first store may change what is read
            with self.out.capture() as trial:
                self._store(place, type, value, span)
            place, value = cast(Pointer, self.kept_from(trial, place)), self.kept_from(trial, value)
        self._store(place, type, value, span)

    def _store(self, place: Pointer, type: CType, value: Value, span: Span) -> None:
        leaves = value if isinstance(value, tuple) else (value,)
        for condition, address in place.cases():
            with self.out.capture() as effects:
                if storage := self.reach(address, type, span).storage:
                    storage.store_all(self.out, address, type, leaves, span)
            self.emit_under(condition, effects, span)

    def emit_under(
        self, condition: ir.Expression | None, effects: list[ir.Statement], span: Span
    ) -> None:
        if condition is None or not effects:
            return self.out.emit(*effects)
        temporaries = (walk.target(each) for each in effects)
        self.declare_first(filter(None, temporaries), span)
        self.out.emit(ir.If(condition, tuple(effects), span=span))

    def declare_first(self, variables: Iterable[ir.Variable], span: Span) -> None:
        """Declares those that are temporaries, since a branch assigns them for code after it."""
        self.out.emit(*(ir.Declare(v, span=span) for v in variables if v in self.out.temporaries))

    def reach(self, address: Address, type: CType, span: Span) -> Address:
        """Tests an address that is about to be used for an object of this type."""
        if address.storage is None:
            hint = "Test the pointer first, or give it an array to point into."
            self.out.emit(ir.Fault("this pointer is null, or was never set", hint, span=span))
        elif any(n % type.alignment for n in (address.offset, *(t.stride for t in address.terms))):
            at = address.position(1, span)
            if not walk.loads_memory(at):
                odd = build.apply("and", at, type.alignment - 1, span=span)
                words = (
                    f"a {types.plain(type)} must lie at a multiple of {type.alignment} bytes, "
                    f"but this one is in {address.storage.name} at byte ",
                    "A GPU stops with a misaligned address. Pad the rows, or move single elements.",
                )
                self.undefined_if(build.apply("not_equal", odd, 0), words, at)
        return address

    def _check_size(self, type: CType, span: Span) -> None:
        if type.size > 4 * MAX_UNROLL:
            message = f"{type} has {type.size:,} bytes, which is too many to copy"
            raise CompileError(message, span, "Use a reference or a pointer to it.")

    def zero(self, type: CType, span: Span) -> Scalar:
        return build.const(0, type.ir, span) if isinstance(type, Arithmetic) else self.null(span)

    def clear(self, place: Pointer, type: CType, span: Span) -> None:
        if isinstance(type, types.Struct):
            for field in types.members(type):
                self.clear(place.shifted(field.offset), types.stored(field.type), span)
        elif isinstance(type, types.Array):
            element, length = type.element, types.dimensions(type)[0][0]

            def clear_one(index: ir.Expression) -> None:
                self.clear(place.subscripted(index, element.size), element, span)

            self.repeat(0, self.out.index(length, span), clear_one)
        else:
            self.store(place, type, self.zero(type, span), span)

    def repeat(
        self, start: int, stop: ir.Expression, step: Callable[[ir.Expression], None]
    ) -> None:
        if isinstance(stop, ir.Const) and stop.value - start <= _FEW_LEAVES:
            for n in range(start, int(stop.value)):
                step(self.out.index(n, stop.span))
            return
        with self.out.range_loop(ir.Variable("n", Type.I64), (start, stop, 1), stop.span) as index:
            step(index)

    # Expressions

    def effect(self, node: tree.Expression) -> None:
        """Evaluates it, and drops the value."""
        match node:
            case tree.Assign() | tree.Update():
                self._assignment(node, is_used=False)
            case tree.Sequence(steps=steps):
                for step in steps:
                    self.effect(step)
            case tree.Lvalue():
                self.place(node)
            case _:
                self.value(node)

    def number(self, node: tree.Expression) -> ir.Expression:
        return cast(ir.Expression, self.value(node))

    def value(self, node: tree.Expression) -> Value:
        span = self.span(node)
        match node:
            case tree.Constant(type=Arithmetic(ir=type), value=number):
                return build.const(number, type, span)
            case tree.Constant():
                return self.null(span)
            case tree.Load(source=source):
                return self.load(self.place(source), node.type, span)
            case tree.Operation(op=op, operands=operands):
                return self.operate(
                    op, cast(list[ir.Expression], self._unsequenced(operands)), span
                )
            case tree.Convert(type=types.Void(), value=operand):
                self.effect(operand)
                return NOTHING
            case tree.Convert(value=operand):
                return self._convert(cast(Scalar, self.value(operand)), node.type, span)
            case tree.Advance(type=types.Pointer(to=pointee), pointer=pointer, count=count):
                start, steps = cast(tuple[Pointer, ir.Expression], self.values((pointer, count)))
                steps = self.out.reusable(steps) if start.selector else steps
                return start.map(lambda address: address.advanced(steps, pointee.size))
            case tree.AddressOf(target=target):
                return self.place(target, is_used=False)
            case tree.Previous(position=position):
                return self._previous[-1][position]
            case tree.Assign() | tree.Update():
                return self._assignment(node, is_used=True)
            case tree.Call():
                return self.call(node)
            case tree.Conditional():
                return self._conditional(node)
            case tree.Relation():
                return self._relation(node)
            case tree.Sequence(steps=steps) if node.type != types.VOID:
                for step in steps[:-1]:
                    self.effect(step)
                return self.value(steps[-1])
            case tree.Sequence():
                self.effect(node)
            case tree.Zero(target=target):
                self.clear(cast(Pointer, self.held(self.place(target))), target.type, span)
            case tree.Repeat(counter=counter, step=step):

                def one(index: ir.Expression) -> None:
                    self.declare(counter, span, index)
                    self.effect(step)

                self.repeat(node.start, self.number(node.stop), one)
            case _:
                return self.other(node)
        return NOTHING

    def _unsequenced(self, operands: Sequence[tree.Expression]) -> list[Value]:
        with self.out.capture() as effects:
            values = self.values(operands)
        if effects and len(operands) == 2:
            a, b = map(tree.usage_of, operands)
            for clash in filter(None, (a.modified & b.mentioned) | (b.modified & a.mentioned)):
                if isinstance(clash.type, Arithmetic | types.Pointer):
                    words = (
                        f"one side of this operator changes {clash.name}, and the other uses it",
                        "C leaves the order open. Change it in a statement of its own.",
                    )
                    self.undefined_if(build.const(True, Type.BOOL, self.span(operands[0])), words)
        self.out.emit(*effects)
        return values

    def operate(self, op: str, operands: Sequence[ir.Expression], span: Span) -> ir.Expression:
        type, operands = operands[0].type, [self._shallow(each) for each in operands]
        if type.is_half:
            singles = [build.cast(operand, Type.F32) for operand in operands]
            result = self.operate(op, singles, span)
            return build.cast(result, type) if result.type.is_float else result
        if op == "invert" and type is Type.BOOL:
            return build.negate(operands[0])
        if op.startswith("shift"):
            count = self.out.reusable(operands[1])
            size = build.cast(count, count.type.unsigned)
            words = (
                f"a value of {type.bits} bits is shifted by ",
                f"C defines only shifts by 0 to {type.bits - 1}.",
            )
            self.undefined_if(build.apply("greater", size, type.bits - 1, span=span), words, count)
            operands = [operands[0], build.cast(count, type)]
        elif op in _DIVISIONS:
            operands = [self.out.reusable(operand) for operand in operands]
            words = "an integer is divided by zero", "C leaves that undefined. Test the divisor."
            self.undefined_if(build.apply("equal", operands[1], 0, span=span), words)
        overflow = ir.Overflow.WARN if type.is_signed and op in _MAY_OVERFLOW else ir.Overflow.WRAP
        return build.apply(op, *operands, span=span, overflow=overflow)

    def _shallow(self, value: ir.Expression) -> ir.Expression:
        return self.out.temporary(value) if is_deep(value) else value

    def _convert(self, value: Scalar, type: CType, span: Span) -> Scalar:
        if not isinstance(type, Arithmetic):
            is_pointer = isinstance(value, Pointer)
            return value if is_pointer else self.from_integer(build.cast(value, Type.I64), span)  # type: ignore[arg-type]
        if isinstance(value, Pointer):
            if type.ir is Type.BOOL:
                return self._compare("not_equal", value, self.null(span), span)
            value = self.as_integer(value, span)
        if value.type.is_float and type.ir.is_integer:  # a GPU converts to 32 bits or more
            value = build.cast(value, type.ir.widened, ir.Overflow.WARN)
            return build.cast(value, type.ir, ir.Overflow.WARN)
        if type.ir is Type.BOOL and value.type is not Type.BOOL:
            return build.apply("not_equal", build.cast(value, value.type.widened), 0)
        return build.cast(value, type.ir)

    def _assignment(self, node: tree.Assign | tree.Update, *, is_used: bool) -> Value:
        """As in C++17, the right side comes first."""
        span, type = self.span(node.target), types.plain(node.target.type)
        right = node.value if isinstance(node, tree.Assign) else node.operand
        value, found = self.in_order((partial(self.value, right), partial(self.place, node.target)))
        place, old = cast(Pointer, found), NOTHING
        if isinstance(node, tree.Update):
            place = self.reusable(place)
            old = self.load(place, type, span)
            old = self.held(old) if is_used and node.gives_old else old
            self._previous.append((old, value))
            value = self.value(node.value)
            self._previous.pop()
            if node.gives_old:
                self.store(place, type, value, span)
                return old
        value = self.held(value) if is_used else value
        self.store(place, type, value, span)
        return value

    def _conditional(self, node: tree.Conditional) -> Value:
        span, condition = self.span(node), self._shallow(self.number(node.condition))
        if isinstance(condition, ir.Const):
            return self.value(node.then if condition.value else node.otherwise)
        arms: list[tuple[list[ir.Statement], Value]] = []
        for arm in (node.then, node.otherwise):
            with self.out.nested(span), self.out.capture() as effects:
                arms.append((effects, self.value(arm)))
        (before, a), (after, b) = arms
        if isinstance(node.type, Arithmetic) and not before and not after:
            return build.choice(condition, *cast(tuple[ir.Expression, ir.Expression], (a, b)), span)
        result = self.scratch(node, "chosen", node.type) if node.type != types.VOID else None
        for effects, value in arms if result else ():
            with self.out.capture() as stores:
                self.store(cast(Pointer, result), node.type, value, span)
            effects += stores
        self.out.emit(ir.If(condition, tuple(before), tuple(after), span=span))
        return self.load(result, node.type, span) if result else NOTHING

    def _relation(self, node: tree.Relation) -> ir.Expression:
        a, b = (self.reusable(cast(Pointer, v)) for v in self.values((node.left, node.right)))
        span = self.span(node)
        result = self._compare(node.op, a, b, span)
        if node.op != "subtract":
            return result
        size = cast(types.Pointer, node.left.type).to.size
        return build.apply("floor_divide", result, size) if size > 1 else result

    def _compare(self, op: str, a: Pointer, b: Pointer, span: Span) -> ir.Expression:
        def pair(left: Address, right: Address) -> ir.Expression:
            if left.storage is right.storage:
                return build.apply(op, left.position(1, span), right.position(1, span), span=span)
            if op in ("equal", "not_equal"):
                return build.const(op == "not_equal", Type.BOOL, span)
            if a.selector or b.selector:  # they need not be these two at once
                return build.const(0, OPS[op].rule.result(Type.I64), span)
            names = (each.storage.name if each.storage else "null" for each in (left, right))
            message = f"these pointers lead into different objects: {' and '.join(names)}"
            raise CompileError(message, span, "C compares and subtracts only those into one array.")

        rows = [
            (test, selected([(inner, pair(left, right)) for inner, right in b.cases()], span))
            for test, left in a.cases()
        ]
        return cast(ir.Expression, selected(rows, span))

    def pure_intrinsic(self, name: str, node: tree.Call) -> Value | None:
        """The intrinsics that mean the same on the host and the device. None for any other."""
        span = self.span(node)
        if name == "assert":
            text = next(n for n in tree.walk(node.arguments[1]) if isinstance(n, tree.Text))
            said = Message((text.value.decode(errors="replace"),))
            with self.out.branch(build.negate(self.number(node.arguments[0])), span):
                self.out.emit(ir.Fault("an assert failed: ", "", said, span=span))
            return NOTHING
        if name not in OPS and name not in ("bitcast", "saturate"):
            return None
        operands = cast(list[ir.Expression], self.values(node.arguments))
        wanted = cast(Arithmetic, node.type).ir
        if name == "bitcast":
            return build.from_bits(build.to_bits(operands[0]), wanted)
        return build.cast(
            operands[0] if name == "saturate" else self.operate(name, operands, span), wanted
        )


def is_fixed(value: Value) -> bool:
    """Whether it is made of nothing that can change."""
    parts = walk.parts(*expressions_in(value))
    return all(isinstance(n, ir.Const | ir.Parameter | ir.Builtin | ir.Cast) for n in parts)
