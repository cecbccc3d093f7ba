"""What makes a function an op, and a kernel one of the library's."""

from __future__ import annotations

import functools
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any, Generic, ParamSpec

import numpy as np

from playground.compiler.diagnostics import suggestion
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.ir.types import Type, dtype_kind
from playground.compiler.lowering.dialects import PLAYGROUND
from playground.runtime.call import Settings
from playground.runtime.compilation import Compiler
from playground.runtime.kernel import Kernel
from playground.runtime.launchable import BaseOp
from playground.runtime.tuning.space import Choices
from playground.runtime.tuning.store import remembered, tune
from playground.tensors.graph import Operation, reachable
from playground.tensors.operations import Work, call_op, retune
from playground.tensors.ops.cells import cell_text
from playground.tensors.ops.helpers import blocks
from playground.tensors.tensor import Tensor, sync

_Arguments = ParamSpec("_Arguments")


def _dtype_of(value: object) -> np.dtype[Any] | None:
    """Of an array, or of what stands for a dtype."""
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value)
    return value.dtype if isinstance(value, Tensor | np.ndarray) else None


def _is_bfloat16(value: object) -> bool:
    return (dtype := _dtype_of(value)) is not None and dtype_kind(dtype) != dtype.kind


def _as_float32(value: Any) -> Any:
    if not _is_bfloat16(value):
        return value
    return value.astype(np.float32) if isinstance(value, Tensor | np.ndarray) else np.float32


class LibraryKernel(Kernel):
    """A kernel that knows its own launch, and displays as a cell to read or paste.

    >>> print(pg.ops.matmul.kernels["matmul_simple"])
    %%kernel ...
    """

    def __init__(self, function: FunctionType, launch: Mapping[str, str], choices: Choices) -> None:
        self.__name__, self.__doc__, self.last = function.__name__, function.__doc__, None
        self.__module__ = function.__module__
        # Lists, since `Kernel.tune` takes a tuple for one value.
        self.choices = {name: list(values) for name, values in choices.items()}
        self._function, self._launch = function, launch
        self._names = ChainMap(function.__globals__, {"blocks": blocks})
        sizes: dict[str, Any] = {role: _at_launch(t, self._names) for role, t in launch.items()}
        self.settings = Settings(**sizes)
        # Reading the text waits for the first use, and configured copies share the result.
        self._read = functools.cache(
            lambda: Compiler(read_kernel(function, PLAYGROUND), sealed=True)
        )

    @property
    def compiler(self) -> Compiler:
        return self._read()

    @property
    def cell(self) -> str:
        """A `%%kernel` cell with this kernel, its launch, its helpers and its constants.

        >>> print(pg.ops.matmul.kernels["matmul_tiled"].cell)
        %%kernel ...
        """
        return cell_text(self._function, self._launch, self._names)

    def run(self, work: Work, *args: object, **comptime: object) -> None:
        """Launches it as a step of an op. A tuning's winner overrides the values given."""
        if self.choices:
            fixed = {name: value for name, value in comptime.items() if name not in self.choices}
            if work.tuning:
                work.tunings.append(tune(self, args, fixed, self.choices, work.backend))
                comptime |= work.tunings[-1].best
            else:
                comptime |= remembered(self, args, fixed, self.choices, work.backend) or {}
        work.launch(self, *args, **comptime)

    def __str__(self) -> str:
        return self.cell

    def _repr_markdown_(self) -> str:
        return f"```python\n{self.cell}```"

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(self.cell)


def _at_launch(text: str, names: Mapping[str, object]) -> Callable[..., object]:
    code = compile(text, "<launch>", "eval")
    constants = functools.cache(lambda: dict(names))  # once the kernel's module is complete
    return lambda **parameters: eval(code, constants(), parameters)


