"""Course programs give NumPy's results on each back end, and those of Numba's own `cuda`."""

import functools
import os
import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from course import CHAPTERS, PROGRAMS, atomics
from kernel_text import target_of

import playground as pg

# Each is relative to the largest expected value in the array.
TOLERANCES = {np.dtype(np.float32): 2e-5, np.dtype(np.float64): 1e-13}


def difference(actual, expected):
    """Says how two lists of arrays differ, or gives None."""
    if len(actual) != len(expected):
        return f"{len(actual)} results, not {len(expected)}"
    for number, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
        if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
            return f"result {number} is {got.dtype}{got.shape}, not {wanted.dtype}{wanted.shape}"
        if wanted.dtype.kind == "f":
            tolerance = TOLERANCES[wanted.dtype]
            wrong = ~(abs(got - wanted) <= tolerance * abs(wanted).max())
        else:
            wrong = got != wanted
        if wrong.any():
            return (
                f"result {number} has {got[wrong][:4].tolist()} for {wanted[wrong][:4].tolist()}"
                f" at {np.argwhere(wrong)[:4].tolist()}"
            )
    return None


def run_ours(program, backend):
    pg.use(backend)
    try:
        with warnings.catch_warnings(action="error"):
            return program.run(pg.cuda)
    finally:
        pg.use(None)


def run_numba(folder, chapters, simulated):
    """Runs programs in another process, as Numba picks its simulator once, on import."""
    path = folder / "results.pickle"
    process = subprocess.run(
        [sys.executable, "-m", "course", path, *chapters],
        cwd=Path(__file__).parent,
        env=os.environ | {"NUMBA_ENABLE_CUDASIM": str(int(simulated))},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert process.returncode == 0, process.stderr
    return pickle.loads(path.read_bytes())


def disagreements(programs, theirs, backends):
    """Every failure at once, since one test covers many programs."""
    for program in programs:
        result = theirs[program.name]
        if isinstance(result, str):
            yield f"{program.name} failed on Numba:\n{result}"
            continue
        if found := difference(result, program.expected()):
            yield f"{program.name}, Numba against NumPy: {found}"
        for backend in backends:
            try:
                found = difference(run_ours(program, backend), result)
            except pg.KernelError as error:
                found = str(error)
            if found:
                yield f"{program.name}, {backend} against Numba: {found}"


@functools.cache
def has_cuda_device():
    probe = (
        "import numpy; numpy.row_stack = numpy.vstack\n"
        "from numba import cuda; print(cuda.is_available())"
    )
    environment = os.environ | {"NUMBA_ENABLE_CUDASIM": "0"}
    answer = subprocess.check_output([sys.executable, "-c", probe], env=environment, text=True)
    return answer.split()[-1] == "True"


@pytest.mark.slow
@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program.name)
def test_a_program_matches_numpy(program, backend):
    if (
        program is atomics.statistics_of_int64
        and backend == "wgsl"
        and not target_of(backend).atomics64
    ):
        # A back end that is asked for by name is never swapped for another.
        with pytest.raises(pg.KernelError, match="no 64-bit atomics"):
            run_ours(program, backend)
        pytest.skip("the adapter has no 64-bit atomics")
    assert difference(run_ours(program, backend), program.expected()) is None


@pytest.mark.exhaustive
def test_programs_match_numbas_simulator(tmp_path):
    programs = [program for program in PROGRAMS if not program.simulator_lacks]
    theirs = run_numba(tmp_path, CHAPTERS, simulated=True)
    assert len(theirs) == len(programs) >= 30
    found = list(disagreements(programs, theirs, ["sim"]))
    assert not found, "\n".join(found)


@pytest.mark.parametrize("chapter", CHAPTERS)
def test_programs_match_numba_on_an_nvidia_gpu(chapter, tmp_path):
    if not has_cuda_device():
        pytest.skip("Numba finds no CUDA device")
    theirs = run_numba(tmp_path, [chapter], simulated=False)
    found = list(disagreements(CHAPTERS[chapter], theirs, pg.backends()))
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (np.array([2**60 + 1]), np.array([2**60])),
        (np.int32([1]), np.int64([1])),
        (np.ones(1), np.ones(2)),
        (np.array([np.nan]), np.ones(1)),
        (np.float32([0.1]).astype(float), np.array([0.1])),
    ],
)
def test_the_comparison_sees_small_differences(actual, expected):
    assert difference([actual], [expected])
