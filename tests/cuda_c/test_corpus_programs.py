"""The corpus's programs print what nvcc's builds print, and the checker finds planted faults."""

import pytest
from corpus import FAULTS, PROGRAMS

from playground.ui.cli import main

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_output(path, backend, capsys):
    check = ["--check"] * (backend == "sim")
    status = main(["run", str(path), "--on", backend, *check])
    printed = capsys.readouterr()
    assert (status, printed.out) == (0, path.with_suffix(".out").read_text("utf-8")), printed.err
    assert ("warning" in printed.err) == (path.stem == "error_codes"), printed.err


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.name)
def test_faults(fault, capsys):
    assert main(["run", str(fault.path), "--check"]) != 0
    printed = capsys.readouterr().err
    assert f"error: {fault.finding}:" in printed
    assert f"line {fault.line} |" in printed
