"""Random programs that mean the same for NumPy arrays and for tensors.

A program is lines of Python. It is run on arrays as it is written, so that a line that NumPy
refuses is known, and so that no rounding error reaches an op that would magnify it.
"""

import math
import random
from dataclasses import dataclass, field

import numpy as np

DTYPES = ["f4"] * 4 + ["f8", "f2", "i4", "i4", "i8", "i1", "i2", "u1", "u2", "u4", "u8", "?", "?"]
SHAPES = [(), (1,), (7,), (37,), (0,), (4, 6), (3, 0), (1, 5), (5, 1), (2, 3, 4), (2, 1, 3, 2)]
NUMBERS = ["2", "3", "-1", "0", "300", "0.5", "-1.25", "True", "np.float32(2)", "np.int16(3)"]
NUMBERS += ["np.nan", "np.inf", "np.uint8(4)"]
EXACT = [
    f"{{a}} {symbol} {{b}}"
    for symbol in ["+", "-", "*", "+", "-", "*", "//", "%", "&", "|", "^", "<<", ">>"]
]
EXACT += [f"{{a}} {symbol} {{b}}" for symbol in ["<", "<=", ">", ">=", "==", "!="]]
EXACT += [f"np.{name}({{a}}, {{b}})" for name in ["minimum", "maximum", "fmax", "logical_and"]]
EXACT += [
    f"np.{name}({{a}})" for name in ["floor", "ceil", "sign", "isnan", "isfinite", "logical_not"]
]
EXACT += ["-{a}", "~{a}", "abs({a})", "{a} ** 2", "np.clip({a}, -1, {b})", "{a}.clip({b}, {c})"]
EXACT += ["np.where({a}, {b}, {c})", "np.where({a} > 0, {b}, {c})"] * 2
ROUNDED = [f"np.{name}({{a}})" for name in ["exp", "tanh", "sqrt", "log1p", "arctan"]]
ROUNDED += ["np.cos({a} % 8)", "{a} / {b}", "np.hypot({a}, {b})"]
GENTLE = ["-{a}", "abs({a})", "{a} * {b}", "np.maximum({a}, {b})", "np.where({b} > 0, {a}, 1)"]
REDUCTIONS = ["sum", "max", "min", "argmax", "any"]


@dataclass
class Program:
    inputs: dict = field(default_factory=dict)
    lines: list = field(default_factory=list)
    refused: dict = field(default_factory=dict)  # by the line's position, the class of its error
    values: dict = field(default_factory=dict)
    tolerances: dict = field(default_factory=dict)  # relative, for the results that are rounded

    def __str__(self):
        given = [f"{name} = np.{value!r}" for name, value in self.inputs.items()]
        return "\n".join([*given, *self.lines])


