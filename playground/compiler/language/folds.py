"""Reductions over anything that a loop can run over, in the kernel language.

Each has one loop `for item in items`. For a generator, `frontend/closures.py` puts the generator's
own clauses in the place of that line, so these call nothing but built-ins and their parameters.
"""

from __future__ import annotations

from typing import Any


def total(items: Any, result: Any) -> Any:
    for item in items:
        result = result + item
    return result


def compensated_total(items: Any, result: Any) -> Any:
    """Neumaier's sum."""
    lost = result
    for item in items:
        new = result + item
        lost = lost + (result - new + item if abs(result) >= abs(item) else item - new + result)
        result = new
    return result + lost if lost == lost else result


def product(items: Any, result: Any) -> Any:
    for item in items:
        result = result * item
    return result


def find(items: Any, wanted: Any) -> Any:
    """`any` looks for a true item, and `all` for a false one."""
    for item in items:
        if bool(item) == wanted:
            return wanted
    return not wanted


def extreme(items: Any, choose: Any, default: Any) -> Any:
    found = False
    for item in items:
        if not found:
            best, found = item, True
        best = choose(best, item)
    if default is None:
        assert found, "there are no items to choose from"
    elif not found:
        return default
    return best


def extreme_by(items: Any, key: Any, beats: Any, default: Any) -> Any:
    found = False
    for item in items:
        score = key(item)
        if not found:
            best, best_score, found = item, score, True
        if beats(score, best_score):
            best, best_score = item, score
    if default is None:
        assert found, "there are no items to choose from"
    elif not found:
        return default
    return best


def position_of_extreme(items: Any, beats: Any) -> Any:
    """As in NumPy, the first NaN wins."""
    assert len(items) > 0, "there are no items to choose from"
    best, position = items[0], 0
    for k, item in enumerate(items):
        if beats(item, best) or (item != item and best == best):
            best, position = item, k
    return position


def collect(items: Any, keep: Any) -> None:
    for item in items:
        keep(item)
