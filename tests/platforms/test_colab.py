"""A real kernel with Colab's versions, spoken to as Colab's page speaks to it."""

import base64
import gzip
import re
import sys
import textwrap
from importlib.resources import files

import pytest
from real_kernel import exchange, started_kernel

pytestmark = [pytest.mark.smoke, pytest.mark.only_on("colab")]

VIEW = "application/vnd.jupyter.widget-view+json"
MANAGER = "https://colab.example/manager.js"
# What anywidget uses of `google.colab`, which is not on PyPI. The real one also amends some
# outputs by itself, but not the value of a cell.
SETUP = f"""
import sys, types, warnings
assert sys.prefix == {sys.prefix!r}, "the kernel is of another environment"
output = sys.modules["google.colab.output"] = types.ModuleType("google.colab.output")
output._widgets = widgets = types.SimpleNamespace(_installed_url=None)
output.enable_custom_widget_manager = lambda: setattr(widgets, "_installed_url", {MANAGER!r})
warnings.filterwarnings("error", "Passing unrecognized arguments")  # of traitlets

%load_ext playground
import numpy as np, playground as pg
x = np.arange(8, dtype=np.float32)
y = np.zeros_like(x)
alpha = 2.0

@pg.kernel
def double(x, y, STEP: pg.Comptime = 1):
    i = pg.index()
    y[i] = 2 * x[i]
"""
SCALE = """
    %%kernel --on cpu --ref "alpha * x"
    def scale(x, y, alpha):
        i = index()
        y[i] = alpha * x[i]
"""


class Colab:
    def __init__(self, client):
        self._client = client
        self.models = {}  # the state of each open widget, by id

    def run(self, code, cell="cell"):
        """The content of each output, updates included."""
        content = {"code": textwrap.dedent(code).lstrip("\n"), "silent": False}
        messages = self._send("execute_request", content, {"colab": {"cell_id": cell}})
        kinds = ("display_data", "update_display_data", "execute_result", "stream", "error")
        return [each["content"] for each in messages if each["msg_type"] in kinds]

    def show(self, code, cell="cell"):
        """The data of the last output of a cell that must raise no error and give no warning."""
        outputs = self.run(code, cell)
        assert [each for each in outputs if "ename" in each or each.get("name") == "stderr"] == []
        for output in outputs:
            if VIEW in output.get("data", {}):
                expected = {"colab": {"custom_widget_manager": {"url": MANAGER}}}
                assert output["metadata"][VIEW] == expected
        return outputs[-1].get("data") if outputs else None

    def find(self, data, **state):
        """The id of the one widget in an output whose state includes this."""
        ids = [data[VIEW]["model_id"]]
        for each in ids:
            children = self.models[each].get("children", ())
            ids += [child.removeprefix("IPY_MODEL_") for child in children]
        (found,) = (each for each in ids if state.items() <= self.models[each].items())
        return found

    def tell(self, model, **data):
        return self._send("comm_msg", {"comm_id": model, "data": data}, {})

    def _send(self, kind, content, metadata):
        return exchange(self._client, kind, content, metadata, self._track_models)[1]

    def _track_models(self, message):
        content = message["content"]
        if message["msg_type"] in ("comm_open", "comm_msg"):
            self.models.setdefault(content["comm_id"], {}).update(content["data"].get("state", {}))
        elif message["msg_type"] == "comm_close":
            del self.models[content["comm_id"]]


@pytest.fixture(scope="module")
def colab(tmp_path_factory):
    with started_kernel(tmp_path_factory.mktemp("ipython")) as client:
        colab = Colab(client)
        colab.show(SETUP)
        yield colab


def test_a_python_cell(colab):
    data = colab.show(SCALE)
    assert re.search(r"cpu +pass", data["text/plain"]) and "<img" in data["text/html"]
    colab.show("assert scale.last.ok and y.tolist() == [*range(0, 16, 2)]")


