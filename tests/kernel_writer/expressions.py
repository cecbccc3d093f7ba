"""Writes expressions of a wanted type.

Every typed expression holds a run-time value. A condition that folds would drop one arm of a
choice, and with it that arm's say in the type.
"""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

NARROW = ["i8", "u8", "i16", "u16"]
WIDE = ["i32", "u32", "i64", "u64"]
FLOATS = ["f32", "f16", "f64"]
NUMBERS = [*WIDE, *FLOATS, *NARROW]
# The types that give way to each wide type when they meet it.
HELD = {
    "i32": [*NARROW, "bool"],
    "u32": ["u8", "u16", "bool"],
    "i64": ["i32", "u32", *NARROW],
    "u64": ["u32", "u8", "u16"],
}
# Every float in a variable or an array has at most these bits before and after the point.
STORED = (6, 2)


class Tape:
    """Choices read from bytes. Zero is the simplest choice, and all that follows the end."""

    def __init__(self, data):
        self.bytes = iter(data)

    def below(self, count):
        return next(self.bytes, 0) % count

    def pick(self, options):
        return options[self.below(len(options))]

    def one_in(self, count):
        return self.below(count) == count - 1

    def call(self, *forms):
        """Calls one of the forms that are not ruled out by being false."""
        return self.pick([form for form in forms if form])()


class Real(NamedTuple):
    """A float of magnitude at most 2**whole, and a multiple of 2**-fraction.

    No expression has more than 14 and 6 of these bits. So its sums and products are exact in
    float32 however they are grouped or fused, and in f16 none overflows or is subnormal.
    """

    text: str
    whole: int
    fraction: int

    def __str__(self):
        return self.text

    def within(self, template):
        return self._replace(text=template.format(self))


def either(text, *reals, growth=0):
    return Real(text, max(r.whole for r in reals) + growth, max(r.fraction for r in reals))


class Table(NamedTuple):
    """An array that may be read anywhere: `opening`, an index below `size`, and `]`."""

    opening: str
    type: str
    size: int


@dataclass(frozen=True)
class Scope:
    """What one place in the text can use."""

    values: tuple  # (text, type) of the numbers that can be read
    targets: tuple  # those of them that can be assigned
    uniform: tuple = ("n",)  # integers that all the threads of a block agree on
    tables: tuple = ()
    vector: tuple = ()  # the type and width of `v`
    features: frozenset = frozenset()
    helper: tuple = ()  # a template for its call, its parameters' types and its result's
    calls: list = field(default_factory=list)
    result: str = ""  # the type that a helper returns
    in_loop: bool = False
    depth: int = 0
    trips: int = 1

    def knowing(self, text, type):
        return replace(self, values=((text, type), (text, type), *self.values))


