"""Calls: of the language's functions, their NumPy and `math` spellings, casts and helpers."""

from __future__ import annotations

import ast
import cmath
import dataclasses
import inspect
import itertools
import math
import operator
from collections.abc import Callable
from functools import cache, partial, reduce
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import (
    broadcasting,
    captures,
    closures,
    complexes,
    numba_names,
    ordering,
    structs,
    values,
)
from playground.compiler.frontend.context import Closure
from playground.compiler.frontend.conversions import Site, as_scalar
from playground.compiler.frontend.definition import Definition, is_helper, read_definition
from playground.compiler.frontend.functions import FUNCTIONS, ON_NUMBERS
from playground.compiler.frontend.syntax import BINARY, COMPARISONS, UNARY
from playground.compiler.frontend.values import Listed, Method, Static, Value, View
from playground.compiler.ir import Type
from playground.compiler.ir.ops import MATHS, OPS, UFUNCS
from playground.compiler.language import SPECIAL_MATHS, Intrinsic, derived, formulas
from playground.compiler.lowering.scalars import convert
from playground.compiler.lowering.signature import MISSING, field_names

# NumPy's names for what is no op, or an op that the table does not define by that ufunc.
_NUMPY_NAMES = {
    **{name: name for name in ("pow", "where", "square", "radians", "degrees", "finfo", "iinfo")},
    **{"around": "numpy_round", "deg2rad": "radians", "rad2deg": "degrees"},
    **{"float_power": "float_pow", "fix": "trunc", "bitwise_count": "bit_count", "fabs": "abs"},
    **{name: name for name in ("real", "imag", "conjugate", "angle", "dot", "cross")},
    **{f"arc{name}": f"a{name}" for name in ("sinh", "cosh", "tanh")},
    **{name: own for name in dir(np) if (own := f"numpy_{name}") in FUNCTIONS | ON_NUMBERS},
    **{"matmul": "dot", "amin": "numpy_min", "amax": "numpy_max", "transpose": "numpy_T"},
    **{"copy": "numpy_array", "empty": "numpy_zeros", "empty_like": "numpy_zeros_like"},
}
_MATH_NAMES = {
    **{
        name: name
        for name in (*MATHS, *SPECIAL_MATHS, "radians", "degrees", "prod", "fsum", "gamma", "dist")
    },
    **{name: f"whole_{name}" for name in ("floor", "ceil", "trunc")},
    "pow": "float_pow",
    "fabs": "abs",
}
_OPERATORS = (*BINARY.values(), UNARY[ast.USub], UNARY[ast.Invert], *COMPARISONS.values())
_PYTHON = (len, min, max, round, int, float, bool, range, divmod, abs, pow, sum, any, all, print)
_MORE_PYTHON = (zip, enumerate, reversed, sorted, slice, tuple, ord, complex, type, isinstance, map)
SPELLINGS: dict[int, str] = {
    **{id(ufunc): op for ufunc, op in UFUNCS.items()},
    **{id(getattr(np, name)): own for name, own in _NUMPY_NAMES.items()},
    **{id(getattr(math, n)): own for n, own in _MATH_NAMES.items() if hasattr(math, n)},
    **{id(getattr(operator, f"__{method}__")): op or "dot" for op, method, *_ in _OPERATORS},
    **{id(f): f.__name__ for f in (*_PYTHON, *_MORE_PYTHON, operator.abs, dataclasses.replace)},
    **{id(f): key for name, f in vars(cmath).items() if (key := f"cmath_{name}") in ON_NUMBERS},
    **{id(cmath.phase): "angle", id(np.linalg.norm): "norm", id(list): "list"},
    id(itertools.product): "product",
}
_NUMBA_TYPES = {type.dtype_name: type for type in Type}

_RANDOM = (
    "Use random.uniform(seed, counter), or rng = random.stream(seed, i) and then rng.uniform()."
)
_TEXT = "Strings exist only at compile time. To show a value, put an f-string in a print."
_ADVICE = {
    **dict.fromkeys(("rand", "randn", "randint", "random", "uniform", "normal"), _RANDOM),
    **dict.fromkeys(("gauss", "default_rng", "standard_normal"), _RANDOM),
    "filter": "Write a generator with an if, as in sum(v for v in row if v > 0).",
    "einsum": "Write it with @, or with * and np.sum(..., axis=).",
    **dict.fromkeys(("str", "repr", "format", "chr"), _TEXT),
}


def spelling(callee: Value) -> str | None:
    """The language's own name for the function."""
    function = getattr(callee, "thing", None)
    return function.name if isinstance(function, Intrinsic) else SPELLINGS.get(id(function))


