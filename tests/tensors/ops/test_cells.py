"""Every kernel of the library works as a pasted cell."""

import contextlib
import doctest
import sys

import numpy as np
import pytest
from oracles import sample

import playground as pg
from playground import ops
from playground.devices import registry
from playground.tensors.ops import exact_attention
from playground.tensors.ops.library import LibraryKernel
from playground.tensors.recording import recordings

interactiveshell = pytest.importorskip("IPython.core.interactiveshell")

COSINE = ops.cosine_table(np.eye(2), pairs=9)
OPS = [getattr(ops, name) for name in ops.__all__ if name != "cosine_table"]
LIBRARY = {kernel for op in (*OPS, COSINE) for kernel in op.kernels}


@pytest.fixture
def paste(capsys, tmp_path, monkeypatch):
    """Runs a cell in a notebook that has only these variables. Gives its variables afterwards."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])  # the shell replaces it
    shell = interactiveshell.InteractiveShell.instance()
    shell.run_line_magic("load_ext", "playground")
    initial = set(shell.user_ns)

    def run(cell, **variables):
        for name in shell.user_ns.keys() - initial:
            del shell.user_ns[name]
        shell.user_ns.update(variables)
        result = shell.run_cell(cell)
        output = "".join(capsys.readouterr())
        assert result.success and "warning" not in output.lower(), output
        return shell.user_ns

    yield run
    interactiveshell.InteractiveShell.clear_instance()


def results():
    """Of calls that between them launch every kernel but the sigmoid, which fuses instead."""

    def given(*shape, on="sim"):
        return pg.tensor(sample(shape), on=on)

    x, keys = given(19, 21), given(70, 1)
    lazy = [
        x @ x.T,
        given(19, 21, on="cpu") @ given(21, 23, on="cpu"),
        given(70) @ given(70),
        given(70) @ given(70, 5),
        ops.transpose(x),
        ops.transpose(x[:3]),
        ops.conv2d(x, x[:2, :3]),
        ops.conv2d(given(16, 2, 3), given(64, 16, 1, 2)),
        ops.attention(keys[:1], keys, keys),
        ops.attention(keys, keys[:9], keys[:9]),
        ops.table_attention(x, x, x, palette=2, iterations=1),
        COSINE(abs(x)),
        *(op(x, axis) for op in (ops.var, ops.cumsum) for axis in (0, 1)),
        ops.cumsum(given(3, 999), 1),
        ops.var(given(3, 999), 1),
        *(op(x) for op in (ops.softmax, ops.layer_norm)),
    ]
    return [tensor.numpy() for tensor in lazy]


@pytest.mark.slow
def test_pasted_cells_can_replace_the_library(paste, monkeypatch):
    monkeypatch.setattr(exact_attention, "_KEYS_IN_A_PART", 16)
    expected, launched, stdout = results(), set(), sys.stdout

    def run(kernel, work, *args, **comptime):
        launched.add(kernel)
        with contextlib.redirect_stdout(stdout):  # and not into an example's output
            pasted = paste(kernel.cell)[kernel.__name__]
        work.launch(pasted, *args, **comptime)

    monkeypatch.setattr(LibraryKernel, "run", run)
    recordings.clear()
    for got, right in zip(results(), expected, strict=True):
        np.testing.assert_array_equal(got, right)
    monkeypatch.setattr(registry.settings, "backend", "sim")
    for op in OPS:  # an op's own example will do for the kernels that it launches
        if set(op.kernels) - launched:
            example = doctest.DocTestParser().get_doctest(
                op.__doc__, {"np": np, "pg": pg}, "", "", 0
            )
            assert not doctest.DocTestRunner().run(example).failed
    assert LIBRARY - launched == set(ops.sigmoid.kernels)


@pytest.mark.parametrize(
    ("kernel", "reference"),
    [(ops.matmul.kernels["matmul_simple"], "a @ b"), (ops.sigmoid.kernels[0], "1 / (1 + e**-x)")],
    ids=["matmul", "sigmoid"],
)
def test_a_cell_runs_on_the_notebooks_arrays(paste, kernel, reference):
    cell = kernel.cell.replace("%%kernel", f"%%kernel --on sim --ref '{reference}'")
    variables = paste(cell, a=sample((2, 19, 7)), b=sample((2, 7, 21)), x=sample((9,)), e=np.e)
    assert variables[kernel.__name__].last.ok
