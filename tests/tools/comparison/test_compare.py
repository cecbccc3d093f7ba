"""`pg.compare` on real kernels."""

import inspect

import numpy as np
import pytest

import playground as pg
from playground.devices import registry
from playground.tools.comparison import running


@pg.kernel
def scale(x, y, alpha):
    i = pg.index()
    y[i] = alpha * x[i]


@pg.kernel
def copy_some(x, y, count):
    i = pg.index()
    if i < count:
        y[i] = x[i]


@pg.kernel
def copy_and_mark(x, y, marks=None):
    i = pg.index()
    y[i] = x[i]
    if marks is not None:
        marks[i] = 1


@pg.kernel
def increment(x):
    i = pg.index()
    x[i] += 1


@pg.kernel
def split(x, low, high):
    i = pg.index()
    low[i] = x[i] - 1
    high[i] = x[i] + 1


@pg.kernel
def shift(x, y):
    i = pg.index()
    y[i] = x[i + 1]


@pytest.fixture
def x():
    return np.random.default_rng(0).standard_normal(1000, dtype=np.float32)


@pytest.fixture
def y():
    return np.full(1000, 7, np.float32)


def test_a_right_kernel_passes_and_changes_no_argument(backend, x, y):
    before = x.copy()
    result = pg.compare(scale, x, y, 2.0, ref=2 * x, on=backend)
    run = result.runs[backend]
    assert result.ok and result and list(result.runs) == [backend]
    assert (run.ok, run.mismatches, run.unwritten, run.max_abs_error) == (True, 0, 0, 0)
    assert run.error is None and "scale" in run.source
    assert min(run.timing.upload, run.timing.kernel, run.timing.download) > 0
    np.testing.assert_array_equal(run.outputs["y"], 2 * x)
    np.testing.assert_array_equal(x, before)
    assert (y == 7).all()


def test_only_the_documented_names_are_public(backend, x, y):
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    result = pg.compare(scale, x, y, 2.0, on=backend)
    assert public(result) == {"ok", "runs", "figure"}
    assert public(result.runs[backend]) == {
        *("ok", "verdict", "reason", "outputs", "max_abs_error", "mismatches", "unwritten"),
        *("source", "error", "timing"),
    }
    assert public(result.runs[backend].timing) == {"compile", "upload", "kernel", "download"}
    assert result.figure().axes and backend in repr(result)


def test_one_wrong_element_fails(backend, x, y):
    expected = 2 * x
    expected[617] += 0.01
    result = pg.compare(scale, x, y, 2.0, ref=expected, on=backend)
    assert not result.ok and not result
    assert result.runs[backend].mismatches == 1
    assert result.runs[backend].max_abs_error == pytest.approx(0.01, rel=1e-3)
    assert result._report.runs[0].outputs["y"].worst == (617,)


def test_without_a_reference_back_ends_agree_or_differ(both_backends, x, y):
    def verdicts(*args):
        return [run.verdict for run in pg.compare(*args)._report.runs]

    assert verdicts(scale, x, y, 2.0) == ["ran", "agree"]
    variants = {"right": scale.on("cpu"), "other": copy_some.on("wgsl")}
    assert verdicts(variants, x, y, 1000) == ["ran", "differ"]


@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_stale_values_do_not_pass_for_written_ones(backend, dtype):
    x = np.arange(101).astype(dtype)
    result = pg.compare(copy_some, x, x.copy(), 50, ref=x, on=backend)
    run = result.runs[backend]
    assert (run.ok, run.unwritten, run.mismatches) == (False, 51, 0)
    np.testing.assert_array_equal(run.outputs["y"], x)


@pytest.mark.parametrize("dtype", ["?", "u1", "i4", "f4"])
def test_writing_the_poison_values_counts_as_writing(backend, dtype):
    x = np.array([running._poison(np.dtype(dtype), attempt) for attempt in (0, 1)], dtype)
    assert pg.compare(copy_some, x, np.zeros_like(x), 2, ref=x, on=backend).ok


