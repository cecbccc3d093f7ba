"""A grade as text, and as HTML whose hints open with no script and no running kernel."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from playground.teaching.budgets import Account
from playground.teaching.task import Case, Task
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.copies import array_view
from playground.ui.views.markup import FAINT, code, optional, output
from playground.ui.views.text import printable

_SPELT_OUT = 24  # elements; a larger array is left to the widget
_GOOD, _BAD = "#2e9150", "#dc4840"  # these can be read on a light page and on a dark one
_CODE = "margin:4px 0;padding:6px 8px;background:rgba(127,127,127,.1)"


@dataclass(frozen=True)
class Card:
    task: Task
    ok: bool
    reason: str
    case: Case | None
    accounts: tuple[Account, ...]

    @property
    def verdict(self) -> str:
        return "✓ Solved" if self.ok else "✕ Not solved yet"

    @property
    def budget(self) -> str:
        parts = (f"{a.title}: {a.spending.used:,} (limit {a.limit:,.10g})" for a in self.accounts)
        return f"Budget at this input. {'; '.join(parts).capitalize()}" if self.accounts else ""

    @property
    def input_title(self) -> str:
        return "Below is the largest input" if self.ok else "The smallest failing input found"


def bundle(card: Card) -> dict[str, object]:
    return {"text/html": _html(card), "text/plain": text(card)}


def text(card: Card) -> str:
    lines = [f"{card.verdict} ({card.task.name}): {card.reason}"]
    if card.case and not card.ok:
        lines += [f"{card.input_title}:", *(f"  {line}" for line in _values(card.case))]
    return "\n".join(map(printable, [*lines, card.budget] if card.budget else lines))


def _values(case: Case) -> Iterator[str]:
    expected = {f"expected {name}": array for name, array in case.expected.items()}
    for name, value in {**case.arguments, **expected}.items():
        array = array_view(value)
        if array is None or array.size > _SPELT_OUT:
            yield f"{name}{' = ' if array is None else ': '}{summary(value)}"
            continue
        start = f"{name} = "
        spelt = np.array2string(
            np.asarray(array), 90, 4, True, ", ", start, threshold=_SPELT_OUT, floatmode="maxprec"
        )
        yield from (start + spelt).split("\n")


def _html(card: Card) -> str:
    colour = _GOOD if card.ok else _BAD
    parts = [
        f'<div><b style="color:{colour}">{card.verdict}</b> '
        f"({html.escape(card.task.name)}): {html.escape(card.reason)}.</div>"
    ]
    if card.case and card.ok:
        parts.append(f'<div style="{FAINT}">{card.input_title}.</div>')
    elif card.case:
        values = html.escape("\n".join(_values(card.case)))
        parts.append(f"<div>{card.input_title}:</div>{code(values, _CODE)}")
    if card.budget:
        parts.append(f'<div style="{FAINT}">{card.budget}.</div>')
    style = f"margin:4px 0;padding:2px 12px;border-left:4px solid {colour};line-height:1.6"
    return output(
        f'<div class="kp-grade" style="{style}">{"".join(parts)}{optional(_help(card))}</div>'
    )


def _help(card: Card) -> str:
    """Each piece holds the next, so that they can only be opened in order."""
    task, inner = card.task, ""
    if task.solution:
        title = "Compare with our solution" if card.ok else "Show the solution"
        inner = _folded(title, code(html.escape(task.solution), _CODE))
    for number, hint in reversed(list(enumerate(() if card.ok else task.hints, 1))):
        marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(hint))
        body = f'<div style="margin:0 0 4px 16px;white-space:pre-wrap">{marked}</div>'
        inner = _folded(f"Hint {number} of {len(task.hints)}", body + inner)
    return inner


def _folded(title: str, body: str) -> str:
    style = "cursor:pointer;display:list-item"
    return f'<details><summary style="{style}">{title}</summary>{body}</details>'
