"""Cells that could be misjudged: by rounding, by an earlier run, or by a misplaced reference."""

import numpy as np
import pytest

import playground as pg
from playground.devices import registry

LOST = "the formula is right, but float32 loses it here"


@pytest.fixture
def cell(notebook, backend):
    """Runs a kernel's cell, and gives its one run."""
    notebook.run("rng = np.random.default_rng(0); del y")

    def run(flags, head, *body):
        lines = [f"%%kernel --on {backend} --no-check {flags}", f"def {head}:"]
        notebook.run("\n".join(lines + [f"    {line}" for line in body]))
        (only,) = notebook.report(head.partition("(")[0]).runs
        assert not only.provisional
        return only

    return run


def test_an_integer_output_is_held_exactly_to_a_float_reference(notebook, cell):
    notebook.run("x = rng.normal(0, 3, 100).astype('f4'); y = np.zeros(100, np.int32)")

    def verdict(ref, value):
        return cell(f'--ref "{ref}"', "k(x, y)", "i = index()", f"y[i] = {value}").verdict

    assert verdict("np.where(x > 0, 1.0, 0.0)", "1 if x[i] > 0 else 0") == "pass"
    assert verdict("np.where(x > 0, 1.0, 0.0)", "0 if x[i] > 0 else 1") == "fail"
    assert verdict("1 / (1 + np.exp(-x))", "1 / (1 + exp(-x[i]))") == "fail"
    assert verdict("np.rint(x)", "int(x[i])") == "fail"
    assert verdict("np.rint(x)", "round(x[i])") == "pass"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "dtype", "dropped"), [(10**6, "f4", 64), (10**5, "f4", 1), (512, "f2", 1)]
)
@pytest.mark.parametrize("ref", ["x.sum(dtype=out.dtype)", "x.sum(dtype=np.float32)", "known"])
def test_a_sum_that_drops_its_last_terms_fails(notebook, cell, size, dtype, dropped, ref):
    notebook.run(f"x = rng.random({size}).astype('{dtype}'); out = np.zeros(1, 'f4')")
    notebook.run("known = x.sum(dtype=np.float32)")
    for missing, verdict in ((0, "pass"), (dropped, "fail")):
        flags = f'--ref "{ref}" --args missing={missing} --zero out'
        body = "i = index()", "if i < x.size - missing:", "    atomic.add(out, 0, x[i])"
        run = cell(flags, "k(x, out, missing)", *body)
        assert run.verdict == verdict and LOST not in run.reason


def test_a_norm_with_another_epsilon_fails(notebook, cell):
    notebook.run("x = rng.standard_normal((16, 64), 'f4')")
    for eps, verdict in ((1e-5, "pass"), (1e-6, "fail")):
        run = cell(
            f'--ref "x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)" --args eps={eps}',
            "k(x, y, eps)",
            "i, j = index()",
            "s = 0.0",
            "for c in range(64):",
            "    s += x[i, c] ** 2",
            "y[i, j] = x[i, j] * rsqrt(s / 64 + eps)",
        )
        assert run.verdict == verdict
    assert "not the kernel's rounding" in notebook.output


@pytest.mark.parametrize(
    ("sign", "left", "verdict"),
    [("+", "max(i - 1, 0)", "pass"), ("-", "max(i - 1, 0)", "fail"), ("+", "abs(i - 1)", "fail")],
)
def test_a_heat_step_on_a_smooth_warm_field(notebook, cell, sign, left, verdict):
    notebook.run("u = (300 + np.sin(np.linspace(0, 6, 256))).astype('f4')")
    ref = "u + 0.1 * np.diff(np.pad(u, 1, 'edge'), 2)"
    step = f"v[i] = u[i] {sign} 0.1 * (u[{left}] - 2 * u[i] + u[min(i + 1, 255)])"
    assert cell(f'--ref "{ref}"', "k(u, v)", "i = index()", step).verdict == verdict


def test_rounding_passes(notebook, cell):
    notebook.run("x = np.arange(1, 10**6 + 1, dtype='f4'); out = np.zeros(1, 'f4')")
    assert cell("--ref x", "k(x, y)", "i = index()", "y[i] = exp(log(x[i]))").verdict == "pass"
    tenths = "tenths(out)", "i = index()", "atomic.add(out, 0, 0.1)"
    assert cell("--ref 1000.0 --over 10_000", *tenths).verdict == "pass"
    assert "measured to be float32 rounding" in notebook.output


