"""Grades a cell from its submitted text, in a process that runs none of the learner's code.

The learner's process supplies what the text refers to, as a snapshot, before any input is drawn.
After that it is asked for launch shapes, since `--grid` and the like are Python. Last, it may
refuse a pass, and cannot grant one.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from IPython.core.inputtransformer2 import TransformerManager

from playground.compiler.diagnostics import CompileError
from playground.cuda.jit import CudaKernel, parse_signatures
from playground.devices import registry
from playground.runtime.kernel import Kernel, kernel
from playground.teaching import grading
from playground.teaching.grading import Grade
from playground.teaching.task import Task
from playground.ui.grader.listener import LAUNCH
from playground.ui.grader.restore import restore
from playground.ui.grader.snapshot import text_of
from playground.ui.notebook import exercises
from playground.ui.notebook.cell import Cell, keep_preamble
from playground.ui.notebook.cuda_cells import read_kernel
from playground.ui.notebook.evaluation import kernel_definition
from playground.ui.notebook.request import CellRequest

Ask = Callable[..., Any]  # calls a function of `listener`, by name, in the learner's process


@dataclass(frozen=True)
class ParsedCell:
    """What is read from the cell's text, without running any of it."""

    task: Task
    request: CellRequest
    cell: Cell
    node: ast.FunctionDef | None  # its def, if it is Python

    @classmethod
    def read(cls, source: str) -> ParsedCell:
        cell = _kernel_cell(source)
        cell.check_size()
        request = CellRequest.parse(cell.flags)
        task = exercises.task_for(request)
        node = kernel_definition(cell, cell.parse()) if cell.language == "python" else None
        if "--define" in request.flags:
            raise CompileError("a cell with --define is not graded")
        return cls(task, request, cell, node)


def grade(attempt: ParsedCell, answer: Mapping[str, Any], ask: Ask) -> Grade:
    """A cell that does not compile or launch raises, and so does a malformed answer."""
    parts = [part for part in LAUNCH if f"--{part}" in attempt.request.flags]
    if attempt.node is None:
        made = _c_kernel(attempt, answer, ask)
    else:
        made = _python_kernel(attempt, attempt.node, answer)
        if attempt.node.decorator_list:
            parts = [part for part in LAUNCH if part in answer["launch"]]
    for part in parts:
        made = getattr(made, part)(_asking(ask, attempt.task.name, part, made))

    # These decide how long a kernel may take, and never whether it is right.
    loops, steps, memory = answer["budgets"]
    registry.set_loop_budget(loops)
    registry.set_sim_budget(steps=steps, memory=memory)
    # A submission must not fail because the teacher's machine lacks the back end that it names.
    result = grading.grade(attempt.task, made, None, None)
    if result.ok:
        ask("confirm", attempt.task.name, result.seed)
    return result


def _python_kernel(attempt: ParsedCell, node: ast.FunctionDef, answer: Mapping[str, Any]) -> Kernel:
    (function, defaults), restored = restore(answer["snapshot"])
    # Only a decorator can make a kernel of another function, which must then use the def.
    is_decorated = bool(node.decorator_list)
    texts = restored.values() if is_decorated else [restored.get(function)]
    if text_of(node, attempt.cell.source.lines) not in texts:
        raise CompileError(f"the kernel {node.name} is not made from the def in its cell")
    made = kernel(function)
    if is_decorated and answer["numba"]:
        declared = parse_signatures(list(map(str, answer["signatures"])))
        made = CudaKernel(function, declared, device=False).with_shared_bytes(
            answer["shared_bytes"]
        )
    optional = made.definition.names if is_decorated else made.definition.defaults
    made.presets = {name: value for name, value in defaults.items() if name in optional}
    return made


def _c_kernel(attempt: ParsedCell, answer: Mapping[str, Any], ask: Ask) -> Kernel:
    """C names nothing in the notebook, so the cell and the files that it includes are all of it."""
    made, _ = read_kernel(attempt.cell, attempt.request, Path(answer["folder"]))
    if "--shared" not in attempt.request.flags:
        return made
    return made.with_shared_bytes(_asking(ask, attempt.task.name, "shared_bytes", made))


def _asking(ask: Ask, exercise: str, part: str, made: Kernel) -> Callable[..., object]:
    own = made.presets  # the learner's process has the originals

    def shape(**values: object) -> object:
        given = {n: value for n, value in values.items() if n not in own or value is not own[n]}
        return ask("launch", exercise, part, given)

    return shape


def _kernel_cell(source: str) -> Cell:
    """As IPython hands it to the magic, from within `%%time` and the like too."""
    transformer: Any = TransformerManager()  # type: ignore[no-untyped-call]
    transformer.cleanup_transforms.insert(0, keep_preamble)
    match ast.parse(transformer.transform_cell(source)).body:
        case [
            ast.Expr(
                ast.Call(
                    ast.Attribute(attr="run_cell_magic"),
                    [ast.Constant(magic), ast.Constant(str(line)), ast.Constant(str(body))],
                )
            )
        ]:
            return Cell.from_magic(line, body) if magic == "kernel" else _kernel_cell(body)
    raise CompileError("the cell does not start with %%kernel")
