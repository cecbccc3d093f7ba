"""Chromium's WGSL compiler is stricter than wgpu's, so every snapshot must satisfy it too."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from playground.devices.wgsl.codegen.features import Division, Features
from playground.devices.wgsl.codegen.linker import functions_called
from playground.devices.wgsl.codegen.spelling import library

pytestmark = pytest.mark.slow

SNAPSHOTS = sorted((Path(__file__).parents[2] / "snapshots").glob("*.wgsl"))

OPEN_DEVICE = """async () => {
    const adapter = await navigator.gpu.requestAdapter();
    // Every feature, but only WebGPU's default limits, which all browsers offer.
    window.device = await adapter.requestDevice({requiredFeatures: [...adapter.features]});
}"""

COMPILE = """async code => {
    device.pushErrorScope("validation");
    const module = device.createShaderModule({code});
    const problems = (await module.getCompilationInfo()).messages
        .filter(message => message.type === "error")
        .map(message => `line ${message.lineNum}: ${message.message}`);
    await device
        .createComputePipelineAsync({layout: "auto", compute: {module, entryPoint: "main"}})
        .catch(error => problems.push(error.message));
    const error = await device.popErrorScope();
    return error ? [...problems, error.message] : problems;
}"""

SHADER = """
var<workgroup> tile: array<f32, {size}>;
@compute @workgroup_size(64)
fn {name}(@builtin(local_invocation_index) thread: u32) {{
    tile[thread] = {value};
    if {condition} {{ workgroupBarrier(); }}
}}
"""
SOUND = {"size": 64, "name": "main", "value": "1.0", "condition": "true"}


@pytest.fixture(scope="module")
def problems(chromium, tmp_path_factory):
    """Compiles a shader and makes its pipeline. WebGPU needs a secure page, such as loopback."""
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path_factory.mktemp("empty"))
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = chromium.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        server.shutdown()
    page.evaluate(OPEN_DEVICE)
    yield lambda code: page.evaluate(COMPILE, code)
    page.close()


def test_there_are_snapshots():
    assert SNAPSHOTS


@pytest.mark.parametrize("path", SNAPSHOTS, ids=lambda path: path.stem)
def test_a_snapshot_compiles_and_makes_a_pipeline(problems, path):
    assert problems(path.read_text("utf-8")) == []


@pytest.mark.parametrize("division", Division)
def test_every_library_function_compiles(problems, division):
    target = Features(division=division)
    functions = functions_called("".join(f"{name}()" for name in library(target)), target)
    assert len(functions) == len(library(target))
    params = "struct Params { zero: i32 }\nvar<private> params: Params;"
    assert problems("\n".join([params, *functions, SHADER.format(**SOUND)])) == []


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        ({"value": "thread"}, "cannot assign"),
        ({"condition": "thread < 3u"}, "uniform control flow"),
        ({"name": "other"}, "main"),
        ({"size": 1 << 13}, "workgroup storage"),
    ],
)
def test_a_planted_fault_is_caught(problems, fault, complaint):
    assert problems(SHADER.format(**SOUND)) == []
    assert complaint in "\n".join(problems(SHADER.format(**SOUND | fault)))
