"""Each piece of C++ prints what g++'s build of it prints."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import playground as pg

# Each sample is declarations and a function `run`, then a line of dashes and what it prints.
TEXT = (Path(__file__).parent / "cpp_samples.txt").read_text("utf-8")
SAMPLES = {
    name: (code, printed.strip())
    for name, code, printed in re.findall(
        r"^== (\w+)\n(.*?)^--\n(.*?)(?=^== |\Z)", TEXT, re.S | re.M
    )
}


def kernel_of(code):
    return pg.cuda_c(
        f"#define D __device__\n{code}\n__global__ void k(int* zero) {{ run(*zero); }}"
    ).k


@pytest.mark.parametrize("name", SAMPLES)
def test_a_sample_prints_its_text_and_has_no_finding(name, capsys):
    code, printed = SAMPLES[name]
    trace = pg.check(kernel_of(code)[1, 1], np.zeros(1, np.int32))
    assert capsys.readouterr().out.strip() == printed
    assert trace.findings == []


@pytest.mark.parametrize("name", ["pointers", "punning", "structs", "control", "printf"])
def test_the_compiled_back_ends_print_the_same(backend, name, capsys):
    code, printed = SAMPLES[name]
    kernel_of(code).on(backend)[1, 1](np.zeros(1, np.int32))
    assert capsys.readouterr().out.strip() == printed


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no g++ to compare with")
def test_the_texts_are_what_gcc_prints(tmp_path):
    headers = "".join(
        f"#include <c{name}>\n" for name in ("stdio", "math", "stdint", "float", "limits")
    )
    parts = "".join(f"namespace _{name} {{\n{code}}}\n" for name, (code, _) in SAMPLES.items())
    calls = "".join(f'_{name}::run(0); puts("\\n=====");' for name in SAMPLES)
    headers += "#include <limits>\n#include <algorithm>\n#define D\n"
    source = f"{headers}{parts}int main() {{ {calls} }}"
    flags = ["-std=c++17", "-w", "-fsigned-char", "-fno-strict-aliasing", "-x", "c++"]
    subprocess.run(["g++", *flags, "-o", tmp_path / "a", "-"], input=source, text=True, check=True)
    printed = subprocess.run([tmp_path / "a"], capture_output=True, text=True, check=True).stdout
    assert [each.strip() for each in printed.split("=====")][:-1] == [
        text for _, text in SAMPLES.values()
    ]
