"""Gives the user back the variables that the definitions of a failed cell have replaced."""

from __future__ import annotations

import re
import unicodedata
from types import FunctionType

from playground.compiler.diagnostics import CompileError
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import Kernel
from playground.ui.notebook.cell import NAME_PREFIX, Cell
from playground.ui.notebook.scope import Scope

_DEFINED = re.compile(r"\b(?:def|class|fn)\s+(\w+)")  # the cell may not be valid Python or WGSL


class Rollback:
    """Made before the cell runs. Plain assignments stay, as they do in any cell that raises."""

    def __init__(self, cell: Cell, scope: Scope) -> None:
        self._variables, self._kernel = scope.variables, cell.kernel_name or ""
        written = _DEFINED.findall(cell.source.text)
        names = {*written, *(unicodedata.normalize("NFKC", name) for name in written)}
        held = {name: scope.variables[name] for name in sorted(names) if scope.defines(name)}
        self._before = {
            name: value
            for name, value in held.items()
            if not _is_older_version(name, value, is_kernel=name == self._kernel)
        }

    def replaced(self) -> dict[str, object]:
        """What the user has lost so far."""
        return {n: old for n, old in self._before.items() if self._variables.get(n) is not old}

    def restore(self) -> list[str]:
        replaced, kernel = self.replaced(), self._kernel
        self._variables.update(replaced)
        if replaced and isinstance(self._variables.get(kernel), Kernel):
            # It would take what has been put back for its helpers.
            message = f"{kernel} is not defined, because its cell failed"
            failure = CompileError(message, hint="Mend that cell and run it again.")
            self._variables[kernel] = Kernel.failed(kernel, failure)
        return list(replaced)


def _is_older_version(name: str, value: object, is_kernel: bool) -> bool:
    """Whether it is what a kernel cell makes, which the next run is meant to replace."""
    if is_kernel or isinstance(value, BaseKernel):
        return isinstance(value, BaseKernel)
    if isinstance(value, type):
        return (value.__module__, value.__name__) == ("__main__", name)
    is_numba = type(value).__module__.startswith("numba.")
    function = getattr(value, "py_func", None) if is_numba else value
    return isinstance(function, FunctionType) and function.__code__.co_filename.startswith(
        NAME_PREFIX
    )
