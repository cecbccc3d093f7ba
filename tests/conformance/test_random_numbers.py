"""`random.uniform` and `random.normal`: their exact bits, and their statistics."""

import math

import numpy as np
import pytest
from kernel_text import from_body

from playground.compiler.ir.ops import OPS

SIZE = 200_000


def draw(backend, expression, seed=7, shape=SIZE, dtype=np.float32):
    y = np.zeros(shape, dtype)
    from_body(f"y[i] = {expression}", "y, seed").on(backend)(y, seed)
    return y


def bits(key, counter):
    return OPS["random_bits"].numpy(*np.broadcast_arrays(np.uint64(key), np.uint64(counter)))


@pytest.mark.parametrize(
    ("key", "counter", "expected"),
    [  # Random123's known answers for Threefry-2x32-20, each with its first word lowest
        (0, 0, 0x99BA4EFE_6B200159),
        (2**64 - 1, 2**64 - 1, 0xBB002BE7_1CB996FC),
        (0x03707344_13198A2E, 0x85A308D3_243F6A88, 0x483DF7A0_C4923A9C),
    ],
)
def test_the_generator_is_threefry(key, counter, expected):
    assert bits([key], [counter])[0] == expected


@pytest.mark.parametrize("seed", [0, 7, -1, 2**40 + 3, 2**64 - 1, np.int32(7), np.uint8(7)])
def test_uniform_has_the_same_bits_everywhere(backend, seed):
    counters = (np.arange(1000) - 500).astype(np.uint64)
    expected = (bits(int(seed) % 2**64, counters) >> 40) / 2**24
    np.testing.assert_array_equal(
        draw(backend, "random.uniform(seed, i - 500)", seed, 1000), expected
    )


def test_other_counters_and_a_float64_output_give_the_same_kind_of_number(backend):
    rows, columns = np.indices((5, 9), np.int64)
    got = draw(backend, "random.uniform(seed, i)", shape=(5, 9), dtype=np.float64)
    np.testing.assert_array_equal(got, (bits(bits(7, rows), columns) >> 40) / 2**24)
    got = draw(backend, "random.uniform(7, vec(0, 2**35) + i64(i)).y", shape=9)
    np.testing.assert_array_equal(got, (bits(7, columns[0] + 2**35) >> 40) / 2**24)
    assert draw(backend, "random.uniform(7, 3)", shape=1)[0] == (bits([7], [3])[0] >> 40) / 2**24


def distance_from(sample, cdf):
    """Kolmogorov's statistic, scaled so that it passes 1.95 once in a thousand."""
    return math.sqrt(SIZE) * abs(cdf(np.sort(sample)) - (np.arange(SIZE) + 0.5) / SIZE).max()


def test_the_distributions(backend):
    uniform, normal = (draw(backend, f"random.{kind}(seed, i)") for kind in ("uniform", "normal"))
    assert 0 <= uniform.min() <= uniform.max() < 1
    assert distance_from(uniform, lambda x: x) < 1.95
    assert distance_from(normal, np.vectorize(lambda x: math.erfc(-x / math.sqrt(2)) / 2)) < 1.95
    assert 4 < abs(normal).max() < 7
    others = np.roll(uniform, 1), draw(backend, "random.uniform(seed, i)", 8), normal, abs(normal)
    assert (abs(np.corrcoef([uniform, *others])[0, 1:]) < 4 / math.sqrt(SIZE)).all()


def test_normal_agrees_between_back_ends(both_backends):
    first, second = (draw(backend, "random.normal(seed, i)") for backend in both_backends)
    np.testing.assert_allclose(first, second, rtol=2e-5, atol=2e-5)


def test_a_number_that_all_threads_share(backend):
    expected = 2 % ((bits([7], [4]) >> 40) / 2**24).astype(np.float32)
    got = draw(backend, "2 % random.uniform(seed, y.size)", shape=4)
    np.testing.assert_array_equal(got, np.repeat(expected, 4))
