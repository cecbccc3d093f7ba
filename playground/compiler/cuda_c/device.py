"""Lowers a kernel: each call is inlined, and each pointer is traced to its arrays."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.cuda_c import constants, copying, intrinsics, tree, types
from playground.compiler.cuda_c.arrays import ArrayStorage, DeclaredArray
from playground.compiler.cuda_c.control_flow import Lowering
from playground.compiler.cuda_c.lowering import NOTHING, is_fixed
from playground.compiler.cuda_c.parsing.refusals import refusal
from playground.compiler.cuda_c.scopes import reported_at
from playground.compiler.cuda_c.special_functions import SPECIAL, Tables, special_function
from playground.compiler.cuda_c.storage import (
    Cell,
    Fixpoint,
    KnownCell,
    Pointer,
    PointerCell,
    Registers,
    Scalar,
    Storage,
    Value,
    VariableCell,
    reinterpreted,
)
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Type, nodes as ir

_MOST_LEAVES = 256  # of an object with pointers in it
_MOST_CALLS = 4_000  # that are inlined, which takes about a second
_SMALL_TABLE = 64  # bytes of constants that are put into the code
_T = TypeVar("_T")


@dataclass
class Memory(Fixpoint):
    """What the passes over one kernel share. An object's key has the calls that lead to it."""

    shared_bytes: int
    objects: dict[Hashable, Any] = field(default_factory=dict)
    tables: Tables = field(default_factory=dict)

    def once(self, key: Hashable, make: Callable[[], _T]) -> _T:
        if key not in self.objects:
            self.objects[key] = make()
        return cast(_T, self.objects[key])


class Code(Registers):
    """What a pointer to a function leads to."""

    def __init__(self, function: tree.Function) -> None:
        super().__init__(function.name, types.Array(types.CHAR, 0))
        self.function = function


