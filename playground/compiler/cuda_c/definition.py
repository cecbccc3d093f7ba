"""A `__global__` function as the runtime sees it."""

from __future__ import annotations

import inspect
import keyword
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from playground.compiler.analysis.access import arrays_read, arrays_written
from playground.compiler.cuda_c import constants, tree, types
from playground.compiler.cuda_c.arguments import Arguments, Offset, dtype_for
from playground.compiler.cuda_c.atomic_loops import with_atomic_guesses
from playground.compiler.cuda_c.device import DeviceLowering, Memory, initial_array, is_table
from playground.compiler.cuda_c.scopes import Template, declaration_of, reported_at
from playground.compiler.cuda_c.semantics import operands, templates
from playground.compiler.cuda_c.storage import KnownCell, Pointer, Registers
from playground.compiler.cuda_c.types import Arithmetic, CType
from playground.compiler.cuda_c.unit import Unit, compiling
from playground.compiler.diagnostics import CompileError, KernelError, LaunchError, Span
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.ir.types import type_of_class, type_of_dtype
from playground.compiler.lowering.dialects import CUDA_C
from playground.compiler.lowering.scalars import ScalarKind
from playground.compiler.lowering.signature import (
    MISSING,
    AliasKind,
    ArrayKind,
    ConstantKind,
    FieldsKind,
    KernelDefinition,
    Kind,
    Lowered,
    Parameter,
    Sizes,
    TupleKind,
    fields_of,
    parameter_of,
)

_MOST_PASSES = 50
_IN_DEVICE_MEMORY = ("device", "constant", "managed")
_TRIAL_BYTES = 1024


