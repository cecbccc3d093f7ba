"""What a `%%kernel` cell runs, and what it leaves in the notebook."""

import gc
import weakref

import numpy as np
import pytest

import playground as pg
from playground.devices import registry
from playground.runtime.trial import Trial

DOUBLE = "def double(x, y):\n    i = index()\n    y[i] = 2 * x[i]\n"
SCALE = "def scale(x, y, alpha=1.0):\n    i = index()\n    y[i] = alpha * x[i]\n"
INCREMENT = "def increment(x):\n    i = index()\n    x[i] += 1\n"
NEW_OUTPUT = "def add(x, out):\n    i = index()\n    out[i] += x[i]\n"


def test_the_cell_leaves_the_result_the_kernel_and_the_comparison(notebook, both_backends):
    y, names = notebook["y"], set(notebook.variables)
    table = notebook.run(f'%%kernel --ref "2 * x"\n{DOUBLE}')
    assert notebook["y"] is y and y.tolist() == [0, 2, 4, 6, 8, 10, 12, 14]
    assert notebook["double"].last.ok and list(notebook["double"].last.runs) == both_backends
    assert set(notebook.variables) - names == {"double"}
    assert table.count("pass") == 2 and "rtol" in table
    notebook.run("double(y, y)")
    assert y[1] == 4


def test_an_in_place_kernel_is_applied_once(notebook, both_backends):
    assert "goes on from" in notebook.run(f"%%kernel --ref x + 1\n{INCREMENT}")
    assert notebook["x"].tolist() == list(range(1, 9)) and notebook["increment"].last.ok


def test_zero_clears_first(notebook, backend):
    assert "accumulate" not in notebook.run(f"%%kernel --on {backend} --zero x\n{INCREMENT}")
    assert notebook["x"].tolist() == [1] * 8


def test_an_edit_that_writes_half_fails_though_the_old_values_are_right(notebook, backend):
    flags = f"%%kernel --on {backend} --ref 2*x"
    half = DOUBLE.replace("    y[i]", "    if i < 4:\n        y[i]")
    notebook.run(f"{flags}\n{DOUBLE}")
    assert "4 of 8 elements of y were never written" in notebook.run(f"{flags}\n{half}")
    assert not notebook["double"].last.ok and notebook["y"][7] == 14
    notebook.run(f"{flags} --partial\n{half}")
    assert not notebook["double"].last.ok and notebook["y"][7] == -1
    notebook.run("y = 2 * x")
    notebook.run(f"{flags} --partial\n{half}")
    assert notebook["double"].last.ok


@pytest.mark.slow
def test_a_mismatch_is_written_back_and_does_not_stop_the_notebook(notebook, backend):
    assert "fail" in notebook.run(f"%%kernel --on {backend} --ref 3*x\n{DOUBLE}")
    assert notebook["y"][1] == 2


def test_results_go_back_into_views_and_tensors(notebook, backend):
    notebook.run("import playground as pg\nm = np.zeros((8, 3), '>f4')")
    notebook.run(f"%%kernel --on {backend} --args x, m[::-1, 1]\n{DOUBLE}")
    assert notebook["m"][::-1].T.tolist() == [[0] * 8, list(range(0, 16, 2)), [0] * 8]
    notebook.run(f"y = pg.tensor(y, on={backend!r})")
    notebook.run(f"%%kernel --on {backend} --ref 2*x\n{DOUBLE}")
    assert notebook["y"].numpy()[1] == 2


@pytest.mark.parametrize(
    ("setup", "flags", "alpha", "origin"),
    [
        ("", "", 1, "default"),
        ("alpha = 3.0", "", 3, "notebook variable"),
        ("alpha = 3.0", "--args alpha=alpha + 1", 4, "--args alpha=alpha + 1"),
        ("", "--args *(x, y), 5.0", 5, "--args 5.0"),
        ("", "--args x, **dict(alpha=6.0)", 6, "--args **dict(alpha=6.0)"),
    ],
)
def test_where_arguments_come_from(notebook, setup, flags, alpha, origin):
    notebook.run(setup)
    notebook.run(f"%%kernel {flags} --ref alpha * x\n{SCALE}")
    assert notebook["y"][1] == alpha and notebook["scale"].last.ok
    assert notebook.report("scale").arguments[2].origin == origin


