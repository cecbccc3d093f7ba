"""Lowers a program's host code, from `main` on. Pointers are numbers here, and calls are real."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from playground.compiler.cuda_c import tree, types
from playground.compiler.cuda_c.constants import NotConstant, initial_leaves
from playground.compiler.cuda_c.control_flow import Lowering
from playground.compiler.cuda_c.lowering import NOTHING
from playground.compiler.cuda_c.scopes import reported_at
from playground.compiler.cuda_c.special_functions import SPECIAL
from playground.compiler.cuda_c.storage import Address, Pointer, Scalar, Storage, Term, Value
from playground.compiler.cuda_c.types import CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, build, nodes as ir
from playground.compiler.lowering.builder import Builder
from playground.programs.executable import (
    MAX_ARGUMENTS,
    POINTER,
    Executable,
    External,
    Function,
    Local,
    Static,
)
from playground.programs.memory import NEAR_NULL, Declaration, Kind, heap_pointer

_ARRAYS = {type: ir.Array("memory", type, ir.Space.GLOBAL, 1) for type in Type}
_KINDS = {
    "static": Kind.STATIC,
    "device": Kind.SYMBOL,
    "constant": Kind.SYMBOL,
    "managed": Kind.MANAGED,
}
_MOST_FUNCTIONS = 5_000
_FRAME_ALIGNMENT = 16


def number_type(type: CType) -> Type:
    return type.ir if isinstance(type, types.Arithmetic) else POINTER


def leaf_types(type: CType) -> list[Type]:
    return [number_type(leaf) for _, _, leaf in types.leaves(type)]


def pointer_at(number: ir.Expression) -> Pointer:
    return Pointer((Address(_MEMORY, (Term(number, 1),)),))


def _number(value: Scalar, span: Span) -> ir.Expression:
    return value.choices[0].position(1, span) if isinstance(value, Pointer) else value


def _scalar(number: ir.Expression, type: CType) -> Scalar:
    return number if isinstance(type, types.Arithmetic) else pointer_at(number)


def _numbers(values: Sequence[Value], span: Span) -> tuple[ir.Expression, ...]:
    leaves = (leaf for value in values for leaf in (value if isinstance(value, tuple) else [value]))
    return tuple(_number(leaf, span) for leaf in leaves)


class _Memory(Storage):
    name = "memory"

    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar:
        return _scalar(
            ir.Load(_ARRAYS[number_type(type)], (address.position(1, span),), span=span), type
        )

    def store(self, out: Builder, address: Address, type: CType, value: Scalar, span: Span) -> None:
        at = (address.position(1, span),)
        out.emit(ir.Store(_ARRAYS[number_type(type)], at, _number(value, span), span=span))


_MEMORY = _Memory()


class _Register(Storage):
    """A number or a pointer whose address is never taken."""

    def __init__(self, name: str, type: CType) -> None:
        self.name, self.variable = name, ir.Variable(name, number_type(type))

    def load(self, out: Builder, address: Address, type: CType, span: Span) -> Scalar:
        return _scalar(build.read(self.variable, span), type)

    def store(self, out: Builder, address: Address, type: CType, value: Scalar, span: Span) -> None:
        out.emit(ir.Assign(self.variable, _number(value, span), span=span))


@dataclass
class HostCode:
    executable: Executable = field(default_factory=Executable)
    addressed: dict[int, tree.Function] = field(default_factory=dict)  # by function pointer
    statics: dict[tree.Variable, int] = field(default_factory=dict)  # their numbers


class _Pending(NamedTuple):
    source: tree.Function
    function: Function
    site: Span  # the user's line that first leads to it


def lower(main: tree.Function, variables: Sequence[tree.Variable]) -> HostCode:
    """`variables` are the file's own that are not automatic, in order."""
    return _Linker(main, variables).code


