"""Our own kernels with their rows and complex numbers written out by hand, as single floats."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from playground.devices import registry
from playground.runtime.kernel import kernel
from playground.tensors.ops.vocabulary import index, rsqrt
from playground.tools.bench.cases import ESCAPE_STEPS, SOFTENING, Array, Work
from playground.tools.bench.ours import into_matrix


@kernel
def n_body(pos: Any, acc: Any) -> None:
    i = index()
    x, y, z = pos[i, 0], pos[i, 1], pos[i, 2]
    ax, ay, az = 0.0, 0.0, 0.0
    for j in range(len(pos)):
        dx, dy, dz = pos[j, 0] - x, pos[j, 1] - y, pos[j, 2] - z
        scale = rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING) ** 3
        ax, ay, az = ax + dx * scale, ay + dy * scale, az + dz * scale
    acc[i, 0], acc[i, 1], acc[i, 2] = ax, ay, az


@kernel
def mandelbrot(ys: Any, xs: Any, counts: Any) -> None:
    i, j = index()
    cx, cy, x, y, count = xs[j], ys[i], 0.0, 0.0, 0
    while count < ESCAPE_STEPS and x * x + y * y <= 4:
        x, y, count = x * x - y * y + cx, 2 * x * y + cy, count + 1
    counts[i, j] = count


def prepare(name: str, arrays: list[Array], threads: int | None) -> Mapping[str, Work]:
    chosen = {"n_body": n_body, "mandelbrot": mandelbrot}.get(name)
    device = registry.host() if threads else registry.webgpu()
    return {"by hand": into_matrix(chosen, arrays, device.name)} if chosen else {}
