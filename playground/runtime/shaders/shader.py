"""The object that `%%kernel --lang wgsl` makes."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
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
from playground.compiler.frontend.definition import MISSING
from playground.devices import registry
from playground.devices.wgsl.handwritten import Refusal, Request
from playground.runtime.call import Settings, caller_level
from playground.runtime.configurable import Configurable
from playground.runtime.shaders.annotations import LookUp
from playground.runtime.shaders.arguments import field_values
from playground.runtime.shaders.call import ShaderCall, ShaderTrial, wgsl
from playground.runtime.shaders.compile_errors import compile_error
from playground.runtime.shaders.dispatch import WorkgroupInference
from playground.runtime.shaders.interface import Interface
from playground.runtime.shaders.parser import Module

_PYTHON_ONLY = "Write it as a Python kernel for that."
_CANNOT = {
    "on": ("runs only on wgsl", f"The other back ends compile Python. {_PYTHON_ONLY}"),
    "check": ("cannot be checked for races", f"The simulator runs Python. {_PYTHON_ONLY}"),
    "block": ("sets its own block", "Change its @workgroup_size, which can name an override."),
    "tune": ("cannot be tuned", "Try values of its overrides with the controls, or pg.compare."),
}


def cannot(what: str, span: Span | None) -> LaunchError:
    fact, hint = _CANNOT[what]
    return LaunchError(f"a WGSL shader {fact}", span, hint)


class Shader(Configurable):
    """A shader and how to launch it. Its methods return a changed copy, as a kernel's do."""

    is_kernel = True  # so its name hides none of the language's

    def __init__(self, interface: Interface) -> None:
        self.__name__, self.__module__ = interface.name, "__main__"  # a cell makes it
        self.last: Any = None
        self.definition, self._cover = interface, WorkgroupInference(interface)
        self.settings = Settings(backend=registry.webgpu().name)

    def on(self, backend: str) -> Shader:
        """Only wgsl runs a shader."""
        if registry.find(backend) is not registry.webgpu():
            raise cannot("on", self.definition.span)
        return self.with_settings()

    def over(self, *shape: object) -> Shader:
        """Covers this shape, in NumPy's order. It may be a function of the parameters."""
        return self.with_settings(over=shape[0] if len(shape) == 1 else shape)

    def grid(self, *workgroups: object) -> Shader:
        """Runs this many workgroups, in x, y, z order. It may be a function of the parameters."""
        return self.with_settings(grid=workgroups[0] if len(workgroups) == 1 else workgroups)

    def block(self, *threads: object) -> NoReturn:
        """A shader's @workgroup_size decides that."""
        raise cannot("block", self.definition.span)

    def tune(self, /, *args: object, **kwargs: object) -> NoReturn:
        """Only Python kernels are tuned."""
        raise cannot("tune", self.definition.span)

    def unchecked(self) -> Shader:
        """Drops the loop budget. wgpu's own checks stay."""
        return self.with_settings(checked=False)

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        try:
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
        for binding in interface.bindings:
            whole = values.get(binding.name)
            if binding.is_struct and whole is not None and whole is not MISSING:
                for name, value in field_values(binding, whole).items():
                    if name not in given or name == binding.name:
                        values[name] = value
        if missing := [name for name, value in values.items() if value is MISSING]:
            raise refuse(f"{', '.join(missing)} {'has' if len(missing) == 1 else 'have'} no value")
        return self._without_placeholders(values)

    def _without_placeholders(self, values: Mapping[str, object]) -> dict[str, object]:
        """None stands for a struct that comes field by field, and for what nothing uses."""
        optional = {each.name for each in self.definition.parameters if each.default is None}
        optional -= self.definition.listed
        return {n: v for n, v in values.items() if v is not None or n not in optional}

    def prepare(self, values: Mapping[str, object]) -> ShaderCall:
        return ShaderCall(self.definition, self._cover, self.settings, values)

    def _zeros_like(self, name: str, model: NDArray[Any]) -> NDArray[Any]:
        """A new output has the dtype of its binding, whatever the reference's."""
        slot = next(slot for slot in self.definition.slots if slot.name == name)
        return np.zeros(model.shape or (1,) * bool(slot.field.shape), slot.type.dtype)


def compile_shader(module: Module, look_up: LookUp = lambda names: {}) -> Shader:
    """wgpu reads the text first, so that only valid WGSL reaches our own reader."""
    try:
        wgsl().handwritten.compile(Request(module.text))
    except Refusal as refusal:
        # This comes after all else, and does not matter: the bindings are numbered anew.
        if "exceeds the max_bind_groups limit" not in str(refusal):
            raise compile_error(refusal, module.source, module.text, None) from None
    try:
        module.parse()
        return Shader(Interface(module, look_up))
    except RecursionError:
        raise CompileError("the shader's types nest too deeply") from None
