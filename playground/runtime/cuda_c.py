"""`pg.cuda_c`: the kernels of a text of CUDA C."""

from __future__ import annotations

import hashlib
import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.definition import CDefinition
from playground.compiler.cuda_c.unit import Unit, parse
from playground.compiler.diagnostics import (
    CompileError,
    KernelError,
    LaunchError,
    Source,
    suggestion,
)
from playground.runtime import geometry
from playground.runtime.call import Call
from playground.runtime.compilation import Compiler
from playground.runtime.kernel import Kernel

_SIZES_KEPT = 16  # of dynamic shared memory, each with its compiled code


class CKernel(Kernel):
    """A `__global__` function. It has all that a Python kernel has.

    >>> add_one = pg.cuda_c("__global__ void add_one(int* x) { x[threadIdx.x] += 1; }").add_one
    >>> add_one[1, 2](x := np.int32([5, 6, 7]))
    >>> print(x)
    [6 7 7]
    """

    description = "a CUDA C kernel"

    def __init__(self, definition: CDefinition) -> None:
        plain = Compiler(definition, sealed=True)

        @lru_cache(_SIZES_KEPT)
        def compiler(shared_bytes: int) -> Compiler:
            return (
                Compiler(replace(definition, shared_bytes=shared_bytes), sealed=True)
                if shared_bytes
                else plain
            )

        super().__init__(definition.name, plain)
        self._compiler_for = compiler
        self._shared_bytes: Callable[..., object] | None = None

    def __getitem__(self, sizes: Any) -> Self:
        if not isinstance(sizes, tuple) or not 2 <= len(sizes) <= 3:
            raise LaunchError(
                "the brackets take a grid and a block, and optionally the bytes of shared memory",
                self.definition.span,
                f"Write {self.__name__}[blocks, threads](...), with tuples for several axes.",
            )
        launched = self.with_settings(grid=sizes[0], block=sizes[1])
        return launched.with_shared_bytes(sizes[2]) if sizes[2:] else launched

    def with_shared_bytes(self, size: Any) -> Self:
        """Gives `extern __shared__` arrays these bytes. It may be a function of the parameters.

        >>> text = '''__global__ void reverse(int* x) {
        ...     extern __shared__ int tile[];
        ...     tile[threadIdx.x] = x[threadIdx.x];
        ...     __syncthreads();
        ...     x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
        ... }'''
        >>> pg.cuda_c(text).reverse[1, 3].with_shared_bytes(12)(x := np.int32([1, 2, 3]))
        >>> print(x)
        [3 2 1]
        """
        changed = self.with_settings()
        changed._shared_bytes = size if callable(size) else None
        if not callable(size):
            if not hasattr(size, "__index__") or operator.index(size) < 0:
                rule = "the shared memory's size must be a number of bytes"
                raise LaunchError(f"{rule}, not {size!r:.60}", self.definition.span)
            changed.compiler_or_error = self._compiler_for(operator.index(size))
        return changed

    def for_values(self, values: Mapping[str, object]) -> Self:
        if self._shared_bytes is None:
            return self
        size = geometry.call_with(
            "shared memory's size", self._shared_bytes, values, self.definition.span
        )
        return self.with_shared_bytes(size)

    def __call__(self, /, *args: object, **kwargs: object) -> None:
        sized = self.for_values(self.bind_arguments(args, kwargs)) if self._shared_bytes else self
        Kernel.__call__(sized, *args, **kwargs)

    def prepare(self, values: Mapping[str, object], *, on_copies: bool = True) -> Call:
        return Kernel.prepare(self.for_values(values), values, on_copies=on_copies)

    def new_output(self, name: str, model: NDArray[Any]) -> NDArray[Any]:
        dtype = cast(CDefinition, self.definition).dtype_of(name)
        has_fields = model.dtype.names or model.dtype.kind == "c"
        return np.zeros_like(model, None if has_fields or dtype is None or dtype.names else dtype)


class Module:
    """The kernels of one file. `kernels` has them by name, and each is an attribute too."""

    def __init__(self, unit: Unit) -> None:
        self.kernels: dict[str, Kernel] = {}
        state: dict[tree.Variable, Any] = {}
        for name, function in unit.kernels.items():
            try:
                if isinstance(function, CompileError):
                    raise function
                self.kernels[name] = CKernel(CDefinition(unit, function, state=state))
            except KernelError as error:
                self.kernels[name] = Kernel.failed(name, error)
        if not self.kernels:
            hint = "A kernel begins as in __global__ void add(float* x)."
            raise next(
                iter(unit.errors), CompileError("there is no __global__ function here", hint=hint)
            )

    def __getattr__(self, name: str) -> Any:
        kernels = vars(self).get("kernels", {})
        if name not in kernels:
            hint = suggestion(name, kernels) or f"It has {', '.join(kernels)}."
            raise AttributeError(f"there is no kernel {name}. {hint}")
        return kernels[name]

    def __dir__(self) -> list[str]:
        return ["kernels", *self.kernels]

    def __repr__(self) -> str:
        return f"<CUDA C kernels: {', '.join(self.kernels)}>"


def cuda_c(text: str) -> Module:
    """Gives an object with each `__global__` function of this CUDA C as a kernel.

    A pointer takes an array of its type, and sees it flat. Host code in the text is passed over.
    If only some kernels have mistakes, each of those raises its own when it is used.

    >>> module = pg.cuda_c('''
    ... __global__ void scale(float* x, float a, int n) {
    ...     int i = blockIdx.x * blockDim.x + threadIdx.x;
    ...     if (i < n) x[i] *= a;
    ... }''')
    >>> module.scale[1, 32](x := np.float32([1, 2, 3]), 2.0, 3)
    >>> print(x)
    [2. 4. 6.]
    """
    if not isinstance(text, str):
        hint = 'For a file, pass Path(name).read_text("utf-8-sig").'
        raise CompileError(f"pg.cuda_c takes text, not {type(text).__name__}", hint=hint)
    name = f"<cuda c {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:12]}>"
    try:
        module = Module(parse(Source(name, text.removeprefix("\ufeff"), "cuda"), folder=Path()))
        errors = [kernel.compiler_or_error for kernel in module.kernels.values()]
        if all(isinstance(error, KernelError) for error in errors):
            raise cast(KernelError, errors[0])
    except KernelError as error:
        raise error.with_traceback(None) from None
    return module
