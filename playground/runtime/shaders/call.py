"""One call of a shader, checked and ready to run."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError, LaunchError, Span
from playground.compiler.ir.launch import Launch
from playground.compiler.ir.types import Number, Type
from playground.devices import registry
from playground.runtime import geometry
from playground.runtime.arguments import AnyArray, check_outputs, same_elements
from playground.runtime.call import Settings
from playground.runtime.device_array import OnDevice
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.shaders.constants import Constants
from playground.runtime.shaders.declarations import Declaration
from playground.runtime.shaders.host import Host, print_log
from playground.runtime.shaders.interface import Interface, Slot
from playground.runtime.shaders.launches import WorkgroupInference, triple
from playground.runtime.shaders.packing import Packing
from playground.runtime.shaders.structs import with_structs
from playground.runtime.shaders.values import checked_value, numbers

# For an override with no declared type. wgpu tells i32 from u32.
_INFERRED: Mapping[type, Type] = {bool: Type.BOOL, int: Type.I64}


class ShaderCall:
    def __init__(
        self,
        interface: Interface,
        cover: WorkgroupInference,
        settings: Settings,
        values: Mapping[str, object],
    ) -> None:
        self.interface, self.checked = interface, settings.checked
        self.sources = (interface.module.source,)
        self.globals: dict[str, object] = {}
        self.aliases: dict[str, str] = {}
        self.arrays: dict[str, AnyArray] = {}  # those that a run takes copies of
        self.contents: dict[str, AnyArray] = {}  # of every slot in use
        used = [slot for slot in interface.slots if slot.used]
        for slot in used:
            if slot.formula is None:
                self._take(slot, values[slot.name])
        self.written = interface.stored
        check_outputs(self.arrays, self.written, self._span_of)
        self._add_unbound(values)
        arrays = {name: self.arrays[key] for name, key in self.aliases.items()} | self.arrays
        self.names = with_structs(interface, values) | arrays  # what expressions see

        self.overrides = self._overrides(values)
        self.constants = Constants(interface.module, self.overrides)
        self.size = cover.workgroup(self.constants)
        for name, override in interface.overrides.items():
            if self.names.get(name) is None:
                self.names[name] = _value(self.constants, override)
        for slot in used:  # arrays may decide the launch, and the launch may decide numbers
            if slot.formula and slot.field.open_ended:
                self.globals[slot.formula.value.text] = self._compute(slot)
        over = geometry.resolve("over", settings.over, self.names, interface.span)
        grid = geometry.resolve("grid", settings.grid, self.names, interface.span)
        shapes = {name: array.shape for name, array in self.contents.items()}
        self.dispatch = dispatch = cover.dispatch(shapes, self.size, over, grid)
        self.launch_text = dispatch.text
        host = Host(dispatch.over, dispatch.grid)
        self.names = {"host": host, "_host": host, **self.names}
        self._check_requirements()
        for slot in used:
            if slot.formula and not slot.field.open_ended:
                self._compute(slot)

        self.read = frozenset(s.name for s in used if s.read and s.name in self.arrays)
        sizes = {name: array.size for name, array in self.contents.items()}
        self.packings = [Packing(b, sizes) for b in interface.bindings if b.used and b.slots]
        self.log = print_log(interface)
        warnings = interface.annotations.all("warning")
        self.warnings = tuple(annotation.value.text for annotation in warnings)

    @property
    def launch(self) -> Launch:
        """In the terms of a Python kernel, which numbers its threads as its generated text does."""
        budget, covers = registry.settings.loop_budget, self.interface.annotations.last("covers")
        sizes = covers.evaluate(self.interface.look_up, {}) if covers else self.size
        if isinstance(sizes, int):
            return Launch({}, {}, self.dispatch.over or (), None, None, budget)
        return Launch({}, {}, (), self.dispatch.grid, triple(sizes), budget)

    @property
    def adders(self) -> int:
        """How many threads may add atomically to one float element."""
        slots = self.interface.slots
        floats = any(
            s.written and s.field.atomic and s.type.bits > 16 and s.type.is_float for s in slots
        )
        return self.launch.threads if floats else 0

    def _take(self, slot: Slot, value: object) -> None:
        self.contents[slot.name] = array = checked_value(slot, value)
        if isinstance(value, np.ndarray | OnDevice) or is_foreign(value):
            self.arrays[slot.name] = array

    def _compute(self, slot: Slot) -> object:
        assert slot.formula is not None
        value = slot.formula.evaluate(self.interface.look_up, self.names)
        self._take(slot, value)
        return value

    def _add_unbound(self, values: Mapping[str, object]) -> None:
        """Arrays that no binding takes still reach the reference, the launch and annotations."""
        structs = {binding.name for binding in self.interface.bindings if binding.is_struct}
        for name, value in values.items():
            if name in self.contents or name in structs:
                continue
            array = as_array(value, name, self._span_of(name)) if is_foreign(value) else value
            if isinstance(array, np.ndarray | OnDevice) and array.dtype.kind in "biuf":
                first = next((n for n, a in self.arrays.items() if same_elements(array, a)), None)
                if first is None:
                    self.arrays[name] = array
                else:
                    self.aliases[name] = first

    def _check_requirements(self) -> None:
        for annotation in self.interface.annotations.all("requires"):
            value = annotation.evaluate(self.interface.look_up, self.names)
            if not annotation.attempt(partial(bool, value)):
                raise LaunchError(
                    "the arguments are not those that this shader requires",
                    annotation.value,
                    "Generated code leaves out the checks that these values made needless.\n"
                    "Generate it again, or delete this line if the code is right for the new ones.",
                )

    def _overrides(self, values: Mapping[str, object]) -> dict[str, Number]:
        """Those that do not have the shader's own value."""
        found: dict[str, Number] = {}
        constants = Constants(self.interface.module, {})
        for name, override in self.interface.overrides.items():
            value, default, span = (
                values.get(name),
                self.interface.default(name),
                override.name.span,
            )
            if not override.value and name not in self.interface.usage.reached:
                found[name] = 0
            elif not override.value or not (value is None or repr(value) == repr(default)):
                kind = constants.scalar_type(override.type[0].text) if override.type else None
                inferred: type = type(_value(constants, override))
                number = numbers(value, kind or _INFERRED.get(inferred, Type.F64), name, span)
                if number.ndim or not np.isfinite(number):
                    raise LaunchError(f"{name} is an override, which takes one finite number", span)
                found[name] = number.item()
        return found

    def _span_of(self, name: str) -> Span:
        spans = (each.span for each in self.interface.parameters if each.name == name)
        return next(spans, self.interface.span)


def _value(constants: Constants, override: Declaration) -> Any:
    try:
        return constants.evaluate([override.name])
    except CompileError:
        return None
