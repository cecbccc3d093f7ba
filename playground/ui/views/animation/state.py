"""Saves what a function can reach, so that Reset can undo what it changed and nothing else.

Nothing is watched during a step. Instead, before a cell runs, each part that differs from its copy
is marked as changed by the steps. After the cell, the other parts are copied again, so what the
cell did to them stays.
"""

from __future__ import annotations

import dis
import random
import sys
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from types import (
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

import numpy as np

from playground.compiler.diagnostics import LaunchError
from playground.devices import host_memory
from playground.runtime import foreign
from playground.tensors.elementwise import build
from playground.tensors.graph import COPY
from playground.tensors.storage import Stored
from playground.tensors.tensor import Tensor

_SHARE, _MOST_BYTES = 1 / 4, 4 << 30
_MOST_PARTS = 200_000
_UNSET = object()
_IMMUTABLE = (int, float, complex, str, bytes, np.generic, type(None))


class _Part(ABC):
    """One thing that can change, and its value at the start."""

    start: Any = None
    changed = False  # by a step

    def __init__(self, owner: Any, name: Any = None) -> None:
        self.owner, self.name = owner, name
        self.key: Hashable = type(self), id(owner), name

    @abstractmethod
    def read(self) -> Any: ...

    @abstractmethod
    def restore(self) -> None: ...

    def differs(self) -> bool:
        return bool(self.read() != self.start)

    def contents(self) -> Iterable[object]:
        """What it leads to at the start."""
        return ()


class _Variable(_Part):
    left: object = _UNSET  # its value after the last step before a cell

    def differs(self) -> bool:
        return self.read() is not self.start

    def contents(self) -> Iterable[object]:
        return [self.start]


class _Item(_Variable):
    def read(self) -> Any:
        return self.owner.get(self.name, _UNSET)

    def restore(self) -> None:
        if self.start is _UNSET:
            self.owner.pop(self.name, None)
        else:
            self.owner[self.name] = self.start


class _Attribute(_Variable):
    def read(self) -> Any:
        try:
            return getattr(self.owner, self.name)
        except (AttributeError, ValueError):  # the second is an empty closure cell's
            return _UNSET

    def restore(self) -> None:
        if self.start is not _UNSET:
            setattr(self.owner, self.name, self.start)
        elif self.differs():
            delattr(self.owner, self.name)


class _Keys(_Part):
    def read(self) -> Any:
        return set(self.owner)

    def restore(self) -> None:
        for key in self.read() - self.start:
            del self.owner[key]

    def contents(self) -> Iterable[object]:
        return [_Item(self.owner, key) for key in self.start]


class _Collection(_Part):
    def read(self) -> Any:
        return list(self.owner)

    def differs(self) -> bool:
        return [*map(id, self.owner)] != [*map(id, self.start)]

    def restore(self) -> None:
        self.owner.clear()
        (self.owner.update if isinstance(self.owner, set) else self.owner.extend)(self.start)

    def contents(self) -> Iterable[object]:
        return list(self.start)


class _Array(_Part):
    def __init__(self, array: Any, source: object) -> None:
        """`source` is the array, or the other library's object of which it is a view."""
        super().__init__(array, source)
        self.key = _Array, id(source)

    def read(self) -> Any:
        return self.owner.copy()

    def differs(self) -> bool:
        return bool(self.owner.tobytes() != self.start.tobytes())

    def restore(self) -> None:
        self.owner[...] = self.start
        foreign.note_write(self.owner)


class _Tensor(_Part):
    """Its copy is a pending node that nothing computes, so it stays on the device.

    While that reads the storage's node, any write gives the storage a new one. So no kernel is
    needed to tell whether it was written.
    """

    def __init__(self, tensor: Stored) -> None:
        super().__init__(tensor)
        self.key = _Tensor, id(tensor.storage), tensor.layout
        self._node = tensor.storage.node

    def read(self) -> Any:
        return build(COPY, [self.owner.node], self.owner.dtype)

    def differs(self) -> bool:
        return self.owner.storage.node is not self._node

    def restore(self) -> None:
        Tensor.__setitem__(self.owner, ..., Tensor.holding(self.start))


class _Random(_Part):
    def __init__(self, owner: object, get: Callable[[], Any], put: Callable[[Any], None]) -> None:
        super().__init__(owner)
        self._get, self._put = get, put

    def read(self) -> Any:
        return self._get()

    def differs(self) -> bool:
        with np.printoptions(threshold=sys.maxsize):  # some states hold arrays
            return repr(self.read()) != repr(self.start)

    def restore(self) -> None:
        self._put(self.start)


class SavedState:
    """The variables, arrays and objects that these functions lead to."""

    def __init__(self, *functions: Callable[..., object]) -> None:
        self.refusal = ""  # why nothing can be restored
        self.has_iterators = False  # which cannot be rewound
        self._functions = functions
        self._packages = {_package(getattr(each, "__module__", None)) for each in functions}
        self._parts: dict[Hashable, _Part] = {}
        self._is_current = False

    def before_step(self) -> None:
        if not self._is_current and not self.refusal:
            self._save()
            self._is_current = True

    def before_cell(self) -> None:
        if self._is_current:
            self._is_current = False
            for part in self._parts.values():
                part.changed = part.changed or part.differs()
                if isinstance(part, _Variable):
                    part.left = part.read()

    def restore(self) -> None:
        self.before_step()
        for part in [each for each in self._parts.values() if each.changed or each.differs()]:
            part.restore()
        self._parts, self._is_current = {}, False

    def variable_of(self, value: object) -> Callable[[], object] | None:
        """Reads the one variable that held this value at the start, or the one that has changed."""
        variables = (part for part in self._parts.values() if isinstance(part, _Variable))
        found = [each for each in variables if each.start is value]
        found = [each for each in found if each.differs()] or found
        return found[0].read if len(found) == 1 else None

    def _save(self) -> None:
        earlier, self._parts = self._parts, {}
        earlier = {key: part for key, part in earlier.items() if _keeps_start(part)}
        room = budget = host_memory.budget(_SHARE, _MOST_BYTES)
        seen: dict[int, object] = {}
        pending: list[object] = [*self._functions]
        while pending:
            thing = pending.pop()
            if isinstance(thing, _IMMUTABLE) or id(thing) in seen:
                continue
            if not isinstance(thing, _Part):
                seen[id(thing)] = thing
                pending += self._inside(thing)
            elif (key := thing.key) not in self._parts:
                room -= thing.owner.nbytes if isinstance(thing, _Array) else 0
                if room < 0 or len(self._parts) == _MOST_PARTS:
                    most = f"{budget >> 20:,} MiB" if room < 0 else f"{_MOST_PARTS:,} objects"
                    self.refusal = f"Reset is off, since the step uses more than {most}."
                    self._parts = {}
                    return
                self._parts[key] = part = earlier.get(key, thing)
                if part is thing:
                    part.start = part.read()
                pending += part.contents()

    def _inside(self, thing: Any) -> Iterator[object]:
        """The parts of a thing, and the other things that it always leads to."""
        match thing:
            case np.ndarray():
                yield from [_Array(thing, thing)] * thing.flags.writeable
            case Tensor():
                yield from map(_Tensor, thing.leaves * (thing.writable and not thing.is_scalar))
            case np.random.Generator():
                bits = thing.bit_generator
                yield _Random(bits, lambda: bits.state, partial(setattr, bits, "state"))
            case np.random.RandomState():
                yield _Random(thing, partial(thing.get_state, legacy=False), thing.set_state)
            case random.Random() if not isinstance(thing, random.SystemRandom):
                yield _Random(thing, thing.getstate, thing.setstate)
            case dict():
                yield _Keys(thing)
            case list() | set() | deque():
                yield _Collection(thing)
            case tuple() | frozenset():
                yield from thing
            case partial():
                yield from (thing.func, thing.args, thing.keywords)
            case MethodType():
                yield from (thing.__self__, thing.__func__)
            case staticmethod() | classmethod():
                yield thing.__func__
            case property():
                yield from (thing.fget, thing.fset)
            case FunctionType():
                yield from self._inside_function(thing)
            case type() if self._is_users(thing.__module__):
                yield from thing.__bases__
                for name, value in vars(thing).items():
                    if hasattr(type(value), "__get__"):
                        yield value
                    elif not name.startswith("__"):
                        yield _Attribute(thing, name)
            case SimpleNamespace():
                yield vars(thing)
            case _ if self._is_users(type(thing).__module__):
                yield from (type(thing), getattr(thing, "__dict__", None))
                for kind in type(thing).__mro__:
                    members = vars(kind).items()
                    slots = (name for name, each in members if type(each) is MemberDescriptorType)
                    yield from (_Attribute(thing, name) for name in slots)
            case _ if hasattr(type(thing), "__dlpack__"):
                with suppress(LaunchError):
                    if (view := foreign.as_array(thing, "it")).flags.writeable:
                        yield _Array(view, thing)
            case Iterator() if not hasattr(thing, "fileno"):
                self.has_iterators = True

    def _inside_function(self, function: FunctionType) -> Iterator[object]:
        if not self._is_users(function.__globals__.get("__name__")):
            yield getattr(function, "__wrapped__", None)
            return
        yield from (function.__defaults__, function.__kwdefaults__, vars(function))
        yield from (_Attribute(cell, "cell_contents") for cell in function.__closure__ or ())
        for code in _with_nested(function.__code__):
            for name in {op.argval for op in dis.get_instructions(code) if "_GLOBAL" in op.opname}:
                yield _Item(function.__globals__, name)
                module = function.__globals__.get(name)
                if isinstance(module, ModuleType) and self._is_users(module.__name__):
                    names = vars(module).keys() & code.co_names
                    yield from (_Item(vars(module), each) for each in names)

    def _is_users(self, module: str | None) -> bool:
        """A library's own state, such as a cache or an open file, is never put back."""
        package = _package(module)
        if package == "playground" or (
            package != "__main__" and package in sys.stdlib_module_names
        ):
            return False
        path = getattr(sys.modules.get(package), "__file__", None) or ""
        is_installed = "site-packages" in path or "dist-packages" in path
        return package in self._packages or not is_installed


def _keeps_start(part: _Part) -> bool:
    """A variable that a cell has assigned starts again from its new value."""
    return part.changed and (not isinstance(part, _Variable) or part.read() is part.left)


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _with_nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_nested(constant)
