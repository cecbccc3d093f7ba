"""A GPU that is reset gives an error, and the next launch opens it again."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from driver_doubles import own_backend
from kernel_text import from_body
from own_process import run

import playground as pg
from playground.devices.wgsl import device

pytestmark = pytest.mark.slow

SCRIPT = """
from driver_doubles import shader_of
from playground.devices.wgsl.wgpu_driver import WgpuDriver
from playground.devices import registry

x, y = np.arange(4, dtype=np.float32), np.zeros(4, np.float32)
kernel = from_body("y[i] = x[i] + 1").on("wgsl")
looping = from_body("while y[i] < 9:\\n    y[i] += 1").on("wgsl")
shader = shader_of('''@group(0) @binding(0) var<storage, read_write> y: array<f32>;
    @compute @workgroup_size(1) fn main() { y[0] = 5.0; }''')

def lose_in_a_wait():
    wait = WgpuDriver._await
    def losing(driver, start, *deadline):
        WgpuDriver._await = wait
        return wait(driver, lambda callback: (start(callback), lose()), *deadline)
    WgpuDriver._await = losing

def outcome(step):
    try:
        step()
    except pg.LaunchError as error:
        return str(error).split("\\n")[0]

steps = {
    "sync": (lose, pg.sync),
    "launch": (lose, lambda: kernel(x, y)),
    "compile": (lose, lambda: from_body("y[i] = 3").on("wgsl")(x, y)),
    "read": (lose, lambda: t.numpy()),
    "op": (lose, lambda: pg.sync(np.exp(t).sum())),
    "shader": (lose, lambda: shader(y)),
    "upload": (lose, lambda: pg.tensor(np.zeros(2**20), on="wgsl")),
    "tune": (lose_in_a_wait, lambda: kernel.tune(x, y, block=[32, 64])),
    "running": (lose_in_a_wait, lambda: looping(x, y)),
}
for name, (losing, step) in steps.items():
    t = pg.tensor(x, on="wgsl")
    kernel(t, t), shader(y), pg.sync(np.exp(t).sum())
    y[:] = -1
    losing()
    assert outcome(step) == "the GPU was reset, and its work was lost", name
    assert (y == -1).all(), name
    kernel(x, y)
    assert y.tolist() == [1, 2, 3, 4], name
    for use in (t.numpy, lambda: kernel(t, y), (t + 1).numpy, lambda: shader(t)):
        assert outcome(use) == "this tensor's values were lost when the GPU was reset", name
    pg.sync()
lose()
print("whole")
"""


def test_a_device_that_is_destroyed(both_backends):
    lose = "def lose():\n    registry.find('wgsl')._gpu.driver.device.destroy()\n"
    assert run(lose + SCRIPT) == ["whole"]


def test_a_vulkan_driver_that_reports_a_reset(both_backends, tmp_path):
    manifests = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    if sys.platform != "linux" or not manifests or not shutil.which("cc"):
        pytest.skip("it needs lavapipe and a C compiler")
    library, source = tmp_path / "driver.so", Path(__file__).with_name("resetting_driver.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    manifest = json.loads(manifests[0].read_text())
    real, manifest["ICD"]["library_path"] = manifest["ICD"]["library_path"], str(library)
    (tmp_path / "driver.json").write_text(json.dumps(manifest))
    drivers = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], str(tmp_path / "driver.json"))
    lose = f"import ctypes\nlose = ctypes.CDLL({str(library)!r}).reset\n"
    printed = run(lose + SCRIPT, REAL_DRIVER=real, WGPU_BACKEND_TYPE="Vulkan", **drivers)
    assert printed == ["whole"]


def test_a_gpu_that_comes_back_late_is_opened_then(both_backends, monkeypatch):
    wgsl, kernel = own_backend(monkeypatch), from_body("y[i] = x[i] / 3")
    x, y = np.arange(4, dtype=np.float32), np.zeros(4, np.float32)
    kernel.on("wgsl")(x, y)
    wgsl._gpu.driver.device.destroy()
    monkeypatch.setattr(device, "_REOPENING_PAUSE", 0.0)
    with monkeypatch.context() as gone:
        gone.setattr(wgsl, "_open_driver", lambda: 1 / 0)
        assert pg.compare(kernel, x, y).runs["cpu"].verdict == "ran"
        assert re.search("wgsl is left out: .* not come back", repr(pg.compare(kernel, x, y)))
        kernel.on("wgsl").source(x, y)  # the text for no adapter, which must not be kept
    y[:] = 0
    kernel.on("wgsl")(x, y)
    assert (y == x / 3).all()
