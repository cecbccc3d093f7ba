"""Tab and Shift+Tab in `%%kernel` cells. In each text, ¦ is the cursor."""

import pytest
from IPython.core.completer import provisionalcompleter, rectify_completions

import playground as pg
from playground.compiler.language import NAMES, Namespace
from playground.teaching.exercise import MADE
from playground.ui.notebook import assistance
from playground.ui.notebook.assistance import Assistant
from playground.ui.notebook.flags import FLAGS
from playground.ui.notebook.scope import Scope

BODY = "%%kernel\ndef k(x, y):\n    "


@pytest.fixture
def complete(notebook):
    def complete(marked):
        """The line at the cursor, as each completion would leave it."""
        text, at = marked.replace("¦", ""), marked.index("¦")
        with provisionalcompleter():
            found = list(rectify_completions(text, notebook.shell.Completer.completions(text, at)))
        return [(text[: each.start] + each.text).split("\n")[-1].strip() for each in found]

    return complete


@pytest.fixture
def explain(notebook):
    assistant = Assistant(Scope(notebook.shell))
    return lambda marked: assistant.help(marked.replace("¦", ""), marked.index("¦"))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("--bl¦", ["--block"]),
        ("--ex¦", ["--exercise", "--expect-error"]),
        ("--ref 'a - b' --no¦", ["--ref 'a - b' --no-check"]),
        ("--r¦ --rtol 1", ["--ref"]),
        ("--on ¦", ["--on browser", "--on cpu", "--on cuda", "--on sim", "--on wgsl"]),
        ("--on wgsl,c¦", ["--on wgsl,cpu", "--on wgsl,cuda"]),
        ("--on wgsl, s¦", ["--on wgsl, sim"]),
        ("--on='w¦", ["--on='wgsl"]),
        ("--lang w¦", ["--lang wgsl"]),
        ("--ref np.tanh¦", ["--ref np.tanh"]),
    ],
)
@pytest.mark.parametrize("above", ["", "# größe 😀\r\n\r\n  "])
def test_flags_and_their_values(complete, above, typed, expected):
    found = complete(f"{above}%%kernel {typed}\ndef k(x): pass")
    assert found == [f"%%kernel {line}" for line in expected]


def test_after_a_value_come_the_flags_not_yet_given(complete):
    offered = {line.split()[-1] for line in complete("%%kernel --check --on cpu ¦")}
    assert offered == set(FLAGS) - {"--on", "--check"}


@pytest.mark.parametrize("typed", ["--ref 'x --bl¦", "--ref (x, --bl¦", "--check # --bl¦"])
def test_no_flag_is_offered_in_a_string_a_bracket_or_a_comment(complete, typed):
    assert not any(line.endswith("--block") for line in complete(f"%%kernel {typed}"))


def test_exercises_by_name(complete, monkeypatch, tmp_path):
    pg.Exercise("zig-zag", inputs=lambda rng, n: {}, ref=lambda: {})
    try:
        assert complete("%%kernel --exercise zig-z¦") == ["%%kernel --exercise zig-zag"]
        monkeypatch.setenv("PLAYGROUND_EXERCISES", str(tmp_path / "missing.py"))
        assert "%%kernel --exercise zig-zag" not in complete("%%kernel --exercise zig-z¦")
    finally:
        del MADE["zig-zag"]


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("atomic.a¦", ["atomic.add", "atomic.and_"]),
        ("i = 1 + thread_idx.¦", [f"i = 1 + thread_idx.{axis}" for axis in "xyz"]),
        ("y['😀', subgroup.la¦]", ["y['😀', subgroup.lane"]),
        ("barr¦", ["barrier"]),
        ("unrolled = 1\n    unr¦", ["unroll", "unrolled"]),
        ("whi¦", ["while"]),
        ("wh¦", ["where", "while"]),
        ("x.itemsi¦", ["x.itemsize"]),
    ],
)
def test_language_names(complete, typed, expected):
    assert complete(BODY.replace("x, y", "a, y") + typed) == expected


@pytest.mark.parametrize(
    "text",
    [
        "def k(x):\n    barr¦",
        "%%time\ndef k(x):\n    barr¦",
        "x = 1\n%%kernel\ndef k(x):\n    barr¦",
        "%%kernel\nbarr¦",
        "%%kernel --lang wgsl\ndef k(x):\n    barr¦",
        BODY + "# barr¦",
        BODY + "print('barr¦",
        BODY + "x.barr¦",
    ],
)
def test_language_names_are_offered_nowhere_else(complete, text):
    assert not any(line.endswith("barrier") for line in complete(text))


def test_every_language_name_has_help():
    for name, thing in NAMES.items():
        members = [key for key in vars(thing) if key[0] != "_"] if type(thing) is Namespace else []
        for whole in (name, *(f"{name}.{member}" for member in members)):
            assert whole in assistance.language()[whole].help


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (BODY + "atomic.a¦dd(y, 0, 1)", "atomic.add(a, index, v): adds v to a[index]."),
        (BODY + "atomic.add(y, ¦", "atomic.add(a, index, v): adds v to a[index]."),
        (BODY + "y[0] = fma¦", "fma(a, b, c): a * b + c, rounded once or twice."),
        (BODY + "thread_idx.y¦", "thread_idx.y: this thread's position in its block, along y."),
        ("%%kernel --ze¦ro y --check", "--zero counts: arrays to clear first."),
        ("%%kernel --zero y¦ --check", "--zero counts: arrays to clear first."),
        ("# note\n%%kernel --zero y ¦--no-check", "--no-check: do not check for races."),
        (BODY + "np.exp¦", None),
        (BODY + "x¦", None),
        ("exp¦", None),
        ("%%ker¦nel --check", None),
        ("%%kernel --lang wgsl\nfn f() { exp¦", None),
    ],
)
def test_help(explain, text, expected):
    assert explain(text) == expected


def test_help_lists_the_flags_and_the_back_ends(explain):
    assert [line.split()[0].rstrip(":") for line in explain("%%kernel ¦").split("\n")] == [*FLAGS]
    assert "sim: the simulator" in explain("%%kernel --on¦")


def test_a_function_of_the_users_keeps_its_own_help(notebook, explain):
    notebook.run("def clamp(v): return v")
    assert explain(BODY + "clamp¦") is None
    notebook.run("from numpy import random")
    assert explain(BODY + "random.normal¦").startswith("random.normal(seed, counter)")


def test_a_cuda_c_cell_gets_cudas_names_and_not_pythons(complete, explain):
    body = "%%kernel --lang cuda\n__global__ void k(float* prices) {\n    "
    assert complete(body + "__syncw¦") == ["__syncwarp"]
    assert complete(body + "blockIdx.¦") == ["blockIdx.x", "blockIdx.y", "blockIdx.z"]
    assert {"prices", "printf"} <= set(found := complete(body + "pri¦")) and "print" not in found
    assert "float atomicAdd(float* address, float value)" in explain(body + "atomicAdd(¦")
    assert explain(body + "barrier¦") is None
