"""Generated code is read by learners, so changes to it are reviewed as changes to these files.

Run with PLAYGROUND_UPDATE_SNAPSHOTS=1 to rewrite them. The WGSL is for an adapter with no optional
features, and the browser tests compile it with a second, stricter compiler.
"""

import os
from pathlib import Path

import numpy as np
import pytest
from kernel_text import from_body, from_text, spelling

from playground.compiler.ir.ops import OPS
from playground.compiler.ir.types import Type
from playground.devices.cpu.codegen.emitter import numba_target
from playground.devices.wgsl.codegen.emitter import wgsl_target
from playground.devices.wgsl.codegen.features import TYPICAL, Division, Features
from playground.devices.wgsl.codegen.linker import functions_called
from playground.devices.wgsl.codegen.spelling import library

FOLDER = Path(__file__).parent.parent / "snapshots"


def zeros(shape, dtype=np.float32):
    return np.zeros(shape, dtype)


SIGMOID = """
def sigmoid(x, y):
    i, j = index()
    y[i, j] = 1 / (1 + exp(-x[i, j]))
"""
MATMUL = """
def matmul(a, b, c, TILE: Comptime[int] = 4):
    sa = shared((TILE, TILE), f32)
    sb = shared((TILE, TILE), f32)
    tx, ty = thread_idx.x, thread_idx.y
    col, row = global_idx.x, global_idx.y
    n, k = a.shape
    total = 0
    for start in range(0, k, TILE):
        sa[ty, tx] = a[row, start + tx] if row < n and start + tx < k else 0
        sb[ty, tx] = b[start + ty, col] if start + ty < k and col < b.shape[1] else 0
        barrier()
        for p in unroll(range(TILE)):
            total += sa[ty, p] * sb[p, tx]
        barrier()
    if row < n and col < b.shape[1]:
        c[row, col] = total
"""
PIXELS = """
def brightness(pixel):
    return 0.3 * pixel[0] + 0.6 * pixel[1] + 0.1 * pixel[2]

def edges(image, out, threshold):
    i, j = index()
    step = brightness(image[i, j + 1]) - brightness(image[i, j])
    out[j, i] = 255 if abs(step) > threshold else 0
"""
REDUCTION = """
def block_sums(x, sums):
    s = shared(64, x.dtype)
    t = thread_idx.x
    s[t] = x[global_idx.x] if global_idx.x < x.size else 0
    stride = 32
    while stride > 0:
        barrier()
        if t < stride:
            s[t] += s[t + stride]
        stride //= 2
    if t == 0:
        sums[block_idx.x] = s[0]
"""
DIVERGENT = """
def staircase(x):
    i = global_idx.x
    if i >= x.size:
        return
    for k in range(thread_idx.x):
        v = x[i - 1]
        barrier()
        x[i] += v
        barrier()
"""
HISTOGRAM = """
def histogram(x, bins, largest):
    counts = shared(16, i32)
    v = x[global_idx.x] if global_idx.x < x.size else 0
    if v > 0:
        atomic.add(counts, int(v), 1)
        peak = subgroup.max(v)
        if subgroup.prefix_sum(1) == 1:
            atomic.max(largest, 0, peak)
    barrier()
    if thread_idx.x < 16:
        atomic.add(bins, thread_idx.x, counts[thread_idx.x])
"""
DROPOUT = """
def dropout(x, y, seed):
    i = index() * 4
    v = load(x, i, 4)
    assert not any(isnan(v)), f"NaN near {i}"
    v[0] *= random.uniform(seed, i) < 0.5
    if i == 0:
        print(v)
    store(y, i, v)
"""
OTHER_FEATURES = """
def kernel(x, a, b, c, d):
    i = index()
    s = shared(4, f16)
    v = subgroup.shuffle_xor(x.flat[i], 1) + subgroup.ballot(i > 3).bit_count()
    b[i] = atomic.cas(a, i, 1, i) + atomic.sub(s, i, random.normal(1, i))
    atomic.xor(c, 0, subgroup.min(i64(v)))
    store(d, i, load(d, i, 8) + atomic.min(b, i, i))
"""
CASES = {
    "histogram": lambda: (from_text(HISTOGRAM).block(64), zeros(100), zeros(16, "i4"), zeros(1)),
    "dropout": lambda: (from_text(DROPOUT).over(16), zeros(64), zeros(64, "f2"), 1),
    "sigmoid": lambda: (from_text(SIGMOID), zeros((64, 64)), zeros((64, 64))),
    "matmul": lambda: (from_text(MATMUL).block(4, 4), zeros((9, 7)), zeros((7, 5)), zeros((9, 5))),
    "pixels": lambda: (from_text(PIXELS), zeros((64, 64, 3), "u1"), zeros((64, 64), "u1"), 0.5),
    "reduction": lambda: (from_text(REDUCTION).block(64), zeros(1000), zeros(16)),
    "divergent_barriers": lambda: (from_text(DIVERGENT).block(32), zeros(100, "i4")),
}