class _Linker:
    """Finds what `main` needs, and lowers each function once."""

    def __init__(self, main: tree.Function, variables: Sequence[tree.Variable]) -> None:
        self.code = HostCode()
        self._functions: dict[tree.Function, Function] = {}
        self._dispatchers: dict[types.Signature, Function] = {}
        self._addresses: dict[tree.Function, int] = {}
        self._texts: dict[bytes, int] = {}
        self._pending: deque[_Pending] = deque()
        self._uninitialised: deque[tree.Variable] = deque()
        start = self._add(Function("start", main.span, (), None))
        entry = self.function(main, main.span)
        for variable in variables:
            if variable.space in _KINDS:
                self.static(variable)
        initialisers: dict[tree.Variable, Function] = {}
        while self._pending or self._uninitialised:
            if self._pending:
                source, function, site = self._pending.popleft()
                with reported_at(site):
                    _FunctionLowering(self, function, site).define(source)
            else:
                variable = self._uninitialised.popleft()
                function = initialisers[variable] = self._add(Function("", variable.span, (), None))
                _FunctionLowering(self, function, variable.span).initialise(variable)
        for signature, function in self._dispatchers.items():
            self._dispatch(signature, function)
        order = {variable: position for position, variable in enumerate(variables)}
        first = [
            initialisers[each] for each in sorted(initialisers, key=lambda v: order.get(v, -1))
        ]
        start.body = _start(first, entry)

    def _add(self, function: Function) -> Function:
        if len(self.code.executable.functions) == _MOST_FUNCTIONS:
            raise CompileError(f"the program has over {_MOST_FUNCTIONS:,} functions", function.span)
        self.code.executable.functions.append(function)
        return function

    def _declare(self, name: str, span: Span, given: Sequence[CType], result: CType) -> Function:
        """A struct is passed as its leaves. One that is returned goes where a last pointer says."""
        numbers = [each for type in given for each in leaf_types(type)]
        numbers += [POINTER] * isinstance(result, types.Struct)
        returns = not isinstance(result, types.Void | types.Struct)
        variable = ir.Variable("result", number_type(result)) if returns else None
        return self._add(
            Function(name, span, tuple(ir.Variable("p", n) for n in numbers), variable)
        )

    def function(self, source: tree.Function, site: Span) -> Function:
        if source not in self._functions:
            given = [each.type for each in source.parameters]
            function = self._declare(source.name, source.span, given, source.result)
            function.is_library, self._functions[source] = source.is_library, function
            self._pending.append(_Pending(source, function, site))
        return self._functions[source]

    def address(self, source: tree.Function, site: Span) -> int:
        if source not in self._addresses:
            self._addresses[source] = NEAR_NULL + 16 * len(self._addresses)
            self.code.addressed[self._addresses[source]] = source
            if not source.is_kernel:
                self.function(source, site)
        return self._addresses[source]

    def dispatcher(self, signature: types.Signature, span: Span) -> Function:
        """It takes a function pointer and then the arguments, and makes the call."""
        if signature not in self._dispatchers:
            given = [types.Pointer(signature), *map(types.stored, signature.parameters)]
            made = self._declare("dispatch", span, given, types.stored(signature.result))
            made.is_library, self._dispatchers[signature] = True, made
        return self._dispatchers[signature]

    def _dispatch(self, signature: types.Signature, function: Function) -> None:
        span, body = function.span, list[ir.Statement]()
        pointer, *arguments = (build.read(each, span) for each in function.parameters)
        for source, address in self._addresses.items():
            target = self._functions.get(source)
            if target and _shape(target) == (_shape(function)[0][1:], _shape(function)[1]):
                call = ir.Call(target, tuple(arguments), function.result, span=span)
                then = call, ir.Return(span=span)
                body.append(ir.If(build.apply("equal", pointer, address), then, span=span))
        message = f"this pointer leads to no host function of type {signature}"
        function.body = (*body, ir.Fault(message, "Is it null, or a kernel?", span=span))

    def _new_static(self, kind: Kind, declaration: Declaration, contents: bytes = b"") -> int:
        self.code.executable.statics.append(Static(kind, declaration, contents))
        return len(self.code.executable.statics) - 1

    def text(self, value: bytes, span: Span) -> int:
        if value not in self._texts:
            declaration = Declaration("", len(value) + 1, span)
            self._texts[value] = self._new_static(Kind.LITERAL, declaration, value)
        return heap_pointer(self._texts[value])

    def flag(self, span: Span) -> int:
        return heap_pointer(self._new_static(Kind.STATIC, Declaration("a flag", 1, span)))

    def static(self, variable: tree.Variable) -> int:
        if variable not in self.code.statics:
            kind = _KINDS[variable.space]
            contents = _initial_bytes(variable) if kind.for_kernels else b""
            declaration = Declaration(variable.name, variable.type.size, variable.span)
            self.code.statics[variable] = self._new_static(kind, declaration, contents)
            if variable.initialiser and not kind.for_kernels and not variable.owner:
                self._uninitialised.append(variable)
        return heap_pointer(self.code.statics[variable])


def _shape(function: Function) -> tuple[list[Type], Type | None]:
    result = function.result.type if function.result else None
    return [each.type for each in function.parameters], result


