"""An animation without a page: its pictures, its controls, and what Reset restores."""

import random
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest

import playground as pg
from playground import cuda
from playground.devices import registry
from playground.ui.views.animation import state
from playground.ui.views.animation.controls import infer_control
from playground.ui.views.animation.frames import make_frame
from playground.ui.views.animation.simulation import Simulation
from playground.ui.views.heatmaps.palette import INFINITE, NAN, VALUE


@pg.kernel
def double(u):
    u[pg.index()] *= 2


def started(source, show="u", steps=3):
    """A simulation of a notebook's `step`, and the notebook's variables."""
    names = {"__name__": "__main__", "np": np, "pg": pg, "random": random}
    exec(source, names)
    simulation = Simulation(names["step"], eval(show, names), None, {})
    for _ in range(steps):
        simulation.step()
    return simulation, names


def run_cell(simulation, names, source):
    simulation.state.before_cell()
    exec(source, names)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int8, np.uint64, bool])
def test_a_heatmap_has_the_main_widgets_colours(dtype):
    values = (np.arange(12).reshape(3, 4) % 7).astype(dtype)
    frame = make_frame(values, None, None)
    assert frame.limits == (0, values.max())
    assert abs(frame.pixels.astype(int) - VALUE.encode(values, *frame.limits)).max() <= 1
    assert {frame.pixels.min(), frame.pixels.max()} == {0, VALUE.count - 1}


@pytest.mark.parametrize("size", [1e-42, 1.0, 3e38])
def test_faults_have_their_own_colours_and_leave_the_scale_alone(size):
    frame = make_frame(np.float32([[-size, size, np.nan, -np.inf]]), None, None)
    assert frame.pixels.tolist() == [[0, VALUE.count - 1, NAN.code, INFINITE.code]]
    assert frame.specials == (NAN, INFINITE)


def test_images_lines_and_magnitudes():
    assert make_frame(np.array([[[0, 0.5, 7]]]), None, None).pixels.tolist() == [[[0, 128, 255]]]
    assert make_frame(np.uint8([[[0, 9, 200]]]), None, None).pixels.tolist() == [[[0, 9, 200]]]
    line = make_frame(np.array([0, 3 + 4j, -10j]), None, None)
    assert line.pixels.tolist() == [[0, 0.5, 1]] * 2 and "magnitude" in line.caption
    assert line.still()[:, :, 3].any(axis=0).all()  # it has no gap
    assert make_frame(np.array([1.0, 9.0]), (0, 4), None).pixels[0].tolist() == [0.25, 1]


def test_the_scale_grows_at_once_and_shrinks_slowly():
    assert make_frame(np.array([0.0, 5.0]), None, (0, 1)).limits == (0, 5)
    assert 4.5 < make_frame(np.array([0.0, 1.0]), None, (0, 5)).limits[1] < 5
    assert make_frame(np.array([-1.0, 2.0]), None, None).limits == (-2, 2)


@pytest.mark.parametrize("make", [np.asarray, partial(pg.tensor, on="sim"), cuda.to_device])
def test_a_long_line_keeps_its_spikes(make, monkeypatch):
    monkeypatch.setattr("playground.ui.views.animation.frames.MOST_PIXELS", 4)
    monkeypatch.setenv("PLAYGROUND_BACKEND", "sim")
    frame = make_frame(make(np.float32([0, 4, 0, 0, 0, 0, 0, 0, 0, 2, -4])), None, None)
    assert frame.pixels.tolist() == [[0.5, 0.5, 0.5, 0], [1, 0.5, 0.5, 0.75]]


def test_only_a_picture_leaves_the_gpu(both_backends, monkeypatch):
    values = np.random.default_rng(0).random((3000, 1100), np.float32)
    u, fetched, device = pg.tensor(values, on="wgsl"), [], type(registry.webgpu())
    download = device.download

    def counted(self, buffer, array):
        fetched.append(array.size)
        download(self, buffer, array)

    def step():
        u[...] *= 2

    monkeypatch.setattr(device, "download", counted)
    simulation = Simulation(step, u, None, {})
    simulation.step()
    simulation.state.before_cell()
    simulation.reset()
    assert max(fetched) == 1000 * 550
    assert np.array_equal(simulation.frame.pixels, make_frame(values, None, None).pixels)


SWAPPING = """
u, old, walls, t, speed = ARRAY([1.0, 2.0]), ARRAY([0.0, 0.0]), ARRAY([5.0, np.nan]), 0, 1
def advance():
    old[...] = u + speed + walls[0]
def step():
    global u, old, t, latest
    advance()
    u, old, t, latest = old, u, t + 1, 0
"""


@pytest.mark.parametrize("array", ["np.array", "(lambda x: pg.tensor(x, on='sim'))"])
def test_reset_undoes_the_steps_and_keeps_what_cells_did(array):
    simulation, names = started(SWAPPING.replace("ARRAY", array))
    assert simulation.frame.limits[1] == names["u"][1] == 20  # the picture follows the variable
    run_cell(simulation, names, "walls[0] = 7; speed = 2")
    simulation.step()
    run_cell(simulation, names, "walls[1] = 8")
    for _ in range(2):
        simulation.reset()
        found = [names[name].tolist() for name in ("u", "old", "walls")]
        assert found == [[1, 2], [0, 0], [7, 8]] and simulation.frame.limits == (1, 2)
        assert (names["t"], names["speed"], simulation.count) == (0, 2, 0)
        assert "latest" not in names
        simulation.step()


