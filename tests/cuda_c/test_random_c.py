"""Random C gives gcc's results in kernels and on the host.

PLAYGROUND_C_SEEDS=100:2000 tries that range of seeds instead of the first few.
"""

import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from c_writer import INPUTS, OUTPUTS, write

import playground as pg
from playground.ui.cli import main

SEEDS = range(*map(int, os.environ.get("PLAYGROUND_C_SEEDS", "2:4").split(":")))
THREADS, BATCH = 40, 50
_EDGES = [0, 1, -1, 2, 127, -128, 255, 2**15, 2**31 - 1, -(2**31), 2**32 - 1, 2**63 - 1]
_generator = np.random.default_rng(0)
_numbers = _generator.integers(-(2**63) + 1, 2**63, 60) >> _generator.integers(0, 64, 60)
DATA = _generator.choice([*_EDGES, *_numbers], (THREADS, INPUTS))
KERNEL = f"""
__global__ void kernel(const long long *in, long long *out) {{
    compute(in + {INPUTS} * threadIdx.x, out + {OUTPUTS} * threadIdx.x);
}}
"""
SHOW = f"""
#include <stdio.h>
const long long data[] = {{{", ".join(map(str, DATA.flat))}}};
void show(void (*compute)(const long long *, long long *)) {{
    for (int thread = 0; thread < {THREADS}; thread++) {{
        long long out[{OUTPUTS}];
        compute(data + {INPUTS} * thread, out);
        for (long long result : out) printf("%lld ", result);
    }}
}}
"""
# The sanitizer stops the program if the writer has let undefined behaviour through.
GCC = [
    *("g++", "-std=c++17", "-w", "-fsigned-char", "-D__host__=", "-D__device__="),
    *("-fsanitize=undefined,float-cast-overflow", "-fno-sanitize-recover=all"),
]

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("g++"), reason="there is no gcc"),
    pytest.mark.parametrize("seed", SEEDS),
]


def as_results(printed):
    return np.array(printed.split(), np.int64).reshape(-1, THREADS, OUTPUTS)


@functools.cache
def batch_results(seeds):
    text = "".join(f"namespace n{seed} {{\n{write(seed)}}}\n" for seed in seeds)
    calls = "".join(f"show(n{seed}::compute);" for seed in seeds)
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "all.cpp")).write_text(f"{text}{SHOW}int main() {{ {calls} }}")
        subprocess.run([*GCC, source, "-o", source.with_suffix("")], check=True)
        return as_results(subprocess.check_output(source.with_suffix(""), text=True))


def assert_as_gcc(results, seed):
    batch, place = divmod(SEEDS.index(seed), BATCH)
    expected = batch_results(SEEDS[batch * BATCH :][:BATCH])[place]
    np.testing.assert_array_equal(results, expected, write(seed))


def test_kernels(seed, backend):
    results = np.zeros((THREADS, OUTPUTS), np.int64)
    pg.cuda_c(write(seed) + KERNEL).kernel[1, THREADS].on(backend)(DATA, results)
    assert_as_gcc(results, seed)


def test_no_false_alarm(seed):
    kernel = pg.cuda_c(write(seed) + KERNEL).kernel[1, THREADS]
    trace = pg.check(kernel, DATA, np.zeros((THREADS, OUTPUTS), np.int64))
    assert not trace.findings, trace


def test_host(seed, tmp_path, capsys):
    (path := tmp_path / "random.cu").write_text(
        f"{write(seed)}{SHOW}int main() {{ show(compute); }}"
    )
    status = main(["run", str(path)])
    printed = capsys.readouterr()
    assert status == 0, printed.err
    assert_as_gcc(as_results(printed.out)[0], seed)
