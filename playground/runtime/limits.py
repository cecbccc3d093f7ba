"""Holds a launch against what the device allows, and against what every device would."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from playground.compiler.analysis.access import arrays_in
from playground.compiler.diagnostics import BindingLimitError, LaunchError, Span
from playground.compiler.ir import Type, nodes as ir
from playground.compiler.lowering.limits import MAX_LOCAL_BYTES
from playground.devices.protocol import FALLBACK, Code, Device, Limits, Variant
from playground.runtime.arguments import AnyArray
from playground.runtime.layout import MAX_ELEMENTS

# For each array, its elements and its bytes.
Sizes = Mapping[str, tuple[int, int]]


class _Excess(NamedTuple):
    fact: str
    limit: int
    span: Span | None
    hint: str


def index_type(arrays: Mapping[str, AnyArray]) -> Type:
    sizes = (max(array.size, *array.shape, 0) for array in arrays.values())
    return Type.I64 if max(sizes, default=0) > MAX_ELEMENTS else Type.I32


def check_local_memory(kernel: ir.Kernel) -> None:
    total = 0
    for array in arrays_in(kernel, ir.Space.LOCAL):
        total += math.prod(array.shape) * max(4, array.type.size)
        if total > MAX_LOCAL_BYTES:
            raise LaunchError(
                f"local arrays take {total:,} bytes a thread; the limit is {MAX_LOCAL_BYTES:,}",
                array.origin,
                "Pass an array with a row for each thread instead.",
            )


def check_arrays(sizes: Sizes, backend: Device, span_of: Callable[[str], Span]) -> None:
    if (most := backend.limits().array_bytes) is None:
        return
    for name, (elements, size) in sizes.items():
        if size > most or elements > MAX_ELEMENTS:
            message = f"{name} has {size:,} bytes; the adapter's binding limit is {most:,}"
            if size <= most:
                message = (
                    f"{name} has {elements:,} elements; {backend.name} takes {MAX_ELEMENTS:,}, "
                    f"within the adapter's binding limit of {most:,} bytes"
                )
            hint = f"Launch on one part of the array at a time, or run on {FALLBACK}."
            raise BindingLimitError(message, span_of(name), hint)


def _excesses(variant: Variant, code: Code, limits: Limits) -> Iterator[_Excess]:
    smaller = "Use smaller blocks, and more of them."
    block = variant.block or (1, 1, 1)
    if (threads := math.prod(block)) > limits.threads:
        fact = f"a block of {threads:,} threads is too large"
        yield _Excess(fact, limits.threads, code.span, smaller)
    for axis, size, most in zip("xyz", block, limits.block, strict=True):
        if size > most and threads <= limits.threads:
            yield _Excess(f"the block has {size:,} threads along {axis}", most, code.span, smaller)
    if code.shared_bytes > limits.shared_bytes:
        shared = arrays_in(variant.kernel, ir.Space.SHARED)
        largest = max(shared, key=lambda array: math.prod(array.shape), default=None)
        yield _Excess(
            f"shared arrays take {code.shared_bytes:,} bytes",
            limits.shared_bytes,
            largest.origin if largest else code.span,
            "Use smaller tiles. Subgroup functions take some too, where they are emulated.",
        )
    if limits.bindings and len(code.arrays) > (most := limits.bindings - code.has_fault_record):
        hint = f"Stack arrays of one type into a single array, or run on {FALLBACK}."
        yield _Excess(f"this kernel uses {len(code.arrays)} arrays", most, code.span, hint)


def check_limits(variant: Variant, code: Code, backend: Device) -> None:
    for fact, limit, span, hint in _excesses(variant, code, backend.limits()):
        raise LaunchError(f"{fact}; the limit on {backend.name} is {limit:,}", span, hint)


def beyond_portable(variant: Variant, code: Code, sizes: Sizes, backend: Device) -> list[str]:
    """A sentence for each way in which a launch that runs here might not on another device."""
    if (portable := backend.limits().portable) is None:
        return []
    excesses = [(excess.fact, excess.limit) for excess in _excesses(variant, code, portable)]
    most = portable.array_bytes or 0
    excesses += [(f"{n} has {size:,} bytes", most) for n, (_, size) in sizes.items() if size > most]
    return [
        f"This runs here, but not on every GPU: {fact}; WebGPU's portable limit is {limit:,}."
        for fact, limit in excesses
    ]
