"""`print` and `assert`, against what Python itself prints."""

from typing import NamedTuple

import numpy as np
import pytest
from kernel_text import TYPES, from_body, from_text

import playground as pg
from playground.compiler.ir.types import Type


class Pair(NamedTuple):
    a: int
    b: float


def test_kernels_print_as_python_does(backend, capsys):
    body = """
print("thread", i, x[i], x[i] > 0, None)
print(f"{i:3d}|{x[i]:>9.3f}|{i=}|{i * 1000:,}|{i:#06b}|{{{x[i]!r:<7}}}|{x[i]:.{DIGITS}e}|{MODE!r}")
print("-" * 3 + ">", f"{x[i]:8}|{i:<4}|{i > 1:3}")
if i % 2:
    print(i, (i, (x[i],), "a"), Pair(i, 0.5), x.shape, x.dtype, sep=" % ", end="!")
    print()
for k in range(i):
    print("größe */ \\" {} \\\\", k, end="\\n\\n")
"""
    x, names = np.array([0.5, -2.25, np.inf, np.nan]), {"DIGITS": 2, "MODE": "a", "Pair": Pair}

    class Plain(list):
        shape, dtype = x.shape, "float32"

    for i in range(4):
        exec(body, {"x": Plain(x.tolist()), "i": i, **names})
    expected = capsys.readouterr().out
    from_body(body, "x", **names).on(backend)(x.astype(np.float32))
    assert capsys.readouterr().out == expected


def test_every_type_prints_its_exact_value(backend, capsys):
    def ends(type):
        return [0.1, -2048] if type.is_float else [type.lowest, type.highest]

    arrays = {
        f"a_{type}": np.array(ends(type), type.dtype) for type in TYPES if type is not Type.BF16
    }
    for names in (list(arrays)[:6], list(arrays)[6:]):  # an adapter may bind only eight arrays
        body = f"print({', '.join(f'{name}[i]' for name in names)}, vec(i, 2) / 2, thread_idx)"
        from_body(body, ", ".join(names)).on(backend)(*map(arrays.get, names))
    first, second = "vec(0.0, 1.0) (0, 0, 0)", "vec(0.5, 1.0) (1, 0, 0)"
    assert capsys.readouterr().out.splitlines() == [
        f"False -128 -32768 {-(2**31)} {-(2**63)} 0 {first}",
        f"True 127 32767 {2**31 - 1} {2**63 - 1} 255 {second}",
        f"0 0 0 0.1 0.1 0.1 {first}",
        f"65535 {2**32 - 1} {2**64 - 1} -2048.0 -2048.0 -2048.0 {second}",
    ]


def test_a_width_alone_keeps_the_fewest_digits(backend, capsys):
    from_body('print(f"{x[i]:6}|{x[i]:+}|{x[i]:.9}")', "x").on(backend)(np.float32([0.1]))
    assert capsys.readouterr().out == "   0.1|+0.1|0.100000001\n"


def test_output_is_ordered_by_thread_across_barriers_and_blocks(backend, capsys):
    kernel = from_text("""
    def kernel():
        print(block_idx.y, block_idx.x, thread_idx.y, thread_idx.x, end=" ")
        barrier()
        print("after")
    """)
    kernel.on(backend)[(3, 2), (20, 2)]()
    expected = [f"{' '.join(map(str, place))} after" for place in np.ndindex(2, 3, 2, 20)]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize(("shape", "each"), [((300, 1001), 1), ((50, 2), 40), ((1, 1), 5000)])
@pytest.mark.parametrize("block", [None, (8, 1)])
def test_the_first_prints_are_kept_and_the_rest_counted(backend, capsys, shape, each, block):
    kernel = from_body("for k in range(each):\n    print(i[0], i[1], k)", "each").over(shape)
    kernel.on(backend).block(block)(each)
    *lines, note = capsys.readouterr().out.splitlines()
    first = np.transpose(np.unravel_index(np.arange(1000), (*shape, each)))
    assert lines == [" ".join(map(str, place)) for place in first]
    assert note.startswith(f"... {shape[0] * shape[1] * each - 1000:,} more prints were dropped.")


def test_each_launch_prints_its_own_and_at_once_on_tensors(backend, capsys):
    kernel = from_body("if x[i] > 1:\n    print(x[i])\nx[i] += 1", "x")
    x = pg.tensor(np.array([0, 1], np.int32), on=backend)
    for expected in ("", "2\n", "2\n3\n"):
        kernel(x)
        assert capsys.readouterr().out == expected


def test_what_was_printed_before_a_fault_is_shown(backend, capsys):
    with pytest.raises(pg.BoundsError):
        from_body("print('reading', i + 1)\nx[i] = x[i + 1]", "x").on(backend)(np.zeros(1))
    assert capsys.readouterr().out == "reading 1\n"


def test_a_dropped_print_still_checks_its_indices(backend, capsys):
    kernel = from_body("for k in range(1500):\n    print(x[k])", "x").on(backend).over(1)
    with pytest.raises(pg.BoundsError, match=r"x\[1400\] is outside"):
        kernel(np.zeros(1400, np.int32))
    assert "more prints were dropped" in capsys.readouterr().out


@pytest.mark.parametrize("checked", [True, False])
def test_a_failed_assert_names_its_line_thread_and_values(backend, capsys, checked):
    body = """
    assert 0 <= k[i] < x.size, f"k[{i}] is {k[i]}, for {x[0]:.2f}"
    if k[i] > 100:
        print("not reached")
    x[k[i]] = 1.5
    """
    k = np.arange(40, dtype=np.int64)
    k[37] = 2**40
    kernel = from_body(body, "k, x").on(backend)
    with pytest.raises(pg.KernelError) as caught:
        (kernel if checked else kernel.unchecked())(k, np.full(40, 1.5, np.float32))
    assert isinstance(caught.value, AssertionError)
    assert caught.value.line == 3
    assert str(caught.value).startswith(f"an assert failed: k[37] is {2**40}, for 1.50\n")
    assert "Thread 37 " in str(caught.value)
    assert capsys.readouterr().out == ""


def test_an_assert_in_a_helper_between_barriers(backend):
    kernel = from_text("""
    def root(v):
        if v >= 0:
            return sqrt(v)
        assert False

    def kernel(x):
        s = shared(8, f32)
        for k in range(2):
            s[thread_idx.x] = root(x[global_idx.x])
            barrier()
            x[global_idx.x] = s[7 - thread_idx.x]
            barrier()
    """).block(8)
    x = np.full(16, 16, np.float32)
    kernel.on(backend)(x)
    np.testing.assert_allclose(x, 2, rtol=1e-6)
    x[11] = -1
    with pytest.raises(
        pg.KernelError, match=r"(?s)^an assert failed\n.*line 4.*Thread 3 of block 1"
    ):
        kernel.on(backend)(x)


def test_an_assert_on_compile_time_values(backend):
    kernel = from_body('assert N % 4 == 0, f"N is {N}"\ny[i] = N', "y, N: Comptime[int]").on(
        backend
    )
    y = np.zeros(1, np.int32)
    kernel(y, 8)
    assert y[0] == 8
    with pytest.raises(pg.CompileError, match="an assert failed: N is 6"):
        kernel(y, 6)
    guarded = from_body("if y[i] == 8:\n    return\nassert False, 'no'", "y").on(backend)
    guarded(y)
    with pytest.raises(pg.KernelError, match="an assert failed: no"):
        guarded(y * 0)
