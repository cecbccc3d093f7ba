"""Numba's kernels under the magic, `pg.compare` and `pg.check`."""

import pytest

import playground as pg

PREVIOUS = """
def previous(x, y):
    i = cuda.grid(1)
    if i < y.size:
        y[i] = x[i - 1]
"""


@pytest.mark.parametrize("decorator", ["", "@cuda.jit"])
@pytest.mark.parametrize("source", ["playground", "numba"])
def test_a_cell(notebook, source, decorator):
    notebook.run(f"from {source} import cuda")
    notebook.run(f'%%kernel --on cpu --ref "np.roll(x, 1)"\n{decorator}{PREVIOUS}')
    assert notebook["previous"].last.ok and notebook["y"].tolist() == [7, *range(7)]
    assert not notebook.report("previous").globals


@pytest.mark.parametrize("source", ["playground", "numba"])
def test_compare_and_check(notebook, source):
    notebook.run(f"from {source} import cuda\n@cuda.jit{PREVIOUS}")
    kernel, x, y = notebook["previous"][2, 4], notebook["x"], notebook["y"]
    assert pg.compare(kernel, x, y, ref=x[[7, *range(7)]], on="cpu").ok
    assert [finding.kind for finding in pg.check(kernel, x, x).findings] == ["race"]


def test_device_arrays_and_an_output_that_only_atomics_write(notebook):
    notebook.run("from playground import cuda\nvalues = cuda.to_device([0, 2, 2, 1, 2])")
    notebook.run("""
        %%kernel --on cpu,sim --grid 2 --block 4 --ref "np.array([1, 1, 3])"
        @cuda.jit
        def histogram(values, bins):
            for i in range(cuda.grid(1), len(values), cuda.gridsize(1)):
                cuda.atomic.add(bins, values[i], 1)
    """)
    assert notebook["histogram"].last.ok and notebook["bins"].tolist() == [1, 1, 3]


@pytest.mark.parametrize("magic", ["%%time", "%%timeit -n1 -r1"])
def test_a_kernel_in_a_timed_cell(notebook, magic):
    notebook.run("from playground import cuda")
    notebook.run(f"{magic}\n\n@cuda.jit{PREVIOUS}\nprevious.on('sim')[1, 8](x, y)")
    assert notebook["y"].tolist() == [7, *range(7)]
