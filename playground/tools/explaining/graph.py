"""A replayed graph as named formulas, kernel by kernel."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from playground.compiler.ir.types import dtype_kind
from playground.tensors.graph import Apply, GraphSnapshot, Number, Operation, View
from playground.tensors.layout import Layout, Shape, broadcast, c_order, indexed, transposed
from playground.tensors.replay import identity, is_plain_copy
from playground.tensors.storage import Stored
from playground.tools.explaining.result import Value, ValueKind

_SYMBOLS = {
    **{"add": "+", "subtract": "-", "multiply": "*", "divide": "/", "power": "**"},
    **{"floor_divide": "//", "remainder": "%", "left_shift": "<<", "right_shift": ">>"},
    **{"less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">="},
    **{"equal": "==", "not_equal": "!=", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^"},
}


def variable_names(scopes: Iterable[Mapping[str, object]]) -> dict[int, str]:
    """By the serial of the node that each holds. Earlier scopes come first."""
    whole: dict[int, str] = {}
    viewed: dict[int, str] = {}
    for scope in scopes:
        for name, value in list(scope.items()):
            # IPython keeps every output under a name such as _3.
            if isinstance(name, str) and name[:1] != "_" and issubclass(type(value), Stored):
                assert isinstance(value, Stored)
                if dtype_kind(value.dtype) in "cV":
                    continue
                node = value.storage.node
                if value.is_whole and value.shape == node.shape:
                    whole.setdefault(node.serial, name)
                elif value.is_whole:
                    viewed[node.serial] = name
                else:
                    viewed.setdefault(node.serial, f"{name}.base")
    return viewed | whole


class Graph:
    def __init__(self, names: Mapping[int, str], results: Sequence[GraphSnapshot]) -> None:
        self.values: list[Value] = []
        self.nameless: list[str] = []  # the inputs that no variable holds
        self._names, self._results = dict(names), set(map(identity, results))
        self._counts = {prefix: itertools.count(1) for prefix in ("input", "v")}
        self._stored: dict[object, int] = {}
        self._steps: dict[object, int] = {}
        self._stage = -1

    def add_stage(self, outputs: Sequence[GraphSnapshot]) -> None:
        """Adds the outputs, and every step between them and the arrays in memory."""
        self._stage, self._steps = self._stage + 1, {}
        for output in sorted(outputs, key=lambda snapshot: snapshot.serial):
            key = identity(output)
            self._stored[key] = self._add(output, stored=True)

    def _place(self, snapshot: GraphSnapshot, reader: GraphSnapshot) -> int:
        key = identity(snapshot)
        if key in self._stored:
            return self._stored[key]
        if _is_implied(snapshot, reader):
            return self._place(snapshot.operands[0], reader)
        known = self._steps if snapshot.recipe else self._stored
        if key not in known:
            known[key] = self._add(snapshot, stored=False)
        return known[key]

    def _add(self, snapshot: GraphSnapshot, stored: bool) -> int:
        words, operands = [], []
        for operand in snapshot.operands:
            if isinstance(operand.recipe, Number):
                words.append(str(operand.recipe.value).removesuffix(".0"))
            else:
                operands.append(self._place(operand, snapshot))
                words.append(self.values[operands[-1]].name)
        kind: ValueKind = "view" if isinstance(snapshot.recipe, View) else "step"
        if stored:
            kind = "result" if identity(snapshot) in self._results else "stored"
        self.values.append(
            Value(
                kind=kind if snapshot.recipe else "input",
                name=self._name(snapshot),
                formula=_formula(snapshot, words),
                type=f"{snapshot.dtype} {snapshot.shape}",
                operands=tuple(dict.fromkeys(operands)),
                stage=self._stage,
            )
        )
        return len(self.values) - 1

    def _name(self, snapshot: GraphSnapshot) -> str:
        if snapshot.serial not in self._names:
            prefix = "v" if snapshot.recipe else "input"
            fresh = (f"{prefix}{number}" for number in self._counts[prefix])
            self._names[snapshot.serial] = next(n for n in fresh if n not in self._names.values())
            if not snapshot.recipe:
                self.nameless.append(self._names[snapshot.serial])
        return self._names[snapshot.serial]


def _formula(snapshot: GraphSnapshot, words: Sequence[str]) -> str:
    match snapshot.recipe:
        case Apply(name="astype"):
            name = str(snapshot.dtype)
        case Apply(name=name) if name in _SYMBOLS and len(words) == 2:
            first = f"({words[0]})" if name == "power" and words[0][0] == "-" else words[0]
            return f"{first} {_SYMBOLS[name]} {words[1]}"
        case Apply(name=name) | Operation(name=name):
            pass
        case View(layout=layout):
            return view_text(words[0], layout, snapshot.operands[0].shape)
        case _:
            return ""
    return f"{name}({', '.join(words)})"


def _is_implied(snapshot: GraphSnapshot, reader: GraphSnapshot) -> bool:
    """Whether it is a view or a copy that operators and ops add without the user's writing it."""
    if not isinstance(snapshot.recipe, View):
        return is_plain_copy(snapshot)
    view = snapshot.recipe.layout, snapshot.operands[0].shape
    return is_broadcast(*view) or (isinstance(reader.recipe, Operation) and is_reshape(*view))


