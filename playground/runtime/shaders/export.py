"""Annotates a Python kernel's generated WGSL, so that it runs as a hand-written shader."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, cast

import numpy as np

from playground.compiler.analysis.access import covered_axes
from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir import LaunchValue, nodes as ir, walk
from playground.compiler.ir.messages import Message
from playground.compiler.passes.control_flow import flatten_scopes
from playground.devices import registry
from playground.devices.wgsl.codegen.emitter import ShaderCode
from playground.runtime.call import Call
from playground.runtime.shaders.arguments import numbers
from playground.runtime.shaders.host import Host, pieces_of
from playground.runtime.shaders.parser import MARKER

_LONGEST_TABLE = 4_096  # elements that a comment may spell out


class Export:
    """Each expression is tried before it is written, so the cell gets the launch's own numbers."""

    def __init__(
        self, call: Call, values: Mapping[str, object], variables: Mapping[str, object]
    ) -> None:
        """`values` are the run-time parameters, and `variables` the notebook's."""
        self._call, self._launch, self._parameters = call, call.launch, values.keys()
        self._code = cast(ShaderCode, call.plan.code(registry.webgpu()))
        self._variables = variables
        self._host = "_host" if "host" in values else "host"
        arrays = {name: call.arrays[call.aliases.get(name, name)] for name in call.aliases}
        arrays |= {name: array for name, array in call.arrays.items() if name in values}
        host = Host(self._launch.over, self._launch.grid or (1, 1, 1))
        self._names = {**variables, **values, **arrays, self._host: host}
        self._arrays = {n: n if n in values else self._global(n) for n in call.arrays}

    def text(self, signature: str, entry_point: str) -> str:
        code, block = self._code, self._launch.block
        head = [
            f"parameters {signature}",
            *(f"requires {condition}" for condition in self._requirements()),
            *(f"warning {' '.join(warning.split())}" for warning in self._call.warnings),
        ]
        lines = code.listing.text.rstrip("\n").split("\n")
        above: dict[int, list[str]] = {0: head}
        for number, site in enumerate(code.sites, 1):
            above.setdefault(self._line_of(number, lines), []).append(self._fault(number, site))
        first = lines.index("struct Params {") + 1
        header = {"first_block": 0, "end_block": f"{self._host}.workgroups"}
        lines[first] = "\n".join(
            f"    {name}: i32,  {MARKER} = {header.get(name, 0)}"
            for name in re.findall(r"(\w+):", lines[first])
        )
        for at, node in enumerate(code.values, first + 1):
            lines[at] = f"{_bare(lines[at])}  {MARKER} = {self._value(node)}"
        for at, line in enumerate(lines):
            if (found := re.match(r"@group\(0\) @binding\((\d+)\)", line)) and int(found[1]):
                *others, last = self._about_binding(int(found[1]) - 1, line) or [""]
                above.setdefault(at, []).extend(others)
                lines[at] = f"{_bare(line)}  {MARKER} {last}" if last else line
            elif line == "fn main(":
                covers = ", ".join(map(str, block)) if block else code.elements_per_block
                above.setdefault(at - 1, []).extend([f"covers {covers}", "numbered"])
                lines[at] = f"fn {entry_point}("
        out = []
        for at, line in enumerate(lines):
            indent = line[: len(line) - len(line.lstrip())]
            out += [f"{indent}{MARKER} {annotation}" for annotation in above.get(at, ())]
            out += ["", line] if at == 0 else [line]
        return "\n".join(out)

    def over(self) -> str:
        """The shape that the launch covers, in terms of the arrays where that is possible."""
        kernel, over = flatten_scopes(self._call.plan.variant.original), self._launch.over
        by_element = kernel.index_rank is not None
        found = covered_axes(kernel, ir.Quantity.INDEX if by_element else ir.Quantity.GLOBAL_IDX)
        axes = [found[axis] for axis in sorted(found, reverse=not by_element)]
        whole = (f"{self._arrays[array.name]}.shape" for array, _ in axes)
        lengths = "".join(f"{self._extent(array, axis)}, " for array, axis in axes)
        return self._first([*whole, f"({lengths.strip()})"], over) or repr(over)

    def _evaluate(self, text: str) -> Any:
        with suppress(Exception):  # an expression that fails is not used
            return eval(text, self._names)
        return None

    def _first(self, candidates: Iterable[str], wanted: object) -> str | None:
        return next((text for text in candidates if self._evaluate(text) == wanted), None)

    def _global(self, name: str) -> str:
        array = np.asarray(given := self._call.arrays[name])
        holders = [key for key, value in self._variables.items() if value is given]
        for text in (name, *(key for key in holders if not key.startswith("_"))):
            with suppress(Exception):
                value = self._evaluate(text)
                found = np.asarray(value, array.dtype if isinstance(value, tuple | list) else None)
                if found.dtype == array.dtype and np.array_equal(found, array, equal_nan=True):
                    return text
        if array.size <= _LONGEST_TABLE:
            return _literal(array.tolist())
        raise LaunchError(
            f"the kernel reads the array {name}, which has no name in the notebook",
            hint="Put it in a notebook variable, or pass it as an argument.",
        )

    def _extent(self, array: ir.Array, axis: int) -> str:
        owner, length = self._arrays.get(array.name), self._launch.shape(array)[axis]
        text = f"{owner}.size" if array.whole else f"{owner}.shape[{axis}]"
        return self._first([text], length) or str(length)

    def _formula(self, name: str) -> str:
        """A name such as `sqrt((n + 1))` has the language's functions, not Python's."""
        text = re.sub(r"(?<![\w.])(\w+)\(", rf"{self._host}.\1(", name)
        with suppress(SyntaxError):
            return ast.unparse(ast.parse(text))
        return text

    def _value(self, node: LaunchValue) -> str:
        host, working = self._host, self._code.features.working_type(node.type)
        wanted = working.convert(self._launch.value(node))
        match node:
            case ir.Extent(array, axis):
                text = self._extent(array, axis)
            case ir.Parameter(name):
                text = self._formula(name)
            case ir.Builtin(ir.Quantity.OVER, axis):
                text = f"{host}.over[{axis}]"
            case ir.Builtin(ir.Quantity.GRID_DIM, axis):
                text = f"{host}.grid[{axis}]"
            case _:
                text = f"{host}.{node.quantity.value}"
        chosen = _literal(wanted)
        for candidate in (f"{host}.{node.type}({text})", text):
            with suppress(LaunchError):
                found = numbers(self._evaluate(candidate), working, "", node.span)
                if np.array_equal(found, np.array(wanted, working.dtype), equal_nan=True):
                    chosen = candidate
            if node.type.bits < 32 and node.type is not working:  # other values need the cast
                break
        if not self._code.features.in_words(node.type):
            return chosen
        bits = f"{host}.f64({chosen})" if node.type.is_float else chosen
        return f"{host}.words({bits})"

    def _requirements(self) -> Iterator[str]:
        """The conditions under which the checks that this text leaves out are needless."""
        shapes = []
        for name, array in self._call.arrays.items():
            # An output that is created like a single number may have one axis or none.
            fact = "size == 1" if array.shape == () else f"shape == {array.shape}"
            if self._first([f"{self._arrays[name]}.{fact}"], True):
                shapes.append(f"{self._arrays[name]}.{fact}")
        launch = self._launch
        extent = f"grid == {launch.grid}" if launch.grid else f"over == {launch.over}"
        shapes.append(f"{self._host}.{extent}")
        nodes = walk.every_node(self._call.plan.variant.original)
        integers = (n.name for n in nodes if isinstance(n, ir.Parameter) and n.type.is_integer)
        known = (name for name in integers if name in self._launch.scalars)
        facts = dict.fromkeys(f"{self._formula(n)} == {self._launch.scalars[n]}" for n in known)
        aliases = [f"{name} is {first}" for name, first in self._call.aliases.items()]
        for group in (shapes, [fact for fact in facts if self._first([fact], True)], aliases):
            if group:
                yield " and ".join(group)

    def _about_binding(self, place: int, line: str) -> list[str]:
        log, arrays = self._call.plan.log, self._code.arrays
        if place == len(arrays):
            return ["faults"]
        if log and arrays[place] is log.array:
            return [f"prints {[pieces_of(message) for message in log.messages]!r}"]
        array, text = arrays[place], self._arrays[arrays[place].name]
        plain = re.search(rf": array<({array.type}|atomic<{array.type}>)>;", line)
        notes = [] if plain else [f"holds {array.type.dtype.name}"]
        same_name = text in self._parameters and f"> {text}: " in line
        return notes if same_name else [*notes, f"= {text}"]

    def _line_of(self, number: int, lines: list[str]) -> int:
        """The line that passes this site's number, preferring one from the site's own line."""
        passes = re.compile(rf"(read|write|checked)_\w+\(.*\b{number}u\)|report\({number}u")
        origins, line = self._code.listing.origins, self._code.sites[number - 1].span.line
        found = [at for at, text in enumerate(lines) if passes.search(text)]
        own = [at for at in found if (span := origins[at]) and span.line == line]
        return next(iter(own + found), lines.index("fn main(") - 1)

    def _fault(self, number: int, site: ir.Access | ir.Fault) -> str:
        if not isinstance(site, ir.Fault):
            array, shape = site.array, self._launch.shape(site.array)
            owner = self._arrays.get(array.name) if array.space is ir.Space.GLOBAL else None
            text = self._first([f"{owner}.shape"], shape) or repr(shape)
            name = array.name + ".flat" * bool(array.whole)
            return f"fault {number}, 'bounds', {name!r}, {text}"
        if site.assertion:
            whole = Message((site.message, *site.assertion.pieces))
            return f"fault {number}, {'slice' if site.sliced else 'assert'!r}, {pieces_of(whole)!r}"
        message = site.message.replace("{loop_budget:,}", f"{self._launch.loop_budget:,}")
        return f"fault {number}, 'error', {message!r}, {site.hint!r}"


def _bare(line: str) -> str:
    return line.partition("//")[0].rstrip()


def _literal(value: object) -> str:
    return re.sub(r"nan|inf", r"float('\g<0>')", repr(value))