@pytest.mark.parametrize("make", ["pg.tensor", "pg.cuda.to_device"])
@pytest.mark.parametrize("dtype", ["complex64", "float32"])
def test_reset_undoes_a_kernels_writes(make, dtype, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_BACKEND", "sim")
    u = eval(make)(np.array([[3, -4]], dtype))
    simulation = Simulation(lambda: double(u), u, None, {})
    for _ in range(2):
        simulation.step()
        pg.sync()
        simulation.state.before_cell()
        simulation.step()
        assert simulation.frame.limits[1] == 16
        simulation.reset()
        assert u.numpy().tolist() == [[3, -4]]


def test_a_variable_that_a_cell_assigns_starts_from_there():
    simulation, names = started("u = np.zeros(2)\ndef step():\n global u\n u = u + 1")
    run_cell(simulation, names, "u = np.full(3, 10.0)")
    simulation.step()
    assert simulation.frame.shape == (3,)
    simulation.reset()
    assert names["u"].tolist() == [10] * 3


@pytest.mark.parametrize(
    "source", ["np.random.default_rng(1)", "np.random.RandomState(1)", "random.Random(1)"]
)
def test_reset_repeats_the_random_numbers(source):
    simulation, names = started(f"u, r = np.zeros(1), {source}\ndef step(): u[0] = r.random()")
    third = names["u"][0]
    simulation.reset()
    for _ in range(3):
        simulation.step()
    assert names["u"][0] == third


@dataclass(slots=True)
class World:
    u: np.ndarray
    time: float = 0.0
    history: list = field(default_factory=list)
    extra: SimpleNamespace = field(default_factory=lambda: SimpleNamespace(seen={"n": 0}))

    def step(self):
        self.u, self.time = self.u + 1, self.time + 0.5
        self.history.append(self.time)
        self.extra.seen[self.time] = self.extra.seen["n"] = self.extra.last = 1


def test_reset_reaches_objects_and_enclosed_variables():
    world, calls = World(first := np.zeros(2)), 0

    def step(advance):
        nonlocal calls
        calls += 1
        advance()

    simulation = Simulation(partial(step, world.step), world.u, None, {})
    simulation.step()
    assert simulation.frame.limits[1] == calls == 1
    simulation.reset()
    assert world == World(first) and calls == 0


def test_reset_is_off_beyond_its_budget(monkeypatch):
    monkeypatch.setattr(state, "_MOST_BYTES", 1 << 20)
    simulation, names = started("u = np.zeros((600, 600))\ndef step(): u[0, 0] += 1")
    assert "more than 1 MiB" in simulation.state.refusal and names["u"][0, 0] == 3


def test_the_pointer_is_always_on_an_element():
    seen = []
    simulation = Simulation(lambda pointer: seen.append(pointer), np.zeros((4, 10)), None, {})
    simulation.step(0.25, 0.5, True)
    simulation.step(1.0, 1.0, False)
    Simulation(lambda pointer: seen.append(pointer), np.zeros(8), (0, 4), {}).step(0.5, 0.25)
    assert seen == [(2, 2, True), (9, 3, False), (4, 3.0, False)]


@pytest.mark.parametrize(
    ("given", "default", "value", "options"),
    [
        (np.float32(0.1), None, 0.1, [n / 100 for n in range(21)]),
        (3, None, 3, list(range(9))),
        ((0, 0.4, 0.1), 0, 0.0, [0, 0.1, 0.2, 0.3, 0.4]),
        ((1, 9, 2), None, 5, [1, 3, 5, 7, 9]),
        (["a", "b"], "b", "b", ["a", "b"]),
        (True, None, True, []),
    ],
)
def test_controls_are_inferred(given, default, value, options):
    control = infer_control("c", given, default)
    assert repr(control.value) == repr(value) and list(control.options) == options
    control.set(1)
    assert type(control.value) is type(value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": None}, "no brackets"),
        ({"step": double}, r"lambda: double\(u\)"),
        ({"step": lambda: (yield)}, "no yield"),
        ({"step": lambda rate: 0}, "missing a required argument: 'rate'"),
        ({"speed": 1}, "unexpected keyword argument 'speed'"),
        ({"dt": "fast"}, "the control dt is 'fast'"),
        ({"dt": np.inf}, "must be finite"),
        ({"dt": (2, 1)}, "low < high"),
        ({"limits": (1, 1)}, "limits must be"),
        ({"show": lambda: None}, "it gives None"),
        ({"show": np.zeros((4, 4, 2))}, r"shape \(4, 4, 2\)"),
        ({"show": np.zeros(0)}, "must have elements"),
        ({"show": np.zeros(3, [("mass", "f4")])}, r"show=a\['mass'\]"),
    ],
)
def test_a_mistake_is_refused_before_any_step(changes, message):
    steps = []
    with pytest.raises((TypeError, ValueError), match=message):
        pg.animate(**{"step": lambda dt=0: steps.append(dt), "show": np.zeros(2)} | changes)
    assert steps == []
