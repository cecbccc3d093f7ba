"""What names mean in flags and in parameter defaults."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from types import ModuleType
from typing import Any

from playground.compiler.language import NAMES
from playground.runtime.base_kernel import BaseKernel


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
