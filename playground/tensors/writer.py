"""Writes a chain in the kernel language: as a kernel, or as the input of a library kernel.

The text holds no shape, stride or number, so one kernel serves all that differ only in those.
"""

from __future__ import annotations

import itertools
import linecache
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.compiler.frontend.definition import Definition, read_definition
from playground.compiler.language import Comptime, formulas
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
_files = itertools.count(1)

_STRUCT = '''\
@dataclass(frozen=True)
class Fused:
    """Looks like an array to the kernel, and works out each element that it reads."""

    shape: tuple
{fields}
    dtype, ndim = np.dtype("{dtype}"), {rank}

    @property
    def size(self):
        return {size}

    def __getitem__(self, at):
        {own} = {selves}
        {indices} = at
{reads}
        return element({operands})

    def __kernel_load__(self, at, width):
        {own} = {selves}
        {indices} = at
{loads}
        result = vec({zero}, width=width)
        for n in unroll(range(width)):
{items}
            result[n] = element({operands})
        return result
'''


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
        for position, number in enumerate(chain.numbers):
            values[f"s{position}"] = number
        return values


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
        self.index = ", ".join(self.indices)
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

    def finish(self, text: str, name: str, helpers: Mapping[str, Any]) -> Written:
        compiler = _compilers.get((text, *helpers.values()), lambda: _compile(text, name, helpers))
        inputs = {name: key for key, name in self.inputs.items()}
        return Written(compiler, self.shape, inputs, self.outputs, self.constants)

    def step(self, step: Step) -> str:
        return step.recipe.text.format(*(self.names[n] for n in step.operands))

    def element(
        self, node: Node, path: Path, label: str, indices: Sequence[str]
    ) -> tuple[str, str]:
        """The name of the array to read, and the index."""
        direct = len(path) == 1 and path[0].is_all_of(node.size)
        key = self.chain.inputs.index(node), self.shape if direct else (node.size,)
        index = ", ".join(indices) if direct else self.position(path, label, indices, node.size)
        return self.inputs.setdefault(key, f"x{len(self.inputs)}"), index

    def position(self, path: Path, label: str, indices: Sequence[str], size: int) -> str:
        text = ""
        for level, layout in enumerate(path):
            label += "_inner" * bool(level)
            if level:
                indices = self._unravelled(f"({text})", layout.shape, label)
            terms = [
                index if stride == 1 else f"{index} * {self.argument(f'{label}_step{n}', stride)}"
                for n, (index, stride) in enumerate(zip(indices, layout.strides, strict=True))
                if stride
            ]
            # A part of an array takes its start as an argument even if that is 0, as others will.
            if layout.first or (level == len(path) - 1 and _reach(layout) < size):
                terms.insert(0, self.argument(f"{label}_first", layout.first))
            text = " + ".join(terms) or "0"
        return text

    def _unravelled(self, position: str, shape: Shape, label: str) -> list[str]:
        indices = []
        for axis in range(len(shape) - 1, 0, -1):
            length = self.argument(f"{label}_length{axis}", shape[axis])
            indices.append(f"{position} % {length}")
            position = f"{position} // {length}"
        return [position, *reversed(indices)]


def _reach(layout: Layout) -> int:
    return 1 + sum((n - 1) * abs(s) for n, s in zip(layout.shape, layout.strides, strict=True))


def _lines(lines: Sequence[str], depth: int) -> str:
    return "\n".join("    " * depth + line for line in lines)


def _whole_kernel(chain: Chain, size: int, into: Layout | None) -> Written:
    target, *starts = collapsed(into or c_order(chain.shape), *(r.path[0] for r in chain.reads))
    writer, first_layouts = _Writer(chain, target.shape), iter(starts)
    lines = [f"{writer.index} = index()"]
    for name, value in zip(writer.names, chain.values, strict=True):
        if isinstance(value, Read):
            path = next(first_layouts), *value.path[1:]
            array, index = writer.element(value.node, path, name, writer.indices)
            lines.append(f"{name} = {array}[{index}]")
        elif isinstance(value, Step):
            lines.append(f"{name} = {writer.step(value)}")
    direct = target.is_all_of(size)
    index = writer.index if direct else writer.position((target,), "y0", writer.indices, size + 1)
    for number, result in enumerate(chain.results):
        writer.outputs[f"y{number}"] = target.shape if direct else (size,)
        lines.append(f"y{number}[{index}] = {writer.names[result]}")
    text = f"def fused({', '.join(writer.parameters)}):\n{_lines(lines, 1)}\n"
    return writer.finish(text, "fused", {})


def _fed_kernel(chain: Chain, library: Definition, parameter: str) -> Written:
    writer, dtype = _Writer(chain, chain.shape), chain.roots[0].dtype
    *leading, last = writer.indices
    operands, steps, reads, loads, items = [], [], [], [], []
    for name, value in zip(writer.names, chain.values, strict=True):
        if isinstance(value, Step):
            steps.append(f"{name} = {writer.step(value)}")
            continue
        operands.append(name)
        if isinstance(value, Read):
            array, index = writer.element(value.node, value.path, name, writer.indices)
            reads.append(f"{name} = {array}[{index}]")
            if len(value.path) == 1 and value.path[0].strides[-1] == 1:
                loads.append(f"{name}_all = load({array}, ({index}), width)")
                items.append(f"{name} = {name}_all[n]")
            else:
                index = writer.element(value.node, value.path, name, [*leading, f"({last} + n)"])[1]
                items.append(f"{name} = {array}[{index}]")
    own = writer.parameters
    struct = _STRUCT.format(
        fields=_lines([f"{name}: object" for name in own], 1),
        dtype=dtype,
        rank=len(chain.shape),
        size=" * ".join(f"self.shape[{axis}]" for axis in range(len(chain.shape))),
        own=", ".join(own),
        selves=", ".join(f"self.{name}" for name in own),
        indices=writer.index,
        reads=_lines(reads, 2),
        loads=_lines(loads, 2),
        items=_lines(items, 3),
        zero=cast(dtype, "0"),
        operands=", ".join(operands),
    )
    others = [p for p in library.parameters if p.name != parameter]
    declared = [*own, "fused_shape", *(p.name + ": Comptime" * p.comptime for p in others)]
    passed = [f"{parameter}=Fused(fused_shape, {', '.join(own)})"]
    passed += [f"{p.name}={p.name}" for p in others]
    body = _lines([*steps, f"return {writer.names[chain.results[0]]}"], 1)
    name = f"fused_{library.name}"
    text = (
        f"def element({', '.join(operands)}):\n{body}\n\n{struct}\n"
        f"def {name}({', '.join(declared)}):\n    {library.name}({', '.join(passed)})\n"
    )
    writer.constants["fused_shape"] = chain.shape
    return writer.finish(text, name, {library.name: library.function})


def _compile(text: str, name: str, helpers: Mapping[str, Any]) -> Compiler:
    filename = f"<fused kernel {next(_files)}>"
    linecache.cache[filename] = len(text), None, text.splitlines(keepends=True), filename
    namespace = {**vars(formulas), "dataclass": dataclass, "Comptime": Comptime, **helpers}
    exec(compile(text, filename, "exec", dont_inherit=True), namespace)
    compiler = Compiler(read_definition(namespace[name]), sealed=True)
    weakref.finalize(compiler, linecache.cache.pop, filename, None)
    return compiler
