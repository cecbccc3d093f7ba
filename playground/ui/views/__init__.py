"""Widgets, figures, HTML and text, in a folder for each thing that is shown.

Lower packages reach these through `playground.runtime.display`. A view is imported only when it is
asked for, so that printing a result loads neither the widgets nor matplotlib.
"""

from __future__ import annotations

import sys
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pkgutil import resolve_name
from typing import Any

# By subject and format, the module and the function.
VIEWS = {
    ("comparison", "text"): "report.page:text_table",
    ("comparison", "figure"): "report.figure:figure",
    ("comparison", "mimebundle"): "widget.outputs:mimebundle",
    ("trace", "mimebundle"): "widget.outputs:trace_bundle",
    ("tensor", "mimebundle"): "tensor:tensor_bundle",
    ("sweep", "text"): "sweep.page:text",
    ("sweep", "html"): "sweep.page:page",
    ("sweep", "figure"): "sweep.figure:figure",
    ("tuning", "text"): "tuning.page:table",
    ("tuning", "html"): "tuning.page:page",
    ("tuning", "figure"): "tuning.figure:figure",
    ("explanation", "text"): "explanation.page:text",
    ("explanation", "html"): "explanation.page:page",
    ("grade", "text"): "grade:text",
    ("grade", "output"): "grade:show",
    ("progress", "bar"): "progress:progress_bar",
}


def view(subject: str, form: str) -> Any:
    if form == "figure" and sys.platform == "emscripten":
        _fetch_matplotlib()
    return resolve_name(f"{__name__}.{VIEWS[subject, form]}")


def _fetch_matplotlib() -> None:
    """In a browser it is not installed with this package, but Pyodide may know where to get it."""
    if find_spec("matplotlib"):
        return
    ffi = import_module("pyodide.ffi")
    problems: list[str] = []
    if ffi.can_run_sync():
        # A package that is not listed is an exception, but a failed download only a message.
        quiet = {"messageCallback": lambda _: None, "errorCallback": problems.append}
        try:
            ffi.run_sync(import_module("pyodide_js").loadPackage("matplotlib", **quiet))
        except ffi.JsException:
            reason = "this site does not offer it"
        else:
            reason = "it could not be downloaded" + "".join(f" ({text})" for text in problems[-1:])
        invalidate_caches()
        if find_spec("matplotlib"):
            return
    else:
        reason = "this browser cannot wait for a download in the middle of a cell"
    raise ModuleNotFoundError(
        f".figure() needs matplotlib, and {reason}. The result shows its own picture as a cell's "
        "last value, and pg.draw and pg.plot draw arrays. For a figure, run this notebook where "
        "Kernel Playground is installed.",
        name="matplotlib",
    )
