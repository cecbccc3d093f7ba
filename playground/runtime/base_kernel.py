"""What GPU code in any language shares: the methods that configure a launch, and pickling."""

from __future__ import annotations

import abc
import copy
import operator
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import replace
from os import PathLike
from pathlib import Path
from pickle import PicklingError
from typing import Any, NamedTuple, Self

from playground.compiler.diagnostics import KernelError
from playground.compiler.lowering.signature import Parameter
from playground.devices import registry
from playground.runtime import exporter
from playground.runtime.launchable import Feature, Launchable

_METHODS = {"backend": "on", "over": "over", "grid": "grid", "block": "block"}  # by setting


class BaseKernel(Launchable):
    """GPU code and how to launch it. Its methods return a changed copy, and chain in any order.

    It is pickled by name, as a function is. A configured copy is pickled as the method calls that
    make it from a kernel with a name.
    """

    is_kernel = True  # so that a kernel named like a built-in of the language does not hide it
    last: Any = None  # the result of its cell's latest run

    @property
    @abc.abstractmethod
    def parameters(self) -> Sequence[Parameter]: ...

    @abc.abstractmethod
    def __call__(self, /, *args: object, **kwargs: object) -> None: ...

    @property
    def parameter_names(self) -> Sequence[str]:
        return [parameter.name for parameter in self.parameters]

    @property
    def comptime_parameters(self) -> Set[str]:
        return {parameter.name for parameter in self.parameters if parameter.comptime}

    def fields_of(self, struct: str, value: object) -> Mapping[str, object]:
        """What this value for one of its `structs` gives the parameters of the fields."""
        return {}

    def with_structs(self, values: Mapping[str, object]) -> dict[str, object]:
        """The values, with each struct brought up to date with the parameters of its fields."""
        return dict(values)

    def without_placeholders(self, values: Mapping[str, object]) -> dict[str, object]:
        """The values, less each None that only marks a parameter as optional."""
        return dict(values)

    def on(self, backend: str) -> Self:
        """Runs on this back end, and never on another.

        `pg.backends()` lists the names.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> double.on("sim")(x, y)
        >>> print(y)
        [2. 4. 6.]
        """
        if registry.check_name(backend) not in self.backends:
            self.require("on")
        return self.with_settings(backend=backend)

    def over(self, *shape: object) -> Self:
        """Covers this shape, in NumPy's order. It may be a function of the parameters.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> double.over(lambda x: x.size - 1)(x, y)
        >>> print(y)
        [2. 4. 0.]
        """
        return self.with_settings(over=_one(shape))

    def grid(self, *blocks: object) -> Self:
        """Runs this many blocks, in x, y, z order. It may be a function of the parameters.

        >>> @pg.kernel
        ... def mark(y):
        ...     y[pg.block_idx.x] = 1
        >>> mark.grid(3).block(1)(y := np.zeros(4, np.int32))
        >>> print(y)
        [1 1 1 0]
        """
        return self.with_settings(grid=_one(blocks))

    def block(self, *threads: object) -> Self:
        """Gives each block these threads, in x, y, z order, or a function of the parameters.

        >>> @pg.kernel
        ... def number(y):
        ...     y[pg.global_idx.x] = pg.block_idx.x
        >>> number.block(2)(y := np.zeros(6, np.int32))
        >>> print(y)
        [0 0 1 1 2 2]
        """
        self.require("block")
        return self.with_settings(block=_one(threads))

    def unchecked(self) -> Self:
        """Drops all bounds checks. A wrong index may then crash the process.

        A WGSL shader drops its loop budget too, and keeps wgpu's own checks.

        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> double.unchecked()(x, y)
        >>> print(y)
        [2. 4. 6.]
        """
        return self.with_settings(checked=False)

    def export(self, path: str | PathLike[str], /, *args: object, **kwargs: object) -> Path:
        """Writes this launch as a file that stands alone, and gives its path. No argument changes.

        The suffix chooses: `.html` is a page that runs on its reader's GPU, `.cu` a CUDA C program
        with a self-test, and `.wgsl` a shader. `unordered` names outputs whose order is free.

        >>> import tempfile
        >>> @pg.kernel
        ... def double(x, y):
        ...     y[pg.index()] = 2 * x[pg.index()]
        >>> x, y = np.float32([1, 2, 3]), np.zeros(3, np.float32)
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     "launch_double(" in double.export(f"{folder}/double.cu", x, y).read_text()
        True
        """
        try:
            return exporter.export(self, path, args, kwargs)
        except KernelError as error:
            raise error.with_traceback(None) from None

    def for_values(self, values: Mapping[str, object]) -> Self:
        """Itself, with whatever else than its launch's shape depends on the arguments settled."""
        return self

    def configured(self, grid: object = None, block: object = None, over: object = None) -> Self:
        """With those of the three that are not None."""
        kernel = self if grid is None else self.grid(grid)
        kernel = kernel if block is None else kernel.block(block)
        return kernel if over is None else kernel.over(over)

    def require(self, feature: Feature) -> None:
        if error := self.refusal(feature):
            raise error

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
        # Searching every module takes milliseconds, so skip it if this route cannot be beaten.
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
        """Whether the two are the same but for their settings and their last results."""
        theirs, fixed = vars(other), vars(self).keys() - {"settings", "last"}
        return all(name in theirs and theirs[name] is vars(self)[name] for name in fixed)


def _one(sizes: tuple[object, ...]) -> object:
    return sizes[0] if len(sizes) == 1 else sizes


class _Route(NamedTuple):
    """A way to make a kernel in another process: take a named one, and change some settings."""

    module: str
    name: str
    origin: BaseKernel
    changed: list[str]
    functions: int  # among the changed settings; a lambda cannot be pickled
    is_alias: bool  # the other process may lack it, as one bound under `if __name__ == ...`
    is_itself: bool


def _cost(route: _Route) -> tuple[int, ...]:
    is_private = route.name.startswith("_")  # IPython's `_` soon names something else
    return route.functions, route.is_alias, is_private, len(route.changed), not route.is_itself
