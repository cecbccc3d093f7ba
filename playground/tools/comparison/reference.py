"""Evaluates the reference, also in float64, and pairs what it gives with the kernel's outputs."""

from __future__ import annotations

import io
import warnings
from collections import namedtuple
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from functools import cache, partial
from time import perf_counter
from types import BuiltinFunctionType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.diagnostics import LaunchError, Span, suggestion
from playground.compiler.frontend.definition import nested_code
from playground.compiler.ir.types import dtype_kind
from playground.compiler.lowering.signature import field_names, items_of
from playground.runtime.foreign import as_struct
from playground.runtime.timing import Budget, Samples, sample
from playground.tensors.places import without_fallback_warnings
from playground.tensors.tensor import sync
from playground.tools import leaves
from playground.tools.comparison.call_context import tensors_in, values_read
from playground.tools.comparison.copies import (
    array_view,
    holds_any_of,
    holds_numbers,
    host_copy,
    is_array,
    is_array_object,
    map_arrays,
    python_copy,
)
from playground.tools.comparison.report import ArrayHolder

_BUDGET = Budget(rounds=9, limits={1: 0.015})
_SLOW = 0.05  # seconds; a reference whose first call takes longer is not repeated

_Array = NDArray[Any]
# The items are `Expected` too, and those of a tuple may be None.
Expected = _Array | tuple[Any, ...] | dict[str, Any]

# Code that mentions one of these may round to a narrower float, or depend on its inputs' width.
_NARROWING = {
    *(
        "float32",
        "float16",
        "bfloat16",
        "single",
        "half",
        "bf16",
        "f32",
        "f16",
        "f4",
        "f2",
        "complex64",
    ),
    *("c8", "csingle", "finfo", "nextafter", "spacing", "view", "ops", "tensor"),
}
_MAX_NESTING = 8


@dataclass(frozen=True)
class Expectation:
    """What a reference gives for one set of arguments."""

    arrays: Expected
    time: Samples | None
    # The same from float64 inputs, or None; and whether nothing in it was rounded on the way.
    widened: Callable[[], tuple[Expected | None, bool]]


