"""Writes statements, each from a tape of its own, so that blanking one leaves the others alone.

What keeps them free of races:

- `y`, `out`, `rows` and `own` are touched only at the thread's own element or row.
- `s` and `board` are read anywhere, and written only between two barriers, at the thread's place.
- `bins` and `counts` take atomics of one commuting family, whose old values go unused. `counts`
  is read only between two barriers, and `bins` never.
"""

import math
from dataclasses import replace

from kernel_writer.expressions import FLOATS, NUMBERS, WIDE, Expressions, Tape

MAX_DEPTH = 3
MAX_TRIPS = 5
# These two keep a launch under the 1,000 prints that it shows.
MAX_PRINTS, LINES_OF_A_PRINT = 2, 350


def indented(lines):
    return [f"    {line}" for line in lines]


def recorded(text, type):
    """A statement that folds every bit of a value into the thread's checksum."""
    if type in FLOATS:
        text = f"i32(f32({text}) * 64)"
    elif type in ("i64", "u64"):
        text = f"fold({text})"
    return f"mix = mix * 31 + u32({text})"


class Statements:
    def __init__(self, layout, tapes):
        self.layout, self.tapes = layout, list(tapes)
        self.prints = 0

    def block(self, scope, count=math.inf):
        lines = []
        while self.tapes and count > 0:
            count -= 1
            if any(data := self.tapes.pop(0)):
                statement = Statement(self, Tape(data), scope)
                lines += statement.write()
                scope = statement.scope_after
        return lines


