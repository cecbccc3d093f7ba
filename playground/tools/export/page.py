"""A launch as one HTML file. extension/src/export has its script, and describes its data."""

from __future__ import annotations

import base64
import gzip
import html
import json
import struct
from importlib.resources import files
from typing import Any

from playground.compiler.diagnostics import KernelError
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.types import type_of_dtype
from playground.compiler.lowering.signature import parameter_of
from playground.devices.wgsl.codegen.emitter import FAULT_WORDS, ShaderCode
from playground.devices.wgsl.codegen.symbols import HEADER
from playground.devices.wgsl.gpu import pack
from playground.devices.wgsl.probes import MESA_LOOP_CAP
from playground.devices.wgsl.slices import History, Slicer, pace_for
from playground.runtime.call import Call
from playground.tools.comparison.copies import host_copy
from playground.tools.export.launch import ExportedLaunch, check_size, fault_text
from playground.tools.export.shader import fields, portable_code
from playground.tools.export.sliders import Sliders

_POLICY = "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:"
_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<link rel="icon" href="data:,">
<title>{title}</title>
<h1>{title}</h1>
<noscript>This page needs JavaScript and WebGPU to run its kernel.</noscript>
<script id="exported" type="application/json">{data}</script>
<script>{script}</script>
</html>
"""


def page(exported: ExportedLaunch) -> str:
    needless, sliders, shaders = exported.needless(0), Sliders(exported), _Shaders()
    shaders.code(exported.call)  # only a slider's other stops may fail
    launches = [_launch(call, sliders, shaders) for call in sliders.calls]
    calls = [call for call in sliders.calls if isinstance(call, Call)]
    used = {name: call.arrays[name] for call in calls for name in _in_order(call)}
    check_size(used.values())
    needless -= {name for call in calls for name in call.read}
    arrays = {}
    for name, array in used.items():
        start = exported.setup.originals.get(name)
        start = host_copy(array) if start is None else start
        # CUDA C sees an array flat, and its picture has the shape that the caller gave it.
        given: Any = exported.values.get(parameter_of(name))
        is_reshaped = getattr(given, "size", None) == start.size and hasattr(given, "shape")
        data = b"" if name in needless else start.tobytes()
        arrays[name] = {
            "type": str(type_of_dtype(start.dtype)),
            "shape": tuple(given.shape) if is_reshaped else start.shape,
            "bytes": start.nbytes,
            "data": _base64(gzip.compress(data, compresslevel=1, mtime=0)),
            "written": any(name in call.written for call in calls),
        }
    content = {
        "arrays": [{"name": name, **array} for name, array in arrays.items()],
        "sliders": [
            {"name": name, "stops": [*map(str, stops)], "first": stops.index(sliders.first[name])}
            for name, stops in sliders.stops.items()
        ],
        "compiled": sliders.compiled,
        "launches": launches,
        "shaders": [*shaders.texts],
        "faultBytes": 4 * FAULT_WORDS,
    }
    return _PAGE.format(
        policy=_POLICY,
        title=html.escape(exported.name),
        data=json.dumps(content).replace("<", "\\u003c"),
        script=(files(__package__) / "static" / "page.js").read_text("utf-8"),
    )


def _in_order(call: Call) -> list[str]:
    return [name for name in call.arrays if name in call.read | call.written]


class _Shaders:
    """Most calls share their text with another."""

    def __init__(self) -> None:
        self._codes: dict[object, ShaderCode] = {}
        self.texts: dict[str, int] = {}

    def code(self, call: Call) -> ShaderCode:
        if call.plan not in self._codes:
            # With the cap, a reader's driver that cuts loops short causes a fault.
            self._codes[call.plan] = code = portable_code(call, MESA_LOOP_CAP)
            self.texts.setdefault(code.listing.text, len(self.texts))
        return self._codes[call.plan]


def _launch(call: Call | KernelError, sliders: Sliders, shaders: _Shaders) -> dict[str, object]:
    if isinstance(call, KernelError):
        return {"error": call.message}
    try:
        code = shaders.code(call)
    except KernelError as error:
        return {"error": error.message}
    packed = pack(code, call.launch, call.thread_work)
    load = packed.load._replace(one_block_at_a_time=False)  # a lock that outlasts a cap faults
    places = fields(packed.uniforms)[len(HEADER) :]
    tables = [
        {
            "offset": offset,
            "size": struct.calcsize(kind),
            "sliders": behind,
            "values": _base64(b"".join(struct.pack(kind, v) for v in sliders.values(node, call))),
        }
        for node, (offset, kind) in zip(code.values, places, strict=True)
        if isinstance(node, ir.Parameter) and (behind := sliders.behind(node, call))
    ]
    header = [0] * len(HEADER)
    return {
        "text": call.launch_text,
        "shader": shaders.texts[code.listing.text],
        "arrays": [(array.name, array in code.written) for array in code.arrays],
        "uniforms": _base64(packed.uniforms.pack(*header, *map(call.launch.value, code.values))),
        "tables": tables,
        "blocks": load.blocks,
        "firstSlice": Slicer(pace_for("IntegratedGPU"), History(), load).blocks if load.work else 1,
        "largeBlock": code.large_block,
        "faults": [fault_text(site, call) for site in code.sites]
        if code.has_fault_record
        else None,
    }


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
