import pytest

from playground.compiler.diagnostics import KernelError, Source
from playground.programs.program import Program


@pytest.fixture(params=["python", pytest.param("llvm", marks=pytest.mark.needs("LLVM"))])
def compiled(request):
    """Host code runs in each of its two ways."""
    return request.param == "llvm"


class Ran:
    def __init__(self, text, outcome, error, captured):
        self.out, self.err, self.error = captured.out, captured.err, error
        self.status = outcome and outcome.status
        self.problems = outcome.problems if outcome else []
        self.marked = [n for n, line in enumerate(text.split("\n"), 1) if "/*!*/" in line]


@pytest.fixture
def run(capsys):
    """Runs a program's text. `/*!*/` marks the lines that a mistake is expected on."""

    def run(text, *, compiled=False, backend="sim", **options):
        outcome = error = None
        try:
            program = Program(Source("<test>", text, "cuda"), backend=backend, compiled=compiled)
            outcome = program.run(**options)
        except KernelError as raised:
            error = raised
        return Ran(text, outcome, error, capsys.readouterr())

    return run
