"""The names that kernel authors use. The front end gives them their meaning."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias, TypeVar

import numpy as np

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import Type
from playground.compiler.ir.nodes import Quantity
from playground.compiler.ir.ops import MATHS, OPS, SUBGROUP_SIZE, Op


@dataclass(frozen=True)
class Intrinsic:
    """A function that exists only inside kernels."""

    name: str

    def __call__(self, *args: object, **kwargs: object) -> Any:
        """Outside a kernel, the maths functions work on tensors."""
        tensor: Any = next((arg for arg in args if hasattr(type(arg), "apply_by_name")), None)
        if tensor is not None and not kwargs and self.name in (*MATHS, "where", "clamp"):
            return tensor.apply_by_name(self.name, *args)
        hint = "Put this code in a %%kernel cell or under @pg.kernel, or use NumPy here."
        if self.name == "ceil":  # most often for a grid, which would refuse NumPy's float too
            hint += " To divide and round up, write (n + size - 1) // size."
        raise KernelError(f"{self.name}() works only inside a kernel", hint=hint)

    def __repr__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Coordinates:
    """A thread's or block's `.x`, `.y` and `.z`."""

    quantity: Quantity

    def __repr__(self) -> str:
        return self.quantity.value


class Namespace(SimpleNamespace):
    """Names that stand behind a dot, as in `atomic.add`."""

    def __repr__(self) -> str:
        return str(self.__name__)


if TYPE_CHECKING:
    _T = TypeVar("_T")
    Comptime: TypeAlias = Annotated[_T, "Comptime"]
else:

    class Comptime:
        """Annotates a parameter whose value is compiled into the kernel: `n: Comptime[int]`.

        Each new value compiles the kernel again, and can be the size of a shared or local array.

        >>> @pg.kernel
        ... def fill(y, N: pg.Comptime[int] = 2):
        ...     values = pg.local(N, pg.i32)
        ...     y[pg.index()] = values.size
        >>> fill(y := np.zeros(3, np.int32), N=5)
        >>> print(y)
        [5 5 5]
        """

        def __class_getitem__(cls, kind: object) -> object:
            return Annotated[kind, cls]


_EXAMPLES_TEXT = Path(__file__).with_name("examples.txt").read_text("utf-8")
_EXAMPLES = dict(re.findall(r"^# (\S+)\n((?:.+\n)+)", _EXAMPLES_TEXT, re.MULTILINE))


def _documented(thing: object, help: str, example: str) -> object:
    """The docstring's first paragraph is the help that a notebook and the manual show."""
    object.__setattr__(thing, "__doc__", f"{help}\n\n{example}")
    return thing


def _intrinsic(name: str, help: str) -> object:
    return _documented(Intrinsic(name), help, _EXAMPLES[name])


def _maths(op: Op) -> object:
    type = Type.F64 if op.rule.accepts(Type.F64) else Type.I64
    values = (0.75 if type.is_float else 6, 2, 3)[: op.arity]
    call = f"{op.name}({', '.join(map(str, values))})"
    example = _EXAMPLES["maths"].format(call=call, result=op.evaluate(type, *values))
    names = "x" if op.arity == 1 else ", ".join("abc"[: op.arity])
    return _documented(Intrinsic(op.name), f"{op.name}({names}): {op.help}", example)


def _class_of(type: Type) -> object:
    """bfloat16 stands for itself, so that its package is imported only if it is used."""
    return type if type is Type.BF16 else type.dtype.type


def _namespace(name: str, functions: Mapping[str, str], **values: object) -> object:
    members = {key: _intrinsic(f"{name}.{key}", help) for key, help in functions.items()}
    namespace = Namespace(__name__=name, **members, **values)
    return _documented(namespace, "\n".join(functions.values()), _EXAMPLES[name])


