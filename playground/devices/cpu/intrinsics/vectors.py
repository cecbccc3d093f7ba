"""LLVM values with Python's operators, so that maths can be written as formulas.

Everything here runs while a kernel is compiled, and emits instructions straight into it. That is
much quicker than having Numba compile and inline a function for each op.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from llvmlite import ir as llvm

from playground.compiler.ir import Number, Type

SCALAR = 0  # the width of a value that all lanes share
INT32, INT64 = llvm.IntType(32), llvm.IntType(64)
_Result = TypeVar("_Result", bound="Vector | None")


def llvm_type(type: Type, width: int) -> Any:
    if type.is_float:
        # An f16 is held as the f32 of the same value, so no processor needs instructions for it.
        element = llvm.DoubleType() if type is Type.F64 else llvm.FloatType()
    else:
        element = llvm.IntType(1 if type is Type.BOOL else type.bits)
    return llvm.VectorType(element, width) if width else element


def mangled(type: Type, width: int) -> str:
    """The type as it is spelt in the names of LLVM's intrinsics."""
    return f"{f'v{width}' if width else ''}{'f' if type.is_float else 'i'}{type.bits}"


def call(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    module = builder.module
    signature = llvm.FunctionType(result, [argument.type for argument in arguments])
    function = module.globals.get(name) or llvm.Function(module, signature, name)
    return builder.call(function, arguments)


def constant(builder: Any, value: Number, type: Type, width: int = SCALAR) -> Vector:
    element = llvm.Constant(llvm_type(type, SCALAR), value if type.is_float else int(value))
    raw = llvm.Constant(llvm_type(type, width), [element] * width) if width else element
    return Vector(builder, raw, type, width)


def lane_numbers(builder: Any, width: int) -> Vector:
    raw = llvm.Constant(llvm_type(Type.I32, width), [INT32(lane) for lane in range(width)])
    return Vector(builder, raw, Type.I32, width)


def _binary(integer: str, floating: str = "") -> Callable[[Vector, Vector | Number], Vector]:
    def method(self: Vector, other: Vector | Number) -> Vector:
        instruction = getattr(self.builder, floating if self.type.is_float else integer)
        return self.like(instruction(self.raw, self.lift(other).raw))

    return method


def _comparison(symbol: str) -> Callable[[Vector, Vector | Number], Vector]:
    def method(self: Vector, other: Vector | Number) -> Vector:
        builder = self.builder
        if self.type.is_float:
            compare = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
        else:
            compare = builder.icmp_signed if self.type.is_signed else builder.icmp_unsigned
        return self.like(compare(symbol, self.raw, self.lift(other).raw), Type.BOOL)

    return method


@dataclass(frozen=True, eq=False)
class Vector:
    builder: Any
    raw: Any
    type: Type
    width: int

    __add__ = __radd__ = _binary("add", "fadd")
    __sub__ = _binary("sub", "fsub")
    __mul__ = __rmul__ = _binary("mul", "fmul")
    __truediv__ = _binary("", "fdiv")
    __and__ = _binary("and_")
    __or__ = _binary("or_")
    __xor__ = _binary("xor")
    __lshift__ = _binary("shl")
    __lt__ = _comparison("<")
    __le__ = _comparison("<=")
    __gt__ = _comparison(">")
    __ge__ = _comparison(">=")
    equals = _comparison("==")
    differs = _comparison("!=")

    def __rsub__(self, other: Number) -> Vector:
        return self.lift(other) - self

    def __rtruediv__(self, other: Number) -> Vector:
        return self.lift(other) / self

    def __rshift__(self, other: Vector | Number) -> Vector:
        shift = self.builder.ashr if self.type.is_signed else self.builder.lshr
        return self.like(shift(self.raw, self.lift(other).raw))

    def __neg__(self) -> Vector:
        return self.like(self.builder.fneg(self.raw)) if self.type.is_float else 0 - self

    def __invert__(self) -> Vector:
        return self ^ (True if self.type is Type.BOOL else -1)

    def __abs__(self) -> Vector:
        return self.intrinsic("fabs") if self.type.is_float else (self < 0).select(-self, self)

    def like(self, raw: Any, type: Type | None = None) -> Vector:
        return Vector(self.builder, raw, type or self.type, self.width)

    def lift(self, other: Vector | Number) -> Vector:
        if isinstance(other, Vector):
            return other.spread(self.width)
        return constant(self.builder, other, self.type, self.width)

    def spread(self, width: int) -> Vector:
        if self.width or not width:
            return self
        builder, empty = self.builder, llvm.Constant(llvm_type(self.type, width), llvm.Undefined)
        first = builder.insert_element(empty, self.raw, INT32(0))
        raw = builder.shuffle_vector(first, empty, constant(builder, 0, Type.I32, width).raw)
        return Vector(builder, raw, self.type, width)

    def lane(self, number: Any) -> Vector:
        raw = self.builder.extract_element(self.raw, number) if self.width else self.raw
        return Vector(self.builder, raw, self.type, SCALAR)

    def permuted(self, sources: Sequence[int], other: Vector | None = None) -> Vector:
        """Lane k is lane `sources[k]` of this vector, which the lanes of `other` continue."""
        order = llvm.Constant(llvm_type(Type.I32, len(sources)), list(map(INT32, sources)))
        raw = self.builder.shuffle_vector(self.raw, (other or self).raw, order)
        return Vector(self.builder, raw, self.type, len(sources))

    def select(self, then: Vector | Number, otherwise: Vector | Number) -> Vector:
        """Chooses by this mask. At least one arm must be a vector, which gives the type."""
        model = next(arm for arm in (then, otherwise) if isinstance(arm, Vector)).spread(self.width)
        arms = model.lift(then).raw, model.lift(otherwise).raw
        return model.like(self.builder.select(self.raw, *arms))

    def intrinsic(self, name: str, *others: Vector | Number) -> Vector:
        arguments = [self.raw, *(self.lift(other).raw for other in others)]
        full_name = f"llvm.{name}.{mangled(self.type, self.width)}"
        return self.like(call(self.builder, full_name, self.raw.type, arguments))

    def times_plus(self, factor: Vector | Number, addend: Vector | Number) -> Vector:
        """`self * factor + addend`, as a fused multiply-add where the processor has one."""
        return self.intrinsic("fmuladd", factor, addend)

    def bitcast(self, type: Type) -> Vector:
        return self.like(self.builder.bitcast(self.raw, llvm_type(type, self.width)), type)

    def to(self, type: Type) -> Vector:
        """LLVM's own conversion: not to f16, nor from a float outside an integer's range."""
        source = self.type
        if type is source:
            return self
        if type is Type.BOOL:
            return self.differs(0)
        if source.is_half:
            return self.like(self.raw, Type.F32).to(type)
        if source.is_float and type.is_float:
            name = "fpext" if type is Type.F64 else "fptrunc"
        elif source.is_float:
            name = "fptosi" if type.is_signed else "fptoui"
        elif type.is_float:
            name = "sitofp" if source.is_signed else "uitofp"
        elif type.bits < source.bits:
            name = "trunc"
        else:  # llvmlite emits nothing where the sizes are equal
            name = "sext" if source.is_signed else "zext"
        return self.like(getattr(self.builder, name)(self.raw, llvm_type(type, self.width)), type)

    def mask_bits(self) -> Any:
        return self.builder.bitcast(self.raw, llvm.IntType(self.width)) if self.width else self.raw

    def any(self) -> Vector:
        builder, bits = self.builder, self.mask_bits()
        return Vector(builder, builder.icmp_unsigned("!=", bits, bits.type(0)), Type.BOOL, SCALAR)

    def all(self) -> Vector:
        return ~(~self).any()

    def first_true(self) -> Any:
        bits = self.builder.zext(self.mask_bits(), INT32)
        return call(self.builder, "llvm.cttz.i32", INT32, [bits, llvm.IntType(1)(0)])


def branch(likely: Vector, usual: Callable[[], _Result], rare: Callable[[], _Result]) -> _Result:
    """Emits an if-else. If its arms give vectors, it gives that of the arm taken."""
    builder = likely.builder
    ends = []
    with builder.if_else(likely.raw, likely=True) as arms:
        for arm, emit in zip(arms, (usual, rare), strict=True):
            with arm:
                ends.append((emit(), builder.block))
    if (model := ends[0][0]) is None:
        return model
    merged = builder.phi(model.raw.type)
    for value, block in ends:
        merged.add_incoming(getattr(value, "raw", None), block)
    return cast(_Result, model.like(merged))


def out_of_line(
    name: str, arguments: Sequence[Vector], result: Type | None, emit: Callable[..., _Result]
) -> _Result:
    """Calls a function of the kernel's module, which `emit` fills when it is first needed.

    Rare and bulky paths live in such functions, to keep hot loops small and compilation quick.
    """
    builder = arguments[0].builder
    width = max(argument.width for argument in arguments)
    name = f"{name}.{result}.{'.'.join(f'{a.type}x{a.width}' for a in arguments)}"
    function = builder.module.globals.get(name)
    if function is None:
        returned = llvm_type(result, width) if result else llvm.VoidType()
        signature = llvm.FunctionType(returned, [argument.raw.type for argument in arguments])
        function = llvm.Function(builder.module, signature, name)
        function.linkage = "internal"
        function.attributes.add("noinline")
        inner = llvm.IRBuilder(function.append_basic_block())
        pairs = zip(function.args, arguments, strict=True)
        inputs = (Vector(inner, raw, outer.type, outer.width) for raw, outer in pairs)
        value: Vector | None = emit(*inputs)
        inner.ret(value.raw) if value else inner.ret_void()
    raw = builder.call(function, [argument.raw for argument in arguments])
    return cast(_Result, Vector(builder, raw, result, width) if result else None)