def test_unwritten_elements_fail_without_a_reference_too(backend, x, y):
    assert pg.compare(copy_some, x, y, 999, on=backend)._report.runs[0].verdict == "fail"


def test_partial_compares_the_values_that_are_kept(backend, x, y):
    kept = np.concatenate([x[:400], y[400:]])
    assert pg.compare(copy_some, x, y, 400, ref=kept, partial=True, on=backend).ok
    run = pg.compare(copy_some, x, y, 400, ref=x, partial=True, on=backend).runs[backend]
    assert (run.ok, run.mismatches) == (False, 600)


def test_every_run_starts_from_the_original_arguments(both_backends):
    x = np.arange(10, dtype=np.int32)
    result = pg.compare(increment, x, ref=x + 1)
    assert result.ok and all(run.kernel.count >= 1 for run in result._report.runs)
    assert x.tolist() == list(range(10))


def test_zero_clears_the_copies_only(backend, y):
    assert pg.compare(increment, y, zero="x", ref=lambda x: x + 1, on=backend).ok
    assert pg.compare(increment, y, zero=["x"], ref=1, on=backend).ok
    assert (y == 7).all()


def test_an_array_passed_twice_is_one_storage(backend, x):
    run = pg.compare(scale, x, x, 3.0, ref=3 * x, on=backend).runs[backend]
    assert run.ok and list(run.outputs) == ["y"]


def test_any_layout_and_tensors(backend, x):
    matrix = np.zeros((1000, 3), ">f4")
    assert pg.compare(scale, x[::-1], matrix[:, 1], 2.0, ref=2 * x[::-1], on=backend).ok
    on_device = pg.tensor(np.zeros_like(x), on=backend)
    assert pg.compare(scale, pg.tensor(x, on=backend), on_device, 2.0, ref=2 * x, on=backend).ok
    assert not matrix.any() and not on_device.numpy().any()


def test_an_empty_array_passes(backend):
    empty = np.zeros(0, np.float32)
    assert pg.compare(scale, empty, empty.copy(), 2.0, ref=empty, on=backend).ok


def test_several_outputs_take_a_tuple_or_a_dict(backend, x, y):
    def ok(ref):
        return pg.compare(split, x, y, y.copy(), ref=ref, on=backend).ok

    assert ok((x - 1, x + 1)) and ok({"high": x + 1, "low": x - 1})
    assert ok({"high": x + 1}) and ok((None, x + 1))
    assert not ok((x + 1, x - 1))


def test_launch_keywords_follow_the_flags(backend, x, y):
    assert pg.compare(scale, x, y, alpha=2.0, over=10, on=backend).runs[backend].unwritten == 990
    assert pg.compare(scale, x, y, 2.0, ref=2 * x, unchecked=True, on=backend).ok
    assert pg.compare(scale, x, y, 2.0, ref=2 * x + 0.1, atol=0.2, on=backend).ok
    assert list(pg.compare(scale.on(backend), x, y, 2.0).runs) == [backend]


def test_a_fault_is_held_by_its_run(backend, x, y):
    result = pg.compare(shift, x, y, on=backend)
    run = result.runs[backend]
    assert not result.ok and isinstance(run.error, pg.BoundsError)
    assert run.outputs == {} and run.max_abs_error is None and (y == 7).all()


def test_an_unavailable_back_end_is_left_out_unless_named(monkeypatch, x, y):
    monkeypatch.setattr(registry, "unavailable", {"wgsl": "no adapter", "cuda": "no GPU"}.get)
    result = pg.compare(scale, x, y, 2.0)
    assert result.ok and list(result.runs) == ["cpu"] and "no adapter" in repr(result)
    assert "cuda" not in repr(result)
    named = pg.compare(scale, x, y, 2.0, on=["wgsl", "cpu"])
    assert "no adapter" in str(named.runs["wgsl"].error) and named.runs["cpu"].ok and not named.ok


