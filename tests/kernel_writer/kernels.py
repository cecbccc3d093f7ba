"""Writes a whole kernel with its launch and arguments."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np
from hypothesis import strategies
from lockstep import Launch

from kernel_writer.expressions import FLOATS, NUMBERS, WIDE, Expressions, Scope, Table, Tape
from kernel_writer.statements import Statements, indented, recorded

HELPER_STATEMENTS, KERNEL_STATEMENTS = 2, 7
SIZE = 24
# Hypothesis mixes constants from whichever modules are loaded into the integers that it draws.
# Bytes of this length escape that, so a seed gives the same kernels to every back end and process.
TAPES, TAPE_BYTES = 2 + HELPER_STATEMENTS + KERNEL_STATEMENTS, 97
tapes = strategies.tuples(*[strategies.binary(min_size=TAPE_BYTES, max_size=TAPE_BYTES)] * TAPES)

LAUNCHES = [
    *(Launch(grid=(2,), block=(threads,)) for threads in (5, 32, 45, 64, 70)),
    *(Launch(grid=(2, 2), block=(5, 3)), Launch(grid=(1, 2), block=(8, 8))),
    *(Launch(grid=(2,), block=(12, 5)), Launch(grid=(2,), block=(4, 3, 3))),
    *(Launch(over=shape) for shape in [(37,), (128,), (6, 20), (7, 5, 3)]),
]
# Each gives an array of 24 elements from one of 48.
STRIDED = [
    lambda a: a[::2],
    lambda a: a[:24].reshape(4, 6).T,
    lambda a: a.reshape(6, 8)[::-1, 1:5],
    lambda a: np.broadcast_to(a[:4, None], (4, 6)),
    lambda a: a.reshape(2, 6, 4)[:, ::-2].transpose(2, 0, 1),
]
PAIR = """\
{header}
    first: {annotation}
    second: float

    def __add__(self, other):
        return Pair(self.first + other.first, max(self.second, other.second))

    def stepped(self, by):
        if by % 3 == 0:
            return Pair(by, self.second)
        return Pair(self.first ^ by, -self.second)
