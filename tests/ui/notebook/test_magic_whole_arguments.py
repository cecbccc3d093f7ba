"""Cells with complex, structured and tuple arguments, and with free orders."""

import numpy as np


def test_a_complex_output_is_created_and_written_back(notebook):
    cell = """
        %%kernel --on sim --ref "np.fft.fft(x)"
        def dft(x, z):
            i = index()
            z[i] = sum(x[k] * exp(-2j * np.pi * (i * k % 8) / 8) for k in range(8))
    """
    for _ in range(2):
        notebook.run(cell)
        assert notebook["dft"].last.ok, notebook.output
        np.testing.assert_allclose(notebook["z"], np.fft.fft(notebook["x"]), atol=1e-4)


def test_sums_in_a_tuple_or_a_field_do_not_double(notebook):
    notebook.run("z, n = np.zeros(1, np.complex64), np.zeros(1, np.int32)")
    cell = """
        %%kernel --on sim --over 8 --args x, (z, n) --ref "1j * x.sum(keepdims=True), np.array([8])"
        def add(x, totals):
            atomic.add(totals[0], 0, 1j * x[index()])
            atomic.add(totals[1], 0, 1)
    """
    for _ in range(2):
        notebook.run(cell)
        assert notebook["add"].last.ok and (notebook["z"], notebook["n"]) == (28j, 8)


def test_records_are_updated_in_place_or_cleared(notebook):
    notebook.run("p = np.ones(4, [('x', 'f4'), ('v', 'f4')])")
    cell = """
        %%kernel --on sim --ref {"x": p["x"] + p["v"]} FLAGS
        def move(p):
            p[index()].x += p[index()].v
    """
    for flags, expected in (("", (2, 1)), ("", (3, 1)), ("--zero p", (0, 0))):
        notebook.run(cell.replace("FLAGS", flags))
        assert notebook["move"].last.ok and notebook["p"].tolist() == [expected] * 4


def test_compaction_and_a_race_that_is_meant(notebook):
    notebook.run("count, last = np.zeros(1, np.int32), np.zeros(1, np.int32)")
    cell = """
        %%kernel --on sim --ref {"y": x[x > 4], "count": 3} --unordered y FLAGS
        def keep(x, y, count, last):
            if (v := x[7 - index()]) > 4:
                y[atomic.add(count, 0, 1)] = v
                last[0] = index()
    """
    for flags in ("--benign last", "--benign last", ""):
        notebook.run(cell.replace("FLAGS", f"--over 8 {flags}"))
        assert notebook["keep"].last.ok == bool(flags), notebook.output
        assert notebook["y"].tolist() == [7, 6, 5, -1, -1, -1, -1, -1]
    assert "or WGSL cell" in str(notebook.fail(cell.replace("FLAGS", "--entry keep")))
