"""How the flag line and the text around it are read."""

import pytest

import playground as pg
from playground.ui.notebook.flags import FLAGS

NEGATE = "def negate(x, y):\n    i = index()\n    y[i] = -x[i]\n"


@pytest.mark.parametrize(
    "head",
    [
        "%%kernel --ref -x",
        "%%kernel --ref=-x",
        "%%kernel\t--ref\t-x",
        "%%kernel\u00a0--ref\u00a00\u00a0-\u00a0x",
        "%%kernel --ref d['a'] --rtol 1e-3 --atol 0",
        "%%kernel --ref \"d['a']\" --on cpu",
        "%%kernel --ref 'd[\\'a\\']'",
        "%%kernel --ref {'y': -x}",
        "%%kernel --ref {'$x --on #': -x}['$x --on #']",
        "%%kernel --ref -(0 --x) --block (4,) --over y.shape --unchecked",
        "%%kernel --ref np.array([-x[k] for k in range(len(x))], f32)",
        "%%kernel --ref -x  # it's --not a flag",
        "%%kernel --ref -x --on ['cpu']",
        "# Negate.\n\n  # Twice over.\n%%kernel --ref -x",
    ],
)
def test_accepted(notebook, head):
    notebook.run("d = {'a': -x}")
    assert "pass" in notebook.run(f"{head}\n{NEGATE}")
    assert notebook["negate"].last.ok


@pytest.mark.parametrize("block", ["16,4", "16, 4", "(16, 4)", '"16, 4"', "N * 4, N"])
def test_block_spellings(notebook, block):
    notebook.run("m = np.zeros((4, 16), np.int32)")
    notebook.run(f"""
        %%kernel --block {block}
        def sizes(m, N: Comptime[int] = 4):
            m[global_idx.y, global_idx.x] = 100 * block_dim.x + block_dim.y
    """)
    assert (notebook["m"] == 1604).all()


def test_back_ends_run_in_the_order_given(notebook, both_backends):
    notebook.run(f"%%kernel --on cpu, wgsl\n{NEGATE}")
    assert list(notebook["negate"].last.runs) == ["cpu", "wgsl"]


def test_windows_line_ends_and_an_indented_body(notebook):
    body = "".join(f"    {line}\r\n" for line in NEGATE.splitlines())
    assert "pass" in notebook.run(f"# Pasted.\r\n%%kernel --ref -x\r\n{body}")


@pytest.mark.parametrize(
    ("flags", "marked", "lesson"),
    [
        ("--reff x", "--reff", "Did you mean --ref?"),
        ("-ref x", "-ref x", "Did you mean --ref?"),
        ("x, y", "x, y", "--args"),
        ("--ref", "--ref", "needs a value"),
        ("--ref '' --partial", "--ref", "needs a value"),
        ("--ref x --ref y", "--ref", "twice"),
        ("--partial yes", "yes", "takes no value"),
        ('--ref "x', '"', "never closed"),
        ("--block (4, --ref x", "(", "never closed"),
        ("--ref x $ 2", "$", "not valid Python"),
        ("--ref \u201cx\u201d", "\u201c", "left double quotation mark"),
        ("\u2014ref x", "\u2014", "em dash"),
        ("--lang glsl", "glsl", "no language glsl"),
        ("--exercise one", "one", "no exercise one"),
        ("--exercise one two", "one two", "takes one name"),
        ("--on cpu,wsgl", "wsgl", "wgsl"),
        ("--ref 'len(\"größe\") + npp.exp(x)'", "npp", "Did you mean np?"),
        ("--ref math.pi", "math", "import math"),
        ("--ref x + x[:3]", "x + x[:3]", "ValueError"),
        ("--ref exp(x)", "exp(x)", "only inside a kernel"),
        ("--ref x[:3]", "x[:3]", "shape (3,)"),
        ("--ref (yield)", "(yield)", "SyntaxError"),
        ("--block 1 // 0", "1 // 0", "ZeroDivisionError"),
        ("--rtol -1", "-1", "0 or more"),
        ("--zero y, z", "z", "The arrays are x, y"),
        ("--args x, y, 3", "3", "negate(x, y)"),
        ("--args x, x=y", "x=y", "twice"),
        ("--args z=x", "z=x", "no parameter z"),
        ("--args w, y", "w", "NameError"),
        ("--args *3", "*3", "TypeError"),
    ],
)
def test_refused(notebook, flags, marked, lesson):
    error = notebook.fail(f"# A comment.\n%%kernel {flags}\n{NEGATE}")
    assert isinstance(error, pg.LaunchError) and error.line == 2
    assert notebook.underlined() == marked and lesson in notebook.output
    assert notebook["y"].tolist() == [-1] * 8


def test_the_help_explains_every_flag(notebook):
    text = notebook.run("%%kernel?")
    assert all(flag in text for flag in FLAGS) and "last def" in text


def test_loading_again_changes_nothing(notebook):
    transformers = list(notebook.shell.input_transformers_cleanup)
    notebook.run("%reload_ext playground")
    assert notebook.shell.input_transformers_cleanup == transformers
    assert "pass" in notebook.run(f"%%kernel --ref -x\n{NEGATE}")


def test_a_terminal_waits_for_the_rest_of_the_cell(notebook):
    assert notebook.shell.check_complete("%%kernel")[0] == "incomplete"


def test_the_magic_can_be_called_directly(notebook):
    notebook.shell.run_cell_magic("kernel", "--ref -x", NEGATE)
    assert notebook["negate"].last.ok
