"""A tuning as a matplotlib figure, for papers and slides. It never touches pyplot."""

from __future__ import annotations

import textwrap
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from playground.runtime.tuning.tuned import TuningReport
from playground.ui.views.figures import PLAIN_TEXT, blank_figure
from playground.ui.views.markup import GOOD, NEUTRAL
from playground.ui.views.tuning.page import axis_seconds, bars, captions, headline, rejections
from playground.ui.views.wording import shortened

_MOST_BARS, _MOST_REJECTED = 40, 12
_BAR_INCHES, _LINE_INCHES = 0.28, 0.17


def figure(summary: TuningReport) -> Figure:
    timed, axis = bars(summary), axis_seconds(summary)
    shown, lines = timed[:_MOST_BARS], _notes(summary, len(timed) - _MOST_BARS)
    heights = [_BAR_INCHES * len(shown) + 1.0, _LINE_INCHES * (len(lines) + 1)]
    result = blank_figure(9, sum(heights))
    parts: Any = result.subfigures(2, 1, height_ratios=heights)
    parts[0].suptitle(shortened(headline(summary), 90), fontsize=11, **PLAIN_TEXT)
    parts[1].text(0.01, 0.95, "\n".join(lines), va="top", fontsize=8, linespacing=1.4, **PLAIN_TEXT)

    axes, places = parts[0].add_subplot(), range(len(shown))
    axes.barh(
        places,
        [bar.length * axis for bar in shown],
        color=[GOOD if bar.result.status == "best" else NEUTRAL for bar in shown],
        xerr=[
            [(bar.length - bar.low) * axis for bar in shown],
            [(bar.high - bar.length) * axis for bar in shown],
        ],
    )
    axes.set(xlim=(0, axis), ylim=(len(shown) - 0.4, -0.6))
    axes.set_xlabel("median time, with the middle half of the runs", fontsize=9)
    axes.xaxis.set(major_formatter=EngFormatter("s"), major_locator=MaxNLocator(5))
    axes.set_yticks(places, [shortened(bar.result.label, 44) for bar in shown], **PLAIN_TEXT)
    beside = axes.secondary_yaxis("right")
    beside.set_yticks(places, [f"{'» ' * b.cut}{b.time}  {b.ratio}  {b.remark}" for b in shown])
    for each in (axes, beside):
        each.tick_params(labelsize=9)
    return result


def _notes(summary: TuningReport, hidden: int) -> list[str]:
    refused = [f"Rejected {label}: {reason}" for label, reason in rejections(summary)]
    notes = [f"{hidden} slower candidates are not drawn."] * (hidden > 0) + refused[:_MOST_REJECTED]
    if len(refused) > _MOST_REJECTED:
        notes.append(f"{len(refused) - _MOST_REJECTED} more were rejected.")
    return [line for note in notes + captions(summary) for line in textwrap.wrap(note, 140)]
