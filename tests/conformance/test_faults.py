"""Wild indices and endless loops end in errors, and leave the process sound."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground.devices import registry


def floats(*shape):
    return np.zeros(shape, np.float32)


def test_the_message_teaches(backend):
    with pytest.raises(pg.BoundsError) as caught:
        from_body("y[i] = x[i + 1] - x[i]").on(backend)(floats(1024), floats(1024))
    assert caught.value.line == 3
    assert str(caught.value) == (
        "x[1024] is outside x, which has shape (1024,)\n"
        "  line 3 |     y[i] = x[i + 1] - x[i]\n"
        "                      ^^^^^^^^\n"
        "  Thread 1023 read one past the end. Guard the read: if i + 1 < x.size."
    )


def test_a_launch_that_an_input_sized_says_so():
    body = "for k in range(indptr[i], indptr[i + 1]):\n    atomic.add(y, k, 1)"
    kernel, arguments = from_body(body, "indptr, y").on("sim"), (np.arange(4), floats(3))
    with pytest.raises(pg.BoundsError, match=r"its shape, \(4,\), from indptr. .* give --over"):
        kernel(*arguments)
    with pytest.raises(pg.BoundsError, match=r"indptr.size.$"):
        kernel.over(4)(*arguments)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y[i] = x[0, i + 1]", r"x\[0, 20\] is outside x, which has shape \(3, 20\)"),
        ("y[i] = x[1][i - 1]", r"(?s)x\[1, -1\].*Thread 0 read one before the start of axis 1"),
        ("k = -1\ny[i] = x[k, 0]", r"(?s)x\[-1, 0\].*Only a negative literal"),
        ("y[i] = x[0 - 1, 0]", r"x\[-1, 0\]"),
        ("y[i] = x[-4, 0]", r"x\[-1, 0\]"),
        ("y[i] = 0\nif i == 13:\n    x[i + 0, 0] = 1", r"(?s)x\[13, 0\].*Thread 13 wrote 11 past"),
        ("y[i] = 0\nx[0, i * 100_000_000] = 1", r"x\[0, \d+00000000\]"),
        ("y[i] = x[0, i64(i) + 2**32]", r"x\[0, 2147483647\]"),
        ("y[i] = x[0, u32(i) - 1]", r"x\[0, 2147483647\]"),
        ("y[i] = x[0, (i32(i) + 2147483647) // 2147483647]", r"x\[0, -[12]\]"),
        ("s = local(4, f32)\ny[i] = s[4]", r"s\[4\] is outside s"),
        ("s = local(19, f32)\ns[i] = 1\ny[i] = s[0]", r"s\[19\] is outside s"),
        ("s = shared(19, f32)\ny[i] = s[i]", r"(?s)s\[19\].*Thread 19 of block 0"),
        ("y[i] = (1, 2, 3)[i % 4]", r"table\[3\]"),
        ("k = 0\nwhile k < 4:\n    k += 1\ny[i] = x[k - 1, 0]", r"x\[3, 0\]"),
        ("k = i\nif k < 3:\n    k += 1\n    y[i] = x[k, 0]", r"x\[3, 0\]"),
        ("if i < 3 or i > 18:\n    y[i] = x[i, 0]", r"x\[19, 0\]"),
        ("y[i] = where(i < 19, x[0, i + 1], 0)", r"x\[0, 20\]"),
    ],
)
def test_every_axis_and_space_is_checked(backend, body, message):
    with pytest.raises(pg.BoundsError, match=message):
        from_body(body).on(backend)(floats(3, 20), floats(20))


def test_an_empty_array_has_no_element(backend):
    with pytest.raises(pg.BoundsError, match=r"shape \(0,\)"):
        from_body("y[i] = x[0]").on(backend)(floats(0), floats(4))


def test_what_one_launch_proved_is_not_assumed_for_the_next(backend):
    kernel = from_body("y[i] = x[i + shift]", "x, y, shift").on(backend)
    kernel(floats(10), floats(8), 2)
    for x, shift in ((floats(10), 3), (floats(9), 2), (floats(10), -1)):
        with pytest.raises(pg.BoundsError):
            kernel(x, floats(8), shift)


def test_a_dropped_write_changes_nothing_beside_the_array(backend):
    parent = floats(30)
    with pytest.raises(pg.BoundsError):
        from_body("y[i] = 1\ny[i + 1] = 1\ny[i - 1] = 1", "y").on(backend)(parent[10:20])
    assert not parent[:10].any()
    assert not parent[20:].any()


def test_a_fault_at_a_barrier_gives_one_error_and_the_next_launch_is_clean(backend):
    kernel = from_text("""
        def kernel(x, y):
            s = shared(64, f32)
            s[thread_idx.x] = x[global_idx.x]
            barrier()
            y[global_idx.x] = s[63 - thread_idx.x]
    """).on(backend)
    with pytest.raises(pg.BoundsError, match="Thread 63 of block 1 read"):
        kernel[2, 64](floats(127), floats(128))
    y = floats(128)
    kernel[2, 64](floats(128) + 1, y)
    assert y.all()


def test_a_fault_on_tensors_is_raised_by_the_next_sync(backend):
    x, y = (pg.tensor(floats(8), on=backend) for _ in range(2))
    with pytest.raises(pg.BoundsError, match=r"x\[8\]"):
        from_body("y[i] = x[int(x[i])]")(x, y)
        from_body("y[i] = x[i + 1]")(x, y)
        from_body("y[i] = x[int(x[i]) * 2]")(x, y)
        pg.sync()
    pg.sync()
    assert x.numpy().shape == (8,)


def test_a_fault_is_raised_even_if_nothing_is_written(backend):
    with pytest.raises(pg.BoundsError):
        from_body("v = x[i] + x[i + 1]", "x").on(backend)(floats(8))


@pytest.mark.slow
@pytest.mark.parametrize(
    "loop",
    [
        "while x[i] < 1:\n    y[i] += 1",
        "while True:\n    for k in range(len(x)):\n        y[i] += 1",
        "while x[i] < 1:\n    barrier()\n    y[i] += 1",
        "while True:\n    barrier()\n    y[i] += 1",
        "for k in range(int(x[i]) + 2_000_000_000):\n    y[i] += 1",
    ],
)
def test_an_endless_loop_ends_in_an_error(backend, loop):
    with pytest.raises(pg.KernelError, match="did not end within") as caught:
        from_body(loop).on(backend).block(32)(floats(4096), floats(4096))
    assert caught.value.line == 3


def test_the_loop_budget_is_adjustable(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "loop_budget", registry.settings.loop_budget)
    kernel = from_body("while y[i] < 1000:\n    y[i] += 1", "y").on(backend)
    pg.set_loop_budget(999)
    with pytest.raises(pg.KernelError, match="budget of 999 trips"):
        kernel(floats(3))
    pg.set_loop_budget(1000)
    kernel(y := floats(3))
    assert list(y) == [1000] * 3


@pytest.mark.slow
def test_a_long_loop_counts_every_trip_or_names_the_cap(backend):
    y = np.zeros(1, np.int32)
    kernel = from_body("for k in range(n):\n    y[i] += 1", "y, n").on(backend)
    if backend == "wgsl" and registry.find(backend)._gpu.features.loop_cap:
        with pytest.raises(pg.KernelError, match="loop cap of 65,535"):
            kernel(y, 100_000)
    else:
        kernel(y, 100_000)
        assert y[0] == 100_000


def test_a_step_of_zero_is_an_error(backend):
    with pytest.raises(pg.KernelError, match="step of this range is 0"):
        from_body("for k in range(0, 5, i):\n    y[i] += 1", "y").on(backend)(floats(3))


def test_loops_that_end_are_not_blamed_for_the_loops_around_or_inside_them(backend, monkeypatch):
    monkeypatch.setattr(registry.settings, "loop_budget", 2000)
    y = np.zeros(2, np.int32)
    from_body(
        """
        for outer in range(1000):
            k = 0
            while k < 5:
                k += 1
                y[i] += 1
        while k < 10:
            k += 1
            for inner in range(3000):
                y[i] += 1
    """,
        "y",
    ).on(backend)(y)
    assert list(y) == [20_000] * 2


@pytest.mark.needs("threads")
def test_each_python_thread_gets_its_own_faults(backend):
    kernel = from_body("y[i] = x[i + n]", "x, y, n").on(backend)

    def count_faults(n):
        faults = 0
        for _ in range(200):
            try:
                kernel(floats(8), floats(8), n)
            except pg.BoundsError:
                faults += 1
        return faults

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(count_faults, [0, 1])) == [0, 200]