class Expressions:
    """With `many`, a method writes a vector as wide as `v`."""

    def __init__(self, tape, scope):
        self.tape, self.scope = tape, scope
        self.pick, self.call = tape.pick, tape.call

    def has(self, feature):
        return feature in self.scope.features

    def of(self, type, depth, many=False):
        """An expression that a variable of this type can take."""
        if type in FLOATS:
            return self.fit(self.real(type, depth, many), *STORED).text
        return self.test(depth, many) if type == "bool" else self.integer(type, depth, many)

    def some_type(self):
        return self.pick(self.scope.values)[1]

    def leaf(self, types, many):
        """Text and its type, which is one of these if the scope has any."""
        scope = self.scope
        if many:
            type, width = scope.vector
            rows = [table for table in scope.tables if table.size >= width]
            return self.call(
                lambda: ("v", type),
                lambda: ("v[::-1]", type),
                lambda: self.gathered(types[0], width),
                rows and (lambda: self.loaded(self.pick(rows), width)),
            )
        if scope.tables and self.tape.one_in(4):
            table = self.pick([t for t in scope.tables if t.type in types] or scope.tables)
            return self.element(table), table.type
        if scope.vector and scope.vector[0] in types and self.tape.one_in(3):
            return f"v[{self.place(scope.vector[1])}]", scope.vector[0]
        fitting = [value for value in scope.values if value[1] in types]
        text, type = self.pick(fitting if fitting and not self.tape.one_in(5) else scope.values)
        # Coordinates and counters are Python ints, which raise where a typed number wraps.
        return (f"{type}({text})" if _PYTHON_INT.match(text) else text), type

    def gathered(self, type, width):
        if width > 4 or self.tape.one_in(3):
            return f"vec({self.of(type, 0)}, width={width})", type
        return f"vec({', '.join(self.of(type, 0) for _ in range(width))})", type

    def loaded(self, table, width):
        array, _, row = table.opening.partition("[")
        return f"load({array}, ({row}{self.start(table.size, width)}), {width})", table.type

    def start(self, size, width):
        if self.tape.one_in(2):
            return self.place(size - width + 1, from_end=False)
        return f"{self.place(size // width, from_end=False)} * {width}"

    def element(self, table):
        if self.tape.one_in(4):  # a guard from which the check can be proven
            index = self.counter() + self.pick(["", " + 1", " - t", " * 2", " - n"])
            guard = f"0 <= {index} < {table.size}"
            return f"({table.opening}{index}] if {guard} else {table.opening}0])"
        return f"{table.opening}{self.place(table.size)}]"

    def counter(self):
        return self.pick([text for text, type in self.scope.values if type == "i32"])

    def place(self, size, from_end=True):
        return self.call(
            lambda: str(self.tape.below(size)),
            lambda: f"({self.counter()} % {size})",
            lambda: f"(({self.counter()} + {self.pick(self.scope.uniform)}) % {size})",
            lambda: f"({self.integer(self.pick(WIDE), 0)} % {size})",
            lambda: f"clamp({self.counter()}, 0, {size - 1})",
            lambda: f"({self.pick(self.scope.uniform)} % {size})",
            from_end and (lambda: "-1"),
        )

    def literal(self, type):
        bits, signed = int(type[1:]), type[0] == "i"
        top = 2 ** (bits - signed)
        edges = [top - 1, top // 2 + 1, 0x9E3779B97F4A7C15 % top, 255, 0, *[-top, -1] * signed]
        return self.call(
            lambda: str(1 + self.tape.below(9)),
            lambda: f"({self.tape.below(19) - 9 * signed})",
            lambda: f"({self.pick(edges)})",
            lambda: "n",
            lambda: "(n * 5 + n // 2)",
        )

    def partner(self, type, depth, many=False):
        """An operand that leaves a wide integer type as it is."""
        many = many and self.tape.one_in(2)
        return self.call(
            lambda: self.literal(type),
            lambda: self.integer(type, depth, many),
            lambda: self.integer(type, depth, many),
            lambda: self.of(self.pick(HELD[type]), depth, many),
        )

    def shuffled(self, *operands):
        return operands[::-1] if self.tape.one_in(3) else operands

    def integer(self, type, depth, many=False):
        if not depth or (type in NARROW and self.tape.one_in(3)):
            text, found = self.leaf([type], many)
            return text if found == type else f"{type}({text})"
        if type in NARROW:
            return f"{type}({self.of(self.pick([*WIDE, 'f32']), depth, many)})"
        depth -= 1

        def same():
            return self.integer(type, depth, many)

        def pair():
            return self.shuffled(same(), self.partner(type, depth, many))

        def binary(*symbols):
            return lambda: f"({f' {self.pick(symbols)} '.join(pair())})"

        def shift():
            count = self.call(
                lambda: self.tape.below(70),
                lambda: f"({same()} % 67)",
                lambda: self.partner(type, 0),
            )
            return f"({same()} {self.pick(['>>', '<<'])} {count})"

        def widening():
            a, b = (self.of(self.pick(HELD["i32"]), depth, many) for _ in range(2))
            return f"i32({a} {self.pick('+-*')} {b})"

        def outgrowing():
            return f"({self.integer('i32', depth, many)} {self.pick('+*^')} {2**33 + 5})"

        def counted():
            method = self.pick(["bit_count", "bit_length"])
            return f"i32({self.integer(self.pick([*WIDE, 'i8']), depth, many)}.{method}())"

        def saturating():
            real = self.real(self.pick(["f32", "f64"]), depth, many)
            return f"{type}({real} * {self.pick(['1', '2.0**25', '2.0**58'])})"

        return self.call(
            lambda: self.integer(type, 0, many),
            binary("+", "-"),
            binary("+", "-", "*"),
            binary("^", "&", "|", "*"),
            binary("//", "%"),
            shift,
            lambda: f"{self.pick(['min', 'max'])}({', '.join(pair())})",
            lambda: self.pick(_UNARY).format(same()),
            lambda: f"{type}({self.of(self.some_type(), depth, many)})",
            saturating,
            lambda: self.choice(*pair(), depth, many),
            # A left side that is known at compile time decides the type too, hence the cast.
            not many and (lambda: f"{type}{binary('or', 'and')()}"),
            type == "i32" and widening,
            type == "i32" and counted,
            type == "i64" and outgrowing,
            *([] if many else self.integers_from_elsewhere(type, depth)),
        )

    def integers_from_elsewhere(self, type, depth):
        def operand(many=False):
            return self.of(self.pick([type, *NARROW * (type == "i32")][:2]), depth, many)

        def looked_up():
            items = self.integer(type, depth), self.literal(type), self.integer(type, 0)
            return f"({', '.join(items)})[{self.counter()} % 3]"

        forms = [looked_up, *self.helper_calls(type, depth)]
        if self.scope.vector:
            forms += [
                lambda: f"{self.pick(['sum', 'min', 'max'])}({self.integer(type, depth, True)})",
                lambda: f"dot({operand(True)}, {self.integer(type, 0, True)})",
            ]
        if self.has("subgroups"):
            forms += [
                lambda: f"{type}({self.pick(_REDUCTIONS).format(operand())})",
                lambda: self.pick(_REDUCTIONS).format(self.integer(type, depth)),
                lambda: self.exchanged(self.integer(type, depth)),
                lambda: f"{type}({self.exchanged(self.of(self.some_type(), depth))})",
                lambda: f"{type}(subgroup.ballot({self.test(depth)}))",
            ]
        return forms

    def helper_calls(self, type, depth):
        # Each call is inlined, so their number bounds the time to compile.
        if not self.scope.helper or len(self.scope.calls) >= 2:
            return []
        template, parameters, result = self.scope.helper

        def call():
            self.scope.calls.append(template)
            text = template.format(*(self.of(parameter, depth) for parameter in parameters))
            return text if result == type else f"{type}({text})"

        return [call] * 4

    def choice(self, a, b, depth, many):
        if many and self.tape.one_in(2):
            return f"where({self.test(depth, True)}, {a}, {b})"
        return self.pick(["({1} if {0} else {2})"] * 3 + ["where({}, {}, {})"]).format(
            self.test(depth), a, b
        )

    def exchanged(self, text):
        name = self.pick(["shuffle_xor", "shuffle", "shuffle_up", "shuffle_down", "broadcast"])
        lane = self.call(
            lambda: self.pick([1, 0, 2, 4, 16, 31]),
            lambda: self.pick(self.scope.uniform),
            name != "broadcast" and (lambda: f"{self.counter()} % 40 - 4"),
        )
        return f"subgroup.{name}({text}, {lane})"

    def fit(self, real, whole, fraction):
        if real.whole > whole:
            template = self.pick(["clamp({0}, -{1}, {1})", "({} % {})", "fmod({}, {})"])
            real = Real(template.format(real, 2**whole), whole, real.fraction)
        if real.fraction > fraction:
            rounding = self.pick(["floor", "ceil", "trunc", "rint"])
            text = f"({rounding}({real} * {2**fraction}) * {2.0**-fraction})"
            real = Real(text, real.whole, fraction)
        return real

    def small(self, many):
        """An integer that every float type holds."""
        if self.tape.one_in(3):
            return Real(self.of(self.pick(["i8", "u8", "bool"]), 0, many), 8, 0)
        return Real(f"({self.integer(self.pick(WIDE), 0, many)} % 29)", 5, 0)

    def real(self, type, depth, many=False):
        if not depth:
            text, found = self.leaf([type, *FLOATS], many)
            if found not in FLOATS:
                return Real(f"{type}({text} % 61)", 6, 0)
            return Real(text if found == type else f"{type}({text})", *STORED)
        depth -= 1
        narrower = {"f16": ["f16"], "f32": ["f32", "f16"], "f64": FLOATS}[type]

        def same(whole=14, fraction=6, many=many):
            return self.fit(self.real(type, depth, many), whole, fraction)

        def operand():
            """A long integer would make an f16 into an f32."""
            return self.small(many).within("f16({})" if type == "f16" else "{}")

        def pair(*bits):
            other = self.call(
                lambda: Real(self.pick(["1.5", "3", "(-0.25)", "7.75", "h", "(1 - h)", "n"]), 3, 2),
                lambda: self.real(type, depth, many),
                lambda: self.real(self.pick(narrower), depth),
                operand,
            )
            return self.shuffled(same(*bits), self.fit(other, *bits))

        def added():
            a, b = pair(13, 6)
            return either(f"({a} {self.pick('+-')} {b})", a, b, growth=1)

        def multiplied():
            a, b = same(6, 3), self.call(lambda: same(6, 3), operand)
            return Real(f"({a} * {b})", a.whole + b.whole, a.fraction + b.fraction)

        def scaled():
            a = same(12, 4)
            template = self.pick(["({} * 0.75)", "({} / 4)", "(h * {})", "({} * n)", "({} // 2)"])
            return Real(template.format(a), a.whole + 2, a.fraction + 2)

        def extreme():
            a, b = pair(14, 6)
            return either(f"{self.pick(['min', 'max'])}({a}, {b})", a, b)

        def chosen():
            a, b = pair(14, 6)
            return either(self.choice(a, b, depth, many), a, b)

        def converted():
            return self.real(self.pick(FLOATS), depth, many).within(type + "({})")

        def from_integers():
            template = self.pick(["({} / 2)", "({} * 0.5)"])
            return Real(f"{type}({template.format(self.small(many))})", 7, 1)

        def summed():
            a = same(9, 6)
            return either(self.pick(_REDUCTIONS).format(a), a, growth=5)

        def exchanged():
            a = same()
            return a._replace(text=self.exchanged(a))

        # The docs leave open where an f16 `fma` or vector sum rounds.
        unrounded, subgroups = type != "f16", self.has("subgroups")
        return self.call(
            lambda: self.real(type, 0, many),
            *(added, added, multiplied, multiplied, scaled, extreme, chosen, converted),
            from_integers,
            lambda: same().within(self.pick(["(-{})", "abs({})", "floor({})", "rint({})"])),
            unrounded and (lambda: Real(f"fma({same(6, 3)}, {same(6, 3)}, {same(12, 6)})", 13, 6)),
            unrounded
            and self.scope.vector
            and not many
            and (lambda: Real(f"dot({same(5, 3, True)}, {same(6, 3, True)})", 14, 6)),
            subgroups and summed,
            subgroups and exchanged,
        )

    def test(self, depth, many=False):
        symbol = self.pick(["<", ">=", "!=", ">", "==", "<="])

        def integers():
            type = self.pick(WIDE)
            a, b = self.shuffled(self.integer(type, depth, many), self.partner(type, 0, many))
            return f"({a} {symbol} {b})"

        def floats():
            a, b = self.real(self.pick(FLOATS), depth, many), self.real(self.pick(FLOATS), 0)
            return f"({a} {symbol} {b})"

        def residue():
            return f"({self.integer(self.pick(WIDE), depth, many)} % 3 {symbol} 1)"

        def joined(*symbols):
            return f"({self.test(depth - 1, many)} {self.pick(symbols)} {self.test(0, many)})"

        if many:
            return self.call(residue, integers, floats, depth and (lambda: joined(*"&|^")))
        flags = [text for text, type in self.scope.values if type == "bool"]
        return self.call(
            lambda: f"(t {symbol} {self.pick([2, 1, 4, 8, 19, 32])})",
            *(residue, residue, integers, floats),
            lambda: f"({self.counter()} % 5 in (0, 3))",
            lambda: f"(1 <= {self.counter()} % 7 < {self.counter()} % 4 + 3)",
            flags and (lambda: self.pick(flags)),
            depth and (lambda: joined("and", "or", "and not")),
            depth and (lambda: joined("and", "or", "&", "|", "^")),
            depth
            and self.scope.vector
            and (lambda: f"{self.pick(['any', 'all'])}({self.test(depth - 1, True)})"),
            depth
            and self.has("subgroups")
            and (lambda: f"subgroup.{self.pick(['any', 'all'])}({self.test(depth - 1)})"),
        )


_PYTHON_INT = re.compile(r"(t|b|me|\(?k\d+|subgroup\.lane|\w+_idx)\b")
_UNARY = ["(-{})", "(~{})", "abs({})", "sign({})", "({} ** 2)", "({} ** 5)"]
_REDUCTIONS = [
    *("subgroup.sum({})", "subgroup.min({})", "subgroup.max({})"),
    *("subgroup.prefix_sum({})", "subgroup.prefix_sum({}, exclusive=True)"),
]
