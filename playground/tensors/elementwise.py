"""Element-wise work as nodes, with NumPy's broadcasting, result dtypes and errors."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import dtype_kind, type_of_dtype
from playground.tensors import spellings
from playground.tensors.backlog import limit_pending
from playground.tensors.graph import Apply, Node, Number, View, viewed
from playground.tensors.layout import Shape, broadcast, c_order
from playground.tensors.places import Place, common_place, home

# A Python int or float is weak: it takes the type of the other operand.
Operand = Node | np.generic | int | float
_BOOL, _SIGNED, _UNSIGNED = np.dtype(bool), np.dtype(np.int64), np.dtype(np.uint64)
# These have no ufunc in NumPy, and take the types of the one given here.
_LIKE = {"erf": np.exp, "sigmoid": np.exp, "rsqrt": np.exp}


class Unsupported(Exception):
    """NumPy can do this, but a kernel cannot."""


def place_of(operands: Sequence[Operand]) -> Place:
    try:
        return common_place([operand.place for operand in operands if type(operand) is Node])
    except LaunchError:  # they may agree once tensors too large for the GPU count as on cpu
        nodes = [viewed(operand) for operand in operands if type(operand) is Node]
        return common_place([Place(home(node.place, node.nbytes)) for node in nodes])


def shape_of(operands: Sequence[Operand]) -> Shape:
    shapes = [operand.shape for operand in operands if type(operand) is Node and operand.shape]
    if not shapes or shapes.count(shapes[0]) == len(shapes):
        return shapes[0] if shapes else ()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(str(shape).replace(" ", "") for shape in shapes)
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def build(
    recipe: Apply,
    operands: Sequence[Node],
    dtype: np.dtype[Any],
    shape: Shape | None = None,
    place: Place | None = None,
) -> Node:
    """The shape and the place follow from the operands, unless they are given."""
    shape = shape_of(operands) if shape is None else shape
    spread = [
        operand
        if operand.shape == shape or type(operand.recipe) is Number
        else view(operand, View(broadcast(c_order(operand.shape), shape)))
        for operand in operands
    ]
    return limit_pending(Node(recipe, tuple(spread), shape, dtype, place or place_of(operands)))


def view(node: Node, recipe: View) -> Node:
    return Node(recipe, (node,), recipe.layout.shape, node.dtype, node.place)


def converted(operand: Operand, dtype: np.dtype[Any], place: Place) -> Node:
    if not isinstance(operand, Node):
        return Node(Number(dtype.type(operand)), (), (), dtype, place)
    if operand.dtype == dtype:
        return operand
    return build(spellings.conversion(dtype), [operand], dtype)


def apply_ufunc(name: str, operands: Sequence[Operand], dtype: Any = None) -> Node:
    place = place_of(operands)
    if name.startswith("logical_"):
        operands = [converted(operand, _BOOL, place) for operand in operands]
    kinds: Any = tuple([getattr(operand, "dtype", type(operand)) for operand in operands])
    recipe, types, result = _resolve(name, kinds, None if dtype is None else np.dtype(dtype))
    known = _decided_by_range(name, operands, types) if name in spellings.COMPARISONS else None
    if known is not None:
        number = converted(known, _BOOL, place)
        return build(spellings.known_comparison(name), [number], result, shape_of(operands))
    nodes = [converted(o, type, place) for o, type in zip(operands, types, strict=True)]
    if name == "power" and dtype_kind(result) == "f" and nodes[1].size == 1:
        recipe = spellings.shared_power(result)
    return build(recipe, nodes, result, place=place)


@lru_cache(maxsize=1024)
def _resolve(
    name: str, kinds: tuple[Any, ...], wanted: np.dtype[Any] | None
) -> tuple[Apply, tuple[np.dtype[Any], ...], np.dtype[Any]]:
    """The op, the dtypes that its operands are cast to, and that of its result."""
    if name not in _LIKE and not hasattr(np, name):  # a function that only the language has
        op = OPS[name]
        common = np.result_type(*(kind(0) if isinstance(kind, type) else kind for kind in kinds))
        if op.rule in (Rule.FLOAT, Rule.FLOAT_TEST):
            common = _resolve("exp", (common,), None)[2]
        result = _BOOL if op.rule in (Rule.COMPARISON, Rule.FLOAT_TEST) else common
        return spellings.ufunc(name, (common,) * op.arity, result), (common,) * op.arity, result
    ufunc = _LIKE.get(name) or getattr(np, name)
    fixed: Any = {} if wanted is None else {"signature": (*[None] * ufunc.nin, wanted)}
    *types, result = ufunc.resolve_dtypes((*kinds, None), **fixed)
    if any(type_of_dtype(type) is None for type in (*types, result)):
        raise Unsupported(f"a tensor cannot hold {result}")
    return spellings.ufunc(name, tuple(types), result), tuple(types), result


def _decided_by_range(
    name: str, operands: Sequence[Operand], types: Sequence[np.dtype[Any]]
) -> bool | None:
    """The result of comparing any integer of a type with a Python int beyond that type."""
    for operand, type in zip(operands, types, strict=True):
        if isinstance(operand, int) and type.kind in "iu":
            limits = np.iinfo(type)
            if not limits.min <= operand <= limits.max:
                samples = (o if o is operand else type.type(0) for o in operands)
                return bool(getattr(np, name)(*samples))
    return None


def _samples(operands: Sequence[Operand]) -> list[Any]:
    return [o.dtype.type(0) if isinstance(o, Node) else o for o in operands]


def where(condition: Operand, a: Operand, b: Operand) -> Node:
    place = place_of([condition, a, b])
    if type(a) is Node and type(b) is Node and a.dtype == b.dtype:
        nodes = [converted(condition, _BOOL, place), a, b]
        return build(spellings.WHERE, nodes, a.dtype, place=place)
    samples = _samples([a, b])
    dtype = np.result_type(*samples)
    # NumPy's own conversion of a number, which here may wrap where arithmetic would refuse.
    arms = [
        arm if type(arm) is Node else np.where(position == 0, *samples)[()]
        for position, arm in enumerate((a, b))
    ]
    nodes = [converted(condition, _BOOL, place), *(converted(arm, dtype, place) for arm in arms)]
    return build(spellings.WHERE, nodes, dtype, place=place)


def clip(x: Operand, low: Operand | None, high: Operand | None) -> Node:
    given = [operand for operand in (x, low, high) if operand is not None]
    place, samples = place_of(given), _samples(given)
    dtype, own, bounds = np.result_type(*samples), np.result_type(samples[0]), {}
    for name, bound in (("maximum", low), ("minimum", high)):
        if isinstance(bound, int) and own.kind in "iu":  # clamp the bound to x's type
            limits = np.iinfo(own)
            bound = max(bound, limits.min) if name == "maximum" else min(bound, limits.max)
        if bound is not None:
            bounds[name] = converted(bound, dtype, place)
    result = converted(x, dtype, place)
    for name, limit in bounds.items():
        result = apply_ufunc(name, [result, limit])
    return result if bounds else apply_ufunc("positive", [result])
