"""What a cell's flags ask for, in the terms of the runtime and of a comparison."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from playground.compiler.diagnostics import LaunchError, Span, suggestion
from playground.devices import registry
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.foreign import as_array, is_foreign
from playground.tools.comparison import copies
from playground.tools.comparison.interface import checked_backends, checked_tolerance
from playground.tools.comparison.reference import Reference
from playground.tools.comparison.running import Options
from playground.ui.notebook.binding import ArgumentBinding
from playground.ui.notebook.evaluation import Expression, parse_call
from playground.ui.notebook.flags import LANGUAGES, language_of, listed_names, parse_flags
from playground.ui.notebook.scope import Scope

_Subject = TypeVar("_Subject", bound=BaseKernel)
_LAUNCH = ("--grid", "--block", "--over")
_EXPRESSIONS = ("--ref", "--rtol", "--atol", "--shared", *_LAUNCH)


@dataclass(frozen=True)
class CellRequest:
    flags: Mapping[str, Span]
    expressions: Mapping[str, Expression]
    names: frozenset[str]  # all that the flags' Python text mentions

    @classmethod
    def parse(cls, line: Span) -> CellRequest:
        flags = parse_flags(line)
        if "--check" in flags and "--no-check" in flags:
            raise LaunchError(
                "--check and --no-check are both given", flags["--no-check"], "Keep one."
            )
        if "--lang" in flags and flags["--lang"].text not in LANGUAGES:
            raise LaunchError(
                f"there is no language {flags['--lang'].text}",
                flags["--lang"],
                "A cell is python, which is the default, cuda (for CUDA C and C++) or wgsl.",
            )
        if "--entry" in flags and language_of(line) == "python":
            raise LaunchError(
                "--entry is for a CUDA C or WGSL cell",
                flags["--entry"],
                "A Python cell runs its last def. For the others, add --lang cuda or --lang wgsl.",
            )
        if "--shared" in flags and language_of(line) != "cuda":
            raise LaunchError(
                "--shared is for a CUDA C cell",
                flags["--shared"],
                "Add --lang cuda, or give the array its size where the kernel declares it.",
            )
        expressions = {f: Expression.parse(f, flags[f]) for f in _EXPRESSIONS if f in flags}
        names = {name for expression in expressions.values() for name in expression.names}
        if "--args" in flags:
            names |= Expression("--args", parse_call(flags["--args"]), flags["--args"]).names
        return cls(flags, expressions, frozenset(names))

    def configure(self, kernel: _Subject, scope: Scope) -> _Subject:
        given = (flag for flag in _LAUNCH if flag in self.expressions)
        kernel = kernel.configured(**{f[2:]: self.at_launch(f, scope) for f in given})
        return kernel.unchecked() if "--unchecked" in self.flags else kernel

    def at_launch(self, flag: str, scope: Scope) -> Callable[..., object]:
        """The flag's value, as a function of the kernel's parameters."""
        expression = self.expressions[flag]
        return lambda **parameters: expression.evaluate(scope, parameters)

    def reference(
        self, kernel: BaseKernel, binding: ArgumentBinding, scope: Scope
    ) -> Reference | None:
        """It copies the variables that it reads, so that a control's rerun sees the same values."""
        expression = self.expressions.get("--ref")
        if expression is None:
            return None
        values = binding.values
        zeroed = [values[name] for name in self._zero() if _can_be_array(values.get(name))]

        def kept(value: object) -> object:
            # The reference may know a cleared argument by its name in the notebook.
            if any(copies.same_array(value, other) for other in zeroed):
                return _zeros_like(value)
            return (
                copies.python_copy(value)
                if copies.is_array_object(value)
                else copies.map_arrays(kept, value)
            )

        variables = scope.look_up(expression.names - {*values, *binding.like_reference})
        constants = {name: kept(value) for name, value in variables.items()}
        computes = ast.Call | ast.BinOp | ast.UnaryOp | ast.Compare
        timed = any(isinstance(node, computes) for node in ast.walk(expression.node))
        # A reference that names a struct sees what the controls have made of its fields.
        fields = (kernel.structs[name] for name in expression.names & kernel.structs.keys())
        return Reference(
            lambda values: expression.evaluate(scope, kernel.with_structs(values)),
            expression.names.union(*fields),
            constants,
            expression.span.text,
            expression.span,
            timed=timed,
            look_up=scope.look_up,
            code=expression.code if timed else None,
        )

    def backends(self) -> tuple[str, ...] | None:
        """Those that run during the cell. There may be none, if it names only the page's GPU."""
        if "--on" not in self.flags:
            return None
        listed = self._listed_backends()
        if listed.pop(registry.PAGE, None) and not listed:
            return ()
        for name, place in listed.items():
            with _pointing_at(place):
                checked_backends([name])
        with _pointing_at(self.flags["--on"]):
            return checked_backends(list(listed))

    def page_named(self) -> Span | None:
        """Where it asks for a late run on the page's GPU, if it does."""
        return self._listed_backends().get(registry.PAGE)

    def _listed_backends(self) -> dict[str, Span]:
        listed = listed_names(self.flags["--on"]) if "--on" in self.flags else {}
        return {registry.resolved(name): place for name, place in listed.items()}

    def options(self, values: Mapping[str, object], new: Collection[str], scope: Scope) -> Options:
        """`new` are the outputs that have no value yet."""
        backends = self.backends()
        tolerances = {}
        for flag in self.expressions.keys() & {"--rtol", "--atol"}:
            value = self.expressions[flag].evaluate(scope, values)
            with _pointing_at(self.flags[flag]):
                tolerances[flag] = checked_tolerance(flag, value)

        zero = self._zero()
        arrays = [*(name for name, value in values.items() if _can_be_array(value)), *new]
        for name, place in zero.items():
            if name not in arrays:
                hint = suggestion(name, arrays) or f"The arrays are {', '.join(arrays) or 'none'}."
                raise LaunchError(f"--zero names {name}, which is no array parameter", place, hint)

        partial = "--partial" in self.flags
        rtol, atol = tolerances.get("--rtol"), tolerances.get("--atol")
        check = (
            None
            if self.flags.keys().isdisjoint(("--check", "--no-check"))
            else "--check" in self.flags
        )
        in_page = None if backends is None else self.page_named() is not None
        return Options(backends, rtol, atol, partial, tuple(zero), check, in_page=in_page)

    def listed(self, flag: str) -> tuple[str, ...]:
        return tuple(listed_names(self.flags[flag])) if flag in self.flags else ()

    def _zero(self) -> dict[str, Span]:
        return listed_names(self.flags["--zero"]) if "--zero" in self.flags else {}


def _can_be_array(value: object) -> bool:
    return copies.is_array(value) or is_foreign(value)


def _zeros_like(value: object) -> object:
    if copies.is_array(value):
        return np.zeros(value.shape, value.dtype)
    return copies.filled_like(value, np.zeros_like(as_array(value, "the array that --zero names")))


@contextmanager
def _pointing_at(place: Span) -> Iterator[None]:
    try:
        yield
    except LaunchError as error:
        raise LaunchError(error.message, place, error.hint) from None
