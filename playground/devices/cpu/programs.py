"""Turns generated text into machine code, with Numba or from the disk cache.

Numba's own cache needs a source file, and would run a damaged entry, so we store the object code.
"""

from __future__ import annotations

import ctypes
import hashlib
import marshal
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from playground.devices.disk import CodeStore

_WORKER = ctypes.CFUNCTYPE(None, ctypes.c_int64)
# These files decide what machine code a text becomes, so they are part of the cache key.
_COMPILER_SOURCES = (
    "devices/cpu/**/*.py",
    "devices/polynomials.py",
    "compiler/ir/*.py",
    "compiler/analysis/uniformity.py",
)


@dataclass(frozen=True)
class Program:
    """Its machine code is unloaded when it is dropped, so whoever runs the code must hold it."""

    address: int
    run: Callable[[int], None]  # given the address of a frame
    assembly: Callable[[], str]
    was_stored: bool
    engine: Any  # holds the machine code


def compiled(text: str, function: str) -> tuple[str, bytes]:
    """The function's symbol, and the object code."""
    from playground.devices.cpu import jit

    symbol, modules = _lowered(text, function)
    return symbol, jit.emit(modules)


def build(text: str, function: str, entries: CodeStore) -> Program:
    from playground.devices.cpu import jit

    key = hashlib.sha256(_environment_digest() + text.encode(errors="surrogatepass")).hexdigest()
    if stored := entries.read(key):
        symbol, code = marshal.loads(stored)
    else:
        symbol, code = compiled(text, function)
        entries.write(key, marshal.dumps((symbol, code)))
    engine = jit.load(code)
    address = engine.get_function_address(symbol)

    def assembly() -> str:
        return str(jit.emit(_lowered(text, function)[1], assembly=True))

    return Program(address, _WORKER(address), assembly, bool(stored), engine)


def _lowered(text: str, function: str) -> Any:
    namespace: dict[str, Any] = {"__name__": "generated"}
    exec(compile(text, "<generated Numba>", "exec"), namespace)
    return namespace[function]


@cache
def _environment_digest() -> bytes:
    """A digest of all but the text that decides the machine code, the processor included."""
    import llvmlite
    import numba

    from playground.devices.cpu import jit

    settings = sorted(pair for pair in os.environ.items() if pair[0].startswith("NUMBA_"))
    settings = [pair for pair in settings if pair[0] != "NUMBA_NUM_THREADS"]
    versions = [package.__version__ for package in (numba, llvmlite, np)]
    digest = hashlib.sha256(ascii((versions, settings, jit.processor())).encode())
    package = Path(__file__).parents[2]
    for path in sorted(path for pattern in _COMPILER_SOURCES for path in package.glob(pattern)):
        digest.update(path.read_bytes())
    return digest.digest()
