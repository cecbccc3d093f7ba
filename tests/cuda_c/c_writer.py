"""Writes random C whose behaviour is defined, and whose floats are exact.

Each expression carries a bound on its size, and an operand that could overflow is cut down first.
Floats stay short binary fractions, so that no rounding, fusing or reordering can change them.
A variable that an expression changes is not mentioned elsewhere in the same statement.
"""

import random
from typing import NamedTuple

# Each type's bits of magnitude, or of significand, in the order of the usual conversions.
BITS = {
    **{"bool": 1, "char": 7, "signed char": 7, "unsigned char": 8, "short": 15},
    **{"unsigned short": 16, "int": 31, "unsigned": 32, "long": 63, "long long": 63},
    **{"unsigned long": 64, "unsigned long long": 64, "float": 24, "double": 53},
}
*INTEGERS, _, _ = TYPES = list(BITS)
SIGNED = ("int", "long", "long long")  # the types in which arithmetic can overflow
LEVELS = [",", "= ?", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"]
PRECEDENCE = {op: level for level, ops in enumerate(LEVELS) for op in ops.split()}
UNARY, ATOM = len(LEVELS), len(LEVELS) + 1
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
INPUTS, OUTPUTS = 8, 32


class Value(NamedTuple):
    text: str
    type: str
    bits: int  # it is at most 2 ** bits in size
    level: int = ATOM
    fraction: int = 0  # it is a multiple of 2 ** -fraction

    def at(self, level):
        return self.text if self.level >= level else f"({self.text})"

    @property
    def is_float(self):
        return self.type not in INTEGERS


def common(*types):
    return max("int", *types, key=TYPES.index)


def stored(text, type, level=ATOM):
    """Whatever a variable may hold. Floats hold quarters."""
    return Value(text, type, *((BITS[type], level) if type in INTEGERS else (8, level, 2)))


def number(n):
    return Value(str(n), "int", abs(n).bit_length(), UNARY)


def join(a, op, b, type, bits, fraction=0):
    level = PRECEDENCE[op]
    if type.startswith("unsigned"):
        bits = BITS[type]
    return Value(f"{a.at(level)} {op} {b.at(level + 1)}", type, bits, level, fraction)


def masked(a, mask):
    return join(a, "&", number(mask), common(a.type), 0)._replace(bits=mask.bit_length())


def cast(a, type):
    fits = a.bits < BITS[type] and (a.is_float or "unsigned" not in type) and type != "bool"
    bits = a.bits if fits or type not in INTEGERS else BITS[type]
    return Value(f"({type}){a.at(UNARY)}", type, bits, UNARY, a.fraction * (type not in INTEGERS))


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.helpers, self.names = [], 0

    def chance(self, probability):
        return self.random.random() < probability

    def new_name(self, prefix):
        self.names += 1
        return f"{prefix}{self.names}"

    def literal(self):
        if self.chance(0.1):
            text = self.pick(["0.5", "1.25", "2.", ".75", "3e1", "0x1p-2"])
            return stored(text + "f", "float") if self.chance(0.5) else stored(text, "double")
        if self.chance(0.1):
            texts = {"'a'": "char", "'\\n'": "char", "'\\xf0'": "char", "true": "bool"}
            return stored(*self.pick([*texts.items(), ("sizeof(short)", "unsigned long")]))
        n = self.pick([self.between(0, 9), 2 ** self.pick([7, 8, 15, 16, 31, 32, 62])] * 2)
        n -= n > 9 and self.chance(0.5)
        suffix, is_decimal = self.pick(["", "", "", "u", "L", "ll", "ULL"]), self.chance(0.6)
        types = {"u": ["unsigned", "unsigned long"], "L": ["long"], "ll": ["long long"]}
        types |= {"ULL": [INTEGERS[-1]], "": ["int", *["unsigned"] * (not is_decimal), "long"]}
        type = next(each for each in types[suffix] if n < 2 ** BITS[each])
        text = str(n) if is_decimal else self.pick([hex(n), f"0{n:o}"])
        return Value(text + suffix, type, n.bit_length())

    def integer(self, a):
        return cast(a, "int" if a.bits < 30 else "long long") if a.is_float else a

    def within(self, a, bits):
        """An integer of at most that size, made from `a`."""
        if (a := self.integer(a)).bits <= bits:
            return a
        type, how = common(a.type), self.between(0, 3)
        if how == 0 and bits >= 16:
            return cast(a, self.pick(INTEGERS[1:6]))
        if how == 1:
            return join(a, ">>", number(a.bits - bits), type, 0)._replace(bits=bits)
        limit = self.between(3, 2 ** min(bits, 20) - 1)
        if how == 2:
            return masked(a, limit)
        return join(a, "%", number(limit), type, 0)._replace(bits=limit.bit_length())

    def fit(self, a, type):
        """`a`, or something made from it, that a variable of the type can take."""
        if type not in INTEGERS and (a.bits > 8 or a.fraction > 2):
            return join(self.within(a, 10), "/", stored("4.0f", "float"), "float", 8, 2)
        is_safe = type == "bool" or (type in SIGNED and a.bits < BITS[type])
        return a if is_safe or type not in INTEGERS else self.integer(a)

    def exact(self, a, b, size):
        """Operands for a float operation whose result has `size(a, b)` bits."""
        while size(a, b) >= BITS.get(type := common(a.type, b.type)) and type not in INTEGERS:
            a, b = self.fit(a, "float"), self.fit(b, "float")
        return a, b

    def divisor(self, b):
        """Neither 0 nor -1."""
        if self.chance(0.4):
            return number(self.pick([-7, -2, 1, 2, 3, 8, 10, 1000]))
        b = self.within(b, 6) if self.chance(0.6) else self.integer(b)
        type = common(b.type)
        return join(join(b, "&", number(-2), type, 0), "|", number(2), type, BITS[type])

    def count(self, b, type):
        width = 64 if "long" in type else 32
        return number(self.between(0, width - 1)) if b.is_float else masked(b, width - 1)

    def binary(self, a, op, b):
        if op in ("&&", "||"):
            return join(a, op, b, "bool", 1)
        if op == "," and (a.is_float or b.is_float):
            return join(a, op, b, b.type, b.bits, b.fraction)
        if op == "/" and a.is_float and a.fraction < 6:
            return join(a, op, number(self.pick([2, -4])), a.type, a.bits, a.fraction + 2)
        if op in ("+", "-", "*", *COMPARISONS):
            combine = sum if op == "*" else max

            def sizes(a, b):
                return combine([a.bits, b.bits]) + 1, combine([a.fraction, b.fraction])

            a, b = self.exact(a, b, lambda a, b: sum(sizes(a, b)))
            if op in COMPARISONS:
                return join(a, op, b, "bool", 1)
            if (type := common(a.type, b.type)) in SIGNED and sizes(a, b)[0] >= BITS[type]:
                room = BITS[type] // 2 - 1 if op == "*" else BITS[type] - 2
                return self.binary(self.within(a, room), op, self.within(b, room))
            return join(a, op, b, type, *sizes(a, b))
        a = self.integer(a)
        if op == "<<" and common(a.type) in SIGNED:
            return join(masked(a, 0xFFF), op, masked(self.integer(b), 15), common(a.type), 27)
        if op in ("<<", ">>"):
            return join(a, op, self.count(b, a.type), common(a.type), a.bits)
        b = self.divisor(b) if op in "/%" else self.integer(b)
        type = b.type if op == "," else common(a.type, b.type)
        bits = a.bits if op in "/%" else min(max(a.bits, b.bits) + 1, BITS[type])
        return join(a, op, b, type, bits)

    def place(self, depth):
        """Something that can be read or assigned."""
        form, type = self.pick(self.places)
        index = masked(self.integer(self.value(depth - 1)), 3) if "{}" in form else None
        text = form.format(index and index.at(ATOM))
        return stored(text, type, UNARY if text[0] == "*" else ATOM)

    def assignment(self, target, depth):
        b, type = self.value(depth), target.type
        op = self.pick(["", "", "", "+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "++"])
        promoted = common(type)
        if op == "++" and type in INTEGERS and type not in (*SIGNED, "bool"):
            form = self.pick(["++{}", "--{}", "{}++", "{}--"])
            return stored(form.format(target.at(ATOM)), type, UNARY)
        if target.is_float or op in ("", "++") or (op == "<<" and "unsigned" not in promoted):
            op, b = "", self.fit(b, type)
        elif op in ("<<", ">>"):
            b = self.count(b, type)
        else:
            b = self.divisor(b) if op in "/%" else self.integer(b)
            wide = common(type, b.type)
            if op in "+-*" and wide in SIGNED and target.bits + b.bits + 1 >= BITS[wide]:
                b = cast(b, "unsigned" if wide == "int" else INTEGERS[-1])
        return stored(f"{target.text} {op}= {b.at(1)}", type, 1)

    def value(self, depth):
        if depth <= 0:
            if self.counters and self.chance(0.15):
                return Value(self.pick(self.counters), "int", 4)
            return self.literal() if self.chance(0.25) or depth < -1 else self.place(depth)
        a, kind = self.value(depth - self.between(1, 2)), self.between(0, 15)
        if kind == 0:
            return cast(self.fit(a, type := self.pick(TYPES)), type)
        if kind == 1:
            if (op := self.pick("-~!+")) == "!":
                return Value(f"!{a.at(UNARY)}", "bool", 1, UNARY)
            a = self.integer(a) if op == "~" else a
            a = self.within(a, BITS[a.type] - 1) if op == "-" and a.type in SIGNED else a
            type = common(a.type)
            bits = BITS[type] if "unsigned" in type else min(a.bits + 1, BITS[type])
            return Value(f"{op} {a.at(UNARY)}", type, bits, UNARY, a.fraction)
        if kind == 2:
            b, c = self.exact(
                *(self.value(depth - 1) for _ in "bc"),
                lambda b, c: max(b.bits, c.bits) + max(b.fraction, c.fraction),
            )
            type = b.type if b.type == c.type else common(b.type, c.type)
            bits = BITS[type] if "unsigned" in type else max(b.bits, c.bits)
            text = f"{a.at(2)} ? {b.text} : {c.at(2)}"
            return Value(text, type, bits, 1, max(b.fraction, c.fraction))
        if kind in (3, 4) and self.changeable:
            target = stored(*self.changeable.pop())
            changed = self.assignment(target, depth - 1)
            if self.chance(0.6):
                return changed
            op = self.pick([",", "&&", "||"])  # these put the change before the read
            return self.binary(changed, op, target)
        if kind == 5 and self.helpers:
            name, result, types = self.pick(self.helpers)
            arguments = [self.fit(self.value(depth - 2), type).at(1) for type in types]
            return stored(f"{name}({', '.join(arguments)})", result)
        op = self.pick([*"+-*+-*/%/%&|^,", "<<", ">>", "&&", "||", self.pick(COMPARISONS)])
        return self.binary(a, op, self.value(depth - 1))

    def begin(self):
        """Starts a statement: sets aside the variables that its expressions may change."""
        self.changeable = self.random.sample(self.scalars, min(2, len(self.scalars) - 1))
        self.places = [each for each in self.scalars if each not in self.changeable] + self.memory

    def condition(self):
        self.begin()
        if self.chance(0.3):
            return self.value(2).text
        return self.binary(self.value(2), self.pick(COMPARISONS), self.value(1)).text

    def block(self, depth, jumps):
        outer = list(self.scalars)
        lines = [line for _ in range(self.between(1, 3)) for line in self.statement(depth, jumps)]
        self.scalars = outer
        return [f"    {line}" for line in lines]

    def loop(self, depth, jumps):
        i, trips = self.new_name("i"), self.between(1, 4)
        more = f" && ({self.condition()})" * self.chance(0.3)
        self.counters.append(i)
        body = self.block(depth - 1, [*jumps, "break;", "continue;"])
        self.counters.pop()
        first, last = self.pick(
            [
                (f"for (int {i} = 0; {i} < {trips}{more}; {i}++) {{", "}"),
                (f"for (int {i} = {trips}; {i} >= 0{more}; {i} -= 2) {{", "}"),
                (f"for (int {i} = 1; {i} <= 8{more}; {i} <<= 1) {{", "}"),
                (f"int {i} = {trips}; while ({i}--{more}) {{", "}"),
                (f"int {i} = 0; do {{", f"}} while (++{i} < {trips}{more});"),
            ]
        )
        return [first, *body, last]

    def switch(self, depth, jumps):
        self.begin()
        lines = [f"switch ((int){self.within(self.value(2), 2).at(UNARY)}) {{"]
        labels = ["default", *(f"case {n}" for n in range(-1, 4))]
        for label in self.random.sample(labels, self.between(1, 4)):
            body = self.block(depth - 1, [*jumps, "break;"]) if self.chance(0.8) else []
            lines += [f"{label}: {{", *body, "}" + " break;" * self.chance(0.5)]
        return [*lines, "}"]

    def statement(self, depth, jumps):
        kind = self.between(0 if depth > 0 else 5, 13)
        if kind < 2:
            lines = [f"if ({self.condition()}) {{", *self.block(depth - 1, jumps)]
            otherwise = ["} else {", *self.block(depth - 1, jumps)] if self.chance(0.5) else []
            return [*lines, *otherwise, "}"]
        if kind < 5:
            return self.loop(depth, jumps) if kind < 4 else self.switch(depth, jumps)
        if kind == 5 and jumps:
            condition, jump = self.condition(), self.pick(jumps)
            if jump.startswith("return"):
                self.begin()
                jump = f"return {self.fit(self.value(2), jump[7:]).text};"
            return [f"if ({condition}) {jump}"]
        self.begin()
        if kind == 6:
            name, type = self.new_name("v"), self.pick(TYPES)
            line = f"{type} {name} = {self.fit(self.value(3), type).at(1)};"
            self.scalars = [*self.scalars, (name, type)]
            return [line]
        if kind == 7 and self.memory:
            index = masked(self.integer(self.value(1)), 3).at(ATOM)
            forms = ["p = a + {};", "p = &a[3] - {};", "q = {} ? &s : &t;", "s = t;", "*q = s;"]
            forms += ["exchange(a[{}], *p);", "if (p < a + 3) *p++ ^= 3;", "t = turned(*q, {});"]
            return [self.pick(forms).format(index)]
        return [self.assignment(self.place(1), 3).text + ";"]

    def helper(self):
        name, result = self.new_name("f"), self.pick(TYPES)
        self.scalars = [(self.new_name("x"), self.pick(TYPES)) for _ in range(3)]
        self.memory, self.counters = [], []
        head = f"{result} {name}({', '.join(f'{type} {x}' for x, type in self.scalars)}) {{"
        earlier, self.helpers = self.helpers, []  # calls within calls would multiply the size
        body = self.block(1, [f"return {result}"] * 2)
        self.begin()
        last = f"    return {self.fit(self.value(2), result).text};"
        self.helpers = [*earlier, (name, result, [type for _, type in self.scalars])]
        return [f"__host__ __device__ {head}", *body, last, "}"]

    def text(self, statements):
        """Defines `compute(in, out)`, which reads INPUTS numbers and writes OUTPUTS."""
        item, x, y = (self.pick(INTEGERS[1:]) for _ in range(3))
        lines = [
            f"struct S {{ {x} x; {y} y[4]; }};",
            f"__host__ __device__ void exchange({item} &a, {item} &b) {{",
            "    auto c = a; a = b; b = c;\n}",
            "__host__ __device__ S turned(S s, int k) { s.x ^= s.y[k]; s.y[k] = k; return s; }",
            *self.helper(),
            *self.helper(),
            "__host__ __device__ void compute(const long long *in, long long *out) {",
        ]
        self.scalars = [(f"g{n}", self.pick([*TYPES, "int", "unsigned"])) for n in range(INPUTS)]
        self.memory = [("a[{}]", item), ("*(a + {})", item), ("*p", item), ("s.x", x)]
        self.memory += [("t.y[{}]", y), ("q->x", x), ("q->y[{}]", y)]
        body = [
            f"{type} {name} = {self.fit(stored(f'in[{n}]', 'long long'), type).text};"
            for n, (name, type) in enumerate(self.scalars)
        ]
        body += [
            f"{item} a[4] = {{({item})in[0], 5, ({item})in[1]}}, *p = a + (in[2] & 3);",
            f"S s = {{({x})in[3], {{1, ({y})in[4]}}}}, t = {{}}, *q = &t;",
        ]
        results = [f"{name} * 4" if type not in INTEGERS else name for name, type in self.scalars]
        results += ["p - a", "q == &s", "s.x", "t.x"]
        results += [f"{array}[{n}]" for array in ("a", "s.y", "t.y") for n in range(4)]
        samples = OUTPUTS - len(results)
        for n in range(samples):
            body += [line for _ in range(statements // samples) for line in self.statement(2, [])]
            self.begin()
            value = self.value(3)
            scale = f" * {2.0**value.fraction}" * value.is_float
            body.append(f"*out++ = {value.at(PRECEDENCE['*'])}{scale};  // result {n}")
        body += [f"*out++ = {result};" for result in results]
        return "\n".join([*lines, *(f"    {line}" for line in body), "}", ""])


def write(seed, statements=8):
    return Writer(seed).text(statements)
