"""A grade as text, and as HTML whose hints open with no script and no running kernel."""

from __future__ import annotations

import html
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from playground.teaching.grading import Grade
from playground.teaching.task import Case
from playground.tools.comparison.arguments import summary
from playground.tools.comparison.copies import array_view
from playground.ui.views.markup import BAD, FAINT, GOOD, code, details, optional, output
from playground.ui.views.wording import printable

_SPELT_OUT = 24  # elements; a larger array is left to the widget
_VERDICTS = {True: "✓ Solved", False: "✕ Not solved yet"}
_FAILING = "The smallest failing input found"
_CODE = "margin:4px 0;padding:6px 8px;background:rgba(127,127,127,.1)"


def bundle(grade: Grade) -> dict[str, object]:
    return {"text/html": _html(grade), "text/plain": text(grade)}


def show(grade: Grade) -> None:
    """Displays the card, and under it the widget of the run that was graded."""
    from IPython.display import display

    shown: Any = display
    shown(bundle(grade), raw=True)
    if (comparison := grade.comparison()) is not None:
        shown(comparison)


def text(grade: Grade) -> str:
    lines = [f"{_VERDICTS[grade.ok]} ({grade.task.name}): {grade.reason}"]
    if grade.case and not grade.ok:
        lines += [f"{_FAILING}:", *(f"  {line}" for line in _values(grade.case))]
    return "\n".join(map(printable, filter(None, [*lines, _budget(grade)])))


def _budget(grade: Grade) -> str:
    uses = grade.attempt.budget_uses if grade.attempt else ()
    parts = "; ".join(f"{use.title}: {use.used:,} (limit {use.limit:,.10g})" for use in uses)
    return parts and f"Budget at this input. {parts.capitalize()}"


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


def _html(grade: Grade) -> str:
    colour = GOOD if grade.ok else BAD
    parts = [
        f'<div><b style="color:{colour}">{_VERDICTS[grade.ok]}</b> '
        f"({html.escape(grade.task.name)}): {html.escape(grade.reason)}.</div>"
    ]
    if grade.case and grade.ok:
        parts.append(f'<div style="{FAINT}">Below is the largest input.</div>')
    elif grade.case:
        values = html.escape("\n".join(_values(grade.case)))
        parts.append(f"<div>{_FAILING}:</div>{code(values, _CODE)}")
    if budget := _budget(grade):
        parts.append(f'<div style="{FAINT}">{budget}.</div>')
    style = f"margin:4px 0;padding:2px 12px;border-left:4px solid {colour};line-height:1.6"
    return output(
        f'<div class="kp-grade" style="{style}">{"".join(parts)}{optional(_help(grade))}</div>'
    )


def _help(grade: Grade) -> str:
    """Each piece holds the next, so that they can only be opened in order."""
    task, inner = grade.task, ""
    if task.solution:
        title = "Compare with our solution" if grade.ok else "Show the solution"
        inner = details(title, code(html.escape(task.solution), _CODE))
    for number, hint in reversed(list(enumerate(() if grade.ok else task.hints, 1))):
        marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", html.escape(hint))
        body = f'<div style="margin:0 0 4px 16px;white-space:pre-wrap">{marked}</div>'
        inner = details(f"Hint {number} of {len(task.hints)}", body + inner)
    return inner
