"""A launch as standard WGSL, with what its host has to do."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterator
from dataclasses import replace

from playground.compiler.ir import nodes as ir
from playground.devices.emission import value_name
from playground.devices.wgsl.codegen.emitter import FAULT_WORDS, ShaderCode, wgsl_target
from playground.devices.wgsl.codegen.entry import ELEMENT_BLOCK
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.symbols import HEADER
from playground.devices.wgsl.gpu import pack
from playground.devices.wgsl.memory import padded
from playground.runtime.call import Call
from playground.tools.export.launch import ExportedLaunch, comment, fault_text, scalars_behind

# Nothing is known of the reader's adapter, so the code assumes the worst of each.
PORTABLE = Features(standard=True, simulates_loops=True)
_KINDS = {"i": "i32", "I": "u32", "f": "f32", "q": "i64", "Q": "u64", "d": "f64"}


def portable_code(call: Call, loop_cap: int | None = None) -> ShaderCode:
    code = wgsl_target(replace(PORTABLE, loop_cap=loop_cap)).generate(call.plan.variant)
    assert isinstance(code, ShaderCode)
    return code


def fields(uniforms: struct.Struct) -> list[tuple[int, str]]:
    """The offset and the format of each uniform, those of the header first."""
    codes = uniforms.format
    return [(struct.calcsize(codes[: n + 1]) - struct.calcsize(c), c) for n, c in enumerate(codes)]


def shader_file(exported: ExportedLaunch) -> str:
    code = portable_code(exported.call)
    return f"{comment(_description(exported, code))}\n{code.listing.text}"


def _description(exported: ExportedLaunch, code: ShaderCode) -> Iterator[str]:
    call, launch = exported.call, exported.call.launch
    packed, threads = pack(code, launch, 1), math.prod(launch.block or (ELEMENT_BLOCK,))
    yield f"{exported.name}, exported by Kernel Playground for one launch: {call.launch_text}."
    yield "It leaves out the checks that this launch makes needless. So keep the shapes, and each"
    yield "value that is not marked as free. For any others, export the kernel again."
    yield ""
    yield f"Call main with dispatchWorkgroups{packed.workgroups}. It needs no optional feature."
    yield f"A workgroup has {threads} invocations, and {code.shared_bytes} bytes of storage."
    yield ""
    yield f"@binding(0): uniform, {padded(packed.uniforms.size)} bytes, little-endian"
    header = dict.fromkeys(HEADER, 0) | {"end_block": packed.load.blocks}
    rows = [f"{name} = {value}" for name, value in header.items()]
    for node in code.values:
        sources = scalars_behind(node, call)
        is_free = node.type.is_float and all(exported.is_free(name, call) for name in sources)
        name = node.name if isinstance(node, ir.Parameter) else value_name(node)
        value = launch.value(node)
        rows.append(f"{name} = {value if node.type.is_float else int(value)}{' (free)' * is_free}")
    for (offset, kind), row in zip(fields(packed.uniforms), rows, strict=True):
        yield f"    at {offset}, {_KINDS[kind]}: {row}"
    for binding, array in enumerate(code.arrays, 1):
        shape, access = launch.shape(array), "read-only-" * (array not in code.written)
        size = padded(math.prod(shape) * array.type.size)
        held = f"{array.name}, {array.type} {shape} in C order"
        yield f"@binding({binding}): {access}storage, {size} bytes: {held}"
    if code.has_fault_record:
        record = f"@binding({len(code.arrays) + 1}): storage, {4 * FAULT_WORDS} bytes"
        yield f"{record}: the fault record, which starts as zeros"
    if code.sites:
        yield "    If its first word is then not 0, the results are wrong. Its second says why:"
    for number, site in enumerate(code.sites, 1):
        yield f"    {number}: {fault_text(site, call).message}"
