"""Finds the arrays that a result keeps alive, on the host and on a device."""

from __future__ import annotations

import gc
from functools import partial
from types import CellType, FunctionType

import numpy as np

from playground.tensors.tensor import Tensor
from playground.tools.comparison.copies import is_array_object

_NUMBER_BYTES = 32  # of a Python number and its place in a list
_CONTAINERS = tuple, list, dict, partial, CellType
# Objects of other packages hold no results, or lead to all the notebook's variables.
_OURS = (
    "playground.tools.comparison.",
    "playground.tools.checking.checkup",
    "playground.ui.views.heatmaps.sheets",
)

Footprint = dict[int, int]  # bytes, by the id of their owner, so that shared ones count once


def footprint(*roots: object) -> Footprint:
    sizes: Footprint = {}
    pending, seen = list(roots), set()
    while pending:
        if id(value := pending.pop()) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, np.ndarray):
            while isinstance(value.base, np.ndarray):
                value = value.base
            sizes[id(value)] = value.nbytes
        elif isinstance(value, Tensor):
            sizes[id(value.storage)] = value.storage.node.nbytes
        elif isinstance(value, list) and value and isinstance(value[0], int | float):
            sizes[id(value)] = _NUMBER_BYTES * len(value)
        elif isinstance(value, FunctionType):
            pending += value.__closure__ or ()
        elif isinstance(value, _CONTAINERS) or str(type(value).__module__).startswith(_OURS):
            pending += gc.get_referents(value)
        elif is_array_object(value):
            sizes[id(value)] = getattr(value, "nbytes", 0)
    return sizes
