"""Complex numbers, structured arrays, and tuples and structs of arrays: each field is an array."""

from typing import NamedTuple

import numpy as np
import pytest
from as_numpy import agrees, normal
from kernel_text import from_body, from_text

import playground as pg

COMPLEX = {
    "arithmetic": "y[i] = (z[i] * c - 2) / (z[i] + 1j) + 3 / z[i] - x[i] * z[i] / 2 + (1 - z[i])",
    "powers": "y[i] = z[i] ** 2 + z[i] ** -3 + z[i] ** (i % 4 - 1)",
    "other powers": "y[i] = z[i] ** 0.7 + 2 ** z[i] + z[i] ** c",
    "parts": "y[i] = complex(z[i].imag, abs(z[i])) + z[i].conjugate() * np.angle(z[i]) + z.real[i]",
    "cmath": "r, phi = cmath.polar(z[i])\ny[i] = cmath.rect(r, 2 * phi) + cmath.sqrt(x[i])",
    "a twiddle": "y[i] = z[i] * exp(-2j * math.pi * i / z.size)",
    "from zero": "t = 0\nfor k in range(i):\n    t = t * 0.5 + z[k]\ny[i] = t if i % 2 else 1",
    "tests": "y[i] = (z[i] == z[2]) + 2 * (z[i] != 0) + 4 * bool(z[i] - z[1])",
    "rows": "y[i] = sum(z[:i] * x[:i]) + z[:3] @ z[3:6] + norm(z) + np.mean(z) + max(abs(z))",
    "generator": "y[i] = sum(z[k] * exp(1j * k * i) for k in range(z.size))",
    "local": "t = local(4, np.complex64)\nt[:] = z[i : i + 4].conj()\nt[1:] *= 1j\ny[i] = t[i % 4]",
    "update": "y[i] = z[i]\ny[i] *= y[i]\ny[i] += 1\ny.imag[i] -= 2",
    "table": "y[i] = (1, 1j, -1 + 0j)[1] * (1 + 0j, 1j, -1 + 0j)[i % 3] + where(x[i] > 0, z[i], 0)",
    "swap": "a, b = z, y\nif i >= 0:\n    a, b = b, a\na[i] = z.dtype.type(b.flat[i]) * 2",
}
FUNCTIONS = "exp exp2 log log2 log10 sqrt sin cos tan sinh cosh tanh sign square"


@pytest.mark.parametrize("body", COMPLEX.values(), ids=COMPLEX)
def test_complex(backend, body):
    z = normal(20, dtype=np.complex64)
    agrees(backend, body, 8, z=z, x=normal(20), c=0.5 - 1j, y=np.zeros(8, z.dtype))


@pytest.mark.parametrize(("dtype", "rtol"), [(np.complex64, 3e-5), (np.complex128, 1e-13)])
def test_complex_functions_and_their_branch_cuts(backend, dtype, rtol):
    z = np.append(normal(30, dtype=dtype) * 3, [complex(-4, 0.0), complex(-4, -0.0), 30 - 1j, 2j])
    z, names = z.astype(dtype), FUNCTIONS.split()
    body = "\n".join(f"y[{k}, i] = np.{name}(z[i])" for k, name in enumerate(names))
    from_body(body, "z, y").on(backend)(z, y := np.zeros((len(names), z.size), dtype))
    np.testing.assert_allclose(y, [getattr(np, name)(z.astype(complex)) for name in names], rtol)


def test_a_magnitude_compares_as_numpys_does(backend):
    parts = np.float32([0, 0.6, 0.8, 1, 3, 4, 5, 1e30, np.inf, np.nan])
    z = np.zeros(100, np.complex64)
    z.real, z.imag = (grid.ravel() for grid in np.meshgrid(parts, parts))
    tests = [f"abs(z[i]) {op} {limit}" for op in ("<", "<=", ">", ">=") for limit in (1, 5)]
    from_body(f"y[i] = {', '.join(tests)}", "z, y").on(backend)(z, y := np.zeros((100, 8), bool))
    for column, test in zip(y.T, tests, strict=True):
        np.testing.assert_array_equal(column, eval(test, {"z": z, "i": ...}), test)


def test_an_fft_in_shared_memory_with_a_global_table(backend):
    kernel = from_text(
        """
    def kernel(x, y):
        t, n = thread_idx.x, block_dim.x
        src, dst = shared(2 * n, x.dtype), shared(2 * n, x.dtype)
        src[t], src[t + n] = x[t], x[t + n]
        span = 1
        while span <= n:
            barrier()
            k = t % span
            a, b = src[t], src[t + n] * TWIDDLES[k * (n // span)]
            dst[2 * t - k], dst[2 * t - k + span] = a + b, a - b
            src, dst, span = dst, src, 2 * span
        barrier()
        y[t::n] = src[t::n]
    """,
        TWIDDLES=np.exp(-2j * np.pi * np.arange(32) / 64).astype(np.complex64),
    )[1, 32]
    kernel.on(backend)(x := normal(64, dtype=np.complex64), y := np.zeros(64, np.complex64))
    np.testing.assert_allclose(y, np.fft.fft(x), atol=2e-5)
    assert not pg.check(kernel, x, y).findings


