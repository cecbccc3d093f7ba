"""Standing in for `numba.cuda`. Each test has a process of its own."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import playground as pg

pytestmark = pytest.mark.slow

NOTICE = "numba.cuda is now Kernel Playground's"


def run(folder, *texts):
    script = folder / "script.py"
    script.write_text("\n".join(map(dedent, texts)))
    paths = os.pathsep.join([str(Path(pg.__file__).parent.parent), *sys.path])
    settings = {"PYTHONPATH": paths, "PLAYGROUND_BACKEND": "cpu", "IPYTHONDIR": str(folder)}
    done = subprocess.run(
        [sys.executable, script], capture_output=True, text=True, env=os.environ | settings
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


# Like that of the numba-cuda package, it comes first and sends every such import elsewhere.
REDIRECTOR = """
import importlib.machinery, os, sys

class Redirector:
    def find_spec(name, path, target=None):
        if name == "numba.cuda":
            path = [os.path.join(os.path.dirname(__file__), "elsewhere")]
        if name.startswith("numba.cuda"):
            return importlib.machinery.PathFinder.find_spec(name, path)

sys.meta_path.insert(0, Redirector)
"""

SWITCHING = """
import sys
import playground as pg
from pytest import raises

def state():
    import numba
    modules = {name: m for name, m in sys.modules.items() if name.startswith("numba.cuda")}
    targets = numba.np.ufunc.Vectorize.target_registry
    return modules, vars(numba).get("cuda"), list(sys.meta_path), dict(targets.ondemand), {*targets}

before = state()
for _ in range(2):
    pg.cuda.install()
    pg.cuda.install()
    ours = {}
    exec('''
import numba
bare = numba.cuda.jit
import numba.cuda
import numba.cuda.random as random
from numba import cuda
from numba.cuda import jit, types
from numba.cuda.types import float32
from numba.cuda.random import create_xoroshiro128p_states as create
from numba.cuda.cudadrv.devicearray import DeviceNDArray
''', ours)
    assert ours["cuda"] is ours["numba"].cuda is pg.cuda and ours["random"] is pg.cuda.random
    assert ours["bare"] is ours["jit"] is pg.cuda.jit
    assert ours["create"] is pg.cuda.random.create_xoroshiro128p_states
    assert isinstance(pg.cuda.to_device([1]), ours["DeviceNDArray"])
    with raises(ImportError, match="libdevicefuncs.*math module"):
        import numba.cuda.libdevicefuncs
    with raises(ImportError, match="not part of pg.cuda"):
        import numba.cuda.arrays
    assert ours["float32"] is ours["numba"].float32 is ours["types"].float32
    pg.cuda.uninstall()
    pg.cuda.uninstall()
    assert state() == before
from numba import cuda
assert cuda.__name__ == "numba.cuda"
"""


@pytest.mark.parametrize(
    "start",
    ["", "import numba.cuda.random", REDIRECTOR, REDIRECTOR + "import numba.cuda.random"],
    ids=["fresh", "built-in imported", "redirector", "redirected and imported"],
)
def test_every_import_gives_ours_until_it_is_undone(tmp_path, start):
    (package := tmp_path / "elsewhere" / "cuda").mkdir(parents=True)
    for name in ("__init__", "random", "libdevicefuncs"):
        (package / f"{name}.py").touch()
    assert run(tmp_path, start, SWITCHING).count(NOTICE) == 2


def test_the_rest_of_numba_keeps_working(tmp_path):
    script = """
    import sys
    import numpy as np
    import playground as pg

    assert not {"numba", "playground.cuda"} & set(sys.modules)
    ours = pg.cuda
    assert "numba" not in sys.modules
    import numba

    def total(x):
        result = 0
        for i in numba.prange(x.size):
            result += x[i]
        return result

    hits = []
    for step, change in enumerate([lambda: None, ours.install, ours.uninstall]):
        change()
        x = np.arange(4)
        cached = numba.njit(cache=True)(total)
        assert cached(x) == 6
        hits.append(sum(cached.stats.cache_hits.values()))
        assert numba.vectorize(["i8(i8)"])(lambda v: v + step)(x)[1] == 1 + step
        if step == 1:
            assert numba.njit(parallel=True)(total)(x) == 6
            assert numba.vectorize(["i8(i8)"], target="parallel")(lambda v: -v)(x)[1] == -1

        @ours.jit
        def fill(a):
            a[ours.grid(1)] = step

        fill[1, 4](x)
        assert x.tolist() == [step] * 4
    assert hits == [0, 1, 1]
    """
    run(tmp_path, script)


def test_a_notebook_that_imported_the_real_one_first(tmp_path):
    (tmp_path / "lesson.py").write_text("from numba import cuda")
    script = """
    import playground as pg
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    names = shell.user_ns

    def cell(text):
        shell.run_cell(text, store_history=True).raise_error()

    cell("import lesson; from numba import cuda, cuda as gpu; from numba.cuda import to_device")
    cell("@cuda.jit\\ndef early(a):\\n    pass")
    real = names["cuda"]
    cell("%load_ext playground.cuda")
    assert names["cuda"] is names["gpu"] is pg.cuda and names["to_device"] is pg.cuda.to_device
    assert shell.find_cell_magic("kernel")
    cell("@cuda.jit\\ndef late(a):\\n    a[cuda.grid(1)] += 1")
    cell("d = to_device([1, 2]); late[1, 2](d); gpu = 'mine'")
    assert names["d"].copy_to_host().tolist() == [2, 3]
    cell("%unload_ext playground.cuda")
    assert names["cuda"] is real and names["to_device"] is real.to_device and names["gpu"] == "mine"
    cell("from numba import cuda")
    assert names["cuda"] is real
    """
    printed = run(tmp_path, script)
    assert printed.count(NOTICE) == 1 and "switched too: cuda, gpu, to_device." in printed
    assert "definitions again: early." in printed and "importing them: lesson." in printed
