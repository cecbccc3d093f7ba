"""An open device: pipelines, bind groups, dispatches, timestamps and the fault record."""

from __future__ import annotations

import math
import struct
import time
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.backend.cache import Cache
from playground.backend.protocol import Fault, Job
from playground.backend.wgsl import native
from playground.backend.wgsl.adapters import identify
from playground.backend.wgsl.emitter import FAULT_WORDS, ShaderCode
from playground.backend.wgsl.memory import Memory
from playground.backend.wgsl.symbols import HEADER
from playground.backend.wgsl.target import Target
from playground.ir.types import Type

_MAX_DISPATCH = 65_535
_MESA_LOOP_CAP = 65_535
_MAX_UNSYNCED = 1_024
# A launch with more work than this, in additions, goes in slices and waits for each. An interrupt
# then leaves little running, and no submission is long enough for the system to reset the GPU.
_SLICE_WORK = {"software": 1e9, "hardware": 2e11}
_QUICK_SLICE = 0.05  # seconds; after one so quick, the next is larger

_LOOP_PROBE = """
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(1)
fn main() {
    var trips = 0u;
    while (trips < numbers[0]) { trips++; }
    numbers[0] = trips;
}
"""


@dataclass(eq=False)
class Program:
    pipeline: Any
    layout: Any
    packing: struct.Struct
    uniforms: Any
    uniform_bytes: bytes = b""  # what they now hold


