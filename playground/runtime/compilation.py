"""The pipeline from a definition to generated text, with a cache at each stage.

Types and compile-time values decide the IR. Shapes and integer arguments decide what can be proven
of it. The proofs decide the text, and the back ends key their programs by that text alone.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from playground.compiler.analysis.access import (
    arrays_in,
    arrays_read,
    arrays_written,
    own_element_arrays,
)
from playground.compiler.analysis.alignment import aligned_vectors
from playground.compiler.analysis.precision import Precision
from playground.compiler.analysis.ranges import Magnitudes, Proofs, measure, prove
from playground.compiler.diagnostics import Span
from playground.compiler.ir import Launch, Type, nodes as ir, walk
from playground.compiler.ir.verifier import verify
from playground.compiler.lowering.signature import (
    KernelDefinition,
    Kind,
    Lowered,
    Sizes,
    parameter_of,
)
from playground.compiler.passes.arrays import resolve_flat, resolve_overlays
from playground.compiler.passes.control_flow import flatten_scopes
from playground.compiler.passes.coordinates import elements_to_blocks
from playground.compiler.passes.hoisting import spell_out_overflow
from playground.compiler.passes.narrowing import narrow
from playground.compiler.passes.printing import Log, record_prints
from playground.compiler.passes.specialise import mark_aligned, specialise, without_undefined
from playground.devices.cache import Cache
from playground.devices.host_memory import cache_entries, require_to_compile
from playground.devices.protocol import CROWD, SHORT_GRID, Code, Device, Variant
from playground.runtime.geometry import GridInference
from playground.runtime.limits import check_limits, check_local_memory

_SHORT_ROW = 16


@dataclass(eq=False)
class Plan:
    """A variant, and what each back end has made of it."""

    variant: Variant
    basis: tuple[ir.Kernel, Proofs]  # the narrowed kernel and the proofs that it was made from
    codes: dict[Hashable, Code] = field(default_factory=dict)
    programs: dict[Hashable, object] = field(default_factory=dict)

    @property
    def log(self) -> Log | None:
        return self.variant.log

    def code(self, backend: Device) -> Code:
        if backend.key not in self.codes:
            self.codes[backend.key] = backend.target().generate(self.variant)
        return self.codes[backend.key]

    def program(self, backend: Device) -> tuple[object, bool]:
        """The compiled program, and whether it was there already."""
        if backend.key in self.programs:
            return self.programs[backend.key], True
        code = self.code(backend)
        check_limits(self.variant, code, backend)
        require_to_compile()
        self.programs[backend.key], cached = backend.compile(code)
        return self.programs[backend.key], cached


class Typed:
    """A kernel's IR for one set of argument types."""

    def __init__(self, lowered: Lowered) -> None:
        self.lowered = lowered
        as_written = flatten_scopes(without_undefined(lowered.kernel))
        self.grid_inference = GridInference(
            as_written
            if lowered.dialect.weak_numbers
            else narrow(as_written, Magnitudes(), Type.I32)
        )
        self.flat = frozenset(a.name for a in arrays_in(as_written, ir.Space.GLOBAL) if a.whole)
        self._by_element = kernel = resolve_overlays(resolve_flat(as_written))
        self._by_block = elements_to_blocks(kernel)
        self.precision = Precision(as_written)
        self._own = own_element_arrays(kernel)
        parameters = (node for node in walk.every_node(kernel) if isinstance(node, ir.Parameter))
        self.integers = list({node for node in parameters if node.type.is_integer})
        self.read = frozenset(a.name for a in arrays_read(kernel) if a in kernel.arrays)
        self.written = frozenset(a.name for a in arrays_written(kernel) if a in kernel.arrays)
        self._launches: Cache[Hashable, tuple[Plan, float]] = Cache(256)
        self._plans: Cache[Hashable, Plan] = Cache(64)
        self._forms: Cache[Hashable, ir.Kernel] = Cache(32)  # on the way to a plan
        check_local_memory(kernel)

    def drop_plans(self) -> None:
        for cache in (self._launches, self._plans, self._forms):
            cache.clear()

    def plan(
        self, launch: Launch, grid_rank: int, checked: bool, strided: frozenset[str], index: Type
    ) -> tuple[Plan, float]:
        """The plan for this launch, and the work that one of its threads does."""
        integers = tuple(map(launch.value, self.integers))
        geometry = launch.over, launch.grid, launch.block, grid_rank, strided
        key = tuple(launch.shapes.values()), integers, geometry, launch.loop_budget, checked
        make = partial(self._plan, launch, grid_rank, checked, strided, index)
        return self._launches.get(key, make)

    def _plan(
        self,
        launch: Launch,
        grid_rank: int,
        checked: bool,
        strided_names: frozenset[str],
        index_type: Type,
    ) -> tuple[Plan, float]:
        kernel, proofs = self._analysed(launch, index_type)
        strided = frozenset(array for array in kernel.arrays if array.name in strided_names)
        own = () if launch.block else self._own - strided
        aligned = frozenset(array for array in own if launch.shape(array) == launch.over)
        short_rows = not launch.block and len(launch.over) > 1 and launch.over[-1] < _SHORT_ROW
        is_tall = max((launch.grid or (1, 1))[1:]) > SHORT_GRID
        is_crowded = not launch.block and launch.threads >= CROWD
        facts = launch.block, grid_rank, aligned, short_rows, checked, strided, is_tall, is_crowded

        def make() -> Plan:
            special = specialise(kernel, proofs, launch.block, checked=checked)
            special, log = record_prints(special, launch.block)
            return Plan(
                Variant(verify(special), self.lowered.kernel, log, *facts), (kernel, proofs)
            )

        return self._plans.get((kernel, proofs, facts), make), proofs.work

    def work_if_proven(self, plan: Plan, launch: Launch) -> float | None:
        """The most work for one thread, if the plan serves all of the launch's `ranges`."""
        found = self._analysed(launch, plan.basis[0].index_type)
        return found[1].work if found == plan.basis else None

    def _analysed(self, launch: Launch, index_type: Type) -> tuple[ir.Kernel, Proofs]:
        plain = self._by_block if launch.block else self._by_element
        quads = aligned_vectors(plain, launch)
        wide = self._forms.get((plain, quads), lambda: mark_aligned(plain, quads))
        magnitudes, coordinates = measure(wide, launch), self.lowered.dialect.coordinate_type
        kernel = self._forms.get(
            (wide, magnitudes, index_type),
            lambda: spell_out_overflow(narrow(wide, magnitudes, index_type, coordinates)),
        )
        return kernel, prove(kernel, launch)


