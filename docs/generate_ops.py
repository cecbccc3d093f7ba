"""Writes reference/ops.md from the op table and the language: python docs/generate_ops.py"""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from playground.compiler.ir.ops import MATHS, OPS, PYTHON_SYMBOLS, Op, Rule
from playground.compiler.language import NAMES, Intrinsic, Namespace

PAGE = Path(__file__).parent / "reference" / "ops.md"

_OPENING = """\
# Ops and functions

<!-- docs/generate_ops.py writes this page from the op table. Edit that table, not this page. -->

## Ops

Each applies to numbers, and to vectors item by item. The operands are first brought to
[one type](numbers.md); an op on floats takes integers as f32, or as f64 if any array is
float64. The result has that type, unless the table says otherwise. The cost is the compiler's rough
estimate, in additions.

| Op | Written | Takes | Meaning | Cost |
|---|---|---|---|---|"""

_SIGNATURES = {
    Rule.ARITHMETIC: "numbers",
    Rule.FLOAT: "floats",
    Rule.INTEGER: "integers",
    Rule.BITWISE: "integers, bools",
    Rule.COMPARISON: "numbers; gives a bool",
    Rule.FLOAT_TEST: "floats; gives a bool",
    Rule.U64: "u64",
}
_WRITTEN = {
    **{name: f"`a {symbol} b`" for name, symbol in PYTHON_SYMBOLS.items()},
    **{name: f"`a.{name}()`" for name in ("bit_count", "bit_length")},
    **dict.fromkeys(("quotient", "remainder"), "by the compiler"),
    "negative": "`-a`",
    "invert": "`~a`",
    "pow": "`a ** b`, `pow(a, b)`",
    "from_end": "by an index in a `cuda.jit` kernel",
    "truncate_divide": "`a / b` in CUDA C",
    "truncate_modulo": "`a % b` in CUDA C",
    "random_bits": "through `random`",
}


def _row(*cells: object) -> str:
    escaped = (str(cell).replace("|", r"\|") for cell in cells)
    return f"| {' | '.join(escaped)} |"


def _written(op: Op) -> str:
    if op.name in MATHS and op.name not in _WRITTEN:
        return f"`{op.name}({', '.join('abc'[: op.arity]) if op.arity > 1 else 'x'})`"
    return _WRITTEN[op.name]


def _signature(op: Op) -> str:
    return _SIGNATURES[op.rule] + "; gives a Python int" * op.name.startswith("bit_")


def _functions() -> Iterator[Intrinsic]:
    for name, thing in NAMES.items():
        members = vars(thing).values() if isinstance(thing, Namespace) else [thing]
        yield from (m for m in members if isinstance(m, Intrinsic) and name not in MATHS)


def page() -> str:
    lines = [_OPENING]
    lines += [_row(n, _written(op), _signature(op), op.help, op.cost) for n, op in OPS.items()]
    lines += ["\n## Functions\n\n| Call | Meaning |\n|---|---|"]
    for function in _functions():
        call, _, meaning = str(function.__doc__).splitlines()[0].partition("): ")
        lines.append(_row(f"`{call})`", meaning))
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
