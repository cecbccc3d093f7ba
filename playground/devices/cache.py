"""A cache of bounded size."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_Value = TypeVar("_Value")


class Cache(Generic[_Key, _Value]):
    """Drops the least recently used entry when it is full."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._entries: OrderedDict[_Key, _Value] = OrderedDict()
        # A look-up for launches: it runs no Python code, and so does not mark the entry as used.
        self.peek: Callable[[_Key], _Value | None] = self._entries.get

    def __contains__(self, key: _Key) -> bool:
        return key in self._entries

    def put(self, key: _Key, value: _Value) -> None:
        self._entries[key] = value
        if len(self._entries) > self._size:
            self._entries.popitem(last=False)

    def get(self, key: _Key, make: Callable[[], _Value]) -> _Value:
        # Popping and putting back stays right when several threads share the cache.
        try:
            value = self._entries.pop(key)
        except KeyError:
            value = make()
        self.put(key, value)
        return value

    def values(self) -> list[_Value]:
        return list(self._entries.values())

    def clear(self) -> None:
        self._entries.clear()