class DeviceLowering(Lowering):
    """One pass. `given` has the places of the file's variables that the launch supplies."""

    def __init__(self, memory: Memory) -> None:
        super().__init__()
        self.memory, self.given = memory, dict[tree.Variable, Pointer]()
        self.named: set[ir.Variable] = set()
        self.spans: list[Span] = []  # of the user's functions
        self._calls: tuple[tree.Node, ...] = ()
        self._inlined = 0
        self._functions: list[tree.Function] = []
        self._places: dict[tree.Variable, Pointer] = {}

    def inline(self, function: tree.Function, call: tree.Node, arguments: list[Value]) -> Value:
        span = self.span(call)
        self._check_callable(function, arguments, span)
        self._inlined += 1
        if self._inlined > _MOST_CALLS:
            message = f"with the calls inside its calls, this kernel has over {_MOST_CALLS:,}"
            raise CompileError(message, span, "Each call is inlined. Use loops for repeated code.")
        with reported_at(span), self._inside(function, call), self.out.nested(span):
            for parameter, value in zip(function.parameters, arguments, strict=True):
                self.declare(parameter, self.site or parameter.span, value)
            is_shown = not (self.site or function.is_kernel)
            return self.function_body(function, call, f"{function.title}()" * is_shown)

    @contextmanager
    def _inside(self, function: tree.Function, call: tree.Node) -> Iterator[None]:
        outer = self._calls, self._places, self.site
        self.site = self.span(call) if function.is_library else None
        self._calls, self._places = (*self._calls, call), {}
        self._functions.append(function)
        self.spans += [] if function.is_library else [function.span]
        yield
        self._functions.pop()
        self._calls, self._places, self.site = outer

    def _check_callable(self, function: tree.Function, arguments: list[Value], span: Span) -> None:
        if function.is_library and (refused := refusal(function.name, span)):
            raise refused
        if not function.is_on_device:
            hint = "" if function.is_library else "Write __device__ before it."
            raise CompileError(
                f"{function.title} is a host function, which a kernel cannot call", span, hint
            )
        if not function.parse_body:
            raise CompileError(f"{function.title} is declared, but has no body", span)
        if function in self._functions and not all(map(is_fixed, arguments)):
            hint = "Use a loop, with a small array for a stack if it needs one."
            raise CompileError(
                f"{function.title} calls itself, which is not supported in a kernel", span, hint
            )

    def call(self, node: tree.Call) -> Value:
        callee, span = node.callee, self.span(node)
        if not isinstance(callee, tree.Function):
            return self._indirect(node, callee, span)
        if callee.is_library and callee.name in copying.NAMES:
            return copying.lower(self, callee.name, node)
        if not callee.intrinsic:
            return self.inline(callee, node, self.values(node.arguments))
        if callee.intrinsic in SPECIAL:
            x = self.number(node.arguments[0])
            return special_function(self.out, self.memory.tables, callee.intrinsic, x, span)
        pure = self.pure_intrinsic(callee.intrinsic, node)
        return intrinsics.lower(self, callee.intrinsic, node) if pure is None else pure

    def _indirect(self, node: tree.Call, callee: tree.Expression, span: Span) -> Value:
        pointer, *arguments = map(self.held, self.values((callee, *node.arguments)))
        result = None if node.type == types.VOID else self.scratch(node, "result", node.type)
        for condition, address in cast(Pointer, pointer).cases():
            with self.out.capture() as effects:
                if isinstance(code := self.reach(address, types.CHAR, span).storage, Code):
                    place = self.memory.once((node, code), partial(tree.Node, span))
                    value = self.inline(code.function, place, arguments)
                    if result:
                        self.store(result, node.type, value, span)
            self.emit_under(condition, effects, span)
        return self.load(result, node.type, span) if result else NOTHING

    def other(self, node: tree.Expression) -> Value:
        if isinstance(node, tree.FunctionAddress):
            return Pointer.to(self.memory.once(node.function, partial(Code, node.function)))
        if isinstance(node, tree.Text):
            return Pointer.to(self.memory.once(node, partial(intrinsics.TextStorage, node)))
        if isinstance(node, tree.Launch):
            hint = "Launch both kernels from the host, one after the other."
            raise CompileError("a launch from a kernel is not supported", node.span, hint)
        raise CompileError("this cannot be used as a value", self.span(node))

    # Objects

    def declare(self, variable: tree.Variable, span: Span, value: Value | None = None) -> Pointer:
        usage, type, name = self._functions[-1].usage, variable.type, variable.name or "unnamed"
        is_users = variable.owner is not None and not self.site
        is_kept = variable in usage.modified or variable in usage.escaping
        is_parameter = variable in self._functions[-1].parameters
        storage = self._object((self._calls, variable), name, type, span)
        if not isinstance(storage, Registers):
            self.out.emit(ir.Allocate(storage.array, span=span))
        elif (
            value is not None and is_fixed(value) and not is_kept and (is_parameter or not is_users)
        ):
            leaves = value if isinstance(value, tuple) else (value,)
            storage.cells = dict(zip(storage.leaves, map(KnownCell, leaves), strict=True))
            value = None
        else:
            # To copy a struct is no mistake, though some of its fields have no value yet.
            is_copied = variable in usage.copied or variable in usage.escaping
            is_vector = isinstance(type, types.Struct) and type.record.scope.file.parent is None
            is_lenient = isinstance(type, types.Struct) and is_copied and not is_vector
            self._make_cells(storage, span, is_set=value is not None, is_zeroed=is_lenient)
            cells = (cell for cell in storage.cells.values() if isinstance(cell, VariableCell))
            self.named.update(cell.variable for cell in cells if is_users)
        place = self._places[variable] = Pointer.to(storage)
        if value is not None:
            self.store(place, type, value, span)
        return place

    def scratch(self, node: tree.Node, name: str, type: CType) -> Pointer:
        storage = self._object((self._calls, node, name), name.strip("<>"), type, self.span(node))
        if isinstance(storage, Registers):
            self._make_cells(storage, self.span(node), is_set=False, is_zeroed=True)
        else:
            self.out.emit(ir.Allocate(storage.array, span=self.span(node)))
        return Pointer.to(storage)

    def _object(
        self, key: Hashable, name: str, type: CType, span: Span
    ) -> Registers | DeclaredArray:
        def make() -> Registers | DeclaredArray:
            kinds = {part.__class__ for part in types.parts(type)}
            is_small = isinstance(type, types.Struct) and type.size <= _SMALL_TABLE
            if types.Array in kinds and types.Pointer not in kinds and not is_small:
                return DeclaredArray(name, type, ir.Space.LOCAL, span, self.memory)
            if type.size > 8 * _MOST_LEAVES:
                message = f"{name} holds pointers, and has over {8 * _MOST_LEAVES:,} bytes"
                raise CompileError(message, span, "Keep indices in place of the pointers.")
            return Registers(name, type)

        return self.memory.once(key, make)

    def _make_cells(self, storage: Registers, span: Span, *, is_set: bool, is_zeroed: bool) -> None:
        def make(name: str, leaf: CType) -> Cell:
            if isinstance(leaf, Arithmetic):
                return VariableCell(ir.Variable(name, leaf.ir))
            return PointerCell(name, self.memory)

        stem = "".join(c if c.isalnum() else "_" for c in storage.name)
        storage.cells = {
            offset: self.memory.once((storage, offset), partial(make, name, leaf))
            for name, offset, leaf in types.leaves(storage.type, stem)
        }
        for cell in () if is_set else storage.cells.values():
            cell.declare(self.out, span, is_zeroed=is_zeroed)

    def address_of(self, variable: tree.Variable, span: Span) -> Pointer:
        if found := self._places.get(variable) or self.given.get(variable):
            return found
        if variable.space == "automatic":
            hint = "Declare it before the switch, or put the case in braces."
            raise CompileError(
                f"the declaration of {variable.name} is skipped on the way here", span, hint
            )
        if variable.intrinsic:
            return Pointer.to(intrinsics.coordinates(variable, span))
        key = variable.space if variable.space == "dynamic_shared" else variable
        return Pointer.to(self.memory.once(key, partial(self._lasting, variable, span)))

    def _lasting(self, variable: tree.Variable, span: Span) -> Storage:
        name, type, size = variable.name, variable.type, self.memory.shared_bytes
        if variable.space == "dynamic_shared":
            if not size:
                raise CompileError(
                    f"{name} takes its size from the launch, which gives it none",
                    variable.span,
                    "Give the bytes: --shared BYTES in a cell, kernel[grid, block, bytes] in "
                    "Python, or <<<grid, block, bytes>>>.",
                )
            type = types.Array(types.CHAR, size)
        if variable.space.endswith("shared"):
            return DeclaredArray(name, type, ir.Space.SHARED, variable.span, self.memory)
        if not is_table(variable):
            hint = "Pass it as an argument, or declare it const, __constant__ or __device__."
            raise CompileError(
                f"{name} is a variable of the host, which a kernel cannot reach", span, hint
            )
        if type.size <= _SMALL_TABLE:
            storage = Registers(name, type)
            storage.cells = dict(
                zip(storage.leaves, map(KnownCell, _leaves(variable)), strict=True)
            )
            return storage
        values = initial_array(variable).reshape(-1)
        unit = types.number_types(type)[0]
        ends = (int(values.min()), int(values.max())) if unit.is_integer else None
        taken = sum(array.name.partition("#")[0] == name for array in self.memory.tables)
        array = ir.Array(
            name + f"#{taken}" * bool(taken), unit, ir.Space.GLOBAL, 1, value_range=ends
        )
        self.memory.tables[array] = values
        return ArrayStorage(array)


