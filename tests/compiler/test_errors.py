"""Mistakes in a kernel's text get their line and a hint, and never another kind of exception."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground.compiler.lowering import limits

X = np.zeros((4, 4), np.float32)
Y = np.zeros(4, np.float32)


def compile_error(kernel_or_body, **names):
    with pytest.raises(pg.CompileError) as caught:
        kernel = (
            kernel_or_body() if callable(kernel_or_body) else from_body(kernel_or_body, **names)
        )
        kernel.on("cpu").source(X, Y)
    return caught.value


@pytest.mark.parametrize(
    ("body", "line", "message", "hint"),
    [
        ("y[i] = sqr(2.0)", 3, "sqr is not defined", "Did you mean sqrt?"),
        ("y[i] = threadIdx.x", 3, "threadIdx is not defined", "Write thread_idx."),
        ("y[i] = v\nv = 1", 3, "v is read before", "v = 0"),
        ("for k in range(3):\n    y[i] = later\nlater = 1", 4, "later is read before", "later = 0"),
        ("y[i] = x[i]", 3, "not part of the array x", "x[i, j]"),
        ("y[i] = x[i, 0, 0]", 3, "x has 2 axes, but gets 3", "one index for each"),
        ("y[i] = x[i / 2, 0]", 3, "must be an integer, not a float", "// divides"),
        ("y[i] = x[i, 1:]", 3, "a number is needed here", "Index every axis"),
        ("y[i] = x.shap[0]", 3, "has no .shap", "Did you mean shape?"),
        ("y[i] = x.tobytes()", 3, "has no .tobytes", "such as .sum()"),
        ("y[i] = np.einsum('i->', x[i])", 3, "np.einsum cannot be called", "with @"),
        ("v = [k for k in range(i)]", 3, "known at compile time", "into sum"),
        ("v = (1, 2)\nv[0] = 3", 4, "no elements to assign", "np.array"),
        ("v = [0.0] * i", 3, "known at compile time", "np.zeros(n)"),
        ("s = shared(4, np.floating)", 3, "a type is needed", "f32"),
        ("y[i] = i64(i) + 2**63", 3, "does not fit in i64", "f64(...)"),
        ("print(s := shared(99, f32))", 3, "cannot show the 1-D array", "Show its elements"),
        ("print(f'{i:q}')", 3, "the format 'q' does not fit", ""),
        ("print(f'{i:{i}}')", 3, "width must be known at compile time", ""),
        ("print('%d' % i)", 3, "cannot format with %", "f-string"),
        ("print('a' if i else 'b')", 3, "between a string and a string", "Only numbers"),
        ("name = f'{i}'", 3, "an f-string as a value", "directly in a print"),
        ("y[i] = 'one'", 3, "not a string", "only at compile time"),
        ("y[i] = str(i)", 3, "str cannot be called", "only at compile time"),
        ("assert (i > 0, 'no')", 3, "always true", "Leave out the parentheses"),
        ("y[i] = sum(y[i])", 3, "sum() takes a row, a tuple", "subgroup.sum or atomic.add"),
        ("y[i] = np.random.rand()", 3, "np.random.rand cannot be called", "random.uniform(seed"),
        ("y[i] = random.random()", 3, "random has no .random", ".uniform, .normal"),
        ("y[i] = random.uniform(0.0, 1.0)", 3, "a seed and a counter", "scale the result"),
        ("y[i] = random.uniform(-1, 1)", 3, "all threads would get one number", "own counter"),
        ("y[i] = random.normal(0, 1)", 3, "all threads would get one number", "own counter"),
        ("y[i] = vec(x[0, i:]).x", 3, "rows of up to 16", "load(a, (i, start), width)"),
        ("y[i] = subgroup.shufle(i, 0)", 3, "subgroup has no .shufle", "Did you mean shuffle?"),
        ("y[i] = subgroup.lane()", 3, "cannot be called", "Leave out the parentheses"),
        ("y[i] = subgroup.sum(x[i, i:])", 3, "a number is needed here", "Index every axis"),
        ("atomic.add(y[i], 1)", 3, "missing a required argument", "atomic.add(a, index, v)"),
        ("atomic.add(y[i], 0, 1)", 3, "an array first, not an element", "index apart"),
        ("atomic.add(x, 0, 1)", 3, "a number is needed here", "Index every axis"),
        ("atomic.xor(y, i, 1)", 3, "cannot update y, which holds f32", "integers"),
        ("atomic.add(shared(1, i32), i, 0.5)", 3, "drop this float's fraction", "int(...)"),
        ("atomic.add(local(1, i32), i, 1)", 3, "no other thread can reach", "+="),
        ("y[i] = atomicAdd(y, i, 1)", 3, "atomicAdd is not defined", "atomic.add(a, index, v)"),
        ("y[i] = vec(1, width=17).x", 3, "2 to 16 items, not 17", "local array"),
        ("y[i] = load(y, i, i).x", 3, "width must be known at compile time", "Comptime"),
        ("y[i] = load(x, i, 2).x", 3, "needs 2 indices, but gets 1", "x.flat"),
        ("y[i] = vec(1, 2)", 3, "cannot hold a vector of 2", "y[i, :] = v"),
        ("y[i] = y[vec(0, 1)]", 3, "cannot hold a vector of 2", "sum(...)"),
        ("store(y, i, 1.0)", 3, "store() writes a vector", "y[index] = value"),
        ("v = vec(1, 2) + vec(1, 2, 3, 4)", 3, "lengths of 2 and 4 meet", "one length"),
        ("if vec(i, 2) > 1:\n    pass", 3, "not a vector of 2", "any(v) or all(v)"),
        ("y[i] = x.flat[i, 0]", 3, "x.flat takes one index", ""),
        ("y[i] = 'a'", 3, "not a string", ""),
        ("y[i] = thread_idx", 3, "three parts", "thread_idx.x"),
        ("barrier", 3, "no effect", "add ()"),
        ("y[i] == 1", 3, "no effect", "one ="),
        ("y += 1", 3, "whole array", "y[i]"),
        ("return y[i]", 3, "cannot return a value", "Store it"),
        ("y[i] = u32(i) + i32(i)", 3, "i32 and u32 meet", "cast"),
        ("y[i] = u32(i) * -3", 3, "does not fit in u32", "i64(...)"),
        ("y[i] = y[i] ^ 2", 3, "needs integers", "**"),
        ("y[i] = exp(1, 2)", 3, "takes 1 argument", "e to the power"),
        ("y[i] = clamp(1)", 3, "missing a required argument", "clamp(x, low, high)"),
        ("y[i] = bitcast(y[i], i64)", 3, "one size", "i64(v)"),
        ("s = shared(i + 1, f32)", 3, "known at compile time", "Comptime[int]"),
        ("s = shared(0, f32)", 3, "cannot be (0,)", "1 or more"),
        ("s = shared(4, 5)", 3, "a type is needed", "f32"),
        ("for k in unroll(range(len(y))):\n    pass", 3, "compile time", "Comptime"),
        ("for k in range(0, 4, 0):\n    pass", 3, "step of this range is 0", "negative step"),
        ("for k in range(y[i]):\n    pass", 3, "must be an integer", "int(...)"),
        ("a = x\nif i:\n    a = y\ny[i] = a.size", 5, "a is the 1-D array y here", "Only numbers"),
        ("y[i] = (1, 2)[2]", 3, "outside this tuple of 2", ""),
        ("a, b, c = x.shape", 3, "3 names cannot be unpacked", "one for each axis"),
        ("G[0] = 1", 3, "global array", "parameter"),
        ("y[i] = 10 ** 10 ** 10", 3, "more than 1,000 bits", "float"),
    ],
)
@pytest.mark.filterwarnings("ignore::SyntaxWarning")
def test_mistakes(body, line, message, hint):
    error = compile_error(body, G=np.zeros(3))
    assert error.line == line
    assert message in error.message
    assert hint in error.hint
    assert body.split("\n")[line - 3].strip() in str(error)


def test_mistakes_in_helpers_point_into_the_helper():
    def kernel(helper):
        return lambda: from_text(f"{helper}\ndef k(x, y):\n    y[index()] = f(y[0])")

    error = compile_error(kernel("def f(v):\n    return f(v - 1)"))
    assert (error.line, "cannot recurse" in str(error)) == (2, True)
    error = compile_error(kernel("def f(v):\n    if v > 0:\n        return 1"))
    assert (error.line, "some paths" in str(error)) == (1, True)


def test_the_caret_counts_characters_not_bytes():
    lines = str(compile_error("größe = 1; y[i] = größe + nope")).split("\n")
    assert lines[1].index("nope") == lines[2].index("^^^^")


def test_no_traceback_runs_through_the_compiler():
    with pytest.raises(pg.CompileError) as caught:
        from_body("y[i] = nope").on("cpu")(X, Y)
    assert len(caught.traceback) == 2


def test_a_function_without_text_is_refused():
    namespace = {}
    exec("def f(x): pass", namespace)
    with pytest.raises(pg.CompileError, match="text of f cannot be found"):
        pg.kernel(namespace["f"])


def test_language_functions_do_not_run_outside_kernels():
    with pytest.raises(pg.KernelError, match="only inside a kernel"):
        pg.index()


def nested(header, depth):
    lines = ["    " * n + header.format(n) for n in range(depth)]
    return "\n".join([*lines, "    " * depth + "y[i] += 1"])


@pytest.mark.parametrize(
    ("body", "limit"),
    [
        ("y[i] = 1\n" * 20_000, limits.MAX_SOURCE_CHARACTERS),
        (nested("if y[i] > {}:", 41), limits.MAX_NESTING),
        (nested("for k{} in range(2):", 13), limits.MAX_LOOP_NESTING),
        ("y[i] = " + "abs(" * 70 + "i" + ")" * 70, limits.MAX_EXPRESSION_NESTING),
        ("for k in unroll(range(10**18)):\n    pass", limits.MAX_UNROLL),
        (nested("for k{} in unroll(range(1000)):", 3), limits.MAX_STATEMENTS),
    ],
    ids=range(6),
)
def test_limits_are_stated(body, limit):
    assert f"{limit:,}" in str(compile_error(body))


@pytest.mark.parametrize(
    "body",
    [
        nested("if y[i] > -1 - {}:", limits.MAX_NESTING),
        nested("for k{} in range(i // 9, 1):", limits.MAX_LOOP_NESTING),
        "y[i] = " + "abs(" * 55 + "y[i] - 1" + ")" * 55,
        "\n".join(f"if i == {n + 9}:\n    return" for n in range(150)) + "\ny[i] = 1",
    ],
    ids=range(4),
)
def test_kernels_at_the_limits_run(backend, body):
    y = Y.copy()
    from_body(body).on(backend)(X, y)
    assert list(y) == [1] * 4
