"""The C preprocessor: the standard's examples, places, files, limits, and agreement with gcc."""

import random
import re
import shutil
import subprocess

import pytest
from hypothesis import given, settings, strategies as st

from playground.compiler.cuda_c.preprocessor import preprocess
from playground.compiler.cuda_c.tokens import literal_bytes, read_source, tokenize
from playground.compiler.diagnostics import CompileError, Source, excerpt


def source(text):
    return Source("<cell>", text, "cuda")


def tokens(text, **options):
    return preprocess(source(text), **options).tokens


def expanded(text, **options):
    return " ".join(token.text for token in tokens(text, **options))


def refusal(text, **options):
    with pytest.raises(CompileError) as caught:
        tokens(text, **options)
    return caught.value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "k<<<a,b>>>(x->y...)>>=.5e+3f+1'000u",
            "k <<< a , b >>> ( x -> y ... ) >>= .5e+3f + 1'000u",
        ),
        ('a/* b\n */c // d\ne "/*" \'"\'', 'a c e "/*" \'"\''),
        ("lo\\\nng \\  \n+\\\n+ // more \\\ncomment\nend", "long ++ end"),
        ("\ufeff#define A \\\r\n\t1\r\nA\r\n", "1"),
        ("a and not b", "a && ! b"),
        ("#define A A + B\n#define B A\nA B", "A + A A + B"),
        ("#define f(x) x * g\n#define g(x) f(x)\nf(2)(9)", "2 * 9 * g"),
        ("#define f(x) [x]\nf + f\n(1) f((a, b))", "f + [ 1 ] [ ( a , b ) ]"),
        ("#define f (x)\nf(1)", "( x ) ( 1 )"),
        ("#define J(a, b) a ## b\nJ(x, 1) J(, y) J(z,) J(,) J(<, <)", "x1 y z <<"),
        ('#define S(x) #x\nS( a  +b "\\n" ) S()', '"a +b \\"\\\\n\\"" ""'),
        ("#define N 4\n#define S(x) #x\n#define T(x) S(x)\nS(N) T(N)", '"N" "4"'),
        ("#define P(f, ...) p(f, ##__VA_ARGS__)\nP(a) P(a, b, c)", "p ( a ) p ( a , b , c )"),
        ("#define P(rest...) p(rest)\nP() P(a, b)", "p ( ) p ( a , b )"),
        ("#define f(x) x\nf(a\n#ifdef f\nb\n#else\nc\n#endif\n)", "a b"),
        ("#define A 1\nA\n#undef A\nA", "1 A"),
        ("#if 0\nit's \"open\n#bogus\n#if 1/0\n#endif\n#elif 1\na\n#elif 1/0\nb\n#endif", "a"),
        ("#if defined(__CUDACC__) && !defined __CUDA_ARCH__\na\n#endif", "a"),
        ('#pragma unroll 4\n#\n#warning it\'s\n_Pragma("unroll") a', "a"),
        ("#define L __LINE__\n\nL __FILE__ __COUNTER__ __COUNTER__", '3 "<cell>" 0 1'),
        ("#include <stdio.h>\na", "a"),
    ],
)
def test_expansion(text, expected):
    assert expanded(text) == expected


@pytest.mark.parametrize(
    ("text", "value"),
    [
        (r'"a\n\0\x41\101\\\"é\u00e9"', 'a\n\0AA\\"éé'.encode()),
        (r"'\''", b"'"),
        ("'\"'", b'"'),
        (r"'\xff'", b"\xff"),
        ('R"x(a\\n)"\\\n)x"', b'a\\n)"\\\n'),
        ('u8""', b""),
    ],
)
def test_a_literals_value(text, value):
    (token,) = tokens(text)
    assert literal_bytes(token) == value


@pytest.mark.parametrize("text", [r'"\x100"', r'"\x"', r'"\ud800"', r'"\UFFFFFFFF"', r'"\777"'])
def test_an_escape_that_is_no_character(text):
    with pytest.raises(CompileError, match="is not a character"):
        literal_bytes(*tokens(text))


