"""Writes random race-free integer kernels, and runs their text in lockstep with plain Python."""

import ast
import random

VARIABLES = "abc"
SIZE = 23


class Writer:
    def __init__(self, seed, threads):
        self.random, self.threads = random.Random(seed), threads
        self.names = 0

    def atom(self, counters):
        return self.random.choice(
            [*VARIABLES, *counters, *counters, "t", "n", "u", "block_idx.x", "2", "-3", "5"]
        )

    def value(self, counters, depth=0):
        pick = self.random.randrange(9) if depth < 2 else 0
        if pick < 2:
            return self.atom(counters)
        left, right = (self.value(counters, depth + 1) for _ in range(2))
        if pick == 2:
            return f"x[({left}) % {SIZE}]"
        if pick == 3:
            place = self.atom(counters) + self.random.choice(["", " + 1", " - t", " * 2"])
            return f"(x[{place}] if 0 <= {place} < {SIZE} else {right})"
        if pick == 4:
            return f"({left} if {self.test(counters, depth + 1)} else {right})"
        if pick == 5:
            return f"{self.random.choice(['min', 'max', 'pick'])}({left}, {right})"
        if pick == 6:
            return f"({left} {self.random.choice(['//', '%'])} ({right} or 3))"
        return f"({left} {self.random.choice('+-^')} {right})"

    def test(self, counters, depth=0):
        left, right = self.value(counters, depth + 1), self.atom(counters)
        test = f"{left} {self.random.choice(['<', '>=', '==', '!=', '>'])} {right}"
        if self.random.random() < 0.25 and depth < 2:
            return f"({test} {self.random.choice(['and', 'or'])} not {self.test(counters, 2)})"
        return test

    def block(self, counters, depth, in_loop):
        lines = []
        for _ in range(self.random.randint(1, 3) + 2 * (depth == 0)):
            lines += self.statement(counters, depth, in_loop)
        return [f"    {line}" for line in lines]

    def statement(self, counters, depth, in_loop):
        pick, target = self.random.randrange(12 if depth < 3 else 7), self.random.choice("abcu")
        if pick < 2 and target == "u":  # this one tends to stay the same for the whole block
            return [f"u = (u + {self.random.choice(['1', 'n', *counters])}) % 7"]
        if pick < 2:
            return [f"{target} = {self.value(counters)} % 50"]
        if pick == 2:
            return [f"y[i] = (y[i] * 3 + {self.value(counters)}) % 10007"]
        if pick == 3:
            place = f"{self.value(counters, 1)} % 3"
            return [f"own[{place}] += 1", f"c = own[{self.atom(counters)} % 3] % 9"]
        if pick in (4, 5):
            other = f"(t + {self.value(counters, 1)}) % {self.threads}"
            return [
                f"s[t] = {self.value(counters)}",
                "barrier()",
                f"a = s[{other}] % 50",
                "barrier()",
            ]
        if pick == 6:
            jump = self.random.choice(["break", "continue"] * 2 * in_loop + ["return"])
            return [f"if {self.test(counters)}:", f"    {jump}"]
        if pick < 9:
            lines = [f"if {self.test(counters)}:", *self.block(counters, depth + 1, in_loop)]
            if self.random.random() < 0.5:
                lines += ["else:", *self.block(counters, depth + 1, in_loop)]
            return lines
        self.names += 1
        k, bound = f"k{self.names}", f"{self.value(counters, 1)} % 4"
        body = self.block([*counters, k], depth + 1, True)
        if pick == 9:
            return [f"{k} = {bound}", f"while {k} > 0:", f"    {k} -= 1", *body]
        step = f"{self.atom(counters)} % 2 * 4 - 2"
        trips = [f"range({bound})", "unroll(range(2))", "range(t, t + n, 2)", "range(n)"]
        trips += [f"range({bound}, -1, -1)", f"range(1, {bound} - 1, {step})"]
        return [f"for {k} in {self.random.choice(trips)}:", *body]


PICK = """
def pick(p, q):
    for step in range(3):
        if p + step == q:
            return step
    if p > q:
        return q
    return p - 1
"""


def write_kernel(seed, threads):
    head = [
        "def kernel(x, y, n):",
        "    i, t = global_idx.x, thread_idx.x",
        f"    s, own = shared({threads}, i32), local(3, i32)",
        "    a, b, c, u = t, x[t % 23], 1, 0",
    ]
    body = Writer(seed, threads).block([], 0, False)
    return PICK + "\n".join([*head, *body, "    y[i] += a + 50 * b + 2500 * c + 125000 * u"])


class _Axis:
    def __init__(self, x):
        self.x = x


def run_in_lockstep(text, x, y, n, blocks, threads):
    """Every statement runs for all the threads that are at it before the next one starts."""
    body = ast.parse(text).body[-1].body
    helpers = {"unroll": list, "barrier": lambda: None, "i32": None}
    exec(PICK, helpers)
    for block in range(blocks):
        s = [0] * threads
        common = {"x": x, "y": y, "n": n, "block_idx": _Axis(block), **helpers}
        common |= {"shared": lambda *_, s=s: s, "local": lambda size, _: [0] * size}
        coordinates = ((_Axis(t), _Axis(block * threads + t)) for t in range(threads))
        _run(body, [{**common, "thread_idx": t, "global_idx": i} for t, i in coordinates], {})


def _run(body, active, jumped):
    """Gives the threads that reach the end; those that jump are added to `jumped` by kind."""
    for node in body:
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            jumped.setdefault(type(node), []).extend(active)
            return []
        if isinstance(node, ast.If):
            taken, others = _split(node.test, active)
            active = _run(node.body, taken, jumped) + _run(node.orelse, others, jumped)
        elif isinstance(node, ast.For | ast.While):
            active = _loop(node, active, jumped)
        else:
            code = compile(ast.Module([node], []), "", "exec")
            for thread in active:
                exec(code, thread)
    return active


def _split(test, active):
    code, sides = compile(ast.Expression(test), "", "eval"), ([], [])
    for thread in active:
        sides[not eval(code, thread)].append(thread)
    return sides


def _loop(node, active, jumped):
    finished, left = [], {}
    if isinstance(node, ast.For):
        code = compile(ast.Expression(node.iter), "", "eval")
        left = {id(thread): list(eval(code, thread)) for thread in active}
    while active:
        if isinstance(node, ast.While):
            active, done = _split(node.test, active)
        else:
            done = [thread for thread in active if not left[id(thread)]]
            active = [thread for thread in active if left[id(thread)]]
            for thread in active:
                thread[node.target.id] = left[id(thread)].pop(0)
        inner = {}
        active = _run(node.body, active, inner) + inner.get(ast.Continue, [])
        finished += done + inner.get(ast.Break, [])
        jumped.setdefault(ast.Return, []).extend(inner.get(ast.Return, []))
    return finished