def library_kernel(
    *,
    block: str | None = None,
    grid: str | None = None,
    over: str | None = None,
    choices: Choices | None = None,
) -> Callable[[Callable[..., None]], LibraryKernel]:
    """The launch is text, as in the magic's flags, and may call `blocks(count, size)`.

    `choices` are the values of compile-time parameters that tuning tries.
    """
    given = {"block": block, "grid": grid, "over": over}
    launch = {role: text for role, text in given.items() if text is not None}

    def decorate(function: Callable[..., None]) -> LibraryKernel:
        assert isinstance(function, FunctionType)
        return LibraryKernel(function, launch, choices or {})

    return decorate


class Kernels(tuple[LibraryKernel, ...]):
    """The kernels behind an op, by position or by name."""

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return super().__getitem__(key)
        by_name = {kernel.__name__: kernel for kernel in self}
        if key not in by_name:
            hint = suggestion(key, by_name) or f"The kernels are {', '.join(by_name)}."
            raise KeyError(f"there is no kernel {key}. {hint}")
        return by_name[key]

    def __contains__(self, key: object) -> bool:
        return any(key is k or (isinstance(key, str) and key == k.__name__) for k in self)

    def __repr__(self) -> str:
        width = max((len(kernel.__name__) for kernel in self), default=0)
        summaries = ((kernel.__doc__ or "").partition("\n")[0] for kernel in self)
        rows = (f"{k.__name__:<{width}}  {text}" for k, text in zip(self, summaries, strict=True))
        return "\n".join(rows) or "no kernels"


class Tunings(tuple[Any, ...]):
    """The tuned kernels of one call of an op, in the order of their launches."""

    def __repr__(self) -> str:
        rows = (f"{tuned.__name__}: {tuned.best}" for tuned in self)
        return "\n".join(rows) or "Nothing to tune: this call runs no kernel that has choices."

    def _ipython_display_(self) -> None:
        from IPython.display import display

        if not self:
            print(repr(self))
        display(*self)  # type: ignore[no-untyped-call]


class Op(BaseOp, Generic[_Arguments]):
    """A function on tensors, with the kernels that it may launch.

    `kernels` holds those by position and by name.

    >>> "matmul_tiled" in [kernel.__name__ for kernel in pg.ops.matmul.kernels]
    True
    """

    __name__: str

    def __init__(self, function: Callable[_Arguments, Tensor], kernels: Kernels) -> None:
        functools.update_wrapper(self, function)
        self._function, self.kernels = function, kernels

    def __call__(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tensor:
        given = (*args, *kwargs.values())
        if not any(map(_is_bfloat16, given)):
            return call_op(self._function, args, kwargs)
        # NumPy, whose rules for dtypes the ops follow, knows nothing of bfloat16.
        options = {name: _as_float32(value) for name, value in kwargs.items()}
        result = call_op(self._function, [*map(_as_float32, args)], options)
        is_wide = any(_dtype_of(value) in (np.float32, np.float16) for value in given)
        return result if is_wide or result.dtype != np.float32 else result.astype(Type.BF16.dtype)

    def tune(self, *args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Tunings:
        """Times the choices of this call's kernels. Later calls of like size use the winners.

        It takes the op's own arguments, and returns the tuned kernels.

        >>> [tuned.best for tuned in pg.ops.transpose.tune(np.ones((8, 8), np.float32))]
        [{...}]
        """
        # With the operands computed, the pending ops are this call's. It may be made of several.
        if given := [value for value in (*args, *kwargs.values()) if isinstance(value, Tensor)]:
            sync(*given)
        made = reachable([self(*args, **kwargs).node])
        own = sorted((n for n in made if isinstance(n.recipe, Operation)), key=lambda n: n.serial)
        return Tunings(tuned for node in own for tuned in retune(Tensor.holding(node)))

    def __reduce__(self) -> str:
        return self.__name__

    def __repr__(self) -> str:
        return f"<op {self.__name__}>"


def op(*kernels: LibraryKernel) -> Callable[[Callable[_Arguments, Tensor]], Op[_Arguments]]:
    return lambda function: Op(function, Kernels(kernels))
