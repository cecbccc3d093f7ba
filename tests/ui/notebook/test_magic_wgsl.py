"""`%%kernel --lang wgsl` in a real IPython."""

import numpy as np
import pytest

import playground as pg

BODY = """
struct Params { alpha: f32 }
@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
override SIZE = 4u;
@compute @workgroup_size(SIZE)
fn scale(@builtin(global_invocation_id) id: vec3u) {
    if (id.x < arrayLength(&y)) { y[id.x] = params.alpha * x[id.x]; }
}
"""


@pytest.fixture
def notebook(notebook, both_backends):
    notebook.run("alpha = 2.0")
    return notebook


def cell(flags="", body=BODY):
    return f"%%kernel --lang wgsl {flags}{body}"


def test_it_runs_writes_back_and_leaves_a_callable(notebook):
    assert "pass" in notebook.run(cell("--ref alpha * x"))
    x, y, report = notebook["x"], notebook["y"], notebook.report("scale")
    np.testing.assert_array_equal(y, 2 * x)
    assert {c.name: c.comptime for c in report.controls} == {"SIZE": True, "alpha": False}
    (run,) = report.rerun({"alpha": 5, "SIZE": 8}).runs
    assert run.verdict == "pass" and run.launch.startswith("1 workgroup of 8")
    notebook["scale"].grid(1)(x, y, {"alpha": 3})
    assert y.tolist() == [0, 3, 6, 9, 8, 10, 12, 14]


@pytest.mark.parametrize("value", ["{'alpha': 3.0}", "Named(3.0)", "Data(3.0)"])
def test_a_struct_comes_before_variables_and_follows_the_controls(notebook, value):
    notebook.run(f"""
        import collections, dataclasses
        Named = collections.namedtuple("Named", "alpha")
        Data = dataclasses.make_dataclass("Data", ["alpha"], frozen=True)
        params = {value}
    """)
    notebook.run(cell("--ref x * " + ("params['alpha']" if "{" in value else "params.alpha")))
    assert notebook["y"][1] == 3 and notebook["scale"].last.ok
    assert notebook.report("scale").rerun({"alpha": 7.0}).runs[0].verdict == "pass"


def test_a_created_output_has_the_dtype_of_its_binding(notebook):
    notebook.run(cell("--args y=result, alpha=4 --ref 4 * x.astype(float)"))
    assert notebook["result"].dtype == np.float32 and notebook["scale"].last.ok


def test_unwritten_partial_zero_and_accumulation(notebook):
    assert "4 of 8 elements of y were never written" in notebook.run(cell("--over 4"))
    notebook.run(cell("--grid 1 --partial --ref np.where(x < 4, 2 * x, -1)"))
    assert notebook["scale"].last.ok
    adding = BODY.replace("] = ", "] += ")
    assert "goes on from" in notebook.run(cell("", adding))
    notebook.run(cell("--zero y --ref 2 * x --rtol 0 --atol 0", adding))
    assert notebook["scale"].last.ok


def test_define_and_missing_values(notebook):
    notebook.run(cell("--define"))
    assert notebook["scale"].last is None
    notebook.run("del alpha")
    assert "alpha has no value" in notebook.run(cell())


@pytest.mark.parametrize(
    ("flags", "marked", "words"),
    [
        ("--on wgsl,cpu", "cpu", "only on wgsl"),
        ("--check", "--check", "cannot be checked for races"),
        ("--block 8", "8", "@workgroup_size"),
        ("--args x=x.astype(float)", "x", "astype(np.float32)"),
        ("--args params={'alfa': 1, 'b': 2}", "alpha", "no field alpha"),
        ("--args SIZE=1.5", "SIZE", "is a float"),
    ],
)
def test_what_cannot_apply_says_why(notebook, flags, marked, words):
    assert isinstance(notebook.fail(cell(flags)), pg.LaunchError)
    assert words in notebook.output and notebook.underlined() == marked


def test_a_compile_error_counts_from_the_top_and_replaces_the_shader(notebook):
    notebook.run(cell())
    broken = BODY.replace("* x[", "* /* é */ z[")
    error = notebook.fail("# A comment\n\n" + cell("", broken))
    assert (type(error), error.line, notebook.underlined()) == (pg.CompileError, 11, "z")
    with pytest.raises(pg.CompileError, match="`z`"):
        notebook["scale"](notebook["x"], notebook["y"], alpha=1)
    assert "CompileError" in notebook.run(cell("--expect-error", broken))


def test_entry_chooses_among_several(notebook):
    body = f"{BODY}@compute @workgroup_size(8)\nfn ones(@builtin(local_invocation_index) i: u32) {{"
    body += " y[i] = 1; }"
    assert "pass" in notebook.run(cell("--entry scale --ref alpha * x", body))
    assert "ones" not in notebook.variables and "does not run" not in notebook.output
    assert "add --entry scale" in notebook.run(cell("--grid 1 --ref 1", body))
    assert notebook["y"].tolist() == [1] * 8
    assert "no compute entry point scal" in str(notebook.fail(cell("--entry scal", body)))
    assert notebook.underlined() == "scal" and notebook["ones"].last.ok
