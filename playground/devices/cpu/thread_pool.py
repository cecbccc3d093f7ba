"""The compiled half of the worker pool, which hands out work without ever taking the GIL.

Each worker has a mailbox: a few slots that hold its state, a lock, and the function and frame of
its next task. After a task it polls that for a moment, since launches tend to come in bursts. Then
it sleeps on the lock, which is one of CPython's own, as those are portable and need no GIL.
"""

from __future__ import annotations

import ctypes
import platform
from collections.abc import Callable
from typing import Any

from llvmlite import ir as llvm
from numba import njit, types
from numba.extending import intrinsic

from playground.devices.cpu.intrinsics.vectors import INT64, call

STATE, LOCK, FUNCTION, FRAME = range(4)
SIZE = 16  # slots, so that no two mailboxes share a cache line
_IDLE, _ASLEEP, _POSTED, _RUNNING = range(4)

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_SPINS = 15_000 if _IS_X86 else 1_000_000  # about half a millisecond


def _address_of(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


_ACQUIRE = _address_of(ctypes.pythonapi.PyThread_acquire_lock)
_RELEASE = _address_of(ctypes.pythonapi.PyThread_release_lock)


def new_acquired_lock() -> int:
    lock = ctypes.CFUNCTYPE(ctypes.c_void_p)(_address_of(ctypes.pythonapi.PyThread_allocate_lock))()
    ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int)(_ACQUIRE)(lock, 1)
    return int(lock)


def _primitive(emit: Callable[..., Any]) -> Any:
    """A function of three integers. The first is the address of a slot or of a C function."""

    def typer(typing_context: Any, address: Any, first: Any, second: Any) -> Any:
        signature = types.int64(types.int64, types.int64, types.int64)
        return signature, lambda context, builder, _, raws: emit(builder, *raws)

    typer.__name__ = emit.__name__
    return intrinsic(typer)


def _slot(builder: Any, box: Any, slot: Any) -> Any:
    return builder.gep(builder.inttoptr(box, INT64.as_pointer()), [slot])


@_primitive
def _exchange(builder: Any, box: Any, slot: Any, value: Any) -> Any:
    return builder.atomic_rmw("xchg", _slot(builder, box, slot), value, "seq_cst")


@_primitive
def _change_state(builder: Any, box: Any, old: Any, new: Any) -> Any:
    outcome = builder.cmpxchg(_slot(builder, box, INT64(STATE)), old, new, "seq_cst")
    return builder.zext(builder.extract_value(outcome, 1), INT64)


@_primitive
def _read(builder: Any, box: Any, slot: Any, relax: Any) -> Any:
    if _IS_X86:
        with builder.if_then(builder.icmp_signed("!=", relax, INT64(0))):
            call(builder, "llvm.x86.sse2.pause", llvm.VoidType(), [])
    return builder.load_atomic(_slot(builder, box, slot), "seq_cst", align=8)


@_primitive
def _call(builder: Any, function: Any, first: Any, second: Any) -> Any:
    """Calls a C function. One that takes a single argument ignores the second."""
    signature = llvm.FunctionType(llvm.VoidType(), [INT64, INT64])
    builder.call(builder.inttoptr(function, signature.as_pointer()), [first, second])
    return INT64(0)


def _compiled(arity: int) -> Callable[[Callable[..., int]], Any]:
    signature = types.int64(*[types.int64] * arity)
    compiler: Callable[..., Any] = njit(signature, nogil=True, no_cfunc_wrapper=True, _nrt=False)
    return compiler


@_compiled(1)
def serve(box: int) -> int:
    spins = 0
    while box:
        spins += 1
        if _read(box, STATE, 1) == _POSTED and _change_state(box, _POSTED, _RUNNING):
            _call(_read(box, FUNCTION, 0), _read(box, FRAME, 0), 0)
            _exchange(box, STATE, _IDLE)
            spins = 0
        elif spins > _SPINS and _change_state(box, _IDLE, _ASLEEP):
            _call(_ACQUIRE, _read(box, LOCK, 0), 1)
            spins = 0
    return 0


@_compiled(2)
def post(boxes: int, count: int) -> int:
    """Marks the tasks in the first `count` mailboxes as ready, and wakes their workers."""
    box = boxes
    while box < boxes + count * SIZE * 8:
        if _exchange(box, STATE, _POSTED) == _ASLEEP:
            _call(_RELEASE, _read(box, LOCK, 0), 0)
        box += SIZE * 8
    return 0


@_compiled(3)
def count_running(boxes: int, count: int, spin: int) -> int:
    """Cancels the tasks that no worker has started, and counts the workers still running."""
    box, running, spins = boxes, 0, _SPINS * spin
    while box < boxes + count * SIZE * 8:
        _change_state(box, _POSTED, _IDLE)
        while spins > 0 and _read(box, STATE, 1) == _RUNNING:
            spins -= 1
        running += _read(box, STATE, 0) == _RUNNING
        box += SIZE * 8
    return running
