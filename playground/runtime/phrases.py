"""The parts of our advice that depend on the language in which the kernel is written."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from playground.compiler.diagnostics import Span, counted
from playground.compiler.ir import Launch, Type, nodes as ir
from playground.compiler.ir.types import type_of_dtype


class Phrases:
    """Python's. Another language replaces those that would be wrong for it."""

    arrays_know_their_size = True
    barrier = "barrier()"
    syncthreads, syncwarp = "cuda.syncthreads()", "cuda.syncwarp()"
    atomics = "atomic.add, atomic.max"
    unwritten = "gets 0 here, but in CUDA it would get whatever the memory last held"
    unassigned = "Python would raise an error"
    divergent = "That works here, but is undefined in CUDA and refused in WGSL"
    unsized_launch = (
        "No array is indexed by index() or global_idx itself. Give the shape to cover with "
        "--over\n(in Python, .over(shape)), or the number of blocks with --grid."
    )
    resize_launch = "To set another, give --over (in Python, .over(shape))."
    huge_index = ""

    def type(self, type: Type) -> str:
        return str(type)

    def element(self, launch: Launch, array: ir.Array, index: Sequence[int]) -> str:
        """`index` has a number for each axis of the array's shape."""
        return f"{array.name}[{', '.join(map(str, index)) or '()'}]"

    def outside(self, launch: Launch, array: ir.Array, index: Sequence[int]) -> str:
        element = f"{array.name}{'.flat' * bool(array.whole)}[{', '.join(map(str, index))}]"
        return f"{element} is outside {array.name}, which has shape {launch.shape(array.storage)}"

    def guard(self, site: ir.Access, axis: int, index: int, noun: str) -> str:
        """How to keep this index, which is outside the array, inside it."""
        array, place = site.array, site.indices[axis].span
        # An index that starts with the access came with a named row.
        is_own = place.line == site.span.line and place.column != site.span.column
        written = place.text if is_own else ""
        if not written or written.lstrip("-").isdigit() or written == "index()":
            return "Check the shapes of the arguments and of the launch."
        if part := getattr(site, "part", None):
            written += f" + {part.width - 1}" * (index >= 0 and axis == array.rank - 1)
            noun = f"vector's {noun}"
        length = f"{array.name}.size" if array.rank == 1 else f"{array.name}.shape[{axis}]"
        return f"Guard the {noun}: if {written} {'>= 0' if index < 0 else f'< {length}'}."

    def negative_index(self, name: str) -> str:
        return f"Only a negative literal, as in {name}[-1], counts from the end."

    def narrowed(self, type: Type) -> str:
        return f"Use an array of a wider type, or write {type}(...) if that is meant."

    def overflowed(self, type: Type) -> str:
        wider = "f64" if type is Type.I64 else "i64"
        return (
            f"NumPy wraps in the same way. Work in {wider}, as in {wider}(a) * b; or, if "
            "it is meant to wrap, in an unsigned type."
        )

    def header(self, name: str, values: Mapping[str, Any], written: Collection[str]) -> str:
        """The first line of a kernel that takes these values."""
        return f"def {name}({', '.join(values)}):"


class CudaPhrases(Phrases):
    arrays_know_their_size = False
    barrier = syncthreads = "__syncthreads()"
    syncwarp = "__syncwarp()"
    atomics = "atomicAdd, atomicMax"
    unwritten = "gets 0 here, but on a GPU it would get whatever the memory last held"
    unassigned = "In C its value is undefined"
    divergent = "CUDA leaves that undefined, and a GPU may hang"
    unsized_launch = (
        "Give the blocks and their threads, as in --grid 4 --block 256\n"
        "(in Python, kernel[4, 256](...))."
    )
    resize_launch = "To set another, give --grid (in Python, kernel[blocks, threads](...))."
    huge_index = (
        "\nIt has probably gone below zero: threadIdx.x and its kin are unsigned, and for those "
        "0 - 1 is 4,294,967,295."
    )

    def type(self, type: Type) -> str:
        from playground.compiler.cuda_c.types import Arithmetic

        return str(Arithmetic(type))

    def element(self, launch: Launch, array: ir.Array, index: Sequence[int]) -> str:
        """A pointer sees its argument flat. An array that the code declares has its own axes."""
        if array.space is ir.Space.GLOBAL and len(index) != 1:
            flat = 0
            for position, length in zip(index, launch.shape(array), strict=True):
                flat = flat * length + position
            index = [flat]
        return array.name + "".join(f"[{position}]" for position in index)

    def outside(self, launch: Launch, array: ir.Array, index: Sequence[int]) -> str:
        shape = launch.shape(array)
        size = f"{' x '.join(map(str, shape))} elements"
        has = size if len(shape) > 1 else counted(shape[0], "element")
        return f"{self.element(launch, array, index)} is outside {array.name}, which has {has}"

    def guard(self, site: ir.Access, axis: int, index: int, noun: str) -> str:
        """It quotes no condition, since the index may include a pointer's offset."""
        if index < 0:
            return f"Guard the {noun} with an if, or mend its index."
        if site.array.space is not ir.Space.GLOBAL:
            return f"Guard the {noun} with an if, or check the size of the block."
        return f"Guard the {noun} with an if, or check the sizes that the kernel is given."

    def negative_index(self, name: str) -> str:
        return "In C a negative index does not count from the end."

    def narrowed(self, type: Type) -> str:
        return "C leaves that undefined. Use a wider type, or clamp the value with fminf and fmaxf."

    def overflowed(self, type: Type) -> str:
        wider = "double" if type is Type.I64 else "long long"
        return (
            f"In C, signed overflow is undefined. Work in {wider}, as in ({wider})a * b; or, if "
            "it is meant to wrap, in an unsigned type."
        )

    def header(self, name: str, values: Mapping[str, Any], written: Collection[str]) -> str:
        def declared(parameter: str, value: Any) -> str:
            dtype = getattr(value, "dtype", None)
            if not isinstance(dtype, np.dtype) or (type := type_of_dtype(dtype)) is None:
                return f"{value.__class__.__name__} {parameter}"
            if isinstance(value, np.generic):
                return f"{self.type(type)} {parameter}"
            return f"{'const ' * (parameter not in written)}{self.type(type)}* {parameter}"

        return f"__global__ void {name}({', '.join(map(declared, values, values.values()))})"


_PYTHON, _CUDA = Phrases(), CudaPhrases()


def phrases_for(span: Span) -> Phrases:
    return _CUDA if span.source.language == "cuda" else _PYTHON