"""
FOLD = "def fold(wide):\n    return u32(wide) + 7 * u32(wide >> 32)\n"
IMPORTS = """\
from dataclasses import dataclass, replace
from typing import NamedTuple
"""


def dtype_of(type):
    return np.dtype(bool if type == "bool" else f"{type[0]}{int(type[1:]) // 8}")


class Layout:
    """The launch, the features and the types. Few features at a time reach more optimisations."""

    def __init__(self, tape):
        self.launch = tape.pick(LAUNCHES)
        self.block_size = math.prod(self.launch.block)
        odds = {"helper": 2, "local": 3, "atomics": 3, "vectors": 3, "structs": 4, "print": 4}
        odds |= {"flat": 3} | ({"shared": 2, "subgroups": 2} if self.launch.block else {})
        self.features = frozenset(name for name in odds if tape.one_in(odds[name]))
        names = ["c", "d", "e", "x", "given", "strided", "out", "rows", "s", "board", "own", "v"]
        self.types = {name: tape.pick(NUMBERS) for name in names}
        self.types |= {"c": tape.pick(WIDE), "e": tape.pick([*FLOATS, "bool"])}
        self.types |= {"first": tape.pick([*WIDE, "i8", "u16"]), "second": tape.pick(FLOATS)}
        self.types["given"] = tape.pick([*NUMBERS, "bool", "f32", "i32"])
        self.helper_types = tape.pick(WIDE), tape.pick(NUMBERS), tape.pick(NUMBERS)
        self.families = {name: self.choose_atomics(name, tape) for name in ("bins", "counts")}
        self.width, self.mutable = tape.pick([2, 4, 4, 2, 4, 8]), tape.one_in(2)
        self.strided, self.seed = tape.pick(STRIDED), tape.below(256)
        self.n, self.h = tape.pick([3, 2, 3, 1]), tape.pick([0.5, -1.25, 2.0])

    def choose_atomics(self, array, tape):
        """Keeps to what docs/reference/atomics-and-subgroups.md promises for every adapter."""
        type = self.types[array] = tape.pick([type for type in NUMBERS if type != "f64"])
        sums, order, bits = [["add", "sub"]], [["min"], ["max"]], [["xor"], ["or_"], ["and_"]]
        special = {"f16": order, "f32": sums + order, "i64": sums + bits, "u64": sums + bits}
        return tape.pick(special.get(type, sums * 2 + order + bits))

    def arguments(self):
        """Fresh arguments for every parameter that a kernel may have."""
        random, launch = np.random.default_rng(self.seed), self.launch

        def filled(name, *shape):
            dtype = dtype_of(self.types[name])
            if dtype.kind == "f":
                return (random.integers(-256, 257, shape) / 4).astype(dtype)
            if dtype.kind == "b":
                return random.random(shape) < 0.5
            limits = np.iinfo(dtype)
            kinds = [
                random.integers(-9, 10, shape).astype(dtype),
                random.integers(limits.min, limits.max, shape, dtype),
                random.choice(np.array([limits.min, limits.max, 0, 1], dtype), shape),
            ]
            return np.choose(random.choice([0, 0, 1, 1, 2], shape), kinds)

        shape = launch.over or (launch.threads,)
        return {
            "y": np.zeros(shape, np.uint32),
            "out": filled("out", *shape),
            "rows": filled("rows", launch.threads, 8),
            "board": filled("board", launch.threads // self.block_size, self.block_size),
            "bins": filled("bins", 5),
            "x": filled("x", SIZE),
            "given": filled("given", *shape),
            "strided": self.strided(filled("strided", 2 * SIZE)),
            "n": self.n,
            "h": self.h,
        }


@dataclass(frozen=True)
class Case:
    text: str
    layout: Layout
    parameters: list

    @property
    def launch(self):
        return self.layout.launch

    def arguments(self):
        everything = self.layout.arguments()
        return {name: everything[name] for name in self.parameters}

    def __str__(self):
        shown = [
            f"{name}: {value.dtype}{list(value.shape)}" if np.ndim(value) else f"{name} = {value}"
            for name, value in self.arguments().items()
        ]
        return f"{self.text}\n# {self.launch}\n# {', '.join(shown)}; seed {self.layout.seed}"


def mentions(lines, name):
    return any(re.search(rf"(?<![\w.]){name}\b", line) for line in lines)


def coordinates(launch):
    """Lines that set `i`, the index of a thread's elements; `me`, its number; `t` and `b`."""
    if launch.over:
        axes = [f"i[{axis}]" for axis in range(len(launch.over))] if launch.over[1:] else ["i"]
        terms = [f"{axis} * {math.prod(launch.over[k + 1 :])}" for k, axis in enumerate(axes[:-1])]
        return [
            "i = index()",
            f"me = {' + '.join([*terms, axes[-1]])}",
            f"t, b = {axes[-1]}, me // 7",
        ]
    if len(launch.block) == 1:
        return ["t, b = thread_idx.x, block_idx.x", "i = me = global_idx.x"]
    return [
        "t = (thread_idx.z * block_dim.y + thread_idx.y) * block_dim.x + thread_idx.x",
        "b = block_idx.y * grid_dim.x + block_idx.x",
        f"i = me = b * {math.prod(launch.block)} + t",
    ]


def write_helper(layout, tape, tapes):
    """Its text, and what a scope needs to call it."""
    first, second, result = layout.helper_types
    shares = "shared" in layout.features
    targets = (("a", first), ("c", second))
    scope = Scope(
        values=(*targets, ("t", "i32")),
        targets=targets,
        tables=(Table("s[", layout.types["s"], layout.block_size),) * shares,
        features=layout.features & {"shared", "subgroups"},
        result=result,
    )
    last = Expressions(tape, scope)
    body = Statements(layout, tapes).block(scope)
    body += [f"if {last.test(0)}:", f"    return {last.of(result, 1)}"]
    body += [f"return {result}(a % 61)"]
    others = "t, n, h" + ", s" * shares
    text = "\n".join([f"def helper(a, c, {others}):", *indented(body), ""])
    return text, (f"helper({{}}, {{}}, {others})", (first, second), result)


