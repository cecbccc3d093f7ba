"""The kernels that work along an axis, on their own: races, bounds and every tuning choice."""

import numpy as np
import pytest
from row_support import normal

import playground as pg
from playground.tensors.ops.normalising import layer_norm_rows, sigmoid_elements, softmax_rows
from playground.tensors.ops.reduction_kernels import reduce_columns, reduce_rows
from playground.tensors.ops.scans import scan_columns, scan_rows

OPS = ["sum", "min", "argmin", "std"]
EXTRAS = {"argmin": 1, "std": 2}


def clean(kernel, *args, **keywords):
    trace = pg.check(kernel, *args, **keywords)
    assert not trace.findings, "\n".join(map(str, trace.findings))
    return trace.outputs


def close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-5)


def answers(op, count):
    return np.zeros((count, 1), np.int64 if "arg" in op else np.float32)


def divisor(op, n):
    return float(n) if op == "std" else None


def in_two_launches(kernel, x, op, parts, **keywords):
    n, count = x.shape[1], x.size // x.shape[1]
    partial, extras = np.zeros((count, parts), np.float32), None
    if op in EXTRAS:
        extras = np.zeros((EXTRAS[op], count, parts), np.int32 if "arg" in op else np.float32)
    first = clean(kernel, x, partial, extras, OP=op, **keywords)
    arguments = first["out"], answers(op, count), None, first.get("out_extras"), divisor(op, n)
    return clean(reduce_rows, *arguments, OP=op, LANES=32, WIDTH=1)["out"].ravel()


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("steps", [0, 1, 8])
def test_reduce_rows_is_clean(op, steps):
    for shape in (1, 1), (67, 7), (3, 4103):
        x = normal(*shape)
        out, settings = answers(op, shape[0]), {"OP": op, "LANES": 64, "STEPS": steps}
        outputs = clean(reduce_rows, x, out, divisor=divisor(op, shape[1]), **settings)
        close(outputs["out"].ravel(), getattr(np, op)(x, axis=1))


@pytest.mark.slow
@pytest.mark.parametrize("op", OPS)
def test_rows_in_parts_are_clean(op):
    for shape, parts in ((3, 1031), 5), ((2, 5), 3):  # the second leaves a part empty
        x = normal(*shape)
        close(in_two_launches(reduce_rows, x, op, parts, LANES=64), getattr(np, op)(x, axis=1))


@pytest.mark.parametrize("op", OPS)
def test_columns_in_parts_are_clean(op):
    for shape, parts, ways in ((2, 101, 3), 8, 4), ((1, 5, 37), 4, 1):
        x = normal(*shape)
        actual = in_two_launches(reduce_columns, x, op, parts, ways=ways)
        close(actual, getattr(np, op)(x, axis=1).ravel())


@pytest.mark.parametrize("lanes", reduce_rows.choices["LANES"])
def test_every_choice_of_reduce_rows(lanes):
    x = normal(9, 8503)
    outputs = clean(reduce_rows, x, answers("sum", 9), LANES=lanes)
    np.testing.assert_allclose(outputs["out"].ravel(), x.sum(axis=1, dtype=float), atol=1e-4)


def softmax(x):
    powers = np.exp(x.astype(float))
    return powers / powers.sum(axis=1, keepdims=True)


def standardised(x):
    x = x.astype(float)
    return (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)


SETTINGS = [
    ((67, 7), {"CAPACITY": 8, "LANES": 32}),
    ((3, 131), {"CAPACITY": 1024, "LANES": 32, "THREADS": 32, "UNROLL": False}),
]


def with_choices(kernel):
    wide = [{"CAPACITY": 512, "LANES": lanes, "WIDTH": 4} for lanes in kernel.choices["LANES"]]
    return SETTINGS + [((19, 412), settings) for settings in wide]


@pytest.mark.parametrize(("shape", "settings"), with_choices(softmax_rows))
def test_softmax_rows_is_clean_with_every_choice(shape, settings):
    x = normal(*shape)
    actual = clean(softmax_rows, x, np.zeros_like(x), **settings)["y"]
    np.testing.assert_allclose(actual, softmax(x), rtol=1e-5)


@pytest.mark.parametrize(("shape", "settings"), with_choices(layer_norm_rows))
def test_layer_norm_rows_is_clean_with_every_choice(shape, settings):
    x, (weight, bias) = normal(*shape), normal(2, shape[1])
    actual = clean(layer_norm_rows, x, np.zeros_like(x), weight, bias, **settings)["y"]
    close(actual, standardised(x) * weight + bias)


@pytest.mark.parametrize("rows", scan_rows.choices["ROWS"])
@pytest.mark.parametrize(("n", "width"), [(1, 1), (131, 1), (524, 4)])
def test_scan_rows_is_clean_with_every_choice(rows, n, width):
    x = np.rint(normal(11, n) * 9)
    actual = clean(scan_rows, x, np.zeros_like(x), ROWS=rows, WIDTH=width)["y"]
    np.testing.assert_array_equal(actual, x.cumsum(axis=1))


@pytest.mark.parametrize(
    ("shape", "reduce", "scan"),
    [
        ((3, 203), reduce_rows, scan_rows),
        ((1, 20_501), reduce_rows, scan_rows),
        ((2, 23, 7), reduce_columns, scan_columns),
    ],
)
def test_scans_cut_an_axis_where_reductions_do(shape, reduce, scan):
    x = np.rint(normal(*shape) * 9)
    sums = clean(reduce, x, np.zeros((x.size // shape[1], 5), np.float32))["out"]
    actual = clean(scan, x, np.zeros_like(x), sums.cumsum(axis=1))["y"]
    np.testing.assert_array_equal(actual, x.cumsum(axis=1))


def test_sigmoid_elements_is_clean():
    x = normal(7, 13)
    close(clean(sigmoid_elements, x, np.zeros_like(x))["y"], 1 / (1 + np.exp(-x)))


@pytest.mark.parametrize("kernel", [softmax_rows, layer_norm_rows])
def test_a_row_beyond_the_capacity_is_an_error(kernel):
    x = normal(2, 70)
    with pytest.raises(AssertionError, match="CAPACITY"):
        kernel.on("sim")(x, np.zeros_like(x), CAPACITY=64, LANES=32)
