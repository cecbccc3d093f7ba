"""Host code: its library, and the mistakes that end a program."""

import _thread
import io
import re
import shutil
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from playground.compiler.cuda_c import tree
from playground.compiler.cuda_c.scopes import Overloads
from playground.compiler.cuda_c.tokens import read_source
from playground.compiler.cuda_c.unit import parse
from playground.compiler.diagnostics import CompileError, Source
from playground.devices import host_memory
from playground.programs import cuda_runtime, launches, libc, streams
from playground.programs.process import find_external
from playground.programs.program import HEADERS, Program

LIBRARY = sorted((Path(__file__).parent / "library").glob("*.cu"))
CORPUS = sorted((Path(__file__).parents[1] / "cuda_c/corpus/programs").glob("*.cu"))
each_library_program = pytest.mark.parametrize("path", LIBRARY, ids=lambda path: path.stem)


@each_library_program
def test_the_library(path, compiled, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ran = run(path.read_text("utf-8"), compiled=compiled)
    assert (ran.error, ran.err, ran.status) == (None, "", 0)
    assert ran.out == path.with_suffix(".txt").read_text("utf-8")


@pytest.mark.exhaustive
@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
@each_library_program
def test_the_expected_output_is_that_of_gcc(path, tmp_path):
    command = ["g++", "-x", "c++", "-w", "-ffp-contract=off", path, "-o", tmp_path / "program"]
    subprocess.run(command, check=True)
    printed = subprocess.check_output([tmp_path / "program"], cwd=tmp_path)
    assert printed == path.with_suffix(".txt").read_bytes()


def test_every_external_is_implemented_and_every_body_parses():
    library = parse(Source("<test>", "", "cuda"), headers=HEADERS).scope.parent
    sets = [each for each in library.names.values() if isinstance(each, Overloads)]
    functions = [f for each in sets for f in each.functions if isinstance(f, tree.Function)]
    own = [f for f in functions if "device.h" not in f.span.source.name]
    assert len(own) > 150
    libraries = libc.Libc, streams.Streams, cuda_runtime.Runtime, launches.Launches
    for function in own:
        if function.parse_body:
            assert function.body
        else:
            assert find_external(function.name, libraries)


def test_the_headers_error_codes_are_those_that_have_words():
    library = parse(Source("<test>", "", "cuda"), headers=HEADERS).scope.parent
    codes = library.names["cudaError"].enumeration.scope.names
    assert {n: c.value for n, c in codes.items()} == {s.name: s.code for s in cuda_runtime.Status}


MISTAKES = {
    "null": ("int *p = NULL;\n p[3] = 1; /*!*/", "writes through a null pointer"),
    "overrun": (
        "float *p = (float*)malloc(10);\n for (int i = 0; i < 10; i++)\n p[i] = 0; /*!*/",
        "writes past the end of the 10 bytes from malloc on line 2",
    ),
    "element": ("int a[4], b[4] = {};\n return a[4]; /*!*/", r"local variable a .*element 4, and"),
    "underrun": ("int *p = new int[4];\n return p[-1]; /*!*/", r"before the start of .* new\[\]"),
    "global": ("static char s[2];\n s[2] = 1; /*!*/", r"variable s \(2 bytes, line 2\)"),
    "far": ("int a[4] = {};\n return a[2000000000]; /*!*/", "points to nothing|past the end"),
    "wild": ("int *p = (int*)0xdeadbeefcafe1234;\n return *p; /*!*/", "points to nothing"),
    "freed": (
        "int *p = (int*)malloc(8);\n free(p);\n malloc(8);\n return *p; /*!*/",
        "freed.*malloc on line 2, which line 3 has freed",
    ),
    "freed long ago": (
        "char *p = new char; delete p;\n for (int i = 0; i < 16400; i++) delete new char;"
        "\n char *q = new char; return *p; /*!*/",
        "freed long ago",
    ),
    "twice": ("int *p = new int;\n delete p;\n delete p; /*!*/", "freed already.*line 3"),
    "mismatched": ("int *p = new int[2];\n delete p; /*!*/", r"Only delete\[\] frees that"),
    "device free": ("int *p; cudaMalloc(&p, 4);\n free(p); /*!*/", "Only cudaFree frees that"),
    "stack free": ("int a[2];\n free(a); /*!*/", "needs no freeing"),
    "inner free": ("char *p = (char*)malloc(4);\n free(p + 1); /*!*/", r"\+1 bytes from the start"),
    "dangling": (
        "auto make = [] { int gone = 1; return &gone; };\n auto use = [](int *p) { int b[1] = {};"
        "\n return *p + b[0]; }; /*!*/\n return use(make());",
        r"pointer to gone \(line 2\), whose function has returned",
    ),
    "device": (
        "float *d;\n cudaMalloc(&d, 16);\n d[0] = 1; /*!*/",
        "writes device memory from host code.*cudaMalloc on line 3",
    ),
    "device memset": (
        "char *d; cudaMalloc(&d, 4);\n memset(d, 0, 4); /*!*/",
        "memset writes device",
    ),
    "memcpy": ("int a[2], b[1];\n memcpy(b, a, sizeof a); /*!*/", "memcpy writes past the end"),
    "string": ("char s[2] = {'a', 'b'};\n puts(s); /*!*/", "puts reads past the end"),
    "vector": ("std::vector<int> v(3);\n v[3] = 1; /*!*/", "index 3 is outside"),
    "library": (
        "int a[2];\n std::fill(a, a + 3, 0); /*!*/",
        "past the end of the local variable a",
    ),
    "regrown": (
        "std::vector<int> v(1); int *p = &v[0];\n v.resize(99);\n return *p; /*!*/",
        "line 3 has freed.*moves its elements",
    ),
    "variable array": ("int n = 2; int a[n];\n a[n] = 0; /*!*/", r"variable a \(8 bytes"),
    "huge": ("int n = -1;\n new char[n]; /*!*/", "no room for 18,446,744,073,709,551,615 bytes"),
    "function": ("int (*f)(int) = NULL;\n return f(1); /*!*/", "leads to no host function"),
    "assert": ("int n = 1;\n assert(n == 2); /*!*/", "an assert failed: n == 2"),
    "throw": ('\n throw std::runtime_error("too " + std::to_string(9)); /*!*/', "program: too 9"),
    "abort": ("\n abort(); /*!*/", "called abort"),
    "format": ('\n printf("%d %d", 1); /*!*/', "no value for its %d"),
    "file": ('FILE *f = fopen("absent/x", "r");\n fgetc(f); /*!*/', "this file is null"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_ends_the_program_on_its_line(name, compiled, run):
    body, words = MISTAKES[name]
    ran = run(f'int main() {{ printf("before");\n{body}\n puts("after"); }}', compiled=compiled)
    assert re.search(words, str(ran.error), re.DOTALL)
    assert ([ran.error.line], ran.out) == (ran.marked, "before")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("int down(int n) { return down(n + 1); } /*!*/\nint main() { down(0); }", "too deeply"),
        ("int main() { /*!*/\n float a[3000000]; a[0] = 1; }", "more than 8 MiB"),
    ],
)
def test_the_stack_has_a_limit(text, words, compiled, run):
    ran = run(text, compiled=compiled)
    assert words in ran.error.message and [ran.error.line] == ran.marked


def test_recursion_within_the_limit_works(compiled, run):
    text = """int sum(int n) { int own[1] = {n}; return n ? sum(n - 1) + own[0] : 0; }
    int main() { printf("%d", sum(5000)); }"""
    assert run(text, compiled=compiled).out == "12502500"


@pytest.mark.needs("threads")
@pytest.mark.parametrize("endless", ["for (;;) {}", "many(99);"])
def test_an_interrupt_stops_host_code(endless, compiled, run, monkeypatch, request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    timer = threading.Timer(0.05, _thread.interrupt_main)
    monkeypatch.setattr(libc.Libc, "entropy", lambda _: timer.start() or 0)
    text = "long many(int n) { return n < 2 ? n : many(n - 1) + many(n - 2); }"
    with pytest.raises(KeyboardInterrupt):
        run(f"{text} int main() {{ __entropy(); {endless} }}", compiled=compiled)


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ('int zero = 0; printf("%d", 1 / zero);', "divided by zero"),
        ("std::vector<int> v; v.reserve(2); v[1] = 0;", "outside this vector of 0"),
        ('printf("%d", 1.5);', "%d is given a float"),
        ('printf("%f", 1);', "%f is given an integer"),
    ],
)
def test_what_c_leaves_undefined_is_an_error_but_the_program_goes_on(
    statement, words, compiled, run
):
    ran = run(f'int main() {{\n{statement} /*!*/\nputs("on"); }}', compiled=compiled)
    (problem,) = ran.problems
    assert words in problem.message and [problem.spans[0].line] == ran.marked
    assert ran.out.endswith("on\n") and ran.status == 1