class Gpu:
    def __init__(self, adapter: Any) -> None:
        self.identity = identify(adapter)
        int64 = "shader-int64" in adapter.features
        float64 = int64 and "shader-f64" in adapter.features
        # OpenGL's timestamps do not wait for the work between them.
        timed = "timestamp-query" in adapter.features and adapter.info["backend_type"] != "OpenGL"
        wanted = {"shader-int64": int64, "shader-f64": float64, "timestamp-query": timed}
        features = [name for name, present in wanted.items() if present]
        self.device = device = adapter.request_device_sync(required_features=features)
        self.limits: dict[str, int] = device.limits
        self._bind_groups: Cache[tuple[object, ...], Any] = Cache(256)
        self.memory = Memory(device, on_release=self._bind_groups.clear)
        self.tick = native.timestamp_period(device) if timed else None
        if self.tick:
            self._queries = device.create_query_set(type="timestamp", count=2)
            self._times = device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")
        self._fault = device.create_buffer(size=4 * FAULT_WORDS, usage="STORAGE|COPY_SRC|COPY_DST")
        self._unsynced: list[Job] = []  # without their buffers; a fault names one by position
        self._may_be_busy = False
        capped = "llvmpipe" in self.identity.name and self._caps_loops()
        self.target = Target(int64, float64, _MESA_LOOP_CAP if capped else None)

    def _caps_loops(self) -> bool:
        device, count = self.device, np.array([2 * _MESA_LOOP_CAP], np.uint32)
        module = device.create_shader_module(code=_LOOP_PROBE)
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        buffer = self.memory.allocate(count.nbytes)
        self.memory.write(buffer.raw, count.view(np.uint8))
        self._submit(
            pipeline, self._bind(pipeline.get_bind_group_layout(0), [buffer.raw]), 1, False
        )
        self.memory.read(buffer.raw, count.view(np.uint8))
        return bool(count[0] != 2 * _MESA_LOOP_CAP)

    def build(self, code: ShaderCode) -> Program:
        device = self.device
        kinds = ["storage" if a in code.written else "read-only-storage" for a in code.arrays]
        kinds = ["uniform", *kinds, *["storage"] * bool(code.sites)]
        entries = [
            {"binding": binding, "visibility": "COMPUTE", "buffer": {"type": kind}}
            for binding, kind in enumerate(kinds)
        ]
        layout = device.create_bind_group_layout(entries=entries)
        # A loop that the driver cuts short could break what the compiler proved of an index.
        keep = code.checked and code.target.loop_cap is not None
        pipeline = device.create_compute_pipeline(
            layout=device.create_pipeline_layout(bind_group_layouts=[layout]),
            compute={
                "module": native.create_module(device, code.listing.text, keep_bounds_checks=keep),
                "entry_point": "main",
            },
        )
        types = (code.target.working_type(node.type) for node in code.values)
        packing = struct.Struct("@" + "i" * len(HEADER) + "".join(_FORMATS[t] for t in types))
        uniforms = device.create_buffer(size=-(-packing.size // 16) * 16, usage="UNIFORM|COPY_DST")
        return Program(pipeline, layout, packing, uniforms)

    def wait_if_busy(self) -> None:
        """A submission behind running work blocks, and unlike a wait it cannot be interrupted."""
        if self._may_be_busy:
            self.memory.wait()
            self._may_be_busy = False

    def run(self, job: Job, *, timed: bool) -> float:
        """Gives the kernel's seconds if `timed`. Otherwise the work may still be running."""
        code: ShaderCode = job.code
        program: Program = job.program
        if len(self._unsynced) >= _MAX_UNSYNCED:
            self.sync()
        buffers = [job.buffers[array.name] for array in code.arrays]
        raws = [program.uniforms, *(b.raw for b in buffers), *[self._fault] * bool(code.sites)]
        key = (program, *(buffer.serial for buffer in buffers))
        group = self._bind_groups.get(key, lambda: self._bind(program.layout, raws))
        number = 0
        if code.sites:
            number = len(self._unsynced)
            self._unsynced.append(Job(code, None, {}, job.launch, job.work, job.explain))
        launch = job.launch
        values = [code.target.working_type(n.type).convert(launch.value(n)) for n in code.values]
        blocks = (
            math.prod(launch.grid) if launch.grid else -(-launch.threads // code.elements_per_block)
        )
        allowance = _SLICE_WORK["software" if self.identity.software else "hardware"]
        work = job.work * launch.threads
        size = max(2 if self.identity.software else 1024, int(blocks * allowance / work))
        first, seconds = 0, 0.0
        while first < blocks:
            end = min(blocks, first + size)
            self.wait_if_busy()
            # One write for each submission: every dispatch in a submission sees only the last.
            packed = program.packing.pack(first, end, number, 0, *values)
            if packed != program.uniform_bytes:
                program.uniform_bytes = b""
                self.device.queue.write_buffer(program.uniforms, 0, packed)
                program.uniform_bytes = packed
            self._may_be_busy = timed or work > allowance or code.open_ended
            start = time.perf_counter()
            self._submit(program.pipeline, group, end - first, timed)
            if timed or end < blocks:
                self.wait_if_busy()
                elapsed = time.perf_counter() - start
                seconds += self._read_timestamps() if timed and self.tick else elapsed
                size *= 4 if elapsed < _QUICK_SLICE else 1
            first = end
        return seconds

    def _bind(self, layout: Any, raws: list[Any]) -> Any:
        entries = [{"binding": n, "resource": {"buffer": raw}} for n, raw in enumerate(raws)]
        return self.device.create_bind_group(layout=layout, entries=entries)

    def _submit(self, pipeline: Any, group: Any, blocks: int, timed: bool) -> None:
        encoder, writes = self.device.create_command_encoder(), None
        if timed and self.tick:
            writes = {
                "query_set": self._queries,
                "beginning_of_pass_write_index": 0,
                "end_of_pass_write_index": 1,
            }
        compute = encoder.begin_compute_pass(timestamp_writes=writes)
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        rows = -(-blocks // _MAX_DISPATCH)
        compute.dispatch_workgroups(-(-blocks // rows), rows)
        compute.end()
        if writes:
            encoder.resolve_query_set(self._queries, 0, 2, self._times, 0)
        self.device.queue.submit([encoder.finish()])

    def _read_timestamps(self) -> float:
        ticks = np.zeros(2, np.int64)
        self.memory.read(self._times, ticks.view(np.uint8))
        return int(ticks[1] - ticks[0]) * (self.tick or 0.0)

    def raise_fault(self) -> None:
        """Raises the first fault of the launches since the last call, once they have ended."""
        self.wait_if_busy()
        if not self._unsynced:
            return
        record = np.zeros(FAULT_WORDS, np.int32)
        self.memory.read(self._fault, record.view(np.uint8))
        raised, site, number, x, y, z, *index = record.tolist()
        if raised:
            self.device.queue.write_buffer(self._fault, 0, bytes(record.nbytes))
        jobs, self._unsynced = self._unsynced, []
        if raised:
            job = jobs[number]
            raise job.explain(Fault(job.code.sites[site - 1], (x, y, z), tuple(index)))

    def sync(self) -> None:
        self.wait_if_busy()
        self.device.queue.submit([])  # flushes the queue's own uploads
        self.memory.wait()
        self.raise_fault()


_FORMATS = {
    Type.BOOL: "i",
    Type.I32: "i",
    Type.U32: "I",
    Type.I64: "q",
    Type.U64: "Q",
    Type.F32: "f",
    Type.F64: "d",
}
