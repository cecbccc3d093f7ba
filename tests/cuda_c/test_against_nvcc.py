"""On an NVIDIA card, nvcc's build of the corpus agrees with ours, and so does compute-sanitizer.

If PLAYGROUND_NVCC_OUTPUTS names a folder, each program's output is saved there.
"""

import functools
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from corpus import CASES, FAULTS, PROGRAMS

from benchmarks import nvcc

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module", autouse=True)
def card():
    if why := nvcc.unavailable():
        pytest.skip(why)


@functools.cache
def module_of(path):
    instances = [case.instance for case in CASES if case.path == path and case.launch.template]
    return nvcc.Module(path.read_text("utf-8"), *instances)


@functools.cache
def their_results(case):
    sizes = case.launch.grid, case.launch.block, case.launch.shared
    launch = nvcc.Launch(module_of(case.path), str(case), sizes, case.launch.fresh())
    launch.seconds()
    return launch.download()


@pytest.mark.parametrize("case", CASES, ids=str)
def test_kernels(case, backend):
    assert case.launch.differences(their_results(case), case.launch.expected()) == []
    assert case.launch.differences(case.run(backend), their_results(case)) == []


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_programs(path, tmp_path):
    printed = subprocess.check_output(nvcc.build(path, tmp_path / path.stem), text=True, timeout=40)
    if folder := os.environ.get("PLAYGROUND_NVCC_OUTPUTS"):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"{path.stem}.out").write_text(printed, "utf-8")
    assert printed == path.with_suffix(".out").read_text("utf-8")


@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="there is no compute-sanitizer")
@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_faults(fault, tmp_path):
    program = nvcc.build(fault.path, tmp_path / fault.name, "-lineinfo")
    command = ["compute-sanitizer", "--tool", fault.tool, program]
    printed = subprocess.run(command, capture_output=True, text=True, timeout=60).stdout
    assert fault.their_words in printed, printed
    assert re.search(rf"{fault.name}\.cu:{fault.line}\b", printed), printed
