"""Complex and structured arrays, and tuples and structs of arrays, in the tools."""

from dataclasses import dataclass

import numpy as np
import pytest
from as_numpy import normal
from kernel_text import from_body

import playground as pg
from playground.tools.comparison.result import report_of
from playground.ui.views.heatmaps.sheets import make_sheets
from playground.ui.views.widget import protocol
from playground.ui.views.widget.threads import ThreadAnswers

DFT = "y[i] = sum(x[k] * exp({}j * math.pi * (i * k % x.size) / x.size) for k in range(x.size))"
PARTICLE = np.dtype([("alive", "?"), ("pos", "f4", 3), ("mass", "f4")], align=True)


def run(kernel, *args, **options):
    return pg.compare(kernel, *args, on="sim", **options).runs["sim"]


def complexes(count=16):
    return normal(count, dtype=np.complex64), np.zeros(count, np.complex64)


def particles():
    p = np.zeros(9, PARTICLE)
    p["alive"], p["pos"], p["mass"] = True, normal(9, 3), normal(9, seed=1)
    return p


@pytest.mark.parametrize("is_function", [True, False])
@pytest.mark.parametrize(("turn", "verdict"), [(-2, "pass"), (2, "fail"), (-2.0001, "fail")])
@pytest.mark.parametrize("signal", ["noise", "sine"])  # whose transform is imaginary, and mostly 0
def test_a_fourier_transform(signal, turn, verdict, is_function):
    x, y = complexes(32)
    if signal == "sine":
        x = np.sin(np.arange(32) * np.pi / 4).astype(np.complex64)
    ref = (lambda x: np.fft.fft(x)) if is_function else np.fft.fft(x)
    found = run(from_body(DFT.format(turn)), x, y, ref=ref)
    assert found.verdict == verdict, found.reason
    assert found.outputs["y"].dtype == np.complex64 and found.mismatches <= 32 and not y.any()


@pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
def test_a_pure_tone_may_round_in_its_empty_bins_but_its_peaks_count(dtype):
    x = np.sin(np.arange(64) * np.pi / 8).astype(dtype)
    textbook = DFT.format(-2).replace("(i * k % x.size)", "i * k")
    for factor, ok in ((1, True), (1.00001, False)):
        # The test makes it a kernel with thresholds, of which two elements might be cases.
        kernel = from_body(f"if x[0].real < 9:\n    {textbook} * {factor}")
        found = run(kernel, x, 0 * x, ref=lambda x: np.fft.fft(x), check=False)
        assert found.ok == ok and "formula is right" not in found.reason, found.reason


@pytest.mark.parametrize("tolerance", [{}, {"rtol": 1e-4, "atol": 0}])
def test_an_error_is_relative_to_the_modulus(tolerance):
    kernel, x = from_body("y[i] = exp(1j * math.pi * x[i])"), np.arange(16, dtype=np.float32)
    assert run(kernel, x, complexes()[1], ref=lambda x: (-1.0) ** x, **tolerance).ok
    assert not run(kernel, x, complexes()[1], ref=lambda x: (-1.0) ** x + 1e-3j, **tolerance).ok


def test_real_and_complex_do_not_pass_for_each_other():
    x, y = complexes()
    assert run(from_body("y[i] = x[i].real"), x, y, ref=lambda x: x.real).ok
    assert "y.imag differ" in run(from_body("y[i] = x[i]"), x, y, ref=lambda x: x.real).reason
    with pytest.raises(pg.LaunchError, match="complex64, but y holds real numbers"):
        run(from_body("y[i] = x[i].real"), x, y.real.copy(), ref=x)
    for ref in (None, x.real):
        found = run(from_body("y.real[i] = x[i].real"), x, y, ref=ref)
        assert not found.ok and "y.imag were never written" in found.reason


def test_complex_tensors():
    x, y = (pg.tensor(each, on="sim") for each in complexes())
    kernel = from_body("y[i] = x[i] / 3j")
    variants = {"kernel": kernel, "writes": lambda x, y: kernel(x, y), "returns": lambda x: x / 3j}
    result = pg.compare(variants, x, y, ref=lambda x: x / 3j, on="sim")
    assert result.ok and report_of(result).rerun({}).runs[0].verdict == "pass"
    for trace in (pg.check(kernel, x, y), pg.check(variants["writes"], x, y)):
        np.testing.assert_allclose(trace.outputs["y"], x.numpy() / 3j, 1e-6)
    assert not y.numpy().any()


