"""Finds the sizes from which one series is faster than another, and says so in a sentence."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from playground.devices import registry
from playground.devices.protocol import Kind
from playground.tools.sweeping.records import Series


@dataclass(frozen=True)
class Crossover:
    """`series` overtakes `rival` between the sizes `behind` and `ahead`. It prints as a sentence.

    `ahead` is None if it never does. `behind` is None then, and if it is never clearly slower
    before that. `up_to` is the largest size at which the two were compared.
    """

    series: str
    rival: str
    transfers: bool
    behind: int | None
    ahead: int | None
    up_to: int
    _sentence: str = field(repr=False, compare=False)

    def __str__(self) -> str:
        return self._sentence


def crossovers(series: Sequence[Series]) -> list[Crossover]:
    found = (crossover(*contest) for contest in _contests(series))
    return [each for each in found if each is not None]


def _contests(series: Sequence[Series]) -> Iterator[tuple[Series, Series, bool]]:
    """wgsl meets its own kernel on cpu, else all on cpu. Then each back end meets plain Python."""
    kinds = Kind.GPU, Kind.CPU, None
    on_gpu, on_cpu, plain = ([s for s in series if registry.kind(s.backend) is k] for k in kinds)
    for each in on_gpu:
        for rival in [other for other in on_cpu if other.label == each.label] or on_cpu:
            yield each, rival, False
            yield each, rival, True
    for rival in plain:
        for each in (*on_gpu, *on_cpu):
            if not on_cpu:  # plain Python is then all that stands for the processor
                yield each, rival, False
            yield each, rival, True


def crossover(series: Series, rival: Series, transfers: bool) -> Crossover | None:
    """None if there is no size at which both have a time that can be trusted."""
    theirs = {point.size: point for point in rival.points}
    leads: dict[int, int] = {}  # 1 for ahead, -1 for behind, and 0 where the spreads overlap
    wrong = []
    for point in series.points:
        if (other := theirs.get(point.size)) is None:
            continue
        own, against = point.time(transfers), other.time(transfers)
        if point.wrong or other.wrong:
            wrong.append(point.size)
        elif own and against and point.trusted and other.trusted:
            leads[point.size] = int(own.high < against.low) - int(own.low > against.high)
    if not leads:
        return None

    last_miss = max((size for size, lead in leads.items() if lead < 1), default=0)
    ahead = min((size for size in leads if size > last_miss), default=None)
    behind = max((size for size, lead in leads.items() if ahead and lead < 0), default=None)
    claim = _claim("the reference" if rival.is_reference else rival.title, leads, behind, ahead)
    sentence = f"{'With' if transfers else 'Without'} transfers, {series.title} {claim}."
    if wrong:
        sentence += f" That leaves out {sizes_text(wrong)}, where a result failed its check."
    return Crossover(series.name, rival.name, transfers, behind, ahead, max(leads), sentence)


def _claim(rival: str, leads: dict[int, int], behind: int | None, ahead: int | None) -> str:
    first, last = min(leads), max(leads)
    if ahead is None:
        end = f"up to size {last:,}" + ", where the two are within their spread" * (not leads[last])
        if passing := [size for size, lead in leads.items() if lead > 0]:
            return f"leads at {sizes_text(passing)} but never overtakes {rival} for good, {end}"
        return f"never overtakes {rival}, {end}"
    extent = "the largest compared" if ahead == last else f"and stays ahead up to {last:,}"
    if behind is not None:
        return f"overtakes {rival} between sizes {behind:,} and {ahead:,}, {extent}"
    if ahead != first:
        return f"is never clearly behind {rival}; it leads from size {ahead:,}, {extent}"
    if first == last:
        return f"is ahead of {rival} at size {last:,}, the only one compared"
    return f"is ahead of {rival} at every size compared, from {first:,} to {last:,}"


def sizes_text(sizes: Sequence[int]) -> str:
    *most, last = (f"{size:,}" for size in sizes)
    if len(sizes) > 3:
        return f"{len(sizes)} sizes from {most[0]} to {last}"
    return f"sizes {', '.join(most)} and {last}" if most else f"size {last}"