def test_rounding_that_ruins_the_result_fails_and_says_so(notebook, cell):
    notebook.run("x = rng.normal(1000, 1, (8, 200)).astype('f4')")
    start = "i = index()", "s = q = 0.0", "for j in range(200):"
    variance = "    s += x[i, j]", "    q += x[i, j] ** 2", "y[i] = q / 200 - (s / 200) ** 2"
    run = cell('--ref "x.var(1)"', "k(x, y)", *start, *variance)
    assert run.verdict == "fail" and LOST in run.reason

    notebook.run("x -= 850")
    softmax = "    s += exp(x[i, j])", "y[i] = exp(x[i, 0]) / s"
    for ref in ("1 / np.exp(x - x[:, :1]).sum(1)", "np.exp(x[:, 0]) / np.exp(x).sum(1)"):
        with np.errstate(all="ignore"):
            run = cell(f'--ref "{ref}"', "k(x, y)", *start, *softmax)
        assert run.verdict == "fail" and LOST in run.reason


def test_grey_levels_on_a_threshold_pass_with_a_note(notebook, cell):
    notebook.run("rgb = rng.integers(0, 256, (20_000, 3), np.uint8); rgb[:256] = np.c_[:256]")
    flags = '--ref "(rgb @ [0.299, 0.587, 0.114]).astype(np.uint8)"'
    grey = "0.299 * rgb[i, 0] + 0.587 * rgb[i, 1] + 0.114 * rgb[i, 2]"
    run = cell(flags, "k(rgb, y)", "i = index()", f"y[i] = {grey}")
    assert (run.verdict, run.outputs["y"].max_abs_error) == ("pass", 1)
    assert "sit on a threshold" in notebook.output
    for wrong in (f"{grey} + 0.5", f"{grey} + 0.01", grey.replace("0.114", "0.1141")):
        assert cell(flags, "k(rgb, y)", "i = index()", f"y[i] = {wrong}").verdict == "fail"


MANDELBROT = (
    "i, j = index()",
    "cx, cy = -2 + j * (2.6 / 96), -1.2 + i * (2.4 / 96)",
    "x = y = 0.0",
    "n = 0",
    "while n < limit and x * x + y * y <= 4:",
    "    x, y = x * x - y * y + cx, 2 * x * y + cy",
    "    n += 1",
    "counts[i, j] = n",
)


@pytest.mark.slow
def test_mandelbrots_counts_pass_a_few_pixels_apart(notebook, cell):
    notebook.run("""
        def escape(limit):
            c = -2 + np.arange(96) * (2.6 / 96) + 1j * (-1.2 + np.c_[:96] * (2.4 / 96))
            z, n = np.zeros_like(c), np.zeros(c.shape, np.int32)
            for _ in range(limit):
                inside = abs(z) <= 2
                z[inside] = z[inside] ** 2 + c[inside]
                n += inside
            return n
    """)
    run = cell('--ref "escape(300)"', "k(counts, limit=300)", *MANDELBROT)
    assert run.verdict == "pass" and run.outputs["counts"].max_abs_error
    assert "sit on a threshold" in notebook.output
    assert cell('--ref "escape(300)"', "k(counts, limit=299)", *MANDELBROT).verdict == "fail"


def test_mandelbrots_counts_agree_between_back_ends(notebook, both_backends):
    notebook.run("counts = np.zeros((96, 96), np.int32)")
    body = "".join(f"    {line}\n" for line in MANDELBROT)
    notebook.run(f"%%kernel --on sim,wgsl,cpu --no-check\ndef k(counts, limit=300):\n{body}")
    assert [run.verdict for run in notebook.report("k").runs] == ["ran", "agree", "agree"]


MATMUL = "i, j = index()", "c[i, j] = 0", "for k in range(16):", "    c[i, j] += a[i, k] * a[k, j]"


@pytest.mark.parametrize("second", ["mm", "other"])
def test_an_earlier_result_earns_no_pass(notebook, cell, second):
    notebook.run("a = rng.random((16, 16), 'f4'); c = np.zeros_like(a)")
    assert cell('--ref "a @ a" --grid 4,4 --block 4,4', "mm(a, c)", *MATMUL).verdict == "pass"
    ref = "a @ a" if second == "mm" else "np.dot(a, a)"
    run = cell(f'--ref "{ref}" --grid 1,1 --block 4,4', f"{second}(a, c)", *MATMUL)
    assert run.verdict == "fail"
    run = cell(f'--ref "{ref}" --grid 4,4 --block 4,4', f"{second}(a, c)", *MATMUL)
    assert run.verdict == "pass"


def test_an_earlier_result_earns_no_pass_with_partial(notebook, cell):
    notebook.run("y = np.zeros_like(x)")
    for _ in range(2):
        assert cell('--ref "x + 1"', "k(x, y)", "i = index()", "y[i] = x[i] + 1").verdict == "pass"
    body = "i = index()", "if i < 4:", "    y[i] = x[i] + 1"
    assert cell('--ref "x + 1" --partial', "k(x, y)", *body).verdict == "fail"


