"""The names that kernel authors use. The front end gives them their meaning."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, NoReturn, TypeAlias, TypeVar

from playground.diagnostics import KernelError
from playground.ir.nodes import Quantity
from playground.ir.ops import OPS
from playground.ir.types import Type


@dataclass(frozen=True)
class Intrinsic:
    """A function that exists only inside kernels."""

    name: str

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise KernelError(
            f"{self.name}() works only inside a kernel",
            hint="Put this code in a %%kernel cell or under @pg.kernel, or use NumPy here.",
        )

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Coordinates:
    """A thread's or block's `.x`, `.y` and `.z`."""

    quantity: Quantity

    def __repr__(self) -> str:
        return self.quantity.value


if TYPE_CHECKING:
    _T = TypeVar("_T")
    Comptime: TypeAlias = Annotated[_T, "Comptime"]
else:

    class Comptime:
        """Annotates a parameter whose value is compiled into the kernel: `n: Comptime[int]`."""

        def __class_getitem__(cls, kind: object) -> object:
            return Annotated[kind, cls]


def _intrinsic(name: str, help: str) -> Intrinsic:
    intrinsic = Intrinsic(name)
    object.__setattr__(intrinsic, "__doc__", help)
    return intrinsic


# The ops that have a name of their own in the language; the others are operators.
MATHS = (
    *("abs", "sign", "minimum", "maximum", "floor", "ceil", "trunc", "rint", "fmod", "copysign"),
    *("fma", "sqrt", "rsqrt", "hypot", "pow", "exp", "exp2", "expm1", "log", "log2", "log10"),
    *("log1p", "sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
    *("erf", "sigmoid", "isnan", "isinf", "isfinite"),
)
_SPECIAL = {
    "index": "This thread's NumPy index: an int in one dimension, else a tuple.",
    "shared": "shared(shape, dtype): an array of zeros that the threads of a block share.",
    "local": "local(shape, dtype): an array of zeros that belongs to one thread.",
    "barrier": "Waits for the block's threads, and orders their earlier reads and writes.",
    "unroll": "unroll(range(n), when=True): repeats the loop's body at compile time.",
    "bitcast": "bitcast(v, dtype): the same bits as a value of another type of that size.",
    "clamp": "clamp(x, low, high): x, or the end of the range that it passes.",
    "where": "where(condition, a, b): a or b. Both are evaluated.",
}
_COORDINATES = (
    Quantity.THREAD_IDX,
    Quantity.BLOCK_IDX,
    Quantity.BLOCK_DIM,
    Quantity.GRID_DIM,
    Quantity.GLOBAL_IDX,
)

NAMES: Mapping[str, object] = {
    **{name: _intrinsic(name, OPS[name].help) for name in MATHS},
    **{name: _intrinsic(name, help) for name, help in _SPECIAL.items()},
    **{quantity.value: Coordinates(quantity) for quantity in _COORDINATES},
    **{type.value: type.dtype.type for type in Type if type is not Type.BOOL},
    **{type.dtype.name: type.dtype.type for type in Type if type is not Type.BOOL},
    "Comptime": Comptime,
}
