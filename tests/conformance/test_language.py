"""Python's control flow and names. Most cases use Python itself as the oracle."""

import math
import textwrap

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground import Comptime, index

HELPERS = """
def sign_of(v):
    if v < 0:
        return -1
    if v == 0:
        return 0
    return 1

def first_above(a, limit, missing=-1):
    for k in range(len(a)):
        for twice in range(2):
            if a[k] > limit + twice * 0:
                return k
    return missing

def split(v):
    v += 1
    return v // 3, v % 3

def bump(a, k):
    a[k] += 10
    return a[k]

def put(a, k, v):
    if v < 0:
        return
    a[k] = v

double = lambda v: 2 * v
"""

AS_IN_PYTHON = {
    "swap": "a, b = x[i], i\nfor k in range(i):\n    a, b = b, a\ny[i] = a * 100 + b",
    "fibonacci": "a, b = 0, 1\nfor k in range(i):\n    a, b = b, a + b\ny[i] = a",
    "swap of elements": "y[i] = i\nz = x[i]\ny[i], z = z, y[i]\ny[i] += 100 * z",
    "chained assignment": "a = b = x[i] + 1\nb += 1\ny[i] = a * b",
    "short circuits": "y[i] = (i + 3 < len(x) and x[i + 3] > 0) + 2 * (i < 2 or x[i - 2] > 0)",
    "conditional load": "y[i] = x[i + 5] if i + 5 < len(x) else x[i - 1] if i else 7",
    "or gives an operand": "y[i] = (x[i] or 50) + (x[i] and 3)",
    "chained comparison": "y[i] = 0 <= i - 2 < len(x) > x[i - 2] + 12",
    "membership": "y[i] = (x[i] in (1, -3, 4)) + 2 * (i not in (0, 5))",
    "elif": "if x[i] < 0:\n    v = 1\nelif x[i] == 0:\n    v = 2\nelse:\n    v = 3\ny[i] = v",
    "early return": "if x[i] < 0:\n    return\ny[i] = 1\nif i > 9:\n    return\ny[i] = 2",
    "return in a loop": "for k in range(9):\n    if k == x[i]:\n        return\n    y[i] += k",
    "backwards": "for k in range(9, -1, -2):\n    y[i] = y[i] * 3 + k",
    "run-time step": "for k in range(3, -x[i] * 2, x[i] * -1 or 1):\n    y[i] = y[i] * 2 + k",
    "counter near the limit": "for k in range(2147483640, 2147483647, 3 + i):\n    y[i] += 1",
    "bounds read once": "n = i\nfor k in range(n):\n    n += 1\n    y[i] += n",
    "counter assigned": "for k in range(4):\n    k += i\n    y[i] += k",
    "counter after its loop": "k = -5\nfor k in range(i):\n    pass\ny[i] = k",
    "collatz": (
        "n = i + 1\nwhile n != 1:\n    n = n // 2 if n % 2 == 0 else 3 * n + 1\n    y[i] += 1"
    ),
    "while with a load": "k = i\nwhile k < len(x) and x[k] != 4:\n    k += 1\ny[i] = k",
    "while true": "k = 0\nwhile True:\n    k += 3\n    if k > i:\n        break\ny[i] = k",
    "value of the last trip": (
        "for k in range(4):\n    if k > 0:\n        y[i] += before\n    before = k * x[i]"
    ),
    **{
        f"jumps in {loop}": (
            f"for k in {loop}:\n    if k == x[i]:\n        continue\n    if k > i:\n        break\n"
            "    y[i] += k + 1\ny[i] *= 2"
        )
        for loop in ("range(6)", "unroll(range(6))", "(0, 1, 2, 3, 4, 5)")
    },
    "nested jumps": (
        "for a in unroll(range(3)):\n    for b in range(4):\n        if b == x[i]:\n"
        "            break\n        y[i] += b\n    if a == i:\n        break\n    y[i] *= 2"
    ),
    "loop over an array": "for v in x:\n    y[i] += v * i",
    "tuples": "p = (i, (x[i], 3))\nif i > 4:\n    p = (1, (2, i))\na, (b, c) = p\ny[i] = a + b * c",
    "table": "y[i] = (5, 7, x[i])[i % 3] + ((1, 2), (3, 4))[i % 2][i // 2 % 2]",
    "row of a table": "a, b = ((1, 2), (3, 4), (5, 6))[i % 3]\ny[i] = a * 10 + b",
    "row kept from a loop": (
        "for k in range(4):\n    row = ((1, x[i]), (2, 20), (3, 30), (4, 40))[k]\n"
        "    if x[i] <= row[0]:\n        break\ny[i] = row[1]"
    ),
    "large table": f"y[i] = {[n * n for n in range(1024)]}[x[i] * 97 & 1023]",
    "index changed later": "j = i\ny[j] = x[i]\nj += 1\ni += 2",
    "last element": "y[i] = x[-1] + x[-2] * i",
    "built-ins": "y[i] = min(x[i], 2, i) + max((i, 3)) * abs(x[i]) + divmod(x[i], 4)[1]",
    "bits": "y[i] = (x[i] << 3 | i) ^ ~x[i] >> 1 & 0x55",
    "strings and pass": "'a note'\npass\n...\ny[i] = 1",
    "one name, two types": "v = x[i] * 0.5\ny[i] = v * 2\nv = i\ny[i] += x[v]",
    "several returns": "y[i] = sign_of(x[i]) + 10 * sign_of(i - 3)",
    "return from loops": "y[i] = first_above(x, x[i]) + 100 * first_above(x, limit=99, missing=i)",
    "tuple result": "v = x[i]\nq, r = split(v)\ny[i] = q * 100 + r * 10 + v",
    "order of effects": "y[i] = 1\ny[i] = y[i] + bump(y, i) * 100 + y[i] * 10000",
    "update reads first": "y[i] = 1\ny[i] += bump(y, i)",
    "guarded effect": "v = i > 3 and bump(y, i) > 0\ny[i] += v",
    "helper that stores": "put(y, i, x[i])\ny[i] += double(i)",
    "long sum": "y[i] = " + " + ".join(f"x[i] * {k}" for k in range(300)),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", AS_IN_PYTHON)
def test_as_in_python(backend, case):
    x = [3, -1, 0, 4, 1, -5, 2, 0, 6, -3, 5, 4, -2, 1, 7, 2, -4, 0, 3]
    body = textwrap.indent(AS_IN_PYTHON[case], "    ")
    text = f"{HELPERS}\ndef kernel(x, y):\n    i = index()\n{body}"
    expected, y = [0] * len(x), np.zeros(len(x), np.int32)
    for i in range(len(x)):
        namespace = {"index": lambda i=i: i, "unroll": lambda trips: trips}
        exec(text, namespace)
        namespace["kernel"](x, expected)
    from_text(text).on(backend)(np.array(x, np.int32), y)
    assert y.tolist() == expected


def test_a_local_wins_over_a_global(backend):
    y = np.zeros(2, np.int32)
    from_body("for k in range(3):\n    y[i] += k", "y", k=100, i=7).on(backend)(y)
    assert list(y) == [3, 3]


def test_a_parameter_assigned_in_a_branch_changes_for_that_thread(backend):
    y = np.zeros(40, np.float32)
    from_body("if i % 3 == 0:\n    a = i\ny[i] = a", "y, a").on(backend)(y, 0.5)
    assert list(y) == [i if i % 3 == 0 else 0.5 for i in range(40)]


def test_an_arrays_name_can_be_reused(backend):
    a, y = np.arange(6, dtype=np.float32).reshape(3, 2), np.zeros(3, np.float32)
    from_body("a = a[i]\na = a[1] + a.size\ny[i] = a", "a, y").on(backend)(a, y)
    assert list(y) == [3, 5, 7]


def test_an_unassigned_variable_reads_zero(backend):
    y = np.ones(20, np.int32)
    from_text("""
        def maybe(k):
            if k % 2:
                v = 5
            return v

        def kernel(y):
            i = index()
            for k in range(i, i + 3):
                y[i] = y[i] * 10 + maybe(k)
    """).on(backend)(y)
    assert list(y) == [1050, 1505] * 10


NAMES = [
    *(
        "new",
        "self",
        "target",
        "loop",
        "main",
        "min",
        "größe",
        "变量",
        "_",
        "__x",
        "params",
        "fault",
    ),
    *("frame", "active", "tile", "LANES", "select", "f32", "vec4", "where", "report", "x_here"),
    *("thread_idx", "block", "element", "steps", "index_0", "floor_divide_i32", "site", "kernel"),
]


def test_any_python_name_is_a_variable(backend):
    lines = [f"{name} = x[x[i]] // {n + 1}" for n, name in enumerate(NAMES)]
    x, y = np.arange(40, dtype=np.int32), np.zeros(40, np.int32)
    body = "\n".join([*lines, f"y[i] = min({' + '.join(NAMES)}, 10000)"])
    from_body(body).on(backend)(x, y)
    np.testing.assert_array_equal(y, sum(x // (n + 1) for n in range(len(NAMES))))


@pytest.mark.parametrize("names", [NAMES[n : n + 5] for n in range(0, len(NAMES), 5)])
def test_any_python_name_is_an_array_or_a_scalar_argument(backend, names):
    x, y = np.arange(4, dtype=np.int16), np.zeros(4, np.int16)
    parameters = ", ".join(["x", "y", *names])
    arrays = from_body("y[i] = " + " + ".join(f"{name}[x[i]]" for name in names), parameters)
    arrays.on(backend)(x, y, *(x + n for n in range(5)))
    np.testing.assert_array_equal(y, 5 * x + 10)
    from_body(f"y[i] = {' + '.join(names)}", parameters).on(backend)(x, y, *range(5))
    assert list(y) == [10] * 4


def test_a_changed_global_gives_its_new_value_and_type(backend):
    kernel = from_body("y[i] = (x[i] + C) * 2 + (C + C) // 2", C=0).on(backend)
    x, y = np.array([2**30], np.int32), np.zeros(1, np.float32)
    for value, expected in (
        (1, -(2.0**31)),
        (1.0, 2.0**31),
        (True, -(2.0**31)),
        (-(2**30), -(2**30)),
    ):
        kernel.definition.function.__globals__["C"] = value
        kernel(x, y)
        assert y[0] == expected


def test_changed_helpers_closures_attributes_and_global_arrays_are_seen(backend):
    class Config:
        offset = 1

    weights, scale, options = np.float32([1, 2]), 10, {"extra": [0, 0]}

    def helper(v):
        return v * scale

    @pg.kernel
    def kernel(y):
        i = index()
        y[i] = helper(weights[i]) + Config.offset + options["extra"][1]

    def result():
        y = np.zeros(2, np.float32)
        kernel.on(backend)(y)
        return list(y)

    assert result() == [11, 21]
    weights[0] = 5
    assert result() == [51, 21]
    weights = np.int16([7, 8, 9])
    assert result() == [71, 81]
    scale = 100
    assert result() == [701, 801]
    Config.offset = 2
    assert result() == [702, 802]
    options["extra"][1] = 1
    assert result() == [703, 803]

    def helper(v):  # noqa: F811
        return -v

    assert result() == [-4, -5]


def test_language_names_yield_only_to_plain_functions_when_called(backend):
    x, y = np.zeros(1, np.float32), np.zeros(1, np.float32)
    shadowed = {"sigmoid": from_body("pass"), "index": 3, "exp": 10.0}
    from_body("y[i] = sigmoid(x[i]) + exp(x[i]) + exp", **shadowed).on(backend)(x, y)
    assert y[0] == 11.5
    from_text("def exp(v):\n    return 42\ndef k(x, y):\n    y[index()] = exp(x[0])").on(backend)(
        x, y
    )
    assert y[0] == 42


def test_numpy_and_math_spellings(backend):
    x, y = np.float32([0.3, 0.9]), np.zeros(2, np.float32)
    from_body(
        """
        v = x[i]
        y[i] = np.exp(v) + math.exp(v) + np.arctan2(v, 2) + np.clip(v, 0.5, 1) + math.pi
        y[i] += np.where(v > 0.5, 1, 2) + np.float32(i) + x.dtype(3) + math.log(v, 2)
        y[i] += np.finfo(f32).max > 1e38
        """
    ).on(backend)(x, y)
    expected = 2 * np.exp(x) + np.arctan2(x, 2) + np.clip(x, 0.5, 1) + math.pi + np.log2(x)
    np.testing.assert_allclose(y, expected + [2, 1] + [0, 1] + 4, rtol=1e-6)


def test_compile_time_values(backend):
    @pg.kernel
    def kernel(x, y, n: Comptime[int], mode: Comptime[str], op: Comptime, dtype: Comptime) -> None:
        i = index()
        window = pg.local(n, dtype)
        for k in pg.unroll(range(n), when=n < 4):
            window[k] = x[i] + k
        if mode == "last":
            y[i] = op(window[n - 1], 1)
        else:
            y[i] = x.this_is_never_checked

    x, y = np.float32([0.5, 1.5]), np.zeros(2, np.float32)
    kernel.on(backend)(x, y, 3, "last", lambda a, b: a - b, pg.f32)
    assert list(y) == [1.5, 2.5]
    kernel.on(backend)(x, y, 9, "last", max, np.int32)
    assert list(y) == [8, 9]


def test_local_arrays_are_private_and_fresh(backend):
    x = np.random.default_rng(0).integers(0, 4, (37, 6)).astype(np.int32)
    y = np.zeros((37, 4), np.int32)
    from_body("""
        for repeat in range(2):
            counts = local((2, 2), i32)
            for k in range(x.shape[1]):
                if k != i:
                    counts[x[i, k] // 2][x[i, k] % 2] += 1
            for k in range(4):
                y[i, k] += counts[k // 2, k % 2]
    """).on(backend)(x, y)
    rows = [[v for k, v in enumerate(row) if k != i] for i, row in enumerate(x)]
    np.testing.assert_array_equal(y, [2 * np.bincount(row, minlength=4) for row in rows])


def test_tuple_and_optional_arguments(backend):
    kernel = from_body("y[i] = p[0] * p[1] + (0 if b is None else b[i])", "y, p, b=None").on(
        backend
    )
    y = np.zeros(2, np.float32)
    kernel(y, (3, 0.5))
    assert list(y) == [1.5, 1.5]
    kernel(y, (4, 0.5), np.float32([1, 2]))
    assert list(y) == [3, 4]


@pytest.mark.parametrize("scalar", [True, np.uint8(200), np.int16(-3), np.uint32(7), np.int64(-9)])
def test_typed_scalar_arguments(backend, scalar):
    y = np.zeros(1, np.float32)
    from_body("y[i] = a + b + c", "y, a, b, c").on(backend)(y, np.float32(0.5), scalar, 2)
    assert y[0] == 2.5 + int(scalar)


@pytest.mark.parametrize("type", ["i32", "f32", "u8", "f16"])
def test_a_local_array_with_constant_indices_behaves_as_memory(backend, type):
    body = f"""
    for trip in range(3):
        own = local((2, 2), {type})
        if i % 3 != trip:
            own[0, 1] = i + 1
        store(own, (1, 0), vec(own[0, 1], own[1, 0] + 7))
        barrier()
        for _ in range(i % 4):
            own[1, 1] += 1
        y[i, trip] = own[1, 0] * 100 + own[1, 1] + own[0, 0]
    """
    kernel, y = from_body(body, "y").over(19), np.zeros((19, 3), np.int32)
    kernel.on(backend)(y)
    expected = [[(i % 3 != n) * (i + 1) * 100 + 7 + i % 4 for n in range(3)] for i in range(19)]
    assert y.tolist() == expected
    assert "own_1_1" in kernel.on("cpu").source(y)


def test_a_local_array_outlasts_the_loop_that_its_thread_left(backend):
    y = np.zeros(40, np.int32)
    from_body(
        """
        k = 0
        while True:
            a = local(2, i32)
            k += 1
            a[1] += k
            if k > i % 5:
                break
        y[i] = a[1]
    """,
        "y",
    ).on(backend)(y)
    np.testing.assert_array_equal(y, np.arange(40) % 5 + 1)


def test_arrays_under_one_name_in_two_helpers_stay_apart(backend):
    def reader(w):
        return lambda i, w=w: w[i]

    x, y = np.int32([1, 2, 3]), np.zeros(3, np.int32)
    from_body("y[i] = f(i) + 10 * g(i)", "y", f=reader(x), g=reader(2 * x)).on(backend)(y)
    np.testing.assert_array_equal(y, 21 * x)


def test_a_row_unpacks_if_its_length_fits(backend):
    kernel, y = (
        from_body("r, g, b = x[i]\ny[i] = r + 10 * g + 100 * b").on(backend),
        np.zeros(2, "i4"),
    )
    kernel(np.uint8([[1, 2, 3], [4, 5, 6]]), y)
    assert list(y) == [321, 654]
    with pytest.raises(pg.KernelError, match="does not have 3 items"):
        kernel(np.zeros((2, 4), np.uint8), y)


def test_an_unsigned_range_counts_down(backend):
    y = np.zeros(2, np.int32)
    from_body("for k in range(x[i], -1, -1):\n    y[i] += k").on(backend)(np.uint32([0, 4]), y)
    assert list(y) == [0, 10]
