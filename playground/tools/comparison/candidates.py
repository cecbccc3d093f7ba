"""Shares out one list of arguments among kernels and functions that may not all take it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from playground.compiler.diagnostics import LaunchError
from playground.runtime.kernel import Kernel
from playground.runtime.shaders.shader import Shader
from playground.tools.comparison.copies import is_array_object
from playground.tools.comparison.functions import Function
from playground.tools.comparison.job import Candidate, stored_by

Subjects = Mapping[str | None, Kernel | Shader | Function]
_Arguments = tuple[Sequence[object], Mapping[str, object]]


def parameter_names(subject: Kernel | Shader | Function) -> Sequence[str]:
    if isinstance(subject, Function):
        return list(subject.signature.parameters)
    return [parameter.name for parameter in subject.definition.parameters]


def entrants(
    subjects: Subjects, args: Sequence[object], kwargs: Mapping[str, object]
) -> tuple[list[Candidate], dict[str, str]]:
    """The entrants, and where each argument came from."""
    known = {name for subject in subjects.values() for name in parameter_names(subject)}
    made, origins = [], {}
    for label, subject in subjects.items():
        # A keyword that only some kernels take goes to those; one that none takes is refused.
        names = parameter_names(subject)
        own = {name: v for name, v in kwargs.items() if name in names or name not in known}
        if isinstance(subject, Kernel | Shader):
            given, named, values = args, dict(own), subject.bind_arguments(tuple(args), own)
        else:
            given, more = _share(subject, subjects, args, own)
            values = subject.bind(given, named := {**more, **own})
        made.append(Candidate(subject, values, label))
        for index, name in enumerate(names):
            origins[name] = "argument" if index < len(given) or name in named else "default"
        if isinstance(subject, Shader):  # a struct's fields come with it
            origins |= dict.fromkeys(names[len(subject.definition.positional) :], "argument")
    return made, origins


def _share(
    function: Function, subjects: Subjects, args: Sequence[object], own: Mapping[str, object]
) -> _Arguments:
    """The first choice of the arguments that it can take; else all, for the error's sake."""
    for given, named in _choices(function, subjects, args):
        with suppress(LaunchError):
            function.bind(given, {**named, **own})
            return given, named
    return args, {}


def _choices(
    function: Function, subjects: Subjects, args: Sequence[object]
) -> Iterator[_Arguments]:
    # An op returns its result, and would take a kernel's output for its axis.
    if not function.is_op:
        yield args, {}
    kernels = [each for each in subjects.values() if isinstance(each, Kernel | Shader)]
    plain = [each for each in subjects.values() if isinstance(each, Function) and not each.is_op]
    if kernels:
        given = dict(zip(parameter_names(kernels[0]), args, strict=False))
        stored = stored_by(kernels[0])
        inputs = [value for name, value in given.items() if name not in stored]
        # An op's names are not the user's, so they mean nothing: its `a` may be their second.
        if not function.is_op:
            yield (), {name: given[name] for name in parameter_names(function) if name in given}
        yield inputs, {}
        yield list(filter(is_array_object, inputs)), {}
    elif any(len(parameter_names(each)) >= len(args) for each in plain):
        # Only a call shows what a function writes, but outputs usually come last.
        parameters = function.signature.parameters.values()
        required = sum(each.default is each.empty for each in parameters)
        if all(map(is_array_object, args[required:])):
            yield args[:required], {}
