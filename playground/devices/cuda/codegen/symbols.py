"""What one piece of generated code has named and defined so far."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from importlib.resources import files

from playground.compiler.diagnostics import Span
from playground.compiler.ir import LaunchValue, Type, nodes as ir
from playground.compiler.ir.text import Names
from playground.devices.cuda.codegen import spelling
from playground.devices.emission import Text, value_name
from playground.devices.protocol import Site


@cache
def _helpers() -> dict[str, str]:
    blocks = (files(__package__) / "helpers.cuh").read_text("utf-8").strip().split("\n\n")[1:]
    names = (re.search(r"^struct (\w+)|^(?!//).*?(\w+)\(", block, re.MULTILINE) for block in blocks)
    return {name[1] or name[2]: block for name, block in zip(names, blocks, strict=True) if name}


def helpers_for(text: str) -> list[str]:
    """Those that this text needs, in an order in which C can read them."""
    needed: list[str] = []
    for name, block in reversed(_helpers().items()):
        if any(re.search(rf"\b{name}[(*]", re.sub("//.*", "", user)) for user in (text, *needed)):
            needed.insert(0, block)
    return needed


def _legal(name: str) -> str:
    """C keeps the names with two underscores for itself."""
    name = re.sub(r"[\W_]+", "_", name, flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"v_{name}".rstrip("_")


class Symbols:
    def __init__(self, span: Span) -> None:
        self.span = span
        self.names = Names([*spelling.RESERVED, *_helpers()], _legal)
        self.values: dict[LaunchValue, str] = {}  # the kernel's scalar parameters
        self.sites: list[Site] = []
        self.functions: dict[str, str] = {}  # each comes after those that it calls

    def name(self, thing: ir.Variable | ir.Array) -> str:
        return self.names.of(thing, thing.name)

    def local(self, name: str) -> str:
        """For a variable of our own in the kernel's function."""
        return self.names.of(("local", name), name)

    def value(self, node: LaunchValue) -> Text:
        """A number of under 32 bits is passed in its widened type."""
        if node not in self.values:
            self.values[node] = self.names.fresh(value_name(node))
        passed = Type.I32 if node.type is Type.BOOL else node.type.widened
        return spelling.cast(Text(self.values[node]), passed, node.type)

    def site(self, node: Site) -> Text:
        self.sites.append(node)
        return Text(str(len(self.sites)))

    def define(self, stem: str, result: str, parameters: Iterable[str], *lines: str) -> str:
        """A device function, unless there is one with this stem already. Gives its name."""
        name = self.names.of(("function", stem), stem)
        body = "".join(f"    {line}\n" for line in lines)
        self.functions.setdefault(
            name, f"__device__ {result} {name}({', '.join(parameters)}) {{\n{body}}}"
        )
        return name
