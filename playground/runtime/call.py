"""One call of a kernel, checked and ready to run on any back end."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from playground.backend.protocol import Backend, Job
from playground.diagnostics import LaunchError, Listing, PrecisionWarning, Source, Span
from playground.frontend.signature import AliasKind
from playground.ir.launch import Launch
from playground.ir.printer import print_kernel
from playground.runtime import backends, geometry
from playground.runtime.arguments import AnyArray, check_array, check_outputs, classify
from playground.runtime.compilation import Compiler
from playground.runtime.faults import explain
from playground.runtime.layout import packed
from playground.runtime.tensor import Tensor


@dataclass(frozen=True)
class Settings:
    """A shape is a value, or a function of the kernel's parameters."""

    backend: str | None = None
    over: object = None
    grid: object = None
    block: object = None
    checked: bool = True


class Call:
    def __init__(
        self, compiler: Compiler, settings: Settings, values: Mapping[str, object]
    ) -> None:
        self._definition = definition = compiler.definition
        self._settings = settings
        arguments = classify(definition, values)
        over = geometry.resolve("over", settings.over, values, definition.span)
        grid = geometry.resolve("grid", settings.grid, values, definition.span)
        block = geometry.resolve("block", settings.block, values, definition.span)
        typed = compiler.typed(arguments.kinds, None if over is None else len(over))
        self._lowered = lowered = typed.lowered
        self._kinds = arguments.kinds
        self.read, self.written = typed.read, typed.written
        self.arrays: dict[str, AnyArray] = arguments.arrays
        for name, fetch in lowered.global_arrays.items():
            found = fetch()
            check_array(
                found if isinstance(found, Tensor) else np.asanyarray(found), name, definition.span
            )
            self.arrays[name] = found if isinstance(found, Tensor) else np.asarray(found)
        check_outputs(self.arrays, self.written, self.span_of)

        shapes = {name: array.shape for name, array in self.arrays.items()}
        scalars = arguments.scalars
        scalars |= {name: formula.compute(scalars) for name, formula in lowered.formulas.items()}
        self._shape = shape = typed.cover.geometry(shapes, over, grid, block)
        budget = backends.settings.loop_budget
        self.launch = Launch(shapes, scalars, shape.over, shape.grid, shape.block, budget)
        self.plan, self._work = typed.plan(self.launch, shape.rank, settings.checked)

    @property
    def aliases(self) -> dict[str, str]:
        return {name: kind.of for name, kind in self._kinds.items() if isinstance(kind, AliasKind)}

    @property
    def globals(self) -> dict[str, object]:
        return {label: fetch() for label, fetch in self._lowered.globals_read.items()}

    @property
    def sources(self) -> tuple[Source, ...]:
        return self._lowered.sources

    @property
    def launch_text(self) -> str:
        return str(self._shape)

    def ir_listing(self) -> Listing:
        return print_kernel(self.plan.variant.kernel)

    def span_of(self, name: str) -> Span:
        spans = (p.span for p in self._definition.parameters if p.name == name)
        return next(spans, self._definition.span)

    def backend_name(self) -> str:
        """The back end asked for, else the one where the tensors live, else the default."""
        chosen, reason = self._settings.backend, "the launch is"
        for name, array in self.arrays.items():
            if not isinstance(array, Tensor):
                continue
            home = array._backend.name
            if chosen not in (None, home):
                raise LaunchError(
                    f"{name} is a tensor on {home}, but {reason} on {chosen}",
                    self.span_of(name),
                    f"Copy it over with pg.tensor({name}, on={chosen!r}).",
                )
            if chosen is None:
                chosen, reason = home, f"{name} is"
        return chosen or backends.default_name()

    def upload(self, backend: Backend, name: str, array: AnyArray, borrow: bool) -> object:
        try:
            return backend.upload(packed(np.asarray(array)), name, borrow=borrow)
        except LaunchError as error:
            raise LaunchError(error._message, self.span_of(name), error._hint) from None

    def job(self, backend: Backend, buffers: Mapping[str, object]) -> Job:
        code, (program, _) = self.plan.code(backend), self.plan.program(backend)
        return Job(code, program, buffers, self.launch, self._work, partial(explain, self.launch))

    def run(self) -> None:
        """Updates NumPy arrays before it returns; work on tensors alone may still be running."""
        backend = backends.usable(self.backend_name())
        self.plan.program(backend)
        code = self.plan.code(backend)
        if not self.launch.threads:
            return
        for message in code.warnings:
            warnings.warn(message, PrecisionWarning, stacklevel=_caller_level())
        buffers, outputs = {}, []
        for name in (array.name for array in code.arrays):
            array = self.arrays[name]
            if isinstance(array, Tensor):
                buffers[name] = array._buffer
                continue
            host = packed(array)
            buffers[name] = self.upload(backend, name, host, borrow=True)
            if name in self.written:
                outputs.append((buffers[name], host, array))
        backend.launch(self.job(backend, buffers))
        for buffer, host, array in outputs:
            backend.download(buffer, host)
            if host is not array:
                array[...] = host
        if not any(isinstance(array, Tensor) for array in self.arrays.values()) and not outputs:
            backend.sync()


def _caller_level() -> int:
    """The `stacklevel` of the first frame outside this package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("playground."):
        level, frame = level + 1, frame.f_back
    return level
