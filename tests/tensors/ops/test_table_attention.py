"""`table_attention`, its clustering, and `cosine_table`."""

import dataclasses

import numpy as np
import oracles
import pytest
from oracles import sample

import playground as pg
from playground import ops


def drawn_from(distinct, rows, seed, depth=5):
    """Two matrices, each of which has every one of its own distinct rows."""
    picks = np.random.default_rng(seed).permutation(rows) % distinct
    return sample((2, distinct, depth), seed=seed)[:, picks]


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


def approximate(backend, q, k, v, **options):
    return ops.table_attention(pg.tensor(q, on=backend), k, v, **options).numpy()


@pytest.mark.slow
@pytest.mark.parametrize("causal", [False, True])
def test_few_distinct_rows_are_exact(backend, causal):
    q, k, v = drawn_from(7, 37, 0), drawn_from(4, 301, 1), sample((301, 3))
    got = approximate(backend, q, k, v, palette=7, causal=causal, iterations=1)
    np.testing.assert_allclose(got, oracles.attention(q, k, v, causal=causal), atol=1e-5)


@pytest.mark.parametrize("backend", ["wgsl", "cpu"], indirect=True)
def test_all_256_codes_are_used(backend):
    q, k, v = drawn_from(256, 300, 0)[0], drawn_from(256, 8301, 1)[0], sample((8301, 3))
    got = approximate(backend, q, k, v, iterations=1)
    np.testing.assert_allclose(got, oracles.attention(q, k, v), atol=1e-5)


def test_rows_become_the_means_of_their_clusters(backend):
    labels = np.arange(60) % 3
    k = (8 * np.eye(3, 5)[labels] + 0.05 * sample((60, 5))).astype(np.float32)
    means = np.stack([k[labels == label].mean(0) for label in range(3)])[labels]
    v = sample((60, 3))
    got = approximate(backend, k, k, v, palette=3, scale=0.02)
    np.testing.assert_allclose(got, oracles.attention(means, means, v, 0.02), atol=1e-5)
    assert abs(got - oracles.attention(k, k, v, 0.02)).max() > 1e-4


def test_the_seed_decides_the_result(backend):
    q, k, v = sample((37, 5)), sample((41, 5)), sample((41, 3))
    first, again, other = (approximate(backend, q, k, v, palette=4, seed=s) for s in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("flaw", [np.nan, np.inf, -np.inf])
def test_nan_and_infinity_give_nan(backend, flaw):
    q, k, v = drawn_from(3, 37, 0), drawn_from(3, 41, 1), sample((2, 41, 3))
    expected = oracles.attention(q, k, v)
    q[0, 0, 2] = k[1, 40, 0] = flaw
    expected[0, 0] = expected[1] = np.nan
    got = approximate(backend, q, k, v, palette=3, iterations=1)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_a_flawed_key_or_value_reaches_no_earlier_query(backend):
    q, k, v = drawn_from(3, 70, 0), drawn_from(3, 70, 1), sample((2, 70, 3))
    expected = oracles.attention(q, k, v, causal=True)
    k[0, 40, 0] = v[1, 40, 1] = expected[0, 40:] = expected[1, 40:, 1] = np.nan
    got = approximate(backend, q, k, v, palette=3, iterations=1, causal=True)
    np.testing.assert_allclose(got, expected, atol=1e-5)


@pytest.mark.parametrize("backend", ["sim"], indirect=True)
@pytest.mark.parametrize(
    ("queries", "depth", "dtype", "tolerance"),
    [(0, 3, "f4", 0), (1, 0, "f4", 1e-5), (3, 2, "f2", 1e-3), (3, 2, "f8", 1e-13)],
)
def test_small_shapes_and_dtypes(backend, queries, depth, dtype, tolerance):
    q, k, v = (sample(shape, dtype) for shape in ((queries, depth), (4, depth), (4, 4)))
    got = approximate(backend, q, k, v)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, oracles.attention(q, k, v), atol=tolerance)


