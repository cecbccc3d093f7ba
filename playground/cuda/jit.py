"""`cuda.jit`: the kernels that it makes, and the signatures that it takes as strings or types."""

from __future__ import annotations

import ast
import copy
import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from types import FunctionType
from typing import Any, NamedTuple, Self, cast

import numpy as np

from playground.compiler.diagnostics import CompileError, KernelError, LaunchError, suggestion
from playground.compiler.frontend import trees
from playground.compiler.frontend.lower import read_kernel
from playground.compiler.ir.printer import print_kernel
from playground.compiler.ir.types import type_of_dtype
from playground.compiler.language.cuda_types import NumbaType
from playground.compiler.lowering.dialects import NUMBA
from playground.compiler.lowering.signature import Sizes
from playground.cuda.arrays import dtype_from
from playground.devices import registry
from playground.devices.protocol import Kind
from playground.runtime.arguments import classify
from playground.runtime.call import Call
from playground.runtime.compilation import Compiler
from playground.runtime.device_array import OnDevice
from playground.runtime.kernel import Kernel
from playground.runtime.launcher import LAUNCHER
from playground.tensors.places import warn_once

# These tune or debug NVIDIA's compiler, and change no result that a program may count on.
_IGNORED = (
    *("debug", "opt", "fastmath", "inline", "forceinline", "lineinfo", "cache", "max_registers"),
    *("launch_bounds", "lto", "boundscheck", "nogil", "extensions", "shared_memory_carveout"),
)
_FORALL_BLOCK = 256
_ALIASES = {"boolean": "bool", "float_": "float32", "int_": "int64", "uint": "uint64"}
_TRIAL_BYTES = 3 << 10  # of dynamic shared memory


