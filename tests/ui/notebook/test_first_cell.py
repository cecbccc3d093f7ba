"""What a process loads for its first cell, and what `%load_ext` prepares in the background."""

import textwrap

import pytest
from own_process import run

pytestmark = pytest.mark.slow

# `shown` gets each state of an output, with the slow libraries that were loaded by then.
NOTEBOOK = """
import threading
from IPython.core.interactiveshell import InteractiveShell
from playground.devices import background, registry

shell, shown = InteractiveShell.instance(), []
shell.kernel = object()
slow = lambda: sorted({"ipywidgets", "matplotlib", "numba", "PIL", "wgpu"} & set(sys.modules))
shell.display_pub.publish = lambda data, **_: shown.append((data, slow()))
shell.push({"x": np.arange(8, dtype=np.float32)})
CELL = '%%kernel --ref "2 * x"\\ndef double(x, y):\\n    y[index()] = 2 * x[index()]'
"""


@pytest.fixture
def in_a_new_notebook(tmp_path):
    return lambda script: run(NOTEBOOK + textwrap.dedent(script), IPYTHONDIR=str(tmp_path))


def test_an_early_cell_shows_a_result_before_numba_and_never_loads_matplotlib(
    in_a_new_notebook, both_backends
):
    assert in_a_new_notebook("""
        # The device goes on opening only once the cell has begun.
        from playground.ui.notebook import magic
        begun, gpu, bind = threading.Event(), registry.webgpu(), magic.bind
        magic.bind = lambda *arguments: begun.set() or bind(*arguments)
        gpu.warm_up = lambda: begun.wait() and gpu.unavailable()
        shell.run_cell("%load_ext playground")
        shell.run_cell(CELL).raise_error()
        (first, loaded), (last, _) = shown[0], shown[-1]
        print("cpu: no result yet" in first["text/plain"], loaded)
        print(shell.user_ns["double"].last.ok, "<img" in last["text/html"], slow())
    """) == ["True ['ipywidgets', 'wgpu']", "True True ['ipywidgets', 'numba', 'wgpu']"]


def test_loading_opens_the_gpu_and_then_loads_the_widgets_on_another_thread(in_a_new_notebook):
    assert in_a_new_notebook("""
        last = threading.Event()
        registry.host().warm_up = lambda: print(threading.current_thread().daemon) or last.set()
        shell.run_cell("%load_ext playground")
        print(last.wait(100), registry.webgpu().status() is not None, slow())
    """) == ["True", "True True ['ipywidgets', 'wgpu']"]


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_opening_the_gpu_parses_the_names_of_the_headers_types_once(backend):
    """The whole header is one long text. The others are names, which need few declarations."""
    (line,) = run("""
        from pycparser import CParser
        lengths, parse = [], CParser.parse
        CParser.parse = lambda parser, text: lengths.append(len(text)) or parse(parser, text)
        assert "wgsl" in pg.backends()
        print(len(lengths), sum(length > 1000 for length in lengths))
    """)
    parsed, long = map(int, line.split())
    assert parsed > 20 and long <= 3  # wgpu looks up two names while it is being imported