def test_a_reference_function_cannot_change_the_arguments(backend, x, y):
    def in_place(x, alpha):
        x *= alpha
        return x

    before = x.copy()
    result = pg.compare(scale, x, y, 2.0, ref=in_place, on=backend)
    assert result.ok and result._report.reference_time.median > 0
    np.testing.assert_array_equal(x, before)


def test_controls_run_again_from_the_original_arguments(backend, x, y):
    report = pg.compare(scale, x, y, 2.0, ref=lambda x, alpha: alpha * x, on=backend)._report
    expected = 3 * x
    x[:] = 0
    again = report.rerun({"alpha": 3})
    assert [(control.name, control.value) for control in report.controls] == [("alpha", 2.0)]
    assert again.runs[0].verdict == "pass"
    np.testing.assert_array_equal(again.runs[0].outputs["y"].values, expected)


def test_a_reference_that_ignores_a_control_is_pointed_out(backend, x, y):
    again = pg.compare(scale, x, y, 2.0, ref=2 * x, on=backend)._report.rerun({"alpha": 3.0})
    assert again.runs[0].verdict == "fail" and "does not use alpha" in again.notes[-1]


def test_a_dict_of_kernels_and_functions(backend, x, y):
    def in_two_launches(x, out, alpha):
        half = np.empty_like(x)
        scale(x, half, alpha / 2)
        scale(half, out, 2.0)

    variants = {
        "one": scale,
        "two": in_two_launches,
        "numpy": lambda x, y, alpha: alpha * x,
        "wrong": lambda x, y, alpha: alpha + x,
    }
    default = registry.default_name()
    for ref in (4 * x, None):
        result = pg.compare(variants, x, y, 4.0, ref=ref, on=backend)
        assert {key: run.ok for key, run in result.runs.items()} == {
            (label, backend): label != "wrong" for label in variants
        }
    assert (y == 7).all() and registry.default_name() == default


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"ref": np.zeros(999)}, r"shape \(999,\), but y has shape \(1000,\)"),
        ({"ref": np.zeros((1000, 1))}, "reshape"),
        ({"ref": np.zeros(1000, complex)}, "complex128"),
        ({"ref": "2 * x"}, "is a str"),
        ({"ref": {}}, "holds no array"),
        ({"ref": {"yy": 0}}, "'yy'"),
        ({"ref": (np.zeros(1000),) * 2}, "gives 2 arrays"),
        ({"ref": lambda x: None}, "must return"),
        ({"ref": lambda alfa: 0}, "needs alfa"),
        ({"ref": np.exp}, "by name"),
        ({"on": "gpu"}, "gpu"),
        ({"on": []}, "no back end"),
        ({"rtol": -1}, "rtol must be"),
        ({"atol": float("nan")}, "atol must be"),
        ({"zero": "alpha"}, "cannot clear alpha"),
        ({"beta": 1}, "beta"),
    ],
)
def test_bad_keywords_are_refused(x, y, keywords, message):
    with pytest.raises(pg.LaunchError, match=message):
        pg.compare(scale, x, y, 2.0, **keywords)


def test_something_else_than_a_kernel_is_refused(x, y):
    with pytest.raises(pg.LaunchError, match="needs a kernel first"):
        pg.compare(x, y)


def test_a_fault_in_a_function_goes_in_its_run(backend, x, y):
    variants = {"faulty": lambda x, y: shift(x, y), "right": copy_and_mark}
    runs = pg.compare(variants, x, y, ref=x, on=backend).runs
    assert isinstance(runs["faulty", backend].error, pg.BoundsError) and runs["right", backend].ok


def test_a_function_that_faults_on_the_first_back_end_runs_on_the_next(both_backends, x, y):
    def uneven(x, y):
        (shift if registry.default_name() == both_backends[0] else copy_and_mark)(x, y)

    assert [run.ok for run in pg.compare(uneven, x, y, ref=x).runs.values()] == [False, True]


