"""The right kernels: the lessons' solutions, the library's, and some that are hard to judge."""

import inspect
import re
import textwrap
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cache, partial

import numpy as np
from kernel_text import from_text

import playground as pg
from playground import ops
from playground.runtime.call import Settings
from playground.teaching import catalogue
from playground.teaching.attempts import bound

F4 = np.float32
UNTOUCHED = 77


@dataclass
class Subject:
    text: str
    values: dict
    ref: Callable  # gives a dict by output
    settings: Settings = field(default_factory=Settings)
    partial: bool = False

    def kernel(self, text, **names):
        made = from_text(text, f32=pg.f32, f64=pg.f64, **names)
        made.settings = self.settings
        return made

    @property
    def expected(self):
        names = inspect.signature(self.ref).parameters
        return self.ref(
            **{n: np.copy(v) if np.ndim(v) else v for n, v in self.values.items() if n in names}
        )

    @property
    def outputs(self):
        return [name for name, array in self.expected.items() if array is not None]


def _lesson(task):
    flags, _, text = task.solution.partition("\n")
    size = max(
        (
            tuple(
                axis[min(len(axis) - 1, 140 if len(p) == 1 else 18 + 3 * n)]
                for n, axis in enumerate(p)
            )
            for p in task.patterns
        ),
        key=np.prod,
    )
    case = task.case(size, 0)
    given = re.findall(r'--(grid|block|over) "?(.+?)"?(?= --|$)', flags)
    launch = {part: partial(_evaluated, value) for part, value in given}
    values, _ = bound(task, from_text(text), case)
    for name in case.expected.keys() - values.keys():
        start = 0 if re.search(rf"atomic\.\w+\({name}\b", text) else UNTOUCHED
        values[name] = np.full_like(case.expected[name], start)
    return Subject(text, values, task.ref, Settings(**{**launch, **case.launch}), task.partial)


def _evaluated(text, **parameters):
    return eval(text, {}, parameters)


def _blank(*shape, dtype=F4):
    return np.full(shape, UNTOUCHED, dtype)


def _normal(*shape, mean=0, dtype=F4):
    return np.random.default_rng(shape).normal(mean, 1, shape).astype(dtype)


def _uniform(*shape, dtype=F4):
    return np.random.default_rng(shape).random(shape).astype(dtype)


def _library(name, ref, **values):
    found = (k for op in ops.__all__ for k in getattr(getattr(ops, op), "kernels", ()))
    kernel = next(kernel for kernel in found if kernel.__name__ == name)
    return Subject(kernel.cell.partition("\n")[2], values, ref, replace(kernel.settings))


def _own(body, ref, over=None, **values):
    lines = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    return Subject(f"def kernel({', '.join(values)}):\n{lines}", values, ref, Settings(over=over))


def _softmax(x):
    powers = np.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def _standardised(x):
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


def _escape(c):
    z, counts = np.zeros_like(c), np.zeros(c.shape, np.int32)
    for _ in range(40):
        inside = abs(z) <= 2
        z, counts = np.where(inside, z * z + c, z), counts + inside
    return counts


def _library_kernels():
    def product(a, b):
        return {"c": a @ b}

    a, b, x, cube = _normal(1, 9, 21), _normal(1, 21, 7), _normal(5, 37), _normal(2, 19, 3)
    yield "matmul_simple", product, {"a": a, "b": b, "c": _blank(1, 9, 7)}
    yield "matmul_dots", lambda a, b: {"c": a @ b.mT}, {"a": a, "b": b.mT, "c": _blank(1, 9, 7)}
    yield (
        "add_parts",
        lambda parts: {"totals": np.add.reduceat(parts, [0, 10], axis=1)},
        {"parts": cube, "totals": _blank(2, 2, 3)},
    )
    yield "copy_elements", lambda x: {"y": x}, {"x": x, "y": _blank(5, 37)}
    yield (
        "transpose_tiles",
        lambda x: {"y": x.transpose(0, 3, 1, 2)},
        {"x": _normal(1, 2, 9, 35), "y": _blank(1, 35, 2, 9)},
    )
    yield "sigmoid_elements", lambda x: {"y": 1 / (1 + np.exp(-x))}, {"x": x[0], "y": _blank(37)}
    rows = {"y": _blank(5, 37), "CAPACITY": 64, "LANES": 32, "THREADS": 32}
    yield "softmax_rows", lambda x: {"y": _softmax(x)}, {"x": 30 * x, **rows}
    yield "layer_norm_rows", lambda x: {"y": _standardised(x)}, {"x": x + 100, **rows}
    yield "scan_columns", lambda x: {"y": x.cumsum(axis=1)}, {"x": cube, "y": _blank(2, 19, 3)}
    yield (
        "reduce_rows",
        lambda x: {"out": x.sum(axis=1, keepdims=True)},
        {"x": _uniform(3, 300), "out": _blank(3, 1), "LANES": 32},
    )


