"""The float64 functions that are written in the kernel language."""

import ctypes
import ctypes.util
import functools
import math

import numpy as np
import pytest
from numba_text import kernel_of

# From mpmath with 60 digits: zeros of lgamma, the joins between methods and the ends of the range.
TRUE = {
    "lgamma": {
        1.0000000000000002: -1.2816762426960008e-16,
        0.9999999999999999: 6.408381213480008e-17,
        1.001: -0.0005763935982833062,
        0.97: 0.01806773312602201,
        2.0000000000000004: 1.8775396131086244e-16,
        1.999: -0.0004224618006921073,
        1.4616: -0.12148629003589732,
        1e-300: 690.7755278982137,
        31.9: 77.74737948528752,
        32.1: 78.43738505554127,
        1e300: 6.897755278982137e302,
        -0.5: 1.2655121234846454,
        -2.4570247382208006: 5.619192358950097e-17,
        -2.7476826467274127: 1.733509244024501e-16,
        -3.955294284858598: -4.14382750757705e-16,
        -5.008218168322593: 1.1498648106279463e-13,
        -17.000000000000004: -0.2340087832595242,
        -70.25: -230.0120880948141,
        -10000000000.5: -220258509322.20462,
    },
    "gamma": {
        0.5: 1.772453850905516,
        1e-300: 9.999999999999999e299,
        7.3: 1271.4236336639087,
        99.9: 5.891732151644516e155,
        171.6: 1.5858969096672565e308,
        -0.999: -1000.4241966812758,
        -30.5: -2.1357974436941745e-33,
        -170.7: -1.4641296101458575e-308,
    },
    "erfc": {
        -1.5: 1.9661051464753108,
        0.49: 0.4883317388114769,
        0.51: 0.4707563801588296,
        0.99: 0.1614919304446302,
        5.7: 7.566211621862486e-16,
        14.626: 4.7980918313582014e-95,
        26.1: 3.081217493314593e-298,
    },
    "asinh": {
        1e-300: 1e-300,
        0.2432: 0.24086425453191274,
        -300000000.0: -20.21244021318042,
        1e308: 709.889355822726,
    },
    "acosh": {
        1.0000000000000002: 2.1073424255447014e-08,
        1.0255: 0.22535463591363833,
        300000000.0: 20.21244021318042,
        1e308: 709.889355822726,
    },
    "atanh": {1e-300: 1e-300, -0.124: -0.12464146975862248, 0.9999999999999999: 18.714973875118524},
    "cbrt": {-3.885: -1.5720402970589327, 1e-300: 1e-100, 1.7e308: 5.539658256754465e102},
}
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan, 1, -1, 2, -2, 23, 172, -200.5, -201.5, 1e306]


@functools.cache
def kernel_for(name):
    return kernel_of(f"if i < x.size: y[i] = {'cuda' if name == 'cbrt' else 'math'}.{name}(x[i])")


def run(backend, name, arguments):
    x = np.array(arguments, np.float64)
    y = np.zeros_like(x)
    kernel_for(name).on(backend)[x.size // 64 + 1, 64](x, y)
    return y


@pytest.mark.parametrize("name", TRUE)
def test_within_4_ulp_of_the_true_value(backend, name):
    expected = np.array([*TRUE[name].values()])
    np.testing.assert_array_max_ulp(run(backend, name, [*TRUE[name]]), expected, 4)


@pytest.mark.parametrize("name", TRUE)
def test_against_the_c_library(backend, name):
    """Each of the two may be 4 ULP from the truth."""
    library = ctypes.util.find_library("m") or ""
    if not library.startswith("libm.so.6"):
        pytest.skip("other C libraries are less accurate near the zeros of lgamma")
    function = getattr(ctypes.CDLL(library), "tgamma" if name == "gamma" else name)
    function.restype, function.argtypes = ctypes.c_double, [ctypes.c_double]
    uniform = np.random.default_rng(0).uniform
    x = np.concatenate([SPECIAL, *(uniform(-size, size, 200) for size in (1, 3, 25, 170))])
    got, expected = run(backend, name, x), np.array([*map(function, x)])
    ordinary = np.isfinite(expected) & (expected != 0)
    np.testing.assert_array_max_ulp(got[ordinary], expected[ordinary], 8)
    assert [*map(str, got[~ordinary])] == [*map(str, expected[~ordinary])]


def test_factorials_are_exact(backend):
    assert run(backend, "gamma", range(1, 24)).tolist() == [*map(math.factorial, range(23))]


def test_ldexp_rounds_once_and_remainder_keeps_a_zeros_sign(backend):
    x, y = np.array([(0.5 + 2.0**-40) * 2.0**-44, -0.0]), np.ones(2)
    kernel = kernel_of("y[0], y[1] = math.ldexp(x[0], -1030), math.remainder(x[1], 2.0)")
    kernel.on(backend)[1, 1](x, y)
    assert [*map(str, y)] == ["5e-324", "-0.0"]