def _start(initialisers: Sequence[Function], main: Function) -> ir.Block:
    span = main.span
    call = partial(ir.Call, span=span)
    given = [ir.Variable("argc", Type.I32), ir.Variable("argv", POINTER)][: len(main.parameters)]
    if [each.type for each in given] != _shape(main)[0]:
        raise CompileError("main takes no parameters, or int argc and char** argv", span)
    status = main.result and ir.Variable("status", main.result.type)
    code = (
        build.cast(build.read(status, span), Type.I32) if status else build.const(0, Type.I32, span)
    )
    return (
        *(call(each, (), None) for each in initialisers),
        *(call(External(each.name), (), each) for each in given),
        call(main, tuple(build.read(each, span) for each in given), status),
        call(External("exit"), (code,), None),
    )


def _initial_bytes(variable: tree.Variable) -> bytes:
    if variable.initialiser is None:
        return b""
    try:
        values = initial_leaves(variable)
    except NotConstant:
        message = f"the first value of {variable.name} must be known at compile time"
        raise CompileError(message, variable.span, "Set it with cudaMemcpyToSymbol.") from None
    data = bytearray(variable.type.size)
    for (_, offset, leaf), value in zip(types.leaves(variable.type), values, strict=True):
        if isinstance(value, ir.Const):
            data[offset : offset + leaf.size] = np.array(value.value, value.type.dtype).tobytes()
    return bytes(data)


