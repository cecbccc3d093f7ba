"""Random programs on Python's ints, with loops and guards, against Python running the same text.

PLAYGROUND_RANDOM_INTS=50 runs fifty times as many.
"""

import ast
import os
import random

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg

pytestmark = pytest.mark.slow

FACTOR = int(os.environ.get("PLAYGROUND_RANDOM_INTS", 1))
THREADS, NAMES = 8, "abc"
NUMBERS = [0, 1, 1, 2, 3, 7, -1, -5, 100, 46341, 2**20, 2**30, 2**31 - 1, 2**31, -(2**31), 2**33]
FORMS = [f"({{}} {symbol} {{}})" for symbol in "++--*&|^"]
FORMS += ["({} // ({} | 1))", "({} % ({} | 1))", "({} // 2)", "({} % 16)", "({} << {} % 24)"]
FORMS += ["({} >> {} % 40)", "(-{})", "(~{})", "abs({})", "min({}, {})", "max({}, {})"]
FORMS += ["({} if {} < {} else {})", "int(x[{} % 8])", "(({} % 9 - 4) ** ({} % 17))"]
X = np.float32([3e9, -3e9, 2.5, -7.5, 2**31, -(2**31), 0, 1e5])


class Writer:
    def __init__(self, seed):
        self.random, self.names = random.Random(seed), ["i", "n", "x.size", *NAMES * 2]

    def number(self, depth):
        choose = self.random
        if depth == 0 or choose.random() < 0.2:
            return choose.choice([*self.names, *(f"({n})" for n in choose.sample(NUMBERS, 4))])
        form = choose.choice(FORMS)
        return form.format(*(self.number(depth - 1) for _ in range(form.count("{}"))))

    def test(self):
        symbol = self.random.choice(["<", "<", ">=", ">", "==", "!="])
        return f"{self.random.choice(NAMES)} {symbol} {self.number(1)}"

    def block(self, depth, in_loop):
        count = self.random.randint(1, 3)
        return [line for _ in range(count) for line in self.statement(depth, in_loop)]

    def statement(self, depth, in_loop):
        name, kind = self.random.choice(NAMES), self.random.randrange(9 if depth else 5)

        def inner(loops=in_loop):
            return ["    " + line for line in self.block(depth - 1, loops)]

        if kind < 2:
            return [f"{name} {self.random.choice(['+=', '+=', '-=', '*='])} {self.number(0)}"]
        if kind == 4 and in_loop:
            return [f"if {self.test()}:", f"    {self.random.choice(['break', 'continue'])}"]
        if kind < 5:
            return [f"{name} = {self.number(2)}"]
        if kind == 5:
            return [f"if {self.test()}:", *inner(), "else:", *inner()]
        k = f"k{depth}"
        if kind == 6:
            head = [f"{k} = 0", f"while {self.test()} and {k} < 5:", f"    {k} += 1"]
        else:
            ends = self.random.choice(
                ["3", "i", f"{name}, {name} + 5, 2", f"{name}, {name} - 3, -1"]
            )
            head = [f"for {k} in range({ends}):"]
        self.names.append(k)
        body = inner(loops=True)
        self.names.pop()
        return head + body

    def program(self):
        lines = ["a, b, c = i, 1, n"]
        for row in range(3):
            lines += [*self.block(2, False), f"y[i, {row}] = {self.number(1)} + a - b + c"]
        return "\n".join(lines)


class Fitting(ast.NodeTransformer):
    """Makes every operator raise if its result needs over 64 bits."""

    def visit_BinOp(self, node):
        return ast.Call(ast.Name("fitting", ast.Load()), [self.generic_visit(node)], [])

    visit_UnaryOp = visit_BinOp

    def visit_AugAssign(self, node):
        value = ast.BinOp(ast.Name(node.target.id, ast.Load()), node.op, node.value)
        return self.visit(ast.Assign([node.target], value))


def fitting(value):
    if abs(value) >= 2**63:
        raise OverflowError
    return value


def in_python(body, n, limited):
    tree = Fitting().visit(ast.parse(body)) if limited else ast.parse(body)
    code, y = compile(ast.fix_missing_locations(tree), "", "exec"), np.zeros((THREADS, 3), object)
    for i in range(THREADS):
        exec(code, {"i": i, "n": n, "x": X, "y": y, "fitting": fitting})
    return y.tolist()


def check(seed, backend):
    """Gives whether the program fits in 64 bits. If not, it must raise or still be right."""
    body, n = Writer(seed).program(), random.Random(seed).choice(NUMBERS)
    kernel, y = (
        from_body(body, "x, y, n").on(backend).over(THREADS),
        np.zeros((THREADS, 3), np.int64),
    )
    try:
        expected, fits = in_python(body, n, limited=True), True
    except OverflowError:
        fits = False
    try:
        kernel(X, y, n)
    except pg.KernelError as error:
        assert not fits and ("fit in" in str(error) or "too large" in str(error)), (seed, body)
        return False
    assert y.tolist() == (expected if fits else in_python(body, n, False)), (seed, n, body)
    return fits


@pytest.mark.parametrize("shard", range(FACTOR))
def test_a_kernel_gives_what_python_gives(backend, shard):
    count = 12 if backend == "cpu" else 24
    fitted = [check(seed, backend) for seed in range(24 * shard, 24 * shard + count)]
    assert any(fitted)
