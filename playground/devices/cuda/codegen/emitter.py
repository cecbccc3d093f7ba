"""Assembles a file of CUDA C: the helpers that a kernel calls, and then the kernel."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

from playground.compiler.analysis.access import arrays_in, arrays_written, builtins_used
from playground.compiler.ir import Triple, Type, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.compiler.passes.barriers import make_sync_uniform
from playground.compiler.passes.control_flow import structure_jumps
from playground.compiler.passes.hoisting import hold_checked_indices
from playground.devices.cuda.codegen.body import Body
from playground.devices.cuda.codegen.memory import Memory, element_type
from playground.devices.cuda.codegen.spelling import HEADERS, TYPES
from playground.devices.cuda.codegen.symbols import Symbols, helpers_for
from playground.devices.cuda.codegen.turns import count_turns, write_turns
from playground.devices.emission import value_note
from playground.devices.protocol import Code, Pass, Target, Variant

ELEMENT_BLOCK = 256
FAULT_WORDS = 4 + ir.MAX_FAULT_WORDS  # of 64 bits, as in the helpers' `struct Fault`


@dataclass(frozen=True)
class CudaCode(Code):
    """The function takes the arrays, the values, and then a `Fault*` if it has sites."""

    function: str
    block: Triple
    turns: int  # the elements that one thread takes, in a launch by element


def passed_type(type: Type) -> Type:
    """That of the parameter for a launch's value."""
    return Type.I32 if type is Type.BOOL else type.widened


def _passes(variant: Variant) -> list[Pass]:
    uniform = partial(make_sync_uniform, native_subgroups=True)
    passes: list[Pass] = [structure_jumps, uniform] if walk.has_sync(*variant.kernel.body) else []
    return [*passes, hold_checked_indices]


def _write(kernel: ir.Kernel, variant: Variant) -> CudaCode:
    symbols, span = Symbols(kernel.span), kernel.span
    used = set(arrays_in(kernel, ir.Space.GLOBAL))
    bound = [array for array in kernel.arrays if array in used]
    shared, local = arrays_in(kernel, ir.Space.SHARED), arrays_in(kernel, ir.Space.LOCAL)
    memory = Memory(symbols, kernel.index_type, variant.strided)
    body = Body(kernel, memory, variant)
    users: list[ir.Array | ir.Variable] = [*bound, *shared, *local, *body.scopes.homes]
    for thing in users:  # their names come before ours
        symbols.name(thing)
    with body.out.indented():
        for array in (*shared, *local):
            body.out.line(memory.fixed_declaration(array), array.origin)
    if (turns := count_turns(kernel, variant)) > 1:
        write_turns(body, turns, ELEMENT_BLOCK, variant.aligned)
    else:
        with body.out.indented():
            for line in _opening(body, variant.block, shared):
                body.out.line(line)
        body.block(kernel.body, ())

    out, block = Writer(), variant.block or (ELEMENT_BLOCK, 1, 1)
    parameters = [*_parameters(kernel, symbols, bound)]
    function = symbols.names.fresh(f"{kernel.name}_kernel")  # since `exp`, say, is taken
    functions = [*symbols.functions.values()]
    functions[:0] = helpers_for("\n".join([*functions, body.out.text, *(p for p, _ in parameters)]))
    whole = "\n".join([*functions, body.out.text, *(text for text, _ in parameters)])
    for word, header in HEADERS.items():
        if word.removeprefix("__").removeprefix("nv_") in whole:
            out.line(f"#include <{header}>")
    for text in functions:
        out.line(f"{text}\n")
    out.line(f'extern "C" __global__ void __launch_bounds__({math.prod(block)}) {function}(', span)
    for position, (text, note) in enumerate(parameters, 1):
        out.line(f"    {text}{',' * (position < len(parameters))}{note}", span)
    out.line(") {", span)
    out.extend(body.out)
    out.line("}")
    size = sum(-(-math.prod(array.shape) * array.type.size // 16) * 16 for array in shared)
    values, sites = tuple(symbols.values), tuple(symbols.sites)
    own = function, block, turns
    return CudaCode(out.listing("cuda"), tuple(bound), values, sites, size, span, *own)


def _parameters(
    kernel: ir.Kernel, symbols: Symbols, bound: list[ir.Array]
) -> Iterable[tuple[str, str]]:
    """Each with a comment. No array that a launch writes overlaps another."""
    written = arrays_written(kernel)
    for array in bound:
        type = TYPES[element_type(array)]
        pointer = f"{type}*" if array in written else f"const {type}* __restrict__"
        yield f"{pointer} {symbols.name(array)}", ""
    for node, name in symbols.values.items():
        yield f"{TYPES[passed_type(node.type)]} {name}", value_note(node, "//")
    if symbols.sites:
        yield "Fault* fault", ""


def _opening(body: Body, block: Triple | None, shared: list[ir.Array]) -> Iterable[str]:
    kernel, symbols = body.kernel, body.symbols
    if any(node.quantity is ir.Quantity.LOOP_BUDGET for node in builtins_used(kernel)):
        test = (
            "__syncthreads_or(fault->site != 0)" if walk.has_sync(*kernel.body) else "fault->site"
        )
        yield "// Once one thread has spent its loop budget, the others need not."
        yield f"if ({test}) return;"
    if block is None:
        position = body.text(kernel.builtin(ir.Quantity.GLOBAL_IDX)).text
        element, index = symbols.local("element"), TYPES[kernel.index_type]
        yield f"{index} {element} = {position.removeprefix(f'({index})')[1:-1]};"
        yield f"if ({element} >= {body.element_count()}) return;"
    elif shared:
        row = f"(threadIdx.z * {block[1]} + threadIdx.y)" if block[2] > 1 else "threadIdx.y"
        number = f"{row} * {block[0]} + " * (block[0] < math.prod(block)) + "threadIdx.x"
        yield "// Shared memory holds whatever was there before."
        yield from (body.memory.clearing(array, number, math.prod(block)) for array in shared)
        yield "__syncthreads();"


TARGET = Target(_passes, _write)
