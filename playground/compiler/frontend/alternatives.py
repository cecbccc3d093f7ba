"""Arrays that are chosen at run time, as Numba's kernels may: each use picks among them all."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import cast

from playground.compiler.diagnostics import Span
from playground.compiler.frontend.values import Alternatives, Value, View, like, map_leaves, outline
from playground.compiler.ir import build
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import Type
from playground.compiler.lowering.builder import Builder


def _options(value: View | Alternatives, span: Span) -> dict[object, tuple[ir.Expression, View]]:
    if isinstance(value, View):
        value = Alternatives((build.const(True, Type.BOOL, span),), (value,))
    seen: Counter[object] = Counter()
    found = {}
    for flag, view in zip(value.flags, value.views, strict=True):
        seen[outline(view)] += 1
        found[outline(view), seen[outline(view)]] = flag, view
    return cast(dict[object, tuple[ir.Expression, View]], found)


def united(value: Value, model: Value, span: Span) -> Value:
    """The value, with each array in it given the options that the model has there, in its order."""
    if isinstance(value, tuple) and isinstance(model, tuple) and len(value) == len(model):
        return like(value, (united(*pair, span) for pair in zip(value, model, strict=True)))
    if not (isinstance(value, View | Alternatives) and isinstance(model, View | Alternatives)):
        return value
    if outline(value) == outline(model) or (value.rank, value.type) != (model.rank, model.type):
        return value
    never, zero = build.const(False, Type.BOOL, span), build.const(0, Type.I64, span)
    absent = {
        key: (never, cast(View, map_leaves(view, lambda _: zero)))
        for key, (_, view) in _options(model, span).items()
    }
    flags, views = zip(*(absent | _options(value, span)).values(), strict=True)
    return Alternatives(flags, views)


def picked(value: Alternatives, of: Callable[[View], ir.Expression], span: Span) -> ir.Expression:
    result = of(value.views[-1])
    for flag, view in zip(value.flags[-2::-1], value.views[-2::-1], strict=True):
        result = build.choice(flag, of(view), result, span)
    return result


def for_chosen(
    builder: Builder, value: View | Alternatives, emit: Callable[[View], None], span: Span
) -> None:
    """Emits statements for each array that the value may be, under that array's flag."""
    if isinstance(value, View) or len(value.views) == 1:
        emit(value if isinstance(value, View) else value.views[0])
        return
    with builder.branch(value.flags[0], span):
        emit(value.views[0])
    with builder.otherwise():
        for_chosen(builder, Alternatives(value.flags[1:], value.views[1:]), emit, span)
