"""A front end that uses nothing but the builder, in a dialect of its own."""

from dataclasses import dataclass

import numpy as np
import pytest

import playground as pg
from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import build, nodes as ir
from playground.compiler.ir.ops import OPS, Op, Rule
from playground.compiler.ir.types import Type
from playground.compiler.language import Intrinsic
from playground.compiler.lowering.arithmetic import operate
from playground.compiler.lowering.builder import Builder
from playground.compiler.lowering.dialects import NUMBA, PLAYGROUND, Dialect
from playground.compiler.lowering.scalars import ScalarKind
from playground.compiler.lowering.signature import MISSING, Lowered, Parameter
from playground.runtime.call import Settings
from playground.runtime.compilation import Compiler
from playground.runtime.launcher import launch

TEXT = """\
__global__ void block_sums(int* x, int* sums, int* total, int n) {
    __shared__ int s[32];
    int i = blockIdx.x * 32 + threadIdx.x;
    if (i < n) s[threadIdx.x] = x[i] * 3; else s[threadIdx.x] = 0;
    for (int stride = 16; stride > 0; stride >>= 1) {
        __syncthreads();
        if (threadIdx.x < stride) s[threadIdx.x] += s[threadIdx.x + stride];
    }
    if (threadIdx.x == 0) sums[blockIdx.x] = s[0];
    for (int k = 0; k < threadIdx.x; k++) atomicAdd(total, 1);
}"""
SOURCE = Source("sums.cu", TEXT, "cuda")
LINE = {n: Span(SOURCE, n, 0, n, len(text)) for n, text in enumerate(SOURCE.lines, 1)}


class LikeC(Dialect):
    def common_kind(self, kinds, default_float, span):
        types = (kind.type for kind in kinds)
        return ScalarKind(max(types, key=lambda t: (t.is_float, t.bits, t.is_unsigned)), weak=False)


C = LikeC(name="c")


@dataclass
class BlockSums:
    dialect: Dialect
    name, span = "block_sums", LINE[1]
    parameters = tuple(Parameter(n, MISSING, False, LINE[1]) for n in ("x", "sums", "total", "n"))

    def lower(self, kinds, over_rank, sizes):
        b = Builder(self.dialect)

        def op(line, name, *operands):
            typed = (
                build.const(o, Type.I32, LINE[line]) if type(o) is int else o for o in operands
            )
            return operate(b, name, list(typed), LINE[line])

        arrays = [ir.Array(n, kinds[n].type, ir.Space.GLOBAL, 1) for n in ("x", "sums", "total")]
        (x, sums, total), n = arrays, ir.Parameter("n", Type.I32, span=LINE[1])
        s = b.array("s", Type.I32, ir.Space.SHARED, (32,), LINE[2])
        block = b.coordinate(ir.Quantity.BLOCK_IDX, 0, LINE[3])
        t = b.coordinate(ir.Quantity.THREAD_IDX, 0, LINE[3])
        i = b.assign(
            ir.Variable("i", Type.I32), op(3, "add", op(3, "multiply", block, 32), t), LINE[3]
        )
        with b.branch(op(4, "less", i, n), LINE[4]):
            b.store(s, [t], op(4, "multiply", b.load(x, [i], LINE[4]), 3), LINE[4])
        with b.otherwise():
            b.store(s, [t], 0, LINE[4])
        stride = b.assign(ir.Variable("stride", Type.I32), 16, LINE[5])
        with b.while_loop(lambda: op(5, "greater", stride, 0), LINE[5]):
            b.barrier(LINE[6])
            with b.branch(op(7, "less", t, stride), LINE[7]):
                pair = (b.load(s, [at], LINE[7]) for at in (t, op(7, "add", t, stride)))
                b.store(s, [t], op(7, "add", *pair), LINE[7])
            b.assign(stride.variable, op(5, "shift_right", stride, 1), LINE[5])
        with b.branch(op(9, "equal", t, 0), LINE[9]):
            b.store(sums, [block], b.load(s, [0], LINE[9]), LINE[9])
        with b.range_loop(ir.Variable("k", Type.I32), (0, t, 1), LINE[10]):
            b.atomic("add", total, [0], [1], LINE[10])
        return Lowered(b.finish(self.name, arrays, self.span), self.dialect, (SOURCE,))


def block_sums(backend, dialect, x, n):
    sums, total = np.zeros(3, np.int32), np.zeros(1, np.int32)
    launch(Compiler(BlockSums(dialect)), Settings(backend, grid=3, block=32), (x, sums, total, n))
    return sums.tolist(), total.item()


def test_a_built_kernel_runs(backend):
    x = np.arange(70, dtype=np.int32) ** 2
    expected = [3 * int(x[first : first + 32].sum()) for first in (0, 32, 64)]
    assert block_sums(backend, C, x, 70) == (expected, 3 * sum(range(32)))


@pytest.mark.parametrize("dialect", [PLAYGROUND, NUMBA], ids=lambda dialect: dialect.name)
def test_the_same_front_end_serves_our_dialects(dialect):
    assert block_sums("sim", dialect, np.ones(70, np.int32), 70)[0] == [96, 96, 18]


def test_its_accesses_are_checked_and_point_at_its_text(backend):
    with pytest.raises(pg.BoundsError, match=r"x\[70\] is outside x") as caught:
        block_sums(backend, C, np.ones(70, np.int32), 71)
    assert caught.value.line == 4 and "x[i] * 3" in str(caught.value)


@pytest.mark.parametrize(
    ("dialect", "op", "types", "expected"),
    [
        (C, "multiply", "i32 i32", "i32"),
        (NUMBA, "multiply", "i32 i32", "i64"),
        (C, "add", "i32 u32", "u32"),
        (C, "add", "u8 i16", "i32"),
        (C, "add", "f32 i64", "f32"),
        (NUMBA, "add", "f32 i64", "f64"),
        (C, "sqrt", "i32", "f64"),
        (PLAYGROUND, "sqrt", "i32", "f32"),
    ],
)
def test_the_dialect_decides_the_type(dialect, op, types, expected):
    operands = [ir.Parameter(name, Type(name), span=LINE[1]) for name in types.split()]
    builder = Builder(dialect)
    assert builder.kind(operate(builder, op, operands, LINE[1])).type is Type(expected)


@pytest.mark.parametrize(("dialect", "expected"), [(C, 0), (NUMBA, 2**32)])
def test_constants_fold_in_the_dialects_type(dialect, expected):
    factor = build.const(2**16, Type.I32, LINE[1])
    assert operate(Builder(dialect), "multiply", [factor, factor], LINE[1]).value == expected


def test_an_op_with_a_formula_needs_nothing_of_a_back_end(backend, monkeypatch):
    def formula(op, x):
        return op("multiply", x, op("multiply", x, x))

    monkeypatch.setitem(OPS, "cube", Op("cube", 1, Rule.ARITHMETIC, None, 2, "", formula=formula))
    cube = Intrinsic("cube")

    @pg.kernel
    def cubes(x, small, y, z):
        i = pg.index()
        y[i], z[i] = cube(x[i]), cube(small[i]) + cube(i) + cube(2**11)

    x, small = np.array([1.5, -3], np.float32), np.array([255, 7], np.uint8)
    y, z = np.zeros_like(x), np.zeros(2, np.int64)
    cubes.on(backend)(x, small, y, z)
    assert (y.tolist(), z.tolist()) == ([3.375, -27], [255**3 + 2**33, 7**3 + 1 + 2**33])
