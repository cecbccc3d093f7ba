"""One call of a shader, checked and ready to run, and the trial that compiles and runs it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import CompileError, LaunchError, Span
from playground.compiler.ir import Launch, Number, Type
from playground.compiler.ir.types import dtype_kind
from playground.devices import registry
from playground.devices.wgsl.device import WgslDevice
from playground.devices.wgsl.driver import ShaderSource
from playground.devices.wgsl.handwritten import Refusal
from playground.devices.wgsl.slices import Load
from playground.runtime import geometry
from playground.runtime.arguments import AnyArray, check_outputs, same_elements
from playground.runtime.call import Settings
from playground.runtime.device_array import DeviceArray, OnDevice
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.launchable import Arrays, BaseTrial, BoundCall
from playground.runtime.shaders import arguments
from playground.runtime.shaders.arguments import Packing, ShaderInstance
from playground.runtime.shaders.compile_errors import refusal_error
from playground.runtime.shaders.dispatch import WorkgroupInference
from playground.runtime.shaders.guards import RECORD_WORDS, GuardedShader
from playground.runtime.shaders.host import Host, explain_fault, print_log
from playground.runtime.shaders.interface import Interface, Slot
from playground.runtime.shaders.layouts import Constants, round_up
from playground.runtime.shaders.limits import check_limits
from playground.runtime.shaders.parser import Declaration

# For an override with no declared type. wgpu tells i32 from u32.
_INFERRED: Mapping[type, Type] = {bool: Type.BOOL, int: Type.I64}


class ShaderCall(BoundCall):
    def __init__(
        self,
        interface: Interface,
        inference: WorkgroupInference,
        settings: Settings,
        values: Mapping[str, object],
    ) -> None:
        self.interface, self.checked = interface, settings.checked
        self.loop_budget = registry.settings.loop_budget
        self.sources = (interface.module.source,)
        self.globals: dict[str, object] = {}  # the arrays that annotations compute
        self.aliases: dict[str, str] = {}
        self.arrays: dict[str, AnyArray] = {}  # those that a run takes copies of
        self.contents: dict[str, AnyArray] = {}  # of every slot in use
        used = [slot for slot in interface.slots if slot.used]
        for slot in used:
            if slot.formula is None:
                self._take(slot, values[slot.name])
        self.written = interface.stored
        self.unbound = {slot.name for slot in interface.slots if not slot.used}
        check_outputs(self.arrays, self.written, self._span_of)
        self._add_unbound(values)
        arrays = {name: self.arrays[key] for name, key in self.aliases.items()} | self.arrays
        self.names = arguments.with_structs(interface, values) | arrays  # what expressions see

        self.overrides = self._overrides(values)
        self.constants = Constants(interface.module, self.overrides)
        self.size = inference.workgroup(self.constants)
        for name, override in interface.overrides.items():
            if self.names.get(name) is None:
                self.names[name] = _value(self.constants, override)
        for slot in used:  # arrays may decide the launch, and the launch may decide numbers
            if slot.formula and slot.field.open_ended:
                self.globals[slot.formula.value.text] = self._compute(slot)
        over = geometry.resolve("over", settings.over, self.names, interface.span)
        grid = geometry.resolve("grid", settings.grid, self.names, interface.span)
        shapes = {name: array.shape for name, array in self.contents.items()}
        self.dispatch = dispatch = inference.dispatch(shapes, self.size, over, grid)
        host = Host(dispatch.over, dispatch.grid)
        self.names = {"host": host, "_host": host, **self.names}
        self._check_requirements()
        for slot in used:
            if slot.formula and not slot.field.open_ended:
                self._compute(slot)

        self.read = frozenset(s.name for s in used if s.read and s.name in self.arrays)
        sizes = {name: array.size for name, array in self.contents.items()}
        self.packings = [Packing(b, sizes) for b in interface.bindings if b.used and b.slots]
        self.functions_called = interface.usage.words
        # Atomic additions of floats happen in an order that changes from run to run.
        atomics = (slot.type for slot in used if slot.written and slot.field.atomic)
        adds_floats = any(type.is_float and type.bits > 16 for type in atomics)
        swaps = "atomicCompareExchangeWeak" in self.functions_called
        self.must_be_repeatable = not (adds_floats or swaps)
        self.log = print_log(interface)
        warnings = interface.annotations.all("warning")
        self.warnings = tuple(annotation.value.text for annotation in warnings)

    @property
    def launch(self) -> Launch:
        """As a Python kernel's `Launch`, so that a fault names a thread as it would there."""
        budget, covers = self.loop_budget, self.interface.annotations.last("covers")
        sizes = covers.evaluate(self.interface.look_up, {}) if covers else self.size
        if isinstance(sizes, int):
            return Launch({}, {}, self.dispatch.over or (), None, None, budget)
        return Launch({}, {}, (), self.dispatch.grid, geometry.triple(sizes), budget)

    @property
    def launch_text(self) -> str:
        return self.dispatch.text

    def is_accumulator(self, name: str) -> bool:
        first = self.aliases.get(name, name)
        return any(slot.name == first and slot.field.atomic for slot in self.interface.slots)

    def trial(self, backend: str) -> ShaderTrial:
        return ShaderTrial(self, backend)

    def _take(self, slot: Slot, value: object) -> None:
        self.contents[slot.name] = array = arguments.checked_value(slot, value)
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
            if isinstance(array, np.ndarray | OnDevice) and dtype_kind(array.dtype) in "biuf":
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
        """The overrides whose values differ from the shader's defaults."""
        found: dict[str, Number] = {}
        constants = Constants(self.interface.module, {})
        for name, override in self.interface.overrides.items():
            value, default = values.get(name), self.interface.default(name)
            span = override.name.span
            if not override.value and name not in self.interface.usage.reached:
                found[name] = 0
            elif not override.value or not (value is None or repr(value) == repr(default)):
                kind = constants.scalar_type(override.type[0].text) if override.type else None
                inferred: type = type(_value(constants, override))
                number = arguments.numbers(
                    value, kind or _INFERRED.get(inferred, Type.F64), name, span
                )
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


