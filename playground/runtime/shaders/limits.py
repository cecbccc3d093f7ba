"""The limits that wgpu does not enforce, or enforces without saying where."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import reduce

from playground.compiler.diagnostics import CompileError, LaunchError, Span
from playground.compiler.lowering.limits import MAX_LOCAL_BYTES
from playground.devices.protocol import Limits
from playground.runtime.shaders.arguments import ShaderInstance
from playground.runtime.shaders.interface import Interface
from playground.runtime.shaders.layouts import Constants, TypeLayout, layout_of, round_up
from playground.runtime.shaders.parser import Declaration, closing, is_template

_UNIFORM_BYTES = 64 << 10
_PORTABLE_GROUPS = 4
_MOST_CALLS = 50_000
_ALL_LOCAL_BYTES = 4 * MAX_LOCAL_BYTES  # a type may be named more than once for one variable


def check_limits(shader: ShaderInstance, limits: Limits, glsl_layouts: bool) -> list[str]:
    """Raises for a limit of this adapter, and gives a sentence for each that others may have."""
    _check_calls(shader.interface)
    _check_thread_memory(shader.interface, shader.constants)
    for binding in shader.interface.bindings:
        if glsl_layouts and binding.used:
            _in_glsl(binding.layout, binding.variable, 16 if binding.kind == "uniform" else 1)
    for fact, limit, span, hint in _excesses(shader, limits):
        raise LaunchError(f"{fact}; the limit on this adapter is {limit:,}", span, hint)
    return [
        f"This runs here, but not on every GPU: {fact}; WebGPU's portable limit is {limit:,}."
        for fact, limit, _, _ in _excesses(shader, limits.portable or limits)
    ]


def shared_bytes(shader: ShaderInstance) -> dict[Span, int]:
    """What each workgroup variable counts towards the limit."""
    return {
        each.name.span: round_up(layout_of(each.type, shader.constants).size, 16)
        for each in shader.interface.usage.variables("workgroup")
    }


def _excesses(shader: ShaderInstance, limits: Limits) -> Iterator[tuple[str, int, Span, str]]:
    """For each limit that is exceeded: the fact, the limit, the place and a hint."""
    interface, _, size, packings = shader
    place, smaller = interface.entry.attributes["workgroup_size"][1].span, "Use smaller workgroups."
    if (threads := math.prod(size)) > limits.threads:
        yield f"a workgroup has {threads:,} threads", limits.threads, place, smaller
    for axis, count, most in zip("xyz", size, limits.block, strict=True):
        if count > most and threads <= limits.threads:
            yield f"a workgroup has {count:,} threads along {axis}", most, place, smaller
    shared = shared_bytes(shader)
    if (total := sum(shared.values())) > limits.shared_bytes:
        largest = max(shared, key=shared.__getitem__)
        fact = f"workgroup variables take {total:,} bytes"
        yield fact, limits.shared_bytes, largest, "Use smaller tiles."
    for packing in packings:
        binding = packing.binding
        fact, span = f"{binding.name} has {packing.size:,} bytes", binding.variable.name.span
        if binding.kind == "uniform" and packing.size > _UNIFORM_BYTES:
            yield fact, _UNIFORM_BYTES, span, "Declare it as var<storage>."
        elif limits.array_bytes and packing.size > limits.array_bytes:
            yield fact, limits.array_bytes, span, "Launch on one part of the array at a time."
    storage = interface.usage.variables("storage")
    if limits.bindings and len(storage) > limits.bindings:
        fact = f"the shader uses {len(storage)} storage bindings"
        yield fact, limits.bindings, interface.span, "Stack arrays of one type into a single array."
    groups = 1 + max((each.number[0] for each in interface.bindings if each.used), default=0)
    if limits.portable is None and groups > _PORTABLE_GROUPS:
        yield f"the shader needs {groups} bind groups", _PORTABLE_GROUPS, interface.span, ""


def _check_calls(interface: Interface) -> None:
    """A driver inlines every call, and one that is given millions compiles for hours."""
    if (calls := sum(interface.usage.inlined.values())) > _MOST_CALLS:
        raise CompileError(
            f"inlined, the shader makes {calls:,} calls; the limit is {_MOST_CALLS:,}",
            interface.span,
            "Each call is a copy of the function's code. Use a loop in place of repeated calls.",
        )


def _in_glsl(layout: TypeLayout, owner: Declaration, least: int) -> tuple[int, int]:
    """The size and alignment in GLSL, where arrays and structs have at least that alignment.

    It raises where GLSL places a field otherwise than WGSL, since wgpu gives no error for that.
    """

    def require(ours: int, theirs: int, culprit: Declaration) -> None:
        if ours != theirs:
            raise LaunchError(
                f"on this OpenGL adapter, {culprit.name.text} would be read from the wrong bytes",
                culprit.name.span,
                "It ignores @size and @align, and in a uniform it pads matrices with two rows.\n"
                "Pad with fields of your own, or use var<storage>.",
            )

    if (element := layout.element) and (layout.is_array or element.element):
        size, align = _in_glsl(element, owner, least)
        stride = round_up(size, max(align, least))
        require(element.stride, stride, owner)
        return stride * (layout.count or 1), max(align, least)
    if not layout.members:
        return layout.size, layout.align
    end, widest = 0, least
    for member, offset, part in layout.members:
        size, align = _in_glsl(part, member, least)
        require(offset, round_up(end, align), member)
        end, widest = offset + size, max(widest, align)
    return round_up(end, widest), widest


def _check_thread_memory(interface: Interface, constants: Constants) -> None:
    """A software adapter keeps a thread's values on its stack, whose overflow ends the process."""
    total = 0
    for span, size in _values(interface, constants).items():
        total += size if size > 256 else 0
        for held, limit in ((size, MAX_LOCAL_BYTES), (total, _ALL_LOCAL_BYTES)):
            if held > limit:
                raise LaunchError(
                    f"each thread would hold {held:,} bytes here; the limit is {limit:,}",
                    span,
                    "Keep it in a storage binding, and use one element of it at a time.",
                )


def _values(interface: Interface, constants: Constants) -> Mapping[Span, int]:
    """The size of each type that a thread's own code names, and of each variable that it copies."""
    sizes, usage = {}, interface.usage
    for declaration in usage.reached.values():
        if declaration.keyword not in ("fn", "const") and declaration.space != ("private",):
            continue
        tokens, at, local = declaration.tokens, 0, constants.within(declaration)
        while at < len(tokens):
            end = closing(tokens, at + 1) + 1 if is_template(tokens, at + 1) else at + 1
            named = usage.reached.get(tokens[at].text)
            is_named = named and named.keyword in ("struct", "alias") and tokens[at - 1].text != "."
            if is_named or (tokens[at].text == "array" and end > at + 1):
                with suppress(CompileError):  # `Constants` cannot work out its length
                    sizes[tokens[at].span] = layout_of(tokens[at:end], local).size
            at = end
    for use in usage.uses:
        variable = usage.reached[use.token.text]
        if variable.type and not use.pointer:
            layout = reduce(TypeLayout.part, use.steps, layout_of(variable.type, constants))
            sizes[use.token.span] = layout.size
    return sizes