@pytest.mark.parametrize(
    ("text", "marked", "words"),
    [
        ("a /* b", "/*", "comment is never closed"),
        ('a "b;', '"b;', "quote is never closed"),
        ('R"(b', 'R"(b', "raw string is never closed"),
        ("a \u2212 b", "\u2212", "Type a plain - in its place"),
        ("int\u00a0a", "\u00a0", "Type a plain space"),
        ("#define\u00a0A 1", "\u00a0", "Type a plain space"),
        ("#include \u201ca.h\u201d", "\u201c", 'Type a plain "'),
        ('p("a\u201d);', '"a\u201d);', "closed by \u201d"),
        ("#ifdef A\n", "ifdef", "has no #endif"),
        ("#endif", "endif", "has no #if"),
        ("#if 1\n#else\n#elif 1\n#endif", "elif", "after #else"),
        ("#if 1 +\n#endif", "+", "needs a value"),
        ("#if A = 1\n#endif", "=", "write =="),
        ("#if 1.5\n#endif", "1.5", "whole numbers"),
        ("#if sizeof(int)\n#endif", "sizeof", "cannot call sizeof"),
        ("#if 1 % 0\n#endif", "%", "divides by zero"),
        ("#error too  small", "error", "#error too small"),
        ("#defin A", "defin", "Did you mean define?"),
        ("# add them", "add", "a comment starts with //"),
        ("#define f(int x) x", "x", "no types"),
        ("#define f(x) #y", "#", "before a macro's parameter"),
        ("#define f(x) x ##", "##", "each side"),
        ("#define f(x) x\nf(1, 2)", "f(1, 2)", "takes 1 argument, not 2"),
        ("#define f(x) x\nf(1", "f", "no closing )"),
        ("#define f(x) x ## +\nf(a)", "f(a)", "cannot join a and +"),
    ],
)
def test_mistakes_are_marked_and_explained(text, marked, words):
    error = refusal(text)
    line = error.span.source.line(error.line)
    assert line[error.span.column :].startswith(marked) and error.span.text == marked.strip()
    assert words in str(error)


def test_a_token_is_traced_through_macros_and_an_argument_keeps_its_place():
    text = "%%kernel\n#define AT(i) x[i]\n#define NEXT(i) AT(i + 1)\n\ty = NEXT(k);"
    found = {token.text: token.span for token in tokens(text, first_line=2)}
    assert (found["k"].text, found["k"].expansions) == ("k", ())
    assert [name for name, _ in found["+"].expansions] == ["NEXT"]
    assert excerpt(found["x"]) == [
        "  line 4 |     y = NEXT(k);",
        "                   ^^^^^^^",
        "  in the macro NEXT:",
        "  line 3 | #define NEXT(i) AT(i + 1)",
        "                           ^^",
        "  in the macro AT:",
        "  line 2 | #define AT(i) x[i]",
        "                         ^",
    ]


def test_given_macros_are_neither_changed_nor_traced():
    header = preprocess(source("#define PI 3\n#define E 2")).macros
    (token,) = tokens("#undef E\nPI", macros=header)
    assert (token.text, token.span.text, token.span.expansions) == ("3", "PI", ())
    assert "E" in header


def test_includes(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.h").write_bytes(
        b'\xef\xbb\xbf#pragma once\r\n#include "b.h"\r\na // \xe9\r\n'
    )
    (tmp_path / "lib/b.h").write_text("#define B b\nB")
    (tmp_path / "vector").write_bytes(b"\x7fELF\0")
    text = '#include "lib/a.h"\n#include <lib/a.h>\n#include <vector>\n#include "gone.h"\nB'
    (tmp_path / "main.cu").write_text(text)
    for result in (
        preprocess(read_source(tmp_path / "main.cu")),
        preprocess(source(text), folder=tmp_path),
    ):
        assert [token.text for token in result.tokens] == ["b", "a", "b"]
        assert [each.name[-3:] for each in result.sources[1:]] == ["a.h", "b.h"]
        assert [(name, span.line) for name, span in result.missing] == [("gone.h", 4)]
        assert excerpt(result.tokens[1].span)[-1].endswith("a.h)")


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "latin-1"])
def test_another_encoding_is_named(tmp_path, encoding):
    (tmp_path / "a.h").write_text('#define A 1\nchar* a = "é";', encoding)
    assert "UTF-8" in str(refusal('#include "a.h"', folder=tmp_path))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("".join(f"#define A{i} A{i + 1} A{i + 1}\n" for i in range(60)) + "A0", "tokens"),
        ("#define D(x) x x\n" + "D(" * 60 + "a" + ")" * 60, "tokens"),
        ("#define J(x) x##x\n#define D(x) J(x)\n" + "D(" * 60 + "a" + ")" * 60, "tokens"),
        ("#define S(x) #x\n#define D(x) S(x)\n" + "D(" * 60 + "a" + ")" * 60, "tokens"),
        ("".join(f"#define A{i} A{i + 1}\n" for i in range(999)) + "A0", "nested"),
        ("#define f(x) x\n" + "f(" * 200 + ")" * 200, "nested"),
        ("#if " + "(" * 999 + "\n#endif", "nested"),
        ('#include "self.h"', "nested"),
        (" " * 1_000_001, "longer than"),
    ],
    ids=range(9),
)
def test_limits(text, words, tmp_path):
    (tmp_path / "self.h").write_text('#include "self.h"')
    assert words in refusal(text, folder=tmp_path).message