def test_a_comptime_default_comes_before_the_variable(notebook):
    notebook.run("N = 100\nM = 20")
    notebook.run("""
        %%kernel
        def fill(y, M: Comptime[int], N: Comptime[int] = 3, dtype: Comptime = i32):
            y[index()] = dtype(M + N + 0.5)
    """)
    assert notebook["y"][0] == 23 and not {"Comptime", "i32"} & set(notebook.variables)


def test_a_missing_output_is_created_afresh_until_it_is_rebound(notebook):
    for size in (8, 8, 5):
        notebook.run(f"x = np.arange({size}, dtype=np.int32)")
        notebook.run(f"%%kernel --ref x\n{NEW_OUTPUT}")
        assert notebook["out"].tolist() == list(range(size)) and notebook["out"].dtype == np.int32
    notebook.run(f"%%kernel\n{NEW_OUTPUT}")
    assert notebook["out"][1] == 1
    notebook.run("out = out.copy()")
    notebook.run(f"%%kernel --ref x\n{NEW_OUTPUT}")
    assert notebook["out"][1] == 2


def test_another_kernel_can_update_a_created_output(notebook):
    notebook.run(f"%%kernel --ref x\n{NEW_OUTPUT}")
    notebook.run(f"%%kernel --args out --ref out + 1\n{INCREMENT}")
    assert notebook["increment"].last.ok and notebook["out"][3] == 4


def test_an_output_named_in_args_is_created_under_that_name(notebook):
    notebook.run(f"%%kernel --args x, twice --ref 2*x\n{DOUBLE}")
    assert notebook["twice"][1] == 2 and notebook["y"][1] == -1


@pytest.mark.parametrize(("place", "shape"), [("0", (1,)), ("()", ())])
def test_a_single_number_is_created_as_the_kernel_indexes_it(notebook, place, shape):
    notebook.run(f"""
        %%kernel --over 1 --ref x.sum()
        def add_up(x, total):
            s = 0
            for k in range(x.size):
                s += x[k]
            total[{place}] = s
    """)
    assert notebook["total"].shape == shape and notebook["total"].sum() == 28


def test_a_missing_value_only_defines_the_kernel(notebook):
    notebook.run("del x")
    assert "did not run it: x has no value" in notebook.run(f"%%kernel --ref 2*x\n{DOUBLE}")
    assert "x, out have no value" in notebook.run(f"%%kernel\n{NEW_OUTPUT}")
    assert notebook["double"].last is None
    notebook.run("double(y, y)")
    assert notebook["y"][0] == -2


def test_define_runs_nothing(notebook):
    assert notebook.run(f"%%kernel --define --ref 1/0\n{DOUBLE}") == ""
    assert notebook["y"][1] == -1 and notebook["double"].last is None


def test_launch_flags_stay_with_the_kernel_and_are_evaluated_at_each_launch(notebook):
    notebook.run("blocks = 1")
    notebook.run("""
        %%kernel --define --grid blocks --block WIDTH
        def mark(y, WIDTH: Comptime[int] = 2):
            y[global_idx.x] = block_dim.x
    """)
    notebook.run("mark(y)")
    assert notebook["y"].tolist() == [2, 2] + [-1] * 6
    notebook.run("blocks = 2\nmark(y, WIDTH=3)")
    assert notebook["y"].tolist() == [3] * 6 + [-1] * 2


def test_statements_run_first_and_earlier_defs_are_helpers(notebook):
    output = notebook.run("""
        %%kernel --ref expected(x)
        %precision 3
        def expected(x):
            return x * x + OFFSET
        def square(v):
            return v * v
        def forgotten(v):
            return v
        def squares(x, y):
            i = index()
            y[i] = square(x[i]) + OFFSET
        OFFSET = 5
    """)
    assert notebook["squares"].last.ok and notebook["y"][2] == 9 and notebook["square"](3) == 9
    assert "forgotten (line 7) is never called" in output and "expected (line" not in output
    assert "OFFSET" in [each.name for each in notebook.report("squares").globals]


def test_notebook_names_do_not_break_the_language(notebook):
    notebook.run("import random\nfor index in range(3): pass")
    for _ in range(2):
        notebook.run("""
            %%kernel --ref "1 / (1 + np.exp(-x))"
            def sigmoid(x, y):
                i = index()
                y[i] = sigmoid(x[i])
        """)
        assert notebook["sigmoid"].last.ok


