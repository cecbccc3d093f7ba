"""`cuda.reduce`: folds an array with the user's function, in passes of one kernel."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from playground.compiler.language.cuda import grid
from playground.cuda.arrays import DeviceNDArray, zeros
from playground.cuda.jit import jit
from playground.cuda.memory import to_device

_RUN = 16  # neighbouring elements that one thread folds
_THREADS = 256


class Reduce:
    """Makes a reduction of an associative function of two numbers.

    >>> total = cuda.reduce(lambda a, b: a + b)
    >>> print(total(np.arange(5)))
    10
    """

    def __init__(self, functor: Callable[[Any, Any], Any]) -> None:
        if not callable(functor):
            raise TypeError(f"cuda.reduce takes a function, not a {type(functor).__name__}")

        def reduce(values: Any, count: Any, initial: Any, totals: Any) -> None:
            i = grid(1)
            if i < totals.size:
                total = values[i * _RUN]
                for k in range(1, _RUN):
                    if i * _RUN + k < count:
                        total = functor(total, values[i * _RUN + k])
                if totals.size == 1:
                    total = functor(initial[0], total)
                totals[i] = total

        self._kernel: Any = jit(reduce)

    def __call__(
        self, arr: Any, size: int | None = None, res: Any = None, init: Any = 0, stream: object = 0
    ) -> Any:
        """Folds `init` and the first `size` elements. The result goes to `res[0]` if given."""
        values = to_device(arr)
        if values.ndim != 1:
            raise TypeError(
                f"a reduction takes an array with one axis, not with {values.ndim}: use .ravel()"
            )
        count = values.size if size is None else operator.index(size)
        if not 0 <= count <= values.size:
            raise ValueError(f"size is {count}, but the array has {values.size} elements")
        if res is not None and (np.ndim(res) != 1 or not len(res)):
            raise ValueError("res is an array with one axis and room for the result")
        totals = initial = DeviceNDArray(np.array([init], values.dtype), values.device)
        while count:
            threads = -(-count // _RUN)
            totals = zeros((threads,), values.dtype, initial.place)
            self._kernel[-(-threads // _THREADS), _THREADS](values, count, initial, totals)
            values, count = totals, threads if threads > 1 else 0
        if res is None:
            return totals[0]
        res[:1] = totals
        return None