def test_updates_in_place_keep_what_they_do_not_change():
    z, _ = complexes()
    assert run(from_body("z[i] = z[i].conjugate()", "z"), z, ref=z.conj()).ok
    assert run(from_body("z.imag[i] *= -1", "z"), z, ref=z.conj()).ok
    assert not run(from_body("x[i] = 2 * x[i]"), *complexes(), ref=lambda x: 2 * x).ok


def test_a_structured_array_against_an_array_or_a_dict():
    kernel, p = from_body("p[i].pos += p[i].mass / 3", "p").over(9), particles()

    def moved(p, divisor=3):
        p["pos"] += p["mass"][:, None] / divisor
        return p

    want = moved(p.copy())
    for ref in (moved, want, {"pos": want["pos"]}, {"p": {"pos": want["pos"]}}):
        found = run(kernel, p, ref=ref)
        assert found.verdict == "pass", found.reason
    assert found.outputs["p"].dtype == PARTICLE and found.outputs["p"]["alive"].all()
    np.testing.assert_allclose(found.outputs["p"]["pos"], want["pos"], 1e-5)
    assert not run(kernel, p, ref=lambda p: moved(p, 3.001)).ok
    with pytest.raises(pg.LaunchError, match=r"names 'p\.poss'"):
        run(kernel, p, ref={"p": {"poss": want["pos"]}})
    assert (p == particles()).all()


@dataclass
class Pair:
    source: np.ndarray
    scale: float
    target: np.ndarray


def test_structs_and_tuples_of_arrays():
    kernel, x = from_body("s.target[i] = s.scale * s.source[i]", "s").over(9), normal(9)
    pair = Pair(x, 0.1, np.zeros_like(x))

    def in_place(s):
        s.target[:] = s.scale * s.source
        return s

    for ref in (in_place, 0.1 * x, {"target": 0.1 * x}):
        found = run(kernel, pair, ref=ref)
        assert found.verdict == "pass", found.reason
    assert found.outputs["s"].scale == 0.1 and found.outputs["s"].target.all()
    assert not pair.target.any() and not run(kernel, pair, ref=0.2 * x).ok

    kernel = from_body("a, b = y\na[i], b[i] = x[i], 1j * x[i]").over(9)
    y = np.zeros_like(x), np.zeros(9, np.complex64)
    assert run(kernel, x, y, ref=lambda x: (x, 1j * x)).verdict == "pass"
    assert "y[1].imag differ" in run(kernel, x, y, ref=lambda x: (x, -1j * x)).reason
    np.testing.assert_array_equal(pg.check(kernel, x, y).outputs["y"][1], 1j * x)


def test_functions_take_and_return_complex_arrays():
    kernel, (x, y) = from_body(DFT.format(-2)), complexes()
    variants = {
        "kernel": kernel,
        "writes": lambda x, y: kernel(x, y),
        "returns": lambda x: np.fft.fft(x),
        "wrong": lambda x: np.fft.fft(x).conj(),
    }
    for ref in (None, lambda x: np.fft.fft(x)):
        runs = pg.compare(variants, x, y, ref=ref, on="sim").runs
        assert [each.ok for each in runs.values()] == [True, True, True, False]
    np.testing.assert_array_equal(runs["returns", "sim"].outputs["return"], np.fft.fft(x))


