"""Widgets, figures, HTML and text, in a folder for each thing that is shown.

Lower packages reach these through `playground.runtime.display`. A view is imported only when it is
asked for, so that printing a result loads neither the widgets nor matplotlib.
"""

from __future__ import annotations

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
    return resolve_name(f"{__name__}.{VIEWS[subject, form]}")
