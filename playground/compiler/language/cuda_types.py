"""Stands in for Numba's number types where there is no Numba, as in a browser."""

from __future__ import annotations

from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Signature:
    return_type: NumbaType
    args: tuple[NumbaType, ...]


@dataclass(frozen=True)
class NumbaType:
    """It prints as Numba's does, which is how a signature is read."""

    name: str | np.dtype[Any]  # a record has its dtype
    rank: int = 0

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.name)

    def __repr__(self) -> str:
        return f"array({self.name}, {self.rank}d, A)" if self.rank else str(self.name)

    def __getitem__(self, axes: slice | tuple[slice, ...]) -> NumbaType:
        return replace(self, rank=len(axes) if isinstance(axes, tuple) else 1)

    def __call__(self, *given: Any) -> Any:
        """A signature, given types, and otherwise a conversion."""
        if all(isinstance(each, NumbaType) for each in given):
            return Signature(self, given)
        return self.dtype.type(*given)


_NUMBERS = [f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)]
_NUMBERS += ["float16", "float32", "float64", "complex64", "complex128"]
_ALIASES = {"boolean": "bool", "bool_": "bool", "void": "none", "double": "float64"}
_ALIASES |= {"intc": "int32", "intp": "int64", "uintc": "uint32", "uintp": "uint64"}
_ALIASES |= {"byte": "uint8", "int_": "int64", "uint": "uint64", "none": "none", "b1": "bool"}
_ALIASES |= {np.dtype(name).str[1:]: name for name in _NUMBERS if name != "float16"}  # as f4
TYPES = {name: NumbaType(_ALIASES.get(name, name)) for name in (*_NUMBERS, *_ALIASES)}
TYPES_MODULE = ModuleType("numba.types")
vars(TYPES_MODULE).update(TYPES)


def from_dtype(dtype: np.dtype[Any]) -> NumbaType:
    return NumbaType(dtype if dtype.names else dtype.name)
