"""The list under a `%%cuda` cell, from which each launch opens in the widget."""

from __future__ import annotations

from typing import Any

import ipywidgets  # type: ignore[import-untyped, unused-ignore]
from IPython.display import display

from playground.compiler.diagnostics import KernelError
from playground.programs.history import History

_KEPT = 4  # lists. Each holds its run's arrays, and ipywidgets keeps a widget until it is closed.
_shown: list[LaunchList] = []


class LaunchList:
    def __init__(self, history: History) -> None:
        self._history: History | None = history
        options = [(repr(each), each.number) for each in history if each.arguments is not None]
        self._choice = ipywidgets.Dropdown(options=options, description="Launch")
        self._choice.layout.width = "auto"
        self._button = ipywidgets.Button(description="Open", disabled=not options)
        self._button.on_click(self._open)
        self._output = ipywidgets.Output()
        self.root = ipywidgets.VBox([ipywidgets.HBox([self._choice, self._button]), self._output])

    def _open(self, _: Any) -> None:
        self._output.clear_output(wait=True)
        with self._output:
            try:
                if self._history is None:
                    print("This run's arrays have made room for later ones. Run the cell again.")
                else:
                    display(self._history[self._choice.value].compare())  # type: ignore[no-untyped-call]
            except KernelError as error:
                print(error)

    def release(self) -> None:
        self._history = None


def show(history: History) -> None:
    _shown.append(made := LaunchList(history))
    while len(_shown) > _KEPT:
        _shown.pop(0).release()
    data = {"application/vnd.jupyter.widget-view+json": made.root.get_view_spec()}
    display({**data, "text/plain": repr(history)}, raw=True)  # type: ignore[no-untyped-call]
