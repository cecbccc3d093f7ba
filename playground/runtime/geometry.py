"""Works out the shape of a launch from its settings and from how the kernel indexes its arrays."""

from __future__ import annotations

import inspect
import math
import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from playground.compiler.analysis.access import (
    builtins_used,
    covered_axes,
    needs_blocks,
    with_global_indices,
)
from playground.compiler.diagnostics import KernelError, LaunchError, Span
from playground.compiler.ir import Triple, Type, nodes as ir
from playground.runtime.layout import MAX_ELEMENTS
from playground.runtime.phrases import phrases_for

Shape = tuple[int, ...]
_DEFAULT_BLOCKS: dict[int, Triple] = {1: (256, 1, 1), 2: (16, 16, 1), 3: (8, 8, 4)}


@dataclass(frozen=True)
class Geometry:
    over: Shape
    grid: Triple | None = None  # None, as is the block, for a launch by element
    block: Triple | None = None
    rank: int = 0  # of the grid

    def __str__(self) -> str:
        if not (self.grid and self.block):
            return f"by element over {self.over}"
        rank = max(self.rank, *(axis + 1 for axis in range(3) if self.block[axis] > 1), 1)
        return describe(self.grid[:rank], self.block[:rank], "block")


def describe(grid: Shape, block: Shape, noun: str) -> str:
    blocks, threads = (" x ".join(map(str, shape)) for shape in (grid, block))
    return f"{blocks} {noun}{'s' * (blocks != '1')} of {threads} thread{'s' * (threads != '1')}"


def grid_covering(over: Shape, block: Shape) -> Triple:
    """`over` is in NumPy's order, and the block and the grid are in x, y, z order."""
    pairs = zip(triple(over[::-1]), triple(block), strict=True)
    return triple(tuple(-(-length // size) for length, size in pairs))


def block_of(block: Shape | None, covered: Shape | None) -> Triple:
    """The given block, or the default for a grid or a shape with so many axes."""
    return triple(block) if block else _DEFAULT_BLOCKS[min(3, len(covered or (1,)))]


def resolve(role: str, setting: object, values: Mapping[str, object], span: Span) -> Shape | None:
    """The value of `.over`, `.grid` or `.block` for these arguments."""
    if setting is None:
        return None
    value: Any = call_with(role, setting, values, span) if callable(setting) else setting
    try:
        several = isinstance(value, tuple | list) or getattr(value, "ndim", None) == 1
        shape = tuple(map(operator.index, value if several else [value]))
    except TypeError:
        raise LaunchError(
            f"the {role} must be an integer or a tuple of integers, not {value!r:.60}",
            span,
            "To divide and round up, write (n + size - 1) // size.",
        ) from None
    least, most = int(role == "block"), ir.MAX_RANK if role == "over" else 3
    if len(shape) > most or min(shape, default=1) < least or not (shape or role == "over"):
        raise LaunchError(
            f"the {role} cannot be {shape}", span, f"It takes 1 to {most} sizes of {least} or more."
        )
    return shape


def call_with(
    role: str, function: Callable[..., object], values: Mapping[str, object], span: Span
) -> object:
    try:
        plain = type(function) is FunctionType and not vars(function)
        if plain and function.__code__.co_flags & inspect.CO_VARKEYWORDS:
            return function(**values)  # `inspect.signature` takes as long as a launch
        wanted = inspect.signature(function).parameters.values()
        takes_all = any(parameter.kind is parameter.VAR_KEYWORD for parameter in wanted)
        names = values if takes_all else [p.name for p in wanted if p.name in values]
        return function(**{name: values[name] for name in names})
    except KernelError:
        raise
    except Exception as error:
        raise LaunchError(
            f"working out the {role} raised {type(error).__name__}: {error}",
            span,
            f"Its function can take any of these by name: {', '.join(values)}.",
        ) from None


class GridInference:
    """What a kernel's own text says about its launch."""

    def __init__(self, kernel: ir.Kernel) -> None:
        self._kernel = kernel = with_global_indices(kernel)
        self._needs_blocks = needs_blocks(kernel)
        quantity = ir.Quantity.GLOBAL_IDX if kernel.index_rank is None else ir.Quantity.INDEX
        self._sources = covered_axes(kernel, quantity)
        used = builtins_used(kernel)
        axes = (node.axis for node in used if node.quantity is ir.Quantity.GLOBAL_IDX)
        self._global_axes = set(axes)

    @property
    def source_names(self) -> tuple[str, ...]:
        """The arrays that give the launch its shape, if no setting does."""
        return tuple(dict.fromkeys(array.name for array, _ in self._sources.values()))

    def geometry(
        self,
        shapes: Mapping[str, Shape],
        index_type: Type,
        over: Shape | None,
        grid: Shape | None,
        block: Shape | None,
    ) -> Geometry:
        kernel, rank = self._kernel, self._kernel.index_rank
        over = self._inferred(shapes) if over is None else over
        if grid:
            threads = block_of(block, grid)
            if over is None:
                reach = [blocks * size for blocks, size in zip(triple(grid), threads, strict=True)]
                over = tuple(reversed(reach[: rank or 0]))
            self._check_rank(over if rank else ())
            return self._checked(Geometry(over, triple(grid), threads, len(grid)), index_type)
        if over is None:
            raise LaunchError(
                f"it is not clear how many threads {kernel.name} needs",
                kernel.span,
                phrases_for(kernel.span).unsized_launch,
            )
        if rank is not None and not block and not self._needs_blocks:
            return self._checked(Geometry(over), index_type)
        self._check_rank(over)
        axes = max(1, len(over))
        threads = block_of(block, over)
        covering = Geometry(over, grid_covering(over, threads), threads, axes)
        return self._checked(covering, index_type)

    def _inferred(self, shapes: Mapping[str, Shape]) -> Shape | None:
        rank = self._kernel.index_rank
        lengths = {
            axis: math.prod(shapes[array.name]) if array.whole else shapes[array.name][along]
            for axis, (array, along) in self._sources.items()
        }
        if rank is not None:
            return tuple(lengths[n] for n in range(rank)) if len(lengths) == rank else None
        if not lengths or lengths.keys() != self._global_axes:
            return None
        return tuple(lengths.get(axis, 1) for axis in range(max(lengths), -1, -1))

    def _check_rank(self, over: Shape) -> None:
        if len(over) > 3:
            raise LaunchError(
                f"a launch in blocks covers at most 3 axes, not the shape {over}",
                self._kernel.span,
                "Cover the last axes and loop over the others, or launch by element with index().",
            )

    def _checked(self, geometry: Geometry, index_type: Type) -> Geometry:
        if geometry.grid and geometry.block:
            reach = (n * size for n, size in zip(geometry.grid, geometry.block, strict=True))
            largest = max(math.prod(geometry.grid), *reach, *geometry.over, 0)
        else:
            largest = max(math.prod(geometry.over), *geometry.over, 0)
        most = MAX_ELEMENTS if index_type is Type.I32 else 2**62
        if largest > most:
            raise LaunchError(
                f"a launch of {geometry} is too large",
                self._kernel.span,
                f"The limit is {most:,} elements, blocks, or threads along one axis.",
            )
        return geometry


def triple(shape: Shape) -> Triple:
    x, y, z = (*shape, 1, 1, 1)[:3]
    return x, y, z
