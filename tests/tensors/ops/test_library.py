"""What an op offers besides its result: its kernels, tuning, and the manual's examples."""

import pickle
import re
from pathlib import Path

import numpy as np
import pytest
from oracles import sample

import playground as pg
from playground import ops
from playground.devices.disk import FOLDER_VARIABLE
from playground.tensors.operations import Work
from playground.tensors.ops import library


def test_no_submodule_shares_an_ops_name():
    assert not {path.stem for path in Path(library.__file__).parent.iterdir()} & set(ops.__all__)


def test_kernels_by_position_and_name():
    kernels = ops.matmul.kernels
    assert kernels[0] is kernels["matmul_tiled"]
    assert re.search(r"^matmul_lanes +For CPUs", repr(kernels), re.M)
    assert "matmul_tiled" in kernels and kernels[1] in kernels and "matmul_tile" not in kernels
    with pytest.raises(KeyError, match="matmul_tiled"):
        kernels["matmul_tile"]


def test_a_kernel_prints_as_a_cell_with_its_comments():
    text = str(ops.transpose.kernels["transpose_tiles"])
    assert text.startswith('%%kernel --block "32, ROWS" --grid "blocks(')
    assert "def blocks(count, size):" in text
    assert "def transpose_tiles(x, y, ROWS: Comptime[int] = 4, SIDE: Comptime[int] = 32):" in text
    assert "# The spare column" in text


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_later_calls_use_the_winner(backend, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    x = sample((67, 33))
    t = pg.tensor(x, on=backend)
    (tuned,) = tunings = ops.transpose.tune(t)
    assert repr(tunings) == f"transpose_tiles: {tuned.best}"

    settings, launch = [], Work.launch

    def watched(work, kernel, *args, **keywords):
        settings.append(keywords)
        launch(work, kernel, *args, **keywords)

    monkeypatch.setattr(Work, "launch", watched)
    np.testing.assert_array_equal(ops.transpose(t).numpy(), x.T)
    assert settings == [tuned.best]
    assert "Nothing to tune" in repr(ops.transpose.tune(t[:2]))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reductions"), [("softmax", 2), ("layer_norm", 2), ("sigmoid", 0)]
)
def test_tuning_covers_the_ops_of_this_call_and_no_others(name, reductions, tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    monkeypatch.setattr(ops.sum.kernels["reduce_rows"], "choices", {"LANES": [256]})
    pending = ops.cumsum(pg.tensor(sample((1, 16_400)), on="sim"), 1)
    for _ in range(80):  # so long a chain that the op's own steps would be computed early
        pending = pending + 1
    tunings = getattr(ops, name).tune(pending)
    assert [tuned.__name__ for tuned in tunings] == ["reduce_rows"] * reductions


def test_a_kernel_can_be_tuned_over_its_own_choices(tmp_path, monkeypatch):
    monkeypatch.setenv(FOLDER_VARIABLE, str(tmp_path))
    kernel, x = ops.transpose.kernels["transpose_tiles"], sample((1, 1, 3, 3))
    tuned = kernel.tune(x, np.empty((1, 3, 1, 3), x.dtype), on="sim", **kernel.choices)
    tried = sorted((result.config["ROWS"], result.config["SIDE"]) for result in tuned.results)
    assert tried == [(rows, side) for rows in (1, 4, 8) for side in (32, 64)]


def test_an_op_pickles_as_a_function_does():
    assert pickle.loads(pickle.dumps(ops.softmax)) is ops.softmax
