"""What all the formats need to know of the launch that is exported."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, NoReturn

import numpy as np

from playground.compiler.diagnostics import KernelError, LaunchError
from playground.compiler.ir import LaunchValue, Number, nodes as ir
from playground.devices import registry
from playground.devices.protocol import Site
from playground.runtime.call import Call
from playground.runtime.kernel import Kernel
from playground.runtime.launchable import Arrays
from playground.tools import leaves
from playground.tools.comparison.candidates import Candidate, Setup, prepare
from playground.tools.comparison.error_estimates import Reruns

MOST_BYTES = 32 << 20  # of arrays, in a format that carries them


class ExportedLaunch:
    """Its indices are checked wherever the launch does not prove them, even after `unchecked`."""

    def __init__(self, candidate: Candidate) -> None:
        subject = candidate.subject
        if not isinstance(subject, Kernel):
            raise LaunchError(
                f"{subject.__name__} is {subject.description}, which cannot be exported",
                hint="Only kernels in Python, Numba-CUDA or CUDA C can.",
            )
        self.kernel, self.name = subject.with_settings(checked=True), subject.__name__
        self._candidate, self.values = replace(candidate, subject=self.kernel), candidate.values
        self.call = call = self.call_with({})
        leaves.check_names("unordered", candidate.unordered, [*call.arrays, *call.aliases])
        if not call.launch.threads or not call.written:
            lack = "stores into no array" if call.launch.threads else "has no threads"
            raise LaunchError(
                f"this launch {lack}, so there is nothing to export", call.kernel.span
            )

    def call_with(self, changes: dict[str, object]) -> Call:
        call = self.kernel.prepare({**self.values, **changes})
        if call.plan.log:
            raise LaunchError(
                f"{self.name} prints, so it cannot be exported",
                call.kernel.span,
                "Python puts a kernel's printed lines together. Take out the print or printf.",
            )
        return call

    @cached_property
    def setup(self) -> Setup:
        check_size(self.call.arrays.values())
        return prepare(self._candidate)

    @cached_property
    def reruns(self) -> Reruns:
        return Reruns(self.setup, self.call, registry.fallback().name)

    @cached_property
    def results(self) -> Arrays:
        """The written arrays, from the simulator if it is quick. It raises the launch's fault."""
        return self.reruns.unconverted({})

    def needless(self, byte: int) -> set[str]:
        """The outputs that need not be carried: to start them full of this byte changes nothing."""
        results, originals = self.results, self.setup.originals
        filled = {name: originals[name].copy() for name in self.call.written - self.call.read}
        for array in filled.values():
            array.reshape(-1).view(np.uint8)[:] = byte
        again = self.reruns.unconverted(filled) if filled else {}
        return {name for name in filled if again[name].tobytes() == results[name].tobytes()}

    def is_free(self, name: str, call: Call) -> bool:
        """Whether this scalar is a float that changes neither the proofs nor the launch's size."""
        if not isinstance(call.launch.scalars.get(name), float):
            return False
        if any(name in scalars_behind(node, call) for node in call.typed.integers):
            return False
        if name not in self.values:  # a part of an argument
            return self.kernel.settings.key is not None
        try:
            values = {**self.values, name: _Unusable()}
            self.kernel.for_values(values).settings.shapes(values, call.kernel.span)
        except KernelError:
            return False
        return True


class _Unusable:
    """An argument that makes any function fail that works a size out from it."""

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError

    __bool__ = __eq__ = __hash__ = _refuse


class _Recording(dict[str, Number]):
    read: list[str]

    def __getitem__(self, name: str) -> Number:
        self.read.append(name)
        return super().__getitem__(name)


def scalars_behind(node: LaunchValue, call: Call) -> list[str]:
    """The scalar arguments from which the host works out this value."""
    if not isinstance(node, ir.Parameter):
        return []
    if (formula := call.typed.lowered.formulas.get(node.name)) is None:
        return [node.name]
    scalars = _Recording(call.launch.scalars)
    scalars.read = []
    formula.compute(scalars)
    return [*dict.fromkeys(scalars.read)]


def check_size(arrays: Iterable[Any]) -> None:
    if (size := sum(array.size * array.dtype.itemsize for array in arrays)) > MOST_BYTES:
        raise LaunchError(
            f"the file may need {size:,} bytes of arrays, and it carries up to {MOST_BYTES:,}",
            hint="Export a launch on smaller arrays. A .wgsl file carries none, and has no limit.",
        )


class FaultText(NamedTuple):
    message: str
    rank: int  # how many words of the fault record are an index


def fault_text(site: Site, call: Call) -> FaultText:
    """It quotes the line, and never names the file or the cell."""
    place = f"line {site.span.line}, at {site.span.text}"
    if isinstance(site, ir.Fault):
        message = site.message.replace("{loop_budget:,}", f"{call.launch.loop_budget:,}")
        return FaultText(f"{place}: {message.rstrip(': ') or 'an index is outside its slice'}", 0)
    array, shape = site.array, call.launch.shape(site.array)
    return FaultText(f"{place}: an index is outside {array.name}, of shape {shape}", array.rank)


def comment(lines: Iterable[str]) -> str:
    """For C and WGSL. No name can end its line early, or join the next line to it."""
    plain = ("".join(c if c.isprintable() else " " for c in line) for line in lines)
    return "".join(f"// {line}".rstrip("\\ ") + "\n" for line in plain)
