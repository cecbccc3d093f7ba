"""Numba-CUDA's names for use inside kernels, written in our own language.

The front end inlines these like any helper, under Numba's typing rules, but places all that they do
at the line that calls them.
"""

from __future__ import annotations

import math
import operator
from dataclasses import dataclass
from typing import Any, NoReturn

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import SUBGROUP_SIZE
from playground.compiler.ir.nodes import Quantity
from playground.compiler.language import formulas, own

__all__ = [
    *("threadIdx", "blockIdx", "blockDim", "gridDim", "laneid", "warpsize", "grid", "gridsize"),
    *("shared", "local", "const", "atomic", "syncthreads", "syncwarp", "syncthreads_count"),
    *("syncthreads_and", "syncthreads_or", "shfl_sync", "shfl_up_sync", "shfl_down_sync"),
    *("shfl_xor_sync", "ballot_sync", "all_sync", "any_sync", "eq_sync", "match_any_sync"),
    *("match_all_sync", "activemask", "lanemask_lt", "popc", "clz", "ffs", "brev", "fma", "cbrt"),
    *("selp", "nanosleep", "threadfence", "threadfence_block", "threadfence_system", "cg", "fp16"),
    "libdevice",
]


def __dir__() -> list[str]:
    return list(__all__)


threadIdx, blockIdx = own.thread_idx, own.block_idx
blockDim, gridDim = own.block_dim, own.grid_dim
laneid, warpsize = Quantity.LANE, SUBGROUP_SIZE
syncthreads, fma = own.barrier, own.fma


@dataclass(frozen=True)
class Refused:
    """A feature that no back end of ours can give.

    Calling it, in a kernel or outside one, raises an error that says what to do instead.

    >>> cuda.threadfence()
    Traceback (most recent call last):
    KernelError: cuda.threadfence is not supported: WebGPU has no memory fences...
    """

    name: str
    feature: str
    alternative: str

    @property
    def message(self) -> str:
        return f"cuda.{self.name} is not supported: {self.feature}"

    def __call__(self, *args: object, **kwargs: object) -> NoReturn:
        raise KernelError(self.message, hint=self.alternative)


_FENCE = "WebGPU has no memory fences"
_TWO_LAUNCHES = "End the kernel and launch a second one, or combine the values with cuda.atomic."
threadfence = Refused("threadfence", _FENCE, _TWO_LAUNCHES)
threadfence_system = Refused("threadfence_system", _FENCE, _TWO_LAUNCHES)
threadfence_block = Refused("threadfence_block", _FENCE, "Use cuda.syncthreads().")
cg = Refused("cg", "WebGPU has no grid-wide sync or cooperative groups", _TWO_LAUNCHES)
libdevice = Refused("libdevice", "it is NVIDIA's library", "Use the functions of math.")


def grid(ndim: int) -> Any:
    """This thread's position in the whole grid: a number, or a tuple of 2 or 3, x first.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.grid(1)] = 10 * cuda.grid(1)
    >>> example[2, 2](y := np.zeros(4, np.int32))
    >>> print(y)
    [ 0 10 20 30]
    """
    assert ndim in (1, 2, 3), "cuda.grid takes 1, 2 or 3"
    if ndim == 1:
        return own.i64(own.global_idx.x)
    return (own.i64(own.global_idx.x), own.i64(own.global_idx.y), own.i64(own.global_idx.z))[:ndim]


def gridsize(ndim: int) -> Any:
    """The number of threads in the whole grid: a number, or a tuple of 2 or 3, x first.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.grid(1)] = cuda.gridsize(1)
    >>> example[2, 2](y := np.zeros(4, np.int32))
    >>> print(y)
    [4 4 4 4]
    """
    assert ndim in (1, 2, 3), "cuda.gridsize takes 1, 2 or 3"
    return (
        blockDim.x * gridDim.x
        if ndim == 1
        else (blockDim.x * gridDim.x, blockDim.y * gridDim.y, blockDim.z * gridDim.z)[:ndim]
    )


class shared:
    """`shared.array(shape, dtype)` makes an array that the threads of a block share.

    >>> @cuda.jit
    ... def example(y):
    ...     tile = cuda.shared.array(4, np.int32)
    ...     tile[cuda.threadIdx.x] = cuda.threadIdx.x
    ...     cuda.syncthreads()
    ...     y[cuda.threadIdx.x] = tile[3 - cuda.threadIdx.x]
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [3 2 1 0]
    """

    @staticmethod
    def array(shape: Any, dtype: Any, alignment: Any = None) -> Any:
        """An array for the block. A shape of 0 takes the launch's dynamic shared memory."""
        return own.shared(shape, dtype)