class Statement(Expressions):
    def __init__(self, writer, tape, scope):
        super().__init__(tape, scope)
        self.writer, self.layout, self.scope_after = writer, writer.layout, scope

    def write(self):
        scope, has = self.scope, self.has
        nests = scope.depth < MAX_DEPTH and self.writer.tapes
        return self.call(
            *[self.assignment] * 3,
            self.temporary,
            self.total,
            *[self.jump] * (1 + 3 * scope.in_loop + 2 * bool(scope.result)),
            *[nests and self.branch] * 4,
            *[nests and self.loop] * 4,
            *[not scope.result and self.output] * 3,
            *[has("shared") and self.fenced_store] * 3,
            *[has("subgroups") and self.collective] * 2,
            *[has("local") and self.own_store] * 2,
            *[has("atomics") and self.atomic] * 3,
            *[has("vectors") and self.vector] * 3,
            *[has("structs") and self.struct] * 2,
            *[has("print") and self.writer.prints < MAX_PRINTS and self.print] * 2,
        )

    def kept(self, text, type):
        """Makes a value count, even for a thread that returns before the end."""
        if not self.scope.result:
            return [recorded(text, type)]
        return [f"a ^= {self.layout.helper_types[0]}({text})"]

    def assignment(self):
        name, type = self.pick(self.scope.targets)
        other, other_type = self.pick(self.scope.targets)
        return self.call(
            lambda: [f"{name} = {self.of(type, 2)}", *self.kept(name, type)],
            lambda: [f"{name} = {self.of(type, 2)}"],
            type in WIDE and (lambda: [f"{name} {self.pick('+-*^|')}= {self.partner(type, 2)}"]),
            type in WIDE and (lambda: [f"{name}: {type} = {self.of(self.some_type(), 2)}"]),
            other != name
            and (lambda: [f"{name}, {other} = {self.of(type, 1)}, {self.of(other_type, 1)}"]),
            not self.scope.result
            and (lambda: [f"u = (u + {self.pick(self.scope.uniform)} + 1) % 7"]),
        )

    def temporary(self):
        """One name serves values of different types, which no read can confuse."""
        name, type = f"w{self.scope.depth}", self.pick([*NUMBERS, "bool"])
        line = f"{name} = {self.of(type, 2)}"
        others = tuple(value for value in self.scope.values if value[0] != name)
        self.scope_after = replace(self.scope, values=others).knowing(name, type)
        if type in WIDE and self.tape.one_in(3):
            return [line, f"assert {name} % 8 < 8, f'{{{name}}}'"]
        return [line]

    def total(self):
        type, counter = self.pick([*WIDE, *FLOATS]), f"k{self.scope.depth}"
        term = Expressions(self.tape, self.scope.knowing(counter, "i32")).of(type, 1)
        loop = [f"for {counter} in range({self.bound()}):", f"    total += {term}"]
        return ["total = 0", *loop, *self.kept("total", type)]

    def condition(self):
        return self.call(
            *[lambda: self.test(1)] * 4,
            lambda: f"{self.pick(self.scope.uniform)} % 2 == {self.tape.below(2)}",
            lambda: self.integer(self.pick(WIDE), 1) + " & 1",
        )

    def jump(self):
        scope = self.scope
        jump = self.pick(["break", "continue"] * 2 * scope.in_loop + ["return"])
        if jump == "return" and scope.result:
            jump = f"return {self.of(scope.result, 1)}"
        elif jump == "return":  # most threads stay, so that the rest of the kernel counts
            test = f"{self.condition()} and me % 3 == {self.tape.below(3)}"
            return [f"if {test}:", *indented(["y[i] = ~mix", "return"])]
        return [f"if {self.condition()}:", f"    {jump}"]

    def body(self, scope, most=3):
        scope = replace(scope, depth=scope.depth + 1)
        return indented(self.writer.block(scope, 1 + self.tape.below(most)) or ["pass"])

    def branch(self):
        lines = [f"if {self.condition()}:", *self.body(self.scope)]
        if self.writer.tapes and self.tape.one_in(5):
            lines += [f"elif {self.condition()}:", *self.body(self.scope, 1)]
        if self.writer.tapes and self.tape.one_in(2):
            lines += ["else:", *self.body(self.scope, 2)]
        return lines

    def bound(self):
        """An i32 or a weak int, from 0 to 4."""
        return self.call(
            lambda: "2",
            lambda: f"{self.counter()} % 4",
            lambda: f"{self.integer('i32', 1)} % 5",
            lambda: f"{self.pick(self.scope.uniform)} % 3 + 1",
            lambda: "n",
        )

    def loop(self):
        k = f"k{self.scope.depth}"
        scope = replace(self.scope, in_loop=True, trips=self.scope.trips * MAX_TRIPS)
        counting = scope.knowing(k, "i32")

        def over(items, scope=counting):
            return [f"for {k} in {items}:", *self.body(scope, 4)]

        def stepped():
            step = f"{self.counter()} % 2 * 4 - 2"
            ranges = ["{}, -1, -1", "t, t + {}, 2", "-2, {} - 2", f"1, {{}} * 2 - 3, {step}"]
            return over(f"range({self.pick(ranges).format(f'({self.bound()})')})")

        def typed():
            type = self.pick(WIDE)
            return over(f"range({self.integer(type, 0)} % 4)", scope.knowing(k, type))

        def unrolled():
            known = replace(scope.knowing(f"({k} + t)", "i32"), uniform=(k, *scope.uniform))
            return [f"for {k} in unroll(range(2)):", *self.body(known, 2)]

        def listed():
            type = self.pick(NUMBERS)
            items = f"({self.of(type, 1)}, {self.of(type, 0)})"
            return [f"for {k} in {items}:", *self.body(scope.knowing(k, type), 2)]

        def counting_down():
            test = self.call(lambda: "", lambda: f" and {self.test(1)}")
            head = [f"{k} = {self.counter()} % 5", f"while {k} > 0{test}:", f"    {k} -= 1"]
            return head + self.body(counting, 4)

        def endless():
            head = [f"{k} = 0", "while True:", f"    {k} += 1"]
            return [*head, f"    if {k} > {self.bound()}:", "        break", *self.body(scope, 4)]

        return self.call(
            lambda: over(f"range({self.bound()})"),
            lambda: over("range(n)", replace(counting, uniform=(k, *scope.uniform))),
            *(stepped, typed, unrolled, listed, counting_down, endless),
        )

    def storable(self, type, depth, many=False):
        """A value for an array of this type, which the store may have to narrow."""
        if type in FLOATS:
            return self.of(self.pick(FLOATS), depth, many)
        return self.of(self.pick([type, self.some_type()]), depth, many)

    def output(self):
        type, out = self.pick(NUMBERS), self.layout.types["out"]
        return self.call(
            lambda: self.kept(self.real(type, 2) if type in FLOATS else self.of(type, 2), type),
            lambda: [f"out[i] = {self.storable(out, 2)}", recorded("out[i]", out)],
            out in WIDE and (lambda: [f"out[i] {self.pick('+-^')}= {self.partner(out, 2)}"]),
        )

    def fenced_store(self):
        array, place = self.pick([("s", "s[t]"), ("board", "board[b, t]")][: self.fenced_arrays()])
        type, threads = self.layout.types[array], self.layout.block_size
        neighbour = place.replace("t]", f"(t + {self.partner('i32', 0)}) % {threads}]")
        lines = [f"sent = {self.storable(type, 1)}", "barrier()", f"{place} = sent", "barrier()"]
        return lines + self.kept(neighbour, type)

    def fenced_arrays(self):
        return 1 if self.scope.result else 2

    def collective(self):
        type = self.pick(NUMBERS)
        name = self.pick(["sum", "prefix_sum", "min", "max"])
        text = self.call(
            lambda: f"subgroup.{name}({self.of(type, 1)})",
            lambda: self.exchanged(self.of(type, 1)),
        )
        return self.kept(text, type)

    def own_store(self):
        type = self.layout.types["own"]
        return self.call(
            lambda: [f"own[{self.place(4)}] = {self.storable(type, 2)}"],
            type in WIDE and (lambda: [f"own[{self.place(4)}] += {self.partner(type, 1)}"]),
        )

    def atomic(self):
        types = self.layout.types

        def update(array):
            type, name = types[array], self.pick(self.layout.families[array])
            # Sums of these stay exact, however many threads and trips add to them.
            value = f"{self.small(False)} % 4 * 0.5" if type in FLOATS else self.of(type, 1)
            return [f"atomic.{name}({array}, {self.place(5, from_end=False)}, {value})"]

        def read():
            fenced = [f"place = {self.place(5, from_end=False)}", "barrier()"]
            return [*fenced, recorded("counts[place]", types["counts"]), "barrier()"]

        def on_own_element():
            type, name = types["out"], self.pick(["exch", "cas", "min", "max"])
            old = self.pick(["out[i], ", f"{self.of(type, 0)}, "]) if name == "cas" else ""
            return self.kept(f"atomic.{name}(out, i, {old}{self.of(type, 1)})", type)

        by_block = self.layout.launch.block
        return self.call(
            lambda: update("bins"),
            by_block and (lambda: update("counts")),
            by_block and (lambda: update("counts") + read()),
            # Some adapters lack these for 64 bits, and `cas` tells the two zeros of a float apart.
            types["out"] not in (*FLOATS, "i64", "u64") and on_own_element,
        )

    def vector(self):
        type, width = self.scope.vector
        item = self.pick([f"v[{self.place(width, from_end=False)}]", "v.x", "v.y"])

        def stored():
            value = self.storable(self.layout.types["rows"], 1, True)
            return [f"store(rows, (me, {self.start(8, width)}), {value})"]

        return self.call(
            lambda: [f"v = {self.of(type, 1 + (width == 2), True)}"],
            lambda: [f"{item} = {self.of(type, 1)}"],
            stored,
            type in WIDE and (lambda: [f"v {self.pick('+*^')}= {self.partner(type, 1, True)}"]),
            type in WIDE and (lambda: [f"{item} += {self.partner(type, 1)}"]),
            self.has("subgroups") and (lambda: [f"v = {self.exchanged('v')}"]),
        )

    def struct(self):
        first, second = self.layout.types["first"], self.layout.types["second"]
        mutable = self.layout.mutable

        def made():
            return f"Pair({self.of(first, 1)}, {self.of(second, 1)})"

        changed = "replace(pair, " if mutable else "pair._replace("
        return self.call(
            lambda: [f"pair = pair + {made()}"],
            lambda: [f"pair = {changed}first={self.of(first, 1)})"],
            lambda: [f"pair = pair.stepped({self.integer(first, 1)})"],
            mutable and (lambda: [f"pair.second = {self.of(second, 1)}"]),
            not mutable and (lambda: [f"pair = {made()} if {self.test(1)} else pair"]),
            lambda: ["left, right = pair", recorded("left", first), recorded("right", second)],
            self.has("subgroups") and (lambda: [f"pair = {self.exchanged('pair')}"]),
        )

    def print(self):
        self.writer.prints += 1
        type, vector = self.pick([*NUMBERS, "bool"]), self.scope.vector
        # The `z` hides the sign of a zero, on which adapters may disagree.
        spec = "z.2f" if type in FLOATS else self.pick(["", "4d", "x"])
        line = self.call(
            lambda: f'print(me, f"is {{{self.of(type, 1)}:{spec}}}")',
            lambda: f"print(i, {self.of(self.pick(WIDE), 1)}, {self.test(0)}, sep='; ')",
            vector and (lambda: f'print(f"{{v:{"z.2f" * (vector[0] in FLOATS)}}}", end="|")'),
            self.has("structs") and (lambda: 'print(f"{pair:z.2f}")'),
        )
        every = math.ceil(self.layout.launch.threads / (LINES_OF_A_PRINT // self.scope.trips))
        return [line] if every == 1 else [f"if me % {every} == 0:", f"    {line}"]
