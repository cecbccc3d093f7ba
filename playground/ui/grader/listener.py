"""The runner's calls into a submission's kernel. The learner's code can replace any of them.

So a reply is only part of an answer. It is JSON in a file, where no display hook can alter it.
"""

from __future__ import annotations

import io
import json
import os
import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
from IPython.core.getipython import get_ipython

from playground.compiler.diagnostics import CompileError
from playground.compiler.frontend.lower import PythonKernel
from playground.compiler.lowering.dialects import NUMBA
from playground.devices import registry
from playground.runtime import foreign, geometry
from playground.teaching import catalogue
from playground.teaching.attempts import simulate
from playground.teaching.task import chosen
from playground.ui.grader.snapshot import snapshot
from playground.ui.notebook.cell import Cell
from playground.ui.notebook.exercises import ANSWERS
from playground.ui.notebook.scope import Rollback, Scope

LAUNCH = ("grid", "block", "over")
_rollback: list[Rollback] = []  # of the latest cell


class _Discard(io.TextIOWrapper):
    def __setattr__(self, name: str, value: object) -> None:
        """IPython would replace `write` with one that keeps all the text in memory."""


def serve(mailbox: str) -> None:
    """Replaces the call in the file with its result."""
    name, *arguments = pickle.loads(Path(mailbox).read_bytes())
    Path(mailbox).write_text(json.dumps(globals()[name](*arguments)), "ascii")


def install() -> None:
    """Runs before the first cell."""
    shell = _shell()
    shell.display_pub.register_hook(lambda message: None)  # which drops the message
    shell.ask_exit = lambda: None  # a stray exit() should not cost the later exercises
    sys.stdout = sys.stderr = _Discard(io.FileIO(os.devnull, "w"), "utf-8", "replace")
    if teachers_file := os.environ.get(catalogue.FILE_VARIABLE):
        catalogue.names()  # runs the file before a learner's module can stand in for its imports
        sys.path.append(os.path.dirname(teachers_file))  # the notebook may import it too


def begin(source: str) -> None:
    """Records the variables before an exercise's cell runs."""
    _rollback[:] = [Rollback(Cell.from_magic("", source), Scope(_shell()))]


def roll_back() -> None:
    """Restores them after a failure. The magic only defined the kernel, so it did not."""
    _rollback.pop().restore()


def answer(exercise: str) -> dict[str, object]:
    kernel, simulator = _kernel(exercise), registry.simulator()
    common = {
        "budgets": [registry.settings.loop_budget, simulator.steps, simulator.memory],
        "namesake": catalogue.is_overruled_by_a_lesson(exercise),
    }
    definition, settings = kernel.definition, kernel.settings
    if not isinstance(definition, PythonKernel):
        return {**common, "folder": os.getcwd()}
    declared = getattr(kernel, "declared_signatures", [])
    own = {**definition.defaults, **kernel.presets}
    for name in (p.name for p in definition.parameters if not p.comptime):
        if foreign.is_foreign(own.get(name)):
            own[name] = foreign.as_array(own[name], name)
    return {
        **common,
        "snapshot": snapshot((definition.function, own)),
        "numba": definition.dialect == NUMBA,
        "shared_bytes": definition.shared_bytes,
        "signatures": [f"{each[0]}({', '.join(map(str, each[1:]))})" for each in declared],
        "launch": [p for p in LAUNCH if getattr(settings, p) is not None],
    }


def launch(exercise: str, part: str, given: dict[str, object]) -> object:
    """The kernel's grid, block, shape to cover or bytes of shared memory, for these arguments."""
    kernel = _kernel(exercise)
    values = {**kernel.definition.defaults, **kernel.presets, **given}
    if part == "shared_bytes":
        return kernel.for_values(values).definition.shared_bytes
    return geometry.resolve(part, getattr(kernel.settings, part), values, kernel.definition.span)


def confirm(exercise: str, seed: int) -> None:
    """Raises if the notebook refuses the kernel, for a cause that a snapshot does not keep."""
    task = catalogue.find(exercise).task
    size, _ = chosen(task.patterns, np.random.default_rng(seed))[0]
    simulate(task, _kernel(exercise), task.case(size, seed))


def _kernel(exercise: str) -> Any:
    if exercise not in ANSWERS:
        raise CompileError("its cell made no kernel")
    return _shell().user_ns[ANSWERS[exercise]]


def _shell() -> Any:
    return get_ipython()
