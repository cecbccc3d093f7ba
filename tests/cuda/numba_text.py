"""One text as a kernel of ours, and as a function that Numba compiles for the CPU."""

import math
import textwrap

import numba
import numpy as np
from kernel_text import from_text

from playground import cuda

NAMES = {"cuda": cuda, "numba": numba, "math": math, "np": np}
NAMES |= {name: getattr(numba, name) for name in ("int32", "int64", "uint32", "uint64", "float32")}


def kernel_of(body, parameters="x, y", **names):
    """`i` is `cuda.grid(1)`, and the body starts on line 3."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    text = f"def kernel({parameters}):\n    i = cuda.grid(1)\n{lines}"
    return cuda.jit(from_text(text, **NAMES, **names).definition.function)


def numba_of(body, parameters="x, y"):
    """It takes the number of threads first, and runs them in turn. The typing is that of CUDA's."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "        ")
    names = dict(NAMES)
    exec(f"def threads(count, {parameters}):\n    for i in range(count):\n{lines}", names)
    return numba.njit(error_model="numpy")(names["threads"])