class _FunctionLowering(Lowering):
    def __init__(self, linker: _Linker, function: Function, site: Span) -> None:
        super().__init__()
        self._linker, self._function, self._reached_from = linker, function, site
        self._objects: dict[tree.Variable, Pointer] = {}
        self._escaping: set[tree.Variable | None] = set()
        self._arrays: list[ir.Variable] = []  # the pointers of those with a run-time length

    def define(self, source: tree.Function) -> None:
        function, span = self._function, source.span
        has_body = source.parse_body is not None or not source.is_library
        self._escaping = source.usage.escaping if has_body else set()
        given = (build.read(each, span) for each in function.parameters)
        for parameter in source.parameters:
            leaves = tuple(
                _scalar(next(given), leaf) for _, _, leaf in types.leaves(parameter.type)
            )
            is_struct = isinstance(parameter.type, types.Struct)
            self.declare(parameter, span, leaves if is_struct else leaves[0])
        if has_body:
            value = self.function_body(source, tree.Node(span))
        else:  # its address is taken
            names = (tree.Name(span, each.type, each) for each in source.parameters)
            loads = tuple(tree.Load(span, types.plain(name.type), name) for name in names)
            value = self.call(tree.Call(span, source.result, source, loads))
        if function.result:
            self.out.assign(function.result, _number(cast(Scalar, value), span), span)
        elif isinstance(source.result, types.Struct):
            self.store(pointer_at(next(given)), source.result, value, span)
        for pointer in self._arrays:
            self._end_array(pointer, span)
        function.body = tuple(self.out.statements)

    def initialise(self, variable: tree.Variable) -> None:
        assert variable.initialiser is not None
        self._escaping = tree.usage_of(variable.initialiser).escaping
        self.effect(variable.initialiser)
        self._function.body = tuple(self.out.statements)

    @staticmethod
    def as_range(*_: object) -> None:
        """Host code has no bounds to prove, so its loops stay as they are written."""

    def _site(self, span: Span) -> Span:
        return self._reached_from if self._function.is_library else span

    # Objects

    def null(self, span: Span) -> Pointer:
        return self._constant(0, span)

    def _constant(self, pointer: int, span: Span) -> Pointer:
        return pointer_at(build.const(pointer, POINTER, span))

    def as_integer(self, pointer: Pointer, span: Span) -> ir.Expression:
        return _number(pointer, span)

    def from_integer(self, integer: ir.Expression, span: Span) -> Pointer:
        return pointer_at(integer)

    def reach(self, address: Address, type: CType, span: Span) -> Address:
        return address

    def address_of(self, variable: tree.Variable, span: Span) -> Pointer:
        if variable in self._objects:
            return self._objects[variable]
        if variable.space in _KINDS and not variable.intrinsic:
            return self._constant(self._linker.static(variable), span)
        if variable.constant:  # a lambda may use its function's constants without capturing them
            return self.declare(variable, span, self.value(variable.constant))
        hint = "Only a kernel, or a function that one calls, can use it."
        raise CompileError(f"host code has no {variable.name}", span, hint)

    def declare(self, variable: tree.Variable, span: Span, value: Value | None = None) -> Pointer:
        if variable.space != "automatic":
            place = self.address_of(variable, span)
        elif not (place := self._objects.get(variable)):  # type: ignore[assignment]
            is_addressed = variable in self._escaping
            place = self._room(variable.name, variable.type, variable.span, is_addressed)
            self._objects[variable] = place
        if value is not None:
            self.store(place, variable.type, value, span)
        return place

    def scratch(self, node: tree.Node, name: str, type: CType) -> Pointer:
        return self._room(name, type, node.span, is_addressed=False)

    def _room(self, name: str, type: CType, span: Span, is_addressed: bool) -> Pointer:
        if not (is_addressed or isinstance(type, types.Struct | types.Array)):
            return Pointer.to(_Register(name, type))
        function, declarations = self._function, self._linker.code.executable.declarations
        local = Local(ir.Variable(name, POINTER), len(declarations), function.frame_bytes)
        declarations.append(Declaration(name or "without a name", type.size, self._site(span)))
        function.locals.append(local)
        function.frame_bytes += -(-type.size // _FRAME_ALIGNMENT) * _FRAME_ALIGNMENT
        return pointer_at(build.read(local.pointer, span))

    def declaration(self, node: tree.Declare) -> None:
        if node.variable.space != "automatic":
            return self._initialise_once(node)
        if node.length is None:
            return super().declaration(node)
        variable, span = node.variable, node.span
        self._arrays.append(pointer := ir.Variable(variable.name, POINTER))
        length = build.cast(self.number(node.length), Type.U64)
        size = build.apply("multiply", length, cast(types.Array, variable.type).element.size)
        self._end_array(pointer, span)  # that of a loop's last trip
        self.out.emit(
            ir.Call(External("variable_array", variable.name), (size,), pointer, span=span)
        )
        self._objects[variable] = pointer_at(build.read(pointer, span))
        if node.initialiser:
            self.effect(node.initialiser)

    def _initialise_once(self, node: tree.Declare) -> None:
        span = node.span
        if node.initialiser:
            flag = self._constant(self._linker.flag(span), span)
            is_done = cast(ir.Expression, self.load(flag, types.BOOL, span))
            with self.out.branch(build.negate(is_done), span):
                self.store(flag, types.BOOL, build.const(True, Type.BOOL, span), span)
                self.effect(node.initialiser)

    def _end_array(self, pointer: ir.Variable, span: Span) -> None:
        given = (build.read(pointer, span),)
        self.out.emit(ir.Call(External("end_variable_array"), given, None, span=span))

    # Calls

    def other(self, node: tree.Expression) -> Value:
        span = node.span
        match node:
            case tree.Text(value=text):
                return self._constant(self._linker.text(text, self._site(span)), span)
            case tree.FunctionAddress(function=function):
                return self._constant(self._linker.address(function, self._site(span)), span)
            case tree.Launch(arguments=arguments):
                shape = node.kernel, node.grid, node.block, node.shared_bytes, node.stream
                return self._invoke(External("launch"), (*shape, *arguments), types.VOID, span)
        raise CompileError("host code cannot use this", span)

    def call(self, node: tree.Call) -> Value:
        source, span = node.callee, node.span
        if not isinstance(source, tree.Function):
            signature = cast(types.Signature, cast(types.Pointer, source.type).to)
            dispatcher = self._linker.dispatcher(signature, span)
            return self._invoke(dispatcher, (source, *node.arguments), node.type, span)
        if source.intrinsic and (value := self.pure_intrinsic(source.intrinsic, node)) is not None:
            return value
        if source.intrinsic in SPECIAL:
            return self._invoke(
                External("special", source.intrinsic), node.arguments, node.type, span
            )
        is_for_device = "__device__" in source.specifiers and "__host__" not in source.specifiers
        if is_for_device or source.intrinsic not in ("", "printf"):
            hint = (
                "" if source.is_library else "To use it on both sides, mark it __host__ __device__."
            )
            raise CompileError(f"only device code can call {source.name}", span, hint)
        if source.parse_body is None and source.is_library:
            return self._invoke(External(source.name), node.arguments, node.type, span)
        callee = self._linker.function(source, self._site(span))
        return self._invoke(callee, node.arguments, node.type, span)

    def _invoke(
        self, callee: object, arguments: Sequence[tree.Expression], type: CType, span: Span
    ) -> Value:
        given = _numbers(self.values(arguments), span)
        if len(given) > MAX_ARGUMENTS:
            hint = "Pass a large struct by pointer or by reference."
            raise CompileError(f"this call passes over {MAX_ARGUMENTS:,} numbers", span, hint)
        if isinstance(type, types.Struct):
            place = self.scratch(tree.Node(span), "", type)
            self.out.emit(ir.Call(callee, (*given, _number(place, span)), None, span=span))
            return self.held(self.load(place, type, span))
        result = None if isinstance(type, types.Void) else ir.Variable("result", number_type(type))
        self.out.emit(ir.Call(callee, given, result, span=span))
        return _scalar(build.read(result, span), type) if result else NOTHING
