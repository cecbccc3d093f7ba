"""Makes nbconvert's HTML show our outputs as an untrusted notebook in JupyterLab does.

JupyterLab's export sanitises by default, and nbconvert's sanitiser prints images, `<details>` and
even `<p>` as text. A notebook that holds an output of ours gets a sanitiser that keeps those, and
still lets through no script, style sheet, frame, form or remote picture.
"""

from __future__ import annotations

import re
from typing import Any

from jinja2 import pass_context
from jinja2.runtime import Context

from playground.ui.views.markup import OPENING

_WIDGET = "application/vnd.jupyter.widget-view+json"
_HAS_OURS = "kernel_playground"  # a key of the export's resources
_TAGS = """a abbr b blockquote br code del details div em h1 h2 h3 h4 h5 h6 hr i img kbd li ol p pre
    span strong sub summary sup table tbody td th thead tr u ul"""
_STYLES = """background background-color border-collapse border-left border-top box-sizing color
    cursor display font-family font-weight height line-height margin margin-left margin-right
    max-height max-width min-width overflow overflow-x padding padding-left padding-right
    table-layout text-align text-decoration vertical-align white-space width word-break"""
_ADDRESSES = {
    "href": re.compile(r"https?:|mailto:|[^:]*$"),
    "src": re.compile(r"data:image/(png|jpeg|gif|svg\+xml);base64,|\w[\w./-]*$"),
}
# Plain words and numbers, and no function but a colour's, so that a style can fetch nothing.
_STYLE = re.compile(r"(?:rgba?\(|[\w\s#%.,:;)-])*")


def _checked(_tag: str, name: str, value: str) -> str | None:
    if name == "style":
        return value if _STYLE.fullmatch(value) else None
    return value if name not in _ADDRESSES or _ADDRESSES[name].match(value) else None


def _sanitised(markup: str) -> str:
    import nh3

    return nh3.clean(
        markup,
        tags=set(_TAGS.split()),
        attributes={
            "*": {"class", "id", "style", "title"},
            "a": {"href"},
            "details": {"open"},
            "img": {"src", "alt"},
            "ol": {"start"},
            **{cell: {"colspan", "rowspan"} for cell in ("td", "th")},
        },
        url_schemes={"data", "http", "https", "mailto"},
        filter_style_properties=set(_STYLES.split()),
        attribute_filter=_checked,
        link_rel=None,
    )


def configure(config: Any) -> None:
    """Makes nbconvert keep this package's verdicts and pictures in HTML exports.

    `config` is nbconvert's `Config`. The preprocessors and filters that it already has stay.

    >>> from nbconvert import HTMLExporter
    >>> from traitlets.config import Config
    >>> from playground.export import configure
    >>> configure(config := Config())
    >>> exporter = HTMLExporter(config, sanitize_html=True)
    """
    config.HTMLExporter.preprocessors.append(prefer_static_views)
    config.HTMLExporter.filters.update({"clean_html": clean_html})


def prefer_static_views(notebook: Any, resources: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """An exported widget is blank without scripts from the internet, and has no Python to ask."""
    shown = (each.get("data", {}) for cell in notebook.cells for each in cell.get("outputs", ()))
    ours = [data for data in shown if data.get("text/html", "").startswith(OPENING)]
    for data in ours:
        data.pop(_WIDGET, None)
    resources[_HAS_OURS] = bool(ours)
    return notebook, resources


@pass_context
def clean_html(context: Context, markup: str | bytes) -> str:
    from nbconvert import filters  # slow to load, and a server may never export

    if isinstance(markup, str) and context["resources"].get(_HAS_OURS):
        return _sanitised(markup)
    return str(filters.clean_html(markup))  # type: ignore[no-untyped-call]
