"""What the runs of a comparison printed, as one text."""

from __future__ import annotations

from collections.abc import Iterable

from playground.tools.comparison.report import RunReport


def printed_text(runs: Iterable[RunReport]) -> str | None:
    """The text once if the runs agree, else each under its runs' names. None if none can print."""
    labels: dict[str, list[str]] = {}
    for run in runs:
        if run.printed is not None:
            labels.setdefault(run.printed, []).append(run.label)
    if len(labels) <= 1:
        return next(iter(labels), None)
    return "".join(_section(" and ".join(names), text) for text, names in labels.items())


def whole_lines(text: str) -> str:
    return text if not text or text.endswith("\n") else f"{text}\n"


def _section(label: str, text: str) -> str:
    return f"{label} printed:\n{whole_lines(text)}" if text else f"{label} printed nothing.\n"