def wgsl(name: str | None = None) -> WgslDevice:
    return cast(WgslDevice, registry.usable(name or registry.webgpu().name))


class ShaderTrial(BaseTrial):
    """Compiles when it is made."""

    def __init__(self, call: ShaderCall, backend: str | None = None) -> None:
        self._call, self._backend = call, wgsl(backend)
        interface, device = call.interface, self._backend.handwritten
        shader = ShaderInstance(interface, call.constants, call.size, call.packings)
        here = self._backend.limits()
        self.beyond_portable = check_limits(shader, here, device.features.glsl_layouts)
        budget = call.loop_budget if call.checked else None
        self._guarded = guarded = GuardedShader(shader, self._backend, budget)
        self._bindings = [binding for binding in interface.bindings if binding.used]
        kinds = (*(binding.kind for binding in self._bindings), *["storage"] * guarded.has_record)
        kinds += ("uniform",) * guarded.sliced
        groups = call.dispatch.groups
        work = math.prod(groups) * math.prod(call.size) * guarded.thread_work
        self._load = Load(math.prod(groups), max(1, work), object(), guessed=guarded.sliced)
        start = self._backend.now()
        try:
            request = ShaderSource(guarded.text, guarded.entry_point, kinds, self._constants())
            self._pipeline, self.cached = device.compile(request)
        except Refusal as refusal:
            raise refusal_error(refusal, interface.span) from None
        self.compile_seconds = self._backend.now() - start

        self.warnings = call.warnings
        self.listing = guarded.listing()
        self._contents = dict(call.contents)
        self._buffers: dict[str, tuple[Any, int]] = {}  # with the bytes that are bound

    @property
    def clock(self) -> str:
        return self._backend.clock()

    def _constants(self) -> tuple[tuple[str, float], ...]:
        """wgpu knows an override by its @id, if it has one."""
        call, found = self._call, []
        for name, value in call.overrides.items():
            number = call.interface.overrides[name].arguments("id")
            found.append((str(call.constants.integer(number[0])) if number else name, float(value)))
        return tuple(found)

    def upload(self, arrays: Arrays) -> float:
        start = self._backend.now()
        self._contents |= arrays
        for packing in self._call.packings:
            name = packing.binding.name
            if name not in self._buffers or any(slot.name in arrays for slot in packing.slots):
                self._upload(packing)
        self._backend.sync()
        return self._backend.now() - start

    def _upload(self, packing: Packing) -> None:
        name = packing.binding.name
        self._buffers.pop(name, None)  # frees its memory for the new one
        data = packing.pack({s.name: np.asarray(self._contents[s.name]) for s in packing.slots})
        if packing.binding.kind == "uniform":
            self._buffers[name] = self._backend.handwritten.uniform(data), round_up(len(data), 16)
        else:
            self._buffers[name] = self._backend.upload(data, name), len(data)

    def run(self, timed: bool = True) -> float:
        call, backend = self._call, self._backend
        if not math.prod(call.dispatch.groups):
            return 0.0
        buffers, records = [], {}

        def record(role: str, words: int, dtype: type) -> tuple[Any, int]:
            data: NDArray[Any] = np.zeros(words, dtype)
            records[role] = backend.upload(data, f"the record of {role}"), data
            return records[role][0], data.nbytes

        for binding in self._bindings:
            if binding.slots:
                buffers.append(self._buffers[binding.name])
            elif call.log and call.interface.annotations.on(binding.variable, "prints"):
                buffers.append(record("prints", call.log.array.shape[0], np.uint32))
            else:
                buffers.append(record("faults", -(-binding.layout.size // 4), np.int32))
        if self._guarded.has_record:
            buffers.append(record("guards", RECORD_WORDS, np.uint32))
        with backend.turn:
            seconds = backend.handwritten.run(
                self._pipeline, buffers, self._call.dispatch.groups, self._load, timed
            )
            for buffer, data in records.values():
                backend.download(buffer, data)
        self._read_records({role: data for role, (_, data) in records.items()})
        return seconds

    def _read_records(self, records: Mapping[str, NDArray[Any]]) -> None:
        call, annotation = self._call, self._call.interface.annotations.last("prints")
        if annotation and call.log and "prints" in records and self.printed is None:
            self.printed = annotation.attempt(partial(call.log.text, records["prints"]))
        if "faults" in records and records["faults"][0]:
            raise explain_fault(call.interface, records["faults"].tolist(), call.names, call.launch)
        if "guards" in records and (error := self._guarded.fault(records["guards"].tolist())):
            raise error

    def download(self) -> tuple[dict[str, NDArray[Any]], float]:
        start = self._backend.now()
        outputs: dict[str, NDArray[Any]] = {}
        for packing in self._call.packings:
            outputs |= self._download(packing)
        return outputs, self._backend.now() - start

    def _download(self, packing: Packing) -> dict[str, NDArray[Any]]:
        if not (written := [slot for slot in packing.slots if slot.written]):
            return {}
        data = np.empty(packing.size, np.uint8)
        self._backend.download(self._buffers[packing.binding.name][0], data)
        return {s.name: packing.unpack(s, data, self._contents[s.name].shape) for s in written}

    def run_in_place(self) -> None:
        """Updates the caller's arrays. A tensor that needs no gaps stays on the device."""
        resident = self._resident()
        others = [packing for packing in self._call.packings if packing not in resident]
        for packing in others:
            self._upload(packing)
        written: list[tuple[OnDevice, DeviceArray]] = []
        for packing, tensor in resident.items():
            writes = packing.slots[0].written
            array = (tensor.for_writing if writes else tensor.for_reading)(self._backend)
            self._buffers[packing.binding.name] = array.buffer, packing.size
            written += [(tensor, array)] * writes
        try:
            self.run(timed=False)
        finally:
            print(self.printed or "", end="")
        for tensor, array in written:
            tensor.written(array)
        for packing in others:
            for name, values in self._download(packing).items():
                self._call.write_back(name, values)

    def _resident(self) -> dict[Packing, OnDevice]:
        found: dict[Packing, OnDevice] = {}
        for packing in self._call.packings:
            slot = packing.plain
            tensor = self._contents[slot.name] if slot else None
            if not isinstance(tensor, OnDevice) or tensor.backend is not self._backend:
                continue
            # Any bytes that fill up the last word must be zeros, which a buffer's padding is not.
            fits = packing.size <= tensor.size * tensor.dtype.itemsize
            # wgpu refuses a buffer that is bound twice, if either binding may write.
            if fits and all(other.memory is not tensor.memory for other in found.values()):
                found[packing] = tensor
        return found