@dataclass(frozen=True, eq=False)
class CDefinition(KernelDefinition):
    """Its parameters are the function's; then, by keyword, the template's and the file's."""

    unit: Unit
    function: tree.Function | Template
    shared_bytes: int = 0
    # The arrays of the file's variables, which all its kernels share.
    state: dict[tree.Variable, Any] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.function.name

    @property
    def span(self) -> Span:
        return self.function.span

    @cached_property
    def own(self) -> dict[str, tree.Variable]:
        declared = enumerate(declaration_of(self.function).parameters, 1)
        return {_python_name(each.name or f"unnamed_{n}"): each for n, each in declared}

    @cached_property
    def variables(self) -> dict[str, tree.Variable]:
        """Those in device memory that it uses. A template is taken to use them all."""
        with compiling(self.span):
            is_template = isinstance(self.function, Template)
            used = (
                self.unit.variables
                if is_template
                else _variables_used(declaration_of(self.function))
            )
        found: dict[str, tree.Variable] = {}
        for each in used:
            if each.space in _IN_DEVICE_MEMORY and not (is_table(each) or each.intrinsic):
                name = _python_name(each.name)
                while name in found or name in self.own:
                    name += "_"
                found[name] = each
        return found

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        defaults = declaration_of(self.function).defaults
        own = [
            Parameter(name, _default(parse), False, each.span, _python_type(each.type))
            for (name, each), parse in zip(self.own.items(), defaults, strict=True)
        ]
        stored = (Parameter(n, self._initial(v), False, v.span) for n, v in self.variables.items())
        return (*own, *self._template_parameters(), *stored)

    @cached_property
    def signature(self) -> inspect.Signature:
        how = inspect.Parameter.KEYWORD_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD
        each = [
            inspect.Parameter(p.name, how[p.name in self.own], default=p.default)
            for p in self.parameters
        ]
        return inspect.Signature(each, __validate_parameters__=False)

    def _initial(self, variable: tree.Variable) -> object:
        """A `__constant__` that nothing fills would only ever be zeros, so it must be given."""
        if variable.space == "constant" and not variable.initialiser:
            return MISSING
        if variable not in self.state:
            with compiling(self.span):
                array, dtype = (
                    initial_array(variable),
                    dtype_for(types.dimensions(variable.type)[1]),
                )
            is_padded = dtype.itemsize != types.dimensions(variable.type)[1].size
            self.state[variable] = (
                array.view(dtype)[..., 0] if dtype.names and not is_padded else array
            )
        return self.state[variable]

    def _template_parameters(self) -> Iterator[Parameter]:
        if not isinstance(template := self.function, Template):
            return
        deducible = {types.dimensions(getattr(v.type, "to", v.type))[1] for v in self.own.values()}
        for each in template.parameters:
            if types.Placeholder(each.name) in map(types.plain, deducible) or "#" in each.name:
                continue
            default: object = None if each.default else MISSING
            if each.default and each.type:  # if it depends on no other parameter
                with suppress(CompileError), compiling(self.span):
                    default = cast(
                        int, each.default(templates.argument_scope(template.scope, [], []))
                    )
            kind = (_python_type(each.type) or int) if each.type else None
            default = kind(default) if kind and isinstance(default, int) else default
            yield Parameter(_python_name(each.name), default, True, each.span, kind)

    def _instance(self, kinds: Mapping[str, Kind]) -> tree.Function:
        if not isinstance(template := self.function, Template):
            return template
        bindings = templates.Bindings()
        for name, variable in self.own.items():
            kind = kinds[name]
            kind = kinds.get(kind.of, kind) if isinstance(kind, AliasKind) else kind
            if isinstance(kind, ArrayKind):  # an array says more than a Python number does
                templates.deduce(variable.type, types.Pointer(Arithmetic(kind.type)), bindings)
        for name, variable in self.own.items():
            if isinstance(kind := kinds[name], ScalarKind):
                weak = Type.F32 if kind.type.is_float else Type.I64 if kind.wide else Type.I32
                templates.deduce(
                    variable.type, Arithmetic(weak if kind.weak else kind.type), bindings
                )
        for each in template.parameters:
            if (given := getattr(kinds.get(_python_name(each.name)), "value", None)) is not None:
                bindings[each.name] = _template_argument(each.name, given, each.span)
        arguments = templates.completed(template, bindings, self.span)
        return cast(tree.Function, templates.instantiate(template, arguments, self.span))

    def lower(self, kinds: Mapping[str, Kind], over_rank: int | None, sizes: Sizes) -> Lowered:
        return self._lower(kinds, self.shared_bytes)

    def _lower(self, kinds: Mapping[str, Kind], shared_bytes: int) -> Lowered:
        memory, arguments = Memory(shared_bytes), Arguments(kinds)
        with compiling(self.span):
            function = self._instance(kinds)
            for _ in range(_MOST_PASSES):
                memory.changed, lowering = False, DeviceLowering(memory)
                try:
                    self._one_pass(lowering, function, arguments, kinds)
                except CompileError:
                    if not memory.changed:  # or it may come of what this pass did not yet know
                        raise
                if not memory.changed:
                    break
            else:
                raise CompileError(
                    "it cannot be worked out where this kernel's pointers lead", self.span
                )
            out = lowering.out
            out.statements = [*with_atomic_guesses(tuple(out.statements))]
            kernel = out.finish(self.name, (*arguments.arrays.values(), *memory.tables), self.span)
        return Lowered(
            kernel,
            CUDA_C,
            tuple(dict.fromkeys(span.source for span in lowering.spans)),
            global_arrays={array.name: table.view for array, table in memory.tables.items()},
            formulas=out.formulas,
            named=frozenset(lowering.named),
        )

    def _one_pass(
        self,
        lowering: DeviceLowering,
        function: tree.Function,
        arguments: Arguments,
        kinds: Mapping[str, Kind],
    ) -> None:
        out = lowering.out
        for name, variable in self.variables.items():
            kind, type, span = kinds[name], variable.type, variable.span
            is_value = (
                isinstance(kind, ScalarKind | TupleKind)
                and getattr(kind, "struct", None) is not Offset
            )
            if is_value and variable.space == "constant" and not isinstance(type, types.Array):
                value = arguments.value(out, name, type, kind, span)
                storage = lowering.memory.once(variable, lambda: Registers(name, type))  # noqa: B023
                leaves = value if isinstance(value, tuple) else (value,)
                storage.cells = dict(zip(storage.leaves, map(KnownCell, leaves), strict=True))
                lowering.given[variable] = Pointer.to(storage)
            else:
                lowering.given[variable] = arguments.pointer(
                    name, types.dimensions(type)[1], kind, span
                )
        pairs = zip(self.own, function.parameters, strict=True)
        values = [
            arguments.value(out, name, _by_value(each), kinds[name], each.span)
            for name, each in pairs
        ]
        lowering.inline(
            function, lowering.memory.once("launch", lambda: tree.Node(self.span)), values
        )

    @cached_property
    def _trial(self) -> ir.Kernel | None:
        """The kernel for arguments of its declared types. A template's are guessed."""
        declared = {name: each.type for name, each in self.own.items()}
        declared |= {name: types.Pointer(each.type) for name, each in self.variables.items()}
        kinds = {name: _sample_kind(type) for name, type in declared.items()}
        for each in (p for p in self.parameters if p.comptime):
            guess = (
                each.default
                if each.default is not MISSING
                else each.kind(32)
                if each.kind
                else np.float32
            )
            kinds[each.name] = ConstantKind(guess, guess)
        try:
            return self._lower(kinds, self.shared_bytes or _TRIAL_BYTES).kernel
        except KernelError:
            return None

    @cached_property
    def stored_parameters(self) -> frozenset[str]:
        if self._trial:
            stored = (
                array for array in arrays_written(self._trial) if array.space is ir.Space.GLOBAL
            )
            return frozenset(parameter_of(array.name) for array in stored)
        pointers = {
            name: v.type for name, v in self.own.items() if isinstance(v.type, types.Pointer)
        }
        return frozenset(name for name, type in pointers.items() if not types.is_const(type.to))

    @cached_property
    def unused_parameters(self) -> frozenset[str]:
        if not self._trial:
            return frozenset()
        used = {
            parameter_of(array.name) for array in arrays_read(self._trial)
        } | self.stored_parameters
        return (
            frozenset(parameter_of(array.name) for array in self._trial.arrays) & {*self.own} - used
        )

    def dtype_of(self, name: str) -> np.dtype[Any] | None:
        """That of the array for a pointer parameter, unless a template leaves it open."""
        type = self.own[name].type if name in self.own else types.Pointer(self.variables[name].type)
        element = types.dimensions(getattr(type, "to", types.VOID))[1]
        return dtype_for(element) if types.number_types(element) else None


