"""What shares a kernel, as counted by launches, compilations and allocations."""

import builtins

import numpy as np
import pytest
from kernel_text import from_body
from launch_log import watching

import playground as pg
from playground.tensors import evaluation

X = np.random.default_rng(0).standard_normal((6, 37), dtype=np.float32)


def chain(x, slope=0.1):
    return np.where(x > 0, np.tanh(2 * x + 1) * x, slope * x)


def assert_close(got, expected):
    np.testing.assert_allclose(got, expected, rtol=3e-5, atol=1e-6)


def test_a_chain_is_one_launch_when_it_is_needed(backend):
    x = pg.tensor(X, on=backend)
    with watching(backend) as seen:
        y = chain(x)
        assert (y.shape, y.dtype, y.device) == (X.shape, X.dtype, backend)
        text = y.source()
        assert not seen.launched and not seen.allocated
        assert_close(y, chain(X))
        assert_close(y, chain(X))
    assert seen.launched == [text] == [y.source()] and seen.allocated == [X.size]


def test_a_chain_moves_as_vectors(both_backends):
    assert "array<vec4<f32>>" in chain(pg.tensor(X, on="wgsl")).source()
    assert "x0[active, i]" in chain(pg.tensor(X, on="cpu")).source()


def test_a_chain_is_compiled_from_its_tree(monkeypatch):
    def both(x):
        return np.hypot(x, 3) - x, np.hypot(x, x * 5).sum(axis=1)

    x = pg.tensor(X, on="sim")
    (x + 1).sum(axis=1).source()  # the library's own kernels are read from their files
    with monkeypatch.context() as patch:
        for name in ("compile", "exec"):
            patch.setattr(builtins, name, None)
        got = [np.asarray(result) for result in both(x)]
    for result, expected in zip(got, both(X), strict=True):
        assert_close(result, expected)


def test_other_numbers_and_shapes_compile_nothing(backend):
    x = pg.tensor(X, on=backend)
    (chain(x) ** 2 + x[0]).numpy()
    with watching(backend) as seen:
        for slope, rows, row in [(0.25, 6, 1), (-3, 6, 5), (0, 2, 1)]:
            part = pg.tensor(X[:rows, 3:], on=backend)
            got = chain(part, slope) ** row + part[row]
            assert_close(got, chain(X[:rows, 3:], slope) ** row + X[row, 3:])
    assert len(seen.launched) == 3 and not seen.compiled


def test_views_are_read_where_they_lie(backend):
    def viewed(x):
        return ((x.T * 2).reshape(-1)[::-3][:36].reshape(6, 6) + x[:, 1:7].T - x[0, 5])[None]

    x = pg.tensor(X, on=backend)
    with watching(backend) as seen:
        assert_close(viewed(x), viewed(X))
    assert len(seen.launched) == 1 and seen.allocated == [36]


@pytest.mark.parametrize("ask", ["by name", "all", "in a launch"])
def test_results_asked_for_together_share_a_kernel(backend, ask):
    pg.sync()
    x, out = pg.tensor(X, on=backend), pg.tensor(X, on=backend)
    a, b = np.exp(x) + 1, x * 3
    with watching(backend) as seen:
        if ask == "in a launch":
            from_body("y[i] = a[i] + b[i]", "a, b, y")(a, b, out)
        else:
            pg.sync(*[a, b] * (ask == "by name"))
        count = len(seen.launched)
        assert_close(a, np.exp(X) + 1)
        assert_close(b, X * 3)
    assert count == len(seen.launched) == 1 + (ask == "in a launch")


def test_a_result_that_needs_anothers_sum_waits_for_it():
    a = pg.tensor(X, on="sim") + 5
    b = a / a.sum()
    pg.sync(b, a)
    assert_close(b, (X + 5) / (X + 5).sum())


