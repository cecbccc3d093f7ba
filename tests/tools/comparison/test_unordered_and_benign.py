"""Outputs whose order is free, races that are meant, and functions of several launches."""

import numpy as np
import pytest
from as_numpy import normal
from kernel_text import from_body

import playground as pg
from playground import cuda
from playground.cuda import random as cuda_random
from playground.tools.comparison.ordering import pairing

# From the last element to the first, so that the simulator's order is not NumPy's.
COMPACT = "v = x[x.size - 1 - i]\nif {}:\n    kept[atomic.add(count, 0, 1)] = {}"
VISIT = """
if depth[i] == level:
    for v in edges[i]:
        if depth[v] < 0:
            depth[v] = level + 1
            {}
"""
EDGES = np.int32([[1, 2], [3, 0], [3, 0], [4, 1], [3, 3]])


def positives(x):
    return {"kept": x[x > 0], "count": (x > 0).sum()}


def compact(test="v > 0", value="v", on="sim", ref=positives, **options):
    kernel, x = from_body(COMPACT.format(test, value), "x, kept, count").over(300), normal(300)
    x[0] = 0
    arguments = x, np.zeros_like(x), np.zeros(1, np.int32)
    return pg.compare(kernel, *arguments, on=on, ref=ref, **{"unordered": "kept"} | options)


def test_compaction_fills_a_prefix_in_any_order(backend):
    assert compact(on=backend).runs[backend].verdict == "pass"
    assert compact(on=[backend, "sim"], ref=None).ok


@pytest.mark.parametrize(
    ("test", "value"),
    [("v >= 0", "v"), ("v > 0 and i != 150", "v"), ("v > 0", "v * 1.001"), ("v > 0", "x[i]")],
)
def test_a_wrong_multiset_fails_even_without_the_count(test, value):
    x = normal(300)
    test = test.replace("150", str(299 - np.flatnonzero(x > 0)[5]))
    assert not compact(test, value, ref=lambda x: {"kept": x[x > 0]}).ok


def test_order_matters_unless_it_is_said_not_to():
    def padded(x):
        return {"kept": np.append(x[x > 0], 0 * x[x <= 0])}

    assert compact(ref=padded, partial=True).ok and not compact(ref=padded).ok
    assert not compact(ref=padded, partial=True, unordered=()).ok
    with pytest.raises(pg.LaunchError, match="unordered names kep, which is no array"):
        compact(ref=None, unordered="kep")


def test_rows_and_records_move_whole():
    x = normal(20, dtype=np.complex64)
    swapped = from_body("y[i] = complex(x[i].real, x[19 - i].imag)")
    for kernel, ok in ((from_body("y[i] = x[19 - i]"), True), (swapped, False)):
        assert pg.compare(kernel, x, 0 * x, ref=x, unordered="y", on="sim").ok == ok


def test_an_earlier_result_in_another_order_does_not_pass():
    x = normal(8)
    result = pg.compare(lambda x, y: None, x, x[::-1].copy(), ref={"y": x}, unordered="y", on="sim")
    assert "never written" in result.runs["sim"].reason


def test_rounding_does_not_upset_the_pairing_and_one_wrong_value_stands_out():
    random = np.random.default_rng(0)
    rows = np.stack([random.integers(3, size=20_000), random.random(20_000)], axis=1)
    values = random.permutation(rows * random.normal(1, 1e-7, rows.shape))
    np.testing.assert_allclose(rows[pairing([values], [rows])], values, 1e-5, 1e-5)
    values = random.permutation(dense := random.random(20_000))
    values[0] = values[1]
    assert np.count_nonzero(dense[pairing([values], [dense])] != values) == 1


def start():
    return np.int32([0, -1, -1, -1, -1])