SPECIAL_MATHS = ("erfc", "lgamma", "asinh", "acosh", "atanh")  # these are not ops: see special.py
_SPECIAL = {
    "index": "index(): this thread's NumPy index: an int in one dimension, else a tuple.",
    "shared": "shared(shape, dtype): an array of zeros that the threads of a block share.",
    "local": "local(shape, dtype): an array of zeros that belongs to one thread.",
    "barrier": "barrier(): waits for the block's threads, and orders their earlier accesses.",
    "unroll": "unroll(range(n), when=True): repeats the loop's body at compile time.",
    "bitcast": "bitcast(v, dtype): the same bits as a value of another type of that size.",
    "clamp": "clamp(x, low, high): x, or the end of the range that it passes.",
    "where": "where(condition, a, b): a or b. Both are evaluated.",
    "erfc": "erfc(x): 1 - erf(x), accurate for large x.",
    "lgamma": "lgamma(x): the logarithm of the magnitude of the gamma function.",
    "asinh": "asinh(x): the number with this hyperbolic sine.",
    "acosh": "acosh(x): the positive number with this hyperbolic cosine.",
    "atanh": "atanh(x): the number with this hyperbolic tangent.",
    "mat": "mat(row, row, ...): a small matrix. Each row is a tuple, a vector or an array's row.",
    "cross": "cross(a, b): the cross product of two vectors of 3.",
    "norm": "norm(v): the square root of the sum of the squares of a vector's or a row's items.",
    "vec": "vec(a, b, ...): a vector of 2 to 16 numbers. vec(a, width=n) repeats one.",
    "load": "load(a, index, width): a vector of the elements from a[index] along the last axis.",
    "store": "store(a, index, v): writes a vector to the elements from a[index] on.",
    "dot": "dot(a, b): the product of two vectors, rows or matrices, as is a @ b.",
}
_ATOMIC = {
    "add": "atomic.add(a, index, v): adds v to a[index].",
    "sub": "atomic.sub(a, index, v): subtracts v from a[index].",
    "min": "atomic.min(a, index, v): keeps the smaller of a[index] and v.",
    "max": "atomic.max(a, index, v): keeps the larger of a[index] and v.",
    "and_": "atomic.and_(a, index, v): a[index] &= v.",
    "or_": "atomic.or_(a, index, v): a[index] |= v.",
    "xor": "atomic.xor(a, index, v): a[index] ^= v.",
    "exch": "atomic.exch(a, index, v): stores v in a[index].",
    "cas": "atomic.cas(a, index, old, new): stores new in a[index] if that has the bits of old.",
}
_SUBGROUP = {
    "sum": "subgroup.sum(v): the sum of the lanes' values.",
    "min": "subgroup.min(v): the smallest of the lanes' values.",
    "max": "subgroup.max(v): the largest of the lanes' values.",
    "prefix_sum": "subgroup.prefix_sum(v, exclusive=False): the sum over lanes up to this one.",
    "broadcast": "subgroup.broadcast(v, lane=0): the value of one lane, for all.",
    "shuffle": "subgroup.shuffle(v, lane): the value of that lane.",
    "shuffle_xor": "subgroup.shuffle_xor(v, mask): the value of lane subgroup.lane ^ mask.",
    "shuffle_up": "subgroup.shuffle_up(v, delta): the value of lane subgroup.lane - delta.",
    "shuffle_down": "subgroup.shuffle_down(v, delta): the value of lane subgroup.lane + delta.",
    "any": "subgroup.any(condition): whether it holds in any lane.",
    "all": "subgroup.all(condition): whether it holds in every lane.",
    "ballot": "subgroup.ballot(condition): a u32 whose bit k is set if it holds in lane k.",
}
_RANDOM = {
    "uniform": "random.uniform(seed, counter): a float in [0, 1) that depends on these two alone.",
    "normal": "random.normal(seed, counter): a float from the standard normal distribution.",
    "integers": "random.integers(seed, counter, low, high): an int from low up to, but not, high.",
    "stream": "random.stream(seed, counter): its uniform(), normal() and integers(low, high) each "
    "give the next number.",
}
COORDINATES = {
    Quantity.THREAD_IDX: "this thread's position in its block",
    Quantity.BLOCK_IDX: "this block's position in the grid",
    Quantity.BLOCK_DIM: "the number of threads in a block",
    Quantity.GRID_DIM: "the number of blocks in the grid",
    Quantity.GLOBAL_IDX: "block_idx * block_dim + thread_idx: this thread's position in the launch",
}

NAMES: Mapping[str, object] = {
    **{name: _maths(OPS[name]) for name in MATHS},
    **{name: _intrinsic(name, help) for name, help in _SPECIAL.items()},
    **{
        q.value: _documented(Coordinates(q), help, _EXAMPLES[q.value])
        for q, help in COORDINATES.items()
    },
    **{name: _class_of(t) for t in Type if t is not Type.BOOL for name in (t.value, t.dtype_name)},
    **{kind.__name__: kind for kind in (np.complex64, np.complex128)},
    "atomic": _namespace("atomic", _ATOMIC),
    "subgroup": _namespace("subgroup", _SUBGROUP, size=SUBGROUP_SIZE, lane=Quantity.LANE),
    "random": _namespace("random", _RANDOM),
    "Comptime": Comptime,
}

# For the helpers that we write in the language: its names, and some that users have no need of.
own: Any = ModuleType("playground")
_OWN = "warp_barrier", "random_word", "tabulate"
vars(own).update(NAMES, **{name: Intrinsic(name) for name in _OWN})