def is_broadcast(view: Layout, source: Shape) -> bool:
    pairs = zip(reversed(source), reversed(view.shape), strict=False)
    spreads = len(source) <= len(view.shape) and all(own in (1, wanted) for own, wanted in pairs)
    return spreads and view == broadcast(c_order(source), view.shape)


def is_reshape(view: Layout, source: Shape) -> bool:
    return view.is_all_of(math.prod(source))


def view_text(name: str, view: Layout, source: Shape) -> str:
    """The view as NumPy would write it. A layout does not record how it was made."""
    whole = c_order(source)
    if is_reshape(view, source):
        return f"{name}.reshape({', '.join(map(str, view.shape)) or ()})"
    if is_broadcast(view, source):
        return f"broadcast_to({name}, {view.shape})"
    if view.size and sorted(view.strides) == sorted(whole.strides):
        order = sorted(range(len(source)), key=whole.strides.__getitem__)
        ranks = np.argsort(np.argsort(view.strides, kind="stable"))
        axes = [order[rank] for rank in ranks]
        if transposed(whole, axes) == view:
            return f"{name}.T" if len(axes) == 2 else f"{name}.transpose{tuple(axes)}"
    if view.size and indexed(whole, key := _key(view, whole)) == view:
        parts = [_part(part, length) for part, length in zip(key, source, strict=True)]
        while parts[-1] == ":":
            parts.pop()
        return f"{name}[{', '.join(parts)}]"
    return f"view({name}, {view.shape})"


def _key(view: Layout, whole: Layout) -> tuple[int | slice, ...]:
    """A guess at the index that gives the view."""
    left = list(zip(view.shape, view.strides, strict=True))
    key: list[int | slice] = []
    starts = map(int, np.unravel_index(view.first, whole.shape))
    for start, unit in zip(starts, whole.strides, strict=True):
        if left and left[0][0] == 1:
            key.append(slice(start, start + left.pop(0)[0], 1))
        elif left and unit and abs(left[0][1]) >= unit:
            count, stride = left.pop(0)
            step = stride // unit
            stop = start + step * (count - 1) + (1 if step > 0 else -1)
            key.append(slice(start, stop if stop >= 0 else None, step))
        else:
            key.append(start)
    return tuple(key)


def _part(part: int | slice, length: int) -> str:
    if isinstance(part, int):
        return str(part)
    chosen = range(length)[part]
    start = "" if part.start == range(length)[:: part.step][0] else part.start
    stop = "" if chosen == range(length)[part.start :: part.step] else part.stop
    return f"{start}:{stop}" if part.step == 1 else f"{start}:{stop}:{part.step}"
