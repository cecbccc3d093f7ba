"""ipywidgets controls for a kernel's scalar and `Comptime` parameters."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import ipywidgets  # type: ignore[import-untyped, unused-ignore]

from playground.tools.comparison.arguments import slider_stops
from playground.tools.comparison.report import Control

_EXACT_IN_BROWSER = 2**53


class Controls:
    """A row of inputs. `on_change` gets the values that differ from the original ones."""

    def __init__(
        self, controls: Sequence[Control], on_change: Callable[[Mapping[str, Any]], None]
    ) -> None:
        self._on_change = on_change
        self._originals = {control.name: control.value for control in controls}
        self._values = dict(self._originals)
        self._resetting = False
        self._widgets: list[Any] = []
        # Each widget otherwise opens a layout model of its own, which costs time and saved state.
        self._layout = ipywidgets.Layout()
        self._fields = {control.name: self._field(control) for control in controls}
        self._reset_button = self._make(
            ipywidgets.Button, description="Reset", tooltip="Use the cell's values", disabled=True
        )
        self._reset_button.on_click(self._reset)
        groups = [self._group(control) for control in controls]
        self.box = self._make(ipywidgets.HBox, children=[*groups, self._reset_button])
        self.box.add_class("kp-controls")

    @property
    def inputs(self) -> list[Any]:
        return [widget for widget in self._widgets if widget.has_trait("disabled")]

    def disable(self) -> None:
        for widget in self.inputs:
            widget.disabled = True

    def close(self) -> None:
        for widget in self._widgets:
            widget.unobserve_all()
            widget.close()
            if widget.has_trait("style"):
                widget.style.close()
        self._layout.close()

    def _make(self, kind: Any, **options: Any) -> Any:
        if not hasattr(kind, "tooltip"):  # in ipywidgets 7, which Colab pins, only a button has one
            options.pop("tooltip", None)
        self._widgets.append(kind(layout=self._layout, **options))
        return self._widgets[-1]

    def _field(self, control: Control) -> Any:
        """The input that holds the value. It takes any number, unlike the slider beside it."""
        value = control.value
        origin = "Comptime: each new value compiles again" if control.comptime else "Scalar"
        options = {"description": control.name, "tooltip": origin}
        if isinstance(value, bool):
            field = self._make(ipywidgets.Checkbox, value=value, indent=False, **options)
        elif isinstance(value, str | complex) or not abs(value) < _EXACT_IN_BROWSER:
            # JSON has no infinity, NaN, complex number or 64-bit integer, so these travel as text.
            field = self._make(
                ipywidgets.Text, value=str(value), continuous_update=False, **options
            )
        else:
            kind = ipywidgets.IntText if isinstance(value, int) else ipywidgets.FloatText
            field = self._make(kind, value=value, **options)
        field.observe(lambda change: self._changed(control.name, change["new"]), "value")
        return field

    def _group(self, control: Control) -> Any:
        field = self._fields[control.name]
        children = [field]
        if isinstance(field, ipywidgets.IntText | ipywidgets.FloatText):
            children.append(self._slider(control, field))
        group = self._make(ipywidgets.HBox, children=children)
        group.add_class("kp-control")
        return group

    def _slider(self, control: Control, field: Any) -> Any:
        stops = slider_stops(field.value, control.comptime)
        slider = self._make(
            ipywidgets.SelectionSlider,
            options=stops,
            value=field.value,
            readout=False,
            continuous_update=False,
            tooltip=control.name,
        )
        following = False

        def follow(change: Mapping[str, Any]) -> None:
            nonlocal following
            following = True
            try:
                slider.value = min(stops, key=lambda stop: abs(stop - change["new"]))
            finally:
                following = False

        def lead(change: Mapping[str, Any]) -> None:
            if not following:
                field.value = change["new"]

        field.observe(follow, "value")
        slider.observe(lead, "value")
        return slider

    def _changed(self, name: str, value: Any) -> None:
        self._values[name] = _parsed(value, self._originals[name])
        if not self._resetting:
            self._announce()

    def _reset(self, _button: object) -> None:
        self._resetting = True
        try:
            for name, field in self._fields.items():
                field.value = type(field.value)(self._originals[name])
        finally:
            self._resetting = False
        self._announce()

    def _announce(self) -> None:
        changes = {
            name: value
            for name, value in self._values.items()
            if repr(value) != repr(self._originals[name])
        }
        self._reset_button.disabled = not changes
        self._on_change(changes)


def _parsed(value: Any, original: object) -> Any:
    """Text that stands for a number becomes one. Other text goes on, for the launch to refuse."""
    if isinstance(value, str) and isinstance(original, int | float | complex):
        try:
            return type(original)(value.replace(" ", "") if type(original) is complex else value)
        except ValueError:
            return value
    return value
