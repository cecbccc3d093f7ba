"""The object that `%%kernel --lang wgsl` makes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import (
    CompileError,
    KernelError,
    LaunchError,
    PrecisionWarning,
    Span,
    suggestion,
)
from playground.compiler.lowering.signature import MISSING, Parameter
from playground.devices import registry
from playground.devices.wgsl.driver import ShaderSource
from playground.devices.wgsl.handwritten import Refusal
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.call import Settings, caller_level
from playground.runtime.launchable import Feature
from playground.runtime.launcher import LAUNCHER, launch
from playground.runtime.shaders.arguments import field_values, with_structs
from playground.runtime.shaders.call import ShaderCall, ShaderTrial, wgsl
from playground.runtime.shaders.compile_errors import compile_error
from playground.runtime.shaders.dispatch import WorkgroupInference
from playground.runtime.shaders.interface import Interface, LookUp
from playground.runtime.shaders.parser import Module

_PYTHON_ONLY = "Write it as a Python kernel for that."
_CANNOT = {
    "on": ("runs only on wgsl", f"The other back ends compile Python. {_PYTHON_ONLY}"),
    "check": ("cannot be checked for races", f"The simulator runs Python. {_PYTHON_ONLY}"),
    "block": ("sets its own block", "Change its @workgroup_size, which can name an override."),
    "tune": ("cannot be tuned", "Try values of its overrides with the controls, or pg.compare."),
}


def cannot(feature: str, span: Span | None) -> LaunchError:
    fact, hint = _CANNOT[feature]
    return LaunchError(f"a WGSL shader {fact}", span, hint)


class Shader(BaseKernel):
    """Hand-written WGSL and how to launch it. Its @workgroup_size decides its block."""

    description = "hand-written WGSL"

    def __init__(self, interface: Interface) -> None:
        self.__name__, self.__module__ = interface.name, "__main__"  # a cell makes it
        self.definition, self._inference = interface, WorkgroupInference(interface)
        self.settings = Settings(backend=registry.webgpu().name)
        self._structs = {each.name: each for each in interface.bindings if each.is_struct}
        self.structs = {name: [s.name for s in each.given] for name, each in self._structs.items()}

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.definition.parameters

    @property
    def stored_parameters(self) -> frozenset[str]:
        return self.definition.stored

    @property
    def unused_parameters(self) -> set[str]:
        return {slot.name for slot in self.definition.slots if not (slot.read or slot.written)}

    @property
    def backends(self) -> tuple[str, ...]:
        return (registry.webgpu().name,)

    def refusal(self, feature: Feature) -> LaunchError:
        return cannot(feature, self.definition.span)

    def tune(self, /, *args: object, **kwargs: object) -> NoReturn:
        """Only Python kernels are tuned."""
        raise self.refusal("tune")

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        try:
            if LAUNCHER.get() is not launch:
                raise self.refusal("check")
            trial = ShaderTrial(self.prepare(self.bind_arguments(args, kwargs)))
            for message in trial.warnings:
                warnings.warn(message, PrecisionWarning, stacklevel=caller_level())
            trial.run_in_place()
        except KernelError as error:
            raise error.with_traceback(None) from None

    def __repr__(self) -> str:
        return f"<shader {self.__name__}>"

    def bind_arguments(
        self, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
        interface = self.definition
        defaults = {parameter.name: parameter.default for parameter in interface.parameters}

        def refuse(problem: str, hint: str = "") -> LaunchError:
            hint = hint or f"Its parameters are {', '.join(interface.positional) or 'none'}."
            return LaunchError(f"{self.__name__}(): {problem}", interface.span, hint)

        if len(args) > len(interface.positional):
            raise refuse("too many positional arguments")
        given = dict(zip(interface.positional, args, strict=False))
        for name in kwargs:
            if name in given:
                raise refuse(f"{name} is given twice")
            if name not in defaults:
                raise refuse(f"there is no parameter {name}", suggestion(name, defaults))
        given |= kwargs
        values = defaults | given
        for struct in self.structs:
            if (whole := values.get(struct)) is not None and whole is not MISSING:
                fields = self.fields_of(struct, whole)
                values |= {n: v for n, v in fields.items() if n not in given or n == struct}
        if missing := [name for name, value in values.items() if value is MISSING]:
            raise refuse(f"{', '.join(missing)} {'has' if len(missing) == 1 else 'have'} no value")
        return self.without_placeholders(values)

    def fields_of(self, struct: str, value: object) -> dict[str, object]:
        return field_values(self._structs[struct], value)

    def with_structs(self, values: Mapping[str, object]) -> dict[str, object]:
        return with_structs(self.definition, values)

    def without_placeholders(self, values: Mapping[str, object]) -> dict[str, object]:
        """None stands for a struct that comes field by field, and for what nothing uses."""
        optional = {each.name for each in self.definition.parameters if each.default is None}
        optional -= self.definition.listed
        return {n: v for n, v in values.items() if v is not None or n not in optional}

    def prepare(self, values: Mapping[str, object]) -> ShaderCall:
        return ShaderCall(self.definition, self._inference, self.settings, values)

    def new_output(self, name: str, model: NDArray[Any]) -> NDArray[Any]:
        """A new output has the dtype of its binding, whatever the reference's."""
        slot = next(slot for slot in self.definition.slots if slot.name == name)
        return np.zeros(model.shape or (1,) * bool(slot.field.shape), slot.type.dtype)


def compile_shader(
    module: Module, look_up: LookUp = lambda names: {}, entry: str | None = None
) -> Shader:
    """The driver compiles the text first, so that only valid WGSL reaches our parser."""
    device = wgsl().handwritten
    text = module.text(device.features.standard)
    try:
        device.compile(ShaderSource(text))
    except Refusal as refusal:
        # wgpu checks this last, and it does not matter, since the bindings are renumbered.
        if "exceeds the max_bind_groups limit" not in str(refusal):
            raise compile_error(refusal, module.source, text, None) from None
    try:
        module.parse()
        return Shader(Interface(module, look_up, entry))
    except RecursionError:
        raise CompileError("the shader's types nest too deeply") from None