def test_controls_evaluate_the_reference_again_and_write_nothing_back(notebook):
    notebook.run("data = x.copy()")
    notebook.run(f"%%kernel --args data, data, 2.0 --ref alpha * data\n{SCALE}")
    last = notebook["scale"].last
    again = last._report.rerun({"alpha": 5.0})
    assert {run.verdict for run in again.runs} == {"pass"}
    assert again.runs[0].outputs["y"].values[1] == 5
    assert notebook["data"][1] == 2 and notebook["scale"].last is last


def test_a_control_can_resize_a_created_output(notebook):
    notebook.run("""
        %%kernel --ref x[::step]
        def thin(x, out, step=2):
            i = index()
            out[i] = x[i * step]
    """)
    (run, *_) = notebook.report("thin").rerun({"step": 4}).runs
    assert run.outputs["out"].values.tolist() == [0, 4] and len(notebook["out"]) == 4


def test_an_unchanged_kernel_is_not_compiled_again(notebook):
    notebook.run(f"%%kernel\n{DOUBLE}")
    notebook.run(f"%%kernel --ref 2*x\n{DOUBLE}")
    assert all(run.cached for run in notebook.report("double").runs)


def test_running_again_frees_the_earlier_results_at_once(notebook):
    notebook.run(f"%%kernel --ref 2*x\n{DOUBLE}")
    earlier = weakref.ref(notebook["double"].last.runs["cpu"].outputs["y"])
    gc.disable()
    try:
        notebook.run(f"%%kernel --ref 2*x\n{DOUBLE}")
        assert earlier() is None
    finally:
        gc.enable()


def test_with_no_adapter_the_cell_runs_on_the_cpu_and_says_why(notebook, monkeypatch):
    monkeypatch.setattr(registry, "unavailable", {"wgsl": "no adapter", "cuda": "no GPU"}.get)
    assert "wgsl is left out: no adapter" in notebook.run(f"%%kernel\n{DOUBLE}")
    assert notebook["y"][1] == 2


def test_when_one_back_end_errs_the_other_is_written_back_and_shown(notebook, monkeypatch):
    monkeypatch.setattr(registry, "unavailable", {"wgsl": "no adapter", "cuda": "no GPU"}.get)
    error = notebook.fail(f"%%kernel --on wgsl,cpu --ref 2*x\n{DOUBLE}")
    assert isinstance(error, pg.LaunchError) and "pass" in notebook.output
    assert notebook["y"][1] == 2


