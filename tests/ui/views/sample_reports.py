"""Reports made from arrays alone, so that the views are tested apart from the compiler."""

import numpy as np

from playground.compiler.diagnostics import BoundsError, Listing, Source, Span
from playground.runtime.timing import Samples
from playground.tools.comparison.report import OutputReport, Report, RunReport, Tolerance

CELL = Source("<cell>", "def double(x, y):\n    i = index()\n    y[i] = 2 * x[i]\n")


def span(line, source=CELL):
    return Span(source, line, 4, line, len(source.line(line)))


LISTING = Listing(
    "wgsl",
    "@compute @workgroup_size(64)\nfn main() {\n    let i = 0;\n    y[i] = 2.0 * x[i];\n}\n",
    (None, None, span(2), span(3), None),
)


def output(values, expected=None, unwritten=None):
    values = np.asarray(values)
    if expected is None:
        return OutputReport(values, None, None, None, unwritten, None, None)
    floating = values.dtype.kind == "f"
    tolerance = Tolerance(1e-5, 1e-6) if floating else Tolerance(0, 0)
    with np.errstate(all="ignore"):
        error = np.abs(values.astype(float) - expected)
        close = np.isclose(values, expected, 1e-5, 1e-6, True) if floating else values == expected
    wrong = np.asarray(~close)
    ranking = wrong if wrong.any() else error if unwritten is None else unwritten
    return OutputReport(
        values,
        np.asarray(expected),
        tolerance,
        wrong if wrong.any() else None,
        unwritten,
        float(np.max(error, initial=0)),
        np.unravel_index(np.argmax(ranking), values.shape) if values.size else None,
    )


def run(label, outputs, **changes):
    gaps = any(out.unwritten is not None for out in outputs.values())
    wrong = gaps or any(out.mismatched is not None for out in outputs.values())
    compared = any(out.expected is not None for out in outputs.values())
    fields = {
        "backend": label,
        "device": "Test device",
        "software": False,
        "verdict": "fail" if wrong else "pass" if compared else "ran",
        "reason": "some were never written" if gaps else "some elements differ" if wrong else "",
        "launch": "4 blocks of 64 threads",
        "outputs": outputs,
        "listing": LISTING,
        "compile": 0.25,
        "upload": 0.002,
        "kernel": Samples(0.001, 0.0009, 0.0012, 20),
        "download": 0.003,
        "bytes_moved": 8_000_000,
    }
    return RunReport(label, **fields | changes)


def report(reference, *results, unwritten=None, **changes):
    """One run for each result. `unwritten` belongs to the first."""
    runs = tuple(
        run(f"run{place}", {"y": output(values, reference, None if place else unwritten)})
        for place, values in enumerate(results)
    )
    fields = {
        "name": "double",
        "sources": (CELL,),
        "runs": runs,
        "references": {} if reference is None else {"y": np.asarray(reference)},
        "reference_text": None if reference is None else "2 * x",
        "reference_time": None if reference is None else Samples(0.004, 0.0038, 0.0045, 9),
    }
    return Report(**fields | changes)


def failed_run(label):
    error = BoundsError("x[8] is outside x", span(3), "Guard the read.")
    return run(label, {}, verdict="error", reason="it raised", error=error, kernel=None)


def ramp(*shape, dtype=np.float32):
    return np.arange(np.prod(shape, dtype=int)).reshape(shape).astype(dtype)


def spoiled(array, index, value):
    result = array.copy()
    result[index] = value
    return result


def _one_wrong(reference, value=7, **changes):
    last = (-1,) * reference.ndim
    return report(reference, spoiled(reference, last, value), reference.copy(), **changes)


def _specials():
    reference = ramp(60, 90)
    values = spoiled(spoiled(reference, np.s_[5:20, 5:30], np.nan), np.s_[30:40, 50:80], np.inf)
    unwritten = spoiled(np.zeros((60, 90), bool), np.s_[50:], True)
    return report(reference, spoiled(values, (25, 40), 1e30), reference, unwritten=unwritten)


def _several_outputs():
    first, second = ramp(8, 8), ramp(5, dtype=np.int32)
    outputs = {"a": output(first, first), "b": output(second + 1, second)}
    return report(None, runs=(run("cpu", outputs),), references={"a": first, "b": second})


AWKWARD = {
    "0-d": lambda: _one_wrong(np.array(3.5, np.float32)),
    "empty": lambda: report(ramp(0, 4), ramp(0, 4)),
    "one element": lambda: _one_wrong(ramp(1, 1)),
    "bool": lambda: _one_wrong(ramp(9, 7) % 3 == 0, True),
    "int64": lambda: _one_wrong(ramp(4, 6, dtype=np.int64) + 2**62, 2**62 + 24),
    "uint8": lambda: _one_wrong(ramp(300, dtype=np.uint8)),
    "float16": lambda: _one_wrong(ramp(12, dtype=np.float16)),
    "huge float64": lambda: _one_wrong(np.full((400, 400), 1.7e308), -1.7e308),
    "constant": lambda: report(np.ones((20, 20)), np.ones((20, 20))),
    "all NaN": lambda: report(np.full((20, 30), np.nan), np.full((20, 30), np.nan)),
    "all NaN 1-D": lambda: report(ramp(50), np.full(50, np.nan, np.float32)),
    "long 1-D": lambda: _one_wrong(np.sin(ramp(100_001) / 5000), 3),
    "column": lambda: _one_wrong(ramp(5000, 1)),
    "thin": lambda: _one_wrong(ramp(3, 5000)),
    "RGB": lambda: _one_wrong(ramp(40, 60, 3, dtype=np.uint8)),
    "RGBA batch": lambda: _one_wrong(ramp(2, 30, 20, 4) / 4800, np.nan),
    "rank 4": lambda: _one_wrong(ramp(3, 5, 6, 7)),
    "strided big-endian": lambda: _one_wrong(ramp(40, 30, dtype=">f4").T[::-1]),
    "specials": _specials,
    "several outputs": _several_outputs,
    "no reference": lambda: report(None, ramp(30, 30)),
    "one run failed": lambda: report(
        None, runs=(failed_run("wgsl"), run("cpu", {"y": output(ramp(4, 4))}))
    ),
    "every run failed": lambda: report(ramp(4), runs=(failed_run("wgsl"), failed_run("cpu"))),
    "many runs": lambda: report(ramp(50, 50), *[ramp(50, 50) + (n == 9) for n in range(12)]),
}


HOSTILE = r'<img src=x onerror="alert(1)"> $\nosuch{$ $a_b_c$'


def hostile_report():
    outputs = {HOSTILE: output(ramp(6) + 1, ramp(6))}
    only = run(HOSTILE, outputs, device=HOSTILE, reason=HOSTILE, warnings=(HOSTILE,))
    return report(
        None,
        name=HOSTILE,
        runs=(only,),
        references={HOSTILE: ramp(6)},
        reference_text=HOSTILE,
        notes=(HOSTILE,),
    )
