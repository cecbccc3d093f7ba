"""The object that `@pg.kernel` and `%%kernel` make."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType, MappingProxyType
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from playground.compiler.diagnostics import CompileError, KernelError, LaunchError
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.lowering.dialects import NUMBA
from playground.compiler.lowering.signature import KernelDefinition, Parameter
from playground.devices import registry
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.call import Call, Settings
from playground.runtime.compilation import Compiler
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.launcher import LAUNCHER
from playground.runtime.tuning import tuner

if TYPE_CHECKING:
    from playground.runtime.tuning.tuned import TunedKernel


class Kernel(BaseKernel):
    """A kernel and how to launch it. `pg.kernel` and `%%kernel` make one.

    Its methods return a changed copy, and chain in any order. `last` is the `Comparison` from its
    `%%kernel` cell, or None.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> double.on("sim").over(2)(x, y)
    >>> print(y)
    [2. 4. 0.]
    """

    description = "a Python kernel"
    presets: Mapping[str, object] = MappingProxyType({})  # these replace parameters' defaults

    def __init__(self, name: str, compiler: Compiler | KernelError) -> None:
        self.__name__ = name
        if isinstance(compiler, Compiler):
            self.__module__ = compiler.definition.module or self.__module__
        self.last: Any = None
        self.compiler_or_error = compiler
        self.settings = Settings()

    @staticmethod
    def failed(name: str, error: KernelError) -> Kernel:
        """Stands in for a kernel that did not compile, so that no older version runs instead."""
        return Kernel(name, copy.copy(error))  # without its traceback, whose frames hold arrays

    @property
    def compiler(self) -> Compiler:
        if isinstance(self.compiler_or_error, KernelError):
            raise self.compiler_or_error.with_traceback(None)
        return self.compiler_or_error

    @property
    def definition(self) -> KernelDefinition:
        return self.compiler.definition

    @property
    def parameters(self) -> Sequence[Parameter]:
        return self.definition.parameters

    @property
    def stored_parameters(self) -> frozenset[str]:
        return self.definition.stored_parameters

    @property
    def unused_parameters(self) -> frozenset[str]:
        return self.definition.unused_parameters

    def converted_arrays(self, values: Mapping[str, object]) -> dict[str, NDArray[Any] | None]:
        return {
            p.name: None if p.comptime else as_array(values[p.name], p.name, p.span)
            for p in self.parameters
            if is_foreign(values.get(p.name))
        }

    def __getitem__(self, sizes: tuple[object, object]) -> Kernel:
        if not isinstance(sizes, tuple) or len(sizes) != 2:
            raise LaunchError(
                "the brackets take a grid and a block",
                self.definition.span,
                f"Write {self.__name__}[blocks, threads](...), with tuples for several axes.",
            )
        return self.with_settings(grid=sizes[0], block=sizes[1])

    __iter__ = None  # brackets configure a launch; a kernel is no sequence

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        try:
            compiler: Any = self.compiler
            if kwargs or len(args) != compiler.definition.arity:
                args = (*self.bind_arguments(args, kwargs).values(),)
            LAUNCHER.get()(compiler, self.settings, args)
        except KernelError as error:
            raise error.with_traceback(None) from None

    def source(self, /, *args: object, **kwargs: object) -> str:
        """The text that this call would run. It needs no device.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> "@compute" in double.on("wgsl").source(x, y)
        True
        """
        try:
            call = self.prepare(self.bind_arguments(args, kwargs), on_copies=False)
            backend = registry.find(self.settings.backend or call.backend_name())
            return call.plan.code(backend).listing.text
        except KernelError as error:
            raise error.with_traceback(None) from None

    def tune(self, /, *args: object, **kwargs: object) -> TunedKernel:
        """Times candidates on copies of the arguments, and gives a kernel with the fastest preset.

        A list or range for a Comptime parameter, or for `block`, `grid` or `over`, holds the
        candidates, and every combination is tried. Those that fail or give wrong output are
        rejected; `ref`, `rtol`, `atol` and `partial` are as in `pg.compare`. The winner is
        remembered on disk, and `force=True` times them again. Other keywords go to the kernel.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> tuned = double.tune(x, y, block=[32, 5000], ref=2 * x)
        >>> tuned.best  # no device has blocks of 5,000 threads
        {'block': 32}
        """
        try:
            return tuner.tune(self, args, kwargs)
        except KernelError as error:
            raise error.with_traceback(None) from None

    def __repr__(self) -> str:
        return f"<kernel {self.__name__}>"

    def bind_arguments(
        self, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
        definition, names = self.definition, self.definition.names
        if len(args) == definition.arity and not kwargs:
            return dict(zip(names, args, strict=True))
        if definition.takes(len(args), kwargs):
            given = dict(zip(names, args, strict=False))
            values = {**definition.defaults, **self.presets, **given, **kwargs}
            if len(values) == len(names):
                return {name: values[name] for name in names}
        try:
            if self.presets:
                bound = definition.signature.bind_partial(*args, **kwargs)
                bound.arguments = {**self.presets, **bound.arguments}
                bound.apply_defaults()
                args, kwargs = bound.args, bound.kwargs
            bound = definition.signature.bind(*args, **kwargs)
        except TypeError as problem:
            listed = ", ".join(parameter.name for parameter in definition.parameters)
            raise LaunchError(
                f"{self.__name__}(): {problem}", definition.span, f"Its parameters are {listed}."
            ) from None
        bound.apply_defaults()
        return dict(bound.arguments)

    def prepare(self, values: Mapping[str, object], *, on_copies: bool = True) -> Call:
        return Call(self.compiler, self.settings, values, on_copies=on_copies)


def adopted(thing: Any) -> Any:
    """Our kernel for one that the real Numba-CUDA has made. Anything else stays as it is."""
    if not type(thing).__module__.startswith("numba.cuda"):
        return thing
    if hasattr(thing, "griddim"):
        return adopted(thing.dispatcher)[tuple(thing.griddim), tuple(thing.blockdim)]
    if not isinstance(function := getattr(thing, "py_func", None), FunctionType):
        return thing
    return Kernel(function.__name__, Compiler(read_kernel(function, NUMBA)))


def kernel(function: Callable[..., object]) -> Kernel:
    """Makes a kernel of a Python function. It is compiled when called, for its arguments' types.

    `function` must have source text, so define it in a file or a notebook cell. Every thread runs
    it once. Calling the kernel updates its array arguments in place.

    >>> @pg.kernel
    ... def double(x, y):
    ...     y[pg.index()] = 2 * x[pg.index()]
    >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
    >>> double(x, y)
    >>> print(y)
    [2. 4. 6.]
    """
    if not isinstance(function, FunctionType):
        raise CompileError(
            f"a kernel is made from a Python function, not from {type(function).__name__}",
            hint="Write @pg.kernel, with no parentheses, directly above a def.",
        )
    try:
        made = Kernel(function.__name__, Compiler(read_kernel(function)))
    except KernelError as error:
        raise error.with_traceback(None) from None
    made.__doc__ = function.__doc__
    return made
