"""The inputs of an animation, inferred from the values that `pg.animate` is given."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from playground.tools.comparison.arguments import slider_stops

_STEPS, _MOST_STOPS = 100, 10_000
_FORMS = "a number, a bool, (low, high), (low, high, step) or a list of choices"


@dataclass
class Control:
    name: str
    kind: Literal["checkbox", "integer", "float", "menu"]
    setting: Any  # as the page has it, which for a menu is the place of the choice
    options: Sequence[Any] = ()  # a slider's stops, or a menu's choices

    @property
    def value(self) -> Any:
        return self.options[self.setting] if self.kind == "menu" else self.setting

    def set(self, setting: Any) -> None:
        """JSON does not tell 2.0 from 2, and a kernel would."""
        self.setting = {"checkbox": bool, "float": float}.get(self.kind, int)(setting)

    def described(self) -> dict[str, Any]:
        """See `Control` in protocol.ts."""
        options = self.options
        if self.kind == "menu":
            options = [str(getattr(option, "__name__", option)) for option in options]
        return {"name": self.name, "kind": self.kind, "options": list(options)}


def infer_control(name: str, given: Any, default: Any) -> Control:
    """A range or a list starts at the `default` of the step's parameter, if it has that."""
    given, default = _plain(given), _plain(default)
    if isinstance(given, bool):
        return Control(name, "checkbox", given)
    if _is_number(given):
        return _slider(name, given, slider_stops(given, comptime=False))
    if isinstance(given, list) and given:
        same = (type(each) is type(default) and np.array_equal(each, default) for each in given)
        return Control(name, "menu", next((at for at, s in enumerate(same) if s), 0), [*given])
    if isinstance(given, tuple) and len(given) in (2, 3):
        numbers = [*map(_plain, given)]
        if all(map(_is_number, numbers)):
            stops = _range_stops(name, *numbers)
            if not (_is_number(default) and numbers[0] <= default <= numbers[1]):
                return _slider(name, stops[(len(stops) - 1) // 2], stops)
            start = float(default) if isinstance(stops[0], float) else default
            return _slider(name, start, sorted({start, *stops}))
    shown = repr(given) if isinstance(given, int | float | str) else f"a {type(given).__name__}"
    raise TypeError(
        f"the control {name} is {shown}, but it must be {_FORMS}. Numbers must be finite and "
        "below 2**53. The step can read anything else from a variable."
    )


def _slider(name: str, value: float, stops: Sequence[float]) -> Control:
    return Control(name, "integer" if isinstance(value, int) else "float", value, stops)


def _range_stops(name: str, low: float, high: float, step: float | None = None) -> list[float]:
    are_whole = all(isinstance(each, int | None) for each in (low, high, step))
    if step is None:
        step = -((low - high) // (10 * _STEPS)) if are_whole else (high - low) / _STEPS
    if low >= high or step <= 0 or (high - low) / step > _MOST_STOPS:
        raise ValueError(
            f"the control {name} needs low < high, and a positive step that gives at most "
            f"{_MOST_STOPS:,} values"
        )
    stops = [low + at * step for at in range(math.floor((high - low) / step + 1e-9) + 1)]
    digits = 9 - math.floor(math.log10(step))  # so that a stop is 0.3, not 0.30000000000000004
    return stops if are_whole else [round(float(stop), digits) for stop in stops]


def _plain(value: Any) -> Any:
    if isinstance(value, np.floating):
        return float(str(value))
    return value.item() if isinstance(value, np.generic) else value


def _is_number(value: object) -> bool:
    """Whether JSON can carry it exactly."""
    return isinstance(value, int | float) and abs(value) < 2**53
