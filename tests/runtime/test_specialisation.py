"""What is compiled, and when."""

import numpy as np
import pytest
from kernel_text import from_body

import playground as pg
from playground.compiler.analysis import intervals
from playground.compiler.analysis.intervals import Interval
from playground.compiler.ir import nodes as ir
from playground.compiler.ir.ops import OPS, Rule
from playground.compiler.ir.types import Type
from playground.compiler.ir.verifier import InvalidIRError, verify
from playground.devices import registry
from playground.runtime.trial import Trial


def floats(*shape):
    return np.zeros(shape, np.float32)


@pytest.mark.parametrize(
    ("body", "checks"),
    [
        ("y[i] = x[i]", 0),
        ("y[i] = x[i + 1]", 1),
        ("if i + 1 < x.size:\n    y[i] = x[i + 1] - x[i]", 0),
        ("if i == 0 or i == len(x) - 1:\n    return\ny[i] = x[i - 1] + x[i + 1]", 0),
        ("for d in range(-2, 3):\n    if 0 <= i + d < len(x):\n        y[i] += x[i + d]", 0),
        ("y[i] = x[clamp(i * 7 - 9, 0, len(x) - 1)] + x[int(x[i]) % len(x)]", 0),
        ("y[i] = x[int(x[i])]", 1),
        ("if 0 <= int(x[i]) < 5:\n    y[i] = x[int(x[i])]", 1),
    ],
)
def test_only_unproven_accesses_are_checked(body, checks):
    kernel = from_body(body).on("cpu")
    assert kernel.source(floats(100), floats(100)).count("checked(") == checks
    assert "checked(" not in kernel.unchecked().source(floats(100), floats(100))


@pytest.mark.parametrize("type", [Type.I32, Type.U32])
def test_intervals_hold_every_result(type):
    random = np.random.default_rng(0)
    ends = [
        v for v in (0, 1, 2, 5, 31, 32, 2**16, -1, -7, type.lowest, type.highest) if type.holds(v)
    ]
    for op in OPS.values():
        if not op.rule.accepts(type) or op.rule is Rule.COMPARISON:
            continue
        for _ in range(200):
            ranges = [Interval(*sorted(random.choice(ends, 2).tolist())) for _ in range(op.arity)]
            exact = intervals.unwrapped(op.name, type, ranges)
            result = exact if exact.fits(type) else intervals.anything(type)
            for _ in range(4):
                picks = ([r.low, r.high, random.integers(r.low, r.high + 1)] for r in ranges)
                value = op.evaluate(type, *(int(random.choice(pick)) for pick in picks))
                assert result.low <= value <= result.high, (op.name, ranges)


@pytest.mark.parametrize("backend", ["wgsl", "cpu"], indirect=True)  # sim compiles nothing
def test_an_unchanged_kernel_is_never_compiled_again(backend):
    def cached(body, size, scale):
        kernel = from_body(body, "x, y, scale")
        return Trial(
            kernel.prepare({"x": floats(size), "y": floats(size), "scale": scale}), backend
        ).cached

    body = "y[i] = x[i] * scale + 918.273"
    assert not cached(body, 10, 2.0)
    assert cached(body, 10, 2.0)
    assert cached(f"# a remark\n{body}", 5000, -3.5)
    assert not cached(body.replace("+", "-"), 10, 2.0)


def test_a_repeated_launch_still_checks_its_arguments(backend):
    kernel, x, y = from_body("y[i] = x[i] + 1").on(backend), floats(9), floats(8)
    kernel(x[:8].copy(), y)
    with pytest.raises(pg.LaunchError, match="overlap"):
        kernel(x[:8], x[1:])
    kernel(y, y)
    assert list(y) == [2] * 8
    y.flags.writeable = False
    with pytest.raises(pg.LaunchError, match="read-only"):
        kernel(x[:8].copy(), y)


@pytest.mark.parametrize(
    ("body", "vectors"),
    [
        ("y[i] = x[i] * 2", 2),
        ("y[i] = x[i] * x[0]", 1),
        ("for k in range(4):\n    y[i] += x[i]", 2),
        ("y[i] = x[i // 2] + x[i // 3]", 0),
        ("if x[i] > 0:\n    y[i] += 1", 2),
    ],
)
def test_vec4_is_used_where_the_pattern_allows(body, vectors):
    text = from_body(body).on("wgsl").source(floats(1001), floats(1001))
    assert text.count("array<vec4<f32>>") == vectors


def test_the_default_back_end_and_its_overrides(both_backends, monkeypatch):
    monkeypatch.setattr(registry.settings, "backend", None)
    monkeypatch.delenv("PLAYGROUND_BACKEND", raising=False)
    kernel, y = from_body("y[i] = 1", "y"), floats(1)
    assert pg.backends() == [*both_backends, "sim"]
    assert ("@compute" in kernel.source(y)) != registry.hardware("wgsl").software
    monkeypatch.setenv("PLAYGROUND_BACKEND", "wgsl")
    assert "@compute" in kernel.source(y)
    pg.use("cpu")
    assert "@worker" in kernel.source(y)
    with pytest.raises(pg.LaunchError, match="Did you mean wgsl"):
        pg.use("wgls")


def test_the_verifier_refuses_a_broken_invariant():
    span = from_body("pass").definition.span
    variable = ir.Variable("v", Type.F32)
    for value in (ir.Const(1, Type.I32, span=span), ir.Read(variable, span=span)):
        with pytest.raises(InvalidIRError):
            verify(ir.Kernel("k", (), (ir.Assign(variable, value, span=span),), None, span))
