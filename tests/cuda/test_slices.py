"""The bounds of slices, and indices that count from the end by mistake."""

import re

import numpy as np
import pytest
from numba_text import kernel_of

import playground as pg

WINDOW = "w = x[4 * i : 4 * i + 4]\n"
OUTSIDE = {
    "y[i] = w[4]": "w[4] is outside w, which has shape (4,)",
    "w[4] = 1": "w[4] is outside w, which has shape (4,)",
    "w[4] += 1": "w[4] is outside w, which has shape (4,)",
    "cuda.atomic.add(w, 4, 1)": "w[4] is outside w, which has shape (4,)",
    "y[i] = w[-5]": "w[-5] is outside w, which has shape (4,)",
    "y[i] = w[1:3][2]": "w[1:3][2] is outside w[1:3], which has shape (2,)",
    "y[i] = w[::-2][2]": "w[::-2][2] is outside w[::-2], which has shape (2,)",
    "y[i] = w[3:1][0]": "w[3:1][0] is outside w[3:1], which has shape (0,)",
    "y[i] = w[int(x[-1]) - 15]": "w[4] is outside w, which has shape (4,)",
    "v = w if i % 2 else x[:4]; y[i] = v[4]": "v[4] is outside v, which has shape (4,)",
    "y[i] = pg.load(w, 1, 4)[0]": "w[4] is outside w, which has shape (4,)",
    "y[i] = m[1:, :2][0, 2]": "index 2 is outside axis 1 of m[1:, :2], which has length 2",
}


def arguments():
    return np.arange(20, dtype=np.float32), np.zeros(4, np.float32), np.ones((3, 5), np.float32)


def launch(line):
    return kernel_of(WINDOW + line, "x, y, m", pg=pg)[1, 4]


@pytest.mark.parametrize("line", OUTSIDE)
def test_an_index_outside_a_slice(backend, line):
    with pytest.raises(pg.BoundsError, match=re.escape(OUTSIDE[line])) as caught:
        launch(line).on(backend)(*arguments())
    assert caught.value.line == 4


@pytest.mark.parametrize("line", OUTSIDE)
def test_the_checker_drops_that_access_and_goes_on(line):
    x, y, m = arguments()
    trace = pg.check(launch(f"{line}\ny[i] += 1"), x, y, m)
    (finding,) = trace.findings
    assert (finding.kind, finding.lines, finding.count) == ("out_of_bounds", (4,), 4)
    assert finding.message == OUTSIDE[line]
    assert trace.outputs["y"].tolist() == [1] * 4
    np.testing.assert_array_equal(trace.outputs.get("x", x), x)


def test_a_guard_spares_the_check(backend):
    body = """
        w, k = x[6 * i : 6 * i + 6], 0
        while k < len(w) and w[k] >= 0:
            k += 1
        y[i] = k + (100 * w[2] if len(w) > 2 else 0)
    """
    x, y, _ = arguments()
    kernel_of(body).on(backend)[1, 4](x, y)
    assert y.tolist() == [206, 806, 1406, 2]


def test_a_slices_length_is_pythons(backend):
    x, y = np.zeros(5), np.zeros((16, 3), np.int64)
    body = "k = i - 8\ny[i] = len(x[k : k + 3]), len(x[k : k - 2]), len(x[k * n : (k + 1) * n])"
    kernel_of(body, "x, y, n").on(backend)[1, 16](x, y, 2)
    cuts = [[x[k : k + 3], x[k : k - 2], x[2 * k : 2 * k + 2]] for k in range(-8, 8)]
    assert y.tolist() == [[*map(len, row)] for row in cuts]


@pytest.mark.parametrize(
    "body",
    [
        WINDOW + "y[i] = w[0] + w[3] + w[-1]",
        "w = x[i * n : (i + 1) * n]\nfor k in range(n):\n    y[i] += w[k]",
        "w = x[i:]\nfor v in w:\n    y[i] += v",
        "w = x[i:]\nfor k in range(len(w)):\n    y[i] += w[k]",
    ],
)
def test_a_proven_index_has_no_check(body):
    x, y, _ = arguments()
    kernel = kernel_of(body, "x, y, n").on("cpu")[1, 4]
    assert "note_word" not in kernel.source(x, y, 4)
    if "x[i:]" not in body:
        assert "note_word" in kernel.source(x[:15], y, 4)
        assert "note_word" not in kernel.unchecked().source(x[:15], y, 4)


@pytest.mark.parametrize(
    "line",
    [
        "x[1:] = x[:-1]",
        "x[:-2] = x[2:]",
        "x[::2] = x[:10]",
        "x[9::-1] = x[10:0:-1]",
        "m[1:, 1:] = m[:-1, :-1]",
        "m[0, :3] = m[:, 1]",
        "w = x if x[0] == 0 else m[0]; w[1:] = w[:-1]",
    ],
)
def test_a_slice_is_assigned_to_one_that_overlaps_it(backend, line):
    got, expected = ({"x": np.arange(20), "m": np.arange(15).reshape(3, 5)} for _ in "ab")
    exec(line.replace("] = ", "] = 0 + "), {}, expected)
    kernel_of(line, "x, m").on(backend)[1, 1](**got)
    for name, array in got.items():
        np.testing.assert_array_equal(array, expected[name])


def test_slices_that_no_order_can_copy(backend):
    with pytest.raises(pg.KernelError, match="overlap both ways"):
        kernel_of("x[:] = x[::-1]", "x").on(backend)[1, 1](np.arange(4))


def test_a_value_must_have_its_slices_shape(backend):
    with pytest.raises(pg.KernelError, match="lengths of 2 and 3 meet here"):
        kernel_of("y[:2] = x[:3]").on(backend)[1, 1](*arguments()[:2])


@pytest.mark.parametrize(
    ("body", "often"),
    [
        ("k = int(x[i]) - 4\ncuda.atomic.add(y, k, 1)", "every thread"),
        ("k = -1 - i % 2\ncuda.atomic.add(y, k, 1)", "every thread"),
        ("k = -1\ncuda.atomic.add(y, k, 1)", "every thread"),
        ("k = math.floor(x[i] - 0.5)\ncuda.atomic.add(y[:3], int(k), 1)", "some threads"),
        ("k = int(x[i]) - 1\ny[k] += 1", "some threads"),
        ("k = int(x[i]) - 4\ny[i] = x[k]", "every thread"),
        ("y[i] = x[-1] + x[i - 1] + x[-i] + x[-1 - i] + x[i - x.size] + x[int(x[i]) - 1]", None),
        ("y[i - 1] = x[-2:][0]", None),
        ("y[-1 - i] = x[int(x[0]) - 3 :][0]", None),
        ("cuda.atomic.add(y, -1, 1)\ncuda.atomic.add(y, i - 1, 1)", None),
        ("k = int(x[i]) - 1\nif k >= 0:\n    cuda.atomic.add(y, k, 1)", None),
    ],
)
def test_a_negative_index_that_is_not_meant(body, often):
    findings = pg.check(kernel_of(body)[1, 4], *arguments()[:2]).findings
    expected = [("negative_index", "warning", (4,))] if often else []
    assert [(each.kind, each.severity, each.lines) for each in findings] == expected
    assert all(often in each.message for each in findings)