@pytest.mark.parametrize("backend", ["wgsl"], indirect=True)
def test_a_wgsl_cell(colab, backend):
    assert VIEW in colab.show("""
        %%kernel --lang wgsl --ref "-x"
        @group(0) @binding(0) var<storage, read> x: array<f32>;
        @group(0) @binding(1) var<storage, read_write> y: array<f32>;
        @compute @workgroup_size(8)
        fn negate(@builtin(global_invocation_id) id: vec3u) { y[id.x] = -x[id.x]; }
    """)
    colab.show("assert negate.last.ok and y.tolist() == [*range(0, -8, -1)]")


def test_each_output_brings_the_whole_script_since_it_has_a_frame_of_its_own(colab):
    script = (files("playground.ui.views.widget") / "static" / "widget.js").read_bytes()
    for cell in ("first", "second"):
        view = colab.models[colab.find(colab.show(SCALE, cell), _model_name="AnyModel")]
        assert gzip.decompress(base64.b64decode(view["_script"])) == script


def test_a_control_runs_the_kernel_again(colab):
    data = colab.show(SCALE)
    field = colab.find(data, description="alpha")
    colab.tell(field, method="update", state={"value": 3.0}, buffer_paths=[])
    status = colab.models[colab.find(data, _model_name="AnyModel")]["status"]
    assert (status["changes"], status["error"], status["running"]) == ("alpha = 3.0", "", False)


def test_the_widget_of_a_cell_that_ran_again_is_closed_once_it_has_left_the_page(colab):
    view = colab.find(colab.show(SCALE, "edited"), _model_name="AnyModel")
    colab.tell(view, method="custom", content={"kind": "presence", "shown": False})
    assert view in colab.models
    colab.show(SCALE, "edited")
    assert view not in colab.models


@pytest.mark.parametrize(
    ("line", "error", "marked"),
    [
        ("y[index()] = oops", "CompileError", "oops"),
        ("y[index()] = x[index() + 1]", "BoundsError", "x[index() + 1]"),
    ],
)
def test_an_error_marks_its_place_without_a_traceback(colab, line, error, marked):
    output = colab.run(f"%%kernel --on sim\ndef faulty(x, y):\n    {line}")[-1]
    text = "\n".join(output["traceback"])
    assert output["ename"] == error and "Traceback" not in text
    quoted, carets = re.search(r"^(  line 3 \| .*)\n( +\^+)$", text, re.M).groups()
    assert quoted[carets.index("^") : len(carets)] == marked


@pytest.mark.parametrize(("factor", "verdict"), [(2, "Solved"), (3, "Not solved yet")])
def test_an_exercise(colab, factor, verdict):
    colab.show("""
        pg.Exercise("twice", inputs=lambda rng, n: {"x": rng.random(n, dtype=np.float32)},
                    ref=lambda x: {"y": 2 * x}, sizes=[8]);
    """)
    card, *_, last = colab.run(f"""
        %%kernel --exercise twice --on cpu
        def twice(x, y):
            y[index()] = {factor} * x[index()]
    """)
    assert verdict in card["data"]["text/plain"] and VIEW in last["data"]


@pytest.mark.parametrize(
    ("expression", "kind"),
    [
        ("pg.compare(double, x, y, ref=2 * x, on='cpu')", VIEW),
        ("display(pg.compare(double, x, y, ref=2 * x, on='cpu'))", VIEW),
        ("pg.check(double, x, y)", VIEW),
        ("pg.tensor(x, on='cpu') + 1", "text/html"),
        ("pg.explain(pg.tensor(x, on='cpu') + 1)", "text/html"),
        ("pg.sweep(double, lambda n: (x[:n], y[:n]), sizes=[4, 8], on='cpu')", "text/html"),
        ("double.on('cpu').tune(x, y, STEP=[1, 2], ref=2 * x)", "text/html"),
    ],
)
def test_other_displays(colab, expression, kind):
    assert kind in colab.show(expression)


def test_code_for_numba_cuda(colab):
    colab.show("""
        %load_ext playground.cuda
        from numba import cuda

        @cuda.jit
        def count(totals):
            cuda.atomic.add(totals, cuda.grid(1) % 2, 1)

        totals = cuda.to_device(np.zeros(2, np.int32))
        count[3, 7](totals)
        assert totals.copy_to_host().tolist() == [11, 10]
    """)
