"""The site's first page, which links to every notebook."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import quote

from playground.teaching.materials import shipped_notebooks

_TEMPLATE = Path(__file__).with_name("start.html")
_HEADING = re.compile(r"\s*#{1,3} +(.*\S)")
_GOAL = re.compile(r"^\*\*Goal\.\*\* +(.+)", re.MULTILINE)


def render(notebooks: Mapping[str, Any]) -> str:
    names = sorted(notebooks, key=_in_counting_order)
    ours = [name for name in names if (shipped_notebooks() / name).is_file()]
    lessons = [name for name in ours if name.startswith("lessons/")]
    tours = sorted(set(ours) - set(lessons), key=lambda name: (name != "tour.ipynb", name))

    def section(title: str, names: Iterable[str]) -> str:
        cards = "\n".join(_card(name, notebooks[name], name in ours) for name in names)
        return f"<h2>{title}</h2>\n<ul>\n{cards}\n</ul>\n" if cards else ""

    sections = [
        section("For this course", (name for name in names if name not in ours)),
        section("Tours", tours),
        section("Lessons", lessons),
    ]
    return Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(sections="".join(sections))


def _in_counting_order(name: str) -> list[str]:
    """Week 2 comes before week 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name.casefold()).split("/")


def _card(name: str, notebook: Any, is_ours: bool) -> str:
    opening = next((cell.source for cell in notebook.cells if cell.cell_type == "markdown"), "")
    heading, goal = _HEADING.match(opening), _GOAL.search(opening)
    title = heading[1] if heading else name
    detail = goal[1] if goal and is_ours else name * (title != name and not is_ours)
    return (
        f'<li><a href="lab/index.html?path={quote(name)}"><strong>{_text(title)}</strong>'
        f" <span>{_text(detail)}</span></a></li>"
    )


def _text(markdown: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(markdown))