class Compiler:
    """Holds all that has been compiled for one kernel."""

    def __init__(self, definition: KernelDefinition, *, sealed: bool = False) -> None:
        """`sealed` says that helpers and globals are read once for each set of argument types."""
        self.definition, self.sealed = definition, sealed
        self.names = tuple(parameter.name for parameter in definition.parameters)
        self.launches: Cache[Hashable, list[Any]] = Cache(64)  # by signature; see `launcher.py`
        self._typed: Cache[Hashable, list[Typed]] = Cache(cache_entries(512 << 10, 128))

    def span_of(self, name: str) -> Span:
        """That of a parameter, or else of the function."""
        spans = (p.span for p in self.definition.parameters if p.name == parameter_of(name))
        return next(spans, self.definition.span)

    def every_typed(self) -> list[Typed]:
        return [typed for known in self._typed.values() for typed in known]

    def drop_programs(self) -> None:
        """A later launch compiles them again, from the same IR."""
        self.launches.clear()
        for typed in self.every_typed():
            typed.drop_plans()

    def typed(self, kinds: Mapping[str, Kind], over_rank: int | None, sizes: Sizes) -> Typed:
        known = self._typed.get((*kinds.values(), over_rank), list)
        for typed in known:
            if (self.sealed or typed.lowered.is_current()) and typed.lowered.serves(sizes):
                return typed
        lowered = self.definition.lower(kinds, over_rank, sizes)
        if self.sealed:
            frozen = {name: _frozen(fetch()) for name, fetch in lowered.global_arrays.items()}
            lowered = replace(lowered, global_arrays=frozen)
        known[:] = [Typed(lowered), *known[:7]]
        return known[0]


def _frozen(array: object) -> Callable[[], object]:
    kept = array.copy() if isinstance(array, np.ndarray) else array
    return lambda: kept
