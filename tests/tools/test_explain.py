"""`pg.explain`: its figures, its graph, and what it leaves alone."""

import base64
import gc
import itertools
import re
import weakref
from xml.etree import ElementTree

import numpy as np
import pytest

import playground as pg
from playground.compiler.diagnostics import DeviceMemoryError
from playground.devices import registry
from playground.tools.explaining import interface
from playground.tools.explaining.graph import view_text

DATA = np.linspace(-1, 1, 48, dtype=np.float32).reshape(6, 8)
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture(autouse=True)
def brief_timing(monkeypatch):
    monkeypatch.setattr(interface, "_SECONDS", 1e-3)


@pytest.fixture
def x():
    """The simulator compiles nothing, and fuses as the others do."""
    return pg.tensor(DATA, on="sim")


def formulas(result):
    return [f"{v.name} = {v.formula}" for v in result._report.values if v.formula]


def drawing(result):
    (data,) = re.findall(r'svg\+xml;base64,([^"]+)', result._repr_html_())
    return ElementTree.fromstring(base64.b64decode(data))


def test_a_chain_pending_and_computed(backend):
    x = pg.tensor(DATA, on=backend)
    y = np.tanh(2 * x) * x
    for computed in (False, True):
        result = pg.explain(y)
        assert (y.storage.node.array is not None) == computed
        assert (result.fused.launches, result.fused.bytes) == (1, 2 * x.nbytes)
        assert (result.unfused.launches, result.unfused.bytes) == (3, 7 * x.nbytes)
        assert formulas(result) == ["v1 = 2 * x", "v2 = tanh(v1)", "y = v2 * x"]
        assert result.source == y.source() and "index()" in result._repr_html_()
        if backend == "sim":
            assert result.fused.seconds is None and "Nothing was timed" in repr(result)
        else:
            assert result.fused.seconds > 0 and result.unfused.seconds > 0
        np.testing.assert_allclose(y.numpy(), np.tanh(2 * DATA) * DATA, atol=1e-6)


@pytest.mark.parametrize(
    ("expression", "elements"),
    [
        (lambda x: x[::2, 1] + 1, 3 + 3),
        (lambda x: (x + 1)[0], 8 + 8),
        (lambda x: x[:, :1] * x[0], 13 + 48),
        (lambda x: x[1:3] - x[:2], 24 + 16),
        (lambda x: x.T.reshape(-1) + 1, 48 + 48),
        (lambda x: (x[:2] * 2).sum(axis=1), 16 + 2),
    ],
)
def test_bytes_count_distinct_elements(x, expression, elements):
    assert pg.explain(expression(x)).fused.bytes == 4 * elements


@pytest.mark.parametrize(
    "text",
    ["x[1:]", "x[:5]", "x[::2, 1]", "x[:, 2:5]", "x[::-1]", "x[3]", "x.T", "x.reshape(8, 6)"],
)
def test_views_are_spelt_as_in_numpy(x, text):
    assert formulas(pg.explain(-eval(text)))[0] == f"v1 = {text}"


def test_any_spelling_of_a_view_gives_that_view():
    data = np.arange(24).reshape(2, 3, 4)
    t = pg.tensor(data, on="sim")
    parts = [0, slice(None), slice(1, 2), slice(None, None, -2), slice(1, None), slice(0), None]
    names = {"t": data, "broadcast_to": np.broadcast_to}
    for key in itertools.product(parts, repeat=3):
        for order in itertools.permutations(range(data[key].ndim)):
            text = view_text("t", t[(*key, ...)].transpose(order).layout, t.shape)
            if not text.startswith("view("):
                np.testing.assert_array_equal(eval(text, names), data[key].transpose(order), text)


def test_several_tensors_share_a_kernel_and_their_inputs(x):
    a, b = x + 1, x * 2
    for _ in range(2):
        result = pg.explain(a, b, a)
        assert (result.fused.launches, result.fused.bytes) == (1, 3 * x.nbytes)
        assert sorted(formulas(result)) == ["a = x + 1", "b = x * 2"]
        a.numpy(), b.numpy()


def test_an_op_of_several_launches(backend):
    x = pg.tensor(np.ones(300_000, np.float32), on=backend)
    result = pg.explain((x * 2).sum())
    assert (result.fused.launches, result.unfused.launches) == (2, 3)
    assert result.unfused.bytes - result.fused.bytes == 2 * x.nbytes
    assert "kernels 1 to 2" in repr(result) and "reduce_rows" in result._repr_html_()


