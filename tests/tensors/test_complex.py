"""Tensors of complex numbers and of records, against NumPy."""

import copy
import numbers
import pickle

import numpy as np
import pytest

import playground as pg

RANDOM = np.random.default_rng(1)
Z, W = (RANDOM.normal(size=(2, 3, 4)) + 1j * RANDOM.normal(size=(2, 3, 4))).astype(np.complex64)
X = RANDOM.normal(size=4).astype(np.float32)
BODY = np.dtype([("pos", "f4", 2), ("spin", "c8"), ("tag", [("id", "i2")])], align=True)


def both(text, on="sim"):
    """The value of `r` after these statements, with tensors and with arrays."""
    results = []
    for make in (lambda a: pg.tensor(a, on=on), np.copy):
        names = {"np": np, "z": make(Z), "w": make(W), "x": make(X), "Z": Z}
        exec(text, names)
        results.append(names["r"])
    return results


def assert_like(got, wanted):
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    assert np.isscalar(got) == np.isscalar(wanted)
    np.testing.assert_allclose(np.asarray(got), wanted, rtol=2e-5, atol=2e-6)


UNARY = "exp exp2 log log2 log10 sqrt sin cos tan sinh cosh tanh sign square reciprocal conj rint"
UNARY += " abs angle real imag isnan isinf isfinite negative sum mean var std cumsum ones_like all"
ON_DEVICE = [f"np.{name}(z)" for name in UNARY.split()]
ON_DEVICE += ["z + w", "2 - z", "x - z", "z * w", "x * z", "z / w", "x / z", "z / 3", "1j * x"]
ON_DEVICE += ["x + 1j", "1j / x", "z * np.float64(2)", "z * np.complex128(1j)", "Z * x", "z + [1j]"]
ON_DEVICE += ["z**2", "z**-3", "z**0", "z**0.5", "z**w", "2**z", "x.astype(int) * z", "z == z[0]"]
ON_DEVICE += ["z != 0", "z.conj().T @ w", "z @ x", "x @ z.T", "z[0] @ w[1]", "z.mean(0)", "z[1, 2]"]
ON_DEVICE += [
    "z.sum(1, keepdims=True)",
    "z - z.mean()",
    "z.sum().real",
    "abs(z[0, 0])",
    "z[[2, 0]]",
]
ON_DEVICE += [
    "z.T.reshape(2, 6)[:, ::-2]",
    "z[None, 1:].squeeze()",
    "z[abs(z) > 1]",
    "z[0, 0, ...]",
]
ON_DEVICE += ["np.where(x > 0, z, 1j)", "np.where(x > 0, 1, 1j)", "np.where(z, x, 0)", "z.ravel()"]
ON_DEVICE += ["x.astype(complex)", "z.astype(complex)", "z.astype(bool)", "np.angle(z, deg=True)"]
ON_DEVICE += ["np.where(True, x, 1j)", "np.full_like(z, 2j)", "z[:0] * 2j", "z[0, 0] * w[0, 1]"]


@pytest.mark.parametrize("expression", ON_DEVICE)
def test_an_expression_stays_on_the_device_and_has_numpys_value(expression):
    got, wanted = both(f"r = {expression}")
    assert isinstance(got, pg.Tensor)
    assert_like(got, wanted)


@pytest.mark.parametrize(
    "expression",
    ["np.fft.fft(z)", "np.arcsin(z)", "z.max()", "z > w", "z.prod(0)", "z.sum(dtype=complex)"],
)
def test_the_rest_of_numpy_runs_on_the_host(expression):
    assert_like(*both(f"r = {expression}"))


@pytest.mark.parametrize(
    "statements",
    [
        *("z[1] = 2j", "z[1:] = z[:-1]", "z[...] = 1j * z", "z[:] = z.imag", "z.T[0] = [1, 2j, 3]"),
        *("z *= w", "z[0] += x", "z.real += 1", "z.imag[0] = 7", "z[abs(z) > 1] = 1j"),
        *("z[[0, 2]] = w[:2]", "np.exp(x, out=z)", "np.fill_diagonal(z, 5j)", "np.flip(z)[0] = 0"),
        *("old = z + 0; z[0] = 0; z = old", "one = z[0, 0]; z[0] = 0; one += 1; z = one"),
        "kept = z.copy(); kept.real[0] = 0; (+z).imag[0] = 0",
    ],
)
def test_writes(statements):
    assert_like(*both(f"{statements}\nr = z"))