@pytest.mark.parametrize("wrap", [lambda a: (a,), lambda a: [a], lambda a: {0: a}])
def test_arrays_inside_arguments_are_not_changed(x, wrap):
    def bump(arrays):
        array = arrays[0]
        array += 1
        return array

    before = x.copy()
    assert pg.compare(bump, wrap(x), ref=bump, on="cpu").ok
    np.testing.assert_array_equal(x, before)


def test_a_function_gets_tensors_under_controls_and_when_cleared(backend, x):
    def scaled(t, extra, alpha):
        return alpha * t.numpy() + extra.numpy()

    t, extra = pg.tensor(x, on=backend), pg.tensor(x, on=backend)
    result = pg.compare(
        scaled, t, extra, 2.0, ref=lambda t, alpha: alpha * t, zero="extra", on=backend
    )
    assert result.ok and result._report.rerun({"alpha": 3.0}).runs[0].verdict == "pass"


def test_functions_see_masks():
    masked = np.ma.array([1.0, 2.0, 9.0], mask=[False, False, True])
    assert pg.compare(lambda m: m.mean(), masked, ref=1.5, on="cpu").ok
    assert pg.compare(lambda m: 1.5, masked, ref=lambda m: m.mean(), on="cpu").ok


def test_a_function_earns_no_pass_from_an_output_that_was_right_already(x):
    def copy(x, y, count):
        y[:count] = x[:count]

    for count in (x.size, x.size // 2, 0):
        assert pg.compare(copy, x, x.copy(), count, ref={"y": x}, on="sim").ok is (count == x.size)


def test_an_output_that_only_the_first_kernel_writes_is_pointed_out(x, y):
    variants = {"both": copy_and_mark, "one": lambda x, y, marks: copy_and_mark(x, y)}
    assert "marks is not compared" in repr(pg.compare(variants, x, y, y.copy(), on="cpu"))


def test_an_optional_output_may_keep_its_place_in_the_reference(x, y):
    for ref in (x, (x, None), (x, 1)):
        assert pg.compare(copy_and_mark, x, y, ref=ref, on="cpu").ok
    with pytest.raises(pg.LaunchError, match="no value for y"):
        pg.compare(copy_and_mark, x, y, ref=(None, 1), on="cpu")


def test_zero_reaches_every_view_of_the_same_storage(x):
    assert pg.compare(scale, x[:], x, 2.0, ref=lambda x: 2 * x, zero="y", on="cpu").ok


def test_labels_are_kept_as_they_are_given(x, y):
    result = pg.compare({size: scale.block(size) for size in (8, 16)}, x, y, 2.0, on="cpu")
    assert list(result.runs) == [(8, "cpu"), (16, "cpu")]


@pytest.mark.parametrize(
    "keywords", [{"on": 5}, {"zero": np.ones(3)}, {"zero": [0]}, {"rtol": 10**400}]
)
def test_keywords_of_the_wrong_kind_are_refused(x, y, keywords):
    with pytest.raises(pg.LaunchError, match=next(iter(keywords))):
        pg.compare(scale, x, y, 2.0, **keywords)


def test_keyword_defaults_are_left_to_the_function(x):
    def negative(x, *, dtype=None):
        return -x

    def strict(x):
        return negative(x)

    strict.__signature__ = inspect.signature(negative)  # as a ufunc describes itself
    assert pg.compare(strict, x, ref=-x, on="cpu").ok


def test_integers_are_exact_against_a_float_reference():
    x = np.arange(10, dtype=np.int32)
    assert pg.compare(increment, x, ref=(x + 1) * 0.1 * 10, on="cpu").ok
    assert not pg.compare(increment, x, ref=x * 1.0, on="cpu").ok
    assert not pg.compare(increment, x, ref=x + 1.5, on="cpu").ok
    assert pg.compare(increment, x, ref=x + 1.5, atol=1, on="cpu").ok
