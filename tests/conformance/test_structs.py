"""NamedTuples and dataclasses as locals, parameters, globals and helper results."""

import operator
from collections import namedtuple
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg


class Point(NamedTuple):
    x: float
    y: float = 10.0

    def __sub__(self, other):
        return Point(self.x - other.x, self.y - other.y)

    def __rmul__(self, factor):
        return Point(factor * self.x, factor * self.y)

    def __neg__(self):
        return -1 * self

    def __abs__(self):
        return abs(self.x) + abs(self.y)

    def __lt__(self, other):
        return abs(self) < abs(other)

    def turned(self, times=1):
        p = self
        for _ in range(times):
            p = Point(-p.y, p.x)
        return p

    @staticmethod
    def diagonal(size):
        return Point(size, size)

    @classmethod
    def on_axis(cls, x):
        return cls(x, y=0)


Swapped = namedtuple("Swapped", "y x")


@dataclass
class Particle:
    position: Point
    speed: float = 1.0
    hops: int = field(default_factory=lambda: 3)

    @property
    def reach(self):
        return self.speed * self.hops

    def hop(self, limit):
        if self.hops >= limit:
            return self.speed
        self.hops += 1
        self.speed = self.speed + limit
        return -1

    def hop_twice(self, limit):
        for _ in range(2):
            self.hop(limit)


def launched(speed):
    q = Particle(0)
    for _ in range(2):
        q.speed += speed
    return q


@dataclass
class Pair:
    first: Particle = field(default_factory=lambda: Particle(1))


@dataclass(order=True)
class Ranked:
    score: float
    label: int = field(default=0, compare=False)

    def __add__(self, other):
        gain = other.score if isinstance(other, Ranked) else other
        return type(self)(self.score + gain, isinstance(gain, (float, tuple)))


@dataclass(eq=False)
class Odd:
    low: float

    def __contains__(self, value):
        return value > self.low

    def __bool__(self):
        return False

    def __len__(self):
        return 7

    def __getitem__(self, position):
        return position

    def __ior__(self, other):
        return other

    def __repr__(self):
        return "odd"


byte = np.uint8


@dataclass(frozen=True)
class Narrow:
    low: "byte"
    high: "pg.f32"


NAMES = {c.__name__: c for c in (Point, Swapped, Particle, Narrow, Ranked, Odd, Pair, launched)}
NAMES |= {"replace": replace, "operator": operator, "ODD": Odd(1.0), "vec": Point}
BODIES = [
    "p = Point(x[i])\ny[i] = p.x + p.y + p[0] * len(p)",
    "a, b = Point(y=x[i], x=2)\ny[i] = a - b",
    "y[i] = abs(-(2 * Point(x[i], i) - Point.diagonal(1)))",
    "y[i] = Point(x[i], 2).turned(i).x + Point.on_axis(i).turned().y",
    "y[i] = (Point(x[i], 0) < Point(1, 1) < Point(i, 0)) + 2 * (Point(3, 0) > Point(i, 9))",
    "y[i] = (Point(x[i], 1) == Point(2, 1)) + 2 * (Point(i, 1) != (3, 1))",
    "p = Point(1, x[i]) if i % 2 else Point(i, 5)\ny[i] = p._replace(x=p.y).x - p.x",
    "p = Point(1, 1)\nfor _ in range(i):\n    p = Point(p.y, p.x + p.y)\ny[i] = p.x",
    "p = Swapped(1, 2)\nfor _ in range(i):\n    p = p[1], p[0]\ny[i] = p[0]",
    "y[i] = (Point(1, 2), Point(3, 4))[i % 2].y",
    "q = Particle(Point(x[i]))\nq.speed += i\nq.position = -q.position\n"
    "y[i] = q.reach + q.position.x",
    "q = Particle(Point(0))\nwhile q.speed < x[i]:\n    q.speed *= 2\n    q.hops += 1\n"
    "y[i] = q.reach",
    "q = Particle(Point(0), 1, 2)\nq.speed, q.hops = q.hops + i, q.speed\ny[i] = q.speed - q.hops",
    "q = Particle(Point(i))\nr = replace(q, hops=i)\nr.speed = 7\ny[i] = r.reach + q.reach",
    "y[i] = Particle(Point(i)) == Particle(Point(2))",
    "q = Particle(0)\nfor _ in range(3):\n    got = q.hop(i + 1)\ny[i] = got + 100 * q.reach",
    "q = Particle(0)\nif i:\n    q.hop_twice(2 * i)\nq.hop(q.hops + 1)\ny[i] = q.reach",
    "y[i] = max((x[i], i), (2, 1), (0.5, 9))[1] + 10 * min([(2, 1), (x[i], i)])[1]",
    "y[i] = ((i, 1) < (2, 1, 0)) + 2 * ((i, (x[i], 0)) >= (2, (2, 0))) + 4 * ((i,) <= (3,))",
    "y[i] = max(Point(x[i], 0), Point(1, 1)).y + min(Ranked(i, 5), Ranked(2, 7)).label",
    "y[i] = (Ranked(i, 1) == Ranked(2, 3)) + 2 * (Ranked(i, 1) in (Ranked(1), Ranked(4)))",
    "y[i] = sum((Ranked(x[i]), 2), Ranked(i)).score + operator.add(Ranked(1), x[i]).label",
    "y[i] = (ODD == ODD) + ODD.low + ODD[i] + abs(vec(i, 2))",
    "best = launched(0)\nfor k in range(i):\n    q = launched(x[k])\n"
    "    if q.speed > best.speed:\n        best = q\ny[i] = best.speed",
    "old = Particle(0)\nfor k in range(i):\n    q = Particle(0)\n    q.hop(k + 3)\n"
    "    y[i] += old.reach\n    old = q",
    "a, b = Pair(), Pair()\na.first.hops = i\ny[i] = a.first.hops + 10 * b.first.hops",
]


