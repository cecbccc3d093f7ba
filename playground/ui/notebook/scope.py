"""The notebook's variables: what names mean in a cell, and how a failed cell is undone."""

from __future__ import annotations

import builtins
import re
import unicodedata
from collections.abc import Iterable
from types import FunctionType, ModuleType
from typing import Any

from playground.compiler.diagnostics import CompileError
from playground.compiler.language import NAMES
from playground.runtime.base_kernel import BaseKernel
from playground.runtime.kernel import Kernel
from playground.ui.notebook.cell import NAME_PREFIX, Cell

_DEFINED = re.compile(r"\b(?:def|class|fn)\s+(\w+)")  # the cell may not be valid Python or WGSL


class Scope:
    """The notebook's variables, then Python's built-ins, then the language's names."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell

    @property
    def variables(self) -> dict[str, Any]:
        variables: dict[str, Any] = self._shell.user_ns
        return variables

    def defines(self, name: str) -> bool:
        """Whether the user has such a variable; IPython's own, like `Out` and `exit`, are not."""
        hidden = self._shell.user_ns_hidden
        return name in self.variables and not (
            name in hidden and hidden[name] is self.variables[name]
        )

    def holds_data(self, name: str) -> bool:
        """Whether the variable can be a run-time argument, as a kernel or a module cannot."""
        return self.defines(name) and not isinstance(self.variables[name], BaseKernel | ModuleType)

    def language_names(self, names: Iterable[str]) -> dict[str, object]:
        """Those of the names that mean the language's here. A kernel hides none of them."""
        return {
            name: NAMES[name]
            for name in names
            if name in NAMES
            and not hasattr(builtins, name)
            and (name not in self.variables or isinstance(self.variables[name], BaseKernel))
        }

    def look_up(self, names: frozenset[str]) -> dict[str, object]:
        found = {name: self.variables[name] for name in names if name in self.variables}
        return found | self.language_names(names)


class Rollback:
    """Restores the variables that a failed cell's definitions replaced. It is made before the cell.

    Plain assignments stay, as they do in any cell that raises.
    """

    def __init__(self, cell: Cell, scope: Scope) -> None:
        self._variables, self._kernel = scope.variables, cell.kernel_name or ""
        written = [*_DEFINED.findall(cell.source.text), *cell.c_kernel_names]
        names = {*written, *(unicodedata.normalize("NFKC", name) for name in written)}
        held = {name: scope.variables[name] for name in sorted(names) if scope.defines(name)}
        self._before = {
            name: value
            for name, value in held.items()
            if not _is_older_version(name, value, is_kernel=name == self._kernel)
        }

    def replaced(self) -> dict[str, object]:
        """The earlier values of the variables that the cell has replaced so far."""
        return {n: old for n, old in self._before.items() if self._variables.get(n) is not old}

    def restore(self) -> list[str]:
        replaced, kernel = self.replaced(), self._kernel
        self._variables.update(replaced)
        if replaced and isinstance(self._variables.get(kernel), Kernel):
            # The kernel would otherwise call the restored variables in place of its helpers.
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
