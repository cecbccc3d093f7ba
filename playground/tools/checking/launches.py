"""Checks one launch, or each launch that a plain function makes, in place of running it."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from playground.runtime.arguments import overlap
from playground.runtime.call import Call, Settings
from playground.runtime.compilation import Compiler
from playground.runtime.launchable import Arrays
from playground.runtime.launcher import LAUNCHER
from playground.runtime.layout import packed
from playground.tools import leaves
from playground.tools.checking.findings import Finding
from playground.tools.checking.runner import CheckResult, array_names, run_check
from playground.tools.comparison import copies

_MOST_KEPT = 32  # launches, each with copies of its arrays; later ones only for a new finding


def check_launch(call: Call, benign: Sequence[str]) -> tuple[CheckResult, Arrays]:
    # Copies, so that the trace can run again whatever becomes of the arguments.
    originals = {name: packed(np.asarray(array)).copy() for name, array in call.arrays.items()}
    result, outputs = run_check(call, originals, benign)
    print(result.printed, end="")
    if stopped := result.stopped:
        earlier = [f"Before that, it found this.\n{finding}" for finding in result.errors[:1]]
        raise type(stopped)(stopped.message, stopped.span, "\n".join([stopped.hint, *earlier]))
    return result, outputs


def private_copies(values: Mapping[str, object]) -> dict[str, Any]:
    """An array that is given twice is copied once."""
    made: list[tuple[object, object]] = []

    def copied(array: object) -> object:
        for original, twin in made:
            if copies.same_array(original, array):
                return twin
        made.append(
            (array, (copy.deepcopy if copies.is_array(array) else copies.python_copy)(array))
        )
        return made[-1][1]

    return {name: copies.map_arrays(copied, value) for name, value in values.items()}


@dataclass
class LaunchChecker:
    """A name in `benign` is one of the function's parameters, or else an array of its kernels."""

    arguments: Mapping[str, object]
    benign: Sequence[str]
    count: int = 0
    kept: dict[int, CheckResult] = field(default_factory=dict)  # by number, from 1
    findings: dict[object, Finding] = field(default_factory=dict)  # each mistake once
    names: set[str] = field(default_factory=set)  # of all the kernels' arrays
    written: set[str] = field(default_factory=set)  # the leaves of the arguments that they write

    def __post_init__(self) -> None:
        found = (
            item for each in self.arguments.items() for item in leaves.arrays_in(*each).items()
        )
        views = ((name, copies.array_view(value)) for name, value in found)
        self.arrays = {
            key: leaf
            for name, view in views
            if view is not None
            for key, leaf in leaves.fields(name, view).items()
        }

    def run(self, function: Callable[[], object]) -> object:
        token = LAUNCHER.set(self._launch)
        try:
            return function()
        finally:
            LAUNCHER.reset(token)

    def _launch(
        self, compiler: Compiler, settings: Settings, arguments: Sequence[Any], *_: object
    ) -> None:
        values = dict(zip(compiler.names, arguments, strict=True))
        call, self.count = Call(compiler, settings, values, on_copies=True), self.count + 1
        own = leaves.within(self.benign, self.arrays)
        benign = [name for name in self.benign if not leaves.within([name], self.arrays)]
        benign += [name for name in call.arrays if set(self._holders(call.arrays[name])) & set(own)]
        result, outputs = check_launch(call, benign)
        self.names.update(array_names(call))
        for name, array in outputs.items():
            call.write_back(name, array)
            self.written.update(self._holders(call.arrays[name]))
        self._keep(result)

    def _holders(self, part: Any) -> list[str]:
        """The leaves of the arguments of which this array is the whole or a part."""
        return [name for name, array in self.arrays.items() if overlap(array, part)]

    def _keep(self, result: CheckResult) -> None:
        known = len(self.findings)
        for finding in result.findings:
            key = finding.kind, finding.severity, finding.array, frozenset(finding.spans)
            first = self.findings.get(key) or replace(finding, count=0, launch=self.count)
            self.findings[key] = replace(first, count=first.count + finding.count)
        if self.count <= _MOST_KEPT or len(self.findings) > known:
            self.kept[self.count] = result