def call(site: Site, callee: Value, args: list[Value], keywords: dict[str, Value]) -> Value:
    if isinstance(callee, Method):
        return call(site, callee[0], [callee[1], *args], keywords)
    if isinstance(callee, Type):
        args = _lists_as_arrays(site, args)
        return _on_numbers(site, partial(_invoke, partial(_cast, callee), site), args, keywords)
    if (
        isinstance(callee, Static)
        and isinstance(callee.thing, np.dtype)
        and callee.thing.kind == "c"
    ):
        cast = partial(complexes.cast_to, callee.thing)
        return _on_numbers(site, partial(_invoke, cast, site), args, keywords)
    if isinstance(callee, Static) and isinstance(callee.thing, Closure):
        _refuse_recursion(site, callee.thing.definition)
        return closures.call(site, callee.thing, args, keywords)
    if method := structs.special_method(site, callee, "call"):
        return call(site, method, args, keywords)
    if not isinstance(callee, Static) or not callable(function := callee.thing):
        hint = "Index an array with square brackets." if isinstance(callee, View) else ""
        hint = "Leave out the parentheses." if values.is_scalar(callee) else hint
        raise CompileError(f"{values.describe(callee)} cannot be called", site.callee_span, hint)
    if site.context.dialect.numba_library and (text := numba_names.from_math(function)):
        return _call_helper(site, text, args, keywords)
    name = spelling(callee)
    if name == "abs" and len(args) == 1 and (method := structs.special_method(site, args[0], name)):
        return call(site, method, [], keywords)
    # Fusion passes a chain of element-wise work to a library kernel as a struct.
    if name == "load" and args and (method := structs.special_method(site, args[0], "kernel_load")):
        return call(site, method, args[1:], keywords)
    is_of_arrays = name and name.startswith("numpy_") and name in FUNCTIONS
    if is_of_arrays and not site.context.dialect.array_expressions:
        hint = "Loop over the elements. For a new array, use cuda.local.array or cuda.shared.array."
        raise CompileError(f"{site.title} cannot be called in a kernel", site.callee_span, hint)
    if name == "where" and len(args) == 1 and not keywords:
        name = "numpy_nonzero"
    if name in FUNCTIONS:
        return _invoke(FUNCTIONS[name], site, args, keywords)
    if name in ON_NUMBERS:
        return _on_numbers(site, partial(_invoke, ON_NUMBERS[name], site), args, keywords)
    if name:
        args = _lists_as_arrays(site, args)
        return _on_numbers(site, partial(_apply_op, site, name), args, keywords)
    if site.context.dialect.array_expressions:
        if text := derived.OF_NUMBERS.get(id(function)):
            return _on_numbers(site, partial(_call_helper, site, text), args, keywords)
        if text := derived.OF_ARRAYS.get(id(function)):
            return _call_helper(site, text, args, keywords)
        ufunc: Any = getattr(function, "__self__", None)
        for word in ("accumulate", "reduce", "outer") if isinstance(ufunc, np.ufunc) else ():
            if function == getattr(ufunc, word):
                return _invoke(partial(ordering.of_ufunc, word, ufunc), site, args, keywords)
    if isinstance(function, type) and field_names(function) is not None:
        return structs.construct(site, function, args, keywords)
    if isinstance(function, MethodType) and is_helper(function.__func__):
        owner = Static(function.__self__, callee.label.rpartition(".")[0])
        return call(site, Static(function.__func__), [owner, *args], keywords)
    if is_helper(function):
        return _call_helper(site, function, args, keywords)
    if text := numba_names.python_function(function):
        return _call_declared(site, text, numba_names.declared_types(function), args, keywords)
    if unwrapped := _unwrapped(site, callee):
        inner, first, defaults = unwrapped
        return call(site, inner, [*first, *args], defaults | keywords)
    if clash := captures.clash(site.title, function):
        hint = clash
    elif type(function).__name__ == "Kernel":
        hint = "A helper is a plain def, with no decorator, above the kernel or in another cell."
    else:
        general = "A kernel can call the language's functions and your own plain Python functions."
        if isinstance(function, type) and function.__module__ != "builtins":
            general = "To make values of a class in a kernel, make it a NamedTuple or a dataclass."
        elif str(getattr(function, "__module__", "")).startswith(("numpy", "scipy")):
            general = 'Write it with a loop, or with the functions that "Rows and slices" lists.'
        hint = _ADVICE.get(getattr(function, "__name__", ""), general)
    raise CompileError(f"{site.title} cannot be called in a kernel", site.callee_span, hint)


def _lists_as_arrays(site: Site, args: list[Value]) -> list[Value]:
    return [broadcasting.as_operand(site, a) if isinstance(a, Listed) else a for a in args]


def _unwrapped(site: Site, callee: Static) -> tuple[Value, list[Value], dict[str, Value]] | None:
    """The function that a callable object passes a call on to, and the arguments that it adds."""
    thing = callee.thing

    def part(label: str, fetch: Callable[[], object]) -> Value:
        key, name = (id(thing), label), f"{callee.label}.{label}"
        return captures.track(site.context, key, name, fetch, site.span)

    if type(thing) is partial:
        first = [
            part(f"args[{n}]", partial(thing.args.__getitem__, n)) for n in range(len(thing.args))
        ]
        named = {name: part(name, partial(thing.keywords.get, name)) for name in thing.keywords}
        return part("func", lambda: thing.func), first, named
    if isinstance(thing, np.vectorize) and thing.otypes is None and thing.signature is None:
        return part("pyfunc", lambda: thing.pyfunc), [], {}
    method = inspect.getattr_static(type(thing), "__call__", None)
    if is_helper(method) and not str(method.__module__).startswith(("playground.", "numba.")):
        return part("__call__", lambda: type(thing).__call__), [callee], {}
    return None


