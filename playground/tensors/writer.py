"""Builds a chain's syntax tree: as a kernel of its own, or as the input of a library kernel.

The tree holds no shape, stride or number, so chains that differ only in those share a kernel.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple

from playground.compiler.frontend import trees
from playground.compiler.frontend.definition import Definition
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.frontend.trees import Term, apply, assign, item
from playground.compiler.language import formulas
from playground.compiler.lowering.dialects import PLAYGROUND
from playground.devices.cache import Cache
from playground.devices.host_memory import cache_entries
from playground.runtime.compilation import Compiler
from playground.runtime.device_array import DeviceArray
from playground.tensors.chain import Chain, Path, Read, Step
from playground.tensors.graph import Node
from playground.tensors.layout import Layout, Shape, c_order, collapsed
from playground.tensors.spellings import cast

_KEPT = cache_entries(512 << 10, 512)
_compilers: Cache[object, Compiler] = Cache(_KEPT)


@dataclass(frozen=True)
class FusedArray:
    """What a library kernel gets in place of an array. A subclass computes the elements."""

    shape: Shape
    dtype: Any
    operands: tuple[Any, ...]  # the chain's arrays, numbers and strides

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        size = 1
        for length in self.shape:
            size *= length
        return size


class Written(NamedTuple):
    """A kernel for all chains of one form, and how to call it."""

    compiler: Compiler
    shape: Shape  # of the launch
    inputs: Mapping[str, tuple[int, Shape]]  # the position among the chain's, and the shape to take
    outputs: Mapping[str, Shape]
    constants: Mapping[str, object]

    def arguments(
        self, chain: Chain, inputs: Sequence[DeviceArray], outputs: Sequence[DeviceArray] = ()
    ) -> dict[str, object]:
        values = dict(self.constants)
        for name, (position, shape) in self.inputs.items():
            values[name] = inputs[position].reshape(shape)
        for (name, shape), output in zip(self.outputs.items(), outputs, strict=True):
            values[name] = output.reshape(shape)
        for name, node in number_parameters(chain).items():
            values[name] = node.recipe.value  # type: ignore[union-attr]
        return values


def number_parameters(chain: Chain) -> dict[str, Node]:
    numbers = (value for value in chain.values if type(value) is Node)
    return {f"s{position}": node for position, node in enumerate(numbers)}


_written: Cache[object, Written] = Cache(_KEPT)


def whole_kernel(chain: Chain, size: int, into: Layout | None) -> Written:
    """`into` is the part to write of an output that has `size` elements."""
    return _written.get((chain.form, size, into), lambda: _whole_kernel(chain, size, into))


def fed_kernel(chain: Chain, library: Definition, parameter: str) -> Written:
    """It calls the library's kernel with the chain for one parameter, and takes the others."""
    key = chain.form, chain.roots[0].dtype, library, parameter
    return _written.get(key, lambda: _fed_kernel(chain, library, parameter))


class _Writer:
    def __init__(self, chain: Chain, shape: Shape) -> None:
        self.chain, self.shape = chain, shape
        self.indices = [*"ijk"[: len(shape)], *(f"i{n}" for n in range(3, len(shape)))]
        self.inputs: dict[tuple[int, Shape], str] = {}
        self.outputs: dict[str, Shape] = {}
        self.constants: dict[str, object] = {}
        counts = {"s": itertools.count(), "t": itertools.count()}
        letters = ("s" if isinstance(value, Node) else "t" for value in chain.values)
        self.names = [f"{letter}{next(counts[letter])}" for letter in letters]

    @property
    def parameters(self) -> list[str]:
        numbers = (name for name in self.names if name[0] == "s")
        return [*self.inputs.values(), *self.outputs, *numbers, *self.constants]

    def argument(self, name: str, value: object) -> str:
        self.constants[name] = value
        return name

    def finish(
        self, declarations: Sequence[trees.Declaration], helpers: Mapping[str, Any]
    ) -> Written:
        """The last declaration is the kernel."""
        module = trees.Module("<fused kernel>", declarations)

        def compiler() -> Compiler:
            namespace = {**vars(formulas), **helpers}
            module.define(namespace)
            return Compiler(read_kernel(namespace[declarations[-1].name], PLAYGROUND), sealed=True)

        shared = _compilers.get((module.listing, *helpers.values()), compiler)
        inputs = {name: key for key, name in self.inputs.items()}
        return Written(shared, self.shape, inputs, self.outputs, self.constants)

    def step(self, name: str, step: Step) -> ast.stmt:
        return assign(name, step.recipe.write(*(self.names[n] for n in step.operands)))

    def element(
        self, node: Node, path: Path, label: str, indices: Sequence[Term]
    ) -> tuple[str, Term]:
        """The name of the array to read, and the index."""
        direct = len(path) == 1 and path[0].is_all_of(node.size)
        key = self.chain.inputs.index(node), self.shape if direct else (node.size,)
        index = _index(indices) if direct else self.position(path, label, indices, node.size)
        return self.inputs.setdefault(key, f"x{len(self.inputs)}"), index

    def position(self, path: Path, label: str, indices: Sequence[Term], size: int) -> Term:
        """The place of an element in a flat array of this size."""
        position: Term = 0
        for level, layout in enumerate(path):
            if level:
                label += "_inner"
                indices = self._unravelled(position, layout.shape, label)
            terms = [
                index
                if stride == 1
                else apply("multiply", index, self.argument(f"{label}_step{n}", stride))
                for n, (index, stride) in enumerate(zip(indices, layout.strides, strict=True))
                if stride
            ]
            # Every part of an array takes its start as an argument, so that all share one kernel.
            if layout.first or (level == len(path) - 1 and _reach(layout) < size):
                terms.insert(0, self.argument(f"{label}_first", layout.first))
            position = reduce(partial(apply, "add"), terms) if terms else 0
        return position

    def _unravelled(self, position: Term, shape: Shape, label: str) -> list[Term]:
        indices = []
        for axis in range(len(shape) - 1, 0, -1):
            length = self.argument(f"{label}_length{axis}", shape[axis])
            indices.append(apply("modulo", position, length))
            position = apply("floor_divide", position, length)
        return [position, *reversed(indices)]


