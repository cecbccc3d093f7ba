"""The fault of a Python int that overflows, which is the same on every back end."""

from __future__ import annotations

from typing import TypeGuard

from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type

NO_INTEGER = (
    "a float here is NaN, infinite, or too large for an integer of 64 bits",
    "Test or clamp it first. A cast such as i32(x) saturates, and floor(x) stays a float.",
)


def does_not_fit(type: Type) -> tuple[str, str]:
    wider = "f64" if type.bits == 64 else "i64"
    return (
        f"a Python int here does not fit in {type}, the type that it meets",
        f"Cast the {type} value with {wider}(...), or write {type}(...) to let the int wrap.",
    )


def may_fault(node: ir.Node) -> TypeGuard[ir.Apply | ir.Cast]:
    return isinstance(node, ir.Apply | ir.Cast) and node.overflow is ir.Overflow.FAULT


def overflow_fault(node: ir.Apply | ir.Cast) -> ir.Fault:
    if isinstance(node, ir.Apply):
        message = "a Python int here does not fit in 64 bits"
        hint = (
            "For a hash, which is meant to wrap, start from a type such as u32(i) or u64(i).\n"
            "For a large quantity, use a float."
        )
    elif node.value.type.is_float:
        message, hint = NO_INTEGER
    else:
        message, hint = does_not_fit(node.type)
    return ir.Fault(message, hint, span=node.span)
