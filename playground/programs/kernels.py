"""The kernels that a program's function pointers stand for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.definition import CDefinition
from playground.compiler.cuda_c.unit import Unit, compiling
from playground.compiler.lowering.signature import Kind, Lowered, Sizes
from playground.programs.lowering import HostCode
from playground.runtime.cuda_c import CKernel

MOST_PRINTS = 4_096  # of one launch, which is about what CUDA's own buffer holds


class _Definition(CDefinition):
    def lower(self, kinds: Mapping[str, Kind], over_rank: int | None, sizes: Sizes) -> Lowered:
        lowered = super().lower(kinds, over_rank, sizes)
        return replace(lowered, kernel=replace(lowered.kernel, most_prints=MOST_PRINTS))


class Entry(NamedTuple):
    kernel: CKernel
    parameters: dict[str, tree.Variable]
    variables: dict[str, tuple[tree.Variable, int]]  # each with its number among the statics


class Kernels:
    def __init__(self, code: HostCode, host: Unit, unit: Unit, main: tree.Function) -> None:
        """`unit` and its `main` are the file as the device sees it, by `__CUDA_ARCH__`."""
        self._unit, self._entries = unit, dict[int, Entry]()
        self._functions = {n: each for n, each in code.addressed.items() if each.is_kernel}
        if unit is not host:
            twins = {_identity(unit, each): each for each in _reached(main)}
            found = {n: twins.get(_identity(host, each)) for n, each in self._functions.items()}
            self._functions = {n: each for n, each in found.items() if each}
        self._statics = {(each.name, each.span): number for each, number in code.statics.items()}

    def get(self, pointer: int) -> Entry | None:
        if pointer not in self._entries and (function := self._functions.get(pointer)):
            with compiling(function.span):
                definition = _Definition(self._unit, function)
                variables = {
                    name: (each, self._statics[each.name, each.span])
                    for name, each in definition.variables.items()
                    if (each.name, each.span) in self._statics
                }
                self._entries[pointer] = Entry(CKernel(definition), definition.own, variables)
        return self._entries.get(pointer)


def _identity(unit: Unit, function: tree.Function) -> object:
    """Its place, and its template's arguments if it has any."""
    instances = unit.scope.instances.items()
    return function.span, *(str(n) for (_, given), f in instances if f is function for n in given)


def _reached(main: tree.Function) -> Iterator[tree.Function]:
    found, seen = [main], {main}
    for function in found:
        yield function
        for node in (
            tree.walk(function.body) if function.parse_body and not function.is_kernel else ()
        ):
            other = getattr(node, "callee", None) or getattr(node, "function", None)
            if isinstance(other, tree.Function) and other not in seen:
                found.append(other)
                seen.add(other)