class Writer:
    def __init__(self, seed):
        self.choose, self.program = random.Random(seed), Program()
        self.numbers = np.random.default_rng(seed)
        self.values, self.rounded = self.program.values, self.program.tolerances

    def write(self):
        self.new_input(self.choose.choice(SHAPES))
        for _ in range(self.choose.randint(4, 12)):
            actions = [self.operate, self.view, self.cast, self.write_to, self.reduce]
            self.choose.choices(actions, [12, 7, 2, 2, 1])[0]()
        return self.program

    def new_input(self, shape):
        dtype = np.dtype(self.choose.choice(DTYPES))
        values = self.numbers.integers(-12, 13, shape)
        if dtype.kind == "f":
            special = self.numbers.choice([np.nan, np.inf, -np.inf], shape)
            values = np.where(self.numbers.random(shape) < 0.1, special, values / 4)
        name = f"x{len(self.program.inputs)}"
        self.program.inputs[name] = np.array(values > 0 if dtype.kind == "b" else values).astype(
            dtype
        )
        self.values[name] = self.program.inputs[name].copy()
        return name

    def pick(self, exact=False):
        names = [name for name in self.values if not (exact and name in self.rounded)]
        return self.choose.choice(names[-3:] if self.choose.random() < 0.7 else names)

    def partner(self, name):
        """A number, an earlier value, or a new input that broadcasts with this one."""
        kind, shape = self.choose.random(), np.shape(self.values[name])
        if kind < 0.35:
            return f"({self.choose.choice(NUMBERS)})"
        if kind < 0.65:
            return self.pick(exact=True)
        shape = shape[self.choose.randint(0, len(shape)) * (kind < 0.8) :]
        return self.new_input(tuple(n if self.choose.random() < 0.8 else 1 for n in shape))

    def run(self, line, values):
        with np.errstate(all="ignore"):
            exec(line, {"np": np}, values)

    def add(self, text, source, rounds=False):
        name = f"v{len(self.program.lines)}"
        try:
            self.run(f"{name} = {text}", self.values)
        except (TypeError, ValueError, OverflowError, IndexError) as error:
            self.program.refused[len(self.program.lines)] = type(error)
        else:
            value = self.values[name]
            if source in self.rounded or rounds or not _is_small(value):
                own = 2e-3 if value.dtype == np.float16 else 5e-5
                self.rounded[name] = self.rounded.get(source, 0) + own
        self.program.lines.append(f"{name} = {text}")

    def operate(self):
        a = self.pick()
        texts = GENTLE if a in self.rounded else self.choose.choice([EXACT] * 4 + [ROUNDED])
        text = self.choose.choice(texts)
        names = {key: self.partner(a) for key in "bc" if f"{{{key}}}" in text}
        if text in EXACT[:19] and self.choose.random() < 0.3:
            text = text.replace("{a}", "{x}").replace("{b}", "{a}").replace("{x}", "{b}")
        if "/" in text:  # a GPU need not keep the sign of a zero
            text = text.replace("/ {b}", "/ (np.abs({b}) + 1)")
        self.add(text.format(a=a, **names), a, rounds=texts is ROUNDED)

    def key(self, shape):
        parts = []
        for length in shape[: self.choose.randint(0, len(shape))]:
            ends = [self.choose.choice(["", "", 1, -2, length // 2]) for _ in range(2)]
            step = self.choose.choice(["", "", 2, -1, -2])
            choices = [f"{ends[0]}:{ends[1]}:{step}", f"::{step}", "None, :"]
            parts.append(self.choose.choice([*choices, str(self.choose.randint(-length, length))]))
        return ", ".join([*parts, "..."])

    def view(self):
        a = self.pick()
        shape = np.shape(self.values[a])
        size, order = math.prod(shape), self.choose.sample(range(len(shape)), len(shape))
        first = self.choose.choice([n for n in range(1, 7) if size % n == 0])
        texts = [f"{a}[{self.key(shape)}]"] * 3 + [f"{a}.T", f"np.transpose({a}, {order})"]
        # Whether NumPy's reshape is a view depends on the order in which it laid out a result.
        texts += [f"{a}.reshape({first}, -1).copy()", f"{a}.reshape(-1) + 0"]
        texts += [f"np.broadcast_to({a}, {(2, *shape)})"]
        if shape:
            self.add(self.choose.choice(texts), a)

    def cast(self):
        a, dtype = self.pick(exact=True), np.dtype(self.choose.choice(DTYPES))
        value = self.values[a]
        if value.dtype.kind == "f" and dtype.kind in "iu":  # beyond the range NumPy is undefined
            self.add(f"np.where(({a} > 0) & ({a} < 100), {a}, 1).astype('{dtype}')", a)
        else:
            self.add(f"{a}.astype('{dtype}')", a)

    def reduce(self):
        a = self.pick(exact=True)
        axis = self.choose.choice([None, *range(np.ndim(self.values[a]))])
        self.add(f"np.{self.choose.choice(REDUCTIONS)}({a}, axis={axis})", a)

    def write_to(self):
        name = self.choose.choice(list(self.program.inputs))
        target = self.values[name]
        text = self.choose.choice(["{} = 1", "{} *= True", "{} = {}[::-1] > 0", "{} += {} < 1"])
        part = f"{name}[{self.key(target.shape)}]"
        try:
            self.run(text.format(part, part), self.values)
        except IndexError:
            self.program.refused[len(self.program.lines)] = IndexError
        self.program.lines.append(text.format(part, part))


def _is_small(value):
    """Whether sums and products of a few such numbers are exact in any order."""
    if value.dtype.kind != "f":
        return True
    finite = np.abs(np.asarray(value, float)[np.isfinite(value)])
    most, step = (16, 4) if value.dtype == np.float16 else (256, 16)
    return bool((finite <= most).all() and (finite * step % 1 == 0).all())


def write_program(seed):
    return Writer(seed).write()