class CudaKernel(Kernel):
    """A kernel or a device function with Numba's semantics.

    As in Numba, globals keep the values that they had when it was compiled for a set of types.
    """

    def __init__(self, function: FunctionType, declared: list[Signature], device: bool) -> None:
        definition = read_kernel(function, NUMBA)

        @cache
        def compiler(shared_bytes: int) -> Compiler:
            return Compiler(replace(definition, shared_bytes=shared_bytes), sealed=True)

        super().__init__(function.__name__, compiler(0))
        self.py_func, self.__doc__ = function, function.__doc__
        self.declared_signatures, self._device, self._compiler_for = declared, device, compiler
        self.is_kernel = not device
        names = [parameter.name for parameter in definition.parameters]
        for signature in declared:
            if len(signature) != 1 + len(names):
                counts = f"{len(signature) - 1} types for {len(names)} parameters"
                raise CompileError(f"the signature has {counts}", definition.span)
            if device:
                CudaKernel(_caller(function, names), [signature], device=False)
            else:
                self._compile(dict(zip(names, signature[1:], strict=True)))

    def _compile(self, types: Mapping[str, Declared]) -> None:
        """Raises an error that no launch would mend: one that comes again with other sizes."""
        samples = classify(self.definition, {name: each.sample for name, each in types.items()})
        try:
            self._compiler_for(0).typed(samples.kinds, None, Sizes({}, (1, 1, 1)))
        except KernelError as first:
            try:
                sizes = Sizes(samples.shapes, (3, 3, 3))
                self._compiler_for(_TRIAL_BYTES).typed(samples.kinds, None, sizes)
            except KernelError as second:
                if second.message == first.message:
                    raise first from None

    def __getitem__(self, sizes: Any) -> Self:
        if not isinstance(sizes, tuple) or not 2 <= len(sizes) <= 4:
            raise LaunchError(
                "the brackets take blocks and threads, and optionally a stream and shared bytes",
                self.definition.span,
                f"Write {self.__name__}[blocks, threads](...), with tuples for several axes.",
            )
        configured = self.with_settings(grid=sizes[0], block=sizes[1], over=None)
        return configured.with_shared_bytes(sizes[3] if len(sizes) == 4 else 0)

    def with_shared_bytes(self, shared_bytes: Any) -> Self:
        if not hasattr(shared_bytes, "__index__") or operator.index(shared_bytes) < 0:
            rule = "the shared memory's size must be a number of bytes"
            raise LaunchError(f"{rule}, not {shared_bytes!r:.60}", self.definition.span)
        changed = copy.copy(self)
        changed.compiler_or_error = self._compiler_for(operator.index(shared_bytes))
        return changed

    def forall(self, ntasks: int, tpb: int = 0, stream: object = 0, sharedmem: int = 0) -> Self:
        """A launch of at least this many threads, along x."""
        if ntasks < 0:
            raise ValueError(f"forall needs a number of tasks of 0 or more, not {ntasks}")
        threads = tpb or _FORALL_BLOCK
        return self[-(-ntasks // threads), threads, stream, sharedmem]

    def specialize(self, *args: object) -> Self:
        """Itself: a kernel is compiled for each launch's types anyway."""
        return self

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        if self.settings.grid is None and self.settings.over is None and not self._device:
            raise LaunchError(
                f"{self.__name__} was called without a launch configuration",
                self.definition.span,
                f"Write {self.__name__}[blocks, threads](...).",
            )
        try:
            self._refuse_device_function()
            arguments = [*self.bind_arguments(args, kwargs).values()]
            LAUNCHER.get()(self.compiler, self.settings, arguments, _choose_backend)
        except KernelError as error:
            raise error.with_traceback(None) from None

    def inspect_types(self, file: Any = None, **_: object) -> None:
        """Prints the typed form of the kernel, for each set of types that it has been given."""
        for typed in self.compiler.every_typed():
            print(print_kernel(typed.lowered.kernel).text, file=file)

    def __getattr__(self, name: str) -> Any:
        hint = " kernel[blocks, threads].source(*args) gives the generated code."
        shown = hint if name.startswith(("inspect_", "get_")) or name in ("ptx", "sass") else ""
        raise AttributeError(f"a kernel has no {name} here.{shown}")

    def bind_arguments(
        self, args: tuple[object, ...], kwargs: Mapping[str, object]
    ) -> dict[str, object]:
        return self._converted(super().bind_arguments(args, kwargs))

    def prepare(self, values: Mapping[str, object], *, on_copies: bool = True) -> Call:
        self._refuse_device_function()
        return super().prepare(self._converted(values), on_copies=on_copies)

    def _refuse_device_function(self) -> None:
        if self._device:
            raise LaunchError(
                f"{self.__name__} is a device function, which only a kernel can call",
                self.definition.span,
                f"To run it as plain Python, call {self.__name__}.py_func(...).",
            )

    def _converted(self, values: Mapping[str, Any]) -> dict[str, object]:
        given = {}
        for parameter in self.definition.parameters:
            name, value = parameter.name, values[parameter.name]
            if hasattr(type(value), "_as_kernel_argument"):
                value = value._as_kernel_argument()
            elif hasattr(value, "__cuda_array_interface__"):
                raise LaunchError(
                    f"{name} is in CUDA's own memory, as CuPy's arrays are, which is not supported",
                    parameter.span,
                    f"Copy it: cuda.to_device({name}.get()), or {name}.cpu() for PyTorch.",
                )
            given[name] = value
        return self._as_declared(given) if self.declared_signatures else given

    def _as_declared(self, given: dict[str, Any]) -> dict[str, object]:
        signature = _matching(self.declared_signatures, list(given.values()))
        if signature is None:
            got = ", ".join(map(_type_text, given.values()))
            declared = (", ".join(map(str, each[1:])) for each in self.declared_signatures)
            raise LaunchError(
                f"{self.__name__} is declared for ({') or ('.join(declared)}), but gets ({got})",
                self.definition.span,
                "Convert the arrays with .astype(...), or leave out the signature.",
            )
        return {n: each.cast(given[n]) for n, each in zip(given, signature[1:], strict=True)}


def _caller(function: FunctionType, names: list[str]) -> FunctionType:
    """A kernel that only calls this device function."""
    namespace: dict[str, Any] = {(name := f"{function.__name__.strip('<>')}_"): function}
    kernel = trees.function("declared", names, [ast.Expr(trees.apply(name, *names))])
    trees.Module("<signature>", [kernel]).define(namespace)
    return cast(FunctionType, namespace["declared"])


def _type_text(value: Any) -> str:
    rank = getattr(value, "ndim", 0)
    return str(Declared(value.dtype, rank)) if rank else type(value).__name__


def _choose_backend(call: Call) -> str:
    """Falls back to cpu for a launch that the GPU cannot run, unless the user chose the GPU."""
    name = call.backend_name()
    arrays = (array for array in call.arrays.values() if isinstance(array, OnDevice))
    is_named = call.settings.backend or registry.chosen_name()
    if is_named or registry.kind(name) is not Kind.GPU or not all(a.movable for a in arrays):
        return name
    try:
        if (reason := call.job(registry.usable(name)).code.shortfall) is None:
            return name
    except LaunchError as refusal:
        reason = refusal.message
    fallback = registry.fallback().name
    warn_once(reason, f"A kernel runs on {fallback}, because {reason}.")
    return fallback


def jit(func_or_sig: Any = None, device: bool = False, **options: Any) -> Any:
    """Makes a kernel of a function, or with `device=True` a function for kernels to call.

    >>> @cuda.jit
    ... def number(y):
    ...     y[cuda.grid(1)] = cuda.blockIdx.x
    >>> number[2, 2](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 0 1 1]
    """
    if options.pop("link", None):
        hint = "Write that code as a device function in Python."
        raise CompileError("linking PTX or CUDA C is not supported", hint=hint)
    for name in options.keys() - set(_IGNORED):
        hint = suggestion(name, [*_IGNORED, "device"])
        raise CompileError(f"cuda.jit has no option {name}", hint=hint)
    function = getattr(func_or_sig, "py_func", func_or_sig)
    if isinstance(function, FunctionType):
        return _make([], device, function)
    return partial(_make, [] if func_or_sig is None else parse_signatures(func_or_sig), device)


def _make(declared: list[Signature], device: bool, function: Callable[..., object]) -> CudaKernel:
    function = getattr(function, "py_func", function)
    if not isinstance(function, FunctionType):
        raise CompileError(f"cuda.jit takes a Python function, not {type(function).__name__}")
    try:
        return CudaKernel(function, declared, device)
    except KernelError as error:
        raise error.with_traceback(None) from None


class Declared(NamedTuple):
    """One type in a signature."""

    dtype: np.dtype[Any] | None  # None for `void`
    rank: int | None = None  # None for a number

    def __str__(self) -> str:
        axes = "" if self.rank is None else f"[{', '.join(':' * self.rank)}]"
        return f"{'void' if self.dtype is None else self.dtype}{axes}"

    @property
    def sample(self) -> Any:
        return np.zeros((3,) * (self.rank or 0), self.dtype)[()]

    def takes(self, value: Any) -> bool:
        if self.rank is None:
            given = value.dtype if hasattr(value, "dtype") else np.asarray(value).dtype
            wanted = np.dtype(self.dtype)
            if given.names or wanted.names:
                return np.ndim(value) == 0 and given == wanted
            return np.ndim(value) == 0 and (given.kind != "c" or wanted.kind == "c")
        return getattr(value, "ndim", None) == self.rank and value.dtype == self.dtype

    def cast(self, value: Any) -> Any:
        is_number = self.rank is None and not np.dtype(self.dtype).names
        return np.asarray(value).astype(self.dtype)[()] if is_number else value


# The result comes first.
Signature = tuple[Declared, ...]


def parse_signatures(given: object) -> list[Signature]:
    """One signature, or a list of them."""
    return [_signature(each) for each in (given if isinstance(given, list) else [given])]


def _signature(given: Any) -> Signature:
    if isinstance(given, str):
        return _from_text(given)
    parameters = given if isinstance(given, tuple) else getattr(given, "args", None)
    if parameters is None:
        raise _unreadable(given)
    return tuple(map(_from_type, (getattr(given, "return_type", None), *parameters)))


def _from_type(type: Any) -> Declared:
    if isinstance(type, NumbaType):
        dtype = _dtype(type.name) if isinstance(type.name, str) else type.name
        return Declared(dtype, type.rank or None)
    if hasattr(type, "layout"):  # one of Numba's array types
        return Declared(_from_type(type.dtype).dtype, type.ndim)
    return Declared(dtype_from(type) if hasattr(type, "fields") else _dtype(str(type)))


def _from_text(text: str) -> Signature:
    try:
        node = ast.parse(text.strip(), mode="eval").body
    except SyntaxError:
        raise _unreadable(text) from None
    if isinstance(node, ast.Call):
        return tuple(map(_from_node, (node.func, *node.args)))
    return Declared(None), *map(_from_node, node.elts if isinstance(node, ast.Tuple) else [node])


def _from_node(node: ast.expr) -> Declared:
    match node:
        case ast.Subscript(ast.Name(name), axes):
            return Declared(_dtype(name), len(axes.elts) if isinstance(axes, ast.Tuple) else 1)
        case ast.Name(name):
            return Declared(_dtype(name))
    raise _unreadable(ast.unparse(node))


def _dtype(name: str) -> np.dtype[Any] | None:
    if name in ("void", "none", "None"):
        return None
    try:
        dtype = np.dtype(_ALIASES.get(name, name))
    except (TypeError, ValueError, SyntaxError):
        raise _unreadable(name) from None
    if type_of_dtype(dtype) is None and dtype.char not in "FD":
        raise _unreadable(name)
    return dtype


def _unreadable(part: object) -> CompileError:
    return CompileError(
        f"{str(part)[:80]!r} cannot be part of a signature here",
        hint="A signature names numbers and arrays, as in 'void(float32[:, :], int32)'. It may "
        "also be left out.",
    )


def _matching(signatures: Sequence[Signature], values: Sequence[object]) -> Signature | None:
    """The first signature that takes these arguments."""
    fitting = (s for s in signatures if len(s) == 1 + len(values))
    return next((s for s in fitting if all(map(Declared.takes, s[1:], values))), None)