class local:
    """`local.array(shape, dtype)` makes an array that belongs to one thread.

    >>> @cuda.jit
    ... def example(y):
    ...     mine = cuda.local.array(2, np.int32)
    ...     mine[1] = cuda.grid(1)
    ...     y[cuda.grid(1)] = mine[1]
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 1 2 3]
    """

    @staticmethod
    def array(shape: Any, dtype: Any, alignment: Any = None) -> Any:
        """An array for the thread."""
        return own.local(shape, dtype)


class const:
    """`const.array_like(array)` gives a kernel a global NumPy array to read.

    >>> PRIMES = np.array([2, 3, 5, 7])
    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.grid(1)] = cuda.const.array_like(PRIMES)[cuda.grid(1)]
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [2 3 5 7]
    """

    @staticmethod
    def array_like(ndarray: Any) -> Any:
        """A global array, which the kernel can only read."""
        return ndarray


class atomic:
    """Each updates ary[idx] in one step, and gives its old value.

    >>> @cuda.jit
    ... def example(y):
    ...     cuda.atomic.add(y, 0, 1)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [4 0 0 0]
    """

    @staticmethod
    def add(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.add(ary, idx, ary.dtype(val))

    @staticmethod
    def sub(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.sub(ary, idx, ary.dtype(val))

    @staticmethod
    def and_(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.and_(ary, idx, ary.dtype(val))

    @staticmethod
    def or_(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.or_(ary, idx, ary.dtype(val))

    @staticmethod
    def xor(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.xor(ary, idx, ary.dtype(val))

    @staticmethod
    def exch(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.exch(ary, idx, ary.dtype(val))

    @staticmethod
    def cas(ary: Any, idx: Any, old: Any, val: Any) -> Any:
        return own.atomic.cas(ary, idx, ary.dtype(old), ary.dtype(val))

    @staticmethod
    def compare_and_swap(ary: Any, old: Any, val: Any) -> Any:
        return own.atomic.cas(ary, 0, ary.dtype(old), ary.dtype(val))

    @staticmethod
    def max(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.max(ary, idx, _unless_nan(ary.dtype(val), -math.inf))

    @staticmethod
    def min(ary: Any, idx: Any, val: Any) -> Any:
        return own.atomic.min(ary, idx, _unless_nan(ary.dtype(val), math.inf))

    @staticmethod
    def nanmax(ary: Any, idx: Any, val: Any) -> Any:
        return _swap(ary, idx, val, max)

    @staticmethod
    def nanmin(ary: Any, idx: Any, val: Any) -> Any:
        return _swap(ary, idx, val, min)

    @staticmethod
    def inc(ary: Any, idx: Any, val: Any) -> Any:
        return _swap(ary, idx, val, _up_to)

    @staticmethod
    def dec(ary: Any, idx: Any, val: Any) -> Any:
        return _swap(ary, idx, val, _down_from)


def _unless_nan(value: Any, otherwise: float) -> Any:
    if value.dtype.kind == "f":
        return value.dtype(otherwise) if own.isnan(value) else value
    return value


def _up_to(old: Any, limit: Any) -> Any:
    return 0 if old >= limit else old + 1


def _down_from(old: Any, limit: Any) -> Any:
    return limit if old == 0 or old > limit else old.dtype(old - 1)


def _swap(ary: Any, idx: Any, val: Any, change: Any) -> Any:
    """Tries again whenever another thread has come between the read and the write."""
    expected = ary.dtype(0)
    while True:
        seen = own.atomic.cas(ary, idx, expected, ary.dtype(change(expected, ary.dtype(val))))
        if _bits(seen) == _bits(expected):
            return seen
        expected = seen


def syncwarp(mask: Any = 0) -> None:
    """Orders the accesses of a warp's lanes.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.laneid
    ...     cuda.syncwarp()
    ...     if cuda.laneid == 0:
    ...         y[0] = y[3]
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [3 1 2 3]
    """
    own.warp_barrier()


def syncthreads_count(predicate: Any) -> Any:
    """`syncthreads`, which gives the number of threads whose predicate holds.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.syncthreads_count(cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [3 3 3 3]
    """
    votes = own.shared(1, own.i32)
    # Any thread may have returned, so each that is left clears the count.
    own.atomic.exch(votes, 0, 0)
    own.barrier()
    if predicate:
        own.atomic.add(votes, 0, 1)
    own.barrier()
    count = votes[0]
    own.barrier()
    return count


def syncthreads_and(predicate: Any) -> Any:
    """`syncthreads`, which gives 1 if the predicate holds in every thread, and otherwise 0.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.syncthreads_and(cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 0 0 0]
    """
    return own.i32(syncthreads_count(not predicate) == 0)


def syncthreads_or(predicate: Any) -> Any:
    """`syncthreads`, which gives 1 if the predicate holds in any thread, and otherwise 0.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.syncthreads_or(cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 1 1 1]
    """
    return own.i32(syncthreads_count(predicate) != 0)


def shfl_sync(mask: Any, value: Any, src_lane: Any) -> Any:
    """The value of lane `src_lane`. The mask is ignored.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.shfl_sync(0xF, cuda.laneid, 2)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [2 2 2 2]
    """
    return own.subgroup.shuffle(value, src_lane & 31)


def shfl_up_sync(mask: Any, value: Any, delta: Any) -> Any:
    """The value of the lane `delta` below, or if there is none this lane's. The mask is ignored.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.shfl_up_sync(0xF, cuda.laneid, 1)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 0 1 2]
    """
    return own.subgroup.shuffle_up(value, delta & 31)


def shfl_down_sync(mask: Any, value: Any, delta: Any) -> Any:
    """The value of the lane `delta` above, or if there is none this lane's. The mask is ignored.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.shfl_down_sync(0xF, cuda.laneid, 1)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 2 3 3]
    """
    return own.subgroup.shuffle_down(value, delta & 31)


def shfl_xor_sync(mask: Any, value: Any, lane_mask: Any) -> Any:
    """The value of lane `laneid ^ lane_mask`. The mask is ignored.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.shfl_xor_sync(0xF, cuda.laneid, 1)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 0 3 2]
    """
    return own.subgroup.shuffle_xor(value, lane_mask & 31)


def ballot_sync(mask: Any, predicate: Any) -> Any:
    """An int32 with a bit set for each lane of the mask in which the predicate holds.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.ballot_sync(0xF, cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [7 7 7 7]
    """
    return own.i32(own.subgroup.ballot(predicate) & own.u32(mask))


def any_sync(mask: Any, predicate: Any) -> Any:
    """Whether the predicate holds in any lane of the mask.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.any_sync(0xF, cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 1 1 1]
    """
    return ballot_sync(mask, predicate) != 0


def all_sync(mask: Any, predicate: Any) -> Any:
    """Whether the predicate holds in every lane of the mask.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.all_sync(0xF, cuda.laneid < 3)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 0 0 0]
    """
    return ballot_sync(mask, not predicate) == 0


def eq_sync(mask: Any, predicate: Any) -> Any:
    """Whether the predicate is the same in every lane of the mask.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.eq_sync(0xF, cuda.laneid > 9)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 1 1 1]
    """
    return all_sync(mask, predicate) | all_sync(mask, not predicate)


def activemask() -> Any:
    """A uint32 with a bit set for each lane that reaches this call.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.activemask()
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [15 15 15 15]
    """
    return own.subgroup.ballot(True)


def lanemask_lt() -> Any:
    """A uint32 with a bit set for each lane below this one.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.lanemask_lt()
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 1 3 7]
    """
    return own.u32((1 << own.subgroup.lane) - 1)


def match_any_sync(mask: Any, value: Any) -> Any:
    """The lanes of the mask that hold this lane's value.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.match_any_sync(0xF, cuda.laneid // 2)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [ 3  3 12 12]
    """
    bits, same = _bits(value), 0
    for lane in range(SUBGROUP_SIZE):
        same |= (own.subgroup.shuffle(bits, lane) == bits) << lane
    return own.i32(same & ballot_sync(mask, True))


def match_all_sync(mask: Any, value: Any) -> Any:
    """The mask and True if all its lanes hold the same value, and otherwise 0 and False.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.match_all_sync(0xF, 7)[0]
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [15 15 15 15]
    """
    agree = match_any_sync(mask, value) == ballot_sync(mask, True)
    return own.i32(mask if agree else 0), agree


def _bits(x: Any) -> Any:
    """The value's bits, as the unsigned type of its size."""
    return own.bitcast(x, (own.u8, own.u16, own.u32, None, own.u64)[x.dtype.itemsize // 2])


def popc(x: Any) -> Any:
    """The number of bits that are set.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.popc(cuda.laneid)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 1 1 2]
    """
    return x.dtype(_bits(x).bit_count())


def clz(x: Any) -> Any:
    """The number of zeros above the highest set bit.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.clz(np.uint32(cuda.laneid))
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [32 31 30 30]
    """
    return x.dtype(8 * x.dtype.itemsize - _bits(x).bit_length())


def ffs(x: Any) -> Any:
    """The place of the lowest set bit, counted from 1; or 0.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.ffs(cuda.laneid)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 1 2 1]
    """
    return own.u32(_bits(x.dtype(x & (0 - x))).bit_length())


def brev(x: Any) -> Any:
    """The bits in the opposite order.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.brev(np.uint32(cuda.laneid)) >> 30
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [0 2 1 3]
    """
    bits = own.u64(_bits(x))
    for width in (1, 2, 4, 8, 16, 32):
        lower = own.u64((2**64 - 1) // (2**width + 1))
        bits = (bits >> width) & lower | (bits & lower) << width
    return _bits(x).dtype(bits >> 64 - 8 * x.dtype.itemsize)


def cbrt(x: Any) -> Any:
    """The cube root.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = round(cuda.cbrt(27.0))
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [3 3 3 3]
    """
    return x.dtype(formulas.cbrt(x)) if x.dtype.kind == "f" else formulas.cbrt(own.f64(x))


def _half(x: Any) -> Any:
    """Rounded to float16. In float32, one step on such numbers rounds to the nearest float16."""
    return own.f32(own.f16(x))


def _unary(function: Any) -> Any:
    def intrinsic(a: Any) -> Any:
        return own.f16(function(_half(a)))

    return staticmethod(intrinsic)


def _binary(function: Any, result: Any = own.f16) -> Any:
    def intrinsic(a: Any, b: Any) -> Any:
        return result(function(_half(a), _half(b)))

    return staticmethod(intrinsic)


class fp16:
    """Arithmetic, maths and comparisons in float16.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.fp16.hmul(y[cuda.laneid], np.float16(3))
    >>> example[1, 2](y := np.float16([1, 2]))
    >>> print(y)
    [3. 6.]
    """

    hadd, hsub = _binary(operator.add), _binary(operator.sub)
    hmul, hdiv = _binary(operator.mul), _binary(operator.truediv)
    hmax, hmin = _binary(max), _binary(min)
    heq, hne = _binary(operator.eq, bool), _binary(operator.ne, bool)
    hge, hgt = _binary(operator.ge, bool), _binary(operator.gt, bool)
    hle, hlt = _binary(operator.le, bool), _binary(operator.lt, bool)
    hneg, habs, hsqrt, hrsqrt = map(_unary, (operator.neg, abs, own.sqrt, own.rsqrt))
    hsin, hcos, htanh, hexp, hexp2 = map(_unary, (own.sin, own.cos, own.tanh, own.exp, own.exp2))
    hlog, hlog2, hlog10 = map(_unary, (own.log, own.log2, own.log10))
    hfloor, hceil, hrint, htrunc = map(_unary, (own.floor, own.ceil, own.rint, own.trunc))

    @staticmethod
    def hrcp(a: Any) -> Any:
        return own.f16(own.f32(1) / _half(a))

    @staticmethod
    def hexp10(a: Any) -> Any:
        return own.f16(own.f32(10) ** _half(a))

    @staticmethod
    def hfma(a: Any, b: Any, c: Any) -> Any:
        """The product is exact in float32, but the sum would be rounded twice."""
        return own.f16(own.f64(_half(a) * _half(b)) + _half(c))


def selp(predicate: Any, a: Any, b: Any) -> Any:
    """`a` if the predicate holds, and otherwise `b`. Both are evaluated.

    >>> @cuda.jit
    ... def example(y):
    ...     y[cuda.laneid] = cuda.selp(cuda.laneid < 2, 5, 9)
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [5 5 9 9]
    """
    return own.where(predicate, a, b)


def nanosleep(ns: Any) -> None:
    """Does nothing, since a pause changes no result.

    >>> @cuda.jit
    ... def example(y):
    ...     cuda.nanosleep(1000)
    ...     y[cuda.laneid] = 1
    >>> example[1, 4](y := np.zeros(4, np.int32))
    >>> print(y)
    [1 1 1 1]
    """
