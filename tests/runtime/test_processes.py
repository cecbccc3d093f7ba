"""What takes a process of its own: interrupts, forks, a missing driver, and lazy imports."""

import os
import sys

import pytest
from own_process import run

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")


@pytest.mark.slow
def test_an_interrupt_ends_a_launch_of_days_and_the_next_one_works(backend):
    assert run(f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        body = "for a in range(n):\\n    for b in range(200):\\n        y[i] = sin(y[i]) + 1"
        kernel = from_body(body, "y, n").on({backend!r})
        kernel(np.zeros(4, np.float32), 1)
        from playground.devices import registry
        software = registry.hardware({backend!r}).software
        trips = 10**9 if {backend!r} == "cpu" else 100 if software else 10**4
        y = np.zeros(30_000_000, np.float32)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            kernel(y, trips)
        except KeyboardInterrupt:
            print("interrupted")
        from_body("y[i] = 7", "y").on({backend!r})(y[:3])
        print(y[:3])
    """) == ["interrupted", "[7. 7. 7.]"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "loops", ["for a in range(n):", "for a in range(n):\n  for b in range(m):"]
)
def test_an_interrupt_reaches_a_single_thread_in_its_loops_on_cpu(loops):
    body = f"{loops}\n    y[i] = sin(y[i]) + 1"
    assert run(f"""
        import signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)
        kernel, y = from_body({body!r}, "y, n, m").on("cpu"), np.zeros(1, np.float32)
        kernel(y, np.int64(1), 3)
        threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            kernel(y, np.int64(10**15), 3)
        except KeyboardInterrupt:
            print("interrupted")
    """) == ["interrupted"]


@pytest.mark.slow
def test_the_fault_of_an_interrupted_launch_is_not_blamed_on_the_next(both_backends):
    assert run("""
        from playground.devices.wgsl.queue import Queue

        def interrupt(*_):
            raise KeyboardInterrupt

        y = np.zeros(3, np.int32)
        kernel = from_body("while y[i] < 2:\\n    y[i + k] += 1", "y, k").on("wgsl")
        kernel(y.copy(), 0)
        wait, Queue.wait = Queue.wait, interrupt
        try:
            kernel(y, 3)
        except KeyboardInterrupt:
            Queue.wait = wait
        kernel(y, 0)
        print(y)
    """) == ["[2 2 2]"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="on macOS, a fork after Metal may abort")
def test_a_forked_child_is_refused_the_gpu_and_keeps_the_cpu(both_backends):
    assert run("""
        kernel, y = from_body("y[i] += 1", "y"), np.zeros(3_000_000, np.int32)
        kernel.on("wgsl")(y)
        kernel.on("cpu")(y)
        if os.fork() == 0:
            try:
                kernel.on("wgsl")(y)
            except pg.LaunchError as error:
                print("forked" in str(error), pg.backends())
            kernel.on("cpu")(y)
            print(np.unique(y), flush=True)
            os._exit(0)
        os.wait()
    """) == ["True ['cpu', 'sim']", "[3]"]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="hides the drivers from Vulkan's loader")
def test_with_no_adapter_the_cpu_runs_and_wgsl_still_gives_its_text():
    hidden = dict.fromkeys(["VK_ICD_FILENAMES", "VK_DRIVER_FILES"], os.devnull)
    assert run(
        """
        kernel, y = from_body("y[i] = 1", "y"), np.zeros(2, np.int32)
        kernel(y)
        print(pg.backends(), y, "@compute" in kernel.on("wgsl").source(y))
        try:
            kernel.on("wgsl")(y)
        except pg.LaunchError as error:
            print(str(error).splitlines()[0])
        """,
        WGPU_BACKEND_TYPE="Vulkan",
        PLAYGROUND_BACKEND="",
        **hidden,
    ) == [
        "['cpu', 'sim'] [1 1] True",
        "the wgsl back end is not available: no GPU adapter was found",
    ]


@pytest.mark.slow
def test_heavy_libraries_load_only_when_needed():
    assert run("""
        heavy = {"numba", "wgpu", "IPython", "matplotlib", "ipywidgets", "anywidget"}
        kernel, y = from_body("y[i] = 1", "y").on("cpu"), np.zeros(2)
        kernel.source(y)
        print(heavy & sys.modules.keys())
        kernel(y)
        print(heavy & sys.modules.keys())
    """) == ["set()", "{'numba'}"]


@pytest.mark.smoke
def test_cpu_compiles_after_wgsl_has_loaded_a_driver_with_another_llvm(both_backends):
    assert run("""
        assert "wgsl" in pg.backends() and "llvmlite" not in sys.modules
        x = np.arange(3)
        from_body("x[i] *= 2", "x").on("cpu")(x)
        print(x)
    """) == ["[0 2 4]"]


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_an_interrupt_at_any_point_of_a_launch_loses_no_earlier_launch(backend):
    assert run(f"""
        import itertools, sys
        import playground as pg
        add = from_body("y[i] += 1", "y")
        y = pg.tensor(np.zeros(1, np.int32), on={backend!r})
        add(y)

        def interrupt(frame, event, _):
            if event in ("call", "c_return") and next(events) == point:
                raise KeyboardInterrupt

        lost = []
        for point in itertools.count():
            before, done, events = int(y.numpy()[0]), 0, itertools.count()
            try:
                sys.setprofile(interrupt)
                for _ in range(4):
                    add(y)
                    done += 1
            except KeyboardInterrupt:
                pass
            sys.setprofile(None)
            lost += [point] * (int(y.numpy()[0]) - before not in (done, done + 1))
            if done == 4:
                break
        print(lost, point > 10)
    """) == ["[] True"]
