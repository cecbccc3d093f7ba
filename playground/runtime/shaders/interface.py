"""A shader as its caller sees it: parameters, and the place of each in a buffer."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir.types import Type
from playground.compiler.lowering.signature import MISSING, Parameter
from playground.runtime.shaders.annotations import Annotation, Annotations, LookUp
from playground.runtime.shaders.constants import Constants
from playground.runtime.shaders.layouts import StridedField, TypeLayout, fields, layout_of
from playground.runtime.shaders.parser import Declaration, Module
from playground.runtime.shaders.usage import Usage

_DTYPES = {type.dtype.name: type for type in Type}


@dataclass(frozen=True, eq=False)
class Slot:
    """A binding that holds no struct, or one field of one that does."""

    name: str
    field: StridedField
    used: bool
    read: bool
    written: bool
    holds: Type | None  # the binding is the bytes of an array of this type
    formula: Annotation | None  # it is computed, and so no parameter

    @property
    def span(self) -> Span:
        return self.field.path[-1].name.span

    @property
    def type(self) -> Type:
        return self.holds or self.field.type


@dataclass(frozen=True, eq=False)
class BufferBinding:
    variable: Declaration
    number: tuple[int, int]  # its group, and its place in that
    layout: TypeLayout
    slots: tuple[Slot, ...]  # none for the fault record and the log of prints
    used: bool

    @property
    def name(self) -> str:
        return self.variable.name.text

    @property
    def kind(self) -> str:
        """As wgpu calls it."""
        if self.variable.space[0] == "uniform":
            return "uniform"
        return "storage" if "read_write" in self.variable.space else "read-only-storage"

    @property
    def given(self) -> list[Slot]:
        return [slot for slot in self.slots if slot.formula is None]

    @property
    def is_struct(self) -> bool:
        return any(len(slot.field.path) > 1 for slot in self.slots)


class Interface:
    def __init__(self, module: Module, look_up: LookUp) -> None:
        if not (entries := module.entry_points()):
            raise CompileError(
                "the cell has no compute entry point",
                next((each.name.span for each in reversed(module.all("fn"))), None),
                "Write @compute @workgroup_size(64) before the function that each thread runs.",
            )
        self.module, self.look_up, self.entry = module, look_up, entries[-1]
        self.name, self.span = self.entry.name.text, self.entry.name.span
        self.usage, self.annotations = Usage(module, self.entry), Annotations(module)
        self._constants = Constants(module, {})
        listed = self._listed()
        self.listed = {parameter.name for parameter in listed}
        self.bindings = self._bindings()
        self.slots = [slot for binding in self.bindings for slot in binding.slots]
        self.stored = frozenset(slot.name for slot in self.slots if slot.written)
        self.overrides = {each.name.text: each for each in module.all("override")}
        self.annotations.check_places(
            [*(slot.field.path[-1] for slot in self.slots)]
            + [binding.variable for binding in self.bindings if not binding.slots]
        )

        own = {parameter.name: parameter for parameter in self._own_parameters()}
        leading = {each.name: each for each in listed} | own
        leading |= {each.name: each for each in listed if each.default is not MISSING}
        members = [
            Parameter(slot.name, MISSING if slot.used else None, False, slot.span)
            for slot in self.slots
            if slot.formula is None and slot.name not in leading
        ]
        self.positional = list(leading)
        self.parameters = (*leading.values(), *members)

    def _listed(self) -> list[Parameter]:
        if (annotation := self.annotations.last("parameters")) is None:
            return []
        node = annotation.parse("lambda {}: 0")
        if not isinstance(node, ast.Lambda):
            raise CompileError("this is no list of parameters", annotation.value)
        names = [each.arg for each in (*node.args.args, *node.args.kwonlyargs)]
        nodes = [None] * (len(node.args.args) - len(node.args.defaults))
        parameters = []
        for name, default in zip(
            names, [*nodes, *node.args.defaults, *node.args.kw_defaults], strict=True
        ):
            value: object = MISSING
            if default is not None:
                code = ast.unparse(default)
                used = frozenset(n.id for n in ast.walk(default) if isinstance(n, ast.Name))
                value = annotation.attempt(partial(eval, code, dict(self.look_up(used))))
            parameters.append(Parameter(name, value, False, annotation.value))
        return parameters

    def _own_parameters(self) -> Iterator[Parameter]:
        for binding in self.bindings:
            span = binding.variable.name.span
            if binding.given and binding.is_struct and binding.given[0].name != binding.name:
                yield Parameter(binding.name, None, False, span)
            elif binding.given:
                slot = binding.given[0]
                yield Parameter(slot.name, MISSING if slot.used else None, False, span)
        for name, override in self.overrides.items():
            needed = name in self.usage.reached and not override.value
            yield Parameter(
                name, MISSING if needed else self.default(name), True, override.name.span
            )

    def default(self, override: str) -> object:
        """None leaves it to the shader, as where it follows from other overrides."""
        declaration = self.overrides[override]
        if not declaration.value or any(t.text in self.overrides for t in declaration.value):
            return None
        try:
            self._constants.evaluate(declaration.value)
        except CompileError:
            return None
        return self._constants.value_of(declaration)

    def _bindings(self) -> list[BufferBinding]:
        bindings = []
        for variable in self.module.all("var"):
            used = variable.name.text in self.usage.reached
            if "binding" not in variable.attributes or not (used or variable.space):
                continue
            group, place = (
                self._constants.integer(variable.arguments(name)[0])
                for name in ("group", "binding")
            )
            layout = layout_of(variable.type, self._constants)
            ours = any(self.annotations.on(variable, word) for word in ("faults", "prints"))
            slots = () if ours else tuple(map(self._slot, fields(variable, layout)))
            bindings.append(BufferBinding(variable, (group, place), layout, slots, used))
        bindings.sort(key=lambda binding: binding.number)
        taken = Counter(slot.name for binding in bindings for slot in binding.given)
        taken.update(binding.name for binding in bindings if binding.is_struct)
        taken.update(each.name.text for each in self.module.all("override"))
        return [_with_unique_names(binding, taken) for binding in bindings]

    def _slot(self, field: StridedField) -> Slot:
        name, holds = field.names[-1], self._holds(field)
        formula = self.annotations.on(field.path[-1], "=")
        if formula and field.open_ended and formula.value.text in self.listed:
            name, formula = formula.value.text, None
        uses = [use for use in self.usage.uses if use.touches(field.names)]
        # Generated code stores a packed element by clearing its bits, then setting them.
        setter = f"set_{name}" if holds and holds.bits < 32 else None
        read = any("r" in use.mode and use.function.name.text != setter for use in uses)
        written = "read_write" in field.path[0].space and any("w" in use.mode for use in uses)
        if formula and written:
            message = f"{name} is computed, so what the shader writes to it would be lost"
            raise CompileError(message, formula.value, f"Remove this, and pass an array as {name}.")
        return Slot(name, field, bool(uses), read, written, holds, formula)

    def _holds(self, field: StridedField) -> Type | None:
        if (annotation := self.annotations.on(field.path[-1], "holds")) is None:
            return None
        if annotation.value.text not in _DTYPES or len(field.path) > 1 or not field.open_ended:
            raise CompileError(
                "holds takes a dtype, and belongs to a binding that is an array of run-time size",
                annotation.value,
                f"The dtypes are {', '.join(_DTYPES)}.",
            )
        return _DTYPES[annotation.value.text]


def _with_unique_names(binding: BufferBinding, taken: Counter[str]) -> BufferBinding:
    """A field whose own name is ambiguous goes by its path, or by its binding if it is alone."""

    def named(slot: Slot) -> Slot:
        if not binding.is_struct or (slot.formula is None and taken[slot.name] == 1):
            return slot
        alone = len(binding.slots) == 1
        return replace(slot, name=binding.name if alone else "_".join(slot.field.names))

    return replace(binding, slots=tuple(map(named, binding.slots)))
