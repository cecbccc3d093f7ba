"""The typed, structured intermediate representation. `nodes` states its invariants."""

from playground.compiler.ir.launch import Launch, LaunchValue, Triple
from playground.compiler.ir.ops import OPS, SUBGROUP_SIZE
from playground.compiler.ir.types import Number, Type

# What nearly every stage needs beside the nodes.
__all__ = ["OPS", "SUBGROUP_SIZE", "Launch", "LaunchValue", "Number", "Triple", "Type"]
