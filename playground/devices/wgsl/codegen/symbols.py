"""What the parts of one shader share: names, uniforms and fault sites."""

from __future__ import annotations

from playground.compiler.diagnostics import Span
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.launch import LaunchValue
from playground.compiler.ir.text import Names
from playground.compiler.ir.types import Type
from playground.devices.emission import value_name
from playground.devices.protocol import Site
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.functions import library
from playground.devices.wgsl.codegen.reserved import RESERVED, legalise

# The uniforms that every shader has, before those of its kernel.
HEADER = ("first_block", "end_block", "launch_number", "zero")


class Symbols:
    def __init__(self, features: Features, span: Span) -> None:
        self.span = span  # for the nodes that the emitter makes itself
        self.features = features
        self.names = Names(RESERVED | library(features).keys(), legalise)
        self._members = Names(RESERVED | set(HEADER), legalise)
        self.values: dict[LaunchValue, str] = {}
        self.sites: list[Site] = []
        self.needs_own_zero = False  # a zero that the driver takes to differ from thread to thread

    def name(self, thing: ir.Variable | ir.Array) -> str:
        return self.names.of(thing, thing.name)

    def uniform(self, node: LaunchValue) -> str:
        member = self.values.setdefault(node, self._members.of(node, value_name(node)))
        return f"(params.{member} != 0)" if node.type is Type.BOOL else f"params.{member}"

    def site(self, node: Site) -> str:
        self.sites.append(node)
        return f"{len(self.sites)}u"
