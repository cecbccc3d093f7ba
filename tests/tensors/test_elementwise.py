"""Each element-wise function on tensors, against NumPy: values, dtypes and refusals."""

import math

import numpy as np
import pytest

import playground as pg
from playground.tensors.spellings import is_spelt

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

UFUNCS = sorted({u for u in vars(np).values() if isinstance(u, np.ufunc)}, key=str)
SPELT = [ufunc for ufunc in UFUNCS if is_spelt(ufunc.__name__)]
FLOATS = [
    -np.inf,
    -300,
    -7.5,
    -2,
    -1,
    -0.5,
    -1e-3,
    0,
    1e-3,
    0.5,
    1,
    1.5,
    3,
    40,
    6e4,
    np.inf,
    np.nan,
]


def samples(dtype):
    if dtype.kind == "f":
        return np.array(FLOATS, dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    limits = np.iinfo(dtype)
    return np.array(
        [limits.min, limits.max, *(n for n in (-7, -1, 0, 1, 2, 5, 40) if n >= limits.min)], dtype
    )


def assert_like(got, expected, backend, note=""):
    assert isinstance(got, pg.Tensor) and got.dtype == expected.dtype, note
    if expected.dtype.kind != "f":
        np.testing.assert_array_equal(got.numpy(), expected, note)
        return
    size = min(expected.itemsize, 4) if backend == "wgsl" else expected.itemsize
    tolerance, tiny = {2: (1e-3, 1e-7), 4: (2e-5, 2e-38), 8: (1e-13, 0)}[size]
    if size < expected.itemsize:  # it ran in float32, which overflows sooner
        got, expected = got.numpy().astype("f4"), expected.astype("f4")
    np.testing.assert_allclose(np.asarray(got), expected, tolerance, tiny, err_msg=note)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i4", "u4", "i8", "u8", "?"])
def test_every_ufunc(backend, dtype):
    a, b = (grid.ravel() for grid in np.meshgrid(*[samples(np.dtype(dtype))] * 2))
    on_device, results = [pg.tensor(a, on=backend), pg.tensor(b, on=backend)], {}
    for ufunc in SPELT:
        given = [a, b][: ufunc.nin]
        tensors = on_device[: ufunc.nin]
        if ufunc is np.power and a.dtype.kind == "i":
            given[1], tensors[1] = b & 7, tensors[1] & 7
        try:
            expected = ufunc(*given)
        except TypeError:
            with pytest.raises(TypeError):
                ufunc(*tensors)
            continue
        if ufunc is np.reciprocal and a.dtype.kind != "f":
            expected[a == 0] = 0  # NumPy's depends on the processor
        # An integer goes through a cast and then the code of a float, which has its own case.
        if a.dtype.kind == "f" or expected.dtype.kind != "f" or backend == "sim":
            results[ufunc.__name__] = ufunc(*tensors), expected
    assert len(results) > 25
    pg.sync(*(got for got, _ in results.values()))
    for name, (got, expected) in results.items():
        assert_like(got, expected, backend, name)


@pytest.mark.parametrize("symbol", ["<", "<=", ">", ">=", "==", "!="])
def test_comparisons_across_the_ends_of_types(backend, symbol):
    signed, unsigned = np.int64([[-1], [0], [2**63 - 1]]), np.uint64([0, 2**63 - 1, 2**64 - 1])
    small = np.uint8([0, 255])
    texts = ["s @ u", "u @ s", "b @ 300", "b @ -1", "2**70 @ s", "b @ 255"]
    arrays = {"s": signed, "u": unsigned, "b": small}
    tensors = {name: pg.tensor(array, on=backend) for name, array in arrays.items()}
    for text in (text.replace("@", symbol) for text in texts[: 1 if backend == "cpu" else None]):
        assert_like(eval(text, tensors), eval(text, arrays), backend, text)


def test_powers(backend):
    x = np.float32([-3, -0.5, 0, 0.1, 2, 1e10, np.nan])
    for exponent in (2, 0.5, 1, -1, 0, 3, 2.5):
        assert_like(pg.tensor(x, on=backend) ** exponent, x**exponent, backend, str(exponent))
    np.testing.assert_array_equal((pg.tensor(x, on=backend) ** 2).numpy(), x * x)
    whole = pg.tensor([2, -1], on=backend)
    for exponent in (-1, whole):
        with pytest.raises(ValueError, match="negative integer powers"):
            whole**exponent


@pytest.mark.parametrize("dtype", [np.float64, np.int64])
def test_fma_takes_the_dtypes_that_equal_pythons_types(dtype):
    t = pg.tensor(np.array([-2, 3], dtype), on="sim")
    assert_like(pg.fma(t, t, 1), np.array([5.0, 10.0]), "sim")


def test_the_languages_functions_take_tensors(backend):
    x = np.float32([-2, 0.25, 3])
    t = pg.tensor(x, on=backend)
    got = pg.where(t > 0, pg.erf(t) + pg.rsqrt(t), pg.fma(pg.sigmoid(t), 2, pg.clamp(t, -1, 1)))
    expected = [math.erf(v) + v**-0.5 if v > 0 else 2 / (1 + math.exp(-v)) - 1 for v in x.tolist()]
    assert_like(got, np.float32(expected), backend)
    with pytest.raises(TypeError, match=r"exp\(\) takes 1 argument, not 2"):
        pg.exp(t, t)
    with pytest.raises(pg.KernelError, match="only inside a kernel"):
        pg.exp(x)


def test_a_float_saturates_in_an_integer_type(backend):
    t = pg.tensor(np.float32([-1e10, -1.9, 300.7, np.nan]), on=backend)
    assert t.astype(np.uint8).tolist() == [0, 0, 255, 0]


def test_float64_stays_exact(backend):
    x = np.array([1 + 2.0**-40, 1e200])
    got = (pg.tensor(x, on=backend) * 3 - 0.1).numpy()
    np.testing.assert_allclose(got[0], x[0] * 3 - 0.1, 1e-15)


def test_arrays_and_lists_are_taken_as_they_are_at_the_time():
    t, array = pg.tensor(np.float32([1, 2]), on="sim"), np.float32([10, 20])
    results = [array + t, t * array, t - [1, 1], np.float64(2) * t, divmod(array, t)[0]]
    array[:] = 0
    assert [r.tolist() for r in results] == [[11, 22], [10, 40], [0, 1], [2, 4], [10, 10]]
    assert [r.dtype.char for r in results] == list("ffddf")


def test_mistakes_are_raised_at_once_in_numpys_words():
    t = pg.tensor(np.zeros((2, 3), np.int8), on="sim")
    for text, error, words in [
        ("t + t.T", ValueError, r"could not be broadcast together with shapes \(2,3\) \(3,2\)"),
        ("np.where(t, t.T, 0)", ValueError, "could not be broadcast"),
        ("t + 300", OverflowError, "300 out of bounds for int8"),
        ("t.__iadd__(0.5)", TypeError, "Cannot cast ufunc 'add' output"),
        ("t[0].__iadd__(t)", ValueError, "non-broadcastable output"),
        ("t.__setitem__(0, t)", ValueError, r"from shape \(2, 3\) into shape \(3,\)"),
        ("t[2]", IndexError, "index 2 is out of bounds for axis 0 with size 2"),
        ("t.reshape(4, -1)", ValueError, "cannot reshape array of size 6"),
        ("t.swapaxes(0, 2)", np.exceptions.AxisError, "axis 2 is out of bounds"),
        ("t.sum(axis=2)", np.exceptions.AxisError, "axis 2 is out of bounds"),
        ("t[:0].max()", ValueError, "zero-size array"),
        ("bool(t)", ValueError, "ambiguous"),
        ("t.shpe", AttributeError, "no attribute 'shpe'"),
        ("t + pg.tensor(t, on='cpu')", pg.LaunchError, "a tensor on sim meets a tensor on cpu"),
        ("t.__setitem__(0, pg.tensor(1, on='cpu'))", pg.LaunchError, "on sim meets .* on cpu"),
        ("pg.sync([t])", TypeError, "takes tensors, not list"),
    ]:
        with pytest.raises(error, match=words):
            eval(text, {"t": t, "np": np, "pg": pg})
    assert not t.numpy().any()
