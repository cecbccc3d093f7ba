"""How the IR's types, literals, ops and casts are spelt in CUDA C."""

from __future__ import annotations

import math
from collections.abc import Sequence

from playground.compiler.ir import Number, Type
from playground.devices.emission import ATOM, Text, float_digits

CHOICE, OR, AND, BITS, COMPARISON, SUM, PRODUCT, UNARY = range(8)
TYPES = {
    **{Type.BOOL: "bool", Type.I8: "signed char", Type.I16: "short", Type.I32: "int"},
    **{Type.U8: "unsigned char", Type.U16: "unsigned short", Type.U32: "unsigned"},
    **{Type.I64: "long long", Type.U64: "unsigned long long"},
    **{Type.F16: "__half", Type.BF16: "__nv_bfloat16", Type.F32: "float", Type.F64: "double"},
}
HEADERS = {"__half": "cuda_fp16.h", "__nv_bfloat16": "cuda_bf16.h"}
_HALVES = {Type.F16: "half", Type.BF16: "bfloat16"}  # in the names of their functions
_SUFFIXES = {Type.U32: "u", Type.I64: "ll", Type.U64: "ull", Type.F32: "f"}
_INFIX = {
    **{"add": ("+", SUM), "subtract": ("-", SUM), "multiply": ("*", PRODUCT)},
    **{"divide": ("/", PRODUCT), "quotient": ("/", PRODUCT), "remainder": ("%", PRODUCT)},
    **{"and": ("&", BITS), "or": ("|", BITS), "xor": ("^", BITS)},
    **{"equal": ("==", COMPARISON), "not_equal": ("!=", COMPARISON), "less": ("<", COMPARISON)},
    **{"less_equal": ("<=", COMPARISON), "greater": (">", COMPARISON)},
    "greater_equal": (">=", COMPARISON),
}
_SHIFTS = {"shift_left": "<<", "shift_right": ">>"}
WRAPPING = ("add", "subtract", "multiply", "negative", "abs")
# The ops of floats that CUDA has under the same name, with an f for float32.
_MATHS = (
    *("floor", "ceil", "trunc", "rint", "fmod", "copysign", "fma", "sqrt", "rsqrt", "hypot", "pow"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos"),
    *("atan", "atan2", "sinh", "cosh", "tanh", "erf", "fabs"),
)
_ON_FLOATS = {"abs": "fabs", "floor_divide": "float_floor_divide", "modulo": "float_modulo"}
_ON_INTEGERS = {"pow": "integer_pow", "minimum": "min", "maximum": "max"}
_TO_INTEGER = {Type.I32: "int", Type.U32: "uint", Type.I64: "ll", Type.U64: "ull"}
# The words that a variable may not be called, beside the helpers' names.
RESERVED = frozenset(
    (
        *_MATHS,
        *(f"{name}f" for name in _MATHS),
        *"""alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl
        concept const const_cast consteval constexpr constinit continue decltype default delete do
        double dynamic_cast else enum explicit export extern false float for friend goto if inline
        int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private
        protected public register reinterpret_cast requires restrict return short signed sizeof
        static static_assert static_cast struct switch template this thread_local throw true try
        typedef typeid typename typeof union unsigned using virtual void volatile wchar_t while xor
        xor_eq threadIdx blockIdx blockDim gridDim warpSize min max abs isnan isinf isfinite float4
        int4 uint4 fault main assert errno linux unix stdin stdout stderr NULL NAN INFINITY EOF
        BUFSIZ RAND_MAX INT_MAX INT_MIN FLT_MAX M_PI M_E""".split(),  # noqa: SIM905
    )
)


def call(name: str, *operands: Text) -> Text:
    return Text(f"{name}({', '.join(operand.text for operand in operands)})")


def infix(symbol: str, binding: int, left: Text, right: Text) -> Text:
    """Bit operators and comparisons put each other in parentheses, which few readers can rank."""
    if binding in (BITS, COMPARISON):
        sides = (side.at_least(SUM if binding == COMPARISON else UNARY) for side in (left, right))
        return Text(f" {symbol} ".join(sides), binding)
    return Text(f"{left.at_least(binding)} {symbol} {right.at_least(binding + 1)}", binding)


def plain_cast(value: Text, type: Type) -> Text:
    return Text(f"({TYPES[type]}){value.at_least(UNARY)}", UNARY)


def literal(value: Number, type: Type) -> Text:
    if type is Type.BOOL:
        return Text("true" if value else "false")
    if type.bits < 32:
        return cast(literal(value, type.widened), type.widened, type)
    if type.is_float and not math.isfinite(value):
        bits = int(type.dtype.type(value).view(f"i{type.size}"))
        number = literal(bits, Type.I32 if type is Type.F32 else Type.I64)
        return Text(f"{bitcast(number, Type(f'i{type.bits}'), type).text} /* {value} */")
    suffix = _SUFFIXES.get(type, "")
    if type.is_signed and value == type.lowest:  # its digits alone would overflow
        return Text(f"{value + 1}{suffix} - 1", SUM)
    text = (float_digits(value, type) if type.is_float else str(value)) + suffix
    return Text(text, UNARY if text[0] == "-" else ATOM)


def operation(
    op: str, type: Type, operands: Sequence[Text], *, may_wrap: bool, last: Number | None = None
) -> Text:
    """`last` is the last operand's value, if that is a constant."""
    first = operands[0]
    if may_wrap and type.is_signed and op in WRAPPING:
        return call(f"wrapping_{op}", *operands)
    if type.is_unsigned and last and op in ("floor_divide", "modulo"):
        op = "quotient" if op == "floor_divide" else "remainder"
    if op in _INFIX:
        result = infix(*_INFIX[op], *operands)
        return plain_cast(result, type) if type is Type.BOOL and op == "xor" else result
    if op in _SHIFTS and last in range(type.bits):
        return infix(_SHIFTS[op], BITS, first, Text(str(last)))
    if op in ("negative", "invert"):
        symbol = "-" if op == "negative" else "!" if type is Type.BOOL else "~"
        return Text(symbol + first.at_least(ATOM), UNARY)
    if op == "abs" and type.is_unsigned:
        return first
    if type is Type.F64 and op in ("log2", "pow"):
        return call(f"exact_{op}", *operands)
    name = (_ON_FLOATS if type.is_float else _ON_INTEGERS).get(op, op)
    return call(name + "f" * (name in _MATHS and type is Type.F32), *operands)


def cast(value: Text, source: Type, type: Type) -> Text:
    """As `Type.convert`: a float saturates on its way to an integer, and NaN gives zero."""
    if source is type:
        return value
    if source.is_half:
        return cast(call(f"__{_HALVES[source]}2float", value), Type.F32, type)
    if (source, type) == (Type.F64, Type.F16):
        return call("__double2half", value)
    if type.is_half:
        return call(f"__float2{_HALVES[type]}", cast(value, source, Type.F32))
    if not (source.is_float and type.is_integer):
        return plain_cast(value, type)
    if type.bits < 32:
        low, high = (literal(end, Type.I32) for end in (type.lowest, type.highest))
        return plain_cast(call("max", low, call("min", high, cast(value, source, Type.I32))), type)
    name = f"__{TYPES[source]}2{_TO_INTEGER[type]}_rz"
    # Only from float to 32 bits does the hardware give zero for NaN.
    return call(name, value if source.bits == type.bits == 32 else call("zero_if_nan", value))


def bitcast(value: Text, source: Type, type: Type) -> Text:
    if not (source.is_float or type.is_float):
        return plain_cast(value, type)
    if source.is_float and type.is_float:
        return bitcast(bitcast(value, source, source.unsigned), source.unsigned, type)
    real, whole = (source, type) if source.is_float else (type, source)
    word = {16: Type.U16, 32: whole, 64: Type.I64}[real.bits]
    names = [
        _HALVES.get(real, TYPES[real]),
        {**_TO_INTEGER, Type.U16: "ushort", Type.I64: "longlong"}[word],
    ]
    if source.is_float:
        return cast(call("__{}_as_{}".format(*names), value), word, type)
    return call("__{}_as_{}".format(*names[::-1]), cast(value, source, word))