def test_complex_atomics_subgroups_and_print(backend, capsys):
    body = "atomic.add(y, 0, x[i])\ny[1 + i] = subgroup.sum(x[i])\nif i == 1:\n    print(x[i])"
    x, y = np.complex64([1 + 2j, 3 - 0.5j]), np.zeros(3, np.complex64)
    from_body(body).on(backend).over(2)(x, y)
    assert y.tolist() == [4 + 1.5j] * 3 and capsys.readouterr().out == "(3.0-0.5j)\n"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("y[i] = x[i]", "y holds real numbers"),
        ("y[i] = x[i] < 1", "no order"),
        ("y[i] = max(x[i], 1).real", "no order"),
        ("y[i] = float(x[i])", r"Use \.real"),
        ("a, b = x[i]", "cannot be unpacked from a complex number"),
        ("y[i] = x[i][0]", "cannot be indexed"),
        ("y[i] = len(x[i])", "has no length"),
        ("y[i] = sum(x[i])", "not a complex number"),
    ],
)
def test_a_complex_number_is_no_tuple_and_no_real(body, words):
    with pytest.raises(pg.CompileError, match=words):
        from_body(body).on("sim")(normal(2, dtype=np.complex64), normal(2))


PARTICLE = np.dtype([("alive", "?"), ("pos", "f4", 3), ("about", [("mass", "f4"), ("id", "i2")])])


@pytest.mark.parametrize(
    "body",
    [
        "p[i]['pos'] += p[i]['about']['mass']\np['alive'][i] = i % 2",
        "q = p[i]\nq['about']['id'] = 7 * i\nq['pos'][1] = sum(q['pos'])",
        "p[i] = True, (1, 2, i), (p[i]['pos'][0], 3)",
        "p[i] = p[i + 4]\np[i]['about']['id'] += len(p)",
        "t = local(2, p.dtype)\nt[:] = p[4:6]\np[i] = t[i % 2]",
    ],
)
def test_structured_arrays(backend, body):
    p = np.zeros(8, PARTICLE)
    p["pos"], p["about"]["mass"], p["about"]["id"] = normal(8, 3), normal(8), range(8)
    agrees(backend, body, 4, p=p)


def test_fields_are_attributes_too(backend):
    p = np.rec.fromarrays([normal(5), normal(5, seed=1)], names="x,size")
    agrees(backend, "p[i].x += p['size'][i]\nq = p[i]\nq.x *= p.x[i]", 5, inferred=True, p=p)
    with pytest.raises(pg.CompileError, match="has no field z"):
        from_body("p[i].z = 1", "p").on(backend)(p)
    with pytest.raises(pg.BoundsError, match=r"p.x\[5\] is outside"):
        from_body("p[i + 1].x = 1", "p").on(backend).over(5)(p)


class Csr(NamedTuple):
    data: np.ndarray
    indices: np.ndarray
    indptr: np.ndarray
    scale: float


SPMV = "y[i] = m.scale * sum(m.data[k] * x[m.indices[k]] for k in range(*m.indptr[i : i + 2]))"


def test_structs_and_tuples_of_arrays(backend):
    m = Csr(normal(6), np.int32([0, 2, 1, 0, 1, 2]), np.int32([0, 2, 2, 3, 6]), 2.0)
    body = SPMV.replace("*m.indptr[i : i + 2]", "m.indptr[i], m.indptr[i + 1]")
    agrees(backend, body, 4, inferred=True, m=m, x=normal(3), y=np.zeros(4, np.float32))
    pair = normal(4), (normal(4, seed=1), 3)
    agrees(backend, "a, (b, n) = t\nb[i] = a[i] * n\nt[0][i] = 0", 4, inferred=True, t=pair)


def test_a_repeated_launch_takes_each_calls_own_fields(backend):
    kernel = from_body("y[i] = t[0][i] * c + t[1]", "t, c, y").on(backend)
    for seed in range(3):
        z, y = normal(5, dtype=np.complex64, seed=seed), np.zeros(5, np.complex64)
        kernel((z, 0.5 * seed), seed * 1j, y)
        np.testing.assert_allclose(y, z * seed * 1j + 0.5 * seed, 1e-6)
    assert len([*kernel.compiler.launches.values()]) == 1
    kernel((y, 0.0), 2j, y)
    np.testing.assert_allclose(y, (z * 2j + 1) * 2j, 1e-6)


def test_an_array_in_a_tuple_is_checked_like_any_other(backend):
    kernel, x = from_body("t[0][i] = t[1][i] + 1", "t").on(backend), np.zeros(4, np.int32)
    for _ in range(2):
        kernel((x, x))
    assert x.tolist() == [2] * 4
    with pytest.raises(pg.LaunchError, match=r"t\[0\] and t\[1\] overlap"):
        kernel((x[1:], x[:-1]))
    with pytest.raises(pg.LaunchError, match="no memory to write in"):
        kernel(([0, 0], x))