PIECES = [
    *("\n#define A", "\n#define f(", "\n#define g(x, ...)", "\n#if ", "\n#ifdef ", "\n#elif "),
    *("\n#else", "\n#endif", "\n#undef ", "\n#include ", "\n#", "defined", "_Pragma", "__LINE__"),
    *("A", "f", "g", "x", "__VA_ARGS__", "...", "##", "/*", "*/", "//", 'R"(', "\\\n", "0x", "<<"),
    *" \n\t\r(),#\"'\\01?:/-<>\u201c\0",
]


@settings(max_examples=400, derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.characters(), max_size=30).map("".join))
def test_any_text_gives_tokens_or_a_compile_error(text):
    try:
        for token in tokens(text):
            assert token.text and 1 <= token.span.line <= text.count("\n") + 1
            if token.kind in ("char", "string"):
                literal_bytes(token)
    except CompileError as error:
        assert error.span is not None and str(error)


def random_condition(rng, depth):
    if not depth:
        leaves = "0 1 2 7 3u 017 0xffffffffffffffff 9223372036854775807 'a' X defined(X) true"
        return rng.choice(leaves.split())
    a, b, c = (random_condition(rng, rng.randrange(depth)) for _ in range(3))
    sign = rng.choice(["+", "-", "*", "&", "|", "^", "<", ">", "<=", ">=", "==", "!=", "&&", "||"])
    forms = [
        f"{a} {sign} {b}",
        f"({a} {sign} {b})",
        f"{rng.choice('-~!')} {a}",
        f"({a} ? {b} : {c})",
    ]
    forms += [
        f"{a} {rng.choice('/%')} (({b}) | 1)",
        f"({a} {rng.choice(['<<', '>>'])} (({b}) & 63))",
    ]
    return rng.choice(forms)


def random_program(rng):
    """Macros that use each other freely, and text that uses them."""
    arities = {name: rng.choice([None, 0, 1, 1, 2, "many"]) for name in "ABCDE"}

    def text(words, depth, quotable=()):
        parts = []
        for _ in range(rng.randrange(5)):
            name, choice = rng.choice("ABCDE"), rng.random()
            if choice < 0.4 and depth and arities[name] is not None:
                count = rng.randint(1, 3) if arities[name] == "many" else arities[name]
                parts.append(f"{name}({','.join(text(words, depth - 1) for _ in range(count))})")
            elif choice < 0.55:
                parts.append(name)
            elif choice < 0.62 and quotable:
                parts.append("#" + rng.choice(quotable))
            elif choice < 0.7 and quotable:
                parts.append(f"{rng.choice(words)} ## {rng.choice(words)}")
            elif choice < 0.75:
                parts.append(f"({text(words, 0)})")
            else:
                parts.append(rng.choice(words))
        return " ".join(parts)

    lines = [f"#undef {name}" for name in arities]
    for name, arity in arities.items():
        names = ["p", "__VA_ARGS__"] if arity == "many" else ["p", "q"][: arity or 0]
        head = "" if arity is None else f"({', '.join(names).replace('__VA_ARGS__', '...')})"
        tail = " t(p, ##__VA_ARGS__)" * (arity == "many" and rng.random() < 0.5)
        lines.append(f"#define {name}{head} {text([*names, *names, 'a', '1'], 1, names)}{tail}")
    condition = [f"#if {random_condition(rng, 4)}", "yes", "#else", "no", "#endif"]
    return "\n".join([*lines, *condition, text(["a", "b", "2"], 2), text(["a", '"\\n"'], 2), ";\n"])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@pytest.mark.parametrize("count", [500, pytest.param(10_000, marks=pytest.mark.exhaustive)])
def test_random_macros_agree_with_gcc(count):
    programs = [random_program(random.Random(seed)) for seed in range(count)]
    owners = [n for n, program in enumerate(programs) for _ in range(program.count("\n"))]
    # Later C++ can paste a name to a string, as a user-defined literal. We have none.
    command = ["g++", "-E", "-P", "-w", "-std=gnu++98", "-x", "c++", "-"]
    ran = subprocess.run(command, input="".join(programs), capture_output=True, text=True)
    refused = {owners[int(n) - 1] for n in re.findall(r"(?m)^<stdin>:(\d+):\d+: error", ran.stderr)}
    assert 0 < len(refused) < count / 2
    for n, (program, output) in enumerate(zip(programs, ran.stdout.split(";")[:-1], strict=True)):
        if n in refused:
            refusal(program)
        else:
            # The standard leaves open which spaces around a macro's expansion `#` keeps.
            theirs = [t.text.replace(" ", "") for line in tokenize(source(output)) for t in line]
            assert [t.text.replace(" ", "") for t in tokens(program)] == [*theirs, ";"], program
