"""Random states, against those that Numba makes on the CPU."""

import numpy as np
import pytest
from numba.cuda import random as numbas

from playground import cuda
from playground.cuda import random
from playground.devices import registry


def expected_states(count, seed, start=0):
    states = np.empty(count, numbas.xoroshiro128p_dtype)
    numbas.init_xoroshiro128p_states_cpu(states, seed, start)
    return states


@pytest.mark.parametrize(
    ("count", "seed", "start"),
    [(0, 1, 0), (1, 0, 0), (2, 1, 1), (64, -5, 0), (65, 2**63 - 1, 1000), (100_003, 42, 77)],
)
def test_states_are_numbas(count, seed, start):
    states = random.create_xoroshiro128p_states(count, seed=seed, subsequence_start=start)
    assert (states.shape, len(states), states.size) == ((count,), count, count)
    assert states.dtype == random.xoroshiro128p_dtype == numbas.xoroshiro128p_dtype
    host = states.copy_to_host()
    np.testing.assert_array_equal(host, expected_states(count, seed, start), strict=True)


def test_states_are_a_device_array():
    states, expected = cuda.device_array(6, random.xoroshiro128p_dtype), expected_states(6, 3)
    random.init_xoroshiro128p_states(states[:4], 3.5)
    random.init_xoroshiro128p_states(states[4:], np.uint64(3), subsequence_start=4)
    assert states.copy_to_host(np.empty_like(expected)).tolist() == expected.tolist()
    assert states[-1] == expected[-1] and cuda.is_cuda_array(states)
    assert cuda.to_device(expected[::2]).copy_to_host().tolist() == expected[::2].tolist()
    cuda.to_device(cuda.device_array_like(states), to=states)
    assert states.copy_to_host().tolist() == [(0, 0)] * 6


@cuda.jit
def draw(states, out):
    i = cuda.grid(1)
    out[i] = random.xoroshiro128p_next(states, i)


def test_launches_go_on_from_where_the_last_ended(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", backend)
    states, expected = random.create_xoroshiro128p_states(40, 9), expected_states(40, 9)
    out = np.zeros(40, np.uint64)
    for first in (0, 8):
        draw[1, 40 - first](states[first:], out[first:])
        drawn = [numbas.xoroshiro128p_next(expected, i) for i in range(first, 40)]
        assert out[first:].tolist() == drawn
    assert states.copy_to_host().tolist() == expected.tolist()


def test_mistakes():
    with pytest.raises(TypeError, match="the seed is an integer, not None"):
        random.create_xoroshiro128p_states(2, None)
    with pytest.raises(ValueError, match="subsequence_start"):
        random.create_xoroshiro128p_states(2, 1, -1)
    with pytest.raises(TypeError, match="create_xoroshiro128p_states"):
        random.init_xoroshiro128p_states(cuda.device_array(2), 1)
    with pytest.raises(ValueError, match="one axis"):
        cuda.device_array((2, 2), random.xoroshiro128p_dtype)
