"""Runs a kernel's text as plain Python on NumPy arrays, one thread after another, as its oracle."""

import cmath
import copy
import math
import textwrap

import numpy as np
from kernel_text import from_body

NAMES = {
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "where", "dot")},
    **{"cross": np.cross, "norm": np.linalg.norm, "local": np.zeros, "unroll": lambda r: r},
    **{"f32": np.float32, "f64": np.float64, "i32": np.int32, "i64": np.int64, "u32": np.uint32},
    **{"vec": lambda *items: np.hstack(items), "mat": lambda *rows: np.array(rows)},
    **{"np": np, "math": math, "cmath": cmath},
}


def arrays_in(value):
    if isinstance(value, tuple):
        return [array for item in value for array in arrays_in(item)]
    if isinstance(value, np.ndarray) and value.dtype.names:
        return arrays_in(tuple(value[name] for name in value.dtype.names))
    return [value] if isinstance(value, np.ndarray) else []


def agrees(backend, body, threads, names=None, *, rtol=2e-5, inferred=False, **arguments):
    """The body has `i = index()` before it. It must change at least one of the arguments."""
    names = {"cmath": cmath, **(names or {})}
    before, expected = copy.deepcopy(arguments), copy.deepcopy(arguments)
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    exec(f"def thread(i, {', '.join(arguments)}):\n{lines}", scope := NAMES | names)
    with np.errstate(all="ignore"):
        for i in range(threads):
            scope["thread"](i, **expected)
    kernel = from_body(body, ", ".join(arguments), **names).on(backend)
    (kernel if inferred else kernel.over(threads))(**arguments)
    got, wanted, old = (arrays_in(tuple(side.values())) for side in (arguments, expected, before))
    assert not all(map(np.array_equal, wanted, old))
    for a, b in zip(got, wanted, strict=True):
        if a.dtype.kind in "fc":
            scale = np.abs(b[np.isfinite(b)]).max(initial=0)
            np.testing.assert_allclose(a, b, rtol, rtol * min(scale, 10) / 4)
        else:
            np.testing.assert_array_equal(a, b)


def normal(*shape, dtype=np.float32, seed=0):
    random = np.random.default_rng([seed, *shape])
    values = random.standard_normal(shape)
    is_complex = np.dtype(dtype).kind == "c"
    return (values + 1j * random.standard_normal(shape) if is_complex else values).astype(dtype)