def is_table(variable: tree.Variable) -> bool:
    """Whether its value is fixed in the text."""
    return types.is_const(variable.type) and variable.initialiser is not None


def _leaves(variable: tree.Variable) -> list[Scalar]:
    try:
        return constants.initial_leaves(variable)
    except constants.NotConstant:
        message = f"the initial value of {variable.name} must be known at compile time"
        raise CompileError(message, variable.span) from None


def initial_array(variable: tree.Variable) -> NDArray[Any]:
    """What a variable of the device starts as, in units of its smallest number."""
    type = variable.type
    lengths, element = types.dimensions(type)
    unit = next(iter(types.number_types(type)), Type.U8)
    inner = element.size // unit.size
    units = np.zeros(type.size // unit.size, unit.dtype)
    given = _leaves(variable) if variable.initialiser else []
    for (_, offset, leaf), value in zip(types.leaves(type), given, strict=False):
        if not isinstance(value, ir.Const):
            raise CompileError(f"{variable.name} cannot hold a pointer", variable.span)
        for n in range(leaf.size // unit.size):
            piece = reinterpreted(unit, [(-n * unit.size, value)], variable.span)
            units[offset // unit.size + n] = cast(ir.Const, piece).value
    return units.reshape(*lengths, *[inner] * (inner > 1 or not lengths))