@pytest.mark.parametrize("given", ["", "--args x=data"])
def test_an_earlier_result_in_place_earns_no_pass(notebook, cell, given):
    name = "data" if given else "x"
    notebook.run(f"{name} = x - 4")
    flags = f'--ref "np.maximum({name}, 0)" {given}'
    assert cell(flags, "k(x)", "i = index()", "x[i] = max(x[i], 0)").verdict == "pass"
    assert cell(flags, "k(x)", "i = index()", "x[i] = abs(x[i])").verdict == "fail"
    assert notebook[name].tolist() == [0, 0, 0, 0, 0, 1, 2, 3]


def test_another_cells_result_in_place_earns_no_pass(notebook, cell):
    notebook.run("x -= 4")
    relu, size = "x[index()] = max(x[index()], 0)", "x[index()] = abs(x[index()])"
    assert cell('--ref "np.maximum(x, 0)"', "first(x)", relu).verdict == "pass"
    assert cell('--ref "x.clip(0)"', "second(x)", size).verdict == "fail"
    assert cell('--ref "x.clip(0)"', "second(x)", relu).verdict == "pass"
    assert cell('--ref "x * (x > 0)"', "third(x)", size).verdict == "fail"
    assert notebook["x"].tolist() == [0, 0, 0, 0, 0, 1, 2, 3]


def test_another_cells_work_is_not_lost_and_an_idle_kernel_is_told(notebook, cell):
    cell("", "first(x)", "x[index()] += 1")
    assert "does nothing" not in notebook.output
    assert cell('--ref "abs(x)"', "second(x)", "x[index()] = abs(x[index()])").verdict == "pass"
    assert "a kernel that does nothing would pass too" in notebook.output
    assert notebook["x"].tolist() == list(range(1, 9))


def test_arrays_that_another_cell_ordered_together_are_taken_back_together(notebook, cell):
    notebook.run("keys = np.array([2, 1]); items = np.array([20, 10])")
    swap = "if {}:", "    keys[0], keys[1] = keys[1], keys[0]"
    swap += ("    items[0], items[1] = items[1], items[0]",)
    for name, ref, test, verdict in (
        ("first", "np.sort(keys), items[keys.argsort()]", "keys[0] > keys[1]", "pass"),
        ("second", "np.sort(keys), items[np.argsort(keys)]", "keys[0] > 5", "fail"),
        ("third", "np.sort(keys), None", "keys[0] > keys[1]", "pass"),
    ):
        run = cell(
            f'--ref "{ref}" --over 1', f"{name}(keys, items)", swap[0].format(test), *swap[1:]
        )
        assert run.verdict == verdict
        assert (notebook["keys"].tolist(), notebook["items"].tolist()) == ([1, 2], [10, 20])


def test_a_total_that_starts_from_another_cells_result_says_so(notebook, cell):
    notebook.run("out = np.zeros(1, 'f4')")
    cell('--ref "(x * x).sum()"', "squares(x, out)", "atomic.add(out, 0, x[index()] ** 2)")
    run = cell('--ref "x.sum()"', "total(x, out)", "atomic.add(out, 0, x[index()])")
    assert run.verdict == "fail" and "the result that squares left" in notebook.output


def test_a_forgotten_output_fails_as_never_written(notebook, cell):
    notebook.run("a, b = 0 * x, 0 * x")
    run = cell('--ref "x + 1, x + 2"', "k(x, a, b)", "a[index()] = x[index()] + 1")
    assert (run.verdict, run.reason) == ("fail", "8 of 8 elements of b were never written")


def test_a_threshold_of_the_reference_alone_is_called_one(notebook, cell):
    notebook.run("x = (np.arange(100) / 100).astype('f4')")
    body = "i = index()", "y[i] = x[i] if f64(x[i]) > 0.3 else 0"
    assert cell('--ref "np.where(x > 0.3, x, 0)"', "k(x, y)", *body).verdict == "pass"
    assert "sit on a threshold" in notebook.output


@pytest.mark.parametrize("ref", ["", '--ref "np.bincount(v, minlength=bins.size)"', "--ref known"])
def test_a_histogram_cell_repeats_its_verdict_and_its_bins(notebook, cell, ref):
    notebook.run("v = rng.integers(0, 5, 99); bins = np.zeros(5, 'i4'); known = np.bincount(v)")
    for _ in range(3):
        run = cell(ref, "k(v, bins)", "atomic.add(bins, v[index()], 1)")
        assert run.verdict == ("pass" if ref else "ran")
        np.testing.assert_array_equal(notebook["bins"], notebook["known"])


def test_an_update_in_place_follows_an_expected_array(notebook, cell):
    for compute, last in ((True, 8), (False, 8), (True, 9), (False, 9), (False, 9)):
        if compute:
            notebook.run("expected = x + 1")
        assert cell("--ref expected", "k(x)", "x[index()] += 1").verdict == "pass"
        assert notebook["x"][-1] == last


