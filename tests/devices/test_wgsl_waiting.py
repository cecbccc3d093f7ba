"""Threads of a shader wait for each other only as far as they must."""

import numpy as np
import pytest
from kernel_text import from_text

from playground.devices.wgsl.codegen.emitter import wgsl_target
from playground.devices.wgsl.codegen.features import Features


def shader(body, threads=64, **features):
    lines = "\n".join(f"    {line}" for line in body.split("\n"))
    kernel = from_text(f"def kernel(x, y, n):\n    t = thread_idx.x\n{lines}")[1, threads]
    arguments = np.zeros(64, np.float32), np.zeros(64, np.float32), 3
    variant = kernel.prepare(kernel.bind_arguments(arguments, {})).plan.variant
    return wgsl_target(Features(**features)).generate(variant).listing.text


@pytest.mark.parametrize(
    ("body", "ordered"),
    [
        ("v = x[t]\nbarrier()\ny[t] = v", [False]),
        ("if n > 0:\n    v = x[t]\n    barrier()\n    y[t] = v", [False]),
        ("v = 0.0\nfor k in range(n):\n    v += x[t]\n    barrier()\ny[t] = v", [False]),
        ("y[t] = 1\nbarrier()\nx[t] = y[63 - t]", [True]),
        ("v = y[63 - t]\nbarrier()\ny[t] = v", [True]),
        ("v = y.flat[63 - t]\nbarrier()\ny[t] = v", [True]),
        ("v = y[63 - t]\nbarrier()\ny.flat[t] = v", [True]),
        ("if y[0] > 0:\n    barrier()\ny[t] = 1", [True]),
        ("atomic.add(y, 0, 1)\nbarrier()\nx[t] = y[0]", [True]),
        ("barrier()\ny[t] = 1\nbarrier()\nx[t] = y[63 - t]", [False, True]),
        ("for k in range(n):\n    barrier()\n    y[(t + k) % 64] += 1", [True]),
        ("for k in range(n):\n    for j in range(n):\n        barrier()\n    y[t] = k", [True]),
    ],
)
def test_a_barrier_orders_storage_once_a_written_array_may_have_been_touched(body, ordered):
    function = shader(body).partition("fn kernel(")[2].partition("@compute")[0]
    before_each = function.split("workgroupBarrier();")[:-1]
    assert [text.rstrip().endswith("storageBarrier();") for text in before_each] == ordered


@pytest.mark.parametrize(
    ("body", "threads", "asks"),
    [
        ("y[t] = subgroup.shuffle_xor(x[t], 1)", 64, False),
        ("y[t] = subgroup.shuffle_xor(x[t], 1)", 48, True),
        ("if t < n:\n    y[t] = subgroup.shuffle_xor(x[t], 1)", 64, True),
        ("if t >= n:\n    return\ny[t] = subgroup.shuffle_xor(x[t], 1)", 64, True),
    ],
)
def test_a_shuffle_asks_which_lanes_are_there_only_if_some_may_not_be(body, threads, asks):
    text = shader(body, threads, subgroups=True)
    assert "subgroupShuffle" in text
    assert ("subgroupBallot" in text) == asks
