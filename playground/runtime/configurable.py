"""What kernels and shaders share: copies with other settings, and being pickled by name."""

from __future__ import annotations

import copy
import operator
import sys
from dataclasses import replace
from pickle import PicklingError
from typing import Any, Self

from playground.runtime.call import Settings

_METHODS = {"backend": "on", "over": "over", "grid": "grid", "block": "block"}  # by setting


class Configurable:
    """It is pickled as a function is, and a copy as the public calls that make it from that."""

    __name__: str
    _settings: Settings

    def _with(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed._settings = replace(self._settings, **changes)
        return changed

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def __reduce__(self) -> str | tuple[Any, ...]:
        names = getattr(sys.modules.get(self.__module__), "__dict__", {})
        related = {name: value for name, value in names.items() if self._differs_in_settings(value)}
        for name, value in related.items():
            if value is self:
                return str(name)
        for origin in related.values():
            if reduced := self._made_from(origin):
                return reduced
        raise PicklingError(
            f"{self.__name__} cannot be pickled: like a function, it needs a name at the top level "
            f"of its module, {self.__module__}"
        )

    def _differs_in_settings(self, other: object) -> bool:
        """Whether that is all that it may differ in, beside its last results."""
        theirs = vars(other) if type(other) is type(self) else {}
        fixed = vars(self).keys() - {"_settings", "last"}
        return all(name in theirs and theirs[name] is vars(self)[name] for name in fixed)

    def _made_from(self, origin: Self) -> tuple[Any, ...] | None:
        """The last of the calls that lead from the origin to this, if any do."""
        own, theirs = vars(self._settings), vars(origin._settings)
        changed = [name for name in (*_METHODS, "checked") if own[name] is not theirs[name]]
        if not changed:
            return copy.copy, (origin,)
        if any(own[name] is None or own[name] is True for name in changed):
            return None  # no method takes a setting back
        name = changed[0]
        arguments = ["unchecked"] if name == "checked" else [_METHODS[name], own[name]]
        return operator.methodcaller(*arguments), (self._with(**{name: theirs[name]}),)