def test_the_copies_that_an_op_makes_are_not_charged_to_the_unfused_version(x):
    result = pg.explain(x.copy() @ x.copy().T + 1)
    assert formulas(result) == ["v1 = x.T", "v2 = copy(v1)", "v3 = matmul(x, v2)", "v4 = v3 + 1"]
    assert result.unfused == result.fused and result.fused.launches == 3


def test_work_that_is_needed_again_is_said_to_be_stored(x):
    h = x * 2 + 1
    assert "stored this time" not in repr(pg.explain(np.sin(h)))
    np.exp(h).numpy()
    result = pg.explain(np.sin(h))
    assert result.fused.launches == 2 and "stored this time" in repr(result)


def test_an_op_that_two_kernels_work_out_is_in_both(x):
    e = np.exp(x)
    values = pg.explain(e / e.sum())._report.values
    assert [(v.stage, v.kind) for v in values if v.name == "e"] == [(0, "step"), (1, "step")]


def test_inputs_that_are_gone_have_stand_ins_and_none_is_kept_alive():
    x = pg.tensor(DATA, on="cpu")
    y, array = x + 1, weakref.ref(x.storage.node.array)
    # Before Python 3.13, reading a frame's locals keeps them alive until it ends.
    before = (lambda: pg.explain(y))()
    y.numpy()
    del x
    gc.collect()
    assert array() is None and "arrays of ones" not in repr(before)
    after = repr(pg.explain(y))
    assert "arrays of ones" in after and "No variable holds input1" in after


def test_the_unfused_version_holds_only_what_it_still_needs(monkeypatch):
    y = x = pg.tensor(DATA, on="cpu")
    for _ in range(10):
        y = y[::-1] + 1
    monkeypatch.setattr(interface, "memory_limit", lambda: 2 * 2 * x.nbytes)
    assert pg.explain(y).unfused.seconds > 0
    monkeypatch.setattr(interface, "memory_limit", lambda: 2 * x.nbytes)
    result = pg.explain(y)
    assert result.fused.seconds > 0 and result.unfused.seconds is None
    assert result.unfused.launches == 10 and "unfused version was not timed" in repr(result)


def test_a_device_that_runs_out_of_memory(monkeypatch):
    x, cpu = pg.tensor(DATA, on="cpu"), registry.usable("cpu")
    allocate = cpu.allocate

    def small(count, dtype):
        if count > 8:
            raise DeviceMemoryError("no room")
        return allocate(count, dtype)

    monkeypatch.setattr(cpu, "allocate", small)
    result = pg.explain(((x + 1) * 2)[0] + 1)
    assert result.fused.seconds > 0 and result.unfused.seconds is None
    assert "not timed" in result._repr_html_()


@pytest.mark.slow
def test_a_hundred_ops_are_drawn_without_overlap(x):
    y, side = x, [pg.tensor(DATA, on="sim") for _ in range(2)]
    for step in range(100):
        y = y * side[step % 2] if step % 9 else y + y.max()
    for result in (pg.explain(y), pg.explain(sum(np.sin(x * n) for n in range(8)))):
        boxes = [
            [float(box.get(name)) for name in ("x", "y", "width", "height")]
            for box in drawing(result).findall(f"{SVG}rect")
        ]
        assert len(boxes) == len(result._report.values) > 10
        for (x1, y1, w1, h1), (x2, y2, w2, h2) in itertools.combinations(boxes, 2):
            assert x1 + w1 <= x2 or x2 + w2 <= x1 or y1 + h1 <= y2 or y2 + h2 <= y1
        assert len(result._repr_html_()) < 400_000


def test_a_name_stays_text(x):
    name = "<script>&\x1b"
    result = eval("pg.explain(_y)", {"pg": pg, "_y": x < 1, name: x})
    assert "<script>" not in result._repr_html_() and "\x1b" not in repr(result)
    assert "<script>&\\x1b" in [text.text for text in drawing(result).iter(f"{SVG}text")]


def test_no_elements(x):
    result = pg.explain(x[:0] + 1)
    assert result.fused.launches == 0 and "no elements" in result._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda x: (), "needs an expression"),
        (lambda x: (x,), "holds data"),
        (lambda x: (DATA + 1,), "NumPy has computed"),
        (lambda x: ([x + 1],), "each one by itself"),
        (lambda x: ("x + 1",), "not str"),
        (lambda x: (x + 1, pg.tensor(DATA, on="cpu") + 1), "on sim and one on cpu"),
    ],
)
def test_what_has_no_graph_is_refused(x, arguments, message):
    with pytest.raises(pg.LaunchError, match=message):
        pg.explain(*arguments(x))