@dataclass(frozen=True)
class Reference(ArrayHolder):
    """`function` gets `constants`, and the value of each parameter that is among `names`."""

    function: Callable[[dict[str, object]], object]
    names: frozenset[str] = frozenset()
    constants: Mapping[str, object] = field(default_factory=dict)
    text: str | None = None
    span: Span | None = None
    timed: bool = True  # false for a value computed earlier, whose look-up is no baseline
    look_up: Callable[[frozenset[str]], Mapping[str, object]] | None = None  # present values
    code: object = None  # the user's function or compiled expression, unless it computes nothing

    def with_current(self, names: frozenset[str]) -> Reference:
        """The reference with the current values of these constants."""
        if self.look_up is None:
            return self
        present = self.look_up(names.intersection(self.constants))
        return replace(self, constants={**self.constants, **present})

    def with_new_copies(self, arrays: Sequence[object]) -> Reference:
        """The reference with new copies of the constants that hold any of these arrays."""
        present = self.look_up(frozenset(self.constants)) if self.look_up else {}
        changed = {
            name: map_arrays(python_copy, value)
            for name, value in present.items()
            if any(holds_any_of(value, array) for array in arrays)
        }
        return replace(self, constants={**self.constants, **changed})

    def reads(self, values: Mapping[str, object], names: Iterable[str]) -> frozenset[str]:
        """Those of these arguments that it sees, under any name or through a function's globals."""
        seen = [value for name, value in values.items() if name in self.names]
        seen += self.look_up(frozenset(self.constants)).values() if self.look_up else ()
        seen += [value for function in (self.code, *seen) for value in values_read(function)]
        return frozenset(n for n in names if any(holds_any_of(each, values[n]) for each in seen))

    def call(self, values: Mapping[str, object]) -> tuple[object, float]:
        """Its result and its seconds. It gets copies, since it may work in place."""
        copies = {name: map_arrays(python_copy, v) for name, v in self._visible(values).items()}
        with without_fallback_warnings():
            started = perf_counter()
            if lazy := tensors_in(result := self.function(copies)):
                sync(*lazy)
            return result, perf_counter() - started

    def _visible(self, values: Mapping[str, object]) -> dict[str, object]:
        return {**self.constants, **{name: values[name] for name in self.names & set(values)}}

    def evaluate(self, values: Mapping[str, object]) -> Expectation:
        wide = cache(partial(self._widened, self._visible(values), values))
        result, seconds = self.call(values)
        expected = self._converted(result)
        if not self.timed:
            return Expectation(expected, None, wide)
        # The first evaluation has given any warning, and printed any text.
        with np.errstate(all="ignore"), redirect_stdout(io.StringIO()):
            if tensors_in(result):  # it has also compiled their kernels
                seconds = self.call(values)[1]
            if seconds > _SLOW:
                return Expectation(expected, Samples.of([seconds]), wide)
            return Expectation(expected, sample(lambda: self.call(values)[1], _BUDGET), wide)

    def _widened(
        self, visible: Mapping[str, object], values: Mapping[str, object]
    ) -> tuple[Expected | None, bool]:
        if self.code is None:
            return None, False
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()):
                copies = {n: map_arrays(python_copy, widened(v)) for n, v in visible.items()}
                with without_fallback_warnings():
                    expected = self._converted(self.function(copies))
        except Exception:  # as from a model whose weights are float32
            return None, False
        return expected, stays_wide(self.code, self.constants.values(), [*values.values()])

    def assign(
        self, expected: Expected, outputs: Sequence[str], arrays: Collection[str] = ()
    ) -> dict[str, Expected]:
        """The expected values by output. `outputs` are in the order of the signature.

        A tuple or a dict may be the whole of a lone output, if that has leaves among the `arrays`.
        """
        own = leaves.children(outputs[0], arrays) if len(outputs) == 1 else []
        if isinstance(expected, dict):
            has_fields = any(f"{outputs[0]}.{name}" in own for name in expected) if own else False
            is_whole = has_fields and not leaves.within(expected, arrays)
            return {outputs[0]: expected} if is_whole else expected
        if not outputs:
            raise LaunchError(
                "the kernel writes no array, so the reference has nothing to check",
                self.span,
                "Store the result in a parameter, as in y[i] = ...",
            )
        parts = expected if isinstance(expected, tuple) else (expected,)
        if all(part is None for part in parts):
            raise LaunchError(
                f"the reference gives no value for {', '.join(outputs)}",
                self.span,
                "Give the expected output.",
            )
        if len(parts) == len(outputs):
            return {n: part for n, part in zip(outputs, parts, strict=True) if part is not None}
        if len(outputs) == 1 and all(map(is_number, parts)):
            return {outputs[0]: np.array(parts)}
        if own:
            return {outputs[0]: parts}
        example = ", ".join(f"{name!r}: ..." for name in outputs)
        hint = f"Give a tuple in that order, or a dict by name: {{{example}}}."
        if len(parts) > len(outputs):
            hint = (
                "The reference has one array for each output. Is a store missing from the kernel?"
            )
        raise LaunchError(
            f"the reference gives {len(parts)} array{'s' * (len(parts) != 1)}, "
            f"but the kernel writes {', '.join(outputs)}",
            self.span,
            hint,
        )

    def split(
        self, name: str, whole: Expected, arrays: Collection[str], written: Collection[str]
    ) -> dict[str, _Array]:
        """What is expected of an output, by leaf. The `written` leaves are among the `arrays`."""
        if not (own := leaves.children(name, arrays)):
            array = whole if isinstance(whole, np.ndarray) else self._array(whole)
            if dtype_kind(array.dtype) not in "biuf" and name in arrays:
                raise LaunchError(
                    f"the reference is an array of {array.dtype}, but {name} holds real numbers",
                    self.span,
                    f"Give {name} that dtype, or take a part of the reference, such as .real.",
                )
            return {name: np.asarray(array, order="C")}
        if isinstance(whole, np.ndarray) and whole.dtype.names:
            whole = {each: whole[each] for each in whole.dtype.names}
        elif isinstance(whole, np.ndarray) and own == [f"{name}.real", f"{name}.imag"]:
            whole = {"real": whole.real, "imag": whole.imag}
        if isinstance(whole, dict):
            parts = {f"{name}.{key}": part for key, part in whole.items()}
        else:
            items = whole if isinstance(whole, tuple) else (whole,)
            parts = self._by_place(name, items, own, leaves.children(name, written))
        found = (self.split(n, p, arrays, written) for n, p in parts.items() if p is not None)
        return {leaf: array for each in found for leaf, array in each.items()}

    def _by_place(
        self, name: str, items: tuple[Any, ...], own: Sequence[str], written: Sequence[str]
    ) -> dict[str, Any]:
        """There is an item for each of the output's, for each array, or for each written one."""
        named = [f"{name}.{each}" for each in field_names(type(items)) or ()]
        for names in (named, [f"{name}[{place}]" for place in range(len(items))]):
            if set(own) <= set(names):
                pairs = zip(names, items, strict=True)
                return {n: item for n, item in pairs if n in own or (np.ndim(item) and not named)}
        for places in (own, written):
            if len(places) == len(items):
                return dict(zip(places, items, strict=True))
        raise LaunchError(
            f"the reference gives {len(items)} array{'s' * (len(items) != 1)} for {name}, "
            f"which has {', '.join(own)}",
            self.span,
            f"Give a value like {name}, or a dict by name: {{{own[0]!r}: ...}}.",
        )

    def fit(
        self,
        name: str,
        expected: _Array,
        arrays: Mapping[str, _Array],
        values: Mapping[str, object],
    ) -> _Array:
        """Only a single number is broadcast: stretching a row could hide a mistake in shapes."""
        if name not in arrays:
            raise LaunchError(
                f"the reference names {name!r}, which is not an array parameter of the kernel",
                self.span,
                suggestion(name, arrays) or f"The arrays are {', '.join(arrays)}.",
            )
        shape = arrays[name].shape
        if expected.shape == shape:
            return expected
        if expected.ndim == 0 or expected.size == arrays[name].size == 1:
            return np.full(shape, expected.reshape(()))
        visible = {**self.constants, **values}
        lists = sorted(each for each in self.names if isinstance(visible.get(each), list))
        if expected.shape == shape[::-1]:
            hint = "One is the transpose of the other: check the order of the axes."
        elif expected.size == arrays[name].size:
            hint = f"They have as many elements: add .reshape{shape} to the reference."
        elif lists and expected.size > arrays[name].size:
            hint = f"{lists[0]} is a list, which * repeats and + joins. Write np.array({lists[0]})."
        else:
            hint = f"Give {name} the shape of the result, or slice or pad the reference to fit."
        raise LaunchError(
            f"the reference has shape {expected.shape}, but {name} has shape {shape}",
            self.span,
            hint,
        )

    def _converted(self, result: object) -> Expected:
        converted = self._nested(result, 0)
        parts = converted.values() if isinstance(converted, dict) else converted
        if isinstance(converted, np.ndarray) or any(part is not None for part in parts):
            return converted
        raise LaunchError("the reference holds no array", self.span, "Give the expected output.")

    def _nested(self, value: Any, depth: int) -> Expected:
        """A struct becomes a named tuple. Within another value, a tuple of numbers is an array."""
        if depth == _MAX_NESTING:
            return self._array(value)
        if isinstance(value, Mapping):
            return {str(n): self._nested(p, depth + 1) for n, p in value.items() if p is not None}
        items = items_of(value := as_struct(value))
        is_plain = depth or not isinstance(value, tuple)
        if items is None or (is_plain and not leaves.arrays_in("", value)):
            return self._array(value)
        parts = [None if item is None else self._nested(item, depth + 1) for item in items]
        if names := field_names(type(value)):
            return tuple.__new__(namedtuple("Struct", names, rename=True), parts)
        return tuple(parts)

    def _array(self, value: object) -> _Array:
        if np.ma.is_masked(value):
            raise LaunchError(
                "the reference is a masked array",
                self.span,
                "Say what belongs in the masked elements, with .filled(value).",
            )
        try:
            array = host_copy(value)
        except LaunchError as error:
            message = f"the reference is not an array: {error.message.partition(': ')[2]}"
            hint = "It must give plain numbers on the CPU. For PyTorch, add .cpu()."
            raise LaunchError(message, self.span, hint) from None
        except (TypeError, ValueError, RuntimeError) as error:
            raise LaunchError(f"the reference is not an array: {error}", self.span) from None
        if holds_numbers(array):
            return array
        what = (
            f"an array of {array.dtype}" if is_array_object(value) else f"a {type(value).__name__}"
        )
        hint = "It must give numbers: the values that the output should hold."
        if value is None:
            what, hint = "None", "A function used as a reference must return its result."
        elif callable(value):
            hint = "Call it with its arguments, as in f(x)."
        raise LaunchError(f"the reference is {what}", self.span, hint)


