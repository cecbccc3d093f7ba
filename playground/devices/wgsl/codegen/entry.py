"""Writes `main`, which works out a thread's coordinates and calls the user's kernel."""

from __future__ import annotations

import math

from playground.compiler.analysis.access import arrays_in, arrays_read, builtins_used
from playground.compiler.ir import SUBGROUP_SIZE, Triple, Type, nodes as ir, walk
from playground.compiler.ir.text import Writer
from playground.compiler.passes.control_flow import Loop, is_short
from playground.devices.emission import COORDINATES, Text, value_name
from playground.devices.protocol import FALLBACK, Variant
from playground.devices.wgsl.codegen.arrays import Arrays, unravel
from playground.devices.wgsl.codegen.storage_format import Form

ELEMENT_BLOCK = 256
_MESA_LANES = 16  # the most that its software adapters run together
_LARGE_BLOCK_NOTE = "// Metal may silently skip blocks this large, so an empty launch tries one."


def large_block(threads: int) -> int:
    """`threads` if a driver might skip a block so large, so that it must be tested; else 0.

    Metal gives each pipeline a limit of its own, by the registers that it needs, and skips a
    dispatch beyond it with no error (wgpu issue 9176). WebGPU promises blocks of 256.
    """
    return threads if threads > 256 else 0


def vectorised_arrays(variant: Variant) -> list[ir.Array]:
    """The arrays that a thread moves as a `vec4`, running the kernel once for each of the four.

    That is what lets a GPU reach its memory bandwidth. It does not pay where a thread mostly loops,
    or has local arrays, or reads other arrays: neighbouring threads then stand four elements apart.
    """
    kernel = variant.kernel
    chosen = [a for a in kernel.arrays if a in variant.aligned and a.type.bits <= 32]
    # Threads that read one fixed element share it, however far apart they stand.
    moving = [
        node
        for node in walk.accesses(kernel)
        if node.array.space is ir.Space.GLOBAL
        and not all(isinstance(index, ir.Const) for index in node.indices)
    ]
    others = sum(node.array not in chosen for node in moving)
    loops = [node for node in walk.statements(kernel.body) if isinstance(node, Loop)]
    pays = all(map(is_short, loops)) and not others if loops else 2 * others <= len(moving)
    return chosen if pays and not arrays_in(kernel, ir.Space.LOCAL) else []