@pytest.mark.parametrize("body", BODIES)
def test_a_kernel_does_with_structs_what_python_does(backend, body):
    x, y = np.array([-1, 0.5, 2, 9, 30], np.float32), np.zeros(5, np.float32)
    expected = np.zeros(5)
    for i in range(5):
        exec(body, {"x": x.tolist(), "y": expected, "i": i, **NAMES})
    from_body(body, **NAMES).on(backend)(x, y)
    np.testing.assert_array_equal(y, expected)


def test_helpers_take_arrays_and_return_structs_and_tuples(backend):
    kernel = from_text(
        """
        def extremes(row):
            best = Point(row[0], row[0])
            for value in row:
                if value != value:
                    return Point(0, 0), False
                best = Point(min(best.x, value), max(best.y, value))
            return best, True

        def kernel(x, y):
            i = index()
            (low, high), valid = extremes(x[i])
            y[i] = high - low if valid else -1
        """,
        **NAMES,
    )
    x, y = np.array([[1, 7, 3], [2, np.nan, 0], [4, 4, -4]], np.float32), np.zeros(3, np.float32)
    kernel.on(backend)(x, y)
    assert y.tolist() == [6, -1, 8]


def test_struct_arguments_are_run_time_values(backend):
    kernel = from_body("where_, speed, _ = q\ny[i] = q.reach + where_.y * speed", "y, q").on(
        backend
    )
    y, q = np.zeros(1, np.float32), Particle(Point(1.0, 2.0), 0.5, 4)
    kernel(y, q)
    assert y[0] == 3
    before, q.speed = kernel.source(y, q), 1.5
    kernel(y, q)
    assert (y[0], kernel.source(y, q)) == (9, before)


@pytest.mark.parametrize("parameters", ["y", "y, START: Comptime"])
def test_a_global_or_comptime_struct_is_read_at_each_launch(backend, parameters):
    start, y = Particle(Point(1, 2)), np.zeros(3, np.float32)
    start.extra = 100
    body = """
    q = START
    for _ in range(i):
        q = replace(q, speed=q.speed * 2)
    y[i] = q.reach + START.extra
    """
    kernel = from_body(body, parameters, START=start, **NAMES).on(backend)
    for start.speed in (1.0, 5.0):
        kernel(*(y, start)[: 1 + parameters.count(",")])
        assert y.tolist() == [100 + 3 * start.speed * 2**i for i in range(3)]


def test_annotations_cast_fields_and_a_struct_may_hold_arrays(backend):
    body = """
    n, both = Narrow(x[i], i), Particle(y)
    both.speed = n.low + n.high / 2
    both.position[i] = both.speed
    a, b = Narrow(1, 2)
    """
    x, y = np.array([255, 256, 300], np.int32), np.zeros(3, np.float32)
    from_body(body, **NAMES).on(backend)(x, y)
    assert y.tolist() == [255, 0.5, 45]