def test_values_that_the_user_has_changed_are_not_taken_back(notebook, cell):
    notebook.run("bins = np.zeros(1, 'i4')")
    cell("", "k(x, bins)", "atomic.add(bins, 0, x[index()] > 0)")
    notebook.run("bins[0] = 100")
    cell("", "k(x, bins)", "atomic.add(bins, 0, x[index()] > 0)")
    assert notebook["bins"][0] == 107
    notebook.fail("%%kernel --on sim\ndef k(x, bins):\n    atomic.add(bins, 1, x[index()] > 0)")
    assert notebook["bins"][0] == 107


@pytest.mark.parametrize("guard", ["True", "i < y.size"])
def test_a_reference_for_an_untouched_output_fails(notebook, cell, guard):
    notebook.run("y = np.zeros_like(x)")
    run = cell('--ref "2 * x"', "k(x, y)", "i = index()", f"if {guard}:", "    x[i] = 2 * x[i]")
    assert (run.verdict, run.reason) == ("fail", "8 of 8 elements of y were never written")
    assert notebook["x"].tolist() == list(range(8))


def test_an_entry_of_a_dict_that_leaves_the_output_untouched_fails(backend):
    @pg.kernel
    def right(x, y):
        y[pg.index()] = 2 * x[pg.index()]

    @pg.kernel
    def wrong(x, y):
        x[pg.index()] *= 2

    def function(x, y):
        x *= 2

    x, y = np.arange(1, 9, dtype=np.float32), np.zeros(8, np.float32)
    entries = {"right": right, "wrong": wrong, "function": function}
    for ref in (2 * x, {"y": 2 * x}, None):
        runs = pg.compare(entries, x, y, ref=ref, on=backend).runs
        assert [run.ok for run in runs.values()] == [True, False, False]


def test_a_failed_run_leaves_what_the_reference_reads(notebook, cell):
    notebook.run("y = np.zeros_like(x)\ndef doubled():\n    return 2 * x")
    for ref in ("2 * x", "doubled()"):
        assert cell(f'--ref "{ref}"', "k(x, y)", "i = index()", "x[i] = 2 * y[i]").verdict == "fail"
        assert notebook["x"].tolist() == list(range(8)) and "x is left as it was" in notebook.output


def test_no_note_says_how_to_make_a_wrong_kernel_pass(notebook, cell):
    wrong = [
        ('--ref "np.r_[x.sum(), x[1:]]"', "k(x)", "if index() == 1:", "    x[0] += x[1]"),
        ('--ref "2 * x"', "k(x, y)", "i = index()", "if i > 0:", "    y[i] = 2 * x[i]"),
        ('--ref "2 * x"', "k(x, y)", "i = index()", "y[i] = 2.0001 * x[i]"),
    ]
    for flags, *text in wrong:
        assert cell(f"{flags} --over 8", *text).verdict == "fail"
        assert not any(flag in notebook.output for flag in ("--zero", "--partial", "--rtol"))


def test_an_output_that_a_dict_leaves_out_is_unchecked(notebook, cell):
    notebook.run("scratch = np.zeros_like(x)")
    body = "i = index()", "y[i] = 2 * x[i]", "if i < 3:", "    scratch[i] = 1"
    run = cell("--ref {'y': 2 * x}", "k(x, y, scratch)", *body)
    assert run.verdict == "pass" and "nothing checks scratch" in run.reason
    assert notebook["scratch"].tolist() == [1, 1, 1, 0, 0, 0, 0, 0]


def spoil(monkeypatch, name, factor):
    """Makes one back end's float32 results wrong, as a driver's fault would."""
    backend = registry.usable(name)
    download = backend.download

    def faulty(buffer, into):
        download(buffer, into)
        if into.dtype == np.float32:
            into[3] *= factor

    monkeypatch.setattr(backend, "download", faulty)


@pytest.mark.parametrize("factor", [1.0002, 2])
@pytest.mark.parametrize("faulty", ["wgsl", "cpu"])
def test_a_fault_of_one_back_end_fails_and_the_other_is_written_back(
    notebook, both_backends, monkeypatch, faulty, factor
):
    spoil(monkeypatch, faulty, factor)
    text = "def k(x, y):\n    i = index()\n    y[i] = 0.3 * x[i]"
    notebook.run(f'%%kernel --ref "0.3 * x"\n{text}')
    for run in notebook.report("k").runs:
        assert (run.verdict == "fail") == (run.backend == faulty) == ("not explain" in run.reason)
    np.testing.assert_allclose(notebook["y"], 0.3 * notebook["x"], rtol=1e-6)
    notebook.run(f"%%kernel\n{text}")
    assert notebook.report("k").runs[1].verdict == "differ"
