"""The race detector against one that examines all pairs of accesses.

A program's indices, masks and values come from tables that are its arguments, so its accesses can
be listed here with no help from the simulator. `PLAYGROUND_RACE_CASES=20000` makes a longer run.
"""

import functools
import itertools
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings, strategies as st
from kernel_text import from_text

import playground as pg
from playground.devices.sim import simulation, threads
from playground.tools.checking import silent_stores

pytestmark = pytest.mark.slow

CASES = int(os.environ.get("PLAYGROUND_RACE_CASES", "640"))
LAUNCHES = 4  # of each program, with other tables, since compiling is most of the time
TRIPS = 2  # at most, of each of two nested loops
ARMS = {"if": 2, "for": 1}

# Repeats are weights.
CHOICES = {
    "mode": ["read", "write", "write", "atomic"],
    "array": ["s", "s", "x", "x", "y"],
    "place": ["own", "next", "in block", "first", "few", "any", "trip"],
    "value": ["one", "one", "trip", "block", "thread", "mostly one"],
    "mask": ["all", "all", "half", "few", "one", "leader", "some blocks"],
}


def outline(seed, length):
    """Each program keeps to a few of the choices, so that its accesses meet, or all keep apart."""
    random = Random(seed)
    kept = {what: random.choices(among, k=random.randint(2, 4)) for what, among in CHOICES.items()}

    def pick(what):
        return random.choice(kept[what])

    def block(length, depth):
        return [statement(depth) for _ in range(length)]

    def statement(depth):
        kind = random.choice(
            ["line"] * 6 + ["barrier"] * 3 + ["jump"] + ["if", "for", "for"] * depth
        )
        if kind == "line":
            count = random.choice([1, 1, 2])
            touches = [[*map(pick, ["mode", "array", "place", "value"])] for _ in range(count)]
            return kind, pick("mask"), touches
        if kind == "jump":
            return random.choice(["return", "break", "continue"]), random.choice(["few", "one"])
        arms = [block(random.randint(1, 3), depth - 1) for _ in range(ARMS.get(kind, 0))]
        return kind, random.choice(CHOICES["mask"]), *arms

    return block(length, random.choice([1, 1, 2]))


