"""What is particular to a cell with `--lang wgsl`: defining its shader, and its flags."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler.diagnostics import KernelError, Span
from playground.devices import registry
from playground.runtime.kernel import Kernel
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import Shader, cannot, compile_shader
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
        # The shader of an earlier run must not stay callable under this name.
        if name is not None:
            scope.variables[name] = Kernel.failed(name, error)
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
