"""What kernels and shaders share: copies with other settings, and being pickled by name."""

from __future__ import annotations

import copy
import operator
import pkgutil
import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pickle import PicklingError
from typing import Any, NamedTuple, Self

from playground.runtime.call import Settings

_METHODS = {"backend": "on", "over": "over", "grid": "grid", "block": "block"}  # by setting


class Configurable:
    """It is pickled as a function is, and a copy as the public calls that make it from that."""

    __name__: str
    settings: Settings

    def with_settings(self, **changes: Any) -> Self:
        changed = copy.copy(self)
        changed.settings = replace(self.settings, **changes)
        return changed

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def __deepcopy__(self, memo: object) -> Self:
        return copy.copy(self)

    def __reduce__(self) -> str | tuple[Any, ...]:
        own = min(self._routes([self.__module__]), key=_cost, default=None)
        # Searching every module takes some milliseconds, so it is spared where nothing is better.
        is_best = own and not own.functions and not own.is_alias
        route = own if is_best else min(self._routes([*sys.modules]), key=_cost, default=None)
        if route is None:
            raise PicklingError(
                f"{self.__name__} cannot be pickled: like a function, it needs a name at the top "
                "level of a module"
            )
        if route.changed:
            name, settings = route.changed[0], vars(self.settings)
            call = ["unchecked"] if name == "checked" else [_METHODS[name], settings[name]]
            before = self.with_settings(**{name: vars(route.origin.settings)[name]})
            return operator.methodcaller(*call), (before,)
        if route.origin is not self:
            return copy.copy, (route.origin,)
        if route.module == self.__module__:
            return route.name
        return pkgutil.resolve_name, (f"{route.module}:{route.name}",)

    def _routes(self, modules: Iterable[str]) -> Iterator[_Route]:
        own = vars(self.settings)
        for module in modules:
            for name, origin in [*getattr(sys.modules.get(module), "__dict__", {}).items()]:
                if type(origin) is not type(self) or not self._differs_in_settings(origin):
                    continue
                theirs = vars(origin.settings)
                changed = [each for each in (*_METHODS, "checked") if own[each] is not theirs[each]]
                if any(own[each] is None or own[each] is True for each in changed):
                    continue  # no method takes a setting back
                functions = sum(callable(own[each]) for each in changed)
                is_alias = module != self.__module__ or (
                    module == "__main__" and name != self.__name__
                )
                yield _Route(module, name, origin, changed, functions, is_alias, origin is self)

    def _differs_in_settings(self, other: Self) -> bool:
        """Whether that is all that it may differ in, beside its last results."""
        theirs, fixed = vars(other), vars(self).keys() - {"settings", "last"}
        return all(name in theirs and theirs[name] is vars(self)[name] for name in fixed)


class _Route(NamedTuple):
    """A way to make a kernel in another process: take a named one, and change some settings."""

    module: str
    name: str
    origin: Configurable
    changed: list[str]
    functions: int  # among the changed settings; a lambda cannot be pickled
    is_alias: bool  # the other process may lack it, as one bound under `if __name__ == ...`
    is_itself: bool


def _cost(route: _Route) -> tuple[int, ...]:
    is_private = route.name.startswith("_")  # IPython's `_` soon names something else
    return route.functions, route.is_alias, is_private, len(route.changed), not route.is_itself
