"""The text that runs: the user's shader, with the checks that drivers leave out.

Its entry point becomes a function. A new one clears workgroup memory, as WGSL promises, calls it,
and looks whether the driver has cut a loop short. Loops spend a budget, so an endless one ends.
Stores check their indices, since a driver may move one that is outside to another element. The
bindings move into group 0, in order, with a record of these two faults after them.

A shader that may run for long is dispatched in slices, and the new entry point gives it the
coordinates of the whole launch. A large workgroup sets a flag in the record to show that it ran.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import count, pairwise

from playground.compiler.analysis.ranges import GUESSED_TRIPS
from playground.compiler.diagnostics import BoundsError, KernelError, LaunchError, Listing, Span
from playground.compiler.ir import Triple
from playground.devices.wgsl.codegen.entry import large_block
from playground.devices.wgsl.device import WgslDevice
from playground.devices.wgsl.driver import ShaderSource
from playground.devices.wgsl.gpu import skipped_block
from playground.devices.wgsl.handwritten import Refusal
from playground.runtime.shaders.arguments import ShaderInstance
from playground.runtime.shaders.dispatch import builtin_input
from playground.runtime.shaders.layouts import Constants, TypeLayout, layout_of
from playground.runtime.shaders.limits import shared_bytes
from playground.runtime.shaders.parser import Token, Tokens, Usage, spelling

_CAPPED = 0xFFFFFFFF  # in the record; any other number is that of a loop, from 1
RECORD_WORDS = 7
_COLLECTIVE = re.compile(r"\w+Barrier$|workgroupUniformLoad$|(subgroup|quad)[A-Z]")
_RECORD = """
struct {own}Record {{
    unfinished: atomic<u32>, zero: u32, outside: atomic<u32>, store: u32, index: u32, length: u32,
    ran: atomic<u32>
}}
@group(0) @binding({binding}) var<storage, read_write> {own}record: {own}Record;
var<private> {own}trips: u32;
fn {own}give_up(number: u32) {{
    if (atomicLoad(&{own}record.unfinished) == 0u) {{
        atomicStore(&{own}record.unfinished, number);
    }}
}}
fn {own}index(index: u32, length: u32, store: u32) -> u32 {{
    if (index >= length && atomicExchange(&{own}record.outside, 1u) == 0u) {{
        {own}record.store = store; {own}record.index = index; {own}record.length = length;
    }}
    return index;
}}"""
_SLICE = """
struct {own}Slice {{ first: vec3<u32>, workgroups: vec3<u32> }}
@group(0) @binding({binding}) var<uniform> {own}slice: {own}Slice;"""


class GuardedShader:
    def __init__(self, shader: ShaderInstance, device: WgslDevice, budget: int | None) -> None:
        """Without a budget for its loops, its stores go unchecked too."""
        interface, constants, size, packings = shader
        features = device.handwritten.features
        cap = features.loop_cap
        self._interface, self._budget, self._cap = interface, budget, cap
        # By how much each binding's arrayLength would be too long.
        surplus = {packing.binding.name: packing.surplus for packing in packings}
        # The record of faults takes a binding of its own.
        most = device.limits().bindings or math.inf
        check_stores = budget is not None and len(interface.usage.variables("storage")) < most
        self._loops = interface.usage.loops()
        text = interface.module.text(features.standard)
        self._own = own = next(p for n in count() if (p := f"guard{n or ''}_") not in text)
        self.entry_point = f"{own}main"
        self._changes: dict[int, str] = {}  # by a token's start
        self._cell_lines = text.count("\n") + 1
        self._renumber()
        self._correct_lengths(surplus)
        self._stores = list(self._check_stores(constants, surplus)) if check_stores else []
        self._large = large_block(math.prod(size))
        self.has_record = bool(self._stores or self._large or (self._loops and (budget or cap)))
        # Without a loop, a thread's work is bounded by the length of the text.
        self.sliced = bool(self._loops)
        copies = interface.usage.inlined
        tokens = sum(len(each.value) * copies[each.name.text] for each in interface.usage.functions)
        self.thread_work = tokens * (GUESSED_TRIPS if self._loops else 1)
        uniform = _uniform_loops(interface.usage, text, device) if budget else set()
        if budget:
            self._spend_budget(uniform)
        has_room = sum(shared_bytes(shader).values()) + 16 <= device.limits().shared_bytes
        entry = self._entry(constants, size, leaves_together=bool(uniform) and has_room)
        pieces, position = [], 0
        for token in interface.module.code:
            if token.start in self._changes:
                pieces += [text[position : token.start], self._changes[token.start]]
                position = token.end
        self.text = "".join([*pieces, text[position:], *(f"\n{line}" for line in entry)])

    def listing(self) -> Listing:
        """The text without the blank lines that keep the cell's numbering."""
        source = self._interface.module.source
        last = self._cell_lines
        numbered = enumerate(self.text.split("\n"), 1)
        kept = {n: line.rstrip() for n, line in numbered if line.strip()}
        origins = (Span(source, n, 0, n, len(source.line(n))) if n <= last else None for n in kept)
        return Listing("wgsl", "".join(f"{line}\n" for line in kept.values()), tuple(origins))

    def fault(self, record: Sequence[int]) -> KernelError | None:
        unfinished, _, outside, store, index, length, ran = record
        if self._large and not ran:
            return skipped_block(self._large, self._interface.span)
        if unfinished:
            return self._unfinished(unfinished)
        if not outside:
            return None
        array, subscript = self._stores[store]
        return BoundsError(
            f"index {index - (index >> 31 << 32)} is outside {array}, which has length {length}",
            subscript[0].span,
            f"A driver may drop this store, or move it to another element. Guard it: "
            f"if ({spelling(subscript)} < ...), with arrayLength for a binding.",
        )

    def _unfinished(self, unfinished: int) -> KernelError:
        if unfinished == _CAPPED:
            return KernelError(
                f"a thread's loops did not end within this adapter's loop cap of "
                f"{self._cap:,} trips",
                self._loops[0][0].span,
                "Its driver (an old Mesa software renderer) stops them there, so the results are "
                "wrong.\nCheck that every loop ends. If so, give each thread less to do, or get a "
                "newer driver.",
            )
        return KernelError(
            f"a thread's loops did not end within the loop budget of {self._budget:,} trips",
            self._loops[unfinished - 1][0].span,
            "Check that this loop ends. If it does, raise the budget with pg.set_loop_budget(n).",
        )

    def _drop(self, tokens: Tokens) -> None:
        self._changes |= dict.fromkeys((token.start for token in tokens), "")

    def _spend_budget(self, uniform: Set[Token]) -> None:
        own = self._own
        for number, (_, brace) in enumerate(self._loops, 1):
            trips = f"{own}uniform_trips" if brace in uniform else f"{own}trips"
            spent = f"if ({trips} == 0u) {{ {own}give_up({number}u); break; }}"
            self._changes[brace.start] = f"{{ {spent} {trips}--;"
        for function in self._interface.usage.functions:
            body = function.value
            if not uniform.isdisjoint(body):
                self._changes[body[0].start] = f"{{ var {own}uniform_trips = {self._budget}u;"
            # A `loop` that only a `return` left can now end, and the function must still return.
            if function.type and any(token.text == "loop" for token in body):
                self._changes[body[-1].start] = f"return {_text(function.type)}(); }}"

    def _renumber(self) -> None:
        interface = self._interface
        used = [binding.variable for binding in interface.bindings if binding.used]
        for number, variable in enumerate(used):
            group, binding = variable.attributes["group"], variable.attributes["binding"]
            self._drop([*group, *binding])
            self._changes[group[0].start] = f"@group(0) @binding({number})"
        for name, declaration in interface.module.declarations.items():
            if name not in interface.usage.reached and declaration.keyword in ("fn", "var"):
                self._drop(declaration.tokens)
                if declaration.keyword == "var":
                    code = interface.module.code
                    self._drop([code[code.index(declaration.tokens[-1]) + 1]])

    def _correct_lengths(self, surplus: Mapping[str, int]) -> None:
        usage = self._interface.usage
        calls = {use.callee[0]: use for use in usage.uses if use.callee and not use.mode}
        for first, use in calls.items():
            if extra := surplus.get(use.token.text):
                self._changes[first.start] = "(arrayLength"
                self._changes[use.callee[-1].start] = f") - {extra}u)"
        escaped = [u.token.text for u in usage.uses if u.pointer and not u.callee]
        doubtful = [name for name in escaped if surplus.get(name)]
        for token in (token for function in usage.functions for token in function.value):
            if doubtful and token.text == "arrayLength" and token not in calls:
                raise LaunchError(
                    f"the buffer of {doubtful[0]} is padded, and this might count the padding",
                    token.span,
                    f"Name the array here, as in arrayLength(&{doubtful[0]}), and not a pointer.",
                )

    def _check_stores(
        self, constants: Constants, surplus: Mapping[str, int]
    ) -> Iterator[tuple[str, Tokens]]:
        """Gives the array and the subscript of each check that it adds."""
        module, numbers = self._interface.module, count()
        places = {token.start: at for at, token in enumerate(module.code)}
        for use in self._interface.usage.uses:
            variable = module.declarations[path := use.token.text]
            if "w" not in use.mode or variable.space[:1] not in (("storage",), ("workgroup",)):
                continue
            layout, arrays = layout_of(variable.type, constants), []
            for step in use.steps:
                if layout.is_array and not isinstance(step, str):
                    arrays.append((path, layout.count, step))
                path += f".{step}" if isinstance(step, str) else f"[{spelling(step)}]"
                layout = layout.part(step)
            if use.pointer and not layout.atomic:  # it may be only read, or go unused
                continue
            extra = surplus.get(use.token.text)
            less = f" - {extra}u" if extra else ""
            for array, length, subscript in arrays:
                size = f"{length}u" if length else f"arrayLength(&{array}){less}"
                opening = module.code[places[subscript[0].start] - 1]
                closing = module.code[places[subscript[-1].start] + 1]
                self._changes[opening.start] = f"[{self._own}index(u32("
                self._changes[closing.start] = f"), {size}, {next(numbers)}u)]"
                yield array, subscript

    def _entry(self, constants: Constants, size: Triple, *, leaves_together: bool) -> list[str]:
        interface, own, entry = self._interface, self._own, self._interface.entry
        threads = math.prod(size)
        parameters = []
        for member in entry.members:
            attributes = [token for each in member.attributes.values() for token in each]
            self._drop(attributes)
            name = f"{own}in_{member.name.text}"
            parameters.append(f"{_text(attributes)} {name}: {_text(member.type)}")
        stage = [*entry.attributes["compute"], *entry.attributes["workgroup_size"]]
        self._drop(stage)

        shared = interface.usage.variables("workgroup")
        declared = builtin_input(interface, "local_invocation_index")
        thread = f"{own}in_{'.'.join(declared)}" if declared else f"{own}thread"
        if (shared or self._large or leaves_together) and not declared:
            parameters.append(f"@builtin(local_invocation_index) {thread}: u32")
        body = [f"if ({thread} == 0u) {{ atomicStore(&{own}record.ran, 1u); }}"] * bool(self._large)
        for variable in shared:
            layout = layout_of(variable.type, constants)
            body += self._clear(variable.name.text, layout, (), thread, threads)
        body += ["workgroupBarrier();"] * bool(shared)
        if self._loops and self._budget:
            # Once one thread has spent its budget, the others need not.
            none_yet = f"atomicLoad(&{own}record.unfinished) == 0u"
            body.append(f"if ({none_yet}) {{ {own}trips = {self._budget}u; }}")
            if leaves_together:
                body.append(f"if ({thread} == 0u) {{ {own}first_trips = {own}trips; }}")
                body.append(f"if (workgroupUniformLoad(&{own}first_trips) == 0u) {{ return; }}")
        arguments = {member.name.text: f"{own}in_{member.name.text}" for member in entry.members}
        whole = {
            "workgroup_id": f"+= {own}slice.first",
            "global_invocation_id": f"+= {own}slice.first * vec3<u32>{size}",
            "num_workgroups": f"= {own}slice.workgroups",
        }
        for builtin, change in whole.items() if self.sliced else ():
            if path := builtin_input(interface, builtin):
                if arguments[path[0]] != (copy := f"{own}whole_{path[0]}"):
                    body.append(f"var {copy} = {arguments[path[0]]};")
                    arguments[path[0]] = copy
                body.append(f"{'.'.join([copy, *path[1:]])} {change};")
        body.append(f"{interface.name}({', '.join(arguments.values())});")
        if self._loops and self._cap:
            body += [
                f"var {own}last = 0u; while ({own}last < {own}record.zero + 3u) {{ {own}last++; }}",
                f"if ({own}last != 3u) {{ {own}give_up({_CAPPED}u); }}",
            ]
        lines = [f"{_text(stage)} fn {self.entry_point}({', '.join(parameters)}) {{"]
        lines += [*(f"    {line}" for line in body), "}"]
        lines += [f"var<workgroup> {own}first_trips: u32;"] * leaves_together
        binding = sum(binding.used for binding in interface.bindings)
        lines += [_RECORD.format(own=own, binding=binding)] * self.has_record
        lines += [_SLICE.format(own=own, binding=binding + self.has_record)] * self.sliced
        return lines

    def _clear(
        self, place: str, layout: TypeLayout, lengths: tuple[int, ...], thread: str, threads: int
    ) -> Iterator[str]:
        """The threads share out the elements of the arrays that lead to each scalar or vector."""
        at, outer = f"{self._own}at", math.prod(lengths)
        if layout.is_array and layout.element and layout.count:
            inner = f"{place}[{at} / {outer}u % {layout.count}u]"
            yield from self._clear(inner, layout.element, (*lengths, layout.count), thread, threads)
        elif layout.members:
            for member, _, part in layout.members:
                inner = f"{place}.{member.name.text}"
                yield from self._clear(inner, part, lengths, thread, threads)
        else:
            zero = f"{_spelt(layout)}()"
            store = f"atomicStore(&{place}, {zero});" if layout.atomic else f"{place} = {zero};"
            if outer <= threads:
                yield f"if ({thread} < {outer}u) {{ let {at} = {thread}; {store} }}"
            else:
                header = f"var {at} = {thread}; {at} < {outer}u; {at} += {threads}u"
                yield f"for ({header}) {{ {store} }}"


