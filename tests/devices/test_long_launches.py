"""Long launches go in slices, none of which lasts until Windows resets the GPU."""

import itertools
import math
import sys

import numpy as np
import pytest
from driver_doubles import shader_of
from kernel_text import from_text

from playground.devices import registry
from playground.devices.wgsl.handwritten import box
from playground.devices.wgsl.slices import History, Load, Slicer, pace_for

INTEGRATED = pace_for("IntegratedGPU")


def times(load, true_work, rate, at_once, history=None, pace=INTEGRATED):
    """Of each slice, on a GPU that does `rate` additions a second in `at_once` blocks together."""
    slicer, first, found = Slicer(pace, history or History(), load), 0, []
    while first < load.blocks:
        count = min(slicer.blocks, load.blocks - first)
        found.append(2e-4 + math.ceil(count / at_once) * at_once * true_work / load.blocks / rate)
        slicer.took(count, found[-1])
        first += count
    return found


@pytest.mark.parametrize(("rate", "at_once"), [(5e9, 4), (5e10, 20), (1e12, 100), (1e13, 600)])
@pytest.mark.parametrize(("blocks", "work"), [(65_536, 5e11), (400, 2e10), (10**6, 1e13)])
@pytest.mark.parametrize("underrated", [1, 1000])
def test_slices_are_short_and_waste_little(rate, at_once, blocks, work, underrated):
    load, history = (
        Load(blocks, work / underrated, "a launch", underrated > 1),
        History(),
    )
    ideal = math.ceil(blocks / at_once) * at_once * work / blocks / rate
    for _ in range(2):
        slices = times(load, work, rate, at_once, history)
        assert max(slices) < 1 and sum(slices) < 1.3 * ideal + 0.2


def test_a_quick_launch_says_nothing_of_the_next_if_data_decides_its_loops():
    history = History()
    times(Load(4096, 1e9, "few trips", True), 1e6, 5e9, 4, history)
    assert max(times(Load(4096, 1e9, "many trips", True), 1e12, 5e9, 4, history)) < 1


def test_nor_if_the_next_takes_a_branch_that_it_skipped():
    history = History()
    times(Load(65_536, 5e11, "flag off"), 1e6, 5e9, 4, history)
    assert max(times(Load(65_536, 5e11, "flag on"), 5e11, 5e9, 4, history)) < 1


def test_a_fast_gpu_runs_a_launch_in_one_piece_once_it_has_been_timed():
    load, history = Load(1024, 2e11, "a tiled matmul"), History()
    counts = [len(times(load, load.work, 3e13, 256, history)) for _ in range(3)]
    assert counts[0] > 1 and counts[2] == 1


@pytest.mark.parametrize("kind", ["IntegratedGPU", "VirtualGPU", "Unknown", "DiscreteGPU"])
def test_on_windows_every_gpu_starts_with_small_slices(kind, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    assert pace_for(kind) == INTEGRATED


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_the_first_slice_of_a_naive_matmul_is_under_a_gigaflop(backend, monkeypatch):
    body = "i, j = index()\ns = 0.0\nfor k in range(4096):\n    s += a[i, k] * a[k, j]\nc[i, j] = s"
    kernel = from_text("def matmul(a, c):\n    " + body.replace("\n", "\n    ")).on(backend)
    a = np.zeros((4096, 4096), np.float32)
    job = kernel.prepare({"a": a, "c": a.copy()}).job(registry.usable(backend))
    blocks = Slicer(INTEGRATED, History(), job.packed.load).blocks
    assert 0 < blocks * 256 * 2 * 4096 < 1e9


@pytest.mark.parametrize("grid", [(7, 1, 1), (3, 4, 1), (2, 3, 5), (1, 1, 6)])
@pytest.mark.parametrize("most", [1, 2, 5, 13, 1000])
def test_boxes_cover_a_grid_in_order(grid, most):
    seen, total = [], math.prod(grid)
    while len(seen) < total:
        origin, shape = box(grid, len(seen), min(most, total - len(seen)))
        assert 0 < math.prod(shape) <= most
        seen += itertools.product(
            *(range(o, o + n) for o, n in zip(origin[::-1], shape[::-1], strict=True))
        )
    assert seen == list(np.ndindex(grid[::-1]))


@pytest.mark.parametrize("in_struct", [False, True])
def test_a_sliced_shader_sees_the_coordinates_of_the_whole_launch(
    both_backends, monkeypatch, in_struct
):
    gpu = registry.usable("wgsl")._gpu
    monkeypatch.setattr(gpu, "pace", gpu.pace._replace(first_work=1, fewest_blocks=1))
    inputs = """@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) group: vec3u,
        @builtin(num_workgroups) count: vec3u"""
    parts = "let id = all.id; let group = all.group; let count = all.count;"
    shader = shader_of(f"""
        @group(0) @binding(0) var<storage, read_write> y: array<vec4u>;
        struct Inputs {{ {inputs} }}
        @compute @workgroup_size(2, 3) fn main({"all: Inputs" if in_struct else inputs}) {{
            {parts * in_struct}
            let at = (id.z * count.y * 3 + id.y) * count.x * 2 + id.x;
            for (var n = 0; n < 2; n++) {{ y[at] += vec4(group, 1u); }}
        }}""")
    y = np.zeros((4 * 15 * 14, 4), np.uint32)
    shader.grid(7, 5, 4)(y)
    expected = [(2 * (i // 2), 2 * (j // 3), 2 * k, 2) for k, j, i in np.ndindex(4, 15, 14)]
    assert y.tolist() == [list(row) for row in expected]
