"""Whatever is done to a kernel's text, it compiles or is refused on one of its lines.

PLAYGROUND_C_MUTATIONS sets how many damaged copies of each kernel are tried.
"""

import os
import random
import re

import numpy as np
import pytest
from corpus import CASES

import playground as pg

MUTATIONS = int(os.environ.get("PLAYGROUND_C_MUTATIONS", 1))
TOKEN = re.compile(r"\s*(?:[\w.]*\d[\w.]*|\w+|<<=?|>>=?|[-+*/&|^<>=!]=|\+\+|--|&&|\|\||->|::|\S)")
STRANGERS = """( ) [ ] { } < > ; , . * & :: ? : = # " ' 0 -1 1.5 99999999999 nullptr void auto const
    struct template typename operator sizeof return break case this float4 __shared__""".split()  # noqa: SIM905


def damaged(text, name, chance):
    """The damage falls on the kernel, or on the helpers just before it."""
    tokens = TOKEN.findall(text := re.sub("//.*", "", text))
    at = text.index(f"{name}(")
    start, end = max(at - 600, 0), text.index("\n}", at)
    first, last = (len(TOKEN.findall(text[:place])) for place in (start, end))
    i, j = chance.randint(first, last), chance.randint(first, last)
    match chance.randrange(12):
        case 0 | 1:
            del tokens[i : i + chance.randint(1, 3)]
        case 2 | 3:
            tokens[i], tokens[j] = tokens[j], tokens[i]
        case 4:
            tokens[i:i] = tokens[i : i + chance.randint(1, 4)] * chance.choice([1, 2, 300])
        case 5:
            del tokens[i:]
        case 6 | 7:
            tokens[i : i + chance.randint(0, 1)] = [f" {chance.choice(STRANGERS)} "]
        case _:  # one name for another, which mostly parses and so tries the types
            names = [n for n in range(first, last) if tokens[n].strip().isidentifier()]
            tokens[chance.choice(names)] = f" {tokens[chance.choice(names)].strip()}"
    return "".join(tokens)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES, ids=str)
def test_mutations(case):
    for seed in range(MUTATIONS):
        text = damaged(case.path.read_text("utf-8"), str(case), random.Random(f"{case} {seed}"))
        if "__global__" not in text:
            continue  # refused as a whole
        try:
            if kernel := pg.cuda_c(text).kernels.get(str(case)):
                case.call(lambda k, *args, **kwargs: k.on("sim").source(*args, **kwargs), kernel)
        except pg.LaunchError:
            pass  # the parameters no longer suit the arguments
        except pg.CompileError as error:
            assert error.span and 1 <= error.span.line <= text.count("\n") + 1, (seed, error)
        except Exception as error:
            error.add_note(f"Seed {seed} gave this text:\n{text}")
            raise


DEEP = 5000
RUNAWAYS = {
    "parentheses": ("", f"*y = {'(' * DEEP}1{')' * DEEP};"),
    "blocks": ("", "{" * DEEP + "}" * DEEP),
    "negations": ("", f"*y = {'!' * DEEP}*y;"),
    "casts": ("", f"*y = {'(int)' * DEEP}*y;"),
    "subscripts": ("", f"*y = {'y[' * DEEP}0{']' * DEEP};"),
    "sum": ("", f"*y = {'*y + ' * DEEP}1;"),
    "assignments": ("", f"{'*y = ' * DEEP}1;"),
    "choices": ("", f"*y = {'*y ? 1 : ' * DEEP}0;"),
    "ifs": ("", f"{'if (*y) ' * DEEP}*y = 1;"),
    "else ifs": ("", f"{'if (*y) *y = 1; else ' * DEEP};"),
    "initialisers": ("", f"int a[1] = {'{' * DEEP}1{'}' * DEEP};"),
    "declarators": ("", f"int {'(*' * DEEP}p{')' * DEEP};"),
    "axes": ("", f"int a{'[1]' * DEEP};"),
    "namespaces": ("namespace a {" * DEEP + "}" * DEEP, ""),
    "structs": ("".join(f"struct S{n} {{" for n in range(DEEP)) + "};" * DEEP, "S0 s;"),
    "arguments": ("template <class T> struct B { T t; };", f"{'B<' * DEEP}int{' >' * DEEP} b;"),
    "function template": (
        "template <int N> __device__ int f() { return f<N + 1>(); }",
        "*y = f<0>();",
    ),
    "branching template": (
        "template <long N> __device__ int f() { return f<2 * N>() + f<2 * N + 1>(); }",
        "*y = f<1>();",
    ),
    "class template": ("template <class T> struct G { G<G<T>> g; };", "G<int> g;"),
    "struct in itself": ("struct S { S s; };", "S s;"),
    "endless constexpr": ("constexpr int f(int n) { return f(n + 1); }", "int a[f(0)];"),
    "constexpr loop": ("constexpr int f() { while (true) {} return 1; }", "int a[f()];"),
    "branching constexpr": (
        "constexpr int f(int n) { return n ? f(n - 1) | f(n - 1) : 1; }",
        "int a[f(60)];",
    ),
    "doubling calls": (
        "__device__ int f0(int x) { return x + 1; }"
        + "".join(f"__device__ int f{n + 1}(int x) {{ return f{n}(f{n}(x)); }}" for n in range(40)),
        "*y = f40(*y);",
    ),
    "doubling structs": (
        "struct S0 { int a; };" + "".join(f"struct S{n + 1} {{ S{n} a, b; }};" for n in range(40)),
        "S40 s = {}, t = s;",
    ),
    "huge array": ("", "int a[1 << 30] = {1}; *y = a[*y];"),
    "huge constant": ("__constant__ int a[1LL << 40] = {1};", "*y = a[*y];"),
    "huge shift": ("", "int a[1 << 4000000000u];"),
    "long number": ("", f"*y = {'9' * DEEP};"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", RUNAWAYS)
def test_runaway_text_ends(name):
    before, body = RUNAWAYS[name]
    text = f"{before}\n__global__ void k(int *y) {{\n{body}\n}}"
    try:
        listing = pg.cuda_c(text).k[1, 1].on("sim").source(np.zeros(1, np.int32))
    except (pg.CompileError, pg.LaunchError) as error:
        assert error.span and 1 <= error.span.line <= 4
    else:
        assert listing.startswith("kernel k(")
