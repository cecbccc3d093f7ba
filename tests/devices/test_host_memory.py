"""The process's limit, the work that it refuses, and the code and buffers that are let go."""

import gc
import threading
import weakref

import numpy as np
import psutil
import pytest
from kernel_text import from_body

import playground as pg
from playground.devices import host_memory, registry
from playground.tools.comparison.result import footprint
from playground.ui.views.widget.lifetime import ResultMemory

MB = 1_000_000
SERVICE = "sys/fs/cgroup/system.slice/hub.service"


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Writes the files in which Linux describes a process's control groups."""

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        host_memory.limits.cache_clear()

    monkeypatch.setattr(host_memory, "_ROOT", tmp_path)
    monkeypatch.delenv("MEM_LIMIT", raising=False)
    write({})
    yield write
    host_memory.limits.cache_clear()


def container(size, used):
    return {
        "proc/self/cgroup": "0::/\n",
        "sys/fs/cgroup/memory.max": f"{size}\n",
        "sys/fs/cgroup/memory.stat": f"anon {used}\nfile {size}\nshmem 0\n",
    }


@pytest.mark.parametrize(
    "files",
    [
        container(900 * MB, 0),
        {
            "proc/self/cgroup": "0::/system.slice/hub.service/kernel\n",
            f"{SERVICE}/kernel/memory.max": "max\n",
            f"{SERVICE}/memory.max": f"{950 * MB}\n",
            f"{SERVICE}/memory.high": f"{900 * MB}\n",
        },
        {
            "proc/self/cgroup": "5:cpu,cpuacct:/other\n4:memory:/jobs/a:b\n0::/\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
            "sys/fs/cgroup/memory/jobs/memory.limit_in_bytes": f"{900 * MB}\n",
        },
        {
            "proc/self/cgroup": "4:memory:/docker/0123abcd\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": f"{900 * MB}\n",
        },
    ],
    ids=["a container", "a systemd service", "version 1", "a container with version 1"],
)
def test_the_limit_of_a_control_group(system, files):
    system(files)
    assert host_memory.memory_limit() == 900 * MB
    assert ResultMemory().budget == 900 * MB // 8


@pytest.mark.parametrize("text", [str(900 * MB), "", "0", "lots"])
def test_the_limit_of_jupyterhub_or_else_of_the_machine(system, monkeypatch, text):
    monkeypatch.setenv("MEM_LIMIT", text)
    monkeypatch.setattr(host_memory, "_resource_limits", list)
    expected = 900 * MB if len(text) == 9 else psutil.virtual_memory().total
    assert host_memory.memory_limit() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("spare", "work"), [(80, "copy the arrays"), (100, "judge the results"), (170, None)]
)
def test_work_that_a_container_would_kill_is_refused(system, backend, spare, work):
    system(container(900 * MB, (900 - spare) * MB))
    x, y = np.ones((2, MB), np.float32)

    def compare():
        return pg.compare(from_body("y[i] = 2 * x[i]"), x, y, ref=3 * x, on=backend, check=False)

    if work is None:
        assert compare().runs[backend].mismatches == MB
    else:
        with pytest.raises(MemoryError, match=f"{work}.* {spare} MB are left of 900 MB"):
            compare()


def test_a_result_counts_its_copies_for_controls_and_its_tensors(backend):
    x, y = (pg.tensor(np.ones(1000, np.float32), on=backend) for _ in range(2))
    result = pg.compare(lambda x, y: x + y, x, y, on=backend)
    assert sum(footprint(result._report).values()) == 3 * 4000


def test_a_run_that_faults_keeps_no_buffers(both_backends):
    gc.collect()
    memory = registry.find("wgsl")._gpu.memory
    before, (x, y) = memory.bytes_in_use, np.ones((2, 1000), np.float32)
    result = pg.compare(from_body("y[i] = x[i + 1]"), x, y, on="wgsl")
    assert isinstance(result.runs["wgsl"].error, pg.BoundsError)
    assert memory.bytes_in_use == before


def test_machine_code_lasts_as_long_as_its_kernel():
    x, y = np.ones((2, 8), np.float32)
    kernel, cpu = from_body("y[i] = 7 * x[i]").on("cpu"), registry.find("cpu")
    engine = weakref.ref(kernel.prepare({"x": x, "y": y}).program(cpu)[0].engine)
    cpu._programs.clear()
    gc.collect()
    kernel(x, y)
    assert y[0] == 7 and engine() is not None
    del kernel
    gc.collect()
    assert engine() is None


def test_a_kernel_runs_on_while_its_programs_are_dropped():
    body = "for _ in range(100_001):\n    y[i] = y[i] % 1000 + x[i]"
    kernel, (x, y) = from_body(body).on("cpu"), np.ones((2, 256), np.int32)
    launches = threading.Thread(target=lambda: [kernel(x, y) for _ in range(10)])
    kernel(x, y)
    launches.start()
    while launches.is_alive():
        kernel.compiler.drop_programs()
        registry.find("cpu")._programs.clear()
        launches.join(0.002)
    assert y.tolist() == [12] * 256


def test_only_the_last_cells_kernels_keep_their_programs(backend, monkeypatch):
    monkeypatch.setattr(host_memory, "cache_entries", lambda size, most: 1)
    keeper, (x, y), plans = ResultMemory(), np.ones((2, 8), np.float32), []
    kernels = [from_body(f"y[i] = {n} * x[i]").on(backend) for n in (2, 3)]
    for kernel in kernels:
        keeper.watch(kernel)
        kernel(x, y)
        plans.append(weakref.ref(kernel.prepare({"x": x, "y": y}).plan))
    gc.collect()
    assert [plan() is not None for plan in plans] == [False, True]
    kernels[0](x, y)
    assert y[0] == 2


def test_a_small_check_is_complete_in_a_container_that_is_nearly_full(system):
    system(container(900 * MB, 890 * MB))
    x, y = np.ones((2, 1000), np.float32)
    result = pg.compare(from_body("y[i] = 2 * x[i]"), x, y, ref=2 * x, on="sim", check=True)
    assert result.ok and result._report.checks[0].state == "complete"
