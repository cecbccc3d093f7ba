"""Resolves what a kernel reads from outside itself, and records each read as a dependency.

The language's names need no import, so a notebook often has variables with the same names. A
function of the user's always hides the language's. Data and kernels, which no kernel could call,
never do.
"""

from __future__ import annotations

import builtins
import math
import sys
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError, LaunchError, Span, suggestion
from playground.compiler.frontend import numba_names, values
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.values import (
    Complex,
    Range,
    Records,
    Static,
    Struct,
    Value,
    View,
    leaves,
)
from playground.compiler.ir import build, nodes as ir
from playground.compiler.ir.ops import MATHS
from playground.compiler.ir.text import Names
from playground.compiler.ir.types import Type, type_of_dtype
from playground.compiler.language import NAMES, Coordinates
from playground.compiler.language.cuda import Refused
from playground.compiler.lowering import signature
from playground.compiler.lowering.limits import MAX_CONSTANT_BITS, MAX_UNROLL
from playground.compiler.lowering.signature import Dependency, Resident

CALLED = "()"

_PYTHON_NAMES = ["len", "min", "max", "round", "int", "float", "bool", "range", "divmod"]
_PYTHON_NAMES += ["sum", "any", "all", "print"]
LANGUAGE = {**NAMES, **{name: getattr(builtins, name) for name in _PYTHON_NAMES}}

# Other libraries' names for functions that equal the language's. PyTorch's `sign` differs for NaN.
_EQUIVALENT = {
    "playground.tensors.ops": {"sigmoid": "sigmoid"},
    "scipy.special": {"sigmoid": "expit", **{n: n for n in ("erf", "exp2", "expm1", "log1p")}},
    "torch": {name: name for name in MATHS if name != "sign"},
}
# These modules keep a state, as no kernel can, so `random.uniform` in a kernel never means theirs.
_STATEFUL = ("random", "numpy.random")
# If all of these are defined, the user has run `from numpy import *`.
_SIGNS_OF_STAR_IMPORT = ("tril_indices_from", "may_share_memory", "busday_offset")

Fetch = Callable[[], object]
_MODULES = {"math": math, "np": np}
_FROM_CUDA = {
    "threadIdx": "thread_idx",
    "blockIdx": "block_idx",
    "blockDim": "block_dim",
    "gridDim": "grid_dim",
    "syncthreads": "barrier",
    "__syncthreads": "barrier",
    "atomicAdd": "atomic.add(a, index, v)",
    "atomicCAS": "atomic.cas(a, index, old, new)",
    "cuda": "`from playground import cuda` first",
    "printf": "print",
    "warpSize": "subgroup.size",
    "laneid": "subgroup.lane",
    **dict.fromkeys(("vec2", "vec3", "vec4", "float2", "float4"), "vec(a, b, ...)"),
    "pi": "math.pi",
    "inf": "math.inf",
    "nan": "math.nan",
}


def means_language(name: str, use: str) -> bool:
    """Whether a name can be the language's where it is `CALLED`, or has `use` after its dot."""
    if not use or name not in LANGUAGE:
        return False
    meaning = LANGUAGE[name]
    if isinstance(meaning, type | Type):
        return use in (CALLED, "type", "itemsize", "kind")
    return use == CALLED or isinstance(meaning, Coordinates) or hasattr(meaning, use)


def binding(definition: Definition, name: str, use: str) -> object:
    """The user's global or closure variable, or MISSING if this use means the language's name."""
    found = definition.outer(name)
    if found is signature.MISSING or not use or name not in LANGUAGE:
        return found
    if isinstance(found, ModuleType):
        is_users = found.__name__ not in _STATEFUL and hasattr(found, use)
    elif not means_language(name, use):
        is_users = True
    elif use == CALLED:
        is_users = _is_own_function(found, name, definition.function.__globals__)
    elif isinstance(found, type):
        is_users = hasattr(found, use) or isinstance(LANGUAGE[name], type)
    else:
        is_data = hasattr(type(found), "__array__") or type(found).__module__ == "builtins"
        is_users = not is_data and callable(getattr(found, use, None))
    return found if is_users else signature.MISSING


def _is_own_function(thing: object, name: str, variables: Mapping[str, object]) -> bool:
    if not callable(thing) or getattr(thing, "is_kernel", False) is True:
        return False
    # `from numpy import *` binds `max`, `sum` and `load` without the user's having chosen them.
    if thing is vars(np).get(name) and all(sign in variables for sign in _SIGNS_OF_STAR_IMPORT):
        return False
    return not any(
        name in names and thing is getattr(sys.modules.get(module), names[name], None)
        for module, names in _EQUIVALENT.items()
    )


def clash(title: str, function: object) -> str:
    """Advice for a function that no kernel can call, if its name hides one of the language's."""
    name = title.partition(".")[0]
    if name not in LANGUAGE:
        return ""
    package = getattr(function, "__module__", None) or type(function).__module__
    own = getattr(function, "__name__", None)
    what = f"{package}.{own}" if own else f"an object of type {type(function).__name__}"
    ours = f"pg.{title}" if name in NAMES else f"builtins.{title}"
    return (
        f"Your {title} is {what}, and it hides the language's {title}.\n"
        f"For the language's, write {ours}, or give yours another name and run `del {name}`. "
        "For your own, write it as a plain def."
    )