@pytest.mark.parametrize("axis", [None, 0, 1])
def test_a_chain_fuses_into_its_reduction(backend, axis):
    x = pg.tensor(X, on=backend)
    with watching(backend) as seen:
        assert_close(np.sum(chain(x - x[0]), axis), np.sum(chain(X - X[0]), axis))
    assert len(seen.launched) == 1 and max(seen.allocated) < X.size


def test_a_copy_that_is_only_read_is_never_made():
    x = pg.tensor(X, on="sim")
    with watching("sim") as seen:
        assert_close(x.copy().reshape(37, 6) @ x.astype(np.float32), X.reshape(37, 6) @ X)
    assert seen.allocated == [37 * 37]


def test_a_loop_that_looks_at_its_value_settles_on_a_few_kernels():
    x, expected = pg.tensor(X, on="sim"), X
    with watching("sim") as seen:
        for _ in range(40):
            x, expected = x * 0.9 + 1, expected * 0.9 + 1
            assert_close(x.max(), expected.max())
    assert len(seen.launched) <= 80 and len(set(seen.launched)) <= 3


def test_a_loop_of_several_variables_settles_on_a_few_kernels():
    def adam(w):
        m, v = w * 0, w * 0
        for k in range(1, 60):
            g = 2 * w + np.sin(w)
            m, v = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g
            w = w - 0.001 * (m / (1 - 0.9**k)) / (np.sqrt(v / (1 - 0.999**k)) + 1e-8)
        return w

    with watching("sim") as seen:
        assert_close(adam(pg.tensor(X + 9, on="sim")), adam(X + 9))
    *trips, _last = seen.launched
    assert len(trips) > 20 and set(trips) == set(trips[:6])


def test_ten_thousand_ops_are_split(backend):
    x, expected = pg.tensor(np.int32([1, 2, 3]), on=backend), np.int32([1, 2, 3])
    with watching(backend) as seen:
        for step in range(5_000):
            x, expected = x * 3 + step, expected * 3 + step
        assert x.tolist() == expected.tolist()
    assert 100 < len(seen.launched) < 250 and len(set(seen.launched)) <= 4


def test_ten_thousand_library_ops_and_views_do_not_overflow_the_stack():
    x = pg.tensor(np.int32([[1, 2]]), on="sim")
    for _ in range(500):
        x = x.T.max(axis=1, keepdims=True).reshape(1, 2) + 1
    assert x.tolist() == [[501, 502]]


def test_more_inputs_than_bindings(backend):
    arrays = [np.arange(5, dtype=np.int32) + n for n in range(70)]
    tensors = [pg.tensor(array, on=backend) for array in arrays]
    assert sum(tensors).tolist() == sum(arrays).tolist()
    results = [t * 2 for t in tensors]
    pg.sync(*results)
    assert [r.tolist() for r in results] == [(a * 2).tolist() for a in arrays]


def test_the_fewest_bindings_that_an_adapter_may_have(monkeypatch):
    monkeypatch.setattr(evaluation, "_most_arrays", lambda backend: 7)
    tensors = [pg.tensor(np.int32([n, 1]), on="sim") for n in range(17)]
    with watching("sim") as seen:
        assert sum(tensors).sum().item() == 17 * 8 + 17
        assert sum(tensors).tolist() == [17 * 8, 17]
    assert len(seen.launched) == 2 * 4 + 1  # 6 + 5 + 5 + 1 inputs, twice, and the total
    assert all("x6" not in text for text in seen.launched) and "x5" in seen.launched[0]


def test_an_iterated_stencil_does_not_multiply_its_work():
    u, expected = pg.tensor(np.arange(200), on="sim"), np.arange(200)
    with watching("sim") as seen:
        for _ in range(30):
            u, expected = (v[2:] + v[:-2] - v[1:-1] for v in (u, expected))
        assert u.tolist() == expected.tolist()
    assert sum(text.count("\n") for text in seen.launched) < 30 * 30


def test_data_has_no_source():
    with pytest.raises(pg.LaunchError, match="no fused kernel"):
        pg.tensor(X, on="sim").source()
