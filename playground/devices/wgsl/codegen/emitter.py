"""Assembles a shader: declarations, the user's kernel, `main`, and the functions that they call."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from functools import partial

from playground.compiler.analysis.access import arrays_in
from playground.compiler.diagnostics import LaunchError
from playground.compiler.ir import Type, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.compiler.passes.barriers import make_sync_uniform
from playground.compiler.passes.control_flow import structure_jumps
from playground.compiler.passes.hoisting import branch_guarded_loads
from playground.devices.emission import value_note
from playground.devices.protocol import Code, Pass, Target, Variant
from playground.devices.wgsl.codegen.arrays import Arrays
from playground.devices.wgsl.codegen.entry import ELEMENT_BLOCK, Entry, vectorised_arrays
from playground.devices.wgsl.codegen.expressions import Expressions
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.linker import functions_called
from playground.devices.wgsl.codegen.statements import Statements
from playground.devices.wgsl.codegen.subgroups import Subgroups
from playground.devices.wgsl.codegen.symbols import HEADER, Symbols

# The fault record's 32-bit words: a flag, the site, the launch's number, the thread, the index.
FAULT_WORDS = 6 + ir.MAX_FAULT_WORDS

_LOOP = re.compile(r"\b(for \(|while \(|loop \{)")

_ENABLE_SUBGROUPS = """\
enable subgroups;
// A subgroup's lanes call these functions together, which WGSL's own analysis cannot always see.
diagnostic(off, subgroup_uniformity);
"""
_REPORT = """\
// Keeps the first fault, which the host raises as an error.
fn report(site: u32, index: array<i32, {rank}>) {{
    if (atomicLoad(&fault.raised) == 0u && atomicExchange(&fault.raised, 1u) == 0u) {{
        fault.site = site;
        fault.launch_number = params.launch_number;
        fault.thread = array(this_thread.x, this_thread.y, this_thread.z);
        fault.index = index;
    }}
}}"""
_VOTE = """\
// Whether the condition holds for any thread of the block. All its threads call this together.
fn any_in_block(condition: bool) -> bool {
    if (condition) { atomicStore(&votes, 1u); }
    workgroupBarrier();
    if (thread_number == 0) { vote_result = atomicExchange(&votes, 0u); }
    return workgroupUniformLoad(&vote_result) != 0u;
}"""


@dataclass(frozen=True)
class ShaderCode(Code):
    """Binding 0 is the uniforms, then come the arrays, then the fault record if it has one."""

    written: frozenset[ir.Array]
    elements_per_block: int  # of a launch by element
    features: Features
    checked: bool
    shortfall: str | None  # why some values will make it fault on this adapter
    one_block_at_a_time: bool
    only_checks_lanes: bool  # its one fault is that the adapter's subgroups have another size


def wgsl_target(features: Features) -> Target:
    return Target(partial(_passes, features=features), partial(_write, features=features))


def _passes(variant: Variant, features: Features) -> list[Pass]:
    kernel = variant.kernel
    if kernel.index_type is not Type.I32:
        raise LaunchError("WGSL has only 32-bit indices, and an array here needs more", kernel.span)
    uniform = partial(make_sync_uniform, native_subgroups=features.subgroups)
    passes: list[Pass] = [structure_jumps, uniform] if walk.has_sync(*kernel.body) else []
    return [*passes, partial(branch_guarded_loads, short_circuits=True)]


def _write(kernel: ir.Kernel, variant: Variant, features: Features) -> ShaderCode:
    symbols = Symbols(features, kernel.span)
    used = set(arrays_in(kernel, ir.Space.GLOBAL))
    bound = [array for array in kernel.arrays if array in used]
    shared, local = arrays_in(kernel, ir.Space.SHARED), arrays_in(kernel, ir.Space.LOCAL)
    arrays = Arrays(kernel, symbols, set(vectorised_arrays(variant)), variant.strided)
    subgroups = Subgroups(symbols, math.prod(variant.block or ()))
    statements = Statements(kernel, Expressions(kernel, symbols, arrays), subgroups)
    users: list[ir.Array | ir.Variable] = [*bound, *shared, *local, *statements.scopes.homes]
    for thing in users:  # their names come before ours
        symbols.name(thing)
    function = symbols.names.fresh(kernel.name)
    entry = Entry(kernel, variant, arrays, function)

    code = statements.out
    code.line(f"fn {function}({entry.parameters()}) {{", kernel.span)
    statements.block(kernel.body, ())
    code.line("}\n")
    so_far = "\n".join([code.text, *arrays.accessors.values(), *subgroups.functions.values()])
    code.extend(entry.write(_loop_cap_site(kernel, so_far, symbols)))
    extras = [*arrays.accessors.values(), *subgroups.functions.values(), *[_VOTE] * entry.votes]
    extras += [_REPORT.format(rank=arrays.fault_rank)] * bool(symbols.sites)
    for text in (*extras, *functions_called("\n".join([code.text, *extras]), features)):
        code.line(f"\n{text}")

    out = _declarations(entry, subgroups, bound, [*shared, *local])
    out.extend(code)
    element_size = {type: max(4, features.working_type(type).size) for type in Type}
    emulated = not features.float64 and "fn pack_f64(" in code.text  # all rounding goes through it
    return ShaderCode(
        out.listing("wgsl"),
        tuple(bound),
        tuple(symbols.values),
        tuple(symbols.sites),
        sum(math.prod(array.shape) * element_size[array.type] for array in shared)
        + 8 * entry.votes
        + subgroups.shared_bytes,
        kernel.span,
        frozenset(arrays.written),
        ELEMENT_BLOCK * (4 if arrays.vectorised else 1),
        features,
        variant.checked,
        statements.atomics.shortfall,
        # A wait for another core's lock could use up the loop cap.
        one_block_at_a_time=statements.atomics.global_locks and features.loop_cap is not None,
        only_checks_lanes=entry.native_subgroups and len(symbols.sites) == 1,
        emulates_float64=emulated,
        large_block=entry.large_block,
    )


def _declarations(
    entry: Entry, subgroups: Subgroups, bound: list[ir.Array], fixed: list[ir.Array]
) -> Writer:
    out, symbols, arrays = Writer(), entry.symbols, entry.arrays
    if any(format.word == "f16" for format in arrays.formats.values()):
        out.line("enable f16;\n")
    if entry.native_subgroups and symbols.features.standard:
        out.line(_ENABLE_SUBGROUPS)
    out.line("struct Params {")
    with out.indented():
        out.line(" ".join(f"{name}: i32," for name in HEADER))
        for node, member in symbols.values.items():
            type = "i32" if node.type is Type.BOOL else symbols.features.spell(node.type)
            origin = symbols.span if isinstance(node, ir.Parameter) else None
            out.line(f"{member}: {type},{value_note(node, '//')}", origin)
    out.line("}\n\n@group(0) @binding(0) var<uniform> params: Params;")
    for binding, array in enumerate(bound, 1):
        out.line(arrays.declaration(array, binding), symbols.span)
    for array in fixed:
        out.line(arrays.declaration(array), array.origin)
    for declaration in subgroups.declarations.values():
        out.line(declaration)
    if entry.votes or entry.subgroups or any(array.space is ir.Space.SHARED for array in fixed):
        out.line("var<private> thread_number: i32;")
    if symbols.needs_own_zero:
        out.line("var<private> own_zero: u32;  // keeps this driver from hanging on random numbers")
    if entry.votes:
        out.line("var<workgroup> votes: atomic<u32>;\nvar<workgroup> vote_result: u32;")
    if symbols.sites or entry.large_block:
        members = "raised: atomic<u32>, site: u32, launch_number: i32, thread: array<i32, 3>"
        out.line(f"\nstruct Fault {{ {members}, index: array<i32, {arrays.fault_rank}> }}")
        out.line(f"@group(0) @binding({len(bound) + 1}) var<storage, read_write> fault: Fault;")
    if symbols.sites:
        out.line("var<private> this_thread: vec3<i32>;")
    out.line()
    return out


def _loop_cap_site(kernel: ir.Kernel, text: str, symbols: Symbols) -> str | None:
    cap = symbols.features.loop_cap
    if not cap or not _LOOP.search(text + "".join(functions_called(text, symbols.features))):
        return None
    loops = (node for node in walk.statements(kernel.body) if isinstance(node, ir.For | ir.While))
    fault = ir.Fault(
        f"a thread's loops did not end within this adapter's loop cap of {cap:,} trips",
        "Its driver (an old Mesa software renderer) stops them there, so the results are wrong.\n"
        "Check that the loop ends. If it does, run on cpu, give each thread less to do, or get a "
        "newer driver.",
        span=next(loops, kernel).span,
    )
    return symbols.site(fault)
