"""What is particular to a cell with `--lang wgsl`: its flags, and its structs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler.diagnostics import KernelError, Span
from playground.devices import registry
from playground.runtime.kernel import Kernel
from playground.runtime.shaders.arguments import field_values, with_structs
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import Shader, cannot, compile_shader
from playground.tools.comparison.reference import Reference
from playground.ui.notebook.binding import ArgumentBinding
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.flags import listed_names
from playground.ui.notebook.request import CellRequest
from playground.ui.notebook.scope import Scope


def define_shader(cell: Cell, scope: Scope) -> tuple[CellRequest, Shader, tuple[str, ...]]:
    name = None
    try:
        cell.check_size()
        module = Module.scan(replace(cell.source, language="wgsl"), cell.flag_line + 1)
        name = module.entry_name
        request = CellRequest.parse(cell.flags)
        _check_flags(request.flags)
        shader = request.configure(compile_shader(module, scope.look_up), scope)
    except KernelError as error:
        # The shader of an earlier run must not go on answering to this name.
        if name is not None:
            scope.variables[name] = Kernel._failed(name, error)
        raise
    notes = tuple(
        f"{entry.name.text} does not run: a cell runs its last entry point, {shader.__name__}."
        for entry in module.entry_points()[:-1]
    )
    return request, shader, notes


def _check_flags(flags: Mapping[str, Span]) -> None:
    for flag in ("--check", "--block"):
        if flag in flags:
            raise cannot(flag.removeprefix("--"), flags[flag])
    for name, place in listed_names(flags["--on"]).items() if "--on" in flags else ():
        if name in registry.NAMES and name != registry.webgpu().name:
            raise cannot("on", place)


def take_structs(shader: Shader, binding: ArgumentBinding) -> None:
    """A struct's own value comes before variables named like its fields, and after --args."""
    for struct in shader.definition.bindings:
        whole = binding.values.get(struct.name)
        if not struct.is_struct or whole is None:
            continue
        source = binding.origins[struct.name]
        for name, value in field_values(struct, whole).items():
            if name == struct.name:
                binding.values[name] = value
            elif not binding.origins.get(name, "").startswith("--args"):
                binding.values[name] = value
                binding.origins[name] = f"field of {struct.name}" if value is not whole else source
                binding.like_reference.discard(name)
                binding.variables.pop(name, None)
                binding.missing = [each for each in binding.missing if each != name]
    binding.values = shader._without_placeholders(binding.values)


def following_fields(shader: Shader, reference: Reference) -> Reference:
    """A reference that names a struct sees what the controls have made of its fields."""
    interface, function = shader.definition, reference.function
    structs = (each for each in interface.bindings if each.name in reference.names)
    return replace(
        reference,
        names=reference.names.union(slot.name for each in structs for slot in each.given),
        function=lambda values: function(with_structs(interface, values)),
    )