def _by_value(parameter: tree.Variable) -> CType:
    if parameter.is_reference:
        raise CompileError(
            "a kernel cannot take a reference", parameter.span, "Take a pointer, or the value."
        )
    return types.plain(parameter.type)


def _python_name(name: str) -> str:
    return name.replace("$", "_") + "_" * keyword.iskeyword(name)


def _python_type(type: CType) -> type | None:
    if not isinstance(type, Arithmetic):
        return None
    return float if type.ir.is_float else bool if type.ir is Type.BOOL else int


def _default(parse: Any) -> object:
    with suppress(CompileError, constants.NotConstant):
        if (
            parse
            and isinstance(given := parse(), tree.Constant)
            and isinstance(given.type, types.Pointer)
        ):
            return None
        return constants.evaluate(operands.value(given)).value if parse else MISSING
    return MISSING


def _template_argument(name: str, given: object, span: Span) -> CType | int:
    if isinstance(given, int):
        return int(given)
    found = type_of_dtype(given) if isinstance(given, np.dtype) else type_of_class(given)
    if found is None:
        raise LaunchError(
            f"{name} stands for a type, but is given {given!r:.40}",
            span,
            "Give a dtype, such as np.float32.",
        )
    return Arithmetic(found)


def _variables_used(kernel: tree.Function) -> list[tree.Variable]:
    functions, found = {kernel: kernel.span}, dict[tree.Variable, None]()
    pending = [kernel]
    for function in pending:
        with reported_at(functions[function]):
            nodes = [*tree.walk(function.body)] if function.parse_body else []
        for node in reversed(nodes):
            callee = getattr(node, "callee", None) or getattr(node, "function", None)
            if (
                isinstance(callee, tree.Function)
                and callee not in functions
                and callee.is_on_device
            ):
                functions[callee] = functions[function] if function.is_library else node.span
                pending.append(callee)
            elif isinstance(node, tree.Name):
                found[node.variable] = None
    return [*found]


def _sample_kind(type: CType) -> Kind:
    if isinstance(type, types.Struct):
        return TupleKind(tuple(_sample_kind(leaf) for _, _, leaf in types.leaves(type)))
    if not isinstance(type, types.Pointer):
        return ScalarKind(getattr(type, "ir", Type.F32), weak=False)
    element = types.dimensions(type.to)[1]
    return _array_kind(dtype_for(element) if types.number_types(element) else np.dtype(np.float32))


def _array_kind(dtype: np.dtype[Any]) -> Kind:
    if fields := fields_of(dtype):
        return FieldsKind(tuple(_array_kind(each.base) for each in fields.values()), dtype, 1)
    return ArrayKind(cast(Type, type_of_dtype(dtype)), 1)