def test_only_the_named_array_may_race():
    depth, seen = np.int32([0, 1, 1, -1, -1]), np.zeros(1, np.int32)
    for extra, ok in (("pass", True), ("seen[0] += 1", False)):
        kernel = from_body(VISIT.format(extra), "edges, depth, level, seen").over(5)
        arguments = kernel, EDGES, depth, 1, seen
        trace = pg.check(*arguments, benign="depth")
        assert trace.ok == ok and not pg.check(*arguments).ok
        assert {f.severity for f in trace.findings if f.array == "depth"} == {"warning"}
        ref = {"depth": [0, 1, 1, 2, -1]}
        assert pg.compare(*arguments, ref=ref, benign=["depth"], on="sim").ok == ok
    for tool in (pg.check, pg.compare):
        with pytest.raises(pg.LaunchError, match="benign names dept,"):
            tool(*arguments, benign="dept")


def test_exercises_take_both():
    visit = from_body(VISIT.format("pass"), "edges, depth, level")
    task = {
        "inputs": lambda rng, n: {"edges": EDGES, "depth": np.int32([0, 1, 1, -1, -1]), "level": 1},
        "ref": lambda: {"depth": np.int32([0, 1, 1, 2, -1])},
    }
    for benign in ("depth", ()):
        exercise = pg.Exercise("visit", **task, sizes=5, over=5, benign=benign)
        assert exercise.grade(visit, on="sim").ok == bool(benign)

    def inputs(rng, n):
        return {"x": normal(n), "kept": np.zeros(n, np.float32), "count": np.zeros(1, np.int32)}

    exercise = pg.Exercise("keep", inputs=inputs, ref=positives, sizes=[1, 40], unordered="kept")
    for value, ok in (("v", True), ("2 * v", False)):
        kernel = from_body(COMPACT.format("v > 0", value), "x, kept, count").over(lambda x: x.size)
        assert exercise.grade(kernel, on="sim").ok == ok


@pytest.mark.parametrize("convert", [np.array, lambda array: pg.tensor(array, on="sim")])
def test_each_launch_of_a_function_is_checked(convert):
    visit = from_body(VISIT.format("pass"), "edges, depth, level").over(5)

    def search(graph, levels, rounds=40):
        for level in range(rounds):
            visit(graph, levels, level)
        return int(np.asarray(levels).max())

    trace = pg.check(search, EDGES, levels := convert(start()))
    assert not trace.ok and "in 40 launches" in repr(trace)
    assert 2 in {finding.launch for finding in trace.findings if finding.kind == "race"}
    assert np.asarray(trace.outputs["levels"]).tolist() == [0, 1, 1, 2, 3]
    assert trace.outputs["return"] == 3 and (np.asarray(levels) == start()).all()
    for name in ("levels", "depth"):
        assert pg.check(search, EDGES, levels, 3, benign=name).ok
    assert not pg.check(search, EDGES, levels, 3, benign="graph").ok
    with pytest.raises(pg.LaunchError, match="launched no kernel"):
        pg.check(search, EDGES, levels, 0)


def test_a_late_launch_and_a_wild_index_are_reported():
    shift = from_body("x[i + by] = 1", "x, by").on("sim").over(4)

    def steps(x):
        for step in range(50):
            shift(x, int(step == 45))

    (finding,) = pg.check(steps, x := np.zeros(4)).findings
    assert (finding.kind, finding.launch) == ("out_of_bounds", 46)
    shift(x, 0)  # launches are real again
    assert x.all()


@cuda.jit
def draw(states, out):
    i = cuda.grid(1)
    out[i] = cuda_random.xoroshiro128p_uniform_float32(states, i)


def test_a_function_of_cuda_launches_gives_its_own_results():
    def twice():
        states, out = cuda_random.create_xoroshiro128p_states(4, 1), cuda.device_array(4, "f4")
        draw[1, 4](states, out)
        draw[1, 4](states, out)
        return out.copy_to_host()

    trace = pg.check(twice)
    assert trace.ok
    np.testing.assert_array_equal(trace.outputs["return"], twice())
