"""Steps, resets and draws the user's simulation. It knows nothing of pages."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from playground.runtime.base_kernel import BaseKernel
from playground.ui.views.animation.controls import infer_control
from playground.ui.views.animation.frames import Frame, Limits, make_frame
from playground.ui.views.animation.state import SavedState


class Pointer(NamedTuple):
    """The element `[y, x]` that was last pointed at. For a line, `y` is a value on its scale."""

    x: int
    y: Any
    pressed: bool


class Simulation:
    def __init__(
        self,
        step: Callable[..., object],
        show: Any,
        limits: Limits | None,
        controls: Mapping[str, object],
    ) -> None:
        signature = _signature(step)
        defaults = {name: each.default for name, each in signature.parameters.items()}
        self.name = str(getattr(step, "__name__", "step"))
        self.has_pointer = "pointer" in defaults
        _check_names(self.name, signature, controls)
        self.controls = {n: infer_control(n, v, defaults.get(n)) for n, v in controls.items()}
        self.count = 0  # of steps since the start
        self.state = SavedState(step, show) if callable(show) else SavedState(step)
        self._step, self._show, self._limits = step, show, _checked_limits(limits)
        self.frame: Frame = self._drawn(None)

    def step(self, across: float = 0.5, down: float = 0.5, pressed: bool = False) -> None:
        """The pointer's place is given as shares of the picture's width and height."""
        arguments = {name: control.value for name, control in self.controls.items()}
        if self.has_pointer:
            arguments["pointer"] = self._pointer(across, down, pressed)
        self.state.before_step()
        self._step(**arguments)
        self.count += 1
        if self.count == 1 and not callable(self._show):
            # After `u = u + du` or a swap, it is the variable that was meant.
            self._show = self.state.variable_of(self._show) or self._show
        self.draw()

    def reset(self) -> None:
        self.state.restore()
        self.count = 0
        self.frame = self._drawn(None)

    def draw(self) -> None:
        self.frame = self._drawn(self.frame.limits)

    def _drawn(self, last: Limits | None) -> Frame:
        return make_frame(self._show() if callable(self._show) else self._show, self._limits, last)

    def _pointer(self, across: float, down: float, pressed: bool) -> Pointer:
        shape, (low, high) = self.frame.shape, self.frame.limits
        if len(shape) == 1:
            return Pointer(_index(across, shape[0]), high * (1 - down) + low * down, pressed)
        return Pointer(_index(across, shape[1]), _index(down, shape[0]), pressed)


def _index(share: float, length: int) -> int:
    return min(max(int(share * length), 0), length - 1)


def _signature(step: object) -> inspect.Signature:
    if isinstance(step, BaseKernel):
        call = f"{step.__name__}({', '.join(step.parameter_names)})"
        raise TypeError(f"step must be a function that launches the kernel, as in lambda: {call}")
    if not callable(step):
        hint = ". Pass the function itself, with no brackets after it" * (step is None)
        raise TypeError(f"step must be a function, not {type(step).__name__}{hint}")
    if inspect.isgeneratorfunction(step) or inspect.iscoroutinefunction(step):
        raise TypeError("step must be a plain function that makes one step, with no yield or async")
    return inspect.signature(step)


def _check_names(name: str, signature: inspect.Signature, controls: Mapping[str, object]) -> None:
    if "pointer" in controls:
        raise TypeError("pointer cannot be a control: a parameter of that name gets the pointer")
    given = [*controls, *signature.parameters.keys() & {"pointer"}]
    try:
        signature.bind(**dict.fromkeys(given))
    except TypeError as error:
        raise TypeError(
            f"{name}{signature} does not fit the controls: {error}. Each control is passed by "
            "name, and each parameter but pointer needs a control or a default, as in "
            "pg.animate(step, u, dt=0.1)."
        ) from None


def _checked_limits(limits: Any) -> Limits | None:
    if limits is None:
        return None
    try:
        low, high = map(float, limits)
    except (TypeError, ValueError):
        low = high = math.nan
    if not -math.inf < low < high < math.inf:
        raise ValueError(f"limits must be (low, high), finite and with low < high, not {limits!r}")
    return low, high
