"""`vectorize` and `guvectorize` with `target="cuda"`: a thread for each call of a function."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend import trees
from playground.compiler.frontend.trees import apply, item
from playground.compiler.language.cuda import grid
from playground.cuda import arrays
from playground.cuda.jit import Signature, jit, parse_signatures
from playground.cuda.refusals import refuse_cuda_memory
from playground.tensors import fields
from playground.tensors.host import any_array, place_among
from playground.tensors.layout import Shape
from playground.tensors.places import place_named
from playground.tensors.tensor import Tensor

Core = tuple[str, ...]  # the names of the axes that one call of the function sees of an argument
_CORE = r"\((?:\w+(?:,\w+)*)?\)"
_LAYOUT = re.compile(rf"({_CORE}(?:,{_CORE})*)->({_CORE}(?:,{_CORE})*)")


class GeneralizedUFunc:
    """It calls the function for each index of its arguments' leading axes, which broadcast."""

    def __init__(self, function: Any, signatures: Sequence[object], layout: str) -> None:
        self._start(function, signatures)
        if not (found := _LAYOUT.fullmatch("".join(layout.split()))):
            hint = "Name the axes of the inputs and of the outputs, as in '(m,n),(n)->(m)'."
            raise CompileError(f"{layout[:80]!r} is not the layout of a gufunc", hint=hint)
        self.signature = layout
        self._inputs, self._outputs = map(_cores, found.groups())
        self.nin, self.nout = len(self._inputs), len(self._outputs)
        if unknown := set().union(*self._outputs).difference(*self._inputs):
            raise CompileError(f"the output's axis {min(unknown)} is no input's axis in {layout!r}")
        for result, *types in self._loops:
            ranks = [each.rank or 0 for each in types]
            wanted = [len(core) for core in self._inputs] + [len(c) or 1 for c in self._outputs]
            pairs = zip(ranks, wanted, strict=False)
            fits = len(ranks) == len(wanted) and all(a in (b, b or 1) for a, b in pairs)
            if result.dtype is not None or not fits:
                raise CompileError(
                    f"{result}({', '.join(map(str, types))}) does not fit the layout {layout!r}",
                    hint="The function returns nothing, and has a parameter for each input and "
                    "output. An output with no axes is an array of one element: write out[0].",
                )

    def _start(self, function: Any, signatures: Sequence[object]) -> None:
        if not signatures:
            hint = "List the types, as in @vectorize(['float32(float32)'], target='cuda')."
            raise CompileError('a ufunc with target="cuda" needs signatures', hint=hint)
        self._loops = {parse_signatures(s)[0]: jit(s, device=True)(function) for s in signatures}
        self.__name__, self.__doc__ = function.__name__, function.__doc__
        self._kernel = cache(self._write_kernel)

    def __repr__(self) -> str:
        return f"<cuda ufunc {self.__name__!r}>"

    def _dtypes(self, loop: Signature) -> list[Any]:
        """Those of the inputs and then of the outputs."""
        return [each.dtype for each in loop[1:]]

    def _body(self, function: str, elements: Sequence[ast.expr]) -> ast.stmt:
        return ast.Expr(apply(function, *elements))

    def _write_kernel(self, loop: Signature, shared: tuple[bool, ...]) -> Any:
        """Each array has one leading axis. Every thread takes item 0 of a `shared` one."""
        names = [*(f"in{n}" for n in range(self.nin)), *(f"out{n}" for n in range(self.nout))]
        elements = [item(n, 0 if one else "i") for n, one in zip(names, shared, strict=True)]
        inside = apply("less", "i", item(f"{names[-1]}.shape", 0))
        body = [ast.If(inside, [self._body("function", elements)], [])]
        name = f"each_{self.__name__.strip('<>')}"
        kernel = trees.function(name, names, [trees.assign("i", apply("grid", 1)), *body])
        namespace = {"function": self._loops[loop], "grid": grid}
        trees.Module("<ufunc>", [kernel]).define(namespace)
        return jit(namespace[name])

    def _may_convert(self, given: Any, wanted: np.dtype[Any]) -> bool:
        """As in Numba, a number takes the type that the arrays choose."""
        if given.ndim:
            return bool(np.can_cast(given.dtype, wanted))
        return (
            np.can_cast(given.dtype, wanted, "same_kind") or given.dtype.kind + wanted.kind == "iu"
        )

    def _choose_loop(self, inputs: Sequence[Any]) -> Signature:
        for test in (lambda given, wanted: given.dtype == wanted, self._may_convert):
            for loop in self._loops:
                if all(map(test, inputs, self._dtypes(loop))):
                    return loop
        lists = [self._dtypes(loop)[: self.nin] for loop in self._loops]
        *declared, got = (", ".join(map(str, each)) for each in (*lists, [x.dtype for x in inputs]))
        raise TypeError(
            f"{self.__name__} is declared for ({') or ('.join(declared)}), but gets ({got}). "
            "Convert the arrays with .astype(...), or add a signature."
        )

    def _shapes(self, inputs: Sequence[Any]) -> tuple[Shape, list[Shape]]:
        """The shape of the loop, and the core shape of each input and output."""
        lengths: dict[str, int] = {}
        leading = []
        for number, (given, core) in enumerate(zip(inputs, self._inputs, strict=True), 1):
            if (split := given.ndim - len(core)) < 0:
                raise ValueError(
                    f"{self.__name__}: input {number} has the shape {given.shape}, which lacks "
                    f"the axes ({','.join(core)})"
                )
            leading.append(given.shape[:split])
            for name, length in zip(core, given.shape[split:], strict=True):
                if lengths.setdefault(name, length) != length:
                    raise ValueError(
                        f"{self.__name__}: the axis {name} is {length} long in input {number}, "
                        f"but {lengths[name]} before"
                    )
        cores = [tuple(map(lengths.__getitem__, core)) for core in (*self._inputs, *self._outputs)]
        return np.broadcast_shapes(*leading), cores

    def __call__(self, *args: Any, out: Any = None, stream: object = 0) -> Any:
        """Gives device arrays if any input is one, and otherwise NumPy's."""
        outs = [*args[self.nin :], *(out if type(out) is tuple else [out] * (out is not None))]
        if len(args) < self.nin or len(outs) not in (0, self.nout):
            raise TypeError(
                f"{self.__name__} takes {self.nin} inputs and optionally {self.nout} outputs, "
                f"not {len(args[: self.nin])} and {len(outs)}"
            )
        for each in (*args, *outs):
            refuse_cuda_memory(each)
        inputs = [x if isinstance(x, Tensor) else _native(x) for x in args[: self.nin]]
        loop, (shape, cores) = self._choose_loop(inputs), self._shapes(inputs)
        dtypes, count = self._dtypes(loop), math.prod(shape)
        results = [(shape + c, d) for c, d in zip(cores, dtypes, strict=True)][self.nin :]
        for given, (lengths, dtype) in zip(outs, results, strict=False):
            self._check_output(given, lengths, dtype)

        resident = [x for x in (*inputs, *outs) if isinstance(x, Tensor)]
        place = place_among(resident) if resident else place_named(None, quiet=True)
        made = outs or [arrays.zeros(*result, place) for result in results]
        stacks, ranks = [], [*(each.rank for each in loop[1:]), None]
        for given, core, dtype, rank in zip([*inputs, *made], cores, dtypes, ranks, strict=False):
            if not isinstance(given, Tensor):
                given = fields.uploaded(_converted(given, dtype), place)
            given = given if given.dtype == dtype else given.astype(dtype)
            is_shared = given.size == math.prod(core) and count > 0
            if not is_shared and given.shape != shape + core:
                given = np.broadcast_to(given, shape + core)
            stacks.append(given.reshape(1 if is_shared else count, *(core or (1,) * bool(rank))))
        if count:
            shared = tuple(len(stack) < count for stack in stacks)
            self._kernel(loop, shared).forall(count)(*stacks)
        for target, stack in zip(made, stacks[self.nin :], strict=True):
            target[...] = stack.reshape(target.shape)  # nothing to do, if the stack is a view
        if not (outs or resident):
            made = [each.copy_to_host()[()] for each in made]
        return made[0] if self.nout == 1 else tuple(made)

    def _check_output(self, given: object, shape: Shape, dtype: np.dtype[Any]) -> None:
        if not isinstance(given, np.ndarray | Tensor):
            raise TypeError(f"{self.__name__}: an output is an array, not a {type(given).__name__}")
        if given.dtype != dtype:
            raise TypeError(f"{self.__name__} gives {dtype}, but the output holds {given.dtype}")
        if given.shape != shape and (shape, given.shape) != ((), (1,)):
            raise ValueError(
                f"{self.__name__} gives the shape {shape}, but the output has {given.shape}"
            )


