"""Collects the library functions that a shader calls, and expands what is not yet WGSL in them.

`POLYNOMIAL(name, x)` is a float32 fit of `polynomials.py`, and `HORNER(name)` a float64 one.
Between backticks is a formula: a Python expression on float64 values, which is spelt for the
target like a kernel's own. Each of its operations is rounded once, and is never fused or regrouped.
"""

from __future__ import annotations

import ast
import re
from functools import cache

from playground.compiler.frontend.syntax import BINARY, COMPARISONS
from playground.compiler.ir import OPS, Type
from playground.devices.emission import Text, float_digits
from playground.devices.polynomials import coefficients, float64_coefficients
from playground.devices.wgsl.codegen.features import Features
from playground.devices.wgsl.codegen.spelling import (
    LOGIC,
    UNARY,
    call,
    library,
    spell_cast,
    spell_op,
)

_CALL = re.compile(r"\b(\w+)\(")
_POLYNOMIAL = re.compile(r"POLYNOMIAL\((\w+), (\w+)\)")
_FLOAT64_POLYNOMIAL = re.compile(r"HORNER\((\w+)\)")
_FORMULA = re.compile(r"`(.*?)`")
_OPERATORS = {node: op for table in (BINARY, COMPARISONS) for node, (op, *_) in table.items()}


def functions_called(text: str, features: Features) -> list[str]:
    """The text of the library functions that this text needs, callers first."""
    available = library(features)
    needed: dict[str, str] = {}
    pending = [text]
    while pending:
        for name in _CALL.findall(re.sub("//.*", "", pending.pop(0))):
            if name in available and name not in needed:
                needed[name] = _expanded(name, features)
                pending.append(needed[name])
    return list(needed.values())


@cache
def _expanded(name: str, features: Features) -> str:
    text = _POLYNOMIAL.sub(_horner, library(features)[name])
    text = _FLOAT64_POLYNOMIAL.sub(lambda found: _float64_horner(found[1], features), text)
    return _FORMULA.sub(lambda f: _spell(ast.parse(f[1], mode="eval").body, features).text, text)


def _horner(call: re.Match[str]) -> str:
    *lower, highest = (float_digits(Type.F32.convert(c), Type.F32) for c in coefficients(call[1]))
    text = f"{lower.pop()} + {call[2]} * {highest}"
    for coefficient in reversed(lower):
        text = f"{coefficient} + {call[2]} * ({text})"
    return text


def _float64_horner(name: str, features: Features) -> str:
    """The body of a function of `x`. It has no loop, and so spends none of Mesa's loop cap."""
    exact = float64_coefficients(name)[::-1]
    if features.float64:
        first, *others = (features.literal(float(c), Type.F64) for c in exact)
        opening, step, result = "let t = unforeseen_f64(x);", "fma", "total"
    else:
        first, *others = (features.literal(round(c * 2**63), Type.I64) for c in exact)
        opening, step = "let t = fixed_from_f64(x);", "fixed_multiply_add"
        result = "f64_from_fixed(total)"
    steps = (f"total = {step}(total, t, {coefficient});" for coefficient in others)
    return "\n    ".join([opening, f"var total = {first};", *steps, f"return {result};"])


def _spell(node: ast.expr, features: Features) -> Text:
    def each(*nodes: ast.expr) -> list[Text]:
        return [_spell(part, features) for part in nodes]

    if re.fullmatch(r"-?(inf|nan|\d[\d.]*(e[-+]\d+)?)", source := ast.unparse(node)):
        return Text(features.literal(float(source), Type.F64), UNARY)
    match node:
        case ast.Name() | ast.Subscript():
            return Text(source)
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            op = _OPERATORS[type(operator)]
            if f"strict_{op}" in library(features):
                return call(f"strict_{op}", *each(left, right))
            return spell_op(op, Type.F64, each(left, right), features)
        case ast.UnaryOp(ast.USub(), operand):
            return spell_op("negative", Type.F64, each(operand), features)
        case ast.UnaryOp(ast.Not(), operand):
            return spell_op("invert", Type.BOOL, each(operand), features)
        case ast.BoolOp(word, values):
            symbol = " && " if isinstance(word, ast.And) else " || "
            return Text(symbol.join(side.at_least(LOGIC + 1) for side in each(*values)), LOGIC)
        case ast.IfExp(condition, then, otherwise):
            return call("select", *each(otherwise, then, condition))
        case ast.Call(ast.Name("f64"), [integer]):
            return spell_cast(_spell(integer, features), Type.I32, Type.F64, features)
        case ast.Call(ast.Name("f32" | "i32" as name), [value]):
            return spell_cast(_spell(value, features), Type.F64, Type(name), features)
        case ast.Call(ast.Name(name), arguments) if name in OPS:
            return spell_op(name, Type.F64, each(*arguments), features)
        case ast.Call(ast.Name(name), arguments):
            return call(name, *each(*arguments))
    raise ValueError(f"{source} cannot be in a formula")