def is_number(part: object) -> bool:
    return isinstance(part, np.ndarray) and not part.ndim


def widened(value: Any, depth: int = 0) -> object:
    """The same kind of object with float64 for each narrower float. It may share their memory."""
    if isinstance(value, np.generic) and dtype_kind(value.dtype) in "fc":
        return value.astype(_wide_dtype(value.dtype))
    if is_array_object(value):
        view = array_view(value)
        if view is None or not (dtype_kind(view.dtype) in "fc" or view.dtype.names):
            return value
        if is_array(value) and not isinstance(value, np.ndarray):
            value = host_copy(value)
        method = "cdouble" if view.dtype.kind == "c" else "double"
        if isinstance(value, np.ndarray) or not hasattr(value, method):
            return value.astype(_wide_dtype(view.dtype))
        return getattr(value, method)()
    if depth == _MAX_NESTING:
        return value
    if type(value) is dict:
        return {key: widened(item, depth + 1) for key, item in value.items()}
    if type(value) is list:
        return [widened(item, depth + 1) for item in value]
    if items := items_of(as_struct(value)):
        return leaves.with_items(value, [widened(item, depth + 1) for item in items])
    return value


def _wide_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.names:
        return np.dtype([(n, _wide_dtype(dtype[n].base), dtype[n].shape) for n in dtype.names])
    return np.dtype({"f": np.float64, "c": np.complex128}.get(dtype_kind(dtype), dtype))