@pytest.mark.parametrize(
    ("body", "line", "message"),
    [
        ("p = Point(1, 2)\np.x = 3", 4, r"(?s)a Point cannot change.*p._replace\(x="),
        ("n = Narrow(1, 2)\nn.low = 3", 4, r"(?s)a Narrow cannot change.*replace\(p, low="),
        ("q = Particle(1)\nr = q\nr.speed = 2", 5, "may also belong to q"),
        ("q = Particle(1)\nr = q, q\nq.speed = 2", 5, "may also belong to r"),
        ("q = Particle(1)\nr = Particle(2)\nwhile i:\n    q.hops = 1\n    r = q", 6, "belong to r"),
        ("q = Particle(1)\nq.hops, r = 2, q", 4, "may also belong to a tuple"),
        (
            "q = Particle(1)\nr = q\nq.hop(9)",
            Particle.hop.__code__.co_firstlineno + 3,
            "may also belong to r",
        ),
        (
            "q = Particle(1)\ny[i] = q.hops + q.hop(9)",
            Particle.hop.__code__.co_firstlineno + 3,
            "may also belong to q",
        ),
        ("q = Particle(1)\nq.reach = 2", 4, "cannot assign the property reach"),
        ("y[i] = i in ODD", 3, "Odd has a method __getitem__"),
        ("y[i] = 1 if ODD else 2", 3, "Odd has a method __bool__"),
        ("y[i] = len(Odd(i))", 3, "Odd has a method __len__"),
        ("(a,) = Odd(i)", 3, "Odd has a method __getitem__"),
        ("o = Odd(i)\no |= o", 4, "Odd has a method __ior__"),
        ("print(ODD)", 3, "Odd has a method __repr__"),
        ("y[i] = Odd(i) == Odd(i)", 3, r"(?s)cannot be compared.*eq=True"),
        ("y[i] = Particle(i) < Particle(1)", 3, r"(?s)cannot be compared.*order=True"),
        ("y[i] = (Point(i, 0), 1) < (Point(0, 1), 1)", 3, "Point has a method __lt__"),
        ("y[i] = Point(1, 2).z", 3, r"(?s)a Point has no field z.*It has x, y"),
        ("y[i] = Particle(1).sped", 3, "Did you mean speed"),
        ("y[i] = Point()", 3, r"(?s)missing a required argument: 'x'.*fields are x, y"),
        ("y[i] = Point(1)", 3, r"(?s)not a Point.*such as .x"),
        ("y[i] = (Particle(1) + Particle(2)).speed", 3, r"(?s)not defined for a Particle.*__add__"),
        ("y[i] = (Swapped(1, 2) if i else (1, 2)).x", 3, "a tuple of 2 has no .x"),
        ("p = -(Point(1, 2) if i else (1, 2))", 3, "between a Point and a tuple"),
        (
            "q = r = Particle(1) if i else Particle(2)\nq = Particle(3)\nfor _ in range(i):\n"
            "    q.hops = 1\n    q = r = Particle(4)",
            6,
            "may also belong to r",
        ),
        ("y[i] = (Point(1, 2) if i else Narrow(1, 2))[0]", 3, "between a Point and a Narrow"),
        ("y[i] = Point(1, 2).turned", 3, r"(?s)not a method.*add parentheses"),
    ],
)
def test_what_would_differ_from_python_is_refused(body, line, message):
    with pytest.raises(pg.CompileError, match=message) as caught:
        from_body(body, "y", **NAMES).on("cpu").over(2).source(np.zeros(2))
    assert caught.value.line == line


def test_a_field_that_starts_as_a_number_becomes_a_vector(backend):
    body = """
    q = Particle(0)
    for k in range(i):
        q.position += load(x, 2 * k, 2)
    y[i] = sum(q.position)
    """
    y = np.zeros(3, np.int32)
    from_body(body, Particle=Particle).on(backend)(np.arange(4, dtype=np.int32), y)
    assert y.tolist() == [0, 1, 6]


def test_annotations_leave_the_callers_values_alone(backend):
    y = np.zeros(1, np.int32)
    from_body("y[i] = n.low", "y, n").on(backend)(y, Narrow(300, 0))
    assert y[0] == 300


def test_a_method_that_python_would_call_unseen_is_refused():
    @dataclass
    class Unit:
        size: float

        def __post_init__(self):
            self.size = 1.0

    with pytest.raises(pg.CompileError, match="__post_init__, which a kernel would not call"):
        from_body("y[i] = Unit(2.0).size", "y", Unit=Unit).on("cpu").source(np.zeros(2))
