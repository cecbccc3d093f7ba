"""The one hook by which objects below `playground.ui` display themselves.

`subject` names the kind of thing that is shown. `playground.ui.views.VIEWS` lists the subjects, and
the function that renders each in each format.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Literal, overload

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MimeBundle = tuple[dict[str, Any], dict[str, Any]]  # data and metadata, each by MIME type
# Its context gives a function that takes the share done, from 0 to 1, and the current step.
ProgressBar = AbstractContextManager[Callable[[float, str], None]]


@overload
def render(subject: str, form: Literal["text", "html"], *values: object) -> str: ...
@overload
def render(subject: str, form: Literal["figure"], *values: object) -> Figure: ...
@overload
def render(subject: str, form: Literal["mimebundle"], *values: object) -> MimeBundle: ...
@overload
def render(subject: str, form: Literal["output"], *values: object) -> None: ...
@overload
def render(subject: Literal["progress"], form: Literal["bar"], *values: object) -> ProgressBar: ...
def render(subject: str, form: str, *values: object) -> Any:
    """Calls a view. The form "output" publishes its own outputs in IPython."""
    from playground.ui.views import view

    return view(subject, form)(*values)


def in_terminal() -> bool:
    """Whether this is an IPython that shows only text, and would discard a widget."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return shell is not None and not hasattr(shell, "kernel")