def _index(indices: Sequence[Term]) -> Term:
    return indices[0] if len(indices) == 1 else indices


def _reach(layout: Layout) -> int:
    return 1 + sum((n - 1) * abs(s) for n, s in zip(layout.shape, layout.strides, strict=True))


def _whole_kernel(chain: Chain, size: int, into: Layout | None) -> Written:
    target, *starts = collapsed(into or c_order(chain.shape), *(r.path[0] for r in chain.reads))
    writer, first_layouts = _Writer(chain, target.shape), iter(starts)
    index = _index(writer.indices)
    body = [assign(index, apply("index"))]
    for name, value in zip(writer.names, chain.values, strict=True):
        if isinstance(value, Read):
            path = next(first_layouts), *value.path[1:]
            body.append(assign(name, item(*writer.element(value.node, path, name, writer.indices))))
        elif isinstance(value, Step):
            body.append(writer.step(name, value))
    direct = target.is_all_of(size)
    if not direct:
        index = writer.position((target,), "y0", writer.indices, size + 1)
    for number, result in enumerate(chain.results):
        writer.outputs[f"y{number}"] = target.shape if direct else (size,)
        body.append(trees.store(f"y{number}", index, writer.names[result]))
    return writer.finish([trees.function("fused", writer.parameters, body)], {})


def _fed_kernel(chain: Chain, library: Definition, parameter: str) -> Written:
    writer = _Writer(chain, chain.shape)
    values = dict(zip(writer.names, chain.values, strict=True))
    operands = [name for name, value in values.items() if not isinstance(value, Step)]
    steps = [writer.step(name, value) for name, value in values.items() if isinstance(value, Step)]
    result = trees.returning(writer.names[chain.results[0]])
    element = trees.function("element", operands, [*steps, result])
    about = "Looks like an array to the kernel, and computes each element that it reads."
    array = trees.subclass("Fused", "FusedArray", about, _accessors(writer, operands))

    own, others = writer.parameters, [name for name in library.names if name != parameter]
    fused = apply("Fused", "fused_shape", f"np.{chain.roots[0].dtype}", own)
    passed: dict[str, Term] = {parameter: fused, **{name: name for name in others}}
    kernel = trees.function(
        f"fused_{library.name}",
        [*own, "fused_shape", *others],
        [ast.Expr(apply(library.name, **passed))],
        comptime=[p.name for p in library.parameters if p.comptime],
    )
    writer.constants["fused_shape"] = chain.shape
    helpers = {"FusedArray": FusedArray, library.name: library.function}
    return writer.finish([element, array, kernel], helpers)


def _accessors(writer: _Writer, operands: Sequence[str]) -> list[ast.FunctionDef]:
    """The methods that the front end calls for `x[at]` and for `load(x, at, width)`."""
    *leading, last = writer.indices
    reads, loads, items = [], [], []
    for name, value in zip(writer.names, writer.chain.values, strict=True):
        if not isinstance(value, Read):
            continue
        array, index = writer.element(value.node, value.path, name, writer.indices)
        reads.append(assign(name, item(array, index)))
        if len(value.path) == 1 and value.path[0].strides[-1] == 1:
            loads.append(assign(f"{name}_all", apply("load", array, index, "width")))
            items.append(assign(name, item(f"{name}_all", "n")))
        else:
            moved = [*leading, apply("add", last, "n")]
            items.append(assign(name, item(*writer.element(value.node, value.path, name, moved))))

    def unpacking() -> list[ast.stmt]:
        return [assign(writer.parameters, "self.operands"), assign(_index(writer.indices), "at")]

    one = [*unpacking(), *reads, trees.returning(apply("element", *operands))]
    vector = [
        *unpacking(),
        *loads,
        assign("result", apply("vec", cast(writer.chain.roots[0].dtype, 0), width="width")),
        trees.loop(
            "n",
            apply("unroll", apply("range", "width")),
            [*items, trees.store("result", "n", apply("element", *operands))],
        ),
        trees.returning("result"),
    ]
    return [
        trees.function("__getitem__", ["self", "at"], one),
        trees.function("__kernel_load__", ["self", "at", "width"], vector),
    ]
