"""A replayed graph as named formulas, kernel by kernel."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

from playground.tensors.graph import Apply, GraphSnapshot, Number, Operation, View
from playground.tensors.replay import identity, is_plain_copy
from playground.tensors.storage import Stored
from playground.tools.explaining.result import Kind, Value
from playground.tools.explaining.view_names import is_broadcast, is_reshape, spelt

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
        """All that they need, back to what is in memory, is part of the stage."""
        self._stage, self._steps = self._stage + 1, {}
        for output in sorted(outputs, key=lambda sketch: sketch.serial):
            key = identity(output)
            self._stored[key] = self._add(output, stored=True)

    def _place(self, sketch: GraphSnapshot, reader: GraphSnapshot) -> int:
        key = identity(sketch)
        if key in self._stored:
            return self._stored[key]
        if _is_implied(sketch, reader):
            return self._place(sketch.operands[0], reader)
        known = self._steps if sketch.recipe else self._stored
        if key not in known:
            known[key] = self._add(sketch, stored=False)
        return known[key]

    def _add(self, sketch: GraphSnapshot, stored: bool) -> int:
        words, operands = [], []
        for operand in sketch.operands:
            if isinstance(operand.recipe, Number):
                words.append(str(operand.recipe.value).removesuffix(".0"))
            else:
                operands.append(self._place(operand, sketch))
                words.append(self.values[operands[-1]].name)
        kind: Kind = "view" if isinstance(sketch.recipe, View) else "step"
        if stored:
            kind = "result" if identity(sketch) in self._results else "stored"
        self.values.append(
            Value(
                kind=kind if sketch.recipe else "input",
                name=self._name(sketch),
                formula=_formula(sketch, words),
                type=f"{sketch.dtype} {sketch.shape}",
                operands=tuple(dict.fromkeys(operands)),
                stage=self._stage,
            )
        )
        return len(self.values) - 1

    def _name(self, sketch: GraphSnapshot) -> str:
        if sketch.serial not in self._names:
            prefix = "v" if sketch.recipe else "input"
            fresh = (f"{prefix}{number}" for number in self._counts[prefix])
            self._names[sketch.serial] = next(n for n in fresh if n not in self._names.values())
            if not sketch.recipe:
                self.nameless.append(self._names[sketch.serial])
        return self._names[sketch.serial]


def _formula(sketch: GraphSnapshot, words: Sequence[str]) -> str:
    match sketch.recipe:
        case Apply(name="astype"):
            name = str(sketch.dtype)
        case Apply(name=name) if name in _SYMBOLS and len(words) == 2:
            first = f"({words[0]})" if name == "power" and words[0][0] == "-" else words[0]
            return f"{first} {_SYMBOLS[name]} {words[1]}"
        case Apply(name=name) | Operation(name=name):
            pass
        case View(layout=layout):
            return spelt(words[0], layout, sketch.operands[0].shape)
        case _:
            return ""
    return f"{name}({', '.join(words)})"


def _is_implied(sketch: GraphSnapshot, reader: GraphSnapshot) -> bool:
    """Whether it is a view or a copy that operators and ops add of their own accord."""
    if not isinstance(sketch.recipe, View):
        return is_plain_copy(sketch)
    view = sketch.recipe.layout, sketch.operands[0].shape
    return is_broadcast(*view) or (isinstance(reader.recipe, Operation) and is_reshape(*view))