def _uniform_loops(usage: Usage, text: str, device: WgslDevice) -> set[Token]:
    """The braces of the loops whose trips a workgroup's threads make together, where that matters.

    A standard compiler refuses a barrier that depends on a private variable, such as the budget, so
    these loops count in a variable of their function. They are those in which it allows a barrier.
    """

    def allows_barrier(brace: Token) -> bool:
        trial = f"{text[: brace.end]} workgroupBarrier(); {text[brace.end :]}"
        try:
            device.handwritten.compile(ShaderSource(trial))
        except Refusal:
            return False
        return True

    if not device.handwritten.features.standard or not any(map(_COLLECTIVE.match, usage.words)):
        return set()
    return {brace for _, brace in usage.loops() if allows_barrier(brace)}


def _spelt(layout: TypeLayout) -> str:
    if (element := layout.element) is None:
        return str(layout.scalar)
    if element.element:
        return f"mat{layout.count}x{element.count}<{element.element.scalar}>"
    return f"vec{layout.count}<{element.scalar}>"


def _text(tokens: Tokens) -> str:
    """Adjacent tokens get no space between them, since `<<` is two tokens here."""
    gaps = [False, *(first.end != second.start for first, second in pairwise(tokens))]
    return "".join(" " * gap + token.text for gap, token in zip(gaps, tokens, strict=False))