def stays_wide(code: object, constants: Iterable[object], arguments: Collection[object]) -> bool:
    """Whether all the floats in the reference come from the kernel's own `arguments`.

    Any other array may have been computed in float32. In doubt the answer is no, which only makes
    the verdict less strict.
    """
    if not isinstance(code, CodeType | FunctionType):
        return False
    others = [code, *(c for c in constants if not any(_same(c, own) for own in arguments))]
    return all(_is_exact(part) for value in others for part in (value, *values_read(value)))


def _same(a: object, b: object) -> bool:
    if a is b or (view := array_view(a)) is None or (other := array_view(b)) is None:
        return a is b
    return view.shape == other.shape and host_copy(view).tobytes() == host_copy(other).tobytes()


def _is_exact(value: object, depth: int = 0) -> bool:
    match value:
        case CodeType():
            words = (word for code in nested_code(value) for word in code.co_names + code.co_consts)
            return _NARROWING.isdisjoint(w.lstrip("<=") for w in words if isinstance(w, str))
        case FunctionType():
            defaults = (*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values())
            return _is_exact(value.__code__) and _is_exact(defaults, depth + 1)
        case float():  # many digits that fit a float32 came from one
            with np.errstate(all="ignore"):
                return float(np.float32(value)) != value or len(repr(float(value))) < 12
        case complex():
            return _is_exact(value.real) and _is_exact(value.imag)
        case tuple() | list():
            return depth < _MAX_NESTING and all(_is_exact(item, depth + 1) for item in value)
        case np.ndarray() | np.generic() | np.dtype():
            return np.dtype(getattr(value, "dtype", value)).kind in "biu"
        case type():
            return value.__name__ not in _NARROWING
    plain = int | str | range | slice | ModuleType | BuiltinFunctionType | np.ufunc | None
    return isinstance(value, plain) or type(value).__module__ == "numpy"
