"""No cell that fails costs the user a variable."""

import pytest

import playground as pg

STORE = "    out[index()] = x[index()]\n"
WGSL = """%%kernel --lang wgsl
@group(0) @binding(0) var<storage, read_write> out: array<f32>;
@compute @workgroup_size(1) fn total() { out[0] = 1.0; }"""
RAISING = {
    "no colon": f"%%kernel\ndef total(total, out)\n{STORE}",
    "its own argument": "%%kernel --ref x\ndef total(x, total):\n    total[0] = x[0]",
    "an unknown flag": f"%%kernel --rf x\ndef total(x, out):\n{STORE}",
    "a bad reference": f"%%kernel --ref oops\ndef total(x, out):\n{STORE}",
    "an unknown name": "%%kernel\ndef total(x, out):\n    out[index()] = oops",
    "a wrong index": "%%kernel --on sim\ndef total(x, out):\n    out[index()] = x[index() + 1]",
    "a statement": f"%%kernel\ndef total(x, out):\n{STORE}1 / 0",
    "an interrupt": f"%%kernel --ref interrupt()\ndef total(x, out):\n{STORE}",
    "an unknown exercise": f"%%kernel --exercise nothing\ndef total(x, out):\n{STORE}",
    "a helper": "%%kernel\ndef total(v):\n    return v\ndef k(x, out):\n    out[0] = total(oops)",
    "a class": "%%kernel\nclass total: pass\ndef k(x, out):\n    out[0] = oops",
    "WGSL": WGSL.replace("1.0", "oops"),
    "WGSL's flags": WGSL.replace("wgsl", "wgsl --ref oops"),
}
QUIET = {
    "a missing value": f"%%kernel\ndef total(x, out, typo):\n{STORE}",
    "a wrong result": f"%%kernel --on sim --ref x + 1\ndef total(x, out):\n{STORE}",
    "a wrong answer": "%%kernel --exercise double\ndef total(x, y):\n    y[index()] = 0",
}
VALUES = ["np.ones(8, np.float32)", "3.5", "lambda x: x", "np"]


def with_total(notebook, value):
    notebook.variables["pg"] = pg
    notebook.run("""
        pg.Exercise("double", inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
                    ref=lambda x: {"y": 2 * x}, sizes=[8]);
    """)
    notebook.run(f"out, total = y.copy(), {value}\ndef interrupt(): raise KeyboardInterrupt")
    return notebook["total"]


@pytest.mark.slow
@pytest.mark.parametrize("slip", RAISING)
def test_a_cell_that_raises(notebook, slip):
    for value in VALUES:
        total = with_total(notebook, value)
        notebook.fail(RAISING[slip])
        assert notebook["total"] is total, value


@pytest.mark.parametrize("slip", QUIET)
def test_a_cell_that_fails_with_no_exception(notebook, slip):
    total = with_total(notebook, VALUES[0])
    assert "total keeps its earlier value" in notebook.run(QUIET[slip])
    assert notebook["total"] is total


def test_an_expected_error(notebook):
    total = with_total(notebook, VALUES[0])
    notebook.run(RAISING["no colon"].replace("%%kernel", "%%kernel --expect-error"))
    assert notebook["total"] is total


def test_a_kernel_never_runs_with_what_was_put_back_for_its_helper(notebook):
    notebook.run("def twice(v):\n    return 3 * v")
    helper = "def twice(v):\n    return 2 * v\n"
    notebook.fail(f"%%kernel --on sim\n{helper}def k(x, y):\n    y[index() + 1] = twice(x[0])")
    assert notebook["twice"](1) == 3
    assert isinstance(notebook.fail("k.over(7)(x, y)"), pg.CompileError)


def test_a_helper_from_another_kernel_cell_survives_a_kernel_of_its_name(notebook):
    helper = "def total(v):\n    return 2 * v\n"
    notebook.run(f"%%kernel --define\n{helper}def k(x, y):\n    y[index()] = total(x[0])")
    notebook.fail(RAISING["no colon"])
    assert notebook["total"](1) == 2


def test_a_cell_that_succeeds_says_which_array_it_replaces(notebook):
    with_total(notebook, VALUES[0])
    assert "replaces the array" in notebook.run(f"%%kernel --on sim\ndef total(x, out):\n{STORE}")
    assert notebook["total"].last.ok


def test_an_input_that_a_slip_overwrote_is_mended_with_the_kernel(notebook):
    notebook.run("expected = 2 * x")
    cell = "%%kernel --on sim --ref expected\ndef k(x, y):\n    {}[index()] = 2 * {}[index()]"
    for _ in range(2):
        notebook.run(cell.format("x", "y"))
        assert not notebook["k"].last.ok
    assert "x has its values back" in notebook.run(cell.format("y", "x"))
    assert notebook["k"].last.ok and notebook["x"].tolist() == list(range(8))
