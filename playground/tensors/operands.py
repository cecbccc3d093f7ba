"""Turns what users combine with tensors into nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from playground.compiler.frontend.captures import element_type
from playground.compiler.ir.types import type_of_dtype
from playground.runtime.device_array import DeviceArray
from playground.runtime.foreign import as_array, is_foreign
from playground.runtime.layout import check_plain
from playground.tensors import places
from playground.tensors.elementwise import Operand, Unsupported
from playground.tensors.graph import Node
from playground.tensors.storage import Stored


def host_array(data: ArrayLike) -> NDArray[Any]:
    if isinstance(data, np.ndarray):
        check_plain(data, "the data", None)
    lends = is_foreign(data) and not isinstance(data, list)
    array = np.asarray(as_array(data, "the data") if lends else data)
    element_type(array.dtype, "the data", None)
    return array


def uploaded(array: NDArray[Any], place: places.Place) -> Node:
    return Node.holding(DeviceArray.holding(places.home(place, array.nbytes), array), place)


def place_among(things: Sequence[object]) -> places.Place:
    """That of the tensors among them, else the default."""
    found = [thing.storage.node.place for thing in things if isinstance(thing, Stored)]
    return places.meeting(found) if found else places.place_named(None)


def operands(things: Sequence[object]) -> list[Operand]:
    """Arrays are copied to the tensors' device now, so a later change to one has no effect."""
    return [thing.node if isinstance(thing, Stored) else _other(thing, things) for thing in things]


def _other(thing: object, beside: Sequence[object]) -> Operand:
    if type(thing) is float or type(thing) is int:
        return thing
    plain = type(thing) in (np.ndarray, np.memmap)
    if not (plain or isinstance(thing, int | float | np.generic | list | tuple | range)):
        # A mask, a unit or an index has a meaning that only its own library knows.
        raise Unsupported(f"a tensor does not combine with {type(thing).__name__}")
    array = np.asarray(thing)
    if type_of_dtype(array.dtype) is None:
        raise Unsupported(f"a tensor cannot hold {array.dtype}")
    number: Any = array[()]
    return uploaded(array, place_among(beside)) if array.ndim else number