def variant_of(kernel, *arguments):
    return kernel.prepare(kernel.bind_arguments(arguments, {})).plan.variant


def check(name, text):
    if os.environ.get("PLAYGROUND_UPDATE_SNAPSHOTS"):
        (FOLDER / name).write_text(text, "utf-8", newline="\n")
    assert text == (FOLDER / name).read_text("utf-8")


@pytest.mark.parametrize("name", CASES)
def test_snapshots(name):
    variant = variant_of(*CASES[name]())
    check(f"{name}.wgsl", wgsl_target(TYPICAL).generate(variant).listing.text)
    check(f"{name}.numba.txt", numba_target(16).generate(variant).listing.text)


def test_snapshot_of_tangled_control_flow():
    kernel = from_text((FOLDER / "tangled.py.txt").read_text("utf-8"))[2, 16]
    variant = variant_of(kernel, zeros(23, "i4"), zeros(32, "i4"), 3)
    check("tangled.wgsl", wgsl_target(Features()).generate(variant).listing.text)


def other_features():
    kernel = from_text(OTHER_FEATURES).block(40)
    arrays = zeros((4, 9)).T, zeros(9, "i2"), zeros(9, "i8"), zeros(1, "u8"), zeros(9)
    return kernel.prepare(kernel.bind_arguments(arrays, {}), on_copies=False).plan.variant


def test_snapshot_of_other_features():
    check("other_features.wgsl", wgsl_target(Features()).generate(other_features()).listing.text)


def test_snapshot_for_an_adapter_with_every_feature():
    """Browsers want `enable subgroups;`, which wgpu refuses, so they do not get this one."""
    target = Features(True, True, None, True, True, True, True, True, Division.FUSED, True, False)
    text = wgsl_target(target).generate(variant_of(*CASES["histogram"]())).listing.text
    assert "subgroupShuffle" in text
    check("histogram.native.txt", text)


def test_snapshot_of_every_op():
    lines, types = [], (Type.I32, Type.U32, Type.I64, Type.F32, Type.F64)
    for type in types:
        lines.append(f"a, b = {type}_values[i], {type}_values[0]")
        primitives = (op for op in OPS.values() if not op.formula and type is not Type.F64)
        names = [op.name for op in primitives if op.rule.accepts(type)]
        lines += [f"y[i] += {spelling(name, type)}" for name in names]
        lines.append(f"{type}_values[i] = y[i]")
    kernel = from_body("\n".join(lines), ", ".join(["y", *(f"{type}_values" for type in types)]))
    # Over fewer elements than y has, the kernel is not run four times, which compiles slowly.
    variant = variant_of(kernel.over(3), zeros(4), *(zeros(5, type.dtype) for type in types))
    check("every_op.wgsl", wgsl_target(Features()).generate(variant).listing.text)


@pytest.mark.parametrize("name", CASES)
def test_line_maps_lead_back_to_every_statement(name):
    kernel, *arguments = CASES[name]()
    variant, source = variant_of(kernel, *arguments), kernel.definition.source
    stores = {n for n, line in enumerate(source.lines, 1) if "] = " in line and "def " not in line}
    stores |= {n for n, line in enumerate(source.lines, 1) if "barrier()" in line or "+=" in line}
    for code in (wgsl_target(Features()).generate(variant), numba_target(16).generate(variant)):
        assert len(code.listing.origins) == code.listing.text.count("\n")
        assert stores <= {origin.line for origin in code.listing.origins if origin}


def test_only_the_functions_called_are_emitted():
    called = functions_called("let v = tanh_f32(x); // sin_f32(x)", Features())
    names = [name for name, text in library(Features()).items() if f"fn {name}(" in "".join(called)]
    assert sorted(names) == ["copysign_f32", "isnan_f32", "magnitude_bits_f32", "tanh_f32"]


def test_no_variable_can_hide_a_function_that_generated_numba_imports():
    from numba.core.extending import _Intrinsic

    from playground.devices.cpu import lanes
    from playground.devices.cpu.codegen.expressions import Expressions

    functions = [name for name, thing in vars(lanes).items() if isinstance(thing, _Intrinsic)]
    assert "streamed" in functions
    assert [name for name in functions if Expressions().names.fresh(name) == name] == []
