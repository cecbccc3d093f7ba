"""The figures beside a source line, and what they mean. `checking/hardware.py` is the model."""

from __future__ import annotations

from dataclasses import dataclass

from playground.tools.checking.hardware import LineCosts
from playground.ui.views.wording import counted, number

# A run of neighbours that starts inside a sector takes 5 for 4, which is not worth an alarm.
_WASTEFUL_SECTORS = 1.5  # times the fewest
_OFTEN_DIVERGENT = 0.5  # of the branches; an edge's guard, or a good reduction, stays within this


@dataclass(frozen=True)
class Figure:
    text: str
    bad: bool
    explanation: str


def figures(costs: LineCosts) -> list[Figure | None]:
    """Accesses, sectors, bank conflicts and divergence. None where the line has no such thing."""
    return [_accesses(costs), _sectors(costs), _conflicts(costs), _divergence(costs)]


def _accesses(costs: LineCosts) -> Figure | None:
    counts = {name: count for name, count in sorted(costs.accesses.items()) if count}
    if not counts:
        return None
    parts = [counted(n, name.replace("_", " ").removesuffix("s")) for name, n in counts.items()]
    totals = {
        space: sum(count for name, count in counts.items() if name.startswith(space))
        for space in ("global", "shared")
    }
    return Figure(
        ", ".join(f"{total:,} {space}" for space, total in totals.items() if total),
        False,
        f"The checked threads made {', '.join(parts)}. An atomic counts as a read and a write.",
    )


def _sectors(costs: LineCosts) -> Figure | None:
    if not (requests := costs.global_requests):
        return None
    mean, fewest = number(costs.sectors / requests), number(costs.fewest_sectors / requests)
    bad = costs.sectors > _WASTEFUL_SECTORS * costs.fewest_sectors
    advice = (
        "Let neighbouring threads touch neighbouring elements: run x along the array's last axis, "
        "or go by way of a shared tile."
        if bad
        else "Little or nothing is fetched in vain: the accesses are coalesced."
    )
    return Figure(
        f"{mean}, best {fewest}" if bad else mean,
        bad,
        "Global memory serves a warp of 32 threads in sectors of 32 bytes. Over this line's "
        f"{counted(requests, 'request')} the mean is {mean} sectors, and the bytes asked for "
        f"would fit in {fewest}. {advice}",
    )


def _conflicts(costs: LineCosts) -> Figure | None:
    if not costs.shared_requests:
        return None
    bad = costs.worst_conflict > 1
    advice = (
        f"The worst is {costs.worst_conflict} times slower than it need be. Pad each row by one "
        "element, as in a 32 x 33 tile, or let neighbouring threads use neighbouring elements."
        if bad
        else "No thread waits for another; those that read one word share it."
    )
    return Figure(
        f"{costs.worst_conflict}-way" if bad else "none",
        bad,
        "Shared memory has 32 banks, and each gives a warp one 4-byte word in a pass. Passes for "
        f"this line's {counted(costs.shared_requests, 'request')}: {costs.passes:,}, where "
        f"{costs.fewest_passes:,} would do. {advice}",
    )


def _divergence(costs: LineCosts) -> Figure | None:
    if not costs.branches:
        return None
    parted, share = costs.divergent_branches, costs.divergent_branches / costs.branches
    advice = (
        "Such a warp runs both sides in turn, with some threads masked. It costs nothing if all "
        "32 neighbours go one way."
        if parted
        else "All its threads always went the same way."
    )
    return Figure(
        "none" if not parted else "<1%" if share < 0.01 else f"{share:.0%}",
        share > _OFTEN_DIVERGENT,
        f"A warp of 32 threads came to this branch {counted(costs.branches, 'time')}, and parted "
        f"{counted(parted, 'time')}. {advice}",
    )
