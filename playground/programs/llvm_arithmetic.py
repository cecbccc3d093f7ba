"""The IR's ops and casts as LLVM instructions, with no fast-math flags and no undefined results."""

from __future__ import annotations

from functools import partial

from playground.compiler.ir import Type

_INTEGER = {
    "add": "add",
    "subtract": "sub",
    "multiply": "mul",
    "and": "and",
    "or": "or",
    "xor": "xor",
}
_FLOAT = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_TESTS = {
    **{"equal": "eq", "not_equal": "ne", "less": "lt", "less_equal": "le"},
    **{"greater": "gt", "greater_equal": "ge"},
}
_INTRINSICS = {"abs": "fabs"} | {
    op: op for op in ("floor", "ceil", "trunc", "rint", "copysign", "fma", "sqrt")
}
_LIBM = (
    *("pow", "fmod", "hypot", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "erf"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
)


def held(type: Type) -> str:
    """The LLVM type of a value. A 16-bit float is held as a float32 that it can represent."""
    if type.is_float:
        return "double" if type is Type.F64 else "float"
    return "i1" if type is Type.BOOL else f"i{type.bits}"


def is_compiled(op: str, type: Type) -> bool:
    if op in _TESTS or op in ("negative", "abs", "minimum", "maximum"):
        return True
    if type.is_float:
        return op in (*_FLOAT, *_INTRINSICS, *_LIBM, "isnan", "isinf", "isfinite")
    if op in ("floor_divide", "modulo"):
        return type.is_unsigned
    return op in _INTEGER or op.startswith(("shift_", "truncate_", "invert"))


class Arithmetic:
    """Each method appends instructions to a function's lines, and gives the name of their value."""

    def __init__(self, declarations: dict[str, None]) -> None:
        self._declarations = declarations  # of the functions from outside the module
        self._lines: list[str] = []
        self._count = 0

    def _emit(self, text: str) -> None:
        self._lines.append(text)

    def _fresh(self) -> str:
        self._count += 1
        return f"t{self._count}"

    def _value(self, instruction: str) -> str:
        self._emit(f"%{(name := self._fresh())} = {instruction}")
        return f"%{name}"

    def _to_bits(self, value: str, type: Type) -> str:
        if type.is_half:
            return self._value(f"call i16 @{type}_bits(float {value})")
        verb = "zext" if type is Type.BOOL else "bitcast"
        return self._value(f"{verb} {held(type)} {value} to i{type.bits}")

    def _from_bits(self, bits: str, type: Type) -> str:
        if type.is_half:
            return self._value(f"call float @{type}_value(i16 {bits})")
        if type is Type.BOOL:
            return self._value(f"icmp ne i8 {bits}, 0")
        return self._value(f"bitcast i{type.bits} {bits} to {held(type)}")

    def _external(self, name: str, result: str, *arguments: str) -> str:
        types = ", ".join(each.split()[0] for each in arguments)
        self._declarations[f"declare {result} @{name}({types})"] = None
        return self._value(f"call {result} @{name}({', '.join(arguments)})")

    def _convert(self, value: str, old: Type, new: Type) -> str:
        source, target = f"{held(old)} {value}", held(new)
        if new is Type.BOOL:
            return self._value(
                f"{'fcmp une' if old.is_float else 'icmp ne'} {source}, zeroinitializer"
            )
        if new.is_half:
            return self._from_bits(self._to_bits(self._convert(value, old, Type.F32), new), new)
        if old.is_float and not new.is_float:
            name = f"llvm.fpto{'s' if new.is_signed else 'u'}i.sat.{target}.{old.widened}"
            return self._external(name, target, source)
        if held(old) == target:
            return value
        if new.is_float:
            by_size = "fpext" if new is Type.F64 else "fptrunc"
            verb = by_size if old.is_float else "sitofp" if old.is_signed else "uitofp"
        else:
            verb = "trunc" if new.bits < old.bits else "sext" if old.is_signed else "zext"
        return self._value(f"{verb} {source} to {target}")

    def _float_op(self, op: str, type: Type, *operands: str) -> str:
        kind, a, value = held(type), operands[0], self._value
        listed, typed = ", ".join(operands), [f"{kind} {each}" for each in operands]
        if op in _FLOAT:
            return value(f"{_FLOAT[op]} {kind} {listed}")
        if op in _TESTS:
            return value(f"fcmp {'u' if op == 'not_equal' else 'o'}{_TESTS[op]} {kind} {listed}")
        if op in _INTRINSICS:
            return self._external(f"llvm.{_INTRINSICS[op]}.{type}", kind, *typed)
        if op in _LIBM:
            return self._external(op + "f" * (type is Type.F32), kind, *typed)
        if op == "negative":
            return value(f"fneg {kind} {a}")
        if op == "isnan":
            return value(f"fcmp uno {kind} {a}, {a}")
        if op in ("isinf", "isfinite"):
            test, size = "oeq" if op == "isinf" else "one", self._float_op("abs", type, a)
            return value(f"fcmp {test} {kind} {size}, 0x7FF0000000000000")
        wins = value(f"fcmp {'olt' if op == 'minimum' else 'ogt'} {kind} {listed}")
        wins = value(f"or i1 {wins}, {self._float_op('isnan', type, a)}")
        return value(f"select i1 {wins}, {', '.join(typed)}")

    def _integer_op(self, op: str, type: Type, a: str, b: str = "") -> str:
        kind, sign, value = held(type), "s" if type.is_signed else "u", self._value
        select = partial(self._select, kind)
        if op in _INTEGER:
            return value(f"{_INTEGER[op]} {kind} {a}, {b}")
        if op in _TESTS:
            test = _TESTS[op] if op in ("equal", "not_equal") else sign + _TESTS[op]
            return value(f"icmp {test} {kind} {a}, {b}")
        if op == "negative":
            return value(f"sub {kind} 0, {a}")
        if op == "invert":
            return value(f"xor {kind} {a}, -1")
        if op == "abs":
            return select(f"icmp {sign}lt {kind} {a}, 0", value(f"sub {kind} 0, {a}"), a)
        if op in ("minimum", "maximum"):
            return select(f"icmp {sign}{'lt' if op == 'minimum' else 'gt'} {kind} {a}, {b}", a, b)
        if op in ("shift_left", "shift_right"):
            within = f"icmp ult {kind} {b}, {type.bits}"
            if op == "shift_right" and type.is_signed:
                return value(f"ashr {kind} {a}, {select(within, b, str(type.bits - 1))}")
            verb = "shl" if op == "shift_left" else "lshr"
            return select(within, value(f"{verb} {kind} {a}, {b}"), "0")
        # The processor traps on a divisor of 0, and on the lowest number over -1.
        verb = "div" if op.endswith("divide") else "rem"
        is_zero, is_minus_one = f"icmp eq {kind} {b}, 0", f"icmp eq {kind} {b}, -1"
        divisor = select(is_zero, "1", select(is_minus_one, "1", b) if type.is_signed else b)
        result = value(f"{sign}{verb} {kind} {a}, {divisor}")
        if type.is_signed and verb == "div":
            result = select(is_minus_one, value(f"sub {kind} 0, {a}"), result)
        return select(is_zero, "0", result)

    def _select(self, kind: str, test: str, then: str, otherwise: str) -> str:
        return self._value(f"select i1 {self._value(test)}, {kind} {then}, {kind} {otherwise}")
