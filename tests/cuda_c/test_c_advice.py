"""Findings and faults on a line of C speak C."""

import re

import numpy as np
import pytest

import playground as pg

PYTHON = re.compile(r"barrier\(\)|atomic\.|\.size|\.shape|\.flat|cuda\.|NumPy|Python would|i32|i64")


def kernel(body):
    head = "__global__ void k(int* x) { int t = threadIdx.x; __shared__ int s[2][32];"
    return pg.cuda_c(f"{head}\n{body}\n}}").k[1, 64]


@pytest.mark.parametrize(
    ("body", "kind", "words"),
    [
        ("x[9] += t;", "race", ["race for x[9]", "atomicAdd"]),
        ("x[t] = t;\nif (x[63 - t] < 0) x[t] = 0;", "race", ["__syncthreads()"]),
        ("x[t] = s[1][3];", "uninitialized_read", ["s[1][3] is read", "__syncthreads()"]),
        ("int v; if (t) v = 1; x[t] = v;", "uninitialized_read", ["v is read", "undefined"]),
        ("if (t < 3) __syncthreads();", "divergent_barrier", ["a GPU may hang"]),
        ("x[t] = t * 2000000000;", "overflow", ["fit in int", "undefined", "(long long)a * b"]),
        ("int* p = x + 1; p[t] = 0;", "out_of_bounds", ["x[64] is outside x, which has 64 el"]),
        ("x[t - 1] = 0;", "out_of_bounds", ["x[-1] is outside", "does not count from the end"]),
        (
            "s[t / 32][t % 32] = t; __syncwarp();\nx[t] = s[0][0];",
            "race",
            ["__syncwarp() orders only", "Use __syncthreads()"],
        ),
    ],
)
def test_a_finding(body, kind, words):
    findings = pg.check(kernel(body), np.zeros((8, 8), np.int32)).findings
    said = next(f"{each.message}\n{each.hint}" for each in findings if each.kind == kind)
    assert [each for each in words if each not in said] == []
    assert not PYTHON.search(said)


def test_a_fault_quotes_no_guard_that_a_pointers_offset_would_make_wrong():
    with pytest.raises(pg.BoundsError) as caught:
        kernel("int* p = x + 1; p[t] = 0;").on("sim")(np.zeros(64, np.int32))
    assert "Thread 63 of block 0 wrote one past the end" in caught.value.hint
    assert "if t" not in caught.value.hint and not PYTHON.search(caught.value.hint)