def test_cosine_scores(backend):
    q, k, v = unit(drawn_from(5, 37, 0)), unit(drawn_from(5, 41, 1)), sample((41, 3))
    cosine = ops.cosine_table(unit(sample((500, 5))))
    got = approximate(backend, q, k, v, palette=5, scale=3, cosine=cosine, iterations=1)
    distances = np.linalg.norm(q[:, :, None] - k[:, None], axis=-1)
    scores = 3 * cosine.table[np.rint(distances * 255 / cosine.reach).astype(int)]
    np.testing.assert_allclose(got, oracles.softmax_times(scores, v), atol=1e-5)
    np.testing.assert_allclose(got, oracles.attention(q, k, v, scale=3), atol=0.02)


def test_unit_rows_follow_the_law_of_cosines(backend):
    cosine = ops.cosine_table(unit(sample((500, 3))))
    distances = np.linspace(0, 2, 77, dtype=np.float32).reshape(7, 11)
    got = cosine(pg.tensor(distances, on=backend)).numpy()
    # Half a bin is 1 / 255, and the cosine's slope is at most 2.
    np.testing.assert_allclose(got, 1 - distances**2 / 2, atol=0.009)
    assert 0 < cosine.error < cosine.max_error < 0.009
    outside = np.array([-0.001, 2.01, np.inf, np.nan], np.float32)
    assert np.isnan(cosine(pg.tensor(outside, on=backend)).numpy()).all()


def test_empty_bins_are_interpolated():
    cosine = ops.cosine_table(np.eye(2))
    right_angle = round(255 / 2**0.5)
    expected = np.interp(np.arange(256), [0, right_angle, 255], [1, 0, -1])
    np.testing.assert_allclose(cosine.table, expected, atol=1e-7)


def test_the_stated_error_holds_for_new_rows():
    left, right = sample((2000, 8)), 2 * sample((2000, 8), seed=1)
    cosine = ops.cosine_table(left[:1000], right[:1000])
    a, b = left[1000:], right[1000:]
    estimates = cosine(pg.tensor(np.linalg.norm(a - b, axis=1), on="sim")).numpy()
    error = np.sqrt(np.mean((estimates - np.vecdot(unit(a), unit(b))) ** 2))
    assert cosine.error == pytest.approx(error, rel=0.1)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"palette": 0}, ValueError),
        ({"palette": 257}, ValueError),
        ({"palette": 2.5}, TypeError),
        ({"iterations": -1}, ValueError),
        ({"seed": -1}, ValueError),
        ({"cosine": True}, TypeError),
    ],
    ids=str,
)
def test_bad_options(options, error):
    with pytest.raises(error):
        approximate("sim", *3 * [sample((4, 3))], **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples": np.ones(3)}, "some rows"),
        ({"samples": np.ones((0, 3))}, "some rows"),
        ({"samples": [[1, 0], [0, 0]]}, "zero or not finite"),
        ({"samples": [[1, np.nan]]}, "zero or not finite"),
        ({"samples": np.eye(2), "others": np.eye(3)}, "rows of 2"),
        ({"samples": np.eye(2), "pairs": 0}, "1 or more"),
    ],
)
def test_bad_samples(arguments, message):
    with pytest.raises(ValueError, match=message):
        ops.cosine_table(**arguments)


def test_cosines_do_not_depend_on_the_rows_scale(backend):
    rows, distances = unit(sample((50, 8))), np.float32([0, 0.7, 1.9])
    small, large = (
        ops.cosine_table(rows * scale, pairs=999)(pg.tensor(distances * scale, on=backend)).numpy()
        for scale in (1.0, 2.0**121)
    )
    assert np.isfinite(small).all()
    np.testing.assert_array_equal(large, small)


def test_a_table_that_the_kernels_cannot_use_is_refused():
    rows = sample((5, 3), np.float64)
    for scale in (1e-60, 1e60):
        with pytest.raises(ValueError, match="Rescale the rows"):
            ops.cosine_table(rows * scale, pairs=9)
    cosine = ops.cosine_table(rows, pairs=9)
    with pytest.raises(ValueError, match="has 256 values"):
        dataclasses.replace(cosine, table=cosine.table[:100])
