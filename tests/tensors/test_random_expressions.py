"""Random programs on tensors, against the same text on NumPy arrays.

PLAYGROUND_RANDOM_EXPRESSIONS=20 runs twenty times as many.
"""

import os
import random

import numpy as np
import pytest
from expression_writer import write_program

import playground as pg

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

SHARDS = 4 * int(os.environ.get("PLAYGROUND_RANDOM_EXPRESSIONS", 1))
PROGRAMS = {"sim": 100, "wgsl": 20, "cpu": 4}  # in a shard, which then takes a few seconds


def check(program, backend, seed):
    values = {name: pg.tensor(array, on=backend) for name, array in program.inputs.items()}
    for position, line in enumerate(program.lines):
        if position in program.refused:
            refusal = next(
                k for k in program.refused[position].__mro__ if k.__module__ == "builtins"
            )
            with pytest.raises(refusal):
                exec(line, {"np": np}, values)
        else:
            exec(line, {"np": np}, values)
    # The last value comes first, so that its chain is whole. The others then share kernels.
    names = list(values)[::-1]
    values[names[0]].numpy()
    pg.sync(*(values[name] for name in random.Random(seed).sample(names, len(names))))
    for name in names:
        got, expected = values[name], np.asarray(program.values[name])
        assert isinstance(got, pg.Tensor), name
        assert (got.shape, got.dtype) == (expected.shape, expected.dtype), name
        if tolerance := program.tolerances.get(name) if expected.dtype.kind == "f" else None:
            np.testing.assert_allclose(got.numpy(), expected, tolerance, 1e-30, err_msg=name)
        else:
            np.testing.assert_array_equal(got.numpy(), expected, name)


@pytest.mark.parametrize("shard", range(SHARDS))
def test_random_expressions(shard, backend):
    for seed in range(1000 * shard, 1000 * shard + PROGRAMS[backend]):
        program = write_program(seed)
        try:
            check(program, backend, seed)
        except (Exception, pytest.fail.Exception) as error:
            error.add_note(f"seed {seed}:\n{program}")
            raise


def test_the_programs_cover_the_awkward_cases():
    programs = [write_program(seed) for seed in range(100)]
    values = [np.asarray(v) for p in programs for name, v in p.values.items() if name[0] == "v"]
    assert len({value.dtype for value in values}) == 12
    assert sum(value.size == 0 for value in values) > 20
    assert sum(value.ndim == 0 for value in values) > 20
    assert sum(value.size > 8 for value in values) > 100
    assert sum(np.isnan(value).any() for value in values) > 20
    assert 20 < sum(len(program.refused) for program in programs) < len(values) / 5


def test_a_wrong_kernel_is_caught(monkeypatch):
    from playground.tensors import chain

    monkeypatch.setattr(chain, "merged", lambda outer, inner: outer)  # as if no view were there
    with pytest.raises((AssertionError, pg.BoundsError)):
        for seed in range(100):
            check(write_program(seed), "sim", seed)