def kernel_scope(layout):
    types, has, block = layout.types, layout.features.__contains__, layout.launch.block
    targets = (("a", "i32"), *((name, types[name]) for name in "cde"))
    values = [("t", "i32"), *targets, *targets, ("u", "i32"), ("b", "i32"), ("me", "i32")]
    values += [("given[i]", types["given"])] * 2
    values += [(f"pair.{name}", types[name]) for name in ("first", "second")] * has("structs")
    values += [("subgroup.lane", "i32")] * has("subgroups")
    values += [("thread_idx.x", "i32"), ("global_idx.y", "i32")] * (len(block) > 1)
    tables = [Table("x[", types["x"], SIZE)]
    tables += [Table("strided.flat[", types["strided"], SIZE)] * 2 * has("flat")
    tables += [Table("own[", types["own"], 4)] * has("local")
    tables += [Table("rows[me, ", types["rows"], 8)] * has("vectors")
    tables += [Table("s[", types["s"], layout.block_size)] * has("shared")
    tables += [Table("board[b, ", types["board"], layout.block_size)] * has("shared")
    return Scope(
        values=tuple(values),
        targets=targets,
        uniform=("n", "u", "b"),
        tables=tuple(tables),
        vector=(types["v"], layout.width) * has("vectors"),
        features=layout.features,
    )


def variables(layout, tape):
    """For each variable, the line that makes it and the lines that record its last value."""
    types = layout.types
    inputs = (("t", "i32"), ("me", "i32"), ("given[i]", types["given"]))
    start = Expressions(tape, Scope(inputs, (), tables=(Table("x[", types["x"], SIZE),)))
    first, second = (start.of(types[name], 0) for name in ("first", "second"))
    return {
        "a": ("a = t", [recorded("a", "i32")]),
        "u": ("u = x.size % 5", [recorded("u", "i32")]),
        **{v: (f"{v} = {start.of(types[v], 0)}", [recorded(v, types[v])]) for v in "cde"},
        "v": (
            f"v = {start.gathered(types['v'], layout.width)[0]}",
            ["for item in v:", "    " + recorded("item", types["v"])],
        ),
        "pair": (
            f"pair = Pair({first}, {second})",
            [recorded(f"pair.{name}", types[name]) for name in ("first", "second")],
        ),
        "own": (
            f"own = local(4, {types['own']})",
            ["for slot in range(4):", "    " + recorded("own[slot]", types["own"])],
        ),
        "s": (f"s = shared({layout.block_size}, {types['s']})", []),
        "counts": (
            f"counts = shared(5, {types['counts']})",
            ["barrier()", recorded("counts[t % 5]", types["counts"])],
        ),
    }


def write_case(tapes):
    layout, tape = Layout(Tape(tapes[0])), Tape(tapes[1])
    helper_text, helper = write_helper(layout, tape, tapes[2 : 2 + HELPER_STATEMENTS])
    scope = replace(kernel_scope(layout), helper=helper * ("helper" in layout.features))
    body = Statements(layout, tapes[2 + HELPER_STATEMENTS :]).block(scope)
    used = [lines for name, lines in variables(layout, tape).items() if mentions(body, name)]
    body = [*coordinates(layout.launch), "mix = u32(1)", *(first for first, _ in used), *body]
    body += [*(line for _, last in used for line in last), "y[i] += mix"]

    parts = []
    if mentions(body, "Pair"):
        header = "@dataclass\nclass Pair:" if layout.mutable else "class Pair(NamedTuple):"
        first = layout.types["first"]
        annotation = "int" if first in WIDE else f"np.{dtype_of(first)}"
        parts += [IMPORTS, PAIR.format(header=header, annotation=annotation)]
    parts += [FOLD] * mentions(body, "fold") + [helper_text] * mentions(body, "helper")
    parameters = [name for name in layout.arguments() if mentions(body, name)]
    parts += ["\n".join([f"def kernel({', '.join(parameters)}):", *indented(body), ""])]
    return Case("\n".join(parts), layout, parameters)
