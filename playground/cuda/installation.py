"""Puts this package in the place of `numba.cuda`, and takes it out again."""

from __future__ import annotations

import sys
from collections.abc import MutableMapping
from contextlib import ExitStack
from importlib.util import find_spec
from types import ModuleType
from typing import Any

from playground.compiler.language.cuda_types import TYPES, TYPES_MODULE, from_dtype
from playground.cuda import ufuncs
from playground.cuda.refusals import absence

_MODULES: tuple[str, ...] = ("cuda", "cuda.random", "cuda.cudadrv", "cuda.cudadrv.devicearray")
_MODULES += ("cuda.cudadrv.error",)
_ABSENT = object()
_undoing: list[ExitStack] = []  # one while installed


class _ImportBlocker:
    """Keeps Python from finding the real package's other modules, or ours under their names."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name.startswith("numba.cuda."):
            owner, _, last = name.rpartition(".")
            raise ModuleNotFoundError(absence(owner, last), name=name)


def install() -> None:
    """Makes `numba.cuda` this module, until `uninstall()`. The rest of Numba stays as it is.

    The caller's variables that were imported from the real one are switched too.

    >>> pg.cuda.install()
    numba.cuda is now Kernel Playground's...
    >>> from numba import cuda
    >>> cuda is pg.cuda
    True
    >>> pg.cuda.uninstall()
    numba.cuda is Numba's own again...
    """
    _install(sys._getframe(1).f_globals)


def uninstall() -> None:
    """Gives Numba its own `cuda` back, and the variables that `install` switched.

    >>> pg.cuda.install()
    numba.cuda is now Kernel Playground's...
    >>> pg.cuda.uninstall()
    numba.cuda is Numba's own again...
    """
    if _undoing:
        _undoing.pop().close()
        print("numba.cuda is Numba's own again. Import it anew to use it.")


def load_ipython_extension(ipython: Any) -> None:
    """What `%load_ext playground.cuda` calls."""
    _install(ipython.user_ns)
    ipython.extension_manager.load_extension("playground")


def unload_ipython_extension(ipython: Any) -> None:
    uninstall()


def _install(variables: dict[str, Any]) -> None:
    if _undoing:
        return
    real = {name: sys.modules.get(f"numba.{name}") for name in _MODULES}
    with ExitStack() as undo:
        numba = _prepared_numba(undo) if find_spec("numba") else _stand_in_for_numba(undo)
        for name in _MODULES:
            _replace(undo, sys.modules, f"numba.{name}", sys.modules[f"playground.{name}"])
        _replace(undo, sys.modules, "numba.cuda.types", numba.types)
        _replace(undo, vars(numba), "cuda", sys.modules["playground.cuda"])
        sys.meta_path.insert(0, _ImportBlocker)
        undo.callback(sys.meta_path.remove, _ImportBlocker)
        notes = _switch(undo, variables, real) + _unswitched(variables, real["cuda"])
        _undoing.append(undo.pop_all())
    notice = "numba.cuda is now Kernel Playground's. playground.cuda.uninstall() undoes that."
    print(notice, *notes, sep="\n")


def type_named(name: str) -> object | None:
    """`types` or one of them, for `cuda` to offer. They are Numba's own if it is there."""
    if name != "types" and name not in TYPES:
        return None
    try:
        from numba import types
    except ImportError:
        types = TYPES_MODULE
    found: object = types if name == "types" else getattr(types, name)
    return found


def _prepared_numba(undo: ExitStack) -> Any:
    import numba
    from numba.np.ufunc import GUVectorize, Vectorize

    for maker in (Vectorize, GUVectorize):
        _take_target(undo, maker)
    return numba


def _stand_in_for_numba(undo: ExitStack) -> ModuleType:
    """It has what programs need beside `cuda`: the types, and the decorators for ufuncs."""

    def missing(name: str) -> None:
        if name.startswith("_"):
            raise AttributeError(name)
        raise ImportError(
            f"numba.{name} needs Numba, which is not here. Only numba.cuda, the types and ufuncs "
            'with target="cuda" are.'
        )

    numba, types = ModuleType("numba"), TYPES_MODULE
    vars(numba).update(vectorize=ufuncs.vectorize, guvectorize=ufuncs.guvectorize)
    vars(numba).update(TYPES, types=types, from_dtype=from_dtype, __path__=[], __getattr__=missing)
    for module in (numba, types):
        _replace(undo, sys.modules, module.__name__, module)
    return numba


def _replace(undo: ExitStack, table: MutableMapping[str, Any], key: str, value: object) -> None:
    """Undoing leaves the entry alone if somebody else has changed it since."""
    before = table.get(key, _ABSENT)

    def restore() -> None:
        if table.get(key) is value:
            if before is _ABSENT:
                del table[key]
            else:
                table[key] = before

    table[key] = value
    undo.callback(restore)


def _take_target(undo: ExitStack, maker: Any) -> None:
    """Numba's table of targets takes no second entry for a name, so it is replaced by a copy."""
    original = maker.target_registry
    targets = type(original)({key: made for key, made in original.items() if key != "cuda"})
    for key in original.ondemand.keys() - {"cuda"}:
        targets.ondemand[key] = original.ondemand[key]
    targets["cuda"] = ufuncs.Builder
    maker.target_registry = targets
    undo.callback(setattr, maker, "target_registry", original)


def _switch(
    undo: ExitStack, variables: dict[str, Any], real: dict[str, ModuleType | None]
) -> list[str]:
    counterparts: dict[int, object] = {}
    for name, theirs in real.items():
        if theirs is not None:
            ours = sys.modules[f"playground.{name}"]
            counterparts[id(theirs)] = ours
            for public in vars(theirs).keys() & set(ours.__all__):
                if not isinstance(vars(theirs)[public], int | None):  # these have no identity
                    counterparts[id(vars(theirs)[public])] = getattr(ours, public)
    names = [name for name, value in _public(variables) if id(value) in counterparts]
    for name in names:
        _replace(undo, variables, name, counterparts[id(variables[name])])
    return [f"Imported earlier, and switched too: {', '.join(names)}."] if names else []


def _unswitched(variables: dict[str, Any], real: ModuleType | None) -> list[str]:
    if real is None:
        return []
    made = [
        name
        for name, value in _public(variables)
        if str(type(value).__module__).startswith("numba.cuda.")
    ]
    holders = [
        name
        for name, module in sys.modules.copy().items()
        if type(module) is ModuleType
        and name.partition(".")[0] not in ("numba", "numba_cuda")
        and vars(module).get("cuda") is real
    ]
    notes = {
        "Made by the real Numba-CUDA, so run their definitions again": made,
        "These modules still hold the real one, so install before importing them": holders,
    }
    return [f"{note}: {', '.join(names)}." for note, names in notes.items() if names]


def _public(variables: dict[str, Any]) -> list[tuple[str, Any]]:
    """The variables less those with a leading underscore, in which IPython keeps its history."""
    return [(name, value) for name, value in variables.items() if not name.startswith("_")]
