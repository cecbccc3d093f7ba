"""`attention` against a softmax in NumPy."""

import numpy as np
import oracles
import pytest
from oracles import sample

import playground as pg
from playground import ops

pytestmark = pytest.mark.slow


def operands(*shapes, dtype=np.float32):
    return [sample(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def assert_attends(backend, q, k, v, tolerance=1e-5, **options):
    result = ops.attention(pg.tensor(q, on=backend), k, v, **options)
    expected = oracles.attention(q, k, v, **options)
    assert (result.shape, result.dtype) == (expected.shape, np.result_type(q, k, v, 1.0))
    np.testing.assert_allclose(result.numpy(), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "shapes",
    [
        ((1, 1), (1, 1), (1, 1)),
        ((37, 5), (71, 5), (71, 3)),
        ((71, 8), (37, 8), (37, 12)),
        ((2, 131, 19), (1, 140, 19), (2, 140, 132)),
        ((3, 131), (35, 131), (35, 133)),
        ((2, 3, 5, 7), (2, 1, 9, 7), (3, 9, 2)),
        ((5, 0), (9, 0), (9, 2)),
        ((0, 3), (9, 3), (9, 2)),
    ],
    ids=str,
)
def test_shapes(backend, shapes, causal):
    assert_attends(backend, *operands(*shapes), causal=causal)


@pytest.mark.parametrize("causal", [False, True])
def test_very_many_keys(backend, causal):
    keys = 8200 if backend == "sim" else 100_003
    assert_attends(backend, *operands((3, 3), (keys, 3), (keys, 2)), scale=2, causal=causal)


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_the_most_keys_that_are_not_cut_into_parts(backend):
    assert_attends(backend, *operands((40, 128), (8192, 128), (8192, 128)))


@pytest.mark.parametrize("scale", [1e4, -1e4, 0])
@pytest.mark.parametrize("queries", [5, 37])
def test_large_scores(backend, scale, queries):
    q, k, v = operands((queries, 5), (71, 5), (71, 3))
    assert_attends(backend, np.rint(3 * q), np.rint(3 * k), v, scale=scale)


@pytest.mark.parametrize("flaw", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("queries", [31, 71])
def test_nan_and_infinity(backend, flaw, queries):
    q, k, v = operands((queries, 5), (71, 5), (71, 3))
    q[3, 1] = k[queries // 2 + 5, 2] = flaw
    assert_attends(backend, q, k, v, causal=True)


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("queries", "keys", "dtype"),
    [(131, 131, "f4"), (30, 131, "f4"), (70, 70, "f8"), (45, 8300, "f4")],
)
def test_a_flawed_value_reaches_no_earlier_query(backend, flaw, queries, keys, dtype):
    q, k, v = operands((queries, 4), (keys, 4), (keys, 4), dtype=dtype)
    expected = oracles.attention(q, k, v, causal=True)
    for column, row in enumerate([9, 40, min(127, keys - 1)]):
        v[row, column] = expected[row:, column] = flaw
    result = ops.attention(pg.tensor(q, on=backend), k, v, causal=True).numpy()
    np.testing.assert_allclose(result, expected, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("queries", [5, 37])
def test_a_whole_tile_of_scores_at_minus_infinity(backend, queries):
    q, k, v = operands((queries, 5), (71, 5), (71, 3))
    q[:, 0], k[:64, 0] = 1, -np.inf
    assert_attends(backend, q, k, v)


@pytest.mark.parametrize("queries", [5, 37])
def test_float16(backend, queries):
    assert_attends(backend, *operands((queries, 8), (71, 8), (71, 4), dtype="f2"), tolerance=1e-3)


@pytest.mark.parametrize("backend", ["sim"], indirect=True)
def test_integers_give_float64(backend):
    q, k, v = (x % 4 for x in operands((5, 40), (71, 40), (71, 4), dtype="i4"))
    assert_attends(backend, q, k, v, tolerance=1e-13)


def test_heads_as_views(backend):
    x = sample((2, 9, 3, 5))
    heads = pg.tensor(x, on=backend).swapaxes(1, 2)
    expected = oracles.attention(*3 * [x.swapaxes(1, 2)])
    np.testing.assert_allclose(ops.attention(heads, heads, heads).numpy(), expected, atol=1e-5)


@pytest.mark.parametrize("function", [ops.attention, ops.table_attention])
@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        (((3,), (4, 3), (4, 2)), "axis of rows"),
        (((2, 3), (4, 5), (4, 2)), "equally long"),
        (((2, 3), (4, 3), (5, 2)), "as many rows"),
        (((2, 2, 3), (3, 4, 3), (4, 2)), "do not broadcast"),
        (((2, 3), (0, 3), (0, 2)), "at least one key"),
    ],
)
def test_bad_shapes(function, shapes, message):
    with pytest.raises(ValueError, match=message):
        function(*(pg.tensor(x, on="sim") for x in operands(*shapes)))


def test_a_bad_scale():
    with pytest.raises(TypeError, match="real number"):
        ops.attention(*3 * [pg.tensor(sample((2, 3)), on="sim")], scale="2")


@pytest.mark.parametrize("function", [ops.attention, ops.table_attention], ids=repr)
@pytest.mark.parametrize("causal", ["no", np.tri(3, dtype=bool), [[True]]])
def test_causal_is_no_mask(function, causal):
    x = pg.tensor(sample((3, 2)), on="sim")
    with pytest.raises(TypeError, match="For another mask"):
        function(x, x, x, causal=causal)
