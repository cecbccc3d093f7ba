"""Each planted fault is found at its lines, and its correct twin has no finding."""

import numpy as np
import pytest
from kernel_text import from_text
from planted_faults import PAIRS

import playground as pg

OF_TWO_THREADS = ("race", "redundant_write", "divergent_barrier")


def checked(pair, version):
    """The trace, and what it made of the last argument."""
    trace = pg.check(pair.kernel(version), *pair.args, **pair.launch)
    header = [line for line in pair.text.splitlines() if "def " in line][-1]
    return trace, trace.outputs[header.partition("(")[2].rstrip("):").split(", ")[-1]]


@pytest.mark.parametrize("name", PAIRS)
def test_the_correct_kernel_has_no_finding(name):
    trace, output = checked(PAIRS[name], "right")
    assert trace.findings == []
    assert trace.ok
    np.testing.assert_array_equal(output, PAIRS[name].result)


@pytest.mark.parametrize("name", PAIRS)
def test_the_fault_is_found(name):
    pair = PAIRS[name]
    trace, output = checked(pair, "wrong")
    expected = {(e.kind, e.array, pair.lines(e.marks)): e.involved for e in pair.expected}
    found = {(f.kind, f.array, f.lines): f for f in trace.findings}
    assert found.keys() == expected.keys()
    assert len(trace.findings) == len(expected)
    for key, finding in found.items():
        threads, index, involved = finding.threads, finding.index or (), expected[key]
        assert all(0 <= thread < len(trace.counts["global_reads"]) for thread in threads)
        if finding.kind in OF_TWO_THREADS:
            assert len(set(threads)) == 2
            assert involved(*threads, *index) or involved(*threads[::-1], *index), finding
        else:
            # A second thread makes the same mistake, perhaps on another element.
            assert involved(threads[0], *index), finding
    warnings = {"divergent_barrier", "redundant_write"}
    assert trace.ok == all(e.kind in warnings for e in pair.expected)
    if pair.same_numbers:
        np.testing.assert_array_equal(output, pair.result)


@pytest.mark.parametrize(("size", "findings"), [(6, [("divergent_barrier", (6,))]), (8, [])])
def test_a_guarded_barrier_diverges_only_if_the_guard_does(size, findings):
    kernel = from_text("""
        def reverse(x, y):
            s = shared(8, f32)
            i, n = thread_idx.x, x.size
            if i < n:
                s[i] = x[i]
                barrier()
                y[i] = s[n - 1 - i]
    """)
    x = np.arange(size, dtype=np.float32)
    trace = pg.check(kernel, x, np.zeros_like(x), grid=1, block=8)
    assert [(finding.kind, finding.lines) for finding in trace.findings] == findings
    np.testing.assert_array_equal(trace.outputs["y"], x[::-1])


@pytest.mark.parametrize(
    "value",
    [
        "i < n and a[i] > 0",
        "a[i] if i < n else 0",
        "not (i >= n or a[i] <= 0)",
        "i < n > a[i] > 0",
        "at(a, i) if i < n else 0",
        "i < n and at(a, i) > 0",
        "(a[i], 0)[0] if i < n else 0",
    ],
)
def test_a_guarded_read_does_not_happen(value):
    kernel = from_text(f"""
        def at(a, i):
            return a[i]

        def guarded(a, y, n):
            i = index()
            y[i] = {value}
    """)
    trace = pg.check(kernel, np.ones(5, np.int32), np.full(8, 9, np.int32), 5)
    assert trace.findings == []
    assert trace.counts["global_reads"].tolist() == [1] * 5 + [0] * 3
    assert trace.outputs["y"].tolist() == [1] * 5 + [0] * 3
