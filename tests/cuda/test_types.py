"""Complex numbers, records, float16 and the names of types, in Numba-CUDA's spelling."""

import pickle

import numba
import numpy as np
import pytest
from numba_text import kernel_of, numba_of
from numpy.testing import assert_array_equal

import playground as pg
from playground import cuda

POINT = np.dtype([("x", "f4"), ("near", "i2", 2)], align=True)


@pytest.fixture(autouse=True)
def on_sim(monkeypatch):
    monkeypatch.setenv("PLAYGROUND_BACKEND", "sim")


def test_complex_arguments_signatures_and_device_arrays():
    @cuda.jit("complex64(complex64)", device=True)
    def narrowed(z):
        return z

    @cuda.jit("void(complex128[:, :], complex128, complex128[:, :])")
    def scale(z, by, out):
        at = cuda.grid(2)
        out[at] = narrowed(z[at] * by)

    z = np.asfortranarray(np.arange(6).reshape(2, 3) * (0.1 + 1j))
    d, out = cuda.to_device(z), cuda.device_array((2, 3), numba.complex128)
    scale[1, (2, 3)](d, 2, out)
    assert_array_equal(out.copy_to_host(), (2 * z).astype(np.complex64))
    assert d.is_f_contiguous() and d.strides == z.strides and type(d[1, 1]) is np.complex128
    d[0].copy_to_device(z[1])
    for twin in (pickle.loads(pickle.dumps(d)), d.copy(), d.T.T, d.ravel().reshape(2, 3)):
        assert_array_equal(twin.copy_to_host(), z[[1, 1]])
    assert cuda.reduce(lambda a, b: a + b)(z[0]) == z[0].sum()
    with pytest.raises(pg.LaunchError, match=r"declared for \(float64\), but gets \(complex"):
        cuda.jit("void(f8)")(lambda x: None)[1, 1](1j)


def test_records():
    record = numba.from_dtype(POINT)

    @cuda.jit((record[:], record))
    def move(points, step):
        points[cuda.grid(1)].x += step.x
        points[cuda.grid(1)]["near"][1] = step.near[0]

    points, step = cuda.device_array(3, POINT), np.array([(1.5, (7, 8))], POINT)[0]
    move[1, 3](points, step)
    move[1, 2](points[1:], cuda.to_device(step))
    points[0]["x"] = 9
    wanted = np.array([(9, (0, 7)), (3, (0, 7)), (3, (0, 7))], POINT)
    assert_array_equal(points.copy_to_host(), wanted, strict=True)
    assert_array_equal(cuda.to_device(wanted)["near"].copy_to_host(), wanted["near"])


def test_the_names_of_types():
    assert cuda.float32 is numba.float32 and cuda.types.void is cuda.void is numba.void
    body = "s = cuda.local.array(1, cuda.types.int8)\ns[0] = x[i]\ny[i] = s[0] + cuda.float32(0.1)"
    kernel_of(body)[1, 1](np.array([257]), y := np.zeros(1))
    assert y[0] == np.float32(1.1)


def test_a_signature_brings_errors_forward_unless_a_launch_could_mend_them():
    def wrong(x):
        x[0, 0] = 1

    for device in (False, True):
        with pytest.raises(pg.CompileError, match=r"x\[0, 0\] = 1"):
            cuda.jit("void(f4[:])", device=device)(wrong)

    @cuda.jit("void(f4[:, :])")
    def later(x):
        s = cuda.shared.array(0, np.float32)
        s[0] = 5
        x[0, 0] = s[0]

    later[1, 1, 0, 4](x := np.zeros((1, 4), np.float32))
    assert x[0, 0] == 5


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_to_digits_is_numbas(backend, dtype):
    values = [0.125, 2.675, -1234.5, 25.0, 1e-25 / 3, 3e38, 0.285, np.inf, np.nan]
    x, n = (grid.ravel() for grid in np.meshgrid(dtype(values), [-2, -1, 0, 2, 27, 300]))
    body = "y[i, 0] = round(x[i], n[i]); y[i, 1] = round(x[i], 2)"
    got, wanted = np.zeros((2, x.size, 2))
    kernel_of(body, "x, n, y").on(backend)[1, x.size](x, n, got)
    # For CUDA, Numba scales a float32 in float64 too.
    numba_of(body, "x, n, y")(x.size, x.astype(float), n, wanted)
    assert_array_equal(got, wanted.astype(dtype))


EXACT = {"hadd(a, b)": "a + b", "hsub(a, b)": "a - b", "hmul(a, b)": "a * b", "hneg(a)": "-a"}
EXACT |= {"hmax(a, b)": "fmax(a, b)", "hmin(a, b)": "fmin(a, b)", "habs(b)": "abs(b)"}
EXACT |= {"heq(a, b)": "a == b", "hne(a, b)": "a != b", "hge(a, b)": "a >= b", "hgt(a, b)": "a > b"}
EXACT |= {"hle(a, b)": "a <= b", "hlt(a, b)": "a < b", "hfma(a, b, a)": "half(double(a) * b + a)"}
EXACT |= {f"h{name}(b)": f"{name}(b)" for name in ("floor", "ceil", "rint", "trunc")}
NEAR = {
    f"h{n}(a)": f"{n}(a)"
    for n in ["sin", "cos", "tanh", "exp", "exp2", "log", "log2", "log10", "sqrt"]
}
NEAR |= {"hdiv(a, b)": "a / b", "hrcp(a)": "1 / a", "hrsqrt(a)": "a**-0.5", "hexp10(a)": "10**a"}


def test_fp16(backend):
    a, b = np.float16([0.1, 1.5, 3.3, 2.5]), np.float16([-2.7, 1.5, 7.1, np.nan])
    cases = EXACT | NEAR
    lines = [f"y[{n}, i] = cuda.fp16.{call}" for n, call in enumerate(cases)]
    kernel = kernel_of("\n".join(["a, b = u[i], v[i]", *lines]), "u, v, y").on(backend)
    kernel[1, 4](a, b, y := np.zeros((len(cases), 4), np.float32))
    assert_array_equal(y, y.astype(np.float16))
    for got, (call, text) in zip(y, cases.items(), strict=True):
        wanted = np.float32(eval(text, {**vars(np), "a": a, "b": b}))
        np.testing.assert_allclose(got, wanted, rtol=0 if call in EXACT else 2**-10, err_msg=call)
