"""The user's own functions under the language's names, in cells."""

import numpy as np


def test_a_cell_calls_the_function_that_the_notebook_has(notebook):
    cell = "%%kernel --on cpu\ndef k(x, y):\n    y[index()] = log(x[index()] + 1)"
    for setup, expected in [("from math import log2 as log", np.log2), ("del log", np.log)]:
        notebook.run(setup)
        notebook.run(cell)
        np.testing.assert_allclose(notebook["y"], expected(notebook["x"] + 1), 1e-6)
    notebook.run("from cmath import log")
    assert "this is a complex one" in str(notebook.fail(cell))
    notebook.run("from cmath import acos as log")
    assert "Your log is cmath.acos" in str(notebook.fail(cell))


def test_an_output_that_a_jitted_helper_writes_is_created(notebook):
    notebook.run("import numba\n@numba.njit\ndef store(a, i, v):\n    a[i] = v + 1")
    notebook.run(
        '%%kernel --on cpu --ref "x + 1"\ndef k(x, out):\n    store(out, index(), x[index()])'
    )
    np.testing.assert_array_equal(notebook["out"], notebook["x"] + 1)
