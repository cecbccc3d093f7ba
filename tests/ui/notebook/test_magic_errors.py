"""A mistake shows the user's line, changes no array, and leaves no stale kernel."""

import pytest

import playground as pg
from playground.compiler.frontend import captures
from playground.compiler.frontend.context import Context
from playground.compiler.lowering.limits import MAX_SOURCE_CHARACTERS


def cell(statement, flags=""):
    return f"%%kernel {flags}\ndef k(x, y):\n    i = index()\n    {statement}\n"


@pytest.mark.parametrize("above", ["", "# One.\n", "\n\n# Three.\n\n"])
@pytest.mark.parametrize(
    ("statement", "kind", "marked"),
    [
        ("y[i] = x[i + 1]", pg.BoundsError, "x[i + 1]"),
        ("y[i] = expp(x[i])", pg.CompileError, "expp"),
        ("y[i] = 'größe' $ 2", pg.CompileError, "$"),
        ("y[i] = (x[i]", pg.CompileError, "("),
        ("break", pg.CompileError, "break"),
    ],
)
def test_lines_count_from_the_top_of_the_cell(notebook, above, statement, kind, marked):
    error = notebook.fail("\n" + above + cell(statement))
    assert isinstance(error, kind) and error.line == 4 + above.count("\n")
    assert notebook.underlined() == marked
    assert notebook["y"].tolist() == [-1] * 8


@pytest.mark.parametrize("statement", ["y[i] = expp(x[i])", "y[i] = = 1", "y[i] = x[i, i]"])
def test_a_kernel_that_failed_to_compile_raises_that_error_again(notebook, statement):
    notebook.run(cell("y[i] = 1"))
    first = notebook.fail(cell(statement))
    again = notebook.fail("k(x, y)")
    assert isinstance(again, pg.CompileError) and str(again) == str(first)


def test_a_failed_run_creates_no_output(notebook):
    notebook.run("del y")
    notebook.fail(cell("y[i] = x[i + 1]", "--ref x"))
    assert "y" not in notebook.variables and not notebook["k"].last.ok


def test_another_statement_raises_its_own_exception(notebook):
    notebook.run(cell("y[i] = 1"))
    error = notebook.fail(cell("y[i] = 2") + "n = 1 + 1 // 0\n")
    assert isinstance(error, ZeroDivisionError) and notebook.underlined() == "1 // 0"
    assert "ZeroDivisionError" in str(notebook.fail("k(x, y)"))


def test_a_reference_that_raises_in_a_function_names_that_line(notebook):
    notebook.run("def broken(v):\n    return v.shap")
    notebook.fail(cell("y[i] = 1", "--ref broken(x)"))
    assert notebook.underlined() == "broken(x)" and "return v.shap" in notebook.output


def test_calling_the_kernel_in_its_own_cell_is_explained(notebook):
    notebook.fail(cell("y[i] = 1") + "k(x, y)\n")
    assert "Move it to the next cell" in notebook.output


@pytest.mark.parametrize(
    ("text", "lesson"),
    [
        ("%%kernel\ny[0] = 1", "no def"),
        ("%%kernel\nasync def k(y): pass", "async"),
        (cell("y[i] = 1") + "#" * MAX_SOURCE_CHARACTERS, "the limit is"),
        (cell("y[i] = " + "(" * 500 + "1" + ")" * 500), "nested"),
        (cell("y[i] = " + "-" * 20_000 + "1"), "too deeply"),
    ],
    ids=["no def", "async", "long", "brackets", "deep"],
)
def test_cells_that_hold_no_usable_kernel(notebook, text, lesson):
    assert isinstance(notebook.fail(text), pg.CompileError) and lesson in notebook.output
    assert notebook["y"][0] == -1


def test_a_bad_argument_names_its_parameter(notebook):
    notebook.run("y.flags.writeable = False")
    assert isinstance(notebook.fail(cell("y[i] = x[i]")), pg.LaunchError)
    assert "read-only" in notebook.output


