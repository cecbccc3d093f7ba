"""A shader as its caller sees it: parameters, and the place of each in a buffer.

Annotations, which are comments that start with `//%`, tell the host what WGSL itself cannot say.
"""

from __future__ import annotations

import ast
import inspect
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from types import CodeType
from typing import Any

from playground.compiler.diagnostics import CompileError, LaunchError, Span, suggestion
from playground.compiler.ir import Type
from playground.compiler.lowering.signature import MISSING, Parameter
from playground.runtime.shaders import layouts
from playground.runtime.shaders.layouts import Constants, StridedField, TypeLayout
from playground.runtime.shaders.parser import MARKER, Declaration, Module, Usage

_ON_DECLARATIONS = ("=", "holds", "faults", "prints")
_WORDS = (*_ON_DECLARATIONS, "parameters", "requires", "covers", "numbered", "fault", "warning")
# Gives the present values of those of the names that the notebook has.
LookUp = Callable[[frozenset[str]], Mapping[str, object]]

_DTYPES = {type.dtype_name: type for type in Type}


@dataclass(frozen=True, eq=False)
class Annotation:
    word: str
    value: Span  # the text after the word
    subject: Span  # the code on its line, or else on the next line that has any

    @cached_property
    def _compiled(self) -> tuple[CodeType, frozenset[str]]:
        """A list of parameters becomes a lambda that takes them."""
        is_list = self.word == "parameters"
        text = f"lambda {self.value.text}: 0" if is_list else self.value.text
        try:
            tree = ast.parse(text, mode="eval")
            code = compile(tree, "<annotation>", "eval", dont_inherit=True)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            message = f"this is not valid Python: {getattr(error, 'msg', error)}"
            raise CompileError(message, self.value, "An annotation fits on one line.") from None
        if is_list and not isinstance(tree.body, ast.Lambda):
            raise CompileError("this is no list of parameters", self.value)
        return code, frozenset(each.id for each in ast.walk(tree) if isinstance(each, ast.Name))

    def evaluate(self, look_up: LookUp, values: Mapping[str, object]) -> Any:
        """`values` come before the notebook's variables."""
        code, names = self._compiled
        return self.attempt(lambda: eval(code, {**look_up(names), **values}))

    def attempt(self, work: Callable[[], Any]) -> Any:
        try:
            return work()
        except Exception as error:
            raise LaunchError(
                f"this annotation raised {type(error).__name__}: {error}",
                self.value,
                "It is Python, and sees the shader's parameters and the notebook's variables.",
            ) from None


class Annotations:
    def __init__(self, module: Module) -> None:
        self._all: list[Annotation] = []
        first_on_line = {token.span.line: token.span for token in reversed(module.code)}
        for token in module.annotations:
            word, _, rest = token.text.removeprefix(MARKER).strip().partition(" ")
            if word not in _WORDS:
                hint = suggestion(word, _WORDS) or f"The annotations are {', '.join(_WORDS)}."
                raise CompileError(f"there is no annotation {word}", token.span, hint)
            end = token.span.column + len(token.text.rstrip())
            value = replace(token.span, column=end - len(rest.strip()), end_column=end)
            line = min((n for n in first_on_line if n >= value.line), default=None)
            code = first_on_line[line] if line else value
            subject = replace(code, end_column=len(module.source.line(code.line)))
            self._all.append(Annotation(word, value, subject))

    def all(self, word: str) -> list[Annotation]:
        return [each for each in self._all if each.word == word]

    def last(self, word: str) -> Annotation | None:
        return next(reversed(self.all(word)), None)

    def on(self, declaration: Declaration, word: str) -> Annotation | None:
        lines = range(declaration.tokens[0].span.line, declaration.tokens[-1].span.line + 1)
        return next((each for each in self.all(word) if each.subject.line in lines), None)

    def check_places(self, declarations: Iterable[Declaration]) -> None:
        """Each annotation of a declaration must have exactly one."""
        unique = list(dict.fromkeys(declarations))
        for word in _ON_DECLARATIONS:
            owners = [self.on(declaration, word) for declaration in unique]
            for annotation in self.all(word):
                if owners.count(annotation) != 1:
                    raise CompileError(
                        f"it is not clear what this {MARKER} {word} belongs to",
                        annotation.value,
                        "Put it after or above one binding or field that has a line to itself.",
                    )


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
    def __init__(self, module: Module, look_up: LookUp, entry: str | None = None) -> None:
        """It is that of the entry point with this name, or else of the last."""
        if not (entries := [e for e in module.entry_points() if entry in (None, e.name.text)]):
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
        listed = inspect.signature(annotation.evaluate(self.look_up, {})).parameters.values()
        named = (p for p in listed if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD))
        return [Parameter(each.name, each.default, False, annotation.value) for each in named]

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
            default = MISSING if needed else self.default(name)
            yield Parameter(name, default, True, override.name.span)

    def default(self, override: str) -> object:
        """None if only the shader can work it out, as from other overrides."""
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
            layout = layouts.layout_of(variable.type, self._constants)
            is_record = any(self.annotations.on(variable, word) for word in ("faults", "prints"))
            slots = () if is_record else tuple(map(self._slot, layouts.fields(variable, layout)))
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