def crowded_outline(seed, length):
    """Many lines that few threads run, all on one element, between barriers in a loop.

    Each pair of lines then turns on a few accesses, so a witness that the detector forgets, or
    keeps too long, shows. In other programs some second conflict would hide that.
    """
    random = Random(seed)
    array, body = random.choice("xxs"), []
    for _ in range(length + 2):
        mode = random.choice(["read", "write", "write", "write", "atomic"])
        value = random.choice(["one", "trip", "last trip", "last trip"])
        mask = random.choice(["once", "once", "at the end", "one", "few", "half", "fewer later"])
        body.append(("line", mask, [(mode, array, "first", value)]))
    body.insert(
        random.choice([0, length // 2, length + 2]), ("barrier", random.choice(["all", "half"]))
    )
    return [("for", "all", [("for", "all", body)])]


@dataclass
class Case:
    crowded: bool
    length: int
    blocks: int
    per_block: int
    blocks_in_batch: int
    aliased: bool
    by_element: bool
    seed: int


class Touch(NamedTuple):
    thread: int
    block: int
    epoch: int  # how many barriers its block has passed
    time: tuple  # its batch, and a count that is the same for threads in lockstep
    line: int
    mode: str
    value: int
    column: int  # which of its line's accesses it is


class Program:
    """Writes each statement both as text and as a function from the threads that reach it to
    those that go on, which runs in lockstep as docs/reference/language.md says."""

    def __init__(self, case, launch):
        self.case, self.random = case, np.random.default_rng([case.seed, launch])
        self.count = case.blocks * case.per_block
        self.tables, self.touches = [np.zeros((TRIPS**2, self.count))], defaultdict(list)
        self.epochs, self.clock = [0] * case.blocks, itertools.count()
        self.text = ["def program(x, y, table):"]
        if case.by_element:
            self.emit(1, "g = index()")
        else:
            self.emit(1, "g = global_idx.x")
            self.emit(1, f"s = shared({case.per_block}, i32)")
        body = (crowded_outline if case.crowded else outline)(repr(case), case.length)
        self.block(body, 1, 0)(set(range(self.count)), 0, {})

    def emit(self, indent, line):
        self.text.append("    " * indent + line)
        return len(self.text)

    def table(self, pattern, loops, size=1):
        """The text that looks a number up, and the numbers by trip and thread."""
        trip, thread = np.indices((TRIPS**2, self.count))
        block, within = np.divmod(thread, self.case.per_block)
        chance = self.random.random(thread.shape)
        numbers = {
            "place own": thread % size,
            "place next": (thread + 1) % size,
            "place in block": within,
            "place first": 0 * thread,
            "place few": chance * 2 // 1,
            "place any": chance * (size + 2) // 1 - 1,  # out of bounds at both ends
            "place trip": (thread + trip) % size,
            "value one": 0 * thread + 1,
            "value trip": trip + 1,
            "value block": block + 1,
            "value thread": thread + 1,
            "value mostly one": 1 + (chance < 0.15),
            "value last trip": 1 + (trip == TRIPS**2 - 1),
            "mask once": chance == chance.max(),
            "mask at the end": chance == chance[-1].max(),
            "mask fewer later": (trip == 0) | (chance == chance.max(axis=1, keepdims=True)),
            "mask all": chance >= 0,
            "mask half": chance < 0.5,
            "mask few": chance < 0.15,
            "mask one": chance == chance.max(axis=1, keepdims=True),
            "mask leader": within == 0,
            "mask some blocks": self.random.random((TRIPS**2, self.case.blocks))[trip, block] < 0.5,
        }[pattern].astype(int)
        self.tables.append(numbers)
        now = ["0", "k0", f"k0 * {TRIPS} + k1"][loops]
        return f"table[{len(self.tables) - 1}, {now}, g]", numbers.tolist()

    def block(self, body, indent, loops):
        steps = [self.statement(node, indent, loops) for node in body]

        def run(active, trip, jumped):
            for step in steps:
                active = step(active, trip, jumped)
            return active

        return run

    def statement(self, node, indent, loops):
        kind, pattern, *rest = node
        test, mask = self.table(f"mask {pattern}", loops)
        if kind == "for":
            return self.loop(test, mask, rest[0], indent, loops)
        if kind == "if" or pattern != "all":
            self.emit(indent, f"if {test}:")
            indent += 1
        if kind == "if":
            then = self.block(rest[0], indent, loops)
            self.emit(indent - 1, "else:")
            otherwise = self.block(rest[1], indent, loops)
        else:
            then, otherwise = self.simple(kind, rest, indent, loops), self.block([], indent, loops)

        def run(active, trip, jumped):
            taken = {thread for thread in active if mask[trip][thread]}
            return then(taken, trip, jumped) | otherwise(active - taken, trip, jumped)

        return run

    def loop(self, test, mask, body, indent, loops):
        self.emit(indent, f"for k{loops} in range({TRIPS - 1} + {test}):")
        inner = self.block(body, indent + 1, loops + 1)

        def run(active, trip, _):
            finished = set()
            for k in range(TRIPS):
                entering = {thread for thread in active if k < TRIPS - 1 + mask[trip][thread]}
                jumped = {"break": finished, "continue": set()}
                finished |= active - entering
                active = inner(entering, trip * TRIPS + k, jumped) | jumped["continue"]
            return active | finished

        return run

    def simple(self, kind, rest, indent, loops):
        if kind == "line":
            return self.line(rest[0], indent, loops)
        if kind == "barrier":
            self.emit(indent, "pass" if self.case.by_element else "barrier()")
            return self.barrier
        kind = kind if loops else "return"
        self.emit(indent, kind)

        def jump(active, _, jumped):
            jumped.get(kind, set()).update(active)
            return set()

        return jump

    def barrier(self, active, *_):
        for block in {thread // self.case.per_block for thread in active}:
            self.epochs[block] += not self.case.by_element
        return active

    def line(self, touches, indent, loops):
        texts, parts = [], []
        for mode, name, where, what in touches:
            name = "x" if name == "s" and self.case.by_element else name
            size = self.case.per_block if name == "s" else self.count
            place, places = self.table(f"place {where}", loops, size)
            value, values = self.table(f"value {what}", loops)
            forms = {
                "read": f"v = {name}[{place}]",
                "write": f"{name}[{place}] = {value}",
                "atomic": f"atomic.add({name}, {place}, {value})",
            }
            texts.append(forms[mode])
            storage = "x" if name == "y" and self.case.aliased else name
            parts.append((mode, storage, size, places, values))
        line = self.emit(indent, "; ".join(texts))

        def run(active, trip, _):
            for column, (mode, name, size, places, values) in enumerate(parts):
                time = next(self.clock)
                for thread in active:
                    block, place = thread // self.case.per_block, places[trip][thread]
                    when = (block // self.case.blocks_in_batch, time)
                    epoch, value = self.epochs[block], values[trip][thread]
                    touch = Touch(thread, block, epoch, when, line, mode, value, column)
                    if 0 <= place < size:
                        self.touches[name, place, block if name == "s" else None].append(touch)
            return active

        return run


def unordered(a, b):
    return a.thread != b.thread and (a.block != b.block or a.epoch == b.epoch)


def conflicts(touches):
    """Of one element: the kind, the lines and the threads of each."""

    @functools.cache
    def stored(line, column, until, between):
        return {
            c.value
            for c in touches
            if c.mode == "write" and (c.line, c.column) == (line, column) and c.time <= until
            if between in (None, (c.block, c.epoch))
        }

    for a, b in itertools.permutations(touches, 2):
        if a.time <= b.time and (a.mode != b.mode or a.mode == "write") and unordered(a, b):
            # Nothing ever orders two blocks, so for them all of the store's values count.
            between = (a.block, a.epoch) if a.block == b.block else None
            harmless = a.mode == b.mode and stored(a.line, a.column, b.time, between) == {b.value}
            yield "redundant_write" if harmless else "race", (a.line, b.line), (a.thread, b.thread)


def races_in_earnest(touches, start):
    """Of one element: whether it races when each store that changes nothing counts as a read."""
    held, seen = start, []
    for _, together in itertools.groupby(sorted(touches, key=lambda t: t.time), lambda t: t.time):
        before = held
        for touch in sorted(together):
            silent = touch.mode == "write" and touch.value == before
            seen.append(touch._replace(mode="read") if silent else touch)
            if touch.mode != "read":
                held = touch.value + ((held or 0) if touch.mode == "atomic" else 0)
    return any(kind == "race" for kind, _, _ in conflicts(seen))


def brute_force(program):
    """For each array and its lines, and each kind: all the pairs of threads, with their element."""
    examples = defaultdict(lambda: defaultdict(set))
    for (name, place, _), touches in program.touches.items():
        for kind, lines, pair in set(conflicts(touches)):
            examples[name, tuple(sorted(set(lines)))][kind].add((frozenset(pair), (place,)))
    return examples


def check(kernel, case, program):
    x = np.zeros(program.count, np.int32)
    args = x, x if case.aliased else x.copy(), np.array(program.tables, np.int32)
    launch = {"grid": case.blocks, "block": case.per_block}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(simulation, "_MOST_LANES", case.blocks_in_batch * max(32, case.per_block))
        patch.setattr(silent_stores, "_other_inputs", lambda *_: ())  # they would be other programs
        patch.setattr(threads, "ELEMENT_BLOCK", case.per_block)
        return pg.check(kernel, *args, **({"over": program.count} if case.by_element else launch))


def compare(kernel, case, program):
    """Gives words for what the case covered."""
    examples, trace = brute_force(program), check(kernel, case, program)
    found = [f for f in trace.findings if f.kind in ("race", "redundant_write")]
    unsafe = {
        name
        for (name, _, _), touches in program.touches.items()
        if races_in_earnest(touches, None if name == "s" else 0)
    }
    kinds = {
        key: "race" if "race" in by and key[0] in unsafe else "redundant_write"
        for key, by in examples.items()
    }
    text = "\n".join(program.text)
    assert {(f.array, f.lines): f.kind for f in found} == kinds, text
    assert len(found) == len(kinds), text
    for f in found:
        real = set().union(*examples[f.array, f.lines].values())
        assert (frozenset(f.threads), f.index) in real, text
    covered = {"cases", *(f.kind for f in trace.findings), *(f"in {name}" for name, _ in kinds)}
    if "race" not in covered:
        covered.add("no race")
    if len(list(trace._result.simulation.batches())) > 1:
        covered.add("several batches")
    return covered


def test_the_detector_agrees_with_brute_force():
    seen = Counter()

    @settings(
        max_examples=CASES // LAUNCHES,
        derandomize=True,
        database=None,
        deadline=None,
        phases=[Phase.generate],  # a seed does not shrink
        suppress_health_check=list(HealthCheck),
    )
    @given(
        st.builds(
            Case,
            crowded=st.sampled_from([False, False, True]),
            length=st.sampled_from([4, 3, 5, 6]),
            blocks=st.sampled_from([2, 1, 3, 5]),
            per_block=st.sampled_from([3, 2, 4] * 4 + [5, 1, 33]),
            blocks_in_batch=st.sampled_from([1, 2, 8]),
            aliased=st.booleans(),
            by_element=st.sampled_from([False] * 5 + [True]),
            seed=st.integers(0, 2**32),
        )
    )
    def agrees(case):
        if case.crowded:
            case.per_block, case.blocks = min(case.per_block, 3), min(case.blocks, 2)
        elif case.per_block > 32:  # the pairs of more threads take too long
            case.blocks = min(case.blocks, 2)
        programs = [Program(case, launch) for launch in range(LAUNCHES)]
        kernel = from_text("\n".join(programs[0].text))
        for program in programs:
            seen.update(compare(kernel, case, program))

    agrees()
    print(dict(seen))
    common = dict.fromkeys(["race", "no race", "several batches"], 0.25)
    rare = dict.fromkeys(["in s", "in x", "redundant_write", "divergent_barrier"], 0.05)
    for what, share in (common | rare).items():
        assert seen[what] >= share * seen["cases"], seen


@pytest.mark.parametrize(
    ("grid", "block", "kind"), [(1, 2, "redundant_write"), (2, 1, "race")], ids=["within", "across"]
)
def test_a_barrier_puts_old_values_behind_only_its_own_block(grid, block, kind):
    """Random programs seldom come to this: one thread stores 0, 1 and 2, and another only 2."""
    kernel = from_text("""
        def kernel(y):
            for k in range(3):
                if k == 2:
                    barrier()
                if k == 2 or global_idx.x == 0:
                    y[0] = k
    """)
    trace = pg.check(kernel, np.zeros(1), grid=grid, block=block)
    assert [(f.kind, f.lines, f.threads) for f in trace.findings] == [(kind, (6,), (0, 1))]


def test_a_value_overwritten_after_a_barrier_still_races_with_another_block():
    kernel = from_text("""
        def kernel(y):
            if block_idx.x == 0:
                for k in range(2):
                    y[0] = k
                    barrier()
            else:
                y[0] = 1
    """)
    trace = pg.check(kernel, np.zeros(1), grid=2, block=1)
    assert [(f.kind, f.lines) for f in trace.findings] == [("race", (4, 7))]
