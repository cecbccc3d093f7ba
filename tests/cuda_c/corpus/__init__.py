"""CUDA C as courses write it: kernels with NumPy's results, programs, and planted faults."""

from typing import NamedTuple

from corpus.cases import language, patterns, regular
from corpus.table import FOLDER, KERNEL_FILES, Case


class Fault(NamedTuple):
    """A program with one mistake, and what compute-sanitizer and our checker call it."""

    name: str
    tool: str
    their_words: str
    finding: str

    @property
    def path(self):
        return FOLDER / "faults" / f"{self.name}.cu"

    @property
    def line(self):
        return self.path.read_text("utf-8").split("// here")[0].count("\n") + 1


CASES = [
    Case(function)
    for module in (regular, patterns, language)
    for name, function in vars(module).items()
    if name in KERNEL_FILES
]
PROGRAMS = sorted((FOLDER / "programs").glob("*.cu"))
FAULTS = [
    Fault("race", "racecheck", "Race reported", "race"),
    Fault("overrun", "memcheck", "Invalid __global__ write", "out_of_bounds"),
    Fault("unwritten", "initcheck", "Uninitialized __global__ memory read", "uninitialized_read"),
]