class UFunc(GeneralizedUFunc):
    """Its function takes numbers and returns one."""

    def __init__(self, function: Any, signatures: Sequence[object]) -> None:
        self._start(function, signatures)
        for result, *types in self._loops:
            if result.dtype is None or any(each.rank for each in (result, *types)):
                raise CompileError(
                    "a signature for vectorize names a result and numbers, as 'int32(int32)' does",
                    hint="For a function of arrays, use guvectorize.",
                )
        self.nin, self.nout = len(types), 1
        self._inputs, self._outputs = [()] * self.nin, [()]

    def _dtypes(self, loop: Signature) -> list[Any]:
        return [each.dtype for each in (*loop[1:], loop[0])]

    def _body(self, function: str, elements: Sequence[ast.expr]) -> ast.stmt:
        return trees.store("out0", "i", apply(function, *elements[:-1]))

    def _may_convert(self, given: Any, wanted: np.dtype[Any]) -> bool:
        """As in Numba, an array must have the very type."""
        return given.dtype == wanted if given.ndim else super()._may_convert(given, wanted)

    def reduce(self, array: Any, stream: object = 0) -> Any:
        """Folds an array with one axis in pairs, so the function must be associative."""
        values = array if isinstance(array, Tensor) else arrays.uploaded(any_array(array))
        if self.nin != 2 or values.ndim != 1 or not values.size:
            raise TypeError("reduce takes a ufunc of two numbers, and one axis of elements")
        unpaired = []
        while len(values) > 1:
            unpaired += [values[-1:]] * (len(values) % 2)
            values = self(values[:-1:2], values[1::2])
        for last in reversed(unpaired):
            values = self(values, last)
        return values.numpy()[0]


