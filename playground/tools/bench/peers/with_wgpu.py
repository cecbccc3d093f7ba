"""What launching and reading back cost us, beside the least that wgpu's own calls cost."""

from __future__ import annotations

from typing import Any

import numpy as np

from playground.devices import registry
from playground.tools.bench.cases import Array, Work

_SHADER = """
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    y[id.x] = abs(x[id.x]);
}
"""


def prepare(name: str, arrays: list[Array], threads: int | None) -> dict[str, Work]:
    if threads or name not in ("launch", "read_back"):
        return {}
    driver: Any = registry.webgpu().driver()
    device, (x,) = driver.device, arrays
    queue = device.queue
    source = device.create_buffer_with_data(data=x, usage="STORAGE|COPY_SRC")
    if name == "read_back":
        return {"read_buffer": Work(lambda: np.frombuffer(queue.read_buffer(source), x.dtype))}

    target = device.create_buffer(size=x.nbytes, usage="STORAGE|COPY_SRC")
    module = device.create_shader_module(code=_SHADER)
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    entries = [{"binding": n, "resource": {"buffer": b}} for n, b in enumerate((source, target))]
    group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)

    def launch() -> None:
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(x.size // 256)
        compute.end()
        queue.submit([encoder.finish()])

    def fetch(_: object) -> Array:
        return np.frombuffer(queue.read_buffer(target), x.dtype)

    return {"bare wgpu": Work(launch, queue.on_submitted_work_done_sync, fetch)}