def lookup(context: Context, name: str, span: Span, use: str) -> Value:
    """The value of a name that is not local: the user's, the language's or a builtin."""
    definition = context.frame.definition
    # An unbound name is one dependency for all its uses, since every launch looks at each.
    found = definition.outer(name)
    contested = found is not signature.MISSING and found is not LANGUAGE.get(name, found)
    use = use if contested and context.dialect.language_names_first else ""
    fetch = partial(binding, definition, name, use) if use else partial(definition.outer, name)
    enclosed = name in definition.function.__code__.co_freevars
    key = definition.function if enclosed else id(definition.function.__globals__), name, use
    if fetch() is not signature.MISSING:
        return track(context, key, name, fetch, span)
    context.memory.dependencies[key] = Dependency(
        name, fetch, signature.fingerprint(signature.MISSING)
    )
    for table in (LANGUAGE, _MODULES, vars(builtins)):
        if name in table:
            return from_python(context, table[name], name, partial(table.get, name), span)
    known = {*LANGUAGE, *definition.locals, *definition.function.__globals__}
    hint = f"Write {_FROM_CUDA[name]}." if name in _FROM_CUDA else suggestion(name, known)
    raise CompileError(
        f"{name} is not defined", span, hint or "Define it first, or make it a parameter."
    )


def track(context: Context, key: Hashable, label: str, fetch: Fetch, span: Span) -> Value:
    """Reads a global, or a part of one, which every later launch checks for a change."""
    if key in context.global_tuples:
        return context.global_tuples[key]
    found = fetch()
    if isinstance(context.frame.definition.source, numba_names.LibrarySource):
        return from_python(context, found, label, fetch, span, (key,))
    context.memory.dependencies[key] = Dependency(label, fetch, signature.fingerprint(found))
    value = from_python(context, found, label, fetch, span, (key,))
    if not isinstance(value, Static) or isinstance(found, FunctionType | str):
        context.memory.globals_read[label] = fetch
    if values.is_tuple_or_list(value) and is_plain(value):
        context.global_tuples[key] = value
    return value


def is_plain(value: Value) -> bool:
    """Whether all its numbers are Python constants. Those have no span, so they can be cached."""
    return all(isinstance(leaf, int | float) for leaf in leaves(value))


def member(context: Context, owner: Static, name: str, span: Span) -> Value:
    thing, label = owner.thing, f"{owner.label}.{name}"
    if within := numba_names.member(thing, name):
        return _from_numba(context, within, label, span) or Static(within, label)
    if getattr(thing, name, signature.MISSING) is signature.MISSING:
        raise CompileError(
            f"{owner.label or 'this'} has no attribute {name}", span, suggestion(name, dir(thing))
        )

    def fetch() -> object:
        return getattr(thing, name, signature.MISSING)

    module = getattr(thing, "__name__", None) if isinstance(thing, ModuleType) else None
    fixed = module in ("math", "numpy", "playground") or numba_names.is_library(thing)
    if fixed or isinstance(thing, np.finfo | np.iinfo):
        return from_python(context, fetch(), label, fetch, span)
    return track(context, (id(thing), name), label, fetch, span)


def from_python(
    context: Context,
    thing: object,
    label: str,
    fetch: Fetch,
    span: Span,
    place: tuple[Hashable, ...] = (),
) -> Value:
    """`place` says where the thing was read: a dependency's key, then positions in tuples."""
    if isinstance(thing := signature.settled(thing), complex | np.complexfloating):
        parts = (
            from_python(context, part, label, fetch, span) for part in (thing.real, thing.imag)
        )
        return Complex(parts)
    if isinstance(thing, Type):
        return thing
    if signature.is_numpy_number(thing):
        return build.const(thing.item(), element_type(thing.dtype, label, span), span)
    if isinstance(thing, bool):
        return build.const(thing, Type.BOOL, span)
    if isinstance(thing, int):
        if thing.bit_length() > MAX_CONSTANT_BITS:
            raise CompileError(f"this integer has more than {MAX_CONSTANT_BITS:,} bits", span)
        return int(thing)
    if isinstance(thing, float):
        return float(thing)
    if isinstance(thing, range):
        return Range((thing.start, thing.stop, thing.step))
    if isinstance(thing, bytes) and len(thing) <= MAX_UNROLL:
        return tuple(thing)
    if isinstance(thing, np.ndarray | Resident) and (names := signature.fields_of(thing.dtype)):
        fetches = {name: partial(_field, fetch, name) for name in names}
        fields = (
            from_python(context, get(), f"{label}.{name}", get, span, (*place, name))
            for name, get in fetches.items()
        )
        return Records.of(thing.dtype, len(thing.shape), fields)
    if isinstance(thing, np.ndarray | Resident):
        element, rank = element_type(thing.dtype, label, span), array_rank(thing.shape, label, span)
        if element is Type.F64:
            context.use_float64()
        return View(implicit_array(context, place, label, fetch, element, rank))
    if isinstance(thing, tuple | list):
        if len(thing) > MAX_UNROLL or len(place) > 8:
            raise CompileError(
                f"{label} is too large to compile in; the limit is {MAX_UNROLL:,} items",
                span,
                "Make it an array with np.array(...).",
            )
        return _items(context, thing, label, fetch, span, place)
    if signature.items_of(thing) and _holds_only_numbers(thing, len(place)):
        return _items(context, thing, label, fetch, span, place)
    if isinstance(thing, np.dtype):
        return _dtype(thing, label, span)
    if isinstance(thing, type) and thing in np.sctypeDict.values():
        return _dtype(np.dtype(thing), label, span)
    return _from_numba(context, thing, label, span) or Static(thing, label)