@pg.kernel
def turn(z, by):
    z[pg.index()] *= by


def test_kernels_and_fused_work_on_each_back_end(backend):
    got, wanted = both("r = np.exp(z * w) / (w + x)", backend)
    turn(got[1:], got[0, 0])
    wanted[1:] *= wanted[0, 0]
    assert got.device == backend
    assert_like(got, wanted)


def test_both_parts_share_a_kernel():
    got, _ = both("r = np.exp(z * w)")
    assert "exp" in got.source() and pg.explain(got).fused.launches == 1


def test_a_long_loop_is_cut_as_one_of_real_numbers_is():
    assert_like(*both("r = z\nfor _ in range(40): r = r * r / 9 + w / 3"))


def test_copies_pickles_and_numbers():
    z = pg.tensor(Z.astype(">c8"), on="sim")
    for clone in (copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))):
        assert_like(twin := clone(z.T), Z.T)
        assert twin.device == "sim" and not np.shares_memory(twin, z)
        assert_like(clone(z[1, 1]), Z[1, 1])
    assert np.shares_memory(z.imag, z) and not np.shares_memory(z.imag, z.real)
    assert isinstance(one := z[1, 1], numbers.Complex) and complex(one) == one.item() == Z[1, 1]
    assert pg.exp(z).dtype == np.complex64 and str(z) == str(Z) and z.nbytes == Z.nbytes
    assert "complex64" in z._repr_mimebundle_()[0]["text/plain"]


def test_what_needs_real_numbers_says_so():
    z, x = pg.tensor(Z, on="sim"), pg.tensor(X, on="sim")
    for attempt in (pg.ops.softmax, pg.ops.sum, lambda z: x.__setitem__(..., z[0])):
        with pytest.raises(TypeError, match=r"holds complex64\. Take z\.real"):
            attempt(z)
    with pytest.raises(TypeError, match="erf does not take complex"):
        pg.erf(z)
    with pytest.raises(TypeError, match="Cannot cast"):
        x *= 1j
    with pytest.raises(ValueError, match="read-only"):
        np.broadcast_to(z, (2, 3, 4)).real[0] = 1
    with pytest.warns(np.exceptions.ComplexWarning):
        assert_like(z.astype(np.float32), Z.real)
    with pytest.raises(pg.LaunchError, match="field name has the dtype string"):
        pg.tensor(np.zeros(2, [("name", "U3")]))


@pg.kernel
def drift(bodies):
    body = bodies[pg.index()]
    body.pos[1] += body.spin.imag
    body.tag.id += 1


def test_records():
    wanted = np.zeros(4, BODY)
    wanted["pos"], wanted["spin"] = Z.real.T[:, :2], W[0]
    bodies = pg.tensor(wanted, on="sim")
    for each in (bodies, wanted):
        drift.on("sim")(each[::-2])
        each[0]["spin"] = 3j
        each["pos"][2] *= 2
        each[1:3] = each[2:]
        each[3] = ([1, 2], 5j, (9,))
        each[np.arange(4) == 1] = each[3]
    assert wanted["tag"]["id"].tolist() == [0, 9, 1, 9]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(bodies)).numpy(), wanted)
    np.testing.assert_array_equal(bodies.reshape(2, 2).T["pos"], wanted.reshape(2, 2).T["pos"])
    assert (bodies == wanted).all() and (bodies != bodies[3]).tolist() == [True, False, True, False]
    assert "spin" in bodies._repr_mimebundle_()[0]["text/plain"]


def test_a_function_of_complex_tensors_is_compared():
    z = pg.tensor(Z, on="sim")
    assert pg.compare(lambda z: z * z, z, ref=Z * Z, on="sim").ok
    assert not pg.compare(lambda z: z * z.conj(), z, ref=Z * Z, on="sim").ok