def test_memory_has_a_limit(run, monkeypatch):
    monkeypatch.setattr(host_memory, "spare_bytes", lambda: 1_000_000)
    text = """int main() { void *a, *b;
        printf("%d ", cudaMalloc(&a, 600000)); printf("%d ", cudaMalloc(&b, 600000));
        printf("%d ", malloc(600000) == NULL);
        cudaFree(a); printf("%d", cudaMalloc(&b, 600000)); }"""
    ran = run(text)
    assert (ran.out, ran.status) == ("0 2 1 0", 0) and "of the 1,000,000" in ran.err


def test_a_loop_of_temporary_containers_holds_no_more_memory(run):
    text = """std::vector<int> make() { std::vector<int> v(9); return v; }
    int main() { size_t spare[3], all; std::vector<int> v; std::string s;
        for (size_t &each : spare) {
            v = make(); s = "n" + std::to_string(1) + "!"; std::cout << s + " ";
            cudaMemGetInfo(&each, &all);
        }
        printf("%zu", spare[1] - spare[2]); }"""
    assert run(text).out == "n1! n1! n1! 0"


def test_arguments_input_and_status(compiled, run):
    text = """int main(int argc, char **argv) {
        int a, b; scanf("%d", &a); std::cin >> b; std::cerr << argv[1] << (argv[argc] == NULL);
        exit(a + b + argc); }"""
    ran = run(text, compiled=compiled, arguments=["p", "é"], stdin=io.BytesIO(b"3\r\n 4"))
    assert (ran.out, ran.err, ran.status) == ("", "é1", 9)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("int main() {\n return threadIdx.x; /*!*/\n }", "host code has no threadIdx"),
        (
            "__device__ int f() { return 1; }\nint main() { f(); } /*!*/",
            "only device code can call f",
        ),
        ("int main() {\n __syncthreads(); /*!*/\n }", "only device code can call __syncthreads"),
        ("struct S {};\nint main() { S s[2];\n std::sort(s, s + 2); } /*!*/", "S"),
        ("int main() {\n std::map<int, int> m; /*!*/\n }", "std::map is not supported"),
        ("int main() {\n thrust::device_vector<int> v; /*!*/\n }", "Thrust is not supported"),
    ],
)
def test_what_cannot_be_compiled_is_refused_on_its_line(text, words, run):
    ran = run(text)
    assert isinstance(ran.error, CompileError) and words in ran.error.message
    assert [ran.error.line] == ran.marked


@pytest.mark.slow
@pytest.mark.parametrize("path", CORPUS, ids=lambda path: path.stem)
def test_the_corpus_without_llvm(path, capsys):
    """`test_corpus_programs` runs it with LLVM, on each back end."""
    assert Program(read_source(path), backend="sim", compiled=False).run().status == 0
    assert capsys.readouterr().out == path.with_suffix(".out").read_text("utf-8")