def _field(fetch: Fetch, name: str) -> object:
    return signature.field_of(fetch(), name)


def _dtype(dtype: np.dtype[Any], label: str, span: Span) -> Value:
    fields = signature.fields_of(dtype)
    for each in fields.values():
        _dtype(each.base, label, span)
    return Static(dtype, label) if fields else element_type(dtype, label, span)


def _from_numba(context: Context, thing: object, label: str, span: Span) -> Value | None:
    if isinstance(ours := numba_names.from_cuda(thing) or thing, Refused):
        raise CompileError(ours.message, span, ours.alternative)
    if numba_names.from_cuda(thing) and not context.dialect.numba_library:
        raise CompileError(
            f"{label} is Numba's, but the kernel does not name the function that uses it",
            span,
            "Put @cuda.jit on the kernel, so that it has Numba's meaning.",
        )
    if ours is ir.Quantity.LANE:
        return context.coordinate(ir.Quantity.LANE, 0, span)
    if (dtype := numba_names.dtype_of(thing)) is not None:
        return _dtype(dtype, label, span)
    return None if ours is thing else Static(ours, label)


def _items(
    context: Context, thing: Any, label: str, fetch: Fetch, span: Span, place: tuple[Hashable, ...]
) -> Value:
    given = thing if isinstance(thing, list) else signature.items_of(thing) or []
    items = (
        from_python(context, given[n], name, partial(_item, fetch, n), span, (*place, n))
        for n, name in enumerate(signature.item_names(label, len(given), type(thing)))
    )
    if signature.field_names(type(thing)) is None:
        if not isinstance(thing, list):
            return tuple(items)
        (made := values.Listed(items)).is_fresh = False
        return made
    return Struct(type(thing), items, host=Static(thing, label))


def _item(fetch: Fetch, position: int) -> object:
    sequence: Any = fetch()
    return sequence[position]


def _holds_only_numbers(thing: object, depth: int) -> bool:
    """A dataclass that holds anything else stays an object, of which a kernel reads attributes."""
    if (items := signature.items_of(thing)) is None:
        if isinstance(thing, np.generic):
            return type_of_dtype(thing.dtype) is not None
        return isinstance(thing, float | complex) or (
            isinstance(thing, int) and thing.bit_length() <= 64
        )
    small = depth < 4 and len(items) <= MAX_UNROLL
    return small and all(_holds_only_numbers(item, depth + 1) for item in items)


def element_type(dtype: np.dtype[Any], label: str, span: Span | None) -> Type:
    if type := type_of_dtype(dtype):
        return type
    kinds = {"U": "string", "S": "string", "T": "string", "O": "object", "V": "structured"}
    hints = {
        "c": "Pass its real and imaginary parts as two arrays.",
        "M": "Pass its ticks as integers, with .view(np.int64).",
        "m": "Pass its ticks as integers, with .view(np.int64).",
        "V": "Pass each field as an array of its own.",
    }
    raise LaunchError(
        f"{label} has the dtype {kinds.get(dtype.kind, dtype.name)}, which kernels cannot use",
        span,
        hints.get(
            dtype.kind, "Convert it to bools, integers or floats of up to 64 bits with .astype()."
        ),
    )


def array_rank(shape: tuple[int, ...], label: str, span: Span) -> int:
    if len(shape) > ir.MAX_RANK:
        raise LaunchError(
            f"{label} has {len(shape)} axes; the limit is {ir.MAX_RANK}", span, "Reshape it."
        )
    return len(shape)


def implicit_array(
    context: Context,
    key: Hashable,
    label: str,
    fetch: Fetch,
    type: Type,
    rank: int,
    shape: tuple[int, ...] = (),
    value_range: tuple[int, int] | None = None,
) -> ir.Array:
    """A read-only argument that the caller does not pass. `shape` is given if it cannot change."""
    memory = context.memory
    if key not in memory.arrays:
        parameters = (parameter.name for parameter in context.frames[0].definition.parameters)
        name = Names([*parameters, *(array.name for array in memory.global_arrays)]).fresh(label)
        array = ir.Array(name, type, ir.Space.GLOBAL, rank, shape, value_range=value_range)
        memory.arrays[key] = array
        memory.global_arrays[array] = fetch
    return memory.arrays[key]
