"""Builds a kernel's statements in order, and converts values by the rules of a dialect.

    builder = Builder(dialect)
    i = builder.coordinate(Quantity.GLOBAL_IDX, 0, span)
    with builder.branch(operate(builder, "less", [i, n], span), span):
        builder.store(y, [i], builder.load(x, [i], span), span)
    kernel = builder.finish("copy", [x, y], span)

A load happens where its expression is used. Use `hold` to keep a value from before a store.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import cast, overload

from playground.compiler.diagnostics import CompileError, Span
from playground.compiler.ir import Number, Type, build, nodes as ir, walk
from playground.compiler.ir.build import does_not_fit
from playground.compiler.ir.verifier import verify
from playground.compiler.lowering import scalars
from playground.compiler.lowering.demanded_bits import relax_overflow
from playground.compiler.lowering.dialects import Dialect
from playground.compiler.lowering.limits import MAX_NESTING
from playground.compiler.lowering.scalars import Formula, Scalar, ScalarKind, Traits, Weak

_FROM_HOST = (Type.U32, Type.I64, Type.U64)
_MOST_REPEATED_NODES = 12


class Builder:
    def __init__(
        self,
        dialect: Dialect,
        default_float: Type | None = None,
        arrays: dict[Hashable, ir.Array] | None = None,
    ) -> None:
        """Builders that share `arrays` give the same array for the same key."""
        self.dialect, self.default_float = dialect, default_float or dialect.default_float
        self.arrays = {} if arrays is None else arrays
        self.formulas: dict[str, Formula] = {}
        self.depth = 0
        self.statements: list[ir.Statement] = []  # of the block that is being built
        self.temporaries: set[ir.Variable] = set()

    def finish(
        self, name: str, arrays: Iterable[ir.Array], span: Span, index_rank: int | None = None
    ) -> ir.Kernel:
        """The verified kernel. `arrays` are its global ones, in the order of its parameters."""
        body = relax_overflow(tuple(self.statements))
        return verify(ir.Kernel(name, tuple(arrays), body, index_rank, span))

    # Statements and control flow

    def emit(self, *statements: ir.Statement) -> None:
        self.statements += statements

    @contextmanager
    def capture(self) -> Iterator[list[ir.Statement]]:
        """Collects the statements that are emitted meanwhile, and leaves them out of the block."""
        outer, self.statements = self.statements, []
        try:
            yield self.statements
        finally:
            self.statements = outer

    @contextmanager
    def nested(self, span: Span) -> Iterator[None]:
        """Counts one level of the user's code against the limit on nesting."""
        if self.depth >= MAX_NESTING:
            raise CompileError(
                f"branches, loops and helper calls are nested more than {MAX_NESTING} deep here",
                span,
                "Each elif counts as a level. For a long chain, look the value up in an array.",
            )
        self.depth += 1
        yield
        self.depth -= 1

    @contextmanager
    def branch(self, condition: Scalar, span: Span) -> Iterator[None]:
        with self.capture() as body:
            yield
        self.emit(ir.If(scalars.convert(condition, Type.BOOL, span), tuple(body), span=span))

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """The other arm of the `branch` that has just ended."""
        branch = cast(ir.If, self.statements.pop())
        with self.capture() as body:
            yield
        self.emit(replace(branch, otherwise=tuple(body)))

    @contextmanager
    def while_loop(self, condition: Callable[[], Scalar], span: Span) -> Iterator[ir.Expression]:
        """The statements that `condition` emits run before every trip. Yields its value."""
        with self.capture() as body:
            header = test = scalars.convert(condition(), Type.BOOL, span)
            if body:
                self.emit(ir.If(build.negate(test), (ir.Break(span=span),), span=span))
                header = build.const(True, Type.BOOL, span)
            yield test
        self.emit(ir.While(header, tuple(body), span=span))

    @contextmanager
    def range_loop(
        self, counter: ir.Variable, bounds: Iterable[Scalar], span: Span
    ) -> Iterator[ir.Read]:
        """The start, stop and step are evaluated once. The body must not assign the counter."""
        start, stop, step = (self.adopt(bound, counter.type, span) for bound in bounds)
        with self.capture() as body:
            yield build.read(counter, span)
        changing = walk.variables_assigned(body)
        stop, step = (
            self.temporary(bound, role)
            if walk.loads_memory(bound) or walk.variables_read(bound) & changing
            else bound
            for bound, role in ((stop, "stop"), (step, "step"))
        )
        self.emit(ir.For(counter, start, stop, step, tuple(body), span=span))

    def barrier(self, span: Span, *, for_subgroup: bool = False) -> None:
        self.emit(ir.Barrier(for_subgroup, span=span))

    def fault_if(self, condition: ir.Expression, message: str, hint: str, span: Span) -> None:
        if build.is_constant(condition, True):
            raise CompileError(message, span, hint)
        if not isinstance(condition, ir.Const):
            self.emit(ir.If(condition, (ir.Fault(message, hint, span=span),), span=span))

    # Variables

    def assign(self, variable: ir.Variable, value: Scalar, span: Span) -> ir.Read:
        self.emit(ir.Assign(variable, self.adopt(value, variable.type, span), span=span))
        return build.read(variable, span)

    def temporary(self, value: ir.Expression, name: str = "value") -> ir.Read:
        self.temporaries.add(variable := ir.Variable(name, value.type))
        return self.assign(variable, value, value.span)

    def hold(self, scalar: Scalar, name: str = "value") -> Scalar:
        """The scalar's present value, which later statements cannot change."""
        if isinstance(scalar, int | float | ir.Const):
            return scalar
        if isinstance(scalar, Weak):
            held = self.temporary(scalar.natural, name)
            return Weak(held, scalar.traits, of_sizes=scalar.of_sizes)
        return self.temporary(scalar, name)

    def loaded(self, value: ir.Expression) -> ir.Expression:
        """The value, with any loads in it done here."""
        return self.temporary(value) if walk.loads_memory(value) else value

    @overload
    def reusable(self, scalar: ir.Expression) -> ir.Expression: ...
    @overload
    def reusable(self, scalar: Scalar) -> Scalar: ...
    def reusable(self, scalar: Scalar) -> Scalar:
        """The scalar in a form that may be used twice: short, and free of loads."""
        parts = () if isinstance(scalar, Weak) and scalar.formula else scalars.run_time_part(scalar)
        if walk.loads_memory(*parts) or sum(1 for _ in walk.parts(*parts)) > _MOST_REPEATED_NODES:
            return self.hold(scalar)
        return scalar

    # Arrays. Each access is checked, unless a launch proves it safe.

    def array(
        self,
        name: str,
        type: Type,
        space: ir.Space,
        shape: tuple[int, ...],
        span: Span,
        key: Hashable = None,
    ) -> ir.Array:
        """A shared or local array of zeros."""
        if len(shape) > ir.MAX_RANK or min(shape, default=1) < 1 or math.prod(shape) >= 2**31:
            raise CompileError(
                f"the shape of a {space.value} array cannot be {shape}",
                span,
                f"It takes up to {ir.MAX_RANK} lengths of 1 or more, within the device's memory "
                "limit.",
            )
        array = ir.Array(name, type, space, len(shape), shape, span)
        array = self.arrays.setdefault(key or array, array)
        if space is ir.Space.LOCAL:
            self.emit(ir.Allocate(array, span=span))
        return array

    def load(
        self, array: ir.Array, indices: Iterable[Scalar], span: Span, part: ir.Part | None = None
    ) -> ir.Load:
        return ir.Load(array, self._indices(indices, span), part=part, span=span)

    def store(
        self,
        array: ir.Array,
        indices: Iterable[Scalar],
        value: Scalar,
        span: Span,
        part: ir.Part | None = None,
    ) -> None:
        element = self.as_element(value, array.type, span)
        self.emit(ir.Store(array, self._indices(indices, span), element, part=part, span=span))

    def atomic(
        self,
        op: str,
        array: ir.Array,
        indices: Iterable[Scalar],
        operands: Iterable[Scalar],
        span: Span,
        old: ir.Variable | None = None,
    ) -> None:
        """`op` is one of `ATOMICS`, and `old` gets the element from before it."""
        # Adding -1 to a narrow unsigned element is meant to wrap.
        type = array.type.widened if op in ("add", "sub") and array.type.is_integer else array.type
        values = tuple(build.cast(self.as_element(v, type, span), array.type) for v in operands)
        self.emit(ir.Atomic(op, array, self._indices(indices, span), values, old, span=span))

    def _indices(self, indices: Iterable[Scalar], span: Span) -> tuple[ir.Expression, ...]:
        return tuple(self.as_index(index, span) for index in indices)

    # Values and their types

    def index(self, number: int, span: Span) -> ir.Const:
        return build.const(number, Type.I64, span)

    def python_int(self, value: ir.Expression, traits: Traits = Traits.NONE) -> Scalar:
        """An integer whose type the user did not choose. It has 64 bits."""
        value = value if value.type is Type.U64 else build.cast(value, Type.I64)
        if not self.dialect.weak_numbers:
            return value
        if isinstance(value, ir.Const):
            return int(value.value)
        return Weak(value, traits, of_sizes=scalars.in_sizes(value, value.span))

    def coordinate(self, quantity: ir.Quantity, axis: int, span: Span) -> Scalar:
        value, type = ir.Builtin(quantity, axis, Type.I64, span=span), self.dialect.coordinate_type
        if type is Type.I64 or quantity in (ir.Quantity.GLOBAL_IDX, ir.Quantity.INDEX):
            return self.python_int(value)
        return build.cast(value, type)

    def kind(self, scalar: Scalar) -> ScalarKind:
        return scalars.kind_of(scalar, self.default_float)

    def common_kind(self, given: Iterable[Scalar], span: Span) -> ScalarKind:
        return self.dialect.common_kind(map(self.kind, given), self.default_float, span)

    def natural(self, scalar: Scalar, span: Span) -> ir.Expression:
        """The scalar in its own type, which for a weak one is its default."""
        if isinstance(scalar, int | float):
            return self.adopt(scalar, self.kind(scalar).type, span)
        return scalar.natural if isinstance(scalar, Weak) else scalar

    def adopt(self, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
        """An implicit cast. As in NumPy, a weak int must fit the integer type that it gets."""
        if not self.dialect.weak_numbers:
            return self._keeping_sign(scalar, type, span)
        if type.is_integer and isinstance(scalar, Weak):
            return build.cast(_exactly(scalar.natural, type), type, ir.Overflow.FAULT)
        if type.is_integer and isinstance(scalar, int) and not type.holds(scalar):
            raise CompileError(
                f"{scalar} does not fit in {type}, the type that it meets here",
                span,
                "Use a type that holds it, such as i64(...) or f64(...), or cast it to let it "
                "wrap.",
            )
        return scalars.convert(scalar, type, span)

    def _keeping_sign(self, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
        """Faults if a cast between u64 and a signed type would change the value."""
        source = self.kind(scalar).type
        if (type is Type.I64 and source is Type.U64) or (type is Type.U64 and source.is_signed):
            scalar = self.reusable(scalar)
            self.fault_if(
                build.apply("less", scalars.convert(scalar, Type.I64, span), 0, span=span),
                f"uint64 and int64 meet here as {type.dtype}, which does not hold this value",
                "Cast them all to one of the two, with uint64(...) or int64(...).",
                span,
            )
        return scalars.convert(scalar, type, span)

    def adopt_chosen(self, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
        """`adopt`, for a type that the user chose.

        The host computes an expression of arguments such as `(1 << n) - 1`, since its steps may
        overflow a type that holds its value.
        """
        formula = scalar.formula if isinstance(scalar, Weak) and type in _FROM_HOST else None
        if not formula or isinstance(self.natural(scalar, span), ir.Parameter):
            return self.adopt(scalar, type, span)
        self.require_fit(formula, type, does_not_fit(type), span)
        return self.host_value(formula, type, span)

    def host_value(self, formula: Formula, type: Type, span: Span) -> ir.Parameter:
        self.formulas[formula.text] = formula
        return ir.Parameter(formula.text, type, span=span)

    def require_fit(self, formula: Formula, type: Type, words: tuple[str, str], span: Span) -> None:
        """The host tests the value, but only a thread that reaches this place faults."""

        def fits(given: Mapping[str, Number]) -> int:
            return int(type.lowest <= formula.compute(given) <= type.highest)

        text = f"({type.lowest} <= {formula.text} <= {type.highest})"
        flag = self.host_value(Formula(text, fits), Type.I32, span)
        self.fault_if(build.apply("equal", flag, 0, span=span), *words, span)

    def require_integer(self, scalar: Scalar, role: str, span: Span) -> Scalar:
        if not (type := self.kind(scalar).type).is_integer:
            note = " Note that / always gives a float; // divides integers."
            raise CompileError(
                f"{role} must be an integer, not {'a float' if type.is_float else 'a bool'}",
                span,
                "Convert it with int(...)." + note * type.is_float,
            )
        return scalar

    def as_index(self, scalar: Scalar, span: Span) -> ir.Expression:
        if isinstance(scalar, ir.Node) and scalar.type is Type.I64:
            return scalar
        return self.saturate(self.require_integer(scalar, "an index", span), Type.I64, span)

    def saturate(self, integer: Scalar, type: Type, span: Span) -> ir.Expression:
        """A cast that stops at the ends of the type, so that no index wraps into its array."""
        if isinstance(integer, int):
            return build.const(max(type.lowest, min(type.highest, integer)), type, span)
        value = self.natural(integer, span)
        for op, end in (("minimum", type.highest), ("maximum", type.lowest)):
            if not type.includes(value.type) and value.type.holds(end):
                value = build.apply(op, value, end, span=span)
        return build.cast(value, type)

    def as_element(self, scalar: Scalar, type: Type, span: Span) -> ir.Expression:
        """The value as a store into an array of this type converts it."""
        source = self.kind(scalar)
        if not (type.is_integer and source.type.is_integer):
            return scalars.convert(scalar, type, span)
        if isinstance(scalar, int):
            return (self.adopt if self.dialect.weak_numbers else scalars.convert)(
                scalar, type, span
            )
        if isinstance(scalar, Weak) and scalar.formula and type.bits == 64:
            return self.adopt_chosen(scalar, type, span)
        integer = self.natural(scalar, span)
        if source.weak and isinstance(integer, ir.Cast) and integer.value.type.is_float:
            # When it is stored directly, `int(x)` saturates as `x` does.
            saturated = Type.I64 if type is Type.U32 else type.widened
            integer = build.cast(integer.value, saturated, ir.Overflow.WARN)
        # The checker accepts that an unsigned value wraps, but not that a Python int does.
        is_pythons = source.weak and Traits.WRAPS not in source.traits
        overflow = ir.Overflow.WARN if type.is_signed or is_pythons else ir.Overflow.WRAP
        return build.cast(_exactly(integer, type) if source.weak else integer, type, overflow)


def _exactly(integer: ir.Expression, type: Type) -> ir.Expression:
    """Computes `1 << k` as a u64 if it is to become one, so that k may be 63."""
    match integer, type:
        case ir.Apply("shift_left", (ir.Const(value), _), Type.I64), Type.U64 if value > 0:
            unsigned = tuple(build.cast(operand, type) for operand in walk.operands(integer))
            return walk.with_operands(integer, unsigned)
    return integer