class Entry:
    def __init__(self, kernel: ir.Kernel, variant: Variant, arrays: Arrays, function: str) -> None:
        self.kernel, self.variant, self.arrays, self.function = kernel, variant, arrays, function
        self.symbols = arrays.symbols
        self.vectorised = [array for array in kernel.arrays if array in arrays.vectorised]
        used = {node.quantity for node in builtins_used(kernel)}
        self.coordinates = [quantity.value for quantity in COORDINATES if quantity in used]
        self.open_ended = ir.Quantity.LOOP_BUDGET in used
        self.subgroups = walk.has_collective(*kernel.body)
        self.native_subgroups = self.subgroups and self.symbols.features.subgroups
        has_vote = any(isinstance(node, ir.Vote) for node in walk.statements(kernel.body))
        self.votes = has_vote or (self.open_ended and walk.has_sync(*kernel.body))
        self.large_block = large_block(math.prod(variant.block or ()))
        self.out = Writer()

    def local(self, name: str) -> str:
        return self.symbols.names.of(("main", name), name)

    def launch_value(self, quantity: ir.Quantity, axis: int) -> str:
        return self.symbols.uniform(ir.Builtin(quantity, axis, span=self.kernel.span))

    def parameters(self) -> str:
        """The parameters of the WGSL function that holds the user's kernel."""
        if self.variant.block:
            return ", ".join(f"{name}: vec3<i32>" for name in self.coordinates)
        span, axes = self.kernel.span, range(self.kernel.index_rank or 0)
        indices = (ir.Builtin(ir.Quantity.INDEX, axis, span=span) for axis in axes)
        parameters = [f"{self.symbols.names.of(node, value_name(node))}: i32" for node in indices]
        for array in self.vectorised:
            held = array.type.widened
            type = f"ptr<function, {held}>" if array in self.arrays.written else held
            parameters.append(f"{self.arrays.own_element(array)}: {type}")
        return ", ".join(parameters)

    def write(self, cap_site: str | None) -> Writer:
        out, block = self.out, self.variant.block
        group, groups, own, number = map(self.local, ("group", "groups", "member", "block"))
        size = ", ".join(map(str, block)) if block else ELEMENT_BLOCK
        # The standard refuses a barrier after a return that only some threads might take.
        may_return = not (self.native_subgroups or self.symbols.features.standard)
        has_spare_lanes = block and block[0] % _MESA_LANES and cap_site and may_return
        if block and has_spare_lanes and block[0] == 1 and not large_block(2 * math.prod(block)):
            size = f"2, {block[1]}, {block[2]}"  # or the driver folds away the test for spare lanes
        if block and self.native_subgroups:  # wgpu gives their built-ins only to a flat block
            size = math.prod(block)
        out.line(f"@compute @workgroup_size({size})\nfn main(")
        out.line(f"    @builtin(workgroup_id) {group}: vec3<u32>,")
        out.line(f"    @builtin(num_workgroups) {groups}: vec3<u32>,")
        if self.native_subgroups:
            out.line(f"    @builtin(subgroup_size) {self.local('lane_count')}: u32,")
            out.line(f"    @builtin(subgroup_invocation_id) {self.local('own_lane')}: u32,")
        out.line(f"    @builtin(local_invocation_id) {own}: vec3<u32>,\n) {{")
        with out.indented():
            if self.large_block:
                out.line(_LARGE_BLOCK_NOTE)
                answer = "fault.launch_number = params.launch_number;"
                out.line(f"if (params.end_block == 0) {{ {answer} }}")
            out.line("// A dispatch has at most 65,535 blocks on an axis, so more come in rows.")
            row = f"{group}.y"
            if block and self.variant.grid_rank > 1:
                row = f"({group}.z * {groups}.y + {row})"
            out.line(f"let {number} = params.first_block + i32({row} * {groups}.x + {group}.x);")
            out.line(f"if ({number} >= params.end_block) {{ return; }}")
            if block and has_spare_lanes:
                out.line("// This driver has spare lanes, which might never leave a loop.")
                out.line(f"if (i32({own}.x) >= {block[0]} + params.zero) {{ return; }}")
            if self.symbols.needs_own_zero:
                out.line(f"own_zero = {own}.x & u32(params.zero);")
            if block:
                self.by_block(block, number, own)
            else:
                self.by_element(f"{number} * {ELEMENT_BLOCK} + i32({own}.x)")
            if cap_site:
                self.detect_loop_cap(cap_site)
        out.line("}")
        return out

    def by_block(self, block: Triple, number: str, own: str) -> None:
        line, thread = self.out.line, own
        if self.native_subgroups and block[0] < math.prod(block):
            thread = f"vec3({', '.join(unravel(f'{own}.x', [str(size) for size in block[:2]]))})"
        line(f"let thread_idx = vec3<i32>({thread});")
        self.place_block(number)
        line(f"let global_idx = block_idx * vec3{block} + thread_idx;")
        if self.symbols.sites or self.native_subgroups:
            line("this_thread = global_idx;")
        if self.native_subgroups:
            self.check_lanes(own)
        shared = arrays_in(self.kernel, ir.Space.SHARED)
        if shared or self.votes or self.subgroups:
            row = f"(thread_idx.z * {block[1]} + thread_idx.y)"
            line(f"thread_number = {row} * {block[0]} + thread_idx.x;")
        if shared or self.votes:
            line("// Workgroup memory holds whatever was there before.")
            for array in shared:
                self.clear(array, math.prod(block))
            if self.votes:
                line("atomicStore(&votes, 0u);")
            line("workgroupBarrier();")
        self.leave_after_fault()
        line(f"{self.function}({', '.join(self.coordinates)});")

    def place_block(self, number: str) -> None:
        """Defines `block_idx`. That needs no division if the dispatch has the grid's own shape."""
        line, rank, groups = self.out.line, self.variant.grid_rank, self.local("groups")
        lengths = [self.launch_value(ir.Quantity.GRID_DIM, axis) for axis in range(rank - 1)]
        place = f"vec3({', '.join([*unravel(number, lengths), '0', '0'][:3])})"
        if rank <= 1:
            line(f"let block_idx = {place};")
            return
        differs = [f"i32({groups}.{axis}) != {n}" for axis, n in zip("xy", lengths, strict=False)]
        line("// Dividing is slow, so a grid is dispatched in its own shape if it can be.")
        line(f"var block_idx = vec3<i32>({self.local('group')});")
        line(f"if (params.first_block != 0 || {' || '.join(differs)}) {{")
        line(f"    block_idx = {place};\n}}")

    def check_lanes(self, own: str) -> None:
        fault = ir.Fault(
            f"this adapter's subgroups are not runs of {SUBGROUP_SIZE} threads after all",
            f"The results would be wrong. Run on {FALLBACK}.",
            span=self.kernel.span,
        )
        count, lane = self.local("lane_count"), self.local("own_lane")
        differs = f"{count} != {SUBGROUP_SIZE}u || {lane} != {own}.x % {SUBGROUP_SIZE}u"
        self.out.line(f"if ({differs}) {{ {self.arrays.report(self.symbols.site(fault))} }}")

    def clear(self, array: ir.Array, threads: int) -> None:
        format = self.arrays.formats[array]
        size = math.prod(array.shape) // (4 if format.form is Form.VEC4 else 1)
        at = "thread_number" if size <= threads else self.local("cell")
        if format.form is Form.VEC4:
            store = f"{self.symbols.name(array)}[{at}] = {format.declared}();"
        else:
            parts = unravel(at, [str(n) for n in reversed(array.shape[1:])])[: array.rank]
            zero = Text(self.symbols.features.literal(0, array.type))
            store = self.arrays.plain_store(array, [Text(part) for part in reversed(parts)], zero)
        if size > threads:
            header = f"for (var {at} = thread_number; {at} < {size}; {at} += {threads})"
            store = f"{header} {{ {store} }}"
        elif size < threads:
            store = f"if ({at} < {size}) {{ {store} }}"
        self.out.line(store)

    def leave_after_fault(self) -> None:
        if self.open_ended:
            faulted = "atomicLoad(&fault.raised) != 0u"
            self.out.line("// Once one thread has spent its loop budget, the others need not.")
            test = f"any_in_block({faulted})" if self.votes else faulted
            self.out.line(f"if ({test}) {{ return; }}")

    def by_element(self, thread: str) -> None:
        line, element, count = self.out.line, self.local("element"), self.local("count")
        axes = range(self.kernel.index_rank or 0)
        lengths = [self.launch_value(ir.Quantity.OVER, axis) for axis in axes]
        indices = unravel(element, lengths[:0:-1])[: len(axes)][::-1]
        note = [f"this_thread.x = {element};"] if self.symbols.sites else []
        line(f"let {count} = {' * '.join(lengths) or '1'};")
        self.leave_after_fault()
        if not self.vectorised:
            line(f"let {element} = {thread};\nif ({element} >= {count}) {{ return; }}")
            line("\n".join([*note, f"{self.function}({', '.join(indices)});"]))
            return
        quad, part = self.local("quad"), self.local("part")
        line("// Each thread moves four elements at once. Buffers are padded for the last four.")
        line(f"let {quad} = {thread};\nif ({quad} * 4 >= {count}) {{ return; }}")
        before, arguments, after, stores = [], indices, [], []
        for array in self.vectorised:
            four, here = self.local(f"{array.name}_4"), self.arrays.own_element(array)
            place, bits = f"{self.symbols.name(array)}[{quad}]", array.type.bits
            kind = Type.U8 if array.type is Type.BOOL else array.type
            loaded, stored = place, four
            if self.arrays.formats[array].form is Form.PACKED:
                loaded = f"unpack_four_{kind}({place})"
                stored = f"pack_four_{kind if kind.is_float else bits}({four})"
            elif kind is Type.F16:
                loaded, stored = f"vec4<f32>({place})", f"vec4<f16>({four})"
            if array not in self.arrays.written:
                line(f"let {four} = {loaded};")
                arguments.append(self.component(four, part))
                continue
            fresh = _is_overwritten(self.kernel, array)
            line(f"var {four} = {f'vec4<{array.type.widened}>()' if fresh else loaded};")
            before.append(f"var {here} = {self.component(four, part)};")
            arguments.append(f"&{here}")
            after.append(self.set_component(four, part, here))
            stores.append(f"{place} = {stored};")
        line(f"for (var {part} = 0; {part} < 4; {part}++) {{")
        with self.out.indented():
            line(f"let {element} = {quad} * 4 + {part};")
            run = "\n".join([*note, *before, f"{self.function}({', '.join(arguments)});", *after])
            if self.may_run_on_padding():
                line(run)
            else:
                line(f"if ({element} < {count}) {{")
                with self.out.indented():
                    line(run)
                line("}")
        line("\n".join(["}", *stores]))

    def component(self, four: str, part: str) -> str:
        if self.symbols.features.indexes_vectors:
            return f"{four}[{part}]"
        low, high = (f"select({four}.{a}, {four}.{b}, {part} == {n})" for a, b, n in ("xy1", "zw3"))
        return f"select({low}, {high}, {part} >= 2)"

    def set_component(self, four: str, part: str, value: str) -> str:
        if self.symbols.features.indexes_vectors:
            return f"{four}[{part}] = {value};"
        return f"{four} = select({four}, vec4({value}), vec4({part}) == vec4(0, 1, 2, 3));"

    def may_run_on_padding(self) -> bool:
        """Whether running for elements beyond the end changes nothing but the buffers' padding.

        What was proven of indices and loops does not hold there. A shader with no test for the end
        compiles sooner.
        """
        has_loop = any(isinstance(node, Loop) for node in walk.statements(self.kernel.body))
        indexes = any(node.array not in self.vectorised for node in walk.accesses(self.kernel))
        return not (self.symbols.sites or has_loop or indexes)

    def detect_loop_cap(self, site: str) -> None:
        trips = self.local("last_trips")
        self.out.line(
            "// This driver silently ends loops after too many trips. A last loop shows it."
        )
        self.out.line(f"var {trips} = 0;\nwhile ({trips} < params.zero + 3) {{ {trips}++; }}")
        self.out.line(f"if ({trips} != 3) {{ {self.arrays.report(site)} }}")


def _is_overwritten(kernel: ir.Kernel, array: ir.Array) -> bool:
    """Whether every thread stores its element, and none reads it."""

    def stores(block: ir.Block) -> bool:
        return any(
            (isinstance(node, ir.Store) and node.array is array)
            or (isinstance(node, ir.If) and stores(node.then) and stores(node.otherwise))
            for node in block
        )

    returns = any(isinstance(node, ir.Return) for node in walk.statements(kernel.body))
    return stores(kernel.body) and not returns and array not in arrays_read(kernel)