@pytest.mark.parametrize(
    ("statement", "flags", "shown"),
    [
        ("y[i] = x[i + 1]", "", "BoundsError"),
        ("y[i] = = 1", "", "CompileError"),
        ("y[i] = 1", "--nonsense", "LaunchError"),
        ("y[i] = 1", "", "raised no error"),
    ],
)
def test_expect_error_lets_the_notebook_go_on(notebook, statement, flags, shown):
    assert shown in notebook.run(cell(statement, f"{flags} --expect-error"))


@pytest.mark.parametrize("mode", ["Plain", "Minimal", "Context", "Verbose"])
@pytest.mark.parametrize(
    "text", [cell("y[i] = oops"), cell("y[i] = x[i + 1]"), cell("y[i] = 1") + "1 / 0"]
)
def test_an_error_keeps_its_lines_in_every_traceback_mode(notebook, mode, text):
    notebook.run(f"%xmode {mode}")
    notebook.fail(text)
    message, line, caret, *_ = notebook.output.split("\n")
    assert "Error: " in message and "line" not in message
    assert line.startswith("  line ") and set(caret) == {" ", "^"}


def doubling(count, language):
    """Helpers that each call the one before twice."""
    if language == "python":
        helpers = [f"def h{n + 1}(v):\n    return h{n}(v) + h{n}(v)\n" for n in range(count)]
        kernel = f"def k(x, y):\n    if x[0] == 0:\n        y[index()] = h{count}(x[index()])\n"
        return "%%kernel --on sim\ndef h0(v):\n    return v\n" + "".join(helpers) + kernel
    helpers = [
        f"fn h{n + 1}(v: f32) -> f32 {{ return h{n}(v) + h{n}(v); }}\n" for n in range(count)
    ]
    return f"""%%kernel --lang wgsl
@group(0) @binding(0) var<storage, read_write> y: array<f32>;
fn h0(v: f32) -> f32 {{ return v; }}
{"".join(helpers)}@compute @workgroup_size(1) fn k() {{ y[0] = h{count}(y[0]); }}"""


def test_helpers_that_multiply_are_refused_without_being_inlined(notebook, monkeypatch):
    steps, count = [], Context.count_step
    monkeypatch.setattr(Context, "count_step", lambda *given: steps.append(count(*given)))
    assert "more than 20,000 statements" in str(notebook.fail(doubling(30, "python")))
    assert len(steps) < 2_000
    notebook.run(doubling(10, "python"))
    assert notebook["y"].tolist() == [1024 * n for n in range(8)]


def test_wgsl_functions_that_multiply_are_refused(notebook, both_backends):
    assert "2,147,483,648 calls" in str(notebook.fail(doubling(30, "wgsl")))


def test_the_items_of_vectors_count_towards_the_limit(notebook, monkeypatch):
    monkeypatch.setattr("playground.compiler.frontend.context.MAX_EXPRESSIONS", 500)
    text = cell("v = vec(x[i], width=16)\n    for k in unroll(range(20)): v *= v\n    y[i] = v[0]")
    assert "more than 500 names, numbers and operations" in str(notebook.fail(text))


@pytest.mark.slow
def test_a_table_is_not_converted_again_in_each_unrolled_trip(notebook, monkeypatch):
    converted, convert = [], captures.from_python
    monkeypatch.setattr(captures, "from_python", lambda *a: converted.append(1) or convert(*a))
    text = cell("y[i] = 0\n    for k in unroll(range(50)): y[i] += TABLE[i + k] - TABLE[k]")
    for factor in (1, 2):
        notebook.run(f"TABLE = [{factor} * n for n in range(100)]")
        notebook.run(text)
        assert notebook["y"].tolist() == [50 * factor * n for n in range(8)]
    assert len(converted) < 100 * 50


def test_tuples_that_multiply_are_refused(notebook):
    text = cell("t = 1, 2\n" + "    t = t, t\n" * 30 + "    y[i] = 1")
    assert "t holds more than 20,000 items" in str(notebook.fail(text))
