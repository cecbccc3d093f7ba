"""Cells with `--lang wgsl`: their shaders and flags, and the cell that "Edit as WGSL" writes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError, Span, suggestion
from playground.compiler.frontend.lower import PythonKernel
from playground.devices import registry
from playground.runtime.kernel import Kernel
from playground.runtime.shaders.export import Export
from playground.runtime.shaders.parser import Module
from playground.runtime.shaders.shader import Shader, cannot, compile_shader
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.flags import entry_name, listed_names
from playground.ui.notebook.request import CellRequest
from playground.ui.notebook.scope import Scope


def define_shader(cell: Cell, scope: Scope) -> tuple[CellRequest, Shader, tuple[str, ...]]:
    name = None
    try:
        cell.check_size()
        module = Module.scan(replace(cell.source, language="wgsl"), cell.flag_line + 1)
        entries = module.entry_names
        name = entry if (entry := entry_name(cell.flags)) in entries else None
        name = entries[-1] if entries and entry is None else name
        request = CellRequest.parse(cell.flags)
        if (place := request.flags.get("--entry")) and place.text not in entries:
            hint = suggestion(place.text, entries) or f"It has {', '.join(entries) or 'none'}."
            raise LaunchError(f"the cell has no compute entry point {place.text}", place, hint)
        _check_flags(request.flags)
        shader = request.configure(compile_shader(module, scope.look_up, entry), scope)
    except KernelError as error:
        # The shader of an earlier run must not stay callable under this name.
        if name is not None:
            scope.variables[name] = Kernel.failed(name, error)
        raise
    notes = tuple(
        f"{other} does not run: a cell runs its last entry point, {shader.__name__}. "
        f"For this one, add --entry {other}."
        for other in (entries[:-1] if entry is None else ())
    )
    return request, shader, notes


def _check_flags(flags: Mapping[str, Span]) -> None:
    for flag, feature in {"--check": "check", "--benign": "check", "--block": "block"}.items():
        if flag in flags:
            raise cannot(feature, flags[flag])
    for name, place in listed_names(flags["--on"]).items() if "--on" in flags else ():
        if name in registry.NAMES and name != registry.webgpu().name:
            raise cannot("on", place)


@dataclass(frozen=True)
class WgslCell:
    kernel: Kernel
    request: CellRequest
    created: Mapping[str, str]  # the variable of each output that the Python cell made
    scope: Scope

    def __call__(self, values: Mapping[str, object], origins: Mapping[str, str]) -> str:
        parameters, defaults = self.kernel.definition.parameters, self._defaults()
        given = dict(self._arguments(values, origins))
        # Comptime values are in the text by now, so the flags get them as constants.
        constants = {
            p.name: _literal(values[p.name]) or given.get(p.name) or defaults.get(p.name, p.name)
            for p in parameters
            if p.comptime
        }
        own = {p.name: values[p.name] for p in parameters if not p.comptime}
        call = self.kernel.prepare(values)
        export = Export(call, own, self.scope.variables)

        texts = {
            flag: ast.unparse(expression.substituted(constants).node)
            for flag, expression in self.request.expressions.items()
            if flag not in ("--block", "--shared")
        }
        if "--over" not in texts and (
            "--grid" not in texts or call.plan.variant.original.index_rank
        ):
            texts["--over"] = export.over()
        flags = ["%%kernel --lang wgsl"]
        if arguments := [f"{name}={text}" for name, text in given.items() if name in own]:
            flags.append(f"--args {', '.join(arguments)}")
        flags += [f"{flag} ({t})" if '"' in t else f'{flag} "{t}"' for flag, t in texts.items()]
        flags += [flag for flag in ("--partial", "--unchecked") if flag in self.request.flags]
        for flag in filter(self.request.flags.get, ("--zero", "--unordered")):
            flags.append(f"{flag} {self.request.flags[flag].text}")

        signature, seen_default = [], False
        for name in own:
            if name not in defaults and seen_default and "*" not in signature:
                signature.append("*")
            signature.append(f"{name}={defaults[name]}" if name in defaults else name)
            seen_default = seen_default or name in defaults
        body = export.text(", ".join(signature), f"{self.kernel.__name__.lstrip('_')}_wgsl")
        return f"{' '.join(flags)}\n{body}\n"

    def _defaults(self) -> dict[str, str]:
        definition = self.kernel.definition
        if not isinstance(definition, PythonKernel):
            texts = {name: _literal(value) for name, value in definition.defaults.items()}
            return {name: text for name, text in texts.items() if text}
        arguments = definition.node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(reversed(positional), reversed(arguments.defaults), strict=False),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        return {
            argument.arg: _literal(definition.defaults[argument.arg]) or ast.unparse(node)
            for argument, node in pairs
            if node is not None
        }

    def _arguments(
        self, values: Mapping[str, object], origins: Mapping[str, str]
    ) -> Iterator[tuple[str, str]]:
        """The text for each parameter that the variable of its own name does not supply."""
        earlier: list[str] = []
        for name, origin in origins.items():
            value, text = values[name], origin.removeprefix("--args ")
            if origin == "control":
                yield name, repr(value.item() if isinstance(value, np.generic) else value)
            elif self.created.get(name, name) != name:
                yield name, self.created[name]
            elif text.startswith("**"):
                yield name, f"({text[2:]})[{name!r}]"
            elif text.startswith("*"):
                yield name, f"[{text}][{earlier.count(text)}]"
            elif text != origin:
                yield name, re.sub(rf"^{name}\s*=(?!=)\s*", "", text)
            earlier.append(text)


def _literal(value: object) -> str | None:
    with suppress(ValueError, SyntaxError):
        if type(value) in (bool, int, float, str, tuple) and ast.literal_eval(repr(value)) == value:
            return repr(value)
    return None