def _delicate():
    field = (300 + np.sin(np.linspace(0, 6, 200))).astype(F4)
    yield (
        "heat",
        _own(
            """
        i = index()
        left, right = u[max(i - 1, 0)], u[min(i + 1, u.size - 1)]
        v[i] = u[i] + 0.1 * (left - 2.0 * u[i] + right)
        """,
            lambda u: {"v": u + 0.1 * np.diff(np.pad(u, 1, "edge"), 2)},
            u=field,
            v=_blank(200),
        ),
    )
    yield (
        "variance",
        _own(
            """
        i = index()
        mean = squares = 0.0
        for j in range(x.shape[1]):
            mean += x[i, j]
        mean /= x.shape[1]
        for j in range(x.shape[1]):
            squares += (x[i, j] - mean) * (x[i, j] - mean)
        y[i] = squares / x.shape[1]
        """,
            lambda x: {"y": x.var(axis=1)},
            x=_normal(9, 40, mean=1000),
            y=_blank(9),
        ),
    )
    yield (
        "rms-norm",
        _own(
            """
        i, j = index()
        total = 0.0
        for k in range(x.shape[1]):
            total += x[i, k] * x[i, k]
        y[i, j] = x[i, j] / sqrt(total / x.shape[1] + 1e-5)
        """,
            lambda x: {"y": x / np.sqrt((x * x).mean(axis=1, keepdims=True) + 1e-5)},
            x=_normal(6, 24),
            y=_blank(6, 24),
        ),
    )
    yield (
        "log-sum-exp",
        _own(
            """
        i = index()
        top, total = x[i, 0], 0.0
        for j in range(1, x.shape[1]):
            top = max(top, x[i, j])
        for j in range(x.shape[1]):
            total += exp(x[i, j] - top)
        y[i] = top + log(total)
        """,
            lambda x: {"y": np.logaddexp.reduce(x, axis=1)},
            x=_normal(12, 20, mean=200),
            y=_blank(12),
        ),
    )
    for dtype, size in ((F4, 100_000), (np.float16, 512), (np.float64, 100_000)):
        yield (
            f"sum-{np.dtype(dtype).name}",
            _own(
                """
            t = index()
            total = out.dtype(0)
            for i in range(t, x.size, 4000):
                total += x[i]
            atomic.add(out, 0, total)
            """,
                lambda x, out: {"out": x.sum(dtype=out.dtype, keepdims=True)},
                4000,
                x=_uniform(size, dtype=dtype),
                out=np.zeros(1, np.promote_types(dtype, F4)),
            ),
        )
    yield (
        "pi",
        _own(
            """
        x = (index() + 0.5) / 50000
        atomic.add(out, 0, 4.0 / (1.0 + x * x) / 50000)
        """,
            lambda: {
                "out": np.mean(4 / (1 + ((np.arange(50000) + 0.5) / 50000) ** 2), keepdims=True)
            },
            50_000,
            out=np.zeros(1, F4),
        ),
    )
    yield (
        "gelu",
        _own(
            """
        i = index()
        inner = 0.7978845608 * (x[i] + 0.044715 * x[i] * x[i] * x[i])
        y[i] = 0.5 * x[i] * (1.0 + tanh(inner))
        """,
            lambda x: {"y": x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))},
            x=2 * _normal(500),
            y=_blank(500),
        ),
    )
    yield (
        "wave",
        _own(
            "i = index()\ny[i] = sin(2.0 * 3.14159265 * t[i]) * exp(-0.01 * t[i])",
            lambda t: {"y": np.sin(2 * np.pi * t) * np.exp(-t / 100)},
            t=100 * _uniform(500),
            y=_blank(500),
        ),
    )
    yield (
        "grey",
        _own(
            "i = index()\ny[i] = int(0.299 * rgb[i, 0] + 0.587 * rgb[i, 1] + 0.114 * rgb[i, 2])",
            lambda rgb: {"y": (rgb @ [0.299, 0.587, 0.114]).astype(np.uint8)},
            rgb=(256 * _uniform(20_000, 3)).astype(np.uint8),
            y=_blank(20_000, dtype=np.uint8),
        ),
    )
    yield (
        "bins",
        _own(
            "i = index()\natomic.add(counts, min(int((x[i] - 300.0) * 10.0), 9), 1)",
            lambda x: {"counts": np.histogram(x, 10, (300, 301))[0]},
            x=300 + _uniform(50_000),
            counts=np.zeros(10, np.int32),
        ),
    )
    yield (
        "quantise",
        _own(
            "i = index()\ny[i] = max(-127, min(127, round(x[i] / 0.02)))",
            lambda x: {"y": np.clip(np.rint(x * 50), -127, 127)},
            x=_normal(20_000),
            y=_blank(20_000, dtype=np.int8),
        ),
    )
    yield (
        "inside",
        _own(
            "i = index()\ninside[i] = x[i] * x[i] + y[i] * y[i] < 0.7 and x[i] > 0.1",
            lambda x, y: {"inside": (np.hypot(x, y) < np.sqrt(0.7)) & (x > 0.1)},
            x=_uniform(20_000),
            y=_uniform(20_001)[1:] ** 2,
            inside=_blank(20_000, dtype=bool),
        ),
    )
    yield (
        "mandelbrot",
        _own(
            """
        i = index()
        x = y = 0.0
        n = 0
        while n < 40 and x * x + y * y <= 4.0:
            x, y = x * x - y * y + re[i], 2.0 * x * y + im[i]
            n += 1
        counts[i] = n
        """,
            lambda re, im: {"counts": _escape(re + 1j * im)},
            re=_normal(3000) / 2,
            im=_normal(3001)[1:] / 2,
            counts=_blank(3000, dtype=np.int32),
        ),
    )


@cache
def subjects():
    lessons = {name: _lesson(each.task) for name, each in catalogue.shipped().items()}
    library = {name: _library(name, ref, **values) for name, ref, values in _library_kernels()}
    return lessons | library | dict(_delicate())
