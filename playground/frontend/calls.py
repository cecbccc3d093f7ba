"""Calls: of the language's functions, their NumPy and `math` spellings, casts and helpers."""

from __future__ import annotations

import ast
import inspect
import math
import sys
from collections.abc import Callable
from functools import cache, partial, reduce
from types import FunctionType

import numpy as np

from playground.diagnostics import CompileError
from playground.frontend import outside
from playground.frontend.arithmetic import operate
from playground.frontend.context import Context
from playground.frontend.conversions import as_scalar, convert
from playground.frontend.definition import MISSING, read_definition
from playground.frontend.functions import FUNCTIONS, Call
from playground.frontend.values import Static, Value, describe
from playground.ir.ops import OPS
from playground.ir.types import Type
from playground.language import MATHS, Intrinsic

_NUMPY_NAMES = {
    **{name: name for name in (*MATHS, "add", "subtract", "multiply", "divide", "floor_divide")},
    **{name: name for name in ("negative", "where", "square", "radians", "degrees")},
    "mod": "modulo",
    "fabs": "abs",
    "round": "rint",
    "around": "rint",
    "clip": "clamp",
    "deg2rad": "radians",
    "rad2deg": "degrees",
    "finfo": "finfo",
    "iinfo": "iinfo",
}
_MATH_NAMES = {
    **{name: name for name in (*MATHS, "radians", "degrees")},
    **{name: f"whole_{name}" for name in ("floor", "ceil", "trunc")},
    "pow": "float_pow",
    "fabs": "abs",
}
_PYTHON = (len, min, max, round, int, float, bool, range, divmod, abs, pow)
_SPELLINGS: dict[int, str] = {
    **{id(getattr(np, n)): own for n, own in _NUMPY_NAMES.items() if hasattr(np, n)},
    **{id(getattr(math, n)): own for n, own in _MATH_NAMES.items() if hasattr(math, n)},
    **{id(function): function.__name__ for function in _PYTHON},
}

_ALLOCATE = "Pass arrays in as arguments, or use local(shape, dtype) or shared(shape, dtype)."
_LOOP = "A thread works on single elements. Loop over them, and keep a running value."
_COUNT = "Loop over a range, as in for k in range(len(a)) or range(n - 1, -1, -1)."
_ADVICE = {
    "print": "Store the value in an array; the widget shows it.",
    **dict.fromkeys(("zeros", "ones", "empty", "full", "array", "zeros_like", "list"), _ALLOCATE),
    **dict.fromkeys(("sum", "mean", "dot", "matmul", "any", "all", "prod", "argmax"), _LOOP),
    **dict.fromkeys(("max", "min"), "Use the built-in max and min on single values, in a loop."),
    **dict.fromkeys(("enumerate", "zip", "reversed", "arange"), _COUNT),
}


def call(
    context: Context, callee: Value, args: list[Value], keywords: dict[str, Value], node: ast.Call
) -> Value:
    site = Call(context, node)
    title = site.context.span(node.func).text
    if isinstance(callee, Type):
        return _invoke(partial(_cast, callee), site, title, args, keywords)
    if not isinstance(callee, Static) or not callable(function := callee.thing):
        hint = "Index an array with square brackets." if "array" in describe(callee) else ""
        raise context.error(node.func, f"{describe(callee)} cannot be called", hint)
    name = function.name if isinstance(function, Intrinsic) else _SPELLINGS.get(id(function))
    if name in FUNCTIONS:
        return _invoke(FUNCTIONS[name], site, title, args, keywords)
    if name:
        return _apply_op(site, name, title, args, keywords)
    package = (getattr(function, "__module__", None) or "").partition(".")[0]
    library = package in ("numpy", "scipy", "torch") or package in sys.stdlib_module_names
    if isinstance(function, FunctionType) and not library:
        return _call_helper(site, function, args, keywords)
    if type(function).__name__ in ("Kernel", "CPUDispatcher"):
        hint = "A helper is a plain def, with no decorator, above the kernel or in another cell."
    else:
        general = "A kernel can call the language's functions and your own plain Python functions."
        hint = _ADVICE.get(getattr(function, "__name__", ""), general)
    raise context.error(node.func, f"{title} cannot be called in a kernel", hint)


def _cast(type: Type, call: Call, value: Value, /) -> Value:
    if isinstance(value, Static) and isinstance(value.thing, str) and type.is_float:
        value = FUNCTIONS["float"](call, value)
    return convert(as_scalar(value, call.span), type, call.span)


_signature = cache(inspect.signature)


def _invoke(
    function: Callable[..., Value],
    site: Call,
    title: str,
    args: list[Value],
    keywords: dict[str, Value],
) -> Value:
    signature = (
        inspect.signature(function) if isinstance(function, partial) else _signature(function)
    )
    try:
        signature.bind(site, *args, **keywords)
    except TypeError as problem:
        names = ", ".join(list(signature.parameters)[1:])
        raise CompileError(f"{title}(): {problem}", site.span, f"Write {title}({names}).") from None
    return function(site, *args, **keywords)


def _apply_op(
    site: Call, name: str, title: str, args: list[Value], keywords: dict[str, Value]
) -> Value:
    op = OPS[name]
    variadic = name == "hypot" and len(args) > 2
    if keywords or (len(args) != op.arity and not variadic):
        count = f"{op.arity} argument{'s' * (op.arity > 1)}"
        raise CompileError(f"{title}() takes {count} and no keywords", site.span, op.help)
    operands = site.scalars(args)
    if variadic:
        return reduce(lambda a, b: operate(site.context, name, [a, b], site.span), operands)
    return operate(site.context, name, operands, site.span)


def _call_helper(
    site: Call, function: FunctionType, args: list[Value], keywords: dict[str, Value]
) -> Value:
    context = site.context
    if any(frame.definition.function is function for frame in context.frames):
        raise CompileError(
            f"{function.__name__} calls itself, and kernels cannot recurse",
            site.span,
            "GPU threads have no call stack. Write it as a loop.",
        )
    if function not in context.memory.helpers:
        context.memory.helpers[function] = read_definition(function, site.span)
    definition = context.memory.helpers[function]
    try:
        given: dict[str, Value] = definition.signature.bind(*args, **keywords).arguments
    except TypeError as problem:
        raise CompileError(
            f"{definition.name}(): {problem}", site.span, f"It is {definition.span.text}"
        ) from None
    for parameter in definition.parameters:
        if parameter.name not in given and parameter.default is not MISSING:
            label = f"{definition.name}.{parameter.name}"
            fetch = partial(_default, function, parameter.name)
            given[parameter.name] = outside.track(
                context, (function, label), label, fetch, site.span
            )
    return context.inline(context, definition, given, site.node)


def _default(function: FunctionType, name: str) -> object:
    return inspect.signature(function, follow_wrapped=False).parameters[name].default