def _on_numbers(
    site: Site,
    function: Callable[[list[Value], dict[str, Value]], Value],
    args: list[Value],
    keywords: dict[str, Value],
) -> Value:
    def on_items(*items: Value) -> Value:
        named = dict(zip(keywords, items[len(args) :], strict=True))
        return function(list(items[: len(args)]), named)

    return broadcasting.item_by_item(site, on_items, [*args, *keywords.values()])


def _cast(type: Type, call: Site, value: Value, /) -> Value:
    if isinstance(value, Static) and isinstance(value.thing, str) and type.is_float:
        value = ON_NUMBERS["float"](call, value)
    return convert(as_scalar(value, call.span), type, call.span)


_signature = cache(inspect.signature)


def _invoke(
    function: Callable[..., Value], site: Site, args: list[Value], keywords: dict[str, Value]
) -> Value:
    applied = partial(function)  # which unwraps a function that is partial already
    signature, bound = _signature(applied.func), applied.args
    try:
        signature.bind(*bound, site, *args, **keywords)
    except TypeError as problem:
        is_method = len(args) == len(getattr(site.node, "args", args)) + 1
        shown = (
            f"{p.name}, ..."
            if p.kind is p.VAR_POSITIONAL
            else p.name + "=..." * (p.kind is p.KEYWORD_ONLY)
            for p in list(signature.parameters.values())[len(bound) + 1 + is_method :]
        )
        usage = f"{site.title}({', '.join(shown)})"
        is_option = not keywords.keys() <= signature.parameters.keys()
        hint = f"A kernel has no such option, only {usage}." if is_option else f"Write {usage}."
        raise site.error(f"{site.title}(): {problem}", hint) from None
    return function(site, *args, **keywords)


def _apply_op(site: Site, name: str, args: list[Value], keywords: dict[str, Value]) -> Value:
    op = OPS[name]
    variadic = name == "hypot" and len(args) > 2
    if keywords or (len(args) != op.arity and not variadic):
        count = f"{op.arity} argument{'s' * (op.arity > 1)}"
        raise site.error(f"{site.title}() takes {count} and no keywords", op.help)
    operate = partial(complexes.operate, site, name)
    return reduce(operate, args) if variadic else operate(*args)


def _call_declared(
    site: Site,
    function: FunctionType,
    types: list[str],
    args: list[Value],
    keywords: dict[str, Value],
) -> Value:
    """Calls a function of Numba's, with the casts that its signature asks for."""

    def cast(value: Value, name: str) -> Value:
        if name in ("complex64", "complex128"):
            return complexes.cast_to(np.dtype(name), site, value)
        type = _NUMBA_TYPES.get(name)
        return convert(value, type, site.span) if type and values.is_scalar(value) else value

    result, *parameters = types + [""] * (1 + len(args))
    return cast(_call_helper(site, function, list(map(cast, args, parameters)), keywords), result)


def _call_helper(
    site: Site, function: FunctionType, args: list[Value], keywords: dict[str, Value]
) -> Value:
    context = site.context
    if function not in context.memory.helpers:
        context.memory.helpers[function] = read_definition(function, site.span)
    definition = context.memory.helpers[function]
    if not numba_names.is_library(function):
        _refuse_recursion(site, definition)
    # A fused expression's listing shows the formulas that it calls.
    is_shown = function.__module__ == formulas.__name__ and not context.dialect.numba_library
    if numba_names.is_library(function) and not is_shown:
        definition = numba_names.placed_at(definition, site.span)
    try:
        given: dict[str, Value] = definition.signature.bind(*args, **keywords).arguments
    except TypeError as problem:
        raise site.error(f"{definition.name}(): {problem}", _usage(definition)) from None
    for parameter in definition.parameters:
        if parameter.name not in given and parameter.default is not MISSING:
            label = f"{definition.name}.{parameter.name}"
            key, fetch = (function, label), partial(_default, function, parameter.name)
            given[parameter.name] = captures.track(context, key, label, fetch, site.span)
    return context.inline(site, definition, given)


def _refuse_recursion(site: Site, definition: Definition) -> None:
    active = (frame.definition for frame in site.context.frames)
    if any(
        each.node is definition.node and each.function is definition.function for each in active
    ):
        raise site.error(
            f"{definition.name} calls itself, and kernels cannot recurse",
            "GPU threads have no call stack. Write it as a loop.",
        )


def _usage(definition: Definition) -> str:
    if isinstance(definition.source, numba_names.LibrarySource):
        return f"It takes {', '.join(p.name for p in definition.parameters) or 'no arguments'}."
    return f"It is {definition.span.text}"


def _default(function: FunctionType, name: str) -> object:
    return inspect.signature(function, follow_wrapped=False).parameters[name].default
