"""Finds a value for each of the kernel's parameters, and says where it came from."""

from __future__ import annotations

import ast
import inspect
import itertools
import weakref
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span, suggestion
from playground.runtime.base_kernel import BaseKernel
from playground.tools.comparison.copies import is_array_object
from playground.ui.notebook.evaluation import Expression, parse_call
from playground.ui.notebook.scope import Scope


class CreatedArrays:
    """The outputs that the magic made, for as long as the notebook's variables still hold them."""

    def __init__(self) -> None:
        self._arrays: dict[str, tuple[weakref.ref[NDArray[Any]], str]] = {}

    def remember(self, variable: str, array: NDArray[Any], kernel_name: str) -> None:
        self._arrays[variable] = (weakref.ref(array), kernel_name)

    def maker(self, variable: str, value: object) -> str | None:
        """The name of the kernel that the value was created for, if it was."""
        reference, kernel_name = self._arrays.get(variable, (lambda: None, None))
        return kernel_name if value is not None and reference() is value else None


@dataclass
class ArgumentBinding:
    values: dict[str, object] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    like_reference: set[str] = field(default_factory=set)  # outputs that are still to be made
    variables: dict[str, str] = field(default_factory=dict)  # where each new output is to be bound
    missing: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Given:
    value: object
    text: str
    variable: str | None = None  # set for a bare name, which for an output need not exist yet


def bind(
    kernel: BaseKernel,
    arguments: Span | None,
    reference: Expression | None,
    partial: bool,
    scope: Scope,
    created: CreatedArrays,
) -> ArgumentBinding:
    stored = kernel.stored_parameters
    given = _given(kernel, arguments, stored, scope) if arguments else {}
    binding = ArgumentBinding()
    for parameter in kernel.parameters:
        name = parameter.name
        has_default = parameter.default is not inspect.Parameter.empty
        variable = given[name].variable if name in given else name
        defines = scope.defines if parameter.comptime else scope.holds_data
        if name in given:
            value, origin = given[name].value, f"--args {given[name].text}"
        elif defines(name) and not (parameter.comptime and has_default):
            value, origin = scope.variables[name], "notebook variable"
        else:
            value, origin = parameter.default, "default"
        absent = value is inspect.Parameter.empty
        if variable == kernel.__name__ and (
            origin == "notebook variable" or is_array_object(value) or (absent and name in stored)
        ):
            raise LaunchError(
                f"the kernel and its argument are both called {variable}",
                parameter.span,
                "The notebook can keep only one of them under that name. Rename the kernel.",
            )

        if name in stored and variable is not None:
            maker = created.maker(variable, value)
            own = maker == kernel.__name__
            # A reference that reads the array shows that the kernel updates it in place.
            modelled = reference is not None and not reference.names & {name, variable}
            if modelled and (absent or own or (maker is not None and not partial)):
                binding.like_reference.add(name)
                binding.origins[name] = "created like the reference"
                binding.variables[name] = variable
                continue
            if own:
                value, origin = np.zeros_like(value), "created afresh"
                binding.variables[name] = variable
        if absent:
            binding.missing.append(variable or name)
        else:
            binding.values[name], binding.origins[name] = value, origin
    for (first, variable), (second, other) in itertools.combinations(binding.variables.items(), 2):
        if variable == other:
            raise LaunchError(
                f"{variable} is given for both {first} and {second}, but each is a new array",
                arguments,
                f"Use two names. To pass one array twice, make {variable} yourself first.",
            )
    _take_structs(kernel, binding)
    return binding


def _take_structs(kernel: BaseKernel, binding: ArgumentBinding) -> None:
    """A struct's own value comes before variables named like its fields, and after --args."""
    for struct in kernel.structs:
        if (whole := binding.values.get(struct)) is None:
            continue
        source = binding.origins[struct]
        for name, value in kernel.fields_of(struct, whole).items():
            if name == struct:
                binding.values[name] = value
            elif not binding.origins.get(name, "").startswith("--args"):
                binding.values[name] = value
                binding.origins[name] = f"field of {struct}" if value is not whole else source
                binding.like_reference.discard(name)
                binding.variables.pop(name, None)
                binding.missing = [each for each in binding.missing if each != name]
    binding.values = kernel.without_placeholders(binding.values)


def _given(kernel: BaseKernel, text: Span, stored: Set[str], scope: Scope) -> dict[str, _Given]:
    names = kernel.parameter_names
    signature = f"{kernel.__name__}({', '.join(names)})"
    given: dict[str, _Given] = {}
    for keyword, expression, unpacked in _pieces(parse_call(text), text, scope):
        place = expression.span
        if keyword is None and len(given) >= len(names):
            raise LaunchError(
                f"--args gives more than the {len(names)} arguments of {kernel.__name__}",
                place,
                f"The kernel is {signature}.",
            )
        name = names[len(given)] if keyword is None else keyword
        if name not in names:
            hint = suggestion(name, names) or f"The kernel is {signature}."
            raise LaunchError(f"{kernel.__name__} has no parameter {name}", place, hint)
        if name in given:
            raise LaunchError(f"--args gives {name} twice", place, f"The kernel is {signature}.")

        variable = expression.node.id if isinstance(expression.node, ast.Name) else None
        if unpacked:
            given[name] = _Given(unpacked[0], place.text)
        elif variable is not None and name in stored and not scope.holds_data(variable):
            given[name] = _Given(inspect.Parameter.empty, place.text, variable)
        else:
            given[name] = _Given(expression.evaluate(scope, {}), place.text, variable)
        value = given[name].value
        if (
            place.text == text.text
            and isinstance(value, tuple)
            and any(map(is_array_object, value))
            and keyword is None
            and len(names) > 1
        ):
            raise LaunchError(
                f"--args gives one tuple, as the value of {name}",
                place,
                "Separate the arguments with commas, and put no parentheses around them.",
            )
    return given


def _pieces(
    call: ast.Call, text: Span, scope: Scope
) -> Iterator[tuple[str | None, Expression, Sequence[object]]]:
    """Each argument's keyword and expression, and its value if `*` or `**` has produced that."""

    def piece(node: ast.expr, place: ast.expr | ast.keyword) -> Expression:
        return Expression("--args", node, text.source.span(place))

    for node in call.args:
        if isinstance(node, ast.Starred):
            whole = piece(ast.copy_location(ast.List([node], ast.Load()), node), node)
            items = whole.evaluate(scope, {})
            assert isinstance(items, list)
            yield from ((None, whole, [item]) for item in items)
        else:
            yield None, piece(node, node), ()
    for keyword in call.keywords:
        if keyword.arg is None:
            whole = piece(ast.copy_location(ast.Dict([None], [keyword.value]), keyword), keyword)
            entries = whole.evaluate(scope, {})
            assert isinstance(entries, Mapping)
            yield from ((str(name), whole, [item]) for name, item in entries.items())
        else:
            yield keyword.arg, piece(keyword.value, keyword), ()