def test_heatmaps_controls_and_threads():
    x, y = complexes()
    kernel = from_body("y[i] = c * x[i]", "x, y, c")
    report = report_of(pg.compare(kernel, x, y, 1j, ref=lambda x: 1j * x, on="sim"))
    again = report.rerun({"c": -1j})
    assert [control.value for control in report.controls] == [1j]
    magnitude, phase = sheets = make_sheets(again)
    assert (magnitude.name, phase.name) == ("y (magnitude)", "y (phase)")
    np.testing.assert_allclose(magnitude.panels[1].values, abs(x), 1e-6)
    np.testing.assert_allclose(phase.panels[1].values, np.angle(-1j * x), 1e-6)
    assert phase.panels[2].faults == 16 and protocol.preview(sheets)
    read, _ = protocol.answer(again, sheets, {"kind": "element", "sheet": 0, "index": [3]})
    assert read["readings"][2]["text"].startswith(f"wrong by {2 * abs(x[3]):.3f}"[:-1])
    groups = ThreadAnswers(report.checks[0].result).answer({"kind": "thread", "thread": 3})
    assert {each["name"] for each in groups["groups"]} == {"x.real", "x.imag", "y.real", "y.imag"}


IDIOMS = """
def scaled(v):
    return v / 3
square = lambda v: v * v
y[i, :] = x[i] / sum(square(scaled(v)) for v in x[i, 1:]) + {}
"""


def test_slices_generators_and_nested_functions():
    x = normal(9, 5)

    def ref(x):
        return x / ((x[:, 1:] / 3) ** 2).sum(axis=1, keepdims=True)

    assert not run(from_body(IDIOMS.format(1e-4)).over(9), x, 0 * x, ref=ref).ok
    result = pg.compare(from_body(IDIOMS.format(0)).over(9), x, 0 * x, ref=ref, on="sim")
    answers = ThreadAnswers(report_of(result).checks[0].result)
    step = answers.answer({"kind": "step", "thread": 2, "step": 99, "barriers": False})["step"]
    assert result.ok and answers.answer({"kind": "outline"})["lines"] and step["variables"]


@pytest.mark.parametrize(
    ("body", "stored"),
    [
        ("row = y[i]\nrow += x[i]\nrow /= sum(row)", "y"),
        ("row = y[i, :]\nrow += 1\nprint(sum(row))", "y"),
        ("total = x[i]\ntotal += 1\ny[i] = total", "y"),
        ("y[i].x = x[i].x", "y"),
        ("q = y[i]\nq.x += 1", "y"),
        ("y.data[i] = 0", "y"),
        ("for k, (a, b) in enumerate(zip(x, y)):\n    b[k] = a[k]", "y"),
        ("def clear(row):\n    row[0] = 0\nclear(y[i])", "y"),
        ("out = x if i else y\nout[0] = 1", "xy"),
    ],
)
def test_the_outputs_are_found_in_the_text(body, stored):
    assert from_body(body).stored_parameters == set(stored)


def test_tuning_and_sweeping():
    kernel = from_body("y[i] = x[i] * 1j ** TURNS", "x, y, TURNS: Comptime = 1").on("sim")
    tuned = kernel.tune(*complexes(), TURNS=[1, 3], ref=lambda x: 1j * x)
    assert tuned.best == {"TURNS": 1} and tuned.results[1].status == "rejected"
    variants = {"kernel": kernel, "function": lambda x, y: kernel(x, y)}
    for ref, ok in ((lambda x: 1j * x, True), (lambda x: x, False)):
        assert pg.sweep(variants, complexes, sizes=[8], ref=ref, on="sim").ok == ok


def test_exercises():
    def grade(body, parameters, inputs, ref):
        exercise = pg.Exercise("parts", inputs=inputs, ref=ref, sizes=[9], over=9)
        found = exercise.grade(from_body(body, parameters), on="sim")
        assert found.reason in repr(found) and make_sheets(report_of(found.comparison()))
        return found

    signal = lambda rng, n: {"x": complexes(n)[0]}, lambda x: {"y": np.fft.fft(x)}
    assert grade(DFT.format(-2), "x, y", *signal) and not grade(DFT.format(2), "x, y", *signal)
    with pytest.raises(pg.LaunchError, match="the exercise parts is at fault"):
        grade("x[i] = 1", "x", lambda rng, n: {"x": normal(n)}, lambda x: {"x": 1j * x})
    heavier = lambda rng, n: {"p": particles()}, lambda p: {"p": {"mass": 2 * p["mass"]}}
    assert grade("p[i].mass *= 2", "p", *heavier) and not grade("p[i].mass *= 3", "p", *heavier)
