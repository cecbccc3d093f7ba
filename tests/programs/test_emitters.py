"""Both emitters give each op and cast the meaning that the op table and `Type.convert` define."""

import itertools
import math
import random

import pytest

from playground.compiler.diagnostics import Source, Span
from playground.compiler.ir import OPS, Type, build, nodes as ir
from playground.compiler.ir.ops import Rule
from playground.programs import native, python_emitter
from playground.programs.executable import Executable, External, Function
from playground.programs.memory import Memory

SPAN = Span(Source("<test>", "x"), 1, 0, 1, 1)
EXACT = {"add", "subtract", "multiply", "divide", "sqrt", "floor", "ceil", "trunc", "rint", "fmod"}
FLOATS = [
    0.0,
    -0.0,
    0.5,
    -1.5,
    2.5,
    0.1,
    -7.0,
    3e-8,
    6e-5,
    1e-40,
    65519.0,
    65520.0,
    3e9,
    -1e19,
    3e38,
]
FLOATS += [1 + 2**-11, 1 + 2**-11 + 2**-30, 1 + 3 * 2**-8, math.inf, -math.inf, math.nan]

emitters = pytest.mark.parametrize(
    "emitter", [python_emitter, pytest.param(native, marks=pytest.mark.needs("LLVM"))]
)


def samples(type):
    if type.is_float:
        return [type.convert(value) for value in FLOATS]
    values = [0, 1, -1, 2, -7, 31, 32, 64, 2**24 + 1, 2**53 + 2**29 + 1, type.lowest, type.highest]
    return list(dict.fromkeys(map(type.convert, values)))


class Feeder:
    """Gives the operands when the code asks, so that no compiler folds them, and keeps results."""

    def __init__(self, rows):
        self.memory, self.results = Memory([]), []
        self._operands = (value for row in rows for value in row)

    def call(self, external, span, *arguments):
        return self.results.append(*arguments) if arguments else next(self._operands)

    access = fault = None


def evaluate(emitter, cases):
    """A case has the operands' types, a function that makes an expression, and rows of values."""
    body = []
    for types, make, rows in cases:
        operands = [ir.Variable("x", type) for type in types]
        trip = [ir.Call(External("take"), (), each, span=SPAN) for each in operands]
        result = make(*(build.read(each, SPAN) for each in operands))
        trip.append(ir.Call(External("keep"), (result,), None, span=SPAN))
        bounds = (build.const(n, Type.I32, SPAN) for n in (0, len(rows), 1))
        body.append(ir.For(ir.Variable("n", Type.I32), *bounds, tuple(trip), span=SPAN))
    parts = [Function("part", SPAN, (), None, body=(each,)) for each in body]
    calls = tuple(ir.Call(each, (), None, span=SPAN) for each in parts)
    feeder = Feeder(row for _, _, rows in cases for row in rows)
    emitter.prepare(Executable([Function("main", SPAN, (), None, body=calls), *parts]))(feeder)
    return feeder.results


def agrees(got, wanted, tolerance=0.0):
    if isinstance(wanted, float) and not (math.isfinite(wanted) and wanted):
        return repr(got) == repr(wanted)
    return abs(got - wanted) <= tolerance * abs(wanted)


@emitters
def test_ops(emitter):
    cases, expected, chooser = [], [], random.Random(1)
    for op, type in itertools.product(OPS.values(), Type):
        # C has none of these, and the table's fma rounds twice.
        is_foreign = op.name in ("quotient", "remainder", "from_end", "random_bits", "fma")
        if not op.rule.accepts(type) or op.formula or is_foreign:
            continue
        rows = list(itertools.product(samples(type), repeat=op.arity))
        rows = chooser.sample(rows, min(len(rows), 150))
        if op.name in ("minimum", "maximum", "copysign"):  # NumPy leaves these signs open
            rows = [row for row in rows if any(row) and row[1] == row[1]]
        if op.name == "pow":  # NumPy takes a square root, which treats -0 and -inf unlike C
            rows = [row for row in rows if row[1] != 0.5 or row[0] > 0]
        cases.append(([type] * op.arity, lambda *given, op=op: build.apply(op.name, *given), rows))
        is_maths = (op.rule is Rule.FLOAT or op.name == "pow") and op.name not in EXACT
        tolerance = 4 * type.eps if is_maths and type.is_float else 0.0
        expected += [(op.name, type, row, op.evaluate(type, *row), tolerance) for row in rows]
    results = zip(evaluate(emitter, cases), expected, strict=True)
    assert [(got, *case) for got, case in results if not agrees(got, *case[3:])] == []


def converted(value, old, new):
    """`Type.convert` would round a long integer to a double first."""
    is_long = old.is_integer and new is Type.F32
    return float(old.dtype.type(value).astype("f")) if is_long else new.convert(value)


@emitters
def test_casts(emitter):
    pairs = [(old, new) for old in Type for new in Type if old is not new]
    cases = [
        ([old], lambda value, new=new: build.cast(value, new), [(n,) for n in samples(old)])
        for old, new in pairs
    ]
    expected = [(old, new, n, converted(n, old, new)) for old, new in pairs for n in samples(old)]
    results = zip(evaluate(emitter, cases), expected, strict=True)
    assert [(got, *case) for got, case in results if not agrees(got, case[3])] == []


@emitters
def test_a_product_and_a_sum_are_fused_only_by_fma(emitter):
    row = 1 + 2**-30, 1 - 2**-30, -1.0
    apart = lambda a, b, c: build.apply("add", build.apply("multiply", a, b), c)  # noqa: E731
    fused = lambda *given: build.apply("fma", *given)  # noqa: E731
    cases = [([Type.F64] * 3, make, [row]) for make in (apart, fused)]
    assert evaluate(emitter, cases) == [0.0, -(2**-60)]