def _native(given: Any) -> Any:
    array = any_array(given)
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _converted(array: Any, dtype: np.dtype[Any]) -> Any:
    """An integer that the type cannot hold raises, as it does in NumPy's ufuncs."""
    is_whole = not array.ndim and array.dtype.kind in "iu"
    return np.asarray(array.item() if is_whole else array, dtype)


def _cores(side: str) -> list[Core]:
    return [tuple(re.findall(r"\w+", core)) for core in re.findall(_CORE, side)]


class Builder:
    """What Numba's own decorators ask of a target."""

    def __init__(self, function: Any, *layout: str, **options: Any) -> None:
        if options.get("writable_args"):
            raise CompileError('writable_args is not supported with target="cuda"')
        self._function, self._layout = function, layout
        self._signatures: list[object] = []

    def add(self, signature: object) -> None:
        self._signatures.append(signature)

    def disable_compile(self) -> None:
        """Only the signatures that were added are ever compiled."""

    def build_ufunc(self) -> GeneralizedUFunc:
        kind: Any = GeneralizedUFunc if self._layout else UFunc
        made: GeneralizedUFunc = kind(self._function, self._signatures, *self._layout)
        return made


def _build(
    signatures: Any, layout: Sequence[str], options: Mapping[str, Any], function: Any
) -> Any:
    builder = Builder(function, *layout, **options)
    for signature in [signatures] if isinstance(signatures, str) else signatures:
        builder.add(signature)
    return builder.build_ufunc()


def _decorator(signatures: Any, *layout: str, target: str = "cpu", **options: Any) -> Any:
    if target != "cuda":
        raise ImportError(f'target="{target}" needs Numba, which is not here. Use target="cuda".')
    return partial(_build, signatures, layout, options)


def vectorize(signatures: Any = (), **options: Any) -> Callable[[Any], UFunc]:
    """Stands in for `numba.vectorize` where there is no Numba."""
    decorate: Callable[[Any], UFunc] = _decorator(signatures, **options)
    return decorate


def guvectorize(signatures: Any, signature: str = "", **options: Any) -> Callable[[Any], Any]:
    """Stands in for `numba.guvectorize` where there is no Numba."""
    given = (signatures, signature) if signature else ((), signatures)
    decorate: Callable[[Any], Any] = _decorator(*given, **options)
    return decorate
