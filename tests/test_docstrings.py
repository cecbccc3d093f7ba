"""Each public name has a docstring with an example, and the examples run on any machine."""

import doctest
import os
import re
import subprocess
import sys

import numpy as np

import playground as pg
from playground import cuda, export, ops, samples
from playground.compiler.language import NAMES, Namespace
from playground.runtime.kernel import Kernel
from playground.runtime.tuning.tuned import TunedKernel
from playground.tensors.ops.library import LibraryKernel, Op
from playground.tools.comparison.result import Run
from playground.tools.explaining.result import Explanation
from playground.tools.sweeping.result import Sweep

# These classes also have attributes for the other packages, so the manual's are listed.
MEMBERS = {
    Kernel: "on over grid block unchecked source tune",
    TunedKernel: "best results standard cached figure",
    pg.Tensor: "shape dtype ndim size nbytes device numpy source copy astype clip "
    "reshape ravel transpose T mT swapaxes squeeze",
    pg.Comparison: "ok runs figure",
    Run: "ok verdict reason outputs max_abs_error mismatches unwritten source error timing",
    pg.Trace: "ok findings outputs counts",
    Sweep: "ok rows crossovers figure",
    Explanation: "fused unfused source",
    pg.Exercise: "grade",
    Op: "tune",
    LibraryKernel: "cell",
}


def public():
    """Each public thing, by name. Numbers and NumPy's types cannot have docstrings of ours."""
    modules = pg, ops, samples, export
    found = {f"{m.__name__}.{n}": getattr(m, n) for m in modules for n in m.__all__}
    found |= {f"cuda.{n}": getattr(cuda, n) for n in cuda.__all__ if callable(getattr(cuda, n))}
    for name in ("create_xoroshiro128p_states", "init_xoroshiro128p_states"):
        found[f"cuda.random.{name}"] = getattr(cuda.random, name)
    for name in NAMES:
        thing = getattr(pg, name)
        if not (isinstance(thing, type) and issubclass(thing, np.generic)):
            found[name] = thing
        if isinstance(thing, Namespace):
            found |= {f"{name}.{n}": each for n, each in vars(thing).items() if callable(each)}
    for owner, names in MEMBERS.items():
        found[owner.__name__] = owner
        found |= {f"{owner.__name__}.{name}": getattr(owner, name) for name in names.split()}
    return found


def test_each_public_name_has_a_purpose_and_an_example():
    parts = {name: (thing.__doc__ or "").partition(">>>") for name, thing in public().items()}
    assert [name for name, (purpose, prompt, _) in parts.items() if not (purpose and prompt)] == []


def test_the_examples():
    """In a process of their own, since some change settings."""
    environment = os.environ | {"PLAYGROUND_BACKEND": "sim", "PYTHONUTF8": "1"}
    command = [sys.executable, __file__]
    process = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stdout + process.stderr


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        """Examples name an error as a notebook shows it, without its module."""
        return super().check_output(
            want, re.sub(r"^playground[\w.]*\.(?=\w+:)", "", got), optionflags
        )


if __name__ == "__main__":
    runner = doctest.DocTestRunner(Checker(), optionflags=doctest.ELLIPSIS)
    for docstring, name in {thing.__doc__ or "": name for name, thing in public().items()}.items():
        names = {"np": np, "pg": pg, "cuda": cuda}
        runner.run(doctest.DocTestParser().get_doctest(docstring, names, name, None, None))
    sys.exit(runner.failures > 0 or runner.tries == 0)
