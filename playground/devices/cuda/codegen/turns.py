"""The form of a large launch by element in which a thread takes several elements in turn.

With one load for each thread, too few bytes are on their way to keep a GPU's memory busy.
"""

from __future__ import annotations

from collections.abc import Iterator, Set
from contextlib import contextmanager, nullcontext

from playground.compiler.analysis.access import arrays_read
from playground.compiler.ir import nodes as ir, walk
from playground.devices.cuda.codegen.body import Body
from playground.devices.cuda.codegen.memory import element_type
from playground.devices.cuda.codegen.spelling import TYPES
from playground.devices.protocol import Variant

_BYTES_AHEAD = 16  # of each array, for each thread


def count_turns(kernel: ir.Kernel, variant: Variant) -> int:
    """One, unless the kernel is short and cannot fault."""
    heavy = ir.For | ir.While | ir.Return | ir.Fault
    is_light = not any(isinstance(node, heavy) for node in walk.statements(kernel.body))
    is_safe = not any(access.checked and access.indices for access in walk.accesses(kernel))
    sizes = [array.type.size for array in variant.aligned]
    if not (variant.crowded and sizes and is_light and is_safe) or walk.has_sync(*kernel.body):
        return 1
    return min(8, _BYTES_AHEAD // max(sizes))


def write_turns(body: Body, turns: int, threads: int, aligned: Set[ir.Array]) -> None:
    """A thread loads its elements of the aligned arrays first, and then works through them."""
    kernel, symbols, line = body.kernel, body.symbols, body.out.line
    first, turn, element = map(symbols.local, ("first", "turn", "element"))
    index, count = TYPES[kernel.index_type], body.element_count()
    ahead = [array for array in kernel.arrays if array in aligned & {*arrays_read(kernel)}]
    names = {array: symbols.local(f"{array.name}_ahead") for array in ahead}

    @contextmanager
    def each_turn() -> Iterator[None]:
        line("#pragma unroll")
        line(f"for (int {turn} = 0; {turn} < {turns}; {turn}++) {{")
        line(f"    {index} {element} = {first} + {turn} * {threads};")
        yield
        line("}")

    with body.out.indented():
        line(f"{index} {first} = ({index})blockIdx.x * {turns * threads} + threadIdx.x;")
        for array, name in names.items():
            line(f"{TYPES[element_type(array)]} {name}[{turns}];")
        with each_turn() if names else nullcontext():
            for array, name in names.items():
                load = f"{name}[{turn}] = {symbols.name(array)}[{element}];"
                line(f"    if ({element} < {count}) {load}", kernel.span)
        body.memory.own = {a: f"{names[a]}[{turn}]" if a in names else None for a in aligned}
        with each_turn():
            line(f"    if ({element} >= {count}) return;")
            body.block(kernel.body, ())
