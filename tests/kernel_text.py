"""Makes kernels from text, for tests that are tables or that generate their code."""

import itertools
import linecache
import math
import textwrap
from importlib.util import find_spec

import numpy as np

import playground as pg
from playground.compiler.ir.ops import OPS, PYTHON_SYMBOLS, TRUNCATING
from playground.compiler.ir.types import Type
from playground.compiler.language import Intrinsic

# All that can be had here: a browser has no bfloat16.
TYPES = [type for type in Type if type is not Type.BF16 or find_spec("ml_dtypes")]
_numbers = itertools.count()
# Users reach these ops only through `random`, an index in a kernel of Numba's, and CUDA C.
_HIDDEN = {name: Intrinsic(name) for name in ("random_bits", "from_end", *TRUNCATING)}
SPELLINGS = {
    **{name: f"a {symbol} b" for name, symbol in PYTHON_SYMBOLS.items()},
    "negative": "-a",
    "invert": "~a",
    "bit_count": "a.bit_count()",
    "bit_length": "a.bit_length()",
    "random_bits": "random_bits(a, b)",
    # These two arise where the compiler can prove their conditions.
    "quotient": "max(a, 0) // max(b, 1)",
    "remainder": "max(a, 0) % max(b, 1)",
}


def from_text(text, **names):
    """The last def of the text as a kernel. Its lines count from the first that is not blank."""
    text = textwrap.dedent(text).strip("\n") + "\n"
    filename = f"<test kernel {next(_numbers)}>"
    linecache.cache[filename] = (len(text), None, text.splitlines(keepends=True), filename)
    namespace = {"np": np, "math": math, "Comptime": pg.Comptime, **_HIDDEN, **names}
    exec(compile(text, filename, "exec"), namespace)
    last = [line for line in text.splitlines() if line.startswith("def ")][-1]
    return pg.kernel(namespace[last[4 : last.index("(")]])


def from_body(body, parameters="x, y", **names):
    """A kernel with `i = index()` on line 2, and this body from line 3."""
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return from_text(f"def kernel({parameters}):\n    i = index()\n{lines}", **names)


def spelling(name, type):
    """The op on the variables a and b, as a user would write it."""
    if name == "pow" and type.is_integer:
        return "a ** max(b, 0)"
    return SPELLINGS.get(name) or f"{name}({', '.join('aba'[: OPS[name].arity])})"


def target_of(backend):
    from playground.devices import registry

    return registry.find(backend)._gpu.features
