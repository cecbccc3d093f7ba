"""Which elements are close at a first look, with no kernel involved."""

import numpy as np
import pytest

from playground.tools.comparison.matching import choose_tolerance, match
from playground.tools.comparison.report import Tolerance


def judged(values, expected, **tolerances):
    values, expected = np.asarray(values), np.asarray(expected)
    tolerance = choose_tolerance(values, expected, **tolerances)
    return match(values, expected, tolerance)


def wrong(*args, **kwargs):
    mask = judged(*args, **kwargs).mismatched
    return [] if mask is None else np.flatnonzero(mask).tolist()


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


@pytest.mark.parametrize("outlier", [1e30, np.inf, -np.inf, np.nan])
def test_an_outlier_hides_no_wrong_element(outlier):
    expected = normal(100_000)
    expected[5] = outlier
    values = expected.copy()
    values[77] += 0.001
    assert wrong(values, expected) == [77]


def test_small_values_in_a_wide_range_are_checked():
    expected = np.logspace(-9, 9, 1000, dtype=np.float32)
    values = expected * np.float32(1 + 2e-7)
    values[3] *= 2
    assert wrong(values, expected) == [3]


@pytest.mark.parametrize("scale", [1e-25, 1.0, 1e25])
def test_the_tolerance_follows_the_scale(scale):
    expected = normal(1000) * np.float32(scale)
    assert wrong(expected * np.float32(1 + 1e-6), expected) == []
    assert len(wrong(np.zeros_like(expected), expected)) == 1000


def test_a_sparse_array_is_judged_by_its_few_values():
    expected = np.zeros(1_000_000, np.float32)
    expected[123] = 1e-8
    assert wrong(np.zeros_like(expected), expected) == [123]


def test_nan_and_infinity_match_only_their_like():
    expected = np.float32([np.nan, np.inf, -np.inf, np.nan, np.inf, np.inf, 1, 1])
    values = np.float32([np.nan, np.inf, -np.inf, 1, -np.inf, 3e38, np.nan, np.inf])
    output = judged(values, expected)
    assert np.flatnonzero(output.mismatched).tolist() == [3, 4, 5, 6, 7]
    assert output.max_abs_error == np.inf
    assert judged(values[:3], expected[:3]).max_abs_error == 0


def test_overflow_matches_a_reference_too_large_for_the_output():
    assert wrong(np.float32([np.inf, np.inf]), np.float64([1e39, 1e38])) == [1]


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_64_bit_integers_are_exact(dtype):
    expected = np.full(4, np.iinfo(dtype).max - 1, dtype)
    values = expected.copy()
    values[2] += 1
    output = judged(values, expected)
    assert (output.worst, output.max_abs_error, output.tolerance) == ((2,), 1, Tolerance(0, 0))


def test_integer_errors_do_not_wrap():
    assert judged(np.uint8([0]), np.uint8([255])).max_abs_error == 255
    assert judged(np.uint64([2**64 - 1]), np.int64([-1])).max_abs_error == 2.0**64


def test_integers_are_exact_even_against_floats():
    assert wrong(np.int32([2, 3, 4, 0]), [2.0, 2.0, 3.9, np.nan]) == [1, 2, 3]
    assert wrong(np.int64([2**60 + 1, 2**60 + 256]), [2.0**60] * 2) == [1]


def test_booleans_are_exact_even_against_floats():
    assert wrong([True, False], [1.0, 1.0]) == [1]


def test_float64_is_held_to_its_own_precision_unless_computed_in_float32():
    expected = np.random.default_rng(0).random(100)
    rounded = expected.astype(np.float32).astype(np.float64)
    assert len(wrong(rounded, expected)) > 90
    tolerance = choose_tolerance(rounded, expected, [np.dtype(np.float32)])
    assert match(rounded, expected, tolerance).mismatched is None


def test_given_tolerances_are_applied_as_given():
    expected = np.float32([1.5, 100.5])
    assert wrong(expected + 0.5, expected, rtol=0.01, atol=0.0) == [0]
    assert wrong(expected + 0.5, expected, atol=0.5) == []
    assert wrong(np.nextafter(expected, 0), expected, rtol=0.0) == [0, 1]


def test_the_worst_element_is_a_mismatch_rather_than_a_larger_allowed_error():
    output = judged(np.float32([1e8 + 64, 1.5, 1.1, 1.1]), np.float32([1e8, 1.1, 1.1, 1.1]))
    assert (output.worst, output.max_abs_error) == ((1,), 64)


def test_empty_and_zero_dimensional_arrays():
    assert judged(np.zeros((0, 3), np.float32), np.zeros((0, 3))).worst is None
    assert judged(np.float32(1), np.float32(2)).worst == ()
