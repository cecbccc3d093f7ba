"""Memory in a real ipykernel, with the cells of benchmarks/soak.py, which runs far more of them."""

import json
import platform
import runpy
import sys
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's limits and counters"),
]
SOAK = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "soak.py"))

SMALL_BUDGETS = """
import collections, ctypes, gc, json, linecache
from playground.devices.cache import Cache
from playground.devices.wgsl import memory
from playground.ui.notebook import history
from playground.ui.views.widget import lifetime

def small(cache, size, start=Cache.__init__):
    start(cache, 1)

Cache.__init__ = small
for cache in [each for each in gc.get_objects() if type(each) is Cache]:
    cache.__init__(1)
lifetime._SPARES = lifetime._SPARES_WITH_ARRAYS = history._MOST_VERSIONS = memory._POOL_BUFFERS = 1

class Heap(ctypes.Structure):
    _fields_ = [(f"field_{n}", ctypes.c_size_t) for n in range(10)]

def census():
    for each in gc.get_objects():
        if type(each).__name__ == "_lru_cache_wrapper" and each.cache_info().maxsize:
            each.cache_clear()
    while gc.collect():  # a weak dictionary frees its values only after their keys
        pass
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = Heap
    heap = mallinfo()
    packages = ("playground.", "wgpu.", "llvmlite.binding", "ipywidgets.", "ipykernel.comm", "ast")
    kinds = (type(each) for each in gc.get_objects())
    ours = (kind for kind in kinds if str(kind.__module__).startswith(packages))
    counts = collections.Counter(kind.__name__ for kind in ours)
    counts["texts"] = sum(name.startswith("<") for name in linecache.cache)
    with open("/proc/self/maps") as maps:
        code = [row[0].split("-") for row in map(str.split, maps) if row[1:2] + row[5:] == ["r-xp"]]
    counts["bytes of code"] = sum(int(end, 16) - int(start, 16) for start, end in code)
    print(json.dumps([heap.field_4 + heap.field_7, counts]))
"""


def has_mallinfo():
    name, version = platform.libc_ver()
    return name == "glibc" and tuple(map(int, version.split("."))) >= (2, 33)


@pytest.fixture(scope="module")
def edited():
    with SOAK["open_notebook"](None, 8) as notebook:
        notebook.run(SMALL_BUDGETS)
        yield notebook


@pytest.mark.skipif(not has_mallinfo(), reason="needs glibc's count of the heap")
@pytest.mark.parametrize("kind", SOAK["EDITS"])
def test_editing_a_cell_leaves_nothing_behind(both_backends, edited, kind):
    def census_after(edits):
        for n in edits:
            edited.edit(kind, n)
        return json.loads(edited.run("census()"))

    # The last of each pair, plus 2, has three ones in binary: its fused kernel has the same size.
    heaps, (first, second, third) = zip(
        *map(census_after, [(17, 19), (18, 20), (22, 24)]), strict=True
    )
    # A leak grows each time, unlike something that is made once, on its first use.
    assert [name for name in first if first[name] < second.get(name, 0) < third.get(name, 0)] == []
    assert heaps[2] - heaps[0] < 4 * 150_000  # one compilation by Numba alone leaves 900,000


def test_large_cells_run_within_a_limit_and_one_too_large_is_refused(both_backends):
    with SOAK["open_notebook"](None, 1024) as notebook:
        for n in range(2):
            notebook.add_large_cell(n)
        notebook.run("kept = large_1.last")
        # Each cell's results take 37 MB.
        notebook.limit(notebook.process.memory_info().data + 250_000_000)
        for n in range(2, 10):
            notebook.add_large_cell(n)

        assert (
            notebook.run("print(large_1.last.runs['cpu'].mismatches, large_1.last.ok)")
            == "0 True\n"
        )
        with pytest.raises(SOAK["CellFailed"], match="let go of its arrays"):
            notebook.run("large_1.last.runs['cpu'].outputs")
        notebook.run("assert np.allclose(kept.runs['cpu'].outputs['result'], image * 1.5 + 1)")
        notebook.run("assert np.allclose(large_9.last.runs['cpu'].outputs['result'], result)")

        notebook.run("small = image, result; image, result = np.ones((2, 4096, 4096), np.float32)")
        with pytest.raises(SOAK["CellFailed"], match=r"HostMemoryError.*enough memory.*ulimit -d"):
            notebook.add_large_cell(12)
        notebook.run("assert result.min() == result.max() == 1; image, result = small")
        notebook.add_large_cell(13)

        # A compiler that got no memory would end the process.
        notebook.run("import mmap; from playground.devices import host_memory")
        notebook.run("host_memory.make_room(1 << 40); limit = host_memory.limits()[0]")
        notebook.run("filler = mmap.mmap(-1, limit.size - limit.used() - 10**6, mmap.MAP_PRIVATE)")
        with pytest.raises(SOAK["CellFailed"], match="not enough memory to compile"):
            notebook.edit("python", 1)
        notebook.run("del filler")
        notebook.edit("python", 1)


def test_out_gives_up_old_arrays_and_a_variable_keeps_them(edited):
    edited.run("lifetime.RESULT_MEMORY._total_bytes = 1")
    for name in ("kept", "_unkept", "_unkept"):
        edited.run(f"({name} := pg.compare(lambda x: 2 * x, x, on='cpu'))")
    edited.run("lifetime.RESULT_MEMORY._total_bytes = None; first, _, newest = sorted(Out)[-3:]")
    edited.run("assert Out[first].ok and globals()[f'_{first}'] is Out[first]")
    with pytest.raises(SOAK["CellFailed"], match="let go of its arrays"):
        edited.run("Out[first].runs['cpu'].outputs")
    for whole in ("kept", "Out[newest]"):
        edited.run(f"assert {whole}.runs['cpu'].outputs['return'][-1] == 2")
