"""Which threads run, and the limits on a launch."""

import numpy as np
import pytest
from kernel_text import from_body, from_text

import playground as pg
from playground import block_dim, block_idx, global_idx, grid_dim, thread_idx
from playground.devices import registry


@pytest.mark.parametrize(
    ("grid", "block"),
    [
        ((3, 1, 1), (5, 1, 1)),
        ((2, 3, 1), (20, 3, 1)),
        ((2, 3, 4), (3, 2, 5)),
        ((1, 2, 1), (1, 9, 1)),
    ],
)
def test_coordinates(backend, grid, block):
    @pg.kernel
    def kernel(out):
        cell = out[global_idx.z, global_idx.y, global_idx.x]
        for n, of in pg.unroll(((0, thread_idx), (1, block_idx), (2, block_dim), (3, grid_dim))):
            cell[n] += of.x + 100 * of.y + 10_000 * of.z

    shape = np.multiply(grid, block)[::-1]
    out = np.zeros((*shape, 4), np.int32)
    kernel.on(backend)[grid, block](out)
    places, weights = np.moveaxis(np.indices(shape)[::-1], 0, -1), [1, 100, 10_000]
    np.testing.assert_array_equal(out[..., 0], places % block @ weights)
    np.testing.assert_array_equal(out[..., 1], places // block @ weights)
    assert (out[..., 2:] == [np.dot(block, weights), np.dot(grid, weights)]).all()


@pytest.mark.parametrize(("shape", "block"), [((300,), 256), ((20, 40), 1616), ((5, 9, 9), 40808)])
def test_default_blocks_cover_the_output(backend, shape, block):
    places = ", ".join(["global_idx.z", "global_idx.y", "global_idx.x"][-len(shape) :])
    inside = " and ".join(f"{p} < y.shape[{n}]" for n, p in enumerate(places.split(", ")))
    value = "block_dim.x + 100 * (block_dim.y % 2 == 0) * block_dim.y + 10000 * (block_dim.z & 4)"
    y = np.zeros(shape, np.int32)
    from_text(f"def kernel(y):\n    if {inside}:\n        y[{places}] += {value}").on(backend)(y)
    assert (y == block).all()


def test_a_launch_covers_the_input_when_the_output_is_indexed_by_data(backend):
    values = np.random.default_rng(0).integers(0, 255, 1_000_000).astype(np.uint8)
    values[-1] = 255
    seen = np.zeros(256, np.int32)
    from_body("y[x[i]] = 1").on(backend)(values, seen)
    assert seen.all()


def test_the_first_written_parameter_gives_the_shape(backend):
    x, y = np.arange(12, dtype=np.int32).reshape(3, 4), np.zeros((3, 2), np.int32)
    from_body("i, j = i\ny[j, i] = x[i, j]").on(backend)(x, y)
    np.testing.assert_array_equal(y, x[:2, :3].T)


def runs_of_each_block(backend, grid):
    y = np.zeros((1, 1, *np.flip(np.atleast_1d(grid)))[-3:], np.int32)
    from_text("""
        def kernel(y):
            if thread_idx.x == 1:
                y[block_idx.z, block_idx.y, block_idx.x] += 1
    """).on(backend)[grid, 2](y)
    return y


@pytest.mark.parametrize(
    "grid", [70_000, (1, 70_000), (1, 1, 70_001), (300, 301), (65_535, 2), (65_536, 1, 2)]
)
def test_each_of_many_blocks_runs_once(backend, grid):
    assert (runs_of_each_block(backend, grid) == 1).all()


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
@pytest.mark.parametrize("grid", [(2, 9), (8, 9), (8, 1, 9), (1024, 7), (4096, 1, 3), (5, 7, 99)])
def test_each_block_runs_once_when_a_slice_is_as_wide_as_the_grid(backend, grid, monkeypatch):
    gpu = registry.find(backend)._gpu
    monkeypatch.setattr(gpu, "pace", gpu.pace._replace(first_work=1e-3))
    assert (runs_of_each_block(backend, grid) == 1).all()


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_a_heavy_launch_of_one_block_earns_a_place_in_the_queue(backend, monkeypatch):
    kernel = from_body("for _ in range(50):\n    y[i] += 11", "y").on(backend)
    y = pg.tensor(np.zeros(9, np.int32), on=backend)
    job = kernel.prepare({"y": y}, on_copies=False).job(registry.find(backend))
    gpu = registry.find(backend)._gpu
    monkeypatch.setattr(gpu, "pace", gpu.pace._replace(first_work=job.work / 2))
    for threshold in ("_QUICK", "_SLOW"):
        monkeypatch.setattr(f"playground.devices.wgsl.slices.{threshold}", np.inf)
    kernel(y)
    assert job.program.history.allowance >= job.work and (y.numpy() == 550).all()


@pytest.mark.parametrize(
    ("body", "others"),
    [
        ("y[i] = x[i] // (5 - i)", 0),
        ("assert x[i] > 0\ny[i] = x[i] // (5 - i)", 0),
        ("y[i] = x[i] // (5 - i)\nz[2 * i] = 1", 5),
        ("y[i] = x[i] // (5 - i)\natomic.add(z, 0, 1)", 5),
    ],
)
def test_nothing_comes_of_the_elements_that_fill_the_last_four(backend, body, others):
    x, y, z = np.full(5, 60, np.int32), np.zeros(5, np.int32), np.zeros(16, np.int32)
    from_body(body, "x, y, z").on(backend).over(5)(x, y, z)
    assert list(y) == [12, 15, 20, 30, 60] and z.sum() == others


def test_over_grid_and_block_chain_and_see_the_parameters(backend):
    kernel = from_body("y[i] += 1", "y, n: Comptime[int] = 4").on(backend)
    for configured, count in (
        (kernel.over(7), 7),
        (kernel.over(lambda y, n: len(y) // n), 25),
        (kernel.block(lambda n: n).over(10), 10),
        (kernel.block(64), 100),
        (kernel[3, 8], 24),
        (kernel[(30, 2), (8, 2)], 100),
        (kernel.grid(0), 0),
        (kernel.unchecked(), 100),
    ):
        y = np.zeros(100, np.int32)
        configured(y)
        assert list(y) == [1] * count + [0] * (100 - count)


def test_a_grid_stride_loop(backend):
    y = np.zeros(10_001, np.int32)
    from_text("""
        def kernel(y):
            for i in range(global_idx.x, y.size, block_dim.x * grid_dim.x):
                y[i] += i
    """).on(backend)[7, 48](y)
    np.testing.assert_array_equal(y, np.arange(10_001))


def test_a_launch_of_unknown_size_suggests_over(backend):
    with pytest.raises(pg.LaunchError, match="--over"):
        from_body("y[i + 1] = 1", "y").on(backend)(np.zeros(4))


@pytest.mark.parametrize(
    ("block", "size", "message"),
    [
        (2048, 1, r"2,048 threads is too large; the limit on \w+ is [\d,]+"),
        (32, 1 << 20, r"4,194,304 bytes; the limit on \w+ is [\d,]+"),
        (0, 1, "block cannot be"),
        (2.5, 1, "must be an integer"),
    ],
)
def test_limits_are_named(backend, block, size, message):
    kernel = from_body(f"s = shared({size}, f32)\ny[i] = s[0]", "y")
    with pytest.raises(pg.LaunchError, match=message):
        kernel.on(backend).block(block)(np.zeros(4, np.float32))


def test_a_huge_local_array_is_refused(backend):
    with pytest.raises(pg.LaunchError, match="the limit is 32,768") as caught:
        from_body("s = local(1 << 18, f32)\ny[i] = s[i]", "y").on(backend)(np.zeros(4, np.float32))
    assert caught.value.line == 3


def test_a_heavy_launch_runs_every_thread_once(backend):
    x, y = np.ones(2, np.int32), np.zeros(300_000, np.int32)
    from_body("for k in range(n):\n    if k % 1000 == 0:\n        y[i] += x[0]", "x, y, n").on(
        backend
    )(x, y, 400)
    assert (y == 1).all()


def test_a_kernel_without_coordinates_covers_its_shape_exactly(backend):
    x = np.int32([1, 2, 3, 4])
    kernel = from_text("def running(x):\n    for j in range(1, len(x)):\n        x[j] += x[j - 1]")
    kernel.on(backend).over(1)(x)
    assert list(x) == [1, 3, 6, 10]


def test_a_launch_beyond_the_portable_limits_runs_and_says_so(backend):
    from playground.runtime.trial import Trial

    if (most := registry.find(backend).limits().threads) < 512:
        pytest.skip(f"this adapter's blocks have at most {most} threads")
    names = [f"a{n}" for n in range(9)]
    body = (
        f"s = shared(5000, f32)\ns[i] = {' + '.join(f'{name}[i]' for name in names)}\ny[i] = s[i]"
    )
    kernel, y = from_body(body, ", ".join(["y", *names])).block(512), np.zeros(512, np.float32)
    arguments = [y, *np.ones((9, 512), np.float32)]
    kernel.on(backend)(*arguments)
    assert (y == 9).all()
    notes = Trial(kernel.prepare(kernel.bind_arguments(arguments, {})), backend).beyond_portable
    facts = ["512 threads", "20,000 bytes", "10 arrays"] if backend == "wgsl" else []
    assert all(fact in note for fact, note in zip(facts, notes, strict=True))


def test_kernels_that_start_with_the_same_numbers_keep_their_own(backend):
    add, scale = (from_body(f"x[i] {op}= a", "x, a").on(backend) for op in "+*")
    x, expected = pg.tensor(np.ones(8, np.float32), on=backend), 1
    for a in (2.0, 3.0, 4.0, 5.0, 6.0, 7.0, 2.0):
        add(x, a)
        scale(x, 2.0)
        expected = (expected + a) * 2
    assert x.tolist() == [expected] * 8
