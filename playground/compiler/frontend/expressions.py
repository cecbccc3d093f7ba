"""Lowers expressions, in Python's order of evaluation."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

import numpy as np

from playground.compiler.frontend import bindings, captures, closures, lists, spills, trees
from playground.compiler.frontend.broadcasting import as_operand
from playground.compiler.frontend.calls import call, spelling
from playground.compiler.frontend.context import Context
from playground.compiler.frontend.conversions import Site, choose, truth
from playground.compiler.frontend.iterators import known_items
from playground.compiler.frontend.operators import apply, binary, comparison, limited, unary
from playground.compiler.frontend.reductions import FOLDS, OF_ARRAYS
from playground.compiler.frontend.selections import is_selection, select
from playground.compiler.frontend.structs import special_method, struct_attribute
from playground.compiler.frontend.subscripts import attribute, entries_of, subscript
from playground.compiler.frontend.values import (
    AxesError,
    Complex,
    Formatted,
    Lazy,
    Listed,
    Method,
    Range,
    Records,
    Slice,
    Static,
    Struct,
    Subscript,
    Value,
    Vector,
    Zipped,
    describe,
    has_items,
    is_array,
    is_scalar,
    is_tuple_or_list,
    map_leaves,
    rank_of,
)
from playground.compiler.ir import Type, build, nodes as ir, walk
from playground.compiler.language import Coordinates, Intrinsic, routines
from playground.compiler.lowering.scalars import Scalar, run_time_part

_T = TypeVar("_T")
# Those of NumPy's arrays and numbers, each with the function that does its work.
_PROPERTIES = {
    name: Intrinsic(own)
    for name, own in {
        "real": "real",
        "imag": "imag",
        "T": "numpy_T",
        "dtype": "numpy_dtype",
    }.items()
}
_NAMED_ALIKE = "argsort cumsum cumprod reshape ravel flatten nonzero clip round fill searchsorted"
_METHODS = {
    **{name: Intrinsic(f"numpy_{name}") for name in (*OF_ARRAYS, *_NAMED_ALIKE.split())},
    **dict.fromkeys(("conj", "conjugate"), Intrinsic("conjugate")),
    **dict.fromkeys(("copy", "astype"), Intrinsic("numpy_array")),
    **{"dot": Intrinsic("dot"), "transpose": Intrinsic("numpy_T"), "tolist": Intrinsic("list")},
    "item": Intrinsic("numpy_asarray"),
    **{name: getattr(np, name) for name in ("trace", "diagonal", "repeat", "take", "swapaxes")},
    "sort": Intrinsic("numpy_sort_in_place"),
}
_OF_LISTS = {
    "copy": list,
    "sort": _METHODS["sort"],
    "index": routines.index,
    "count": routines.count,
}


def evaluate(context: Context, node: ast.expr, use: str = "") -> Value:
    """`use` is `captures.CALLED` if the value is called, or the name after its dot."""
    value = _evaluate(context, node, use)
    return (
        spills.settled(Site(context, node), value)
        if type(value) in (Lazy, Listed, tuple)
        else value
    )


def _evaluate(context: Context, node: ast.expr, use: str) -> Value:
    span = context.span(node)
    context.count_expressions(span)
    match node:
        case ast.Constant(value):
            return captures.from_python(context, value, span.text, lambda: value, span)
        case ast.Name(name):
            return _name(context, name, node, use)
        case ast.Tuple(items):
            return tuple(evaluate_all(context, items))
        case ast.List(items):
            return Listed(evaluate_all(context, items))
        case ast.BinOp():
            return _binary_chain(context, node)
        case ast.UnaryOp(ast.Not(), operand):
            return build.negate(condition(context, operand))
        case ast.UnaryOp(op, operand):
            return unary(Site(context, node), op, evaluate(context, operand))
        case ast.BoolOp():
            return _logic(context, node, node.values, partial(evaluate, context))
        case ast.Compare():
            return _comparisons(context, node, evaluate(context, node.left), 0)
        case ast.IfExp(test, then, otherwise):
            arms = partial(_arm, context, then), partial(_arm, context, otherwise)
            return choose(context, condition(context, test), *arms, node)
        case ast.Attribute(base, name):
            return _attribute(Site(context, node), evaluate(context, base, name), name)
        case ast.JoinedStr():
            return _formatted(context, node)
        case ast.Subscript(base, inside):
            owner = evaluate(context, base)
            owner, entries = after(context, owner, partial(subscripts, context, inside, owner))
            if method := special_method(Site(context, node), owner, "getitem"):
                key = tuple(entry.value for entry in entries)
                return call(Site(context, node), method, [key[0] if len(key) == 1 else key], {})
            if is_selection(owner, entries):
                return select(Site(context, node), owner, entries)
            part = subscript(context, owner, entries, span)
            is_copy = rank_of(part) and lists.is_stored(Site(context, node), owner)
            return lists.copied(Site(context, node), part) if is_copy else part
        case ast.Call():
            return _call(context, node)
        case ast.Slice(lower, upper, step):
            bounds = [
                bound or ast.copy_location(ast.Constant(None), node)
                for bound in (lower, upper, step)
            ]
            return Slice(evaluate_all(context, bounds))
        case ast.NamedExpr(ast.Name(name) as target, source):
            spills.assign(context, name, evaluate(context, source), target, context.span(target))
            return _name(context, name, target, use)
        case ast.Lambda():
            return closures.define(context, node, partial(evaluate, context))
        case ast.GeneratorExp() | ast.ListComp():
            made = closures.listed(Site(context, node), _generator(context, node))
            return Listed(made) if isinstance(node, ast.ListComp) else made
    raise context.error(node, "a kernel cannot use this kind of expression here")


def _arm(context: Context, node: ast.expr) -> Value:
    return spills.with_vectors_stored(Site(context, node), evaluate(context, node), "arm")


def condition(context: Context, node: ast.expr) -> ir.Expression:
    if isinstance(node, ast.BoolOp):
        value = _logic(context, node, node.values, partial(condition, context))
    else:
        value = evaluate(context, node)
    return truth(value, context.span(node))


def after(context: Context, earlier: Value, later: Callable[[], _T]) -> tuple[Value, _T]:
    """Runs `later`. Whatever of `earlier` it would change is worked out first."""
    names = context.frame.environment
    with context.capture() as statements:
        result = later()
    if context.frame.environment is not names and statements:  # it has a :=
        changed = walk.variables_assigned(statements)

        def kept(leaf: Scalar) -> Scalar:
            return (
                context.hold(leaf) if walk.variables_read(*run_time_part(leaf)) & changed else leaf
            )

        earlier = map_leaves(earlier, kept)
    if any(isinstance(n, ir.Store | ir.Atomic | ir.Barrier) for n in walk.statements(statements)):
        earlier = context.hold_loads(earlier)
    context.emit(*statements)
    return earlier, result


def evaluate_all(context: Context, nodes: Sequence[ast.expr]) -> list[Value]:
    values: list[Value] = []
    for node in nodes:
        inner = node.value if isinstance(node, ast.Starred) else node
        earlier = tuple(values)
        held, value = after(context, earlier, partial(evaluate, context, inner))
        if held is not earlier and isinstance(held, tuple):
            values = list(held)
        if not isinstance(node, ast.Starred):
            values.append(value)
        else:
            values += unpacked(Site(context, node), value)
        limited(Site(context, node), tuple(values))
    return values


def unpacked(site: Site, value: Value) -> tuple[Value, ...]:
    """The items of a tuple, of a short row, or of coordinates such as `thread_idx`."""
    if isinstance(value, Static) and isinstance(value.thing, Coordinates):
        return tuple(attribute(site.context, value, axis, site.span) for axis in "xyz")
    if is_array(value):
        as_operand(site, value)
    elif not (has_items(value) or isinstance(value, Range | Zipped)):
        raise AxesError(f"* unpacks a tuple, not {describe(value)}", site.span)
    return known_items(site, value)


def subscripts(context: Context, inside: ast.expr, owner: Value = ()) -> list[Subscript]:
    """The entries between brackets. A tuple among them, such as `index()`, gives several."""
    written = inside.elts if isinstance(inside, ast.Tuple) else [inside]
    nodes = [node.value if isinstance(node, ast.Starred) else node for node in written]
    if nodes and isinstance(nodes[-1], ast.Constant) and nodes[-1].value is ...:
        nodes.pop()
    pairs = list(zip(evaluate_all(context, nodes), nodes, strict=True))
    count = sum(len(value) if type(value) is tuple else 1 for value, _ in pairs)

    def entries(value: Value, node: ast.expr) -> list[Subscript]:
        # To NumPy, a tuple beside other indices is a list. Here it is if it could be nothing else.
        is_excess = type(value) is tuple and len(pairs) > 1 and count > rank_of(owner) > 0
        is_list = isinstance(value, Listed) or (is_excess and captures.is_plain(value))
        if is_list and node in written:
            return [Subscript(value, context.span(node))]
        return entries_of(context, value, node)

    return [entry for pair in pairs for entry in entries(*pair)]


def _attribute(site: Site, base: Value, name: str) -> Value:
    if name in _OF_LISTS and (is_tuple_or_list(base) or lists.is_stored(site, base)):
        return Method((Static(_OF_LISTS[name]), base))
    is_field = isinstance(base, Records) and name in base.names
    is_number = is_scalar(base) or isinstance(base, Complex)
    if (rank_of(base) or is_number) and not is_field:
        if name in _PROPERTIES and not (name == "dtype" and not isinstance(base, Lazy)):
            return call(site, Static(_PROPERTIES[name]), [base], {})
        if name in _METHODS and (name != "astype" or not is_number):
            return Method((Static(_METHODS[name]), base))
    if not isinstance(base, Struct):
        return attribute(site.context, base, name, site.span)
    found, is_property = struct_attribute(site, base, name)
    return call(site, found, [], {}) if is_property else found


def _formatted(context: Context, node: ast.JoinedStr) -> Formatted:
    gaps = [part for part in node.values if isinstance(part, ast.FormattedValue)]
    values = iter(evaluate_all(context, [gap.value for gap in gaps]))
    pieces: list[Value] = []
    for part in node.values:
        if isinstance(part, ast.FormattedValue):
            spec = evaluate(context, part.format_spec) if part.format_spec else Static("")
            pieces.append((next(values), Static(chr(max(0, part.conversion)).strip("\0")), spec))
        else:
            pieces.append(evaluate(context, part))
    return Formatted(pieces)


def _binary_chain(context: Context, node: ast.BinOp) -> Value:
    chain = [node]
    while isinstance(chain[-1].left, ast.BinOp):
        chain.append(chain[-1].left)
    value = evaluate(context, chain[-1].left)
    for link in reversed(chain):
        value, right = after(context, value, partial(evaluate, context, link.right))
        site = Site(context, link)
        value = spills.settled(site, binary(site, link.op, value, right))
    return value


def _name(context: Context, name: str, node: ast.expr, use: str) -> Value:
    span = context.span(node)
    with closures.scope_of(context, name) as is_local:
        value = bindings.read(context, name, span) if is_local else None
    if is_local:
        # A number cannot be called, so `max = max(a, b)` can only mean the function.
        hidden = captures.means_language(name, use) and context.dialect.language_names_first
        if value is not None and not (hidden and (is_scalar(value) or isinstance(value, Vector))):
            if name in context.frame.definition.locals:
                context.frame.reads.append((name, value))
            return value
        if not hidden:
            raise context.error(
                node,
                f"{name} is read before anything is assigned to it",
                f"Give it a first value above, such as {name} = 0. A name that the function "
                "assigns anywhere is its own, never a global.",
            )
    return captures.lookup(context, name, span, use)


def _logic(
    context: Context, node: ast.BoolOp, operands: list[ast.expr], lower: Callable[[ast.expr], Value]
) -> Value:
    if len(operands) == 1:
        return lower(operands[0])
    # Both operators are associative, and halves keep a long chain shallow.
    half = (len(operands) + 1) // 2 if len(operands) > 8 else len(operands) - 1
    left = _logic(context, node, operands[:half], lower)
    right = partial(_logic, context, node, operands[half:], lower)
    is_and, span = isinstance(node.op, ast.And), context.span(node)
    if isinstance(left, ir.Node) and left.type is Type.BOOL:
        decided: Value = build.const(not is_and, Type.BOOL, span)
    else:
        left = decided = map_leaves(left, context.reusable)
    if is_and:
        return choose(context, truth(left, span), right, lambda: decided, node)
    return choose(context, truth(left, span), lambda: decided, right, node)


def _comparisons(context: Context, node: ast.Compare, left: Value, position: int) -> Value:
    span = context.span(node)
    left, right = after(context, left, partial(evaluate, context, node.comparators[position]))
    if position == len(node.ops) - 1:
        return comparison(Site(context, node), node.ops[position], left, right)
    right = map_leaves(right, context.reusable)
    holds = truth(comparison(Site(context, node), node.ops[position], left, right), span)
    rest = partial(_comparisons, context, node, right, position + 1)
    return truth(choose(context, holds, rest, lambda: truth(0, span), node), span)


def _generator(context: Context, node: closures.Comprehension) -> Any:
    first = evaluate(context, node.generators[0].iter)
    return closures.Generator([first]).marked(node=node, frame=context.frame)


_MAPS: WeakKeyDictionary[ast.Call, ast.GeneratorExp] = WeakKeyDictionary()


def _as_generator(context: Context, node: ast.Call) -> ast.GeneratorExp:
    """`map(f, a, b)` is `(f(u, v) for u, v in zip(a, b))`."""
    if len(node.args) < 2 or node.keywords or ast.Starred in map(type, node.args):
        raise context.error(node, "map() takes a function and what to apply it to")
    if node not in _MAPS:
        function, *rows = node.args
        taken = [part.id for part in ast.walk(function) if isinstance(part, ast.Name)]
        names = [f"item{n}" for n in range(len(taken) + len(rows)) if f"item{n}" not in taken]
        names = names[: len(rows)]
        zipped = ast.Call(ast.Constant(cast(Any, zip)), rows, [])
        clause = ast.comprehension(trees.expression(names, ast.Store), zipped, [], 0)
        made = ast.GeneratorExp(ast.Call(function, [*map(trees.expression, names)], []), [clause])
        _MAPS[node] = ast.fix_missing_locations(ast.copy_location(made, node))
    return _MAPS[node]


def _call(context: Context, node: ast.Call) -> Value:
    callee = evaluate(context, node.func, captures.CALLED)
    if spelling(callee) == "map":
        return _evaluate(context, _as_generator(context, node), "")
    names = [keyword.arg for keyword in node.keywords if keyword.arg]
    if len(names) < len(node.keywords):
        raise context.error(node, "a kernel cannot use **", "Name each argument.")
    arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
    first, is_fold = next(iter(node.args), None), spelling(callee) in FOLDS
    alone = len(node.args) == 1 or spelling(callee) == "sum"
    if is_fold and isinstance(first, ast.Call) and getattr(first.func, "id", "") == "map":
        is_pythons = spelling(evaluate(context, first.func, captures.CALLED)) == "map"
        first = _as_generator(context, first) if is_pythons else first
    if is_fold and alone and isinstance(first, ast.GeneratorExp | ast.ListComp):
        items = _generator(context, first)
        items, values = after(context, items, partial(evaluate_all, context, arguments[1:]))
        values.insert(0, items)
    else:
        callee, values = after(context, callee, partial(evaluate_all, context, arguments))
    count = len(values) - len(names)
    keywords = dict(zip(names, values[count:], strict=True))
    return apply(Site(context, node), callee, values[:count], keywords)