def test_an_interrupt_leaves_the_arrays_alone(notebook, monkeypatch):
    def interrupted(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(Trial, "download", interrupted)
    assert isinstance(notebook.fail(f"%%kernel --zero y\n{DOUBLE}"), KeyboardInterrupt)
    assert notebook["y"].tolist() == [-1] * 8


def verdicts_after(notebook, kernel, **changes):
    return {run.verdict for run in notebook.report(kernel).rerun(changes).runs}


@pytest.mark.parametrize(
    ("setup", "data"), [("t = pg.tensor(x, on='cpu')", "t"), ("d = {'a': [x]}", "d['a'][0]")]
)
def test_controls_see_what_the_reference_saw_before_the_write_back(notebook, setup, data):
    notebook.run(f"import playground as pg\n{setup}")
    notebook.run(f"%%kernel --args {data}, {data}, 2.0 --ref alpha * {data}\n{SCALE}")
    assert verdicts_after(notebook, "scale", alpha=3.0) == {"pass"}


def test_under_controls_the_reference_follows_the_globals_of_the_kernel(notebook):
    notebook.run("""
        %%kernel --on cpu --ref alpha * W + B
        W, B = x.copy(), 1.0
        def affine(y, alpha=2.0):
            y[index()] = alpha * W[index()] + B
    """)
    notebook.run("W = W + 1\nB = 5.0")
    assert verdicts_after(notebook, "affine", alpha=3.0) == {"pass"}


def test_the_reference_sees_masks(notebook):
    notebook.run("m = np.ma.array(2 * x, mask=x > 3)")
    notebook.run(f"%%kernel --on cpu --ref x * m.max() / 3\n{DOUBLE}")
    assert notebook["double"].last.ok


def test_the_reference_sees_a_cleared_array_under_its_notebook_name(notebook):
    notebook.run(f"%%kernel --on cpu --args x, y --zero out --ref y + x\n{NEW_OUTPUT}")
    assert notebook["add"].last.ok and notebook["y"][3] == 3


def test_an_output_is_created_beside_one_that_is_none(notebook):
    notebook.run("""
        %%kernel --on cpu --ref 2 * x
        def double(x, out, marks=None):
            i = index()
            out[i] = 2 * x[i]
            if marks is not None:
                marks[i] = 1
    """)
    assert notebook["double"].last.ok and notebook["out"][3] == 6


def test_kernels_and_modules_are_not_taken_for_arguments(notebook):
    notebook.run("import time")
    for _ in range(2):
        notebook.run("""
            %%kernel --on cpu --ref scale * x + time
            def scale(x, y, scale=2.0, time=1.0):
                y[index()] = scale * x[index()] + time
        """)
        assert notebook["scale"].last.ok
    output = notebook.run(f"%%kernel --on cpu --args x, scale --ref 2 * x\n{DOUBLE}")
    assert "replaces the kernel" in output and notebook["scale"][3] == 6


@pytest.mark.parametrize("name", ["out", "x"])
def test_a_kernel_cannot_share_a_variable_with_its_argument(notebook, name):
    x = notebook["x"]
    notebook.fail(f"%%kernel --ref x\n{NEW_OUTPUT.replace('add', name)}")
    assert f"both called {name}" in notebook.output and notebook["x"] is x


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        ("--args (x, y)", "no parentheses"),
        ("--ref x -partial", "write --partial"),
        ("--ref x--partial", "write --partial"),
        ("--rtol 10**400", "finite number"),
    ],
)
def test_slips_in_the_flags_are_named(notebook, flags, hint):
    notebook.fail(f"%%kernel {flags}\n{DOUBLE}")
    assert hint in notebook.output


def test_a_def_inside_a_string_does_not_replace_a_variable(notebook):
    x = notebook["x"]
    notebook.fail(f"%%kernel\n{DOUBLE}text = '''\ndef x\n'''\n1 +\n")
    assert notebook["x"] is x and isinstance(notebook.fail("double(x, y)"), pg.CompileError)


def test_a_kernel_that_replaces_its_reference_function_gets_a_warning(notebook):
    notebook.run("def double(x):\n    return 2 * x")
    output = notebook.run(f"%%kernel --on cpu --ref double(x)\n{DOUBLE}")
    assert notebook["double"].last.ok and "replaces the function double" in output


def test_a_cell_takes_pending_tensors_and_writes_into_a_view(notebook, backend):
    notebook.run(f"""
        import playground as pg
        t, whole = pg.tensor(x, on={backend!r}), pg.tensor(np.zeros((8, 2), "f4"), on={backend!r})
        earlier = whole + 1
    """)
    output = notebook.run(f"""
        %%kernel --args t + 1, whole[::-1, 1] --ref pg.tensor(t) * 2 + 2 --on {backend}
        def double(x, y):
            y[index()] = 2 * x[index()]
    """)
    assert notebook["double"].last.ok and "Warning" not in output
    assert notebook["whole"].numpy().tolist() == [[0, 2 * n] for n in range(8, 0, -1)]
    assert (notebook["earlier"].numpy() == 1).all()


def test_rounding_a_grid_up_with_ceil_gives_the_formula(notebook):
    error = notebook.fail("""
        %%kernel --grid "ceil(y.size / 4)" --block 4
        def mark(y):
            y[global_idx.x] = 1
    """)
    assert "(n + size - 1) // size" in str(error)


def test_edits_of_a_slice_keep_a_bounded_number_of_earlier_values(notebook):
    notebook.run("counts = np.zeros(100, np.int32)")
    for n in (*range(80, 100), 99):
        notebook.run(f"""
            %%kernel --on sim --no-check --args "counts[:{n}]"
            def count(out):
                atomic.add(out, index(), 1)
        """)
    magic = notebook.shell.magics_manager.magics["cell"]["kernel"].magic
    assert len(magic._write_backs._records) == 8
    assert notebook["counts"][98] == 1  # the repeated cell started from what it first found
