"""The language's names, for library kernels to import so that linters and type checkers know them.

A `%%kernel` cell needs none of this, and a kernel's `.cell` leaves these annotations out.
"""

from typing import Any, TypeAlias

from playground.compiler.language import NAMES, Comptime as Comptime

# The kernel compiler checks these values' types; Python's type checkers cannot.
Array: TypeAlias = Any
Number: TypeAlias = Any
Vector: TypeAlias = Any


def __getattr__(name: str) -> Any:
    if name not in NAMES:
        raise AttributeError(f"the kernel language has no name {name!r}")
    return NAMES[name]
