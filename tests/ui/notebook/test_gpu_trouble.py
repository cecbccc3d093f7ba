"""A GPU that is busy or lost gives a message, and the other back ends give their results."""

import sys

import pytest
from driver_doubles import EndlessBlock, own_backend
from own_process import run

SMALL = """
%%kernel --ref "x + 1"
def small(x, y):
    y[index()] = x[index()] + 1
"""
EXERCISE = """
import playground as pg
pg.Exercise("more", inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
            ref=lambda x: {"y": x + 1}, sizes=[8]);
"""
LONG = """%%kernel --lang wgsl
@group(0) @binding(0) var<storage, read_write> big: array<f32>;
@compute @workgroup_size(64)
fn long(@builtin(global_invocation_id) id: vec3u) {
    var v = big[id.x];
    for (var n = 0; n < 30000; n++) { v = sin(v) + 1.0; }
    big[id.x] = v;
}
"""


def verdicts(notebook):
    return {run.backend: run.verdict for run in notebook.report("small").runs}


@pytest.fixture
def wgsl(both_backends, monkeypatch):
    backend = own_backend(monkeypatch)
    assert backend.unavailable() is None
    return backend


def test_a_busy_gpu_is_left_out_until_it_has_finished(notebook, wgsl, monkeypatch):
    block = EndlessBlock(monkeypatch)
    notebook.run(f"{EXERCISE}\nbig = np.zeros(64, np.float32); t = pg.tensor(x, on='wgsl')")
    block.start()
    assert isinstance(notebook.fail(LONG), KeyboardInterrupt)

    assert "wgsl is left out: the GPU is still busy" in notebook.run(SMALL)
    assert verdicts(notebook) == {"cpu": "pass"} and (notebook["y"] == notebook["x"] + 1).all()
    assert "Solved" in notebook.run(SMALL.replace('--ref "x + 1"', "--exercise more"))
    notebook.run("assert pg.compare(lambda x: x + 1, x).runs['cpu'].verdict == 'ran'")
    for cell in (LONG, SMALL.replace("--ref", "--on wgsl,cpu --ref")):
        assert "still busy" in str(notebook.fail(cell))
    assert verdicts(notebook) == {"wgsl": "error", "cpu": "pass"}

    block.finish(after_polls=1)
    assert "Waiting, because the GPU is still busy" in notebook.run("small.on('wgsl')(x, y)")
    notebook.run(SMALL)
    assert verdicts(notebook) == {"wgsl": "pass", "cpu": "pass"}
    assert (notebook["t"].numpy() == notebook["x"]).all()


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="sends itself a signal")
def test_an_interrupted_wgsl_cell_leaves_little_running(both_backends):
    """The interrupt comes while the first dispatch of several workgroups runs."""
    printed = run(f"""
        import signal
        from IPython.core.interactiveshell import InteractiveShell
        from playground.devices.wgsl import clock
        from playground.devices.wgsl.wgpu_driver import WgpuDriver
        signal.signal(signal.SIGINT, signal.default_int_handler)
        shell = InteractiveShell.instance()
        shell.run_cell("%load_ext playground")
        x = np.ones(8, np.float32)
        shell.user_ns.update(big=np.zeros(10**6, np.float32), x=x, y=x.copy())
        pg.backends()
        time, wait = clock.Stopwatch.time, WgpuDriver.wait

        def interrupting(driver):
            WgpuDriver.wait, clock.Stopwatch.time = wait, time
            os.kill(os.getpid(), signal.SIGINT)
            return wait(driver)

        def timing(self, dispatches):
            if dispatches[0].workgroups[0] > 1:
                WgpuDriver.wait = interrupting
            return time(self, dispatches)

        clock.Stopwatch.time = timing
        shell.run_cell({LONG!r})
        shell.run_cell({SMALL!r})
        print({{run.backend: run.verdict for run in shell.user_ns["small"].last._report.runs}})
    """)
    assert any("the cell was stopped" in line for line in printed)
    assert printed[-1] == str({"wgsl": "pass", "cpu": "pass"})


def test_an_endless_loop_that_has_the_gpu_reset_is_still_explained(notebook, wgsl):
    wgsl._gpu.driver.device.destroy()
    error = notebook.fail("%%kernel --over 1\ndef k(x, y):\n    while x[0] < 1:\n        y[0] = 1")
    assert "this loop did not end" in str(error)


def test_a_lost_gpu_spares_the_other_results_and_the_next_run(notebook, wgsl):
    notebook.run(EXERCISE)
    wgsl._gpu.driver.device.destroy()
    assert "the GPU was reset" in str(notebook.fail(SMALL))
    assert verdicts(notebook) == {"wgsl": "error", "cpu": "pass"}
    assert (notebook["y"] == notebook["x"] + 1).all()
    notebook.run(SMALL)
    assert verdicts(notebook) == {"wgsl": "pass", "cpu": "pass"}

    wgsl._gpu.driver.device.destroy()
    assert "Solved" in notebook.run(SMALL.replace('--ref "x + 1"', "--exercise more"))
